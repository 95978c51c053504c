//! A `#[device]` function of two arguments, as a value that a reduction can take.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;

use super::staged::Raw;
use super::{Kernel, Parameter};
use crate::Element;

/// A [`#[device]`](macro@crate::device) function of two arguments, as `name::function()` gives it.
pub struct Function<Arguments, Output> {
    name: &'static str,
    id: TypeId,
    staged: fn(&[Raw]) -> Raw,
    signature: PhantomData<fn(Arguments) -> Output>,
}

/// The type of `marker` must belong to this instantiation alone, as a closure's does.
pub fn function<Arguments, Output, Marker: 'static>(
    name: &'static str,
    _marker: Marker,
    staged: fn(&[Raw]) -> Raw,
) -> Function<Arguments, Output> {
    Function { name, id: TypeId::of::<Marker>(), staged, signature: PhantomData }
}

impl<A: Element, B: Element, Output: Element> Function<(A, B), Output> {
    pub(crate) fn kernel(self) -> Kernel {
        let parameters = || vec![Parameter::value::<A>("a"), Parameter::value::<B>("b")];
        Kernel::with_id::<Output>(self.name, self.id, parameters, self.staged)
    }
}

impl<Arguments, Output> Clone for Function<Arguments, Output> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Arguments, Output> Copy for Function<Arguments, Output> {}

impl<Arguments, Output> fmt::Debug for Function<Arguments, Output> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function").field(&self.name).finish()
    }
}
