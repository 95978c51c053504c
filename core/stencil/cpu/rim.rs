//! Updates the cells beside a wall that computes its ghost cells, and others that are [unusual](super::usual).
//!
//! All cells first take the inner update, which needs no coordinates. The few on the rim are then
//! gathered into lanes, wherever they lie, and take the whole one.

use super::layout::Turn;
use super::tile::{Region, Tile, width};
use crate::cpu::{Machine, first_lanes, lanes_of};
use crate::stencil::lowered::flatten;

/// The cells that wait for their update.
#[derive(Default)]
pub(super) struct Rim {
    cells: Vec<[i64; 3]>,
    positions: Vec<usize>,
}

impl Rim {
    /// Updates the unusual cells of `region`, and no others. Gives the lowest that trapped, and its site.
    pub(super) fn update(
        &mut self,
        machine: &mut Machine,
        tile: &Tile,
        region: &Region,
        turn: &Turn,
    ) -> Option<(u64, u32)> {
        let (Self { cells, positions }, mut least) = (self, None);
        in_lanes(tile, tile.unusual(region), cells, |cells| {
            positions.clear();
            positions.extend(cells.iter().map(|&cell| tile.position(cell)));
            machine.fetch_each(&turn.taps, positions);
            least = least.into_iter().chain(update_lanes(machine, tile, cells)).min();
            machine.deposit_each(&turn.results, positions);
        });
        least
    }

    pub(super) fn cells(&mut self) -> &mut Vec<[i64; 3]> {
        &mut self.cells
    }
}

/// Gives `take` the cells of some `regions`, as many at a time as there are lanes. They are gathered in `cells`.
pub(super) fn in_lanes(
    tile: &Tile,
    regions: impl Iterator<Item = Region>,
    cells: &mut Vec<[i64; 3]>,
    mut take: impl FnMut(&[[i64; 3]]),
) {
    let lanes = tile.schedule.programs.frame.lanes();
    for region in regions {
        tile.each_first(&region, |[z, y, x]| {
            for k in 0..width(&region) {
                cells.push([z, y, x + k as i64]);
                if cells.len() == lanes {
                    take(cells);
                    cells.clear();
                }
            }
        });
    }
    if !cells.is_empty() {
        take(cells);
        cells.clear();
    }
}

/// Takes the whole update of these `cells`, whose taps are in the lanes. Gives the lowest that trapped, and its site.
pub(super) fn update_lanes(
    machine: &mut Machine,
    tile: &Tile,
    cells: &[[i64; 3]],
) -> Option<(u64, u32)> {
    let (programs, active) = (tile.schedule.programs, first_lanes(cells.len()));
    for (axis, slot) in programs.update.coordinates.iter().enumerate() {
        if let &Some(slot) = slot {
            let lanes = machine.row::<u64>(slot).iter_mut();
            lanes.zip(cells).for_each(|(lane, cell)| *lane = tile.coordinate(axis, cell[axis]));
        }
    }
    machine.run(&programs.update.program, active);
    let trap = programs.trap.filter(|&trap| machine.first_nonzero(trap, active).is_some())?;
    let index = |lane: usize| {
        flatten(
            [0, 1, 2].map(|axis| tile.coordinate(axis, cells[lane][axis]) as usize),
            tile.schedule.job.shape,
        )
    };
    let sites = machine.row::<u32>(trap);
    lanes_of(active)
        .filter(|&lane| sites[lane] != 0)
        .map(|lane| (index(lane) as u64, sites[lane]))
        .min()
}
