//! The trait of the two float types.

use std::fmt::{Debug, Display};
use std::iter::{Product, Sum};
use std::ops::Mul;

use num_traits::{Float, NumAssign};

use crate::trace::library::{Family, Floats, Number};
use crate::{Element, Vec2, Vec3, Vec4};

macro_rules! real {
    (limits: $($limit:ident),*; constants: $($constant:ident $doc:literal),*;) => {
        /// `f32` or `f64`, for a kernel or a helper that serves both. No other type can implement it.
        ///
        /// It has the operators and the methods of a float, most by way of [`Float`]. A literal is
        /// written `T::of(0.5)`.
        ///
        /// ```
        /// use tilefuse::prelude::*;
        ///
        /// #[device]
        /// fn gaussian<T: Real>(x: T) -> T {
        ///     (T::of(-0.5) * x * x).exp() / T::TAU.sqrt()
        /// }
        ///
        /// assert!((f64::from(gaussian(1.0_f32)) - gaussian(1.0_f64)).abs() < 1e-7);
        /// ```
        pub trait Real:
            Element + Number + Family<Methods = Floats>
            + Float + NumAssign + Default + Debug + Display
            + Sum + for<'a> Sum<&'a Self> + Product + for<'a> Product<&'a Self>
            + Mul<Vec2<Self>, Output = Vec2<Self>>
            + Mul<Vec3<Self>, Output = Vec3<Self>>
            + Mul<Vec4<Self>, Output = Vec4<Self>>
        {
            /// 0.
            const ZERO: Self;
            /// 1.
            const ONE: Self;
            $(
                #[doc = concat!("As [`f64::", stringify!($limit), "`].")]
                const $limit: Self;
            )*
            $(
                #[doc = $doc]
                const $constant: Self;
            )*

            /// `value`, rounded to this type.
            fn of(value: f64) -> Self;

            /// The same number as an `f64`, from which `as` reaches any other type.
            fn as_f64(self) -> f64;

            real!(@methods ;);
        }

        real!(@impl f32: $($limit)*; $($constant)*);
        real!(@impl f64: $($limit)*; $($constant)*);
    };
    (@impl $float:ident: $($limit:ident)*; $($constant:ident)*) => {
        impl Real for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            $(const $limit: Self = $float::$limit;)*
            $(const $constant: Self = std::$float::consts::$constant;)*

            #[inline]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline]
            fn as_f64(self) -> f64 {
                self.into()
            }

            real!(@methods $float);
        }
    };
    // The methods of std's floats that `Float` lacks.
    (@methods $float:tt) => {
        real!(@method $float round_ties_even() -> Self);
        real!(@method $float rem_euclid(divisor: Self) -> Self);
        real!(@method $float div_euclid(divisor: Self) -> Self);
        real!(@method $float midpoint(other: Self) -> Self);
        real!(@method $float next_up() -> Self);
        real!(@method $float next_down() -> Self);
    };
    (@method ; $name:ident($($argument:ident: $type:ty)?) -> $output:ty) => {
        #[doc = concat!("As [`f64::", stringify!($name), "`].")]
        fn $name(self $(, $argument: $type)?) -> $output;
    };
    (@method $float:ident $name:ident($($argument:ident: $type:ty)?) -> $output:ty) => {
        #[inline]
        fn $name(self $(, $argument: $type)?) -> $output {
            $float::$name(self $(, $argument)?)
        }
    };
}

real! {
    limits: EPSILON, MIN, MIN_POSITIVE, MAX, INFINITY, NEG_INFINITY, NAN;
    constants: PI "π.", TAU "2π.", FRAC_PI_2 "π/2.", FRAC_PI_4 "π/4.", FRAC_1_PI "1/π.",
        FRAC_2_SQRT_PI "2/√π.", SQRT_2 "√2.", FRAC_1_SQRT_2 "1/√2.", E "Euler's number.",
        LN_2 "ln 2.", LN_10 "ln 10.";
}
