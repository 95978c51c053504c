//! Exponentials, and the hyperbolic functions.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::Coefficients;
use super::float::Float;

/// What `ln(2)` loses when it is rounded.
#[inline(always)]
pub(super) fn ln_2_rest<F: Float>() -> F {
    F::either(-1.9046542e-9, 2.3190468138462996e-17)
}

/// Brings `x` to where [`scale`] can take `x / ln(2)`. Out there, every result is 0 or infinite.
#[inline(always)]
fn bounded<F: Float>(x: F) -> F {
    let limit = F::either(160.0, 1100.0);
    x.at_least(-limit).at_most(limit)
}

/// `x * 2^n`, in two steps so that it overflows and underflows as it should. `shifted` is `n` plus
/// [`Float::SPLIT_SHIFT`].
#[inline(always)]
fn scale<F: Float>(x: F, shifted: F) -> F {
    let [first, second] = shifted.split_power();
    x * first * second
}

/// `[r, n + shift]` with `e^x = 2^n e^r`.
#[inline(always)]
fn reduce<F: Float>(x: F, shift: F) -> [F; 2] {
    let shifted = x.mul_add(F::of(LOG2_E), shift);
    let n = shifted - shift;
    [n.mul_add(-ln_2_rest::<F>(), n.mul_add(F::of(-LN_2), x)), shifted]
}

/// What is left of `x` without whole multiples of `ln(2)`.
#[inline(always)]
pub(super) fn exp_rest<F: Float>(x: F) -> F {
    reduce(bounded(x), F::SPLIT_SHIFT)[0]
}

/// `e^x`, given its [`exp_rest`].
#[inline(always)]
pub(super) fn exp_from<F: Float>(x: F, r: F) -> F {
    let [first, second] = reduce(bounded(x), F::SPLIT_SHIFT)[1].split_power();
    (r * r).mul_add(r.polynomial(F::EXP), r).mul_add(first, first) * second
}

#[inline(always)]
pub(super) fn exp<F: Float>(x: F) -> F {
    exp_from(x, exp_rest(x))
}

/// `e^(x + rest)` for a tiny `rest`, with so little error before the last rounding that a result
/// that can be exact is.
#[inline(always)]
pub(super) fn exp_of_sum(x: f64, rest: f64) -> f64 {
    let (x, rest) = (bounded(x), if bounded(x) == x { rest } else { 0.0 });
    let n = x.nearest_multiple(LOG2_E);
    let (r, rest) = (n.mul_add(-LN_2, x), n.mul_add(-ln_2_rest::<f64>(), rest));
    let (head, curve) = (1.0 + r, r * r * r.polynomial(f64::EXP));
    let tail = rest.mul_add(head + curve, (1.0 - head) + r) + curve;
    scale(head + tail, n + f64::SPLIT_SHIFT)
}

#[inline(always)]
pub(super) fn exp2<F: Float>(x: F) -> F {
    let x = bounded(x);
    let shifted = x + F::SPLIT_SHIFT;
    let r = x - (shifted - F::SPLIT_SHIFT);
    scale(r.mul_add(r.polynomial(F::EXP2), F::of(1.0)), shifted)
}

/// Whether `e^x` is well below the greatest float, or is NaN.
#[inline(always)]
pub(super) fn is_far_from_overflow<F: Float>(x: F) -> bool {
    x.is_nan() | (x < F::either(87.0, 708.0))
}

/// For `x` that [`is_far_from_overflow`].
#[inline(always)]
pub(super) fn exp_m1<F: Float>(x: F) -> F {
    let [r, shifted] = reduce(x.at_least(F::of(-40.0)), F::SHIFT);
    let q = (r * r).mul_add(r.polynomial(F::EXP), r);
    let power = (shifted - F::SHIFT).power_of_two();
    power.mul_add(q, power - F::of(1.0)).copysign(x)
}

#[inline(always)]
pub(super) fn sinh<F: Float>(x: F) -> F {
    let e = exp_m1(x.abs());
    (F::of(0.5) * (e + e / (e + F::of(1.0)))).copysign(x)
}

#[inline(always)]
pub(super) fn cosh<F: Float>(x: F) -> F {
    let e = exp(x.abs());
    e.mul_add(F::of(0.5), F::of(0.5) / e)
}

#[inline(always)]
pub(super) fn tanh<F: Float>(x: F) -> F {
    let e = exp_m1(F::of(2.0) * x.abs().at_most(F::of(20.0)));
    (e / (e + F::of(2.0))).copysign(x)
}
