//! The adjoint of one step, and the `calls` of a stencil, whose rules use it.
//!
//! It is one `transposed` stencil where that serves. Otherwise a derived stencil finds what each cell owes to each
//! cell that it reads, and `gather` then adds up what is owed to each.

mod calls;
mod derive;
mod gather;
mod plain;
mod transposed;

use self::derive::{Derived, Recipe};
use super::conditions::{Conditions, Given, Sides, each_side};
use super::op::Op;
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
use crate::view::kernel_builder::parts_of;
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
        memo(recipe.clone(), Recipe::check_parts)?;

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

        let arguments: Vec<_> = nodes.iter().chain(&of_walls).chain([&weight, &free]).collect();
        let run = |kernel, own_boundaries, exec| {
            let arguments = arguments.iter().map(|&node| node.clone().into()).collect();
            Op { kernel, arguments, grid: None, boundary: None, own_boundaries, ..self }.apply(exec)
        };

        let is_periodic: Vec<_> =
            own_sides.iter().map(|both| both[0].wall() == Wall::Periodic).collect();
        let is_grid: Vec<_> =
            arguments[..arguments.len() - 1].iter().map(|node| !node.shape.is_empty()).collect();
        let wraps_alike = |other: &Sides| {
            other
                .iter()
                .zip(&is_periodic)
                .all(|(both, &wraps)| !wraps || both[0].wall() == Wall::Periodic)
        };
        let has_one_reader = |(own, grid): (&Boundary<_>, _)| {
            matches!(own.wall(), Wall::Periodic | Wall::Value) || is_fixed(grid)
        };
        let has_rows =
            kernel.parameters().iter().zip(&is_grid).any(|(own, &is)| is && parts_of(own).1 > 0);
        let can_transpose = !self.is_staggered
            && !has_rows
            && windows.iter().flatten().chain([sides]).all(wraps_alike)
            && (windows[position].is_none()
                || own_sides.as_flattened().iter().zip(sides.as_flattened()).all(has_one_reader));
        let one_stencil = transposed::Recipe {
            kernel,
            position,
            is_grid: is_grid.clone(),
            is_periodic: is_periodic.clone(),
            has_fixed,
            is_kept,
        };
        let one_stencil =
            if can_transpose { memo(one_stencil, transposed::derive)?.as_ref() } else { None };
        let (mut total, packing) = if let Some((stencil, packing)) = one_stencil {
            let wall = |&wraps: &bool| {
                [(); 2].map(|()| if wraps { Boundary::Periodic } else { Boundary::Clamp })
            };
            let new = (0..is_grid.len())
                .filter(|&k| is_grid[k] && windows.get(k).is_none_or(Option::is_none));
            let new = new.map(|k| (k, Given::untyped(is_periodic.iter().map(wall).collect())));
            (run(*stencil, open_boundaries.into_iter().chain(new).collect(), exec)?, packing)
        } else {
            let (Derived { batches, packing }, mut total) = (memo(recipe, Derived::new)?, None);
            for (number, batch) in batches.iter().enumerate() {
                let owed =
                    run(batch.stencil, open_boundaries.clone(), exec.part(number, batches.len()))?;
                total = Some(batch.gather.add(&walls, own_shape, &owed, total.as_ref())?);
            }
            (total.ok_or_else(|| Error::internal("an adjoint has no batch"))?, packing)
        };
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
