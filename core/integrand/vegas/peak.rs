//! A peak of one component, and what the *slices* through its top, one along each axis, say of it.

use super::axis::{Marginal, about, coverage};
use super::climb::Climber;
use super::probe::Probe;
use crate::integrand::rules::points::Edges;

/// A peak counts unless its mass is under the heaviest one's by this much in the logarithm.
pub(super) const NEGLIGIBLE: f64 = 16.0;

/// A model is lifted by this share of its drop from the top, so that rounding is no surprise.
const MARGIN: f64 = 1e-3;

pub(super) struct Peak {
    pub(super) top: Climber,
    /// The grid that its slices ask for, and the logarithm of its mass. A mere shoulder has none.
    pub(super) shape: Option<(Vec<Edges>, f64)>,
}

/// Points whose coordinates along each axis are few, so that slices through all of them cost little.
pub(super) struct Lattice {
    /// For each axis, the places there are. For each axis of each point, the number of its own.
    pub(super) levels: Vec<Vec<f64>>,
    pub(super) picks: Vec<u16>,
}

impl Lattice {
    /// That of some points, given by their coordinates.
    pub(super) fn through<'p>(points: impl Iterator<Item = &'p Vec<f64>>, probe: &Probe) -> Self {
        let places: Vec<_> = points.map(|point| probe.places(point)).collect();
        let rank = probe.spans.len();
        let levels = (0..rank).map(|axis| places.iter().map(|point| point[axis]).collect());
        let picks = (0..places.len() * rank).map(|item| (item / rank) as u16).collect();
        Self { levels: levels.collect(), picks }
    }
}

impl Peak {
    /// For each axis and each of its `levels`, the logarithm there, less that at the top.
    async fn slices(&self, probe: &mut Probe, levels: &[Vec<f64>]) -> Option<Vec<Vec<f64>>> {
        let (top, mut places) = (probe.places(&self.top.at), Vec::new());
        for (axis, levels) in levels.iter().enumerate() {
            for &level in levels {
                places.extend(top[..axis].iter().chain([&level]).chain(&top[axis + 1..]));
            }
        }
        let logs = probe.logs(places).await?.swap_remove(self.top.component);
        let mut drops = logs.into_iter().map(|log| log - self.top.log);
        Some(levels.iter().map(|levels| drops.by_ref().take(levels.len()).collect()).collect())
    }

    /// The logarithm at each point, if the integrand were the product of its slices and of a normal
    /// density's correlations. That is exact for any product over the axes, and any normal density.
    pub(super) async fn model(&self, probe: &mut Probe, lattice: &Lattice) -> Option<Vec<f64>> {
        let slices = self.slices(probe, &lattice.levels).await?;
        let offsets = |(axis, levels): (usize, &Vec<f64>)| -> Vec<f64> {
            levels.iter().map(|&t| probe.spans[axis].point(t) - self.top.at[axis]).collect()
        };
        let offsets: Vec<_> = lattice.levels.iter().enumerate().map(offsets).collect();
        let at = |picks: &[u16]| {
            let offset = |axis: usize| offsets[axis][usize::from(picks[axis])];
            let along = slices.iter().zip(picks).map(|(slice, &pick)| slice[usize::from(pick)]);
            let across = self.top.couplings.iter().map(|&(i, j, by)| by * offset(i) * offset(j));
            self.top.log + (1.0 - MARGIN) * (along.sum::<f64>() + across.sum::<f64>())
        };
        Some(lattice.picks.chunks(slices.len()).map(at).collect())
    }

    /// Whether there is a way from its top to another's that hardly goes down.
    pub(super) async fn leads_to(&self, other: &Self, probe: &mut Probe) -> Option<bool> {
        let ends = || self.top.at.iter().zip(&other.top.at);
        let way = (1..8).flat_map(|k| ends().map(move |(a, b)| a + (b - a) * f64::from(k) / 8.0));
        let logs = probe.logs(probe.places(&way.collect::<Vec<_>>())).await?;
        Some(logs[self.top.component].iter().all(|&log| log > self.top.log - 1.0))
    }

    /// Gives it a shape.
    pub(super) async fn survey(&mut self, probe: &mut Probe) -> Option<()> {
        let mut axes: Vec<_> = probe.places(&self.top.at).into_iter().map(about).collect();
        for _ in 0..2 {
            let middles =
                |edges: &Edges| edges.windows(2).map(|bin| bin[0].midpoint(bin[1])).collect();
            let levels: Vec<Vec<_>> = axes.iter().map(middles).collect();
            let (slices, mut mass) = (self.slices(probe, &levels).await?, self.top.log);
            for (axis, slice) in slices.into_iter().enumerate() {
                let (edges, highest) = (axes[axis], slice.iter().copied().fold(0.0, f64::max));
                let length =
                    |k: usize| (edges[k + 1] - edges[k]) * probe.spans[axis].slope(levels[axis][k]);
                let each =
                    slice.iter().zip(0..).map(|(drop, k)| (drop - highest).exp() * length(k));
                let mut masses: Vec<_> = each.collect();
                let total: f64 = masses.iter().sum();
                mass += highest + total.ln();
                if total > 0.0 {
                    masses.iter_mut().for_each(|mass| *mass /= total);
                    axes[axis] =
                        Marginal { edges: &edges, masses, samples: f64::INFINITY }.refined();
                }
            }
            self.shape = Some((axes.clone(), mass));
        }
        Some(())
    }

    /// The axes of its shape, unless it is negligible beside one of `others`.
    pub(super) fn axes_beside(&self, others: &[Self]) -> Option<&[Edges]> {
        let (axes, mass) = self.shape.as_ref()?;
        let others = others.iter().filter(|other| other.top.component == self.top.component);
        let mut masses = others.filter_map(|other| Some(other.shape.as_ref()?.1));
        masses.all(|other| other < mass + NEGLIGIBLE).then_some(axes)
    }
}

/// The most that a sample on a peak weighs, beside the mean, by some grids that take turns. Each
/// component is known to have at least the mass whose logarithm is in `masses`.
pub(super) fn heaviest_sample(peaks: &[Peak], masses: &[f64], grids: &[Edges]) -> f64 {
    let weight = |peak: &Peak| {
        let (axes, mass) = (peak.axes_beside(peaks)?, peak.shape.as_ref()?.1);
        let each = grids.chunks(axes.len()).map(|grid| coverage(axes, grid));
        let share = (mass - masses[peak.top.component]).min(0.0).exp();
        Some(share * each.len() as f64 / each.sum::<f64>())
    };
    peaks.iter().filter_map(weight).fold(0.0, f64::max)
}
