//! The polynomials that the special functions are made of.
//!
//! Each was fitted to mpmath's values, with 70 digits or more, at 90 or more Chebyshev points of its range: by least
//! squares, with Lawson's reweighting towards the minimax fit, and for a quotient with the last denominator as a
//! weight. The error was weighed by the size of the function that the polynomial serves. Each is the shortest whose
//! error, before its coefficients were rounded, is under 0.3 of its type's `EPSILON`.

pub(super) mod cylinder;
pub(super) mod elliptic;
pub(super) mod gamma;
pub(super) mod modified;

use super::intrinsics::multiply_add;
use crate::{Real, device};

/// The point that a polynomial is written about, its coefficients for `f32`, and those for `f64`. The highest is first.
pub(super) type Fit = (f64, &'static [f64], &'static [f64]);

#[device]
#[inline(always)]
pub(super) fn polynomial<T: Real>((centre, single, double): Fit, x: T) -> T {
    let (coefficients, x) = (if is_single::<T>() { single } else { double }, x - T::of(centre));
    let mut sum = T::of(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = multiply_add(sum, x, T::of(coefficient));
    }
    sum
}

#[device]
#[inline(always)]
pub(super) fn is_single<T: Real>() -> bool {
    T::EPSILON.as_f64() > f64::EPSILON
}
