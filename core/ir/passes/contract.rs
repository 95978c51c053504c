//! Places fused multiply-adds.

use super::demand::Demands;
use super::{Axes, Dependence, Scope};
use crate::ir::rewrite::rewrite;
use crate::ir::{Binary, Function, Op, Unary, Value};

/// Fuses wherever the demands allow it.
pub(super) fn contract(function: &Function, scope: &Scope) -> Function {
    let demands = Demands::new(function, scope);
    fuse(function, &demands.dependence, |sum, factors| demands.may_fuse(sum, factors))
}

/// Fuses a term's last product with the running sum that takes it, which is a sum that depends on the
/// parameters with the axis `state`.
pub(crate) fn fuse_accumulation(function: &Function, axes: &[Axes], state: Axes) -> Function {
    let dependence = Dependence::of_values(function, axes);
    let others: Vec<_> = dependence.iter().map(|found| found.without(state)).collect();
    fuse(function, &others, |sum, _| dependence[sum.index()].axes() & state != 0)
}

/// Fuses each product whose one use is an addition or a subtraction, if that sum `may_take` its
/// factors. A product that can be hoisted is left alone: fused, it would be done again on every trip.
fn fuse(
    function: &Function,
    dependence: &[Dependence],
    may_take: impl Fn(Value, [Value; 2]) -> bool,
) -> Function {
    let uses = function.use_counts();
    rewrite(function, &mut |rewriter, sum| {
        let Op::Binary(op @ (Binary::Add | Binary::Sub), left, right) = *function.op(sum) else {
            return None;
        };
        let is_private = |value: Value| {
            uses[value.index()] == 1 && dependence[value.index()] == dependence[sum.index()]
        };
        // The two factors of a term, and whether it is their product's negative.
        let product = |term: Value| {
            let (inner, negated) = match *function.op(term) {
                Op::Unary(Unary::Neg, inner) => (inner, true),
                _ => (term, false),
            };
            let fuses = function.scalar(sum).is_float() && is_private(term) && is_private(inner);
            match *function.op(inner) {
                Op::Binary(Binary::Mul, a, b) if fuses && may_take(sum, [a, b]) => {
                    Some((a, b, negated))
                }
                _ => None,
            }
        };
        let subtracts = op == Binary::Sub;
        let (a, b, negated, other, negate_other) = match (product(left), product(right)) {
            (_, Some((a, b, negated))) => (a, b, negated != subtracts, left, false),
            (Some((a, b, negated)), None) => (a, b, negated, right, subtracts),
            (None, None) => return None,
        };
        let [a, b, other] =
            [(a, negated), (b, false), (other, negate_other)].map(|(value, negate)| {
                let value = rewriter.value(value);
                if negate { rewriter.new.unary(Unary::Neg, value) } else { value }
            });
        Some(rewriter.new.push(Op::MulAdd(a, b, other), function.ty(sum)))
    })
}
