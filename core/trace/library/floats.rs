//! The methods of `f32` and `f64`, made of the same operations as std's.

use super::comparisons::{cmp, partial_cmp};
use super::integers::{bit_length, to_bytes};
use super::table::methods;
use crate::ir::{Math, Scalar};
use crate::trace::Purpose;
use crate::trace::loops;
use crate::trace::state::{Flow, with};
use crate::trace::term::{Term, build};
use crate::trace::trap;
use crate::trace::variable::Var;

/// The methods of floats.
pub struct Floats;

fn unary(function: Math) -> impl Fn(Term) -> Term {
    move |x| x.math(function)
}

fn binary(function: Math) -> impl Fn(Term, Term) -> Term {
    move |x, y| x.math_with(function, y)
}

methods!(Floats {
    floor: unary(Math::Floor),
    ceil: unary(Math::Ceil),
    trunc: unary(Math::Trunc),
    round: unary(Math::Round),
    round_ties_even: unary(Math::RoundTiesEven),
    sqrt: unary(Math::Sqrt),
    cbrt: unary(Math::Cbrt),
    exp: unary(Math::Exp),
    exp2: unary(Math::Exp2),
    exp_m1: unary(Math::ExpM1),
    ln: unary(Math::Ln),
    log2: unary(Math::Log2),
    log10: unary(Math::Log10),
    ln_1p: unary(Math::Ln1p),
    sin: unary(Math::Sin),
    cos: unary(Math::Cos),
    tan: unary(Math::Tan),
    asin: unary(Math::Asin),
    acos: unary(Math::Acos),
    atan: unary(Math::Atan),
    sinh: unary(Math::Sinh),
    cosh: unary(Math::Cosh),
    tanh: unary(Math::Tanh),
    asinh: unary(Math::Asinh),
    acosh: unary(Math::Acosh),
    atanh: unary(Math::Atanh),
    copysign: binary(Math::CopySign),
    hypot: binary(Math::Hypot),
    powf: binary(Math::Pow),
    atan2: binary(Math::Atan2),
    abs: Term::abs,
    min: Term::min,
    max: Term::max,
    clamp: clamp,
    powi: powi,
    midpoint: midpoint,
    recip: |x: Term| x.float(1.0) / x,
    fract: |x: Term| x - x.math(Math::Trunc),
    signum: |x: Term| is_nan(x)
        .select(x.float(f64::NAN), x.float(1.0).math_with(Math::CopySign, x)),
    mul_add: |x: Term, a: Term, b: Term| build(|builder| builder.fma(x.0, a.0, b.0)),
    log: |x: Term, base: Term| x.math(Math::Ln) / base.math(Math::Ln),
    sin_cos: |x: Term| (x.math(Math::Sin), x.math(Math::Cos)),
    to_degrees: |x: Term| x * by_width(x, 1_f32.to_degrees(), 1_f64.to_degrees()),
    to_radians: |x: Term| x * by_width(x, 1_f32.to_radians(), 1_f64.to_radians()),
    rem_euclid: |x: Term, y: Term| (x % y).is_negative().select(x % y + y.abs(), x % y),
    div_euclid: |x: Term, y: Term| {
        let (quotient, one) = ((x / y).math(Math::Trunc), x.float(1.0));
        (x % y)
            .is_negative()
            .select(y.zero().lt(y).select(quotient - one, quotient + one), quotient)
    },
    is_nan: is_nan,
    is_infinite: |x: Term| x.abs().equals(infinity(x)),
    is_finite: |x: Term| x.abs().lt(infinity(x)),
    is_normal: |x: Term| least_normal(x).le(x.abs()) & x.abs().lt(infinity(x)),
    is_subnormal: |x: Term| !x.abs().bits().is_zero() & x.abs().bits().lt(least_normal(x).bits()),
    is_sign_negative: |x: Term| signed_bits(x).is_negative(),
    is_sign_positive: |x: Term| !signed_bits(x).is_negative(),
    next_up: next_up,
    next_down: |x: Term| -next_up(-x),
    to_bits: Term::bits,
    from_bits: |bits: Term| {
        bits.bitcast(if bits.scalar() == Scalar::U32 { Scalar::F32 } else { Scalar::F64 })
    },
    to_le_bytes: |x: Term| to_bytes(x, false),
    to_ne_bytes: |x: Term| to_bytes(x, cfg!(target_endian = "big")),
    to_be_bytes: |x: Term| to_bytes(x, true),
    partial_cmp: partial_cmp,
    total_cmp: |x: Term, y: Term| cmp(total_order(x), total_order(y)),
});

fn by_width(x: Term, single: f32, double: f64) -> Term {
    x.float(if x.scalar() == Scalar::F32 { single.into() } else { double })
}

fn infinity(x: Term) -> Term {
    x.float(f64::INFINITY)
}

fn least_normal(x: Term) -> Term {
    by_width(x, f32::MIN_POSITIVE, f64::MIN_POSITIVE)
}

fn is_nan(x: Term) -> Term {
    x.differs(x)
}

fn signed_bits(x: Term) -> Term {
    x.bits().cast(if x.scalar() == Scalar::F32 { Scalar::I32 } else { Scalar::I64 })
}

/// An integer that sorts as `total_cmp` does.
fn total_order(x: Term) -> Term {
    let bits = signed_bits(x);
    bits.is_negative().select(bits ^ bits.int(bits.scalar().range().1), bits)
}

fn next_up(x: Term) -> Term {
    let bits = x.bits();
    let stepped = signed_bits(x).is_negative().select(bits.plus(-1), bits.plus(1));
    let next = x.abs().bits().is_zero().select(bits.int(1), stepped);
    x.lt(infinity(x)).select(next.bitcast(x.scalar()), x)
}

fn clamp(x: Term, min: Term, max: Term) -> Flow<Term> {
    trap::require(min.le(max), "`clamp` needs min <= max, and neither to be NaN")?;
    // These share a tie's slope, but may give either zero.
    if matches!(with(|tracer| tracer.purpose), Purpose::Gradient | Purpose::Errors) {
        return Ok(is_nan(x).select(x, x.max(min).min(max)));
    }
    let raised = x.lt(min).select(min, x);
    Ok(max.lt(raised).select(max, raised))
}

/// Halving first is exact unless it underflows, and then the other number decides the rounding.
fn midpoint(a: Term, b: Term) -> Term {
    let (half, largest) = (a.float(0.5), by_width(a, f32::MAX / 2.0, f64::MAX / 2.0));
    let cannot_overflow = a.abs().le(largest) & b.abs().le(largest);
    cannot_overflow.select((a + b) * half, a * half + b * half)
}

/// Squares and multiplies from the lowest bit up, and then inverts, as std does.
fn powi(x: Term, exponent: Term) -> Flow<Term> {
    let (bits, one) = (exponent.abs().bits(), x.float(1.0));
    let (product, square) = (Var::new(one, "power"), Var::new(x, "square"));
    loops::count(bit_length(bits).cast(Scalar::U64), &|k| {
        let (before, factor) = (product.term()?, square.term()?);
        product.set(((bits >> k) & bits.int(1)).is_zero().select(before, before * factor));
        square.set(factor * factor);
        Ok(())
    })?;
    let product = product.term()?;
    Ok(exponent.is_negative().select(one / product, product))
}
