//! The signs that each float can have, whatever the inputs are.

use super::dead_code::{sources, users};
use crate::ir::{Binary, Function, Math, Op, Unary, Value};

/// A set of signs. A zero or a NaN has neither.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Sign {
    pub(super) negative: bool,
    pub(super) positive: bool,
}

impl Sign {
    const EITHER: Self = Self { negative: true, positive: true };
    const POSITIVE: Self = Self { negative: false, positive: true };

    pub(super) fn or(self, other: Self) -> Self {
        Self { negative: self.negative | other.negative, positive: self.positive | other.positive }
    }

    pub(super) fn is_either(self) -> bool {
        self == Self::EITHER
    }

    fn negated(self) -> Self {
        Self { negative: self.positive, positive: self.negative }
    }

    /// A divisor of zero has a sign too, so only a product may count on a zero.
    fn times(self, other: Self) -> Self {
        let when = |holds: bool, sign: Self| if holds { sign } else { Self::default() };
        when(self.positive, other).or(when(self.negative, other.negated()))
    }
}

pub(crate) fn can_be_negative(function: &Function, value: Value) -> bool {
    Signs::new(function).of(value).negative
}

pub(super) struct Signs(Vec<Sign>);

impl Signs {
    pub(super) fn new(function: &Function) -> Self {
        let sources = sources(function);
        let mut signs = Self(vec![Sign::default(); function.value_count()]);
        let users = users(function, &sources);
        // A loop's variable starts with no sign, and gains those that any trip can give it.
        let mut pending: Vec<_> = function.values().rev().collect();
        while let Some(value) = pending.pop() {
            let known = signs.of(value);
            let sign = known.or(signs.infer(function, value, &sources[value.index()]));
            if sign != known {
                signs.0[value.index()] = sign;
                pending.extend(&users[value.index()]);
            }
        }
        signs
    }

    pub(super) fn of(&self, value: Value) -> Sign {
        self.0[value.index()]
    }

    fn infer(&self, function: &Function, value: Value, sources: &[Value]) -> Sign {
        use Unary::{Abs, ApproxRsqrt, ApproxSqrt, FastExp2, FastRsqrt, FastSqrt};
        let scalar = function.scalar(value);
        let product = |a, b| if a == b { Sign::POSITIVE } else { self.of(a).times(self.of(b)) };
        let of_any = || {
            let floats = sources.iter().filter(|&&source| function.scalar(source) == scalar);
            floats.map(|&source| self.of(source)).reduce(Sign::or).unwrap_or(Sign::EITHER)
        };
        match *function.op(value) {
            _ if !scalar.is_float() => Sign { negative: scalar.is_signed(), positive: true },
            Op::Constant(number) => {
                Sign { negative: number.as_float() < 0.0, positive: number.as_float() > 0.0 }
            }
            Op::Unary(Unary::Neg, a) => self.of(a).negated(),
            Op::Unary(Abs | ApproxRsqrt | ApproxSqrt | FastExp2 | FastRsqrt | FastSqrt, _)
            | Op::Math(Math::Sqrt | Math::Exp | Math::Exp2 | Math::Cosh | Math::Hypot, _) => {
                Sign::POSITIVE
            }
            Op::Binary(Binary::Sub, a, b) => self.of(a).or(self.of(b).negated()),
            Op::Binary(Binary::Mul, a, b) => product(a, b),
            // A zero divisor may be negative, but then the quotient is infinite, and cancels nothing.
            Op::Binary(Binary::Div | Binary::ApproxDiv, a, b) => self.of(a).times(self.of(b)),
            Op::Fma(a, b, c) | Op::MulAdd(a, b, c) => product(a, b).or(self.of(c)),
            Op::Binary(Binary::Max, a, b)
                if [a, b].iter().any(|&x| matches!(function.number(x), Some(0.0..))) =>
            {
                Sign::POSITIVE
            }
            Op::Math(Math::Pow, ref arguments) if !self.of(arguments[0]).negative => Sign::POSITIVE,
            Op::Unary(Unary::FastRecip, a) | Op::Cast(a) | Op::Sloped { value: a, .. } => {
                self.of(a)
            }
            Op::Binary(Binary::Add | Binary::Min | Binary::Max, ..)
            | Op::Select(..)
            | Op::Array(_)
            | Op::Fill(_)
            | Op::Get { .. }
            | Op::Set { .. }
            | Op::Bound => of_any(),
            _ => Sign::EITHER,
        }
    }
}
