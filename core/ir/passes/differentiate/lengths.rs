//! The values that have a corner at zero, as a distance has.

use super::activity::spread;
use super::rules::Rules;
use crate::ir::{Binary, Function, Math, Op, Unary, Value};

/// How a length that may be zero is made.
pub(super) enum Length {
    /// It is the root of this, which is never negative.
    Root(Value),
    /// Its square is the sum of theirs.
    Sides(Vec<Value>),
}

impl Length {
    pub(super) fn of(function: &Function, rules: &Rules, value: Value) -> Option<Self> {
        // Whether a constant keeps it from zero, as a softening does a squared length.
        let is_offset = |&value: &Value| match *function.op(value) {
            Op::Constant(number) => number.as_float() != 0.0,
            Op::Binary(Binary::Add, a, b) => [(a, b), (b, a)].into_iter().any(|(a, b)| {
                function.number(a).is_some_and(|a| a > 0.0) && !rules.can_be_negative(b)
            }),
            _ => false,
        };
        let sides = match *function.op(value) {
            Op::Unary(Unary::Abs, x) => vec![x],
            Op::Math(Math::CopySign, ref arguments) => vec![arguments[0]],
            Op::Math(Math::Hypot, ref sides) => sides.clone(),
            Op::Math(Math::Sqrt, ref arguments) if !is_offset(&arguments[0]) => {
                return rules.square_in(function, arguments[0]).map(|_| Self::Root(arguments[0]));
            }
            _ => return None,
        };
        (!sides.iter().any(is_offset)).then_some(Self::Sides(sides))
    }

    /// What its square is made from, looking through sides that are lengths themselves.
    pub(super) fn sources(self, function: &Function, rules: &Rules) -> Vec<Value> {
        let of_side = |side| match Self::of(function, rules, side) {
            Some(length) => length.sources(function, rules),
            None => vec![side],
        };
        match self {
            Self::Root(square) => vec![square],
            Self::Sides(sides) => sides.into_iter().flat_map(of_side).collect(),
        }
    }
}

/// Whether each value varies with an active length, other than through that one's square.
pub(super) fn after_lengths(function: &Function, rules: &Rules, is_active: &[bool]) -> Vec<bool> {
    let is_length = |value| Length::of(function, rules, value).is_some();
    let lengths = function.computed().filter(|&value| is_active[value.index()] && is_length(value));
    let can_hold = |value: Value| {
        let is_square =
            matches!(*function.op(value), Op::Binary(Binary::Mul, a, b) if a == b && is_length(a));
        is_active[value.index()] && !is_square
    };
    spread(function, lengths, can_hold).iter().map(Option::is_some).collect()
}
