//! The form that a gradient comes in: an array for an element or a slice, and several for a tuple with slices.

use crate::element::{Layout, Role};
use crate::exec::Executor;
use crate::primitives::map::{columns_as_rows, stored};
use crate::storage::Storage;
use crate::view::Node;
use crate::{Array, Element, Error, Result, derivative};

/// A target or a source that has a gradient: an element, a row, or a tuple of up to four such.
///
/// | Parameter | Its gradient |
/// |---|---|
/// | An element `T` | An `Array<T>` in the shape of the items |
/// | A row, `&[T]` | An `Array<T>` in that shape, with the row as its last axis |
/// | A tuple with a row in it | The tuple of its members' gradients |
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "there is no gradient in `{Self}`",
    note = "take an element, a `&[T]`, or a flat tuple of up to four such"
)]
pub trait Differentiable: Members {
    /// What `grad_targets` or `grad_sources` gives.
    type Gradient;

    #[doc(hidden)]
    fn __gradient(arrays: &mut Arrays) -> Result<Self::Gradient>;
}

/// Seals [`Differentiable`].
pub trait Members {}

/// The arrays of a gradient that are not yet taken.
pub struct Arrays(pub(super) std::vec::IntoIter<Storage>);

impl<T: Element> Members for T {}

impl<T: Element> Differentiable for T {
    type Gradient = Array<T>;

    fn __gradient(arrays: &mut Arrays) -> Result<Array<T>> {
        let next = arrays.0.next().map(Array::from_storage);
        next.ok_or_else(|| Error::internal("a gradient lacks an array"))
    }
}

impl<T: Element> Members for &[T] {}

impl<T: Element> Differentiable for &[T] {
    type Gradient = Array<T>;

    fn __gradient(arrays: &mut Arrays) -> Result<Array<T>> {
        T::__gradient(arrays)
    }
}

/// Each tuple by the place of its first slice, so that none is an element and no two overlap.
macro_rules! tuples {
    ($([$($before:ident)*] [$($after:ident)*]),*) => {$(
        impl<$($before: Element,)* T: Element, $($after: Differentiable),*> Members
            for ($($before,)* &[T], $($after,)*) {}

        impl<$($before: Element,)* T: Element, $($after: Differentiable),*> Differentiable
            for ($($before,)* &[T], $($after,)*)
        {
            type Gradient = ($(Array<$before>,)* Array<T>, $($after::Gradient,)*);

            fn __gradient(arrays: &mut Arrays) -> Result<Self::Gradient> {
                Ok(($($before::__gradient(arrays)?,)* T::__gradient(arrays)?, $($after::__gradient(arrays)?,)*))
            }
        }
    )*};
}

tuples!([][B], [A][], [][B C], [A][C], [A B][], [][B C D], [A][C D], [A B][D], [A B C][]);

/// Takes apart a gradient whose items have the layout `fixed`, in which arrays stand for the slices
/// of the parameter as it is `written`.
pub(super) fn split(
    gradient: Storage,
    fixed: &Layout,
    (written, is_slice): (&Layout, bool),
) -> Result<Vec<Storage>> {
    if !is_slice && written == fixed {
        return Ok(vec![gradient]);
    }
    let (columns, mut first) = (fixed.columns(), 0);
    let (mut arrays, mut pending) = (Vec::new(), vec![(fixed, written, is_slice)]);
    while let Some((part, written, is_slice)) = pending.pop() {
        let scalars = first..first + part.width();
        arrays.push(match (part, written) {
            _ if is_slice => columns_as_rows(
                &gradient,
                columns[first].offset,
                columns[first].scalar,
                scalars.len(),
            )?,
            (Layout::Struct(members), Layout::Struct(others)) if part != written => {
                let each = members.iter().zip(others).rev();
                pending.extend(
                    each.map(|(own, other)| {
                        (&own.layout, &other.layout, other.role == Role::Table)
                    }),
                );
                continue;
            }
            _ => {
                let whole = vec![(Node::array(&gradient), fixed.clone())];
                stored(
                    derivative::picked(whole, part, scalars.clone().map(Some).collect())?,
                    Executor::QUIET,
                )?
            }
        });
        first = scalars.end;
    }
    Ok(arrays)
}
