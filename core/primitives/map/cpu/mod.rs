//! Runs an elementwise kernel on the CPU.
//!
//! Each task borrows its own stretch of the output. In an update, the program takes the old item as
//! parameters, which the task fills from that stretch, so nothing that is written is ever shared.

mod programs;

use std::ops::{ControlFlow, Range};

use self::programs::{Programs, Run, divisions};
use super::op::Job;
use super::places::{Places, Stretch};
use crate::Result;
use crate::cpu::{Columns, LANES, Machine, Streams, first_lanes};
use crate::exec::{Executor, Plan, Slicing, Workers};
use crate::ir::{Constant, Scalar};
use crate::memo::{id, memo};
use crate::storage::Storage;
use crate::view::Region;

/// About how many nanoseconds of work make it worth taking a task from the shared queue.
const TASK_COST: u64 = 50_000;

/// The tasks for each thread in the first slice. It is short because costs are only guesses.
const FIRST_SLICE_TASKS: u64 = 40;

/// Shorter lines leave too many lanes idle.
const SHORTEST_LINE: usize = 48;

/// How much of a batch each thread fills. It should still be in cache when it is read.
const BATCH_BYTES: usize = 512 << 10;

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
        let divisions = memo(id(compiled), |_| Ok(divisions(compiled)))?;
        let of = |divisions: &[_]| {
            memo((id(compiled), divisions.len()), |_| Programs::new(compiled, divisions))
        };
        let mut lengths =
            divisions.iter().map(|division| inputs.scalars[division.divisor].bits() as usize);
        let line = lengths
            .next()
            .filter(|&first| first >= SHORTEST_LINE && lengths.all(|other| other == first));
        let pays = |(len, programs): &(usize, &Programs)| {
            programs.line.cost() / 8 <= programs.cost.saturating_mul((len / SHORTEST_LINE) as u64)
        };
        let (line_len, programs) = match line
            .map(|len| of(divisions).map(|programs| (len, programs)))
            .transpose()?
            .filter(pays)
        {
            Some(by_lines) => by_lines,
            None => (usize::MAX, of(&[])?),
        };
        let lanes = programs.frame.lanes();
        let cost = programs.cost.saturating_mul(job.len().div_ceil(lanes) as u64);
        let workers = Workers::new(cost, programs.frame.bytes(), move || {
            let buffers = inputs.columns();
            let mut machine = Machine::new(&programs.frame, &buffers);
            machine.set_all(&programs.arguments, &inputs.scalars);
            Worker {
                programs,
                machine,
                buffers,
                line_len,
                line: None,
                inputs: Vec::new(),
                spans: Vec::new(),
            }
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
            (rest.take_until(places.of(begun - 1) + 1, &self.programs.columns), first..begun)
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
    buffers: Vec<Columns<'a>>,
    line_len: usize,
    /// The one that the machine is ready for.
    line: Option<usize>,
    /// The streams that it reads.
    inputs: Vec<&'a [u8]>,
    /// The lanes whose items lie side by side in the output, and where in the stretch the first of them does.
    spans: Vec<(Range<usize>, usize)>,
}

impl Worker<'_> {
    /// Writes the results for `items`, or gives the lowest that trapped, and its site.
    fn run(
        &mut self,
        items: Range<usize>,
        places: &Places,
        mut to: Stretch,
    ) -> Option<(usize, u32)> {
        let (programs, lanes, start) = (self.programs, self.programs.frame.lanes(), to.first);
        // Where an item lies in the stretch, and how many lie side by side from there.
        let locate = |item: usize| (places.of(item) - start, places.run - item % places.run);
        let (mut first, mut along, mut in_line, (mut place, mut left)) =
            (items.start, 0, 0, (0, 0));
        while first < items.end {
            if in_line == 0 {
                along = first % self.line_len;
                in_line = (self.line_len - along).min(items.end - first);
                self.enter(first / self.line_len);
            }
            if left == 0 {
                (place, left) = locate(first);
            }
            let mut count = in_line.min(left) / LANES * LANES;
            if count > 0 && self.stream(along, place..place + count, &mut to).is_some() {
                // Where no old item is read, the last block can overlap the one before it.
                let (all, back) = (in_line.min(left), in_line.min(left) - LANES);
                if all > count
                    && programs.old.is_empty()
                    && self.stream(along + back, place + back..place + all, &mut to).is_some()
                {
                    count = all;
                }
                (place, left) = (place + count, left - count);
            } else {
                let mut lane = 0;
                count = in_line.min(lanes);
                self.spans.clear();
                while lane < count {
                    if left == 0 {
                        (place, left) = locate(first + lane);
                    }
                    let len = left.min(count - lane);
                    self.spans.push((lane..lane + len, place));
                    (lane, place, left) = (lane + len, place + len, left - len);
                }
                self.compute(along, count, &to);
                if let Some(trap) = programs.trap
                    && let Some((lane, site)) = self.machine.first_nonzero(trap, first_lanes(count))
                {
                    return Some((first + lane, site));
                }
                for &(column, slot) in &programs.new {
                    let (size, bytes) = (slot.scalar().bytes(), &mut to.columns[column]);
                    for (lanes, place) in &self.spans {
                        self.machine.write_lanes(
                            slot,
                            lanes.clone(),
                            &mut bytes[place * size..][..lanes.len() * size],
                        );
                    }
                }
            }
            (first, along, in_line) = (first + count, along + count, in_line - count);
        }
        None
    }

    fn enter(&mut self, line: usize) {
        if self.line.replace(line) != Some(line) {
            self.machine.set(self.programs.number, Constant::from_bits(Scalar::U64, line as u64));
            self.machine.run(&self.programs.line, 1);
        }
    }

    /// The column of a `run`, and its item so far `along` the line.
    #[inline]
    fn start(&self, run: &Run, along: usize) -> [u64; 2] {
        let [column, first] = run.start.map(|slot| self.machine.word(slot));
        [column, first.wrapping_add(along as u64)]
    }

    /// Writes the results for whole blocks at these `places`, from so far `along` the line, if that needs no copy.
    fn stream(&mut self, along: usize, places: Range<usize>, to: &mut Stretch) -> Option<()> {
        let program = self.programs.streamed.as_ref()?;
        self.inputs.clear();
        for run in &self.programs.runs {
            let ([column, first], buffer) =
                (self.start(run, along), &self.buffers[run.buffer.0 as usize]);
            self.inputs.push(buffer.contiguous(
                run.slot.scalar().bytes(),
                column,
                first,
                places.len(),
            )?);
        }
        let streams =
            Streams { inputs: &self.inputs, outputs: &mut to.columns, skipped: places.start };
        self.machine.stream(program, streams, places.len() / LANES);
        Some(())
    }

    /// Leaves in the lanes the results for `count` items, from so far `along` the line.
    #[inline]
    fn compute(&mut self, along: usize, count: usize, to: &Stretch) {
        let programs = self.programs;
        for &(column, slot) in &programs.old {
            let (size, bytes) = (slot.scalar().bytes(), &to.columns[column]);
            for (lanes, place) in &self.spans {
                self.machine.read_lanes(
                    slot,
                    lanes.clone(),
                    &bytes[place * size..][..lanes.len() * size],
                );
            }
        }
        for run in &programs.runs {
            let start = self.start(run, along);
            self.machine.load_lanes(run.slot, &self.buffers[run.buffer.0 as usize], start, count);
        }
        if let Some(place) = programs.place {
            self.machine.set_indices(place, along);
        }
        self.machine.run(&programs.item, first_lanes(count));
    }
}
