//! One step a pass, which takes any stencil over any grid: how its threads are laid out.

mod reads;
mod source;

use std::collections::HashSet;

use super::sweep::Sweep;
use crate::cuda::{LAUNCH_SECONDS, Limits};
use crate::exec::{Entry, FirstUnit, Launch, kernel_args};
use crate::stencil::job::Job;
use crate::stencil::lowered::{Lowered, Tap};

const THREAD_BITS: u32 = 8;
const THREADS: u32 = 1 << THREAD_BITS;
const WARP_BITS: u32 = 5;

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

/// The schedule, laid out for one grid. See [`Call`].
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Direct {
    pub(super) column: Column,
    bits: [u32; 3],
    along_x: u64,
    across_band: u64,
    along_z: u64,
    bands: u64,
    inner: [[usize; 2]; 3],
    /// A guess at the time of a step.
    pub(super) seconds: f64,
}

impl Column {
    fn choose(job: &Job) -> Self {
        let lowered = job.lowered;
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

kernel_args! {
    struct Base {
        /// A number under 2^31 is divided by `size` by multiplying and then shifting.
        size: u64,
        multiplier: u64,
        shift: u64,
    }

    struct Call<'a> {
        first_block: FirstUnit,
        /// A block has `1 << bits[axis]` threads along each axis.
        bits: [u32; 3] as "u64[3]",
        /// Blocks go along x, across a band of y, along z, and then to the next band, so that the planes
        /// which they share stay in the cache. These are the counts of the first three.
        along_x: Base,
        across_band: Base,
        along_z: Base,
        /// A column that starts from `inner[0]` up to `inner[1]` on each axis meets no wall.
        inner: [[usize; 2]; 3] as "i64[3][2]",
        /// Whether the step has been taken, and this launch records it.
        is_recording: bool,
        sweep: Sweep<'a>,
    }
}

fn base(size: u64) -> Base {
    let shift = 31 + size.next_power_of_two().ilog2().min(31);
    Base { size, multiplier: (1_u64 << shift).div_ceil(size), shift: shift.into() }
}

impl Direct {
    pub(super) fn new(job: &Job, limits: &Limits) -> Self {
        let (lowered, column) = (job.lowered, Column::choose(job));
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

    /// The launch that takes the one step of `sweep`, or that records it afterwards.
    pub(super) fn launch(&self, entry: Entry, sweep: Sweep, is_recording: bool) -> Launch {
        let [along_x, across_band, along_z] =
            [self.along_x, self.across_band, self.along_z].map(base);
        let (bits, inner) = (self.bits, self.inner);
        let call = Call {
            first_block: FirstUnit,
            bits,
            along_x,
            across_band,
            along_z,
            inner,
            is_recording,
            sweep,
        };
        match is_recording {
            true => Launch::new(
                entry,
                sweep.receiver_count.div_ceil(THREADS as usize) as u64,
                THREADS,
                &call,
            ),
            false => Launch::new(entry, self.blocks(), THREADS, &call),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_base_divides_every_number_that_it_is_given() {
        for size in [1, 2, 3, 7, 641, 65_535, 65_537, (1 << 30) - 1] {
            let super::Base { multiplier, shift, .. } = super::base(size);
            let last = (1 << 31) / size * size;
            for number in [0, size - 1, size, last - 1, (1 << 31) - 1] {
                assert_eq!((number * multiplier) >> shift, number / size, "{number} / {size}");
            }
        }
    }
}
