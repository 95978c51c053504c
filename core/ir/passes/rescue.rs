//! Tests each [risky](Function::is_risky) value as it is computed, and falls back on another function
//! where one has left the range.

use std::collections::BTreeSet;
use std::ops::Range;

use super::powers::raise;
use super::range::seen;
use super::{Axes, Dependence, clean};
use crate::ir::rewrite::{Rewriter, rewrite};
use crate::ir::{Binary, Builder, Cause, Compare, Function, Op, Scalar, Unary, Value};

/// The results of `fast`, but where those may be spoilt, those of `slow`, which is the same function
/// in another form. Only the results that are `tested` can be spoilt. `axes` says what each parameter varies with.
pub(super) fn rescue(
    fast: &Function,
    slow: &Function,
    axes: &[Axes],
    tested: Range<usize>,
) -> Function {
    let (is_seen, dependence) = (seen(fast, fast.results.len()), Dependence::of_values(fast, axes));
    let mut builder = Builder::default();
    let mut rewriter = Rewriter::with_parameters(fast, &mut builder);
    rewriter.flag = Some(rewriter.new.bool(false));
    let mut doubts = Vec::new();
    rewriter.run(&mut |rewriter, value| {
        let op = fast.op(value).map_operands(|operand| rewriter.value(operand));
        let builder = &mut *rewriter.new;
        if let Op::Unary(Unary::FastExp2, x) = op {
            // A result that the unit would flush is the square of one that it does not.
            let half = builder.float(Scalar::F32, 0.5);
            let halved = builder.binary(Binary::Mul, x, half);
            let root = builder.unary(Unary::FastExp2, halved);
            return Some(raise(builder, root, 2, false));
        }
        let new = builder.push(op.clone(), fast.ty(value));
        let doubt = doubt(builder, &op, new, fast.is_risky(value), is_seen[value.index()]);
        match (doubt, rewriter.flag) {
            (Some(doubt), _) if builder.depth_of(doubt) == 0 => {
                doubts.push((dependence[value.index()], doubt))
            }
            (Some(doubt), Some(flag)) => {
                rewriter.flag = Some(builder.binary(Binary::Or, flag, doubt))
            }
            _ => {}
        }
        Some(new)
    });
    let (parameters, results) = (rewriter.values(&fast.parameters), rewriter.values(&fast.results));
    let in_loops = rewriter.flag;

    let is_float = |result: &&Value| builder.function().scalar(**result).is_float();
    let floats: BTreeSet<_> = results[tested].iter().filter(is_float).copied().collect();
    let is_finite = builder.is_finite(&Vec::from_iter(floats.iter().copied()));
    let is_spoilt = builder.unary(Unary::Not, is_finite);
    // From the least varying up, so that those of one item are joined where they are hoisted.
    doubts.sort();
    let doubts = doubts.into_iter().map(|doubt| doubt.1).chain(in_loops).chain([is_spoilt]);
    let doubt = doubts.fold(builder.bool(false), |a, b| builder.binary(Binary::Or, a, b));
    let is_rare = builder.unary(Unary::Rare(Cause::Range), doubt);
    let others = builder.call_with(slow, &parameters, None, Some(is_rare));
    let choose = |(fast, slow)| match floats.contains(&fast) {
        true => builder.select(is_rare, slow, fast),
        false => fast,
    };
    let results = results.into_iter().zip(others).map(choose).collect();
    clean(&builder.finish(results))
}

/// `function`, but with NaN for its first results, as many as `tested`, where a risky value has left the range.
pub(crate) fn or_nan(function: &Function, tested: usize) -> Function {
    if !takes_risks(function) {
        return function.clone();
    }
    let mut builder = Builder::default();
    builder.parameters_like(function, &function.parameters);
    let nan = |&result: &Value| match function.scalar(result) {
        float if float.is_float() => builder.float(float, f64::NAN),
        other => builder.zero(other),
    };
    let results = function.results.iter().map(nan).collect();
    rescue(function, &builder.finish(results), &[], 0..tested)
}

/// `function` without the rare choices that have these `causes`.
pub(crate) fn without_rescues(function: &Function, causes: &[Cause]) -> Function {
    clean(&rewrite(function, &mut |rewriter, value| match function.op(value) {
        Op::Unary(Unary::Rare(cause), _) if causes.contains(cause) => {
            Some(rewriter.new.bool(false))
        }
        _ => None,
    }))
}

/// Whether `function` has anything that could leave the range.
pub(super) fn takes_risks(function: &Function) -> bool {
    function.computed().any(|value| function.is_risky(value))
}

/// Whether `op` has left the range in giving `value`, if it can. One that `is_seen` needs no test for overflow.
fn doubt(
    builder: &mut Builder,
    op: &Op,
    value: Value,
    is_risky: bool,
    is_seen: bool,
) -> Option<Value> {
    // What must be normal, unless one of the factors is zero.
    let (small, factors) = match *op {
        Op::Unary(Unary::FastSqrt, x) => return Some(underflows(builder, x, &[x])),
        Op::Unary(Unary::FastRsqrt, _) => (false, Vec::new()),
        Op::Unary(Unary::FastRecip, _) => (true, Vec::new()),
        _ if !is_risky => return None,
        Op::Binary(Binary::Mul, a, b) => (true, vec![a, b]),
        Op::Binary(Binary::Div, a, _) | Op::Cast(a) => (true, vec![a]),
        _ => (false, Vec::new()),
    };
    let overflows = (!is_seen).then(|| {
        let is_finite = builder.is_finite(&[value]);
        builder.unary(Unary::Not, is_finite)
    });
    let underflows = small.then(|| underflows(builder, value, &factors));
    overflows.into_iter().chain(underflows).reduce(|a, b| builder.binary(Binary::Or, a, b))
}

fn underflows(builder: &mut Builder, value: Value, factors: &[Value]) -> Value {
    let normal = 2_f64.powi(builder.function().scalar(value).exponents().0);
    is_under(builder, value, normal, factors)
}

/// Whether the magnitude of `value` is less than `least`, though none of its `factors` is zero.
pub(super) fn is_under(
    builder: &mut Builder,
    value: Value,
    least: f64,
    factors: &[Value],
) -> Value {
    let size = builder.unary(Unary::Abs, value);
    factors.iter().fold(builder.compare_with(Compare::Lt, size, least), |others, &factor| {
        let is_not_zero = builder.compare_with(Compare::Ne, factor, 0.0);
        builder.binary(Binary::And, others, is_not_zero)
    })
}
