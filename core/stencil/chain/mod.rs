//! Consecutive calls over one grid, which share a pass over memory.
//!
//! Each call is a [`Link`]. `merge` and `cut` make them one [`Chain`] of stages, and `traffic` finds the columns that need
//! not move in every pass. One stage is an ordinary stencil, and several stream by `gpu/stream/chained/`.

mod alone;
mod cut;
mod guards;
mod joined;
mod merge;
mod traffic;

use std::hash::{Hash, Hasher};

pub(super) use self::alone::{source, stepper};
pub(super) use self::joined::Stencil;
pub(crate) use self::joined::join;
use super::lowered::Lowered;
use crate::element::{Column, Layout};
use crate::ir::{Buffer, Function};
use crate::view::Producer;

/// A column of an array. Buffers past the inputs' stand for what the links make.
pub(super) type Variable = (Buffer, Column);

/// All that a [`Chain`] depends on.
#[derive(PartialEq, Eq, Hash)]
struct Signature {
    links: Vec<Link>,
    /// For each input, whether it is the same in every step. Those that results replace come last.
    is_constant: Vec<bool>,
    /// Each with the buffer that has its items after the last link.
    results: Vec<(Buffer, Array)>,
    /// If the results are the next step's inputs, and one of the inputs is the step's number.
    step: Option<Buffer>,
    is_carried: bool,
    /// Whether the schedule keeps the fixed cells, which it can for one link.
    leaves_fixed: bool,
}

/// One call. The chain's scalars are those of its links in turn.
#[derive(PartialEq, Eq, Hash)]
struct Link {
    name: &'static str,
    code: Code,
    /// The chain's buffer for each of its own, and whether that can be tapped.
    reads: Vec<(Buffer, bool)>,
    writes: Vec<(Buffer, Layout)>,
}

#[derive(Clone, Copy)]
enum Code {
    /// Its scalars are followed by the number of its step, and by the ends of its free cells on each axis.
    /// If it `counts`, that number goes up with each step of the chain.
    Stencil { lowered: &'static Lowered, counts: bool },
    /// Its scalars are followed by the grid's height and width.
    Items(&'static Producer),
}

impl Code {
    fn key(self) -> (usize, bool) {
        match self {
            Self::Stencil { lowered, counts } => (crate::memo::id(lowered), counts),
            Self::Items(producer) => (crate::memo::id(producer), false),
        }
    }
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Code {}

impl Hash for Code {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// An array that a chain fills.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Array {
    layout: Layout,
    /// The input whose place it takes.
    pub(super) replaces: Option<Buffer>,
    /// Whether nothing but the chain writes to that, so that two copies of it can be kept in step.
    is_private: bool,
}

/// One step of some calls.
pub(super) struct Chain {
    /// All have the same inputs and uniforms. A call that reads no neighbour that the stage before has made
    /// is a part of that stage.
    pub(super) stages: Vec<Stage>,
    pub(super) arrays: Vec<Array>,
    /// Those of all the `arrays`.
    pub(super) columns: Vec<Stored>,
    /// The conditions that its columns' traffic names, and then what its stages load from tables and views.
    pub(super) lookups: Vec<Lookup>,
    /// The chain as an ordinary stencil that steps its last input, if it is one.
    pub(super) plain: Option<Lowered>,
    /// For each link, the bytes that it moves for a cell in a pass of its own, and its instructions.
    pub(super) apart: Vec<(usize, f64)>,
}

pub(super) struct Stage {
    pub(super) name: String,
    pub(super) lowered: Lowered,
    /// One for each output.
    pub(super) makes: Vec<Variable>,
    /// The number of the lookup for each parameter of the update that follows its taps.
    pub(super) lookups: Vec<usize>,
}

/// A scalar that depends on the cell and on no tap, and so can be loaded long before it is needed.
pub(super) struct Lookup {
    /// It takes the uniforms, `z`, `y` and `x`.
    pub(super) function: Function,
    pub(super) varies_with_z: bool,
}

/// A column of a result.
pub(super) struct Stored {
    pub(super) array: usize,
    pub(super) column: Column,
    pub(super) from: Variable,
    pub(super) traffic: Traffic,
}

/// What a step does to a column that replaces another. The numbers are those of [lookups](Chain::lookups), each a
/// `bool` that is the same in every step.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Traffic {
    Dense,
    Unchanged,
    /// It changes only where it is `written`, and its old items matter only where it is `read`.
    Sparse {
        read: usize,
        written: usize,
    },
    /// It takes the old items of the column of the results with the number `from`. If that is only in some cells, the
    /// others keep their own, which nothing reads.
    Renamed {
        from: usize,
        written: Option<usize>,
    },
}

impl Traffic {
    /// Whether a pass leaves some of its cells unwritten, which both copies of the array must then hold.
    pub(super) fn has_twins(self) -> bool {
        matches!(self, Self::Unchanged | Self::Sparse { .. })
    }
}

impl Chain {
    /// The column of an input whose place one of the results' takes.
    pub(super) fn replaced_by(&self, column: usize) -> Option<Variable> {
        let Stored { array, column, .. } = self.columns[column];
        Some((self.arrays[array].replaces?, column))
    }

    /// The number of the results' column that takes the place of an input's.
    pub(super) fn column_replacing(&self, variable: Variable) -> Option<usize> {
        (0..self.columns.len()).find(|&column| self.replaced_by(column) == Some(variable))
    }
}
