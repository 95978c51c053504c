//! The work of reverse mode on loops, and forward mode held to reverse mode.

use super::{for_each_seed, run, valid};
use crate::ir::passes::{Masking, differentiate, tangent, without_slopes};
use crate::ir::rewrite::rewrite;
use crate::ir::{Builder, Constant, Function, Math, Op, Operand, Scalar, Value, interpret, random};

const MASKING: Masking = Masking { zero_weights: true, long_sums: false };

/// The operations that a gradient takes, of so many trips of a loop over too many floats to carry forward.
fn work(trips: u64, step: fn(&mut Builder, Value, Value) -> Value) -> u64 {
    let mut builder = Builder::default();
    let (x, end) = (builder.parameter(Scalar::F64), builder.parameter(Scalar::U64));
    let start = builder.index(0);
    let lasts = builder.count(start..end, &[x; 16], |builder, _, state| {
        state.iter().map(|&y| step(builder, x, y)).collect()
    });
    let sum = lasts.into_iter().reduce(|a, b| builder.emit(a + b)).unwrap();
    let gradient = valid(differentiate(&builder.finish(vec![sum]), &[true, false], MASKING));
    let (one, trips) = (Constant::float(Scalar::F64, 1.0), Constant::from_bits(Scalar::U64, trips));
    interpret::run_counting(&gradient, &[one, trips, one], &[]).1
}

#[test]
fn the_gradient_of_a_recurrence_takes_n_log_n() {
    let [few, many] = [600, 6000].map(|trips| work(trips, |to, _, y| to.math(Math::Sin, &[y])));
    println!("{few} and {many} operations");
    // n log n grows by 13.6.
    assert!(many < 14 * few, "{few} and {many} operations");
}

#[test]
fn the_gradient_of_a_sum_keeps_no_checkpoints() {
    let [few, many] = [600, 6000].map(|trips| work(trips, |to, x, y| to.emit(y + x * x)));
    assert!(many <= 10 * few, "{few} and {many} operations");
}

/// The derivative of the first result along all floats at once, by each mode.
fn slopes(function: &Function, arguments: &[Constant]) -> [f64; 2] {
    let (inputs, outputs) = (function.parameters.len(), function.results.len());
    let chosen = vec![true; inputs];
    let ones = arguments.iter().map(|x| Constant::float(x.scalar(), 1.0));
    let forward = without_slopes(&valid(tangent(function, &chosen)));
    let forward = run(&forward, &arguments.iter().copied().chain(ones).collect::<Vec<_>>());

    let weight = |(k, &result)| Constant::float(function.scalar(result), f64::from(k == 0));
    let weights = function.results.iter().enumerate().map(weight);
    let reverse = valid(differentiate(function, &chosen, MASKING));
    let reverse = run(&reverse, &arguments.iter().copied().chain(weights).collect::<Vec<_>>());
    let floats = reverse[outputs..].iter().filter(|slope| slope.scalar().is_float());
    [forward[outputs].as_float(), floats.map(|slope| slope.as_float()).sum()]
}

/// Reverse mode counts on a trace, in which a read past the end of an array is a trap.
fn in_bounds(function: &Function) -> Function {
    rewrite(function, &mut |rewriter, value| {
        let Op::Get { array, index } = *function.op(value) else { return None };
        let (array, index) = (rewriter.value(array), rewriter.value(index));
        let index = rewriter.new.emit(index.minimum(random::LEN as usize - 1));
        Some(rewriter.new.get(array, index))
    })
}

#[test]
fn both_modes_give_one_derivative() {
    for_each_seed(50, |seed| {
        let function = in_bounds(&random::arithmetic(seed, Scalar::F64, 12));
        let [forward, reverse] = slopes(&function, &random::arguments(seed, &function));
        let is_near = (forward - reverse).abs() <= 1e-6 * reverse.abs().max(1.0);
        let is_finite = forward.is_finite() && reverse.is_finite();
        assert!(is_near || !is_finite, "{forward} and {reverse} in\n{function}");
        is_finite && forward != 0.0
    });
}
