//! One step of a strip.

use super::strip::Operation;

/// One operation on the value at hand. It may first load that from a row, and then store it to one.
///
/// A row is named here by its offset in lanes of the strip's own width. An operation on streams loads and
/// stores those instead, by their numbers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    /// Four times the [`Operation`], plus [`LOADS`] and [`STORES`]. One jump then decides all three.
    pub(super) opcode: u16,
    /// Whether a mask that is read or made stands for its opposite.
    pub(super) invert: bool,
    /// A bit for each operand that is a row.
    rows: u8,
    pub(super) load: u32,
    pub(super) store: u32,
    pub(super) operands: [u32; 3],
}

pub(super) const LOADS: u16 = 1;
pub(super) const STORES: u16 = 2;

impl Step {
    pub(super) fn new(code: Operation, operands: [u32; 3], rows: u8) -> Self {
        Self { opcode: 4 * code as u16, invert: false, rows, load: 0, store: 0, operands }
    }

    pub(super) fn is(self, code: Operation) -> bool {
        self.opcode / 4 == code as u16
    }

    /// The row that it loads first, the step without its extras, and the row that it then stores.
    pub(super) fn parts(self) -> (Option<u32>, Self, Option<u32>) {
        let extra = |bit: u16, row| (self.opcode & bit != 0).then_some(row);
        let bare = Self { opcode: self.opcode & !(LOADS + STORES), ..self };
        (extra(LOADS, self.load), bare, extra(STORES, self.store))
    }

    /// The offset of each row that it reads or writes.
    pub(super) fn rows_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        let Self { opcode, rows, ref mut load, ref mut store, ref mut operands, .. } = *self;
        let operands = operands.iter_mut().zip(0..).map(move |(at, k)| (at, rows >> k & 1 == 1));
        let extras = [(load, opcode & LOADS != 0), (store, opcode & STORES != 0)];
        operands.chain(extras).filter_map(|(at, is_row)| is_row.then_some(at))
    }

    pub(super) fn rows(mut self) -> Vec<u32> {
        self.rows_mut().map(|row| *row).collect()
    }

    /// For a code that [takes extras](Operation::takes_extras).
    pub(super) fn load_first(&mut self, row: u32) {
        (self.opcode, self.load) = (self.opcode | LOADS, row);
    }

    /// For a code that [takes extras](Operation::takes_extras).
    pub(super) fn then_store(&mut self, row: u32) {
        (self.opcode, self.store) = (self.opcode | STORES, row);
    }
}
