//! The change of variable that takes the unit interval to a range whose limits may be infinite.

use crate::{Real, device, elementwise};

/// The point that lies a fraction `t` of the way from `lower` to `upper`, and its derivative by `t`.
///
/// `rest` is `1 - t`, which the caller gives so that points near either limit keep their digits.
/// Where one of the two is zero, the point is that limit, even if it is infinite.
#[elementwise]
pub(in crate::integrand) fn stretch<T: Real>(lower: T, upper: T, t: T, rest: T) -> (T, T) {
    stretch_in(T::ONE, [lower, upper], t, rest)
}

/// The same, with another `unit` of length for an infinite range.
#[device]
pub(super) fn stretch_in<T: Real>(unit: T, [lower, upper]: [T; 2], t: T, rest: T) -> (T, T) {
    let half = T::of(0.5);
    let (is_open_below, is_open_above) = (lower == T::NEG_INFINITY, upper == T::INFINITY);
    if is_open_below || is_open_above {
        let is_whole = is_open_below && is_open_above;
        let limit = if is_open_above { lower } else { upper };
        let anchor = if is_whole { T::ZERO } else { limit };
        // A unit step from a large limit would be lost to rounding.
        let scale = if is_whole { half * unit } else { unit.max(anchor.abs() * T::EPSILON.sqrt()) };
        let up = if is_open_above { rest.recip() } else { T::ZERO };
        let down = if is_open_below { t.recip() } else { T::ZERO };
        (scale.mul_add(t * up - rest * down, anchor), scale * (up * up + down * down))
    } else {
        let radius = half * upper - half * lower;
        let (limit, fraction) = if t <= rest { (lower, t) } else { (upper, -rest) };
        (radius.mul_add(fraction + fraction, limit), radius + radius)
    }
}
