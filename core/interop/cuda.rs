//! Shares device memory with other CUDA code in the process, with no copy.

use crate::storage::Storage;
use crate::{Array, Device, Element, Error, ErrorKind, Result};

impl Device {
    /// An array over memory that you hold on this GPU. Nothing is copied, and dropping the array
    /// frees nothing: it only waits for the work that tilefuse has queued.
    ///
    /// The items lie one after another in row-major order, each with its numbers in the order of
    /// their declaration, as in a `[T]` of a `#[repr(C)]` type. Those numbers must all have one size.
    ///
    /// ```no_run
    /// # fn address_from_cudarc() -> u64 { 0 }
    /// use tilefuse::prelude::*;
    ///
    /// let address = address_from_cudarc();
    /// // SAFETY: 3000 floats lie there, their stream is idle, and they outlive `points`.
    /// let points = unsafe { Device::cuda(0)?.borrow_cuda::<Vec3>(address, [1000])? };
    /// let centre = points.sum()?.item()? / 1000.0;
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// - `address` is that of enough memory for `shape`, which this GPU's primary context can use,
    ///   and which stays allocated until the array is dropped. A `bool` in it is 0 or 1, and an
    ///   enum one of its variants.
    /// - Other work that uses the memory has finished before the array is passed to tilefuse. It
    ///   starts again only after the array is dropped, or after [`synchronize`](Self::synchronize).
    /// - While a call has the array as `&mut`, no other argument of that call overlaps it.
    ///
    /// # Errors
    ///
    /// If this is the CPU, `T` has numbers of different sizes, or `address` is not aligned for them
    /// or is not known to this GPU.
    pub unsafe fn borrow_cuda<T: Element>(
        &self,
        address: u64,
        shape: impl AsRef<[usize]>,
    ) -> Result<Array<T>> {
        let gpu = self.as_gpu().ok_or_else(|| on_cpu("borrow_cuda"))?;
        let columns = T::__layout().columns();
        let size = columns.first().map_or(1, |column| column.scalar.bytes());
        if columns.iter().any(|column| column.scalar.bytes() != size) {
            let message = format!(
                "`borrow_cuda` needs an element whose numbers have one size, unlike `{}`; borrow an \
                 array for each field, and `zip` them",
                std::any::type_name::<T>()
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if !address.is_multiple_of(size as u64) {
            let message = format!("the address {address:#x} is not a multiple of {size}");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let memory = |bytes| gpu.borrow(address, bytes);
        Storage::interleaved(self, shape.as_ref(), columns.len(), size, memory)
            .map(Array::from_storage)
    }
}

impl<T: Element> Array<T> {
    /// Lends the array to other CUDA code: waits for queued work, and gives an address for each
    /// number of `T`, in the order of their declaration. There, that number of every item lies in
    /// row-major order with no gaps. So an `Array<f32>` has one address, and an `Array<Vec3>` three.
    ///
    /// They belong to the GPU's primary context, and hold until the array is dropped or passed as
    /// `&mut`. Using them is unsafe: your work must have finished by then and, if it writes, before
    /// tilefuse next reads the array.
    ///
    /// ```no_run
    /// use tilefuse::prelude::*;
    ///
    /// let points = Device::cuda(0)?.filled([1000], Vec3::<f32>::ZERO)?;
    /// let &[x, y, z] = &points.cuda_addresses()?[..] else { unreachable!() };
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the array is on the CPU, or is borrowed and has several numbers in an item.
    pub fn cuda_addresses(&self) -> Result<Vec<u64>> {
        self.check_read("cuda_addresses")?;
        let storage = self.storage();
        let base = storage.address().ok_or_else(|| on_cpu("cuda_addresses"))?;
        if storage.is_interleaved() {
            let message = "this array is borrowed, and its numbers are interleaved; use the address \
                           that it was made from, or lend its `try_clone`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.device().synchronize()?;
        let columns = T::__layout().columns().into_iter();
        Ok(columns.map(|column| base + (column.offset * storage.column_stride()) as u64).collect())
    }
}

fn on_cpu(method: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("`{method}` needs a GPU, and this is the CPU"))
}
