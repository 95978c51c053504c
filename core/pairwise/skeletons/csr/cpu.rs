//! Shares lists out to the CPU's threads. The cuts follow from the kernel and the offsets alone, so
//! the result does too.

use std::ops::Range;

use super::Cuts;
use super::worker::Worker;
use crate::Result;
use crate::cpu::{PlanesMut, Team};
use crate::ir::Constant;
use crate::pace::{self, Pacer};
use crate::pairwise::cpu::plan::{Lanes, Plan};
use crate::pairwise::job::Job;
use crate::pairwise::stages::Trap;
use crate::pairwise::tally::Counts;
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

pub(super) fn run(cuts: &Cuts, job: Job, output: &mut Storage) -> Result<Option<Trap>> {
    let Job { compiled, inputs, targets, skip_self, progress, .. } = job;
    let plan = compiled.lists.plan.get_or_init(|| Plan::new(&compiled.stages, Lanes::Both));
    let plan = plan.as_ref().map_err(Clone::clone)?;
    let (lanes, tile_cost) =
        (plan.frame.lanes() as u64, plan.costs.tile.saturating_add(plan.costs.pair));
    let tiles = cuts.pairs().div_ceil(lanes);
    let tasks =
        tasks(cuts, ((TASK_COST / tile_cost).max(tiles / MOST_TASKS).max(4) * lanes) as usize)?;

    let bins = if compiled.stages.reduction.is_histogram { output.len() } else { 0 };
    let counts = Counts::new(bins)?;
    let (buffers, plane_stride) = (inputs.planes(), output.plane_stride());
    let bytes = output.host_mut().unwrap_or_default();
    let mut unwritten = plan.output(bytes, targets, plane_stride);

    let hire = || Worker::new(plan, &inputs.scalars, &buffers, skip_self, counts.tally());
    let cost = tile_cost.saturating_mul(tiles + targets as u64 / lanes);
    let mut team = Team::new(cost, plan.frame.bytes(), &hire);
    let threads = team.size() as u64;
    let mut pacer = Pacer::new(tasks.len() as u64, 4 * threads, threads, progress);
    let (mut trap, mut merged) = (None, None);
    pacer.run_until_break(tasks.len() as u64, |slice| {
        // Tasks go by target and then by source, so the first wave with a trap has the lowest.
        trap = (tasks[slice.start as usize..slice.end as usize].chunks(WINDOW))
            .find_map(|wave| run_wave(&mut team, cuts, wave, &mut unwritten, &mut merged));
        Ok(pace::break_if(trap.is_some()))
    })?;
    drop(team);
    counts.write(bytes);
    pacer.finish_unless(trap)
}

/// Tasks of at most `pairs` pairs each, in the order of targets and then of sources.
fn tasks(cuts: &Cuts, pairs: usize) -> Result<Vec<Task>> {
    // A few offsets can give any number of lists. What the pairs add is bounded by `MOST_TASKS`.
    let expected = cuts.lists() / WINDOW + (cuts.pairs() / pairs as u64) as usize + 1;
    let (mut tasks, mut filled) = (host::with_capacity(expected)?, 0);
    for (target, list) in cuts.lists_from(0) {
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
    team: &mut Team<Worker>,
    cuts: &Cuts,
    tasks: &[Task],
    unwritten: &mut PlanesMut,
    merged: &mut Option<Vec<Constant>>,
) -> Option<Trap> {
    let mut wave: Vec<_> =
        tasks.iter().map(|task| (task, unwritten.take(task.outputs()), Vec::new())).collect();
    let trap = team.run(wave.iter_mut(), |worker, (task, output, state)| {
        let outcome = match task {
            Task::Lists(targets) => {
                let lists: Vec<_> = cuts.lists_from(targets.start).take(targets.len()).collect();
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
            state = team.first().merge(&earlier, &state);
        }
        if *is_last {
            team.first().finish(&[state], &mut output);
        } else {
            *merged = Some(state);
        }
    }
    None
}
