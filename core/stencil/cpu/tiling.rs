//! Chooses the size of the tiles and the steps in a pass, by a rough model of the time they take.

use std::array::from_fn;

use crate::stencil::job::{Job, ScheduleOverride};
use crate::stencil::lowered::{flatten, reach, unflatten};

/// Each divides [`CHECK_EVERY`](crate::stencil::job::CHECK_EVERY), so that no check cuts a pass short.
const DEPTHS: [usize; 8] = [1, 2, 3, 4, 6, 8, 12, 24];

/// A tile this large stays in a core's own cache.
const CACHE_BYTES: f64 = (384 << 10) as f64;

/// No tile is larger, unless one cell is.
const MOST_BYTES: f64 = (4 << 20) as f64;

/// The most updates in a tile's pass where a loop's trips are unknown, since a tile cannot be cancelled.
const MOST_GUESSED_UPDATES: f64 = 4096.0;

// The rest are in nanoseconds.

/// To move a byte between memory and a tile.
const BYTE_COST: f64 = 0.08;
/// To work on a byte of a tile that has left the core's cache.
const SPILL_COST: f64 = 0.01;
/// To start on another row in memory.
const ROW_COST: f64 = 40.0;
/// To start on a step of a tile.
const STEP_COST: f64 = 200.0;
/// To wake other threads, and wait for them.
const SHARING_COST: f64 = 40_000.0;
/// An `apply` is cancelled between tiles, so none should take longer than this for one step.
const LONGEST_STEP: f64 = 5e6;

#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub(super) shape: [usize; 3],
    /// How many grids of that shape there are. Each has tiles of its own.
    pub(super) grids: usize,
    /// The extents of what a tile writes. The last on each axis may be smaller.
    pub(super) own: [usize; 3],
    /// The most steps in a pass.
    pub(super) depth: usize,
    /// How far the stepped grid is read on each axis. It is the same both ways, as a mirror needs.
    pub(super) growth: [usize; 3],
    /// The same for all fields.
    pub(super) reach: [usize; 3],
    /// Whether taps lie so far apart that each gets a shifted copy of the tile, in place of a halo.
    pub(super) is_scattered: bool,
    /// About how many nanoseconds a step of the grid takes on one thread. At least one.
    pub(super) step_cost: u64,
}

/// What the time of a tile depends on, beside its size.
struct Work {
    cell_cost: f64,
    is_guess: bool,
    /// For each cell of a tile.
    bytes: f64,
    threads: f64,
}

impl Tiling {
    /// `cell_cost` is in nanoseconds.
    pub(super) fn choose(job: &Job, cell_cost: f64, most_steps: u64) -> Self {
        let (lowered, shape) = (job.lowered, job.shape);
        let stepped = if lowered.is_stepping { lowered.outputs.len() } else { 0 };
        let longer = |[low, high]: [usize; 2]| low.max(high);
        let growth = reach((0..stepped).flat_map(|field| lowered.footprint(field))).map(longer);
        let reach = lowered.reach().map(longer);
        let near = Self {
            shape,
            grids: job.grids,
            own: shape,
            depth: 1,
            growth,
            reach,
            is_scattered: false,
            step_cost: 1,
        };
        let far = Self { growth: [0; 3], reach: [0; 3], is_scattered: true, ..near };

        let lane_bytes = |column: &crate::element::Column| column.scalar.bytes().max(4) as f64;
        let field_bytes = |field: usize| lane_bytes(&lowered.fields[field].column);
        let output_bytes: f64 = lowered.outputs.iter().map(lane_bytes).sum();
        let threads = crate::pool::count() as f64;
        let is_guess = lowered.update.cost().is_guess;
        let work = |bytes: f64| Work { cell_cost, is_guess, bytes: bytes + output_bytes, threads };
        let near_work = work((0..lowered.fields.len()).map(field_bytes).sum());
        let sources = (0..stepped).chain(lowered.taps.iter().map(|tap| tap.field));
        let far_work = work(sources.map(field_bytes).sum());

        let at_depth = |depth: usize| Self { depth, ..near }.best_size(&near_work);
        let forced = job.forced.get().filter(|_| lowered.is_stepping).map(|forced| match forced {
            ScheduleOverride::Single => at_depth(1),
            ScheduleOverride::Stream(depth) | ScheduleOverride::Chained(depth) => {
                at_depth(depth.max(1) as usize)
            }
            ScheduleOverride::Resident(depth) => {
                let depth = depth.max(1) as usize;
                Self { depth, ..near }.in_thirds().timed(&near_work).or(at_depth(depth))
            }
        });
        let most_steps = if forced.is_some() { 1 } else { most_steps };
        forced.flatten().map(|(_, tiling)| tiling).unwrap_or_else(|| {
            let depths = DEPTHS.into_iter().filter(|&depth| depth as u64 <= most_steps);
            let best = fastest(depths.filter_map(at_depth).chain(far.best_size(&far_work)));
            let step_cost = (cell_cost * job.len() as f64) as u64;
            best.map_or(Self { own: [1; 3], step_cost: step_cost.max(1), ..far }, |best| best.1)
        })
    }

    /// Seams on every axis that has room for them, as a GPU's resident kernel has on a small grid.
    fn in_thirds(self) -> Self {
        let third = |axis: usize| self.shape[axis].div_ceil(3).max(self.depth * self.reach[axis]);
        Self { own: from_fn(|axis| third(axis).min(self.shape[axis])), ..self }
    }

    fn best_size(self, work: &Work) -> Option<(f64, Self)> {
        let halves = |axis: usize| {
            std::iter::successors(Some(self.shape[axis]), |&own| (own > 1).then(|| own.div_ceil(2)))
        };
        let sizes =
            halves(0).flat_map(|z| halves(1).flat_map(move |y| halves(2).map(move |x| [z, y, x])));
        fastest(sizes.filter_map(|own| Self { own, ..self }.timed(work)))
    }

    /// The time of a step on all threads, and this with its `step_cost`, if it fits.
    fn timed(self, work: &Work) -> Option<(f64, Self)> {
        let held: [f64; 3] = from_fn(|axis| self.own[axis] as f64 + 2.0 * self.halo(axis) as f64);
        let (bytes, depth) = (held.iter().product::<f64>() * work.bytes, self.depth as f64);
        // On average a step computes half the halo, but always whole rows.
        let mean = |axis: usize| (self.own[axis] + self.halo(axis) - self.reach[axis]) as f64;
        let cells = mean(0) * mean(1) * held[2];
        let may_be_long = cells * work.cell_cost > LONGEST_STEP
            || work.is_guess && cells * depth > MOST_GUESSED_UPDATES;
        if bytes > MOST_BYTES || may_be_long && cells > crate::cpu::LANES as f64 {
            return None;
        }
        let spill =
            if bytes > CACHE_BYTES { SPILL_COST * (bytes / CACHE_BYTES).sqrt() } else { 0.0 };
        let step = STEP_COST + cells * (work.cell_cost + spill * work.bytes);
        let row_cost = if self.is_whole(2) { ROW_COST / 4.0 } else { ROW_COST };
        let moves = bytes * (BYTE_COST + spill) + held[0] * held[1] * row_cost * work.bytes / 4.0;
        let (tile, tiles) = (depth * step + moves, self.len() as f64);
        let shared = tile * (tiles / work.threads).ceil() + SHARING_COST;
        let pass = if tiles > 1.0 { shared } else { tile };
        Some((pass / depth, Self { step_cost: ((tile * tiles / depth) as u64).max(1), ..self }))
    }

    /// Whether one tile spans an axis. It then needs no more halo than one step reads.
    pub(super) fn is_whole(&self, axis: usize) -> bool {
        self.own[axis] == self.shape[axis]
    }

    /// How many cells a tile holds on each side of its own.
    pub(super) fn halo(&self, axis: usize) -> usize {
        self.reach[axis]
            + if self.is_whole(axis) { 0 } else { (self.depth - 1) * self.growth[axis] }
    }

    fn counts(&self) -> [usize; 3] {
        from_fn(|axis| self.shape[axis].div_ceil(self.own[axis]))
    }

    /// The number of tiles.
    pub(super) fn len(&self) -> usize {
        self.grids * self.counts().iter().product::<usize>()
    }

    /// The grid that a tile is of, and the lowest of its own cells there.
    pub(super) fn corner(&self, tile: usize) -> (usize, [usize; 3]) {
        let (counts, [z, y, x]) = (self.counts(), unflatten(tile, self.counts()));
        let at = [z % counts[0], y, x];
        (z / counts[0], from_fn(|axis| at[axis] * self.own[axis]))
    }

    /// The index of that cell. It rises with the tile, and is past the grid after the last.
    pub(super) fn first_cell(&self, tile: usize) -> usize {
        let (grid, [z, y, x]) = self.corner(tile);
        flatten([grid * self.shape[0] + z, y, x], self.shape)
    }

    /// The tile that owns the cell with this index.
    pub(super) fn owner(&self, cell: usize) -> usize {
        let (counts, [z, y, x]) = (self.counts(), unflatten(cell, self.shape));
        let plane = z / self.shape[0] * counts[0] + z % self.shape[0] / self.own[0];
        flatten([plane, y / self.own[1], x / self.own[2]], counts)
    }
}

fn fastest(timed: impl Iterator<Item = (f64, Tiling)>) -> Option<(f64, Tiling)> {
    timed.min_by(|a, b| a.0.total_cmp(&b.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tile_is_small_where_a_cell_may_take_long() {
        let (shape, reach) = ([1, 2048, 2048], [0, 1, 1]);
        let whole = Tiling {
            shape,
            grids: 1,
            own: shape,
            depth: 2,
            growth: reach,
            reach,
            is_scattered: false,
            step_cost: 1,
        };
        let cells = |is_guess| {
            let work = Work { cell_cost: 20.0, is_guess, bytes: 8.0, threads: 2.0 };
            whole.best_size(&work).unwrap().1.own.iter().product::<usize>()
        };
        assert!(cells(true) <= 2048 && cells(false) > 8192, "{} and {}", cells(true), cells(false));
    }
}
