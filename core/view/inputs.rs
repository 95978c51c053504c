//! The arrays and numbers that one call gives to its compiled code.

use std::ops::{Deref, Range};

use crate::cpu::Columns;
use crate::ir::{Buffer, Constant, Scalar};
use crate::storage::Storage;
use crate::{Device, Error, ErrorKind, Result};

/// At most this many scalars of values travel with a launch. Wider values go to device memory.
const MOST_SCALARS: usize = 128;

/// The buffers and the scalars that [`ViewSignature`](super::ViewSignature)s refer to by number, all on one device.
pub(crate) struct Inputs<'a> {
    device: Device,
    buffers: Vec<Held<'a>>,
    pub(crate) scalars: Vec<Constant>,
    /// A value of more scalars goes to device memory, even if there is room.
    pub(crate) widest_value: usize,
    room: usize,
}

/// An array of the user's, or one that was made for a call.
pub(crate) enum Held<'a> {
    Borrowed(&'a Storage),
    Owned(Storage),
}

impl Deref for Held<'_> {
    type Target = Storage;

    fn deref(&self) -> &Storage {
        match self {
            Self::Borrowed(storage) => storage,
            Self::Owned(storage) => storage,
        }
    }
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(device: Device) -> Self {
        Self {
            device,
            buffers: Vec::new(),
            scalars: Vec::new(),
            widest_value: MOST_SCALARS,
            room: MOST_SCALARS,
        }
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn buffers(&self) -> impl ExactSizeIterator<Item = &Storage> {
        self.buffers.iter().map(Deref::deref)
    }

    pub(super) fn held(&self) -> &[Held<'a>] {
        &self.buffers
    }

    /// Adds an array as the next buffer.
    pub(crate) fn borrow(&mut self, array: &'a Storage) -> Result<Buffer> {
        self.check_device(array.device())?;
        Ok(self.hold(Held::Borrowed(array)))
    }

    /// Adds an array that was made for this call, on its device.
    pub(crate) fn own(&mut self, array: Storage) -> Buffer {
        self.hold(Held::Owned(array))
    }

    /// Adds scalars, and gives their places.
    pub(crate) fn push(&mut self, scalars: impl IntoIterator<Item = Constant>) -> Range<usize> {
        let start = self.scalars.len();
        self.scalars.extend(scalars);
        start..self.scalars.len()
    }

    /// Adds extents or indices, and gives their places.
    pub(crate) fn push_sizes(&mut self, sizes: &[usize]) -> Range<usize> {
        self.push(sizes.iter().map(|&size| Constant::from_bits(Scalar::U64, size as u64)))
    }

    /// Adds those of a fused call. They take no room from values, which so lie as they would without it.
    pub(super) fn push_fused(&mut self, scalars: &[Constant]) -> Range<usize> {
        self.room += scalars.len();
        self.push(scalars.iter().copied())
    }

    pub(super) fn has_room_for(&self, scalars: usize) -> bool {
        scalars <= self.widest_value && self.scalars.len() + scalars <= self.room
    }

    pub(crate) fn check_device(&self, found: &Device) -> Result<()> {
        if *found == self.device {
            return Ok(());
        }
        let message = format!(
            "it is on {}, but the call is on another device, {}; upload all the \
             arrays of a call to one device",
            found.name(),
            self.device.name(),
        );
        Err(Error::new(ErrorKind::DeviceMismatch, message))
    }

    /// The buffers, for the CPU back end.
    pub(crate) fn columns(&self) -> Vec<Columns<'_>> {
        self.buffers().map(Storage::columns).collect()
    }

    fn hold(&mut self, held: Held<'a>) -> Buffer {
        self.buffers.push(held);
        Buffer(self.buffers.len() as u32 - 1)
    }
}
