//! NumPy's `.npy` files. Each starts with a `header`, whose type `dtype` relates to an element.

mod destination;
mod dtype;
mod header;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::path::Path;

use npyz::NpyHeader;
use positioned_io::ReadAt;

use self::destination::Destination;
use self::dtype::Reading;
use crate::storage::format::Format;
use crate::storage::host;
use crate::{Array, Device, Element, Error, ErrorKind, Result};

/// How much of a file a thread reads at once. It stays in cache, and the allocator reuses its memory.
const PIECE_BYTES: usize = 32 << 10;

impl Device {
    /// Reads a `.npy` file of either order and byte order into a new array. It needs the feature `npy`.
    ///
    /// The numbers must have the types that `T` has: none is converted. A vector or an array takes
    /// the file's last axes, and a struct takes the fields of its names from a structured type.
    ///
    /// ```
    /// use tilefuse::prelude::*;
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("points.npy");
    /// let device = Device::best()?;
    /// device.from_fn([5, 3], |[i, axis]| (i * axis) as f32)?.write_npy(&path)?;
    /// assert_eq!(device.read_npy::<Vec3>(&path)?.to_vec()?[4], Vec3::new(0.0, 4.0, 8.0));
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Io`] if the file cannot be read or is damaged, and
    /// [`ErrorKind::InvalidArgument`], naming both types, if it does not hold items of `T`.
    pub fn read_npy<T: Element>(&self, path: impl AsRef<Path>) -> Result<Array<T>> {
        let path = path.as_ref();
        let unreadable = |why: io::Error| failure(ErrorKind::Io, "read", path, why);
        let (header, file, Range { start, end }) = open(path).map_err(unreadable)?;
        let reading = Reading::new(&T::__layout(), &header).map_err(|why| {
            let why = format!("it does not hold `{}`: {why}", std::any::type_name::<T>());
            failure(ErrorKind::InvalidArgument, "read", path, why)
        })?;
        let stored = end.saturating_sub(start);
        if reading.bytes as u64 > stored {
            let why = format!("it has {stored} of the {} bytes that it should", reading.bytes);
            return Err(failure(ErrorKind::Io, "read", path, why));
        }
        let read = |range: Range<usize>| {
            let mut bytes = host::zeroed(range.len())?;
            file.read_exact_at(start + range.start as u64, &mut bytes).map_err(unreadable)?;
            Ok(bytes)
        };
        let mut storage = self.allocate::<T>(&reading.shape)?;
        if let Some((format, step)) = reading.records() {
            let piece = PIECE_BYTES.div_ceil(step.max(1));
            storage.write_in_parallel::<T>(&|chunk| {
                for first in (0..chunk.items.len()).step_by(piece) {
                    let (at, len) =
                        (chunk.items.start + first, piece.min(chunk.items.len() - first));
                    let items = format.to_vec::<T>(&read(at * step..(at + len) * step)?, len);
                    chunk.format.pack(chunk.bytes, first..first + len, |k| items[k - first]);
                }
                Ok(())
            })?;
        } else {
            let (bytes, shape) = (read(0..reading.bytes)?, &reading.shape);
            storage.write_in_parallel::<T>(&|chunk| {
                chunk.pack_indexed(shape, shape.clone(), |index| reading.item::<T>(&bytes, index));
                Ok(())
            })?;
        }
        Array::uploaded(storage)
    }
}

impl<T: Element> Array<T> {
    /// Writes a `.npy` file, whole or not at all, in place of any that is there. That one's
    /// permissions are kept, and a symbolic link is written through. It needs the feature `npy`.
    ///
    /// A vector or an array becomes more axes, a struct or a tuple a structured type, an enum its
    /// integer, and an `Option` the fields `is_some` and `value`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Io`] if the file cannot be written.
    pub fn write_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        self.check_read("write_npy")?;
        let (path, layout) = (path.as_ref(), T::__layout());
        let unwritable = |why: io::Error| failure(ErrorKind::Io, "write", path, why);
        let (axes, dtype) = dtype::without_axes(dtype::of(&layout));
        let shape: Vec<_> = self.shape().iter().map(|&axis| axis as u64).chain(axes).collect();
        let mut destination = Destination::open(path).map_err(unwritable)?;
        let file = &mut destination.file;

        file.write_all(&header::of(&dtype, &shape)).map_err(unwritable)?;
        let (records, mut bytes) = (Format::interleaved(&layout.columns()), Vec::new());
        self.storage().read_in_order::<T>(&mut |chunk| {
            let items = chunk.format.to_vec::<T>(chunk.bytes, chunk.items.len());
            bytes.resize(items.len() * layout.bytes(), 0);
            records.pack(&mut bytes, 0..items.len(), |position| items[position]);
            file.write_all(&bytes).map_err(unwritable)
        })?;
        destination.commit().map_err(unwritable)
    }
}

/// The header, the file, and where in it the data lies.
fn open(path: &Path) -> io::Result<(NpyHeader, File, Range<u64>)> {
    let mut file = File::open(path)?;
    let header = header::read(&mut file)?;
    let data = file.stream_position()?..file.metadata()?.len();
    Ok((header, file, data))
}

fn failure(kind: ErrorKind, action: &str, path: &Path, why: impl Display) -> Error {
    Error::new(kind, format!("cannot {action} {}: {why}", path.display()))
}
