//! What the code of a stencil call depends on, without its sizes or data.

use std::ops::Range;

use super::lowered::{Offset, Split};
use super::wall::{Wall, Walls};
use crate::ir::passes::FloatMode;
use crate::trace::Kernel;
use crate::view::ViewSignature;

/// All that a lowered stencil depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    pub(super) kernel: Kernel,
    pub(super) mode: FloatMode,
    /// One for each parameter.
    pub(super) views: Vec<ViewSignature>,
    /// The position of the grid that is stepped.
    pub(super) stepped: Option<usize>,
    /// The places of the arrays' shape among the inputs' scalars.
    pub(super) extents: Range<usize>,
    pub(super) split: Split,
    /// Those of the grid.
    pub(super) walls: Walls,
    /// One for each parameter that is a window.
    pub(super) borders: Vec<Option<Border>>,
    pub(super) kept: Option<Kept>,
    pub(super) cut: Option<Cut>,
    /// The place of the scalar that says whether a cell may be near a wall with a rule.
    pub(super) near_wall: Option<usize>,
    /// Whether it may use what only the CPU's schedule has: taps of staggered windows, a tile for each
    /// grid of a stack, and an inner update. It is false if the call would use none of them.
    pub(super) is_for_cpu: bool,
}

/// What one window sees past the grid.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Border {
    pub(super) walls: Walls,
    /// What gives the value of each wall that has one.
    pub(super) values: [[Option<ViewSignature>; 2]; 3],
    pub(super) stagger: Option<Stagger>,
}

/// The shape of a window's array, where that is not the grid's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Stagger {
    /// Its places among the inputs' scalars.
    pub(super) extents: Range<usize>,
    /// How much longer each axis is.
    pub(super) excess: [i32; 3],
}

impl Signature {
    pub(super) fn stagger_of(&self, argument: usize) -> Option<&Stagger> {
        self.borders[argument].as_ref()?.stagger.as_ref()
    }

    /// Whether the schedule takes a stack as one grid, and so knows none of the walls along `z`.
    pub(super) fn is_one_stack(&self) -> bool {
        self.split.is_stacked() && !self.is_for_cpu
    }

    /// The cells that the update itself keeps.
    pub(super) fn kept(&self) -> Option<&Kept> {
        self.kept.as_ref().filter(|_| self.stepped.is_none() || self.is_one_stack())
    }

    /// Whether the schedule can give the cell at this offset of an argument that is a plain array.
    pub(super) fn has_tap(&self, argument: usize, offset: Offset) -> bool {
        // It wraps all its taps around the same axes, with the grid's period.
        let wraps = |walls: Walls| walls.map(|[low, _]| low == Wall::Periodic);
        let (own, excess) = (wraps(self.walls_of(argument)), self.excess_of(argument));
        own == wraps(self.walls)
            && (0..3).all(|axis| excess[axis] == 0 || self.is_for_cpu && !own[axis])
            && (offset[0] == 0 || !self.is_one_stack())
    }

    /// How much longer each axis of an argument is than the grid's.
    pub(super) fn excess_of(&self, argument: usize) -> [i32; 3] {
        self.stagger_of(argument).map_or([0; 3], |stagger| stagger.excess)
    }

    /// The walls as an argument meets them.
    pub(super) fn walls_of(&self, argument: usize) -> Walls {
        match &self.borders[argument] {
            Some(border) => border.walls,
            None => self.walls.map(|both| both.map(Wall::without_value)),
        }
    }

    /// `walls`, as the schedules of a slab or a stack take them. Views are read with the user's own, so that
    /// they round on every slab as on the whole grid.
    pub(super) fn scheduled(&self, mut walls: Walls) -> Walls {
        if self.is_one_stack() {
            walls[0] = [Wall::Periodic; 2];
        }
        if let (Some(cut), Some(_)) = (&self.cut, self.stepped) {
            let ends = walls[self.split.axes()[0]].iter_mut().zip(cut.ends);
            ends.filter(|end| end.1).for_each(|(wall, _)| *wall = Wall::Fixed);
        }
        walls
    }
}

/// What the code of a [`Slab`](super::job::Slab) depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cut {
    /// That of its first row among the inputs' scalars. The number of all rows follows.
    pub(super) place: usize,
    pub(super) ends: [bool; 2],
}

/// The fixed cells of `apply`, or of a stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Kept {
    /// The argument whose values they keep. There is none if they are only a slab's halos.
    pub(super) argument: Option<usize>,
    /// The places of the start and the end of the free cells, for each axis in turn.
    pub(super) free: Range<usize>,
}
