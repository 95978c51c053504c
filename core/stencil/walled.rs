//! Builds the rules of a call's walls into its kernel.
//!
//! A schedule gives a cell past such a wall as a plain mirror would. The derived kernel tells by its
//! coordinates that a cell is a ghost, applies the rule, and then calls the user's function. So it
//! keeps temporal blocking, and slabs and gradients take it as any other kernel.

use super::conditions::{Conditions, Sides};
use super::ghost::Rule;
use super::image::staggered_image;
use super::op::Op;
use super::shapes::excess;
use super::wall::Wall;
use crate::element::Layout;
use crate::ir::{Binary, Builder, Compare, Scalar, TrapSite, Unary, Value};
use crate::memo::memo;
use crate::trace::{Kernel, Neighbour, Parameter, Purpose, Traced};
use crate::view::kernel_builder::KernelBuilder;
use crate::view::{Item, Node};
use crate::{Error, ErrorKind, Result};

const NEAR_WALL: Layout = Layout::Scalar(Scalar::Bool);

/// The kernel of a call.
pub(super) struct Walled {
    /// It takes the user's arguments, and then `arguments`.
    pub(super) kernel: Kernel,
    /// One for each side with a rule. If there are any, a last one is true, and says that a cell may be
    /// near such a side: where it is known to be false, the rules fold away.
    pub(super) arguments: Vec<Node<'static>>,
    pub(super) thicknesses: &'static [Thickness],
}

/// How many cells a window needs along an axis, so that no cell is mirrored twice.
pub(super) struct Thickness {
    window: usize,
    axis: usize,
    least: usize,
    excess: i32,
}

/// All that a derived kernel depends on.
#[derive(PartialEq, Eq, Hash)]
struct Recipe {
    kernel: Kernel,
    /// For each parameter. Only a window has any.
    axes: Vec<Vec<Axis>>,
    is_for_gradient: bool,
}

/// One axis of a window.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Axis {
    walls: [Wall; 2],
    rules: [Option<Rule>; 2],
    /// How much longer it is than the grid's.
    excess: i32,
}

struct Derived {
    kernel: Kernel,
    /// Those of the arguments that it adds.
    layouts: Vec<Layout>,
    thicknesses: Vec<Thickness>,
}

impl Op<'_> {
    /// The kernel for these arguments, on a grid of this `shape`.
    pub(super) fn walled(
        &self,
        conditions: &Conditions,
        nodes: &[Node],
        shape: &[usize],
        is_for_gradient: bool,
    ) -> Result<Walled> {
        let sides = conditions.windows.iter().flatten().flatten().flatten();
        let ruled: Vec<_> = sides.filter(|side| side.rule().is_some()).collect();
        if ruled.is_empty() && !self.is_staggered {
            return Ok(Walled { kernel: self.kernel, arguments: Vec::new(), thicknesses: &[] });
        }
        let batch = shape.len() - self.rank();
        let axes = |(sides, node): (&Option<Sides>, &Node)| {
            let each =
                sides.iter().flatten().zip(excess(&node.shape, shape).into_iter().skip(batch));
            each.map(|(both, excess)| Axis {
                walls: both.each_ref().map(|side| side.wall()),
                rules: both.each_ref().map(|side| side.rule()),
                excess,
            })
            .collect()
        };
        let axes = conditions.windows.iter().zip(nodes).map(axes).collect();
        let derived = memo(Recipe { kernel: self.kernel, axes, is_for_gradient }, Derived::new)?;
        let arguments = ruled.iter().zip(&derived.layouts).map(|(side, layout)| {
            Node::value(layout.clone(), side.argument()[..layout.width()].to_vec())
        });
        let near_wall = (!ruled.is_empty()).then(|| Node::value(NEAR_WALL, vec![1]));
        let arguments = arguments.chain(near_wall);
        let (kernel, thicknesses) = (derived.kernel, &derived.thicknesses);
        Ok(Walled { kernel, arguments: arguments.collect(), thicknesses })
    }

    /// Refuses a grid of this `shape` if a reflection would land past its other side.
    pub(super) fn check_thickness(&self, needed: &[Thickness], shape: &[usize]) -> Result<()> {
        let grid = &shape[shape.len() - self.rank()..];
        let extent = |need: &Thickness| grid[need.axis].saturating_add_signed(need.excess as isize);
        let Some(need) = needed.iter().find(|need| extent(need) < need.least) else {
            return Ok(());
        };
        if shape.contains(&0) {
            return Ok(());
        }
        let message = format!(
            "`{}` of {} has {} cells along axis {}, but needs {} to mirror all that it reads past a \
             wall whose ghost cells are computed; use a thicker grid, or a plain mirror",
            self.kernel.parameters()[need.window].name,
            self.kernel,
            extent(need),
            need.axis,
            need.least,
        );
        Err(Error::new(ErrorKind::Shape, message))
    }
}

impl Axis {
    /// The side that an offset can lead past, and by how many cells at most.
    fn overshoot(&self, offset: i32) -> Option<(usize, usize)> {
        let cells = [-offset, offset - self.excess];
        (0..2).find(|&side| cells[side] > 0).map(|side| (side, cells[side] as usize))
    }

    /// The fewest cells in which an offset is mirrored only once, if that matters.
    fn least_extent(&self, offset: i32) -> Option<usize> {
        let (side, cells) = self.overshoot(offset)?;
        let matters = self.rules != [None; 2] && self.walls[side].is_mirror();
        matters.then(|| cells + usize::from(self.walls[side] == Wall::MirrorAtCell))
    }
}

impl Derived {
    fn new(&Recipe { kernel, ref axes, is_for_gradient }: &Recipe) -> Result<Self> {
        let (parameters, mut derived) = (kernel.parameters(), KernelBuilder::default());
        let excess = axes.iter().map(|axes| axes.iter().map(|axis| axis.excess).collect());
        let purpose = if is_for_gradient { Purpose::Gradient } else { Purpose::Values };
        let (traced, _) = kernel.trace_staggered(excess.collect(), purpose)?;
        let Item { mut scalars, tables } = parameters.iter().map(|one| derived.take(one)).collect();

        let (mut layouts, mut sides, mut sites) = (Vec::new(), Vec::new(), Vec::new());
        for (window, (axes, Parameter { name, layout, .. })) in
            axes.iter().zip(&parameters).enumerate()
        {
            for (k, rule) in axes.iter().flat_map(|axis| axis.rules).enumerate() {
                let Some(rule) = rule else { continue };
                let layout = rule.argument(layout, name)?;
                let argument = derived.take(&Parameter::of_layout("wall", layout.clone())).scalars;
                let function = match rule {
                    Rule::Function(function) => Some(function.trace_recorded(purpose)?.0),
                    _ => None,
                };
                let (place, first_site) = ((window, k / 2, k % 2), sites.len());
                sites.extend(function.iter().flat_map(|function| function.traps.clone()));
                sides.push(Side { place, rule, argument, function, first_site });
                layouts.push(layout);
            }
        }

        let near_wall = match sides.is_empty() {
            true => derived.builder.bool(false),
            false => derived.take(&Parameter::of_layout("near_wall", NEAR_WALL)).scalars[0],
        };

        let (function, builder) = (&traced.function, &mut derived.builder);
        let rest = builder.parameters_like(function, &function.parameters[scalars.len()..]);
        let rank = axes.iter().map(Vec::len).max().unwrap_or(0);
        let (place, mut read) = rest.split_at(2 * rank + 1);
        let trap = builder.integer(Scalar::U32, 0);
        let mut ghosts =
            Ghosts { builder, cell: &place[..rank], shape: &place[rank..], near_wall, trap };
        scalars.extend(place);
        for neighbour in &traced.neighbours {
            let mirrored;
            (mirrored, read) = read.split_at(parameters[neighbour.window].layout.width());
            scalars.extend(ghosts.item(&axes[neighbour.window], &sides, neighbour, mirrored));
        }

        let runs = ghosts.has_no_trap();
        let mut results = ghosts.builder.call_with(function, &scalars, Some(&tables), Some(runs));
        ghosts.note_trap(&traced, &mut results, runs, sites.len());
        let sites: Vec<TrapSite> = [sites, traced.traps].concat();
        results.extend((!sites.is_empty()).then_some(ghosts.trap));
        let thicknesses = thicknesses(axes, &traced.neighbours);
        derived.neighbours = traced.neighbours;
        let kernel = derived.finish(kernel.name(), kernel.output(), results, sites)?;
        Ok(Self { kernel, layouts, thicknesses })
    }
}

fn thicknesses(axes: &[Vec<Axis>], neighbours: &[Neighbour]) -> Vec<Thickness> {
    let mut all = Vec::new();
    for (window, axes) in axes.iter().enumerate() {
        for (axis, own) in axes.iter().enumerate() {
            let reads = neighbours.iter().filter(|read| read.window == window);
            let least = reads.filter_map(|read| own.least_extent(read.offset[axis])).max();
            all.extend(least.map(|least| Thickness { window, axis, least, excess: own.excess }));
        }
    }
    all
}

/// A side with a rule, in the kernel under construction.
struct Side {
    /// Its window, its axis, and 1 for the high side.
    place: (usize, usize, usize),
    rule: Rule,
    argument: Vec<Value>,
    /// The user's function, and how many places that can panic come before its own.
    function: Option<Traced>,
    first_site: usize,
}

/// Computes ghost cells. Coordinates are those of the whole grid.
struct Ghosts<'a> {
    builder: &'a mut Builder,
    cell: &'a [Value],
    shape: &'a [Value],
    near_wall: Value,
    /// The number of the first trap so far.
    trap: Value,
}

impl Ghosts<'_> {
    /// What the user's function gets for a neighbour, from what plain mirrors give.
    fn item(
        &mut self,
        axes: &[Axis],
        sides: &[Side],
        Neighbour { window, offset }: &Neighbour,
        mirrored: &[Value],
    ) -> Vec<Value> {
        let mut item = mirrored.to_vec();
        // The first axis comes last, as it does for a `Value`.
        for axis in (0..axes.len()).rev() {
            let Some((end, cells)) = axes[axis].overshoot(offset[axis]) else { continue };
            let Some(side) = sides.iter().find(|side| side.place == (*window, axis, end)) else {
                continue;
            };
            let (is_past, distance) = self.past(axis, end, cells);
            let is_value = self.is_value(&axes[..axis], offset);
            let is_open = self.builder.unary(Unary::Not, is_value);
            let is_ghost = self.builder.binary(Binary::And, is_past, is_open);
            let is_ghost = self.builder.binary(Binary::And, self.near_wall, is_ghost);
            let ghost = self.ghost(side, &item, distance, is_ghost);
            for (scalar, ghost) in item.iter_mut().zip(ghost) {
                *scalar = self.builder.select(is_ghost, ghost, *scalar);
            }
        }
        item
    }

    /// Whether a read that goes up to so many `cells` past a side does so from this cell, and how far it
    /// then lies from its image in the face.
    fn past(&mut self, axis: usize, side: usize, cells: usize) -> (Value, Value) {
        let (builder, at) = (&mut *self.builder, self.cell[axis]);
        let [one, most, farthest] = [1, cells, 2 * cells - 1].map(|number| builder.index(number));
        let last = builder.binary(Binary::Sub, self.shape[axis], one);
        let gap = if side == 0 { at } else { builder.binary(Binary::Sub, last, at) };
        if cells == 1 {
            let edge = if side == 0 { builder.index(0) } else { last };
            return (builder.compare(Compare::Eq, at, edge), one);
        }
        let twice = builder.binary(Binary::Add, gap, gap);
        (builder.compare(Compare::Lt, gap, most), builder.binary(Binary::Sub, farthest, twice))
    }

    /// Whether a read meets a `Value` on one of these first `axes`.
    fn is_value(&mut self, axes: &[Axis], offset: &[i32]) -> Value {
        let mut conditions = Vec::new();
        for (k, axis) in axes.iter().enumerate() {
            let excess = self.builder.integer(Scalar::U64, axis.excess.into());
            let extent = self.builder.binary(Binary::Add, self.shape[k], excess);
            let (walls, at) = (axis.walls, self.cell[k]);
            let (_, values) =
                staggered_image(self.builder, walls, (extent, axis.excess), at, offset[k]);
            conditions.extend(values.into_iter().map(|(_, is_past)| is_past));
        }
        self.builder.any(conditions)
    }

    /// The side's rule, on a cell that is `mirrored`. It counts only where `is_ghost`.
    fn ghost(
        &mut self,
        side: &Side,
        mirrored: &[Value],
        distance: Value,
        is_ghost: Value,
    ) -> Vec<Value> {
        if let Some(traced) = &side.function {
            let has_no_trap = self.has_no_trap();
            let runs = self.builder.binary(Binary::And, is_ghost, has_no_trap);
            let arguments = [mirrored, &side.argument].concat();
            let mut ghost = self.builder.call_with(&traced.function, &arguments, None, Some(runs));
            self.note_trap(traced, &mut ghost, runs, side.first_site);
            return ghost;
        }
        let builder = &mut *self.builder;
        let scalar = |(k, &mirrored): (usize, &Value)| match side.rule {
            Rule::Value => {
                let twice = builder.binary(Binary::Add, side.argument[k], side.argument[k]);
                builder.binary(Binary::Sub, twice, mirrored)
            }
            Rule::Gradient => {
                let distance = builder.cast(distance, builder.function().scalar(mirrored));
                let rise = builder.binary(Binary::Mul, side.argument[k], distance);
                builder.binary(Binary::Add, mirrored, rise)
            }
            _ => builder.unary(Unary::Neg, mirrored),
        };
        mirrored.iter().enumerate().map(scalar).collect()
    }

    fn has_no_trap(&mut self) -> Value {
        let zero = self.builder.integer(Scalar::U32, 0);
        self.builder.compare(Compare::Eq, self.trap, zero)
    }

    /// Takes the trap's number off the `results` of a call, which counts only where it `runs`.
    fn note_trap(&mut self, traced: &Traced, results: &mut Vec<Value>, runs: Value, before: usize) {
        let Some(number) = results.pop_if(|_| !traced.traps.is_empty()) else { return };
        let [zero, before] = [0, before].map(|n| self.builder.integer(Scalar::U32, n as i128));
        let failed = self.builder.compare(Compare::Ne, number, zero);
        let counts = self.builder.binary(Binary::And, runs, failed);
        let number = self.builder.binary(Binary::Add, number, before);
        self.trap = self.builder.select(counts, number, self.trap);
    }
}
