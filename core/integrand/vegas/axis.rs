//! The bins of one axis, and what the masses that were found in them say.

use std::array;

use crate::integrand::rules::points::{BINS, Edges};
use crate::integrand::rules::unbounded::stretch;

/// The most that the width of new bins may grow, for each unit of distance. It leaves tails like
/// `1 / x` whatever the masses are, so that no sample there has a huge weight.
const GRADING: f64 = 1.0;

/// No bin is narrower, so that its edges differ and its stretch toward an infinite limit is finite.
pub(super) const FINEST: f64 = 1e-12;

/// Some bins, with masses that add up to 1 and come from so many `samples`.
pub(super) struct Marginal<'a> {
    pub(super) edges: &'a [f64],
    pub(super) masses: Vec<f64>,
    pub(super) samples: f64,
}

/// The range of an axis. A point's *place* in the unit interval [`stretch`]es to its coordinate there,
/// which differs from the integrand's own only by a shift and a scale.
pub(super) struct Span {
    pub(super) lower: f64,
    pub(super) upper: f64,
}

impl Span {
    /// Bit 0 of `openings` says that the lower limit is infinite, and bit 1 that the upper one is.
    pub(super) fn new(openings: u8) -> Self {
        let far = f64::INFINITY;
        let (lower, upper) =
            [(0.0, 1.0), (-far, 0.0), (0.0, far), (-far, far)][usize::from(openings & 3)];
        Self { lower, upper }
    }

    pub(super) fn is_infinite(&self) -> bool {
        self.upper != 1.0
    }

    pub(super) fn point(&self, t: f64) -> f64 {
        if self.upper == 1.0 { t } else { stretch(self.lower, self.upper, t, 1.0 - t).0 }
    }

    pub(super) fn slope(&self, t: f64) -> f64 {
        if self.upper == 1.0 { 1.0 } else { stretch(self.lower, self.upper, t, 1.0 - t).1 }
    }

    /// Undoes [`point`](Self::point), and stays inside.
    pub(super) fn place(&self, x: f64) -> f64 {
        let t = match (self.lower.is_finite(), self.upper.is_finite()) {
            (true, true) => x,
            (true, false) => 1.0 - (1.0 + x.max(0.0)).recip(),
            (false, true) => (1.0 - x.min(0.0)).recip(),
            (false, false) => (1.0 + (-x.asinh()).exp()).recip(),
        };
        t.clamp(FINEST, 1.0 - FINEST)
    }

    /// Bins that are spread about their median by this factor, and cut off at the limits.
    pub(super) fn dilated(&self, edges: &Edges, factor: f64) -> Edges {
        let median = self.point(edges[BINS / 2]);
        let moved =
            edges[1..BINS].iter().map(|&t| self.place(median + factor * (self.point(t) - median)));
        let mut edges: Vec<_> = [0.0].into_iter().chain(moved).chain([1.0]).collect();
        edges.retain(|&t| t != FINEST && t != 1.0 - FINEST);
        edges.dedup();
        evened(&edges)
    }
}

/// The axes of the grid that changes nothing.
pub(super) fn even(rank: usize) -> Vec<Edges> {
    vec![array::from_fn(|k| k as f64 / BINS as f64); rank]
}

/// Bins that close in on one place, so that they resolve a peak there of any width.
pub(super) fn about(t: f64) -> Edges {
    let t = t.clamp(2.0 * FINEST, 1.0 - 2.0 * FINEST);
    evened(&[0.0, t - FINEST, t + FINEST, 1.0])
}

/// The place that has this `fraction` of the points before it.
pub(super) fn place_in(edges: &Edges, fraction: f64) -> f64 {
    let bin = (fraction * BINS as f64) as usize;
    edges[bin] + (fraction * BINS as f64 - bin as f64) * (edges[bin + 1] - edges[bin])
}

/// How many times as dense the points of an `other` grid are as those of one, where that has its
/// points. It is a geometric mean, so it is at most about 1.
pub(super) fn coverage(one: &[Edges], other: &[Edges]) -> f64 {
    let along = |(one, other): (&Edges, &Edges)| {
        let log_ratio = |bin: &[f64]| {
            let k = other[1..BINS].partition_point(|&edge| edge <= bin[0].midpoint(bin[1]));
            ((bin[1] - bin[0]) / (other[k + 1] - other[k])).ln()
        };
        one.windows(2).map(log_ratio).sum::<f64>() / BINS as f64
    };
    one.iter().zip(other).map(along).sum::<f64>().exp()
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
        let masses = self.smoothed().into_iter().zip(edges.windows(2));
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

    /// The masses' means over a triangular window, which is the wider the fewer the samples are.
    fn smoothed(&self) -> Vec<f64> {
        let numbers = &self.masses;
        let reach = (2.0 * numbers.len() as f64 / self.samples.sqrt()).max(1.5);
        let mean = |k: usize| {
            let near = k.saturating_sub(reach as usize)..numbers.len().min(k + reach as usize + 1);
            let weighed = near.map(|j| (reach - j.abs_diff(k) as f64, numbers[j]));
            let (sum, total) = weighed.fold((0.0, 0.0), |(a, b), (w, x)| (a + w * x, b + w));
            sum / total
        };
        (0..numbers.len()).map(mean).collect()
    }
}
