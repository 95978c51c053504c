//! The first argument of an elementwise kernel, which it may update in place.

use std::fmt;
use std::marker::PhantomData;

use crate::view::{Access, Bind, Node, Operand, Region};
use crate::{Array, Element, ErrorKind, Ranges};

/// A box within an array, for an elementwise kernel to [`update`](crate::Elementwise::update).
/// [`Array::slice_mut`] makes one.
#[must_use = "a slice does nothing until a kernel updates it"]
pub struct SliceMut<'a, T> {
    operand: Operand<'a>,
    item: PhantomData<&'a mut T>,
}

impl<T: Element> Array<T> {
    /// The box that has a range of each axis, to update in place. Ranges that do not fit are the
    /// error of the call that uses it.
    ///
    /// ```
    /// use tilefuse::prelude::*;
    ///
    /// #[elementwise]
    /// fn raised(x: i32, by: i32) -> i32 {
    ///     x + by
    /// }
    ///
    /// let mut grid = Device::best()?.filled([2, 3], 0)?;
    /// raised::over(grid.slice_mut((.., 1..)), 7).update()?;
    /// assert_eq!(grid.to_vec()?, [0, 7, 7, 0, 7, 7]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn slice_mut(&mut self, ranges: impl Ranges) -> SliceMut<'_, T> {
        let access = match ranges.resolve(self.shape()) {
            Ok((starts, shape)) => {
                Access::Write(self.storage_mut(), Some(Region { starts, shape }))
            }
            Err(message) => Access::Read(Node::invalid(ErrorKind::Shape, message)),
        };
        SliceMut { operand: Operand(access), item: PhantomData }
    }
}

impl<T> fmt::Debug for SliceMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SliceMut")
            .field("item", &std::any::type_name::<T>())
            .field("shape", &self.operand.node().shape)
            .finish()
    }
}

impl<'a, T: Element> Bind<'a, T> for &'a mut Array<T> {
    type IfStepped<Yes: Element, No: Element> = Yes;

    fn bind(self) -> Node<'a> {
        Node::array(self.storage())
    }

    fn bind_first(self) -> Operand<'a> {
        Operand(Access::Write(self.storage_mut(), None))
    }
}

impl<'a, T> Bind<'a, T> for SliceMut<'a, T> {
    type IfStepped<Yes: Element, No: Element> = No;

    fn bind(self) -> Node<'a> {
        self.operand.into_node()
    }

    fn bind_first(self) -> Operand<'a> {
        self.operand
    }
}

/// A first argument that results of type `T` can replace: an `&mut Array<T>` or a [`SliceMut`].
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be updated with values of type `{T}`",
    note = "pass an `&mut Array<{T}>` or its `slice_mut` as the first argument, or call `apply`"
)]
pub trait InPlace<T>: Writable<T> {}

/// Seals [`InPlace`].
pub trait Writable<T> {}

impl<T> InPlace<T> for &mut Array<T> {}
impl<T> InPlace<T> for SliceMut<'_, T> {}
impl<T> Writable<T> for &mut Array<T> {}
impl<T> Writable<T> for SliceMut<'_, T> {}
