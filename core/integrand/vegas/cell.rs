//! A part of an integral's box, with a grid of its own.
//!
//! A grid is a product over the axes. One that had to serve two peaks would put most of its points
//! at the other corners of the box that they span, and would soon lose the lesser peak. So a cell
//! is cut in two between them.

use std::array;
use std::ops::Range;

use super::axis::{Marginal, dilated, extended};
use super::cuts;
use super::weights::{Weights, tempered};
use crate::integrand::rules::points::{BINS, Edges};

/// A cell is settled once its samples gain less than this factor in effective number, or once so
/// many steps in a row have brought it no nearer to the integrand itself.
const GAIN: f64 = 1.25;
const MOST_STALLS: u32 = 3;

/// A grid costs smoothness, so it is kept only if it beats even points by this factor.
const WORTH_A_GRID: f64 = 1.5;

/// A ridge that runs across the axes reaches where a product of their tails has next to no points.
/// So a grid under which less than such a share of samples count has a companion, so many times as wide.
pub(super) const DEFENCES: [(f64, f64); 2] = [(0.5, 1.6), (0.1, 2.6)];

#[derive(Clone)]
pub(super) struct Cell {
    axes: Vec<Edges>,
    /// The highest power of the integrand that it was fitted to so far.
    power: f32,
    /// The effective number of the last pilot's samples, for the worst component. The same of the
    /// first, which were even, while the cell is the whole box.
    effective: f64,
    when_even: Option<f64>,
    stalls: u32,
}

/// The samples of one cell.
pub(super) struct Pilot<'a> {
    /// For each axis, the bin of each sample.
    pub(super) bins: &'a [Vec<u8>],
    /// For each component, the logarithm of each sample's size over the density of points there.
    pub(super) logs: Vec<Vec<f32>>,
}

impl Cell {
    pub(super) fn even(rank: usize) -> Self {
        let axes = vec![array::from_fn(|k| k as f64 / BINS as f64); rank];
        Self { axes, power: 0.0, effective: 0.0, when_even: Some(0.0), stalls: 0 }
    }

    pub(super) fn axes(&self) -> &[Edges] {
        &self.axes
    }

    /// The axes of each grid that the integral is to be sampled by, after pilots of so many `points`.
    pub(super) fn grids(&self, points: usize) -> Vec<Edges> {
        // A peak's tail may cross a cut, where the grid on the other side is not looking for it.
        let own: Vec<_> = self.axes.iter().map(extended).collect();
        let is_needed =
            |&&(share, _): &&_| self.power > 0.0 && self.effective < share * points as f64;
        let factors = DEFENCES.iter().filter(is_needed);
        let wider =
            factors.flat_map(|&(_, factor)| own.iter().map(move |axis| dilated(axis, factor)));
        own.iter().copied().chain(wider).collect()
    }

    pub(super) fn is_settled(&self) -> bool {
        self.stalls >= MOST_STALLS
    }

    /// The cells that take its place, which are up to `spare` more.
    pub(super) fn fitted(&self, pilot: &Pilot, spare: &mut usize) -> Vec<Self> {
        let mut volumes = vec![0.0; pilot.bins[0].len()];
        for (edges, bins) in self.axes.iter().zip(pilot.bins) {
            let logs: [f32; BINS] =
                array::from_fn(|k| ((edges[k + 1] - edges[k]) * BINS as f64).ln() as f32);
            volumes.iter_mut().zip(bins).for_each(|(sum, &bin)| *sum += logs[usize::from(bin)]);
        }
        self.fit_part(pilot, &volumes, &vec![0..BINS; self.axes.len()], spare)
    }

    /// The same for the `part` that has these bins of each axis. `volumes` are the logarithms of
    /// those that the samples stand for.
    fn fit_part(
        &self,
        pilot: &Pilot,
        volumes: &[f32],
        part: &[Range<usize>],
        spare: &mut usize,
    ) -> Vec<Self> {
        let mut inside: Vec<_> = (0..volumes.len()).collect();
        for (range, bins) in part.iter().zip(pilot.bins).filter(|(range, _)| range.len() < BINS) {
            inside.retain(|&k| range.contains(&bins[k].into()));
        }
        let enough = (32.0 * part.len().max(12) as f64).min(0.125 * volumes.len() as f64);
        let weigh = |logs: &Vec<f32>| {
            let samples = inside.iter().map(|&k| [logs[k] - volumes[k], volumes[k]]);
            tempered(&samples.collect::<Vec<_>>(), enough)
        };
        let weights: Vec<_> = pilot.logs.iter().filter_map(weigh).collect();
        let least = |of: fn(&Weights) -> f64| weights.iter().map(of).reduce(f64::min);
        let samples = least(|weights| weights.effective).unwrap_or(1.0);

        // Each component has an equal say, whatever its size. With none, the grid stays as it is.
        let marginal = |(axis, range): (usize, &Range<usize>)| {
            let mut masses = vec![f64::from(weights.is_empty()) / range.len() as f64; range.len()];
            for component in &weights {
                for (&k, &weight) in inside.iter().zip(&component.each) {
                    let bin = usize::from(pilot.bins[axis][k]) - range.start;
                    masses[bin] += f64::from(weight) / weights.len() as f64;
                }
            }
            Marginal { edges: &self.axes[axis][range.start..=range.end], masses, samples }
        };
        let marginals: Vec<_> = part.iter().enumerate().map(marginal).collect();
        let stray = |logs: &Vec<f32>| {
            cuts::before_stray(
                inside.iter().map(|&k| (k, logs[k] - volumes[k])).collect(),
                pilot.bins,
            )
        };
        if *spare > 0
            && let Some((axis, at)) =
                cuts::at_valley((part, &marginals), (&inside, &weights), pilot.bins)
                    .or_else(|| pilot.logs.iter().find_map(stray))
        {
            *spare -= 1;
            let (Range { start, end }, mut part) = (part[axis].clone(), part.to_vec());
            let fresh =
                Self { power: 0.0, effective: 0.0, when_even: None, stalls: 0, ..self.clone() };
            let half = |range| {
                part[axis] = range;
                fresh.fit_part(pilot, volumes, &part, spare)
            };
            return [start..at, at..end].map(half).concat();
        }
        let power = least(|weights| weights.power.into()).unwrap_or(0.0) as f32;
        let effective = least(|weights| weights.untempered).unwrap_or(0.0);
        vec![self.next(marginals.iter().map(Marginal::refined).collect(), power, effective, enough)]
    }

    /// The cell with new `axes`, which were fitted at this `power` to samples so `effective`.
    fn next(&self, axes: Vec<Edges>, power: f32, effective: f64, enough: f64) -> Self {
        let stalls = if power == 1.0 && effective >= enough && effective < GAIN * self.effective {
            MOST_STALLS
        } else if power > 1.1 * self.power || power == 1.0 && effective >= GAIN * self.effective {
            0
        } else {
            self.stalls + 1
        };
        let when_even = self.when_even.map(|known| if known > 0.0 { known } else { effective });
        let next = Self { axes, power: power.max(self.power), effective, when_even, stalls };
        let is_vain = |even: f64| even >= 0.25 * enough && effective < WORTH_A_GRID * even;
        if next.is_settled() && when_even.is_some_and(is_vain) {
            return Self { stalls, ..Self::even(self.axes.len()) };
        }
        next
    }
}
