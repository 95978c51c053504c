//! Small square matrices. Like the vectors, they are written in the kernel language, and named as in glam.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use super::{Vec2, Vec3};
use crate::special::with_slope;
use crate::{Element, Real, device};

/// The power of two that brings a `size` to between 1 and 2, as far as the range allows. A product with it is exact.
#[device]
#[inline]
fn normaliser<T: Real>(size: T) -> T {
    let exponent = size.max(T::MIN_POSITIVE).min(T::MIN_POSITIVE.recip()).as_f64().to_bits() >> 52;
    with_slope(T::of(f64::from_bits((2046 - exponent) << 52)), || size, || T::ZERO)
}

macro_rules! matrix {
    (
        $(#[$doc:meta])*
        $name:ident of $vector:ident { $first:ident $x:ident $unit_x:ident $(, $other:ident $y:ident $unit_y:ident)* }
    ) => {
        matrix!(@all $(#[$doc])* $name of $vector { $first $x $unit_x $(, $other $y $unit_y)* });

        #[device]
        impl<T: Real> Mul<$vector<T>> for $name<T> {
            type Output = $vector<T>;

            #[inline]
            fn mul(self, vector: $vector<T>) -> $vector<T> {
                self.$first * vector.$x $(+ self.$other * vector.$y)*
            }
        }
    };
    (@all $(#[$doc:meta])* $name:ident of $vector:ident { $($column:ident $part:ident $unit:ident),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Element)]
        #[repr(C)]
        pub struct $name<T = f32> {
            $(
                #[doc = concat!("The column that multiplies a vector's ", stringify!($part), ".")]
                pub $column: $vector<T>,
            )*
        }

        #[device]
        impl<T: Real> $name<T> {
            /// Every entry 0.
            pub const ZERO: Self = Self { $($column: $vector::ZERO),* };
            /// 1 on the diagonal, and 0 elsewhere.
            pub const IDENTITY: Self = Self { $($column: $vector::$unit),* };

            /// The matrix of these columns.
            #[inline]
            pub const fn from_cols($($column: $vector<T>),*) -> Self {
                Self { $($column),* }
            }

            /// The matrix with this diagonal, and 0 elsewhere.
            #[inline]
            pub fn from_diagonal(diagonal: $vector<T>) -> Self {
                let mut matrix = Self::ZERO;
                $(matrix.$column.$part = diagonal.$part;)*
                matrix
            }

            /// The outer product of a column and a row.
            #[inline]
            pub fn outer(column: $vector<T>, row: $vector<T>) -> Self {
                Self { $($column: column * row.$part),* }
            }

            /// The entries of the diagonal.
            #[inline]
            pub fn diagonal(self) -> $vector<T> {
                $vector::new($(self.$column.$part),*)
            }

            /// The sum of the diagonal.
            #[inline]
            pub fn trace(self) -> T {
                self.diagonal().element_sum()
            }

            /// The inverse. It is not finite where the determinant's terms cancel to 0.
            #[inline]
            pub fn inverse(self) -> Self {
                // With rows and columns of about size 1, the determinant stays in range whatever the entries' units.
                let columns = $vector::new($(normaliser(self.$column.abs().max_element())),*);
                let scaled = Self { $($column: self.$column * columns.$part),* };
                let turned = scaled.transpose();
                let rows = $vector::new($(normaliser(turned.$column.abs().max_element())),*);
                let scaled = Self { $($column: scaled.$column * rows),* };
                let inverse = scaled.cofactors().transpose() / scaled.determinant();
                Self { $($column: inverse.$column * rows.$part * columns),* }
            }
        }

        #[device]
        impl<T: Real> Sum for $name<T> {
            fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
                items.fold(Self::ZERO, |total, item| total + item)
            }
        }

        #[device]
        impl<T: Real> Neg for $name<T> {
            type Output = Self;

            #[inline]
            fn neg(self) -> Self {
                Self { $($column: -self.$column),* }
            }
        }

        matrix!(@operator $name Add::add, AddAssign::add_assign, Self: |a, b| Self { $($column: a.$column + b.$column),* });
        matrix!(@operator $name Sub::sub, SubAssign::sub_assign, Self: |a, b| Self { $($column: a.$column - b.$column),* });
        matrix!(@operator $name Mul::mul, MulAssign::mul_assign, Self: |a, b| Self { $($column: a * b.$column),* });
        matrix!(@operator $name Mul::mul, MulAssign::mul_assign, T: |a, b| Self { $($column: a.$column * b),* });
        matrix!(@operator $name Div::div, DivAssign::div_assign, T: |a, b| Self { $($column: a.$column / b),* });
    };
    (@operator $name:ident $trait:ident::$method:ident, $assigning:ident::$assign:ident, $other:ty: |$a:ident, $b:ident| $result:expr) => {
        #[device]
        impl<T: Real> $trait<$other> for $name<T> {
            type Output = Self;

            #[inline]
            fn $method(self, $b: $other) -> Self {
                let $a = self;
                $result
            }
        }

        #[device]
        impl<T: Real> $assigning<$other> for $name<T> {
            #[inline]
            fn $assign(&mut self, $b: $other) {
                let $a = *self;
                *self = $result;
            }
        }
    };
}

matrix! {
    /// A 2 x 2 matrix. See [`Mat3`].
    Mat2 of Vec2 { x_axis x X, y_axis y Y }
}

matrix! {
    /// A 3 x 3 matrix, for kernels and for the host. It is stored by columns.
    ///
    /// `*` is the matrix product with a matrix or a vector. A scalar stands on the right.
    ///
    /// ```
    /// use tilefuse::prelude::*;
    ///
    /// let shear = Mat3::IDENTITY + Mat3::outer(Vec3::X, Vec3::Y) * 2.0;
    /// assert_eq!(shear * Vec3::Y, Vec3::new(2.0, 1.0, 0.0));
    /// assert_eq!(shear.inverse() * shear, Mat3::IDENTITY);
    /// ```
    Mat3 of Vec3 { x_axis x X, y_axis y Y, z_axis z Z }
}

#[device]
impl<T: Real> Mat2<T> {
    /// The matrix whose columns are this one's rows.
    #[inline]
    pub fn transpose(self) -> Self {
        let (x, y) = (self.x_axis, self.y_axis);
        Self::from_cols(Vec2::new(x.x, y.x), Vec2::new(x.y, y.y))
    }

    /// The determinant.
    #[inline]
    pub fn determinant(self) -> T {
        self.x_axis.perp_dot(self.y_axis)
    }

    #[inline]
    fn cofactors(self) -> Self {
        Self::from_cols(-self.y_axis.perp(), self.x_axis.perp())
    }
}

#[device]
impl<T: Real> Mat3<T> {
    /// The matrix whose columns are this one's rows.
    #[inline]
    pub fn transpose(self) -> Self {
        let (x, y, z) = (self.x_axis, self.y_axis, self.z_axis);
        Self::from_cols(
            Vec3::new(x.x, y.x, z.x),
            Vec3::new(x.y, y.y, z.y),
            Vec3::new(x.z, y.z, z.z),
        )
    }

    /// The determinant.
    #[inline]
    pub fn determinant(self) -> T {
        self.x_axis.dot(self.y_axis.cross(self.z_axis))
    }

    #[inline]
    fn cofactors(self) -> Self {
        let (x, y, z) = (self.x_axis, self.y_axis, self.z_axis);
        Self::from_cols(y.cross(z), z.cross(x), x.cross(y))
    }
}
