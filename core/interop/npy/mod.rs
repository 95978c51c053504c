//! NumPy's `.npy` files. Each starts with a `header`, whose type `dtype` relates to an element.

mod destination;
mod dtype;
mod header;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use npyz::NpyHeader;

use self::destination::Destination;
use self::dtype::Reading;
use crate::storage::{Storage, host};
use crate::{Array, Device, Element, Error, ErrorKind, Result};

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
        let (header, mut file, stored) = open(path).map_err(unreadable)?;
        let reading = Reading::new(&T::__layout(), &header).map_err(|why| {
            let why = format!("it does not hold `{}`: {why}", std::any::type_name::<T>());
            failure(ErrorKind::InvalidArgument, "read", path, why)
        })?;
        if reading.bytes as u64 > stored {
            let why = format!("it has {stored} of the {} bytes that it should", reading.bytes);
            return Err(failure(ErrorKind::Io, "read", path, why));
        }
        let mut bytes = host::zeroed::<u8>(reading.bytes)?;
        file.read_exact(&mut bytes).map_err(unreadable)?;
        let mut storage = Storage::allocate(self, &reading.shape, T::__layout().bytes())?;
        storage.store(|index| {
            let mut scalars = reading.scalars(&bytes, index);
            T::__assemble(&mut || scalars.next().unwrap_or(0))
        })?;
        Ok(Array::from_storage(storage))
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
        let (path, layout) = (path.as_ref(), T::__layout());
        let unwritable = |why: io::Error| failure(ErrorKind::Io, "write", path, why);
        let (axes, dtype) = dtype::without_axes(dtype::of(&layout));
        let shape: Vec<_> = self.shape().iter().map(|&axis| axis as u64).chain(axes).collect();
        let mut destination = Destination::open(path).map_err(unwritable)?;
        let file = &mut destination.file;

        let (planes, mut written) = (layout.planes(), file.write_all(&header::of(&dtype, &shape)));
        self.storage().load(|_, item: T| {
            let mut sizes = planes.iter().map(|plane| plane.scalar.bytes());
            item.__flatten(&mut |bits| {
                if let (Ok(()), Some(size)) = (&written, sizes.next()) {
                    written = file.write_all(&bits.to_le_bytes()[..size]);
                }
            });
        })?;
        written.and_then(|()| destination.commit()).map_err(unwritable)
    }
}

/// The header, the file after it, and how many bytes are left there.
fn open(path: &Path) -> io::Result<(NpyHeader, impl Read, u64)> {
    let mut file = BufReader::new(File::open(path)?);
    let header = header::read(&mut file)?;
    let stored = file.get_ref().metadata()?.len().saturating_sub(file.stream_position()?);
    Ok((header, file, stored))
}

fn failure(kind: ErrorKind, action: &str, path: &Path, why: impl Display) -> Error {
    Error::new(kind, format!("cannot {action} {}: {why}", path.display()))
}
