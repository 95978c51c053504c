//! Arrays on the host as typed slices.

use bytemuck::Pod;

use crate::storage::Storage;
use crate::{Device, Result};

/// `len` zeros.
pub(crate) fn allocate<T: Pod>(len: usize) -> Result<Storage> {
    Storage::allocate(&Device::cpu(), &[len], size_of::<T>())
}

/// The only column of an array.
pub(crate) fn column<T: Pod>(array: &Storage) -> &[T] {
    &bytemuck::cast_slice(array.host().unwrap_or_default())[..array.len()]
}

pub(crate) fn column_mut<T: Pod>(array: &mut Storage) -> &mut [T] {
    let len = array.len();
    &mut bytemuck::cast_slice_mut(array.host_mut().unwrap_or_default())[..len]
}

/// The first `count` columns of an array that has items.
pub(super) fn columns<T: Pod>(array: &Storage, count: usize) -> Vec<&[T]> {
    let scalars: &[T] = bytemuck::cast_slice(array.host().unwrap_or_default());
    scalars.chunks(array.column_stride()).take(count).collect()
}

pub(super) fn columns_mut<T: Pod>(array: &mut Storage, count: usize) -> Vec<&mut [T]> {
    let stride = array.column_stride();
    let scalars: &mut [T] = bytemuck::cast_slice_mut(array.host_mut().unwrap_or_default());
    scalars.chunks_mut(stride).take(count).collect()
}

/// The position of an item, which is zero along the axes that have no column.
pub(super) fn position<T: Copy + Into<f64>>(columns: &[&[T]], item: usize) -> [f64; 3] {
    std::array::from_fn(|axis| columns.get(axis).map_or(0.0, |column| column[item].into()))
}

/// Splits off the first `count` items, which must be there.
pub(super) fn take<'a, T>(items: &mut &'a mut [T], count: usize) -> &'a mut [T] {
    items.split_off_mut(..count).unwrap_or_default()
}
