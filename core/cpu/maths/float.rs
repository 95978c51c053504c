//! What the maths functions need of `f32` and `f64`, so that each is written once.

use super::coefficients::Coefficients;
use crate::cpu::rows::Lane;
use crate::ir::Math;

pub(super) trait Float: num_traits::Float + Lane + Coefficients {
    /// Added to a number of at most half its size, this leaves the nearest integer in the low bits.
    const SHIFT: Self;
    /// The same, with the bias of two exponents.
    const SPLIT_SHIFT: Self;

    fn of(value: f64) -> Self;
    /// The first for `f32`, and the second for `f64`.
    fn either(single: f32, double: f64) -> Self;
    fn host(function: Math, x: Self, y: Self) -> Self;
    fn has_bit(self, bit: u32) -> bool;

    /// `2^self` for a whole number. It is 0 or infinity one step outside the normal range.
    fn power_of_two(self) -> Self;

    /// Two floats whose product is `2^n`, from `n + SPLIT_SHIFT`. They are normal while half of `n`
    /// is a normal exponent. For a NaN they are anything.
    fn split_power(self) -> [Self; 2];

    /// `-self` if that bit of `count` is set.
    fn negated_by(self, count: Self, bit: u32) -> Self;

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

    /// The same in one chain, for where two polynomials run side by side.
    #[inline(always)]
    fn horner(self, coefficients: &[Self]) -> Self {
        let last = coefficients.len() - 1;
        let mut sum = coefficients[last];
        for power in (0..last).rev() {
            sum = sum.mul_add(self, coefficients[power]);
        }
        sum
    }
}

macro_rules! floats {
    ($($float:ident: $host:ident, $which:tt;)*) => {$(
        impl Float for $float {
            const SHIFT: Self = 1.5 / $float::EPSILON;
            const SPLIT_SHIFT: Self = Self::SHIFT + (2 * (Self::MAX_EXP - 1)) as Self;

            #[inline(always)]
            fn of(value: f64) -> Self { value as Self }
            #[inline(always)]
            fn either(single: f32, double: f64) -> Self { (single, double).$which }
            fn host(function: Math, x: Self, y: Self) -> Self { function.$host(x, y) }
            #[inline(always)]
            fn has_bit(self, bit: u32) -> bool { self.to_bits() & 1 << bit != 0 }

            #[inline(always)]
            fn power_of_two(self) -> Self {
                let biased = self + (Self::SHIFT + (Self::MAX_EXP - 1) as Self);
                Self::from_bits(biased.to_bits() << (Self::MANTISSA_DIGITS - 1))
            }

            #[inline(always)]
            fn split_power(self) -> [Self; 2] {
                let (bits, width) = (self.to_bits(), Self::MANTISSA_DIGITS - 1);
                let half = bits >> 1 << width;
                [Self::from_bits(half), Self::from_bits((bits << width).wrapping_sub(half))]
            }

            #[inline(always)]
            fn negated_by(self, count: Self, bit: u32) -> Self {
                let sign = count.to_bits() >> bit << (8 * size_of::<Self>() - 1);
                Self::from_bits(self.to_bits() ^ sign)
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
