//! Between the rows of an array of floats, and items of type `[T; N]`, which lie in columns.

use super::{mapped, stored};
use crate::Result;
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::{Binary, Scalar};
use crate::memo::memo;
use crate::storage::Storage;
use crate::trace::Parameter;
use crate::view::kernel_builder::{KernelBuilder, floats};
use crate::view::{Kind, Node};

/// A view of `slices`, all of `len` floats, as arrays. They are read where they lie.
pub(crate) fn row_as_array<'a>(
    slices: Node<'a>,
    name: &'static str,
    scalar: Scalar,
    len: usize,
) -> Result<Node<'a>> {
    let kernel = memo((name, scalar, len), |_| {
        let mut derived = KernelBuilder::default();
        let buffer = derived.take(&slice(name, scalar)).tables[0].buffer;
        let load = |k| {
            let [column, item] = [0, k].map(|number| derived.builder.index(number));
            derived.builder.load(scalar, buffer, column, item)
        };
        let results = (0..len).map(load).collect();
        derived.finish("row", floats(scalar, len), results, Vec::new())
    })?;
    Ok(mapped(*kernel, slices, Vec::new()))
}

/// The same items in an array of their own. The `rows` have one axis.
pub(crate) fn rows_as_columns(rows: &Node, scalar: Scalar, len: usize) -> Result<Storage> {
    let kernel = memo(scalar, |_| {
        let mut derived = KernelBuilder::default();
        let item = derived.take(&Parameter::tuple("entry", vec![indices(1), slice("row", scalar)]));
        let column = derived.builder.index(0);
        let entry = derived.builder.load(scalar, item.tables[0].buffer, column, item.scalars[0]);
        derived.finish("transpose", Layout::Scalar(scalar), vec![entry], Vec::new())
    })?;
    Storage::from_columns(rows.len(), |stride| {
        // The padding gets the rows that follow, or zeros past the array's end.
        let parts = vec![Node::new(&[len], Kind::Indices), Node::new(&[stride], rows.kind.clone())];
        let entries = Node::new(&[len, stride], Kind::Product(parts));
        stored(mapped(*kernel, entries, Vec::new()), Executor::QUIET)
    })
}

/// The `len` floats that lie `offset` bytes into each of `items`, along one more axis.
pub(crate) fn columns_as_rows(
    items: &Storage,
    offset: usize,
    scalar: Scalar,
    len: usize,
) -> Result<Storage> {
    let kernel = memo((offset, scalar), |_| {
        let mut derived = KernelBuilder::default();
        let at = derived.take(&indices(2)).scalars;
        let buffer = derived.take(&slice("items", scalar)).tables[0].buffer;
        let builder = &mut derived.builder;
        let [first, size] = [offset, scalar.bytes()].map(|bytes| builder.index(bytes));
        let distance = builder.binary(Binary::Mul, at[1], size);
        let column = builder.binary(Binary::Add, first, distance);
        let entry = builder.load(scalar, buffer, column, at[0]);
        derived.finish("transpose", Layout::Scalar(scalar), vec![entry], Vec::new())
    })?;
    let (places, table) =
        (Node::new(&[items.len(), len], Kind::Indices), Node::new(&[], Kind::Table(items)));
    let mut rows = stored(mapped(*kernel, places, vec![table]), Executor::QUIET)?;
    rows.set_shape(&[items.shape(), &[len]].concat());
    Ok(rows)
}

fn slice(name: &'static str, scalar: Scalar) -> Parameter {
    Parameter { is_table: true, ..Parameter::of_layout(name, Layout::Scalar(scalar)) }
}

fn indices(rank: usize) -> Parameter {
    Parameter::of_layout("index", Layout::Scalar(Scalar::U64).repeated(rank))
}
