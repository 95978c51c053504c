//! Takes arrays from tensors on a GPU and back, as the feature `python` does.

use crate::interop::tensor::{Axis, Strided, gpu};
use crate::{Array, Device, Element, Result};

/// An array of this `shape` over the tensor at `address`, which has a length and a stride for each axis.
///
/// # Safety
///
/// The tensor's numbers are those of such an array, and stay on `device` while `owner` lives.
pub unsafe fn import_tensor<T: Element>(
    device: &Device,
    (address, axes): (u64, &[(usize, i64)]),
    shape: &[usize],
    owner: impl Send + Sync + 'static,
) -> Result<Array<T>> {
    let layout = T::__layout();
    let axes = axes.iter().map(|&(len, stride)| Axis { len, stride }).collect();
    let tensor = Strided { address, size: layout.bytes() / layout.width(), axes };
    // SAFETY: the caller's promise.
    unsafe { gpu::import(device, &tensor, (shape, &layout), Box::new(owner)) }
        .map(Array::from_storage)
}

/// The address of the array's numbers in row-major order, and their owner.
pub fn export_tensor<T: Element>(array: Array<T>) -> Result<(u64, Box<dyn Send + Sync>)> {
    gpu::export(array.into_storage(), &T::__layout())
}

/// The CUDA that copies a tensor of so many `axes`, whose numbers have this `size`.
pub fn strided_source(size: usize, axes: usize) -> Result<String> {
    gpu::source(size, axes)
}
