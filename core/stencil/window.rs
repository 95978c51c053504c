//! A cell of a grid with the cells around it: on the host, and as a kernel sees it.

use std::{array, fmt, ops};

use super::boundary::{self, Boundaries, Boundary};
use super::wall::{self, Image, Wall};
use crate::storage::count_items;
use crate::trace::library::{Family, Windows};
use crate::trace::staged::{Operator, Peel, Raw, hash};
use crate::{Error, ErrorKind, Result};

/// What a [`#[stencil]`](macro@crate::stencil) sees of a grid of `D` axes: one cell, and the cells
/// around it. Write its type as `Window<f32, 2>`.
///
/// `window[[i, j]]` is the cell at that offset, in the order of the axes. Past the grid, the
/// [`Boundary`] says what it is. In a kernel an offset must be constant once loops are unrolled.
///
/// On the host, [`new`](Self::new) makes one, to test the plain function with.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[stencil]
/// fn curvature(u: Window<f32, 1>) -> f32 {
///     u[[-1]] - 2.0 * u[[0]] + u[[1]]
/// }
///
/// let squares = [0.0, 1.0, 4.0, 9.0];
/// assert_eq!(curvature(Window::new(&squares, [4], [2], Boundary::Clamp)?), 2.0);
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Window<'a, T, const D: usize> {
    grid: &'a [T],
    shape: [usize; D],
    cell: [usize; D],
    /// Each side's wall, with its value if it has one.
    sides: [[(Wall, Option<T>); 2]; D],
    step: usize,
}

impl<'a, T: Copy, const D: usize> Window<'a, T, D> {
    /// The window at `cell` of a row-major `grid`, in step 0. Past a [`Boundary::Fixed`] it clamps.
    ///
    /// # Errors
    ///
    /// If the grid does not have this shape, the cell is outside it, or the boundary does not fit.
    /// A window lends cells that exist, so a wall that computes its ghost cells is refused too.
    pub fn new(
        grid: &'a [T],
        shape: [usize; D],
        cell: [usize; D],
        boundary: impl Boundaries<T>,
    ) -> Result<Self> {
        if count_items(&shape) != Some(grid.len()) {
            let message = format!("a grid of {} items cannot have the shape {shape:?}", grid.len());
            return Err(Error::new(ErrorKind::Shape, message));
        }
        index_of(&cell, &shape)?;
        let sides = boundary.listed(D);
        boundary::check(&sides, D)?;
        let computed = sides.as_flattened().iter().filter(|side| side.rule().is_some());
        if let Some(wall) = computed.filter_map(Boundary::exclusive_name).next() {
            let message = format!(
                "a window on the host has no room for the ghost cells that `{wall}` computes; add \
                 them to the grid, or `apply` the stencil on `Device::cpu()`"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let side = |side: Boundary<T>| match side {
            Boundary::Value(value) => (Wall::Value, Some(value)),
            side => (side.wall(), None),
        };
        Ok(Self { grid, shape, cell, sides: array::from_fn(|axis| sides[axis].map(side)), step: 0 })
    }

    /// The same window in another step. This is for the host alone.
    #[must_use]
    pub fn at_step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    /// The cell at this offset, or `None` if that is outside the grid, whatever the boundary.
    pub fn get(&self, offset: [isize; D]) -> Option<T> {
        let mut index = 0;
        for ((at, along), extent) in self.cell.into_iter().zip(offset).zip(self.shape) {
            index = index * extent + at.checked_add_signed(along).filter(|&at| at < extent)?;
        }
        Some(self.grid[index])
    }

    /// The coordinates of the cell.
    pub fn cell(&self) -> [usize; D] {
        self.cell
    }

    /// The extent of each axis of the grid, or if the call is [`staggered`](crate::Stencil::staggered), of
    /// this window's own array.
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// The number of the step, counted from [`starting_at`](crate::Stencil::starting_at), or from 0.
    pub fn step(&self) -> usize {
        self.step
    }
}

/// The row-major index of a cell, which must be inside the grid.
pub(super) fn index_of(cell: &[usize], shape: &[usize]) -> Result<usize> {
    if cell.len() != shape.len() || cell.iter().zip(shape).any(|(at, extent)| at >= extent) {
        let message = format!("the cell {cell:?} is not in a grid of the shape {shape:?}");
        return Err(Error::new(ErrorKind::Shape, message));
    }
    Ok(cell.iter().zip(shape).fold(0, |index, (at, extent)| index * extent + at))
}

impl<T, const D: usize> ops::Index<[isize; D]> for Window<'_, T, D> {
    type Output = T;

    fn index(&self, offset: [isize; D]) -> &T {
        let mut index = 0;
        for (axis, sides) in self.sides.iter().enumerate() {
            let at = (self.cell[axis] as i64).saturating_add(offset[axis] as i64);
            let walls = sides.each_ref().map(|side| side.0);
            match wall::image(walls, self.shape[axis] as i64, at) {
                Image::Cell(at) => index = index * self.shape[axis] + at as usize,
                Image::Value(side) => match &sides[side].1 {
                    Some(value) => return value,
                    None => unreachable!("only a wall with a value gives one"),
                },
            }
        }
        &self.grid[index]
    }
}

impl<T, const D: usize> fmt::Debug for Window<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window")
            .field("cell", &self.cell)
            .field("shape", &self.shape)
            .field("step", &self.step)
            .finish_non_exhaustive()
    }
}

#[diagnostic::do_not_recommend]
impl<T, const D: usize> Peel for Window<'_, T, D> {
    type Peeled = Self;
}

#[diagnostic::do_not_recommend]
impl<T, const D: usize> Family for Window<'_, T, D> {
    type Methods = Windows;
}

const INDEX: u64 = hash("index");

#[diagnostic::do_not_recommend]
impl<T, const D: usize> Operator<INDEX, [isize; D]> for Window<'_, T, D> {
    fn __operator(operands: &[Raw]) -> Raw {
        Windows::index(operands)
    }
}
