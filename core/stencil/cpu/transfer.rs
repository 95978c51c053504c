//! Moves cells between arrays and the layers of a tile.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Mutex;

use super::edges::Outside;
use super::layout::{Feed, Layer};
use super::tile::{Region, Tile, width};
use super::tiling::Tiling;
use crate::Result;
use crate::cpu::{Columns, is_wide};
use crate::element::Column;
use crate::ir::Scalar;
use crate::stencil::lowered::unflatten;
use crate::stencil::wall::{Image, Wall, image};
use crate::storage::{Storage, host};
use crate::sync::lock;

/// Fills a region of a source's layer, past the walls too.
pub(super) fn load(
    tile: &Tile,
    region: &Region,
    (source, outside): (&Feed, Outside),
    buffers: &[Columns],
    area: &mut [u8],
) {
    let (job, &Feed { field, shift, layer }) = (tile.schedule.job, source);
    let field = &job.lowered.fields[field];
    let shape =
        [0, 1, 2].map(|axis| job.shape[axis].wrapping_add_signed(field.excess[axis] as isize));
    let walls = field.walls;
    let find = |axis: usize, at| image(walls[axis], shape[axis] as i64, at + shift[axis] as i64);
    let buffer = &buffers[field.buffer.0 as usize];

    let (mut runs, mut x) = (Vec::new(), region[2].start);
    while x < region[2].end {
        let first = find(2, x);
        let count = match first {
            Image::Cell(cell) if cell == x + shift[2] as i64 || walls[2][0] == Wall::Periodic => {
                (shape[2] as i64 - cell).min(region[2].end - x)
            }
            _ => 1,
        };
        runs.push((first, count as usize));
        x += count;
    }
    tile.each_row(region, |[z, y, _], mut position| match (find(0, z), find(1, y)) {
        (Image::Value(side), _) => fill(area, layer, position, width(region), outside[0][side]),
        (_, Image::Value(side)) => fill(area, layer, position, width(region), outside[1][side]),
        (Image::Cell(z), Image::Cell(y)) => {
            for &(first, count) in &runs {
                match first {
                    Image::Value(side) => fill(area, layer, position, count, outside[2][side]),
                    Image::Cell(x) => {
                        let index = tile.index([z, y, x], shape);
                        let from = bytes_of(field.column, buffer.column_stride, index, count);
                        let to = layer.bytes(position, count);
                        widen(layer.scalar, &buffer.bytes[from], &mut area[to]);
                    }
                }
                position += count;
            }
        }
    });
}

/// An array that many threads write, each in the cells of its own tile.
pub(super) struct Target<'a> {
    start: *mut u8,
    size: usize,
    column_stride: usize,
    borrow: PhantomData<&'a mut Storage>,
}

// SAFETY: only `cells` uses the pointer, and its callers keep to cells of their own.
unsafe impl Sync for Target<'_> {}

impl<'a> Target<'a> {
    pub(super) fn new(array: &'a mut Storage) -> Self {
        let column_stride = array.column_stride();
        let bytes = array.host_mut().unwrap_or_default();
        Self { start: bytes.as_mut_ptr(), size: bytes.len(), column_stride, borrow: PhantomData }
    }

    /// The bytes of one `column` of some `cells`.
    ///
    /// # Safety
    ///
    /// Nothing else may use them for as long as the result lives.
    #[expect(clippy::mut_from_ref, reason = "each thread has cells of its own")]
    pub(super) unsafe fn cells(&self, column: Column, cells: Range<usize>) -> &mut [u8] {
        let range = bytes_of(column, self.column_stride, cells.start, cells.len());
        assert!(range.end <= self.size, "a tile lies in its grid");
        // SAFETY: the range is in the array, which this borrows alone, and the caller promises the rest.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }

    /// Writes a tile's own cells, from a layer for each column.
    ///
    /// # Safety
    ///
    /// No other thread may store the same tile meanwhile, or one of another schedule.
    pub(super) unsafe fn store(&self, tile: &Tile, layers: &[Layer], area: &[u8]) {
        let (job, count) = (tile.schedule.job, width(&tile.own));
        for (&column, layer) in job.lowered.outputs.iter().zip(layers) {
            tile.each_row(&tile.own, |cell, position| {
                let index = tile.index(cell, job.shape);
                // SAFETY: they are the tile's own cells, and the caller promises the rest.
                let to = unsafe { self.cells(column, index..index + count) };
                narrow(column.scalar, &area[layer.bytes(position, count)], to);
            });
        }
    }
}

/// The cells that are kept after every step, and the array that they go to.
pub(super) struct Recorder<'a> {
    cells: &'a [usize],
    /// The tile of each cell and its place in the list, sorted.
    owners: Vec<(usize, usize)>,
    into: Mutex<&'a mut Storage>,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(tiling: &Tiling, cells: &'a [usize], into: &'a mut Storage) -> Result<Self> {
        let mut owners = host::with_capacity(cells.len())?;
        owners.extend(cells.iter().map(|&cell| tiling.owner(cell)).zip(0..));
        owners.sort_unstable();
        Ok(Self { cells, owners, into: Mutex::new(into) })
    }

    /// Keeps the cells of a tile, as `step` left them in `layers`.
    pub(super) fn record(&self, tile: &Tile, step: u64, layers: &[Layer], area: &[u8]) {
        let first_of = |number| self.owners.partition_point(|owner| owner.0 < number);
        let (start, end) = (first_of(tile.number), first_of(tile.number + 1));
        if start == end {
            return;
        }
        let mut into = lock(&self.into);
        let (job, column_stride) = (tile.schedule.job, into.column_stride());
        let bytes = into.host_mut().unwrap_or_default();
        for &(_, k) in &self.owners[start..end] {
            let [z, y, x] = unflatten(self.cells[k], job.shape);
            let position = tile.position([z % job.shape[0], y, x].map(|at| at as i64));
            let item = step as usize * self.cells.len() + k;
            for (&column, layer) in job.lowered.outputs.iter().zip(layers) {
                let to = &mut bytes[bytes_of(column, column_stride, item, 1)];
                narrow(column.scalar, &area[layer.bytes(position, 1)], to);
            }
        }
    }
}

/// Where one column of `count` items lies in an array.
fn bytes_of(column: Column, column_stride: usize, first: usize, count: usize) -> Range<usize> {
    let start = column.offset * column_stride + first * column.scalar.bytes();
    start..start + count * column.scalar.bytes()
}

fn fill(area: &mut [u8], layer: Layer, position: usize, count: usize, word: u64) {
    let lanes = &mut area[layer.bytes(position, count)];
    match is_wide(layer.scalar) {
        true => lanes.as_chunks_mut().0.fill(word.to_ne_bytes()),
        false => lanes.as_chunks_mut().0.fill((word as u32).to_ne_bytes()),
    }
}

/// From scalars to lanes.
fn widen(scalar: Scalar, from: &[u8], to: &mut [u8]) {
    match scalar {
        Scalar::Bool | Scalar::U8 => convert(from, to, |[byte]| u32::from(byte).to_ne_bytes()),
        Scalar::I8 => convert(from, to, |byte| i32::from(i8::from_ne_bytes(byte)).to_ne_bytes()),
        Scalar::U16 => convert(from, to, |pair| u32::from(u16::from_ne_bytes(pair)).to_ne_bytes()),
        Scalar::I16 => convert(from, to, |pair| i32::from(i16::from_ne_bytes(pair)).to_ne_bytes()),
        _ => to.copy_from_slice(from),
    }
}

/// From lanes to scalars.
fn narrow(scalar: Scalar, from: &[u8], to: &mut [u8]) {
    match scalar.bytes() {
        1 => convert(from, to, |lane| [u32::from_ne_bytes(lane) as u8]),
        2 => convert(from, to, |lane| (u32::from_ne_bytes(lane) as u16).to_ne_bytes()),
        _ => to.copy_from_slice(from),
    }
}

fn convert<const FROM: usize, const TO: usize>(
    from: &[u8],
    to: &mut [u8],
    each: impl Fn([u8; FROM]) -> [u8; TO],
) {
    let pairs = to.as_chunks_mut().0.iter_mut().zip(from.as_chunks().0);
    pairs.for_each(|(to, &from)| *to = each(from));
}
