//! Makes new kernels out of pieces of the user's.

use super::Item;
use crate::Result;
use crate::element::{Layout, Role};
use crate::ir::{Buffer, Builder, Function, Scalar, Table, TrapSite, Value, passes};
use crate::trace::{Kernel, Neighbour, Parameter, Traced};

/// A kernel under construction.
///
/// A *piece* is a function of the user's parameters, and perhaps of more. For each of the user's it
/// takes the scalars, and then the start and the length of each slice, so that what is read from a
/// slice depends on the parameter that holds it.
#[derive(Clone, Default)]
pub(crate) struct KernelBuilder {
    pub(crate) builder: Builder,
    parameters: Vec<Parameter>,
    buffers: u32,
    /// Those of a stencil, whose function takes its cell, shape, step and neighbours last.
    pub(crate) neighbours: Vec<Neighbour>,
}

impl KernelBuilder {
    /// Adds the next parameter.
    pub(crate) fn take(&mut self, parameter: &Parameter) -> Item {
        let (scalars, slices) = parts_of(parameter);
        let named = |(scalar, name): (Scalar, String)| {
            let value = self.builder.parameter(scalar);
            self.builder.name(value, &name)
        };
        let names = parameter.layout.scalar_names(parameter.name);
        let scalars = scalars.into_iter().zip(names).map(named).collect();
        let buffers = (self.buffers..self.buffers + slices).map(Buffer);
        let tables = buffers.map(|buffer| self.builder.table(buffer)).collect();
        self.buffers += slices;
        self.parameters.push(parameter.clone());
        Item { scalars, tables }
    }

    /// Adds a parameter that is `count` floats.
    pub(crate) fn take_floats(
        &mut self,
        name: &'static str,
        scalar: Scalar,
        count: usize,
    ) -> Vec<Value> {
        self.take(&Parameter::of_layout(name, floats(scalar, count))).scalars
    }

    /// What stands for a parameter that a piece does not read.
    pub(crate) fn blank(&mut self, parameter: &Parameter) -> Item {
        let ((scalars, slices), zero) = (parts_of(parameter), self.builder.index(0));
        let blank = |scalar| self.builder.zero(scalar);
        Item {
            scalars: scalars.into_iter().map(blank).collect(),
            tables: vec![Table { buffer: Buffer(0), start: zero, len: zero }; slices as usize],
        }
    }

    /// The results of a piece. Each of `more` is cast to the type that it takes.
    pub(crate) fn call(
        &mut self,
        piece: &Function,
        items: &[Item],
        more: &[Value],
        guard: Option<Value>,
    ) -> Vec<Value> {
        let flat = |item: &Item| {
            let bounds = item.tables.iter().flat_map(|table| [table.start, table.len]);
            item.scalars.iter().copied().chain(bounds).collect::<Vec<_>>()
        };
        let given = items.iter().flat_map(flat).chain(more.iter().copied()).zip(&piece.parameters);
        let arguments: Vec<_> =
            given.map(|(value, &taken)| self.builder.cast(value, piece.scalar(taken))).collect();
        let tables: Vec<_> = items.iter().flat_map(|item| item.tables.clone()).collect();
        self.builder.call_with(piece, &arguments, Some(&tables), guard)
    }

    pub(crate) fn cast_all(&mut self, values: &[Value], to: Scalar) -> Vec<Value> {
        values.iter().map(|&value| self.builder.cast(value, to)).collect()
    }

    /// With `traps`, the last of the results is the trap's number.
    pub(crate) fn finish(
        self,
        name: &'static str,
        output: Layout,
        results: Vec<Value>,
        traps: Vec<TrapSite>,
    ) -> Result<Kernel> {
        let (parameters, traced) = self.into_traced(results, traps)?;
        Ok(Kernel::derived(name, parameters, output, traced))
    }

    /// What [`Self::finish`] would make a kernel of.
    pub(crate) fn into_traced(
        self,
        results: Vec<Value>,
        traps: Vec<TrapSite>,
    ) -> Result<(Vec<Parameter>, Traced)> {
        let function = passes::clean(&self.builder.finish(results));
        function.validate()?;
        Ok((self.parameters, Traced { function, traps, neighbours: self.neighbours }))
    }
}

pub(crate) fn floats(scalar: Scalar, count: usize) -> Layout {
    Layout::Scalar(scalar).repeated(count)
}

/// The user's whole function as a piece, and for each parameter of that piece, the user's that it is from.
pub(crate) fn open(traced: &Function, parameters: &[Parameter]) -> (Function, Vec<usize>) {
    let mut builder = Builder::default();
    let (mut scalars, mut tables, mut owners) = (Vec::new(), Vec::new(), Vec::new());
    for (owner, parameter) in parameters.iter().enumerate() {
        let (own, slices) = parts_of(parameter);
        scalars.extend(own.into_iter().map(|scalar| builder.parameter(scalar)));
        for _ in 0..slices {
            let [start, len] = [(); 2].map(|()| builder.parameter(Scalar::U64));
            tables.push(Table { buffer: Buffer(tables.len() as u32), start, len });
        }
        owners.resize(builder.function().parameters.len(), owner);
    }
    let results = builder.call_with(traced, &scalars, Some(&tables), None);
    (builder.finish(results), owners)
}

/// A parameter's scalars, and how many slices it holds. A window has neither.
pub(crate) fn parts_of(parameter: &Parameter) -> (Vec<Scalar>, u32) {
    fn slices(layout: &Layout) -> u32 {
        let Layout::Struct(fields) = layout else { return 0 };
        let each = fields.iter();
        each.map(|field| if field.role == Role::Table { 1 } else { slices(&field.layout) }).sum()
    }
    if parameter.is_table {
        return (Vec::new(), 1);
    } else if parameter.window_rank.is_some() {
        return (Vec::new(), 0);
    }
    let scalars = parameter.layout.columns().into_iter().map(|column| column.scalar);
    (scalars.collect(), slices(&parameter.layout))
}
