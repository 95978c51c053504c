//! One step a pass, which takes any stencil over any grid: how its threads are laid out.

mod masks;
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
pub(super) struct Pencil {
    cells: usize,
    axis: usize,
    /// Whether indices need 64 bits.
    is_vast: bool,
}

/// The schedule, laid out for one grid. See [`Call`].
#[derive(Clone, Copy)]
pub(super) struct Direct {
    pub(super) pencil: Pencil,
    bits: [u32; 3],
    /// The blocks along x, across a band and along z, and the bands.
    counts: [u64; 4],
    inner: [[usize; 2]; 3],
    /// A guess at the time of a step.
    pub(super) seconds: f64,
}

impl Pencil {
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
        let fits = |pencil: &Self| {
            let words = |tap: Tap| lowered.fields[tap.field].column.scalar.bytes().div_ceil(4);
            !cost.has_loops
                && cost.instructions() * pencil.cells as f64 <= 1024.0
                && lowered.item_bytes() * pencil.cells <= 32
                && pencil.loads(lowered).map(words).sum::<usize>() <= 96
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
        /// A pencil that starts from `inner[0]` up to `inner[1]` on each axis meets no wall.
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
    pub(super) fn new(job: &Job) -> Self {
        let (lowered, limits, pencil) = (job.lowered, job.limits(), Pencil::choose(job));
        let mut threads = job.shape;
        let stride = pencil.stride() as usize;
        threads[pencil.axis] = threads[pencil.axis].div_ceil(stride * pencil.cells) * stride;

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

        let read: usize = lowered.fields.iter().map(|field| field.column.scalar.bytes()).sum();
        let cell_bytes = read + lowered.item_bytes();
        let [low, high] = lowered.reach()[0];
        let planes = (if pencil.axis == 0 { pencil.cells } else { 1 } << bits[0]) + low + high;
        let bytes = (job.shape[1] * job.shape[2]).saturating_mul(planes * cell_bytes);
        let cached = (limits.l2_bytes as usize / 3).clamp(CACHED_BYTES / 32, CACHED_BYTES);
        let bands = (bytes.div_ceil(cached) as u64).clamp(1, blocks[1]);
        let across_band = blocks[1].div_ceil(bands);
        let counts = [blocks[2], across_band, blocks[0], blocks[1].div_ceil(across_band)];

        let reach = lowered.reach();
        let inner = [0, 1, 2].map(|axis| {
            let ([low, high], free) = (reach[axis], &job.free[axis]);
            let length = if axis == pencil.axis { (pencil.cells - 1) * stride } else { 0 };
            let end = free.end.min(job.shape[axis].saturating_sub(high));
            [free.start.max(low), end.saturating_sub(length)]
        });

        // A load takes about as long as four instructions.
        let work = lowered.update.cost().weighted(limits.f64_slowdown);
        let memory = limits.instructions_per_byte() * cell_bytes as f64;
        let instructions = (work + 4.0 * lowered.taps.len() as f64).max(memory);
        let seconds =
            LAUNCH_SECONDS + job.len() as f64 * instructions / limits.instructions_per_second();
        Self { pencil, bits, counts, inner, seconds }
    }

    pub(super) fn blocks(&self) -> u64 {
        self.counts.iter().product()
    }

    /// How many blocks keep a GPU busy.
    pub(super) fn blocks_to_fill(limits: &Limits) -> u64 {
        (limits.sm_count * limits.threads_per_sm.div_ceil(THREADS)).into()
    }

    /// The launch that takes the one step of `sweep`, or that records it afterwards.
    pub(super) fn launch(&self, entry: Entry, sweep: Sweep, is_recording: bool) -> Launch {
        let [along_x, across_band, along_z] = [0, 1, 2].map(|k| base(self.counts[k]));
        let (first_block, bits, inner) = (FirstUnit, self.bits, self.inner);
        let call =
            Call { first_block, bits, along_x, across_band, along_z, inner, is_recording, sweep };
        let recorders = sweep.receiver_count.div_ceil(THREADS as usize) as u64;
        Launch::new(entry, if is_recording { recorders } else { self.blocks() }, THREADS, &call)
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
