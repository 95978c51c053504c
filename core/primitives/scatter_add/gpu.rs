//! Adds up entries on a GPU, by `templates/scatter_add/`, which says how.

use std::ops::Range;

use tera::context;

use super::entries::Entries;
use crate::cuda::writer::{Helper, type_name};
use crate::cuda::{Memory, WARP, template};
use crate::element::Column;
use crate::exec::{Bound, Code, Executor, FirstUnit, Launch, Plan, Slicing, Source, kernel_args};
use crate::ir::Scalar;
use crate::primitives::map::{self, Compute, Job};
use crate::storage::Storage;
use crate::{Result, explain};

const THREADS: u32 = 256;

/// The lines of a block's cache. It is prime, so that no stride of a grid crowds its cells into a few,
/// and the widest lines fit in 48 KiB.
const LINES: usize = 1531;

/// A block takes up to this many terms, beside which it costs little to clear and to flush its cache.
const BLOCK_TERMS: usize = 1 << 15;

/// Values with more columns of one type are stored, and then added a column at a time. A block then
/// caches the cells of one column, and the code does not grow with the width.
const WIDEST_FUSED: usize = 8;

/// An item with more terms adds them in a loop.
const MOST_UNROLLED: usize = 32;

/// The bytes that memory moves for a term that misses every cache, in one pass.
const MISS_BYTES: f64 = 128.0;

kernel_args! {
    struct Call<'a> {
        first: FirstUnit,
        len: usize,
        block_items: usize,
        trap: u64 as "u64*",
        /// Those of the target.
        cells: usize,
        first_column: usize,
        slots: usize,
        /// One more than the key in each slot, or 0. It is null if each key has its own.
        keys: Option<&'a Memory> as "u64*",
        /// The greatest in each slot.
        exponents: Option<&'a Memory> as "u32*",
        /// For each limb, for each slot.
        limbs: &'a Memory as "u64*",
        /// The bits of a term that each limb takes. The rest is room for carries.
        limb_bits: u32,
        /// A key has two to this power of lines in the cache.
        copy_bits: u32,
        inputs: Bound<'a>,
    }
}

pub(super) fn add(entries: Entries, target: &Storage, exec: Executor) -> Result<()> {
    let (runs, count) = (entries.value.runs(), entries.len());
    if runs.iter().all(|run| run.len() <= WIDEST_FUSED) {
        let mut columns = 0..0;
        let fused = runs.iter().map(|run| {
            columns = columns.end..columns.end + run.len();
            Sums::new(&entries, columns.clone(), (target, run), count)
        });
        return run(&fused.collect::<Result<Vec<_>>>()?, exec);
    }
    let stored = map::stored(entries.view.clone(), exec.within(0.0..0.5))?;
    let by_column = runs.iter().map(|run| {
        Sums::new(&entries.by_column(&stored, run, target.len())?, 0..1, (target, run), count)
    });
    run(&by_column.collect::<Result<Vec<_>>>()?, exec.within(0.5..1.0))
}

/// The target is written only once nothing can fail or be cancelled.
fn run(all: &[Sums], exec: Executor) -> Result<()> {
    for (number, sums) in all.iter().enumerate() {
        exec.part(number, all.len()).run(sums.plan(number == 0)?)?;
    }
    all.iter().try_for_each(|sums| exec.launch(sums.over_slots("finish")))
}

/// The sums for a run of the target's columns.
struct Sums<'a> {
    job: Job<'a>,
    code: &'static Code,
    target: &'a Storage,
    first_column: usize,
    /// Those of an item.
    terms: usize,
    slots: usize,
    keys: Option<Memory>,
    exponents: Option<Memory>,
    limbs: Memory,
    limb_bits: u32,
    copy_bits: u32,
}

impl<'a> Sums<'a> {
    /// The terms are these `columns` of the values of the `entries`. Each column of the `run` gets `count` of them.
    fn new(
        entries: &Entries<'a>,
        columns: Range<usize>,
        (target, run): (&'a Storage, &[Column]),
        count: usize,
    ) -> Result<Self> {
        let (job, device, scalar) =
            (Job::of_view(entries.view.clone())?, target.device(), run[0].scalar);
        let code = Code::load(device, (job.key(), columns.clone()), || {
            source(&job, entries, columns.clone(), scalar)
        })?;
        // A hash table is at most half full.
        let (is_sparse, slots) =
            (2 * count < target.len(), run.len() * target.len().min(2 * count));
        let scratch =
            |is_needed: bool, bytes| is_needed.then(|| device.scratch(slots * bytes)).transpose();
        let copies = (LINES / (target.len() * columns.len()).max(1)).clamp(1, WARP);
        Ok(Self {
            job,
            code,
            target,
            first_column: run[0].offset,
            terms: entries.per_item * columns.len(),
            slots,
            keys: scratch(is_sparse, size_of::<u64>())?,
            exponents: scratch(scalar.is_float(), size_of::<u32>())?,
            limbs: device.scratch(slots * limbs(scalar) * size_of::<u64>())?,
            limb_bits: (i64::BITS - 1 - count.next_power_of_two().ilog2()).min(u32::BITS),
            copy_bits: copies.ilog2(),
        })
    }

    /// The blocks that fill the GPU.
    fn least_blocks(&self) -> usize {
        let limits = self.target.device().limits();
        (limits.sm_count * limits.threads_per_sm.div_ceil(THREADS)) as usize
    }

    fn call(&self, trap: u64) -> Call<'_> {
        let (len, &Self { first_column, slots, limb_bits, copy_bits, .. }) = (self.job.len(), self);
        let block_items = (len / self.least_blocks()).min(BLOCK_TERMS / self.terms);
        Call {
            first: FirstUnit,
            len,
            block_items: block_items.max(1).next_multiple_of(THREADS as usize),
            trap,
            cells: self.target.len(),
            first_column,
            slots,
            keys: self.keys.as_ref(),
            exponents: self.exponents.as_ref(),
            limbs: &self.limbs,
            limb_bits,
            copy_bits,
            inputs: Bound::new(self.target, &self.job.inputs),
        }
    }

    fn over_slots(&self, entry: &'static str) -> Launch {
        Launch::threads(self.code.entry(entry).bounded_if(true), self.slots, THREADS, &self.call(0))
    }

    /// All but the writing. The first pass of the first plan meets every trap.
    fn plan(&self, is_first: bool) -> Result<Plan<'_>> {
        let (job, device) = (&self.job, self.target.device());
        let passes: &[_] = if self.exponents.is_some() { &["exponents", "add"] } else { &["add"] };
        let (len, block_items, limits) =
            (job.len() as u64, self.call(0).block_items as u64, device.limits());
        explain::schedule(
            job.name(),
            format_args!("{len} items of {} terms, into {} slots", self.terms, self.slots),
        );
        let misses = (job.len() * self.terms) as f64 * MISS_BYTES * limits.instructions_per_byte();
        let seconds =
            map::seconds(job)?.map(|seconds| seconds + misses / limits.instructions_per_second());
        let mut plan = Plan::new(
            device,
            Slicing::of(len.div_ceil(block_items), seconds, self.least_blocks() as u64),
        );
        let call = self.call(plan.trap_word(is_first && job.can_trap())?);
        plan.launch(self.over_slots("clear"));
        for &entry in passes {
            let kernel = self.code.entry(entry).bounded_if(seconds.is_some());
            let launch = Launch::new(kernel, 0, THREADS, &call).over(0..len, block_items);
            if entry == passes[0] {
                plan.launch_in_order(launch, &job.finished);
                plan.check_trap(|item, site| job.trap_error(item, site));
            } else {
                plan.launch_in_slices(launch);
            }
        }
        Ok(plan)
    }
}

/// The 64-bit counters of a sum.
fn limbs(scalar: Scalar) -> usize {
    match scalar {
        Scalar::F32 => 2,
        Scalar::F64 => 3,
        _ => 1,
    }
}

fn source(job: &Job, entries: &Entries, columns: Range<usize>, scalar: Scalar) -> Result<Source> {
    let mut compute = Compute::of(job);
    [Helper::Load, Helper::Store].into_iter().for_each(|helper| compute.writer.require(helper));
    let mut terms = Vec::new();
    for entry in compute.members.chunks_exact(1 + entries.value.width()).take(entries.per_item) {
        let values = entry[1..][columns.clone()].iter().enumerate();
        terms.extend(values.map(|(column, value)| format!("{{{}, {column}, {value}}}", entry[0])));
    }
    let params = context! {
        scalar => &type_name(scalar),
        limbs => &limbs(scalar),
        threads => &THREADS,
        lines => &LINES,
        unroll => &if terms.len() <= MOST_UNROLLED { terms.len() } else { 1 },
        terms,
        call => &Call::members(),
    };
    let is_float = scalar.is_float();
    let template = template::join!(
        "scatter_add/terms.cu",
        "scatter_add/floats.cu" if is_float,
        "scatter_add/integers.cu" if !is_float,
        "scatter_add/add.cu",
    );
    let entries: &[_] = if is_float {
        &["clear", "exponents", "add", "finish"]
    } else {
        &["clear", "add", "finish"]
    };
    Ok(Source { name: job.name(), entries, text: compute.render(&template, params)? })
}
