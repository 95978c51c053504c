//! Moves the lanes of a varying slot to and from the scalars of a column.

use std::ops::Range;

use super::Machine;
use crate::cpu::rows::{self, is_wide, row};
use crate::cpu::{Columns, ColumnsMut, LANES, Slot};
use crate::ir::{Constant, Scalar};

impl Machine<'_> {
    /// Fills some `lanes` from as many scalars.
    #[inline(always)]
    pub(crate) fn read_lanes(&mut self, slot: Slot, lanes: Range<usize>, bytes: &[u8]) {
        let size = slot.scalar.bytes();
        if size >= 4 {
            let row: &mut [u8] = bytemuck::cast_slice_mut(&mut self.rows_mut()[slot.at..]);
            return copy(&mut row[lanes.start * size..lanes.end * size], bytes);
        }
        for (lane, bytes) in lanes.zip(bytes.chunks_exact(size)) {
            let bits =
                bytes.first_chunk().map_or(bytes[0].into(), |&pair| u16::from_ne_bytes(pair));
            self.set_lane(slot, lane, Constant::from_bits(slot.scalar, bits.into()));
        }
    }

    /// Fills the first `count` lanes as a load would, from the `first` item of a `column` on.
    #[inline]
    pub(crate) fn load_lanes(
        &mut self,
        slot: Slot,
        buffer: &Columns,
        [column, first]: [u64; 2],
        count: usize,
    ) {
        match buffer.contiguous(slot.scalar.bytes(), column, first, count) {
            Some(bytes) => self.read_lanes(slot, 0..count, bytes),
            None => (0..count).for_each(|lane| {
                self.set_word(
                    slot,
                    lane,
                    buffer.word(slot.scalar, column, first.wrapping_add(lane as u64)),
                )
            }),
        }
    }

    /// Sets one lane of a number.
    #[inline]
    pub(crate) fn set_word(&mut self, slot: Slot, lane: usize, word: u64) {
        rows::set_lane(self.rows_mut(), slot.at, is_wide(slot.scalar), lane, word);
    }

    /// The reverse of [`Self::read_lanes`].
    #[inline]
    pub(crate) fn write_lanes(&self, slot: Slot, lanes: Range<usize>, bytes: &mut [u8]) {
        let (size, narrow) =
            (slot.scalar.bytes(), || &row::<u32>(self.rows(), slot.at)[lanes.clone()]);
        match size {
            _ if slot.scalar == Scalar::Bool => {
                let mask = self.mask(slot);
                bytes
                    .iter_mut()
                    .zip(lanes)
                    .for_each(|(byte, lane)| *byte = (mask >> lane & 1) as u8);
            }
            1 => bytes.iter_mut().zip(narrow()).for_each(|(byte, &lane)| *byte = lane as u8),
            2 => {
                let pairs = bytes.as_chunks_mut().0.iter_mut();
                pairs.zip(narrow()).for_each(|(pair, &lane)| *pair = (lane as u16).to_ne_bytes());
            }
            _ => {
                let row: &[u8] = bytemuck::cast_slice(&self.rows()[slot.at..]);
                copy(bytes, &row[lanes.start * size..lanes.end * size]);
            }
        }
    }

    /// Writes the first `count` lanes of varying slots as the next items of `output`.
    pub(crate) fn write(&self, slots: &[Slot], count: usize, output: &mut ColumnsMut) {
        for (&slot, (scalar, bytes)) in slots.iter().zip(output.advance(count)) {
            debug_assert!(slot.varying && slot.scalar == scalar);
            self.write_lanes(slot, 0..bytes.len() / scalar.bytes(), bytes);
        }
    }
}

/// A whole row takes no call, since its length is known.
#[inline(always)]
fn copy(to: &mut [u8], from: &[u8]) {
    match (<&mut [u8; 4 * LANES]>::try_from(&mut *to), from.try_into()) {
        (Ok(to), Ok(from)) => *to = from,
        _ => to.copy_from_slice(from),
    }
}
