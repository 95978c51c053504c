//! Runs a pairwise kernel on the CPU.
//!
//! The pairs are cut into *units*: a block of targets with a chunk of sources. Any thread may reduce
//! any unit, and a block's units are then merged in order. The cuts follow from the kernel and the
//! sizes alone, so the result does too.

pub(super) mod grid;
pub(super) mod plan;
#[cfg(test)]
mod tests;
pub(super) mod worker;

use std::ops::Range;

use self::grid::Grid;
use self::plan::{Lanes, Plan};
use self::worker::Worker;
use super::stages::{Stages, Trap};
use super::tally::Counts;
use crate::cpu::{Planes, PlanesMut, Team};
use crate::ir::Constant;
use crate::pace::{self, Beat, Pacer, Progress, Pulse};
use crate::{Error, ErrorKind, Result};

/// The most memory for the states of units that wait to be merged, unless each thread needs more.
const WAITING_BYTES: usize = 16 << 20;

/// About how many nanoseconds of work make it worth taking a task from the shared queue.
const TASK_COST: u64 = 50_000;

/// About how many nanoseconds the first slice takes. It is short because costs are only guesses.
const FIRST_SLICE_COST: u64 = 2_000_000;

/// One call.
pub(super) struct Job<'a> {
    /// At least 1.
    pub(super) targets: usize,
    /// At least 1.
    pub(super) sources: usize,
    pub(super) skip_self: bool,
    pub(super) arguments: &'a [Constant],
    pub(super) buffers: &'a [Planes<'a>],
    /// The results of the reduction's `finish`, as packed planes.
    pub(super) output: &'a mut [u8],
    pub(super) output_plane_stride: usize,
    /// Where a histogram is counted.
    pub(super) counts: &'a Counts,
}

/// A kernel's stages, compiled for each side that the lanes can be.
#[derive(Debug)]
pub(super) struct Programs {
    target_lanes: Plan,
    source_lanes: Plan,
}

impl Programs {
    pub(super) fn new(stages: &Stages) -> Result<Self> {
        Ok(Self {
            target_lanes: Plan::new(stages, Lanes::Targets)?,
            source_lanes: Plan::new(stages, Lanes::Sources)?,
        })
    }

    /// Fills the job's output, or gives the lowest pair that trapped.
    pub(super) fn run(&self, job: Job, progress: Option<Progress>) -> Result<Option<Trap>> {
        let Job { targets, sources, skip_self, arguments, buffers, output, .. } = job;
        let [by_target, by_source] = [&self.target_lanes, &self.source_lanes]
            .map(|plan| (plan, Grid::new(plan, targets, sources, skip_self)));
        let (plan, grid) =
            if by_source.1.cost() < by_target.1.cost() { by_source } else { by_target };
        let units = (grid.blocks as u64).checked_mul(grid.chunks as u64).ok_or_else(|| {
            let message = format!("{targets} targets with {sources} sources are too many pairs");
            Error::new(ErrorKind::OutOfMemory, message)
        })?;

        let hire = || Worker::new(plan, grid, arguments, buffers, job.counts.tally());
        let mut call = Call {
            grid,
            team: Team::new(grid.cost(), plan.frame.bytes(), &hire),
            output: plan.output(output, targets, job.output_plane_stride),
            record_size: plan.state.iter().map(|slot| slot.size()).sum::<usize>().max(1),
            records: Vec::new(),
            trap: None,
        };
        let threads = call.team.size() as u64;
        let first = threads * (FIRST_SLICE_COST / grid.unit_cost);
        let pulse = Pulse::new(progress);
        let mut pacer = Pacer::new(units, first, threads, pulse.progress());
        pacer.run_until_break(units, |slice| {
            if grid.chunks == 1 {
                call.whole_blocks(slice.clone(), &|| pulse.beat())?
            } else {
                call.chunks(slice.clone(), &|| pulse.beat())?
            }
            // A later chunk of the same block may yet trap for a lower target.
            let is_lowest = |trap: Trap| trap.target as usize / grid.block < grid.unit(slice.end).0;
            Ok(pace::break_if(call.trap.is_some_and(is_lowest)))
        })?;
        pacer.finish_unless(call.trap)
    }
}

/// A call in progress.
struct Call<'a, 'team> {
    grid: Grid,
    team: Team<'team, Worker<'a>>,
    /// The items that are not yet written.
    output: PlanesMut<'a>,
    /// The number of `u64` in a saved state.
    record_size: usize,
    records: Vec<u64>,
    trap: Option<Trap>,
}

impl Call<'_, '_> {
    /// Runs units that each have all the sources, and so can finish their own targets.
    fn whole_blocks(&mut self, units: Range<u64>, beat: Beat) -> Result<()> {
        let (grid, end) = (self.grid, units.end as usize);
        let batch = (TASK_COST / grid.unit_cost).max(1) as usize;
        let tasks = (units.start as usize..end).step_by(batch).map(|first| {
            let blocks = first..end.min(first + batch);
            (self.output.take(blocks.len() * grid.block), blocks)
        });
        self.trap = self.team.run_beating(tasks, beat, |worker, (mut output, mut blocks)| {
            blocks.find_map(|block| {
                let trap = worker.reduce(block, 0);
                if trap.is_none() {
                    worker.finish(block, &mut output);
                }
                trap
            })
        })?;
        Ok(())
    }

    /// Runs units in waves. After each, the calling thread merges their states in order.
    fn chunks(&mut self, units: Range<u64>, beat: Beat) -> Result<()> {
        let (grid, size) = (self.grid, self.record_size);
        let wave = (WAITING_BYTES / (8 * size)).max(self.team.size());
        for first in units.clone().step_by(wave) {
            let count = (units.end - first).min(wave as u64) as usize;
            self.records.resize(count * size, 0);
            let tasks = self.records.chunks_exact_mut(size).enumerate();
            let trap = self.team.run_beating(tasks, beat, |worker, (k, record)| {
                let (block, chunk) = grid.unit(first + k as u64);
                let trap = worker.reduce(block, chunk);
                worker.save(record);
                trap
            })?;
            self.trap = self.trap.into_iter().chain(trap).min();
            if self.trap.is_some() {
                continue;
            }
            let worker = self.team.first();
            for (unit, record) in (first..).zip(self.records.chunks_exact(size)) {
                let (block, chunk) = grid.unit(unit);
                worker.gather(block, chunk, record, &mut self.output);
            }
        }
        Ok(())
    }
}
