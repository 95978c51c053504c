//! Recognises each spelling of a whole or half power: `r2 * r2.sqrt()`, `powf(-1.5)`, `1.0 / r.powi(3)`.

use crate::ir::{Binary, Builder, Function, Math, Op, Value};

/// Beyond this many halves, multiplying out loses more accuracy than `pow` does.
const MOST_HALVES: i32 = 32;

/// `base` to the power `halves / 2`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Power {
    pub(super) base: Value,
    pub(super) halves: i32,
    /// Whether it was spelled with a square root, and so is NaN for a negative base.
    pub(super) rooted: bool,
}

impl Power {
    fn first(base: Value) -> Self {
        Self { base, halves: 2, rooted: false }
    }

    /// Exponents of opposite signs do not combine: `x / x` is NaN at zero and at infinity.
    pub(super) fn times(self, other: Self) -> Option<Self> {
        let (halves, rooted) = (self.halves + other.halves, self.rooted || other.rooted);
        (self.base == other.base && self.halves.signum() == other.halves.signum()).then_some(Self {
            halves,
            rooted,
            ..self
        })
    }

    pub(super) fn raised(self, exponent: i32) -> Self {
        Self { halves: self.halves * exponent, ..self }
    }

    /// The root of an even power of a plain base is a power of its magnitude, which this is not.
    fn root(self) -> Option<Self> {
        let keeps_sign = self.halves % 2 == 0 && (self.rooted || self.halves % 4 != 0);
        keeps_sign.then_some(Self { halves: self.halves / 2, rooted: true, ..self })
    }
}

/// Each float of a function as a power.
pub(super) struct Powers(Vec<Option<Power>>);

impl Powers {
    pub(super) fn new(function: &Function) -> Self {
        let mut powers = Self(vec![None; function.value_count()]);
        for value in function.computed().filter(|&value| function.scalar(value).is_float()) {
            let power = powers.recognise(function, value);
            powers.0[value.index()] = power.filter(|power| power.halves.abs() <= MOST_HALVES);
        }
        powers
    }

    /// A value that is nothing more is its own first power.
    pub(super) fn of(&self, value: Value) -> Power {
        self.0[value.index()].unwrap_or(Power::first(value))
    }

    fn recognise(&self, function: &Function, value: Value) -> Option<Power> {
        let number = |value| function.constant(value).map(|constant| constant.as_float());
        let root = |value| self.of(value).root().or(Power::first(value).root());
        match *function.op(value) {
            Op::Binary(Binary::Mul, a, b) => self.of(a).times(self.of(b)),
            Op::Binary(Binary::Div, a, b) if number(a) == Some(1.0) => Some(self.of(b).raised(-1)),
            Op::Binary(Binary::Div, a, b) => self.of(a).times(self.of(b).raised(-1)),
            Op::Math(Math::Sqrt, ref arguments) => root(arguments[0]),
            Op::Math(Math::Pow, ref arguments) => {
                let halves = 2.0 * number(arguments[1])?;
                let is_small = (1.0..=f64::from(MOST_HALVES)).contains(&halves.abs());
                match (is_small && halves.fract() == 0.0).then_some(halves as i32)? {
                    halves if halves % 2 == 0 => Some(self.of(arguments[0]).raised(halves / 2)),
                    halves => Some(root(arguments[0])?.raised(halves)),
                }
            }
            _ => None,
        }
    }
}

/// `base` to a power of at least 1, by squaring, so that different powers share their steps.
pub(super) fn raise(builder: &mut Builder, base: Value, exponent: u32) -> Value {
    if exponent <= 1 {
        return base;
    }
    let half = raise(builder, base, exponent / 2);
    let square = builder.binary(Binary::Mul, half, half);
    if exponent.is_multiple_of(2) { square } else { builder.binary(Binary::Mul, square, base) }
}
