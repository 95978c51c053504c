//! The types of IR values.

use std::fmt;

/// A number or a `bool`. `usize` and `isize` are 64 bits wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "each variant is the Rust type of its name")]
pub enum Scalar {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Scalar {
    /// The size in memory.
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// The number of bits that carry the value.
    pub(crate) fn bits(self) -> u32 {
        if self == Self::Bool { 1 } else { 8 * self.bytes() as u32 }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(crate) fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    /// Whether this is a signed integer.
    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The unsigned integer of the same size.
    pub(crate) fn unsigned(self) -> Self {
        match self.bytes() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// Of a float type, the binary exponents of the least normal number and of the first that overflows.
    pub(crate) fn exponents(self) -> (i32, i32) {
        match self {
            Self::F32 => (f32::MIN_EXP - 1, f32::MAX_EXP),
            _ => (f64::MIN_EXP - 1, f64::MAX_EXP),
        }
    }

    /// The bits of a float type's significand.
    pub(crate) fn digits(self) -> i32 {
        (if self == Self::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS }) as i32
    }

    /// The least and the greatest value of an integer type.
    pub(crate) fn range(self) -> (i128, i128) {
        let count = 1 << self.bits();
        if self.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Scalar(Scalar),
    /// An array of this many scalars, at least one.
    Array(Scalar, u32),
}

impl Type {
    /// The type itself, or that of an array's items.
    pub(crate) fn scalar(self) -> Scalar {
        match self {
            Self::Scalar(scalar) | Self::Array(scalar, _) => scalar,
        }
    }

    pub(crate) fn is_array(self) -> bool {
        matches!(self, Self::Array(..))
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Array(scalar, len) => write!(f, "[{scalar}; {len}]"),
        }
    }
}
