//! Which cells around its register tile a thread holds, and from which plane to which.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use crate::stencil::lowered::{Lowered, Offset, reach};
use crate::stencil::wall::{Image, Wall, image};

/// What a step reads of each field, near walls too.
pub(super) struct Footprint {
    /// The cell itself, the field's taps, and every offset that a wall can turn one into.
    pub(super) fields: Vec<BTreeSet<Offset>>,
    pub(super) reach: [[usize; 2]; 3],
    /// The planes by which a level trails the one before.
    pub(super) lag: i32,
}

/// For each `[y, x]` from a register tile's first cell, the planes in which a thread holds it. It arrives
/// in the last of them, and moves back by one with each plane that the thread walks.
pub(super) type Held = BTreeMap<[i32; 2], RangeInclusive<i32>>;

impl Footprint {
    pub(super) fn of(lowered: &Lowered) -> Self {
        let of_field = |field| {
            let mut offsets: BTreeSet<_> = lowered.footprint(field).chain([[0; 3]]).collect();
            for axis in 0..3 {
                let walls = lowered.walls_of(field, axis);
                let images = offsets.iter().flat_map(|&offset| {
                    reflections(walls, offset[axis]).map(move |along| moved(offset, axis, along))
                });
                offsets.extend(images.collect::<Vec<_>>());
            }
            offsets
        };
        let fields: Vec<_> = (0..lowered.fields.len()).map(of_field).collect();
        let all = || fields.iter().flatten().copied();
        // A row is shared before the barrier, so it must come from an earlier plane than the newest.
        let lag = all().map(|[z, y, _]| z + i32::from(y != 0)).max().unwrap_or(0).max(0);
        Self { reach: reach(all()), lag, fields }
    }

    /// What a thread with a register tile of `[height, width]` holds of a field.
    pub(super) fn held(&self, field: usize, register_tile: [i32; 2]) -> Held {
        let mut held = Held::new();
        let offsets = self.fields[field].iter().copied().chain([[self.lag, 0, 0]]);
        for [z, y, x] in offsets.flat_map(|offset| cells(offset, register_tile)) {
            let planes = held.entry([y, x]).or_insert(z..=z);
            *planes = z.min(*planes.start())..=z.max(*planes.end());
        }
        held
    }

    /// The cells of a field that a thread gets from others, if it holds none from plane to plane.
    pub(super) fn neighbours(&self, field: usize, register_tile: [i32; 2]) -> Vec<Offset> {
        let all = self.fields[field].iter().flat_map(|&offset| cells(offset, register_tile));
        Vec::from_iter(BTreeSet::from_iter(all.filter(|&cell| is_outside(cell, register_tile))))
    }
}

/// What a register tile needs for a tap. Rows move whole, and the cells beside them are shuffled out of them.
fn cells([z, y, x]: Offset, [height, width]: [i32; 2]) -> impl Iterator<Item = Offset> {
    (0..height).flat_map(move |h| (0..width).flat_map(move |k| [k, k + x].map(|k| [z, h + y, k])))
}

fn is_outside([_, y, x]: Offset, [height, width]: [i32; 2]) -> bool {
    !(0..height).contains(&y) || !(0..width).contains(&x)
}

/// Each cell that is `held` from outside the register tile, in the plane in which it arrives.
pub(super) fn arrivals(held: &Held, register_tile: [i32; 2]) -> Vec<Offset> {
    let all = held.iter().map(|(&[y, x], planes)| [*planes.end(), y, x]);
    all.filter(|&cell| is_outside(cell, register_tile)).collect()
}

/// The `[z, y]` of each row of a register tile that is among other threads' `arrivals`.
pub(super) fn shared_rows(arrivals: &[Offset], height: i32) -> BTreeSet<[i32; 2]> {
    arrivals
        .iter()
        .filter(|cell| cell[2] == 0)
        .map(|&[z, y, _]| [z, y.rem_euclid(height)])
        .collect()
}

/// What stands for the offset `along`, from a cell that has `distance` others between it and the
/// wall on `side`, if that offset passes the wall. The grid is taken to be thicker than the reach.
pub(super) fn past_wall(walls: [Wall; 2], side: usize, distance: i32, along: i32) -> Option<Image> {
    const THICK: i64 = 1 << 40;
    let cell = if side == 0 { distance.into() } else { THICK - 1 - i64::from(distance) };
    let at = cell + i64::from(along);
    // Tiles wrap around a periodic axis by themselves, and what a fixed cell reads is not used.
    if (0..THICK).contains(&at) || matches!(walls[side], Wall::Periodic | Wall::Fixed) {
        return None;
    }
    Some(match image(walls, THICK, at) {
        Image::Cell(image) => Image::Cell(image - cell),
        value => value,
    })
}

/// `offset`, but `along` on this axis.
pub(super) fn moved(mut offset: Offset, axis: usize, along: i32) -> Offset {
    offset[axis] = along;
    offset
}

fn reflections(walls: [Wall; 2], along: i32) -> impl Iterator<Item = i32> {
    (0..along.abs()).filter_map(move |distance| {
        match past_wall(walls, usize::from(along > 0), distance, along)? {
            Image::Cell(offset) => Some(offset as i32),
            Image::Value(_) => None,
        }
    })
}
