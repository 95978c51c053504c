//! Shares groups of integrals between threads, and pauses them at each deadline of the executor.
//!
//! Each thread takes a group and stays with it. A group is handed to the whole worker pool if it has much
//! to sample while a thread is idle, or if it needs more than its share of memory.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::programs::{Common, Trap};
use crate::Result;
use crate::cpu::{ColumnsMut, LANES, Machine};
use crate::exec::{Deadline, Executor, Workers};
use crate::integrand::job::Job;
use crate::storage::Storage;
use crate::sync;

/// About how many nanoseconds of sampling lie between two looks at the clock or at a queue.
const TASK_COST: u64 = 50_000;

/// Less work than this many nanoseconds is over before other threads would be of help.
const WORTH_SHARING: u64 = 200_000;

/// The most memory for the regions of all groups, but for one integral that has the whole worker pool.
const GROUP_BYTES: usize = 24 << 20;

/// The most memory for the records of units that the worker pool does at once, and for those of a task.
const POOL_RECORD_BYTES: usize = 4 << 20;
const TASK_RECORD_BYTES: usize = 64 << 10;

/// What a group starts from.
pub(super) struct Part<'a> {
    pub(super) integrals: Range<usize>,
    pub(super) output: ColumnsMut<'a>,
    /// Its share of memory.
    pub(super) bytes: usize,
    /// About how many samples the hardest integral can take.
    pub(super) most_samples: f64,
}

pub(super) enum Next {
    /// This many units are to be done and absorbed, which may be none.
    Units(usize),
    /// It cannot go on within its share of memory.
    Crowded,
    /// Its output is written, unless an integral trapped.
    Done(Option<Trap>),
}

/// Neighbouring integrals on their way through a scheme.
pub(super) trait Group: Send + Sync {
    /// The most integrals in a group.
    const MOST: usize;

    /// Runs the serial stages up to the next units. With the worker pool it is never crowded.
    fn run_serial(&mut self, machine: &mut Machine, has_pool: bool) -> Next;

    /// The number of `u32` in the record of a unit.
    fn record_size(&self) -> usize;

    /// Does a unit on any machine, and changes no slot that `run_serial` keeps.
    fn sample(&self, machine: &mut Machine, unit: usize, record: &mut [u32]);

    /// Takes the record of each unit in turn.
    fn absorb(&mut self, unit: usize, record: &[u32]);

    /// How many integrals are done, counting parts of them.
    fn done(&self) -> f64;

    /// Takes what `run_serial` keeps in slots off a machine.
    fn suspend(&mut self, _: &Machine) {}

    /// Puts that on a machine.
    fn resume(&self, _: &mut Machine) {}
}

pub(super) fn run<'a, G: Group>(
    job: &Job,
    common: &Common,
    output: &'a mut Storage,
    exec: Executor,
    new_group: impl Fn(Part<'a>) -> G + Sync,
) -> Result<Option<Trap>> {
    let (len, buffers, scalars) = (job.len, job.inputs.columns(), &job.inputs.scalars);
    let make = || Worker {
        machine: common.machine(scalars, &buffers),
        records: Vec::new(),
        unit_cost: TASK_COST,
    };
    // How hard the integrals are is not known, so the clock decides whether other threads join.
    let runs = job.evaluations.start().saturating_mul(len as u64) / LANES as u64;
    let cost = runs.saturating_mul(common.sample_cost).max(WORTH_SHARING);
    let mut pool = Workers::new(cost, common.frame.bytes() + TASK_RECORD_BYTES, make);
    let threads = pool.size();

    let size = match len.div_ceil(threads) {
        each if each <= LANES => each,
        each => (each / 4).next_multiple_of(LANES).min(G::MOST),
    };
    let (stride, types) = (output.column_stride(), common.output.iter().map(|slot| slot.scalar()));
    let mut rest = ColumnsMut::new(output.host_mut().unwrap_or_default(), len, stride, types);
    let (bytes, most_samples) = (GROUP_BYTES / threads, (*job.evaluations.end()).max(1) as f64);
    let fresh = (0..len).step_by(size).map(|first| {
        let (integrals, output) = (first..len.min(first + size), rest.take(size));
        let group = new_group(Part { integrals: integrals.clone(), output, bytes, most_samples });
        Running { group, integrals, units: 0..0 }
    });
    let mut queue = Queue { fresh, paused: Vec::new(), for_pool: Vec::new(), done: 0, trap: None };

    let (mut records, mut is_first) = (Vec::new(), true);
    exec.run_pausing(Duration::from_nanos(WORTH_SHARING), |deadline| {
        let is_alone = std::mem::take(&mut is_first);
        while !queue.is_over() && !deadline.has_passed() {
            let slice = Slice::new(deadline);
            if let Some(running) = queue.for_pool.pop() {
                slice.together(&mut pool, running, &mut records, &mut queue);
            } else {
                let queue = Mutex::new(&mut queue);
                pool.run(0..if is_alone { 1 } else { threads }, |worker, _| {
                    slice.drain(worker, &queue);
                    None::<()>
                });
            }
        }
        let done = || queue.waiting().map(|each| each.group.done()).sum::<f64>();
        (!queue.is_over()).then(|| (queue.done as f64 + done()) / len as f64)
    })?;
    Ok(queue.trap)
}

struct Running<G> {
    group: G,
    integrals: Range<usize>,
    /// Those that are still to be absorbed.
    units: Range<usize>,
}

/// Why a thread left a group.
enum Leave {
    Paused,
    NeedsPool,
    Done(Option<Trap>),
}

/// The groups that no thread has. No more are under way than there are threads.
struct Queue<G, I> {
    fresh: I,
    paused: Vec<Running<G>>,
    /// The last stays last until it is done, so only one group ever outgrows its share.
    for_pool: Vec<Running<G>>,
    /// The integrals in groups that are done.
    done: usize,
    trap: Option<Trap>,
}

impl<G, I: ExactSizeIterator<Item = Running<G>>> Queue<G, I> {
    fn take(&mut self) -> Option<Running<G>> {
        self.paused.pop().or_else(|| if self.trap.is_none() { self.fresh.next() } else { None })
    }

    fn put(&mut self, running: Running<G>, leave: Leave) {
        match leave {
            Leave::Paused => self.paused.push(running),
            Leave::NeedsPool => self.for_pool.push(running),
            Leave::Done(trap) => {
                self.done += running.integrals.len();
                self.trap = self.trap.into_iter().chain(trap).min();
            }
        }
        if let Some((lowest, _)) = self.trap {
            self.paused.retain(|running| running.integrals.start < lowest);
            self.for_pool.retain(|running| running.integrals.start < lowest);
        }
    }

    fn waiting(&self) -> impl Iterator<Item = &Running<G>> {
        self.paused.iter().chain(&self.for_pool)
    }

    fn is_over(&self) -> bool {
        self.waiting().next().is_none() && (self.trap.is_some() || self.fresh.len() == 0)
    }
}

/// Aligned so that no two share a cache line.
#[repr(align(128))]
struct Worker<'a> {
    machine: Machine<'a>,
    records: Vec<u32>,
    /// The nanoseconds that a unit took of late.
    unit_cost: u64,
}

impl Worker<'_> {
    /// The number of units in a task, whose records have `size` each.
    fn task_len(&self, size: usize) -> usize {
        ((TASK_COST / self.unit_cost) as usize).min(TASK_RECORD_BYTES / (4 * size)).max(1)
    }

    /// Does as many units from `first` on as `records` has room for.
    fn sample(&mut self, group: &impl Group, first: usize, records: &mut [u32]) {
        let (clock, size) = (Instant::now(), group.record_size());
        for (unit, record) in (first..).zip(records.chunks_exact_mut(size)) {
            group.sample(&mut self.machine, unit, record);
        }
        let each = clock.elapsed().as_nanos() as u64 / (records.len() / size) as u64;
        // These units may have been unusually cheap.
        self.unit_cost = each.max(self.unit_cost / 4).max(1);
    }
}

impl<G: Group> Running<G> {
    fn absorb(&mut self, records: &[u32]) {
        for record in records.chunks_exact(self.group.record_size()) {
            self.group.absorb(self.units.start, record);
            self.units.start += 1;
        }
    }
}

/// A stretch of time, and what the threads tell each other in it.
struct Slice {
    deadline: Deadline,
    has_idle_thread: AtomicBool,
    is_pool_needed: AtomicBool,
}

impl Slice {
    fn new(deadline: Deadline) -> Self {
        let [has_idle_thread, is_pool_needed] = [false; 2].map(AtomicBool::new);
        Self { deadline, has_idle_thread, is_pool_needed }
    }

    fn is_over(&self) -> bool {
        self.is_pool_needed.load(Relaxed) || self.deadline.has_passed()
    }

    /// Works on one group after another, on this thread.
    fn drain<G: Group>(
        &self,
        worker: &mut Worker,
        queue: &Mutex<&mut Queue<G, impl ExactSizeIterator<Item = Running<G>>>>,
    ) {
        let lock = || sync::lock(queue);
        while !self.is_over() {
            let Some(mut running) = lock().take() else {
                return self.has_idle_thread.store(true, Relaxed);
            };
            let leave = self.advance(worker, &mut running, false);
            if matches!(leave, Leave::NeedsPool) {
                self.is_pool_needed.store(true, Relaxed);
            }
            lock().put(running, leave);
        }
    }

    /// Takes at least one step with a group, on this thread.
    fn advance(
        &self,
        worker: &mut Worker,
        running: &mut Running<impl Group>,
        has_pool: bool,
    ) -> Leave {
        let size = running.group.record_size();
        running.group.resume(&mut worker.machine);
        let leave = loop {
            if running.units.is_empty() {
                match running.group.run_serial(&mut worker.machine, has_pool) {
                    Next::Units(count) => running.units = 0..count,
                    Next::Crowded => break Leave::NeedsPool,
                    Next::Done(trap) => return Leave::Done(trap),
                }
            } else {
                let mut records = std::mem::take(&mut worker.records);
                records.resize(size * worker.task_len(size).min(running.units.len()), 0);
                worker.sample(&running.group, running.units.start, &mut records);
                running.absorb(&records);
                worker.records = records;
            }
            let left = running.units.len() as u64;
            if self.has_idle_thread.load(Relaxed)
                && left > 1
                && left.saturating_mul(worker.unit_cost) > WORTH_SHARING
            {
                break Leave::NeedsPool;
            }
            if self.is_over() {
                break Leave::Paused;
            }
        };
        running.group.suspend(&worker.machine);
        leave
    }

    /// Works on one group with all threads.
    fn together<G: Group>(
        &self,
        pool: &mut Workers<Worker>,
        mut running: Running<G>,
        records: &mut Vec<u32>,
        queue: &mut Queue<G, impl ExactSizeIterator<Item = Running<G>>>,
    ) {
        let size = running.group.record_size();
        self.has_idle_thread.store(pool.size() > 1, Relaxed);
        loop {
            if !running.units.is_empty() {
                let (task_len, first) = (pool.first().task_len(size), running.units.start);
                let most = (POOL_RECORD_BYTES / (4 * size)).max(pool.size());
                records.resize(size * running.units.len().min(most), 0);
                let tasks = records.chunks_mut(size * task_len).enumerate();
                let skipped = pool.run(tasks, |worker, (task, records)| {
                    if task > 0 && self.is_over() {
                        return Some(task);
                    }
                    worker.sample(&running.group, first + task * task_len, records);
                    None
                });
                let len = skipped.map_or(records.len(), |task| task * task_len * size);
                running.absorb(&records[..len]);
            }
            if let done @ Leave::Done(_) = self.advance(pool.first(), &mut running, true) {
                return queue.put(running, done);
            }
            if self.is_over() {
                return queue.put(running, Leave::NeedsPool);
            }
        }
    }
}
