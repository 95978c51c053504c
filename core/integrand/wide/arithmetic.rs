//! Arithmetic and maths functions on floats whose exponent is itself a float.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LOG2_E, LOG10_E};

use crate::ir::Math;
use crate::trace::Kernel;
use crate::{Element, device, elementwise, special};

/// `significand * 2^exponent`.
#[derive(Clone, Copy, Debug, Element)]
pub(super) struct Wide {
    /// From 1 to 2 in size, unless it is zero, infinite or NaN.
    significand: f64,
    /// A whole number. It is minus infinity for zero, and infinity for what is not finite.
    exponent: f64,
}

/// Up to this exponent, either way, an `f64` serves as well.
const ORDINARY: f64 = 1000.0;

/// Past this argument `exp` is near to overflowing.
const STEEP: f64 = 700.0;

/// What [`LN_2`] lacks.
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;

/// The form of a function whose argument or result can be out of range and still count, unless
/// [`through_origin`] is all that it needs.
pub(super) fn of(function: Math) -> Option<Kernel> {
    use Math::*;
    Some(match function {
        Sqrt => sqrt::__kernel(),
        Cbrt => cbrt::__kernel(),
        Hypot => hypot::__kernel(),
        Pow => pow::__kernel(),
        Exp => exp::__kernel(),
        Exp2 => exp2::__kernel(),
        ExpM1 => exp_m1::__kernel(),
        Ln => ln::__kernel(),
        Log2 => log2::__kernel(),
        Log10 => log10::__kernel(),
        Ln1p => ln_1p::__kernel(),
        Atan2 => atan2::__kernel(),
        Sinh => sinh::__kernel(),
        Cosh => cosh::__kernel(),
        Asinh => asinh::__kernel(),
        Acosh => acosh::__kernel(),
        Erf => erf::__kernel(),
        Erfc => erfc::__kernel(),
        _ => return None,
    })
}

/// For a whole number of at most 1022 in size.
#[device]
fn power_of_two(exponent: f64) -> f64 {
    f64::from_bits(((exponent as i32 + 1023) as u64) << 52)
}

/// `number * 2^exponent`.
#[device]
fn scaled(number: f64, exponent: f64) -> Wide {
    let shift = if number.abs() < f64::MIN_POSITIVE { 64.0 } else { 0.0 };
    let bits = (number * power_of_two(shift)).to_bits();
    let own = f64::from(((bits >> 52) & 2047) as i32 - 1023) - shift;
    if number == 0.0 || exponent == f64::NEG_INFINITY && number.is_finite() {
        Wide { significand: 0.0 * number, exponent: f64::NEG_INFINITY }
    } else if (exponent + 0.0 * number).is_finite() {
        let significand = f64::from_bits(bits & !(2047 << 52) | (1023 << 52));
        Wide { significand, exponent: exponent + own }
    } else {
        Wide { significand: f64::INFINITY * number, exponent: f64::INFINITY }
    }
}

#[elementwise]
pub(super) fn widen(x: f64) -> Wide {
    scaled(x, 0.0)
}

#[elementwise]
#[allow(clippy::manual_clamp, reason = "`clamp` can trap")]
pub(super) fn narrow(x: Wide) -> f64 {
    let exponent = x.exponent.max(-2040.0).min(2040.0);
    let half = (0.5 * exponent).floor();
    x.significand * power_of_two(half) * power_of_two(exponent - half)
}

/// Both, in units of the larger one's power of two. The smaller keeps its sign however small it is.
#[elementwise]
pub(super) fn aligned(a: Wide, b: Wide) -> (f64, f64) {
    let common = a.exponent.max(b.exponent);
    let shifted = |x: Wide| x.significand * power_of_two((x.exponent - common).max(-ORDINARY));
    (shifted(a), shifted(b))
}

#[elementwise]
pub(super) fn add(a: Wide, b: Wide) -> Wide {
    let (x, y) = aligned(a, b);
    scaled(x + y, a.exponent.max(b.exponent))
}

#[elementwise]
pub(super) fn sub(a: Wide, b: Wide) -> Wide {
    add(a, Wide { significand: -b.significand, ..b })
}

/// `number * 2^(first + second)`.
#[device]
fn joined(number: f64, first: f64, second: f64) -> Wide {
    // An exponent so large has lost its last digits, which count once the rest of it has cancelled.
    let is_lost = first.abs() > 1e15 && (first + second).abs() < 1e-9 * first.abs();
    scaled(if is_lost { f64::NAN } else { number }, first + second)
}

#[elementwise]
pub(super) fn mul(a: Wide, b: Wide) -> Wide {
    joined(a.significand * b.significand, a.exponent, b.exponent)
}

#[elementwise]
pub(super) fn div(a: Wide, b: Wide) -> Wide {
    joined(a.significand / b.significand, a.exponent, -b.exponent)
}

#[elementwise]
pub(super) fn mul_add(a: Wide, b: Wide, c: Wide) -> Wide {
    let fused = narrow(a).mul_add(narrow(b), narrow(c));
    let is_right = fused.is_normal() && is_ordinary(a) && is_ordinary(b) && is_ordinary(c);
    if is_right { widen(fused) } else { add(mul(a, b), c) }
}

#[elementwise]
pub(super) fn min(a: Wide, b: Wide) -> Wide {
    let (x, y) = aligned(a, b);
    if x.min(y) == x { a } else { b }
}

#[elementwise]
pub(super) fn max(a: Wide, b: Wide) -> Wide {
    let (x, y) = aligned(a, b);
    if x.max(y) == x { a } else { b }
}

#[device]
fn is_ordinary(x: Wide) -> bool {
    x.exponent.abs() < ORDINARY || x.exponent.is_infinite()
}

#[device]
fn with_sign_of(size: Wide, x: Wide) -> Wide {
    Wide { significand: size.significand.copysign(x.significand), ..size }
}

/// `exp(x) * 2^shift`.
#[device]
fn exponential(x: f64, shift: f64) -> Wide {
    let whole = (x * LOG2_E).round();
    let rest = (-whole).mul_add(LN_2_REST, (-whole).mul_add(LN_2, x));
    // Where `whole` is rounded there are no digits to find.
    scaled(if rest.abs() < 1.0 || x.is_nan() { rest.exp() } else { 1.0 }, whole + shift)
}

/// That of the size.
#[device]
fn logarithm(x: Wide) -> f64 {
    let (number, shift) =
        if is_ordinary(x) { (narrow(x), 0.0) } else { (x.significand, x.exponent) };
    shift.mul_add(LN_2, number.abs().ln())
}

/// The significand of a root, before that is taken, and the root's exponent.
#[device]
fn under_root(x: Wide, degree: f64) -> (f64, f64) {
    let whole = (x.exponent / degree).floor();
    // `max` drops the NaN of an infinite exponent.
    (x.significand * power_of_two((x.exponent - degree * whole).max(0.0).min(degree)), whole)
}

#[elementwise]
fn sqrt(x: Wide) -> Wide {
    let (number, exponent) = under_root(x, 2.0);
    scaled(number.sqrt(), exponent)
}

#[elementwise]
fn cbrt(x: Wide) -> Wide {
    let (number, exponent) = under_root(x, 3.0);
    scaled(number.cbrt(), exponent)
}

#[elementwise]
fn hypot(a: Wide, b: Wide) -> Wide {
    let (x, y) = aligned(a, b);
    scaled(x.hypot(y), a.exponent.max(b.exponent))
}

#[elementwise]
fn atan2(a: Wide, b: Wide) -> Wide {
    let (y, x) = aligned(a, b);
    if x > 0.0 && a.exponent - b.exponent < -ORDINARY { div(a, b) } else { widen(y.atan2(x)) }
}

#[elementwise]
fn pow(base: Wide, power: Wide) -> Wide {
    let power = narrow(power);
    let plain = narrow(base).powf(power);
    if is_ordinary(base) && plain.is_normal() {
        return widen(plain);
    }
    let size = exponential(power * logarithm(base), 0.0);
    let sign = if base.significand < 0.0 { (-1.0_f64).powf(power) } else { 1.0 };
    scaled(sign * size.significand, size.exponent)
}

#[elementwise]
fn exp(x: Wide) -> Wide {
    exponential(narrow(x), 0.0)
}

#[elementwise]
fn exp2(x: Wide) -> Wide {
    let x = narrow(x);
    scaled(if x.is_infinite() { 1.0 } else { (x - x.round()).exp2() }, x.round())
}

#[elementwise]
fn ln(x: Wide) -> Wide {
    widen(if x.significand < 0.0 { f64::NAN } else { logarithm(x) })
}

#[elementwise]
fn log2(x: Wide) -> Wide {
    widen(if is_ordinary(x) { narrow(x).log2() } else { LOG2_E * narrow(ln(x)) })
}

#[elementwise]
fn log10(x: Wide) -> Wide {
    widen(if is_ordinary(x) { narrow(x).log10() } else { LOG10_E * narrow(ln(x)) })
}

/// The `plain` result of a function that has a slope of 1 through the origin.
#[elementwise]
pub(super) fn through_origin(x: Wide, plain: f64) -> Wide {
    if x.exponent < -ORDINARY { x } else { widen(plain) }
}

#[elementwise]
fn exp_m1(x: Wide) -> Wide {
    if narrow(x) > STEEP { exp(x) } else { through_origin(x, narrow(x).exp_m1()) }
}

#[elementwise]
fn ln_1p(x: Wide) -> Wide {
    if x.exponent > ORDINARY { ln(x) } else { through_origin(x, narrow(x).ln_1p()) }
}

#[elementwise]
fn sinh(x: Wide) -> Wide {
    let plain = narrow(x);
    if plain.abs() > STEEP { with_sign_of(cosh(x), x) } else { through_origin(x, plain.sinh()) }
}

#[elementwise]
fn cosh(x: Wide) -> Wide {
    let size = narrow(x).abs();
    if size > STEEP { exponential(size, -1.0) } else { widen(size.cosh()) }
}

#[elementwise]
fn asinh(x: Wide) -> Wide {
    let huge = with_sign_of(widen(logarithm(x) + LN_2), x);
    if x.exponent > ORDINARY { huge } else { through_origin(x, narrow(x).asinh()) }
}

#[elementwise]
fn acosh(x: Wide) -> Wide {
    widen(if x.exponent > ORDINARY { narrow(ln(x)) + LN_2 } else { narrow(x).acosh() })
}

#[elementwise]
fn erf(x: Wide) -> Wide {
    through_origin(mul(x, widen(FRAC_2_SQRT_PI)), special::erf(narrow(x)))
}

/// Where it would underflow, by its asymptotic series.
#[elementwise]
fn erfc(x: Wide) -> Wide {
    let plain = narrow(x);
    if plain > 25.0 {
        let step = 0.5 / (plain * plain);
        let series = [13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0]
            .iter()
            .fold(1.0, |rest: f64, &odd: &f64| 1.0 - odd * step * rest);
        mul(exponential(-plain * plain, -1.0), widen(FRAC_2_SQRT_PI * series / plain))
    } else {
        widen(special::erfc(plain))
    }
}
