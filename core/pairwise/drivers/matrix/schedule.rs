//! How the matrix products are laid out on a GPU. It follows from the kernel, the sizes and the GPU's limits, and
//! fixes the order of every sum.

use serde::Serialize;

use super::lower::Lowered;
use crate::cuda::Limits;
use crate::cuda::writer::Struct;
use crate::ir::{Function, Scalar};

/// The targets of a block, the sources of a step, and the numbers of a slice.
pub(super) const BLOCK_TARGETS: usize = 128;
pub(super) const STEP: usize = 32;
pub(super) const SLICE: usize = 16;

/// The cycles for which one `mma` instruction holds the tensor cores, in an `f32` instruction's.
const MMA_CYCLES: f64 = 7.0;

/// The bytes of a stage that is not a whole trip.
const STAGE_BYTES: usize = 4096;

/// The most bytes of a stage that has several.
const LONGEST_STAGE: usize = 20 << 10;

/// A lane holds the sums of so many tiles of columns, times the bytes of a float.
const HELD_TILE_BYTES: usize = 52;

/// The most registers for a lane's entries, its sums and its targets' slices.
const MOST_HELD: usize = 192;

/// The steps whose scalars a lane keeps, if it cannot hold the sums of all columns.
const KEPT_STEPS: usize = 4;

/// The shared memory of a block that is not for stages: a histogram's bins, and the driver's part.
const OTHER_SHARED: usize = 9 << 10;

/// The part of a schedule that is compiled in, for one epilogue. The templates explain its terms.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Shape {
    /// The `f16` that a float is split into.
    parts: usize,
    /// The slices that are multiplied, and those that are laid out, in which each product starts a stage.
    used_slices: usize,
    slices: usize,
    run: usize,
    pub(super) steps: usize,
    trips: usize,
    depth: usize,
    pub(super) passes: usize,
    is_whole: bool,
    keeps_targets: bool,
    /// The warpgroups of a block, and how many have the same group.
    pub(super) split: usize,
    sharers: usize,
    exchange_at: usize,
    /// The blocks that an SM should have room for.
    pub(super) resident: usize,
    /// Of a second product: its columns, the tiles of 8 whose sums a lane holds, and how many times so many it has.
    pub(super) columns: usize,
    chunk: usize,
    chunks: usize,
    parts_of_result: usize,
    /// The bytes of a lane's numbers of a slice, and those of a target's record and of a source's.
    quad_bytes: usize,
    pub(super) record_bytes: [usize; 2],
    step_bytes: usize,
    trip_bytes: usize,
    /// Those of a target's partial results of one group.
    pub(super) partial_bytes: usize,
    pub(super) shared_bytes: usize,
    /// The entries of a ranking, or 0.
    pub(super) ranks: usize,
}

impl Shape {
    /// That of the epilogue with this `number`.
    pub(super) fn of(lowered: &Lowered, number: usize, limits: &Limits) -> Self {
        let (matrices, epilogue) = (&lowered.matrices, &lowered.epilogues[number]);
        let (real, products) = (matrices.real.bytes(), matrices.products.len());
        let state = lowered.reducing.as_ref().map_or(&[][..], |(reduction, _)| &reduction.identity);
        let state_bytes = Struct::size(state.iter().map(|start| start.scalar()), 1);
        let ranks = if epilogue.is_ranking { state.len().div_ceil(2) } else { 0 };
        let parts = if ranks > 0 { 1 } else { 2 };
        let quad_bytes = if matrices.real == Scalar::F64 { 32 } else { 8 * parts };
        let each_slices = || matrices.products.iter().map(|product| product.width.div_ceil(SLICE));
        let used_slices: usize = each_slices().sum();
        let record = |load: &Function| {
            let own = Struct::size(load.results.iter().map(|&value| load.scalar(value)), 1);
            let measures =
                if products == 0 { own } else { own.next_multiple_of(real) + 3 * real * products };
            measures.next_multiple_of(16)
        };
        let record_bytes = [record(&epilogue.loads[1]), record(&epilogue.loads[2])];
        let second = matrices.columns.get(number);
        let columns = second.map_or(0, |columns| columns.count);
        let tiles = columns.div_ceil(8);
        // Each pass repeats the first products and the epilogue. Kept scalars make each tile dearer instead.
        let passes = (tiles * real).div_ceil(2 * HELD_TILE_BYTES);
        let (chunks, sharers, passes, steps) = match () {
            () if tiles * real <= HELD_TILE_BYTES => (1, 1, 1, 1),
            () if (passes - 1) * (used_slices + 8) <= 3 * tiles => (2 * passes, 2, passes, 2),
            () => ((tiles * real).div_ceil(32), 1, 1, KEPT_STEPS),
        };
        let chunk = tiles.div_ceil(chunks);

        // The registers of a lane's entries, of its states or sums, and of the targets' slices that it holds.
        let entries = 8 * real * (products + usize::from(second.is_some()));
        let sums = if second.is_some() { 2 * real * chunk } else { state_bytes };
        let is_whole =
            chunks == 1 && entries + sums + used_slices * quad_bytes <= MOST_HELD && sums <= 64;
        let held = if is_whole { used_slices * quad_bytes } else { 32 * used_slices.min(1) };
        let blocks = match 64 + entries + sums + held {
            ..=112 if used_slices == 0 => 5,
            ..=136 => 4,
            137..=176 => 3,
            _ => 2,
        };

        let (slice_bytes, chunk_bytes) = (4 * STEP * quad_bytes, 2 * STEP * chunk * quad_bytes);
        let (run, unit) = if is_whole { (1, 1) } else { (STAGE_BYTES / slice_bytes, STAGE_BYTES) };
        let slices: usize = each_slices().map(|own| own.next_multiple_of(run)).sum();
        let step_bytes = (slices * slice_bytes + STEP * record_bytes[1]).next_multiple_of(unit);

        let trip_bytes = steps * (step_bytes + chunks * chunk_bytes.next_multiple_of(unit));

        // If the targets are in shared memory, all the warps of an SM have the same ones.
        let split = if sharers == 1 && !is_whole && slices > 0 { blocks } else { sharers };
        let exchanged = (sharers - 1) * 2 * BLOCK_TARGETS * (8 * quad_bytes + 4 * real);
        let trips = [4, 2]
            .into_iter()
            .find(|trips| is_whole && trips * trip_bytes <= LONGEST_STAGE)
            .unwrap_or(1);
        let stage = if is_whole { trips * trip_bytes } else { STAGE_BYTES };
        let shared = |(keeps_targets, depth): (bool, usize)| match keeps_targets {
            _ if is_whole => depth * stage,
            true => depth * split * stage + 4 * slices * slice_bytes,
            false => depth * (split + 4) * stage,
        };
        let fits = |choice: &_| {
            shared(*choice) + exchanged + OTHER_SHARED <= limits.most_shared_per_block as usize
        };
        let choices = [(true, if is_whole { 2 } else { 4 }), (true, 2), (false, 4)];
        let (keeps_targets, depth) = choices.into_iter().find(fits).unwrap_or((false, 2));
        Self {
            parts,
            used_slices,
            slices,
            run,
            steps,
            trips,
            depth,
            passes,
            is_whole,
            keeps_targets,
            split,
            sharers,
            resident: if sharers > 1 { 1 } else { blocks / split },
            columns,
            chunk,
            chunks,
            parts_of_result: second.map_or(0, |columns| columns.parts.results.len() / 2),
            quad_bytes,
            record_bytes,
            step_bytes,
            trip_bytes,
            partial_bytes: if second.is_some() {
                (8 * chunks * chunk + 2) * real
            } else {
                state_bytes
            },
            exchange_at: shared((keeps_targets, depth)),
            shared_bytes: shared((keeps_targets, depth)) + exchanged,
            ranks,
        }
    }

    /// Whether a step's records fit in a stage.
    pub(super) fn is_possible(&self) -> bool {
        STEP * self.record_bytes[1] <= STAGE_BYTES
    }

    /// The slices from the start of a product of this `width` to that of the next.
    pub(super) fn slices_of(&self, width: usize) -> usize {
        width.div_ceil(SLICE).next_multiple_of(self.run)
    }

    pub(super) fn block_groups(&self) -> usize {
        self.split / self.sharers
    }

    pub(super) fn tiles(&self) -> usize {
        self.chunks * self.chunk
    }

    /// The bytes of a target's slices, and of a source's part of the stream.
    pub(super) fn packed_bytes(&self) -> [usize; 2] {
        [4 * self.slices * self.quad_bytes, self.trip_bytes.div_ceil(self.steps * STEP)]
    }

    /// Those of the stream of a batch. A block reads all its groups, and a few stages ahead.
    pub(super) fn stream_bytes(&self, groups: usize, group_len: usize) -> usize {
        let trips = groups.next_multiple_of(self.block_groups()) * group_len / (self.steps * STEP);
        (trips + self.depth * self.trips) * self.trip_bytes
    }

    /// About how many instructions could run in the time of a pair, whose epilogue takes so many.
    pub(super) fn cost(&self, epilogue: f64) -> f64 {
        let products = if self.quad_bytes == 32 { 8.0 } else { (2 * self.parts - 1) as f64 };
        let mmas =
            products * ((self.passes * self.used_slices) as f64 + self.tiles() as f64 / 2.0) / 4.0;
        let others = 8.0 * f64::from(u8::from(self.slices > 0))
            + 6.0 * f64::from(u8::from(self.columns > 0));
        match self.ranks {
            0 => MMA_CYCLES * mmas + self.passes as f64 * (others + epilogue),
            _ => 2.0 * (MMA_CYCLES * mmas + others) + epilogue.min(16.0),
        }
    }
}
