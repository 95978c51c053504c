//! The first argument of an elementwise kernel, which it may update in place.

use std::fmt;
use std::marker::PhantomData;

use crate::adjoint::map::assign;
use crate::element::for_tuples;
use crate::storage::Storage;
use crate::view::{Access, Bind, Node, Operand, Region};
use crate::{Argument, Array, Element, ErrorKind, Ranges, Result};

/// A box within an array, for an elementwise kernel to [`update`](crate::Elementwise::update), or
/// for a stencil to step. [`Array::slice_mut`] makes one.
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

    /// Replaces the items with those of a view, an elementwise call or an array of the same shape, or
    /// with one value. A view is computed straight into the array, which may be borrowed.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// let device = Device::best()?;
    /// let (xs, mut squares) = (device.upload(&[2, 3])?, device.filled([2], 0)?);
    /// squares.assign(&xs * &xs)?;
    /// assert_eq!(squares.to_vec()?, [4, 9]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the shapes or the devices differ, or working out an item traps. The array is then as it was.
    pub fn assign<'a>(&'a mut self, items: impl Argument<'a, T>) -> Result<()> {
        assign(Bind::<T>::bind_first(self), items.bind(), &T::__layout())
    }
}

impl<'a, T: Element> SliceMut<'a, T> {
    /// Replaces the items of the box. See [`Array::assign`].
    pub fn assign(self, items: impl Argument<'a, T>) -> Result<()> {
        assign(self.operand, items.bind(), &T::__layout())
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
    type IfStepped<Yes: Element, No: Element> = Yes;

    fn bind(self) -> Node<'a> {
        self.operand.into_node()
    }

    fn bind_first(self) -> Operand<'a> {
        self.operand
    }
}

/// The first argument for a tuple of arrays, or the mistake that they differ in shape.
fn each(arrays: Vec<&mut Storage>) -> Operand<'_> {
    if arrays.iter().all(|array| array.shape() == arrays[0].shape()) {
        return Operand(Access::WriteEach(arrays));
    }
    let shapes: Vec<_> = arrays.iter().map(|array| array.shape()).collect();
    let message = format!("the arrays of a tuple must have one shape, not {shapes:?}");
    Node::invalid(ErrorKind::Shape, message).into()
}

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        impl<$($item),*> InPlace<($($item,)*)> for ($(&mut Array<$item>,)*) {}
        impl<$($item),*> Writable<($($item,)*)> for ($(&mut Array<$item>,)*) {}

        #[diagnostic::do_not_recommend]
        impl<'a, $($item: Element),*> Bind<'a, ($($item,)*)> for ($(&'a mut Array<$item>,)*) {
            type IfStepped<Yes: Element, No: Element> = No;

            fn bind(self) -> Node<'a> {
                self.bind_first().into_node()
            }

            fn bind_first(self) -> Operand<'a> {
                each(vec![$(self.$index.storage_mut()),*])
            }
        }
    )*};
}

for_tuples!(tuples);

/// A first argument that results of type `T` can replace: an `&mut Array<T>`, a [`SliceMut`], or if
/// `T` is a tuple, a tuple with an `&mut Array` for each member.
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
