//! The rule as one thread runs it, inside any kernel or on the host.
//!
//! A thread has no room for a list of panels, so it goes depth first with a short stack. A *pass* splits each
//! panel whose error is over a bound. The first has no bound, and each later one takes its own from the one before.

use super::assessment::assess;
use super::panel::{Panel, SAMPLES, child, sample};
use super::{plain, standing};
use crate::integrand::rules::refine::{Part, weigh};
use crate::integrand::rules::tolerance::status;
use crate::{Element, Estimate, Real, Status, device};

/// A step takes about one level for each binary digit.
const DEPTH: usize = 56;

/// No panel is split after so many samples.
const MOST_EVALUATIONS: usize = 1 << 18;

/// Enough more to end the pass.
const LAST_EVALUATION: usize = MOST_EVALUATIONS + (DEPTH + 16) * SAMPLES;

/// How many times each first panel is halved in search of a sample that is not zero.
const SEARCHED: u32 = 4;

/// A drop can show as a five-hundredth of itself, and a slow tail holds many times its height times its distance.
const LOST_TAIL: f64 = 4096.0;

/// A panel that has been split, and whose second half is yet to be taken.
#[derive(Clone, Copy, Element)]
struct Parent<T: Real> {
    panel: Panel<T>,
    is_blank: bool,
    level: u32,
}

/// What the panels of a pass come to.
#[derive(Clone, Copy, Element)]
struct Pass {
    whole: Part<f64>,
    /// The first panels that it has begun.
    begun: u32,
    /// Whether a panel had to be split and was not, or a sample was itself exhausted.
    is_open: bool,
}

const NO_PANELS: Pass = Pass {
    whole: Part { value: 0.0, error: 0.0, stuck: 0.0, size: 0.0 },
    begun: 0,
    is_open: false,
};

/// What a panel's samples say.
#[derive(Clone, Copy, Element)]
struct Seen<T: Real> {
    part: Part<T>,
    witness: T,
    must_split: bool,
    is_exhausted: bool,
}

/// The integral of the estimates that `integrand` gives first, and that of their sizes. What it gives second
/// is a guide: a panel is also split where the guide's error is over `guide_bound`. What it gives third, its
/// *spills*, is a number that changes wherever a step of it leaves the floats' range.
#[device]
pub(in crate::integrand) fn integrate<T: Real>(
    [from, to]: [T; 2],
    tolerance: f64,
    guide_bound: Option<T>,
    integrand: impl Fn(T) -> (Estimate<T>, T, u32),
) -> (Estimate<T>, f64) {
    let (lower, upper) = if to < from { (to, from) } else { (from, to) };
    let blank = Parent { panel: plain(T::ZERO, T::ONE, 0).1, is_blank: false, level: 0 };
    let (mut stack, mut height, mut descends) = ([blank; DEPTH], 0_usize, false);
    let (mut bound, mut fraction, mut searched) = (f64::INFINITY, f64::INFINITY, 0);
    let (mut pass, mut evaluations, mut goes_on) = (NO_PANELS, 0, lower < upper);
    let mut outcome = if from == to { Status::Converged } else { Status::NonFinite };

    while goes_on && evaluations < LAST_EVALUATION {
        let (count, first) = plain(lower, upper, pass.begun);
        let (panel, level) = if height == 0 {
            pass.begun += 1;
            (first, 0)
        } else {
            let parent = stack[(height - 1).min(DEPTH - 1)];
            height -= usize::from(!descends);
            // An end or a tail comes second, so that closing in on it takes no room.
            let is_outer = descends != parent.panel.is_tail();
            (child(parent.panel, parent.is_blank, is_outer), parent.level + 1)
        };
        let Seen { part, witness, must_split, is_exhausted } =
            evaluate(panel, guide_bound, |x: T| integrand(x));
        evaluations += SAMPLES;

        let (must_split, may_search) = standing(panel, must_split);
        let (error, size) = (part.error.as_f64(), part.size.as_f64());
        let is_finite = (error + size).is_finite();
        let wants = must_split || error > bound + fraction * size || may_search && level < searched;
        descends = wants && is_finite && height < DEPTH && evaluations < MOST_EVALUATIONS;
        if descends {
            let panel = Panel { witness, ..panel };
            stack[height.min(DEPTH - 1)] = Parent { panel, is_blank: size == 0.0, level };
            height += 1;
        } else {
            // What the stack has no room for, no later pass can split.
            let cramped = if height < DEPTH { 0.0 } else { error };
            pass.whole.value += part.value.as_f64();
            pass.whole.error += error - cramped;
            pass.whole.stuck += part.stuck.as_f64() + cramped;
            pass.whole.size += size;
            pass.is_open |= must_split || is_exhausted;
        }

        if !is_finite || height == 0 && pass.begun == count {
            let Part { value, error, stuck, size } = pass.whole;
            let allowed = (tolerance * value.abs()).max(0.0);
            let tally = weigh(pass.whole, allowed, 1).0;
            let searches = !tally.is_seen && searched == 0;
            outcome = status(tally, pass.is_open);
            // A pass that is cut short is worse than the one before, so none starts with little left.
            goes_on = tally.is_finite
                && (searches || tally.can_improve)
                && evaluations < MOST_EVALUATIONS / 2;
            if searches {
                searched = SEARCHED;
            } else {
                let aim = allowed.max(stuck);
                let shrink = (0.25 * aim / error).clamp(1e-3, 0.25);
                bound = (bound * shrink).min(aim / 16.0);
                fraction =
                    (fraction * shrink).min(0.25 * if size > 0.0 { aim / size } else { tolerance });
            }
            if goes_on {
                pass = NO_PANELS;
            }
        }
    }
    let Part { value, error, stuck, size } = pass.whole;
    let (value, error) = (T::of(if to < from { -value } else { value }), T::of(error + stuck));
    let (value, error) =
        if outcome == Status::NonFinite { (T::NAN, T::NAN) } else { (value, error) };
    (Estimate { value, error, evaluations, status: outcome }, size)
}

#[device]
fn evaluate<T: Real>(
    panel: Panel<T>,
    guide_bound: Option<T>,
    integrand: impl Fn(T) -> (Estimate<T>, T, u32),
) -> Seen<T> {
    let (mut distances, mut values) = ([T::NAN; SAMPLES], [T::NAN; SAMPLES]);
    let (mut errors, mut guides) = ([T::NAN; SAMPLES], [T::NAN; SAMPLES]);
    let (mut has_errors, mut is_exhausted, mut j) = (false, false, 0);
    let (mut in_all, mut in_any) = (u32::MAX, 0);
    // As a `while` it stays a loop, with one copy of the integrand.
    while j < SAMPLES {
        let ((distance, x, is_taken, is_needed), at) = (sample(panel, j, true), j.min(SAMPLES - 1));
        distances[at] = distance;
        if is_taken {
            let (found, guide, spills) = integrand(x);
            if distance > T::ZERO {
                (in_all, in_any) = (in_all & spills, in_any | spills);
            }
            // A check that is an integral itself may diverge at a limit, and then says nothing.
            let is_vague = found.error > T::of(0.01) * found.value.abs();
            if is_needed || !is_vague {
                values[at] = found.value;
            }
            (errors[at], guides[at]) = (found.error, guide);
            has_errors |= found.error != T::ZERO;
            is_exhausted |= is_needed && found.status == Status::Exhausted;
        }
        j += 1;
    }
    let (mut part, mut witness, mut must_split) = assess(panel, distances, values);
    if has_errors {
        // No split lessens the samples' own errors, nor the roughness that they cause.
        let noise = assess(panel, distances, errors).0.value.abs();
        let rough = if part.error <= T::of(4.0) * noise { part.error } else { T::ZERO };
        part = Part { error: part.error - rough, stuck: part.stuck + noise + rough, ..part };
    }
    if in_any & !in_all != 0 && !panel.is_fitted {
        part = at_edge_of_range(panel, part);
    }
    if let Some(bound) = guide_bound {
        let (guide, own_witness, hides_peak) = assess(panel, distances, guides);
        if guide.error > bound || hides_peak {
            (witness, must_split) = (own_witness, true);
        }
    }
    Seen { part, witness, must_split, is_exhausted }
}

/// The part of a panel in which a step of the integrand leaves the range. If the samples drop there, as those of
/// `1 / cosh(x)^0.01` do at 710, a whole tail is lost. So the error is scaled from the panel's width to many times
/// its distance. Splits take that away where the samples are smooth, and leave it where they drop.
#[device]
fn at_edge_of_range<T: Real>(panel: Panel<T>, part: Part<T>) -> Part<T> {
    let share = T::ONE - panel.near / panel.far;
    let error = part.error * (T::of(LOST_TAIL) / share);
    if share <= T::EPSILON.sqrt() + T::of(2048.0) * panel.grain() / panel.far && !panel.is_end() {
        Part { error: T::ZERO, stuck: part.stuck + error, ..part }
    } else {
        Part { error, ..part }
    }
}
