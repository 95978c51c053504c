//! Places fused multiply-adds.

use super::{Axes, Dependence, fragile};
use crate::ir::rewrite::rewrite;
use crate::ir::{Binary, Function, Op, Unary, Value};

/// Fuses each product whose one use is an addition or a subtraction. A product that can be hoisted
/// is left alone: fused, it would be done again on every trip.
pub(super) fn fuse(function: &Function, axes: &[Axes]) -> Function {
    let (uses, dependence) = (function.use_counts(), Dependence::of_values(function, axes));
    let tested_for_zero = fragile::tested_for_zero(function);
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
                Op::Binary(Binary::Mul, a, b) if fuses => Some((a, b, negated)),
                _ => None,
            }
        };
        let subtracts = op == Binary::Sub;
        let (a, b, negated, other, negate_other) = match (product(left), product(right)) {
            // With only one of two equal products rounded, their difference would not be zero.
            (Some((.., first)), Some((.., second)))
                if (first == second) == subtracts && tested_for_zero[sum.index()] =>
            {
                return None;
            }
            (_, Some((a, b, negated))) => (a, b, negated != subtracts, left, false),
            (Some((a, b, negated)), None) => (a, b, negated, right, subtracts),
            (None, None) => return None,
        };
        let [a, b, other] =
            [(a, negated), (b, false), (other, negate_other)].map(|(value, negate)| {
                let value = rewriter.value(value);
                if negate { rewriter.new.unary(Unary::Neg, value) } else { value }
            });
        Some(rewriter.new.fma(a, b, other))
    })
}
