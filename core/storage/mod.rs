//! The untyped memory of an array, as a structure of arrays (SoA): one column for each scalar of its element.

mod available;
mod copy;
pub(crate) mod format;
pub(crate) mod host;
mod transfer;
mod versions;
mod words;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;

pub(crate) use self::versions::Mark;
pub(crate) use self::words::Reusing;
use self::words::Words;
use crate::cpu::Columns;
use crate::cuda::Memory;
use crate::{Device, Error, ErrorKind, Result};

/// Columns on a device, addressed as a [`Buffer`](crate::ir::Buffer). Only memory that is borrowed on a
/// GPU can have an item stride other than 1.
pub(crate) struct Storage {
    id: ArrayId,
    /// It counts the changes to the array, once anything watches for them.
    changes: OnceLock<Arc<AtomicU64>>,
    /// One for each tape on which the items vary.
    pub(crate) marks: Vec<Mark>,
    device: Device,
    shape: Vec<usize>,
    len: usize,
    column_stride: usize,
    item_stride: usize,
    place: Place,
}

/// Names an array for as long as the process runs. A later array has a greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub(crate) struct ArrayId(u64);

impl ArrayId {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn number(self) -> u64 {
        self.0
    }
}

/// Tells whether an array has changed since [`Storage::watch`].
pub(crate) struct Watch {
    changes: Arc<AtomicU64>,
    seen: u64,
}

impl Watch {
    pub(crate) fn has_changed(&self) -> bool {
        self.changes.load(Ordering::Relaxed) != self.seen
    }
}

/// Only a recording or a tape shares an array's memory, and only to read it.
#[derive(Clone)]
enum Place {
    Host(Arc<Words>),
    Gpu(Arc<Memory>),
}

impl Place {
    fn new(device: &Device, bytes: usize) -> Result<Self> {
        Ok(match device.as_gpu() {
            None => Self::Host(Words::new(bytes / size_of::<u64>())?.into()),
            Some(gpu) => Self::Gpu(gpu.allocate(bytes)?.into()),
        })
    }
}

/// The bytes of an array on the CPU, to write.
fn bytes_mut(words: &mut Arc<Words>) -> &mut [u8] {
    bytemuck::cast_slice_mut(Arc::<Words>::make_mut(words))
}

impl Storage {
    /// What stands in for an array that has been moved away.
    pub(crate) fn empty() -> Self {
        let (id, device, place) = (ArrayId::new(), Device::cpu(), Place::Host(Arc::default()));
        Self {
            id,
            changes: OnceLock::new(),
            marks: Vec::new(),
            device,
            shape: vec![0],
            len: 0,
            column_stride: 0,
            item_stride: 1,
            place,
        }
    }

    /// Room for items of `item_bytes` each. The contents are unspecified.
    pub(crate) fn allocate(device: &Device, shape: &[usize], item_bytes: usize) -> Result<Self> {
        let sizes = count_items(shape).and_then(|len| {
            let column_stride = column_stride(len)?;
            let bytes = column_stride.checked_mul(item_bytes)?;
            isize::try_from(bytes).is_ok().then_some((len, column_stride, bytes))
        });
        let (len, column_stride, bytes) = sizes.ok_or_else(|| overflow(shape))?;
        let place = Place::new(device, bytes)?;
        let (device, shape) = (device.clone(), shape.to_vec());
        Ok(Self {
            id: ArrayId::new(),
            changes: OnceLock::new(),
            marks: Vec::new(),
            device,
            shape,
            len,
            column_stride,
            item_stride: 1,
            place,
        })
    }

    /// So many items, whose columns are the rows of the matrix of scalars that `make` gives. It is told
    /// how long a row must be.
    pub(crate) fn from_columns(
        len: usize,
        make: impl FnOnce(usize) -> Result<Self>,
    ) -> Result<Self> {
        let column_stride = column_stride(len).ok_or_else(|| overflow(&[len]))?;
        Ok(Self { shape: vec![len], len, column_stride, ..make(column_stride)? })
    }

    /// Items of so many `scalars` of one `size`, one after another in the `memory` of so many bytes.
    pub(crate) fn interleaved(
        device: &Device,
        shape: &[usize],
        scalars: usize,
        size: usize,
        memory: impl FnOnce(usize) -> Result<Memory>,
    ) -> Result<Self> {
        let sizes =
            count_items(shape).and_then(|len| Some((len, len.checked_mul(scalars * size)?)));
        let (len, bytes) = sizes.ok_or_else(|| overflow(shape))?;
        let (device, shape, place) =
            (device.clone(), shape.to_vec(), Place::Gpu(memory(bytes)?.into()));
        // One column is as long as the array, and an empty buffer has a column stride of 0.
        let column_stride = if scalars == 1 { len } else { len.min(1) };
        let item_stride = scalars.max(1);
        Ok(Self {
            id: ArrayId::new(),
            changes: OnceLock::new(),
            marks: Vec::new(),
            device,
            shape,
            len,
            column_stride,
            item_stride,
            place,
        })
    }

    /// Another handle to the same items, if they are borrowed.
    pub(crate) fn alias(&self) -> Option<Self> {
        self.is_borrowed().then(|| self.share())
    }

    /// Another handle to the same items. Unless they are borrowed, it must not be written.
    pub(crate) fn share(&self) -> Self {
        Self {
            changes: self.changes.clone(),
            marks: self.marks.clone(),
            device: self.device.clone(),
            shape: self.shape.clone(),
            place: self.place.clone(),
            ..*self
        }
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        matches!(&self.place, Place::Gpu(memory) if memory.is_borrowed())
    }

    pub(crate) fn is_interleaved(&self) -> bool {
        self.item_stride != 1
    }

    /// Whether it lies as the library's own arrays do, but for their padding.
    pub(crate) fn has_plain_columns(&self) -> bool {
        !self.is_interleaved() && self.pointer().is_multiple_of(16)
    }

    pub(crate) fn id(&self) -> ArrayId {
        self.id
    }

    /// Swaps all but the ids, the watches and the marks, for a call that makes an array's new contents in another.
    pub(crate) fn exchange(&mut self, other: &mut Self) {
        std::mem::swap(self, other);
        std::mem::swap(&mut self.id, &mut other.id);
        std::mem::swap(&mut self.changes, &mut other.changes);
        std::mem::swap(&mut self.marks, &mut other.marks);
    }

    pub(crate) fn watch(&self) -> Watch {
        let changes = Arc::clone(self.changes.get_or_init(Arc::default));
        Watch { seen: changes.load(Ordering::Relaxed), changes }
    }

    /// Tells each [`Watch`] of a change, if there may be one and the change `counts`.
    pub(crate) fn note_change(&self, counts: impl FnOnce() -> bool) {
        if let Some(changes) = self.changes.get().filter(|_| counts()) {
            changes.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// `shape` must have as many items as the old one.
    pub(crate) fn set_shape(&mut self, shape: &[usize]) {
        debug_assert_eq!(count_items(shape), Some(self.len));
        self.shape = shape.to_vec();
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn column_stride(&self) -> usize {
        self.column_stride
    }

    /// The bytes, if they are on the CPU. They start on a cache line.
    pub(crate) fn host(&self) -> Option<&[u8]> {
        match &self.place {
            Place::Host(words) => Some(bytemuck::cast_slice(words)),
            Place::Gpu(_) => None,
        }
    }

    pub(crate) fn host_mut(&mut self) -> Option<&mut [u8]> {
        match &mut self.place {
            Place::Host(words) => Some(bytes_mut(words)),
            Place::Gpu(_) => None,
        }
    }

    /// The scalars of the column at this `offset`, if they are on the CPU.
    pub(crate) fn host_column<T: Pod>(&self, offset: usize) -> &[T] {
        let bytes = self.host().map(|all| &all[self.bytes_of_column::<T>(offset)]);
        bytes.map_or(&[], bytemuck::cast_slice)
    }

    pub(crate) fn host_column_mut<T: Pod>(&mut self, offset: usize) -> &mut [T] {
        let range = self.bytes_of_column::<T>(offset);
        self.host_mut().map_or(&mut [], |all| bytemuck::cast_slice_mut(&mut all[range]))
    }

    fn bytes_of_column<T>(&self, offset: usize) -> Range<usize> {
        let start = offset * self.column_stride;
        start..start + self.len * size_of::<T>()
    }

    /// The memory, if it is on a GPU.
    pub(crate) fn memory(&self) -> Result<&Memory> {
        let Place::Gpu(memory) = &self.place else {
            return Err(Error::internal("an array is not on a GPU"));
        };
        Ok(memory)
    }

    /// The same, if nothing shares it.
    pub(crate) fn into_memory(self) -> Result<Memory> {
        let memory =
            if let Place::Gpu(memory) = self.place { Arc::into_inner(memory) } else { None };
        memory.ok_or_else(|| Error::internal("an array has no memory of its own on a GPU"))
    }

    /// The array as a buffer of the CPU back end.
    pub(crate) fn columns(&self) -> Columns<'_> {
        let bytes = self.host().unwrap_or_default();
        Columns { bytes, len: self.len, column_stride: self.column_stride, item_stride: 1 }
    }

    /// The array as a `Buffer` of generated CUDA.
    pub(crate) fn as_argument(&self) -> [u64; 4] {
        [self.pointer(), self.len as u64, self.column_stride as u64, self.item_stride as u64]
    }

    /// The address of the bytes for a kernel, or null if they are on the CPU.
    pub(crate) fn pointer(&self) -> u64 {
        self.address().unwrap_or(0)
    }

    /// The address of the bytes, if they are on a GPU.
    pub(crate) fn address(&self) -> Option<u64> {
        match &self.place {
            Place::Host(_) => None,
            Place::Gpu(memory) => Some(memory.address()),
        }
    }
}

fn overflow(shape: &[usize]) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("the size of an array of shape {shape:?} overflows"))
}

/// The number of items in `shape`, unless it overflows. An empty axis does not excuse the others,
/// so that no stride of an array can overflow.
pub(crate) fn count_items(shape: &[usize]) -> Option<usize> {
    let product =
        shape.iter().try_fold(1usize, |product, &axis| product.checked_mul(axis.max(1)))?;
    Some(if shape.contains(&0) { 0 } else { product })
}

/// Whether each column of an array of `len` items on a GPU starts at a multiple of 16 bytes.
pub(crate) fn has_aligned_columns(len: usize) -> bool {
    column_stride(len).is_some_and(|stride| stride.is_multiple_of(16))
}

/// A multiple of 8 aligns each column for any scalar. Long columns start on a GPU's cache line too.
fn column_stride(len: usize) -> Option<usize> {
    len.checked_next_multiple_of(if len < 4096 { 8 } else { 128 })
}
