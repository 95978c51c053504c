//! The rules with a set number of points, and their tensor products.
//!
//! They have no change of variable, which would cost every sample something, so an infinite limit
//! gives `NonFinite`.

use super::legendre::{Legendre, MOST_NODES};
use super::{Bound, Recipe, Settings};
use crate::integrand::Status;
use crate::integrand::method::{MOST_POINTS, Method};
use crate::integrand::rule_builder::{RuleBuilder, Stages, Verdict, piece};
use crate::ir::{Binary, Buffer, Compare, Scalar, Unary, Value};
use crate::view::Inputs;
use crate::{Element, Error, ErrorKind, Real, Result, elementwise};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Midpoint,
    Trapezoid,
    Simpson,
    GaussLegendre,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::integrand) struct Fixed {
    kind: Kind,
    /// The place among the inputs' scalars of the points on an axis. Those of the rule follow.
    counts: usize,
    /// Gauss-Legendre's offsets and weights.
    nodes: Option<Buffer>,
}

pub(super) fn bind(
    kind: Kind,
    n: usize,
    settings: &Settings,
    inputs: &mut Inputs,
) -> Result<Bound> {
    let refuse = |reason: &str| {
        Error::new(ErrorKind::InvalidArgument, format!("`Rule::{kind:?}({n})` {reason}"))
    };
    if kind == Kind::Simpson && n % 2 == 1 {
        return Err(refuse("needs an even number of intervals"));
    } else if kind == Kind::GaussLegendre && n > MOST_NODES {
        return Err(refuse(&format!("is past the highest order, {MOST_NODES}")));
    }
    let side = n.saturating_add(matches!(kind, Kind::Trapezoid | Kind::Simpson).into());
    // Points are placed by counting half steps, so twice their number must fit too.
    let points = (0..settings.rank)
        .try_fold(1_usize, |points, _| points.checked_mul(side))
        .filter(|points| points.checked_mul(2).is_some())
        .ok_or_else(|| refuse(&format!("has too many points to count in {}D", settings.rank)))?;
    if let Some(most) = settings.max_evaluations.filter(|&most| most < points as u64) {
        return Err(refuse(&format!("takes {points} samples, but `max_evaluations` is {most}")));
    }
    let nodes = match (kind, settings.float) {
        (Kind::GaussLegendre, Scalar::F32) => Some(upload_nodes::<f32>(n, inputs)?),
        (Kind::GaussLegendre, _) => Some(upload_nodes::<f64>(n, inputs)?),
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

/// What one point adds to its level.
struct Term {
    summands: Vec<Value>,
    trap: Value,
    /// What turns their totals into a part of the integral.
    scale: Value,
}

impl Fixed {
    pub(super) fn write(&self, mut rule: RuleBuilder) -> Result<Method> {
        // It stays queued on a GPU, so nothing can take its integrals up again.
        rule.may_defer = false;
        let mut is_finite = rule.builder.bool(true);
        for limit in [rule.lower.clone(), rule.upper.clone()].concat() {
            is_finite = and_finite(&mut rule, is_finite, limit);
        }
        let none = rule.builder.index(0);
        let first = self.plan(&mut rule, none, is_finite)?;
        let plan = rule.parameters_like(&first);
        let values = rule.for_each_component::<f64>("value");
        let start = [first, rule.zeros_like(&values)].concat();
        let state = [&plan[..], &values].concat();

        let k = rule.builder.parameter(Scalar::U32);
        let Term { summands, trap, scale } = match plan[2..] {
            [from, half_step, weight] => midpoint_term(&mut rule, k, from, half_step, weight),
            _ => self.product_term(&mut rule, k, plan[0]),
        };

        let totals = rule.for_each_component::<f64>("total");
        let sums = values.iter().zip(&totals);
        let sums: Vec<_> = sums.map(|(&sum, &total)| rule.builder.fma(total, scale, sum)).collect();
        let goes_on = sums.iter().fold(is_finite, |all, &sum| and_finite(&mut rule, all, sum));
        let count = rule.builder.cast(plan[1], Scalar::U64);
        let done = rule.builder.binary(Binary::Add, plan[0], count);
        let next = [self.plan(&mut rule, done, goes_on)?, sums].concat();

        let is_kept = values.iter().fold(is_finite, |all, &sum| and_finite(&mut rule, all, sum));
        let [unchecked, lost] = [Status::Unchecked, Status::NonFinite].map(|s| rule.status(s));
        let verdict = Verdict {
            errors: vec![rule.builder.float(Scalar::F64, f64::INFINITY); values.len()],
            values,
            evaluations: plan[0],
            status: rule.builder.select(is_kept, unchecked, lost),
        };
        let stages =
            Stages::levels(&state, plan[1], (k, [summands, vec![trap]].concat()), (&totals, next));
        rule.finish(start, stages, state, verdict)
    }

    /// A [`Level`], and for the midpoint rule on one axis its [`Span`].
    fn plan(&self, rule: &mut RuleBuilder, first: Value, is_finite: Value) -> Result<Vec<Value>> {
        let points = rule.scalars[self.counts + 1];
        let mut plan = rule.call(level::__kernel(), &[first, points, is_finite], &[])?;
        if let (Kind::Midpoint, &[lower], &[upper]) = (self.kind, &*rule.lower, &*rule.upper) {
            let arguments = [&plan[..], &[points, lower, upper]].concat();
            plan.extend(rule.call(piece!(rule, span), &arguments, &[])?);
        }
        Ok(plan)
    }

    fn product_term(&self, rule: &mut RuleBuilder, k: Value, first: Value) -> Term {
        let (side, rank) = (rule.scalars[self.counts], rule.lower.len());
        let k = rule.builder.cast(k, Scalar::U64);
        let mut rest = rule.builder.binary(Binary::Add, first, k);
        let [mut weight, mut scale] =
            [rule.float, Scalar::F64].map(|scalar| rule.builder.float(scalar, 1.0));
        let mut point = Vec::new();
        for axis in 0..rank {
            let mut place = rest;
            if axis + 1 < rank {
                rest = rule.builder.binary(Binary::Div, place, side);
                let whole = rule.builder.binary(Binary::Mul, rest, side);
                place = rule.builder.binary(Binary::Sub, place, whole);
            }
            let [x, factor, unit] = self.node(rule, axis, place);
            point.push(x);
            weight = rule.builder.binary(Binary::Mul, weight, factor);
            scale = rule.builder.binary(Binary::Mul, scale, unit);
        }
        let sample = rule.sample(&point, None);
        let weighed = |&value: &Value| rule.builder.binary(Binary::Mul, weight, value);
        Term { summands: sample.values.iter().map(weighed).collect(), trap: sample.trap, scale }
    }

    /// A coordinate, its weight, and as an `f64` the unit of all weights on its axis.
    fn node(&self, rule: &mut RuleBuilder, axis: usize, place: Value) -> [Value; 3] {
        if let Some(nodes) = self.nodes {
            rule.table(nodes, "nodes");
        }
        let (float, side) = (rule.float, rule.scalars[self.counts]);
        let (lower, upper, builder) = (rule.lower[axis], rule.upper[axis], &mut rule.builder);
        let [from, to] = [lower, upper].map(|limit| {
            let (limit, half) = (builder.cast(limit, Scalar::F64), builder.float(Scalar::F64, 0.5));
            builder.binary(Binary::Mul, half, limit)
        });
        let radius = builder.binary(Binary::Sub, to, from);
        if let Some(nodes) = self.nodes {
            let [offset, weight] = [0, float.bytes()].map(|column| {
                let column = builder.index(column);
                builder.load(float, nodes, column, place)
            });
            let (zero, narrow) = (builder.float(float, 0.0), builder.cast(radius, float));
            let is_high = builder.compare(Compare::Lt, offset, zero);
            let limit = builder.select(is_high, upper, lower);
            return [builder.fma(offset, narrow, limit), weight, radius];
        }

        let is_open = self.kind == Kind::Midpoint;
        let [zero, one, shift, ends] =
            [0, 1, is_open.into(), (!is_open).into()].map(|number| builder.index(number));
        let intervals = builder.binary(Binary::Sub, side, ends);
        let divisor = builder.cast(intervals, Scalar::F64);
        let half_step = builder.binary(Binary::Div, radius, divisor);
        let twice = builder.binary(Binary::Add, place, place);
        let half_steps = builder.binary(Binary::Add, twice, shift);
        let [half_steps, narrow] = [half_steps, half_step].map(|value| builder.cast(value, float));
        let x = builder.fma(half_steps, narrow, lower);
        let x = builder.binary(Binary::Min, x, upper);
        let [single, double, quadruple] = [1.0, 2.0, 4.0].map(|w| builder.float(float, w));
        if is_open {
            return [x, single, builder.binary(Binary::Add, half_step, half_step)];
        }

        let [is_first, is_last] =
            [zero, intervals].map(|end| builder.compare(Compare::Eq, place, end));
        let (inner, unit) = if self.kind == Kind::Simpson {
            let parity = builder.binary(Binary::And, place, one);
            let is_odd = builder.compare(Compare::Eq, parity, one);
            let divisor = builder.float(Scalar::F64, 1.5);
            (
                builder.select(is_odd, quadruple, double),
                builder.binary(Binary::Div, half_step, divisor),
            )
        } else {
            (double, half_step)
        };
        let is_end = builder.binary(Binary::Or, is_first, is_last);
        [builder.select(is_last, upper, x), builder.select(is_end, single, inner), unit]
    }
}

/// The cheapest term there can be: it counts in 32 bits, and leaves the weight for later.
fn midpoint_term(
    rule: &mut RuleBuilder,
    k: Value,
    from: Value,
    half_step: Value,
    scale: Value,
) -> Term {
    let builder = &mut rule.builder;
    let (one, twice) = (builder.integer(Scalar::U32, 1), builder.binary(Binary::Add, k, k));
    let odd = builder.binary(Binary::Add, twice, one);
    // It is under 2^31, and a CPU converts signed integers faster.
    let odd = builder.cast(odd, Scalar::I32);
    let half_steps = builder.cast(odd, rule.float);
    let x = builder.fma(half_steps, half_step, from);
    let sample = rule.sample(&[x], None);
    Term { summands: sample.values, trap: sample.trap, scale }
}

fn and_finite(rule: &mut RuleBuilder, holds: Value, number: Value) -> Value {
    let builder = &mut rule.builder;
    let infinity = builder.float(builder.function().scalar(number), f64::INFINITY);
    let size = builder.unary(Unary::Abs, number);
    let is_finite = builder.compare(Compare::Lt, size, infinity);
    builder.binary(Binary::And, holds, is_finite)
}
