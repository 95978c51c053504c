//! What the body of a loop changes, and what it returns.

use crate::element::{Layout, for_tuples};
use crate::storage::Storage;
use crate::{Array, Element};

/// What [`repeat`](crate::repeat()) steps: an [`Array`], or a tuple or a fixed array of such states.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the state of `repeat`",
    note = "pass an `Array`, or a tuple of them; keep a number in an array of rank 0"
)]
pub trait State: Members {}

impl<S: Members> State for S {}

/// Arrays without their types.
pub struct Arrays<'a>(Vec<(&'a mut Storage, LayoutOf)>);

type LayoutOf = fn() -> Layout;

/// Seals [`State`].
pub trait Members {
    fn __list<'a>(&'a mut self, arrays: &mut Arrays<'a>);
}

pub(super) fn arrays(state: &mut impl State) -> Vec<&mut Storage> {
    listed(state).0.into_iter().map(|(array, _)| array).collect()
}

/// Each with the layout of its items.
pub(super) fn with_layouts(state: &mut impl State) -> Vec<(&mut Storage, Layout)> {
    listed(state).0.into_iter().map(|(array, layout)| (array, layout())).collect()
}

fn listed(state: &mut impl State) -> Arrays<'_> {
    let mut arrays = Arrays(Vec::new());
    state.__list(&mut arrays);
    arrays
}

impl<T: Element> Members for Array<T> {
    fn __list<'a>(&'a mut self, arrays: &mut Arrays<'a>) {
        arrays.0.push((self.storage_mut(), T::__layout));
    }
}

impl<S: Members> Members for &mut S {
    fn __list<'a>(&'a mut self, arrays: &mut Arrays<'a>) {
        S::__list(self, arrays);
    }
}

impl<S: Members, const N: usize> Members for [S; N] {
    fn __list<'a>(&'a mut self, arrays: &mut Arrays<'a>) {
        self.iter_mut().for_each(|member| member.__list(arrays));
    }
}

macro_rules! tuples {
    ($(($($member:ident $index:tt),*))*) => {$(
        impl<$($member: Members),*> Members for ($($member,)*) {
            fn __list<'a>(&'a mut self, arrays: &mut Arrays<'a>) {
                $(self.$index.__list(arrays);)*
            }
        }
    )*};
}

for_tuples!(tuples);

/// What the body of [`repeat`](crate::repeat()) returns: `()` or an [`Array`].
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "the body of `repeat` cannot return `{Self}`",
    note = "return `Ok(())`, or an `Array` for `until` or `record`"
)]
pub trait Returned: Optional {}

impl<R: Optional> Returned for R {}

/// An array without its type, if there is one.
pub struct Untyped(pub(super) Option<Storage>);

/// Seals [`Returned`].
pub trait Optional {
    fn __untyped(self) -> Untyped;
}

impl Optional for () {
    fn __untyped(self) -> Untyped {
        Untyped(None)
    }
}

impl<T> Optional for Array<T> {
    fn __untyped(self) -> Untyped {
        Untyped(Some(self.into_storage()))
    }
}
