//! What a pairwise kernel can range over.

use super::domain::Lists;
use crate::IntoView;
use crate::view::Node;

/// What can give the first parameter of a pairwise kernel: an `&Array<T>` or a view, of any shape.
/// The result has that shape.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the targets of this kernel",
    note = "pass an `&Array<{T}>`, which `Device::upload` makes, or a view of such items"
)]
pub trait Targets<'a, T>: IntoView<'a, Item = T> {}

/// What can give the second parameter of a pairwise kernel: an `&Array<T>` or a view, of any shape,
/// or a list for each target.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the sources of this kernel",
    note = "pass an `&Array<{T}>`, which `Device::upload` makes, or a view or lists of such items"
)]
pub trait Sources<'a, T>: IntoSources<'a, T> {}

impl<'a, V: IntoView<'a>> Targets<'a, V::Item> for V {}
impl<'a, V: IntoView<'a>> Sources<'a, V::Item> for V {}

/// Forgets the type of the sources. It seals [`Sources`].
pub trait IntoSources<'a, T> {
    fn into_sources(self) -> AllSources<'a>;
}

impl<'a, V: IntoView<'a>> IntoSources<'a, V::Item> for V {
    fn into_sources(self) -> AllSources<'a> {
        AllSources { items: self.into_node(), lists: None }
    }
}

/// The sources of all targets.
pub struct AllSources<'a> {
    pub(crate) items: Node<'a>,
    pub(crate) lists: Option<Lists<'a>>,
}
