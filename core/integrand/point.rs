//! The types that an integrand's variable can have.

use crate::{Element, Real, Vec2, Vec3, Vec4};

/// What an integrand's first parameter can be: a float, or an array or a vector of them.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "an integrand cannot be integrated over a `{Self}`",
    note = "its first parameter must be `f32`, `f64`, a `T: Real`, or an array or a vector of them"
)]
pub trait Point: Element + Sealed {
    /// The type of a position along one axis.
    type Coordinate: Real;
}

pub trait Sealed {}

macro_rules! points {
    ($([$($generics:tt)*] $point:ty),*) => {$(
        impl<T: Real, $($generics)*> Sealed for $point {}

        #[diagnostic::do_not_recommend]
        impl<T: Real, $($generics)*> Point for $point {
            type Coordinate = T;
        }
    )*};
}

points!([] T, [const D: usize] [T; D], [] Vec2<T>, [] Vec3<T>, [] Vec4<T>);
