//! From a sample of the targets to the error of a field over all of them.

use std::ops::Range;

/// A target of the sample.
#[derive(Clone, Copy)]
pub(super) struct Pick {
    pub(super) index: u32,
    pub(super) chance: f64,
    pub(super) is_uniform: bool,
}

/// For each scalar of the output, its number at each pick.
pub(super) type Numbers = Vec<Vec<f64>>;

pub(super) struct Sample {
    pub(super) picks: Vec<Pick>,
    pub(super) found: Numbers,
    pub(super) direct: Numbers,
}

/// One field's error.
pub(super) struct Estimate {
    pub(super) error: f64,
    /// What each pick adds to its square.
    pub(super) shares: Vec<f64>,
}

/// The length of some scalars at the pick `k`.
pub(super) fn size(scalars: &[Vec<f64>], k: usize) -> f64 {
    scalars.iter().fold(0.0, |size, scalar| scalar[k].hypot(size))
}

impl Sample {
    /// A pick at which the tree and the direct sum disagree on whether a field is finite.
    pub(super) fn finite_in_only_one(&self, field: &Range<usize>) -> Option<usize> {
        let is_finite = |all: &Numbers, k| size(&all[field.clone()], k).is_finite();
        (0..self.picks.len()).find(|&k| is_finite(&self.found, k) != is_finite(&self.direct, k))
    }

    /// Whether the direct sum of a field is within its own rounding of zero, wherever it is finite,
    /// at as many of the first picks as have `bounds`.
    pub(super) fn is_rounding(&self, field: &Range<usize>, bounds: &Numbers) -> bool {
        (0..bounds[field.start].len()).all(|k| {
            let [direct, bound] = [&self.direct, bounds].map(|all| size(&all[field.clone()], k));
            !direct.is_finite() || direct <= bound && bound.is_finite()
        })
    }

    /// The error of a field, relative to `measure`. Without the `norm` of that over all targets, the
    /// sample gives it too.
    pub(super) fn estimate(
        &self,
        field: &Range<usize>,
        measure: &Numbers,
        norm: Option<f64>,
    ) -> Estimate {
        let mut shares = vec![0.0; self.picks.len()];
        if let Some(k) = self.finite_in_only_one(field) {
            shares[k] = f64::INFINITY;
            return Estimate { error: f64::INFINITY, shares };
        }
        let [found, direct, measure] =
            [&self.found, &self.direct, measure].map(|all| &all[field.clone()]);
        let finite = || (0..self.picks.len()).filter(|&k| size(direct, k).is_finite());
        // In this unit, no square is out of range unless the error is.
        let sizes = finite().map(|k| size(measure, k));
        let unit = sizes.chain(norm).fold(f64::MIN_POSITIVE, f64::max).min(f64::MAX);

        let (mut spread, mut sampled, mut uniform) = (0.0_f64, 0.0, [0.0; 2]);
        for k in finite() {
            let gaps = found.iter().zip(direct).map(|(found, direct)| found[k] - direct[k]);
            let gap: f64 = gaps.map(|gap| (gap / unit).powi(2)).sum();
            let (square, Pick { chance, is_uniform, .. }) =
                ((size(measure, k) / unit).powi(2), self.picks[k]);
            shares[k] = (gap / chance).min(f64::MAX);
            spread = spread.hypot(shares[k] * (1.0 - chance).sqrt());
            sampled += square / chance;
            if is_uniform {
                uniform = [uniform[0] + gap, uniform[1] + square];
            }
        }
        let ratio = |gap: f64, size: f64| if gap == 0.0 { 0.0 } else { (gap / size).sqrt() };
        let energy = norm.map_or(sampled, |norm| (norm / unit).powi(2));
        let mut error = ratio(shares.iter().sum::<f64>() + 2.0 * spread, energy);
        // A few close pairs can swell the whole norm, and so hide the error of all other targets from
        // it. It would show in any sample that the user takes, so the uniform part must pass by itself.
        if uniform[1] > 0.0 {
            error = error.max(ratio(uniform[0], uniform[1]));
        }
        Estimate { error, shares }
    }
}
