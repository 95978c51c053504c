//! The gradient of an elementwise kernel in one of its arguments.

use crate::exec::Executor;
use crate::primitives::map::{Op, stored};
use crate::primitives::reduce::sum_of;
use crate::storage::Storage;
use crate::view::Node;
use crate::{Result, derivative};

/// `position` is that of an element among the arguments.
pub(super) fn gradient<'a>(
    op: Op<'a>,
    position: usize,
    weight: Node<'a>,
    exec: Executor,
) -> Result<Storage> {
    let Op { kernel, first, mut later, mode } = op;
    let (derived, packing) = derivative::of_argument(kernel, position)?;
    let first = first.into_node();
    let argument = if position == 0 { &first } else { &later[position - 1] }.clone();
    let shapes = [&first].into_iter().chain(&later).map(|node| &node.shape);
    let shape = shapes.max_by_key(|shape| shape.len()).unwrap_or(&first.shape);
    derivative::check_weight(kernel, &weight, shape)?;
    later.push(weight);
    let items = Op { kernel: *derived, first: first.into(), later, mode }.into_node();
    if argument.shape == items.shape {
        return stored(packing.unpacked((items, &packing.layout), 0, &argument)?, exec);
    }
    let sum = sum_of(items, &packing.layout, mode, exec)?;
    stored(packing.unpacked((Node::array(&sum), &packing.layout), 0, &argument)?, Executor::QUIET)
}
