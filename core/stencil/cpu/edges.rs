//! Puts right, after each step, the cells of a tile that are fixed or lie past a wall.

use super::Schedule;
use super::tile::{Region, Tile, width};
use crate::cpu::Lane;
use crate::stencil::wall::{Image, Wall, image};

/// The words of the values past a field's walls, by axis and side.
pub(super) type Outside = [[u64; 2]; 3];

/// One column of the stepped grid, in a tile that has just taken a step.
pub(super) struct Edges<'a> {
    pub(super) tile: &'a Tile<'a>,
    pub(super) field: usize,
    pub(super) outside: Outside,
    /// The first lanes of its layers.
    pub(super) old: usize,
    pub(super) new: usize,
}

impl Edges<'_> {
    /// Gets the layer ready for `steps` more. `T` is as wide as its lanes.
    pub(super) fn mend<T: Lane>(&self, area: &mut [u64], steps: usize) {
        let Schedule { job, tiling, layout, .. } = self.tile.schedule;
        let lanes: &mut [T] = bytemuck::cast_slice_mut(area);
        let region = match steps {
            0 => self.tile.own.clone(),
            _ => self.tile.read(steps, tiling.growth),
        };
        let slab = |axis: usize, range| {
            let mut slab = region.clone();
            slab[axis] = range;
            slab
        };
        let walled = || (0..3).rev().filter(|&axis| !self.tile.wraps[axis]);
        for axis in walled() {
            let (all, free, extent) = (&region[axis], &job.free[axis], job.shape[axis] as i64);
            let (start, end) = (all.start.max(0), all.end.min(extent));
            for fixed in [start..end.min(free.start as i64), start.max(free.end as i64)..end] {
                if !fixed.is_empty() {
                    self.copy(lanes, &slab(axis, fixed), self.old);
                }
            }
        }
        // The first axis comes last, so that its value wins in a corner.
        for axis in walled() {
            let (all, extent) = (&region[axis], job.shape[axis] as i64);
            let walls = job.lowered.walls_of(self.field, axis);
            let is_thin = job.shape[axis] <= 2 * tiling.growth[axis];
            let sides = [all.start..0, extent..all.end].into_iter().zip(walls);
            let read = sides.filter(|&(_, wall)| is_thin || wall != Wall::Fixed);
            for at in read.flat_map(|(past, _)| past) {
                let slab = slab(axis, at..at + 1);
                match image(walls, extent, at) {
                    Image::Value(side) => self.fill(lanes, &slab, self.outside[axis][side]),
                    Image::Cell(cell) => {
                        // A reflection is no farther from its reader than the cell it stands for.
                        debug_assert!(all.contains(&cell));
                        let distance = (cell - at) as isize * layout.strides[axis] as isize;
                        self.copy(lanes, &slab, self.new.wrapping_add_signed(distance));
                    }
                }
            }
        }
    }

    /// Copies a region from the layer that starts at `from`, which wraps if that is before the area.
    fn copy<T: Lane>(&self, lanes: &mut [T], region: &Region, from: usize) {
        let to = self.new;
        match width(region) {
            1 => self.tile.each_row(region, |_, at| lanes[to + at] = lanes[from.wrapping_add(at)]),
            width => self.tile.each_row(region, |_, at| {
                let from = from.wrapping_add(at);
                lanes.copy_within(from..from + width, to + at);
            }),
        }
    }

    fn fill<T: Lane>(&self, lanes: &mut [T], region: &Region, word: u64) {
        let (value, width) = (T::from_word(word), width(region));
        self.tile.each_row(region, |_, at| lanes[self.new + at..][..width].fill(value));
    }
}
