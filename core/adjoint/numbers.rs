//! Small kernels on adjoints.

use std::ops::Range;

use super::map::store;
use crate::derivative::picked;
use crate::element::Layout;
use crate::ir::{Operand, Scalar};
use crate::memo::memo;
use crate::primitives::map::mapped;
use crate::storage::Storage;
use crate::trace::Parameter;
use crate::view::kernel_builder::KernelBuilder;
use crate::view::{Kind, Node};
use crate::{Device, Result};

pub(super) const INDEX: Layout = Layout::Scalar(Scalar::U64);

pub(crate) fn zeros(device: &Device, shape: &[usize], layout: &Layout) -> Result<Storage> {
    Storage::filled(device, shape, layout, &vec![0; layout.width()])
}

/// The sum of two adjoints of items with this `layout`, in the shape of the second.
pub(super) fn added(mut a: Storage, b: Storage, layout: &Layout) -> Result<Storage> {
    let kernel = memo(layout.as_numbers(), |layout| {
        let mut derived = KernelBuilder::default();
        let [a, b] = ["a", "b"]
            .map(|name| derived.take(&Parameter::of_layout(name, layout.clone())).scalars);
        let sums = a.into_iter().zip(b).map(|(a, b)| derived.builder.emit(a + b)).collect();
        derived.finish("add", layout.clone(), sums, Vec::new())
    })?;
    a.set_shape(b.shape());
    store(mapped(*kernel, Node::array(&a), vec![Node::array(&b)]), layout)
}

/// The adjoint of a `member` whose scalars start at `first` among those of a `whole`.
pub(crate) fn part(
    adjoint: &Storage,
    whole: &Layout,
    member: &Layout,
    first: usize,
) -> Result<Storage> {
    let (scalars, member): (Range<usize>, _) = (first..first + member.width(), member.as_numbers());
    let all = vec![(Node::array(adjoint), whole.as_numbers())];
    store(picked(all, &member, scalars.map(Some).collect())?, &member)
}

/// An `adjoint` as the weight of results with this `layout`. Each `Option` is `Some`, so that it counts.
pub(crate) fn as_weight<'a>(adjoint: &'a Storage, layout: &Layout) -> Result<Node<'a>> {
    if layout.options().is_empty() {
        return Ok(Node::array(adjoint));
    }
    with_floats_of(adjoint, Node::value(layout.clone(), vec![1; layout.width()]), layout)
}

/// The `adjoint` of an `array` as users get it: zero in all but floats, and `Some` where the array is.
pub(crate) fn as_gradient(
    adjoint: Option<Storage>,
    array: &Storage,
    layout: &Layout,
) -> Result<Storage> {
    let mut adjoint =
        adjoint.map_or_else(|| zeros(array.device(), array.shape(), layout), Ok)?.fork()?;
    adjoint.set_shape(array.shape());
    if layout.columns().iter().all(|column| column.scalar.is_float()) {
        return adjoint.unshare().map(|()| adjoint);
    }
    store(with_floats_of(&adjoint, Node::array(array), layout)?, layout)
}

/// Items that have the floats of an `adjoint`, the flags of `options`, and zeros.
fn with_floats_of<'a>(
    adjoint: &'a Storage,
    options: Node<'a>,
    layout: &Layout,
) -> Result<Node<'a>> {
    let floats = layout.columns().into_iter().zip(0..);
    let mut picks: Vec<_> =
        floats.map(|(column, k)| column.scalar.is_float().then_some(k)).collect();
    for option in layout.options() {
        picks[option.start] = Some(layout.width() + option.start);
    }
    picked(
        vec![(Node::array(adjoint), layout.as_numbers()), (options, layout.clone())],
        layout,
        picks,
    )
}

/// A view of this `shape`, whose items are `first` plus each coordinate times its stride. All that wraps.
pub(crate) fn strided<'a>(shape: &[usize], first: usize, strides: &[usize]) -> Result<Node<'a>> {
    let first = Node::value(INDEX, vec![first as u64]);
    if shape.is_empty() {
        return Ok(first);
    }
    let kernel = memo(shape.len(), |&rank| {
        let mut derived = KernelBuilder::default();
        let [cell, strides] = ["cell", "strides"]
            .map(|name| derived.take(&Parameter::of_layout(name, INDEX.repeated(rank))).scalars);
        let first = derived.take(&Parameter::of_layout("first", INDEX)).scalars[0].formula();
        let place = cell.into_iter().zip(strides).fold(first, |place, (at, by)| place + at * by);
        let place = derived.builder.emit(place);
        derived.finish("place", INDEX, vec![place], Vec::new())
    })?;
    Ok(mapped(*kernel, Node::new(shape, Kind::Indices), vec![Node::sizes(strides), first]))
}

/// For each item of a `whole` shape, its place among the items of a `shape` that is repeated, whose axes start at this one.
pub(crate) fn repeated<'a>(shape: &[usize], whole: &[usize], axis: usize) -> Result<Node<'a>> {
    let mut all = vec![0; whole.len()];
    all[axis..][..shape.len()].copy_from_slice(&strides(shape));
    strided(whole, 0, &all)
}

/// The strides of an array of this `shape`, in row-major order. An axis of one item has none.
pub(crate) fn strides(shape: &[usize]) -> Vec<usize> {
    let stride =
        |axis: usize| if shape[axis] == 1 { 0 } else { shape[axis + 1..].iter().product() };
    (0..shape.len()).map(stride).collect()
}
