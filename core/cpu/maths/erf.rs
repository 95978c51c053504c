//! The error function and its complement.

use super::exponential::exp;
use super::float::Float;

/// `erfc(|x|)`.
#[inline(always)]
fn tail<F: Float>(x: F) -> F {
    let (x, one, centre) = (x.abs().at_most(F::either(10.5, 27.5)), F::of(1.0), F::of(4.0));
    let scaled = ((x - centre) / (x + centre)).polynomial(F::ERFC) / x.mul_add(F::of(2.0), one);
    // The exponential would magnify the rounding of the square, so that is taken back out.
    let square = x * x;
    scaled.mul_add((-x).mul_add(x, square), scaled) * exp(-square)
}

/// `erf(x)` for `|x| <= 1`.
#[inline(always)]
fn middle<F: Float>(x: F) -> F {
    x.mul_add((x * x).polynomial(F::ERF), x)
}

#[inline(always)]
pub(super) fn erf<F: Float>(x: F) -> F {
    let (near, far) = (middle(x), (F::of(1.0) - tail(x)).copysign(x));
    if x.abs() < F::of(1.0) { near } else { far }
}

#[inline(always)]
pub(super) fn erfc<F: Float>(x: F) -> F {
    let (near, tail) = (F::of(1.0) - middle(x), tail(x));
    let far = if x < F::of(0.0) { F::of(2.0) - tail } else { tail };
    if x.abs() < F::of(0.5) { near } else { far }
}
