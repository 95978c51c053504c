//! The steps of the special functions that a kernel takes differently from the host.

use crate::trace::library::functions;
use crate::trace::staged::{Raw, Sym};
use crate::{Real, device};

/// `value`. A gradient takes it for a smooth function of `argument()` alone, whose derivative is `slope()`, and
/// never looks at how it was computed. Nothing else calls the two closures. A higher derivative does look at how
/// the slope is computed, so each piece of that must be smooth up to its ends.
#[inline(always)]
pub(crate) fn with_slope<T: Real>(
    value: T,
    _argument: impl Fn() -> T,
    _slope: impl Fn() -> T,
) -> T {
    value
}

/// `x.abs()`, but not flat at zero, so that a smooth function which is made from it keeps its derivatives there.
#[device]
#[inline(always)]
pub(crate) fn magnitude<T: Real>(x: T) -> T {
    with_slope(x.abs(), || x, || T::ONE.copysign(x))
}

/// `a * b + c`, which a kernel fuses even where the sum could cancel. On the host, `mul_add` may be a slow call.
#[inline(always)]
pub(crate) fn multiply_add<T: Real>(a: T, b: T, c: T) -> T {
    a * b + c
}

/// Defines the companions that `#[device]` would give them.
macro_rules! companions {
    ($($name:ident),*) => {$(
        #[allow(non_camel_case_types, reason = "one `use` imports the function and its staged function")]
        pub(crate) struct $name {}

        impl $name {
            pub(crate) fn __staged<T, Arguments>(_: (Sym<T>, Arguments), arguments: &[Raw]) -> Raw {
                functions::$name(arguments)
            }
        }
    )*};
}

companions!(with_slope, multiply_add);
