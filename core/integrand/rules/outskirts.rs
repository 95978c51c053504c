//! The mass that lies too far out along infinite axes for even samples to meet.
//!
//! A share of about `1 / r` of them is as far as `r` along one axis, so next to none is that far
//! along all. A few samples on a diagonal stand for that part of the range.

use super::unbounded::stretch;
use crate::integrand::piece::call;
use crate::integrand::rule_builder::RuleBuilder;
use crate::ir::{Operand, Scalar, Value};
use crate::{Real, Result, elementwise};

/// The samples, each three times as far out as the last. They reach about a million.
const SAMPLES: usize = 12;

/// A part of the range that has a larger share of the even samples is left to them.
const RARE: f64 = 1e-4;

/// A sample's coordinate along an axis. With it, the `volume` that the sample stands for, and the
/// `share` of even samples that get so far, as far as this axis and those before it say.
#[elementwise]
fn coordinate<T: Real>(
    [lower, upper]: [T; 2],
    [number, axis]: [usize; 2],
    [volume, share]: [f64; 2],
) -> (T, [f64; 2]) {
    // Axes differ a little, since an integrand may be singular where two coordinates are equal.
    let distance = 3f64.powi(number as i32) * (16.0 + (axis % 7) as f64);
    let is_open = lower.is_infinite() || upper.is_infinite();
    let near = if is_open { distance.recip() } else { 0.3 + 0.02 * (axis % 7) as f64 };
    let is_up = lower.is_finite() || upper.is_infinite() && axis % 2 == 0;
    let (t, rest) = if is_up { (1.0 - near, near) } else { (near, 1.0 - near) };
    let (x, slope) = stretch(lower, upper, T::of(t), T::of(rest));
    let part = if is_open { 2.0 * near } else { 1.0 };
    let sides = if lower.is_infinite() && upper.is_infinite() { 2.0 } else { 1.0 };
    (x, [volume * sides * part * slope.as_f64(), share * part])
}

/// The `mass` so far with a sample's own, and that alone. The `last` sample had so much.
#[elementwise]
fn add<T: Real>([mass, last]: [f64; 2], sample: T, [volume, share]: [f64; 2]) -> [f64; 2] {
    // A sample may be well off the distance that has the most mass.
    let own = 4.0 * sample.abs().as_f64() * volume;
    // Mass that rises outward may go on rising along some axes after the diagonal has left it.
    let rise = if own > last && last > 0.0 { (own / last).min(1e3) } else { 1.0 };
    [if share < RARE && own.is_finite() { mass + own * rise * rise } else { mass }, own]
}

/// A generous guess for each component, which is 0 unless two axes are infinite.
pub(super) fn masses(rule: &mut RuleBuilder) -> Result<Vec<Value>> {
    let [mut open, none, one] = [0, 0, 1].map(|number| rule.builder.index(number));
    for axis in 0..rule.rank {
        let is_finite = rule.builder.is_finite(&rule.limits(axis));
        open = rule.emit(open + is_finite.pick(none, one));
    }
    let samples = rule.builder.index(SAMPLES);
    let count = rule.emit(one.below(open).pick(samples, none));
    let zeros = vec![rule.builder.zero(Scalar::F64); 2 * rule.components];
    let sums = rule.repeat(count, &zeros, |rule, number, sums| {
        let (mut x, mut extent) = (Vec::new(), vec![rule.builder.float(Scalar::F64, 1.0); 2]);
        for axis in 0..rule.rank {
            extent = call!(rule, coordinate::<T>(rule.limits(axis), number, axis, extent))?;
            x.push(extent.remove(0));
        }
        let each = sums.chunks(2).zip(rule.sample(&x, None).values);
        let next = each.map(|(sums, sample)| call!(rule, add::<T>(sums, sample, extent)));
        Ok(next.collect::<Result<Vec<_>>>()?.concat())
    })?;
    Ok(sums.into_iter().step_by(2).collect())
}
