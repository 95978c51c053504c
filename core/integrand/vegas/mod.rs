//! Adaptive importance sampling after Lepage's VEGAS, for the integrals that quasi-Monte Carlo defers.
//!
//! The host steers, and the device samples where a `probe` asks. A `search` finds the peaks, and each
//! gets a `grid`, which is then fitted to *pilot* samples. The integral is computed afresh on the last
//! grids, so that no estimate is biased by the samples that chose its points.

mod axis;
mod climb;
mod grid;
mod halo;
mod peak;
mod probe;
mod search;
mod weights;

use std::ops::RangeInclusive;

use self::grid::{DEFENCES, Grid};
use self::probe::Probe;
use self::search::{MOST_GRIDS, Search};
use super::attempt::{Attempt, Solver};
use super::rules::Settings;
use super::rules::points::{BINS, Edges, Points, Sequence};
use super::rules::quasi_monte_carlo::{Share, bind_on_grids, max_evaluations};
use crate::Result;
use crate::storage::Storage;

/// The most steps of fitting. Each has the stream of its number.
const MOST_STEPS: u64 = 24;

/// A smaller pilot sample too often loses one of two peaks.
const FEWEST_POINTS: usize = 1 << 13;

/// The search takes an integral's even samples again, so there must not be too many.
const MOST_EVEN: u64 = 1 << 20;

/// The most memory for the grids of the integrals that are fitted together.
const GRID_BYTES: usize = 128 << 20;

/// The points of a pilot sample, unless `max_evaluations` leaves too few to fit grids to.
fn pilot_points(settings: &Settings) -> Option<usize> {
    let most = max_evaluations(settings);
    let ample = (1024 * settings.rank).next_power_of_two().clamp(1 << 14, 1 << 16);
    let points = ample.min(1 << (most / 32).clamp(1, 1 << 16).ilog2()).max(FEWEST_POINTS);
    (most >= 16 * points as u64 && points >= 128 * settings.rank).then_some(points)
}

/// The numbers of even samples after which an integral may be deferred to grids.
pub(super) fn starts_after(settings: &Settings) -> RangeInclusive<usize> {
    let last = (max_evaluations(settings) / 8).min(MOST_EVEN) as usize;
    pilot_points(settings).map_or(0..=0, |points| 2 * points..=last)
}

/// How many integrals may be fitted together.
pub(super) fn most_members(settings: &Settings) -> usize {
    (GRID_BYTES / (MOST_GRIDS * (1 + DEFENCES.len()) * settings.rank * BINS * 3 * size_of::<f64>()))
        .max(1)
}

/// The estimates of the attempt's members, each of which has `spent` so many even samples. It
/// `is_peaked` if those hinted at a peak, and were not just uneven.
pub(super) fn solve(
    solver: &mut Solver,
    attempt: Attempt,
    spent: &[u64],
    is_peaked: bool,
) -> Result<Storage> {
    let settings = solver.call.settings()?;
    let fits = probe::together(solver, attempt, spent, |probe| fit(probe, &settings, is_peaked))?;
    let (mut shares, mut grids) = (Vec::new(), Vec::new());
    for (share, axes) in fits {
        shares.push(Share { first: (grids.len() / settings.rank) as u64, ..share });
        grids.extend(axes);
    }
    let sequence = Sequence::new(settings.rank + 1, settings.seed, MOST_STEPS + 1);
    let (found, _) = solver.run(attempt, 1.0, &mut |settings, inputs| {
        bind_on_grids(Points::bind(&sequence, &grids, settings, inputs)?, &shares, settings, inputs)
    })?;
    Ok(found)
}

/// One integral's share of the grids, and their axes.
async fn fit(mut probe: Probe, settings: &Settings, is_peaked: bool) -> (Share, Vec<Edges>) {
    let (most, points) = (max_evaluations(settings), starts_after(settings).start() / 2);
    probe.budget = most / 5 * 2;
    let Search { mut grids, peaks, .. } =
        Search::run(&mut probe, settings, 2 * points, is_peaked).await;
    probe.budget = most / 2;
    let mut masses = vec![f64::NEG_INFINITY; probe.components];
    for step in 1..=MOST_STEPS {
        let sequence = Sequence::new(settings.rank, settings.seed, step);
        let is_settled = grids.iter().all(Grid::is_settled);
        if is_settled
            || grid::improve(&mut grids, &mut masses, &mut probe, &sequence, points).await.is_none()
        {
            break;
        }
    }
    let axes: Vec<_> = grids.iter().flat_map(|grid| grid.with_companions(points)).collect();
    let heaviest = peak::heaviest_sample(&peaks, &masses, &axes);
    let count = (axes.len() / settings.rank) as u64;
    (Share { first: 0, count, spent: probe.spent, heaviest }, axes)
}
