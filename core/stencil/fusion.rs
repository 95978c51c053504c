//! A stencil's result as a view, and what a loop needs to know to fuse a stencil with other calls.

use std::collections::HashSet;
use std::sync::Arc;

use super::chain;
use super::check::Checked;
use super::image::{Image, image};
use super::lowered::{Lowered, Tap, axes_of};
use super::op::Op;
use super::wall::Wall;
use crate::exec::Options;
use crate::graph::{self, Fusible, Reading, Stage};
use crate::ir::passes::{self, FloatMode};
use crate::ir::{Binary, Builder, Scalar, Value};
use crate::memo::{id, memo};
use crate::view::{Access, Kind, Node, Offer, Producer, Reads, Reason};
use crate::{Array, Error, Result, explain};

/// What the stencil's own loop takes for a tap.
const TAP_INSTRUCTIONS: f64 = 2.0;

impl<'a> Op<'a> {
    /// For a call that takes so many `steps`, or with none, for `apply`.
    pub(super) fn fusible(&self, steps: Option<usize>) -> Result<Fusible> {
        let stepped = steps.map(|_| self.stepped()).transpose()?;
        let checked = self.check(&self.nodes(), stepped)?;
        let lowered = checked.job.lowered;
        let reads = |argument: usize| {
            let own =
                || lowered.taps.iter().filter(|tap| lowered.fields[tap.field].argument == argument);
            let offsets: HashSet<_> = own().map(|tap| tap.offset).collect();
            let walls = lowered.fields[own().next()?.field].walls;
            let has_value = walls.as_flattened().contains(&Wall::Value);
            (!has_value).then(|| offsets.len() as f64 * steps.unwrap_or(1) as f64)
        };
        let reader = Reading::Taps((0..self.arguments.len()).map(reads).collect());
        let stage = match steps {
            None | Some(1) => self.stage(&checked, stepped),
            Some(_) => Err("it takes several steps"),
        };
        let stage = Some((self.kernel.name(), stage));
        let result = steps.is_none().then(|| offer(checked)).transpose()?;
        Ok(Fusible { result: result.map(|offer| (self.kernel.name(), offer)), reader, stage })
    }

    /// One step, or `apply`, as a stage of a chain.
    fn stage(
        &self,
        Checked { job, shape, .. }: &Checked,
        stepped: Option<usize>,
    ) -> Result<Stage, Reason> {
        let grid = stepped.map(|position| match &self.arguments[position].operand.0 {
            Access::Write(array, None) => Ok(&**array),
            _ => Err("it steps a part of an array"),
        });
        let written = Vec::from_iter(grid.transpose()?);
        Stage::new(
            chain::Stencil::of(job)?,
            (&job.inputs, &written),
            shape,
            vec![self.kernel.output()],
        )
    }

    /// The result of `apply`. It is worked out by the kernel that reads it where that is quicker, and else now.
    pub(super) fn into_node(self, options: Options) -> Result<Node<'a>> {
        let (name, fused) = (self.kernel.name(), self.fused(&options)?);
        let array = match fused {
            Ok((offer, mode)) => {
                let nodes: Vec<_> =
                    self.arguments.into_iter().map(|one| one.operand.into_node()).collect();
                let table = |id| {
                    nodes.iter().flat_map(Node::leaves).find_map(|leaf| match *leaf {
                        Kind::Array(array) | Kind::Table(array) if array.id() == id => {
                            Some(Kind::Table(array))
                        }
                        _ => None,
                    })
                };
                explain::schedule(name, "fused into the call that reads it");
                let view = offer.view(mode, table);
                return view.ok_or_else(|| Error::internal("a fused stencil lacks an array"));
            }
            Err(reason) => {
                explain::schedule(name, format_args!("stored for a view, since {reason}"));
                self.apply_with(options)?
            }
        };
        let shape = array.shape().to_vec();
        Ok(Node::new(&shape, Kind::Owned(Arc::new(Array::from_storage(array)))))
    }

    /// How a kernel that reads each cell once would work it out.
    fn fused(&self, options: &Options) -> Result<Result<(Offer, FloatMode), Reason>> {
        if options.ranks.is_some() || options.progress.is_some() {
            return Ok(Err("it has options of its own"));
        } else if graph::has_open_tape()
            || self.nodes().iter().any(|node| !graph::marks_of(node).is_empty())
        {
            return Ok(Err("a gradient may go through it"));
        }
        let checked = self.check(&self.nodes(), None)?;
        let (mode, items) = (checked.mode, checked.job.len() as f64);
        Ok(offer(checked)?.and_then(|offer| {
            let view = offer.view(mode, |_| Some(Kind::Indices)).ok_or("it lacks an array")?;
            if !Node::fit_one_launch([&view].into_iter()) {
                return Err("it has too many arguments");
            }
            view.pays(Reads { calls: 1, items }).map(|()| (offer, mode))
        }))
    }
}

fn offer(Checked { mut job, shape, .. }: Checked) -> Result<Result<Offer, Reason>> {
    if job.on_gpu.is_some() {
        return Ok(Err("its own loop is quicker"));
    }
    let [depth, height, width] = job.shape;
    job.inputs.push_sizes(&[job.first_step as usize, depth, height, width]);
    let producer = memo(id(job.lowered), |_| Ok(producer(job.lowered)))?;
    let producer = producer.as_ref().map_err(|&reason| reason);
    Ok(producer.and_then(|producer| Offer::new(producer, &job.inputs, &shape)))
}

/// One that takes the index of a cell, the inputs' scalars, the step and the extents of the three axes.
fn producer(lowered: &Lowered) -> Result<Producer, Reason> {
    if !lowered.traps.is_empty() {
        return Err("it can trap");
    }
    let mut builder = Builder::default();
    let index = builder.parameter(Scalar::U64);
    let scalars = builder.parameters_like(&lowered.prepare, &lowered.prepare.parameters);
    let mut extents = [(); 3].map(|()| builder.parameter(Scalar::U64));
    let uniforms = builder.call(&lowered.prepare, &scalars);

    let (axes, mut cell, mut rest) = (axes_of(lowered.rank), [builder.index(0); 3], index);
    for &axis in axes[1..].iter().rev() {
        let outer = builder.binary(Binary::Div, rest, extents[axis]);
        let whole = builder.binary(Binary::Mul, outer, extents[axis]);
        (cell[axis], rest) = (builder.binary(Binary::Sub, rest, whole), outer);
    }
    cell[axes[0]] = rest;
    (0..3).filter(|axis| !axes.contains(axis)).for_each(|axis| extents[axis] = builder.index(1));

    let load = |tap: &Tap| load_tap(&mut builder, lowered, *tap, (index, cell, extents), &uniforms);
    let taps: Vec<_> = lowered.taps.iter().map(load).collect();
    let results = builder.call(&lowered.update, &[&uniforms[..], &cell, &taps].concat());
    let function = passes::clean(&builder.finish(results));
    let own = lowered.update.cost().instructions() + TAP_INSTRUCTIONS * taps.len() as f64;
    Producer::new(function, lowered.kernel.output(), own)
}

/// A tap of the cell at this `index` and these coordinates, in a grid of these `extents`.
fn load_tap(
    builder: &mut Builder,
    lowered: &Lowered,
    Tap { field, offset }: Tap,
    (index, cell, extents): (Value, [Value; 3], [Value; 3]),
    uniforms: &[Value],
) -> Value {
    let field = &lowered.fields[field];
    let (mut item, mut stride, mut values) = (index, builder.index(1), Vec::new());
    for axis in (0..3).rev() {
        if offset[axis] != 0 {
            let Image { at, value } =
                image(builder, field.walls[axis], extents[axis], cell[axis], offset[axis]);
            let moved = builder.binary(Binary::Sub, at, cell[axis]);
            let moved = builder.binary(Binary::Mul, moved, stride);
            item = builder.binary(Binary::Add, item, moved);
            values.extend(
                value.and_then(|(side, is_past)| Some((field.outside[axis][side]?, is_past))),
            );
        }
        stride = builder.binary(Binary::Mul, stride, extents[axis]);
    }
    let column = builder.index(field.column.offset);
    let inside = builder.load(field.column.scalar, field.buffer, column, item);
    // The first axis wins, so it chooses last.
    values
        .into_iter()
        .fold(inside, |tap, (outside, is_past)| builder.select(is_past, uniforms[outside], tap))
}
