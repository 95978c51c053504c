//! The later arguments of a kernel: values, arrays, views and tables.

use crate::element::scalars;
use crate::view::{IntoNode, Kind, Node};
use crate::{Array, Element, View};

/// What can be passed for a kernel's later parameter of type `T`: a `T`, an `&Array<T>` or a view.
///
/// A value, or an array of rank 0, serves every output. A new value never recompiles the kernel.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for a parameter of type `{T}`",
    note = "pass a `{T}`, an `&Array<{T}>` or a view of such items"
)]
pub trait Argument<'a, T>: Bind<'a, T> {}

impl<'a, T, A: Bind<'a, T>> Argument<'a, T> for A {}

/// Forgets an argument's type. It seals [`Argument`].
pub trait Bind<'a, T> {
    fn bind(self) -> Node<'a>;
}

impl<'a, T: Element> Bind<'a, T> for T {
    fn bind(self) -> Node<'a> {
        Node::new(&[], Kind::Value(T::layout(), scalars(&self)))
    }
}

impl<'a, T: Element> Bind<'a, T> for &'a Array<T> {
    fn bind(self) -> Node<'a> {
        self.into_node()
    }
}

impl<'a, T> Bind<'a, T> for View<'a, T> {
    fn bind(self) -> Node<'a> {
        self.into_node()
    }
}

impl<'a, T> Bind<'a, T> for &View<'a, T> {
    fn bind(self) -> Node<'a> {
        self.into_node()
    }
}

/// Binds a later parameter that is an element.
pub fn argument<'a, T>(argument: impl Argument<'a, T>) -> Node<'a> {
    argument.bind()
}

/// Binds a parameter of type `&[T]`.
pub fn table<T: Element>(table: &Array<T>) -> Node<'_> {
    Node::new(&[], Kind::Table(table.storage()))
}
