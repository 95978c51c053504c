//! The lanes of some slots, stored so that any lane can be read back from one cache line.

use super::Machine;
use crate::Result;
use crate::cpu::rows::is_wide;
use crate::cpu::{LANES, Slot};
use crate::ir::Scalar;

/// A record is one lane of each slot, in words of 32 bits.
pub(crate) struct Records {
    /// Each with where it starts in a record.
    slots: Vec<(Slot, usize)>,
    width: usize,
    words: Vec<u32>,
}

impl Records {
    /// Of these varying `slots`. `room` gives the memory for records of so many words.
    pub(crate) fn new(
        slots: &[Slot],
        room: impl FnOnce(usize) -> Result<Vec<u32>>,
    ) -> Result<Self> {
        let (mut placed, mut width) = (Vec::new(), 0);
        for &slot in slots {
            placed.push((slot, width));
            width += 1 + usize::from(is_wide(slot.scalar));
        }
        Ok(Self { slots: placed, width, words: room(width)? })
    }
}

impl Machine<'_> {
    /// Adds a record for each of the first `count` lanes.
    pub(crate) fn append_to(&mut self, records: &mut Records, count: usize) {
        for lane in 0..count {
            for &(slot, _) in &records.slots {
                match slot.scalar {
                    Scalar::Bool => records.words.push((self.mask(slot) >> lane & 1) as u32),
                    scalar if is_wide(scalar) => {
                        records.words.extend(bytemuck::cast::<u64, [u32; 2]>(self.row(slot)[lane]))
                    }
                    _ => records.words.push(self.row(slot)[lane]),
                }
            }
        }
    }

    /// Fills each lane from the record in its place.
    pub(crate) fn gather(&mut self, records: &Records, places: &[u64; LANES]) {
        let firsts = places.map(|place| place as usize * records.width);
        for &(slot, offset) in &records.slots {
            let words = &records.words[offset..];
            match slot.scalar {
                Scalar::Bool => {
                    let bits = firsts.iter().rev().map(|&first| u64::from(words[first]));
                    self.set_mask(slot, bits.fold(0, |mask, bit| mask << 1 | bit));
                }
                scalar if is_wide(scalar) => {
                    for (lane, &first) in self.row::<u64>(slot).iter_mut().zip(&firsts) {
                        *lane = bytemuck::pod_read_unaligned(bytemuck::cast_slice(
                            &words[first..first + 2],
                        ));
                    }
                }
                _ => self
                    .row(slot)
                    .iter_mut()
                    .zip(&firsts)
                    .for_each(|(lane, &first)| *lane = words[first]),
            }
        }
    }
}
