//! Where to cut a cell, so that its peaks get a grid each.

use std::ops::Range;

use super::axis::Marginal;
use super::weights::Weights;

/// So many of the highest samples show where the main peak is, and any may be a stray.
const HIGHEST: usize = 128;

/// With fewer that are not zero, there is no telling.
const FEWEST: usize = 4;

/// A stray's squared distance is this many of its own standard deviations above the usual.
const FAR: f64 = 6.0;

/// No axis adds more to that. A grid can follow what lies far off along just one or two.
const FARTHEST: f64 = 12.0;

/// The same for the logarithm of how rare, among the highest, samples are that lie as far off.
const RARE: f64 = 2.5;

/// An axis, and the first of its bins past the cut.
pub(super) type Cut = (usize, usize);

/// At the deepest valley of the marginals of a `part`, which has the samples `inside`.
pub(super) fn at_valley(
    (part, marginals): (&[Range<usize>], &[Marginal]),
    (inside, weights): (&[usize], &[Weights]),
    bins: &[Vec<u8>],
) -> Option<Cut> {
    let valleys = marginals.iter().zip(0..).filter_map(|(one, axis)| Some((one.valley()?, axis)));
    let ((_, before), axis) = valleys.min_by(|a, b| a.0.0.total_cmp(&b.0.0))?;
    let at = part[axis].start + before;

    // If both sides look alike along every other axis, one grid serves them.
    let differs = |other: &Vec<u8>| {
        let mut sides = [[0.0; 3]; 2];
        for (&k, &weight) in weights.iter().flat_map(|one| inside.iter().zip(&one.each)) {
            let (side, bin) = (usize::from(usize::from(bins[axis][k]) >= at), f64::from(other[k]));
            let terms = [1.0, bin, bin * bin].map(|term| term * f64::from(weight));
            sides[side].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        let [(low, first), (high, second)] = sides.map(|[mass, sum, squares]| {
            let (mean, samples) =
                (sum / mass, mass * marginals[axis].samples / weights.len() as f64);
            (mean, (squares / mass - mean * mean) / samples)
        });
        (high - low).abs() > 4.0 * (first + second).sqrt()
    };
    bins.iter().zip(0..).any(|(other, k)| k != axis && differs(other)).then_some((axis, at))
}

/// Between the main peak and a high sample far from it. A narrow peak beside a wider one has too
/// little of the tempered mass to make a valley, but has such a *stray*.
///
/// `samples` are the number of each, and the logarithm of the integrand's size there.
pub(super) fn before_stray(mut samples: Vec<(usize, f32)>, bins: &[Vec<u8>]) -> Option<Cut> {
    samples.retain(|sample| sample.1.is_finite());
    if samples.len() < FEWEST {
        return None;
    }
    let descending = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1);
    let count = samples.len().min(HIGHEST);
    samples.select_nth_unstable_by(count - 1, descending);
    let highest = &mut samples[..count];
    highest.sort_by(descending);

    // Each axis's median, and its standard deviation as the quartiles tell it.
    let bulk = |bins: &Vec<u8>| {
        let mut along: Vec<_> = highest.iter().map(|sample| f64::from(bins[sample.0])).collect();
        along.sort_by(f64::total_cmp);
        (along[count / 2], (along[3 * count / 4] - along[count / 4]).max(1.0) / 1.35)
    };
    let bulk: Vec<_> = bins.iter().map(bulk).collect();
    let offsets = |sample: usize| {
        let each = bins.iter().zip(&bulk);
        each.map(move |(bins, (median, deviation))| (f64::from(bins[sample]) - median) / deviation)
    };
    let far = bins.len() as f64 + FAR * (2.0 * bins.len() as f64).sqrt();
    // One peak with heavy tails has far samples too, but few that are rare along many axes at once.
    let rarity = |sample: usize| {
        let along = bins.iter().zip(&bulk).map(|(bins, (median, _))| {
            let distance = |sample: usize| (f64::from(bins[sample]) - median).abs();
            let as_far = highest.iter().filter(|other| distance(other.0) >= distance(sample));
            (count as f64 / as_far.count() as f64).ln()
        });
        (along.sum::<f64>() - bins.len() as f64) / (bins.len() as f64).sqrt()
    };
    let is_stray = |&sample: &usize| {
        offsets(sample).map(|offset| offset.powi(2).min(FARTHEST)).sum::<f64>() > far
            && (count < HIGHEST || rarity(sample) > RARE)
    };
    let stray = highest.iter().map(|sample| sample.0).find(is_stray)?;
    let (axis, offset) =
        offsets(stray).enumerate().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
    // Nearer to the stray, so that its side has little of the main peak's foot.
    Some((axis, (bulk[axis].0 + 0.5 + 0.7 * offset * bulk[axis].1).round() as usize))
}
