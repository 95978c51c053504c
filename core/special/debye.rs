//! Bessel functions of large order ν, by Debye's expansions in 1/w, where w² is `|ν² - x²|` or `ν² + x²`.
//!
//! All of it is in `f64`, since an exponent or a phase is about ν times as wrong as what it is made of.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, TAU};

use super::intrinsics::multiply_add;
use crate::device;

const TERMS: usize = 12;

/// The expansions of J and Y have all their digits where the order is this many times ∛x away from `x`.
const GAP: f64 = 11.0;

/// `[k][j]` is the coefficient of `p^(k + 2j)` in Debye's polynomial `u[k]`, by its definition:
/// `u[k + 1] = p² (1 - p²) u[k]' / 2 + ∫ (1 - 5p²) u[k] dp / 8`.
const POLYNOMIALS: [[f64; TERMS]; TERMS] = {
    let mut all = [[0.0; TERMS]; TERMS];
    all[0][0] = 1.0;
    let mut k = 0;
    while k + 1 < TERMS {
        let mut j = 0;
        while j <= k {
            let power = (k + 2 * j) as f64;
            all[k + 1][j] += all[k][j] * (power / 2.0 + 0.125 / (power + 1.0));
            all[k + 1][j + 1] -= all[k][j] * (power / 2.0 + 0.625 / (power + 3.0));
            j += 1;
        }
        k += 1;
    }
    all
};

/// The sums of the even and of the odd terms. The `sign` is -1 where the function oscillates, and w is imaginary.
#[device]
fn series(order: f64, w: f64, sign: f64) -> (f64, f64) {
    let inverse = w.recip();
    let square = sign * inverse * inverse;
    let p_squared = order * order * square;
    let mut sums = [0.0_f64; 2];
    for k in (0..TERMS).rev() {
        let mut term = POLYNOMIALS[k][k];
        for j in (0..k).rev() {
            term = multiply_add(term, p_squared, POLYNOMIALS[k][j]);
        }
        sums[k % 2] = if k + 2 < TERMS { sums[k % 2] * square + term } else { term };
    }
    (sums[0], sums[1] * inverse)
}

/// J, or else Y, for a finite `x` that is not negative.
///
/// Near the turning point, where the order is `x`, the expansions fail. So two orders are taken from the side on
/// which the function is smaller, and the recurrence goes from those, in at most `2 GAP ∛x` steps.
#[device]
pub(super) fn cylinder(is_first_kind: bool, order: f64, x: f64) -> f64 {
    let step = if is_first_kind { -1.0_f64 } else { 1.0 };
    let mut at = order;
    while (at - x).abs().powi(3) < GAP * GAP * GAP * x {
        at -= step;
    }
    // As a loop, the expansion is written once, and is skipped by the items of other orders.
    let mut seed = if at == order { at } else { at - step };
    let (mut before, mut value) = (0.0_f64, 0.0_f64);
    while seed != at + step {
        (before, value) = (value, expansion(is_first_kind, seed, x));
        seed += step;
    }
    while at != order {
        (before, value) = (value, 2.0 * at / x * value - before);
        at += step;
    }
    value
}

#[device]
fn expansion(is_first_kind: bool, order: f64, x: f64) -> f64 {
    let w = (x - order).abs().sqrt() * (x + order).sqrt();
    let (even, odd) = series(order, w, 1.0_f64.copysign(order - x));
    let amplitude = FRAC_2_PI.sqrt() / w.sqrt();
    if x > order {
        let (sin, cos) = phase(order, x, w);
        let wave = if is_first_kind { cos * even + sin * odd } else { sin * even - cos * odd };
        return amplitude * wave;
    }
    // The exponential is taken in halves, since it leaves the range before the result does.
    let power = if is_first_kind { 0.5 } else { -0.5 };
    let half = if w < 0.5 * order {
        (power * (w - order * ((order - x + w) / x).ln_1p())).exp()
    } else {
        (x / (order + w) * (w / order).exp()).powf(power * order)
    };
    half * (amplitude * if is_first_kind { 0.5 * (even + odd) } else { odd - even }) * half
}

/// The sine and cosine of `w - ν acos(ν/x) - π/4`. Far out, that is `x` and a rest, which are never added.
#[device]
fn phase(order: f64, x: f64, w: f64) -> (f64, f64) {
    let angle = (w.min(order) / w.max(order)).atan();
    let (whole, rest) = if w < order {
        (0.0, w - order * angle - FRAC_PI_4)
    } else {
        let turns = (2.0 * order + 1.0) / 8.0;
        (x, order * angle - order * order / (x + w) - TAU * turns.fract())
    };
    let ((sin, cos), (rest_sin, rest_cos)) = (whole.sin_cos(), rest.sin_cos());
    (sin * rest_cos + cos * rest_sin, cos * rest_cos - sin * rest_sin)
}

/// I, or else K, for an `x` that is not negative.
#[device]
pub(super) fn modified(is_first_kind: bool, order: f64, x: f64) -> f64 {
    // Every order is out of range long before this.
    let x = if x > 1e30 { 1e30 } else { x };
    let w = (order * order + x * x).sqrt();
    let (even, odd) = series(order, w, 1.0);
    // Where most of the exponent is `x`, which is exact, that is kept apart.
    let (apart, rest) =
        if order < x && x < 1000.0 { (x, order / (w + x)) } else { (0.0, w / order) };
    let power = if is_first_kind { 0.5 } else { -0.5 };
    let half = (power * apart).exp() * (x / (order + w) * rest.exp()).powf(power * order);
    let sum = if is_first_kind {
        (even + odd) * TAU.sqrt().recip()
    } else {
        (even - odd) * FRAC_PI_2.sqrt()
    };
    half * (sum / w.sqrt()) * half
}
