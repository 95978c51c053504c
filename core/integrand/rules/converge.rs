//! Rules that halve their step level by level: how far off the last estimate may be, and when to stop.

use super::tolerance::{Known, Tally, status, tolerances};
use crate::element::Flat;
use crate::integrand::Status;
use crate::integrand::method::{MOST_POINTS, Method, Scheme};
use crate::integrand::piece::call;
use crate::integrand::rule_builder::{RuleBuilder, Verdict};
use crate::ir::{Operand, Scalar, Value};
use crate::{Element, Result, device, elementwise};

/// While nothing has been seen of a component, levels are added until there are this many samples.
const SEARCHED: u64 = 4096;
/// A change that falls by this factor from one level to the next is a sign of a smooth integrand.
const SMOOTH_FALL: f64 = 48.0;

/// A sequence of estimates. The first scalar of its state is the next level's count, a `u32`.
pub(super) trait Sequence {
    fn start(rule: &mut RuleBuilder) -> Vec<Value>;

    /// The two summands of each component, and then the trap.
    fn term(rule: &mut RuleBuilder, state: &[Value], k: Value) -> Result<Vec<Value>>;

    fn advance(rule: &mut RuleBuilder, state: &[Value], totals: &[Value]) -> Result<Advanced>;
}

pub(super) struct Advanced {
    pub(super) state: Vec<Value>,
    /// The scalars of a [`Reading`] for each component.
    pub(super) readings: Vec<Value>,
    /// Whether there have been enough levels for their changes to mean something.
    pub(super) is_ripe: Value,
}

/// One component's estimate after a level.
#[derive(Clone, Copy, Element)]
pub(super) struct Reading {
    pub(super) value: f64,
    /// The integral of the absolute value.
    pub(super) size: f64,
    /// How much may lie where no level samples.
    pub(super) cut: f64,
}

#[derive(Clone, Copy, Element)]
struct Track {
    value: f64,
    error: f64,
    /// By how much the value moved at each of the last levels, the latest first.
    changes: [f64; 3],
}

#[derive(Clone, Copy, Element)]
struct Course {
    count: u32,
    evaluations: u64,
    status: Status,
}

/// How far a value may be from its limit, given its last changes and what rounding alone can cause.
///
/// One small change proves nothing, since at a kink or a step two levels agree by chance.
#[device]
fn remainder(changes: [f64; 4], noise: f64) -> f64 {
    let [last, second, third, fourth] = changes;
    let falls = |new: f64, old: f64, factor: f64| new <= noise || new * factor <= old;
    if last.max(second) <= noise {
        0.0
    } else if falls(last, second, SMOOTH_FALL)
        && falls(second, third, SMOOTH_FALL)
        && falls(third, fourth, 8.0)
    {
        // The last fall is believed only as far as the one before it went.
        (2.0 * last).max(second * (second / third).min(1.0))
    } else {
        // The sum of a geometric series, at the rate of the last four levels.
        let rate = (last.max(second) / third.max(fourth)).sqrt().min(0.97);
        2.0 * last.max(second).max(third * rate.min(0.5)) / (1.0 - rate)
    }
}

/// A component's track after a level, and the part of its error that more levels may lessen and the
/// part that they cannot.
#[elementwise]
fn follow(track: Track, reading: Reading, epsilon: f64, is_ripe: bool) -> (Track, f64, f64) {
    let Reading { value, size, cut } = reading;
    let (change, [second, third, fourth]) = ((value - track.value).abs(), track.changes);
    let noise = 4.0 * epsilon * size;
    let (left, stuck) = (remainder([change, second, third, fourth], noise), noise + cut);
    let error = if is_ripe { left + stuck } else { f64::INFINITY };
    (Track { value, error, changes: [change, second, third] }, left, stuck)
}

#[elementwise]
fn is_erratic(left: f64, size: f64, evaluations: u64) -> bool {
    2.0 * left * (evaluations as f64).sqrt() > size
}

/// One component's tally.
#[elementwise]
fn weigh(
    reading: Reading,
    (track, left, stuck): (Track, f64, f64),
    tolerance: f64,
    is_ripe: bool,
) -> Tally {
    let (Reading { value, size, cut }, is_met) = (reading, track.error <= tolerance);
    Tally {
        is_finite: (value + size).is_finite() && !cut.is_nan(),
        is_zero: size == 0.0 && is_ripe,
        is_met,
        // A tail of a peak can be under `abs_tol`, so an error must be small beside what was seen too.
        is_seen: !is_met || left < 0.1 * size,
        can_improve: !is_ripe || !is_met && (stuck < tolerance || left > stuck),
    }
}

#[elementwise]
fn decide(tally: Tally, course: Course, next: u32, most: u64) -> Course {
    let evaluations = course.evaluations + u64::from(course.count);
    let is_searching = !tally.is_seen && evaluations < SEARCHED;
    let is_affordable = next <= MOST_POINTS && evaluations + u64::from(next) <= most;
    let goes_on = tally.is_finite && (is_searching || tally.can_improve) && is_affordable;
    Course { count: if goes_on { next } else { 0 }, evaluations, status: status(tally, false) }
}

pub(super) fn converge<S: Sequence>(mut rule: RuleBuilder) -> Result<Method> {
    let first = S::start(&mut rule);
    let course = rule.parameters_of(&Course::__layout(), "course");
    let tracks = rule.for_each_component::<Track>("track");
    let own = rule.parameters_like(&first);
    let state = [&course[..], &tracks, &own].concat();
    let mut start = [rule.zeros_like(&state[..state.len() - own.len()]), first].concat();
    start[0] = start[course.len() + tracks.len()];

    let k = rule.builder.parameter(Scalar::U32);
    let term = S::term(&mut rule, &own, k)?;

    let totals = rule.for_each_component::<[f64; 2]>("total");
    let Advanced { state: next, readings, is_ripe } = S::advance(&mut rule, &own, &totals)?;
    let (readings, tracks) = (readings.chunks(3), tracks.chunks(tracks.len() / rule.components));
    let (epsilon, evaluations) =
        (rule.epsilon(1.0), rule.emit(course[1] + course[0].to(Scalar::U64)));
    let is_searched = rule.emit((SEARCHED as usize).at_most(evaluations));
    let (mut steps, mut known, mut followed) = (Vec::new(), Vec::new(), Vec::new());
    for (track, reading) in tracks.clone().zip(readings.clone()) {
        let step = call!(rule, follow(track, reading, epsilon, is_ripe))?;
        let (left, blur, size) = (step[track.len()], step[track.len() + 1], reading[1]);
        let is_erratic = call!(rule, is_erratic(left, size, evaluations))?[0];
        known.push(Known { value: step[0], error: step[1], blur, size, is_erratic });
        followed.extend_from_slice(&step[..track.len()]);
        steps.push(step);
    }
    let tolerances = tolerances(&mut rule, &known, is_searched)?;
    let mut each = Vec::new();
    for ((reading, step), tolerance) in readings.zip(&steps).zip(tolerances) {
        each.push(call!(rule, weigh(reading, step, tolerance, is_ripe))?);
    }
    let tally = Tally::of_all(&mut rule, &each)?;
    let decided = call!(rule, decide(tally, course, next[0], rule.max_evaluations))?;

    let stages =
        Scheme::levels(&state, course[0], (k, term), (&totals, [decided, followed, next].concat()));
    let [values, errors] = [0, 1].map(|member| tracks.clone().map(|track| track[member]).collect());
    let verdict = Verdict { values, errors, evaluations: course[1], status: course[2] };
    rule.finish(start, stages, state, verdict)
}
