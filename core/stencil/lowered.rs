//! A stencil as the back ends see it: the update of one cell, and the cells that it reads.
//!
//! Here every grid has three axes, `[z, y, x]`, of which `x` is contiguous. A grid of rank 2 lies
//! along `z` and `x`, and one of rank 1 along `x`. An axis that it lacks is periodic, of extent 1.

use super::wall::{Wall, Walls};
use crate::element::Column;
use crate::ir::{Buffer, Function, TrapSite};
use crate::trace::Kernel;

/// From a cell to another.
pub(super) type Offset = [i32; 3];

/// Which of the three axes a grid of this rank has.
pub(super) fn axes_of(rank: usize) -> &'static [usize] {
    match rank {
        1 => &[2],
        2 => &[0, 2],
        _ => &[0, 1, 2],
    }
}

/// How many of the user's axes count the grids of a batch, and how many each grid has.
///
/// A batch lies along `z`, which is periodic and never read beside the cell. Grids of three axes are
/// *stacked* there, one after another. A GPU's schedule takes a stack as one grid, and its update loads the
/// neighbours along `z`. The CPU's takes each grid by itself, and only `z` counts through the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Split {
    pub(super) batch: usize,
    pub(super) grid: usize,
}

impl Split {
    /// The rank that a schedule sees.
    pub(super) fn flat(self) -> usize {
        (self.grid + usize::from(self.batch > 0)).min(3)
    }

    /// Which of the three axes each grid lies along.
    pub(super) fn axes(self) -> &'static [usize] {
        &axes_of(self.flat())[self.flat() - self.grid..]
    }

    pub(super) fn is_stacked(self) -> bool {
        self.batch > 0 && self.grid == 3
    }
}

pub(super) fn flatten([z, y, x]: [usize; 3], [_, height, width]: [usize; 3]) -> usize {
    (z * height + y) * width + x
}

pub(super) fn unflatten(index: usize, [_, height, width]: [usize; 3]) -> [usize; 3] {
    [index / width / height, index / width % height, index % width]
}

/// A stencil, fused with the views among its arguments.
pub(super) struct Lowered {
    pub(super) kernel: Kernel,
    pub(super) rank: usize,
    pub(super) walls: Walls,
    /// Whether the result replaces a grid. If so, the first fields are that grid's columns, one for
    /// each of `outputs`, read or not. Its buffer follows those of the inputs.
    pub(super) is_stepping: bool,
    pub(super) is_batch: bool,
    /// Whether `update` loads from the grid that is stepped, as a stack's does on a GPU. A pass must then be one step.
    pub(super) loads_grid: bool,
    pub(super) fields: Vec<Field>,
    /// No two are equal, and `update` uses each.
    pub(super) taps: Vec<Tap>,
    /// The columns of the result.
    pub(super) outputs: Vec<Column>,
    /// What to call each. Any text, and not unique.
    pub(super) names: Vec<String>,
    /// `(the inputs' scalars, step) -> uniforms`: all that is the same for every cell of a step.
    pub(super) prepare: Function,
    /// `(uniforms, z, y, x, taps) -> (outputs, the trap's number if there are traps)`. The
    /// coordinates are `u64`. It may load from tables and views, and see `loads_grid`.
    /// A loop of unknown length in it is sure to end only for a real cell that is not fixed.
    pub(super) update: Function,
    /// Only for the CPU, and only with no trap and no loop of unknown length.
    pub(super) inner: Option<Inner>,
    /// When stepping, `(old scalars, new scalars) -> change`: the bits of the largest `|new - old|`,
    /// which order as the numbers do, with NaN above all. They are those of an `f32` in a `u32` if
    /// every column is `f32`, else of an `f64` in a `u64`.
    pub(super) change: Function,
    pub(super) traps: Vec<TrapSite>,
    /// One for each buffer, that of the stepped grid included.
    pub(super) buffer_names: Vec<String>,
}

/// The update of a cell that reads no computed ghost cell. It has the same parameters, and gives the same bits.
pub(super) struct Inner {
    pub(super) update: Function,
    /// It serves all but so many layers on each side of each axis.
    pub(super) margins: [[usize; 2]; 3],
}

/// One column of an array that has the grid's shape, but for its `excess`.
#[derive(Clone, Debug)]
pub(super) struct Field {
    /// What the user would call it, such as `w_u`. Any text, and not unique.
    pub(super) name: String,
    /// The position of the argument that reads it.
    pub(super) argument: usize,
    pub(super) buffer: Buffer,
    pub(super) column: Column,
    /// They are periodic on the same axes as the grid's.
    pub(super) walls: Walls,
    /// For each axis and side with a [`Wall::Value`], which uniform it is.
    pub(super) outside: [[Option<usize>; 2]; 3],
    /// How much longer each axis is. Only the CPU meets one that differs, and never a periodic one.
    pub(super) excess: [i32; 3],
}

/// A scalar that the update of a cell reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tap {
    pub(super) field: usize,
    pub(super) offset: Offset,
}

impl Lowered {
    /// The walls of an axis as a field meets them.
    pub(super) fn walls_of(&self, field: usize, axis: usize) -> [Wall; 2] {
        self.fields[field].walls[axis]
    }

    /// For each axis.
    pub(super) fn is_periodic(&self) -> [bool; 3] {
        self.walls.map(|[low, _]| low == Wall::Periodic)
    }

    /// The size of a cell of the result.
    pub(super) fn item_bytes(&self) -> usize {
        self.outputs.iter().map(|column| column.scalar.bytes()).sum()
    }

    /// Whether the time of a step cannot be told, for a loop of unknown length.
    pub(super) fn has_unknown_cost(&self) -> bool {
        [&self.prepare, &self.update].iter().any(|function| function.cost().is_guess)
    }

    /// The offsets at which a field is read.
    pub(super) fn footprint(&self, field: usize) -> impl Iterator<Item = Offset> {
        self.taps.iter().filter(move |tap| tap.field == field).map(|tap| tap.offset)
    }

    /// How far any field is read, on the low and the high side of each axis.
    pub(super) fn reach(&self) -> [[usize; 2]; 3] {
        reach(self.taps.iter().map(|tap| tap.offset))
    }
}

/// How far these offsets go, on the low and the high side of each axis.
pub(super) fn reach(offsets: impl IntoIterator<Item = Offset>) -> [[usize; 2]; 3] {
    let mut reach = [[0; 2]; 3];
    for offset in offsets {
        for (sides, along) in reach.iter_mut().zip(offset) {
            let side = &mut sides[usize::from(along > 0)];
            *side = (*side).max(along.unsigned_abs() as usize);
        }
    }
    reach
}
