//! Lowers a kernel with its arguments' views to one function, and keeps that for later calls.

use std::ops::Range;

use crate::element::{Column, Layout};
use crate::ir::passes::{self, Axes, FloatMode};
use crate::ir::{Buffer, Builder, Function, Scalar, TrapSite, Value};
use crate::memo::memo;
use crate::trace::Kernel;
use crate::view::{Inputs, Position, Producer, Read, Reader, Reason, ViewSignature};
use crate::{Error, ErrorKind, Result};

/// All that the lowered function depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    pub(super) kernel: Kernel,
    pub(super) mode: FloatMode,
    /// One for each parameter. That of an array that is updated gives no scalars.
    pub(super) views: Vec<ViewSignature>,
    pub(super) output: Output,
}

/// Where the results go.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Output {
    New,
    /// Over the first argument.
    Whole,
    /// Over the first argument, which is a tuple of arrays.
    Each,
    /// Over the first argument, which is a [`ViewSignature::Slice`] of an array.
    Part {
        shape: Range<usize>,
        starts: Range<usize>,
        whole: Range<usize>,
    },
}

#[derive(Clone)]
pub(super) struct Compiled {
    pub(super) kernel: Kernel,
    /// It takes an item's index, the inputs' scalars, and then `old`. The values below are its own.
    pub(super) function: Function,
    /// The scalars of the result, except any that an update leaves as they are.
    pub(super) new: Vec<(Column, Value)>,
    /// In an update, the item that is replaced. As loads, the CPU could not keep it from the
    /// shared buffers: a long array's loads fold into one whose column varies.
    pub(super) old: Vec<(Column, Value)>,
    /// For each array that holds a part of that item, the offset at which its part starts.
    starts: Vec<usize>,
    /// The index of the item in the output.
    pub(super) place: Value,
    /// The trap's number, if there can be one.
    pub(super) trap: Option<Value>,
    traps: Vec<TrapSite>,
    pub(super) buffer_names: Vec<String>,
    pub(super) output_bytes: usize,
}

impl Compiled {
    pub(super) fn get(mut signature: Signature, inputs: &Inputs) -> Result<&'static Self> {
        signature.mode = ViewSignature::mode_of_call(&signature.views, signature.mode);
        memo(signature, |signature| Self::new(signature, inputs))
    }

    fn new(signature: &Signature, inputs: &Inputs) -> Result<Self> {
        let (kernel, mode, layout) = (signature.kernel, signature.mode, signature.kernel.output());
        let Read { function, traps, buffer_names, placeholders } = read(signature, inputs)?;
        let axes = axes(&function, inputs.scalars.len());
        let function = passes::optimize_item(&function, &axes, layout.bytes(), mode);
        let function = placeholders.inline(function);
        function.validate()?;

        let columns = layout.columns();
        let old = &function.parameters[1 + inputs.scalars.len()..];
        let &[ref new @ .., place, trap] = &function.results[..] else {
            return Err(Error::internal("an elementwise function lacks its last results"));
        };
        let new = columns.iter().copied().zip(new.iter().copied()).enumerate();
        let never_traps = function.is_zero(trap);
        let mut starts = vec![0];
        if let (Output::Each, Layout::Struct(members)) = (&signature.output, &layout) {
            let ends = members.iter().scan(0, |end, member| {
                *end += member.layout.bytes();
                Some(*end)
            });
            starts.extend(ends.take(members.len() - 1));
        }
        Ok(Self {
            kernel,
            starts,
            new: new.filter(|(k, new)| old.get(*k) != Some(&new.1)).map(|(_, new)| new).collect(),
            old: columns.iter().copied().zip(old.iter().copied()).collect(),
            place,
            trap: (!never_traps).then_some(trap),
            traps,
            buffer_names,
            output_bytes: layout.bytes(),
            function,
        })
    }

    /// One that fills a new array, for another kernel to compute in its place.
    pub(super) fn producer(&self) -> Result<Producer, Reason> {
        if self.trap.is_some() {
            return Err("it can trap");
        }
        let results: Vec<_> = self.new.iter().map(|new| new.1).collect();
        let function = passes::slice(&self.function, &self.function.parameters, &results);
        let instructions = function.cost().instructions();
        Producer::new(function, self.kernel.output(), instructions)
    }

    /// The same function, of which only these results are wanted.
    pub(super) fn with_results(&self, new: Vec<(Column, Value)>, trap: Option<Value>) -> Self {
        Self { new, trap, ..self.clone() }
    }

    /// An update that reads its arrays as the last of the inputs, and fills a new one.
    pub(super) fn out_of_place(&self) -> Self {
        let columns = self.old.iter().map(|old| old.0);
        let whole = columns.clone().zip(self.function.results.iter().copied()).collect();
        let function = self.with_results(whole, self.trap).with_loads();
        let new = columns.zip(function.results.iter().copied()).collect();
        let trap = self.trap.and(function.results.last().copied());
        let (place, buffer_names) = (function.parameters[0], self.loaded_names());
        let (old, starts) = (Vec::new(), vec![0]);
        Self { function, old, starts, place, buffer_names, ..self.with_results(new, trap) }
    }

    /// `(index, scalars) -> (new, place, trap)`. An update reads its arrays as more buffers.
    pub(super) fn with_loads(&self) -> Function {
        let Self { function: whole, new, old, place, trap, .. } = self;
        let (given, mut builder) =
            (&whole.parameters[..whole.parameters.len() - old.len()], Builder::default());
        let copy = |&value| {
            let parameter = builder.parameter(whole.scalar(value));
            whole.name(value).map_or(parameter, |name| builder.name(parameter, name))
        };
        let mut arguments: Vec<_> = given.iter().map(copy).collect();
        let item = builder.call(&passes::slice(whole, given, &[*place]), &arguments)[0];
        for (column, _) in old {
            let (array, start) = self.array_at(column.offset);
            let offset = builder.index(column.offset - start);
            arguments.push(builder.load(column.scalar, self.buffer_of(array), offset, item));
        }
        let results: Vec<_> = new.iter().map(|new| new.1).chain([*place]).chain(*trap).collect();
        let results = builder.call(&passes::slice(whole, &whole.parameters, &results), &arguments);
        passes::clean(&builder.finish(results))
    }

    /// Those of the buffers that [`with_loads`](Self::with_loads) reads.
    pub(super) fn loaded_names(&self) -> Vec<String> {
        let arrays = self.starts.iter().filter(|_| !self.old.is_empty());
        let arrays = arrays.map(|_| self.kernel.parameters()[0].name.to_owned());
        self.buffer_names.iter().cloned().chain(arrays).collect()
    }

    /// The number of the output that has the column at this offset, and the offset at which it starts.
    pub(super) fn array_at(&self, offset: usize) -> (usize, usize) {
        let array = self.starts.partition_point(|&start| start <= offset) - 1;
        (array, self.starts[array])
    }

    /// What an update reads the output with this number as.
    pub(super) fn buffer_of(&self, array: usize) -> Buffer {
        Buffer((self.buffer_names.len() + array) as u32)
    }

    /// The error for the trap with this number, counted from 1.
    pub(super) fn trap_error(&self, item: u64, site: u32) -> Error {
        match TrapSite::numbered(&self.traps, site) {
            Ok(TrapSite { message, file: "", .. }) => {
                Error::new(ErrorKind::InvalidArgument, message.replace("{item}", &item.to_string()))
            }
            Ok(site) => site.error(self.kernel, format_args!("item {item}")),
            Err(unknown) => unknown,
        }
    }
}

/// What each parameter varies with: all do with the item, but the inputs' `scalars`.
pub(super) fn axes(function: &Function, scalars: usize) -> Vec<Axes> {
    (0..function.parameters.len()).map(|k| Axes::from(k == 0 || k > scalars)).collect()
}

/// `(index, scalars, the item that is replaced) -> (what the kernel returns, its place, the trap's number)`.
fn read(signature: &Signature, inputs: &Inputs) -> Result<Read> {
    let Signature { kernel, ref views, ref output, .. } = *signature;
    let mut builder = Builder::default();
    let index = builder.parameter(Scalar::U64);
    let mut position = Position::at(builder.name(index, "index"));
    let mut reader = Reader::new(builder, inputs);
    reader.defers = true;
    let mut place = index;
    if let Output::Part { shape, starts, whole } = output.clone() {
        // Other slices among the arguments then need not divide again.
        position.coordinates = Some(reader.coordinates(&position, &shape));
        let inner = Box::new(ViewSignature::Indices(whole.clone()));
        let slice = ViewSignature::Slice { shape, starts, whole, inner };
        place = reader.within(&slice, &position).index;
    }
    let mut arguments = reader.arguments(kernel, views.iter().map(|view| (view, &position)))?;
    if *output != Output::New {
        let columns = kernel.output().columns().into_iter();
        arguments[0].scalars =
            columns.map(|column| reader.builder.parameter(column.scalar)).collect();
    }
    let results = [reader.call(kernel, arguments)?, vec![place]].concat();
    Ok(reader.finish(results))
}
