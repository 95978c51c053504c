//! A box's integral from its samples, how far that may be off, and which axis is to blame.

use super::genz_malik::Point;
use crate::integrand::rules::refine::Part;
use crate::{Element, Real, device, elementwise};

/// One component's sums over a box, by the weights of a [`Point`].
#[derive(Clone, Copy, Element)]
pub(super) struct Sums<T: Real> {
    centre: T,
    mean: T,
    size: T,
    embedded: T,
    corners: T,
    /// The greatest size of a sample next to the boundary.
    boundary: T,
    /// The greatest size of any, the least, and the least that is not zero.
    largest: T,
    least: T,
    faintest: T,
}

/// The scalars in [`Sums`]. After them come `faces`, `fourth` and `twist` for each axis.
pub(super) const SUMS: usize = 9;

/// What all components of a box share.
#[derive(Clone, Copy, Element)]
pub(super) struct Shape<T: Real> {
    /// The sum of the weights in [`Sums::size`].
    weight: T,
    /// Its share of the unit cube.
    volume: T,
    /// The mean of its radii, or 1 if its error must not be extrapolated.
    radius: T,
}

/// Adds a sample, and gives its rise over the centre's too.
#[elementwise]
pub(super) fn add<T: Real>(
    sums: Sums<T>,
    sample: T,
    is_centre: bool,
    weights: [T; Point::SHARED],
) -> (Sums<T>, T) {
    let centre = if is_centre { sample } else { sums.centre };
    let (rise, size) = (sample - centre, sample.abs());
    let sums = Sums {
        centre,
        mean: rise.mul_add(weights[0], sums.mean),
        size: size.mul_add(weights[1], sums.size),
        embedded: rise.mul_add(weights[2], sums.embedded),
        corners: rise.mul_add(weights[3], sums.corners),
        boundary: sums.boundary.max(size * weights[4]),
        largest: sums.largest.max(size),
        least: if is_centre { size } else { sums.least.min(size) },
        faintest: if sums.faintest == T::ZERO || size > T::ZERO && size < sums.faintest {
            size
        } else {
            sums.faintest
        },
    };
    (sums, rise)
}

/// `faces` and `fourth` are the sums of the sizes of each axis's. A box `is_open` if it reaches infinity.
/// `highest` is the largest sample of its ancestors. Also gives that for its children, and whether the
/// samples show the foot of a peak, whose height no estimate can bound.
#[elementwise]
pub(super) fn assess<T: Real>(
    sums: Sums<T>,
    (faces, fourth): (T, T),
    shape: Shape<T>,
    is_open: bool,
    highest: T,
) -> (Part<T>, T, bool) {
    let value = sums.centre + sums.mean;
    // Each null rule is zero by chance for some step or kink, but not all for the same. The factors
    // make their sum cover the error of a step anywhere along an axis.
    let nulls = sums.embedded.abs() + T::of(0.5) * faces + T::of(0.125) * sums.corners.abs();
    // The rule has two degrees more than they, over which a smooth integrand's terms go on falling.
    // A faint step could hide under that, so it counts only in small boxes, of which a step crosses few.
    let fall = (nulls / fourth).sqrt().max((T::of(8.0) * shape.radius).powi(2));
    let error = nulls * fall.max(T::of(1.0 / 32.0)).min(T::ONE);
    let rounding = T::of(2.0) * T::EPSILON * sums.size;
    let is_noise = nulls <= T::of(8.0) * rounding;
    let size = (sums.size / shape.weight).max(value.abs());

    let is_blurred = !is_noise && error > T::of(0.1) * size;
    // The tail of a peak that is known looks like a foot too, so small boxes must show more.
    let is_suspect = is_blurred && (shape.volume > T::of(1e-3) || sums.largest > highest);
    let hidden = if is_suspect { hidden(sums, highest) } else { T::ZERO };
    let is_inside = is_blurred && sums.largest > T::of(10.0) * sums.boundary;
    // Samples that still rise toward an infinite limit may go on so to the boundary, thousands of times as far.
    let hidden = if is_open && is_inside { hidden.max(T::of(1e3) * size) } else { hidden };
    let is_lone = is_inside && shape.volume > T::of(1e-5);
    let is_foot = is_lone || is_blurred && sums.largest > T::of(10.0) * highest;
    let part = Part {
        value,
        error: if is_noise { T::ZERO } else { error.max(hidden) },
        stuck: if is_noise { rounding + error } else { rounding },
        size,
    };
    (part, T::of(0.5) * highest.max(sums.largest), is_foot)
}

/// What a ridge or a peak between the samples could add, if they are only its foot.
///
/// A Gaussian rises above the best sample by no more than about a quarter of the orders of magnitude
/// that the samples span, and is taken to be no higher than its ancestors saw, or than a thousand
/// times that sample.
#[device]
fn hidden<T: Real>(sums: Sums<T>, highest: T) -> T {
    // Zeros are those of a step, unless the rest is so faint that they may have underflowed.
    let underflows = sums.least == T::ZERO && sums.largest < T::of(1e-12) * highest;
    // They then span more than can be told.
    let (least, rise) =
        if underflows { (T::MIN_POSITIVE, T::ONE) } else { (sums.faintest, T::of(0.25)) };
    let top = sums.largest.ln();
    let height = (top + (top - least.ln()) * rise).exp();
    let height = height.min(highest.max(T::of(1e3) * sums.largest));
    if sums.largest > T::ZERO && height > T::of(10.0) * sums.largest {
        T::of(0.1) * height
    } else {
        T::ZERO
    }
}

/// How much a component wants an axis halved. `length` is as a fraction of the longest side.
#[elementwise]
pub(super) fn roughness<T: Real>(part: Part<T>, (faces, fourth, twist): (T, T, T), length: T) -> T {
    // What lies off the axes shows only at the corners, and long sides go first for it.
    let sixteenth = T::of(0.0625);
    let off_axis = (sixteenth * twist.abs()).min(part.error) + sixteenth * part.error;
    let rough = (faces.abs() + fourth.abs() + off_axis * length) / part.size;
    if part.error > T::ZERO { rough } else { T::MIN_POSITIVE.sqrt() * length }
}

/// Counts the error of a box that `is_short`, and so cannot be halved, as roundoff.
#[elementwise]
pub(super) fn as_roundoff<T: Real>(part: Part<T>, is_short: bool) -> Part<T> {
    if is_short { Part { error: T::ZERO, stuck: part.stuck + part.error, ..part } } else { part }
}
