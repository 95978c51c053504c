//! The arguments of a kernel: values, arrays, views and tables.

use super::{IntoNode, Kind, Node, Operand};
use crate::element::scalars;
use crate::{Array, Element, ErrorKind, Table, View};

/// What can be passed for a parameter of type `T`, other than a target or a source:
/// a `T`, an `&Array<T>` or a view.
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
pub trait Bind<'a, T>: Sized {
    /// `Yes` for an `&mut Array` or its `slice_mut`, which a stencil can step, and otherwise `No`.
    type IfStepped<Yes: Element, No: Element>: Element;

    /// The items, to read.
    fn bind(self) -> Node<'a>;

    /// The same, keeping any right to write.
    fn bind_first(self) -> Operand<'a> {
        self.bind().into()
    }
}

impl<'a, T: Element> Bind<'a, T> for T {
    type IfStepped<Yes: Element, No: Element> = No;

    fn bind(self) -> Node<'a> {
        Node::value(T::__layout(), scalars(&self))
    }
}

impl<'a, T: Element> Bind<'a, T> for &'a Array<T> {
    type IfStepped<Yes: Element, No: Element> = No;

    fn bind(self) -> Node<'a> {
        self.into_node()
    }
}

impl<'a, T> Bind<'a, T> for View<'a, T> {
    type IfStepped<Yes: Element, No: Element> = No;

    fn bind(self) -> Node<'a> {
        self.into_node()
    }
}

impl<'a, T> Bind<'a, T> for &View<'a, T> {
    type IfStepped<Yes: Element, No: Element> = No;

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

/// Binds the first parameter of an elementwise kernel.
pub fn first<'a, T>(argument: impl Argument<'a, T>) -> Operand<'a> {
    argument.bind_first()
}

/// What can be passed for an elementwise kernel's parameter of type `&[T]`: an `&Array<T>`, which
/// every item sees whole as a table, or [`rows`](Array::rows), of which each item sees its own.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for a parameter of type `&[{T}]`",
    note = "pass an `&Array<{T}>` as a table, or its `rows()`"
)]
pub trait SliceArgument<'a, T>: BindSlices<'a, T> {}

impl<'a, T: Element> SliceArgument<'a, T> for &'a Array<T> {}
impl<'a, T> SliceArgument<'a, T> for View<'a, &'static [T]> {}
impl<'a, T> SliceArgument<'a, T> for &View<'a, &'static [T]> {}

/// Forgets the type of the slices. It seals [`SliceArgument`].
pub trait BindSlices<'a, T> {
    fn bind_slices(self) -> Node<'a>;
}

impl<'a, T: Element> BindSlices<'a, T> for &'a Array<T> {
    fn bind_slices(self) -> Node<'a> {
        table(self)
    }
}

impl<'a, T> BindSlices<'a, T> for View<'a, &'static [T]> {
    fn bind_slices(self) -> Node<'a> {
        self.into_node()
    }
}

impl<'a, T> BindSlices<'a, T> for &View<'a, &'static [T]> {
    fn bind_slices(self) -> Node<'a> {
        self.into_node()
    }
}

/// Binds an elementwise kernel's parameter of type `&[T]`.
pub fn slices<'a, T>(slices: impl SliceArgument<'a, T>) -> Node<'a> {
    slices.bind_slices()
}

/// What can be passed for a parameter of type [`Table<T, D>`]: an `&Array<T>` of rank `D`.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for a parameter of type `{T}`",
    note = "pass an `&Array` of the table's items"
)]
pub trait TableArgument<'a, T>: BindTable<'a, T> {}

#[diagnostic::do_not_recommend]
impl<'a, T, A: BindTable<'a, T>> TableArgument<'a, T> for A {}

/// Forgets the type of a table. It seals [`TableArgument`].
pub trait BindTable<'a, T> {
    fn bind_table(self) -> Operand<'a>;
}

impl<'a, T: Element, const D: usize> BindTable<'a, Table<'static, T, D>> for &'a Array<T> {
    /// A slice and a shape, as [`Parameter::shaped_table`](crate::trace::Parameter::shaped_table) describes.
    fn bind_table(self) -> Operand<'a> {
        let Ok(shape) = <[usize; D]>::try_from(self.shape()) else {
            let message = format!(
                "the table is declared with the rank {D}, but the array has the shape {:?}; \
                 `reshape` it, or declare the rank {}",
                self.shape(),
                self.shape().len(),
            );
            return Node::invalid(ErrorKind::Shape, message).into();
        };
        Node::new(&[], Kind::Zip(vec![table(self), shape.bind()])).into()
    }
}

/// A user's element may be called `Table` too.
impl<'a, T: Element, A: Bind<'a, T>> BindTable<'a, T> for A {
    fn bind_table(self) -> Operand<'a> {
        self.bind_first()
    }
}

/// Binds a later parameter of type `Table<T, D>`.
pub fn shaped_table<'a, T>(table: impl TableArgument<'a, T>) -> Node<'a> {
    table.bind_table().into_node()
}

/// The same, keeping any right to write.
pub fn first_table<'a, T>(table: impl TableArgument<'a, T>) -> Operand<'a> {
    table.bind_table()
}
