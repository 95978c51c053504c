//! One of an integral's grids, and how it is fitted to pilot samples.
//!
//! A grid is a product over the axes. One that had to serve two peaks would put most of its points
//! at the other corners of the box that they span. So there are several, and each is fitted to the
//! integrand times its own share of all their points there.

use std::array;

use super::axis::{Marginal, coverage, dilated, even, place_in};
use super::probe::Probe;
use super::weights::{Weights, tempered};
use crate::integrand::rules::points::{BINS, Edges, Sequence};

/// A grid is settled once its samples gain less than this factor in effective number, or once so
/// many steps in a row have brought it no nearer to the integrand itself.
const GAIN: f64 = 1.25;
const MOST_STALLS: u32 = 3;

/// A grid costs smoothness, so even points take the place of one that they cover so well.
const ALL_BUT_EVEN: f64 = 0.85;

/// A ridge that runs across the axes reaches where a product of their tails has next to no points.
/// So a grid under which less than such a share of samples count has a companion, so many times as wide.
pub(super) const DEFENCES: [(f64, f64); 2] = [(0.5, 1.6), (0.1, 2.6)];

pub(super) struct Grid {
    pub(super) axes: Vec<Edges>,
    /// Those that it is fitted to.
    components: Vec<usize>,
    /// The highest power of the integrand that it was fitted to so far.
    power: f32,
    /// The effective number of the last pilot's samples, for the worst component.
    effective: f64,
    stalls: u32,
}

impl Grid {
    pub(super) fn new(axes: Vec<Edges>, components: Vec<usize>) -> Self {
        Self { axes, components, power: 0.0, effective: 0.0, stalls: 0 }
    }

    pub(super) fn serve(&mut self, component: usize) {
        if !self.components.contains(&component) {
            self.components.push(component);
        }
    }

    pub(super) fn is_settled(&self) -> bool {
        self.stalls >= MOST_STALLS || self.components.is_empty()
    }

    /// The axes of each grid that samples for it, after pilots of so many `points`.
    pub(super) fn with_companions(&self, points: usize) -> Vec<Edges> {
        let even = even(self.axes.len());
        if coverage(&self.axes, &even) > ALL_BUT_EVEN {
            return even;
        }
        let is_needed =
            |&&(share, _): &&_| self.power > 0.0 && self.effective < share * points as f64;
        let factors = DEFENCES.iter().filter(is_needed);
        let wider = factors
            .flat_map(|&(_, factor)| self.axes.iter().map(move |axis| dilated(axis, factor)));
        self.axes.iter().copied().chain(wider).collect()
    }

    /// The logarithm of the density of its points at each of some `places`.
    fn densities(&self, places: &[f64]) -> Vec<f32> {
        let mut sums = vec![0.0; places.len() / self.axes.len()];
        for (axis, edges) in self.axes.iter().enumerate() {
            let logs: [f32; BINS] =
                array::from_fn(|k| ((edges[k + 1] - edges[k]) * BINS as f64).ln() as f32);
            for (sum, point) in sums.iter_mut().zip(places.chunks(self.axes.len())) {
                *sum -= logs[edges[1..BINS].partition_point(|&edge| edge <= point[axis])];
            }
        }
        sums
    }

    /// Fits it to the `weights` of its components, at these `fractions` of its axes.
    fn fit(&mut self, weights: &[Weights], fractions: &[f64], enough: f64) {
        let (rank, least) =
            (self.axes.len(), |of: fn(&Weights) -> f64| weights.iter().map(of).reduce(f64::min));
        let Some(samples) = least(|weights| weights.effective) else { return self.stalls += 1 };
        let power = least(|weights| weights.power.into()).unwrap_or(0.0) as f32;
        let effective = least(|weights| weights.untempered).unwrap_or(0.0);
        let has_gained = power == 1.0 && effective >= GAIN * self.effective;
        let is_best = GAIN * effective > (fractions.len() / rank) as f64;
        self.stalls = if is_best || power == 1.0 && effective >= enough && !has_gained {
            MOST_STALLS
        } else if power > 1.1 * self.power || has_gained {
            0
        } else {
            self.stalls + 1
        };
        (self.power, self.effective) = (power.max(self.power), effective);

        // Each component has an equal say, whatever its size.
        for (axis, edges) in self.axes.iter_mut().enumerate() {
            let mut masses = vec![0.0; BINS];
            for component in weights {
                for (point, &weight) in fractions.chunks(rank).zip(&component.each) {
                    masses[(point[axis] * BINS as f64) as usize] +=
                        f64::from(weight) / weights.len() as f64;
                }
            }
            *edges = Marginal { edges, masses, samples }.refined();
        }
    }
}

/// One step for each grid that is not settled, by so many points of a sequence. It raises the
/// logarithm of each component's mass to what a grid's share comes to.
pub(super) async fn improve(
    grids: &mut [Grid],
    masses: &mut [f64],
    probe: &mut Probe,
    sequence: &Sequence,
    count: usize,
) -> Option<()> {
    let (rank, fractions) = (probe.spans.len(), sequence.fractions(0, count).collect::<Vec<_>>());
    let enough = (32.0 * rank.max(12) as f64).min(0.125 * count as f64);
    for own in 0..grids.len() {
        if grids[own].is_settled() {
            continue;
        }
        let each = fractions.iter().zip(grids[own].axes.iter().cycle());
        let places: Vec<_> = each.map(|(&fraction, edges)| place_in(edges, fraction)).collect();
        let densities: Vec<_> = grids.iter().map(|grid| grid.densities(&places)).collect();
        // The logarithms of the length that the unit cube stands for, and of this grid's share.
        let factor = |(k, point): (usize, &[f64])| {
            let stretched = probe.spans.iter().zip(point).map(|(span, &t)| span.slope(t));
            let all: f32 = densities.iter().map(|other| (other[k] - densities[own][k]).exp()).sum();
            stretched.filter(|&slope| slope != 1.0).map(f64::ln).sum::<f64>() as f32 - all.ln()
        };
        let factors: Vec<_> = places.chunks(rank).enumerate().map(factor).collect();
        let logs = probe.logs(places).await?;
        let weigh = |&component: &usize| {
            let each =
                (0..count).map(|k| [logs[component][k] as f32 + factors[k], -densities[own][k]]);
            let weights = tempered(&each.collect::<Vec<_>>(), enough)?;
            masses[component] = masses[component].max(weights.mass);
            Some(weights)
        };
        let weights: Vec<_> = grids[own].components.iter().filter_map(weigh).collect();
        grids[own].fit(&weights, &fractions, enough);
    }
    Some(())
}
