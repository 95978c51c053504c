//! Cuts a region of a tile into runs of lanes.

use std::ops::Range;

use super::layout::LINE;
use super::tile::{Region, Tile, width};
use crate::cpu::{LANES, first_lanes};

/// Cells that lie side by side in a tile's layers, of which some are in the region.
#[derive(Default)]
pub(super) struct Block {
    pub(super) position: usize,
    /// The lanes that are in the region. The first always is.
    pub(super) active: u64,
    /// Those lanes row by row, each run with its first cell.
    pub(super) runs: Vec<(Range<usize>, [i64; 3])>,
}

impl Block {
    /// Becomes each block of at most `lanes` lanes that has cells of the region, in order.
    pub(super) fn each(
        &mut self,
        tile: &Tile,
        region: &Region,
        lanes: usize,
        mut visit: impl FnMut(&Self),
    ) {
        let mut finish = |block: &mut Self| {
            if block.active != 0 {
                visit(block);
            }
            block.active = 0;
            block.runs.clear();
        };
        tile.each_row(region, |mut cell, mut position| {
            let end = position + width(region);
            while position < end {
                if self.active == 0 || position >= self.position + lanes {
                    finish(self);
                    self.position = position;
                }
                let lane = position - self.position;
                let count = (lanes - lane).min(end - position);
                self.active |= first_lanes(count) << lane;
                self.runs.push((lane..lane + count, cell));
                position += count;
                cell[2] += count as i64;
            }
        });
        finish(self);
    }

    /// The [coordinate](Tile::coordinate) of each active lane.
    #[inline]
    pub(super) fn coordinates(&self, tile: &Tile, axis: usize, lanes: &mut [u64; LANES]) {
        let extent = tile.schedule.job.shape[axis] as u64;
        for (run, cell) in &self.runs {
            let (run, mut at) = (&mut lanes[run.clone()], tile.coordinate(axis, cell[axis]));
            if axis < 2 {
                run.fill(at);
                continue;
            }
            for lane in run {
                *lane = at;
                at = if at + 1 == extent { 0 } else { at + 1 };
            }
        }
    }

    /// Those of its first lane, if the others follow it along one row of the grid.
    #[inline]
    pub(super) fn straight(&self, tile: &Tile) -> Option<[usize; 3]> {
        let [(ref run, cell)] = self.runs[..] else { return None };
        let cell = [0, 1, 2].map(|axis| tile.coordinate(axis, cell[axis]) as usize);
        (cell[2] + run.len() <= tile.schedule.job.shape[2]).then_some(cell)
    }
}

/// Gives ranges of positions that start on a line, and cover the region and the gaps between its rows.
pub(super) fn each_span(tile: &Tile, region: &Region, mut visit: impl FnMut(Range<usize>)) {
    if region.iter().any(Range::is_empty) {
        return;
    }
    let [planes, rows, columns] = region;
    let start = |z| tile.position([z, rows.start, columns.start]) / LINE * LINE;
    let end = |z| tile.position([z, rows.end - 1, columns.end]);
    if start(planes.start + 1) > end(planes.start) + 2 * LANES {
        planes.clone().for_each(|z| visit(start(z)..end(z)));
    } else {
        visit(start(planes.start)..end(planes.end - 1));
    }
}
