//! The modified Bessel functions I and K.

use super::debye::modified;
use super::fits::modified::{
    I0, I0_FAR, I1, I1_FAR, K0, K0_ABOVE, K0_BELOW, K0_LOG, K1, K1_ABOVE, K1_BELOW, K1_LOG,
};
use super::fits::{Fit, is_single, polynomial};
use super::intrinsics::{magnitude, with_slope};
use super::recurrence::{Descent, raised, second_kind, with_parity};
use crate::{Real, device};

/// Debye's expansions serve from this order on.
const LARGE_ORDER: u32 = 32;

/// That of I serves any order beyond this `x`.
const LARGE_X: f64 = 48.0;

/// Beyond this `x`, orders 0 and 1 have overflowed or underflowed.
const OUT_OF_RANGE: f64 = 800.0;

/// The modified Bessel function of the first kind, Iₙ(x).
///
/// ```
/// use tilefuse::special::bessel_i;
///
/// assert!((bessel_i(0, 1.0_f64) - 1.266_065_877_752_008_4).abs() < 1e-15);
/// assert_eq!(bessel_i(1, -100.0_f32), f32::NEG_INFINITY);
/// ```
#[device]
#[inline]
pub fn bessel_i<T: Real>(n: i32, x: T) -> T {
    let order = n.unsigned_abs();
    let value = i(order, x);
    with_slope(
        value,
        || x,
        || match order {
            0 => i(1, x),
            1 if x.abs() < T::ONE => i(0, x) - (T::of(0.5) + x * x * polynomial(I1, x * x)),
            _ if value.is_infinite() => value * T::ONE.copysign(x),
            1 => i(0, x) - value / x,
            _ => {
                // The first form would be wrong where `value` underflows, and the second where the order below overflows.
                let above = i(order + 1, x);
                if value.abs() > T::ONE {
                    above + T::of(order as f64) / x * value
                } else {
                    T::of(0.5) * (i(order - 1, x) + above)
                }
            }
        },
    )
}

/// The modified Bessel function of the second kind, Kₙ(x). It is infinite at 0, and NaN for a negative `x`.
///
/// ```
/// use tilefuse::special::bessel_k;
///
/// assert!((bessel_k(0, 1.0_f64) - 0.421_024_438_240_708_34).abs() < 1e-15);
/// assert_eq!(bessel_k(2, 1000.0_f64), 0.0);
/// ```
#[device]
#[inline]
pub fn bessel_k<T: Real>(n: i32, x: T) -> T {
    let order = n.unsigned_abs();
    let value = k(order, x);
    with_slope(
        value,
        || x,
        || match order {
            0 => -k(1, x),
            _ => -k(order - 1, x) - T::of(order as f64) / x.abs() * value,
        },
    )
}

#[device]
#[inline]
fn i<T: Real>(order: u32, x: T) -> T {
    let size = magnitude(x);
    let value = match order {
        0 => i0(size),
        1 => i1(size),
        _ if order >= LARGE_ORDER || size > T::of(LARGE_X) => {
            T::of(modified(true, order as f64, size.as_f64()))
        }
        _ => {
            let (least, more) = if is_single::<T>() { (5, 4.0) } else { (9, 6.0) };
            let extra = least + (T::of(more) * size.sqrt()).as_f64() as u32;
            let descent = Descent { order, extra, offset: T::ZERO, sign: T::ONE, reach: T::ONE };
            raised(i1(size), size, descent)
        }
    };
    with_parity(order, x, value)
}

#[device]
#[inline]
fn i0<T: Real>(x: T) -> T {
    if x > T::of(10.0) { growing(I0_FAR, x) } else { T::ONE + x * x * polynomial(I0, x * x) }
}

#[device]
#[inline]
fn i1<T: Real>(x: T) -> T {
    if x > T::of(10.0) {
        growing(I1_FAR, x)
    } else {
        x * (T::of(0.5) + x * x * polynomial(I1, x * x))
    }
}

/// The exponential is taken in halves, since it overflows before the result does.
#[device]
#[inline(always)]
fn growing<T: Real>(fit: Fit, x: T) -> T {
    let x = x.min(T::of(OUT_OF_RANGE));
    let half = (T::of(0.5) * x).exp();
    half * (polynomial(fit, x.recip()) / x.sqrt()) * half
}

/// For orders 0 and 1, a negative `x` makes a logarithm NaN.
#[device]
#[inline]
fn k<T: Real>(order: u32, x: T) -> T {
    match order {
        0 => k0(x, || (-x).exp()),
        _ if x == T::ZERO => T::INFINITY,
        1 => k1(x, || (-x).exp()),
        _ if x < T::ZERO => T::NAN,
        2..LARGE_ORDER => {
            // Far out, half of the exponential comes last, since orders 0 and 1 underflow before the result does.
            let half = (T::of(-0.5) * x).exp();
            let (early, late) = if x > T::of(32.0) { (half, half) } else { (half * half, T::ONE) };
            second_kind(order, T::ONE, x, k0(x, || early), k1(x, || early)) * late
        }
        _ => T::of(modified(false, order as f64, x.as_f64())),
    }
}

/// Beyond 1, `decay()` stands for `exp(-x)`.
#[device]
#[inline]
fn k0<T: Real>(x: T, decay: impl Fn() -> T) -> T {
    if x > T::ONE {
        return without_decay(K0_ABOVE, K0_BELOW, x) * decay();
    }
    polynomial(K0, x * x) - x.ln() * polynomial(K0_LOG, x * x)
}

/// Beyond 1, `decay()` stands for `exp(-x)`.
#[device]
#[inline]
fn k1<T: Real>(x: T, decay: impl Fn() -> T) -> T {
    if x > T::ONE {
        return without_decay(K1_ABOVE, K1_BELOW, x) * decay();
    }
    x.recip() + x * (polynomial(K1, x * x) + x.ln() * polynomial(K1_LOG, x * x))
}

#[device]
#[inline(always)]
fn without_decay<T: Real>(above: Fit, below: Fit, x: T) -> T {
    let x = x.min(T::of(OUT_OF_RANGE));
    polynomial(above, x) / (polynomial(below, x) * x.sqrt())
}
