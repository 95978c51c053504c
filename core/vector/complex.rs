//! Vectors of complex numbers. What they share with real ones is written once, for [`RealOrComplex`].

use std::ops::{Mul, Neg};

use num_complex::Complex;
use num_traits::Num;

use super::{Vec2, Vec3, Vec4};
use crate::trace::library::Component;
use crate::{Element, Real, device};

/// A float, or a complex number of floats.
#[diagnostic::on_unimplemented(message = "`{Self}` is neither a float nor a `Complex` of floats")]
pub trait RealOrComplex: Element + Component + Num + Neg<Output = Self> {
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
}

impl<T: Real> RealOrComplex for T {
    const ZERO: Self = <T as Real>::ZERO;
    const ONE: Self = <T as Real>::ONE;
}

impl<T: Real> RealOrComplex for Complex<T> {
    const ZERO: Self = Self::new(T::ZERO, T::ZERO);
    const ONE: Self = Self::new(T::ONE, T::ZERO);
}

macro_rules! complex_vectors {
    ($($name:ident),*) => {$(
        #[device]
        impl<T: Real> $name<Complex<T>> {
            /// The vector times a real number.
            // As an operator, this would keep rustc from inferring the type of `Vec3::X * 2.0_f32`.
            #[inline]
            pub fn scale(self, factor: T) -> Self {
                self.map(|z| z * factor)
            }

            /// The vector divided by a real number.
            #[inline]
            pub fn unscale(self, divisor: T) -> Self {
                self.map(|z| z / divisor)
            }

            /// The conjugate of each component. `a.conj().dot(b)` is the Hermitian product.
            #[inline]
            pub fn conj(self) -> Self {
                self.map(|z| z.conj())
            }

            /// The real parts.
            #[inline]
            pub fn re(self) -> $name<T> {
                self.map(|z| z.re)
            }

            /// The imaginary parts.
            #[inline]
            pub fn im(self) -> $name<T> {
                self.map(|z| z.im)
            }

            /// The sum of the squares of the components' moduli.
            #[inline]
            pub fn norm_sqr(self) -> T {
                self.map(|z| z.norm_sqr()).element_sum()
            }

            /// The Euclidean length.
            #[inline]
            pub fn norm(self) -> T {
                self.norm_sqr().sqrt()
            }
        }

        impl<T: Real> Mul<Complex<T>> for $name<T> {
            type Output = $name<Complex<T>>;

            #[inline]
            fn mul(self, factor: Complex<T>) -> Self::Output {
                self.map(|part| factor * part)
            }
        }

        impl<T: Real> Mul<$name<T>> for Complex<T> {
            type Output = $name<Self>;

            #[inline]
            fn mul(self, vector: $name<T>) -> $name<Self> {
                vector * self
            }
        }
    )*};
}

complex_vectors!(Vec2, Vec3, Vec4);
