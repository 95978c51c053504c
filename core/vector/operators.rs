//! The operators of the vectors on the host. The tracer knows their staged functions, component by component.

macro_rules! operators {
    ($name:ident $axes:tt) => {
        // No vector is `Zero`. So in `Vec3::ZERO + v`, rustc cannot take `v` for the scalar of a vector of vectors.
        operators::operators!(@binary $name $axes Add add AddAssign add_assign num_traits::Zero);
        operators::operators!(@binary $name $axes Sub sub SubAssign sub_assign num_traits::Zero);
        operators::operators!(@binary $name $axes Mul mul MulAssign mul_assign);
        operators::operators!(@binary $name $axes Div div DivAssign div_assign);
        operators::operators!(@binary $name $axes Rem rem RemAssign rem_assign);
        operators::operators!(@others $name $axes);
    };
    (@binary $name:ident $axes:tt $op:ident $method:ident $assign:ident $assign_method:ident $($scalar:path)?) => {
        operators::operators!(@right $name $axes $op $method $assign $assign_method
            [$name<T>: |other| other]
            [&$name<T>: |other| *other]
            [T: |other| $name::splat(other) $(, $scalar)?]
            [&T: |other| $name::splat(*other) $(, $scalar)?]
        );
        operators::operators!(@left $name $op $method f32 f64 i32 i64 u32 u64 usize);

        impl<T: Real> std::ops::$op<$name<Self>> for num_complex::Complex<T> {
            type Output = $name<Self>;

            #[inline]
            fn $method(self, other: $name<Self>) -> $name<Self> {
                std::ops::$op::$method($name::splat(self), other)
            }
        }
    };
    (@right $name:ident $axes:tt $op:ident $method:ident $assign:ident $assign_method:ident
        $([$right:ty: |$other:ident| $vector:expr $(, $bound:path)?])*
    ) => {$(
        impl<T: Copy + std::ops::$op<Output = T> $(+ $bound)?> std::ops::$op<$right> for $name<T> {
            type Output = Self;

            #[inline]
            fn $method(self, $other: $right) -> Self {
                let other = $vector;
                operators::operators!(@zip self, other, $method, $axes)
            }
        }

        impl<T: Copy + std::ops::$op<Output = T> $(+ $bound)?> std::ops::$op<$right> for &$name<T> {
            type Output = $name<T>;

            #[inline]
            fn $method(self, other: $right) -> $name<T> {
                std::ops::$op::$method(*self, other)
            }
        }

        impl<T: Copy + std::ops::$op<Output = T> $(+ $bound)?> std::ops::$assign<$right> for $name<T> {
            #[inline]
            fn $assign_method(&mut self, other: $right) {
                *self = std::ops::$op::$method(*self, other);
            }
        }
    )*};
    (@zip $a:expr, $b:expr, $method:ident, { $($axis:ident),* }) => {
        Self { $($axis: $a.$axis.$method($b.$axis)),* }
    };
    (@left $name:ident $op:ident $method:ident $($scalar:ident)*) => {$(
        impl std::ops::$op<$name<$scalar>> for $scalar {
            type Output = $name<$scalar>;

            #[inline]
            fn $method(self, other: $name<$scalar>) -> $name<$scalar> {
                std::ops::$op::$method($name::splat(self), other)
            }
        }
    )*};
    (@others $name:ident { $($axis:ident),* }) => {
        impl<T: std::ops::Neg<Output = T>> std::ops::Neg for $name<T> {
            type Output = Self;

            #[inline]
            fn neg(self) -> Self {
                Self { $($axis: -self.$axis),* }
            }
        }

        impl<T: Copy + std::ops::Neg<Output = T>> std::ops::Neg for &$name<T> {
            type Output = $name<T>;

            #[inline]
            fn neg(self) -> $name<T> {
                -*self
            }
        }

        impl<T> std::ops::Index<usize> for $name<T> {
            type Output = T;

            #[inline]
            fn index(&self, index: usize) -> &T {
                [$(&self.$axis),*][index]
            }
        }

        impl<T> std::ops::IndexMut<usize> for $name<T> {
            #[inline]
            fn index_mut(&mut self, index: usize) -> &mut T {
                &mut *[$(&mut self.$axis),*][index]
            }
        }

        impl<T: Copy + num_traits::Zero> std::iter::Sum for $name<T> {
            fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
                items.fold(Self::splat(T::zero()), |total, item| total + item)
            }
        }

        impl<'a, T: Copy + num_traits::Zero> std::iter::Sum<&'a Self> for $name<T> {
            fn sum<I: Iterator<Item = &'a Self>>(items: I) -> Self {
                items.copied().sum()
            }
        }
    };
}

pub(super) use operators;
