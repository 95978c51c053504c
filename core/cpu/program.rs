//! The instructions that a machine runs.

use std::ops::Range;
use std::sync::Arc;

use super::kernels::{RowFunction, WordFunction};
use super::step::Step;
use crate::ir::{Math, Op, Scalar, Value};

/// A compiled function. It runs on any machine of the frame that it was compiled for.
#[derive(Debug)]
pub(crate) struct Program {
    pub(super) instructions: Vec<Instruction>,
}

/// An action, with the number of each word and the offset of each row or array that it touches.
#[derive(Debug)]
pub(super) struct Instruction {
    pub(super) action: Action,
    pub(super) output: usize,
    pub(super) inputs: [usize; 3],
}

/// What an instruction does. Each comment lists its inputs. An output row is never an input.
#[derive(Clone, Debug)]
#[repr(u8)]
pub(super) enum Action {
    /// Steps that name their own operands.
    Strip { wide: bool, steps: Box<[Step]> },
    /// `(row, row) -> row`.
    Rows(RowFunction),
    /// `(word, word) -> word`.
    Words(WordFunction),
    /// `(mask, word, word) -> word`, bit by bit.
    Choose,
    /// `(words) -> word`.
    EvaluateWord(Box<Rare>),
    /// `(rows) -> row`, in the lanes of a mask.
    EvaluateLanes { rare: Box<Rare>, mask: usize },
    /// `(row, row) -> row`, in the lanes of a mask, by the function of std or libm.
    HostMath { function: Math, wide: bool, mask: usize },
    /// `(row) -> word`.
    FirstLane { wide: bool },
    /// `() -> word`.
    Len { buffer: usize },
    /// `(row) -> word`: the first of these indices if they count up by one, else `u64::MAX`.
    FindRun,
    /// `(word) -> row` that counts up from it.
    Count,
    /// `(column word, first item word) -> row`.
    LoadRun { buffer: usize, scalar: Scalar },
    /// `(column word, item word) -> word`.
    LoadWord { buffer: usize, scalar: Scalar },
    /// `(column word, item row, what FindRun gave for it) -> row`, at least in the lanes of a mask.
    LoadLanes { buffer: usize, scalar: Scalar, mask: usize },
    /// `(column row, item row) -> row`, in the lanes of a mask.
    LoadScattered { buffer: usize, scalar: Scalar, mask: usize },
    /// `(index word) -> word`.
    LookUp(UniformArray),
    /// Work on arrays of `len` items.
    Array { action: ArrayAction, wide: bool, len: usize },
    /// `(mask, mask) -> mask` of the lanes in both. Jumps if there is none.
    Skip { to: usize },
    /// `(mask, mask) -> mask` of the lanes in both. Jumps if there is any.
    Repeat { to: usize },
}

/// What an instruction does with an array. Each comment lists its inputs.
#[derive(Clone, Debug)]
pub(super) enum ArrayAction {
    /// `(index row) -> row`.
    LookUp(UniformArray),
    /// `() -> array`.
    Spread(UniformArray),
    /// `(row) -> array`.
    Fill,
    /// `(array, mask) -> array`, in which other lanes stay.
    Copy,
    /// `(array, index word or row) -> row`.
    Get { index_varies: bool },
    /// `(item row, index word or row, mask) -> array`, in place.
    Set { index_varies: bool },
}

/// An array that is the same in all lanes, as words.
#[derive(Clone, Debug)]
pub(super) enum UniformArray {
    Constant(Arc<[u64]>),
    Words(Range<usize>),
}

/// An operation that is left to [`ir::eval`](crate::ir::eval).
#[derive(Clone, Debug)]
pub(super) struct Rare {
    pub(super) op: Op,
    pub(super) result: Scalar,
    /// What the operation calls each input.
    pub(super) operands: Vec<(Value, Scalar)>,
}

impl UniformArray {
    pub(super) fn items<'a>(&'a self, words: &'a [u64]) -> &'a [u64] {
        match self {
            Self::Constant(items) => items,
            Self::Words(range) => &words[range.clone()],
        }
    }
}

impl Program {
    /// About how many nanoseconds one run takes, guessing at the trips of loops.
    pub(crate) fn cost(&self) -> u64 {
        // Too many makes tasks smaller than they need be, and too few makes a call slow to cancel.
        const TRIPS: u64 = 256;
        let mut before = vec![0_u64];
        for (at, instruction) in self.instructions.iter().enumerate() {
            let own = match instruction.action {
                Action::Strip { wide, ref steps } => (2 << u8::from(wide)) * steps.len() as u64,
                Action::Rows(_) | Action::Count | Action::LoadRun { .. } => 16,
                Action::EvaluateLanes { .. } | Action::HostMath { .. } => 1000,
                Action::LoadLanes { .. } | Action::LoadScattered { .. } => 32,
                Action::Array { .. } => 32,
                Action::Repeat { to } => (before[at] - before[to]).saturating_mul(TRIPS),
                _ => 2,
            };
            before.push(before[at].saturating_add(own));
        }
        before[self.instructions.len()].saturating_add(4)
    }
}
