//! A stencil as a plain loop. It shares no code with the library, and finds what lies past a wall
//! in another way: by padding each axis, one layer at a time.

use std::array;
use std::collections::VecDeque;
use std::ops::Index;

use tilefuse::prelude::Boundary;

/// The low and the high boundary of each axis.
pub type Walls<T, const D: usize> = [(Boundary<T>, Boundary<T>); D];

/// How many layers an axis is padded by, and so the longest reach.
const PADDING: usize = 40;

/// The coordinate that a place on a padded axis copies, or the value that it holds.
type Place<T> = Result<usize, T>;

/// One array as a stencil sees it.
pub struct Padded<T, const D: usize> {
    shape: [usize; D],
    axes: [Vec<Place<T>>; D],
    items: Vec<T>,
}

/// Stands in for the library's window, with the same methods.
#[derive(Clone, Copy)]
pub struct Window<'a, T, const D: usize> {
    grid: &'a Padded<T, D>,
    cell: [usize; D],
    step: usize,
}

/// Every cell of a grid, in the order of memory.
pub fn cells<const D: usize>(shape: [usize; D]) -> impl Iterator<Item = [usize; D]> {
    (0..shape.iter().product()).map(move |mut index: usize| {
        let mut cell = [0; D];
        for axis in (0..D).rev() {
            (cell[axis], index) = (index % shape[axis], index / shape[axis]);
        }
        cell
    })
}

fn pad<T: Copy>(extent: usize, (low, high): (Boundary<T>, Boundary<T>)) -> Vec<Place<T>> {
    let mut axis: VecDeque<Place<T>> = (0..extent).map(Ok).collect();
    for layers in 0..PADDING {
        // `from_end` counts inward from the outermost layer so far.
        let next = |wall, from_end: &dyn Fn(usize) -> Place<T>| match wall {
            Boundary::Periodic => from_end(extent - 1),
            Boundary::MirrorAtFace => from_end(2 * layers),
            Boundary::MirrorAtCell if extent > 1 => from_end(2 * layers + 1),
            Boundary::Value(value) => Err(value),
            _ => from_end(layers),
        };
        let before = next(low, &|inward| axis[inward]);
        let after = next(high, &|inward| axis[axis.len() - 1 - inward]);
        axis.push_front(before);
        axis.push_back(after);
    }
    axis.into()
}

impl<T: Copy, const D: usize> Padded<T, D> {
    pub fn new(shape: [usize; D], walls: Walls<T, D>, items: Vec<T>) -> Self {
        Self { shape, axes: array::from_fn(|axis| pad(shape[axis], walls[axis])), items }
    }

    /// A further window on a grid with these walls, which clamps where they hold a value.
    pub fn further<U: Copy>(shape: [usize; D], walls: Walls<U, D>, items: Vec<T>) -> Self {
        let convert = |wall| match wall {
            Boundary::Periodic => Boundary::Periodic,
            Boundary::MirrorAtFace => Boundary::MirrorAtFace,
            Boundary::MirrorAtCell => Boundary::MirrorAtCell,
            _ => Boundary::Clamp,
        };
        Self::new(shape, walls.map(|(low, high)| (convert(low), convert(high))), items)
    }

    pub fn window(&self, cell: [usize; D], step: usize) -> Window<'_, T, D> {
        Window { grid: self, cell, step }
    }
}

/// The grid after the step of this number.
pub fn step<T: Copy, const D: usize>(
    shape: [usize; D],
    walls: Walls<T, D>,
    items: Vec<T>,
    number: usize,
    rule: impl Fn(Window<T, D>) -> T,
) -> Vec<T> {
    let grid = Padded::new(shape, walls, items);
    let thickness = |wall| if let Boundary::Fixed(layers) = wall { layers } else { 0 };
    let is_fixed = |cell: [usize; D]| {
        (0..D).any(|axis| {
            let (low, high) = walls[axis];
            cell[axis] < thickness(low) || shape[axis] - cell[axis] <= thickness(high)
        })
    };
    let next = |(cell, &old)| if is_fixed(cell) { old } else { rule(grid.window(cell, number)) };
    cells(shape).zip(&grid.items).map(next).collect()
}

impl<T: Copy, const D: usize> Window<'_, T, D> {
    pub fn cell(&self) -> [usize; D] {
        self.cell
    }

    pub fn shape(&self) -> [usize; D] {
        self.grid.shape
    }

    pub fn step(&self) -> usize {
        self.step
    }

    pub fn get(&self, offset: [isize; D]) -> Option<T> {
        let is_inside = |axis: usize| {
            self.cell[axis]
                .checked_add_signed(offset[axis])
                .is_some_and(|at| at < self.shape()[axis])
        };
        (0..D).all(is_inside).then(|| self[offset])
    }
}

impl<T, const D: usize> Index<[isize; D]> for Window<'_, T, D> {
    type Output = T;

    fn index(&self, offset: [isize; D]) -> &T {
        // Unoptimised, a `while` is several times as fast as an iterator.
        let (mut index, mut axis) = (0, 0);
        while axis < D {
            let place = (PADDING + self.cell[axis]) as isize + offset[axis];
            match &self.grid.axes[axis][place as usize] {
                Ok(at) => index = index * self.grid.shape[axis] + at,
                Err(value) => return value,
            }
            axis += 1;
        }
        &self.grid.items[index]
    }
}

#[test]
fn the_reference_pads_as_the_manual_says() {
    use Boundary::{Clamp, MirrorAtCell, MirrorAtFace, Periodic, Value};
    for (wall, expected) in [
        (Periodic, [3, 4, 1, 2]),
        (Clamp, [1, 1, 4, 4]),
        (MirrorAtFace, [2, 1, 4, 3]),
        (MirrorAtCell, [3, 2, 3, 2]),
        (Value(9), [9; 4]),
    ] {
        let grid = Padded::new([4], [(wall, wall)], vec![1, 2, 3, 4]);
        assert_eq!([-2, -1, 4, 5].map(|offset| grid.window([0], 0)[[offset]]), expected);
    }
}
