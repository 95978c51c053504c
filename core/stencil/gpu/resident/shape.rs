//! What a kernel asks of a block that keeps its tile on the chip, and the few shapes that result.

use std::collections::HashSet;

use crate::cuda::Limits;
use crate::stencil::gpu::source::Watching;
use crate::stencil::lowered::{Lowered, Tap};
use crate::stencil::wall::Wall;

/// The sizes of block that are tried, each with the registers that it leaves a thread.
const BLOCKS: [(usize, usize); 7] =
    [(1024, 64), (768, 80), (640, 96), (512, 128), (384, 168), (256, 255), (128, 255)];

/// A thread's code for one step is kept to about this many instructions, for the compiler's sake.
const MOST_INSTRUCTIONS: f64 = 2500.0;

/// All that the source depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::stencil) struct Shape {
    /// The cells of a thread, at most 32.
    pub(super) register_tile: [usize; 3],
    /// The most threads in a block.
    pub(super) threads: usize,
}

/// What a kernel needs, whatever its shape.
pub(super) struct Needs {
    /// The longer reach of each axis, since a mirror turns one side's into the other's.
    pub(super) reach: [usize; 3],
    pub(super) is_periodic: [bool; 3],
    /// How many cells past each wall are read by cells that are stepped.
    pub(super) ghosts: [[usize; 2]; 3],
    pub(super) item_bytes: usize,
    /// The bytes of a ghost's entry in its block's list.
    pub(super) ghost_bytes: usize,
    /// The bytes of a cell in each array in shared memory.
    shared: Vec<usize>,
}

/// A shape, and what a thread of it does in a step.
pub(super) struct Candidate<'a> {
    pub(super) shape: Shape,
    pub(super) needs: &'a Needs,
    pub(super) instructions: f64,
    /// The words that it moves to and from shared memory.
    pub(super) words: f64,
}

impl Needs {
    pub(super) fn of(lowered: &Lowered) -> Self {
        let reach = lowered.reach().map(|[low, high]| low.max(high));
        let ghosts = |axis: usize| {
            lowered.walls[axis].map(|wall| if wall == Wall::Fixed { 0 } else { reach[axis] })
        };
        let (mut shared, mut ghost_bytes) = (Vec::new(), 0);
        for (number, field) in lowered.fields.iter().enumerate() {
            if lowered.footprint(number).any(|offset| offset != [0; 3]) {
                let is_stepped = number < lowered.outputs.len();
                shared.extend(vec![field.column.scalar.bytes(); 1 + usize::from(is_stepped)]);
                ghost_bytes += 2 * usize::from(is_stepped);
            }
        }
        Self {
            reach,
            is_periodic: lowered.is_periodic(),
            ghosts: [0, 1, 2].map(ghosts),
            item_bytes: lowered.item_bytes(),
            ghost_bytes: if ghost_bytes == 0 { 0 } else { ghost_bytes + 2 },
            shared,
        }
    }
}

impl Shape {
    pub(super) fn cells(self) -> usize {
        self.register_tile.iter().product()
    }

    pub(super) fn pad(self, needs: &Needs) -> usize {
        needs.reach[2].div_ceil(self.register_tile[2])
    }

    /// At least the size of the template's `Shared`.
    pub(super) fn shared_bytes(self, needs: &Needs) -> usize {
        let slots = self.cells() * self.threads + 2 * self.pad(needs);
        32 + needs.shared.iter().map(|bytes| (slots * bytes).next_multiple_of(8)).sum::<usize>()
    }
}

/// The shapes that this kernel can have on this GPU.
pub(super) fn candidates<'a>(
    lowered: &Lowered,
    needs: &'a Needs,
    limits: &Limits,
    watching: Watching,
) -> Vec<Candidate<'a>> {
    // The grids of a batch share nothing.
    let is_flat = lowered.is_batch && needs.reach[0] == 0;
    let register_tiles: &[[usize; 3]] = match lowered.rank {
        1 => &[[1, 1, 1], [1, 1, 4], [1, 1, 16]],
        2 if is_flat => &[[1, 1, 1], [1, 1, 4], [1, 1, 16]],
        3 if is_flat => &[[1, 1, 1], [1, 2, 2], [1, 4, 4]],
        2 => &[[1, 1, 1], [2, 1, 2], [4, 1, 4]],
        _ => &[[1, 1, 1], [2, 2, 2], [2, 2, 4]],
    };
    let cost = lowered.update.cost().weighted(limits.f64_slowdown);
    let length = lowered.update.cost().instructions();
    let words_of = |field: usize| lowered.fields[field].column.scalar.bytes().div_ceil(4);
    let stepped: usize = (0..lowered.outputs.len()).map(words_of).sum();
    let all: usize = (0..lowered.fields.len()).map(words_of).sum();
    let candidate = |&register_tile: &[usize; 3]| {
        let cells: usize = register_tile.iter().product();
        if cells > 1 && cells as f64 * length.max(lowered.taps.len() as f64) > MOST_INSTRUCTIONS {
            return None;
        }
        let read: usize =
            taps_beside(lowered, register_tile).iter().map(|tap| words_of(tap.field)).sum();
        let receivers = if watching == Watching::Cells { 2 * cells / register_tile[2] } else { 0 };
        // New values take over the registers of old ones as a step goes through the register tile.
        let values = cells * all + (cells * stepped + read) / 2;
        let registers = 28 + values + receivers + (length as usize / 8).min(32);
        // An eighth of the shared memory is left for ghosts.
        let fits = |&(threads, most): &(usize, usize)| {
            let bytes = Shape { register_tile, threads }.shared_bytes(needs);
            registers <= most && bytes <= limits.most_shared_per_block as usize / 8 * 7
        };
        let (threads, _) = BLOCKS.into_iter().find(fits)?;
        let words = (read + cells * stepped) as f64;
        let instructions = cells as f64 * (cost + stepped as f64) + words + 10.0;
        Some(Candidate { shape: Shape { register_tile, threads }, needs, instructions, words })
    };
    register_tiles.iter().filter_map(candidate).collect()
}

/// What a register tile reads of other register tiles, from its first cell.
fn taps_beside(lowered: &Lowered, register_tile: [usize; 3]) -> HashSet<Tap> {
    let [depth, height, width] = register_tile.map(|extent| extent as i32);
    let mut taps = HashSet::new();
    for k in 0..depth * height * width {
        let cell = [k / width / height, k / width % height, k % width];
        for tap in &lowered.taps {
            let offset = [0, 1, 2].map(|axis| cell[axis] + tap.offset[axis]);
            if offset.iter().zip([depth, height, width]).any(|(at, end)| !(0..end).contains(at)) {
                taps.insert(Tap { offset, ..*tap });
            }
        }
    }
    taps
}
