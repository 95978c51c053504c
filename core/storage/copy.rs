//! Copies of SoA columns as plain bytes: within a device, and to and from the host.
//!
//! On the host, a run of items is *packed*: one column after another, with no padding. The padding
//! on a device is never read or written, so a checker of uninitialised memory has nothing false to report.

use std::ops::Range;

use super::format::{self, Span};
use super::{Place, Storage, bytes_mut, host};
use crate::cuda::{Memory, Rows};
use crate::element::{Column, Layout};
use crate::{Device, Result};

/// How many items [`Storage::filled`] sends to a GPU, which then copies them within its own memory.
const SEED_ITEMS: usize = 4096;

/// Of wide items it sends fewer.
const SEED_BYTES: usize = 32 << 20;

impl Storage {
    /// An array of all the packed items in `bytes`.
    pub(crate) fn from_bytes(
        device: &Device,
        shape: &[usize],
        layout: &Layout,
        bytes: &[u8],
    ) -> Result<Self> {
        let mut array = Self::allocate(device, shape, layout.bytes())?;
        array.write_bytes(0..array.len, layout, bytes).map(|()| array)
    }

    /// Packs some `items`, which have this `layout` and are not interleaved.
    pub(crate) fn to_bytes(&self, items: Range<usize>, layout: &Layout) -> Result<Vec<u8>> {
        let mut bytes = host::zeroed(items.len() * layout.bytes())?;
        self.read_packed(&layout.columns(), items, &mut bytes).map(|()| bytes)
    }

    /// One column of all items, which are not interleaved.
    pub(crate) fn column_bytes(&self, column: Column) -> Result<Vec<u8>> {
        let mut bytes = host::zeroed(self.len * column.scalar.bytes())?;
        self.read_packed(&[column], 0..self.len, &mut bytes).map(|()| bytes)
    }

    /// Undoes [`to_bytes`](Self::to_bytes).
    pub(crate) fn write_bytes(
        &mut self,
        items: Range<usize>,
        layout: &Layout,
        bytes: &[u8],
    ) -> Result<()> {
        let (columns, stride) = (layout.columns(), self.column_stride);
        let array: &mut [u8] = match &mut self.place {
            Place::Gpu(memory) => return write_packed(memory, &columns, stride, items, bytes),
            Place::Host(words) => bytes_mut(words),
        };
        for column in &columns {
            let packed = &bytes[Span::column(column, items.len()).range(0..items.len())];
            array[Span::column(column, stride).range(items.clone())].copy_from_slice(packed);
        }
        Ok(())
    }

    /// Packs some neighbouring `columns` of `items` into `bytes`.
    pub(super) fn read_packed(
        &self,
        columns: &[Column],
        items: Range<usize>,
        bytes: &mut [u8],
    ) -> Result<()> {
        for (rows, packed) in runs(columns, self.column_stride, items) {
            match &self.place {
                Place::Gpu(memory) => memory.read_rows(rows, &mut bytes[packed])?,
                Place::Host(words) => {
                    let chunks = bytes[packed].chunks_mut(rows.width.max(1));
                    for (start, row) in rows.starts().zip(chunks) {
                        let from = &bytemuck::cast_slice(words)[start as usize..];
                        row.copy_from_slice(&from[..row.len()]);
                    }
                }
            }
        }
        Ok(())
    }

    /// The element that has these scalars, everywhere.
    pub(crate) fn filled(
        device: &Device,
        shape: &[usize],
        layout: &Layout,
        scalars: &[u64],
    ) -> Result<Self> {
        let (mut array, columns) =
            (Self::allocate(device, shape, layout.bytes())?, layout.columns());
        let seeded = array.len.min(SEED_ITEMS).min(SEED_BYTES.div_ceil(layout.bytes().max(1)));
        let spans = |stride| columns.iter().map(move |column| Span::column(column, stride));
        let mut seed = host::zeroed(seeded * layout.bytes())?;
        for (span, &bits) in spans(seeded).zip(scalars) {
            let scalars = seed[span.range(0..seeded)].chunks_mut(span.size);
            scalars.for_each(|scalar| format::put(scalar, span.size, bits));
        }
        array.write_bytes(0..seeded, layout, &seed)?;
        for span in spans(array.column_stride) {
            let mut done = seeded;
            while done < array.len {
                let count = done.min(array.len - done);
                let (from, to) = (span.range(0..count), span.range(done..done + count).start);
                match &mut array.place {
                    Place::Host(words) => {
                        bytes_mut(words).copy_within(from, to);
                    }
                    Place::Gpu(memory) => memory.copy_from(to, memory, from)?,
                }
                done += count;
            }
        }
        Ok(array)
    }

    /// A copy on the same device. `layout` is that of the items, which are not interleaved.
    pub(crate) fn try_clone(&self, layout: &Layout) -> Result<Self> {
        let mut copy = Self::allocate(&self.device, &self.shape, layout.bytes())?;
        copy.copy_items(0, self, layout).map(|()| copy)
    }

    /// Copies in some `columns` of `from`, which has as many items, `offset` bytes further into an item.
    pub(crate) fn copy_from(
        &mut self,
        offset: usize,
        from: &Self,
        columns: &[Column],
    ) -> Result<()> {
        let shift = offset * self.column_stride;
        for span in columns.iter().map(|column| Span::column(column, from.column_stride)) {
            let (to, range) = (shift + span.start, span.range(0..from.len));
            self.copy_bytes(to, from, range)?;
        }
        Ok(())
    }

    /// Copies in all of `from`, as the items from `first` on. `layout` is that of both arrays' items.
    pub(crate) fn copy_items(&mut self, first: usize, from: &Self, layout: &Layout) -> Result<()> {
        self.copy_range(first, from, 0..from.len, layout)
    }

    /// The same for some `items` of `from`.
    pub(crate) fn copy_range(
        &mut self,
        first: usize,
        from: &Self,
        items: Range<usize>,
        layout: &Layout,
    ) -> Result<()> {
        layout.columns().iter().try_for_each(|column| {
            let to = Span::column(column, self.column_stride).range(first..first).start;
            self.copy_bytes(to, from, Span::column(column, from.column_stride).range(items.clone()))
        })
    }

    pub(super) fn copy_bytes(&mut self, to: usize, from: &Self, range: Range<usize>) -> Result<()> {
        match (&mut self.place, &from.place) {
            (Place::Host(into), Place::Host(from)) => {
                let from: &[u8] = &bytemuck::cast_slice(from)[range];
                bytes_mut(into)[to..][..from.len()].copy_from_slice(from);
                Ok(())
            }
            (Place::Gpu(into), Place::Gpu(from)) => into.copy_from(to, from, range),
            _ => unreachable!("one device has one kind of memory"),
        }
    }
}

/// Copies packed `items` to a GPU's columns, which have room for `stride` items each.
pub(super) fn write_packed(
    memory: &Memory,
    columns: &[Column],
    stride: usize,
    items: Range<usize>,
    bytes: &[u8],
) -> Result<()> {
    runs(columns, stride, items)
        .try_for_each(|(rows, packed)| memory.write_rows(rows, &bytes[packed]))
}

/// Neighbouring columns of one scalar size are evenly spaced, so one copy moves them all. For each
/// such run, where `items` lie on the device and when packed.
fn runs(
    columns: &[Column],
    stride: usize,
    items: Range<usize>,
) -> impl Iterator<Item = (Rows, Range<usize>)> {
    columns.chunk_by(|left, right| left.scalar.bytes() == right.scalar.bytes()).map(move |run| {
        let (column, size) = (run[0].offset, run[0].scalar.bytes());
        let rows = Rows {
            start: (column * stride + items.start * size) as u64,
            width: items.len() * size,
            pitch: stride * size,
        };
        let packed = (column - columns[0].offset) * items.len();
        (rows, packed..packed + run.len() * rows.width)
    })
}
