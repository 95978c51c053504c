//! How scalars lie in words and rows. A row is named by its offset in a slice of `u64`.

use bytemuck::Pod;

use super::LANES;
use crate::ir::{Constant, Scalar};

/// A type that fills a lane exactly.
pub(crate) trait Lane: Pod {
    fn from_word(word: u64) -> Self;
    fn to_word(self) -> u64;
}

macro_rules! lanes {
    ($($lane:ty: $bits:ty),*) => {$(
        impl Lane for $lane {
            #[inline(always)]
            fn from_word(word: u64) -> Self {
                Self::from_ne_bytes((word as $bits).to_ne_bytes())
            }

            #[inline(always)]
            fn to_word(self) -> u64 {
                <$bits>::from_ne_bytes(self.to_ne_bytes()).into()
            }
        }
    )*};
}

lanes!(u32: u32, i32: u32, f32: u32, u64: u64, i64: u64, f64: u64);

/// Whether a lane of this type takes 64 bits.
pub(crate) fn is_wide(scalar: Scalar) -> bool {
    scalar.bytes() == 8
}

/// The number of `u64` that a row takes.
pub(super) const fn row_size(wide: bool) -> usize {
    if wide { LANES } else { LANES / 2 }
}

/// The word that holds `constant`. [`Constant::from_bits`] goes back.
#[inline]
pub(crate) fn word_of(constant: Constant) -> u64 {
    let bits = constant.bits();
    match constant.scalar() {
        Scalar::Bool => bits.wrapping_neg(),
        Scalar::I8 => i32::from(bits as i8).to_word(),
        Scalar::I16 => i32::from(bits as i16).to_word(),
        _ => bits,
    }
}

#[inline]
pub(super) fn row<T: Lane>(rows: &[u64], at: usize) -> &[T; LANES] {
    let lanes = bytemuck::cast_slice(&rows[at..at + row_size(size_of::<T>() == 8)]);
    lanes.try_into().expect("a row has one item for each lane")
}

#[inline]
pub(super) fn row_mut<T: Lane>(rows: &mut [u64], at: usize) -> &mut [T; LANES] {
    let lanes = bytemuck::cast_slice_mut(&mut rows[at..at + row_size(size_of::<T>() == 8)]);
    lanes.try_into().expect("a row has one item for each lane")
}

/// One lane of a row, as a word.
#[inline]
pub(super) fn lane(rows: &[u64], at: usize, wide: bool, lane: usize) -> u64 {
    if wide { row::<u64>(rows, at)[lane] } else { row::<u32>(rows, at)[lane].into() }
}

#[inline]
pub(super) fn set_lane(rows: &mut [u64], at: usize, wide: bool, lane: usize, word: u64) {
    if wide { row_mut(rows, at)[lane] = word } else { row_mut(rows, at)[lane] = word as u32 }
}

/// Sets every lane of a row.
pub(super) fn fill(rows: &mut [u64], at: usize, wide: bool, word: u64) {
    if wide { row_mut(rows, at).fill(word) } else { row_mut(rows, at).fill(word as u32) }
}

/// The row at `output` to write, and all others to read.
#[inline]
pub(super) fn split<T: Lane>(rows: &mut [u64], output: usize) -> (&mut [T; LANES], Others<'_>) {
    let size = row_size(size_of::<T>() == 8);
    let (before, rest) = rows.split_at_mut(output);
    let (output, after) = rest.split_at_mut(size);
    (row_mut(output, 0), Others { before, after, after_start: before.len() + size })
}

/// The rows on both sides of one that is being written.
#[derive(Clone, Copy)]
pub(super) struct Others<'a> {
    before: &'a [u64],
    after: &'a [u64],
    after_start: usize,
}

impl<'a> Others<'a> {
    #[inline]
    pub(super) fn row<T: Lane>(self, at: usize) -> &'a [T; LANES] {
        match at.checked_sub(self.after_start) {
            Some(at) => row(self.after, at),
            None => row(self.before, at),
        }
    }
}
