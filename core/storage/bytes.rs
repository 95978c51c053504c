//! Runs of items as plain bytes, one plane after another with no padding, to send to another process.

use std::ops::Range;

use super::transfer::{runs, spans};
use super::{Place, Storage, host};
use crate::element::{Layout, Plane};
use crate::{Device, Result};

impl Storage {
    /// An array of all the items in `bytes`.
    pub(crate) fn from_bytes(
        device: &Device,
        shape: &[usize],
        layout: &Layout,
        bytes: &[u8],
    ) -> Result<Self> {
        let mut array = Self::allocate(device, shape, layout.bytes())?;
        array.write_bytes(0..array.len, layout, bytes).map(|()| array)
    }

    /// The items have this `layout`, and are not interleaved.
    pub(crate) fn to_bytes(&self, items: Range<usize>, layout: &Layout) -> Result<Vec<u8>> {
        let (planes, mut bytes) = (layout.planes(), host::zeroed(items.len() * layout.bytes())?);
        match &self.place {
            _ if bytes.is_empty() => {}
            Place::Host(words) => {
                for (own, packed) in
                    spans(&planes, self.plane_stride).iter().zip(spans(&planes, items.len()))
                {
                    bytes[packed.range(0..items.len())]
                        .copy_from_slice(&bytemuck::cast_slice(words)[own.range(items.clone())]);
                }
            }
            Place::Gpu(memory) => {
                for (rows, packed) in runs(&planes, self.plane_stride, items) {
                    memory.gpu().read_rows(memory, rows, &mut bytes[packed])?;
                }
            }
        }
        Ok(bytes)
    }

    /// One plane of all items, which are not interleaved.
    pub(crate) fn plane_bytes(&self, plane: Plane) -> Result<Vec<u8>> {
        let range = spans(&[plane], self.plane_stride)[0].range(0..self.len);
        let mut bytes = host::zeroed(range.len())?;
        match &self.place {
            Place::Host(words) => bytes.copy_from_slice(&bytemuck::cast_slice(words)[range]),
            Place::Gpu(memory) => memory.gpu().read(memory, range.start, &mut bytes)?,
        }
        Ok(bytes)
    }

    /// Undoes [`to_bytes`](Self::to_bytes).
    pub(crate) fn write_bytes(
        &mut self,
        items: Range<usize>,
        layout: &Layout,
        bytes: &[u8],
    ) -> Result<()> {
        let planes = layout.planes();
        match &mut self.place {
            _ if bytes.is_empty() => {}
            Place::Host(words) => {
                for (own, packed) in
                    spans(&planes, self.plane_stride).iter().zip(spans(&planes, items.len()))
                {
                    bytemuck::cast_slice_mut(words)[own.range(items.clone())]
                        .copy_from_slice(&bytes[packed.range(0..items.len())]);
                }
            }
            Place::Gpu(memory) => {
                for (rows, packed) in runs(&planes, self.plane_stride, items) {
                    memory.gpu().write_rows(memory, rows, &bytes[packed])?;
                }
            }
        }
        Ok(())
    }
}
