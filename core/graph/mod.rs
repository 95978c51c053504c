//! Calls as data. An [`Op`] names its arrays by id, so it borrows nothing, and can run again later.

mod arrays;

use std::collections::HashMap;

use self::arrays::Arrays;
use crate::exec::{Executor, Options};
use crate::pairwise::drivers::Call;
use crate::primitives::{map, reduce};
use crate::reduce::Request;
use crate::storage::{ArrayId, Storage};
use crate::{Device, Result, integrand, stencil};

/// One call of any pattern, with the method that ends it.
pub(crate) enum Work<'a> {
    Map(map::Op<'a>),
    Update(map::Op<'a>),
    Reduce(reduce::Op<'a>, Request),
    Pairwise(Call<'a>, Request),
    Stencil(stencil::op::Op<'a>),
    Steps(stencil::op::Op<'a>, usize),
    Integral(integrand::op::Op<'a>, Device),
}

/// A call that is recorded.
pub(crate) struct Op {
    work: Work<'static>,
    /// The array that it was given to write to.
    written: Option<ArrayId>,
}

impl Op {
    pub(crate) fn record(work: &Work) -> Self {
        let mut arrays = Arrays::Ids { written: None };
        let work = work.over(&mut arrays);
        Self { work, written: arrays.written() }
    }

    /// Makes the call on the `arrays` that now have its ids, which must have the types and the shapes
    /// that it was recorded with. Gives its result, unless it works in place.
    pub(crate) fn run(&self, arrays: &mut HashMap<ArrayId, Storage>) -> Result<Option<Storage>> {
        let mut taken = self.written.and_then(|id| arrays.remove_entry(&id));
        let written = taken.as_mut().map(|(id, array)| (*id, array));
        let result = self.work.over(&mut Arrays::Bound { read: arrays, written }).run();
        arrays.extend(taken);
        result
    }
}

impl Work<'_> {
    fn over<'b>(&self, arrays: &mut Arrays<'b>) -> Work<'b> {
        let mut map = |&map::Op { kernel, ref first, ref later, mode }: &map::Op| {
            let later = later.iter().map(|node| arrays.node(node)).collect();
            map::Op { kernel, first: arrays.operand(first), later, mode }
        };
        match self {
            Self::Map(op) => Work::Map(map(op)),
            Self::Update(op) => Work::Update(map(op)),
            &Self::Reduce(reduce::Op { kernel, ref items, mode }, ref request) => Work::Reduce(
                reduce::Op { kernel, items: arrays.node(items), mode },
                request.clone(),
            ),
            &Self::Pairwise(Call { ref op, tree, is_through_logarithm }, ref request) => {
                let op = op.with(|node| arrays.node(node));
                Work::Pairwise(Call { op, tree, is_through_logarithm }, request.clone())
            }
            Self::Stencil(op) => Work::Stencil(op.with(|cells| arrays.operand(cells))),
            Self::Steps(op, count) => Work::Steps(op.with(|cells| arrays.operand(cells)), *count),
            Self::Integral(op, device) => {
                Work::Integral(op.with(|node| arrays.node(node)), device.clone())
            }
        }
    }

    fn run(self) -> Result<Option<Storage>> {
        let exec = Executor::QUIET;
        match self {
            Self::Map(op) => op.apply(exec).map(Some),
            Self::Update(op) => op.update(Options::default()).map(|()| None),
            Self::Reduce(op, request) => op.run(&request, exec).map(Some),
            Self::Pairwise(call, request) => call.run(&request, exec).map(Some),
            Self::Stencil(op) => op.apply(exec).map(Some),
            Self::Steps(op, count) => op.steps(count, exec).map(|()| None),
            Self::Integral(op, device) => op.integrate(&device, exec).map(Some),
        }
    }
}
