//! Adjoints that neither overflow nor underflow, and that can pass a vertical tangent.
//!
//! A zero times anything is zero. What reaches a vertical tangent goes on as a multiple of infinity,
//! apart from the finite amount, so that a derivative of zero or an equal and opposite one can still cancel it.

use super::contributions::{Factor, is_modest};
use crate::ir::{Binary, Builder, Compare, Scalar, Unary, Value};

const BIAS: i128 = f64::MAX_EXP as i128 - 1;
const FRACTION_BITS: i128 = f64::MANTISSA_DIGITS as i128 - 1;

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
                let (is_zero, product) = (is_zero(builder, a), builder.binary(op, a, b));
                builder.select(is_zero, a, product)
            });
        if let Factor::OverRoot(_) = factor {
            let (is_vertical, is_first) =
                (is_zero(builder, whole), is_zero(builder, self.infinities));
            let (zero, finite) =
                (builder.zero(Scalar::F64), scaled(builder, self.mantissa, self.exponent));
            let passed = builder.select(is_first, finite, self.infinities);
            mantissa = builder.select(is_vertical, zero, mantissa);
            infinities = builder.select(is_vertical, passed, infinities);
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
        let [a, b] = [(self, other), (other, self)].map(|(own, other)| {
            let is_zero = is_zero(builder, own.mantissa);
            builder.select(is_zero, other.exponent, own.exponent)
        });
        let common = builder.binary(Binary::Max, a, b);
        let [a, b] = [self, other].map(|term| {
            let shift = builder.binary(Binary::Sub, term.exponent, common);
            scaled(builder, term.mantissa, shift)
        });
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
        let infinity = builder.float(Scalar::F64, f64::INFINITY);
        let is_finite = is_zero(builder, self.infinities);
        let infinite = builder.binary(Binary::Mul, self.infinities, infinity);
        let amount = builder.select(is_finite, finite, infinite);
        builder.cast(amount, self.scalar)
    }
}

/// A constant zero stays that constant.
fn negated(builder: &mut Builder, x: Value) -> Value {
    if builder.function().is_zero(x) { x } else { builder.unary(Unary::Neg, x) }
}

fn is_zero(builder: &mut Builder, x: Value) -> Value {
    builder.compare_with(Compare::Eq, x, 0.0)
}

/// An `f64` and an `i32` exponent that together are `x`. For an `f64` the first is within 2^52 of 1,
/// unless it is zero or not finite.
fn split(builder: &mut Builder, x: Value) -> (Value, Value) {
    if builder.function().scalar(x) == Scalar::F32 || is_modest(builder, x) {
        return (builder.cast(x, Scalar::F64), builder.zero(Scalar::I32));
    }
    let (size, places) =
        (builder.unary(Unary::Abs, x), builder.integer(Scalar::U64, FRACTION_BITS));
    let bits = builder.bitcast(size, Scalar::U64);
    let biased = builder.binary(Binary::Shr, bits, places);
    let (biased, bias) = (builder.cast(biased, Scalar::I32), builder.integer(Scalar::I32, BIAS));
    let exponent = builder.binary(Binary::Sub, biased, bias);
    let exponent = clamped(builder, exponent, BIAS - 1);
    let opposite = builder.unary(Unary::Neg, exponent);
    let power = power_of_two(builder, opposite);
    (builder.binary(Binary::Mul, x, power), exponent)
}

/// `x * 2^exponent`, in two steps so that it overflows and underflows as it should.
fn scaled(builder: &mut Builder, x: Value, exponent: Value) -> Value {
    let (exponent, one) =
        (clamped(builder, exponent, 2 * (BIAS - 1)), builder.integer(Scalar::I32, 1));
    let half = builder.binary(Binary::Shr, exponent, one);
    [half, builder.binary(Binary::Sub, exponent, half)].into_iter().fold(x, |x, part| {
        let power = power_of_two(builder, part);
        builder.binary(Binary::Mul, x, power)
    })
}

fn clamped(builder: &mut Builder, exponent: Value, most: i128) -> Value {
    let [least, most] = [-most, most].map(|end| builder.integer(Scalar::I32, end));
    let raised = builder.binary(Binary::Max, exponent, least);
    builder.binary(Binary::Min, raised, most)
}

fn power_of_two(builder: &mut Builder, exponent: Value) -> Value {
    let (bias, places) =
        (builder.integer(Scalar::I32, BIAS), builder.integer(Scalar::U64, FRACTION_BITS));
    let biased = builder.binary(Binary::Add, exponent, bias);
    let biased = builder.cast(biased, Scalar::U64);
    let bits = builder.binary(Binary::Shl, biased, places);
    builder.bitcast(bits, Scalar::F64)
}
