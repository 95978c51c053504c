//! Arrays of elements on a device.

use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use crate::element::scalars;
use crate::storage::{self, Storage, host};
use crate::{Device, Element, Error, ErrorKind, Result, gil, graph};

/// A row-major array on a [`Device`], with a shape known at run time.
///
/// [`Device::upload`], [`Device::filled`] and [`Device::from_fn`] make one, and so do kernels.
/// Copying can fail, so there is [`try_clone`](Self::try_clone) and no `Clone`.
///
/// ```
/// use tilefuse::Device;
///
/// let mut grid = Device::best()?.upload(&[1, 2, 3, 4, 5, 6])?.reshape([2, 3])?;
/// assert_eq!(grid.shape(), [2, 3]);
///
/// let before = grid.try_clone()?;
/// grid.write(&[0; 6])?;
/// assert_eq!(before.to_vec()?, [1, 2, 3, 4, 5, 6]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub struct Array<T> {
    storage: Storage,
    element: PhantomData<T>,
}

impl<T> Array<T> {
    /// The length of each axis. The last varies fastest.
    pub fn shape(&self) -> &[usize] {
        self.storage.shape()
    }

    /// The number of items: the product of the shape.
    pub fn len(&self) -> usize {
        self.storage.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds the array.
    pub fn device(&self) -> &Device {
        self.storage.device()
    }

    /// The same items in the same order, under another shape. Nothing is copied.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Shape`] if the shape has another number of items.
    pub fn reshape(mut self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref();
        if storage::count_items(shape) != Some(self.len()) {
            let (len, old) = (self.len(), self.shape());
            let message = format!("the shape {shape:?} does not hold the {len} items of {old:?}");
            return Err(Error::new(ErrorKind::Shape, message));
        }
        self.storage_mut().set_shape(shape);
        graph::reshaped(&self.storage);
        Ok(self)
    }

    /// `storage` must have been allocated for items of `T`.
    pub(crate) fn from_storage(storage: Storage) -> Self {
        Self { storage, element: PhantomData }
    }

    pub(crate) fn into_storage(mut self) -> Storage {
        std::mem::replace(&mut self.storage, Storage::empty())
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.storage
    }

    /// A recording on another thread hears of this, since it misses the change.
    pub(crate) fn storage_mut(&mut self) -> &mut Storage {
        self.storage.note_change(|| !graph::is_recording());
        &mut self.storage
    }

    fn check_slice(&self, method: &str, len: usize) -> Result<()> {
        if len == self.len() {
            return Ok(());
        }
        let (needed, shape) = (self.len(), self.shape());
        let message = format!(
            "`{method}` needs a slice of {needed} items for the shape {shape:?}, not {len}"
        );
        Err(Error::new(ErrorKind::Shape, message))
    }
}

impl<T> Drop for Array<T> {
    fn drop(&mut self) {
        graph::dropped(self.storage_mut());
    }
}

impl<T: Element> Array<T> {
    /// The same as [`from_storage`](Self::from_storage), for items that have just come from the host.
    pub(crate) fn uploaded(storage: Storage) -> Result<Self> {
        graph::made(&storage, T::__layout).map(|()| Self::from_storage(storage))
    }

    /// Fails if a `method` that reads to the host would hide something from a loop or from a gradient.
    pub(crate) fn check_read(&self, method: &str) -> Result<()> {
        graph::refuse_read(method)?;
        if graph::Taping::of(&self.storage.marks)?.is_some() && T::__layout().has_floats() {
            let what = format!("follow a value to the host, where `{method}` takes it");
            return Err(graph::no_gradient(what, "pass the array on to the next call"));
        }
        Ok(())
    }

    /// Copies the items to the host, in row-major order, once the work that makes them is done.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.check_read("to_vec")?;
        let mut items = host::with_capacity(self.len())?;
        let slots = &mut items.spare_capacity_mut()[..self.len()];
        gil::released(|| self.storage.read_into(slots, MaybeUninit::new))?;
        // SAFETY: `read_into` has succeeded, so it has written each of so many items.
        unsafe { items.set_len(self.len()) };
        Ok(items)
    }

    /// The only item, such as the result of a reduction.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Shape`] unless the array has exactly one item.
    pub fn item(&self) -> Result<T> {
        self.check_read("item")?;
        let mut only = None;
        if self.len() == 1 {
            gil::released(|| self.storage.load(|_, item| only = Some(item)))?;
        }
        only.ok_or_else(|| {
            let shape = self.shape();
            let message =
                format!("`item` needs exactly one item, not the shape {shape:?}; use `to_vec`");
            Error::new(ErrorKind::Shape, message)
        })
    }

    /// Like [`to_vec`](Self::to_vec), into a slice of the array's length.
    pub fn read_into(&self, items: &mut [T]) -> Result<()> {
        self.check_read("read_into")?;
        self.check_slice("read_into", items.len())?;
        gil::released(|| self.storage.read_into(items, |item: T| item))
    }

    /// Replaces the items with those of a slice of the array's length.
    pub fn write(&mut self, items: &[T]) -> Result<()> {
        graph::refuse(
            "`write` from the host",
            "upload the items before the loop, and `assign` them",
        )?;
        self.check_slice("write", items.len())?;
        self.storage.unshare()?;
        self.storage.marks.clear();
        write(self.storage_mut(), items)
    }
}

fn write<T: Element>(storage: &mut Storage, items: &[T]) -> Result<()> {
    storage.write_in_parallel::<T>(&|chunk| {
        chunk.pack(&items[chunk.items.clone()]);
        Ok(())
    })
}

/// Making arrays.
impl Device {
    /// Copies `items` into a new array of one axis.
    pub fn upload<T: Element>(&self, items: &[T]) -> Result<Array<T>> {
        let mut storage = self.allocate::<T>(&[items.len()])?;
        write(&mut storage, items)?;
        Array::uploaded(storage)
    }

    /// A new array with `value` everywhere. The shape `[]` gives an array of one item and no axes.
    pub fn filled<T: Element>(&self, shape: impl AsRef<[usize]>, value: T) -> Result<Array<T>> {
        let (device, shape, scalars) = (self.clone(), shape.as_ref().to_vec(), scalars(&value));
        let settings = graph::is_recording().then(|| (shape.clone(), scalars.clone()));
        let fill = move |()| Storage::filled(&device, &shape, &T::__layout(), &scalars);
        match settings {
            Some(settings) => graph::record::<(), _>(settings, None, (), fill),
            None => fill(()),
        }
        .map(Array::from_storage)
    }

    /// A new array of `item(index)` for each index. `item` runs on the calling thread, in
    /// row-major order, and the array is never whole in the host's memory unless it lives there.
    pub fn from_fn<T: Element, const AXES: usize>(
        &self,
        shape: [usize; AXES],
        mut item: impl FnMut([usize; AXES]) -> T,
    ) -> Result<Array<T>> {
        let mut storage = self.allocate::<T>(&shape)?;
        storage.write_in_order::<T>(&mut |chunk| {
            chunk.pack_indexed(&shape, [0; AXES], |&index| item(index));
        })?;
        Array::uploaded(storage)
    }

    pub(crate) fn allocate<T: Element>(&self, shape: &[usize]) -> Result<Storage> {
        Storage::allocate(self, shape, T::__layout().bytes())
    }
}

impl<T> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Array")
            .field("element", &std::any::type_name::<T>())
            .field("shape", &self.shape())
            .field("device", &self.device().name())
            .finish()
    }
}
