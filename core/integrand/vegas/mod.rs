//! Adaptive importance sampling after Lepage's VEGAS, for the integrals that quasi-Monte Carlo defers.
//!
//! Each step takes a *pilot* sample on the device, by a grid on each axis, and fits better grids to
//! it on the host. The integral is then computed afresh on the last ones, so that no estimate is
//! biased by the samples that chose its points.

mod axis;
mod cell;
mod cuts;
mod weights;

use rayon::prelude::*;

use self::cell::{Cell, DEFENCES, Pilot};
use super::attempt::{Attempt, STAGED_BYTES, Solver};
use super::estimate::floats_in;
use super::rules::points::{BINS, Points, Sequence};
use super::rules::quasi_monte_carlo::{Share, bind_on_grids, max_evaluations};
use super::rules::{Settings, pilot};
use crate::storage::Storage;
use crate::{Result, pool};

/// The most cells that an integral's box is cut into, and the most steps of fitting.
const MOST_CELLS: usize = 8;
const MOST_STEPS: u64 = 24;

/// A smaller pilot sample too often loses one of two peaks.
const FEWEST_POINTS: usize = 1 << 13;

/// The most memory for the grids of the integrals that are fitted together.
const GRID_BYTES: usize = 128 << 20;

/// The points of a pilot sample, unless `max_evaluations` leaves too few to fit grids to.
fn pilot_points(settings: &Settings) -> Option<usize> {
    let most = max_evaluations(settings);
    let ample = (1024 * settings.rank).next_power_of_two().clamp(1 << 14, 1 << 16);
    let points = ample.min(1 << (most / 32).clamp(1, 1 << 16).ilog2()).max(FEWEST_POINTS);
    (most >= 16 * points as u64 && points >= 128 * settings.rank).then_some(points)
}

/// The even samples after which an integral may be deferred to grids, or 0 if none may.
pub(super) fn starts_after(settings: &Settings) -> usize {
    pilot_points(settings).map_or(0, |points| 2 * points)
}

/// How many integrals may be fitted together.
pub(super) fn most_members(settings: &Settings) -> usize {
    (GRID_BYTES / (MOST_CELLS * (1 + DEFENCES.len()) * settings.rank * BINS * 3 * size_of::<f64>()))
        .max(1)
}

/// One integral's grids so far.
struct Fit {
    cells: Vec<Cell>,
    spent: u64,
}

/// The estimates of the attempt's members.
pub(super) fn solve(solver: &mut Solver, attempt: Attempt) -> Result<Storage> {
    let (settings, members) = (solver.call.settings()?, attempt.members.unwrap_or_default());
    let (points, budget) = (starts_after(&settings) / 2, max_evaluations(&settings) / 2);
    let even = || Fit { cells: vec![Cell::even(settings.rank)], spent: 2 * points as u64 };
    let mut fits: Vec<_> = members.iter().map(|_| even()).collect();
    // An integral's cells are sampled together, and there is room for all that it may have.
    let together = STAGED_BYTES / (points * solver.layout().bytes());
    for step in 1..=MOST_STEPS {
        let cost = |fit: &Fit| (points * fit.open().count()) as u64;
        let is_open = |fit: &Fit| cost(fit) > 0 && fit.spent + cost(fit) <= budget;
        let mut open: Vec<_> =
            members.iter().copied().zip(&mut fits).filter(|(_, fit)| is_open(fit)).collect();
        let Some(widest) = open.iter().map(|(_, fit)| fit.open().count()).max() else { break };
        let sequence = Sequence::new(settings.rank, settings.seed, step);
        for group in open.chunks_mut((together / widest).max(1)) {
            improve(solver, attempt, (&sequence, points), group)?;
        }
    }

    let (mut shares, mut grids) = (Vec::new(), Vec::new());
    for Fit { cells, spent } in &fits {
        let first = (grids.len() / settings.rank) as u64;
        grids.extend(cells.iter().flat_map(|cell| cell.grids(points)));
        shares.push(Share {
            first,
            count: (grids.len() / settings.rank) as u64 - first,
            spent: *spent,
        });
    }
    let sequence = Sequence::new(settings.rank + 1, settings.seed, MOST_STEPS + 1);
    let (found, _) = solver.run(attempt, &mut |settings, inputs| {
        bind_on_grids(Points::bind(&sequence, &grids, settings, inputs)?, &shares, settings, inputs)
    })?;
    Ok(found)
}

/// One step for some integrals, by so many points of a sequence in each of their open cells.
fn improve(
    solver: &mut Solver,
    attempt: Attempt,
    (sequence, points): (&Sequence, usize),
    group: &mut [(u64, &mut Fit)],
) -> Result<()> {
    let (mut members, mut grids, mut firsts) = (Vec::new(), Vec::new(), Vec::new());
    for (integral, fit) in group.iter() {
        firsts.push(members.len());
        members.extend(fit.open().map(|_| *integral));
        grids.extend(fit.open().flat_map(Cell::axes).copied());
    }
    let attempt = Attempt { members: Some(&members), copies: points.ilog2(), ..attempt };
    let (found, _) = solver.run(attempt, &mut |settings, inputs| {
        Ok(pilot::bind(Points::bind(sequence, &grids, settings, inputs)?, points, inputs))
    })?;
    let columns = solver.call.kernel.output().columns().into_iter();
    let columns: Vec<_> = columns.map(|column| floats_in(&found, column)).collect::<Result<_>>()?;

    let along = |axis| (0..points as u32).map(|index| sequence.bin(axis, index)).collect();
    let bins: Vec<Vec<u8>> =
        pool::install(|| (0..grids.len() / members.len()).into_par_iter().map(along).collect());
    pool::install(|| {
        group.par_iter_mut().zip(firsts).for_each(|((_, fit), first)| {
            let mut pilots = (first..).map(|member| {
                let of_column = |column: &Vec<f64>| {
                    column[member * points..][..points].iter().map(log_size).collect()
                };
                Pilot { bins: &bins, logs: columns.iter().map(of_column).collect() }
            });
            let mut spare = MOST_CELLS - fit.cells.len();
            for cell in std::mem::take(&mut fit.cells) {
                match (!cell.is_settled()).then(|| pilots.next()).flatten() {
                    Some(pilot) => {
                        fit.cells.extend(cell.fitted(&pilot, &mut spare));
                        fit.spent += points as u64;
                    }
                    None => fit.cells.push(cell),
                }
            }
        })
    });
    Ok(())
}

/// A sample that is not finite says nothing of where the mass is, and counts as zero.
fn log_size(sample: &f64) -> f32 {
    if sample.is_finite() { sample.abs().ln() as f32 } else { f32::NEG_INFINITY }
}

impl Fit {
    fn open(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(|cell| !cell.is_settled())
    }
}
