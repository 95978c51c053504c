//! Reads a stencil's arguments at a cell or near it: plain arrays as taps, and all else as IR.

use std::collections::HashMap;

use super::image::staggered_image;
use super::lowered::Offset;
use super::signature::Signature;
use super::wall::Wall;
use crate::Result;
use crate::element::{Column, Field, Layout};
use crate::ir::{Binary, Buffer, Builder, Op, Scalar, Value};
use crate::trace::Parameter;
use crate::view::{FusedSignature, Inputs, Item, Position, Reader, ViewSignature, about_argument};

/// How many parameters come before the inputs' scalars: `z`, `y`, `x` and the step.
pub(super) const LEADING: usize = 4;

/// A column of a plain array among the arguments.
#[derive(Clone, Debug)]
pub(super) struct ArgumentColumn {
    pub(super) name: String,
    pub(super) buffer: Buffer,
    pub(super) column: Column,
    pub(super) argument: usize,
    /// Which of the argument's scalars it gives.
    pub(super) scalar: usize,
}

impl ArgumentColumn {
    pub(super) fn key(&self) -> (usize, Buffer, usize) {
        (self.argument, self.buffer, self.column.offset)
    }
}

/// The buffer of a fused view, while the user's function is optimised as if that were an array.
const FUSED: Buffer = Buffer(u32::MAX);

/// The parameters for columns at offsets.
#[derive(Default)]
pub(super) struct Taps {
    /// In the order of their parameters.
    pub(super) all: Vec<(ArgumentColumn, Offset)>,
    known: HashMap<((usize, Buffer, usize), Offset), Value>,
}

impl Taps {
    fn get(&mut self, builder: &mut Builder, source: ArgumentColumn, offset: Offset) -> Value {
        *self.known.entry((source.key(), offset)).or_insert_with(|| {
            let value = builder.parameter(source.column.scalar);
            self.all.push((source, offset));
            value
        })
    }
}

/// Some of an argument's scalars, from `start` on.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub(super) argument: usize,
    pub(super) layout: &'a Layout,
    pub(super) start: usize,
}

/// A function under construction of `(z, y, x, step, the inputs' scalars, taps)`.
pub(super) struct Reading<'a> {
    signature: &'a Signature,
    parameters: Vec<Parameter>,
    pub(super) reader: Reader,
    pub(super) at: [Value; 3],
    /// The same within the cell's own grid.
    local: [Value; 3],
    /// The coordinates of that grid in its batch.
    member: Vec<Value>,
    pub(super) step: Value,
    pub(super) taps: Taps,
    /// Whether the grid that is stepped has been read other than by taps.
    pub(super) loads_grid: bool,
}

impl<'a> Reading<'a> {
    pub(super) fn new(signature: &'a Signature, inputs: &Inputs) -> Self {
        let mut builder = Builder::default();
        let [z, y, x, step] = ["z", "y", "x", "step"].map(|name| {
            let value = builder.parameter(Scalar::U64);
            builder.name(value, name)
        });
        let (mut reader, parameters) =
            (Reader::new(builder, inputs), signature.kernel.parameters());
        for (axis, extent) in signature.extents.clone().enumerate() {
            reader.builder.name(reader.scalars[extent], &format!("shape_{axis}"));
        }
        let (at, Signature { extents, split, stepped, .. }) = ([z, y, x], signature);
        let (batch, mut local, mut number) = (extents.start..extents.start + split.batch, at, z);
        if split.is_stacked() {
            let both = batch.end - 1..batch.end + 1;
            let within = reader.coordinates(&Position::at(z), &both);
            (number, local[0]) = (within[0], within[1]);
            if stepped.is_some() && signature.is_one_stack() {
                reader.add_buffer();
            }
        }
        let member = reader.coordinates(&Position::at(number), &batch);
        let (taps, loads_grid) = Default::default();
        Self { signature, parameters, reader, at, local, member, step, taps, loads_grid }
    }

    /// The cell's coordinates on the axes that the user's grid has.
    pub(super) fn cell(&self) -> Vec<Value> {
        self.signature.split.axes().iter().map(|&axis| self.local[axis]).collect()
    }

    /// The cell and then the shape, as the user's function sees them.
    pub(super) fn place_in_whole(&mut self) -> Vec<Value> {
        let Signature { extents, split, cut, walls, .. } = self.signature;
        let mut shape = self.reader.scalars[extents.clone()][split.batch..].to_vec();
        let mut cell = self.cell();
        if let Some(cut) = cut {
            let builder = &mut self.reader.builder;
            cell[0] = builder.binary(Binary::Add, cell[0], self.reader.scalars[cut.place]);
            shape[0] = self.reader.scalars[cut.place + 1];
            if walls[split.axes()[0]][0] == Wall::Periodic {
                cell[0] = builder.binary(Binary::Rem, cell[0], shape[0]);
            }
        }
        [cell, shape].concat()
    }

    /// The item of an argument at this offset from the cell.
    pub(super) fn item(&mut self, argument: usize, offset: Offset) -> Result<Item> {
        let Parameter { name, layout, .. } = self.parameters[argument].clone();
        let Signature { kernel, views, .. } = self.signature;
        self.reader.name = name;
        let (part, view) = (Part { argument, layout: &layout, start: 0 }, &views[argument]);
        let item = match view {
            ViewSignature::Fused(_)
                if self.reader.defers && self.signature.has_tap(argument, offset) =>
            {
                self.part(part, &ViewSignature::Array(FUSED), offset)
            }
            _ => self.part(part, view, offset),
        };
        item.map_err(|error| about_argument(*kernel, name, &error))
    }

    /// The part of such an item that `view` gives.
    fn part(&mut self, part: Part, view: &ViewSignature, offset: Offset) -> Result<Item> {
        let Part { argument, layout, mut start } = part;
        match (view, layout) {
            (&ViewSignature::Array(buffer), _) if self.signature.has_tap(argument, offset) => {
                let sources = self.sources(part, buffer).into_iter();
                let tap = |source| self.taps.get(&mut self.reader.builder, source, offset);
                Ok(Item { scalars: sources.map(tap).collect(), tables: Vec::new() })
            }
            (ViewSignature::Fused(fused), _) if self.can_tap_inputs(fused, argument, offset) => {
                Ok(Item { scalars: self.of_taps(fused, argument, offset), tables: Vec::new() })
            }
            (ViewSignature::Zip(parts), Layout::Struct(fields)) => {
                let each = parts.iter().zip(fields).map(|(view, Field { layout, .. })| {
                    let item = self.part(Part { argument, layout, start }, view, offset)?;
                    start += item.scalars.len();
                    Ok(item)
                });
                each.collect()
            }
            _ => self.viewed(part, view, offset),
        }
    }

    /// The columns of a buffer that gives this part.
    pub(super) fn sources(&self, part: Part, buffer: Buffer) -> Vec<ArgumentColumn> {
        let Part { argument, layout, start } = part;
        let whole = &self.parameters[argument];
        let names = whole.layout.scalar_names(whole.name).into_iter().enumerate().skip(start);
        let source =
            |((scalar, name), column)| ArgumentColumn { name, buffer, column, argument, scalar };
        names.zip(layout.columns()).map(source).collect()
    }

    /// The values of the `taps` that another reading, which deferred its fused views, was given.
    pub(super) fn tapped(&mut self, taps: &[(ArgumentColumn, Offset)]) -> Result<Vec<Value>> {
        let one = |&(ref source, offset): &(ArgumentColumn, Offset)| match source.buffer {
            FUSED => Ok(self.item(source.argument, offset)?.scalars[source.scalar]),
            _ => Ok(self.taps.get(&mut self.reader.builder, source.clone(), offset)),
        };
        taps.iter().map(one).collect()
    }

    /// Whether a fused view can be worked out from taps of the arrays that it reads. A wall's value is
    /// one of the view's, so those have none.
    fn can_tap_inputs(&self, fused: &FusedSignature, argument: usize, offset: Offset) -> bool {
        let has_value = self.signature.walls_of(argument).as_flattened().contains(&Wall::Value);
        fused.is_pointwise
            && !self.reader.defers
            && !has_value
            && self.signature.has_tap(argument, offset)
    }

    fn of_taps(&mut self, fused: &FusedSignature, argument: usize, offset: Offset) -> Vec<Value> {
        // The index only tells the loads that become taps, so any value serves that is nothing else to it.
        let (index, Reader { builder, scalars, name, .. }) = (self.step, &mut self.reader);
        fused.item(builder, (index, scalars), &mut |builder, op, scalar| {
            let &Op::Load { buffer, column, item } = op else { return None };
            let start = builder.function().constant(column).filter(|_| item == index)?.bits();
            let column = Column { scalar, offset: start as usize };
            let source =
                ArgumentColumn { name: (*name).to_owned(), buffer, column, argument, scalar: 0 };
            Some(self.taps.get(builder, source, offset))
        })
    }

    fn viewed(&mut self, part: Part, view: &ViewSignature, offset: Offset) -> Result<Item> {
        let Part { argument, layout, start } = part;
        let (stagger, walls) =
            (self.signature.stagger_of(argument), self.signature.walls_of(argument));
        let extents = stagger.map_or(&self.signature.extents, |stagger| &stagger.extents);
        let (mut coordinates, mut values) = (self.member.clone(), Vec::new());
        self.loads_grid |= self.signature.stepped == Some(argument);
        let own = extents.clone().skip(self.member.len());
        for (&axis, extent) in self.signature.split.axes().iter().zip(own) {
            let (walls, extent) = (walls[axis], self.reader.scalars[extent]);
            let (builder, excess) =
                (&mut self.reader.builder, stagger.map_or(0, |stagger| stagger.excess[axis]));
            let (at, sides) =
                staggered_image(builder, walls, (extent, excess), self.local[axis], offset[axis]);
            coordinates.push(at);
            values.extend(sides.into_iter().map(|(side, is_past)| (axis, side, is_past)));
        }
        let position = self.reader.position(coordinates, extents);
        let mut item = self.reader.read(view, layout, &position)?;
        // The first axis wins, so it chooses last.
        for (axis, side, is_past) in values.into_iter().rev() {
            let outside = self.outside(argument, axis, side)?;
            for (scalar, outside) in item.scalars.iter_mut().zip(outside.into_iter().skip(start)) {
                *scalar = self.reader.builder.select(is_past, outside, *scalar);
            }
        }
        Ok(item)
    }

    /// The scalars of an argument's value past a side, or none.
    pub(super) fn outside(
        &mut self,
        argument: usize,
        axis: usize,
        side: usize,
    ) -> Result<Vec<Value>> {
        let border = self.signature.borders[argument].as_ref();
        let Some(view) = border.and_then(|border| border.values[axis][side].as_ref()) else {
            return Ok(Vec::new());
        };
        let (layout, anywhere) = (&self.parameters[argument].layout, Position::at(self.step));
        Ok(self.reader.read(view, layout, &anywhere)?.scalars)
    }
}
