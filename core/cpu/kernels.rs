//! Operations that are written once for a scalar, and that the compiler vectorises over a row.

use super::level::Level;
use super::rows::{Lane, row, split};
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

/// A kernel whose `$exact` form does not vectorise, and that has a `$quick` form for the rows in
/// which every operand is `$small`.
macro_rules! shortcut {
    (|$a:ident: $ty:ty, $b:ident| $exact:expr, $quick:expr, |$x:ident| $small:expr) => {{
        const EXACT: Kernel = kernel!(|$a: $ty, $b| $exact);
        const QUICK: Kernel = kernel!(|$a: $ty, $b| $quick);
        Kernel {
            rows: |level, rows, at| match all(level, rows, at, |$x: $ty| $small) {
                true => (QUICK.rows)(level, rows, at),
                false => (EXACT.rows)(level, rows, at),
            },
            words: EXACT.words,
        }
    }};
}

/// `$exact`, or `$quick` from the quotient `$q` of small integers, which is 0 for a divisor of 0.
macro_rules! division {
    ($scalar:expr, |$a:ident, $b:ident, $q:ident| $exact:expr, $quick:expr) => {
        match ($scalar.bytes() == 8, $scalar.is_signed()) {
            (false, false) => division!(u32, $a, $b, $q, $exact, $quick, |_x| true),
            (false, true) => division!(i32, $a, $b, $q, $exact, $quick, |_x| true),
            (true, false) => division!(u64, $a, $b, $q, $exact, $quick, |x| x < 1 << 50),
            (true, true) => {
                division!(i64, $a, $b, $q, $exact, $quick, |x| x.unsigned_abs() < 1 << 50)
            }
        }
    };
    ($ty:ty, $a:ident, $b:ident, $q:ident, $exact:expr, $quick:expr, |$x:ident| $small:expr) => {
        shortcut!(
            |$a: $ty, $b| $exact,
            {
                let $q = small_quotient($a as i64, $b as i64) as $ty;
                $quick
            },
            |$x| $small
        )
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

/// Whether something holds for every lane of both operands.
#[inline(always)]
fn all<A: Lane>(level: Level, rows: &[u64], at: [usize; 3], holds: impl Fn(A) -> bool) -> bool {
    let (a, b) = (row::<A>(rows, at[1]), row::<A>(rows, at[2]));
    level.vectorize(
        #[inline(always)]
        move || {
            let mut all = true;
            for (&a, &b) in a.iter().zip(b) {
                all &= holds(a) & holds(b);
            }
            all
        },
    )
}

/// An exact operation on one number. A result of 8 or 16 bits is still to be [`wrap`]ped.
pub(super) fn unary(op: Unary, scalar: Scalar) -> Option<Kernel> {
    Some(match op {
        Unary::Neg if scalar.is_float() => floats!(scalar, |a| -a),
        Unary::Abs if scalar.is_float() => floats!(scalar, |a| a.abs()),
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
            division!(scalar, |a, b, q| if b == 0 { 0 } else { a.wrapping_div(b) }, q)
        }
        (Binary::Rem, _) => division!(
            scalar,
            |a, b, q| a.checked_rem(b).unwrap_or(0),
            if b == 0 { 0 } else { a.wrapping_sub(q.wrapping_mul(b)) }
        ),
        (Binary::MulHigh, Scalar::U32) => {
            kernel!(|a: u32, b| ((u64::from(a) * u64::from(b)) >> 32) as u32)
        }
        (Binary::MulHigh, Scalar::U64) => {
            kernel!(|a: u64, b| ((u128::from(a) * u128::from(b)) >> 64) as u64)
        }
        (Binary::MulHigh | Binary::ApproxDiv, _) => return None,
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
    macro_rules! long {
        ($to:ty, $least:expr) => {
            if from == Scalar::F64 { long!($to, $least, f64) } else { long!($to, $least, f32) }
        };
        ($to:ty, $least:expr, $from:ty) => {
            shortcut!(|a: $from, _b| a as $to, truncate(a.into(), $least, SMALL) as $to, |x| {
                x.is_nan() | (x.abs() < SMALL as $from)
            })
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
            Scalar::U64 => long!(u64, 0.0),
            Scalar::I64 => long!(i64, -SMALL),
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

/// Added to a whole number within [`SMALL`] of zero, this leaves it in the low bits.
const SHIFT: f64 = (3_u64 << 51) as f64;
const SMALL: f64 = (1_u64 << 50) as f64;

/// `x as i64`, clamped to a range within [`SMALL`] of zero. Unlike `as`, this vectorises.
#[inline(always)]
fn truncate(x: f64, least: f64, greatest: f64) -> i64 {
    let whole = if x.is_nan() { 0.0 } else { x.clamp(least, greatest).trunc() };
    (whole + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as i64
}

/// `a / b` within [`SMALL`] of zero, where a rounded quotient cannot reach the next integer.
#[inline(always)]
fn small_quotient(a: i64, b: i64) -> i64 {
    let float = |n: i64| f64::from_bits(SHIFT.to_bits().wrapping_add_signed(n)) - SHIFT;
    let quotient = truncate(float(a) / float(b), -SMALL, SMALL);
    if b == 0 { 0 } else { quotient }
}
