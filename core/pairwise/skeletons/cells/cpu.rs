//! Builds cell lists on the host, and loops over them with a target in each lane.

use super::locate::Locator;
use crate::Result;
use crate::cpu::{Machine, Program, Slot, first_lanes};
use crate::exec::{Executor, Plan, Slicing};
use crate::loops::Job;
use crate::loops::cpu::programs::{Lanes, Programs};
use crate::loops::cpu::worker::Worker;
use crate::memo::{id, memo};
use crate::spatial::cells::{Grid, HostCellList};
use crate::storage::{Storage, host};

/// About how many nanoseconds it takes to find a target's sources, when they are few.
const TARGET_COST: u64 = 2000;

/// How many blocks of items are located between two polls.
const BLOCKS_TO_A_POLL: usize = 1024;

/// A kernel's stages, with both a target and a source in each lane, and its locators on their frame.
struct Locating {
    programs: Programs,
    locators: [(Locator, Program); 2],
    /// What a locator gives.
    located: Vec<Slot>,
}

impl Locating {
    fn new(job: &Job) -> Result<Self> {
        let mut programs = Programs::new(&job.compiled.stages, Lanes::Both)?;
        let locators = Locator::of_sides(job)?;
        let function = &locators[0].function;
        let located = programs.frame.varying_like(function, &function.results);
        let parameters = [&[programs.target_index], &programs.arguments[..]].concat();
        let [targets, sources] = locators.map(|locator| {
            let program = programs.frame.compile(&locator.function, &parameters, &located);
            program.map(|program| (locator, program))
        });
        Ok(Self { programs, locators: [targets?, sources?], located })
    }

    /// The position of each item of a side.
    fn locate(
        &self,
        machine: &mut Machine,
        job: &Job,
        side: usize,
        exec: Executor,
    ) -> Result<Vec<[f64; 3]>> {
        let ((locator, program), len) = (&self.locators[side], [job.targets, job.sources][side]);
        let (mut positions, fault) = (host::with_capacity(len)?, self.located[3]);
        let lanes = self.programs.frame.lanes();
        for first in (0..len).step_by(lanes) {
            if first.is_multiple_of(BLOCKS_TO_A_POLL * lanes) {
                exec.poll()?;
            }
            let count = lanes.min(len - first);
            machine.set_indices(self.programs.target_index, first);
            machine.run(program, first_lanes(count));
            if let Some((lane, fault)) = machine.first_nonzero(fault, first_lanes(count)) {
                return Err(locator.error(job, first + lane, fault));
            }
            let position = |lane| [0, 1, 2].map(|k| machine.get(self.located[k], lane).as_float());
            positions.extend((0..count).map(position));
        }
        Ok(positions)
    }
}

/// Sorts the sources, and then runs the loop.
pub(super) fn run(job: &Job, grid: Grid, output: &mut Storage, exec: Executor) -> Result<()> {
    let locating = memo(id(job.compiled), |_| Locating::new(job))?;
    let (programs, lanes) = (&locating.programs, locating.programs.frame.lanes());
    let (mut items, counts) = programs.output(output);
    let cost = TARGET_COST * job.targets as u64;
    let mut workers = Worker::for_call(programs, &job.inputs, job.skip_self, counts, cost);
    let mut locate = |side| locating.locate(&mut workers.first().machine, job, side, exec);
    let (targets, cells) = (locate(0)?, HostCellList::new(grid, locate(1)?, exec)?);
    let (len, skip_self) = (job.targets, job.skip_self);
    let list = |target: usize| {
        let sources = cells.near(targets[target]).map(|source| source as usize);
        let others = sources.filter(move |&source| !skip_self || source != target);
        (target, others.map(|source| (source, true)))
    };
    let slicing = Slicing { first: 0, least: workers.size() as u64 };
    exec.run(Plan::tasks(job.device(), len.div_ceil(lanes) as u64, slicing, |slice, exec| {
        let tasks = (slice.start as usize..slice.end as usize)
            .map(|block| (block * lanes, items.take(lanes)));
        let trap = workers.run_polling(tasks, exec, |worker, (first, mut items)| {
            let block = first..len.min(first + lanes);
            let trap = worker.reduce_lanes(block.clone().map(list).collect());
            worker.finish_targets(block.len(), &mut items);
            trap
        })?;
        // Slices go by target, so the first with a trap has the lowest.
        job.end_slice(trap)
    }))
}
