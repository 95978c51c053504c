//! The spherical Bessel function j.

use std::f64::consts::FRAC_PI_2;

use super::debye::cylinder;
use super::fits::cylinder::SPHERICAL_J1;
use super::fits::polynomial;
use super::intrinsics::{magnitude, with_slope};
use super::recurrence::{LARGE_ORDER, first_kind, with_parity};
use crate::{Real, device};

/// The spherical Bessel function of the first kind, jₙ(x). As in SciPy, it is NaN for a negative `n`.
///
/// ```
/// use tilefuse::special::spherical_j;
///
/// assert!((spherical_j(0, 2.0_f64) - 2.0_f64.sin() / 2.0).abs() < 1e-15);
/// assert_eq!([spherical_j(0, 0.0_f32), spherical_j(1, 0.0)], [1.0, 0.0]);
/// ```
#[device]
#[inline]
pub fn spherical_j<T: Real>(n: i32, x: T) -> T {
    let order = n.unsigned_abs();
    let value = if n < 0 { T::NAN } else { j(order, x) };
    with_slope(
        value,
        || x,
        || match n {
            ..0 => T::NAN,
            0 => -j(1, x),
            1 if x.abs() < T::of(0.1) => j1_slope_near(x * x),
            1 => j(0, x) - T::of(2.0) * value / x,
            _ => {
                let (below, above) = (T::of(order as f64), T::of((order + 1) as f64));
                (below * j(order - 1, x) - above * j(order + 1, x)) / (below + above)
            }
        },
    )
}

#[device]
#[inline]
fn j<T: Real>(order: u32, x: T) -> T {
    let size = magnitude(x);
    let value = match order {
        _ if size == T::INFINITY => T::ZERO,
        0 => j0(size),
        1 => j1(size),
        2..LARGE_ORDER => first_kind(order, T::of(0.5), size, j0(size), j1(size)),
        _ if size == T::ZERO => T::ZERO,
        _ => {
            let size = size.as_f64();
            T::of(cylinder(true, order as f64 + 0.5, size) * FRAC_PI_2.sqrt() / size.sqrt())
        }
    };
    with_parity(order, x, value)
}

/// The derivative of j₁ by its series in the `square` of `x`, whose own derivatives do not cancel.
#[device]
#[inline]
fn j1_slope_near<T: Real>(square: T) -> T {
    let tail =
        T::of(1.0 / 168.0) - square * (T::of(1.0 / 6480.0) - square * T::of(1.0 / 443_520.0));
    T::of(1.0 / 3.0) - square * (T::of(0.1) - square * tail)
}

#[device]
#[inline]
fn j0<T: Real>(x: T) -> T {
    if x < T::EPSILON { T::ONE } else { x.sin() / x }
}

#[device]
#[inline]
fn j1<T: Real>(x: T) -> T {
    if x > T::of(2.0) { (x.sin() / x - x.cos()) / x } else { x * polynomial(SPHERICAL_J1, x * x) }
}
