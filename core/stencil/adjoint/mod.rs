//! The adjoint of one step. A derived stencil finds what each cell owes to each cell that it reads,
//! and `gather` then adds up what is owed to each. The `calls` of a stencil have rules that use it.

mod calls;
mod derive;
mod gather;
mod plain;

use self::derive::{Derived, Recipe};
use super::conditions::{Conditions, Given, each_side};
use super::op::{Cells, Op};
use super::wall::Wall;
use super::walled::Walled;
use super::{Boundary, check};
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::Scalar;
use crate::memo::memo;
use crate::primitives::map::stored;
use crate::primitives::reduce::sum_of;
use crate::storage::Storage;
use crate::view::Node;
use crate::{Error, Result, derivative};

impl<'a> Op<'a> {
    /// `position` is that of an element or a window among the arguments.
    fn run_gradient(self, position: usize, weight: Node<'a>, exec: Executor) -> Result<Storage> {
        let (written, nodes) = (self.kernel, self.nodes());
        let checked = self.check(&nodes, None)?;
        let shape = &checked.shape;
        derivative::check_weight(written, &weight, shape)?;
        // Among staggered windows, the weight gives the derived stencil its shape.
        let weight = if self.is_staggered { weight.broadcast(shape) } else { weight };
        let Walled { kernel, arguments: of_walls, .. } =
            self.walled(&checked.conditions, &nodes, shape, true)?;
        let Conditions { grid: sides, windows } = &checked.conditions;
        let first = windows.iter().position(Option::is_some);
        let is_fixed = |side: &Boundary<_>| matches!(side, Boundary::Fixed(_));
        let has_fixed = sides.as_flattened().iter().any(is_fixed);
        let is_kept = has_fixed && self.steppable().or(first) == Some(position);
        let own_sides = windows[position].as_ref().unwrap_or(sides);
        let own_shape = windows[position].as_ref().map_or(shape, |_| &nodes[position].shape);
        let rules = windows[position].iter().flatten().flatten().filter_map(Boundary::rule);
        let (rules, is_staggered) = (rules.collect(), own_shape != shape);
        let batch_axes = shape.len() - sides.len();
        let recipe = Recipe {
            kernel,
            written,
            rules,
            position,
            batch_axes,
            has_fixed,
            is_kept,
            is_staggered,
        };
        let derived = memo(recipe, Derived::new)?;

        // The derived stencil tells the fixed cells by itself, since it returns another type.
        let free = sides
            .iter()
            .zip(&shape[batch_axes..])
            .map(|(sides, &extent)| check::free_cells(sides, extent));
        let free = free.flat_map(|cells| [cells.start as u64, cells.end as u64]).collect();
        let free = Node::value(free_layout(sides.len()), free);
        // It has the walls' rules in it, too.
        let plain =
            |side: Boundary<_>| if is_fixed(&side) { Boundary::Clamp } else { side.without_rule() };
        let open = |(k, sides): (usize, &Option<Vec<_>>)| {
            Some((k, Given::untyped(each_side(sides.as_ref()?, plain))))
        };
        let open_boundaries: Vec<_> = windows.iter().enumerate().filter_map(open).collect();
        let mut walls = vec![[Wall::Periodic; 2]; batch_axes];
        walls.extend(own_sides.iter().map(|both| both.each_ref().map(Boundary::wall)));

        let (packing, mut total) = (&derived.packing, None);
        for (number, batch) in derived.batches.iter().enumerate() {
            let arguments = nodes.iter().chain(&of_walls).chain([&weight, &free]);
            let arguments = arguments.cloned().map(Cells::from).collect();
            let (kernel, own_boundaries) = (batch.stencil, open_boundaries.clone());
            let call = Op { kernel, arguments, grid: None, boundary: None, own_boundaries, ..self };
            let owed = call.apply(exec.part(number, derived.batches.len()))?;
            total = Some(batch.gather.add(&walls, own_shape, &owed, total.as_ref())?);
        }
        let mut total = total.ok_or_else(|| Error::internal("an adjoint has no batch"))?;
        if nodes[position].shape.is_empty() {
            total = sum_of(Node::array(&total), &packing.layout, checked.mode, Executor::QUIET)?;
        }
        if packing.is_whole() {
            return Ok(total);
        }
        let whole =
            packing.unpacked((Node::array(&total), &packing.layout), 0, &nodes[position])?;
        stored(whole, Executor::QUIET)
    }
}

/// The first free cell of each axis, and the end of those.
fn free_layout(rank: usize) -> Layout {
    let index = || Layout::Scalar(Scalar::U64);
    Layout::tuple([("start", index()), ("end", index())]).repeated(rank)
}
