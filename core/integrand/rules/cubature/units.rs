//! The unit of length on each infinite axis.
//!
//! Boxes start about one unit long, and each octave out to a wide peak costs a slab of them. On
//! three axes or more that is too many. So a scout goes out each way along each axis, in octaves,
//! for as long as each holds more of every component than the last.
//!
//! A peak at the origin may also be so narrow that it underflows at every box's samples. So if the
//! scout's first sample is zero, it goes in along all axes at once until one is not.

use crate::integrand::piece::call;
use crate::integrand::rule_builder::RuleBuilder;
use crate::integrand::rules::unbounded::stretch_in;
use crate::ir::{Operand, Scalar, Value};
use crate::{Element, Real, Result, elementwise};

/// The factor of each step in, and the least distance that those come to.
const STEP_IN: f64 = 1.0 / 1024.0;
const NEAREST: f64 = 1e-19;

#[derive(Clone, Copy, Element)]
struct Scout<T: Real> {
    /// Twice the axis, and 1 on the way up.
    ray: u32,
    distance: T,
    /// The distance at which each ray starts, and whether that is still to be found.
    start: T,
    is_going_in: bool,
}

/// The scalars in a [`Scout`].
const SCOUT: usize = 4;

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
        stretch_in(scout.start, [lower, upper], T::of(0.6), T::of(0.4)).0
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
    (others && mass > if scout.distance == scout.start { T::ZERO } else { before }, mass)
}

/// Its next place, and the unit that it has found for an `axis` so far. Its sample `is_seen` if some
/// component is finite and not zero.
#[elementwise]
fn advance<T: Real>(
    scout: Scout<T>,
    [goes_on, is_seen]: [bool; 2],
    (axis, unit): (u32, T),
) -> (Scout<T>, T) {
    let Scout { ray, distance, start, is_going_in } = scout;
    if is_going_in && !(is_seen && start == T::ONE) {
        let nearer = start * T::of(STEP_IN);
        let is_going_in = !is_seen && nearer > T::of(NEAREST);
        // Boxes find what one step does, which may be only the tail of a peak elsewhere.
        let found = if is_seen && start < T::of(STEP_IN) { start } else { T::ONE };
        let start = if is_going_in { nearer } else { found };
        return (Scout { ray, distance: start, start, is_going_in }, start);
    }
    if goes_on && distance < T::of(1e9) {
        return (Scout { ray, distance: distance + distance, start, is_going_in: false }, unit);
    }
    let found = if distance > T::of(8.0) * start { T::of(0.5) * distance } else { start };
    let unit = if ray / 2 != axis {
        unit
    } else if ray % 2 == 0 {
        found
    } else {
        unit.min(found)
    };
    (Scout { ray: ray + 1, distance: start, start, is_going_in: false }, unit)
}

pub(super) fn units(rule: &mut RuleBuilder) -> Result<Vec<Value>> {
    let (rank, one) = (rule.rank, rule.builder.float(rule.float, 1.0));
    let components = rule.passengers.start;
    let components: Vec<_> = (0..components).filter(|&k| !rule.hides_nothing(k)).collect();
    let limits = [&rule.lower[..], &rule.upper].concat();
    let (is_bounded, no) = (rule.builder.is_finite(&limits), rule.builder.bool(false));
    let mut initial = vec![rule.builder.zero(Scalar::U32), one, one, rule.builder.bool(true)];
    initial.resize(SCOUT + rank + components.len(), one);
    let (enter, state) = (rule.emit(is_bounded.equals(no)), rule.builder.open_loop_with(&initial));
    let (scout, (units, before)) = (&state[..SCOUT], state[SCOUT..].split_at(rank));
    let (mut x, mut goes_on, mut is_seen) = (Vec::new(), no, no);
    for k in 0..rank {
        x.extend(call!(rule, coordinate::<T>(scout, rule.limits(k), k))?);
        let is_finite = rule.builder.is_finite(&rule.limits(k));
        goes_on = rule.emit(goes_on | is_finite.pick(no, (scout[0] >> 1).equals(k)));
    }
    let (samples, mut next) = (rule.sample(&x, None).values, state.clone());
    for (k, &component) in components.iter().enumerate() {
        let sample = samples[component];
        let risen = call!(rule, rises::<T>(scout, goes_on, sample, before[k]))?;
        (goes_on, next[SCOUT + rank + k]) = (risen[0], risen[1]);
        let is_finite = rule.builder.is_finite(&[sample]);
        is_seen = rule.emit(is_seen | is_finite & sample.differs(0));
    }
    for k in 0..rank {
        let advanced = call!(rule, advance::<T>(scout, goes_on, is_seen, k, units[k]))?;
        next[..SCOUT].copy_from_slice(&advanced[..SCOUT]);
        next[SCOUT + k] = advanced[SCOUT];
    }
    // On two axes it only goes in.
    let again = if rank < 3 { next[3] } else { rule.emit(next[0].below(2 * rank)) };
    Ok(rule.builder.close_loop(enter, again, &next)[SCOUT..SCOUT + rank].to_vec())
}
