//! Grids in memory that the user holds, or in a box of an array. The schedules take columns that start
//! on 16 bytes, and trade the grid's memory for their own.

use crate::Result;
use crate::element::Layout;
use crate::exec::Executor;
use crate::primitives::map;
use crate::storage::Storage;
use crate::view::{Access, Kind, Node, Operand, Region};

/// `node`, with each array that the schedules cannot take as a view of itself, which is read like any other.
pub(super) fn readable(node: Node) -> Node {
    let kind = match node.kind {
        Kind::Array(array) if !array.has_plain_columns() && !node.shape.is_empty() => {
            Kind::Slice { starts: vec![0; node.shape.len()], inner: Box::new(Node::array(array)) }
        }
        Kind::Zip(parts) => Kind::Zip(parts.into_iter().map(readable).collect()),
        Kind::On(device, inner) => Kind::On(device, Box::new(readable(*inner))),
        other => other,
    };
    Node { kind, ..node }
}

/// Runs `step` on `grid`, whose items have this `layout`. A borrowed one keeps its memory.
pub(super) fn stepped<R>(
    grid: &mut Storage,
    layout: &Layout,
    step: impl FnOnce(&mut Storage) -> Result<R>,
) -> Result<R> {
    let mut working = match grid.alias() {
        None => return step(grid),
        Some(alias) if alias.has_plain_columns() => alias,
        Some(_) => map::copied(grid, layout)?,
    };
    // A cancelled call leaves a whole step too.
    let outcome = step(&mut working);
    if !grid.has_plain_columns() {
        map::copy(&working, grid, layout)?;
    } else if working.address() != grid.address() {
        grid.copy_items(0, &working, layout)?;
    }
    outcome
}

/// Runs `step` on a copy of a box of `array`, and writes that back.
pub(super) fn stepped_box<R>(
    array: &mut Storage,
    part: Region,
    layout: &Layout,
    step: impl FnOnce(&mut Storage) -> Result<R>,
) -> Result<R> {
    let part = Operand(Access::Write(array, Some(part)));
    let mut working = map::to_array(part.node(), layout, Executor::QUIET)?;
    // A trap or a cancellation leaves a whole step too.
    let outcome = step(&mut working);
    map::assign(part, Node::array(&working), layout).and(outcome)
}
