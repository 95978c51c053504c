//! The vectors that strips work on, and their fast forms of functions.

use fearless_simd::prelude::*;
#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
use fearless_simd::{Avx2, f32x8, i32x8};
use fearless_simd::{f32x4, f64x2, f64x4};

use super::maths::EXP2_FROM_FLOOR;
use super::rows::Lane;

pub(super) trait Vector<S: Simd>: SimdFloat<S, Element: Lane> {
    /// The mask of the vector with this `number`, from a bit for each lane.
    #[inline(always)]
    fn mask_of(simd: S, bits: u64, number: usize) -> Self::Mask {
        Self::Mask::from_bitmask(simd, bits >> (number * Self::LEN))
    }

    /// [`Unary::FastRsqrt`](crate::ir::Unary::FastRsqrt).
    #[inline(always)]
    fn fast_rsqrt(self) -> Self {
        self.sqrt().recip()
    }

    /// [`Unary::FastExp2`](crate::ir::Unary::FastExp2), which only `f32` has.
    #[inline(always)]
    fn fast_exp2(self) -> Self {
        self
    }
}

impl<S: Simd> Vector<S> for f64x2<S> {}

impl<S: Simd> Vector<S> for f64x4<S> {}

impl<S: Simd> Vector<S> for f32x4<S> {
    #[inline(always)]
    fn fast_exp2(self) -> Self {
        exp2_flushed(self)
    }
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
impl Vector<Avx2> for f32x8<Avx2> {
    /// Four vectors share one broadcast, and each shifts its own bits up to the signs.
    #[inline(always)]
    fn mask_of(simd: Avx2, bits: u64, number: usize) -> Self::Mask {
        let half = i32x8::splat(simd, (bits >> (number / 4 * 32)) as i32);
        let shifts = i32x8::from_fn(simd, |lane| 31 - (number % 4 * 8 + lane) as i32);
        (half << shifts).simd_lt(0)
    }

    /// Two terms of a series refine the processor's 12-bit estimate, in half the time of a root
    /// and a division.
    #[inline(always)]
    fn fast_rsqrt(self) -> Self {
        fearless_simd::kernel!(
            #[inline(always)]
            fn estimate(simd: Avx2, x: f32x8<Avx2>) -> f32x8<Avx2> {
                _mm256_rsqrt_ps(x.into()).simd_into(simd)
            }
        );
        #[cfg(target_arch = "x86")]
        use std::arch::x86::_mm256_rsqrt_ps;
        #[cfg(target_arch = "x86_64")]
        use std::arch::x86_64::_mm256_rsqrt_ps;

        let y = estimate(self.simd, self);
        let error = (-(self * y)).mul_add(y, 1.0);
        // Where the estimate is 0 or infinite it is right, and the error is not a number or is
        // infinite. Any small positive error then leaves it alone.
        let error = error.simd_gt(-1.0).select(error, Self::splat(self.simd, 1.0));
        (y * error).mul_add(error.mul_add(0.375, 0.5), y)
    }

    #[inline(always)]
    fn fast_exp2(self) -> Self {
        exp2_flushed(self)
    }
}

/// `2^x`, or zero where that is subnormal.
#[inline(always)]
fn exp2_flushed<S: Simd, V: SimdFloat<S, Element = f32>>(x: V) -> V {
    // Added to a whole number, this leaves it in the low bits with the bias of an exponent.
    const SHIFT: f32 = (3 << 22) as f32 + 127.0;
    let x = x.simd_lt(-127.0).select(V::splat(x.token(), -127.0), x);
    let x = x.simd_gt(128.0).select(V::splat(x.token(), 128.0), x);
    let whole = x.floor();
    let fraction = x - whole;
    let [a, b, c, d, e, f] = EXP2_FROM_FLOOR;
    let high = fraction.mul_add(f, e).mul_add(fraction, d).mul_add(fraction, c);
    let mantissa = high.mul_add(fraction, b).mul_add(fraction, a).mul_add(fraction, 1.0);
    mantissa * ((whole + SHIFT).bitcast::<V::Bits>() << 23).bitcast::<V>()
}
