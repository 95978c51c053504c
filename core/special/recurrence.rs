//! The three-term recurrences that take a Bessel function from orders 0 and 1 to a moderate order.
//!
//! An `offset` of 1/2 is added to each order for a spherical function.

use super::fits::is_single;
use crate::{Real, device};

/// J and Y take Debye's expansions from this order on. Their recurrences then never start below order 1.
pub(super) const LARGE_ORDER: u32 = 80;

/// 2^32. A product of ratios is kept larger by this, so that it keeps its digits where the result is nearly subnormal.
const HEADROOM: f64 = 4_294_967_296.0;

/// J or spherical j of an `order` from 2 up to [`LARGE_ORDER`], from those of orders 0 and 1.
///
/// Going up is stable only as far as `x`. The function has no zero near there, so a ratio takes it the rest of the way.
#[device]
#[inline]
pub(super) fn first_kind<T: Real>(order: u32, offset: T, x: T, zeroth: T, first: T) -> T {
    let (mut lower, mut value, step) = (zeroth, first, T::of(2.0) / x);
    for k in 1..order {
        if x < T::of((k + 1) as f64) {
            break;
        }
        (lower, value) = (value, (T::of(k as f64) + offset) * step * value - lower);
    }
    if x >= T::of(order as f64) {
        return value;
    }
    let extra = if is_single::<T>() { 7 + order / 3 } else { 13 + order / 2 };
    raised(value, x, Descent { order, extra, offset, sign: -T::ONE, reach: x })
}

/// Y with a `sign` of -1, or K with 1, from those of orders 0 and 1.
#[device]
#[inline]
pub(super) fn second_kind<T: Real>(order: u32, sign: T, x: T, zeroth: T, first: T) -> T {
    let (mut lower, mut value, step) = (zeroth, first, T::of(2.0) / x);
    for k in 1..order {
        // One more step could subtract two infinities.
        if value.is_infinite() {
            break;
        }
        (lower, value) = (value, T::of(k as f64) * step * value + sign * lower);
    }
    value
}

/// A run of the recurrence from high orders to low ones, which is stable for J and I (Miller's method).
#[device]
pub(super) struct Descent<T> {
    /// The order that is wanted.
    pub(super) order: u32,
    /// How much higher it starts, so that the error of its first guess has died out by then.
    pub(super) extra: u32,
    pub(super) offset: T,
    /// -1 for J, and 1 for I.
    pub(super) sign: T,
    /// It ends at the highest order that is no more than this, or at order 1.
    pub(super) reach: T,
}

/// The function at the order that is wanted, from its `known` value where the descent ends.
///
/// The recurrence is that of the function divided by the first term of its power series, which stays in range.
#[device]
#[inline]
pub(super) fn raised<T: Real>(known: T, x: T, descent: Descent<T>) -> T {
    let Descent { order, extra, offset, sign, reach } = descent;
    let square = sign * T::of(0.25) * x * x;
    let below = |k: u32, upper: T, current: T| {
        let at = T::of(k as f64) + offset;
        current + square * (at * (at + T::ONE)).recip() * upper
    };
    let (mut upper, mut current) = (T::ONE, T::ONE);
    for k in 0..extra {
        (upper, current) = (current, below(order + extra - k, upper, current));
    }
    let (wanted, mut first_terms) = (current, T::of(HEADROOM));
    for k in 0..order - 1 {
        let at = T::of((order - k) as f64);
        if at <= reach {
            break;
        }
        (upper, current) = (current, below(order - k, upper, current));
        first_terms *= x / (T::of(2.0) * (at + offset));
    }
    known * (wanted / current) * first_terms / T::of(HEADROOM)
}

/// The `value` at `|x|` of a function that is even or odd as its `order` is, made that at `x`.
#[device]
#[inline]
pub(super) fn with_parity<T: Real>(order: u32, x: T, value: T) -> T {
    if order % 2 == 1 { value * T::ONE.copysign(x) } else { value }
}
