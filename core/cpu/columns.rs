//! Arrays in host memory, and how lanes are read from them.

use super::rows::{Lane, word_of};
use super::{LANES, lanes_of};
use crate::ir::{Constant, Scalar};

/// An [`ir::Buffer`](crate::ir::Buffer) on the host.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Columns<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) len: usize,
    pub(crate) column_stride: usize,
    pub(crate) item_stride: usize,
}

impl<'a> Columns<'a> {
    /// One scalar as a word, or zero if `item` is past the end.
    #[inline]
    pub(crate) fn word(&self, scalar: Scalar, column: u64, item: u64) -> u64 {
        let bits = match scalar.bytes() {
            1 => self.bytes_at(column, item).map(u8::from_ne_bytes).map(u64::from),
            2 => self.bytes_at(column, item).map(u16::from_ne_bytes).map(u64::from),
            4 => self.bytes_at(column, item).map(u32::from_ne_bytes).map(u64::from),
            _ => self.bytes_at(column, item).map(u64::from_ne_bytes),
        };
        word_of(Constant::from_bits(scalar, bits.unwrap_or(0)))
    }

    /// Reads the lanes of `mask`, each from its own column and item.
    #[inline]
    pub(super) fn gather<T: Lane>(
        &self,
        scalar: Scalar,
        mask: u64,
        place: impl Fn(usize) -> (u64, u64),
        output: &mut [T; LANES],
    ) {
        // Settling the size outside the loop leaves one load in it.
        let whole = if size_of::<T>() == 8 { Scalar::U64 } else { Scalar::U32 };
        let mut read = |scalar, lane: usize| {
            let (column, item) = place(lane);
            output[lane] = T::from_word(self.word(scalar, column, item));
        };
        if scalar.bytes() == whole.bytes() {
            lanes_of(mask).for_each(|lane| read(whole, lane));
        } else {
            lanes_of(mask).for_each(|lane| read(scalar, lane));
        }
    }

    /// The bytes of a scalar of `count` items from `first` on, if all exist and lie side by side.
    #[inline]
    pub(crate) fn contiguous(
        &self,
        size: usize,
        column: u64,
        first: u64,
        count: usize,
    ) -> Option<&'a [u8]> {
        if self.item_stride != 1 || first.checked_add(count as u64)? > self.len as u64 {
            return None;
        }
        self.bytes.get(self.offset(size, column, first)..)?.get(..count * size)
    }

    #[inline]
    fn bytes_at<const SIZE: usize>(&self, column: u64, item: u64) -> Option<[u8; SIZE]> {
        let offset = (item < self.len as u64).then(|| self.offset(SIZE, column, item))?;
        self.bytes.get(offset..)?.first_chunk().copied()
    }

    /// A lane that is not active may hold any column at all, so this wraps.
    #[inline]
    fn offset(&self, size: usize, column: u64, item: u64) -> usize {
        let start = (column as usize).wrapping_mul(self.column_stride);
        start.wrapping_add(item as usize * self.item_stride * size)
    }
}

/// A range of the items of an array that is being written: the bytes of each of its columns.
pub(crate) struct ColumnsMut<'a> {
    columns: Vec<(Scalar, &'a mut [u8])>,
}

impl<'a> ColumnsMut<'a> {
    /// The first `len` items of packed columns, which `bytes` must be long enough to hold.
    pub(crate) fn new(
        mut bytes: &'a mut [u8],
        len: usize,
        column_stride: usize,
        scalars: impl Iterator<Item = Scalar>,
    ) -> Self {
        let column = |scalar: Scalar| {
            let column = take(&mut bytes, column_stride * scalar.bytes());
            (scalar, &mut column[..len * scalar.bytes()])
        };
        Self { columns: scalars.map(column).collect() }
    }

    /// Splits off the first `count` items, or all that are left.
    pub(crate) fn take(&mut self, count: usize) -> Self {
        Self { columns: self.advance(count).collect() }
    }

    /// Splits the first `count` items, or all that are left, off each column in turn.
    pub(crate) fn advance(&mut self, count: usize) -> impl Iterator<Item = (Scalar, &'a mut [u8])> {
        let columns = self.columns.iter_mut();
        columns.map(move |(scalar, bytes)| (*scalar, take(bytes, count * scalar.bytes())))
    }
}

fn take<'a>(bytes: &mut &'a mut [u8], count: usize) -> &'a mut [u8] {
    let count = count.min(bytes.len());
    bytes.split_off_mut(..count).unwrap_or_default()
}
