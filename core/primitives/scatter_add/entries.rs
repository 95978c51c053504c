//! The kernels that bring the user's items to one form: `[(cell, value); N]`.

use std::panic::Location;

use crate::element::{Column, Layout};
use crate::ir::{Binary, Builder, Compare, Operand, Scalar, TrapSite, Value};
use crate::memo::memo;
use crate::primitives::map::mapped;
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::kernel_builder::KernelBuilder;
use crate::view::{Kind, Node};
use crate::{Error, ErrorKind, Result};

/// The cell of an entry that is `None`.
pub(super) const NO_CELL: u64 = u64::MAX;

/// A view of `[(u64, value); per_item]`. A cell is an index in row-major order, and is in bounds.
pub(crate) struct Entries<'a> {
    pub(crate) view: Node<'a>,
    pub(super) per_item: usize,
    pub(crate) value: Layout,
}

impl<'a> Entries<'a> {
    /// The `items` have this `layout`, and those of the `target` have that of a `value`.
    pub(crate) fn new(
        items: Node<'a>,
        layout: &Layout,
        (target, value): (&Storage, &Layout),
        at: &'static Location<'static>,
    ) -> Result<Self> {
        let (per_item, index) = count(layout);
        let (shape, flat) = (target.shape(), [target.len()]);
        let extents = match *index {
            Layout::Array(_, axes) if axes == shape.len() => shape,
            Layout::Array(_, axes) => {
                let message = format!(
                    "an index of `scatter_add` has {axes} numbers, but the target has the shape {shape:?}; \
                     give one for each axis"
                );
                return Err(Error::new(ErrorKind::Shape, message));
            }
            _ => &flat,
        };
        let mut kernel = *memo((layout.clone(), at), |_| flattening(layout, value, at))?;
        // An error should show the user's name. What is compiled is kept by the view, so by that too.
        if let Kind::Map { kernel: own, .. } = items.kind {
            kernel = kernel.named(own.name());
        }
        let view = mapped(kernel, items.on(target.device()), vec![Node::sizes(extents)]);
        Ok(Self { view, per_item, value: value.clone() })
    }

    /// That of an item of the view.
    pub(crate) fn layout(&self) -> Layout {
        entries(&self.value, self.per_item)
    }

    /// The number of entries of all items.
    pub(super) fn len(&self) -> usize {
        self.view.len().saturating_mul(self.per_item)
    }

    /// The offsets in an item of the cell of each entry, and of its value.
    pub(super) fn offsets(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let bytes = self.entry_bytes();
        (0..self.per_item).map(move |k| [k * bytes, k * bytes + size_of::<u64>()])
    }

    fn entry_bytes(&self) -> usize {
        size_of::<u64>() + self.value.bytes()
    }

    /// An entry for each scalar in a `run` of the columns of the values, which are `stored`, one column
    /// after another. Each column counts as so many more `cells`.
    pub(super) fn by_column<'b>(
        &self,
        stored: &'b Storage,
        run: &[Column],
        cells: usize,
    ) -> Result<Entries<'b>> {
        let scalar = run[0].scalar;
        let kernel = memo(scalar, |_| {
            let (mut derived, value) = (KernelBuilder::default(), Layout::Scalar(scalar));
            let [at, sizes] = ["index", "sizes"].map(|name| derived.take(&sizes(name, 3)).scalars);
            let table =
                Parameter { is_table: true, ..Parameter::of_layout("entries", value.clone()) };
            let (buffer, builder) = (derived.take(&table).tables[0].buffer, &mut derived.builder);
            let ([column, entry, item], [entry_bytes, first, cells]) =
                ([at[0], at[1], at[2]], [sizes[0], sizes[1], sizes[2]]);
            let start = builder.emit(entry * entry_bytes);
            let offset = builder.emit(start + first + column * scalar.bytes());
            let (cell, none) = (builder.load(Scalar::U64, buffer, start, item), no_cell(builder));
            let cell = builder.emit(cell.equals(none).pick(none, column * cells + cell));
            let results = vec![cell, builder.load(scalar, buffer, offset, item)];
            derived.finish("scatter_add", entries(&value, 1), results, Vec::new())
        })?;
        let places = Node::new(&[run.len(), self.per_item, stored.len()], Kind::Indices);
        let sizes = Node::sizes(&[self.entry_bytes(), size_of::<u64>() + run[0].offset, cells]);
        let view = mapped(*kernel, places, vec![sizes, Node::new(&[], Kind::Table(stored))]);
        Ok(Entries { view, per_item: 1, value: Layout::Scalar(scalar) })
    }
}

/// How many entries an item of this `layout` has, and the layout of their index.
fn count(layout: &Layout) -> (usize, &Layout) {
    match layout {
        Layout::Option(content) => count(content),
        Layout::Array(item, len) => {
            let (each, index) = count(item);
            (each * len, index)
        }
        Layout::Struct(members) => match &members[0].layout {
            Layout::Option(index) => (1, index),
            index => (1, index),
        },
        Layout::Scalar(_) | Layout::Enum(_) => (0, layout),
    }
}

fn entries(value: &Layout, count: usize) -> Layout {
    Layout::tuple([("cell", Layout::Scalar(Scalar::U64)), ("value", value.clone())]).repeated(count)
}

fn sizes(name: &'static str, count: usize) -> Parameter {
    Parameter::of_layout(name, Layout::Scalar(Scalar::U64).repeated(count))
}

fn no_cell(builder: &mut Builder) -> Value {
    builder.integer(Scalar::U64, NO_CELL.into())
}

/// `(item, the target's extents) -> entries`.
fn flattening(layout: &Layout, value: &Layout, at: &'static Location<'static>) -> Result<Kernel> {
    let (mut derived, (per_item, index)) = (KernelBuilder::default(), count(layout));
    let scalars =
        derived.take(&Parameter::of_layout("entries", layout.clone())).scalars.into_iter();
    let extents = derived.take(&sizes("shape", index.width())).scalars;
    let (builder, width) = (&mut derived.builder, value.width());
    let (yes, is_outside) = (builder.bool(true), builder.bool(false));
    let mut flat = Flattening { builder, scalars, extents, width, results: Vec::new(), is_outside };
    flat.add(layout, yes);
    let Flattening { mut results, is_outside, .. } = flat;
    results.push(derived.builder.cast(is_outside, Scalar::U32));
    let site = TrapSite::at(at, "an index of `scatter_add` is out of bounds".to_owned());
    derived.finish("scatter_add", entries(value, per_item), results, vec![site])
}

struct Flattening<'a> {
    builder: &'a mut Builder,
    /// Those of the item that are yet to be read.
    scalars: std::vec::IntoIter<Value>,
    extents: Vec<Value>,
    /// The scalars of a value.
    width: usize,
    results: Vec<Value>,
    is_outside: Value,
}

impl Flattening<'_> {
    /// The same as [`add`](Self::add), for what follows a flag.
    fn add_if_some(&mut self, content: &Layout, outer: Value) {
        let is_some = self.scalars.next().map_or(outer, |own| self.builder.emit(outer & own));
        self.add(content, is_some);
    }

    /// Takes the next part of the item, which has this `layout`, and counts only where it `is_some`.
    fn add(&mut self, layout: &Layout, is_some: Value) {
        match layout {
            Layout::Option(content) => self.add_if_some(content, is_some),
            // The flag of an index comes first, just where that of its whole entry would.
            Layout::Struct(members) if let Layout::Option(index) = &members[0].layout => {
                self.add_if_some(&Layout::tuple([("index", (**index).clone())]), is_some);
            }
            Layout::Array(item, len) => (0..*len).for_each(|_| self.add(item, is_some)),
            _ => {
                let builder = &mut *self.builder;
                let mut cell = builder.index(0);
                for (&extent, coordinate) in self.extents.iter().zip(&mut self.scalars) {
                    // A negative one becomes huge.
                    let coordinate = builder.cast(coordinate, Scalar::U64);
                    let is_past = builder.compare(Compare::Le, extent, coordinate);
                    let counts = builder.binary(Binary::And, is_some, is_past);
                    self.is_outside = builder.binary(Binary::Or, self.is_outside, counts);
                    cell = builder.emit(cell * extent + coordinate);
                }
                let none = no_cell(builder);
                self.results.push(builder.select(is_some, cell, none));
                self.results.extend(self.scalars.by_ref().take(self.width));
            }
        }
    }
}
