//! A program before it has addresses: a flat list of nodes on virtual registers.

use crate::cpu::program::Action;
use crate::ir::{Binary, Compare, Math};

#[derive(Default)]
pub(super) struct Code {
    pub(super) nodes: Vec<Node>,
    pub(super) registers: Vec<Register>,
}

/// Words are so small that none is ever reused, so they have their real numbers from the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Word(usize),
    Register(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Register {
    /// The row of a slot or of a constant, at this offset.
    Fixed(usize),
    /// A temporary row of this many `u64`.
    Row(usize),
    /// An array of this many `u64` for each lane.
    Array(usize),
}

pub(super) struct Node {
    pub(super) work: Work,
    pub(super) output: Place,
    pub(super) inputs: Vec<Place>,
}

pub(super) enum Work {
    /// A step of a strip, on wide lanes or not. Its output may be one of its inputs.
    StripOp(StripOp, bool),
    /// `And`, `Or` or `Xor` on masks, to a word that nothing else writes.
    Masks(Binary),
    /// From uniform words to one that nothing else writes, so it may run before an open strip.
    Uniform(Action),
    Other(Action),
    /// Starts a block that is skipped unless some lane is in both input masks.
    Open {
        repeats: bool,
    },
    /// Ends a block. One that repeats does so while some lane is in both input masks.
    Close,
}

/// What a strip can do. Inputs are rows or words, except where noted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum StripOp {
    Move,
    Neg,
    Abs,
    /// A square root, a sign, or a rounding other than `round`.
    Math(Math),
    Rsqrt,
    Exp2,
    Arithmetic(Binary),
    /// On rows of 32 or 64 bits, but the count of a shift is a word. One to the right is unsigned.
    Integers(Binary),
    Fma,
    /// A product and a sum in one step, each rounded.
    MulAdd(Signs),
    /// `a * (b * b)`, where `b` is a row.
    MulSquare,
    /// `(a - b) * (a - b) + c`, where `a` or `b` is a row.
    AddSquaredGap,
    /// To a mask.
    CompareFloats(Compare),
    /// From rows to a mask.
    CompareIntegers {
        op: Compare,
        signed: bool,
    },
    /// The first input is a mask.
    Select,
}

/// Which term of `a * b + c` is negated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Signs {
    Plain,
    NegatedProduct,
    NegatedAddend,
}

impl Place {
    pub(super) fn register(self) -> Option<usize> {
        match self {
            Self::Register(register) => Some(register),
            Self::Word(_) => None,
        }
    }
}

impl Node {
    /// The registers that the node reads.
    pub(super) fn reads(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().filter_map(|place| place.register())
    }

    /// The registers that the node reads or writes.
    pub(super) fn registers(&self) -> impl Iterator<Item = usize> {
        self.reads().chain(self.output.register())
    }
}

impl Code {
    pub(super) fn register(&mut self, register: Register) -> Place {
        self.registers.push(register);
        Place::Register(self.registers.len() - 1)
    }

    /// Adds a node, and gives its output.
    pub(super) fn push(&mut self, work: Work, output: Place, inputs: &[Place]) -> Place {
        self.nodes.push(Node { work, output, inputs: inputs.to_vec() });
        output
    }

    pub(super) fn is_temporary_row(&self, register: usize) -> bool {
        matches!(self.registers[register], Register::Row(_))
    }
}
