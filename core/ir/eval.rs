//! What each scalar operation computes. Folding uses these, and the back ends must agree with them.

use super::{Binary, Compare, Constant, Math, Op, Scalar, Unary, Value};

/// Evaluates an expression on floats in the width of `$scalar`.
macro_rules! in_width {
    ($scalar:expr, |$($x:ident),*| $body:expr) => {
        if $scalar == Scalar::F32 {
            $(let $x = $x.as_float() as f32;)*
            Constant::from_bits(Scalar::F32, f32::to_bits($body).into())
        } else {
            $(let $x = $x.as_float();)*
            Constant::from_bits(Scalar::F64, f64::to_bits($body))
        }
    };
}

/// The result of `op`, if it is an operation on scalars alone and `known` gives them all.
pub(crate) fn op(
    op: &Op,
    result: Scalar,
    known: impl Fn(Value) -> Option<Constant>,
) -> Option<Constant> {
    Some(match *op {
        Op::Constant(constant) => constant,
        Op::Unary(op, a) => unary(op, known(a)?),
        Op::Binary(op, a, b) => binary(op, known(a)?, known(b)?),
        Op::Compare(op, a, b) => Constant::bool(compare(op, known(a)?, known(b)?)),
        Op::Math(function, ref arguments) => {
            math(function, known(*arguments.first()?)?, known(*arguments.last()?)?)
        }
        Op::Fma(a, b, c) | Op::MulAdd(a, b, c) => fma(known(a)?, known(b)?, known(c)?),
        Op::Select(condition, a, b) => known(if known(condition)?.as_bool() { a } else { b })?,
        Op::Cast(a) => cast(known(a)?, result),
        Op::Bitcast(a) => Constant::from_bits(result, known(a)?.bits()),
        _ => return None,
    })
}

pub(crate) fn unary(op: Unary, a: Constant) -> Constant {
    let scalar = a.scalar();
    let unused = 64 - scalar.bits();
    let bits = |bits| Constant::from_bits(scalar, bits);
    match op {
        Unary::Neg if scalar.is_float() => in_width!(scalar, |a| -a),
        Unary::Abs if scalar.is_float() => in_width!(scalar, |a| a.abs()),
        Unary::Neg => Constant::integer(scalar, -a.as_integer()),
        Unary::Abs => Constant::integer(scalar, a.as_integer().abs()),
        Unary::Not => bits(!a.bits()),
        Unary::CountOnes => bits(a.bits().count_ones().into()),
        Unary::LeadingZeros => bits((a.bits().leading_zeros() - unused).into()),
        Unary::ReverseBits => bits(a.bits().reverse_bits() >> unused),
        Unary::FastRecip => in_width!(scalar, |a| a.recip()),
        Unary::ApproxRsqrt | Unary::FastRsqrt => in_width!(scalar, |a| a.sqrt().recip()),
        Unary::ApproxSqrt | Unary::FastSqrt => math(Math::Sqrt, a, a),
        Unary::FastExp2 => math(Math::Exp2, a, a),
        Unary::Rare(_) => a,
    }
}

pub(crate) fn binary(op: Binary, a: Constant, b: Constant) -> Constant {
    let scalar = a.scalar();
    if scalar.is_float() {
        return in_width!(scalar, |a, b| match op {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Div | Binary::ApproxDiv => a / b,
            Binary::Rem => a % b,
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
            _ => unreachable!("{op:?} is not an operation on floats"),
        });
    }
    let count = b.bits() % u64::from(scalar.bits());
    let (a, b) = (a.as_integer(), b.as_integer());
    let result = match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div | Binary::ApproxDiv => a.checked_div(b).unwrap_or(0),
        Binary::Rem => a.checked_rem(b).unwrap_or(0),
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::MulHigh => a.wrapping_mul(b) >> scalar.bits(),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::Shr => a >> count,
    };
    Constant::integer(scalar, result)
}

pub(crate) fn compare(op: Compare, a: Constant, b: Constant) -> bool {
    let order = if a.scalar().is_float() {
        a.as_float().partial_cmp(&b.as_float())
    } else {
        Some(a.as_integer().cmp(&b.as_integer()))
    };
    match op {
        Compare::Eq => order.is_some_and(|order| order.is_eq()),
        Compare::Ne => order.is_none_or(|order| order.is_ne()),
        Compare::Lt => order.is_some_and(|order| order.is_lt()),
        Compare::Le => order.is_some_and(|order| order.is_le()),
    }
}

/// A function of one argument ignores `y`.
pub(crate) fn math(function: Math, x: Constant, y: Constant) -> Constant {
    let result = match x.scalar() {
        Scalar::F32 => function.host_f32(x.as_float() as f32, y.as_float() as f32).into(),
        _ => function.host_f64(x.as_float(), y.as_float()),
    };
    Constant::float(x.scalar(), result)
}

pub(crate) fn fma(a: Constant, b: Constant, c: Constant) -> Constant {
    in_width!(a.scalar(), |a, b, c| a.mul_add(b, c))
}

pub(crate) fn cast(a: Constant, to: Scalar) -> Constant {
    match (a.scalar().is_float(), to) {
        (true, Scalar::F32 | Scalar::F64) => Constant::float(to, a.as_float()),
        (true, _) => {
            let (least, greatest) = to.range();
            Constant::integer(to, (a.as_float() as i128).clamp(least, greatest))
        }
        // Straight to `f32`: by way of `f64` it would round twice.
        (false, Scalar::F32) => Constant::float(to, (a.as_integer() as f32).into()),
        (false, Scalar::F64) => Constant::float(to, a.as_integer() as f64),
        (false, _) => Constant::integer(to, a.as_integer()),
    }
}
