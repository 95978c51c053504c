//! The gradient and the Laplacian of a function in its first parameters, for a kernel to call.
//!
//! The results of these may go through any arithmetic, so they are [settled].

use super::activity::once_varied;
use super::forward::final_tangent;
use super::{Masking, differentiate, tangent};
use crate::ir::passes::{clean, slice};
use crate::ir::rewrite::rewrite;
use crate::ir::{Binary, Builder, Cause, Function, Op, Operand, Unary, Value};

/// Each of up to this many directions has code of its own, in which most tangents are known to be zero.
const FEW_DIRECTIONS: usize = 3;

/// So has each of more, if the copies of the function have no more values than this. Otherwise they share a loop.
const UNROLLED_SIZE: usize = 2048;

/// `parameters -> (results, slopes)`: those of the first result in the first parameters, as many as `width`.
///
/// It takes one pass backward, but cannot be differentiated again.
pub(crate) fn final_gradient(function: &Function, width: usize) -> Function {
    let chosen = leading(function, width);
    let pullback =
        differentiate(function, &chosen, Masking { zero_weights: false, long_sums: false });
    let mut builder = Builder::default();
    let mut arguments = builder.parameters_like(function, &function.parameters);
    for (k, &result) in function.results.iter().enumerate() {
        arguments.push(builder.float(function.scalar(result), f64::from(k == 0)));
    }
    let mut results = builder.call(&pullback, &arguments);
    results.truncate(function.results.len() + width);
    settled(&builder.finish(results))
}

/// The same by a pass forward for each float, so that it can be.
pub(crate) fn gradient(function: &Function, width: usize) -> Function {
    let mut builder = Builder::default();
    let arguments = builder.parameters_like(function, &function.parameters);
    let mut results = builder.call(&once_varied(function, &leading(function, width)), &arguments);
    let (directions, scalar) =
        (Directions::new(function, width), function.scalar(function.results[0]));
    let slope = |builder: &mut Builder, chosen: &[bool], seeds: &[Value]| {
        builder.call(&only_tangents(&tangent(function, chosen)), &[&arguments, seeds].concat())[0]
    };
    let zero = builder.zero(scalar);
    let mut slopes = vec![zero; width];
    if directions.are_unrolled {
        for &k in &directions.floats {
            let (chosen, seeds) = directions.only(&mut builder, k);
            slopes[k] = slope(&mut builder, &chosen, &seeds);
        }
    } else {
        let (all, yes) = (builder.fill(zero, directions.floats.len() as u32), builder.bool(true));
        let all = directions.each(&mut builder, &[all], |builder, number, chosen, seeds, all| {
            let slope = slope(builder, chosen, seeds);
            vec![builder.set(all[0], number, slope, yes)]
        });
        for (number, &k) in directions.floats.iter().enumerate() {
            let number = builder.index(number);
            slopes[k] = builder.get(all[0], number);
        }
    }
    for (slope, &parameter) in slopes.into_iter().zip(&function.parameters) {
        let scalar = function.scalar(parameter);
        results.push(if scalar.is_float() {
            builder.cast(slope, scalar)
        } else {
            builder.zero(scalar)
        });
    }
    settled(&builder.finish(results))
}

/// `parameters -> (results, the Laplacian of each)`, in the first parameters, as many as `width`.
///
/// One that `is_final` is quicker to make, but cannot be differentiated again.
pub(crate) fn laplacian(function: &Function, width: usize, is_final: bool) -> Function {
    let mut builder = Builder::default();
    let arguments = builder.parameters_like(function, &function.parameters);
    let all = leading(function, width);
    let mut results = builder.call(&once_varied(&once_varied(function, &all), &all), &arguments);
    let add = |builder: &mut Builder, chosen: &[bool], seeds: &[Value], sums: &[Value]| {
        let first = only_tangents(&tangent(function, chosen));
        let second = only_tangents(&if is_final { final_tangent } else { tangent }(&first, chosen));
        // The last tangents are those of the first, which are not chosen.
        let terms = builder.call(&second, &[&arguments, seeds, seeds, seeds].concat());
        let add = |(&sum, term)| match builder.function().scalar(sum).is_float() {
            true => builder.binary(Binary::Add, sum, term),
            false => sum,
        };
        sums.iter().zip(terms).map(add).collect::<Vec<_>>()
    };
    let directions = Directions::new(function, width);
    let mut sums: Vec<_> =
        function.results.iter().map(|&r| builder.zero(function.scalar(r))).collect();
    if directions.are_unrolled {
        for &k in &directions.floats {
            let (chosen, seeds) = directions.only(&mut builder, k);
            sums = add(&mut builder, &chosen, &seeds, &sums);
        }
    } else {
        sums = directions.each(&mut builder, &sums, |builder, _, chosen, seeds, sums| {
            add(builder, chosen, seeds, sums)
        });
    }
    results.extend(sums);
    settled(&builder.finish(results))
}

/// Whether each parameter is among the first, as many as `width`.
fn leading(function: &Function, width: usize) -> Vec<bool> {
    (0..function.parameters.len()).map(|k| k < width).collect()
}

/// What [`tangent`] gave, without the function's own results.
fn only_tangents(both: &Function) -> Function {
    slice(both, &both.parameters, &both.results[both.results.len() / 2..])
}

/// The axes along which a function is differentiated.
struct Directions<'a> {
    function: &'a Function,
    /// The place of each among the parameters.
    floats: Vec<usize>,
    are_unrolled: bool,
}

impl<'a> Directions<'a> {
    fn new(function: &'a Function, width: usize) -> Self {
        let is_float = |&k: &usize| function.scalar(function.parameters[k]).is_float();
        let floats: Vec<_> = (0..width).filter(is_float).collect();
        let are_unrolled = floats.len() <= FEW_DIRECTIONS
            || floats.len() * function.value_count() <= UNROLLED_SIZE;
        Self { function, floats, are_unrolled }
    }

    /// Which parameters are chosen, and their tangents, along the one at `place`.
    fn only(&self, builder: &mut Builder, place: usize) -> (Vec<bool>, Vec<Value>) {
        let seed = |(k, &parameter)| {
            (k == place, builder.float(self.function.scalar(parameter), f64::from(k == place)))
        };
        self.function.parameters.iter().enumerate().map(seed).unzip()
    }

    /// A loop over all. `trip` gets the number of one, what [`Self::only`] would give, and the loop's variables.
    fn each(
        &self,
        builder: &mut Builder,
        initial: &[Value],
        trip: impl FnOnce(&mut Builder, Value, &[bool], &[Value], &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let (mut chosen, mut seeds) = self.only(builder, usize::MAX);
        let range = builder.index(0)..builder.index(self.floats.len());
        builder.count(range, initial, |builder, number, variables| {
            for (own, &k) in self.floats.iter().enumerate() {
                let one = builder.float(builder.function().scalar(seeds[k]), 1.0);
                (chosen[k], seeds[k]) = (true, builder.emit(number.equals(own).pick(one, 0)));
            }
            trip(builder, number, &chosen, &seeds, variables)
        })
    }
}

/// `function`, with no choice that a later pass may leave out. That would count on a NaN reaching the
/// kernel's result, and a `min` or a comparison could hide it.
fn settled(function: &Function) -> Function {
    let mut function = clean(&rewrite(function, &mut |rewriter, value| {
        let Op::Unary(Unary::Rare(cause), condition) = *function.op(value) else { return None };
        let condition = rewriter.value(condition);
        Some(match cause {
            Cause::ZeroLength => condition,
            Cause::Range | Cause::Edge => rewriter.new.unary(Unary::Rare(Cause::Edge), condition),
        })
    }));
    function.forget_risks();
    function
}
