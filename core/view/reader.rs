//! Turns views into IR: the item of a [`ViewSignature`] at a position, and a kernel's result on items.

use std::ops::Range;

use super::{Inputs, Placeholders, ViewSignature, about_argument};
use crate::element::{Column, Layout};
use crate::ir::{Binary, Buffer, Builder, Compare, Function, Scalar, Table, TrapSite, Value};
use crate::trace::{Kernel, Parameter, Traced};
use crate::{Error, ErrorKind, Result};

/// A place in a view.
#[derive(Clone, Debug)]
pub(crate) struct Position {
    /// In row-major order.
    pub(crate) index: Value,
    /// Given by a grid loop that has them anyway. Otherwise a view that needs them divides.
    pub(crate) coordinates: Option<Vec<Value>>,
}

impl Position {
    pub(crate) fn at(index: Value) -> Self {
        Self { index, coordinates: None }
    }
}

/// The scalars of an item in the order of its layout, and the slices that it holds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Item {
    pub(crate) scalars: Vec<Value>,
    pub(crate) tables: Vec<Table>,
}

impl FromIterator<Item> for Item {
    fn from_iter<I: IntoIterator<Item = Item>>(parts: I) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.scalars.extend(part.scalars);
            whole.tables.extend(part.tables);
        }
        whole
    }
}

/// A function under construction that reads a call's [`Inputs`].
pub(crate) struct Reader {
    pub(crate) builder: Builder,
    /// The parameter for each of the inputs' scalars.
    pub(crate) scalars: Vec<Value>,
    buffer_names: Vec<String>,
    /// The parameter that is being read, to name its buffers and scalars after.
    pub(crate) name: &'static str,
    traps: Vec<TrapSite>,
    /// The number of the first trap so far.
    trap: Value,
    /// Where this is false, Rust would not be doing what is read from here on.
    pub(crate) guard: Value,
    /// Whether fused views are read as placeholders. If so, the function must go through [`Placeholders::inline`].
    pub(crate) defers: bool,
    pub(crate) placeholders: Placeholders,
}

/// What a [`Reader`] made.
pub(crate) struct Read {
    /// Its last result is the trap's number, which is a constant 0 if there are no `traps`.
    pub(crate) function: Function,
    pub(crate) traps: Vec<TrapSite>,
    pub(crate) buffer_names: Vec<String>,
    pub(crate) placeholders: Placeholders,
}

impl Reader {
    /// Goes on with `builder`, adding a parameter for each scalar of `inputs`.
    pub(crate) fn new(mut builder: Builder, inputs: &Inputs) -> Self {
        let first = builder.function().parameters.len();
        let placeholders = Placeholders::new(first..first + inputs.scalars.len());
        let scalars =
            inputs.scalars.iter().map(|scalar| builder.parameter(scalar.scalar())).collect();
        let (trap, guard) = (builder.integer(Scalar::U32, 0), builder.bool(true));
        let buffer_names = vec!["data".to_owned(); inputs.buffers().len()];
        Self {
            builder,
            scalars,
            buffer_names,
            name: "",
            traps: Vec::new(),
            trap,
            guard,
            defers: false,
            placeholders,
        }
    }

    /// Makes room for a buffer that the call binds after those of its inputs.
    pub(crate) fn add_buffer(&mut self) {
        self.buffer_names.push("data".to_owned());
    }

    pub(crate) fn buffer_count(&self) -> usize {
        self.buffer_names.len()
    }

    pub(crate) fn finish(self, mut results: Vec<Value>) -> Read {
        results.push(self.trap);
        let Self { builder, traps, buffer_names, placeholders, .. } = self;
        Read { function: builder.finish(results), traps, buffer_names, placeholders }
    }

    /// The item for each parameter of `kernel`, from its view signature at its position.
    pub(crate) fn arguments<'a>(
        &mut self,
        kernel: Kernel,
        views: impl IntoIterator<Item = (&'a ViewSignature, &'a Position)>,
    ) -> Result<Vec<Item>> {
        kernel.check_widths()?;
        let read = |(Parameter { name, layout, .. }, (view, position))| {
            self.name = name;
            self.read(view, &layout, position).map_err(|error| about_argument(kernel, name, &error))
        };
        kernel.parameters().into_iter().zip(views).map(read).collect()
    }

    /// The scalars of what `kernel` returns.
    pub(crate) fn call(&mut self, kernel: Kernel, arguments: Vec<Item>) -> Result<Vec<Value>> {
        self.call_traced(kernel.trace()?, arguments)
    }

    /// The same, for a kernel that is traced already.
    pub(crate) fn call_traced(
        &mut self,
        traced: Traced,
        arguments: Vec<Item>,
    ) -> Result<Vec<Value>> {
        let Item { scalars, tables } = arguments.into_iter().collect();
        let no_trap = self.no_trap();
        let runs = self.builder.binary(Binary::And, self.guard, no_trap);
        let mut results =
            self.builder.call_with(&traced.function, &scalars, Some(&tables), Some(runs));
        if !traced.traps.is_empty()
            && let Some(number) = results.pop()
        {
            let [zero, before] =
                [0, self.traps.len()].map(|n| self.builder.integer(Scalar::U32, n as i128));
            let failed = self.builder.compare(Compare::Ne, number, zero);
            let number = self.builder.binary(Binary::Add, number, before);
            self.note_trap(failed, number, traced.traps)?;
        }
        Ok(results)
    }

    /// The item of `view` at `position`. For a slice, `layout` is that of its items.
    pub(crate) fn read(
        &mut self,
        view: &ViewSignature,
        layout: &Layout,
        position: &Position,
    ) -> Result<Item> {
        let of_scalars = |scalars| Ok(Item { scalars, tables: Vec::new() });
        let of_table = |table| Ok(Item { scalars: Vec::new(), tables: vec![table] });
        match view {
            &ViewSignature::Array(buffer) => {
                self.name_buffer(buffer);
                of_scalars(self.load(buffer, layout, position.index))
            }
            ViewSignature::Fused(fused) => {
                fused.buffers().into_iter().for_each(|buffer| self.name_buffer(buffer));
                of_scalars(if self.defers {
                    let buffer = self.placeholders.buffer_of(fused);
                    self.load(buffer, layout, position.index)
                } else {
                    let at = (position.index, &self.scalars[..]);
                    fused.item(&mut self.builder, at, &mut |_, _, _| None)
                })
            }
            ViewSignature::Value(scalars) => of_scalars(self.scalars[scalars.clone()].to_vec()),
            ViewSignature::Single(inner) => {
                let first = Position::at(self.builder.index(0));
                self.read(inner, layout, &first)
            }
            &ViewSignature::Table(buffer) => {
                self.name_buffer(buffer);
                of_table(self.builder.table(buffer))
            }
            ViewSignature::Indices(shape) => {
                let rank = shape.len();
                if matches!(*layout, Layout::Array(_, len) if len == rank) {
                    return of_scalars(self.coordinates(position, shape));
                }
                let message =
                    format!("the view has {rank} axes, so take its index as `[usize; {rank}]`");
                Err(Error::new(ErrorKind::Shape, message))
            }
            ViewSignature::Zip(parts) => {
                let parts = parts.iter().zip(fields(layout));
                parts.map(|(part, field)| self.read(part, field, position)).collect()
            }
            ViewSignature::Product { shape, parts } => {
                let (coordinates, mut end) = (self.coordinates(position, shape), 0);
                let read = |((rank, part), field): (&(usize, ViewSignature), _)| {
                    let axes = end..end + rank;
                    end = axes.end;
                    let extents = shape.start + axes.start..shape.start + axes.end;
                    let position = self.position(coordinates[axes].to_vec(), &extents);
                    self.read(part, field, &position)
                };
                parts.iter().zip(fields(layout)).map(read).collect()
            }
            ViewSignature::Slice { inner, .. } => {
                let position = self.within(view, position);
                self.read(inner, layout, &position)
            }
            ViewSignature::Broadcast { shape, own, is_stretched, inner } => {
                let (all, zero) = (self.coordinates(position, shape), self.builder.index(0));
                let last = all[shape.len() - own.len()..].iter().zip(is_stretched);
                let coordinates = last.map(|(&at, &stretched)| if stretched { zero } else { at });
                let position = self.position(coordinates.collect(), own);
                self.read(inner, layout, &position)
            }
            &ViewSignature::Gather { ref values, len, ref indices, index, at } => {
                let index = self.read(indices, &Layout::Scalar(index), position)?.scalars[0];
                let index = self.builder.cast(index, Scalar::U64);
                let is_outside = self.builder.compare(Compare::Le, self.scalars[len], index);
                let message = "an index of `gather` is out of bounds".to_owned();
                self.trap_if(is_outside, TrapSite::at(at, message))?;
                self.read(values, layout, &Position::at(index))
            }
            &ViewSignature::Rows { len, ref inner } => {
                let (len, zero) = (self.scalars[len], self.builder.index(0));
                let index = self.builder.binary(Binary::Mul, position.index, len);
                let coordinates = position.coordinates.as_deref().map(|at| [at, &[zero]].concat());
                let mut first = Position { index, coordinates };
                let mut view = &**inner;
                while let ViewSignature::Slice { inner, .. } = view {
                    (first, view) = (self.within(view, &first), inner);
                }
                let &ViewSignature::Array(buffer) = view else {
                    return Err(Error::internal("rows of what is no array"));
                };
                self.name_buffer(buffer);
                of_table(Table { buffer, start: first.index, len })
            }
            &ViewSignature::Map { kernel, ref arguments, .. } => {
                let outer = self.name;
                let arguments =
                    self.arguments(kernel, arguments.iter().map(|view| (view, position)))?;
                self.name = outer;
                of_scalars(self.call(kernel, arguments)?)
            }
        }
    }

    /// The position of these coordinates in the shape whose extents are these scalars.
    pub(crate) fn position(&mut self, coordinates: Vec<Value>, shape: &Range<usize>) -> Position {
        let mut index = self.builder.index(0);
        for (&coordinate, &extent) in coordinates.iter().zip(&self.scalars[shape.clone()]) {
            let scaled = self.builder.binary(Binary::Mul, index, extent);
            index = self.builder.binary(Binary::Add, scaled, coordinate);
        }
        Position { index, coordinates: Some(coordinates) }
    }

    /// The coordinates of a position in the shape whose extents are these scalars.
    pub(crate) fn coordinates(&mut self, position: &Position, shape: &Range<usize>) -> Vec<Value> {
        if let Some(known) = &position.coordinates {
            return known.clone();
        }
        let (mut rest, mut coordinates) = (position.index, vec![position.index; shape.len()]);
        for axis in (1..shape.len()).rev() {
            let extent = self.scalars[shape.start + axis];
            let outer = self.builder.binary(Binary::Div, rest, extent);
            let whole = self.builder.binary(Binary::Mul, outer, extent);
            coordinates[axis] = self.builder.binary(Binary::Sub, rest, whole);
            (rest, coordinates[0]) = (outer, outer);
        }
        coordinates
    }

    /// Where a position in a slice lies in what it was cut from.
    pub(crate) fn within(&mut self, view: &ViewSignature, position: &Position) -> Position {
        let ViewSignature::Slice { shape, starts, whole, .. } = view else {
            return position.clone();
        };
        let coordinates =
            self.coordinates(position, shape).into_iter().zip(&self.scalars[starts.clone()]);
        let moved = coordinates
            .map(|(coordinate, &start)| self.builder.binary(Binary::Add, coordinate, start))
            .collect();
        self.position(moved, whole)
    }

    fn load(&mut self, buffer: Buffer, layout: &Layout, item: Value) -> Vec<Value> {
        let load = |Column { scalar, offset }| {
            let offset = self.builder.index(offset);
            self.builder.load(scalar, buffer, offset, item)
        };
        layout.columns().into_iter().map(load).collect()
    }

    fn name_buffer(&mut self, buffer: Buffer) {
        self.name.clone_into(&mut self.buffer_names[buffer.0 as usize]);
    }

    /// Traps at `site` where `failed` holds.
    pub(crate) fn trap_if(&mut self, failed: Value, site: TrapSite) -> Result<()> {
        let number = self.builder.integer(Scalar::U32, self.traps.len() as i128 + 1);
        self.note_trap(failed, number, vec![site])
    }

    /// The number of the first trap so far.
    pub(crate) fn trap(&self) -> Value {
        self.trap
    }

    fn no_trap(&mut self) -> Value {
        let zero = self.builder.integer(Scalar::U32, 0);
        self.builder.compare(Compare::Eq, self.trap, zero)
    }

    /// Makes `number` the trap where `failed` holds and nothing has failed before.
    fn note_trap(&mut self, failed: Value, number: Value, sites: Vec<TrapSite>) -> Result<()> {
        self.traps.extend(sites);
        if self.traps.len() >> TrapSite::BITS != 0 {
            let message = "the fused kernels have too many places that can panic";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let is_first = self.no_trap();
        let counts = self.builder.binary(Binary::And, self.guard, is_first);
        let fails = self.builder.binary(Binary::And, counts, failed);
        self.trap = self.builder.select(fails, number, self.trap);
        Ok(())
    }
}

fn fields(layout: &Layout) -> impl Iterator<Item = &Layout> {
    let fields = if let Layout::Struct(fields) = layout { &fields[..] } else { &[] };
    fields.iter().map(|field| &field.layout)
}
