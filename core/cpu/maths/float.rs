//! What the maths functions need of `f32` and `f64`, so that each is written once.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::coefficients::Coefficients;
use crate::cpu::rows::Lane;
use crate::ir::Math;

pub(super) trait Float:
    Lane
    + Coefficients
    + PartialOrd
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    const MIN_POSITIVE: Self;
    const INFINITY: Self;
    /// Added to a number of at most half its size, this leaves the nearest integer in the low bits.
    const SHIFT: Self;

    fn of(value: f64) -> Self;
    /// The first for `f32`, and the second for `f64`.
    fn either(single: f32, double: f64) -> Self;
    fn host(function: Math, x: Self, y: Self) -> Self;
    fn mul_add(self, a: Self, b: Self) -> Self;
    fn sqrt(self) -> Self;
    fn abs(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn is_nan(self) -> bool;
    fn is_sign_negative(self) -> bool;
    fn has_bit(self, bit: u32) -> bool;

    /// `2^self` for a whole number. It is 0 or infinity one step outside the normal range.
    fn power_of_two(self) -> Self;

    /// `(m, e)` with `self = m * 2^e` and `m` from `sqrt(1/2)` to `sqrt(2)`, for a positive normal.
    fn decompose(self) -> (Self, Self);

    /// The integer nearest to `self * factor`.
    #[inline(always)]
    fn nearest_multiple(self, factor: Self) -> Self {
        self.mul_add(factor, Self::SHIFT) - Self::SHIFT
    }

    /// Keeps a NaN.
    #[inline(always)]
    fn at_most(self, limit: Self) -> Self {
        if limit < self { limit } else { self }
    }

    /// Keeps a NaN.
    #[inline(always)]
    fn at_least(self, limit: Self) -> Self {
        if limit > self { limit } else { self }
    }

    /// A polynomial, lowest power first. The even and odd terms are two chains, to halve the latency.
    #[inline(always)]
    fn polynomial(self, coefficients: &[Self]) -> Self {
        let (square, last) = (self * self, coefficients.len() - 1);
        let (mut ahead, mut behind) = (coefficients[last], coefficients[last - 1]);
        for power in (0..last - 1).rev() {
            (ahead, behind) = (behind, ahead.mul_add(square, coefficients[power]));
        }
        ahead.mul_add(self, behind)
    }
}

macro_rules! floats {
    ($($float:ident: $host:ident, $which:tt;)*) => {$(
        impl Float for $float {
            const MIN_POSITIVE: Self = $float::MIN_POSITIVE;
            const INFINITY: Self = $float::INFINITY;
            const SHIFT: Self = 1.5 / $float::EPSILON;

            #[inline(always)]
            fn of(value: f64) -> Self { value as Self }
            #[inline(always)]
            fn either(single: f32, double: f64) -> Self { (single, double).$which }
            fn host(function: Math, x: Self, y: Self) -> Self { function.$host(x, y) }
            #[inline(always)]
            fn mul_add(self, a: Self, b: Self) -> Self { self.mul_add(a, b) }
            #[inline(always)]
            fn sqrt(self) -> Self { self.sqrt() }
            #[inline(always)]
            fn abs(self) -> Self { self.abs() }
            #[inline(always)]
            fn copysign(self, sign: Self) -> Self { self.copysign(sign) }
            #[inline(always)]
            fn is_nan(self) -> bool { self.is_nan() }
            #[inline(always)]
            fn is_sign_negative(self) -> bool { self.is_sign_negative() }
            #[inline(always)]
            fn has_bit(self, bit: u32) -> bool { self.to_bits() & 1 << bit != 0 }

            #[inline(always)]
            fn power_of_two(self) -> Self {
                let biased = self + (Self::SHIFT + (Self::MAX_EXP - 1) as Self);
                Self::from_bits(biased.to_bits() << (Self::MANTISSA_DIGITS - 1))
            }

            #[inline(always)]
            fn decompose(self) -> (Self, Self) {
                let (width, least) = (Self::MANTISSA_DIGITS - 1, std::$float::consts::FRAC_1_SQRT_2);
                let lifted = self.to_bits().wrapping_add(Self::to_bits(1.0) - least.to_bits());
                let mantissa = Self::from_bits((lifted & ((1 << width) - 1)) + least.to_bits());
                let shifted = Self::from_bits(Self::SHIFT.to_bits() | lifted >> width);
                (mantissa, shifted - (Self::SHIFT + (Self::MAX_EXP - 1) as Self))
            }
        }
    )*};
}

floats! {
    f32: host_f32, 0;
    f64: host_f64, 1;
}
