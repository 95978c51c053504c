//! How a fieldless enum is held.

use super::Layout;
use crate::ir::Scalar;

/// The integer type that holds the discriminants of an enum.
#[derive(Clone, Copy, Debug)]
pub struct Discriminants {
    bytes: usize,
    is_signed: bool,
}

impl Discriminants {
    /// The smallest type that holds all `values`, and is no smaller than the enum's `size`.
    pub const fn new(size: usize, values: &[i128]) -> Self {
        let (mut is_signed, mut magnitudes, mut k) = (false, 0, 0);
        while k < values.len() {
            is_signed |= values[k] < 0;
            magnitudes |= if values[k] < 0 { !values[k] } else { values[k] };
            k += 1;
        }
        let bits = i128::BITS - magnitudes.leading_zeros() + is_signed as u32;
        assert!(bits <= 64, "the discriminants of an element must fit in 64 bits");
        let mut bytes = 1;
        while bytes < 8 && (bytes < size || 8 * bytes < bits as usize) {
            bytes *= 2;
        }
        Self { bytes, is_signed }
    }

    /// The layout of the enum.
    pub fn layout(self) -> Layout {
        let signed =
            [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64][self.bytes.ilog2() as usize];
        Layout::Enum(if self.is_signed { signed } else { signed.unsigned() })
    }

    /// The bits of a discriminant, zero-extended.
    #[inline]
    pub const fn bits(self, value: i128) -> u64 {
        value as u64 & (u64::MAX >> (64 - 8 * self.bytes))
    }
}
