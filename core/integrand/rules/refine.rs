//! Adaptive subdivision, whatever the regions are: which to split, and when to stop.

use super::tolerance::{Known, Tally, tolerances};
use crate::element::Flat;
use crate::integrand::Status;
use crate::integrand::draft::{Draft, Stage, Stages, Verdict};
use crate::integrand::method::Method;
use crate::ir::{Binary, Compare, Scalar, Value};
use crate::{Element, Real, Result, elementwise};

/// While nothing has been seen, regions are split until there are this many.
const SEARCHED: u32 = 128;

/// A way to cut a range into regions and to integrate over one.
pub(super) trait Subdivision {
    /// A component is taken for zero only if it is within this share of its error. Where more
    /// digits come cheaply, a small share keeps one that nearly cancels from passing for zero.
    const BLUR: f64;

    /// The samples that `evaluate` takes.
    fn points(&self) -> u64;

    /// The number of regions to start with, as a `u32`, and the cell of the one numbered `k`.
    fn first(&self, draft: &mut Draft, k: Value) -> Result<(Value, Vec<Value>)>;

    fn evaluate(&self, draft: &mut Draft, cell: &[Value]) -> Result<Evaluated>;

    /// The cell of one half of a region, from what `evaluate` kept of it.
    fn child(&self, draft: &mut Draft, kept: &[Value], side: Value) -> Result<Vec<Value>>;
}

pub(super) struct Evaluated {
    /// The scalars of a [`Part`] for each component.
    pub(super) parts: Vec<[Value; 4]>,
    /// Whether the region is too coarse to be believed, whatever its error.
    pub(super) must_split: Value,
    /// Whether it may be split in search of a sample that is not zero.
    pub(super) may_search: Value,
    pub(super) kept: Vec<Value>,
    pub(super) trap: Value,
}

/// One component's integral over a region, or over all.
#[derive(Clone, Copy, Debug, Element)]
pub(super) struct Part<T: Real> {
    pub(super) value: T,
    /// The error that splitting may lessen, and that which it cannot.
    pub(super) error: T,
    pub(super) stuck: T,
    /// The integral of the absolute value.
    pub(super) size: T,
}

#[derive(Clone, Copy, Element)]
struct Course {
    status: Status,
    evaluations: u64,
    is_searching: bool,
    /// The regions that the next round may split.
    allowed: u32,
}

/// Adds a component to a tally, and gives the error past which a region is split for its sake.
#[elementwise]
fn weigh(tally: Tally, whole: Part<f64>, tolerance: f64, regions: u32) -> (Tally, f64) {
    let error = whole.error + whole.stuck;
    let is_met = error <= tolerance;
    // Where what is stuck takes all of the tolerance, the rest need only fall to about as much.
    let aim = if whole.stuck < tolerance { tolerance - whole.stuck } else { whole.stuck };
    let can_improve = !is_met && whole.error > aim;
    let tally = Tally {
        is_finite: tally.is_finite && (whole.size + error).is_finite(),
        is_zero: tally.is_zero && whole.size == 0.0,
        is_met: tally.is_met && is_met,
        is_seen: tally.is_seen || whole.error < 0.1 * whole.size,
        can_improve: tally.can_improve || can_improve,
    };
    // Regions far better than the mean wait their turn, which counts when evaluations run out.
    let share = (0.5 * aim).max(0.125 * whole.error) / f64::from(regions);
    (tally, if can_improve { share } else { f64::INFINITY })
}

#[elementwise]
fn decide(
    tally: Tally,
    forced: f64,
    counts: (u32, u32),
    evaluations: u64,
    limits: (u64, u64),
) -> Course {
    let ((regions, added), (points, most)) = (counts, limits);
    let evaluations = evaluations + u64::from(added) * points;
    // A tail of a peak can be under `abs_tol`, so an error must be small beside what was seen too.
    let is_searching = tally.is_met && !tally.is_seen && regions < SEARCHED;
    let is_done = tally.is_met && forced == 0.0;
    let goes_on =
        tally.is_finite && (is_searching || forced > 0.0 || tally.can_improve) && added > 0;
    let status = if !tally.is_finite {
        Status::NonFinite
    } else if tally.is_zero {
        Status::AllZero
    } else if is_done {
        Status::Converged
    } else if forced > 0.0 || tally.can_improve {
        Status::Exhausted
    } else {
        Status::Roundoff
    };
    let affordable = most.saturating_sub(evaluations) / (2 * points).max(1);
    let allowed = if goes_on { affordable.min(u64::from(u32::MAX)) as u32 } else { 0 };
    Course { status, evaluations, is_searching, allowed }
}

pub(super) fn refine<R: Subdivision>(mut draft: Draft, rule: &R) -> Result<Method> {
    let (points, components) = (rule.points(), draft.components);
    let k = draft.builder.parameter(Scalar::U32);
    let (count, first) = rule.first(&mut draft, k)?;

    let cell = draft.parameters_like(&first);
    let Evaluated { parts, must_split, may_search, kept, trap } =
        rule.evaluate(&mut draft, &cell)?;
    let forced = draft.builder.cast(must_split, draft.float);
    let forced = draft.builder.name(forced, "forced");
    let evaluated = [parts.as_flattened(), &[forced, may_search], &kept].concat();
    let summands = 4 * components + 1;

    let region = draft.parameters_like(&evaluated);
    let side = draft.builder.parameter(Scalar::Bool);
    let child = rule.child(&mut draft, &region[summands + 1..], side)?;

    let course = draft.parameters_of(&Course::__layout(), "course");
    let [values, errors, bounds] = ["value", "error", "bound"]
        .map(|name| draft.parameters_of(&f64::__layout().repeated(components), name));
    let state = [&course[..], &values, &errors, &bounds].concat();
    let start = draft.zeros_like(&state);
    let judge = judge(&mut draft, state.clone(), points, R::BLUR)?;

    let builder = &mut draft.builder;
    let none = builder.float(draft.float, 0.0);
    let searches = builder.binary(Binary::And, course[2], region[summands]);
    let is_forced = builder.compare(Compare::Lt, none, region[summands - 1]);
    let mut splits = builder.binary(Binary::Or, searches, is_forced);
    for (part, &bound) in region.chunks(4).zip(&bounds) {
        let error = builder.cast(part[1], Scalar::F64);
        let is_worse = builder.compare(Compare::Lt, bound, error);
        splits = builder.binary(Binary::Or, splits, is_worse);
    }

    let stages = Stages::Regions {
        count: Stage { takes: Vec::new(), gives: vec![count] },
        first: Stage { takes: vec![k], gives: first },
        evaluate: Stage { takes: cell, gives: [evaluated, vec![trap]].concat() },
        judge,
        splits: Stage { takes: [&state[..], &region].concat(), gives: vec![splits] },
        child: Stage { takes: [region, vec![side]].concat(), gives: child },
        summands,
        points,
    };
    let verdict = Verdict { values, errors, evaluations: course[1], status: course[0] };
    draft.finish(start, stages, state, verdict)
}

/// The state is a [`Course`], and then each component's value, its error and its bound.
fn judge(draft: &mut Draft, state: Vec<Value>, points: u64, blur: f64) -> Result<Stage> {
    let parts = draft.parameters_of(&Part::<f64>::__layout().repeated(draft.components), "whole");
    let forced = draft.parameters_of(&f64::__layout(), "forced");
    let counts = [
        draft.parameters_of(&u32::__layout(), "regions"),
        draft.parameters_of(&u32::__layout(), "added"),
    ]
    .concat();
    let builder = &mut draft.builder;
    let (blur, searched) =
        (builder.float(Scalar::F64, blur), builder.integer(Scalar::U32, SEARCHED.into()));
    let known = |part: &[Value]| Known {
        value: part[0],
        error: builder.binary(Binary::Add, part[1], part[2]),
        blur: builder.fma(blur, part[1], part[2]),
        size: part[3],
    };
    let known: Vec<_> = parts.chunks(4).map(known).collect();
    let is_searched = builder.compare(Compare::Le, searched, counts[0]);
    let tolerances = tolerances(draft, &known, is_searched)?;

    let mut tally = Tally::start(draft);
    let mut bounds = Vec::new();
    for (part, tolerance) in parts.chunks(4).zip(tolerances) {
        tally = draft.call(
            weigh::__kernel(),
            &[&tally, part, &[tolerance, counts[0]]].concat(),
            &[],
        )?;
        bounds.extend(tally.pop());
    }
    let rest = [state[1], draft.builder.index(points as usize), draft.max_evaluations];
    let course =
        draft.call(decide::__kernel(), &[&tally[..], &forced, &counts, &rest].concat(), &[])?;
    let (values, errors): (Vec<_>, Vec<_>) = known.iter().map(|one| (one.value, one.error)).unzip();
    let gives = [&course[..], &values, &errors, &bounds, &course[3..]].concat();
    Ok(Stage { takes: [state, parts, forced, counts].concat(), gives })
}
