//! The unit of length on each infinite axis.
//!
//! Boxes start about one unit long, and each octave out to a wide peak costs a slab of them. On
//! three axes or more that is too many. So a scout goes out each way along each axis, in octaves,
//! for as long as each holds more of every component than the last.

use crate::integrand::rule_builder::{RuleBuilder, piece};
use crate::integrand::rules::unbounded::stretch;
use crate::ir::{Binary, Compare, Scalar, Value};
use crate::{Element, Real, Result, elementwise};

#[derive(Clone, Copy, Element)]
struct Scout<T: Real> {
    /// Twice the axis, and 1 on the way up.
    ray: u32,
    distance: T,
}

#[elementwise]
fn coordinate<T: Real>(scout: Scout<T>, [lower, upper]: [T; 2], axis: u32) -> T {
    let anchor = if lower.is_finite() {
        lower
    } else if upper.is_finite() {
        upper
    } else {
        T::ZERO
    };
    let is_up = upper.is_infinite() && (lower.is_finite() || scout.ray % 2 == 1);
    if scout.ray / 2 != axis || lower.is_finite() && upper.is_finite() {
        stretch(lower, upper, T::of(0.6), T::of(0.4)).0
    } else if is_up {
        anchor + scout.distance
    } else {
        anchor - scout.distance
    }
}

/// Whether the scout goes on, as far as this component and those before it say, and the component's
/// mass in this octave.
#[elementwise]
fn rises<T: Real>(scout: Scout<T>, others: bool, sample: T, before: T) -> (bool, T) {
    let mass = sample.abs() * scout.distance;
    (others && mass > if scout.distance == T::ONE { T::ZERO } else { before }, mass)
}

/// Its next place, and the unit that it has found for an `axis` so far.
#[elementwise]
fn advance<T: Real>(scout: Scout<T>, goes_on: bool, (axis, unit): (u32, T)) -> (Scout<T>, T) {
    let Scout { ray, distance } = scout;
    if goes_on && distance < T::of(1e9) {
        return (Scout { ray, distance: distance + distance }, unit);
    }
    let found = if distance > T::of(8.0) { T::of(0.5) * distance } else { T::ONE };
    let unit = if ray / 2 != axis {
        unit
    } else if ray % 2 == 0 {
        found
    } else {
        unit.min(found)
    };
    (Scout { ray: ray + 1, distance: T::ONE }, unit)
}

pub(super) fn units(rule: &mut RuleBuilder) -> Result<Vec<Value>> {
    let (rank, one) = (rule.lower.len(), rule.builder.float(rule.float, 1.0));
    let components = rule.guide.unwrap_or(rule.components);
    let components: Vec<_> = (0..components).filter(|&k| !rule.is_constant(k)).collect();
    if rank < 3 {
        return Ok(vec![one; rank]);
    }
    let builder = &mut rule.builder;
    let axes: Vec<_> = (0..rank).map(|axis| builder.integer(Scalar::U32, axis as i128)).collect();
    let are_finite: Vec<_> =
        (0..rank).map(|k| builder.is_finite(&[rule.lower[k], rule.upper[k]])).collect();
    let (no, yes) = (builder.bool(false), builder.bool(true));
    let enter = are_finite.iter().fold(no, |others, &is| builder.select(is, others, yes));

    builder.open_loop();
    let initial = [vec![axes[0]], vec![one; 1 + rank + components.len()]].concat();
    let state: Vec<_> =
        initial.iter().map(|&value| builder.carry(builder.depth(), value)).collect();
    let (scout, (units, before)) = (&state[..2], state[2..].split_at(rank));
    let axis = builder.binary(Binary::Shr, scout[0], axes[1]);
    let (mut x, mut goes_on) = (Vec::new(), no);
    for k in 0..rank {
        let arguments = [scout, &[rule.lower[k], rule.upper[k], axes[k]]].concat();
        x.extend(rule.call(piece!(rule, coordinate), &arguments, &[])?);
        let is_own = rule.builder.compare(Compare::Eq, axis, axes[k]);
        let is_open = rule.builder.select(are_finite[k], no, is_own);
        goes_on = rule.builder.binary(Binary::Or, goes_on, is_open);
    }
    let (samples, mut next) = (rule.sample(&x, None).values, state.clone());
    for (k, &component) in components.iter().enumerate() {
        let arguments = [scout, &[goes_on, samples[component], before[k]]].concat();
        let risen = rule.call(piece!(rule, rises), &arguments, &[])?;
        (goes_on, next[2 + rank + k]) = (risen[0], risen[1]);
    }
    for k in 0..rank {
        let arguments = [scout, &[goes_on, axes[k], units[k]]].concat();
        let advanced = rule.call(piece!(rule, advance), &arguments, &[])?;
        (next[0], next[1], next[2 + k]) = (advanced[0], advanced[1], advanced[2]);
    }
    let rays = rule.builder.integer(Scalar::U32, 2 * rank as i128);
    let again = rule.builder.compare(Compare::Lt, next[0], rays);
    Ok(rule.builder.close_loop(enter, again, &next)[2..2 + rank].to_vec())
}
