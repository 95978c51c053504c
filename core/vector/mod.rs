//! Small vectors. Their methods are written in the kernel language, and named as in glam.

mod complex;
mod matrix;
mod operators;

use self::complex::RealOrComplex;
pub use self::matrix::{Mat2, Mat3};
use crate::{Element, Real, device};

macro_rules! vector {
    (
        $(#[$doc:meta])*
        $name:ident[$len:literal] { $first:ident $(, $other:ident)* }
        $($unit:ident = [$($part:ident),*];)*
    ) => {
        vector!(@all $(#[$doc])* $name[$len] { $first $(, $other)* });

        #[device]
        impl<T: RealOrComplex> $name<T> {
            /// Every component 0.
            pub const ZERO: Self = Self::splat(T::ZERO);
            /// Every component 1.
            pub const ONE: Self = Self::splat(T::ONE);
            $(
                #[doc = concat!("The unit vector along the ", stringify!($unit), " axis.")]
                pub const $unit: Self = Self::new($(T::$part),*);
            )*

            /// The dot product. It conjugates neither side.
            #[inline]
            pub fn dot(self, other: Self) -> T {
                (self * other).element_sum()
            }

            /// The sum of the components.
            #[inline]
            pub fn element_sum(self) -> T {
                self.$first $(+ self.$other)*
            }

            /// The product of the components.
            #[inline]
            pub fn element_product(self) -> T {
                self.$first $(* self.$other)*
            }
        }

        #[device]
        impl<T: Real> $name<T> {
            /// The square of the length.
            #[inline]
            pub fn length_squared(self) -> T {
                self.dot(self)
            }

            /// The Euclidean length.
            #[inline]
            pub fn length(self) -> T {
                self.dot(self).sqrt()
            }

            /// `1 / length`.
            #[inline]
            pub fn length_recip(self) -> T {
                self.length().recip()
            }

            /// The square of the distance to `other`.
            #[inline]
            pub fn distance_squared(self, other: Self) -> T {
                (self - other).length_squared()
            }

            /// The Euclidean distance to `other`.
            #[inline]
            pub fn distance(self, other: Self) -> T {
                (self - other).length()
            }

            /// The vector of length 1 in the same direction. It is NaN for a vector of length 0.
            #[inline]
            pub fn normalize(self) -> Self {
                self * self.length_recip()
            }

            /// As [`Self::normalize`], but zero where there is no direction.
            #[inline]
            pub fn normalize_or_zero(self) -> Self {
                let scale = self.length_recip();
                if scale.is_finite() && scale > T::ZERO { self * scale } else { Self::ZERO }
            }

            /// The point a fraction `t` of the way to `other`.
            #[inline]
            pub fn lerp(self, other: Self, t: T) -> Self {
                self * (T::ONE - t) + other * t
            }

            /// Each component, brought between those of `min` and `max`.
            #[inline]
            pub fn clamp(self, min: Self, max: Self) -> Self {
                self.max(min).min(max)
            }

            /// The least component.
            #[inline]
            pub fn min_element(self) -> T {
                self.$first $(.min(self.$other))*
            }

            /// The greatest component.
            #[inline]
            pub fn max_element(self) -> T {
                self.$first $(.max(self.$other))*
            }

            /// Whether every component is finite.
            #[inline]
            pub fn is_finite(self) -> bool {
                self.$first.is_finite() $(& self.$other.is_finite())*
            }

            /// Whether some component is NaN.
            #[inline]
            pub fn is_nan(self) -> bool {
                self.$first.is_nan() $(| self.$other.is_nan())*
            }
        }
    };
    (@all $(#[$doc:meta])* $name:ident[$len:literal] { $($axis:ident),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Element)]
        #[repr(C)]
        pub struct $name<T = f32> {
            $(
                #[doc = concat!("The ", stringify!($axis), " component.")]
                #[__component]
                pub $axis: T,
            )*
        }

        #[device]
        impl<T: Copy> $name<T> {
            /// A vector of these components.
            #[inline]
            pub const fn new($($axis: T),*) -> Self {
                Self { $($axis),* }
            }

            /// A vector whose components are all `value`.
            #[inline]
            pub const fn splat(value: T) -> Self {
                Self { $($axis: value),* }
            }

            /// A vector of the items of an array.
            #[inline]
            pub const fn from_array([$($axis),*]: [T; $len]) -> Self {
                Self { $($axis),* }
            }

            /// The components, in order.
            #[inline]
            pub const fn to_array(self) -> [T; $len] {
                [$(self.$axis),*]
            }

            /// The vector of `change` of each component, such as `v.map(f64::from)`.
            #[inline]
            pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> $name<U> {
                $name { $($axis: change(self.$axis)),* }
            }
        }

        #[device]
        impl<T: Real> $name<T> {
            /// The lesser of each pair of components.
            #[inline]
            pub fn min(self, other: Self) -> Self {
                Self { $($axis: self.$axis.min(other.$axis)),* }
            }

            /// The greater of each pair of components.
            #[inline]
            pub fn max(self, other: Self) -> Self {
                Self { $($axis: self.$axis.max(other.$axis)),* }
            }
        }

        #[device]
        impl<T: Copy> From<[T; $len]> for $name<T> {
            #[inline]
            fn from(array: [T; $len]) -> Self {
                Self::from_array(array)
            }
        }

        #[device]
        impl<T: Copy> From<$name<T>> for [T; $len] {
            #[inline]
            fn from(vector: $name<T>) -> Self {
                vector.to_array()
            }
        }

        vector!(@each $name: abs, floor, ceil, round, recip, signum);
        operators::operators!($name { $($axis),* });
    };
    (@each $name:ident: $($method:ident),*) => {
        #[device]
        impl<T: Real> $name<T> {
            $(
                #[doc = concat!("[`f64::", stringify!($method), "`] of each component.")]
                #[inline]
                pub fn $method(self) -> Self {
                    self.map(T::$method)
                }
            )*
        }
    };
}

vector! {
    /// A vector of two components. See [`Vec3`].
    Vec2[2] { x, y }
    X = [ONE, ZERO];
    Y = [ZERO, ONE];
}

vector! {
    /// A vector of three components, for kernels and for the host.
    ///
    /// The operators `+ - * / %` work component by component, and a scalar may stand on either side.
    /// Where only literals tell the type, put the scalar on the right, or rustc takes both for `f64`.
    ///
    /// ```
    /// use tilefuse::prelude::*;
    ///
    /// let v: Vec3 = Vec3::new(1.0, 2.0, 2.0) * 2.0;
    /// assert_eq!(v.length(), 6.0);
    /// assert_eq!(Vec3::<f64>::X.cross(Vec3::Y), Vec3::Z);
    /// ```
    ///
    /// The components may be [`Complex`](crate::Complex). A real vector times a complex number is such a
    /// vector, and [`scale`](Self::scale) multiplies one by a real number.
    ///
    /// ```
    /// use tilefuse::prelude::*;
    ///
    /// let field = Vec3::new(3.0, 0.0, 4.0) * Complex::<f64>::i();
    /// assert_eq!((field.dot(field).re, field.conj().dot(field).re), (-25.0, 25.0));
    /// assert_eq!((field.norm(), field.norm_sqr()), (5.0, 25.0));
    /// assert_eq!(field.scale(2.0).im(), Vec3::new(6.0, 0.0, 8.0));
    /// assert_eq!((Complex::<f64>::i() * field).unscale(-1.0).re(), field.im());
    /// ```
    Vec3[3] { x, y, z }
    X = [ONE, ZERO, ZERO];
    Y = [ZERO, ONE, ZERO];
    Z = [ZERO, ZERO, ONE];
}

vector! {
    /// A vector of four components. See [`Vec3`].
    Vec4[4] { x, y, z, w }
    X = [ONE, ZERO, ZERO, ZERO];
    Y = [ZERO, ONE, ZERO, ZERO];
    Z = [ZERO, ZERO, ONE, ZERO];
    W = [ZERO, ZERO, ZERO, ONE];
}

#[device]
impl<T: RealOrComplex> Vec2<T> {
    /// The vector turned a quarter turn anticlockwise.
    #[inline]
    pub fn perp(self) -> Self {
        Self::new(-self.y, self.x)
    }

    /// The cross product in the plane.
    #[inline]
    pub fn perp_dot(self, other: Self) -> T {
        self.x * other.y - self.y * other.x
    }

    /// The vector with a third component.
    #[inline]
    pub fn extend(self, z: T) -> Vec3<T> {
        Vec3::new(self.x, self.y, z)
    }
}

#[device]
impl<T: RealOrComplex> Vec3<T> {
    /// The cross product.
    #[inline]
    pub fn cross(self, other: Self) -> Self {
        Self::new(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )
    }

    /// The vector with a fourth component.
    #[inline]
    pub fn extend(self, w: T) -> Vec4<T> {
        Vec4::new(self.x, self.y, self.z, w)
    }

    /// The vector without `z`.
    #[inline]
    pub fn truncate(self) -> Vec2<T> {
        Vec2::new(self.x, self.y)
    }
}

#[device]
impl<T: RealOrComplex> Vec4<T> {
    /// The vector without `w`.
    #[inline]
    pub fn truncate(self) -> Vec3<T> {
        Vec3::new(self.x, self.y, self.z)
    }
}
