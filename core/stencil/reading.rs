//! Reads a stencil's arguments at a cell or near it: plain arrays as taps, and all else as IR.

use std::collections::HashMap;

use super::image::staggered_image;
use super::lowered::Offset;
use super::signature::Signature;
use super::wall::Wall;
use crate::Result;
use crate::element::{Column, Field, Layout};
use crate::ir::{Binary, Buffer, Builder, Scalar, Value};
use crate::trace::Parameter;
use crate::view::{Inputs, Item, Position, Reader, ViewSignature, about_argument};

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
    /// In the order of their parameters.
    pub(super) taps: Vec<(ArgumentColumn, Offset)>,
    known: HashMap<(usize, usize, Offset), Value>,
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
        let (taps, known, loads_grid) = Default::default();
        Self { signature, parameters, reader, at, local, member, step, taps, known, loads_grid }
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
        let item =
            self.part(Part { argument, layout: &layout, start: 0 }, &views[argument], offset);
        item.map_err(|error| about_argument(*kernel, name, &error))
    }

    /// The part of such an item that `view` gives.
    fn part(&mut self, part: Part, view: &ViewSignature, offset: Offset) -> Result<Item> {
        let Part { argument, layout, mut start } = part;
        match (view, layout) {
            (&ViewSignature::Array(buffer), _) if self.signature.has_tap(argument, offset) => {
                let sources = self.sources(part, buffer).into_iter();
                let scalars = sources.map(|source| self.tap(source, offset)).collect();
                Ok(Item { scalars, tables: Vec::new() })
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

    /// The parameter for a column at an offset.
    pub(super) fn tap(&mut self, source: ArgumentColumn, offset: Offset) -> Value {
        *self.known.entry((source.argument, source.scalar, offset)).or_insert_with(|| {
            let value = self.reader.builder.parameter(source.column.scalar);
            self.taps.push((source, offset));
            value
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
