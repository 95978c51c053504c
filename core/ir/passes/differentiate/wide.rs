//! Adjoints that neither overflow nor underflow, and that can pass a vertical tangent.
//!
//! A zero times anything is zero. What reaches a vertical tangent goes on as a multiple of infinity,
//! apart from the finite amount, so that a derivative of zero or an equal and opposite one can still cancel it.

use super::contributions::{Factor, is_modest};
use crate::ir::{Binary, Builder, Operand, Scalar, Unary, Value};

const BIAS: usize = f64::MAX_EXP as usize - 1;
const FRACTION_BITS: usize = f64::MANTISSA_DIGITS as usize - 1;

/// `mantissa * 2^exponent + infinities * ∞`.
///
/// An `f64` has the range for many factors of `f32`, so with those alone the exponent stays a constant.
#[derive(Clone, Copy)]
pub(super) struct Wide {
    mantissa: Value,
    exponent: Value,
    infinities: Value,
    /// The type of the value whose adjoint this is.
    scalar: Scalar,
}

impl Wide {
    pub(super) fn new(builder: &mut Builder, amount: Value) -> Self {
        let (mantissa, exponent) = split(builder, amount);
        let (infinities, scalar) = (builder.zero(Scalar::F64), builder.function().scalar(amount));
        Self { mantissa, exponent, infinities, scalar }
    }

    pub(super) fn apply(self, builder: &mut Builder, factor: Factor) -> Self {
        let (op, x) = match factor {
            Factor::Negative => {
                let [mantissa, infinities] =
                    [self.mantissa, self.infinities].map(|x| negated(builder, x));
                return Self { mantissa, infinities, ..self };
            }
            Factor::To(scalar) => return Self { scalar, ..self },
            Factor::Times(x) => (Binary::Mul, x),
            Factor::Over(x) | Factor::OverRoot(x) => (Binary::Div, x),
        };
        let (whole, (part, exponent)) = (builder.cast(x, Scalar::F64), split(builder, x));
        let step = if op == Binary::Mul { Binary::Add } else { Binary::Sub };
        let exponent = builder.binary(step, self.exponent, exponent);
        let [mut mantissa, mut infinities] =
            [(self.mantissa, part), (self.infinities, whole)].map(|(a, b)| {
                let product = builder.binary(op, a, b);
                builder.emit(a.equals(0).pick(a, product))
            });
        if let Factor::OverRoot(_) = factor {
            let finite = scaled(builder, self.mantissa, self.exponent);
            let passed = self.infinities.equals(0).pick(finite, self.infinities);
            mantissa = builder.emit(whole.equals(0).pick(0, mantissa));
            infinities = builder.emit(whole.equals(0).pick(passed, infinities));
        }
        Self { mantissa, exponent, infinities, ..self }
    }

    pub(super) fn plus(self, builder: &mut Builder, other: Self) -> Self {
        let infinities = [self.infinities, other.infinities].into_iter();
        let infinities = infinities.filter(|&x| !builder.function().is_zero(x)).collect::<Vec<_>>();
        let infinities = infinities.into_iter().reduce(|a, b| builder.binary(Binary::Add, a, b));
        let infinities = infinities.unwrap_or(self.infinities);
        if self.exponent == other.exponent {
            let mantissa = builder.binary(Binary::Add, self.mantissa, other.mantissa);
            return Self { mantissa, infinities, ..self };
        }
        // The exponent of a zero means nothing.
        let [a, b] = [(self, other), (other, self)]
            .map(|(own, other)| own.mantissa.equals(0).pick(other.exponent, own.exponent));
        let common = builder.emit(a.maximum(b));
        let [a, b] =
            [self, other].map(|term| scaled(builder, term.mantissa, term.exponent - common));
        let sum = builder.binary(Binary::Add, a, b);
        let (mantissa, exponent) = split(builder, sum);
        let exponent = builder.binary(Binary::Add, common, exponent);
        Self { mantissa, exponent, infinities, ..self }
    }

    pub(super) fn masked(self, builder: &mut Builder, guard: Value) -> Self {
        let zero = builder.zero(Scalar::F64);
        let [mantissa, infinities] =
            [self.mantissa, self.infinities].map(|x| builder.select(guard, x, zero));
        Self { mantissa, infinities, ..self }
    }

    pub(super) fn narrowed(self, builder: &mut Builder) -> Value {
        let finite = scaled(builder, self.mantissa, self.exponent);
        builder.emit(
            self.infinities.equals(0).pick(finite, self.infinities * f64::INFINITY).to(self.scalar),
        )
    }
}

/// A constant zero stays that constant.
fn negated(builder: &mut Builder, x: Value) -> Value {
    if builder.function().is_zero(x) { x } else { builder.unary(Unary::Neg, x) }
}

/// An `f64` and an `i32` exponent that together are `x`. For an `f64` the first is within 2^52 of 1,
/// unless it is zero or not finite.
fn split(builder: &mut Builder, x: Value) -> (Value, Value) {
    if builder.function().scalar(x) == Scalar::F32 || is_modest(builder, x) {
        return (builder.cast(x, Scalar::F64), builder.zero(Scalar::I32));
    }
    let biased = (x.size().bits_to(Scalar::U64) >> FRACTION_BITS).to(Scalar::I32);
    let exponent = builder.emit(clamped(biased - BIAS, BIAS - 1));
    let opposite = builder.unary(Unary::Neg, exponent);
    (builder.emit(x * power_of_two(opposite)), exponent)
}

/// `x * 2^exponent`, in two steps so that it overflows and underflows as it should.
fn scaled(builder: &mut Builder, x: Value, exponent: impl Operand) -> Value {
    let exponent = builder.emit(clamped(exponent, 2 * (BIAS - 1)));
    let half = builder.emit(exponent >> 1);
    builder.emit(x * power_of_two(half) * power_of_two(exponent - half))
}

fn clamped(exponent: impl Operand, most: usize) -> impl Operand {
    exponent.maximum(-(most as f64)).minimum(most)
}

fn power_of_two(exponent: impl Operand) -> impl Operand {
    ((exponent.formula() + BIAS).to(Scalar::U64) << FRACTION_BITS).bits_to(Scalar::F64)
}
