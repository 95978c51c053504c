//! Runs a stencil on the CPU.
//!
//! A pass cuts the grid into tiles that fit a core's cache. A worker copies one in with a halo, takes
//! several steps there, each on a smaller box than the last, and copies the middle out to a second
//! grid. A tile is held flat, with a cell for each that is read past a wall. So every tap is one fixed
//! distance away, and a run of lanes goes on from row to row, however short the rows are. A single step may be `direct` instead.

mod blocks;
mod direct;
mod edges;
mod layout;
mod programs;
mod rim;
mod schedule;
mod tile;
mod tiling;
mod transfer;
mod usual;
mod worker;

use std::ops::{ControlFlow, Range};

use super::job::{Advanced, Check, Job, Stepper, Trap, Watch, is_checked, next_check};
use crate::Result;
use crate::exec::{Executor, Plan, Slicing};
use crate::storage::Storage;
use schedule::Schedule;
use transfer::{Recorder, Target};
use worker::{Pass, Worker};

/// About how many nanoseconds the first slice takes. It is short because costs are only guesses.
const FIRST_SLICE: u64 = 2_000_000;

/// The plan that fills `output` with the result for each cell.
pub(super) fn apply<'a>(job: &'a Job, output: &'a mut Storage) -> Result<Plan<'a>> {
    let (schedule, mut trap) = (Schedule::new(job, 1, false)?, None);
    let (tiles, threads) = (schedule.tiling.len() as u64, schedule.workers(1).size() as u64);
    let first = FIRST_SLICE / schedule.tiling.step_cost.div_ceil(tiles) * threads;
    let slicing = Slicing { first, least: threads };
    Ok(Plan::tasks(job.inputs.device(), tiles, slicing, move |tiles, exec| {
        let (tiles, buffers) = (tiles.start as usize..tiles.end as usize, job.inputs.columns());
        let pass = Pass::new(&buffers, Target::new(output), 0..1);
        let rest = schedule.tiling.first_cell(tiles.end) as u64;
        // SAFETY: the workers take each tile once.
        let run = |worker: &mut Worker, tile| unsafe { worker.run(&pass, tile) };
        trap = trap.into_iter().chain(schedule.workers(1).run_polling(tiles, exec, run)?).min();
        // A later tile may lie beside this one, and then has lower cells than some of its own.
        let lowest = trap.filter(|trap: &Trap| trap.cell < rest);
        lowest.map_or(Ok(ControlFlow::Continue(())), |trap| Err(job.trap_error(trap)))
    }))
}

/// How many of `total_steps` steps a pass would take.
pub(super) fn depth(job: &Job, total_steps: u64) -> Result<u64> {
    Ok(Schedule::new(job, total_steps, true)?.tiling.depth as u64)
}

/// Gets ready to take `total_steps` steps of `grid`.
pub(super) fn stepper<'a>(
    job: &'a Job,
    grid: &'a mut Storage,
    spare: &'a mut Storage,
    total_steps: u64,
    watch: Watch<'a>,
) -> Result<impl Stepper + use<'a>> {
    let is_watched = !matches!(watch, Watch::Nothing);
    let (schedule, tolerance) = (Schedule::new(job, total_steps, is_watched)?, watch.tolerance());
    let recorder = match watch {
        Watch::Cells { cells, into } => Some(Recorder::new(&schedule.tiling, cells, into)?),
        _ => None,
    };
    Ok(Passes { schedule, grid, spare, total_steps, tolerance, recorder })
}

struct Passes<'a> {
    schedule: Schedule<'a>,
    grid: &'a mut Storage,
    spare: &'a mut Storage,
    total_steps: u64,
    tolerance: Option<f64>,
    recorder: Option<Recorder<'a>>,
}

impl Stepper for Passes<'_> {
    fn depth(&self) -> u64 {
        self.schedule.tiling.depth as u64
    }

    fn steps_in_slice(&self) -> u64 {
        (FIRST_SLICE / self.schedule.tiling.step_cost).max(1)
    }

    fn advance(&mut self, steps: Range<u64>, exec: Executor) -> Result<Advanced> {
        let (schedule, job) = (&self.schedule, self.schedule.job);
        let inputs = job.inputs.columns();
        let mut workers = schedule.workers(steps.end - steps.start);
        let (mut taken, mut check) = (steps.start, None);
        while taken < steps.end {
            let mut count = self.depth().min(steps.end - taken);
            if self.tolerance.is_some() {
                count = count.min(next_check(taken) - taken);
            }
            let buffers = [&inputs[..], &[self.grid.columns()]].concat();
            let mut pass = Pass::new(&buffers, Target::new(self.spare), taken..taken + count);
            let exec = if taken == steps.start { exec } else { exec.unwatched() };
            taken += count;
            let tolerance = self.tolerance.filter(|_| is_checked(taken, self.total_steps));
            pass.change = tolerance.map(|_| 0.into());
            pass.recorder = self.recorder.as_ref();
            let tiles = 0..schedule.tiling.len();
            // SAFETY: the workers take each tile once.
            let run = |worker: &mut Worker, tile| unsafe { worker.run(&pass, tile) };
            if let Some(trap) = workers.run_polling(tiles, exec, run)? {
                return Ok(Advanced::Trapped { taken: taken - count, trap });
            }

            let change = pass.change.map(|bits| job.change_of(bits.into_inner()));
            self.grid.exchange(self.spare);
            if let Some((change, tolerance)) = change.zip(tolerance)
                && check.insert(Check::new(taken, change, tolerance)).ends_run
            {
                break;
            }
        }
        Ok(Advanced::Fully(check))
    }
}
