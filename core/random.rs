//! Counter-based random numbers, written in the kernel language.

use std::ops::Range;

use crate::{Element, Real, device};

/// Random numbers that follow from a seed and a stream alone, by Philox4x32-10 (Salmon and others, 2011).
///
/// Give each item its own stream, and each time step its own [`at`](Self::at). Its integers and uniform floats are the
/// same on the host and on every device. It is not for cryptography.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[elementwise]
/// fn kick([item]: [usize; 1], seed: u64, step: u32) -> Vec2 {
///     let mut random = Random::new(seed, item as u64).at(step);
///     Vec2::new(random.normal(), random.normal())
/// }
///
/// let kicks = kick::over(indices([10]).on(&Device::best()?), 7, 0).apply()?.to_vec()?;
/// assert!(kicks[3].distance(kick([3], 7, 0)) < 1e-5);
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Element)]
pub struct Random {
    seed: u64,
    stream: u64,
    /// The next block of 128 bits. With the stream, it is Philox's counter.
    block: u64,
    /// The second half of the last block, if that is yet to be used.
    spare: u64,
    has_spare: bool,
}

#[device]
impl Random {
    /// The start of one of a seed's 2^64 streams.
    #[inline]
    pub const fn new(seed: u64, stream: u64) -> Self {
        Self { seed, stream, block: 0, spare: 0, has_spare: false }
    }

    /// The start of a part of the same stream. Each `step` has 2^33 draws of [`bits`](Self::bits) to itself.
    #[inline]
    pub const fn at(self, step: u32) -> Self {
        Self {
            seed: self.seed,
            stream: self.stream,
            block: (step as u64) << 32,
            spare: 0,
            has_spare: false,
        }
    }

    /// The next 64 bits: two of Philox's words, the first in the low half.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.has_spare = !self.has_spare;
        if !self.has_spare {
            return self.spare;
        }
        let (first, second) = philox(self.seed, self.block, self.stream);
        self.spare = second;
        self.block = self.block.wrapping_add(1);
        first
    }

    /// A float from 0 up to but not including 1.
    #[inline]
    pub fn uniform<T: Real>(&mut self) -> T {
        let bits = self.bits();
        let kept = if T::EPSILON.as_f64() > f64::EPSILON { bits >> 40 << 29 } else { bits >> 11 };
        T::of(kept as f64 * GRAIN)
    }

    /// A float of the standard normal distribution, by Box and Muller's method. Its last digits differ between devices.
    #[inline]
    pub fn normal<T: Real>(&mut self) -> T {
        // With all 53 bits, the tails of an `f32` reach as far as those of an `f64`.
        let tail = T::of(((self.bits() >> 11) + 1) as f64 * GRAIN);
        let turn: T = self.uniform();
        (T::of(-2.0) * tail.ln()).sqrt() * (T::TAU * turn).cos()
    }

    /// An integer of a `range`, which must not be empty. None is likelier than another by over 2^-64 of its chance.
    #[inline]
    pub fn integer(&mut self, range: Range<i64>) -> i64 {
        assert!(range.start < range.end, "the range of a random integer is empty");
        let span = range.end.wrapping_sub(range.start) as u64;
        // The span times a fraction of 128 bits.
        let (high, low) = (self.bits(), self.bits());
        let (_, carries) = high.wrapping_mul(span).overflowing_add(high_product(low, span));
        range.start.wrapping_add((high_product(high, span) + u64::from(carries)) as i64)
    }
}

/// 2^-53.
const GRAIN: f64 = f64::EPSILON / 2.0;

/// The two halves of the block for a key and the two halves of a counter.
#[device]
#[inline]
fn philox(key: u64, low: u64, high: u64) -> (u64, u64) {
    let (mut a, mut b, mut c, mut d) =
        (low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32);
    let (mut first_key, mut second_key) = (key as u32, (key >> 32) as u32);
    for _ in 0..10 {
        let (of_a, of_c) = (0xD251_1F53 * u64::from(a), 0xCD9E_8D57 * u64::from(c));
        a = (of_c >> 32) as u32 ^ b ^ first_key;
        c = (of_a >> 32) as u32 ^ d ^ second_key;
        b = of_c as u32;
        d = of_a as u32;
        first_key = first_key.wrapping_add(0x9E37_79B9);
        second_key = second_key.wrapping_add(0xBB67_AE85);
    }
    (u64::from(a) | u64::from(b) << 32, u64::from(c) | u64::from(d) << 32)
}

/// The upper 64 bits of a product. A kernel has no `u128`.
#[device]
#[inline]
fn high_product(a: u64, b: u64) -> u64 {
    const HALF: u64 = 0xFFFF_FFFF;
    let middle = (a >> 32) * (b & HALF) + (((a & HALF) * (b & HALF)) >> 32);
    let other = (a & HALF) * (b >> 32) + (middle & HALF);
    (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Those of Random123's `kat_vectors`, with each pair of words as one number.
    #[test]
    fn philox_gives_the_known_answers() {
        assert_eq!(philox(0, 0, 0), (0xe169_c58d_6627_e8d5, 0x9b00_dbd8_bc57_ac4c));
        assert_eq!(philox(!0, !0, !0), (0x41c8_3b0e_408f_276d, 0x6d54_51fd_a20b_c7c6));
        assert_eq!(
            philox(0x299f_31d0_a409_3822, 0x85a3_08d3_243f_6a88, 0x0370_7344_1319_8a2e),
            (0x94fd_cceb_d16c_fe09, 0x2412_6ea1_5001_e420)
        );
    }

    #[test]
    fn an_integer_is_the_span_times_a_fraction() {
        for (stream, span) in [1, 6, (1 << 32) + 1, i64::MAX].into_iter().enumerate() {
            let (mut random, mut copy) =
                (Random::new(3, stream as u64), Random::new(3, stream as u64));
            for _ in 0..1000 {
                let [high, low] =
                    [copy.bits(), copy.bits()].map(|bits| u128::from(bits) * span as u128);
                assert_eq!(random.integer(-5..span - 5), ((high + (low >> 64)) >> 64) as i64 - 5);
            }
        }
    }
}
