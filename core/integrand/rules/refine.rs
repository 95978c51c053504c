//! Adaptive subdivision, whatever the regions are: which to split, and when to stop.

use super::tolerance::{Known, Tally, status, tolerances};
use crate::element::{Flat, Layout};
use crate::integrand::Status;
use crate::integrand::method::{Audit, Method, Regions, Scheme};
use crate::integrand::piece::call;
use crate::integrand::rule_builder::{RuleBuilder, Stage, Verdict};
use crate::ir::{Operand, Scalar, Value};
use crate::{Element, Real, Result, device, elementwise};

/// So many regions resolve an ordinary component.
const RESOLVED: usize = 128;

/// A way to cut a range into regions and to integrate over one.
pub(super) trait Subdivision {
    /// While nothing has been seen of a component, regions are split until there are this many.
    const SEARCHED: usize;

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

    /// That of one region to the other, which lies past its `face`: about the bits of an `f32`, the
    /// factor by which that is too long.
    fn plea(&self, rule: &mut RuleBuilder, kept: [&[Value]; 2], face: Value) -> Result<Value>;

    /// What is kept of a region that is to be split as a `plea` asks, if that is not 0.
    fn heed(&self, rule: &mut RuleBuilder, kept: &[Value], plea: Value) -> Result<Vec<Value>>;

    /// The place and the axis of its split.
    fn fork(&self, rule: &mut RuleBuilder, kept: &[Value]) -> Result<[Value; 2]>;
}

pub(super) struct Evaluated {
    /// The scalars of a [`Part`] for each component.
    pub(super) parts: Vec<Value>,
    /// Whether the region is too coarse to be believed, whatever its error.
    pub(super) must_split: Value,
    /// Whether it may be split in search of a sample that is not zero.
    pub(super) may_search: Value,
    pub(super) kept: Vec<Value>,
    pub(super) trap: Value,
    /// The total of its samples' [doubts](RuleBuilder::doubt).
    pub(super) doubt: Value,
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

/// The scalars of an integral's state. All but the first and the last two have one for each component.
#[derive(Clone)]
struct State {
    course: Vec<Value>,
    values: Vec<Value>,
    errors: Vec<Value>,
    /// The error past which a region is split.
    bounds: Vec<Value>,
    /// These two are empty without an audit.
    audited_from: Vec<Value>,
    is_reopened: Vec<Value>,
    /// Empty unless samples have one.
    doubt: Vec<Value>,
}

impl State {
    fn scalars(&self) -> Vec<Value> {
        let Self { course, values, errors, bounds, audited_from, is_reopened, doubt } =
            self.clone();
        [course, values, errors, bounds, audited_from, is_reopened, doubt].concat()
    }

    /// What a stage gives that makes this state: its scalars, and the splits that it allows.
    fn ruling(&self) -> Vec<Value> {
        [&self.scalars(), &self.course[ALLOWED..]].concat()
    }
}

/// The places of the members of a [`Course`].
const STATUS: usize = 0;
const EVALUATIONS: usize = 1;
const IS_SEARCHING: usize = 2;
const ALLOWED: usize = 3;

/// A component's tally, and the error past which a region is split for its sake.
#[elementwise]
pub(super) fn weigh(whole: Part<f64>, tolerance: f64, regions: u32) -> (Tally, f64) {
    let error = whole.error + whole.stuck;
    let is_met = error <= tolerance;
    // Where what is stuck takes all of the tolerance, the rest need only fall to about as much.
    let aim = if whole.stuck < tolerance { tolerance - whole.stuck } else { whole.stuck };
    let can_improve = !is_met && whole.error > aim;
    let tally = Tally {
        is_finite: (whole.size + error).is_finite(),
        is_zero: whole.size == 0.0,
        is_met,
        // A tail of a peak can be under `abs_tol`, so an error must be small beside what was seen too.
        is_seen: !is_met || whole.error < 0.1 * whole.size,
        can_improve,
    };
    // Regions far better than the mean wait their turn, which counts when evaluations run out.
    let share = (0.5 * aim).max(0.125 * whole.error) / f64::from(regions);
    (tally, if can_improve { share } else { f64::INFINITY })
}

#[elementwise]
fn decide(
    tally: Tally,
    doubt: f64,
    counts: (u32, u32, u32),
    evaluations: u64,
    limits: (u64, u64),
) -> Course {
    let ((regions, added, searched), (points, most)) = (counts, limits);
    let (evaluations, is_forced) = (evaluations + u64::from(added) * points, !doubt.is_finite());
    let is_searching = !tally.is_seen && regions < searched;
    let goes_on = tally.is_finite && (is_searching || is_forced || tally.can_improve) && added > 0;
    let allowed = if goes_on { affordable(evaluations, points, most) } else { 0 };
    Course { status: status(tally, is_forced), evaluations, is_searching, allowed }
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

/// The error of a component. Nothing bounds what lies in boxes that had to be split and were not, or
/// between samples that are all zero or have yet to resolve it.
#[elementwise]
fn audited_error(course: Course, is_unheeded: bool, doubt: f64, [error, size]: [f64; 2]) -> f64 {
    let is_blurred = course.status == Status::Exhausted && error > 0.25 * size;
    let is_unseen = is_blurred || course.status == Status::AllZero;
    if is_unheeded || !doubt.is_finite() || is_unseen { f64::INFINITY } else { error }
}

/// An integral that was reopened, and then had no room to split, has not converged after all.
#[elementwise]
fn uphold(course: Course, was_reopened: bool, added: u32) -> (Course, bool) {
    let is_unheeded = was_reopened && added == 0;
    (if is_unheeded { Course { status: Status::Exhausted, ..course } } else { course }, is_unheeded)
}

/// The size past which a region's neighbours are audited for a component's sake.
#[elementwise]
fn audited_from(course: Course, error: f64, tolerance: f64, regions: u32) -> f64 {
    match course.status {
        Status::Converged | Status::Roundoff => 0.1 * tolerance.max(error) / f64::from(regions),
        Status::Exhausted => tolerance.max(error) / f64::from(regions).sqrt(),
        _ => f64::INFINITY,
    }
}

/// Whether a plea stands, as far as one component says. All that is left to ask of an integral that is
/// exhausted is whether its error can be believed: not if a neighbour may be blind to mass that counts.
#[elementwise]
fn stands<T: Real>(
    course: Course,
    plea: u32,
    audited_from: f64,
    [own, other]: [Part<T>; 2],
) -> bool {
    let is_coarse = f32::from_bits(plea) >= 64.0;
    let is_blind = is_coarse || T::of(4096.0) * (other.size + other.error) < own.size;
    course.status != Status::Exhausted || is_blind && own.size.as_f64() > audited_from
}

/// A guide is followed only until it has had its share of the samples.
#[elementwise]
fn within_share(tolerance: f64, evaluations: u64, most: u64) -> f64 {
    if evaluations < most / 16 { tolerance } else { f64::INFINITY }
}

pub(super) fn refine<R: Subdivision>(mut rule: RuleBuilder, subdivision: &R) -> Result<Method> {
    let (points, components) = (subdivision.points(), rule.components);
    let k = rule.builder.parameter(Scalar::U32);
    let (count, first) = subdivision.first(&mut rule, k)?;

    let cell = rule.parameters_like(&first);
    let Evaluated { parts, must_split, may_search, kept, trap, doubt } =
        subdivision.evaluate(&mut rule, &cell)?;
    // One summand serves for both: a region that must be split is infinitely doubtful.
    let doubt = rule.emit(must_split.pick(f64::INFINITY, doubt));
    let doubt = rule.builder.name(doubt, "doubt");
    let evaluated = [&parts[..], &[doubt, may_search], &kept].concat();
    let summands = 4 * components + 1;

    let region = rule.parameters_like(&evaluated);
    let side = rule.builder.parameter(Scalar::Bool);
    let mut kept = region[summands + 1..].to_vec();
    let faces = subdivision.faces().map(|faces| (faces, rule.builder.parameter(Scalar::U32)));
    if let Some((faces, plea)) = faces {
        kept = faces.heed(&mut rule, &kept, plea)?;
    }
    let child = subdivision.child(&mut rule, &kept, side)?;

    let [audits, doubts] = [faces.is_some(), rule.doubt.is_some()].map(usize::from);
    let mut new = |layout: Layout, count, name| rule.parameters_of(&layout.repeated(count), name);
    let state = State {
        values: new(f64::__layout(), components, "value"),
        errors: new(f64::__layout(), components, "error"),
        bounds: new(f64::__layout(), components, "bound"),
        audited_from: new(f64::__layout(), audits * components, "audited_from"),
        is_reopened: new(bool::__layout(), audits, "is_reopened"),
        doubt: new(f64::__layout(), doubts, "doubt"),
        course: rule.parameters_of(&Course::__layout(), "course"),
    };
    let start = rule.zeros_like(&state.scalars());
    let judge = judge(&mut rule, &state, points, R::SEARCHED)?;
    let audit = faces.map(|faces| audit(&mut rule, faces, &state, [&region, &kept], points));

    let searches = state.course[IS_SEARCHING] & region[summands];
    let is_forced = region[summands - 1].equals(f64::INFINITY);
    let is_worse = exceeds(&mut rule, &region, 1, &state.bounds);
    let plea = faces.map(|faces| faces.1);

    let stages = Scheme::Regions(Regions {
        count: Stage::new(&[], vec![count]),
        first: Stage::new(&[&[k]], first),
        evaluate: Stage::new(&[&cell], [evaluated, vec![trap]].concat()),
        judge,
        splits: Stage::new(
            &[&state.scalars(), &region],
            vec![rule.emit(searches | is_forced | is_worse)],
        ),
        child: Stage::new(&[&region, &[side], plea.as_slice()], child),
        audit: audit.transpose()?,
        summands,
        points,
    });
    rule.doubt = state.doubt.first().copied();
    let (scalars, State { course, values, errors, .. }) = (state.scalars(), state);
    let (evaluations, status) = (course[EVALUATIONS], course[STATUS]);
    rule.finish(start, stages, scalars, Verdict { values, errors, evaluations, status })
}

/// Whether this `member` of some component's [`Part`] of a region is over that component's bound.
fn exceeds(rule: &mut RuleBuilder, region: &[Value], member: usize, bounds: &[Value]) -> Value {
    region.chunks(4).zip(bounds).fold(rule.builder.bool(false), |others, (part, &bound)| {
        rule.emit(others | bound.below(part[member].to(Scalar::F64)))
    })
}

fn judge(rule: &mut RuleBuilder, state: &State, points: u64, searched: usize) -> Result<Stage> {
    let parts = rule.for_each_component::<Part<f64>>("whole");
    let doubt = rule.parameters_of(&f64::__layout(), "all_doubt")[0];
    let [regions, added] =
        ["regions", "added"].map(|name| rule.parameters_of(&u32::__layout(), name)[0]);
    let (evaluations, most) = (state.course[EVALUATIONS], rule.max_evaluations);
    let known = |part: &[Value]| Known {
        value: part[0],
        error: rule.emit(part[1] + part[2]),
        blur: part[2],
        size: part[3],
        // Its errors are added by their sizes, so that of noise is never under its value.
        is_erratic: rule.builder.bool(false),
    };
    let known: Vec<_> = parts.chunks(4).map(known).collect();
    let is_resolved = rule.emit(RESOLVED.at_most(regions));
    let mut tolerances = tolerances(rule, &known, is_resolved)?;
    if let Some(guide) = rule.guide {
        tolerances[guide] = call!(rule, within_share(tolerances[guide], evaluations, most))?[0];
    }

    let (mut next, mut each) = (state.clone(), Vec::new());
    for (k, part) in parts.chunks(4).enumerate() {
        let mut tally = call!(rule, weigh(part, tolerances[k], regions))?;
        next.bounds[k] = tally.remove(tally.len() - 1);
        (next.values[k], next.errors[k]) = (known[k].value, known[k].error);
        each.push(tally);
    }
    let tally = Tally::of_all(rule, &each)?;
    next.course =
        call!(rule, decide(tally, doubt, regions, added, searched, evaluations, points, most))?;
    next.doubt.fill(doubt);
    if let [was_reopened] = state.is_reopened[..] {
        next.course = call!(rule, uphold(next.course, was_reopened, added))?;
        let is_unheeded = next.course.remove(ALLOWED + 1);
        next.audited_from.fill(rule.emit(f64::INFINITY));
        for k in 0..rule.passengers.start {
            let (course, Known { error, size, .. }) = (&next.course, known[k]);
            let error = call!(rule, audited_error(course, is_unheeded, doubt, error, size))?[0];
            let from = call!(rule, audited_from(course, error, tolerances[k], regions))?[0];
            (next.errors[k], next.audited_from[k]) = (error, from);
        }
        next.is_reopened.fill(rule.builder.bool(false));
    }
    Ok(Stage::new(&[&state.scalars(), &parts, &[doubt, regions, added]], next.ruling()))
}

/// `heeded` is what is kept of the `region`, once it has heeded the parameter `plea`.
fn audit(
    rule: &mut RuleBuilder,
    (faces, plea): (&dyn Faces, Value),
    state: &State,
    [region, heeded]: [&[Value]; 2],
    points: u64,
) -> Result<Audit<Stage>> {
    let (face, other) = (rule.builder.parameter(Scalar::U32), rule.parameters_like(region));
    let kept = [region, &other].map(|region| &region[region.len() - heeded.len()..]);
    let mut probe = faces.probe(rule, kept[0], face)?;
    let counts = exceeds(rule, region, 3, &state.audited_from);
    let is_sent = probe.pop().map(|is_inside| rule.emit(is_inside & counts));
    probe.extend(is_sent);

    let (made, mut is_heard) = (faces.plea(rule, kept, face)?, rule.builder.bool(false));
    for ((from, own), other) in state.audited_from.iter().zip(region.chunks(4)).zip(other.chunks(4))
    {
        let stands = call!(rule, stands::<T>(state.course, made, from, own, other))?[0];
        is_heard = rule.emit(is_heard | stands);
    }
    let made = rule.emit(is_heard.pick(made, 0));

    let (mut reopened, scalars) = (state.clone(), &state.scalars());
    reopened.is_reopened.fill(rule.builder.bool(true));
    // They stand only if no split can be afforded.
    reopened.errors.fill(rule.emit(f64::INFINITY));
    reopened.course = call!(rule, reopen(state.course, points, rule.max_evaluations))?;
    Ok(Audit {
        probe: Stage::new(&[scalars, region, &[face]], probe),
        plea: Stage::new(&[scalars, region, &other, &[face]], vec![made]),
        fork: Stage::new(&[region, &[plea]], faces.fork(rule, heeded)?.into()),
        reopen: Stage::new(&[scalars], reopened.ruling()),
    })
}
