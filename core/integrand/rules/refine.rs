//! Adaptive subdivision, whatever the regions are: which to split, and when to stop.

use super::tolerance::{Known, Tally, tolerances};
use crate::element::Flat;
use crate::integrand::Status;
use crate::integrand::method::{Audit, Method};
use crate::integrand::rule_builder::{RuleBuilder, Stage, Stages, Verdict};
use crate::ir::{Binary, Compare, Scalar, Value};
use crate::{Element, Real, Result, device, elementwise};

/// While nothing has been seen, regions are split until there are this many.
const SEARCHED: u32 = 128;

/// A way to cut a range into regions and to integrate over one.
pub(super) trait Subdivision {
    /// The samples that `evaluate` takes.
    fn points(&self) -> u64;

    /// The number of regions to start with, as a `u32`, and the cell of the one numbered `k`.
    fn first(&self, rule: &mut RuleBuilder, k: Value) -> Result<(Value, Vec<Value>)>;

    fn evaluate(&self, rule: &mut RuleBuilder, cell: &[Value]) -> Result<Evaluated>;

    /// The cell of one half of a region, from what `evaluate` kept of it.
    fn child(&self, rule: &mut RuleBuilder, kept: &[Value], side: Value) -> Result<Vec<Value>>;

    /// Unless its regions need not hear from their neighbours.
    fn faces(&self) -> Option<&dyn Faces> {
        None
    }
}

/// The geometry of an [`Audit`](crate::integrand::method::Audit), from what is kept of each region.
pub(super) trait Faces {
    /// The point past a face, the first region that holds it, and whether it is in the range.
    fn probe(&self, rule: &mut RuleBuilder, kept: &[Value], face: Value) -> Result<Vec<Value>>;

    /// That of one region to the other, which lies past its `face`.
    fn plea(&self, rule: &mut RuleBuilder, kept: [&[Value]; 2], face: Value) -> Result<Value>;

    /// What is kept of a region that is to be split as a `plea` asks, if that is not 0.
    fn heed(&self, rule: &mut RuleBuilder, kept: &[Value], plea: Value) -> Result<Vec<Value>>;

    /// The place and the axis of its split.
    fn fork(&self, rule: &mut RuleBuilder, kept: &[Value]) -> Result<[Value; 2]>;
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
    let allowed = if goes_on { affordable(evaluations, points, most) } else { 0 };
    Course { status, evaluations, is_searching, allowed }
}

/// The splits that the samples left will pay for.
#[device]
fn affordable(evaluations: u64, points: u64, most: u64) -> u32 {
    (most.saturating_sub(evaluations) / (2 * points).max(1)).min(u64::from(u32::MAX)) as u32
}

/// The course once some region has been pleaded with.
#[elementwise]
fn reopen(course: Course, (points, most): (u64, u64)) -> Course {
    let allowed = affordable(course.evaluations, points, most);
    Course { status: Status::Exhausted, allowed, ..course }
}

/// An integral that was reopened, and then had no room to split, has not converged after all.
#[elementwise]
fn uphold(course: Course, was_reopened: bool, added: u32) -> Course {
    if was_reopened && added == 0 { Course { status: Status::Exhausted, ..course } } else { course }
}

/// The size past which a region's neighbours are audited for a component's sake.
#[elementwise]
fn audited_from(course: Course, error: f64, tolerance: f64, regions: u32) -> f64 {
    let is_final = course.status == Status::Converged || course.status == Status::Roundoff;
    if is_final { 0.1 * tolerance.max(error) / f64::from(regions) } else { f64::INFINITY }
}

pub(super) fn refine(mut rule: RuleBuilder, subdivision: &impl Subdivision) -> Result<Method> {
    let (points, components) = (subdivision.points(), rule.components);
    let k = rule.builder.parameter(Scalar::U32);
    let (count, first) = subdivision.first(&mut rule, k)?;

    let cell = rule.parameters_like(&first);
    let Evaluated { parts, must_split, may_search, kept, trap } =
        subdivision.evaluate(&mut rule, &cell)?;
    let forced = rule.builder.cast(must_split, rule.float);
    let forced = rule.builder.name(forced, "forced");
    let evaluated = [parts.as_flattened(), &[forced, may_search], &kept].concat();
    let summands = 4 * components + 1;

    let region = rule.parameters_like(&evaluated);
    let side = rule.builder.parameter(Scalar::Bool);
    let mut kept = region[summands + 1..].to_vec();
    let faces = subdivision.faces().map(|faces| (faces, rule.builder.parameter(Scalar::U32)));
    if let Some((faces, plea)) = faces {
        kept = faces.heed(&mut rule, &kept, plea)?;
    }
    let child = subdivision.child(&mut rule, &kept, side)?;

    let course = rule.parameters_of(&Course::__layout(), "course");
    let [values, errors, bounds] = ["value", "error", "bound"]
        .map(|name| rule.parameters_of(&f64::__layout().repeated(components), name));
    let mut state = [&course[..], &values, &errors, &bounds].concat();
    if faces.is_some() {
        state.extend(rule.for_each_component::<f64>("audited_from"));
        state.extend(rule.parameters_of(&bool::__layout(), "is_reopened"));
    }
    let start = rule.zeros_like(&state);
    let judge = judge(&mut rule, state.clone(), points, faces.is_some())?;
    let audit = faces.map(|faces| audit(&mut rule, faces, [&state, &region, &kept], points));

    let builder = &mut rule.builder;
    let none = builder.float(rule.float, 0.0);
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
        child: Stage {
            takes: [region, vec![side], faces.iter().map(|faces| faces.1).collect()].concat(),
            gives: child,
        },
        audit: audit.transpose()?,
        summands,
        points,
    };
    let verdict = Verdict { values, errors, evaluations: course[1], status: course[0] };
    rule.finish(start, stages, state, verdict)
}

/// The state is a [`Course`], and then each component's value, its error and its bound. With
/// an audit there follow each one's [`audited_from`], and whether the integral was just reopened.
fn judge(
    rule: &mut RuleBuilder,
    state: Vec<Value>,
    points: u64,
    is_audited: bool,
) -> Result<Stage> {
    let parts = rule.parameters_of(&Part::<f64>::__layout().repeated(rule.components), "whole");
    let forced = rule.parameters_of(&f64::__layout(), "forced");
    let counts = [
        rule.parameters_of(&u32::__layout(), "regions"),
        rule.parameters_of(&u32::__layout(), "added"),
    ]
    .concat();
    let builder = &mut rule.builder;
    let searched = builder.integer(Scalar::U32, SEARCHED.into());
    let known = |part: &[Value]| Known {
        value: part[0],
        error: builder.binary(Binary::Add, part[1], part[2]),
        blur: part[2],
        size: part[3],
        // Its errors are added by their sizes, so that of noise is never under its value.
        is_erratic: builder.bool(false),
    };
    let known: Vec<_> = parts.chunks(4).map(known).collect();
    let is_searched = builder.compare(Compare::Le, searched, counts[0]);
    let tolerances = tolerances(rule, &known, is_searched)?;

    let mut tally = Tally::start(rule);
    let mut bounds = Vec::new();
    for (part, &tolerance) in parts.chunks(4).zip(&tolerances) {
        tally =
            rule.call(weigh::__kernel(), &[&tally, part, &[tolerance, counts[0]]].concat(), &[])?;
        bounds.extend(tally.pop());
    }
    let rest = [state[1], rule.builder.index(points as usize), rule.max_evaluations];
    let mut course =
        rule.call(decide::__kernel(), &[&tally[..], &forced, &counts, &rest].concat(), &[])?;
    let (values, errors): (Vec<_>, Vec<_>) = known.iter().map(|one| (one.value, one.error)).unzip();
    let mut more = Vec::new();
    if is_audited {
        let arguments = [&course[..], &[state[state.len() - 1], counts[1]]].concat();
        course = rule.call(uphold::__kernel(), &arguments, &[])?;
        for (&error, tolerance) in errors.iter().zip(tolerances) {
            let arguments = [&course[..], &[error, tolerance, counts[0]]].concat();
            more.extend(rule.call(audited_from::__kernel(), &arguments, &[])?);
        }
        more.push(rule.builder.bool(false));
    }
    let gives = [&course[..], &values, &errors, &bounds, &more, &course[3..]].concat();
    Ok(Stage { takes: [state, parts, forced, counts].concat(), gives })
}

/// `heeded` is what is kept of the `region`, once it has heeded the parameter `plea`.
fn audit(
    rule: &mut RuleBuilder,
    (faces, plea): (&dyn Faces, Value),
    [state, region, heeded]: [&[Value]; 3],
    points: u64,
) -> Result<Audit<Stage>> {
    let (face, other) = (rule.builder.parameter(Scalar::U32), rule.parameters_like(region));
    let kept = [region, &other].map(|region| &region[region.len() - heeded.len()..]);
    let mut probe = faces.probe(rule, kept[0], face)?;
    let (last, builder) = (state.len() - 1, &mut rule.builder);
    let mut counts = builder.bool(false);
    for (part, &least) in region.chunks(4).zip(&state[last - rule.components..last]) {
        let size = builder.cast(part[3], Scalar::F64);
        let is_large = builder.compare(Compare::Lt, least, size);
        counts = builder.binary(Binary::Or, counts, is_large);
    }
    let is_sent = probe.pop().map(|is_inside| builder.binary(Binary::And, is_inside, counts));
    probe.extend(is_sent);

    let (limits, yes) =
        ([builder.index(points as usize), rule.max_evaluations], builder.bool(true));
    let course = rule.call(reopen::__kernel(), &[&state[..4], &limits].concat(), &[])?;
    let reopened = [&course[..], &state[4..last], &[yes, course[3]]].concat();
    Ok(Audit {
        probe: Stage { takes: [state, region, &[face]].concat(), gives: probe },
        plea: Stage {
            takes: [region, &other, &[face]].concat(),
            gives: vec![faces.plea(rule, kept, face)?],
        },
        fork: Stage { takes: [region, &[plea]].concat(), gives: faces.fork(rule, heeded)?.into() },
        reopen: Stage { takes: state.to_vec(), gives: reopened },
    })
}
