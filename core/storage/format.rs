//! Transposes items between Rust's elements and bytes.

use std::ops::{IndexMut, Range};

use bytemuck::pod_read_unaligned;

use crate::element::{Column, Flat};

/// Where one scalar of every item lies among bytes.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) size: usize,
    /// The bytes from one item to the next.
    pub(crate) step: usize,
}

/// Where each scalar of an element lies, in the order of its layout.
pub(crate) struct Format {
    spans: Vec<Span>,
    /// The size of a scalar and the bytes between columns, if all are evenly spaced SoA columns.
    even: Option<(usize, usize)>,
}

/// The bytes of a run of an array's `items`.
pub(crate) struct Chunk<B> {
    pub(crate) items: Range<usize>,
    pub(crate) format: Format,
    pub(crate) bytes: B,
}

impl Span {
    /// That of an SoA column, in an array whose columns have room for `stride` items.
    pub(super) fn column(column: &Column, stride: usize) -> Self {
        let size = column.scalar.bytes();
        Self { start: column.offset * stride, size, step: size }
    }

    pub(super) fn range(&self, items: Range<usize>) -> Range<usize> {
        self.start + items.start * self.step..self.start + items.end * self.step
    }
}

impl Format {
    pub(crate) fn new(spans: Vec<Span>) -> Self {
        let (size, pitch) =
            (spans.first().map_or(0, |s| s.size), spans.get(1).map_or(0, |s| s.start));
        let is_even = |(k, span): (usize, &Span)| {
            (span.start, span.size, span.step) == (k * pitch, size, size)
        };
        Self { even: spans.iter().enumerate().all(is_even).then_some((size, pitch)), spans }
    }

    /// SoA columns that have room for `stride` items each.
    pub(super) fn columns(columns: &[Column], stride: usize) -> Self {
        Self::new(columns.iter().map(|column| Span::column(column, stride)).collect())
    }

    /// Whole items, one after another with no padding.
    pub(crate) fn interleaved(columns: &[Column]) -> Self {
        let step = columns.iter().map(|column| column.scalar.bytes()).sum();
        Self::new(columns.iter().map(|column| Span { step, ..Span::column(column, 1) }).collect())
    }

    /// Writes `item(position)` at each of these positions, in order. The format is one of `T`.
    #[inline]
    pub(crate) fn pack<T: Flat>(
        &self,
        bytes: &mut [u8],
        positions: Range<usize>,
        item: impl FnMut(usize) -> T,
    ) {
        self.assert_holds(bytes, positions.end);
        // SAFETY: either way these are the format's spans, which lie within `bytes`.
        unsafe {
            match self.even_spans::<T>() {
                Some(span) => pack_spans(bytes, span, positions, item),
                None => pack_spans(bytes, |k| self.spans[k], positions, item),
            }
        }
    }

    /// Gives each of the first `len` items to `visit` with its position. The format is one of `T`.
    #[inline]
    pub(crate) fn unpack<T: Flat>(&self, bytes: &[u8], len: usize, visit: impl FnMut(usize, T)) {
        self.assert_holds(bytes, len);
        // SAFETY: as for `pack`.
        unsafe {
            match self.even_spans::<T>() {
                Some(span) => unpack_spans(bytes, span, len, visit),
                None => unpack_spans(bytes, |k| self.spans[k], len, visit),
            }
        }
    }

    /// The first `len` items.
    #[cfg(feature = "npy")]
    pub(crate) fn to_vec<T: Flat>(&self, bytes: &[u8], len: usize) -> Vec<T> {
        let mut items = vec![T::__assemble(&mut || 0); len];
        let slots = &mut items[..len];
        self.unpack(bytes, len, |position, item| slots[position] = item);
        items
    }

    /// The span of each scalar, if the columns are even and a scalar has the size of `T`'s alignment.
    /// That is a constant, so the loops over such spans vectorise.
    #[inline]
    fn even_spans<T>(&self) -> Option<impl Fn(usize) -> Span> {
        let (_, pitch) = self.even.filter(|&(size, _)| size == align_of::<T>())?;
        Some(move |k| Span { start: k * pitch, size: align_of::<T>(), step: align_of::<T>() })
    }

    /// One check here takes the place of one for each scalar, which would halve the speed.
    #[inline]
    fn assert_holds(&self, bytes: &[u8], len: usize) {
        let fits = |span: &Span| span.start + (len - 1) * span.step + span.size <= bytes.len();
        assert!(len == 0 || self.spans.iter().all(fits), "items lie outside their buffer");
    }
}

/// # Safety
///
/// At each of the positions, the `span` of each scalar of `T` lies within `bytes`.
#[inline]
unsafe fn pack_spans<T: Flat>(
    bytes: &mut [u8],
    span: impl Fn(usize) -> Span,
    positions: Range<usize>,
    mut item: impl FnMut(usize) -> T,
) {
    for position in positions {
        let mut scalar = 0;
        item(position).__flatten(&mut |bits| {
            let Span { start, size, step } = span(scalar);
            scalar += 1;
            let at = start + position * step;
            // SAFETY: the caller has checked the bounds.
            put(unsafe { bytes.get_unchecked_mut(at..).get_unchecked_mut(..size) }, size, bits);
        });
    }
}

/// # Safety
///
/// As for [`pack_spans`], at the first `len` positions.
#[inline]
unsafe fn unpack_spans<T: Flat>(
    bytes: &[u8],
    span: impl Fn(usize) -> Span,
    len: usize,
    mut visit: impl FnMut(usize, T),
) {
    for position in 0..len {
        let mut scalar = 0;
        let mut take = || {
            let Span { start, size, step } = span(scalar);
            scalar += 1;
            let at = start + position * step;
            // SAFETY: the caller has checked the bounds.
            get(unsafe { bytes.get_unchecked(at..).get_unchecked(..size) }, size)
        };
        visit(position, T::__assemble(&mut take));
    }
}

impl Chunk<&mut [u8]> {
    /// Sets its items to these.
    pub(crate) fn pack<T: Flat>(&mut self, items: &[T]) {
        self.format.pack(self.bytes, 0..items.len(), |position| items[position]);
    }

    /// Sets each of its items to `item(index)`, in row-major order. `index` has a place for each axis.
    #[inline]
    pub(crate) fn pack_indexed<T: Flat, I: IndexMut<usize, Output = usize>>(
        &mut self,
        shape: &[usize],
        mut index: I,
        mut item: impl FnMut(&I) -> T,
    ) {
        let Some(last) = shape.len().checked_sub(1) else { return self.pack(&[item(&index)]) };
        let (mut rest, mut done) = (self.items.start, 0);
        for axis in (0..=last).rev() {
            (index[axis], rest) = (rest % shape[axis], rest / shape[axis]);
        }
        // A row at a time, so that the inner loop has no carry.
        while done < self.items.len() {
            let first = index[last];
            let end = self.items.len().min(done + shape[last] - first);
            self.format.pack(self.bytes, done..end, |position| {
                index[last] = first + (position - done);
                item(&index)
            });
            done = end;
            for axis in (0..=last).rev() {
                index[axis] += 1;
                if index[axis] < shape[axis] {
                    break;
                }
                index[axis] = 0;
            }
        }
    }
}

/// Writes a scalar of that `size` at the start of `bytes`.
#[inline]
pub(super) fn put(bytes: &mut [u8], size: usize, bits: u64) {
    // A copy of constant length is one instruction; any other is a call.
    match size {
        4 => bytes[..4].copy_from_slice(&(bits as u32).to_ne_bytes()),
        8 => bytes[..8].copy_from_slice(&bits.to_ne_bytes()),
        2 => bytes[..2].copy_from_slice(&(bits as u16).to_ne_bytes()),
        _ => bytes[0] = bits as u8,
    }
}

/// The scalar of that `size` at the start of `bytes`.
#[inline]
pub(crate) fn get(bytes: &[u8], size: usize) -> u64 {
    match size {
        4 => pod_read_unaligned::<u32>(&bytes[..4]).into(),
        8 => pod_read_unaligned(&bytes[..8]),
        2 => pod_read_unaligned::<u16>(&bytes[..2]).into(),
        _ => bytes[0].into(),
    }
}
