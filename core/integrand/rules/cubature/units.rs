//! The unit of length on each infinite axis.
//!
//! Boxes start about one unit long, and each octave out to a wide peak costs a slab of them. On
//! three axes or more that is too many. So a scout goes out each way along each axis, in octaves,
//! for as long as each holds more of every component than the last.

use crate::integrand::piece::call;
use crate::integrand::rule_builder::RuleBuilder;
use crate::integrand::rules::unbounded::stretch;
use crate::ir::{Operand, Scalar, Value};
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
    let (rank, one) = (rule.rank, rule.builder.float(rule.float, 1.0));
    let components = rule.guide.unwrap_or(rule.components);
    let components: Vec<_> = (0..components).filter(|&k| !rule.is_constant(k)).collect();
    if rank < 3 {
        return Ok(vec![one; rank]);
    }
    let limits = [&rule.lower[..], &rule.upper].concat();
    let (is_bounded, no) = (rule.builder.is_finite(&limits), rule.builder.bool(false));
    let initial = [vec![rule.builder.zero(Scalar::U32)], vec![one; 1 + rank + components.len()]];
    let (enter, state) =
        (rule.emit(is_bounded.equals(no)), rule.builder.open_loop_with(&initial.concat()));
    let (scout, (units, before)) = (&state[..2], state[2..].split_at(rank));
    let (mut x, mut goes_on) = (Vec::new(), no);
    for k in 0..rank {
        x.extend(call!(rule, coordinate::<T>(scout, rule.limits(k), k))?);
        let is_finite = rule.builder.is_finite(&rule.limits(k));
        goes_on = rule.emit(goes_on | is_finite.pick(no, (scout[0] >> 1).equals(k)));
    }
    let (samples, mut next) = (rule.sample(&x, None).values, state.clone());
    for (k, &component) in components.iter().enumerate() {
        let risen = call!(rule, rises::<T>(scout, goes_on, samples[component], before[k]))?;
        (goes_on, next[2 + rank + k]) = (risen[0], risen[1]);
    }
    for k in 0..rank {
        let advanced = call!(rule, advance::<T>(scout, goes_on, k, units[k]))?;
        (next[0], next[1], next[2 + k]) = (advanced[0], advanced[1], advanced[2]);
    }
    let again = rule.emit(next[0].below(2 * rank));
    Ok(rule.builder.close_loop(enter, again, &next)[2..2 + rank].to_vec())
}
