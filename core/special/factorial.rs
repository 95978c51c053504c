//! The gamma function.

use super::fits::gamma::{RECIPROCAL, STIRLING};
use super::fits::{is_single, polynomial};
use super::intrinsics::with_slope;
use super::ln_gamma;
use crate::{Real, device};

/// The gamma function, Γ(x). It is infinite at either zero, with that sign, and NaN at the negative integers.
///
/// ```
/// use tilefuse::special::gamma;
///
/// assert_eq!(gamma(6.0_f32), 120.0);
/// assert!((gamma(0.5_f64) - std::f64::consts::PI.sqrt()).abs() < 1e-15);
/// ```
#[device]
#[inline]
pub fn gamma<T: Real>(x: T) -> T {
    let whole = x.round_ties_even();
    // Products reach every factorial that the type holds exactly.
    let value = if x < T::ZERO && x == whole {
        T::NAN
    } else if x.abs() > T::of(if is_single::<T>() { 14.0 } else { 23.0 }) {
        by_stirling(x, whole)
    } else {
        by_products(x, whole)
    };
    // It is its own derivative in its logarithm.
    with_slope(value, || ln_gamma(x), || value)
}

/// From Γ(1 + r), where r is what `x` has beyond the nearest `whole` number. Every factor is exact.
#[device]
#[inline]
fn by_products<T: Real>(x: T, whole: T) -> T {
    let (rest, is_above) = (x - whole, whole > T::ZERO);
    let (mut factor, last) = if is_above { (rest + T::ONE, x - T::ONE) } else { (x, rest) };
    let mut product = T::ONE;
    while factor <= last {
        product *= factor;
        factor += T::ONE;
    }
    let reciprocal = T::ONE + rest * polynomial(RECIPROCAL, rest);
    let (above, below) =
        if is_above { (product, reciprocal) } else { (T::ONE, product * reciprocal) };
    above / below
}

/// By Stirling's formula, and for a negative `x` by reflection.
#[device]
#[inline]
fn by_stirling<T: Real>(x: T, whole: T) -> T {
    // The result is out of range before this.
    let size = x.abs().min(T::of(if is_single::<T>() { 50.0 } else { 200.0 }));
    // The power is taken in halves, since it overflows before the result does.
    let half = size.powf(T::of(0.5) * size - T::of(0.25));
    let others = half * (-size).exp() * polynomial(STIRLING, size.recip());
    if x > T::ZERO {
        return others * half;
    }
    let sine = (T::PI * (x - whole)).sin();
    let is_even = (T::of(0.5) * whole).fract() == T::ZERO;
    (if is_even { T::PI } else { -T::PI }) / (size * sine * others) / half
}
