//! Updates the cells beside a wall that computes its ghost cells.
//!
//! All cells first take the inner update, which needs no coordinates. The few on the rim are then
//! gathered into lanes, wherever they lie, and take the whole one.

use std::ops::Range;

use super::layout::Turn;
use super::tile::{Region, Tile, width};
use crate::cpu::{Machine, first_lanes};

/// The cells that wait for their update.
#[derive(Default)]
pub(super) struct Rim {
    positions: Vec<usize>,
    coordinates: [Vec<u64>; 3],
}

impl Rim {
    /// Updates the cells of `region` that lie within the `margins` of the grid's sides, and no others.
    pub(super) fn update(
        &mut self,
        machine: &mut Machine,
        tile: &Tile,
        region: &Region,
        margins: &[[usize; 2]; 3],
        turn: &Turn,
    ) {
        let (job, mut rest) = (tile.schedule.job, region.clone());
        for axis in (0..3).filter(|&axis| margins[axis] != [0; 2]) {
            let ([low, high], Range { start, end }) = (margins[axis], rest[axis].clone());
            let first = (low as i64).max(start).min(end);
            let last = (job.shape[axis] as i64 - high as i64).min(end).max(first);
            for side in [start..first, last..end] {
                rest[axis] = side;
                self.add(machine, tile, &rest, turn);
            }
            rest[axis] = first..last;
        }
        self.flush(machine, tile, turn);
    }

    fn add(&mut self, machine: &mut Machine, tile: &Tile, region: &Region, turn: &Turn) {
        let lanes = tile.schedule.programs.frame.lanes();
        tile.each_row(region, |[z, y, x], position| {
            for k in 0..width(region) {
                self.positions.push(position + k);
                for (axis, at) in [z, y, x + k as i64].into_iter().enumerate() {
                    self.coordinates[axis].push(tile.coordinate(axis, at));
                }
                if self.positions.len() == lanes {
                    self.flush(machine, tile, turn);
                }
            }
        });
    }

    fn flush(&mut self, machine: &mut Machine, tile: &Tile, turn: &Turn) {
        let (update, count) = (&tile.schedule.programs.update, self.positions.len());
        if count == 0 {
            return;
        }
        for (slot, coordinates) in update.coordinates.iter().zip(&mut self.coordinates) {
            if let &Some(slot) = slot {
                machine.row(slot)[..count].copy_from_slice(coordinates);
            }
            coordinates.clear();
        }
        machine.fetch_each(&turn.taps, &self.positions);
        machine.run(&update.program, first_lanes(count));
        machine.deposit_each(&turn.results, &self.positions);
        self.positions.clear();
    }
}
