//! Moves scalars between lanes and records, which are runs of `u32` with two for a wide scalar.

use crate::cpu::{LANES, Machine, Slot, is_wide};
use crate::ir::Scalar;

/// Varying slots, each with its place in a record.
#[derive(Clone)]
pub(super) struct Fields {
    places: Vec<(Slot, usize)>,
    /// Where the record's next field would lie.
    pub(super) end: usize,
}

impl Fields {
    /// `slots` side by side.
    pub(super) fn new(slots: &[Slot]) -> Self {
        let mut end = 0;
        let place = |&slot: &Slot| {
            let at = end;
            end += 1 + usize::from(is_wide(slot.scalar()));
            (slot, at)
        };
        Self { places: slots.iter().map(place).collect(), end }
    }

    /// Those that are among `slots`, in the same places.
    pub(super) fn among(&self, slots: &[Slot]) -> Self {
        let places = self.places.iter().copied().filter(|(slot, _)| slots.contains(slot));
        Self { places: places.collect(), end: self.end }
    }

    /// Fills a lane from each of `records`.
    pub(super) fn gather<'a>(
        &self,
        machine: &mut Machine,
        records: impl Iterator<Item = &'a [u32]>,
    ) {
        if self.places.is_empty() {
            return;
        }
        let mut list = [&[][..]; LANES];
        let count = list.iter_mut().zip(records).map(|(entry, record)| *entry = record).count();
        let records = &list[..count];
        for &(slot, at) in &self.places {
            if slot.scalar() == Scalar::Bool {
                let bits = records.iter().rev().map(|record| u64::from(record[at]));
                machine.set_mask(slot, bits.fold(0, |mask, bit| mask << 1 | bit));
            } else if is_wide(slot.scalar()) {
                let lanes = machine.row::<u64>(slot).iter_mut().zip(records);
                lanes.for_each(|(lane, record)| *lane = read_wide(record, at));
            } else {
                let lanes = machine.row::<u32>(slot).iter_mut().zip(records);
                lanes.for_each(|(lane, record)| *lane = record[at]);
            }
        }
    }

    /// Writes a lane to each of the records that lie at `starts` in `table`.
    pub(super) fn scatter(
        &self,
        machine: &mut Machine,
        table: &mut [u32],
        starts: impl Iterator<Item = usize> + Clone,
    ) {
        for &(slot, at) in &self.places {
            let starts = starts.clone();
            if slot.scalar() == Scalar::Bool {
                let (mask, lanes) = (machine.mask(slot), starts.enumerate());
                lanes.for_each(|(lane, start)| table[start + at] = (mask >> lane & 1) as u32);
            } else if is_wide(slot.scalar()) {
                let lanes = machine.row::<u64>(slot).iter().zip(starts);
                lanes.for_each(|(&lane, start)| write_wide(table, start + at, lane));
            } else {
                let lanes = machine.row::<u32>(slot).iter().zip(starts);
                lanes.for_each(|(&lane, start)| table[start + at] = lane);
            }
        }
    }

    /// The values in `record` of fields that are all floats.
    #[inline]
    pub(super) fn floats(&self, record: &[u32]) -> impl Iterator<Item = f64> {
        self.places.iter().map(|&(slot, at)| match slot.scalar() {
            Scalar::F32 => f32::from_bits(record[at]).into(),
            _ => f64::from_bits(read_wide(record, at)),
        })
    }
}

#[inline]
pub(super) fn read_wide(record: &[u32], at: usize) -> u64 {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&record[at..at + 2]))
}

#[inline]
pub(super) fn write_wide(record: &mut [u32], at: usize, word: u64) {
    record[at..at + 2].copy_from_slice(&bytemuck::cast::<u64, [u32; 2]>(word));
}
