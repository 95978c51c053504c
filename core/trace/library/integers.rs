//! The methods of integers and `bool`.

use super::comparisons::{cmp, partial_cmp};
use super::options::unwrap;
use super::table::methods;
use crate::ir::{Binary, Math, Scalar, Unary};
use crate::trace::data::Data;
use crate::trace::staged::Closure;
use crate::trace::state::Flow;
use crate::trace::term::Term;
use crate::trace::variable::Var;
use crate::trace::{flow, loops, trap};

/// The methods of integers, signed or not.
pub struct Integers;

/// The methods of `bool`.
pub struct Bools;

methods!(Bools {
    then_some: |holds: Term, content: Data| Data::option(holds, content),
    then: |holds: Term, make: Closure| {
        flow::branch(holds, || make.call([]).map(Data::some), || Ok(Data::none()))
    },
    min: |a: Term, b: Term| a & b,
    max: |a: Term, b: Term| a | b,
    cmp: cmp,
    partial_cmp: partial_cmp,
});

/// A wrapped result, and whether it overflowed.
type Overflowing = (Term, Term);

/// Gives each operation its four forms. A division has a divisor that must not be zero.
macro_rules! forms {
    ($(
        ($($x:ident),*) $function:ident:
        $wrapping:ident $overflowing:ident $checked:ident $strict:ident $(, by $divisor:ident)?;
    )*) => {$(
        methods!(Integers {
            $wrapping: |$($x: Term),*| -> Flow<Term> {
                $(require_divisor($divisor)?;)?
                Ok($function($($x),*)?.0)
            },
            $overflowing: |$($x: Term),*| {
                $(require_divisor($divisor)?;)?
                $function($($x),*)
            },
            $checked: |$($x: Term),*| -> Flow<Data> {
                let (value, overflows) = $function($($x),*)?;
                Ok(Data::option(!overflows $(& !$divisor.is_zero())?, value))
            },
            $strict: |$($x: Term),*| -> Flow<Term> {
                $(require_divisor($divisor)?;)?
                let (value, overflows) = $function($($x),*)?;
                trap::require(!overflows, concat!("`", stringify!($strict), "` overflowed"))?;
                Ok(value)
            },
        });
    )*};
}

forms! {
    (a, b) add: wrapping_add overflowing_add checked_add strict_add;
    (a, b) add: wrapping_add_signed overflowing_add_signed checked_add_signed strict_add_signed;
    (a, b) add: wrapping_add_unsigned overflowing_add_unsigned checked_add_unsigned strict_add_unsigned;
    (a, b) sub: wrapping_sub overflowing_sub checked_sub strict_sub;
    (a, b) sub: wrapping_sub_signed overflowing_sub_signed checked_sub_signed strict_sub_signed;
    (a, b) sub: wrapping_sub_unsigned overflowing_sub_unsigned checked_sub_unsigned strict_sub_unsigned;
    (a, b) mul: wrapping_mul overflowing_mul checked_mul strict_mul;
    (a, b) pow: wrapping_pow overflowing_pow checked_pow strict_pow;
    (a, b) shl: wrapping_shl overflowing_shl checked_shl strict_shl;
    (a, b) shr: wrapping_shr overflowing_shr checked_shr strict_shr;
    (a) neg: wrapping_neg overflowing_neg checked_neg strict_neg;
    (a) abs: wrapping_abs overflowing_abs checked_abs strict_abs;
    (a, b) div: wrapping_div overflowing_div checked_div strict_div, by b;
    (a, b) rem: wrapping_rem overflowing_rem checked_rem strict_rem, by b;
    (a, b) div_euclid:
        wrapping_div_euclid overflowing_div_euclid checked_div_euclid strict_div_euclid, by b;
    (a, b) rem_euclid:
        wrapping_rem_euclid overflowing_rem_euclid checked_rem_euclid strict_rem_euclid, by b;
}

methods!(Integers {
    saturating_add: saturating_add,
    saturating_add_signed: saturating_add,
    saturating_add_unsigned: saturating_add,
    saturating_sub: saturating_sub,
    saturating_sub_signed: saturating_sub,
    saturating_sub_unsigned: saturating_sub,
    saturating_mul: |a: Term, b: Term| saturate(mul(a, b), (a ^ b).is_negative()),
    saturating_pow: |a: Term, n: Term| saturate(pow(a, n), a.is_negative() & is_odd(n)),
    saturating_neg: |a: Term| saturate(neg(a), Term::bool(false)),
    saturating_abs: |a: Term| saturate(abs(a), Term::bool(false)),
    saturating_div: |a: Term, b: Term| require_divisor(b)
        .and(saturate(div(a, b), Term::bool(false))),
    pow: |a: Term, n: Term| pow(a, n).map(|result| result.0),
    div_euclid: |a: Term, b: Term| require_divisible(a, b).and(div_euclid(a, b)).map(|r| r.0),
    rem_euclid: |a: Term, b: Term| require_divisible(a, b).and(rem_euclid(a, b)).map(|r| r.0),
    div_ceil: |a: Term, b: Term| require_divisor(b).map(|()| a / b + !(a % b).is_zero()),
    is_multiple_of: |a: Term, b: Term| b.is_zero().select(a, a % b).is_zero(),
    next_multiple_of: |a: Term, b: Term| require_divisor(b).map(|()| a + to_multiple(a, b)),
    checked_next_multiple_of: |a: Term, b: Term| {
        add(a, to_multiple(a, b))
            .map(|(sum, overflows)| Data::option(!overflows & !b.is_zero(), sum))
    },
    checked_signed_diff: |a: Term, b: Term| {
        let difference = signed(a - b);
        Data::option(a.lt(b).equals(difference.is_negative()), difference)
    },
    carrying_add: |a: Term, b: Term, carry: Term| with_carry(add, a, b, carry),
    borrowing_sub: |a: Term, b: Term, borrow: Term| with_carry(sub, a, b, borrow),
    carrying_mul: |a: Term, b: Term, carry: Term| wide_mul_add(a, b, &[carry]),
    carrying_mul_add: |a: Term, b: Term, carry: Term, c: Term| wide_mul_add(a, b, &[carry, c]),
    abs: Term::abs,
    unsigned_abs: |a: Term| a.abs().bits(),
    abs_diff: |a: Term, b: Term| (a.max(b) - a.min(b)).bits(),
    signum: |a: Term| a.max(a.int(-1)).min(a.int(1)),
    is_positive: |a: Term| a.zero().lt(a),
    is_negative: Term::is_negative,
    cast_signed: signed,
    cast_unsigned: Term::bits,
    min: Term::min,
    max: Term::max,
    clamp: |a: Term, min: Term, max: Term| {
        trap::require(min.le(max), "`clamp` needs min <= max").map(|()| a.max(min).min(max))
    },
    cmp: cmp,
    partial_cmp: partial_cmp,
    midpoint: |a: Term, b: Term| {
        let floor = ((a ^ b) >> a.int(1)) + (a & b);
        floor + (floor.is_negative() & is_odd(a ^ b))
    },
    isqrt: |a: Term| trap::require(!a.is_negative(), "`isqrt` of a negative number")
        .map(|()| isqrt(a)),
    checked_isqrt: |a: Term| Data::option(!a.is_negative(), isqrt(a)),
    ilog: |a: Term, base: Term| logarithm(ilog(a, base)),
    ilog2: |a: Term| logarithm(Ok(ilog2(a))),
    ilog10: |a: Term| logarithm(ilog(a, a.int(10))),
    checked_ilog: ilog,
    checked_ilog2: ilog2,
    checked_ilog10: |a: Term| ilog(a, a.int(10)),
    is_power_of_two: |a: Term| count(Unary::CountOnes, a).equals(width(a).int(1)),
    next_power_of_two: next_power_of_two,
    checked_next_power_of_two: |a: Term| {
        Data::option(!next_power_of_two(a).is_zero(), next_power_of_two(a))
    },
    count_ones: |a: Term| count(Unary::CountOnes, a),
    count_zeros: |a: Term| count(Unary::CountOnes, !a),
    leading_zeros: |a: Term| count(Unary::LeadingZeros, a),
    leading_ones: |a: Term| count(Unary::LeadingZeros, !a),
    trailing_zeros: |a: Term| count(Unary::LeadingZeros, a.unary(Unary::ReverseBits)),
    trailing_ones: |a: Term| count(Unary::LeadingZeros, (!a).unary(Unary::ReverseBits)),
    reverse_bits: |a: Term| a.unary(Unary::ReverseBits),
    rotate_left: rotate_left,
    rotate_right: |a: Term, n: Term| rotate_left(a, -n),
    unbounded_shl: |a: Term, n: Term| n.lt(width(a)).select(a << n, a.zero()),
    unbounded_shr: |a: Term, n: Term| n.lt(width(a)).select(a >> n, -(a.zero() + a.is_negative())),
    swap_bytes: |a: Term| swapped_if(true, a),
    to_be: |a: Term| swapped_if(cfg!(target_endian = "little"), a),
    from_be: |a: Term| swapped_if(cfg!(target_endian = "little"), a),
    to_le: |a: Term| swapped_if(cfg!(target_endian = "big"), a),
    from_le: |a: Term| swapped_if(cfg!(target_endian = "big"), a),
    to_le_bytes: |a: Term| to_bytes(a, false),
    to_ne_bytes: |a: Term| to_bytes(a, cfg!(target_endian = "big")),
    to_be_bytes: |a: Term| to_bytes(a, true),
});

fn require_divisor(divisor: Term) -> Flow {
    trap::require(!divisor.is_zero(), "attempt to divide by zero")
}

/// What `/` and `%` check, even in a release build.
pub(super) fn require_divisible(a: Term, b: Term) -> Flow {
    require_divisor(b)?;
    trap::require(!quotient_overflows(a, b), "attempt to divide with overflow")
}

fn is_signed_minimum(a: Term) -> Term {
    if a.scalar().is_signed() { a.equals(a.int(a.scalar().range().0)) } else { Term::bool(false) }
}

fn quotient_overflows(a: Term, b: Term) -> Term {
    b.equals(b.int(-1)) & is_signed_minimum(a)
}

fn width(a: Term) -> Term {
    Term::integer(Scalar::U32, a.scalar().bits().into())
}

fn is_odd(a: Term) -> Term {
    !(a & a.int(1)).is_zero()
}

fn signed(a: Term) -> Term {
    let types = [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64];
    a.cast(types[a.scalar().bytes().ilog2() as usize])
}

// Here and in `sub`, `b` may be signed where `a` is not, or the reverse.
fn add(a: Term, b: Term) -> Flow<Overflowing> {
    Ok((a + b, (a + b).lt(a) ^ b.is_negative()))
}

fn sub(a: Term, b: Term) -> Flow<Overflowing> {
    Ok((a - b, a.lt(a - b) ^ b.is_negative()))
}

fn mul(a: Term, b: Term) -> Flow<Overflowing> {
    let extension = -(a.zero() + (a * b).is_negative());
    Ok((a * b, a.binary(Binary::MulHigh, b).differs(extension)))
}

fn neg(a: Term) -> Flow<Overflowing> {
    sub(a.zero(), a)
}

fn abs(a: Term) -> Flow<Overflowing> {
    Ok((a.abs(), is_signed_minimum(a)))
}

fn shl(a: Term, n: Term) -> Flow<Overflowing> {
    Ok((a << n, width(a).le(n)))
}

fn shr(a: Term, n: Term) -> Flow<Overflowing> {
    Ok((a >> n, width(a).le(n)))
}

fn div(a: Term, b: Term) -> Flow<Overflowing> {
    Ok((a / b, quotient_overflows(a, b)))
}

fn rem(a: Term, b: Term) -> Flow<Overflowing> {
    Ok((a % b, quotient_overflows(a, b)))
}

fn div_euclid(a: Term, b: Term) -> Flow<Overflowing> {
    let moved = b.is_negative().select((a / b).plus(1), (a / b).plus(-1));
    Ok(((a % b).is_negative().select(moved, a / b), quotient_overflows(a, b)))
}

fn rem_euclid(a: Term, b: Term) -> Flow<Overflowing> {
    Ok(((a % b).is_negative().select(a % b + b.abs(), a % b), quotient_overflows(a, b)))
}

/// From the highest bit down, so that no step is larger than the result.
fn pow(base: Term, exponent: Term) -> Flow<Overflowing> {
    let (product, overflows) = (Var::new(base.int(1), "power"), Var::new(Term::bool(false), ""));
    let bits = bit_length(exponent);
    loops::count(bits.cast(Scalar::U64), &|k| {
        let factor = is_odd(exponent >> (bits.plus(-1) - k)).select(base, base.int(1));
        let (square, first) = mul(product.term()?, product.term()?)?;
        let (next, second) = mul(square, factor)?;
        product.set(next);
        overflows.set(overflows.term()? | first | second);
        Ok(())
    })?;
    Ok((product.term()?, overflows.term()?))
}

fn saturate(result: Flow<Overflowing>, is_downward: Term) -> Flow<Term> {
    let (value, overflows) = result?;
    let (least, greatest) = value.scalar().range();
    Ok(overflows.select(is_downward.select(value.int(least), value.int(greatest)), value))
}

fn saturating_add(a: Term, b: Term) -> Flow<Term> {
    saturate(add(a, b), b.is_negative())
}

fn saturating_sub(a: Term, b: Term) -> Flow<Term> {
    saturate(sub(a, b), !b.is_negative())
}

fn with_carry(
    op: fn(Term, Term) -> Flow<Overflowing>,
    a: Term,
    b: Term,
    carry: Term,
) -> Flow<Overflowing> {
    let (partial, first) = op(a, b)?;
    let (total, second) = op(partial, carry.cast(a.scalar()))?;
    Ok((total, first ^ second))
}

/// The low and the high half of `a * b` plus `addends`.
fn wide_mul_add(a: Term, b: Term, addends: &[Term]) -> Flow<(Term, Term)> {
    addends.iter().try_fold((a * b, a.binary(Binary::MulHigh, b)), |(low, high), &addend| {
        add(low, addend).map(|(low, carry)| (low, high + carry))
    })
}

/// What `a` lacks of a multiple of `b`.
fn to_multiple(a: Term, b: Term) -> Term {
    (a % b).is_zero().select(a.zero(), b - a % b)
}

fn count(op: Unary, a: Term) -> Term {
    a.unary(op).cast(Scalar::U32)
}

/// The number of bits up to the highest that is set, as a `u32`.
pub(super) fn bit_length(a: Term) -> Term {
    width(a) - count(Unary::LeadingZeros, a)
}

/// Zero, if it overflows.
fn next_power_of_two(a: Term) -> Term {
    let bits = bit_length(a.max(a.int(1)).plus(-1));
    bits.lt(width(a)).select(a.int(1) << bits, a.zero())
}

/// The root in `f64` is within one of the answer.
fn isqrt(a: Term) -> Term {
    let n = a.cast(Scalar::U64);
    let largest = n.int(u32::MAX.into());
    let near = n.cast(Scalar::F64).math(Math::Sqrt).cast(Scalar::U64).min(largest);
    let is_too_low = near.lt(largest) & (near.plus(1) * near.plus(1)).le(n);
    (near - n.lt(near * near) + is_too_low).cast(a.scalar())
}

fn ilog2(a: Term) -> Data {
    Data::option(a.zero().lt(a), bit_length(a).plus(-1))
}

fn ilog(a: Term, base: Term) -> Flow<Data> {
    let is_defined = a.zero().lt(a) & base.int(1).lt(base);
    let (rest, digits) = (Var::new(a, "rest"), Var::new(width(a).zero(), "digits"));
    loops::repeat(is_defined & base.le(a), || {
        rest.set(rest.term()? / base);
        digits.set(digits.term()?.plus(1));
        Ok(base.le(rest.term()?))
    })?;
    Ok(Data::option(is_defined, digits.term()?))
}

fn logarithm(checked: Flow<Data>) -> Flow<Data> {
    unwrap(&checked?, "an integer logarithm needs a positive number and a base above 1")
}

fn rotate_left(a: Term, n: Term) -> Term {
    ((a.bits() << n) | (a.bits() >> -n)).cast(a.scalar())
}

fn bytes(a: Term) -> impl DoubleEndedIterator<Item = Term> {
    let bits = a.bits();
    (0..a.scalar().bytes()).map(move |k| (bits >> bits.int(8 * k as i128)).cast(Scalar::U8))
}

pub(super) fn to_bytes(a: Term, is_big_endian: bool) -> Data {
    let bytes = bytes(a).map(Data::from);
    if is_big_endian { Data::array(bytes.rev()) } else { Data::array(bytes) }
}

/// A number from its bytes, the most significant first.
pub(super) fn from_bytes(scalar: Scalar, bytes: impl Iterator<Item = Term>) -> Term {
    let zero = Term::integer(scalar.unsigned(), 0);
    let bits = bytes.fold(zero, |high, byte| (high << zero.int(8)) | byte);
    if scalar.is_float() { bits.bitcast(scalar) } else { bits.cast(scalar) }
}

fn swapped_if(swaps: bool, a: Term) -> Term {
    if swaps { from_bytes(a.scalar(), bytes(a)) } else { a }
}
