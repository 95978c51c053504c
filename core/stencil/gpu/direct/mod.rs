//! One step a pass, which takes any stencil over any grid: how its threads are laid out.

mod reads;
mod source;

use std::collections::HashSet;
use std::ops::Range;

use super::source::Watching;
use super::sweep::Sweep;
use crate::Result;
use crate::cuda::LAUNCH_SECONDS;
use crate::cuda::{Gpu, Launch, Limits, Module};
use crate::stencil::job::Job;
use crate::stencil::lowered::{Lowered, Tap};

const THREAD_BITS: u32 = 8;
const THREADS: u32 = 1 << THREAD_BITS;
const WARP_BITS: u32 = 5;

/// The most blocks in a launch.
const MOST_BLOCKS: u64 = 1 << 30;

/// The bytes that may pass between two reads of a cell, if the second is to find it in a large L2
/// cache. A small one keeps about a third of its size.
const CACHED_BYTES: usize = 8 << 20;

/// A smaller grid is not worth a kernel of its own.
const SMALL_GRID: usize = 1 << 16;

/// The cells that one thread takes. Those that lie side by side share their loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Column {
    cells: usize,
    axis: usize,
    /// Whether indices need 64 bits.
    is_vast: bool,
}

/// The schedule, laid out for one grid. `templates/direct/column.cu` explains the members of its `Call`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Direct {
    pub(super) column: Column,
    bits: [u32; 3],
    along_x: u64,
    across_band: u64,
    along_z: u64,
    bands: u64,
    inner: [[usize; 2]; 3],
    watching: Watching,
    /// A guess at the time of a step.
    pub(super) seconds: f64,
}

impl Column {
    fn choose(job: &Job) -> Self {
        let lowered = job.lowered();
        let is_long = |&axis: &usize| job.shape[axis] >= 16;
        let axis = match lowered.rank {
            1 => 2,
            _ if job.len() < SMALL_GRID => 0,
            _ => (0..2).find(is_long).unwrap_or(2),
        };
        // Half of the range is left for the threads and the taps that lie past the grid's end.
        let reach = lowered.reach().into_iter().flatten().max().unwrap_or(0);
        let is_vast = job.len().saturating_add(reach) > 1 << 30;

        // Light work reaches the memory's speed only with several cells in flight for each thread.
        let cost = lowered.update.cost();
        let fits = |column: &Self| {
            let words = |tap: Tap| lowered.fields[tap.field].plane.scalar.bytes().div_ceil(4);
            !cost.has_loops
                && cost.instructions() * column.cells as f64 <= 1024.0
                && lowered.item_bytes() * column.cells <= 32
                && column.loads(lowered).map(words).sum::<usize>() <= 96
        };
        let of = |cells| Self { cells, axis, is_vast };
        [8, 4, 2].map(of).into_iter().find(fits).unwrap_or(Self { axis: 0, ..of(1) })
    }

    /// Along x a warp's cells are interleaved, so that its loads coalesce.
    fn stride(self) -> i32 {
        if self.axis == 2 { 1 << WARP_BITS } else { 1 }
    }

    /// A tap of one of the cells, as the first of them sees it.
    fn shifted(self, mut tap: Tap, cell: usize) -> Tap {
        tap.offset[self.axis] += cell as i32 * self.stride();
        tap
    }

    /// The taps of all the cells, once each.
    fn loads(self, lowered: &Lowered) -> impl Iterator<Item = Tap> {
        let mut seen = HashSet::new();
        (0..self.cells)
            .flat_map(move |cell| lowered.taps.iter().map(move |&tap| self.shifted(tap, cell)))
            .filter(move |&tap| seen.insert(tap))
    }
}

/// The members of a `Base`.
fn base(size: u64) -> [u64; 3] {
    let shift = 31 + size.next_power_of_two().ilog2().min(31);
    [size, (1_u64 << shift).div_ceil(size), shift.into()]
}

impl Direct {
    pub(super) fn new(job: &Job, limits: &Limits, watching: Watching) -> Self {
        let (lowered, column) = (job.lowered(), Column::choose(job));
        let mut threads = job.shape;
        let stride = column.stride() as usize;
        threads[column.axis] = threads[column.axis].div_ceil(stride * column.cells) * stride;

        // A block is compact, so that its threads share what they read, and no wider than the grid.
        let needed = threads.map(|count| count.next_power_of_two().ilog2());
        let mut bits = [0; 3];
        let narrow = if lowered.rank == 3 { 6 } else { 7 };
        for (axis, most) in [(2, narrow), (1, THREAD_BITS), (0, THREAD_BITS), (2, THREAD_BITS)] {
            bits[axis] = 0;
            bits[axis] = needed[axis].min(most).min(THREAD_BITS - bits.iter().sum::<u32>());
        }
        bits[0] += THREAD_BITS - bits.iter().sum::<u32>();
        let blocks = [0, 1, 2].map(|axis| threads[axis].div_ceil(1 << bits[axis]) as u64);

        let read: usize = lowered.fields.iter().map(|field| field.plane.scalar.bytes()).sum();
        let cell_bytes = read + lowered.item_bytes();
        let [low, high] = lowered.reach()[0];
        let planes = (if column.axis == 0 { column.cells } else { 1 } << bits[0]) + low + high;
        let bytes = (job.shape[1] * job.shape[2]).saturating_mul(planes * cell_bytes);
        let cached = (limits.l2_bytes as usize / 3).clamp(CACHED_BYTES / 32, CACHED_BYTES);
        let bands = (bytes.div_ceil(cached) as u64).clamp(1, blocks[1]);
        let across_band = blocks[1].div_ceil(bands);

        let reach = lowered.reach();
        let inner = [0, 1, 2].map(|axis| {
            let ([low, high], free) = (reach[axis], &job.free[axis]);
            let length = if axis == column.axis { (column.cells - 1) * stride } else { 0 };
            let end = free.end.min(job.shape[axis].saturating_sub(high));
            [free.start.max(low), end.saturating_sub(length)]
        });

        // A load takes about as long as four instructions.
        let work = lowered.update.cost().weighted(limits.f64_slowdown);
        let memory = limits.instructions_per_byte() * cell_bytes as f64;
        let instructions = (work + 4.0 * lowered.taps.len() as f64).max(memory);
        Self {
            column,
            bits,
            along_x: blocks[2],
            across_band,
            along_z: blocks[0],
            bands: blocks[1].div_ceil(across_band),
            inner,
            watching,
            seconds: LAUNCH_SECONDS
                + job.len() as f64 * instructions / limits.instructions_per_second(),
        }
    }

    pub(super) fn blocks(&self) -> u64 {
        self.along_x * self.across_band * self.along_z * self.bands
    }

    /// How many blocks keep a card busy.
    pub(super) fn blocks_to_fill(limits: &Limits) -> u64 {
        (limits.processors * limits.threads_per_processor.div_ceil(THREADS)).into()
    }

    /// Queues the one step of `sweep`.
    pub(super) fn launch(&self, gpu: &Gpu, module: &Module, sweep: &Sweep) -> Result<()> {
        self.launch_blocks(gpu, module, sweep, 0..self.blocks())?;
        match (self.watching, sweep.watch) {
            (Watching::Cells, &[_, _, receivers, ..]) => {
                self.queue(gpu, module, sweep, 0..receivers.div_ceil(THREADS.into()), true)
            }
            _ => Ok(()),
        }
    }

    /// Queues a part of that step.
    pub(super) fn launch_blocks(
        &self,
        gpu: &Gpu,
        module: &Module,
        sweep: &Sweep,
        blocks: Range<u64>,
    ) -> Result<()> {
        self.queue(gpu, module, sweep, blocks, false)
    }

    fn queue(
        &self,
        gpu: &Gpu,
        module: &Module,
        sweep: &Sweep,
        blocks: Range<u64>,
        is_recording: bool,
    ) -> Result<()> {
        for first in blocks.clone().step_by(MOST_BLOCKS as usize) {
            let mut own = vec![first];
            own.extend(self.bits.map(u64::from));
            own.extend([self.along_x, self.across_band, self.along_z].into_iter().flat_map(base));
            own.extend(self.inner.as_flattened().iter().map(|&at| at as u64));
            own.extend((self.watching == Watching::Cells).then_some(u64::from(is_recording)));
            let count = (blocks.end - first).min(MOST_BLOCKS) as u32;
            let launch = Launch { blocks: count, threads: THREADS, shared_bytes: 0 };
            gpu.launch(module, 0, launch, &sweep.words(&own))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_base_divides_every_number_that_it_is_given() {
        for size in [1, 2, 3, 7, 641, 65_535, 65_537, (1 << 30) - 1] {
            let [_, multiplier, shift] = super::base(size);
            let last = (1 << 31) / size * size;
            for number in [0, size - 1, size, last - 1, (1 << 31) - 1] {
                assert_eq!((number * multiplier) >> shift, number / size, "{number} / {size}");
            }
        }
    }
}
