//! Importance sampling for quasi-Monte Carlo: each axis's points lean toward where the integrand lies.
//!
//! A tilt that follows one peak could lose another. So it is fitted once, to very many even samples,
//! and only if those were not enough.

use crate::integrand::draft::Draft;
use crate::ir::{Binary, Scalar, Value};
use crate::{Real, Result, device, elementwise};

/// With more axes, the sums that a tilt needs would slow every point.
pub(super) const MOST_AXES: usize = 16;

/// The tilts are worth a new start if the squares of their logarithms add up to this.
pub(super) const WORTH_A_START: f64 = 4.0;

/// Moves the place `t` of `[0, 1]`, toward 0 if `tilt` is over 1. Gives the new place, what is left
/// past it, and the slope.
#[device]
pub(super) fn tilted<T: Real>(t: T, tilt: T) -> (T, T, T) {
    let rest = tilt * (T::ONE - t);
    let scale = (t + rest).recip();
    (t * scale, rest * scale, tilt * scale * scale)
}

/// The tilt whose points have about the integrand's centre of mass, and the square of its logarithm.
#[elementwise]
#[allow(clippy::manual_clamp, reason = "a moment that rounds past the mass must not give NaN")]
fn fitted(mass: f64, moment: f64) -> (f64, f64) {
    let logarithm = (1.5 * ((mass - moment) / moment).ln()).max(-6.0).min(6.0);
    if mass > 0.0 { (logarithm.exp(), logarithm * logarithm) } else { (1.0, 0.0) }
}

/// The tilt of each axis, from the sum of the samples' sizes and then its moment along each axis.
/// Also gives the sum of the squares of their logarithms.
pub(super) fn fit(draft: &mut Draft, moments: &[Value]) -> Result<(Vec<Value>, Value)> {
    let (mut tilts, mut strength) = (Vec::new(), draft.builder.float(Scalar::F64, 0.0));
    for &moment in moments.iter().skip(1) {
        let fitted = draft.call(fitted::__kernel(), &[moments[0], moment], &[])?;
        tilts.push(fitted[0]);
        strength = draft.builder.binary(Binary::Add, strength, fitted[1]);
    }
    Ok((tilts, strength))
}
