//! The later arguments of a kernel: values, rank-0 arrays and tables.

use crate::element::scalars;
use crate::storage::Storage;
use crate::{Array, Element};

/// What can be passed for a kernel's later parameter of type `T`: a `T`, or an `&Array<T>` of
/// rank 0, which is read on the device. A new value never recompiles the kernel.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for a parameter of type `{T}`",
    note = "pass a `{T}`, or an `&Array<{T}>` of rank 0"
)]
pub trait Argument<'a, T>: Bind<'a, T> {}

impl<T: Element> Argument<'_, T> for T {}
impl<'a, T: Element> Argument<'a, T> for &'a Array<T> {}

/// Forgets an argument's type. It seals [`Argument`].
pub trait Bind<'a, T> {
    fn bind(self) -> Binding<'a>;
}

impl<'a, T: Element> Bind<'a, T> for T {
    fn bind(self) -> Binding<'a> {
        Binding(Given::Value(scalars(&self)))
    }
}

impl<'a, T: Element> Bind<'a, T> for &'a Array<T> {
    fn bind(self) -> Binding<'a> {
        Binding(Given::Array(self.storage()))
    }
}

/// An argument of a call, without its type.
pub struct Binding<'a>(pub(crate) Given<'a>);

pub(crate) enum Given<'a> {
    /// The scalars of one element.
    Value(Vec<u64>),
    Array(&'a Storage),
    Table(&'a Storage),
}

/// Binds a later parameter that is an element.
pub fn argument<'a, T>(argument: impl Argument<'a, T>) -> Binding<'a> {
    argument.bind()
}

/// Binds a parameter of type `&[T]`.
pub fn table<T: Element>(table: &Array<T>) -> Binding<'_> {
    Binding(Given::Table(table.storage()))
}
