//! Builds cell lists on the host, and loops over them with a target in each lane, or lists what they hold.

use std::mem;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use super::locate::Locator;
use super::{Lister, Naming};
use crate::Result;
use crate::cpu::{Machine, Program, Slot, first_lanes};
use crate::exec::{Executor, Plan, Slicing, Workers};
use crate::loops::Job;
use crate::loops::cpu::programs::{Lanes, Programs};
use crate::loops::cpu::worker::Worker;
use crate::loops::stages::Trap;
use crate::memo::{id, memo};
use crate::spatial::cells::{Grid, HostCellList, Site};
use crate::spatial::neighbours::Orders;
use crate::storage::{Storage, host};

/// The lists of a block are kept from counting to filling if they are no longer than this, on average.
const LONGEST_KEPT: usize = 256;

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
    ) -> Result<Vec<Site>> {
        let ((locator, program), len) = (&self.locators[side], [job.targets, job.sources][side]);
        let (mut positions, fault) = (host::with_capacity(len)?, self.located[4]);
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
            let position = |lane| {
                let number = |k: usize| machine.get(self.located[k], lane).as_float();
                ([0, 1, 2].map(number), number(3))
            };
            positions.extend((0..count).map(position));
        }
        Ok(positions)
    }
}

/// The items of a job, located and sorted.
struct Cells {
    programs: &'static Programs,
    targets: Vec<Site>,
    sources: HostCellList,
    skip_self: bool,
}

impl Cells {
    fn new(job: &Job, grid: Grid, exec: Executor) -> Result<Self> {
        let locating = memo(id(job.compiled), |_| Locating::new(job))?;
        let programs = &locating.programs;
        let mut workers = Worker::for_call(programs, &job.inputs, false, &[], 0);
        let mut locate = |side| locating.locate(&mut workers.first().machine, job, side, exec);
        let (targets, sources) = (locate(0)?, HostCellList::new(grid, locate(1)?, exec)?);
        Ok(Self { programs, targets, sources, skip_self: job.skip_self })
    }

    /// The index of each source that may count for a `target`.
    fn near(&self, target: usize) -> impl Iterator<Item = u32> {
        let sources =
            self.sources.near(self.targets[target]).map(|place| self.sources.index_at(place));
        sources.filter(move |&source| !self.skip_self || source as usize != target)
    }

    /// Adds the list of a `target` to `names`, and gives its length.
    fn find(
        &self,
        worker: &mut Worker,
        (target, naming): (usize, Naming),
        names: &mut Vec<u32>,
    ) -> usize {
        let start = names.len();
        if naming == Naming::Place {
            self.sources.near(self.targets[target]).for_each(|place| names.push(place));
        } else {
            self.near(target).for_each(|index| names.push(index));
            let len = worker.keep_counting(target, &mut names[start..]);
            names.truncate(start + len);
        }
        names.len() - start
    }
}

/// Sorts the sources, and then runs the loop.
pub(super) fn run(job: &Job, grid: Grid, output: &mut Storage, exec: Executor) -> Result<()> {
    let cells = Cells::new(job, grid, exec)?;
    let list = |target| (target, cells.near(target).map(|source| (source as usize, true)));
    reduce_blocks(job, cells.programs, output, exec, |worker, block| {
        worker.reduce_lanes(block.map(list).collect(), None)
    })
}

/// Fills `output` by `reduce`, which leaves the state of each of a block's targets in its lane.
pub(super) fn reduce_blocks(
    job: &Job,
    programs: &Programs,
    output: &mut Storage,
    exec: Executor,
    reduce: impl Fn(&mut Worker, Range<usize>) -> Option<Trap> + Sync,
) -> Result<()> {
    let ((mut items, counts), lanes) = (programs.output(output), programs.frame.lanes());
    let len = job.targets;
    let blocks = (0..len).step_by(lanes).map(|first| (first, items.take(lanes)));
    in_blocks(job, workers(job, programs, counts), blocks, exec, |worker, (first, mut items)| {
        let block = first..len.min(first + lanes);
        let trap = reduce(worker, block.clone());
        worker.finish_targets(block.len(), &mut items);
        trap
    })
}

fn workers<'a>(
    job: &'a Job,
    programs: &'a Programs,
    counts: &'a [AtomicU64],
) -> Workers<'a, Worker<'a>> {
    Worker::for_call(programs, &job.inputs, job.skip_self, counts, TARGET_COST * job.targets as u64)
}

/// Shares out `blocks` of targets, in slices.
fn in_blocks<'a, T: Send>(
    job: &Job,
    mut workers: Workers<'a, Worker<'a>>,
    mut blocks: impl ExactSizeIterator<Item = T> + Send,
    exec: Executor,
    work: impl Fn(&mut Worker<'a>, T) -> Option<Trap> + Sync,
) -> Result<()> {
    let slicing = Slicing { first: 0, least: workers.size() as u64 };
    exec.run(Plan::tasks(job.device(), blocks.len() as u64, slicing, |slice, exec| {
        let tasks = blocks.by_ref().take((slice.end - slice.start) as usize);
        // Slices go by target, so the first with a trap has the lowest.
        job.end_slice(workers.run_polling(tasks, exec, &work)?)
    }))
}

/// The CPU's [`Lister`].
pub(super) struct Listing<'a> {
    job: &'a Job<'a>,
    cells: Cells,
    naming: Naming,
    /// For each block of targets, what counting found, unless that was too much.
    kept: Vec<Option<Found>>,
}

/// Some lists in a row, and the length of each.
#[derive(Clone, Default)]
struct Found {
    names: Vec<u32>,
    lens: Vec<usize>,
}

impl<'a> Listing<'a> {
    pub(super) fn new(job: &'a Job, grid: Grid, naming: Naming, exec: Executor) -> Result<Self> {
        Ok(Self { job, cells: Cells::new(job, grid, exec)?, naming, kept: Vec::new() })
    }
}

impl Lister for Listing<'_> {
    fn count(&mut self, cursors: &mut Storage, exec: Executor) -> Result<()> {
        let &mut Self { job, ref cells, naming, .. } = self;
        let lanes = cells.programs.frame.lanes();
        let mut kept = vec![None; job.targets.div_ceil(lanes)];
        let blocks = cursors.host_column_mut::<u64>(0).chunks_mut(lanes).zip(&mut kept).enumerate();
        in_blocks(
            job,
            workers(job, cells.programs, &[]),
            blocks,
            exec,
            |worker, (block, (cursors, kept))| {
                let (mut found, mut is_whole) = (Found::default(), true);
                for (target, cursor) in (block * lanes..).zip(cursors) {
                    let len = cells.find(worker, (target, naming), &mut found.names);
                    *cursor += len as u64;
                    found.lens.push(len);
                    if found.names.len() > lanes * LONGEST_KEPT {
                        (found, is_whole) = Default::default();
                    }
                }
                *kept = is_whole.then_some(found);
                None
            },
        )?;
        self.kept = kept;
        Ok(())
    }

    fn fill(&mut self, cursors: &mut Storage, names: &mut Storage, exec: Executor) -> Result<()> {
        let kept = mem::take(&mut self.kept);
        let &mut Self { job, ref cells, naming, .. } = self;
        let (lanes, mut rest, mut taken) =
            (cells.programs.frame.lanes(), names.host_column_mut::<u32>(0), 0);
        let blocks = cursors.host_column_mut::<u64>(0).chunks_mut(lanes).zip(kept).enumerate();
        let blocks = blocks.map(|(block, (cursors, kept))| {
            let start = mem::replace(&mut taken, cursors[cursors.len() - 1] as usize);
            (block, cursors, kept, start, rest.split_off_mut(..taken - start).unwrap_or_default())
        });
        in_blocks(
            job,
            workers(job, cells.programs, &[]),
            blocks,
            exec,
            |worker, (block, cursors, kept, start, room)| {
                let (mut again, mut read) = (Vec::new(), 0);
                for (lane, cursor) in cursors.iter_mut().enumerate() {
                    let list = if let Some(Found { names, lens }) = &kept {
                        read += lens[lane];
                        &names[read - lens[lane]..read]
                    } else {
                        again.clear();
                        cells.find(worker, (block * lanes + lane, naming), &mut again);
                        &again
                    };
                    *cursor -= list.len() as u64;
                    room[*cursor as usize - start..][..list.len()].copy_from_slice(list);
                }
                None
            },
        )
    }

    fn into_orders(self: Box<Self>) -> Result<Orders> {
        let mut sources =
            Storage::allocate(self.job.device(), &[self.job.sources], size_of::<u32>())?;
        sources.store(|place| self.cells.sources.index_at(place as u32))?;
        Ok(Orders { targets: None, sources })
    }
}
