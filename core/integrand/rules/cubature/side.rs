//! A box's extent along one axis, and where its samples lie.

use crate::integrand::rules::unbounded::stretch_in;
use crate::{Element, Real, elementwise};

/// In the unit interval that [`stretch_in`] takes to the range.
#[derive(Clone, Copy, Element)]
pub(super) struct Side<T: Real> {
    pub(super) centre: T,
    /// `1 - centre`, which has the digits that the centre lacks near 1.
    pub(super) rest: T,
    pub(super) radius: T,
}

/// The scalars in a [`Side`].
pub(super) const SIDE: usize = 3;

/// A side of some range, and where it may be sampled so that no rounding puts a point on a face.
#[derive(Clone, Copy, Element)]
pub(super) struct Frame<T: Real> {
    unit: T,
    limits: [T; 2],
    side: Side<T>,
    least: T,
    most: T,
    /// The greatest offset, in radii.
    reach: T,
}

#[elementwise]
pub(super) fn halve<T: Real>(side: Side<T>, is_halved: bool, is_upper: bool) -> Side<T> {
    let radius = T::of(0.5) * side.radius;
    let step = if is_upper { radius } else { -radius };
    let half = Side { centre: side.centre + step, rest: side.rest - step, radius };
    if is_halved { half } else { side }
}

/// Also tells whether the side is too short to be halved.
#[elementwise]
pub(super) fn frame<T: Real>(unit: T, [lower, upper]: [T; 2], side: Side<T>) -> (Frame<T>, bool) {
    let (Side { centre, rest, radius }, half) = (side, T::of(0.5));
    let (low, _) = stretch_in(unit, [lower, upper], centre - radius, rest + radius);
    let (high, _) = stretch_in(unit, [lower, upper], centre + radius, rest - radius);
    let grain = T::EPSILON * centre.min(rest);
    // Past the last of these, the slope towards an infinite limit would overflow.
    let is_short = radius < T::of(16.0) * grain
        || high - low < T::of(16.0) * T::EPSILON * low.abs().min(high.abs())
        || radius < T::of(1e8) * T::MIN_POSITIVE.sqrt();
    let (least, most) = (low.next_up(), high.next_down());
    // A finite part of an infinite range is sampled evenly, since the stretch would roughen it.
    let frame = if (high - low).is_finite() && (lower.is_infinite() || upper.is_infinite()) {
        let side = Side { centre: half, rest: half, radius: half };
        Frame { unit, limits: [low, high], side, least, most, reach: T::ONE }
    } else {
        Frame { unit, limits: [lower, upper], side, least, most, reach: T::ONE - grain / radius }
    };
    (frame, is_short)
}

/// The radius by which a side is compared with those of other axes, and whether it reaches infinity.
///
/// An infinite range has no length of its own. Each octave toward infinity, or toward zero or the finite
/// limit, has half the radius of the last, yet a peak of that size needs as many boxes there. So all
/// octaves at either extreme count as equally long.
#[elementwise]
pub(super) fn extent<T: Real>([lower, upper]: [T; 2], side: Side<T>) -> (T, bool) {
    let Side { centre, rest, radius } = side;
    let (to_infinity, to_anchor) = match (lower.is_infinite(), upper.is_infinite()) {
        (true, true) => (centre.min(rest), (centre - T::of(0.5)).abs()),
        (true, false) => (centre, rest),
        (false, true) => (rest, centre),
        (false, false) => (T::ONE, T::ONE),
    };
    // A side that touches the anchor must get shorter as it is halved, or it would end as a sliver too
    // light to pass a ridge on.
    let inward = if to_anchor > radius { T::of(0.03) / to_anchor } else { T::ONE };
    (radius * (T::of(0.125) / to_infinity).max(inward).max(T::ONE), to_infinity <= radius)
}

/// A point's coordinate, and the length that the side would have at that point's stretch.
#[elementwise]
pub(super) fn place<T: Real>(frame: Frame<T>, offset: T) -> (T, T) {
    let Frame { unit, limits, side, least, most, reach } = frame;
    let step = side.radius * offset.max(-reach).min(reach);
    let (x, slope) = stretch_in(unit, limits, side.centre + step, side.rest - step);
    (x.max(least).min(most), slope * (side.radius + side.radius))
}
