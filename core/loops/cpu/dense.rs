//! The loop over all pairs on the CPU.
//!
//! The pairs are cut into *units*: a block of targets with a chunk of sources. Any thread may reduce
//! any unit, and a block's units are then merged in order. The cuts follow from the kernel and the
//! sizes alone, so the result does too.

use std::ops::{ControlFlow, Range};

use super::programs::{Lanes, Programs};
use super::units::Units;
use super::worker::Worker;
use crate::cpu::ColumnsMut;
use crate::exec::{Executor, Plan, Slicing, Workers};
use crate::loops::OnTrap;
use crate::loops::stages::{Stages, Trap};
use crate::storage::Storage;
use crate::view::Inputs;
use crate::{Error, ErrorKind, Result};

/// The most memory for the states of units that wait to be merged, unless each thread needs more.
const WAITING_BYTES: usize = 16 << 20;

/// About how many nanoseconds of work make it worth taking a task from the shared queue.
const TASK_COST: u64 = 50_000;

/// About how many nanoseconds the first slice takes. It is short because costs are only guesses.
const FIRST_SLICE_COST: u64 = 2_000_000;

/// A kernel's stages, compiled for each side that the lanes can be.
pub(crate) struct Choices(pub(super) [Programs; 2]);

impl Choices {
    pub(crate) fn new(stages: &Stages) -> Result<Self> {
        Ok(Self([Programs::new(stages, Lanes::Targets)?, Programs::new(stages, Lanes::Sources)?]))
    }

    pub(crate) fn plan<'a>(
        &'a self,
        inputs: &'a Inputs,
        [targets, sources]: [usize; 2],
        skip_self: bool,
        output: &'a mut Storage,
        on_trap: OnTrap<'a>,
    ) -> Result<Plan<'a>> {
        let cut = |programs| (programs, Units::new(programs, targets, sources));
        let [by_target, by_source] = self.0.each_ref().map(cut);
        let (programs, grid) =
            if by_source.1.cost() < by_target.1.cost() { by_source } else { by_target };
        let units = (grid.blocks as u64).checked_mul(grid.chunks as u64).ok_or_else(|| {
            let message = format!("{targets} targets with {sources} sources are too many pairs");
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        let (output, counts) = programs.output(output);
        let workers = Worker::for_call(programs, inputs, skip_self, counts, grid.cost());
        let (threads, record_size) = (workers.size() as u64, programs.record_size().max(1));
        let mut call = Call { grid, workers, output, record_size, records: Vec::new(), trap: None };
        let slicing =
            Slicing { first: threads * (FIRST_SLICE_COST / grid.unit_cost), least: threads };
        Ok(Plan::tasks(inputs.device(), units, slicing, move |slice, exec| {
            let next_block = grid.unit(slice.end).0;
            let run = if grid.chunks == 1 { Call::whole_blocks } else { Call::chunks };
            run(&mut call, slice, exec)?;
            // A later chunk of the same block may yet trap for a lower target.
            let lowest = call.trap.filter(|trap| trap.target as usize / grid.block < next_block);
            lowest.map_or(Ok(ControlFlow::Continue(())), |trap| Err(on_trap(trap)))
        }))
    }
}

/// A call in progress.
struct Call<'a> {
    grid: Units,
    workers: Workers<'a, Worker<'a>>,
    /// The items that are not yet written.
    output: ColumnsMut<'a>,
    /// The number of `u64` in a saved state.
    record_size: usize,
    records: Vec<u64>,
    trap: Option<Trap>,
}

impl Call<'_> {
    /// Runs units that each have all the sources, and so can finish their own targets.
    fn whole_blocks(&mut self, units: Range<u64>, exec: Executor) -> Result<()> {
        let (grid, end) = (self.grid, units.end as usize);
        let batch = (TASK_COST / grid.unit_cost).max(1) as usize;
        let tasks = (units.start as usize..end).step_by(batch).map(|first| {
            let blocks = first..end.min(first + batch);
            (self.output.take(blocks.len() * grid.block), blocks)
        });
        self.trap = self.workers.run_polling(tasks, exec, |worker, (mut output, mut blocks)| {
            blocks.find_map(|block| {
                let trap = worker.reduce(&grid, block, 0);
                if trap.is_none() {
                    worker.finish_targets(grid.targets_of(block).len(), &mut output);
                }
                trap
            })
        })?;
        Ok(())
    }

    /// Runs units in waves. After each, the calling thread merges their states in order.
    fn chunks(&mut self, units: Range<u64>, exec: Executor) -> Result<()> {
        let (grid, size) = (self.grid, self.record_size);
        let wave = (WAITING_BYTES / (8 * size)).max(self.workers.size());
        for first in units.clone().step_by(wave) {
            let count = (units.end - first).min(wave as u64) as usize;
            self.records.resize(count * size, 0);
            let tasks = self.records.chunks_exact_mut(size).enumerate();
            let trap = self.workers.run_polling(tasks, exec, |worker, (k, record)| {
                let (block, chunk) = grid.unit(first + k as u64);
                let trap = worker.reduce(&grid, block, chunk);
                worker.save(record);
                trap
            })?;
            self.trap = self.trap.into_iter().chain(trap).min();
            if self.trap.is_some() {
                continue;
            }
            let worker = self.workers.first();
            for (unit, record) in (first..).zip(self.records.chunks_exact(size)) {
                worker.gather(&grid, unit, record, &mut self.output);
            }
        }
        Ok(())
    }
}
