//! What the replicates of quasi-Monte Carlo say of one component: its value, and how far that may be off.

use std::array;

use super::points::REPLICATES;
use crate::{Element, Real, elementwise};

/// Student's t for 99.9%, on both sides, with one degree of freedom fewer than there are replicates.
const CONFIDENCE: f64 = 4.073;

/// If fewer samples than this carry a component, they may be just the foot of a peak.
const FEWEST_CARRIERS: f64 = 64.0;

/// If fewer than this carry its variance, its tail is heavy: most runs lack the rare, large samples
/// that would make up the mean, and the spread does not show what is missing.
const FEWEST_IN_TAIL: f64 = 32.0;

/// Grids are worth fitting if the mean square of the samples is this many times their mean size squared.
const UNEVEN: f64 = 2.0;

/// The summands of a component.
pub(super) const SUMMANDS: usize = 5;

/// What is known of one component.
#[derive(Clone, Copy, Element)]
pub(super) struct Record {
    /// These three are as the last whole round left them. `scale` is one over the mean size.
    value: f64,
    error: f64,
    scale: f64,
    /// The sums of the samples' sizes, and of this round's samples' distances from `value`.
    size: f64,
    scatter: f64,
    /// Those of the squares and the fourth powers of all distances times `scale`, but for the first
    /// round's, which had none.
    powers: [f64; 2],
    /// The sum of each replicate's samples. They take turns at the front.
    sums: [f64; REPLICATES],
}

/// What a round says of one component.
#[derive(Clone, Copy, Element)]
pub(super) struct Reading {
    /// All of it, and the part that rounding makes.
    pub(super) error: f64,
    pub(super) rounding: f64,
    /// The mean size of a sample.
    pub(super) size: f64,
    pub(super) is_uneven: bool,
    /// Whether a few samples stand far out from the rest, as the foot of a peak on a background would.
    pub(super) has_outliers: bool,
    /// Whether the samples are all alike, but for rounding.
    pub(super) is_flat: bool,
}

#[elementwise]
pub(super) fn summands<T: Real>(sample: T, value: f64, scale: f64) -> [T; SUMMANDS] {
    let distance = (sample - T::of(value)).abs();
    let square = (distance * T::of(scale).min(T::MAX)).powi(2);
    [sample, sample.abs(), distance, square, square * square]
}

/// Adds the totals of a level, which takes a `replicate` from `done` points to `count` more. The
/// reading means something only at the end of a round. A sample on a known peak would
/// weigh `heaviest` times the mean.
#[elementwise]
#[allow(clippy::manual_clamp, reason = "with no samples yet it is NaN, which must become 1")]
pub(super) fn add(
    record: Record,
    totals: [f64; SUMMANDS],
    (done, count, replicate): (u64, u32, u32),
    epsilon: f64,
    heaviest: f64,
) -> (Record, Reading) {
    let mut sums: [f64; REPLICATES] = array::from_fn(|k| record.sums[(k + 1) % REPLICATES]);
    sums[REPLICATES - 1] += totals[0];
    let (size, scatter) = (record.size + totals[1], record.scatter + totals[2]);
    let powers = [record.powers[0] + totals[3], record.powers[1] + totals[4]];
    let (replicates, added) = (REPLICATES as f64, f64::from(count));
    let points = done as f64 + added;
    let each = (replicates * points).recip();
    let reading = Reading {
        error: 0.0,
        rounding: 4.0 * epsilon * size * each,
        size: size * each,
        is_uneven: false,
        has_outliers: false,
        is_flat: false,
    };
    if replicate + 1 < REPLICATES as u32 {
        return (Record { size, scatter, powers, sums, ..record }, reading);
    }

    let mean = sums.iter().sum::<f64>() / replicates;
    // In units of the size, so that no square overflows or vanishes.
    let unit = size.max(f64::MIN_POSITIVE).recip();
    let strays: f64 = sums.iter().map(|&sum| ((sum - mean) * unit).powi(2)).sum();
    let spread = CONFIDENCE * (strays / (replicates * (replicates - 1.0))).sqrt() * size / points;
    // Every replicate may have as many points on each side of a step. They then agree, though the
    // step's place is known only to within a few samples. So may all lack a few samples on a peak.
    let distance = scatter / (replicates * added);
    let grain = 8.0 * each * distance.max(heaviest * reading.size);
    // No error falls faster than the power 3/2 of the points: a spread that does is small by chance.
    let ratio = done as f64 / points;
    let error = spread.max(grain).max(record.error * ratio * ratio.sqrt());
    let error = if done == 0 { spread } else { error };

    // Kish's effective sample sizes. A sample that stands out in the first round shows in the spread.
    let [squares, fourths] = powers;
    let carriers = (size * record.scale).powi(2)
        / (squares + replicates * points * (record.value * record.scale).powi(2));
    let heaviness = (FEWEST_IN_TAIL * fourths / (squares * squares)).max(1.0).min(10.0);
    let is_blurred = heaviness * spread > 0.5 * reading.size && each < 1e-3;
    let is_foot =
        carriers < FEWEST_CARRIERS.min(0.125 / each) || fourths.is_infinite() || is_blurred;
    let furthest = (fourths / squares).sqrt() / record.scale;
    let has_outliers =
        heaviness > 4.0 && furthest > reading.rounding || spread > distance.max(reading.rounding);

    let scale = reading.size.max(f64::MIN_POSITIVE).recip();
    let growth = if done == 0 { 0.0 } else { (scale / record.scale).powi(2) };
    // What overflowed was one sample that outweighed all others.
    let powers = if fourths.is_finite() {
        [squares * growth, fourths * growth * growth]
    } else {
        [each.powi(-2), each.powi(-4)]
    };
    (
        Record { value: mean / points, error, scale, size, scatter: 0.0, powers, sums },
        Reading {
            error: if is_foot { f64::INFINITY } else { heaviness * error + reading.rounding },
            is_uneven: is_foot || UNEVEN * carriers * each < 1.0,
            has_outliers,
            is_flat: distance <= reading.rounding,
            ..reading
        },
    )
}
