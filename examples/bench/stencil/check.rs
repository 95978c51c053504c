//! Checks a stepped grid against its reference on some cells, and against another grid on all.

use std::array;
use std::collections::HashMap;
use std::marker::PhantomData;

use tilefuse::prelude::*;

use super::models::{Fields, Model, start};
use super::{Call, Walls};
use crate::Result;
use crate::measure::TOLERANCE;

#[elementwise]
fn copied(fields: Fields) -> Fields {
    fields
}

#[elementwise]
fn differs(a: Fields, b: Fields) -> u64 {
    u64::from(a.x != b.x || a.y != b.y)
}

/// The reference, worked out only for the cells that a sample depends on.
struct Cone<M, const D: usize> {
    shape: [usize; D],
    walls: Walls,
    known: HashMap<(usize, usize), Fields>,
    model: PhantomData<M>,
}

fn index_of<const D: usize>(shape: [usize; D], cell: [usize; D]) -> usize {
    (0..D).fold(0, |index, axis| index * shape[axis] + cell[axis])
}

impl<M: Model<D>, const D: usize> Cone<M, D> {
    fn after(&mut self, steps: usize, cell: [usize; D]) -> Fields {
        let (shape, walls, index) = (self.shape, self.walls, index_of(self.shape, cell));
        if steps == 0 {
            return start(index);
        }
        if let Some(&fields) = self.known.get(&(steps, index)) {
            return fields;
        }
        let is_outer = |axis: usize| cell[axis] < M::REACH || cell[axis] + M::REACH >= shape[axis];
        if walls == Walls::Fixed && (0..D).any(is_outer) {
            return start(index);
        }
        let mut neighbour = |offset: [isize; D]| {
            let along = |axis: usize| {
                let (at, extent) = (cell[axis] as isize + offset[axis], shape[axis] as isize);
                match walls {
                    _ if 0 <= at && at < extent => at,
                    Walls::Periodic => at.rem_euclid(extent),
                    Walls::Mirrored if at < 0 => -at,
                    _ => 2 * (extent - 1) - at,
                }
            };
            self.after(steps - 1, array::from_fn(|axis| along(axis) as usize))
        };
        let fields = M::reference(&mut neighbour, index);
        self.known.insert((steps, index), fields);
        fields
    }
}

/// The relative L2 error of a grid that has taken the steps of `call`, which must be small. It is
/// sampled beside two opposite corners and at random.
pub fn error<M: Model<D>, const D: usize>(grid: &Array<M::Cell>, call: Call<D>) -> Result<f64> {
    let Call { shape, walls, steps, .. } = call;
    let inset = if walls == Walls::Fixed { M::REACH } else { 0 };
    let mut cells = vec![[inset; D], shape.map(|extent| extent - 1 - inset)];
    cells.extend([(); 3].map(|()| shape.map(|extent| fastrand::usize(inset..extent - inset))));
    let places: Vec<_> = cells.iter().map(|&cell| index_of(shape, cell)).collect();
    let places = grid.device().upload(&places)?;
    let found = copied::over(M::fields(grid).gather(&places)).apply()?.to_vec()?;

    let mut cone = Cone::<M, D> { shape, walls, known: HashMap::new(), model: PhantomData };
    let (mut gap, mut size) = (0.0, 0.0);
    for (cell, found) in cells.into_iter().zip(found) {
        let expected = cone.after(steps, cell);
        gap += (found - expected).length_squared();
        size += expected.length_squared();
    }
    match (gap / size).sqrt() {
        error if error < TOLERANCE => Ok(error),
        error => Err(format!("a result is wrong: its relative error is {error:.1e}").into()),
    }
}

/// Fails unless the two are equal in every cell, and free of NaN.
pub fn equal<M: Model<D>, const D: usize>(a: &Array<M::Cell>, b: &Array<M::Cell>) -> Result<()> {
    match differs::over(M::fields(a), M::fields(b)).sum()?.item()? {
        0 => Ok(()),
        count => Err(format!("a result is wrong: {count} cells differ from single steps").into()),
    }
}
