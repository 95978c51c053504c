//! The special functions that are single operations of the IR. They are not methods, because std has reserved
//! these names on its floats.

use crate::Real;
use crate::ir::{Math, Scalar};
use crate::trace::staged::{Raw, Sym, math};

fn on_host<T: Real>(function: Math, x: T) -> T {
    T::of(match T::__SCALAR {
        Scalar::F32 => function.host_f32(x.as_f64() as f32, 0.0).into(),
        _ => function.host_f64(x.as_f64(), 0.0),
    })
}

/// Defines a function, and the companion that `#[device]` would give it.
macro_rules! special {
    ($($(#[$doc:meta])* $name:ident: $function:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name<T: Real>(x: T) -> T {
            on_host(Math::$function, x)
        }

        #[doc(hidden)]
        #[allow(non_camel_case_types, reason = "one `use` imports the function and its staged function")]
        pub struct $name {}

        impl $name {
            #[doc(hidden)]
            pub fn __staged<T: Real>(_: (Sym<T>, (Sym<T>,)), arguments: &[Raw]) -> Raw {
                math(Math::$function, arguments[0])
            }
        }
    )*};
}

special! {
    /// The error function, in a kernel or on the host.
    ///
    /// ```
    /// assert!((tilefuse::erf(1.0_f64) - 0.842_700_792_949_715).abs() < 1e-15);
    /// ```
    erf: Erf;

    /// `1 - erf(x)`, which stays accurate where `erf(x)` is close to 1.
    ///
    /// ```
    /// assert!((tilefuse::erfc(10.0_f64) / 2.088_487_583_762_545e-45 - 1.0).abs() < 1e-14);
    /// ```
    erfc: Erfc;

    /// The natural logarithm of the magnitude of the gamma function.
    ///
    /// ```
    /// assert!((tilefuse::ln_gamma(5.0_f64) - 24.0_f64.ln()).abs() < 1e-14);
    /// ```
    ln_gamma: LnGamma;
}
