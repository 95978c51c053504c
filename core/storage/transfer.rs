//! Moves items between the host's elements and a device's planes.
//!
//! A GPU's planes pass through a staging buffer of bounded size. The padding after each plane is
//! never read or written, so a checker of uninitialised memory has nothing false to report.

use std::ops::Range;

use super::{Place, Storage, host};
use crate::Result;
use crate::cuda::Rows;
use crate::element::{Flat, Layout, Plane};

/// The size of the staging buffer: enough to hide the cost of a copy's call, and to stay in cache.
const STAGING_BYTES: usize = 4 << 20;

/// How many items [`Storage::fill`] sends to a GPU, which then copies them within its own memory.
const SEED_ITEMS: usize = 4096;

impl Storage {
    /// Sets each item to `item(index)`, in order.
    pub(crate) fn store<T: Flat>(&mut self, mut item: impl FnMut(usize) -> T) -> Result<()> {
        let planes = T::__layout().planes();
        self.write_chunks(&planes, self.len, &mut |bytes, spans, items| {
            for (position, index) in items.enumerate() {
                let mut spans = spans.iter();
                item(index).__flatten(&mut |bits| {
                    if let Some(span) = spans.next() {
                        span.put(bytes, position, bits);
                    }
                });
            }
        })
    }

    /// Gives each item to `visit` with its index, in order.
    pub(crate) fn load<T: Flat>(&self, mut visit: impl FnMut(usize, T)) -> Result<()> {
        let planes = T::__layout().planes();
        self.read_chunks(&planes, &mut |bytes, spans, items| {
            for (position, index) in items.enumerate() {
                let mut spans = spans.iter();
                let mut take = || spans.next().map_or(0, |span| span.get(bytes, position));
                visit(index, T::__assemble(&mut take));
            }
        })
    }

    /// Sets every item to the element that has these scalars.
    pub(super) fn fill(&mut self, planes: &[Plane], scalars: &[u64]) -> Result<()> {
        let seeded = self.len.min(SEED_ITEMS);
        self.write_chunks(planes, seeded, &mut |bytes, spans, items| {
            for (span, &bits) in spans.iter().zip(scalars) {
                (0..items.len()).for_each(|position| span.put(bytes, position, bits));
            }
        })?;
        for span in spans(planes, self.plane_stride) {
            let mut done = seeded;
            while done < self.len {
                let count = done.min(self.len - done);
                let (from, to) = (span.range(0..count), span.range(done..done + count).start);
                match &mut self.place {
                    Place::Host(words) => {
                        bytemuck::cast_slice_mut::<_, u8>(words).copy_within(from, to);
                    }
                    Place::Gpu(memory) => memory.gpu().copy(memory, to, memory, from)?,
                }
                done += count;
            }
        }
        Ok(())
    }

    /// A copy on the same device. `layout` is that of the items, which are not interleaved.
    pub(crate) fn try_clone(&self, layout: &Layout) -> Result<Self> {
        let mut copy = Self::allocate(&self.device, &self.shape, layout.bytes())?;
        copy.copy_from(0, self, &layout.planes())?;
        Ok(copy)
    }

    /// Copies in some `planes` of `from`, which has as many items, `offset` bytes further into an item.
    pub(crate) fn copy_from(&mut self, offset: usize, from: &Self, planes: &[Plane]) -> Result<()> {
        let shift = offset * self.plane_stride;
        for span in spans(planes, from.plane_stride) {
            let (to, range) = (shift + span.start, span.range(0..from.len));
            self.copy_bytes(to, from, range)?;
        }
        Ok(())
    }

    /// Copies in all of `from`, as the items from `first` on. `layout` is that of both arrays' items.
    pub(crate) fn copy_items(&mut self, first: usize, from: &Self, layout: &Layout) -> Result<()> {
        self.copy_range(first, from, 0..from.len, layout)
    }

    /// The same for some `items` of `from`.
    pub(crate) fn copy_range(
        &mut self,
        first: usize,
        from: &Self,
        items: Range<usize>,
        layout: &Layout,
    ) -> Result<()> {
        let planes = layout.planes();
        let mut both =
            spans(&planes, self.plane_stride).into_iter().zip(spans(&planes, from.plane_stride));
        both.try_for_each(|(to, span)| {
            self.copy_bytes(to.range(first..first).start, from, span.range(items.clone()))
        })
    }

    fn copy_bytes(&mut self, to: usize, from: &Self, range: Range<usize>) -> Result<()> {
        match (&mut self.place, &from.place) {
            (Place::Host(into), Place::Host(from)) => {
                let from: &[u8] = &bytemuck::cast_slice(from)[range];
                bytemuck::cast_slice_mut(into)[to..][..from.len()].copy_from_slice(from);
                Ok(())
            }
            (Place::Gpu(into), Place::Gpu(from)) => from.gpu().copy(into, to, from, range),
            _ => unreachable!("one device has one kind of memory"),
        }
    }

    /// Has `produce` write the first `len` items, a chunk at a time.
    fn write_chunks(&mut self, planes: &[Plane], len: usize, produce: Produce) -> Result<()> {
        let is_interleaved = self.is_interleaved();
        match &mut self.place {
            Place::Host(words) => {
                produce(bytemuck::cast_slice_mut(words), &spans(planes, self.plane_stride), 0..len);
                Ok(())
            }
            Place::Gpu(memory) if is_interleaved => each_chunk(planes, len, |staging, items| {
                let (spans, step) = interleaved(planes);
                produce(staging, &spans, items.clone());
                memory.gpu().write(memory, items.start * step, &staging[..items.len() * step])
            }),
            Place::Gpu(memory) => each_chunk(planes, len, |staging, items| {
                produce(staging, &spans(planes, items.len()), items.clone());
                runs(planes, self.plane_stride, items).try_for_each(|(rows, staged)| {
                    memory.gpu().write_rows(memory, rows, &staging[staged])
                })
            }),
        }
    }

    /// Has `consume` read all items, a chunk at a time.
    fn read_chunks(&self, planes: &[Plane], consume: Consume) -> Result<()> {
        match &self.place {
            Place::Host(words) => {
                consume(
                    bytemuck::cast_slice(words),
                    &spans(planes, self.plane_stride),
                    0..self.len,
                );
                Ok(())
            }
            Place::Gpu(memory) if self.is_interleaved() => {
                each_chunk(planes, self.len, |staging, items| {
                    let (spans, step) = interleaved(planes);
                    memory.gpu().read(
                        memory,
                        items.start * step,
                        &mut staging[..items.len() * step],
                    )?;
                    consume(staging, &spans, items);
                    Ok(())
                })
            }
            Place::Gpu(memory) => each_chunk(planes, self.len, |staging, items| {
                for (rows, staged) in runs(planes, self.plane_stride, items.clone()) {
                    memory.gpu().read_rows(memory, rows, &mut staging[staged])?;
                }
                consume(staging, &spans(planes, items.len()), items);
                Ok(())
            }),
        }
    }
}

/// Is given bytes, where the planes lie in them, and the indices of the items at their start.
type Produce<'a> = &'a mut dyn FnMut(&mut [u8], &[Span], Range<usize>);
type Consume<'a> = &'a mut dyn FnMut(&[u8], &[Span], Range<usize>);

/// Cuts `len` items into chunks, and lends `work` a buffer that holds the planes of each.
fn each_chunk(
    planes: &[Plane],
    len: usize,
    mut work: impl FnMut(&mut [u8], Range<usize>) -> Result<()>,
) -> Result<()> {
    let item_bytes: usize = planes.iter().map(|plane| plane.scalar.bytes()).sum();
    let chunk = (STAGING_BYTES / item_bytes.max(1)).max(1);
    let mut staging = host::zeroed(chunk.min(len) * item_bytes)?;
    (0..len)
        .step_by(chunk)
        .try_for_each(|start| work(&mut staging, start..start + chunk.min(len - start)))
}

/// Neighbouring planes of one scalar size are evenly spaced, so one copy moves them all. For each
/// such run, where `items` lie on the device and in a staging buffer.
pub(super) fn runs(
    planes: &[Plane],
    stride: usize,
    items: Range<usize>,
) -> impl Iterator<Item = (Rows, Range<usize>)> {
    planes.chunk_by(|left, right| left.scalar.bytes() == right.scalar.bytes()).map(move |run| {
        let (plane, size) = (run[0].offset, run[0].scalar.bytes());
        let rows = Rows {
            start: (plane * stride + items.start * size) as u64,
            width: items.len() * size,
            pitch: stride * size,
        };
        let staged = plane * items.len();
        (rows, staged..staged + run.len() * rows.width)
    })
}

/// Where one plane lies among bytes.
pub(super) struct Span {
    start: usize,
    size: usize,
    /// The bytes from one item to the next.
    step: usize,
}

pub(super) fn spans(planes: &[Plane], stride: usize) -> Vec<Span> {
    let span = |plane: &Plane| {
        let size = plane.scalar.bytes();
        Span { start: plane.offset * stride, size, step: size }
    };
    planes.iter().map(span).collect()
}

/// The spans of whole items that lie one after another, and the bytes of an item.
fn interleaved(planes: &[Plane]) -> (Vec<Span>, usize) {
    let step = planes.iter().map(|plane| plane.scalar.bytes()).sum();
    (spans(planes, 1).into_iter().map(|span| Span { step, ..span }).collect(), step)
}

impl Span {
    pub(super) fn range(&self, items: Range<usize>) -> Range<usize> {
        self.start + items.start * self.size..self.start + items.end * self.size
    }

    #[inline]
    fn put(&self, bytes: &mut [u8], position: usize, bits: u64) {
        let at = self.start + position * self.step;
        // A copy of constant length is one instruction; any other is a call.
        match self.size {
            4 => bytes[at..at + 4].copy_from_slice(&(bits as u32).to_ne_bytes()),
            8 => bytes[at..at + 8].copy_from_slice(&bits.to_ne_bytes()),
            2 => bytes[at..at + 2].copy_from_slice(&(bits as u16).to_ne_bytes()),
            _ => bytes[at] = bits as u8,
        }
    }

    #[inline]
    fn get(&self, bytes: &[u8], position: usize) -> u64 {
        let at = self.start + position * self.step;
        match self.size {
            4 => bytemuck::pod_read_unaligned::<u32>(&bytes[at..at + 4]).into(),
            8 => bytemuck::pod_read_unaligned(&bytes[at..at + 8]),
            2 => bytemuck::pod_read_unaligned::<u16>(&bytes[at..at + 2]).into(),
            _ => bytes[at].into(),
        }
    }
}
