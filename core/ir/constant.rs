//! Scalars whose value is known.

use std::fmt;

use super::Scalar;

/// A scalar of known value. Equality is of bits, so NaN equals itself and the two zeros differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Constant {
    scalar: Scalar,
    bits: u64,
}

impl Constant {
    /// The value with the low bits of `bits`.
    pub(crate) fn from_bits(scalar: Scalar, bits: u64) -> Self {
        Self { scalar, bits: bits & (u64::MAX >> (64 - scalar.bits())) }
    }

    pub(crate) fn zero(scalar: Scalar) -> Self {
        Self::from_bits(scalar, 0)
    }

    pub(crate) fn bool(value: bool) -> Self {
        Self::from_bits(Scalar::Bool, value.into())
    }

    /// `value` wrapped to an integer type.
    pub(crate) fn integer(scalar: Scalar, value: i128) -> Self {
        Self::from_bits(scalar, value as u64)
    }

    /// `value` rounded to a float type.
    pub(crate) fn float(scalar: Scalar, value: f64) -> Self {
        match scalar {
            Scalar::F32 => Self::from_bits(scalar, (value as f32).to_bits().into()),
            _ => Self::from_bits(scalar, value.to_bits()),
        }
    }

    pub(crate) fn scalar(self) -> Scalar {
        self.scalar
    }

    /// The bits, zero-extended.
    pub(crate) fn bits(self) -> u64 {
        self.bits
    }

    pub(crate) fn as_bool(self) -> bool {
        self.bits != 0
    }

    /// The value of an integer or a `bool`.
    pub(crate) fn as_integer(self) -> i128 {
        let unused = 128 - self.scalar.bits();
        let value = i128::from(self.bits);
        if self.scalar.is_signed() { value << unused >> unused } else { value }
    }

    /// The value of a float.
    pub(crate) fn as_float(self) -> f64 {
        match self.scalar {
            Scalar::F32 => f32::from_bits(self.bits as u32).into(),
            _ => f64::from_bits(self.bits),
        }
    }

    /// Whether this is a float that is neither zero, subnormal, infinite nor NaN in its own type.
    pub(crate) fn is_normal(self) -> bool {
        match self.scalar {
            Scalar::F32 => (self.as_float() as f32).is_normal(),
            Scalar::F64 => self.as_float().is_normal(),
            _ => false,
        }
    }

    /// Whether this is a float that is a power of two, or the negative of one.
    pub(crate) fn is_power_of_two(self) -> bool {
        self.is_normal() && self.as_float().to_bits() << 12 == 0
    }
}

/// The shortest digits that read back as the same value, with no suffix.
impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            Scalar::Bool => write!(f, "{}", self.as_bool()),
            Scalar::F32 => write!(f, "{:?}", self.as_float() as f32),
            Scalar::F64 => write!(f, "{:?}", self.as_float()),
            _ => write!(f, "{}", self.as_integer()),
        }
    }
}
