//! `scatter_add`, and the items that it takes.

use std::panic::Location;

use super::Elementwise;
use crate::adjoint::sequences::scatter_add;
use crate::{Array, Element, Index, Result, View};

/// What says where to add values of type `T`: a tuple of an index and a `T`, or an `Option` or an
/// array of such entries.
///
/// The index has an integer for each axis, as in `[usize; 2]`, or is one integer that counts in row-major order.
/// That one may be an `Option`, as `argmin` gives it.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be added into an `Array<{T}>`",
    note = "give `(index, value)` with a value of type `{T}`, an `Option` of that, or an array of either",
    note = "an index is an integer, or an array with an integer for each axis"
)]
pub trait Entries<T>: Element + Sealed {}

/// Seals [`Entries`].
pub trait Sealed {}

impl<I, T> Sealed for (I, T) {}
impl<E> Sealed for Option<E> {}
impl<E, const N: usize> Sealed for [E; N] {}

#[diagnostic::do_not_recommend]
impl<I: Index, T: Element> Entries<T> for (I, T) {}
#[diagnostic::do_not_recommend]
impl<I: Index, T: Element, const AXES: usize> Entries<T> for ([I; AXES], T) {}
#[diagnostic::do_not_recommend]
impl<I: Index, T: Element> Entries<T> for (Option<I>, T) {}
#[diagnostic::do_not_recommend]
impl<E: Entries<T>, T> Entries<T> for Option<E> {}
#[diagnostic::do_not_recommend]
impl<E: Entries<T>, T, const N: usize> Entries<T> for [E; N] {}

/// Gives a type the method. A `&` makes it borrow.
macro_rules! scattering {
    ($name:ident[$($parameter:tt),*] $(, $borrow:tt)?) => {
        impl<$($parameter,)* E: Element> $name<$($parameter,)* E> {
            /// Adds the value of each of the [`Entries`] to the item of `target` that its index names.
            ///
            /// The values must hold only numbers. What each item gains is as accurate and as repeatable
            /// as a [`sum`](Self::sum) of its own.
            ///
            /// ```
            /// # use tilefuse::prelude::*;
            /// let device = Device::best()?;
            /// let (labels, masses) = (device.upload(&[1, 0, 1])?, device.upload(&[2.0, 3.0, 4.0])?);
            /// let mut totals = device.filled([2], 0.0)?;
            /// zip((&labels, &masses)).scatter_add(&mut totals)?;
            /// assert_eq!(totals.to_vec()?, [3.0, 6.0]);
            /// # Ok::<(), tilefuse::Error>(())
            /// ```
            ///
            /// # Errors
            ///
            /// An index that is out of bounds is a [trap](crate::ErrorKind::Trap). After that or any other
            /// error, `target` is as it was.
            #[track_caller]
            pub fn scatter_add<T: Element>($($borrow)? self, target: &mut Array<T>) -> Result<()>
            where
                E: Entries<T>,
            {
                let ((items, options), at) = (self.items_for("scatter_add")?, Location::caller());
                scatter_add((items, E::__layout()), (target.storage_mut(), T::__layout()), at, options)
            }
        }
    };
}

scattering!(Array[], &);
scattering!(View['a]);
scattering!(Elementwise['a, First]);
