//! Reads the position of an item of either side, whatever view that is.

use crate::ir::{Builder, Compare, Function, Scalar, TrapSite, passes};
use crate::loops::job::Job;
use crate::view::{Position, Reader};
use crate::{Error, ErrorKind, Result};

/// How to find the positions of one side.
#[derive(Debug)]
pub(super) struct Locator {
    /// `(index, the inputs' scalars) -> (x, y, z, radius, fault)`, with floats in `f64`. The fault is
    /// a `u32`: 0, the number of one of the `traps`, or the next number if the position is not finite.
    pub(super) function: Function,
    pub(super) buffer_names: Vec<String>,
    traps: Vec<TrapSite>,
    side: usize,
}

impl Locator {
    /// That of the targets, and that of the sources.
    pub(super) fn of_sides(job: &Job) -> Result<[Self; 2]> {
        Ok([Self::new(job, 0)?, Self::new(job, 1)?])
    }

    fn new(job: &Job, side: usize) -> Result<Self> {
        let signature = &job.compiled.signature;
        let (space, parameter) = (signature.near.space()?, &signature.kernel.parameters()[side]);
        let mut builder = Builder::default();
        let index = builder.parameter(Scalar::U64);
        let mut reader = Reader::new(builder, &job.inputs);
        let [index, _] =
            if side == 0 { [index; 2] } else { signature.near.split(&mut reader, index) };
        let item = reader.read(&signature.views[side], &parameter.layout, &Position::at(index))?;
        let found = signature.near.coordinates(&mut reader, side, &item)?;
        let read = reader.finish(found);

        // A computed position must be rounded as it is in the stages, which hoist it.
        let axes = vec![0; read.function.parameters.len()];
        let scope = passes::Scope::new(&axes, &[], &[passes::Demand::BITS]);
        let position = passes::optimize(&read.function, &scope, signature.mode);

        let mut builder = Builder::default();
        let parameters = builder.parameters_like(&position, &position.parameters);
        let found = builder.call(&position, &parameters);
        let (coordinates, rest) = found.split_at(space.dimensions);
        let (radius, trap) = (rest[0], rest[1]);
        let [none, not_finite] =
            [0, read.traps.len() + 1].map(|number| builder.integer(Scalar::U32, number as i128));
        let is_finite = builder.is_finite(coordinates);
        let fault = builder.select(is_finite, none, not_finite);
        let is_read = builder.compare(Compare::Eq, trap, none);
        let mut results: Vec<_> =
            coordinates.iter().map(|&value| builder.cast(value, Scalar::F64)).collect();
        results.resize(3, builder.float(Scalar::F64, 0.0));
        results.extend([builder.cast(radius, Scalar::F64), builder.select(is_read, fault, trap)]);
        let function = passes::clean(&builder.finish(results));
        function.validate()?;
        let buffer_names = vec!["data".to_owned(); read.buffer_names.len()];
        Ok(Self { function, buffer_names, traps: read.traps, side })
    }

    /// The error for an item that has this fault.
    pub(super) fn error(&self, job: &Job, index: usize, fault: u32) -> Error {
        let signature = &job.compiled.signature;
        let side = ["target", "source"][self.side ^ usize::from(signature.near.is_transposed)];
        let first =
            signature.firsts.map_or(0, |place| job.inputs.scalars[place + self.side].bits());
        let index = index / [1, signature.near.copies(&job.inputs)][self.side];
        let (kernel, index) = (signature.kernel, first + index as u64);
        match self.traps.get((fault as usize).wrapping_sub(1)) {
            Some(site) => site.error(kernel, format_args!("{side} {index}")),
            None => Error::new(
                ErrorKind::InvalidArgument,
                format!(
                    "the position of {side} {index} of {kernel} is not finite, so `within` cannot \
                     tell what is near it"
                ),
            ),
        }
    }
}
