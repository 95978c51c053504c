//! The layout of the memory that a set of programs shares.

use std::collections::HashMap;

use super::LANES;
use super::level::Level;
use super::rows::{is_wide, row_size, word_of};
use crate::ir::{Constant, Function, Scalar, Value};

/// Arrays that would take more bytes than this on one thread get fewer lanes.
const ARRAY_BYTES: usize = 8 << 20;

/// Where a scalar lies between programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub(super) scalar: Scalar,
    pub(super) varying: bool,
    /// Whether it is a word that a program takes as that number plus the lane's.
    pub(super) counts: bool,
    /// The number of its word, or the offset of its row.
    pub(super) at: usize,
}

impl Slot {
    pub(crate) fn scalar(self) -> Scalar {
        self.scalar
    }

    /// The number of `u64` that [`Machine::save`](super::Machine::save) writes for it.
    pub(crate) fn size(self) -> usize {
        if self.is_row() { row_size(is_wide(self.scalar)) } else { 1 }
    }

    pub(super) fn is_row(self) -> bool {
        self.varying && self.scalar != Scalar::Bool
    }
}

/// The slots of a pattern, and the constants and temporaries of the programs compiled for them.
#[derive(Debug)]
pub(crate) struct Frame {
    pub(super) level: Level,
    /// The value that each word starts with.
    pub(super) words: Vec<u64>,
    constant_words: HashMap<u64, usize>,
    /// The row that holds each word in every lane, wide or not.
    pub(super) constant_rows: HashMap<(u64, bool), usize>,
    /// The number of `u64` in all rows.
    pub(super) rows_size: usize,
    /// The number of `u64` for each lane in the arrays of any one program.
    pub(super) arrays_size: usize,
}

impl Frame {
    /// The word that holds the mask of the lanes that a program was asked to run.
    pub(super) const ACTIVE: usize = 0;

    pub(crate) fn new() -> Self {
        Self {
            level: Level::best(),
            words: vec![0],
            constant_words: HashMap::new(),
            constant_rows: HashMap::new(),
            rows_size: 0,
            arrays_size: 0,
        }
    }

    /// A [uniform](Self::uniform) slot for each of these `values` of `function`.
    pub(crate) fn uniform_like(&mut self, function: &Function, values: &[Value]) -> Vec<Slot> {
        values.iter().map(|&value| self.uniform(function.scalar(value))).collect()
    }

    /// A [varying](Self::varying) slot for each of these `values` of `function`.
    pub(crate) fn varying_like(&mut self, function: &Function, values: &[Value]) -> Vec<Slot> {
        values.iter().map(|&value| self.varying(function.scalar(value))).collect()
    }

    /// A new slot for one value that all lanes share.
    pub(crate) fn uniform(&mut self, scalar: Scalar) -> Slot {
        Slot { scalar, varying: false, counts: false, at: self.word() }
    }

    /// A new slot for a parameter that counts up from lane to lane. It is set to the first `u64`. Loads at such an
    /// index need no row for it.
    pub(crate) fn counting(&mut self) -> Slot {
        Slot { counts: true, ..self.uniform(Scalar::U64) }
    }

    /// A new slot with a value for each lane.
    pub(crate) fn varying(&mut self, scalar: Scalar) -> Slot {
        let at = match scalar {
            Scalar::Bool => self.word(),
            _ => self.row(row_size(is_wide(scalar))),
        };
        Slot { scalar, varying: true, counts: false, at }
    }

    /// The number of lanes that may be active, once all programs are compiled. It is a power of
    /// two, and is [`LANES`] unless they have very long arrays.
    pub(crate) fn lanes(&self) -> usize {
        1 << (ARRAY_BYTES / (8 * self.arrays_size).max(1)).clamp(1, LANES).ilog2()
    }

    /// The memory that one machine takes.
    pub(crate) fn bytes(&self) -> usize {
        8 * (self.words.len() + self.rows_size + self.arrays_size * self.lanes())
    }

    pub(super) fn word(&mut self) -> usize {
        self.words.push(0);
        self.words.len() - 1
    }

    pub(super) fn row(&mut self, size: usize) -> usize {
        self.rows_size += size;
        self.rows_size - size
    }

    pub(super) fn constant_word(&mut self, constant: Constant) -> usize {
        let word = word_of(constant);
        *self.constant_words.entry(word).or_insert_with(|| {
            self.words.push(word);
            self.words.len() - 1
        })
    }

    /// The row that holds the value of a constant's word in every lane, if that is one.
    pub(super) fn constant_row(&mut self, word_at: usize, wide: bool) -> Option<usize> {
        let word = self.words[word_at];
        (self.constant_words.get(&word) == Some(&word_at)).then(|| {
            *self.constant_rows.entry((word, wide)).or_insert_with(|| {
                self.rows_size += row_size(wide);
                self.rows_size - row_size(wide)
            })
        })
    }
}
