//! Finds the peaks of an integrand.
//!
//! Of a narrow peak, samples see only the foot, and beside a wider peak they are not even high there.
//! But they are higher than the peaks that are known can explain. So *scouts* are spread evenly and
//! around each peak, and from the most surprising of them it climbs.

use std::collections::VecDeque;

use super::MOST_STEPS;
use super::axis::{coverage, even, place_in};
use super::climb::{Climber, climb};
use super::grid::Grid;
use super::halo::halos;
use super::peak::{Lattice, Peak};
use super::probe::Probe;
use crate::integrand::rules::Settings;
use crate::integrand::rules::points::{BINS, Edges, REPLICATES, Sequence};

/// The most grids, and for each component the most peaks and the most shoulders among those.
pub(super) const MOST_GRIDS: usize = 16;
const MOST_PEAKS: usize = 32;
const MOST_SHOULDERS: usize = 2;

/// A peak shares a grid that covers it so well.
const SHARED: f64 = 0.1;

/// The rounds of even scouts, and how many times as wide as a peak those around it are.
const EVEN_ROUNDS: usize = 2;
const DILATIONS: [f64; 6] = [2.0, 4.0, 8.0, 16.0, 32.0, 64.0];

/// The places that the scouts of a round have along each axis.
const LEVELS: usize = 64;

/// A model explains a logarithm that it misses by less than this.
const EXPLAINED: f64 = 0.5;

pub(super) struct Search {
    pub(super) peaks: Vec<Peak>,
    pub(super) grids: Vec<Grid>,
    /// The grids of the rounds of scouts that are to come.
    rounds: VecDeque<Vec<Edges>>,
    /// For each component, whether it has more to it than the models of its peaks.
    has_rest: Vec<bool>,
}

impl Search {
    /// A round has so many `scouts`.
    pub(super) async fn run(
        probe: &mut Probe,
        settings: &Settings,
        scouts: usize,
        is_peaked: bool,
    ) -> Self {
        let rounds = vec![even(settings.rank); EVEN_ROUNDS].into();
        let has_rest = vec![false; probe.components];
        let mut search = Self { peaks: Vec::new(), grids: Vec::new(), rounds, has_rest };
        let is_whole = search.explore(probe, settings, scouts, is_peaked).await.is_some();

        // A grid that starts even closes in on whatever the others leave.
        let rest: Vec<_> =
            (0..probe.components).filter(|&k| search.has_rest[k] || !is_whole).collect();
        if !rest.is_empty() || search.grids.is_empty() {
            search.grids.push(Grid::new(even(settings.rank), rest));
        }
        search
    }

    /// It gives nothing if the budget ends in the middle of a round, or before the first.
    async fn explore(
        &mut self,
        probe: &mut Probe,
        settings: &Settings,
        scouts: usize,
        is_peaked: bool,
    ) -> Option<()> {
        let mut sequences =
            (MOST_STEPS + 2..).map(|k| Sequence::new(settings.rank, settings.seed, k));
        if is_peaked {
            let climbers = extremes(probe, settings).await?;
            self.admit(probe, climbers).await?;
        } else {
            // A small round will do if it bears out that there are only broad hills.
            let even = even(settings.rank);
            self.scout(probe, &even, &sequences.next()?, scouts / 4).await?;
            if self.grids.iter().all(|grid| coverage(&grid.axes, &even) > SHARED) {
                return Some(());
            }
        }
        while let Some(axes) = self.rounds.pop_front() {
            self.scout(probe, &axes, &sequences.next()?, scouts).await?;
            if probe.spent + 2 * scouts as u64 > probe.budget {
                break;
            }
        }
        Some(())
    }

    /// One round, by a grid with these `axes`.
    async fn scout(
        &mut self,
        probe: &mut Probe,
        axes: &[Edges],
        sequence: &Sequence,
        count: usize,
    ) -> Option<()> {
        let (rank, step) = (axes.len(), 1.0 / LEVELS as f64);
        let levels = |(axis, edges): (usize, &Edges)| {
            let shift = sequence.fraction(axis, 1, 0);
            (0..LEVELS).map(|k| place_in(edges, (k as f64 + shift) * step)).collect()
        };
        let picks = sequence.fractions(0, count).map(|u| (u * LEVELS as f64) as u16).collect();
        let lattice = Lattice { levels: axes.iter().enumerate().map(levels).collect(), picks };
        let start = |item: usize| {
            let (axis, pick) = (item % rank, usize::from(lattice.picks[item]));
            let [from, to] = [pick, pick + 1].map(|k| axes[axis][k * (BINS / LEVELS)]);
            (lattice.levels[axis][pick], to - from)
        };
        let places = lattice.picks.iter().zip(lattice.levels.iter().cycle());
        let logs =
            probe.logs(places.map(|(&pick, levels)| levels[usize::from(pick)]).collect()).await?;

        let mut models = vec![vec![f64::NEG_INFINITY; count]; probe.components];
        let (mut known, mut open): (_, Vec<_>) = (0, (0..probe.components).collect());
        while !open.is_empty() {
            for peak in &self.peaks[known..] {
                let sums = models[peak.top.component].iter_mut();
                sums.zip(peak.model(probe, &lattice).await?)
                    .for_each(|(sum, log)| *sum = log_of_sum(*sum, log));
            }
            known = self.peaks.len();
            let mut climbers = Vec::new();
            for &component in &open {
                for (k, is_low) in surprises(&logs[component], &models[component], starts(probe)) {
                    climbers.push(Climber::new(
                        probe,
                        component,
                        (k * rank..).map(start).take(rank),
                        is_low,
                    ));
                }
            }
            self.admit(probe, climbers).await?;
            // A new peak may explain these surprises, and leave lesser ones.
            open.retain(|&k| {
                let has_new = self.peaks[known..].iter().any(|peak| peak.top.component == k);
                let mut misses = logs[k].iter().zip(&models[k]).map(|(log, model)| log - model);
                self.has_rest[k] |= !has_new && misses.any(|miss| miss > EXPLAINED);
                has_new
            });
        }
        Some(())
    }

    /// Climbs, and takes in the tops that no peak explains.
    async fn admit(&mut self, probe: &mut Probe, mut tops: Vec<Climber>) -> Option<()> {
        climb(&mut tops, probe).await?;
        tops.retain(|top| top.log.is_finite());
        tops.sort_by(|a, b| a.log.total_cmp(&b.log));
        let mut known = 0;
        loop {
            for peak in &self.peaks[known..] {
                let own: Vec<_> =
                    (0..tops.len()).filter(|&k| tops[k].component == peak.top.component).collect();
                let lattice = Lattice::through(own.iter().map(|&k| &tops[k].at), probe);
                let model = peak.model(probe, &lattice).await?;
                for (k, log) in own.into_iter().zip(model).rev() {
                    if (tops[k].log - log).abs() < EXPLAINED {
                        tops.remove(k);
                    }
                }
            }
            known = self.peaks.len();
            let Some(top) = tops.pop() else { return Some(()) };
            self.add(probe, Peak { top, shape: None }).await?;
        }
    }

    async fn add(&mut self, probe: &mut Probe, mut peak: Peak) -> Option<()> {
        let component = peak.top.component;
        let others: Vec<_> =
            self.peaks.iter().filter(|other| other.top.component == component).collect();
        let mut is_shoulder = others.len() >= MOST_PEAKS;
        for other in &others {
            is_shoulder =
                is_shoulder || other.shape.is_some() && peak.leads_to(other, probe).await?;
        }
        if is_shoulder {
            self.has_rest[component] = true;
            if others.iter().filter(|other| other.shape.is_none()).count() < MOST_SHOULDERS {
                self.peaks.push(peak);
            }
            return Some(());
        }
        peak.survey(probe).await?;
        if let Some(axes) = peak.axes_beside(&self.peaks) {
            // A ridge that runs across the axes reaches further than its slices do.
            let inflated = |(axis, edges): (usize, &Edges)| match peak.top.inflation(axis) {
                ..1.1 => *edges,
                factor => probe.spans[axis].dilated(edges, factor),
            };
            let axes: &Vec<_> = &axes.iter().enumerate().map(inflated).collect();
            if self.cover(axes, component) {
                let spans = || probe.spans.iter().zip(axes);
                let wider =
                    DILATIONS.map(|by| spans().map(move |(span, edges)| span.dilated(edges, by)));
                let is_uneven = |axes: &Vec<_>| coverage(axes, &even(axes.len())) < SHARED;
                self.rounds.extend(wider.into_iter().map(Iterator::collect).filter(is_uneven));
            }
            let halos = halos(&peak, axes, probe).await?;
            let lattice = Lattice::through(halos.iter().map(|halo| &halo.at), probe);
            for (halo, model) in halos.iter().zip(peak.model(probe, &lattice).await?) {
                if halo.log - model > EXPLAINED {
                    self.cover(&halo.axes, component);
                }
            }
        }
        self.peaks.push(peak);
        Some(())
    }

    /// Has a grid like one with these `axes` serve a component. Says whether that took a new one.
    fn cover(&mut self, axes: &[Edges], component: usize) -> bool {
        let count = self.grids.len();
        match self.grids.iter_mut().find(|grid| coverage(axes, &grid.axes) > SHARED) {
            Some(grid) => grid.serve(component),
            None if count + 1 < MOST_GRIDS => {
                self.grids.push(Grid::new(axes.to_vec(), vec![component]));
            }
            None => self.has_rest[component] = true,
        }
        self.grids.len() > count
    }
}

/// How many climbers a component sends from one round.
fn starts(probe: &Probe) -> usize {
    (4 * REPLICATES / probe.components).clamp(2, REPLICATES)
}

/// Climbers at the highest of the even samples that the integral was deferred after, and at the lowest.
async fn extremes(probe: &mut Probe, settings: &Settings) -> Option<Vec<Climber>> {
    let (rank, count) = (settings.rank, probe.spent as usize / REPLICATES);
    let sequence = Sequence::new(rank, settings.seed, 0);
    let (mut highs, mut lows) =
        (vec![Vec::new(); probe.components], vec![Vec::new(); probe.components]);
    // One launch has several replicates if they are small.
    let replicates: Vec<_> = (0..REPLICATES).collect();
    for group in replicates.chunks(((1 << 16) / count).max(1)) {
        let places = group.iter().flat_map(|&replicate| sequence.fractions(replicate, count));
        for (component, logs) in probe.logs(places.collect()).await?.into_iter().enumerate() {
            for (logs, &replicate) in logs.chunks(count).zip(group) {
                let each = logs.iter().zip(0..).map(|(&log, index)| (log, replicate, index));
                let finite = each.filter(|sample| sample.0.is_finite());
                highs[component].extend(finite.clone().max_by(|a, b| a.0.total_cmp(&b.0)));
                lows[component].extend(finite.min_by(|a, b| a.0.total_cmp(&b.0)));
            }
        }
    }
    let mut climbers = Vec::new();
    for (component, (mut highs, lows)) in highs.into_iter().zip(lows).enumerate() {
        highs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let lowest = lows.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|low| (low, true));
        let highest = highs.into_iter().take(starts(probe)).map(|high| (high, false));
        for ((_, replicate, index), is_low) in highest.chain(lowest) {
            let places = (0..rank)
                .map(|axis| (sequence.fraction(axis, replicate, index), 1.0 / LEVELS as f64));
            climbers.push(Climber::new(probe, component, places, is_low));
        }
    }
    Some(climbers)
}

/// The scouts that lie furthest above the `model`, and the one furthest below it, for which it says so.
///
/// A poor model is worst where it is lowest, so there is one from each of some `strata` of its values.
fn surprises(logs: &[f64], model: &[f64], strata: usize) -> Vec<(usize, bool)> {
    let miss = |k: usize| logs[k] - model[k].max(-1e9);
    let by_miss = |a: &usize, b: &usize| miss(*a).total_cmp(&miss(*b));
    let (mut above, below): (Vec<_>, Vec<_>) = (0..logs.len())
        .filter(|&k| logs[k].is_finite() && logs[k] != model[k])
        .partition(|&k| logs[k] > model[k]);
    above.sort_unstable_by(|&a, &b| model[a].total_cmp(&model[b]));
    let strata = above.chunks(above.len().div_ceil(strata).max(1));
    let highest = strata.filter_map(|stratum| stratum.iter().copied().max_by(by_miss));
    // A dip counts only in what is otherwise flat.
    let lowest = below.iter().copied().min_by(by_miss).filter(|_| 2 * below.len() < logs.len());
    highest.map(|k| (k, false)).chain(lowest.map(|k| (k, true))).collect()
}

fn log_of_sum(a: f64, b: f64) -> f64 {
    let (high, gap) = (a.max(b), (a - b).abs());
    if gap < 40.0 { high + (-gap).exp().ln_1p() } else { high }
}
