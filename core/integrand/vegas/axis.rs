//! The bins of one axis, and what the masses that a pilot found in them say.

use crate::integrand::rules::points::{BINS, Edges};

/// The most that the width of new bins may grow, for each unit of distance. It leaves tails like
/// `1 / x` whatever the masses are, so that no sample there has a huge weight.
const GRADING: f64 = 1.0;

/// No bin is narrower, so that its edges differ and its stretch toward an infinite limit is finite.
const FINEST: f64 = 1e-12;

/// A valley is at most this share of the lower peak beside it, and so many samples lie on each side.
const VALLEY: f64 = 0.5;
const FEWEST_BESIDE: f64 = 10.0;

/// Some consecutive bins, with masses that add up to 1 and come from so many `samples`.
pub(super) struct Marginal<'a> {
    pub(super) edges: &'a [f64],
    pub(super) masses: Vec<f64>,
    pub(super) samples: f64,
}

/// About the same bins, with tails that reach both ends of `[0, 1]`.
pub(super) fn extended(edges: &Edges) -> Edges {
    let (before, past) = (edges[0] > 0.0, edges[BINS] < 1.0);
    if !before && !past {
        return *edges;
    }
    evened(&[&[0.0][..before.into()], edges, &[1.0][..past.into()]].concat())
}

/// Bins of all `[0, 1]` that are spread about their median by this factor, in the logit.
pub(super) fn dilated(edges: &Edges, factor: f64) -> Edges {
    let logit = |t: f64| (t / (1.0 - t)).ln();
    let median = logit(edges[BINS / 2]);
    evened(&edges.map(|t| (1.0 + (factor * (median - logit(t)) - median).exp()).recip()))
}

/// Graded bins that share out those between these `edges`, as if each had the same mass.
fn evened(edges: &[f64]) -> Edges {
    let masses = vec![1.0 / (edges.len() - 1) as f64; edges.len() - 1];
    Marginal { edges, masses, samples: f64::INFINITY }.refined()
}

impl Marginal<'_> {
    /// New edges over the same span, with about equal masses between them.
    pub(super) fn refined(&self) -> Edges {
        let (edges, last) = (self.edges, self.masses.len());
        // The width that new bins should have, at the middle of each old one and at both ends.
        let masses = self.smoothed(&self.masses, 2.0).into_iter().zip(edges.windows(2));
        let wanted = |(mass, bin): (f64, &[f64])| {
            (bin[0].midpoint(bin[1]), ((bin[1] - bin[0]) / (mass * BINS as f64)).max(FINEST))
        };
        let mut nodes: Vec<_> = masses.map(wanted).collect();
        for _ in 0..2 {
            for k in 1..last {
                let distance = (nodes[k].0 - nodes[k - 1].0).abs();
                nodes[k].1 = nodes[k].1.min(nodes[k - 1].1 + GRADING * distance);
            }
            nodes.reverse();
        }
        nodes.insert(0, (edges[0], nodes[0].1));
        nodes.push((edges[last], nodes[last].1));

        // Between two nodes the width changes linearly, so the bins there form a geometric series.
        let series = |pair: &[(f64, f64)]| {
            let (length, width) = (pair[1].0 - pair[0].0, pair[0].1);
            let growth = Some(pair[1].1 / width - 1.0).filter(|&g| g != 0.0).unwrap_or(1e-30);
            (growth, length / width * growth.ln_1p() / growth)
        };
        let spans: Vec<_> = nodes.windows(2).map(series).collect();
        let total: f64 = spans.iter().map(|span| span.1).sum();
        let (mut new, mut at, mut before) = ([edges[last]; BINS + 1], 0, 0.0);
        for (k, edge) in new[..BINS].iter_mut().enumerate() {
            let count = total * k as f64 / BINS as f64;
            while before + spans[at].1 <= count && at < last {
                (before, at) = (before + spans[at].1, at + 1);
            }
            let (growth, bins) = spans[at];
            let share = (growth.ln_1p() * (count - before) / bins).exp_m1() / growth;
            *edge = nodes[at].0 + share.min(1.0) * (nodes[at + 1].0 - nodes[at].0);
        }
        new
    }

    /// The density in the deepest valley between two peaks, as a share of the lower one's, and the
    /// number of bins before it.
    pub(super) fn valley(&self) -> Option<(f64, usize)> {
        let widths: Vec<_> = self.edges.windows(2).map(|bin| bin[1] - bin[0]).collect();
        let [masses, widths] = [&self.masses, &widths].map(|each| self.smoothed(each, 1.5));
        let densities: Vec<_> =
            masses.iter().zip(widths).map(|(mass, width)| mass / width).collect();
        let highest = |densities: &[f64]| densities.iter().copied().fold(0.0, f64::max);
        let (mut before, mut valleys) = (0.0, Vec::new());
        for k in 1..densities.len() {
            before += self.masses[k - 1];
            if before.min(1.0 - before) * self.samples >= FEWEST_BESIDE {
                let lower = highest(&densities[..k]).min(highest(&densities[k..]));
                valleys.push((densities[k - 1].max(densities[k]) / lower, k));
            }
        }
        valleys.into_iter().filter(|valley| valley.0 < VALLEY).min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Means over a triangular window, which is the wider the fewer the samples are.
    fn smoothed(&self, numbers: &[f64], breadth: f64) -> Vec<f64> {
        let reach = (breadth * numbers.len() as f64 / self.samples.sqrt()).max(1.5);
        let mean = |k: usize| {
            let near = k.saturating_sub(reach as usize)..numbers.len().min(k + reach as usize + 1);
            let weighed = near.map(|j| (reach - j.abs_diff(k) as f64, numbers[j]));
            let (sum, total) = weighed.fold((0.0, 0.0), |(a, b), (w, x)| (a + w * x, b + w));
            sum / total
        };
        (0..numbers.len()).map(mean).collect()
    }
}
