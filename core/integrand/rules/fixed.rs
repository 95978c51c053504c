//! The rules with a set number of points, and their tensor products.
//!
//! They have no change of variable, which would cost every sample something, so an infinite limit
//! gives `NonFinite`.

use super::legendre::{Legendre, MOST_NODES};
use super::{Bound, Recipe, Settings};
use crate::integrand::method::{MOST_POINTS, Method, Scheme};
use crate::integrand::piece::call;
use crate::integrand::rule_builder::{RuleBuilder, Sample, Verdict};
use crate::integrand::{Rule, Status};
use crate::ir::{Buffer, Operand, Scalar, Value};
use crate::view::Inputs;
use crate::{Element, Error, ErrorKind, Real, Result, elementwise};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::integrand) struct Fixed {
    /// The rule with no points, since their number is not compiled in.
    kind: Rule,
    /// The place among the inputs' scalars of the points on an axis. Those of the rule follow.
    counts: usize,
    /// Gauss-Legendre's offsets and weights.
    nodes: Option<Buffer>,
}

pub(super) fn bind(
    rule: fn(usize) -> Rule,
    n: usize,
    settings: &Settings,
    inputs: &mut Inputs,
) -> Result<Bound> {
    let kind = rule(0);
    let refuse = |reason: &str| {
        Error::new(ErrorKind::InvalidArgument, format!("`Rule::{:?}` {reason}", rule(n)))
    };
    if kind == Rule::Simpson(0) && n % 2 == 1 {
        return Err(refuse("needs an even number of intervals"));
    } else if kind == Rule::GaussLegendre(0) && n > MOST_NODES {
        return Err(refuse(&format!("is past the highest order, {MOST_NODES}")));
    }
    let side = n.saturating_add(matches!(kind, Rule::Trapezoid(0) | Rule::Simpson(0)).into());
    // Points are placed by counting half steps, so twice their number must fit too.
    let points = (0..settings.rank)
        .try_fold(1_usize, |points, _| points.checked_mul(side))
        .filter(|points| points.checked_mul(2).is_some())
        .ok_or_else(|| refuse(&format!("has too many points to count in {}D", settings.rank)))?;
    if let Some(most) = settings.max_evaluations.filter(|&most| most < points as u64) {
        return Err(refuse(&format!("takes {points} samples, but `max_evaluations` is {most}")));
    }
    let nodes = match (kind, settings.float) {
        (Rule::GaussLegendre(0), Scalar::F32) => Some(upload_nodes::<f32>(n, inputs)?),
        (Rule::GaussLegendre(0), _) => Some(upload_nodes::<f64>(n, inputs)?),
        _ => None,
    };
    let counts = inputs.push_sizes(&[side, points]).start;
    let recipe = Recipe::Fixed(Fixed { kind, counts, nodes });
    Ok(Bound { recipe, evaluations: points as u64..=points as u64 })
}

fn upload_nodes<T: Real>(order: usize, inputs: &mut Inputs) -> Result<Buffer> {
    let rule = Legendre::of_order(order);
    super::table(inputs, order, |k| <[f64; 2]>::from(rule.node(k)).map(T::of))
}

/// A run of consecutive points.
#[derive(Clone, Copy, Element)]
struct Level {
    first: u64,
    count: u32,
}

/// The level that starts at `first`, which is empty after the last.
#[elementwise]
fn level(first: u64, points: u64, is_finite: bool) -> Level {
    let (left, most) = (points - first, MOST_POINTS as u64);
    // The last two share what is left, so that neither is a sliver.
    let count = if left <= most { left } else { most.min(left / 2) };
    Level { first, count: if is_finite { count as u32 } else { 0 } }
}

/// The part of the range that a level of the midpoint rule on one axis covers.
#[derive(Clone, Copy, Element)]
struct Span<T: Real> {
    from: T,
    half_step: T,
    weight: f64,
}

/// A span starts and ends on floats and is weighed by its true width, so that no rounding moves
/// all of its points one way.
#[elementwise]
fn span<T: Real>(level: Level, points: u64, lower: T, upper: T) -> Span<T> {
    let radius = 0.5 * upper.as_f64() - 0.5 * lower.as_f64();
    let edge = |k: u64| {
        let x = T::of(radius.mul_add((2 * k) as f64 / points as f64, lower.as_f64()));
        if k == points { upper } else { x.min(upper) }
    };
    let (from, to) = (edge(level.first), edge(level.first + u64::from(level.count)));
    let count = f64::from(level.count);
    let exact = (0.5 * to.as_f64() - 0.5 * from.as_f64()) / count;
    let mut half_step = T::of(exact);
    // Rounding must not carry the last point past the end.
    for _ in 0..3 {
        if T::of(2.0 * count - 1.0).mul_add(half_step, from) >= to {
            half_step = half_step.next_down().max(T::ZERO);
        }
    }
    Span { from, half_step, weight: 2.0 * exact }
}

impl Fixed {
    pub(super) fn write(&self, mut rule: RuleBuilder) -> Result<Method> {
        // It stays queued on a GPU, so nothing can take its integrals up again.
        rule.may_defer = false;
        let limits = [&rule.lower[..], &rule.upper].concat();
        let is_finite = rule.builder.is_finite(&limits);
        let none = rule.builder.index(0);
        let first = self.plan(&mut rule, none, is_finite)?;
        let plan = rule.parameters_like(&first);
        let values = rule.for_each_component::<f64>("value");
        let start = [first, rule.zeros_like(&values)].concat();
        let state = [&plan[..], &values].concat();

        let k = rule.builder.parameter(Scalar::U32);
        // The scale turns the totals of the terms into a part of the integral.
        let (Sample { values: summands, trap }, scale) = match plan[2..] {
            [from, half_step, weight] => (midpoint_term(&mut rule, k, from, half_step), weight),
            _ => self.product_term(&mut rule, k, plan[0]),
        };

        let totals = rule.for_each_component::<f64>("total");
        let sums = values.iter().zip(&totals);
        let sums: Vec<_> = sums.map(|(&sum, &total)| rule.builder.fma(total, scale, sum)).collect();
        let goes_on = rule.builder.is_finite(&[&limits[..], &sums].concat());
        let done = rule.emit(plan[0] + plan[1].to(Scalar::U64));
        let next = [self.plan(&mut rule, done, goes_on)?, sums].concat();

        let is_kept = rule.builder.is_finite(&[&limits[..], &values].concat());
        let [unchecked, lost] = [Status::Unchecked, Status::NonFinite].map(|s| rule.status(s));
        let verdict = Verdict {
            errors: vec![rule.builder.float(Scalar::F64, f64::INFINITY); values.len()],
            values,
            evaluations: plan[0],
            status: rule.builder.select(is_kept, unchecked, lost),
        };
        let stages =
            Scheme::levels(&state, plan[1], (k, [summands, vec![trap]].concat()), (&totals, next));
        rule.finish(start, stages, state, verdict)
    }

    /// A [`Level`], and for the midpoint rule on one axis its [`Span`].
    fn plan(&self, rule: &mut RuleBuilder, first: Value, is_finite: Value) -> Result<Vec<Value>> {
        let points = rule.scalars[self.counts + 1];
        let mut plan = call!(rule, level(first, points, is_finite))?;
        if let (Rule::Midpoint(0), &[lower], &[upper]) = (self.kind, &*rule.lower, &*rule.upper) {
            plan.extend(call!(rule, span::<T>(plan, points, lower, upper))?);
        }
        Ok(plan)
    }

    fn product_term(&self, rule: &mut RuleBuilder, k: Value, first: Value) -> (Sample, Value) {
        let (side, rank) = (rule.scalars[self.counts], rule.rank);
        let mut rest = rule.emit(first + k.to(Scalar::U64));
        let [mut weight, mut scale] =
            [rule.float, Scalar::F64].map(|scalar| rule.builder.float(scalar, 1.0));
        let mut point = Vec::new();
        for axis in 0..rank {
            let mut place = rest;
            if axis + 1 < rank {
                rest = rule.emit(place / side);
                place = rule.emit(place - rest * side);
            }
            let [x, factor, unit] = self.node(rule, axis, place);
            point.push(x);
            (weight, scale) = (rule.emit(weight * factor), rule.emit(scale * unit));
        }
        let mut sample = rule.sample(&point, None);
        sample.values.iter_mut().for_each(|value| *value = rule.emit(weight * *value));
        (sample, scale)
    }

    /// A coordinate, its weight, and as an `f64` the unit of all weights on its axis.
    fn node(&self, rule: &mut RuleBuilder, axis: usize, place: Value) -> [Value; 3] {
        let nodes = self.nodes.map(|nodes| rule.table(nodes, "nodes").buffer);
        let (float, side) = (rule.float, rule.scalars[self.counts]);
        let ([lower, upper], builder) = (rule.limits(axis), &mut rule.builder);
        let radius = builder.emit(upper.to(Scalar::F64) * 0.5 - lower.to(Scalar::F64) * 0.5);
        if let Some(nodes) = nodes {
            let columns = [0, float.bytes()].map(|column| builder.index(column));
            let [offset, weight] = columns.map(|column| builder.load(float, nodes, column, place));
            let limit = offset.below(0).pick(upper, lower);
            return [builder.emit(offset.times_plus(radius.to(float), limit)), weight, radius];
        }

        let is_open = self.kind == Rule::Midpoint(0);
        let intervals = builder.emit(side - usize::from(!is_open));
        let half_step = builder.emit(radius / intervals.to(Scalar::F64));
        let half_steps = (place + place + usize::from(is_open)).to(float);
        let x = builder.emit(half_steps.times_plus(half_step.to(float), lower).minimum(upper));
        let [single, double] = [1.0, 2.0].map(|weight| builder.float(float, weight));
        let (inner, unit) = match self.kind {
            Rule::Midpoint(0) => return [x, single, builder.emit(half_step + half_step)],
            Rule::Simpson(0) => ((place & 1).equals(1).pick(4, double), half_step / 1.5),
            _ => (double.formula(), half_step.formula()),
        };
        let is_last = builder.emit(place.equals(intervals));
        [is_last.pick(upper, x), (place.equals(0) | is_last).pick(single, inner), unit]
            .map(|each| builder.emit(each))
    }
}

/// The cheapest term there can be: it counts in 32 bits, and leaves the weight for later.
fn midpoint_term(rule: &mut RuleBuilder, k: Value, from: Value, half_step: Value) -> Sample {
    // It is under 2^31, and a CPU converts signed integers faster.
    let half_steps = (k + k + 1).to(Scalar::I32).to(rule.float);
    let x = rule.emit(half_steps.times_plus(half_step, from));
    rule.sample(&[x], None)
}
