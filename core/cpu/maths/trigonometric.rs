//! The circular functions, their inverses, and the sides of a right triangle.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::float::Float;

/// What `pi / 2` loses when it is rounded.
#[inline(always)]
fn quarter_turn_rest<F: Float>() -> F {
    F::either(-4.371139e-8, 6.123233995736766e-17)
}

/// Whether three terms of `pi / 2` are enough for this angle, or it is NaN.
#[inline(always)]
#[allow(clippy::neg_cmp_op_on_partial_ord, reason = "one comparison then covers NaN too")]
pub(super) fn is_reducible<F: Float>(x: F) -> bool {
    !(x.abs() >= F::either(2e5, 1e9))
}

/// A float whose low bits count the whole quarter turns in `x`.
#[inline(always)]
fn quarters<F: Float>(x: F) -> F {
    x.mul_add(F::of(FRAC_2_PI), F::SHIFT)
}

/// What is left of `x` without its whole quarter turns.
#[inline(always)]
pub(super) fn angle_rest<F: Float>(x: F) -> F {
    let n = F::SHIFT - quarters(x);
    let r = n.mul_add(quarter_turn_rest(), n.mul_add(F::of(FRAC_PI_2), x));
    n.mul_add(F::either(-1.7151245e-15, -1.4973849048591698e-33), r)
}

/// The sine and cosine of an [`angle_rest`].
#[inline(always)]
fn sides<F: Float>(r: F) -> (F, F) {
    let z = r * r;
    let sine = (r * z).mul_add(z.horner(F::SIN), r);
    (sine, z.mul_add(z.mul_add(z.horner(F::COS), F::of(-0.5)), F::of(1.0)))
}

/// The sine of `r` after `count` more quarter turns.
#[inline(always)]
fn turned<F: Float>(count: F, r: F) -> F {
    let (sine, cosine) = sides(r);
    let value = if count.has_bit(0) { cosine } else { sine };
    value.negated_by(count, 1)
}

/// The sine of `x`, given its [`angle_rest`].
#[inline(always)]
pub(super) fn sin_from<F: Float>(x: F, r: F) -> F {
    let value = turned(quarters(x), r);
    if x == F::of(0.0) { x } else { value }
}

/// The cosine of `x`, given its [`angle_rest`].
#[inline(always)]
pub(super) fn cos_from<F: Float>(x: F, r: F) -> F {
    turned(quarters(x) + F::of(1.0), r)
}

#[inline(always)]
pub(super) fn tan<F: Float>(x: F) -> F {
    let (count, (sine, cosine)) = (quarters(x), sides(angle_rest(x)));
    let (above, below) = if count.has_bit(0) { (-cosine, sine) } else { (sine, cosine) };
    let value = above / below;
    if x == F::of(0.0) { x } else { value }
}

#[inline(always)]
pub(super) fn atan2<F: Float>(y: F, x: F) -> F {
    let (zero, is_steep) = (F::of(0.0), y.abs() > x.abs());
    let (short, long) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // Two zeros make a slope of 0, and two infinities a slope of 1.
    let (quotient, tie) = (short / long, if long == zero { zero } else { F::of(1.0) });
    let t = if short == long { tie } else { quotient };
    let z = t * t;
    let angle = (t * z).mul_add(z.polynomial(F::ATAN), t);

    let flat_turns = if x.is_sign_negative() { F::of(2.0) } else { zero };
    let turns = if is_steep { F::of(1.0) } else { flat_turns };
    let angle = if is_steep == x.is_sign_negative() { angle } else { -angle };
    turns.mul_add(F::of(FRAC_PI_2), turns.mul_add(quarter_turn_rest(), angle)).copysign(y)
}

/// `sqrt(1 - x^2)`.
#[inline(always)]
pub(super) fn cathetus<F: Float>(x: F) -> F {
    (-x).mul_add(x, F::of(1.0)).sqrt()
}

/// Whether the sum of the squares neither overflows nor loses digits to underflow.
#[inline(always)]
pub(super) fn has_ordinary_squares<F: Float>(x: F, y: F) -> bool {
    let sum = x.abs() + y.abs();
    (sum == F::of(0.0)) | ((sum > F::either(1e-14, 1e-140)) & (sum < F::either(1e18, 1e150)))
}

/// For a pair that [`has_ordinary_squares`].
#[inline(always)]
pub(super) fn hypot<F: Float>(x: F, y: F) -> F {
    // In a fixed order, so that swapping the two changes nothing.
    let (short, long) = if x.abs() < y.abs() { (x, y) } else { (y, x) };
    long.mul_add(long, short * short).sqrt()
}
