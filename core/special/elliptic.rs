//! The complete elliptic integrals.
//!
//! Each is a polynomial in `1 - m` and another times its logarithm. A negative `m` is taken to `m / (m - 1)`, which
//! lies between 0 and 1. The derivatives are the associate integrals B and D, which do not cancel at 0 as `E - K` does.

use super::fits::elliptic::{B, B_LOG, D, D_LOG, E, E_LOG, K, K_LOG};
use super::fits::{Fit, polynomial};
use super::intrinsics::with_slope;
use crate::{Real, device};

/// The complete elliptic integral of the first kind, K(m). It is infinite at 1, and NaN beyond.
///
/// As in SciPy, `m` is the parameter, which is the square of the modulus. It may be negative.
///
/// ```
/// assert!((tilefuse::special::elliptic_k(0.5_f64) - 1.854_074_677_301_372).abs() < 1e-15);
/// ```
#[device]
#[inline]
pub fn elliptic_k<T: Real>(m: T) -> T {
    let (complement, integral) = (T::ONE - m, transformed(K, K_LOG, m));
    let value = match m {
        _ if m == T::ZERO => T::FRAC_PI_2,
        _ if m == T::ONE => T::INFINITY,
        _ if m < T::ZERO => integral / complement.sqrt(),
        _ => integral,
    };
    with_slope(value, || m, || T::of(0.5) * associate((B, B_LOG), (D, D_LOG), m) / complement)
}

/// The complete elliptic integral of the second kind, E(m). It is 1 at 1, and NaN beyond.
///
/// As in SciPy, `m` is the parameter, which is the square of the modulus. It may be negative.
///
/// ```
/// // The perimeter of an ellipse with semi-axes of 5 and 3.
/// let perimeter = 4.0 * 5.0 * tilefuse::special::elliptic_e(1.0_f64 - 9.0 / 25.0);
/// assert!((perimeter - 25.526_998_863_398_13).abs() < 1e-13);
/// ```
#[device]
#[inline]
pub fn elliptic_e<T: Real>(m: T) -> T {
    let integral = transformed(E, E_LOG, m);
    let value = match m {
        _ if m == T::ZERO => T::FRAC_PI_2,
        _ if m < T::ZERO => integral * (T::ONE - m).sqrt(),
        _ => integral,
    };
    let slope = |m: T| T::of(-0.5) * associate((D, D_LOG), (B, B_LOG), m);
    with_slope(value, || m, || if m == T::ONE { T::NEG_INFINITY } else { slope(m) })
}

/// B or D. For a negative `m`, each is made from the `other`.
#[device]
#[inline]
fn associate<T: Real>(own: (Fit, Fit), other: (Fit, Fit), m: T) -> T {
    if m < T::ZERO {
        transformed(other.0, other.1, m) / (T::ONE - m).sqrt()
    } else {
        transformed(own.0, own.1, m)
    }
}

/// An integral at `m`, or at `m / (m - 1)` if that is negative. Where it would be infinite, it is only large.
#[device]
#[inline(always)]
fn transformed<T: Real>(plain: Fit, logarithmic: Fit, m: T) -> T {
    let complement = T::ONE - m;
    let t = if m < T::ZERO { complement.recip() } else { complement };
    let logarithm = complement.ln();
    // At zero, its slope must be that of the side which `t` is on.
    let side = || if m < T::ZERO { T::ONE } else { -T::ONE };
    let logarithm = with_slope(logarithm.abs(), || logarithm, side);
    let logarithm = if logarithm == T::INFINITY { T::of(1000.0) } else { logarithm };
    polynomial(plain, t) + logarithm * polynomial(logarithmic, t)
}
