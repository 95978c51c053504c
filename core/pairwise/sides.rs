//! What a pairwise kernel can range over.

use crate::storage::Storage;
use crate::{Array, Element};

/// What can give the first parameter of a pairwise kernel: an `&Array<T>` of any shape. The result
/// has that shape.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the targets of this kernel",
    note = "pass an `&Array<{T}>`, which `Device::upload` makes"
)]
pub trait Targets<'a, T>: Side<'a, T> {}

/// What can give the second parameter of a pairwise kernel: an `&Array<T>` of any shape.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the sources of this kernel",
    note = "pass an `&Array<{T}>`, which `Device::upload` makes"
)]
pub trait Sources<'a, T>: Side<'a, T> {}

impl<'a, T: Element> Targets<'a, T> for &'a Array<T> {}
impl<'a, T: Element> Sources<'a, T> for &'a Array<T> {}

/// Forgets the type of a side's items. It seals [`Targets`] and [`Sources`].
pub trait Side<'a, T> {
    fn items(self) -> Items<'a>;
}

impl<'a, T: Element> Side<'a, T> for &'a Array<T> {
    fn items(self) -> Items<'a> {
        Items(self.storage())
    }
}

/// One side of a call, without its type.
pub struct Items<'a>(pub(super) &'a Storage);
