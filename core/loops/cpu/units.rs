//! How a call over all pairs is cut into units.

use std::ops::Range;

use super::plan::{Lanes, Plan};
use crate::cpu::first_lanes;

/// About how many nanoseconds a unit takes: little against a slice, and much against a merge.
const UNIT_COST: u64 = 200_000;

/// How one call is cut up. Units are numbered block by block.
#[derive(Clone, Copy, Debug)]
pub(in crate::pairwise) struct Grid {
    pub(super) targets: usize,
    pub(super) sources: usize,
    pub(super) skip_self: bool,
    /// The number of sources in a tile, which is that of the lanes.
    pub(super) tile: usize,
    /// The number of targets in a block.
    pub(super) block: usize,
    pub(super) blocks: usize,
    /// The number of sources in a chunk, a whole number of tiles.
    pub(super) chunk: usize,
    pub(super) chunks: usize,
    /// About how many nanoseconds a unit takes, and at least 1.
    pub(super) unit_cost: u64,
}

impl Grid {
    pub(in crate::pairwise) fn new(
        plan: &Plan,
        targets: usize,
        sources: usize,
        skip_self: bool,
    ) -> Self {
        let (tile, costs) = (plan.frame.lanes(), &plan.costs);
        let (block, pair_runs) = match plan.lanes {
            Lanes::Targets => (tile, tile.min(sources)),
            Lanes::Sources | Lanes::Both => (1, 1),
        };
        let tile_cost = costs.pair.saturating_mul(pair_runs as u64).saturating_add(costs.tile);
        let tiles = sources.div_ceil(tile);
        let chunks = tiles.div_ceil((UNIT_COST / tile_cost).max(1) as usize);
        let chunk_tiles = tiles.div_ceil(chunks);
        Self {
            targets,
            sources,
            skip_self,
            tile,
            block,
            blocks: targets.div_ceil(block),
            chunk: chunk_tiles * tile,
            chunks: tiles.div_ceil(chunk_tiles),
            unit_cost: (chunk_tiles as u64 * tile_cost).saturating_add(costs.unit),
        }
    }

    /// The block and the chunk of a unit.
    pub(super) fn unit(&self, unit: u64) -> (usize, usize) {
        ((unit / self.chunks as u64) as usize, (unit % self.chunks as u64) as usize)
    }

    /// The mask of the lanes of `items` that must not meet one of `others`.
    #[inline]
    pub(super) fn skipped(&self, items: &Range<usize>, others: Range<usize>) -> u64 {
        let below = |other: usize| first_lanes(other.min(items.end).saturating_sub(items.start));
        if self.skip_self { below(others.end) & !below(others.start) } else { 0 }
    }

    /// About how many nanoseconds the call takes on one thread.
    pub(super) fn cost(&self) -> u64 {
        self.unit_cost.saturating_mul(self.blocks as u64).saturating_mul(self.chunks as u64)
    }
}
