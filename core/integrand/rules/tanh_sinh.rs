//! The tanh-sinh rule: trapezoid sums in a variable `u` that crowds the points towards both limits.
//!
//! Four small levels come first. Two *scout* how far out each side can be sampled, since formulas
//! that are right in the range often overflow or divide by zero where nothing is left of them. Two
//! *probe* the power law at each edge, which tells how much lies beyond it.

use super::converge::{Advanced, Reading, Sequence};
use super::unbounded::stretch;
use super::{Bound, Recipe, Settings};
use crate::integrand::piece::call;
use crate::integrand::rule_builder::RuleBuilder;
use crate::ir::{Operand, Scalar, Value};
use crate::{Element, Real, Result, device, elementwise};

/// The step in `u` of the scouts and of the first sum.
const STEP: f64 = 0.25;
/// The most steps to either side, past which the square of a distance leaves the float's range.
const REACH_F32: u32 = 13;
const REACH_F64: u32 = 21;
/// The numbers of the first probe and the first sum. Before the sums, even levels are the lower side's.
const PROBES: u32 = 2;
const SUMS: u32 = 4;
/// No fewer sums are believed.
const LEAST_SUMS: u32 = 4;
/// How many times as far from its limit a probe's inner point is as its outer one.
const PROBE_RATIO: f64 = 4.0;
const DEFAULT_EVALUATIONS: u64 = 1 << 19;
/// The scalars of a [`Plan`], and of [`Sums`].
const PLAN: usize = 7;
const KEPT: usize = 4;

pub(super) struct TanhSinh;

pub(super) fn bind(settings: &Settings) -> Bound {
    let reach = u64::from(reach(settings.float));
    // There is no estimate before the first sum.
    let most = settings.max_evaluations.unwrap_or(DEFAULT_EVALUATIONS).max(4 * reach + 5);
    Bound { recipe: Recipe::TanhSinh, evaluations: most.min(reach << LEAST_SUMS)..=most }
}

fn reach(float: Scalar) -> u32 {
    if float == Scalar::F32 { REACH_F32 } else { REACH_F64 }
}

#[derive(Clone, Copy, Element)]
struct Plan<T: Real> {
    count: u32,
    level: u32,
    /// The point numbered `k` has `u = first + k * stride`.
    first: T,
    stride: T,
    /// The step of the sum.
    step: T,
    /// The steps that can be taken to each side.
    reach: [u32; 2],
}

/// What is kept of one component.
#[derive(Clone, Copy, Element)]
struct Sums {
    value: f64,
    size: f64,
    cut: f64,
    /// The part of `cut` that lies behind a sample that was not finite.
    hidden: f64,
}

#[derive(Clone, Copy, Element)]
struct Node<T: Real> {
    /// Strictly between the limits, if any float is.
    x: T,
    weight: T,
    /// Whether it rounded to a limit and was moved back in.
    is_moved: bool,
    /// Whether it is too far out to be of use.
    is_beyond: bool,
    /// Whether it is far enough out that the sum may end before it.
    is_remote: bool,
}

#[device]
fn inside<T: Real>(x: T, lower: T, upper: T) -> T {
    x.max(lower.next_up()).min(upper.next_down())
}

#[device]
fn node_at<T: Real>(u: T, lower: T, upper: T) -> Node<T> {
    let growth = u.abs().exp();
    let (half, decay) = (T::FRAC_PI_2, growth.recip());
    let odds = (half * (decay - growth)).exp();
    let far = (T::ONE + odds).recip();
    let near = odds * far;
    let (t, rest, limit) = if u < T::ZERO { (near, far, lower) } else { (far, near, upper) };
    let (exact, slope) = stretch(lower, upper, t, rest);
    let (x, weight) = (inside(exact, lower, upper), slope * (near * far * half * (growth + decay)));
    let is_moved = x != exact;
    Node {
        x,
        weight,
        is_moved,
        is_beyond: !weight.is_finite() || is_moved && near < T::EPSILON * T::EPSILON,
        is_remote: near
            < if limit.is_finite() { T::of(4.0) * T::EPSILON.sqrt() } else { T::of(0.05) },
    }
}

/// A probe's outer and inner point, each with its distance from where the power law is centred.
#[device]
fn probe<T: Real>(edge: T, is_upper: bool, lower: T, upper: T) -> [(T, T); 2] {
    let (limit, other) = if is_upper { (upper, lower) } else { (lower, upper) };
    let (centre, ratio) = if limit.is_finite() {
        (limit, T::of(PROBE_RATIO))
    } else {
        (if other.is_finite() { other } else { T::ZERO }, T::of(1.0 / PROBE_RATIO))
    };
    let inner = inside((edge - centre).mul_add(ratio, centre), lower, upper);
    [(edge, (edge - centre).abs()), (inner, (inner - centre).abs())]
}

/// The point numbered `k`. A probe's weight is its distance.
#[elementwise]
fn node<T: Real>(plan: Plan<T>, k: T, lower: T, upper: T) -> Node<T> {
    let mut node = node_at(k.mul_add(plan.stride, plan.first), lower, upper);
    if plan.level >= PROBES && plan.level < SUMS {
        let [outer, inner] = probe(node.x, plan.level % 2 == 1, lower, upper);
        (node.x, node.weight) = if k == T::ZERO { outer } else { inner };
    }
    node
}

/// A scout that must stop sets a bit, the higher the further in, and says whether its sample is why.
/// A probe gives each of its two terms a summand.
#[elementwise]
fn summands<T: Real>(level: u32, node: Node<T>, k: u32, bit: T, sample: T) -> [T; 2] {
    let term = node.weight * sample;
    if level >= SUMS {
        [term, term.abs()]
    } else if level >= PROBES {
        if k == 0 { [term.abs(), T::ZERO] } else { [T::ZERO, term.abs()] }
    } else if node.is_beyond {
        [bit, T::ZERO]
    } else if term.is_finite() {
        [T::ZERO; 2]
    } else {
        [bit, if node.is_remote { T::ONE } else { T::NAN }]
    }
}

/// The bit of the scout numbered `k`. All of them add up exactly, even in `f32`.
#[elementwise]
fn bit(k: u32) -> u32 {
    (1_u32 << REACH_F64).wrapping_shr(k)
}

/// Lessens the reach to what one component's scouts found.
#[elementwise]
fn shorten(level: u32, reach: [u32; 2], bits: f64) -> [u32; 2] {
    let steps = (bits as u32).leading_zeros().wrapping_sub(31 - REACH_F64);
    let side = |side: u32, reach: u32| if level == side { reach.min(steps) } else { reach };
    [side(0, reach[0]), side(1, reach[1])]
}

/// The next level, and whether this one may be believed.
#[elementwise]
fn proceed<T: Real>(plan: Plan<T>) -> (Plan<T>, bool) {
    let (level, [below, above], unit) = (plan.level + 1, plan.reach, T::of(STEP));
    let (lowest, highest) = (T::of(-STEP * f64::from(below)), T::of(STEP * f64::from(above)));
    let half = T::of(0.5) * plan.step;
    let (count, first, stride, step) = if level < PROBES {
        (plan.count, unit, unit, unit)
    } else if level < SUMS {
        (2, if level == PROBES { lowest } else { highest }, T::ZERO, unit)
    } else if level == SUMS {
        (below + above + 1, lowest, unit, unit)
    } else {
        let count = if plan.level == SUMS { below + above } else { 2 * plan.count };
        (count, lowest + half, plan.step, half)
    };
    (Plan { count, level, first, stride, step, reach: plan.reach }, level >= SUMS + LEAST_SUMS)
}

/// Takes in a level's totals. `is_blocked` says of each side whether a sample ended its reach.
#[elementwise]
fn gather<T: Real>(
    plan: Plan<T>,
    limits: (T, T),
    is_blocked: [bool; 2],
    old: Sums,
    totals: [f64; 2],
) -> (Reading, Sums, [bool; 2]) {
    let ((lower, upper), is_upper) = (limits, plan.level % 2 == 1);
    let (mut sums, [mut below, mut above]) = (old, is_blocked);
    if plan.level >= SUMS {
        sums.value = 0.5 * old.value + plan.step.as_f64() * totals[0];
        sums.size = 0.5 * old.size + plan.step.as_f64() * totals[1];
        // What is hidden is no mere tail.
        if sums.hidden > 1e-3 * sums.size {
            sums.size = f64::NAN;
        }
    } else if plan.level >= PROBES {
        let edge = node_at(plan.first, lower, upper);
        let [(_, outer), (_, inner)] = probe(edge.x, is_upper, lower, upper);
        // With `distance * f` falling as this power, `totals[0] / power` lies past the edge.
        let spread = (inner.as_f64() / outer.as_f64()).ln().abs();
        let power = ((totals[1] / totals[0]).ln() / spread).max(1e-3);
        // Points that were moved in have counted the integrand as constant there.
        let counted = if edge.is_moved { 1.0 } else { 0.0 };
        let cut = 2.0 * totals[0] * (power.recip() - counted).abs();
        let is_hidden = if is_upper { above } else { below };
        sums.cut += cut;
        sums.hidden += if is_hidden { cut } else { 0.0 };
    } else {
        below |= !is_upper && totals[1] > 0.0;
        above |= is_upper && totals[1] > 0.0;
        if totals[1].is_nan() {
            sums.size = f64::NAN;
        }
    }
    (Reading { value: sums.value, size: sums.size, cut: sums.cut }, sums, [below, above])
}

/// The state is a [`Plan`], whether each side is blocked, and then each component's [`Sums`].
impl Sequence for TanhSinh {
    fn start(rule: &mut RuleBuilder) -> Vec<Value> {
        let (float, builder) = (rule.float, &mut rule.builder);
        let [reach, level] = [reach(float), 0].map(|n| builder.integer(Scalar::U32, n.into()));
        let [down, step] = [-STEP, STEP].map(|step| builder.float(float, step));
        let mut state = vec![reach, level, down, down, step, reach, reach];
        state.extend([builder.bool(false); 2]);
        state.extend(vec![builder.float(Scalar::F64, 0.0); KEPT * rule.components]);
        state
    }

    fn term(rule: &mut RuleBuilder, state: &[Value], k: Value) -> Result<Vec<Value>> {
        let node =
            call!(rule, node::<T>(state[..PLAN], rule.emit(k.to(rule.float)), rule.limits(0)))?;
        let bit = call!(rule, bit(k))?[0];
        let bit = rule.builder.cast(bit, rule.float);
        let sample = rule.sample(&node[..1], None);
        let mut term = Vec::new();
        for value in sample.values {
            term.extend(call!(rule, summands::<T>(state[1], node, k, bit, value))?);
        }
        term.push(sample.trap);
        Ok(term)
    }

    fn advance(rule: &mut RuleBuilder, state: &[Value], totals: &[Value]) -> Result<Advanced> {
        let (plan, limits) = (&state[..PLAN], rule.limits(0));
        let (mut reach, mut is_blocked) = (plan[PLAN - 2..].to_vec(), state[PLAN..][..2].to_vec());
        let (mut readings, mut kept) = (Vec::new(), Vec::new());
        for (sums, totals) in state[PLAN + 2..].chunks(KEPT).zip(totals.chunks(2)) {
            reach = call!(rule, shorten(plan[1], reach, totals[0]))?;
            let mut results = call!(rule, gather::<T>(plan, limits, is_blocked, sums, totals))?;
            is_blocked = results.split_off(results.len() - 2);
            kept.extend(results.split_off(results.len() - KEPT));
            readings.extend(results);
        }
        let mut next = call!(rule, proceed::<T>(plan[..PLAN - 2], reach))?;
        let is_ripe = next.remove(PLAN);
        Ok(Advanced { state: [next, is_blocked, kept].concat(), readings, is_ripe })
    }
}
