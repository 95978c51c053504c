//! Runs a kernel over the lists, with a point in each lane.

use std::ops::Range;

use super::{Skipping, Sums};
use crate::Result;
use crate::cpu::{ColumnsMut, lanes_of};
use crate::exec::{Deadline, Executor, OVERDUE, Plan, Slicing};
use crate::loops::Job;
use crate::loops::cpu::programs::{Lanes, Programs};
use crate::loops::cpu::worker::Worker;
use crate::loops::stages::Trap;
use crate::memo::{id, memo};
use crate::spatial::tree::cpu::{Receiver, allocate, column, column_mut};
use crate::storage::{Storage, host};

/// A unit with an empty list takes about as long as this many records do.
const OVERHEAD: u64 = 8;

/// About how many nanoseconds the first slice takes. It is short because costs are only guesses.
const FIRST_SLICE_COST: u64 = 2_000_000;

/// A unit can pause after each stage of about this many records. It is a whole number of tiles, so
/// stages change no sum.
const STAGE: usize = 1024;

/// As many points of one receiver as fit in the lanes.
struct Unit<'a> {
    receiver: &'a Receiver,
    points: Range<usize>,
    /// The work of the units before it, in records.
    before: u64,
    /// The lanes whose own source was in the list.
    skipped: u64,
}

/// A unit that is under way.
struct Task<'a, 'u> {
    unit: &'u mut Unit<'a>,
    output: ColumnsMut<'u>,
    /// The range of its list that is next, and the records of that which are done.
    next: (usize, usize),
    paused: Option<Vec<u64>>,
    is_done: bool,
}

pub(super) fn sum(
    job: &Job,
    receivers: &[Receiver],
    skipping: Option<Skipping>,
    exec: Executor,
) -> Result<Sums> {
    let programs = memo(id(job.compiled), |_| Programs::new(&job.compiled.stages, Lanes::Targets))?;
    let (mut units, work) = units(receivers, programs.frame.lanes())?;
    let mut channels = Storage::allocate(job.device(), &[job.targets], job.compiled.output_bytes)?;
    let mut output = programs.output(&mut channels).0;
    let cost = work.saturating_mul(programs.costs.pair);
    let mut workers = Worker::for_call(programs, &job.inputs, false, &[], cost);
    let orders = skipping.map(|own| (column(own.target_order), column(own.source_places)));

    // Lists differ widely in length, so slices are measured in records.
    let (threads, mut waiting) = (workers.size(), &mut units[..]);
    let slicing =
        Slicing { first: threads as u64 * (FIRST_SLICE_COST / programs.costs.pair), least: 1 };
    exec.run(Plan::tasks(job.device(), work, slicing, |slice, exec| {
        let mut trap: Option<Trap> = None;
        let due = waiting.partition_point(|unit| unit.before < slice.end);
        let count = due.next_multiple_of(threads).min(waiting.len());
        let taken = waiting.split_off_mut(..count).unwrap_or_default();
        let mut tasks = host::with_capacity(taken.len())?;
        tasks.extend(taken.iter_mut().map(|unit| {
            let output = output.take(unit.points.len());
            Task { unit, output, next: (0, 0), paused: None, is_done: false }
        }));
        exec.run_pausing(OVERDUE, |deadline| {
            let found =
                workers.run(tasks.iter_mut(), |worker, task| task.run(worker, orders, deadline));
            trap = trap.into_iter().chain(found).min();
            tasks.retain(|task| !task.is_done);
            (!tasks.is_empty()).then_some(0.0)
        })?;
        // Slices go by point, so the first with a trap has the lowest.
        job.end_slice(trap)
    }))?;
    let is_skipped = orders.map(|(order, _)| skipped_targets(&units, order)).transpose()?;
    Ok(Sums { channels, is_skipped })
}

/// The units in the order of their points, and their work in records.
fn units(receivers: &[Receiver], lanes: usize) -> Result<(Vec<Unit<'_>>, u64)> {
    let count = receivers.iter().map(|receiver| receiver.points.len().div_ceil(lanes)).sum();
    let (mut units, mut before) = (host::with_capacity(count)?, 0);
    for receiver in receivers {
        for first in receiver.points.clone().step_by(lanes) {
            let points = first..receiver.points.end.min(first + lanes);
            units.push(Unit { receiver, points, before, skipped: 0 });
            before += receiver.records + OVERHEAD;
        }
    }
    Ok((units, before))
}

impl Task<'_, '_> {
    /// Goes on until it is done or the `deadline` has passed. `orders` are the targets' order and the sources' places, if own sources are skipped.
    fn run(
        &mut self,
        worker: &mut Worker,
        orders: Option<(&[u32], &[u32])>,
        deadline: Deadline,
    ) -> Option<Trap> {
        if deadline.has_passed() {
            return None;
        }
        let (points, ranges) = (self.unit.points.clone(), &self.unit.receiver.ranges);
        // The record that each lane leaves out, by record. A proxy has none, and nor has a target
        // whose index no source has.
        let mut own = Vec::new();
        if let Some((order, places)) = orders {
            let indices = order.get(points.clone()).unwrap_or_default().iter().enumerate();
            own.extend(indices.filter_map(|(lane, &index)| {
                places.get(index as usize).map(|&place| (place as usize, lane))
            }));
            own.sort_unstable();
        }
        let skipped = |records: Range<usize>| {
            let later = own[own.partition_point(|&(record, _)| record < records.start)..].iter();
            let within = later.take_while(|(record, _)| *record < records.end);
            within.fold(0, |lanes, (_, lane)| lanes | 1 << lane)
        };
        worker.resume(self.paused.take().as_deref());
        while self.next.0 < ranges.len() {
            let trap =
                worker.reduce_targets(points.clone(), stage(ranges, &mut self.next), skipped);
            if trap.is_some() {
                self.is_done = true;
                return trap;
            } else if deadline.has_passed() {
                self.paused = Some(worker.pause());
                return None;
            }
        }
        self.unit.skipped = ranges.iter().fold(0, |lanes, range| lanes | skipped(range.clone()));
        worker.finish_targets(points.len(), &mut self.output);
        self.is_done = true;
        None
    }
}

/// The parts of `ranges` that make up the stage at `next`, which moves past each as it is taken.
fn stage(ranges: &[Range<usize>], next: &mut (usize, usize)) -> impl Iterator<Item = Range<usize>> {
    let mut records = 0;
    std::iter::from_fn(move || {
        let (number, done) = *next;
        let range = ranges.get(number).filter(|_| records < STAGE)?;
        let part = range.start + done..range.end.min(range.start + done + STAGE);
        *next = if part.end == range.end { (number + 1, 0) } else { (number, done + STAGE) };
        records += part.len();
        Some(part)
    })
}

/// A `bool` for each target, by index.
fn skipped_targets(units: &[Unit], order: &[u32]) -> Result<Storage> {
    let mut is_skipped = allocate::<u8>(order.len())?;
    let by_index = column_mut::<u8>(&mut is_skipped);
    by_index.fill(0);
    for unit in units {
        let first = unit.points.start;
        lanes_of(unit.skipped).for_each(|lane| by_index[order[first + lane] as usize] = 1);
    }
    Ok(is_skipped)
}
