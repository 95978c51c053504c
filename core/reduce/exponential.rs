//! Sums of exponentials that cannot overflow: `log_sum_exp` and `softmax_mean`.
//!
//! A state is a `shift`, and the compensated sums of the weights `exp(logit - shift)` and of the
//! weighted values. The shift is always finite, so an infinite logit has a weight of zero or
//! infinity and needs no case of its own.
//!
//! Moving the shift rounds the sums. So it lags behind the greatest logit, and moves only by steps
//! that shrink the old sums, and their errors with them. Those errors then cannot pile up, even if
//! every logit is greater than the last.

use std::f64::consts::LOG2_E;

use super::numbers::{Terms, columns, declare, require_floats};
use super::sum::sum;
use super::{Reduction, WarmUp};
use crate::element::{Field, Layout};
use crate::ir::passes::FloatMode;
use crate::ir::{Binary, Builder, Compare, Constant, Function, Math, Scalar, Unary, Value};
use crate::{Error, Result};

/// How far a logit may lie above the shift.
const SLACK: f64 = 2.0;

/// `ln(sum(exp(x)))`, for each float of the terms.
pub(super) fn log_sum_exp(terms: Terms) -> Result<Reduction> {
    require_floats(terms)?;
    let part = |(logit, _)| Weighted::new(terms, logit, &Layout::NOTHING);
    let parts = columns(terms.layout).into_iter().map(part).collect::<Result<Vec<_>>>()?;
    Ok(side_by_side(&parts, terms.layout, |builder, shift, sums| {
        let logarithm = builder.math(Math::Ln, &sums[..1]);
        vec![builder.binary(Binary::Add, shift, logarithm)]
    }))
}

/// The mean of the values, weighted by the exponentials of the logits. A term is `(logit, value)`.
pub(super) fn softmax_mean(terms: Terms) -> Result<Reduction> {
    let (part, value) = weighted_pair(terms)?;
    Ok(side_by_side(&[part], value, |builder, _, sums| means(builder, sums)))
}

/// The `log_sum_exp` of the logits and the `softmax_mean`, which is zero if nothing has weight.
pub(super) fn log_sum_exp_and_mean(terms: Terms) -> Result<Reduction> {
    let (part, _) = weighted_pair(Terms { method: "log_sum_exp", ..terms })?;
    Ok(side_by_side(&[part], terms.layout, |builder, shift, sums| {
        let [zero, one] =
            [0.0, 1.0].map(|number| builder.float(builder.function().scalar(shift), number));
        let (is_empty, logarithm) =
            (builder.compare(Compare::Eq, sums[0], zero), builder.math(Math::Ln, &sums[..1]));
        let sums = [&[builder.select(is_empty, one, sums[0])], &sums[1..]].concat();
        [vec![builder.binary(Binary::Add, shift, logarithm)], means(builder, &sums)].concat()
    }))
}

/// The state for terms of `(logit, value)`, and the layout of the value.
fn weighted_pair(terms @ Terms { method, layout, .. }: Terms<'_>) -> Result<(Weighted, &Layout)> {
    require_floats(terms)?;
    let fields = if let Layout::Struct(fields) = layout { &fields[..] } else { &[] };
    let [Field { layout: Layout::Scalar(logit), .. }, Field { layout: value, .. }] = fields else {
        return Err(Error::internal(format!("`{method}` got no pair of a logit and a value")));
    };
    Ok((Weighted::new(terms, *logit, value)?, value))
}

/// Each of the sums after the first, over the first.
fn means(builder: &mut Builder, sums: &[Value]) -> Vec<Value> {
    let mean = |&total: &Value| {
        let weight = builder.cast(sums[0], builder.function().scalar(total));
        builder.binary(Binary::Div, total, weight)
    };
    sums[1..].iter().map(mean).collect()
}

/// One logit, and the values that it weighs.
struct Weighted {
    logit: Scalar,
    /// The logit and the values.
    term: Vec<(Scalar, String)>,
    /// The shift, and then the state of `sums`.
    state: Vec<(Scalar, String)>,
    sums: Reduction,
    mode: FloatMode,
}

impl Weighted {
    fn new(terms: Terms, logit: Scalar, value: &Layout) -> Result<Self> {
        let term = Layout::tuple([("weight", Layout::Scalar(logit)), ("value", value.clone())]);
        let sums = sum(Terms { layout: &term, ..terms })?;
        let column = |&part: &Value| {
            (sums.flush.scalar(part), sums.flush.name(part).unwrap_or_default().to_owned())
        };
        let state = [(logit, "shift".to_owned())].into_iter();
        let state = state.chain(sums.flush.parameters.iter().map(column)).collect();
        Ok(Self { logit, term: columns(&term), state, sums, mode: terms.mode })
    }

    fn greatest_finite(&self) -> f64 {
        if self.logit == Scalar::F32 { f32::MAX.into() } else { f64::MAX }
    }

    fn identity(&self) -> Vec<Constant> {
        [&[Constant::float(self.logit, -self.greatest_finite())], &self.sums.identity[..]].concat()
    }

    /// The next state, which is spoilt if the shift must move and may not, and whether it must.
    fn step(
        &self,
        builder: &mut Builder,
        [state, term]: [&[Value]; 2],
        number: Value,
        may_move: bool,
    ) -> (Vec<Value>, Value) {
        let (shift, logit) = (state[0], term[0]);
        let [slack, greatest] =
            [SLACK, self.greatest_finite()].map(|x| builder.float(self.logit, x));
        let excess = builder.binary(Binary::Sub, logit, shift);
        let must_move = builder.compare(Compare::Lt, slack, excess);
        let moves = if may_move { must_move } else { builder.bool(false) };

        // The rare side of the choice, which is costly enough to be put behind a branch.
        let new_shift = builder.binary(Binary::Min, logit, greatest);
        let moved = [vec![new_shift], rescaled(builder, state, new_shift)].concat();
        let new_weight = exp_of_difference(builder, logit, new_shift);

        let weight = if self.mode == FloatMode::Fast && self.logit == Scalar::F32 {
            let log2_e = builder.float(self.logit, LOG2_E);
            let power = builder.binary(Binary::Mul, excess, log2_e);
            builder.unary(Unary::FastExp2, power)
        } else {
            builder.math(Math::Exp, &[excess])
        };
        let each = moved.into_iter().zip(state);
        let state: Vec<_> = each.map(|(new, &old)| builder.select(moves, new, old)).collect();
        let weight = builder.select(moves, new_weight, weight);
        let weighted = scaled(builder, &term[1..], weight);
        let arguments = [&state[1..], &[weight], &weighted, &[number]].concat();
        ([vec![state[0]], builder.call(&self.sums.step, &arguments)].concat(), must_move)
    }

    fn merge(&self, builder: &mut Builder, a: &[Value], b: &[Value]) -> Vec<Value> {
        let [high, low] = [Binary::Max, Binary::Min].map(|op| builder.binary(op, a[0], b[0]));
        let (slack, gap) =
            (builder.float(self.logit, SLACK), builder.binary(Binary::Sub, high, low));
        let (differ, is_near) =
            (builder.compare(Compare::Ne, high, low), builder.compare(Compare::Lt, gap, slack));
        // Near shifts meet at a whole number, which a long chain of merges then seldom leaves.
        let (rounds, whole) =
            (builder.binary(Binary::And, differ, is_near), builder.math(Math::Ceil, &[high]));
        let shift = builder.select(rounds, whole, high);
        let both = [a, b].map(|state| rescaled(builder, state, shift)).concat();
        [vec![shift], builder.call(&self.sums.merge, &both)].concat()
    }
}

/// The reduction that runs each of `parts` on its share of a term. `finish` gets a shift and its sums.
fn side_by_side(
    parts: &[Weighted],
    output: &Layout,
    finish: impl Fn(&mut Builder, Value, &[Value]) -> Vec<Value>,
) -> Reduction {
    Reduction {
        identity: parts.iter().flat_map(Weighted::identity).collect(),
        step: step(parts, true),
        speculative_step: Some(step(parts, false)),
        flush: of_states(parts, |builder, part, [state]| {
            [vec![state[0]], builder.call(&part.sums.flush, &state[1..])].concat()
        }),
        merge: of_states(parts, |builder, part, [a, b]| part.merge(builder, a, b)),
        finish: of_states(parts, |builder, part, [state]| {
            let sums = builder.call(&part.sums.finish, &state[1..]);
            finish(builder, state[0], &sums)
        }),
        output: output.clone(),
        flush_finite: None,
        is_histogram: false,
        warm_up: WarmUp::default(),
    }
}

/// The step of all parts. If no shift may move, its last result is whether one must.
fn step(parts: &[Weighted], may_move: bool) -> Function {
    let mut builder = Builder::default();
    let states = declare_states(&mut builder, parts);
    let terms: Vec<_> =
        parts.iter().map(|part| declare(&mut builder, "term", &part.term)).collect();
    let number = builder.parameter(Scalar::U64);
    let (mut results, mut any_must_move) = (Vec::new(), builder.bool(false));
    for ((part, state), term) in parts.iter().zip(&states).zip(&terms) {
        let (state, must_move) = part.step(&mut builder, [state, term], number, may_move);
        results.extend(state);
        any_must_move = builder.binary(Binary::Or, any_must_move, must_move);
    }
    results.extend((!may_move).then_some(any_must_move));
    builder.finish(results)
}

fn declare_states(builder: &mut Builder, parts: &[Weighted]) -> Vec<Vec<Value>> {
    parts.iter().map(|part| declare(builder, "", &part.state)).collect()
}

/// A function of some states, that applies `rule` to each part's share of them.
fn of_states<const STATES: usize>(
    parts: &[Weighted],
    rule: impl Fn(&mut Builder, &Weighted, [&[Value]; STATES]) -> Vec<Value>,
) -> Function {
    let mut builder = Builder::default();
    let states = [(); STATES].map(|()| declare_states(&mut builder, parts));
    let mut results = Vec::new();
    for (k, part) in parts.iter().enumerate() {
        results.extend(rule(&mut builder, part, states.each_ref().map(|state| &state[k][..])));
    }
    builder.finish(results)
}

/// The sums of `state`, as they are under another shift.
fn rescaled(builder: &mut Builder, state: &[Value], shift: Value) -> Vec<Value> {
    let factor = exp_of_difference(builder, state[0], shift);
    scaled(builder, &state[1..], factor)
}

fn scaled(builder: &mut Builder, values: &[Value], factor: Value) -> Vec<Value> {
    let scale = |&value: &Value| {
        let factor = builder.cast(factor, builder.function().scalar(value));
        builder.binary(Binary::Mul, value, factor)
    };
    values.iter().map(scale).collect()
}

fn exp_of_difference(builder: &mut Builder, a: Value, b: Value) -> Value {
    let difference = builder.binary(Binary::Sub, a, b);
    builder.math(Math::Exp, &[difference])
}
