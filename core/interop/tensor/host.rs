//! Tensors in the host's memory, which are copied to and from an array's columns.

use std::ptr;

use bytemuck::Pod;

use super::{Axis, Strided, merged};
use crate::element::Layout;
use crate::ir::Scalar;
use crate::storage::{Storage, host};
use crate::{Device, Result};

/// So many items stay in the cache while each of their scalars is copied in turn.
const RUN: usize = 512;

/// JAX takes memory with no copy only if it starts on so many bytes.
const ALIGNMENT: usize = 64;

/// A new array on the CPU of this `shape`, with the items of `tensor`, which have this `layout`.
///
/// # Safety
///
/// The tensor's first axes are `shape`, the rest those of such an item, and all its numbers can be read.
pub(crate) unsafe fn import(tensor: &Strided, shape: &[usize], layout: &Layout) -> Result<Storage> {
    let mut array = Storage::allocate(&Device::cpu(), shape, layout.bytes())?;
    // SAFETY: the caller's promise, with a type of the numbers' size.
    unsafe {
        match tensor.size {
            1 if layout.columns()[0].scalar == Scalar::Bool => {
                gather(tensor, &mut array, |byte: u8| byte.min(1));
            }
            1 => gather(tensor, &mut array, |number: u8| number),
            2 => gather(tensor, &mut array, |number: u16| number),
            4 => gather(tensor, &mut array, |number: u32| number),
            _ => gather(tensor, &mut array, |number: u64| number),
        }
    }
    Ok(array)
}

/// # Safety
///
/// As for [`import`], where `array` has that shape and `N` the numbers' size.
unsafe fn gather<N: Pod>(tensor: &Strided, array: &mut Storage, clean: impl Fn(N) -> N) {
    let (items, scalars) = tensor.axes.split_at(array.shape().len());
    let (items, scalars) = (merged(items), Vec::from_iter(offsets(scalars)));
    let (&Axis { len, stride }, rows) = (&items[items.len() - 1], &items[..items.len() - 1]);
    let (start, pitch) =
        (ptr::with_exposed_provenance::<N>(tensor.address as usize), array.column_stride());
    let columns: &mut [N] = bytemuck::cast_slice_mut(array.host_mut().unwrap_or_default());
    for (row, offset) in offsets(rows).enumerate() {
        for first in (0..len).step_by(RUN) {
            for (column, scalar) in columns.chunks_mut(pitch).zip(&scalars) {
                let run = &mut column[row * len + first..][..RUN.min(len - first)];
                let mut from =
                    start.wrapping_offset((offset + scalar + first as i64 * stride) as _);
                for number in run {
                    // SAFETY: it is one of the tensor's numbers.
                    *number = clean(unsafe { from.read_unaligned() });
                    from = from.wrapping_offset(stride as isize);
                }
            }
        }
    }
}

/// That of each index, in row-major order.
fn offsets(axes: &[Axis]) -> impl Iterator<Item = i64> {
    (0..axes.iter().map(|axis| axis.len).product()).map(|mut rest: usize| {
        let step = |axis: &Axis| {
            let index = rest % axis.len;
            rest /= axis.len;
            index as i64 * axis.stride
        };
        axes.iter().rev().map(step).sum()
    })
}

/// Copies an `array` on the CPU, whose items have this `layout` and scalars of one size, to a row-major
/// tensor. That is at the address for as long as the owner lives.
pub(crate) fn export(array: &Storage, layout: &Layout) -> Result<(u64, Box<dyn Send + Sync>)> {
    let width = layout.width();
    filled(array.len() * layout.bytes(), |bytes| {
        match layout.bytes() / width {
            1 => interleave::<u8>(array, width, bytes),
            2 => interleave::<u16>(array, width, bytes),
            4 => interleave::<u32>(array, width, bytes),
            _ => interleave::<u64>(array, width, bytes),
        }
        Ok(())
    })
}

fn interleave<N: Pod>(array: &Storage, width: usize, bytes: &mut [u8]) {
    let runs = bytemuck::cast_slice_mut::<u8, N>(bytes).chunks_mut(RUN * width);
    for (first, run) in (0..).step_by(RUN).zip(runs) {
        for scalar in 0..width {
            let column = &array.host_column::<N>(scalar * size_of::<N>())[first..];
            for (item, &number) in run.chunks_exact_mut(width).zip(column) {
                item[scalar] = number;
            }
        }
    }
}

/// The address and the owner of so many new bytes, which `fill` writes.
pub(crate) fn filled(
    len: usize,
    fill: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<(u64, Box<dyn Send + Sync>)> {
    let mut room = host::zeroed::<u8>(len + ALIGNMENT)?;
    let skipped = room.as_ptr().addr().wrapping_neg() % ALIGNMENT;
    fill(&mut room[skipped..][..len])?;
    Ok(((room.as_mut_ptr().expose_provenance() + skipped) as u64, Box::new(room)))
}
