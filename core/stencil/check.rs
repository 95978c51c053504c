//! Checks a call, binds its arguments, and finds its compiled code. Nothing here launches.

use std::ops::Range;

use super::boundary::Boundary;
use super::conditions::{Conditions, Sides};
use super::job::{Job, Slab};
use super::lower;
use super::lowered::Split;
use super::op::Op;
use super::shapes::excess;
use super::signature::{Border, Cut, Kept, Signature, Stagger};
use super::wall::{Wall, Walls};
use super::walled::{Thickness, Walled};
use crate::element::Layout;
use crate::ir::Buffer;
use crate::ir::passes::FloatMode;
use crate::view::{Access, Inputs, Node, ViewSignature, about_argument};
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
    pub(super) thicknesses: &'static [Thickness],
}

impl Op<'_> {
    /// The positions of the arguments that are passed as `&mut Array`, or with none, as a `slice_mut`.
    pub(super) fn writable(&self) -> Vec<usize> {
        let written = |is_whole: bool| -> Vec<usize> {
            let is_grid = |&k: &usize| match &self.arguments[k].operand.0 {
                Access::Write(_, part) => part.is_none() == is_whole,
                _ => false,
            };
            (0..self.arguments.len()).filter(is_grid).collect()
        };
        let whole = self.grid.map_or_else(|| written(true), |grid| vec![grid]);
        if whole.is_empty() { written(false) } else { whole }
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
        // A `slice_mut` whose ranges do not fit is no grid either.
        for (k, node) in self.nodes().into_iter().enumerate() {
            node.checked().map_err(|error| about_argument(self.kernel, parameter(k), &error))?;
        }
        let message = match self.writable()[..] {
            [grid] => format!(
                "`{name}` cannot step `{}`, since it returns another type than that holds; return \
                 the same type, or call `apply`",
                parameter(grid),
            ),
            [] => format!(
                "`{name}` has no grid to step; pass that argument as an `&mut Array` or a \
                 `slice_mut`, or call `apply`"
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
    ) -> Result<Checked<'b>> {
        let checked = self.check_share(nodes, stepped, None)?;
        self.check_thickness(checked.thicknesses, &checked.shape).map(|()| checked)
    }

    /// The same for what may be only some rows of the grid, and so may be as thin as it likes.
    pub(super) fn check_share<'b>(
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
        let is_shorter = |&k: &usize| excess(&nodes[k].shape, &shape).contains(&-1);
        let shorter: Vec<_> = (0..nodes.len()).filter(is_shorter).collect();
        let split = Split { batch: shape.len() - self.rank(), grid: self.rank() };
        let conditions = self.conditions(&parameters, steppable, &shorter, split.grid)?;
        let Walled { kernel, arguments, thicknesses } =
            self.walled(&conditions, nodes, &shape, false)?;
        views.extend(Node::bind_arguments(kernel, &arguments, &mut inputs)?);
        let near_wall = match &views[nodes.len()..] {
            [.., ViewSignature::Value(place)] => Some(place.start),
            _ => None,
        };

        let (axes, extents) = (split.axes(), inputs.push_sizes(&shape));
        let (walls, mut whole, mut free) =
            (walls(&conditions.grid, split), [1; 3], [0..1, 0..1, 0..1]);
        let (batch, own) = shape.split_at(split.batch);
        for ((&axis, sides), &extent) in axes.iter().zip(&conditions.grid).zip(own) {
            (whole[axis], free[axis]) = (extent, free_cells(sides, extent));
        }
        let mut grids = batch.iter().fold(1_usize, |grids, &more| grids.saturating_mul(more));
        if split.batch > 0 && !split.is_stacked() {
            (whole[0], free[0], grids) = (grids, 0..grids, 1);
        }
        let mut borders = vec![None; views.len()];
        for (k, sides) in conditions.windows.iter().enumerate() {
            let Some(sides) = sides else { continue };
            let stagger = bind_stagger(&nodes[k].shape, &shape, split, &mut inputs);
            borders[k] =
                Some(bind_border(sides, &parameters[k].layout, split, stagger, &mut inputs)?);
        }
        let cut = slab.as_ref().map(|slab| {
            free[axes[0]] = slab.free.clone();
            Cut { place: inputs.push_sizes(&[slab.first_row, slab.rows]).start, ends: slab.is_cut }
        });
        let (has_fixed, mut kept) = (walls.as_flattened().contains(&Wall::Fixed), None);
        // A GPU's schedule keeps only the ends of a whole stack, and not those of each grid in it.
        let is_fixed_within = split.is_stacked() && walls[0].contains(&Wall::Fixed);
        if stepped.is_none() && (has_fixed || cut.is_some()) || is_fixed_within {
            let ends = axes.iter().flat_map(|&axis| [free[axis].start, free[axis].end]);
            let places = inputs.push_sizes(&ends.collect::<Vec<_>>());
            let source = steppable.unwrap_or(first);
            let argument = has_fixed.then(|| self.kept(source, nodes[source].shape == shape));
            kept = Some(Kept { argument: argument.transpose()?, free: places });
        }
        if stepped.is_none() {
            // The update makes that choice, so a back end must run it for every cell.
            free = whole.map(|extent| 0..extent);
        }
        if let Some(stepped) = stepped {
            views[stepped] = ViewSignature::Array(Buffer(inputs.buffers().len() as u32));
        }

        let mode = ViewSignature::mode_of_call(&views, self.mode);
        let is_staggered = borders.iter().flatten().any(|border| border.stagger.is_some());
        let is_for_cpu = !inputs.device().is_gpu()
            && (is_staggered || split.is_stacked() || near_wall.is_some());
        let signature = Signature {
            kernel,
            mode,
            views,
            stepped,
            extents,
            split,
            walls,
            borders,
            kept,
            cut,
            near_wall,
            is_for_cpu,
        };
        let on_gpu = is_for_cpu.then(|| Signature { is_for_cpu: false, ..signature.clone() });
        let is_one_stack = signature.is_one_stack();
        let &(ref lowered, reach) = lower::lowered(signature, &inputs)?;
        self.check_reach(&conditions.grid, split, &reach)?;
        let (first_step, forced, extents) = (self.first_step, self.forced, shape.clone());
        let job = Job {
            lowered,
            inputs,
            shape: whole,
            grids,
            extents,
            free,
            first_step,
            slab,
            forced,
            on_gpu,
        };
        let job = if is_one_stack { job.into_one_stack() } else { job };
        Ok(Checked { job, shape, conditions, reach, mode, thicknesses })
    }

    /// Checks that the fixed cells of `apply` can keep the values of the argument `kept`.
    fn kept(&self, kept: usize, has_grids_shape: bool) -> Result<usize> {
        let flaw = match self.arguments[kept].item == Some(self.output) {
            true if has_grids_shape => return Ok(kept),
            true => "shape; pass the array that has the result's as `&mut`",
            false => "type; use another boundary",
        };
        let message = format!(
            "with `Fixed`, the outer cells keep the values of `{}`, but `{}` returns another \
             {flaw}",
            self.kernel.parameters()[kept].name,
            self.kernel.name(),
        );
        Err(Error::new(ErrorKind::InvalidArgument, message))
    }

    fn check_reach(&self, sides: &Sides, split: Split, reach: &[[usize; 2]; 3]) -> Result<()> {
        for (axis, (sides, &own)) in sides.iter().zip(split.axes()).enumerate() {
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

fn walls(sides: &Sides, split: Split) -> Walls {
    let mut walls = [[Wall::Periodic; 2]; 3];
    for (&axis, sides) in split.axes().iter().zip(sides) {
        walls[axis] = sides.each_ref().map(Boundary::wall);
    }
    walls
}

/// Adds the values of a window, whose items have this `layout`, to the inputs.
fn bind_border(
    sides: &Sides,
    layout: &Layout,
    split: Split,
    stagger: Option<Stagger>,
    inputs: &mut Inputs,
) -> Result<Border> {
    let mut values = <[[_; 2]; 3]>::default();
    for (&axis, sides) in split.axes().iter().zip(sides) {
        for (side, value) in sides.iter().zip(&mut values[axis]) {
            if let Boundary::Value(scalars) = side {
                let view = Node::value(layout.clone(), scalars.clone()).bind(inputs)?;
                *value = Some(ViewSignature::Single(Box::new(view)));
            }
        }
    }
    Ok(Border { walls: walls(sides, split), values, stagger })
}

/// Adds the shape of a window's array to the inputs, if it is not that of the `grid`.
fn bind_stagger(
    own: &[usize],
    grid: &[usize],
    split: Split,
    inputs: &mut Inputs,
) -> Option<Stagger> {
    (own != grid).then(|| {
        let mut by_axis = [0; 3];
        split
            .axes()
            .iter()
            .zip(excess(&own[split.batch..], &grid[split.batch..]))
            .for_each(|(&k, one)| by_axis[k] = one);
        Stagger { extents: inputs.push_sizes(own), excess: by_axis }
    })
}

/// The cells of an axis that are not fixed. There are none where the two sides meet.
pub(super) fn free_cells<T>(sides: &[Boundary<T>; 2], extent: usize) -> Range<usize> {
    let layers =
        |side: &_| if let &Boundary::Fixed(layers) = side { layers.min(extent) } else { 0 };
    let [low, high] = sides.each_ref().map(layers);
    low..(extent - high).max(low)
}
