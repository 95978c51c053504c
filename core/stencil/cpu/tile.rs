//! The boxes of cells that one tile reads, computes and writes.

use std::array::from_fn;
use std::ops::Range;

use super::Schedule;
use crate::stencil::lowered::flatten;
use crate::stencil::wall::Wall;

/// Cells by their coordinates in the grid, which may lie past its walls. A range may be reversed,
/// and is then empty.
pub(super) type Region = [Range<i64>; 3];

pub(super) struct Tile<'a> {
    pub(super) schedule: &'a Schedule<'a>,
    pub(super) number: usize,
    /// The number of its grid in a stack.
    grid: usize,
    pub(super) own: Region,
    /// The cell at the start of each layer.
    origin: [i64; 3],
    /// Whether the halo goes on around a periodic axis, as copies of real cells that are stepped
    /// like any other. On other axes it ends at the walls.
    pub(super) wraps: [bool; 3],
}

impl<'a> Tile<'a> {
    pub(super) fn new(schedule: &'a Schedule, number: usize) -> Self {
        let (tiling, walls) = (&schedule.tiling, &schedule.job.lowered.walls);
        let (grid, corner) = tiling.corner(number);
        let end = |axis: usize| tiling.shape[axis].min(corner[axis] + tiling.own[axis]);
        Self {
            schedule,
            number,
            grid,
            own: from_fn(|axis| corner[axis] as i64..end(axis) as i64),
            origin: from_fn(|axis| corner[axis] as i64 - tiling.halo(axis) as i64),
            wraps: from_fn(|axis| walls[axis][0] == Wall::Periodic && !tiling.is_whole(axis)),
        }
    }

    /// The cells that must be right while `steps` more are to be taken.
    fn needed(&self, steps: usize) -> Region {
        let tiling = &self.schedule.tiling;
        from_fn(|axis| {
            let range = widen(&self.own[axis], steps * tiling.growth[axis]);
            if self.wraps[axis] { range } else { overlap(&range, &(0..tiling.shape[axis])) }
        })
    }

    /// Those of them that are not fixed.
    pub(super) fn stepped(&self, steps: usize) -> Region {
        let (needed, job) = (self.needed(steps), self.schedule.job);
        from_fn(|axis| match self.wraps[axis] {
            true => needed[axis].clone(),
            false => overlap(&needed[axis], &job.free[axis]),
        })
    }

    /// What the next of `steps` reads, if it reaches this far. There is at least one.
    pub(super) fn read(&self, steps: usize, reach: [usize; 3]) -> Region {
        let needed = self.needed(steps - 1);
        from_fn(|axis| widen(&needed[axis], reach[axis]))
    }

    /// The index of a real cell in an array whose grids have this `shape`.
    #[inline]
    pub(super) fn index(&self, cell: [i64; 3], shape: [usize; 3]) -> usize {
        let [z, y, x] = cell.map(|at| at as usize);
        flatten([self.grid * shape[0] + z, y, x], shape)
    }

    /// What the update is told for a coordinate: that of the real cell, where `z` counts through a stack.
    #[inline]
    pub(super) fn coordinate(&self, axis: usize, at: i64) -> u64 {
        let extent = self.schedule.job.shape[axis];
        let at = if (0..extent as i64).contains(&at) { at } else { at.rem_euclid(extent as i64) };
        at as u64 + if axis == 0 { (self.grid * extent) as u64 } else { 0 }
    }

    /// Where a cell lies in each layer.
    #[inline]
    pub(super) fn position(&self, cell: [i64; 3]) -> usize {
        let ([z, y, x], [plane, pitch, _]) = (self.origin, self.schedule.layout.strides);
        (cell[0] - z) as usize * plane + (cell[1] - y) as usize * pitch + (cell[2] - x) as usize
    }

    /// Gives the first cell of each row of a region.
    #[inline]
    pub(super) fn each_first(&self, region: &Region, mut visit: impl FnMut([i64; 3])) {
        if region[2].is_empty() {
            return;
        }
        for z in region[0].clone() {
            region[1].clone().for_each(|y| visit([z, y, region[2].start]));
        }
    }

    /// The same with its position.
    #[inline]
    pub(super) fn each_row(&self, region: &Region, mut visit: impl FnMut([i64; 3], usize)) {
        self.each_first(region, |cell| visit(cell, self.position(cell)));
    }

    /// The slabs of a `region` whose cells the inner update does not serve. They may overlap.
    pub(super) fn unusual(&self, region: &Region) -> impl Iterator<Item = Region> {
        (0..3).flat_map(move |axis| {
            let (extent, own) = (self.schedule.job.shape[axis] as i64, &region[axis]);
            let shifts = (own.start.div_euclid(extent)..=(own.end - 1).div_euclid(extent))
                .map(move |turns| turns * extent);
            shifts.flat_map(move |shift| {
                let all = &self.schedule.unusual[axis];
                let from =
                    all[all.partition_point(|range| range.end + shift <= own.start)..].iter();
                from.take_while(move |range| range.start + shift < own.end).map(move |range| {
                    let mut slab = region.clone();
                    slab[axis] = own.start.max(range.start + shift)..own.end.min(range.end + shift);
                    slab
                })
            })
        })
    }
}

/// The slabs that make up what lies in `region` but not `within` a box, and then the rest of it.
pub(super) fn shell(region: &Region, within: &[Range<usize>; 3]) -> ([Region; 6], Region) {
    let mut rest = region.clone();
    let slabs = [0, 1, 2].map(|axis| {
        let Range { start, end } = rest[axis];
        let first = (within[axis].start as i64).max(start).min(end);
        let last = (within[axis].end as i64).min(end).max(first);
        let sides = [start..first, last..end].map(|side| {
            rest[axis] = side;
            rest.clone()
        });
        rest[axis] = first..last;
        sides
    });
    (from_fn(|k| slabs[k / 2][k % 2].clone()), rest)
}

/// The number of cells in a row.
pub(super) fn width(region: &Region) -> usize {
    (region[2].end - region[2].start).max(0) as usize
}

fn widen(range: &Range<i64>, by: usize) -> Range<i64> {
    range.start - by as i64..range.end + by as i64
}

fn overlap(range: &Range<i64>, within: &Range<usize>) -> Range<i64> {
    range.start.max(within.start as i64)..range.end.min(within.end as i64)
}
