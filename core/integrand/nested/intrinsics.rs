//! The steps of `quad` that a kernel takes differently from the host. Each has the companion that `#[device]` would give it.
#![allow(non_camel_case_types, reason = "one `use` imports a function and its staged function")]

use super::{flags, slope, value};
use crate::element::Flat;
use crate::integrand::wide;
use crate::trace::library::{elements, integrals};
use crate::trace::staged::{Raw, Sym, hole};
use crate::{Element, Estimate, Real};

/// [`value`], with the derivatives that [`slope`] gives.
pub(super) fn of_one_float<T: Real>(
    lower: T,
    upper: T,
    tolerance: f64,
    integrand: impl Fn(T) -> Estimate<T>,
) -> Estimate<T> {
    flags::apart(|| value(lower, upper, tolerance, |x| flags::sampled(x, &integrand)))
}

pub(super) struct of_one_float {}

impl of_one_float {
    pub(super) fn __staged<T: Real, Inputs>(
        _: (Sym<Estimate<T>>, Inputs),
        arguments: &[Raw],
    ) -> Raw {
        let solvers = integrals::Solvers {
            value: |arguments| {
                let types = (hole(), (hole(), hole(), hole(), hole()));
                value::__staged::<T, fn(T) -> (Estimate<T>, u32)>(types, arguments)
            },
            slope: |arguments| {
                let types = (hole(), (hole(), hole(), hole(), hole(), hole()));
                slope::__staged::<T, fn(T) -> ([T; 3], u32)>(types, arguments)
            },
            with_spills: wide::with_spills,
            samples: [<(Estimate<T>, u32)>::__layout(), <([T; 3], u32)>::__layout()],
            estimate: Estimate::<T>::__layout(),
        };
        integrals::integral(arguments, &solvers)
    }
}

/// The bits of the scalar at `place`, or zero if there is none.
fn bits_at(element: &impl Element, place: usize) -> u64 {
    let (mut found, mut k) = (0, 0);
    element.__flatten(&mut |bits| (found, k) = (if k == place { bits } else { found }, k + 1));
    found
}

fn from_fn<A: Element>(bits: impl Fn(usize) -> u64) -> A {
    let mut places = 0..;
    A::__assemble(&mut || places.next().map_or(0, &bits))
}

/// The `B` that starts with the scalars of an `A`, and goes on with zeros. So a plain value becomes an
/// estimate that has converged with no error.
pub(super) fn padded<A: Element, B: Element>(start: A) -> B {
    from_fn(|k| bits_at(&start, k))
}

pub(super) struct padded {}

impl padded {
    pub(super) fn __staged<A: Element, B: Element>(
        _: (Sym<B>, (Sym<A>,)),
        arguments: &[Raw],
    ) -> Raw {
        elements::padded(arguments, &A::__layout(), &B::__layout())
    }
}

/// One of the scalars of an element that has only `T`s.
pub(super) fn float_at<A: Element, T: Real>(floats: A, place: usize) -> T {
    from_fn(|_| bits_at(&floats, place))
}

pub(super) struct float_at {}

impl float_at {
    pub(super) fn __staged<A: Element, T>(_: (T, (Sym<A>, Sym<usize>)), arguments: &[Raw]) -> Raw {
        elements::scalar_at(arguments, &A::__layout())
    }
}

/// Such an element, with one of them replaced.
pub(super) fn with_float_at<A: Element, T: Real>(floats: A, place: usize, new: T) -> A {
    from_fn(|k| if k == place { bits_at(&new, 0) } else { bits_at(&floats, k) })
}

pub(super) struct with_float_at {}

impl with_float_at {
    pub(super) fn __staged<A: Element, Inputs>(_: (Sym<A>, Inputs), arguments: &[Raw]) -> Raw {
        elements::with_scalar_at(arguments, &A::__layout())
    }
}
