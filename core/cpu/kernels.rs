//! Operations that are written once for a scalar, and that the compiler vectorises over a row.

use super::level::Level;
use super::rows::{Lane, split};
use crate::ir::{Binary, Compare, Math, Scalar, Unary};

/// Writes the row at the first offset from those at the other two. One operand is given twice.
pub(super) type RowFunction = fn(Level, &mut [u64], [usize; 3]);

/// A function of one operand ignores the second.
pub(super) type WordFunction = fn(u64, u64) -> u64;

/// One operation, for varying operands and for uniform ones.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    pub(super) rows: RowFunction,
    pub(super) words: WordFunction,
}

macro_rules! kernel {
    (|$a:ident: $ty:ty| $body:expr) => {
        kernel!(|$a: $ty, _unused| $body)
    };
    (|$a:ident: $ty:ty, $b:ident| $body:expr) => {
        Kernel {
            rows: |level, rows, at| {
                map(
                    level,
                    rows,
                    at,
                    #[inline(always)]
                    |$a: $ty, $b: $ty| $body,
                )
            },
            words: |a, b| {
                let ($a, $b) = (<$ty>::from_word(a), <$ty>::from_word(b));
                Lane::to_word($body)
            },
        }
    };
}

/// A kernel for each lane type that an integer can have. `unsigned` is for when the sign is no
/// matter, and `signed` for when it is known.
macro_rules! integers {
    (unsigned $scalar:expr, |$($x:ident),*| $body:expr) => {
        if $scalar.bytes() == 8 { integers!(u64: $($x)* => $body) } else { integers!(u32: $($x)* => $body) }
    };
    (signed $scalar:expr, |$($x:ident),*| $body:expr) => {
        if $scalar.bytes() == 8 { integers!(i64: $($x)* => $body) } else { integers!(i32: $($x)* => $body) }
    };
    (either $scalar:expr, |$($x:ident),*| $body:expr) => {
        if $scalar.is_signed() {
            integers!(signed $scalar, |$($x),*| $body)
        } else {
            integers!(unsigned $scalar, |$($x),*| $body)
        }
    };
    ($ty:ty: $a:ident $($b:ident)? => $body:expr) => {
        kernel!(|$a: $ty $(, $b)?| $body)
    };
}

macro_rules! floats {
    ($scalar:expr, |$a:ident $(, $b:ident)?| $body:expr) => {
        if $scalar == Scalar::F64 {
            kernel!(|$a: f64 $(, $b)?| $body)
        } else {
            kernel!(|$a: f32 $(, $b)?| $body)
        }
    };
}

#[inline(always)]
fn map<A: Lane, R: Lane>(level: Level, rows: &mut [u64], at: [usize; 3], f: impl Fn(A, A) -> R) {
    let (output, others) = split(rows, at[0]);
    let (a, b) = (others.row(at[1]), others.row(at[2]));
    level.vectorize(
        #[inline(always)]
        move || {
            for (lane, output) in output.iter_mut().enumerate() {
                *output = f(a[lane], b[lane]);
            }
        },
    );
}

/// An operation on one integer. A result of 8 or 16 bits is still to be [`wrap`]ped.
pub(super) fn unary(op: Unary, scalar: Scalar) -> Option<Kernel> {
    Some(match op {
        _ if !scalar.is_integer() => return None,
        Unary::Neg => integers!(unsigned scalar, |a| a.wrapping_neg()),
        Unary::Not => integers!(unsigned scalar, |a| !a),
        Unary::Abs if scalar.is_signed() => integers!(signed scalar, |a| a.wrapping_abs()),
        _ if scalar.bytes() < 4 => return None,
        Unary::CountOnes if scalar.bytes() == 4 => kernel!(|a: u32| a.count_ones()),
        Unary::CountOnes => kernel!(|a: u64| u64::from(a.count_ones())),
        Unary::LeadingZeros if scalar.bytes() == 4 => kernel!(|a: u32| a.leading_zeros()),
        Unary::LeadingZeros => kernel!(|a: u64| u64::from(a.leading_zeros())),
        Unary::ReverseBits => integers!(unsigned scalar, |a| a.reverse_bits()),
        _ => return None,
    })
}

/// An operation on two numbers. For integers of 8 or 16 bits, a shift's count must be in range, and
/// the result is still to be [`wrap`]ped.
pub(super) fn binary(op: Binary, scalar: Scalar) -> Option<Kernel> {
    Some(match (op, scalar) {
        (Binary::Add, Scalar::F32 | Scalar::F64) => floats!(scalar, |a, b| a + b),
        (Binary::Sub, Scalar::F32 | Scalar::F64) => floats!(scalar, |a, b| a - b),
        (Binary::Mul, Scalar::F32 | Scalar::F64) => floats!(scalar, |a, b| a * b),
        (Binary::Div, Scalar::F32 | Scalar::F64) => floats!(scalar, |a, b| a / b),
        (Binary::Rem, Scalar::F32 | Scalar::F64) => floats!(scalar, |a, b| a % b),
        _ if !scalar.is_integer() => return None,
        (Binary::Add, _) => integers!(unsigned scalar, |a, b| a.wrapping_add(b)),
        (Binary::Sub, _) => integers!(unsigned scalar, |a, b| a.wrapping_sub(b)),
        (Binary::Mul, _) => integers!(unsigned scalar, |a, b| a.wrapping_mul(b)),
        (Binary::And, _) => integers!(unsigned scalar, |a, b| a & b),
        (Binary::Or, _) => integers!(unsigned scalar, |a, b| a | b),
        (Binary::Xor, _) => integers!(unsigned scalar, |a, b| a ^ b),
        (Binary::Shl, _) => integers!(unsigned scalar, |a, b| a.wrapping_shl(b as _)),
        (Binary::Shr, _) => integers!(either scalar, |a, b| a.wrapping_shr(b as _)),
        (Binary::Min, _) => integers!(either scalar, |a, b| a.min(b)),
        (Binary::Max, _) => integers!(either scalar, |a, b| a.max(b)),
        (Binary::Div, _) => {
            integers!(either scalar, |a, b| if b == 0 { 0 } else { a.wrapping_div(b) })
        }
        (Binary::Rem, _) => integers!(either scalar, |a, b| a.checked_rem(b).unwrap_or(0)),
        (Binary::MulHigh, Scalar::U32) => {
            kernel!(|a: u32, b| ((u64::from(a) * u64::from(b)) >> 32) as u32)
        }
        (Binary::MulHigh, Scalar::U64) => {
            kernel!(|a: u64, b| ((u128::from(a) * u128::from(b)) >> 64) as u64)
        }
        (Binary::MulHigh, _) => return None,
    })
}

/// `And`, `Or` or `Xor` on masks.
pub(super) fn masks(op: Binary) -> WordFunction {
    match op {
        Binary::And => |a, b| a & b,
        Binary::Or => |a, b| a | b,
        _ => |a, b| a ^ b,
    }
}

/// A comparison of uniform numbers.
pub(super) fn compare(op: Compare, scalar: Scalar) -> WordFunction {
    fn of<T: Lane + PartialOrd>(op: Compare) -> WordFunction {
        match op {
            Compare::Eq => |a, b| u64::from(T::from_word(a) == T::from_word(b)).wrapping_neg(),
            Compare::Ne => |a, b| u64::from(T::from_word(a) != T::from_word(b)).wrapping_neg(),
            Compare::Lt => |a, b| u64::from(T::from_word(a) < T::from_word(b)).wrapping_neg(),
            Compare::Le => |a, b| u64::from(T::from_word(a) <= T::from_word(b)).wrapping_neg(),
        }
    }
    match scalar {
        Scalar::F32 => of::<f32>(op),
        Scalar::F64 => of::<f64>(op),
        Scalar::I64 => of::<i64>(op),
        _ if scalar.is_signed() => of::<i32>(op),
        _ => of::<u64>(op),
    }
}

/// The functions whose result is exact.
pub(super) fn exact_math(function: Math, scalar: Scalar) -> Option<Kernel> {
    Some(match function {
        Math::Floor => floats!(scalar, |a| a.floor()),
        Math::Ceil => floats!(scalar, |a| a.ceil()),
        Math::Trunc => floats!(scalar, |a| a.trunc()),
        Math::Round => floats!(scalar, |a| a.round()),
        Math::RoundTiesEven => floats!(scalar, |a| a.round_ties_even()),
        Math::CopySign => floats!(scalar, |a, b| a.copysign(b)),
        _ => return None,
    })
}

/// Brings a lane of 32 bits into the range of `scalar`, if that is narrower.
pub(super) fn wrap(scalar: Scalar) -> Option<Kernel> {
    Some(match scalar {
        Scalar::U8 => kernel!(|a: u32| a & 0xff),
        Scalar::U16 => kernel!(|a: u32| a & 0xffff),
        Scalar::I8 => kernel!(|a: u32| i32::from(a as i8)),
        Scalar::I16 => kernel!(|a: u32| i32::from(a as i16)),
        _ => return None,
    })
}

/// A cast between numbers, or `None` if it changes no bit of a lane. From an integer, a result of 8
/// or 16 bits is still to be [`wrap`]ped.
pub(super) fn cast(from: Scalar, to: Scalar) -> Option<Kernel> {
    macro_rules! saturating {
        ($to:ty, $lane:ty) => {
            floats!(from, |a| truncate(a.into(), <$to>::MIN.into(), <$to>::MAX.into()) as $lane)
        };
    }
    Some(match (from, to) {
        _ if from == to => return None,
        (Scalar::F32 | Scalar::F64, _) => match to {
            Scalar::F32 => kernel!(|a: f64| a as f32),
            Scalar::F64 => kernel!(|a: f32| f64::from(a)),
            Scalar::Bool | Scalar::U8 => saturating!(u8, u32),
            Scalar::U16 => saturating!(u16, u32),
            Scalar::U32 => saturating!(u32, u32),
            Scalar::I8 => saturating!(i8, i32),
            Scalar::I16 => saturating!(i16, i32),
            Scalar::I32 => saturating!(i32, i32),
            Scalar::U64 => floats!(from, |a| a as u64),
            Scalar::I64 => floats!(from, |a| a as i64),
        },
        (_, Scalar::F32) => integers!(either from, |a| a as f32),
        (_, Scalar::F64) => integers!(either from, |a| a as f64),
        _ => match (from.bytes() == 8, to.bytes() == 8) {
            (true, false) => kernel!(|a: u64| a as u32),
            (false, true) if from.is_signed() => kernel!(|a: i32| i64::from(a)),
            (false, true) => kernel!(|a: u32| u64::from(a)),
            _ => return None,
        },
    })
}

/// `x as i64`, clamped to a range within 2^51 of zero. Unlike `as`, this vectorises.
#[inline(always)]
fn truncate(x: f64, least: f64, greatest: f64) -> i64 {
    // Added to a whole number, this leaves it in the low bits.
    const SHIFT: f64 = (3_u64 << 51) as f64;
    let whole = if x.is_nan() { 0.0 } else { x.clamp(least, greatest).trunc() };
    (whole + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as i64
}
