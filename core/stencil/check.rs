//! Checks a call, binds its arguments, and finds its compiled code. Nothing here launches.

use std::ops::Range;

use super::boundary::Boundary;
use super::conditions::{Conditions, Sides};
use super::job::{Job, Slab};
use super::lower::{self, Border, Cut, Kept, Signature};
use super::lowered::{Lowered, axes_of};
use super::op::Op;
use super::wall::{Wall, Walls};
use crate::element::Layout;
use crate::ir::Buffer;
use crate::ir::passes::FloatMode;
use crate::memo::memo;
use crate::trace::Parameter;
use crate::view::{Access, Inputs, Node, ViewSignature};
use crate::{Error, ErrorKind, Result};

pub(super) struct Checked<'a> {
    /// Its grid may be empty.
    pub(super) job: Job<'a>,
    /// As the user has it.
    pub(super) shape: Vec<usize>,
    pub(super) conditions: Conditions,
    /// How far any window is read, on each side of the three axes. Those over views count too.
    pub(super) reach: [[usize; 2]; 3],
    /// Exact if the call is, or any kernel that is fused into it.
    pub(super) mode: FloatMode,
}

impl Op<'_> {
    /// The positions of the arguments that are passed as `&mut Array`.
    fn writable(&self) -> Vec<usize> {
        let is_grid = |&k: &usize| matches!(self.arguments[k].operand.0, Access::Write(_, None));
        (0..self.arguments.len()).filter(is_grid).collect()
    }

    /// The position of the grid that `steps` would step.
    pub(super) fn steppable(&self) -> Option<usize> {
        let [grid] = self.writable()[..] else { return None };
        (self.arguments[grid].item == Some(self.output)).then_some(grid)
    }

    /// The same for a call that must have one.
    pub(super) fn stepped(&self) -> Result<usize> {
        if let Some(grid) = self.steppable() {
            return Ok(grid);
        }
        let (name, parameter) = (self.kernel.name(), |k: usize| self.kernel.parameters()[k].name);
        let message = match self.writable()[..] {
            [grid] => format!(
                "`{name}` cannot step `{}`, since it returns another type than that holds; return \
                 the same type, or call `apply`",
                parameter(grid),
            ),
            [] => format!(
                "`{name}` has no grid to step; pass that argument as an `&mut Array`, or call `apply`"
            ),
            [first, second, ..] => format!(
                "both `{}` and `{}` of `{name}` are passed as `&mut`, but a stencil steps one \
                 grid; to step several fields, make them a struct",
                parameter(first),
                parameter(second),
            ),
        };
        Err(Error::new(ErrorKind::InvalidArgument, message))
    }

    /// The job for these arguments. Of the one that is `stepped`, it takes the shape and the device.
    pub(super) fn check<'b>(
        &self,
        nodes: &[Node<'b>],
        stepped: Option<usize>,
        slab: Option<Slab>,
    ) -> Result<Checked<'b>> {
        let (kernel, parameters) = (self.kernel, self.kernel.parameters());
        let first = parameters.iter().position(|parameter| parameter.window_rank.is_some());
        let first = first.ok_or_else(|| Error::internal("a stencil has no window"))?;

        let mut inputs = Inputs::new(Node::device_of(nodes)?);
        let place = stepped.map(|k| Node::place_of(&nodes[k]));
        let place_at = |k| place.as_ref().filter(|_| stepped == Some(k));
        let bound = nodes.iter().enumerate().map(|(k, node)| place_at(k).unwrap_or(node));
        let mut views = Node::bind_arguments(kernel, bound, &mut inputs)?;
        let shape = self.common_shape(&parameters, nodes, first, stepped)?;
        let steppable = stepped.or_else(|| self.steppable());
        let conditions = self.conditions(&parameters, steppable, shape.len())?;

        let (axes, extents) = (axes_of(shape.len()), inputs.push_sizes(&shape));
        let (walls, mut whole, mut free) = (walls(&conditions.grid), [1; 3], [0..1, 0..1, 0..1]);
        for ((&axis, sides), &extent) in axes.iter().zip(&conditions.grid).zip(&shape) {
            (whole[axis], free[axis]) = (extent, free_cells(sides, extent));
        }
        let mut borders = Vec::new();
        for (sides, Parameter { layout, .. }) in conditions.windows.iter().zip(&parameters) {
            let border = sides.as_ref().map(|sides| bind_border(sides, layout, &mut inputs));
            borders.push(border.transpose()?);
        }
        let cut = slab.as_ref().map(|slab| {
            free[axes[0]] = slab.free.clone();
            Cut { place: inputs.push_sizes(&[slab.first_row, slab.rows]).start, ends: slab.is_cut }
        });
        let (has_fixed, mut kept) = (walls.as_flattened().contains(&Wall::Fixed), None);
        if stepped.is_none() && (has_fixed || cut.is_some()) {
            let ends = axes.iter().flat_map(|&axis| [free[axis].start, free[axis].end]);
            let places = inputs.push_sizes(&ends.collect::<Vec<_>>());
            kept = Some(Kept {
                argument: has_fixed.then(|| self.kept(steppable.unwrap_or(first))).transpose()?,
                free: places,
            });
            // The update now makes that choice, so a back end must run it for every cell.
            free = whole.map(|extent| 0..extent);
        }
        if let Some(stepped) = stepped {
            views[stepped] = ViewSignature::Array(Buffer(inputs.buffers().len() as u32));
        }

        let mode = ViewSignature::mode_of_call(&views, self.mode);
        let signature =
            Signature { kernel, mode, views, stepped, extents, walls, borders, kept, cut };
        let &(ref lowered, reach): &(Lowered, _) =
            memo(signature, |signature| lower::lower(signature, &inputs))?;
        self.check_reach(&conditions.grid, &reach)?;
        let (first_step, forced) = (self.first_step, self.forced);
        let job = Job { lowered, inputs, shape: whole, free, first_step, slab, forced };
        Ok(Checked { job, shape, conditions, reach, mode })
    }

    /// The shape of the first window's grid. All else must have it too, or serve every cell.
    fn common_shape(
        &self,
        parameters: &[Parameter],
        nodes: &[Node],
        first: usize,
        stepped: Option<usize>,
    ) -> Result<Vec<usize>> {
        let (kernel, leader, shape) =
            (self.kernel.name(), parameters[first].name, &nodes[first].shape);
        let wrong = |message| Err(Error::new(ErrorKind::Shape, message));
        for (parameter, Node { shape, .. }) in parameters.iter().zip(nodes) {
            let Parameter { name, window_rank: Some(rank), .. } = *parameter else { continue };
            if !(1..=3).contains(&rank) {
                return wrong(format!(
                    "`{name}` of `{kernel}` has the rank {rank}, but a window has 1, 2 or 3 axes"
                ));
            }
            if rank != shape.len() {
                return wrong(format!(
                    "`{name}` of `{kernel}` is a window of rank {rank}, but its argument has the \
                     shape {shape:?}; pass a grid of rank {rank}"
                ));
            }
        }
        for (k, Node { shape: found, .. }) in nodes.iter().enumerate() {
            if found != shape && (!found.is_empty() || stepped == Some(k)) {
                return wrong(format!(
                    "`{}` of `{kernel}` has the shape {found:?}, but `{leader}` has {shape:?}; give \
                     all grids of a stencil one shape",
                    parameters[k].name,
                ));
            }
        }
        Ok(shape.clone())
    }

    /// Checks that the fixed cells of `apply` can keep the values of the argument `kept`.
    fn kept(&self, kept: usize) -> Result<usize> {
        if self.arguments[kept].item == Some(self.output) {
            return Ok(kept);
        }
        let message = format!(
            "with `Fixed`, the outer cells keep the values of `{}`, but `{}` returns another \
             type; use another boundary",
            self.kernel.parameters()[kept].name,
            self.kernel.name(),
        );
        Err(Error::new(ErrorKind::InvalidArgument, message))
    }

    fn check_reach(&self, sides: &Sides, reach: &[[usize; 2]; 3]) -> Result<()> {
        for (axis, (sides, &own)) in sides.iter().zip(axes_of(sides.len())).enumerate() {
            for ((side, reach), name) in sides.iter().zip(reach[own]).zip(["low", "high"]) {
                if let &Boundary::Fixed(layers) = side
                    && layers < reach
                {
                    let message = format!(
                        "`{}` has a reach of {reach} on the {name} side of axis {axis}, which is \
                         past `Fixed({layers})`; use `Fixed({reach})`, or another boundary",
                        self.kernel.name(),
                    );
                    return Err(Error::new(ErrorKind::InvalidArgument, message));
                }
            }
        }
        Ok(())
    }
}

fn walls(sides: &Sides) -> Walls {
    let mut walls = [[Wall::Periodic; 2]; 3];
    for (&axis, sides) in axes_of(sides.len()).iter().zip(sides) {
        walls[axis] = sides.each_ref().map(Boundary::wall);
    }
    walls
}

/// Adds the values of a window, whose items have this `layout`, to the inputs.
fn bind_border(sides: &Sides, layout: &Layout, inputs: &mut Inputs) -> Result<Border> {
    let mut values = <[[_; 2]; 3]>::default();
    for (&axis, sides) in axes_of(sides.len()).iter().zip(sides) {
        for (side, value) in sides.iter().zip(&mut values[axis]) {
            if let Boundary::Value(scalars) = side {
                let view = Node::value(layout.clone(), scalars.clone()).bind(inputs)?;
                *value = Some(ViewSignature::Single(Box::new(view)));
            }
        }
    }
    Ok(Border { walls: walls(sides), values })
}

/// The cells of an axis that are not fixed. There are none where the two sides meet.
pub(super) fn free_cells<T>(sides: &[Boundary<T>; 2], extent: usize) -> Range<usize> {
    let layers =
        |side: &_| if let &Boundary::Fixed(layers) = side { layers.min(extent) } else { 0 };
    let [low, high] = sides.each_ref().map(layers);
    low..(extent - high).max(low)
}
