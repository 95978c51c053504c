//! A `#[device]` function as a value, which a reduction can take and a kernel can differentiate.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;

use super::data::Data;
use super::staged::{Lift, Peel, Raw};
use super::state::{Flow, refuse, with};
use super::term::Term;
use super::{Kernel, Parameter};
use crate::Element;

/// A [`#[device]`](macro@crate::device) function of one to six arguments, as `name::function()` gives it.
///
/// One of two arguments can combine the terms of a reduction. Any has a `gradient` and a `laplacian` in its first
/// argument. Those take the function's own arguments, and work in kernels and on the host.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[device]
/// fn orbital(at: Vec3<f64>, decay: f64) -> f64 {
///     (-decay * at.length()).exp()
/// }
///
/// // That of a hydrogen atom, which is -1/2 everywhere for the true ground state.
/// #[elementwise]
/// fn local_energy(at: Vec3<f64>, decay: f64) -> f64 {
///     -0.5 * orbital::function().laplacian(at, decay) / orbital(at, decay) - 1.0 / at.length()
/// }
///
/// let at = Vec3::new(0.3, -0.4, 1.2);
/// let walkers = Device::best()?.upload(&[at])?;
/// assert!((local_energy::over(&walkers, 1.0).apply()?.item()? + 0.5).abs() < 1e-12);
/// assert!((local_energy(at, 1.0) + 0.5).abs() < 1e-12);
///
/// let drift = orbital::function().gradient(at, 1.0) / orbital(at, 1.0);
/// assert!((drift + at.normalize()).length() < 1e-12);
/// # Ok::<(), tilefuse::Error>(())
/// ```
///
/// # Panics
///
/// On the host, `gradient` and `laplacian` panic where the function would, or if it cannot be differentiated. In a
/// kernel the first is a trap, and the second an `Unsupported` error.
pub struct Function<Arguments, Output> {
    callee: Callee,
    signature: PhantomData<fn(Arguments) -> Output>,
}

/// A [`Function`] without its types.
#[derive(Clone, Copy)]
pub(super) struct Callee {
    name: &'static str,
    id: TypeId,
    staged: fn(&[Raw]) -> Raw,
}

impl Callee {
    /// The function that some data of a trace stands for.
    pub(super) fn of(data: &Data) -> Flow<Self> {
        match data.term()?.known() {
            Some(number) => Ok(with(|tracer| tracer.callees[number as usize])),
            None => refuse(
                "a kernel cannot choose between functions at run time; use each inside its own branch",
            ),
        }
    }

    pub(super) fn kernel<Output: Element>(self, parameters: fn() -> Vec<Parameter>) -> Kernel {
        Kernel::with_id::<Output>(self.name, self.id, parameters, self.staged)
    }
}

/// The type of `marker` must belong to this instantiation alone, as a closure's does.
pub fn function<Arguments, Output, Marker: 'static>(
    name: &'static str,
    _marker: Marker,
    staged: fn(&[Raw]) -> Raw,
) -> Function<Arguments, Output> {
    Function { callee: Callee { name, id: TypeId::of::<Marker>(), staged }, signature: PhantomData }
}

impl<Arguments, Output> Function<Arguments, Output> {
    pub(super) fn callee(self) -> Callee {
        self.callee
    }
}

impl<A: Element, B: Element, Output: Element> Function<(A, B), Output> {
    pub(crate) fn kernel(self) -> Kernel {
        let parameters = || vec![Parameter::value::<A>("a"), Parameter::value::<B>("b")];
        self.callee.kernel::<Output>(parameters)
    }
}

/// In a trace, a function is its number among those that the trace has met.
#[diagnostic::do_not_recommend]
impl<Arguments, Output> Lift for Function<Arguments, Output> {
    fn __lift(this: &Self) -> Raw {
        let number = with(|tracer| {
            tracer.callees.push(this.callee);
            tracer.callees.len() - 1
        });
        Raw::of(Data::from(Term::index(number)))
    }
}

#[diagnostic::do_not_recommend]
impl<Arguments, Output> Peel for Function<Arguments, Output> {
    type Peeled = Self;
}

impl<Arguments, Output> Clone for Function<Arguments, Output> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Arguments, Output> Copy for Function<Arguments, Output> {}

impl<Arguments, Output> fmt::Debug for Function<Arguments, Output> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function").field(&self.callee.name).finish()
    }
}
