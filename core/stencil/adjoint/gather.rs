//! Adds up what is owed to each cell by the cells that read it.
//!
//! Past a wall, a read lands on an image, so a cell may be read at one offset by none or by several.
//! The host lists those along each axis, and the readers in the grid are all their combinations.

use std::collections::BTreeSet;

use crate::Result;
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::passes::FloatMode;
use crate::ir::{Binary, Builder, Scalar, Table, Value};
use crate::primitives::map::stored;
use crate::stencil::wall::{self, Image, Wall};
use crate::storage::{Storage, host};
use crate::trace::{Kernel, Parameter};
use crate::view::kernel_builder::KernelBuilder;
use crate::view::{Kind, Node};

/// One scalar of what a cell owes.
pub(super) struct Term {
    /// Where the cell that it goes to lies.
    pub(super) offset: Vec<i32>,
    /// Which of that cell's sums it goes to.
    pub(super) place: usize,
}

pub(super) struct Gather {
    /// `(sums, cell, the grid's shape, owed, readers) -> sums`.
    kernel: Kernel,
    /// Each axis and offset along it that has a list of readers, in the order of the lists.
    shifts: Vec<(usize, i32)>,
}

impl Gather {
    /// `owed` has a scalar for each of the terms. If the sums are staggered, even no offset needs a list.
    pub(super) fn new(
        rank: usize,
        is_staggered: bool,
        terms: Vec<Term>,
        owed: &Layout,
        sums: &Layout,
    ) -> Result<Self> {
        let shifts = terms.iter().flat_map(|term| term.offset.iter().copied().enumerate());
        let shifts: Vec<_> = shifts
            .filter(|shift| shift.1 != 0 || is_staggered)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let mut derived = KernelBuilder::default();
        let mut results = derived.take(&Parameter::of_layout("sums", sums.clone())).scalars;
        let [cell, shape] = ["cell", "shape"]
            .map(|name| derived.take(&Parameter::of_layout(name, indices(rank))).scalars);
        let mut table = |name, layout| {
            let parameter = Parameter { is_table: true, ..Parameter::of_layout(name, layout) };
            derived.take(&parameter).tables[0]
        };
        let (parts, readers) =
            (table("owed", owed.clone()), table("readers", Layout::Scalar(Scalar::U64)));
        let lists = Lists { cell, shape, parts, readers, shifts: &shifts };
        for (term, column) in terms.iter().zip(owed.columns()) {
            let (builder, sum) = (&mut derived.builder, &mut results[term.place]);
            let [column, index] = [column.offset, 0].map(|number| builder.index(number));
            *sum = lists.add(builder, *sum, (&term.offset, column), 0, index);
        }
        Ok(Self { kernel: derived.finish("adjoint", sums.clone(), results, Vec::new())?, shifts })
    }

    /// The `sums` so far, for an array of this `shape`, with what is `owed` added.
    pub(super) fn add(
        &self,
        walls: &[[Wall; 2]],
        shape: &[usize],
        owed: &Storage,
        sums: Option<&Storage>,
    ) -> Result<Storage> {
        let all = self.readers(walls, shape, owed.shape())?;
        let mut readers = Storage::allocate(owed.device(), &[all.len()], size_of::<u64>())?;
        readers.store(|place| all[place])?;
        let (kernel, layout) = (self.kernel, self.kernel.output());
        let zeros = Node::value(layout.clone(), vec![0; layout.width()]);
        let arguments = vec![
            sums.map_or(zeros, Node::array),
            Node::new(shape, Kind::Indices),
            Node::sizes(owed.shape()),
            Node::new(&[], Kind::Table(owed)),
            Node::new(&[], Kind::Table(&readers)),
        ];
        let added = Kind::Map { kernel, mode: FloatMode::Fast, arguments };
        stored(Node::new(shape, added), Executor::QUIET)
    }

    /// For each shift, where its offsets start. Those say, for each cell of the axis and for its end,
    /// where that cell's readers start.
    fn readers(&self, walls: &[[Wall; 2]], shape: &[usize], grid: &[usize]) -> Result<Vec<u64>> {
        let words: usize = self.shifts.iter().map(|&(axis, _)| shape[axis] + grid[axis] + 2).sum();
        let mut all = host::with_capacity(words)?;
        all.resize(self.shifts.len(), 0);
        for (number, &(axis, offset)) in self.shifts.iter().enumerate() {
            let extent = shape[axis] as i64;
            let mut pairs = host::with_capacity(grid[axis])?;
            // Only a grid with no cells has an empty window.
            pairs.extend((0..grid[axis] as i64).filter(|_| extent > 0).filter_map(|reader| {
                match wall::image(walls[axis], extent, reader + i64::from(offset)) {
                    Image::Cell(read) => Some((read, reader as u64)),
                    Image::Value(_) => None,
                }
            }));
            pairs.sort();
            all[number] = all.len() as u64;
            let (first, mut before) = (all.len() + shape[axis] + 1, 0);
            all.extend((0..=extent).map(|cell| {
                before += pairs[before..].iter().take_while(|pair| pair.0 < cell).count();
                (first + before) as u64
            }));
            all.extend(pairs.iter().map(|pair| pair.1));
        }
        Ok(all)
    }
}

fn indices(rank: usize) -> Layout {
    Layout::Scalar(Scalar::U64).repeated(rank)
}

/// What the kernel takes.
struct Lists<'a> {
    cell: Vec<Value>,
    shape: Vec<Value>,
    parts: Table,
    readers: Table,
    shifts: &'a [(usize, i32)],
}

impl Lists<'_> {
    /// `sum`, plus a column of the parts at all readers whose axes before `axis` make this `index`.
    fn add(
        &self,
        builder: &mut Builder,
        sum: Value,
        (offset, column): (&[i32], Value),
        axis: usize,
        index: Value,
    ) -> Value {
        let Some(&along) = offset.get(axis) else {
            let part =
                builder.load(builder.function().scalar(sum), self.parts.buffer, column, index);
            return builder.binary(Binary::Add, sum, part);
        };
        let row = builder.binary(Binary::Mul, index, self.shape[axis]);
        let further = |builder: &mut Builder, sum, reader| {
            let index = builder.binary(Binary::Add, row, reader);
            self.add(builder, sum, (offset, column), axis + 1, index)
        };
        let Some(number) = self.shifts.iter().position(|&shift| shift == (axis, along)) else {
            return further(builder, sum, self.cell[axis]);
        };
        let [zero, one, number] = [0, 1, number].map(|number| builder.index(number));
        let word = |builder: &mut Builder, place| {
            builder.load(Scalar::U64, self.readers.buffer, zero, place)
        };
        let offsets = word(builder, number);
        let own = builder.binary(Binary::Add, offsets, self.cell[axis]);
        let next = builder.binary(Binary::Add, own, one);
        let list = word(builder, own)..word(builder, next);
        builder.count(list, &[sum], |builder, place, sum| {
            let reader = word(builder, place);
            vec![further(builder, sum[0], reader)]
        })[0]
    }
}
