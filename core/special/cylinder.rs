//! The Bessel functions J and Y.

use super::debye::cylinder;
use super::fits::cylinder::{J0, J1, P0, P1, Q0, Q1, Y0, Y1};
use super::fits::{Fit, polynomial};
use super::intrinsics::{magnitude, with_slope};
use super::recurrence::{LARGE_ORDER, first_kind, second_kind, with_parity};
use crate::{Real, device};

/// Beyond this, orders 0 and 1 are waves with a slowly changing amplitude and phase.
const FAR: f64 = 4.0;

/// The Bessel function of the first kind, Jₙ(x). It is 0 at either infinity.
///
/// ```
/// use tilefuse::special::bessel_j;
///
/// assert!((bessel_j(0, 1.0_f64) - 0.765_197_686_557_966_6).abs() < 1e-15);
/// assert_eq!(bessel_j(-3, 2.5_f32), -bessel_j(3, 2.5));
/// ```
#[device]
#[inline]
pub fn bessel_j<T: Real>(n: i32, x: T) -> T {
    let order = n.unsigned_abs();
    let value = j(order, x);
    let value = with_slope(
        value,
        || x,
        || match order {
            0 => -j(1, x),
            1 if x.abs() < T::ONE => j0_near(x) - (T::of(0.5) + x * x * polynomial(J1, x * x)),
            1 => j(0, x) - value / x,
            // The form with `value / x` would be wrong where `value` has underflowed.
            _ => T::of(0.5) * (j(order - 1, x) - j(order + 1, x)),
        },
    );
    reflected(n, value)
}

/// The Bessel function of the second kind, Yₙ(x). It is infinite at 0, and NaN for a negative `x`.
///
/// ```
/// use tilefuse::special::bessel_y;
///
/// assert!((bessel_y(1, 2.0_f64) + 0.107_032_431_540_937_55).abs() < 1e-15);
/// assert_eq!(bessel_y(0, 0.0_f32), f32::NEG_INFINITY);
/// ```
#[device]
#[inline]
pub fn bessel_y<T: Real>(n: i32, x: T) -> T {
    let order = n.unsigned_abs();
    let value = y(order, x);
    let value = with_slope(
        value,
        || x,
        || match order {
            0 => -y(1, x),
            _ if value.is_infinite() => -value,
            // In halves, since the second term can overflow where the difference does not.
            _ => {
                T::of(2.0) * (T::of(0.5) * y(order - 1, x) - T::of(0.5 * order as f64) / x * value)
            }
        },
    );
    reflected(n, value)
}

/// The `value` for the order `|n|`, made that for `n`.
#[device]
#[inline]
fn reflected<T: Real>(n: i32, value: T) -> T {
    if n < 0 && n & 1 == 1 { -value } else { value }
}

#[device]
#[inline]
fn j<T: Real>(order: u32, x: T) -> T {
    let size = magnitude(x);
    let value = match order {
        _ if size == T::INFINITY => T::ZERO,
        0 => j0(size),
        1 => j1(size),
        2..LARGE_ORDER => first_kind(order, T::ZERO, size, j0(size), j1(size)),
        _ => T::of(cylinder(true, order as f64, size.as_f64())),
    };
    with_parity(order, x, value)
}

/// For orders 0 and 1, a negative `x` makes a logarithm NaN.
#[device]
#[inline]
fn y<T: Real>(order: u32, x: T) -> T {
    match order {
        _ if x == T::ZERO => T::NEG_INFINITY,
        _ if x == T::INFINITY => T::ZERO,
        0 => y0(x),
        1 => y1(x),
        _ if x < T::ZERO => T::NAN,
        2..LARGE_ORDER => second_kind(order, -T::ONE, x, y0(x), y1(x)),
        _ => T::of(cylinder(false, order as f64, x.as_f64())),
    }
}

#[device]
#[inline]
fn j0<T: Real>(x: T) -> T {
    if x > T::of(FAR) { hankel(P0, Q0, x).0 } else { j0_near(x) }
}

#[device]
#[inline]
fn j1<T: Real>(x: T) -> T {
    if x > T::of(FAR) { hankel(P1, Q1, x).1 } else { j1_near(x) }
}

#[device]
#[inline]
fn y0<T: Real>(x: T) -> T {
    if x > T::of(FAR) {
        return hankel(P0, Q0, x).1;
    }
    T::of(2.0) * T::FRAC_1_PI * (x.ln() - T::LN_2) * j0_near(x) + polynomial(Y0, x * x)
}

#[device]
#[inline]
fn y1<T: Real>(x: T) -> T {
    if x > T::of(FAR) {
        return -hankel(P1, Q1, x).0;
    }
    let scale = T::of(2.0) * T::FRAC_1_PI;
    scale * (x.ln() - T::LN_2) * j1_near(x) + x * polynomial(Y1, x * x) - scale / x
}

#[device]
#[inline]
fn j0_near<T: Real>(x: T) -> T {
    T::ONE + x * x * polynomial(J0, x * x)
}

#[device]
#[inline]
fn j1_near<T: Real>(x: T) -> T {
    x * (T::of(0.5) + x * x * polynomial(J1, x * x))
}

/// The two parts of `(P + iQ) exp(i (x - π/4)) √(2 / πx)`. The angle is never formed, since it would be rounded.
#[device]
#[inline(always)]
fn hankel<T: Real>(p: Fit, q: Fit, x: T) -> (T, T) {
    let (inverse, (sin, cos)) = (x.recip(), x.sin_cos());
    let (p, q) = (polynomial(p, inverse * inverse), inverse * polynomial(q, inverse * inverse));
    let (sum, difference, root) = (sin + cos, sin - cos, x.sqrt());
    ((p * sum - q * difference) / root, (p * difference + q * sum) / root)
}
