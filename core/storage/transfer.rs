//! Moves items between the host's elements and a device's SoA columns.
//!
//! A large copy is cut into chunks. A worker transposes one in a staging buffer of its own, which
//! stays in its cache, and then moves its columns whole. On a GPU the buffers are pinned, so the
//! bus carries one worker's chunk while the others transpose theirs.

use std::iter;
use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use super::copy::write_packed;
use super::format::{Chunk, Format};
use super::{Place, Storage, bytes_mut, host};
use crate::cpu::ColumnsMut;
use crate::cuda::Memory;
use crate::cuda::staging::{MOST_PINNED, PINNED_BYTES, Staging};
use crate::element::{Column, Flat};
use crate::sync::lock;
use crate::{Device, Result, pool};

/// The size of a chunk on the CPU, which a core's own cache holds.
const HOST_CHUNK_BYTES: usize = 512 << 10;

/// A smaller copy pins nothing, since pinning a buffer takes some milliseconds.
const WORTH_PINNING: usize = 1 << 20;

/// Each thread of a copy has at least so many bytes, to pay for waking it and for its buffer.
const BYTES_PER_THREAD: usize = 2 << 20;

/// A larger item stays on the calling thread, since a worker's stack is small.
const LARGEST_SHARED_ITEM: usize = 32 << 10;

type Produce<'a> = dyn Fn(&mut Chunk<&mut [u8]>) -> Result<()> + Sync + 'a;

impl Storage {
    /// Sets each item to `item(index)`, in order.
    pub(crate) fn store<T: Flat>(&mut self, mut item: impl FnMut(usize) -> T) -> Result<()> {
        self.write_in_order::<T>(&mut |Chunk { items, format, bytes }| {
            format.pack(bytes, 0..items.len(), |position| item(items.start + position));
        })
    }

    /// Gives each item to `visit` with its index, in order.
    pub(crate) fn load<T: Flat>(&self, mut visit: impl FnMut(usize, T)) -> Result<()> {
        self.read_in_order::<T>(&mut |Chunk { items, format, bytes }| {
            format.unpack(bytes, items.len(), |position, item| visit(items.start + position, item));
            Ok(())
        })
    }

    /// Sets each of as many `slots` as there are items to `wrap(item)`.
    pub(crate) fn read_into<T: Flat, S: Send>(
        &self,
        slots: &mut [S],
        wrap: impl Fn(T) -> S + Sync,
    ) -> Result<()> {
        let unpack = |Chunk { format, bytes, .. }: Chunk<&[u8]>, slots: &mut [S]| {
            format.unpack(bytes, slots.len(), |position, item| slots[position] = wrap(item));
            Ok(())
        };
        if let Some(whole) = self.in_place::<T>(HOST_CHUNK_BYTES) {
            return unpack(whole, slots);
        }
        let transfer = Transfer::new::<T>(self)?;
        let tasks = transfer.chunks().zip(slots.chunks_mut(transfer.chunk_len));
        transfer.share(tasks, |staging, (items, slots)| {
            unpack(transfer.fetch(self, items, staging)?, slots)
        })
    }

    /// Has `consume` read each chunk of items of `T`, in order and on the calling thread.
    pub(crate) fn read_in_order<T: Flat>(
        &self,
        consume: &mut dyn FnMut(Chunk<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        if let Some(whole) = self.in_place::<T>(HOST_CHUNK_BYTES) {
            return consume(whole);
        }
        let transfer = Transfer::new::<T>(self)?;
        let mut staging = transfer.staging()?;
        transfer
            .chunks()
            .try_for_each(|items| consume(transfer.fetch(self, items, &mut staging)?))
    }

    /// Has `produce` write each chunk of items of `T`, in any order and on any thread.
    pub(crate) fn write_in_parallel<T: Flat>(&mut self, produce: &Produce<'_>) -> Result<()> {
        if let Some(mut whole) = self.in_place_mut::<T>(HOST_CHUNK_BYTES) {
            return produce(&mut whole);
        }
        let transfer = Transfer::new::<T>(self)?;
        transfer.share(transfer.targets(self), |staging, (items, target)| {
            let mut chunk = transfer.chunk(items, staging);
            produce(&mut chunk).and_then(|()| transfer.send(chunk.items, chunk.bytes, target))
        })
    }

    /// The same, in order and on the calling thread. A worker sends the chunk before meanwhile.
    pub(crate) fn write_in_order<T: Flat>(
        &mut self,
        produce: &mut dyn FnMut(&mut Chunk<&mut [u8]>),
    ) -> Result<()> {
        // One thread gains nothing by staging, unless many columns would evict each other.
        let most_bytes = if size_of::<T>() <= 32 { usize::MAX } else { HOST_CHUNK_BYTES };
        if let Some(mut whole) = self.in_place_mut::<T>(most_bytes) {
            produce(&mut whole);
            return Ok(());
        }
        let transfer = Transfer::new::<T>(self)?;
        let mut targets = transfer.targets(self);
        let Some((mut items, mut target)) = targets.next() else { return Ok(()) };
        let (mut full, mut spare) = (transfer.staging()?, None);
        produce(&mut transfer.chunk(items.clone(), &mut full));
        for next in targets {
            let mut empty = spare.map_or_else(|| transfer.staging(), Ok)?;
            let mut sent = Ok(());
            pool::overlap(
                || produce(&mut transfer.chunk(next.0.clone(), &mut empty)),
                || sent = transfer.send(items, full.bytes(), target),
            );
            sent?;
            ((items, target), spare, full) = (next, Some(full), empty);
        }
        transfer.send(items, full.bytes(), target)
    }

    /// The array as one chunk that needs no staging, if it is on the CPU and has at most so many bytes.
    fn in_place<T: Flat>(&self, most_bytes: usize) -> Option<Chunk<&[u8]>> {
        let bytes = self.host().filter(|bytes| (1..=most_bytes).contains(&bytes.len()))?;
        let format = Format::columns(&T::__layout().columns(), self.column_stride);
        Some(Chunk { items: 0..self.len, format, bytes })
    }

    fn in_place_mut<T: Flat>(&mut self, most_bytes: usize) -> Option<Chunk<&mut [u8]>> {
        let Chunk { items, format, .. } = self.in_place::<T>(most_bytes)?;
        Some(Chunk { items, format, bytes: self.host_mut()? })
    }
}

/// How one copy of a whole array is cut up.
struct Transfer {
    device: Device,
    columns: Vec<Column>,
    item_bytes: usize,
    len: usize,
    column_stride: usize,
    is_interleaved: bool,
    chunk_len: usize,
    /// The threads that it could keep busy.
    threads: usize,
}

/// Where a chunk goes.
enum Target<'a> {
    Host(ColumnsMut<'a>),
    Gpu(&'a Memory),
}

impl Transfer {
    fn new<T: Flat>(array: &Storage) -> Result<Self> {
        let (layout, &Storage { len, column_stride, .. }) = (T::__layout(), array);
        let (columns, item_bytes) = (layout.columns(), layout.bytes());
        let is_host = array.host().is_some();
        let chunk_bytes = if is_host { HOST_CHUNK_BYTES } else { PINNED_BYTES };
        let chunk_len = match chunk_bytes.checked_div(item_bytes).unwrap_or(usize::MAX) {
            // An odd multiple of 16 keeps the columns out of each other's cache sets.
            fitting @ 32.. => fitting / 32 * 32 - 16,
            fitting => fitting.max(1),
        };
        let most = if size_of::<T>() > LARGEST_SHARED_ITEM { 1 } else { MOST_PINNED };
        let threads = (len * item_bytes / BYTES_PER_THREAD).min(most);
        if len * item_bytes >= WORTH_PINNING {
            // No pinned buffer or worker waits for earlier work. In a forked child this fails, before
            // it can touch buffers that are its parent's.
            array.device.synchronize()?;
        }
        let (device, is_interleaved) = (array.device.clone(), array.is_interleaved());
        Ok(Self {
            device,
            columns,
            item_bytes,
            len,
            column_stride,
            is_interleaved,
            chunk_len,
            threads,
        })
    }

    fn chunks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (len, step) = (self.len, self.chunk_len);
        (0..len).step_by(step).map(move |start| start..start + step.min(len - start))
    }

    /// Does all `tasks` on as many threads as pay, each with a staging buffer.
    fn share<T>(
        &self,
        mut tasks: impl Iterator<Item = T> + Send,
        work: impl Fn(&mut Staging, T) -> Result<()> + Sync,
    ) -> Result<()> {
        let threads = if self.threads > 1 { self.threads.min(pool::count()) } else { 1 };
        let tasks = Mutex::new(&mut tasks);
        let drain = |_| {
            let mut staging = self.staging()?;
            iter::from_fn(|| lock(&tasks).next()).try_for_each(|task| work(&mut staging, task))
        };
        in_parallel(threads, &drain)
    }

    /// A buffer for any chunk. It is pinned if that pays and the system allows it.
    fn staging(&self) -> Result<Staging<'_>> {
        let bytes = self.chunk_len.min(self.len) * self.item_bytes;
        let pays = (WORTH_PINNING..=PINNED_BYTES).contains(&bytes);
        let pinned = self.device.as_gpu().filter(|_| pays).and_then(|gpu| gpu.pinned());
        pinned.map_or_else(|| host::zeroed(bytes).map(Staging::Pageable), Ok)
    }

    /// Room for `items` in a staging buffer. They are packed, or interleaved if the array's are.
    fn chunk<'a>(&self, items: Range<usize>, staging: &'a mut Staging) -> Chunk<&'a mut [u8]> {
        let format = match self.is_interleaved {
            true => Format::interleaved(&self.columns),
            false => Format::columns(&self.columns, items.len()),
        };
        Chunk { bytes: &mut staging.bytes()[..items.len() * self.item_bytes], items, format }
    }

    fn fetch<'a>(
        &self,
        array: &Storage,
        items: Range<usize>,
        staging: &'a mut Staging,
    ) -> Result<Chunk<&'a [u8]>> {
        let Chunk { items, format, bytes } = self.chunk(items, staging);
        match &array.place {
            Place::Gpu(memory) if self.is_interleaved => {
                memory.read(items.start * self.item_bytes, bytes)?;
            }
            _ => array.read_packed(&self.columns, items.clone(), bytes)?,
        }
        Ok(Chunk { items, format, bytes })
    }

    /// The items of each chunk, and where they go.
    fn targets<'a>(
        &self,
        array: &'a mut Storage,
    ) -> impl Iterator<Item = (Range<usize>, Target<'a>)> + use<'a> {
        let mut rest = match &mut array.place {
            Place::Gpu(memory) => Target::Gpu(memory),
            Place::Host(words) => {
                let (bytes, scalars) =
                    (bytes_mut(words), self.columns.iter().map(|column| column.scalar));
                Target::Host(ColumnsMut::new(bytes, self.len, self.column_stride, scalars))
            }
        };
        self.chunks().map(move |items| match &mut rest {
            Target::Gpu(memory) => (items, Target::Gpu(memory)),
            Target::Host(columns) => (items.clone(), Target::Host(columns.take(items.len()))),
        })
    }

    /// Moves a chunk from the start of `bytes` to the array.
    fn send(&self, items: Range<usize>, bytes: &[u8], target: Target) -> Result<()> {
        let mut bytes = &bytes[..items.len() * self.item_bytes];
        match target {
            Target::Gpu(memory) if self.is_interleaved => {
                memory.write(items.start * self.item_bytes, bytes)
            }
            Target::Gpu(memory) => {
                write_packed(memory, &self.columns, self.column_stride, items, bytes)
            }
            Target::Host(mut columns) => {
                for (_, column) in columns.advance(items.len()) {
                    column.copy_from_slice(bytes.split_off(..column.len()).unwrap_or_default());
                }
                Ok(())
            }
        }
    }
}

/// It is not generic, so that rayon's code is not compiled again for each type of element.
fn in_parallel(threads: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    match threads {
        1 => work(0),
        _ => pool::install(|| (0..threads).into_par_iter().with_max_len(1).try_for_each(work)),
    }
}
