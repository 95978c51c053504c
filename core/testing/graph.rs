//! Records calls, and runs them again.

use std::collections::HashMap;

use crate::graph::{Op, Work};
use crate::reduce::Reducer;
use crate::storage::{ArrayId, Storage};
use crate::{
    Array, Device, Element, Elementwise, Integral, Pairwise, Result, Stencil, elementwise,
};

/// A call that borrows nothing.
pub struct Recorded(Op);

/// The arrays that recorded calls run on.
#[derive(Default)]
pub struct Arrays(HashMap<ArrayId, Storage>);

impl Recorded {
    pub fn apply<F, O>(call: Elementwise<F, O>) -> Self {
        Self(Op::record(&Work::Map(call.op)))
    }

    pub fn update<F, O>(call: Elementwise<F, O>) -> Self {
        Self(Op::record(&Work::Update(call.op)))
    }

    pub fn total<F, O: Element>(call: Elementwise<F, O>) -> Self {
        let whole = elementwise::whole::<O>(call.op.into_node());
        Self(Op::record(&Work::Reduce(whole, Reducer::Sum.into())))
    }

    pub fn sum<T, S, O>(call: Pairwise<T, S, O>) -> Self {
        Self(Op::record(&Work::Pairwise(call.call, Reducer::Sum.into())))
    }

    /// So many steps, or with `None`, `apply`.
    pub fn stencil<I, O>(call: Stencil<I, O>, steps: Option<usize>) -> Self {
        Self(Op::record(&match steps {
            Some(count) => Work::Steps(call.op, count),
            None => Work::Stencil(call.op),
        }))
    }

    pub fn integrate<X, V>(call: Integral<X, V>, device: &Device) -> Self {
        Self(Op::record(&Work::Integral(call.op, device.clone())))
    }

    pub fn run<T>(&self, arrays: &mut Arrays) -> Result<Option<Array<T>>> {
        Ok(self.0.run(&mut arrays.0)?.map(Array::from_storage))
    }
}

impl Arrays {
    /// Gives `array` to the calls that were recorded with `recorded`.
    pub fn bind<T>(&mut self, recorded: &Array<T>, array: Array<T>) {
        self.0.insert(recorded.storage().id(), array.storage);
    }

    pub fn take<T>(&mut self, recorded: &Array<T>) -> Option<Array<T>> {
        self.0.remove(&recorded.storage().id()).map(Array::from_storage)
    }
}
