//! Shares lists out to the CPU's threads. The cuts follow from the kernel and the offsets alone, so
//! the result does too.

use std::ops::Range;

use crate::Result;
use crate::cpu::ColumnsMut;
use crate::exec::{Plan, Slicing, Workers};
use crate::ir::Constant;
use crate::loops::Job;
use crate::loops::cpu::programs::{Lanes, Programs};
use crate::loops::cpu::worker::Worker;
use crate::loops::stages::Trap;
use crate::memo::{id, memo};
use crate::spatial::lists::Csr;
use crate::storage::{Storage, host};

/// About how many nanoseconds a task takes: little against a slice, and much against a merge.
const TASK_COST: u64 = 400_000;

/// Tasks grow, so that the pairs fill no more than this many.
const MOST_TASKS: u64 = 1 << 20;

/// The most lists in a task, and the most tasks whose states wait to be merged.
const WINDOW: usize = 512;

enum Task {
    /// The whole lists of these targets.
    Lists(Range<usize>),
    /// A part of a long list.
    Part { target: usize, sources: Range<usize>, is_last: bool },
}

impl Task {
    /// How many targets have their results once this is done.
    fn outputs(&self) -> usize {
        match self {
            Self::Lists(targets) => targets.len(),
            Self::Part { is_last, .. } => usize::from(*is_last),
        }
    }
}

pub(super) fn plan<'a>(csr: &'a Csr, job: &'a Job, output: &'a mut Storage) -> Result<Plan<'a>> {
    let programs = memo(id(job.compiled), |_| Programs::new(&job.compiled.stages, Lanes::Both))?;
    let (lanes, tile_cost) =
        (programs.frame.lanes() as u64, programs.costs.tile.saturating_add(programs.costs.pair));
    let tiles = csr.pairs().div_ceil(lanes);
    let tasks =
        tasks(csr, ((TASK_COST / tile_cost).max(tiles / MOST_TASKS).max(4) * lanes) as usize)?;

    let ((mut unwritten, counts), mut merged) = (programs.output(output), None);
    let cost = tile_cost.saturating_mul(tiles + job.targets as u64 / lanes);
    let mut workers = Worker::for_call(programs, &job.inputs, job.skip_self, counts, cost);
    let slicing = Slicing { first: 4 * workers.size() as u64, least: workers.size() as u64 };
    Ok(Plan::tasks(job.device(), tasks.len() as u64, slicing, move |slice, _| {
        // Tasks go by target and then by source, so the first wave with a trap has the lowest.
        let mut waves = tasks[slice.start as usize..slice.end as usize].chunks(WINDOW);
        let run = |wave| run_wave(&mut workers, csr, wave, &mut unwritten, &mut merged);
        job.end_slice(waves.find_map(run))
    }))
}

/// Tasks of at most `pairs` pairs each, in the order of targets and then of sources.
fn tasks(csr: &Csr, pairs: usize) -> Result<Vec<Task>> {
    // A few offsets can give any number of lists. What the pairs add is bounded by `MOST_TASKS`.
    let expected = csr.lists() / WINDOW + (csr.pairs() / pairs as u64) as usize + 1;
    let (mut tasks, mut filled) = (host::with_capacity(expected)?, 0);
    for (target, list) in csr.lists_from(0) {
        filled += list.len();
        match tasks.last_mut() {
            Some(Task::Lists(targets)) if filled <= pairs && targets.len() < WINDOW => {
                targets.end += 1
            }
            _ if list.len() <= pairs => {
                tasks.push(Task::Lists(target..target + 1));
                filled = list.len();
            }
            _ => tasks.extend(list.clone().step_by(pairs).map(|start| {
                let end = list.end.min(start + pairs);
                Task::Part { target, sources: start..end, is_last: end == list.end }
            })),
        }
    }
    Ok(tasks)
}

/// Runs tasks on all threads, and then merges the parts of long lists in order. `merged` holds the
/// state of a list whose last part is yet to come.
fn run_wave(
    workers: &mut Workers<Worker>,
    csr: &Csr,
    tasks: &[Task],
    unwritten: &mut ColumnsMut,
    merged: &mut Option<Vec<Constant>>,
) -> Option<Trap> {
    let mut wave: Vec<_> =
        tasks.iter().map(|task| (task, unwritten.take(task.outputs()), Vec::new())).collect();
    let trap = workers.run(wave.iter_mut(), |worker, (task, output, state)| {
        let outcome = match task {
            Task::Lists(targets) => {
                let lists: Vec<_> = csr.lists_from(targets.start).take(targets.len()).collect();
                worker.reduce_lists(&lists).map(|states| worker.finish(&states, output))
            }
            Task::Part { target, sources, .. } => {
                worker.reduce_long(*target, sources.clone()).map(|part| *state = part)
            }
        };
        outcome.err()
    });
    if trap.is_some() {
        return trap;
    }
    for (task, mut output, mut state) in wave {
        let Task::Part { is_last, .. } = task else { continue };
        if let Some(earlier) = merged.take() {
            state = workers.first().merge(&earlier, &state);
        }
        if *is_last {
            workers.first().finish(&[state], &mut output);
        } else {
            *merged = Some(state);
        }
    }
    None
}
