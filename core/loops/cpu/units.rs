//! How a call over all pairs is cut into units.

use std::ops::Range;

use super::programs::{Lanes, Programs};
use crate::ir::passes::WIDE;

/// About how many nanoseconds a unit takes: little against a slice, and much against a merge.
const UNIT_COST: u64 = 200_000;

/// A wide state is slow to merge, and a unit's first run may not take the fast path. So its units have
/// this many tiles, as far as they then take no more than so many nanoseconds.
const TILES_OF_WIDE: u64 = 16;
const LONGEST_UNIT: u64 = 30_000_000;

/// How one call is cut up. Units are numbered block by block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Units {
    pub(crate) targets: usize,
    pub(crate) sources: usize,
    /// The number of targets in a block.
    pub(crate) block: usize,
    pub(crate) blocks: usize,
    /// The number of sources in a chunk, a whole number of tiles.
    pub(crate) chunk: usize,
    pub(crate) chunks: usize,
    /// About how many nanoseconds a unit takes, and at least 1.
    pub(crate) unit_cost: u64,
}

impl Units {
    pub(crate) fn new(programs: &Programs, targets: usize, sources: usize) -> Self {
        let (tile, costs) = (programs.frame.lanes(), &programs.costs);
        let (block, pair_runs) = match programs.lanes {
            Lanes::Targets => (tile, tile.min(sources)),
            Lanes::Sources | Lanes::Both => (1, 1),
        };
        let tile_cost = costs.pair.saturating_mul(pair_runs as u64).saturating_add(costs.tile);
        let tiles = sources.div_ceil(tile);
        let wanted = if programs.state.len() > WIDE { TILES_OF_WIDE } else { 1 };
        let unit_tiles = wanted.clamp(UNIT_COST / tile_cost, LONGEST_UNIT / tile_cost);
        let chunks = tiles.div_ceil(unit_tiles.max(1) as usize);
        let chunk_tiles = tiles.div_ceil(chunks);
        Self {
            targets,
            sources,
            block,
            blocks: targets.div_ceil(block),
            chunk: chunk_tiles * tile,
            chunks: tiles.div_ceil(chunk_tiles),
            unit_cost: (chunk_tiles as u64 * tile_cost).saturating_add(costs.unit),
        }
    }

    /// The block and the chunk of a unit.
    pub(crate) fn unit(&self, unit: u64) -> (usize, usize) {
        ((unit / self.chunks as u64) as usize, (unit % self.chunks as u64) as usize)
    }

    pub(crate) fn targets_of(&self, block: usize) -> Range<usize> {
        piece(block * self.block, self.block, self.targets)
    }

    /// About how many nanoseconds the call takes on one thread.
    pub(crate) fn cost(&self) -> u64 {
        self.unit_cost.saturating_mul(self.blocks as u64).saturating_mul(self.chunks as u64)
    }
}

/// Up to `len` of the numbers below `end`, from `first` on.
pub(super) fn piece(first: usize, len: usize, end: usize) -> Range<usize> {
    first..first + len.min(end - first)
}
