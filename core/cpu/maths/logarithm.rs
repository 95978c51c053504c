//! Logarithms and powers.

use std::f64::consts::{LN_2, LOG2_E, LOG10_E};

use super::coefficients::LN_TAIL;
use super::exponential::{exp, exp_of_sum, ln_2_rest};
use super::float::Float;

/// `(e, f)` with `x = 2^e (1 + f)` and `1 + f` near 1, for a finite, positive `x`.
#[inline(always)]
fn reduce<F: Float>(x: F) -> (F, F) {
    let (lift, is_subnormal) = (F::of(64.0), x < F::min_positive_value());
    let (mantissa, exponent) = (if is_subnormal { x * lift.power_of_two() } else { x }).decompose();
    (if is_subnormal { exponent - lift } else { exponent }, mantissa - F::of(1.0))
}

/// `ln(1 + f) - f`, from `ln(1 + f) = 2 atanh(s)`.
#[inline(always)]
fn curve<F: Float>(f: F) -> F {
    let (s, half_square) = (f / (F::of(2.0) + f), F::of(0.5) * f * f);
    let z = s * s;
    s.mul_add(z.mul_add(z.polynomial(F::LN), half_square), -half_square)
}

/// `value` if `x` is finite and positive, and else what every logarithm of `x` is.
#[inline(always)]
fn or_limit<F: Float>(x: F, value: F) -> F {
    let above = if x < F::infinity() { value } else { x };
    let below = if x == F::of(0.0) { -F::infinity() } else { F::of(f64::NAN) };
    if x > F::of(0.0) { above } else { below }
}

/// `ln(x) + small`.
#[inline(always)]
fn ln_plus<F: Float>(x: F, small: F) -> F {
    let (e, f) = reduce(x);
    or_limit(x, e.mul_add(F::of(LN_2), f + (curve(f) + e.mul_add(ln_2_rest(), small))))
}

#[inline(always)]
pub(super) fn ln<F: Float>(x: F) -> F {
    ln_plus(x, F::of(0.0))
}

#[inline(always)]
pub(super) fn ln_1p<F: Float>(x: F) -> F {
    let sum = F::of(1.0) + x;
    ln_plus(sum, (x - (sum - F::of(1.0))) / sum).copysign(x)
}

#[inline(always)]
pub(super) fn log2<F: Float>(x: F) -> F {
    let ((e, f), factor) = (reduce(x), F::of(LOG2_E));
    let small = curve(f).mul_add(factor, f * F::either(1.925963e-8, 2.0355273740931033e-17));
    or_limit(x, e + f.mul_add(factor, small))
}

/// By way of `f64`, so that it is exact for powers of ten.
#[inline(always)]
pub(super) fn log10_single(x: f32) -> f32 {
    (ln(f64::from(x)) * LOG10_E) as f32
}

/// Whether both are finite and the base is not zero.
#[inline(always)]
pub(super) fn is_ordinary_power<F: Float>(x: F, y: F) -> bool {
    (x != F::of(0.0)) & (x.abs() < F::infinity()) & (y.abs() < F::infinity())
}

/// `x^y` from `|x|^y`.
#[inline(always)]
fn with_sign(magnitude: f64, x: f64, y: f64) -> f64 {
    let signed = if (0.5 * y).trunc() == 0.5 * y { magnitude } else { -magnitude };
    let of_negative = if y.trunc() == y { signed } else { f64::NAN };
    if x < 0.0 { of_negative } else { magnitude }
}

/// For a pair that [`is_ordinary_power`].
#[inline(always)]
pub(super) fn pow_single(x: f32, y: f32) -> f32 {
    let (x, y) = (f64::from(x), f64::from(y));
    let (mantissa, e) = x.abs().decompose();
    let f = mantissa - 1.0;
    with_sign(exp(y * e.mul_add(LN_2, f + curve(f))), x, y) as f32
}

/// For a pair that [`is_ordinary_power`]. The product with `y` magnifies the logarithm's error up
/// to 745 times, so the logarithm is carried as a rounded value and the rest.
#[inline(always)]
pub(super) fn pow_double(x: f64, y: f64) -> f64 {
    const TWO_THIRDS: (f64, f64) = (2.0 / 3.0, 3.700743415417188e-17);
    let (e, f) = reduce(x.abs());
    let divisor = sum(2.0, f);
    let reciprocal = divisor.0.recip();
    let head = f * reciprocal;
    let s = (head, (-head).mul_add(divisor.1, (-head).mul_add(divisor.0, f)) * reciprocal);
    let z = product(s, s);
    let factor = sum(TWO_THIRDS.0, z.0.mul_add(z.0.polynomial(LN_TAIL), TWO_THIRDS.1));
    let odd_terms = product(product(s, z), factor);

    let (whole, fraction) = (product((e, 0.0), (LN_2, ln_2_rest())), sum(2.0 * s.0, odd_terms.0));
    let (head, rest) = sum(whole.0, fraction.0);
    let logarithm = (head, rest + whole.1 + (fraction.1 + s.1.mul_add(2.0, odd_terms.1)));
    let (head, rest) = product(logarithm, (y, 0.0));
    with_sign(exp_of_sum(head, rest), x, y)
}

/// `a + b` rounded, and the rest. `a` is zero or the larger.
#[inline(always)]
fn sum(a: f64, b: f64) -> (f64, f64) {
    (a + b, (a - (a + b)) + b)
}

/// The product of two numbers that are each a rounded value and the rest, in the same form.
#[inline(always)]
fn product(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    let head = a.0 * b.0;
    (head, a.0.mul_add(b.1, a.1.mul_add(b.0, a.0.mul_add(b.0, -head))))
}
