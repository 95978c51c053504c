//! Runs an elementwise kernel on the CPU.
//!
//! Each task borrows its own stretch of the output. In an update, the program takes the old item as
//! parameters, which the task fills from that stretch, so nothing that is written is ever shared.

use std::ops::{ControlFlow, Range};

use super::compiled::{Compiled, axes};
use super::op::Job;
use super::places::{Places, Stretch};
use crate::Result;
use crate::cpu::{Frame, LANES, Machine, Program, Slot, first_lanes};
use crate::element::Column;
use crate::exec::{Executor, Plan, Slicing, Workers};
use crate::ir::passes::{self, Dependence};
use crate::ir::{Constant, Value};
use crate::memo::{id, memo};
use crate::storage::Storage;
use crate::view::Region;

/// About how many nanoseconds of work make it worth taking a task from the shared queue.
const TASK_COST: u64 = 50_000;

/// The tasks for each thread in the first slice. It is short because costs are only guesses.
const FIRST_SLICE_TASKS: u64 = 40;

/// About how many nanoseconds it takes to move one scalar of all lanes to or from the output.
const MOVE_COST: u64 = 20;

/// How much of a batch each thread fills. It should still be in cache when it is read.
const BATCH_BYTES: usize = 512 << 10;

/// A kernel's programs, and their slots.
struct Programs {
    frame: Frame,
    /// `(arguments) -> what is the same for all items`.
    uniform: Program,
    /// `(that, index, old) -> (new, trap)`.
    item: Program,
    arguments: Vec<Slot>,
    index: Slot,
    /// The columns of the output that are read or written, in order.
    columns: Vec<Column>,
    /// Each with the number of its column among those.
    old: Vec<(usize, Slot)>,
    new: Vec<(usize, Slot)>,
    trap: Option<Slot>,
    /// About how many nanoseconds one run of all lanes takes.
    cost: u64,
}

impl Programs {
    fn new(compiled: &Compiled) -> Result<Self> {
        let (whole, mut frame) = (&compiled.function, Frame::new());
        let values =
            |scalars: &[(Column, Value)]| scalars.iter().map(|each| each.1).collect::<Vec<_>>();
        let (index, arguments) =
            whole.parameters[..whole.parameters.len() - compiled.old.len()].split_at(1);
        let results = [&values(&compiled.new), compiled.trap.as_slice()].concat();
        let dependence = Dependence::of_values(whole, &axes(whole, arguments.len()));
        let cut = passes::frontier(whole, &dependence, &results, |axes| axes == 0);
        let mut hoisted: Vec<_> = cut.iter().filter(|cut| cut.1 == 0).map(|cut| cut.0).collect();
        hoisted.sort();
        hoisted.dedup();

        let item = |old: &[(Column, Value)]| {
            passes::slice(whole, &[&hoisted, index, &values(old)].concat(), &results)
        };
        let with_all = item(&compiled.old);
        let (uses, parameters) = (with_all.use_counts(), &with_all.parameters[hoisted.len() + 1..]);
        let is_read = |parameter: &Value| uses[parameter.index()] > 0;
        let old = compiled.old.iter().zip(parameters).filter(|old| is_read(old.1));
        let old: Vec<_> = old.map(|(&old, _)| old).collect();

        let mut columns: Vec<_> = old.iter().chain(&compiled.new).map(|each| each.0).collect();
        columns.sort_by_key(|column| column.offset);
        columns.dedup();
        let [argument_slots, hoisted_slots] =
            [arguments, &hoisted].map(|values| frame.uniform_like(whole, values));
        let [old_slots, new_slots] = [&old, &compiled.new].map(|scalars| {
            let number =
                |column: &Column| columns.partition_point(|other| other.offset < column.offset);
            let slots =
                scalars.iter().map(|(column, _)| (number(column), frame.varying(column.scalar)));
            slots.collect::<Vec<_>>()
        });
        let index_slot = frame.varying(whole.scalar(index[0]));
        let trap = compiled.trap.map(|trap| frame.varying(whole.scalar(trap)));

        let uniform = passes::branch(&passes::slice(whole, arguments, &hoisted));
        let uniform = frame.compile(&uniform, &argument_slots, &hoisted_slots)?;
        let parameters = hoisted_slots.into_iter().chain([index_slot]);
        let item = frame.compile(
            &passes::branch(&item(&old)),
            &parameters.chain(old_slots.iter().map(|old| old.1)).collect::<Vec<_>>(),
            &new_slots.iter().map(|new| new.1).chain(trap).collect::<Vec<_>>(),
        )?;
        let moves = (old_slots.len() + new_slots.len()) as u64;
        Ok(Self {
            cost: item.cost().saturating_add(MOVE_COST * moves),
            frame,
            uniform,
            item,
            arguments: argument_slots,
            index: index_slot,
            columns,
            old: old_slots,
            new: new_slots,
            trap,
        })
    }
}

/// The workers of a job that has at least one item.
struct Runner<'a> {
    job: &'a Job<'a>,
    programs: &'a Programs,
    workers: Workers<'a, Worker<'a>>,
    /// The items of a task.
    task_len: usize,
}

impl<'a> Runner<'a> {
    fn new(job: &'a Job) -> Result<Self> {
        let (compiled, inputs) = (job.compiled, &job.inputs);
        let programs = memo(id(compiled), |_| Programs::new(compiled))?;
        let lanes = programs.frame.lanes();
        let cost = programs.cost.saturating_mul(job.len().div_ceil(lanes) as u64);
        let workers = Workers::new(cost, programs.frame.bytes(), move || {
            let mut machine = Machine::new(&programs.frame, &inputs.columns());
            machine.set_all(&programs.arguments, &inputs.scalars);
            machine.run(&programs.uniform, 1);
            Worker { programs, machine, runs: Vec::new() }
        });
        let task_len = lanes * (TASK_COST / programs.cost).max(1) as usize;
        Ok(Self { job, programs, workers, task_len })
    }

    fn stretch<'b>(&self, outputs: &'b mut [&mut Storage]) -> Stretch<'b> {
        Stretch::whole(outputs, &self.programs.columns, |offset| self.job.compiled.array_at(offset))
    }

    /// Writes the results for `items` at their `places` in the `rest` of the output.
    fn run(
        &mut self,
        items: Range<usize>,
        places: &Places,
        rest: &mut Stretch,
        exec: Executor,
    ) -> Result<()> {
        let mut begun = 0;
        let tasks = items.clone().step_by(self.task_len).map(|first| {
            begun = items.end.min(first.saturating_add(self.task_len));
            (rest.take_until(places.of(begun - 1) + 1), first..begun)
        });
        let trap = self.workers.run_polling(tasks, exec, |worker, (stretch, items)| {
            worker.run(items, places, stretch)
        });
        // Tasks are taken in order, and none is left half done for a poll.
        self.job.finished.set(begun as u64);
        trap?.map_or(Ok(()), |(item, site)| Err(self.job.trap_error(item as u64, site)))
    }
}

/// The job has at least one item.
pub(super) fn plan<'a>(
    job: &'a Job,
    outputs: &'a mut [&mut Storage],
    part: Option<&Region>,
) -> Result<Plan<'a>> {
    let (mut runner, places) = (Runner::new(job)?, Places::new(outputs[0].shape(), part));
    let mut rest = runner.stretch(outputs);
    let (len, task_len, threads) = (job.len(), runner.task_len, runner.workers.size() as u64);
    let slicing = Slicing { first: FIRST_SLICE_TASKS * threads, least: threads };
    Ok(Plan::tasks(
        job.inputs.device(),
        len.div_ceil(task_len) as u64,
        slicing,
        move |tasks, exec| {
            let [start, end] = [tasks.start, tasks.end]
                .map(|task| len.min(task_len.saturating_mul(task as usize)));
            runner.run(start..end, &places, &mut rest, exec).map(ControlFlow::Continue)
        },
    ))
}

/// Works out the items of a job a batch at a time. `take` gets each batch in order, with the number of
/// its items, which is a multiple of [`LANES`] in all but the last. The job has at least one item.
pub(crate) fn plan_batches<'a>(
    job: &'a Job,
    mut take: impl FnMut(&Storage, usize) -> Result<()> + 'a,
) -> Result<Plan<'a>> {
    let (mut runner, len, bytes) = (Runner::new(job)?, job.len(), job.compiled.output_bytes);
    let (device, places, threads) =
        (job.inputs.device(), Places::new(&[len], None), runner.workers.size());
    let share = (BATCH_BYTES / bytes.max(1)).clamp(1, runner.task_len * FIRST_SLICE_TASKS as usize);
    runner.task_len = runner.task_len.min(share.next_multiple_of(LANES));
    // With an even multiple, the columns of a wide item would crowd into a few sets of the cache.
    let batch_len = (((share * threads).div_ceil(LANES) | 1) * LANES).min(len);
    let mut batch = Storage::allocate(device, &[batch_len], bytes)?;
    let slicing = Slicing { first: 1, least: 1 };
    Ok(Plan::tasks(device, len.div_ceil(batch_len) as u64, slicing, move |numbers, exec| {
        let count = (numbers.end - numbers.start) as usize;
        for (k, first) in numbers.map(|number| number as usize * batch_len).enumerate() {
            let (items, outputs) = (first..len.min(first + batch_len), &mut [&mut batch]);
            let mut rest = Stretch { first, ..runner.stretch(outputs) };
            runner.run(items.clone(), &places, &mut rest, exec.part(k, count))?;
            take(&batch, items.len())?;
        }
        Ok(ControlFlow::Continue(()))
    }))
}

struct Worker<'a> {
    programs: &'a Programs,
    machine: Machine<'a>,
    /// The lanes whose items lie side by side, and where in the stretch the first of them does.
    runs: Vec<(Range<usize>, usize)>,
}

impl Worker<'_> {
    /// Writes the results for `items`, or gives the lowest that trapped, and its site.
    fn run(
        &mut self,
        items: Range<usize>,
        places: &Places,
        mut to: Stretch,
    ) -> Option<(usize, u32)> {
        let (programs, lanes) = (self.programs, self.programs.frame.lanes());
        let (mut row, mut place, mut left) = ([0_u64; LANES], 0, 0);
        for first in items.clone().step_by(lanes) {
            let (count, mut lane) = (lanes.min(items.end - first), 0);
            self.runs.clear();
            while lane < count {
                if left == 0 {
                    let item = first + lane;
                    (place, left) = (places.of(item) - to.first, places.run - item % places.run);
                }
                let len = left.min(count - lane);
                self.runs.push((lane..lane + len, place));
                (lane, place, left) = (lane + len, place + len, left - len);
            }
            for &(column, slot) in &programs.old {
                self.read(slot, to.columns[column].1, &mut row);
            }
            self.machine.set_indices(programs.index, first);
            self.machine.run(&programs.item, first_lanes(count));
            if let Some(trap) = programs.trap
                && let Some((lane, site)) = self.machine.first_nonzero(trap, first_lanes(count))
            {
                return Some((first + lane, site));
            }
            for &(column, slot) in &programs.new {
                self.write(slot, to.columns[column].1, &mut row);
            }
        }
        None
    }

    /// Scalars of 4 or 8 bytes lie in a saved `row` as they do in a column. Others go one by one.
    fn read(&mut self, slot: Slot, column: &[u8], row: &mut [u64; LANES]) {
        let size = slot.scalar().bytes();
        for (lanes, place) in &self.runs {
            let bytes = &column[place * size..][..lanes.len() * size];
            if size >= 4 {
                bytemuck::cast_slice_mut(row)[lanes.start * size..lanes.end * size]
                    .copy_from_slice(bytes);
                continue;
            }
            for (lane, bytes) in lanes.clone().zip(bytes.chunks_exact(size)) {
                let bits =
                    bytes.first_chunk().map_or(bytes[0].into(), |&pair| u16::from_ne_bytes(pair));
                self.machine.set_lane(slot, lane, Constant::from_bits(slot.scalar(), bits.into()));
            }
        }
        if size >= 4 {
            self.machine.restore(&[slot], row);
        }
    }

    fn write(&self, slot: Slot, column: &mut [u8], row: &mut [u64; LANES]) {
        let size = slot.scalar().bytes();
        if size >= 4 {
            self.machine.save(&[slot], row);
        }
        for (lanes, place) in &self.runs {
            let bytes = &mut column[place * size..][..lanes.len() * size];
            if size >= 4 {
                let row: &[u8] = bytemuck::cast_slice(row);
                bytes.copy_from_slice(&row[lanes.start * size..lanes.end * size]);
                continue;
            }
            for (lane, bytes) in lanes.clone().zip(bytes.chunks_exact_mut(size)) {
                let bits = self.machine.get(slot, lane).bits();
                match bytes.first_chunk_mut() {
                    Some(pair) => *pair = (bits as u16).to_ne_bytes(),
                    None => bytes[0] = bits as u8,
                }
            }
        }
    }
}
