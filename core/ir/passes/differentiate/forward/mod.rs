//! Forward-mode differentiation, whose result can be differentiated again.
//!
//! Each tangent has a guard, which fails where a branch has made its value a constant. Guards depend on the
//! values alone and never on a tangent, so the result is linear in the tangents. `limits` adds what a length of zero needs.

mod limits;

use self::limits::{Probes, limits, nothing_with_slope};
use super::activity;
use super::contributions::Factor;
use super::lengths::after_lengths;
use super::rules::{Form, Partial, Rules};
use crate::ir::passes::clean;
use crate::ir::rewrite::Rewriter;
use crate::ir::{
    Binary, Builder, Carried, Function, Loop, Op, Operand, Scalar, Statement, Type, Unary, Value,
};

/// `(parameters, a tangent for each) -> (results, a tangent for each)`.
///
/// Only the tangents of the `chosen` floats are read. That of a result which is no float is zero. Like a
/// trace for a gradient, the new function [states derivatives](Op::Sloped).
pub(crate) fn tangent(function: &Function, chosen: &[bool]) -> Function {
    let function = &*activity::once_varied(function, chosen);
    let mut builder = Builder::default();
    let (arguments, seeds) = parameters(&mut builder, function, chosen);
    let Swept { mut results, mut tangents, zero_length, .. } =
        sweep(&mut builder, function, &arguments, &seeds, None);
    if !builder.function().is_zero(zero_length) {
        let mut arguments = builder.function().parameters.clone();
        arguments.extend([builder.float(Scalar::F64, -0.0); 2]);
        let limits = limits(function, chosen);
        let limits = builder.call_with(&limits, &arguments, None, Some(zero_length));
        for (tangent, limit) in tangents.iter_mut().zip(limits) {
            let scalar = builder.function().scalar(limit);
            if scalar.is_float() {
                let (argument, one) =
                    (builder.emit(zero_length.pick(limit, 0)), builder.float(scalar, 1.0));
                let term = nothing_with_slope(&mut builder, argument, one);
                *tangent = builder.binary(Binary::Add, *tangent, term);
            }
        }
    }
    results.extend(tangents);
    clean(&builder.finish(results))
}

/// [`tangent`], for results that will not be differentiated again.
pub(super) fn final_tangent(function: &Function, chosen: &[bool]) -> Function {
    let function = &*activity::once_varied(function, chosen);
    let mut builder = Builder::default();
    let (arguments, seeds) = parameters(&mut builder, function, chosen);
    let Swept { results, tangents, .. } = sweep(&mut builder, function, &arguments, &seeds, None);
    clean(&builder.finish([results, tangents].concat()))
}

/// Adds the parameters of a tangent function. Gives the arguments, and the tangents of the `chosen` floats.
fn parameters(
    builder: &mut Builder,
    function: &Function,
    chosen: &[bool],
) -> (Vec<Value>, Vec<Option<Value>>) {
    let [arguments, tangents] =
        [(); 2].map(|()| builder.parameters_like(function, &function.parameters));
    let seed = |(k, tangent)| {
        (chosen.get(k) == Some(&true) && builder.function().scalar(tangent).is_float())
            .then_some(tangent)
    };
    let seeds = tangents.into_iter().enumerate().map(seed).collect();
    (arguments, seeds)
}

struct Swept {
    results: Vec<Value>,
    tangents: Vec<Value>,
    /// Whether any length that varies is zero.
    zero_length: Value,
    /// With probes, whether they are differentiated more often than they serve for.
    is_past_order: Value,
}

/// Copies `function`, with a tangent beside each value that varies with the `seeds`.
fn sweep(
    builder: &mut Builder,
    function: &Function,
    arguments: &[Value],
    seeds: &[Option<Value>],
    probes: Option<Probes>,
) -> Swept {
    let chosen: Vec<_> = seeds.iter().map(Option::is_some).collect();
    let mut forward = Forward {
        zero_length: builder.bool(false),
        is_past_order: builder.bool(false),
        rewriter: Rewriter::new(function, builder),
        rules: Rules::new(function, Form::Smooth),
        is_active: activity::active(function, &chosen),
        tangents: vec![None; function.value_count()],
        bends: vec![None; function.value_count()],
        probes,
        follows_length: Vec::new(),
    };
    if probes.is_some() {
        forward.follows_length = after_lengths(function, &forward.rules, &forward.is_active);
    }
    for ((&parameter, &argument), seed) in function.parameters.iter().zip(arguments).zip(seeds) {
        forward.rewriter.bind(parameter, argument);
        forward.tangents[parameter.index()] = seed.map(|amount| forward.whole(amount));
    }
    forward.block(&function.body);
    Swept {
        results: forward.rewriter.values(&function.results),
        tangents: function.results.iter().map(|&result| forward.of(result).amount).collect(),
        zero_length: forward.zero_length,
        is_past_order: forward.is_past_order,
    }
}

/// In new values. That of an array is an array, whose guard always holds.
#[derive(Clone, Copy)]
struct Tangent {
    amount: Value,
    /// Where this is false the tangent is zero.
    guard: Value,
    /// Whether `amount` is zero there too.
    is_masked: bool,
}

impl Tangent {
    fn masked(self, builder: &mut Builder) -> Self {
        let amount = if self.is_masked {
            self.amount
        } else {
            builder.emit(self.guard.pick(self.amount, 0))
        };
        Self { amount, is_masked: true, ..self }
    }

    fn plus(self, builder: &mut Builder, other: Self) -> Self {
        let [a, b] = [self, other]
            .map(|term| if self.guard == other.guard { term } else { term.masked(builder) });
        Self {
            amount: builder.binary(Binary::Add, a.amount, b.amount),
            guard: builder.binary(Binary::Or, a.guard, b.guard),
            is_masked: a.is_masked && b.is_masked,
        }
    }

    fn times(self, builder: &mut Builder, factor: Value) -> Self {
        Self { amount: builder.binary(Binary::Mul, self.amount, factor), is_masked: false, ..self }
    }

    /// Its part in the tangent of a value of type `scalar`.
    fn through(mut self, builder: &mut Builder, partial: &Partial, scalar: Scalar) -> Self {
        for &factor in &partial.factors {
            self.is_masked &= matches!(factor, Factor::Negative | Factor::To(_));
            self.amount = match factor {
                Factor::Negative => builder.unary(Unary::Neg, self.amount),
                Factor::Times(x) => builder.binary(Binary::Mul, self.amount, x),
                Factor::Over(x) | Factor::OverRoot(x) => {
                    builder.binary(Binary::Div, self.amount, x)
                }
                Factor::To(_) => builder.cast(self.amount, scalar),
            };
        }
        if let Some(condition) = partial.condition {
            self.guard = builder.binary(Binary::And, self.guard, condition);
            self.is_masked = false;
        }
        self
    }
}

struct Forward<'a> {
    rewriter: Rewriter<'a>,
    rules: Rules,
    is_active: Vec<bool>,
    /// By old value. A constant has none.
    tangents: Vec<Option<Tangent>>,
    /// If there are probes, half the second derivative along the tangent of each sum of squares that is zero.
    /// That goes from the squares on as a tangent does.
    bends: Vec<Option<Tangent>>,
    probes: Option<Probes>,
    /// What [`after_lengths`] gives, if there are probes.
    follows_length: Vec<bool>,
    /// Whether any length so far is zero.
    zero_length: Value,
    is_past_order: Value,
}

impl Forward<'_> {
    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            match statement {
                Statement::Let(value) => {
                    self.rewriter.block(std::slice::from_ref(statement), &mut |_, _| None);
                    if self.is_active[value.index()] {
                        self.tangents[value.index()] = self.through(*value);
                        if self.probes.is_some() {
                            self.bends[value.index()] = self.bend(*value);
                        }
                        self.note_length(*value);
                    }
                }
                Statement::Loop(each) => self.through_loop(each),
                Statement::When(_) => unreachable!("only the last pass makes branches"),
            }
        }
    }

    fn whole(&mut self, amount: Value) -> Tangent {
        Tangent { amount, guard: self.rewriter.new.bool(true), is_masked: true }
    }

    /// The tangent of any old value, masked.
    fn of(&mut self, old: Value) -> Tangent {
        let (ty, builder) = (self.rewriter.old.ty(old), &mut *self.rewriter.new);
        if let Some(tangent) = self.tangents[old.index()] {
            return tangent.masked(builder);
        }
        let zero = builder.zero(ty.scalar());
        let amount = if let Type::Array(_, len) = ty { builder.fill(zero, len) } else { zero };
        Tangent { amount, guard: builder.bool(ty.is_array()), is_masked: true }
    }

    fn through(&mut self, value: Value) -> Option<Tangent> {
        let old = self.rewriter.old;
        let op = match *old.op(value) {
            Op::Select(holds, a, b) => {
                let (holds, a, b) = (self.rewriter.value(holds), self.of(a), self.of(b));
                let [amount, guard] = [(a.amount, b.amount), (a.guard, b.guard)]
                    .map(|(a, b)| self.rewriter.new.select(holds, a, b));
                return Some(Tangent { amount, guard, is_masked: true });
            }
            Op::Binary(Binary::Mul, a, b) if a == b && self.length(a).is_some() => {
                let two = self.rewriter.new.float(old.scalar(value), 2.0);
                return Some(self.times_own(a)?.times(self.rewriter.new, two));
            }
            // These only move floats about, so they move tangents in the same way.
            ref op @ (Op::Array(_) | Op::Fill(_) | Op::Get { .. } | Op::Set { .. }) => op,
            _ => {
                let partials = self.rules.partials(&mut self.rewriter, value);
                let builder = &mut *self.rewriter.new;
                let term = |(operand, partial): &(Value, Partial)| {
                    Some(self.tangents[operand.index()]?.through(
                        builder,
                        partial,
                        old.scalar(value),
                    ))
                };
                let terms: Vec<_> = partials.iter().filter_map(term).collect();
                return terms.into_iter().reduce(|sum, term| sum.plus(builder, term));
            }
        };
        let op = op.map_operands(|operand| match old.scalar(operand).is_float() {
            true => self.of(operand).amount,
            false => self.rewriter.value(operand),
        });
        let amount = self.rewriter.new.push(op, old.ty(value));
        Some(self.whole(amount))
    }

    fn through_loop(&mut self, each: &Loop) {
        let enter = self.rewriter.value(each.enter);
        let active: Vec<_> =
            each.carried.iter().filter(|v| self.is_active[v.current.index()]).collect();
        let state = |this: &mut Self, end: fn(&Carried) -> Value| {
            let mut state: Vec<_> =
                each.carried.iter().map(|v| this.rewriter.value(end(v))).collect();
            this.for_each_lane(|this| {
                for variable in &active {
                    let Tangent { amount, guard, .. } = this.of(end(variable));
                    state.extend([amount, guard]);
                }
            });
            state.extend([this.zero_length, this.is_past_order]);
            state
        };
        let bind = |this: &mut Self, end: fn(&Carried) -> Value, state: &[Value]| {
            let (values, tangents) = state.split_at(each.carried.len());
            each.carried.iter().zip(values).for_each(|(v, &new)| this.rewriter.bind(end(v), new));
            let mut pairs = tangents.chunks(2);
            this.for_each_lane(|this| {
                for (variable, parts) in active.iter().zip(&mut pairs) {
                    let tangent = Tangent { amount: parts[0], guard: parts[1], is_masked: true };
                    this.tangents[end(variable).index()] = Some(tangent);
                }
            });
            (this.zero_length, this.is_past_order) =
                (state[state.len() - 2], state[state.len() - 1]);
        };
        let initials = state(self, |variable| variable.initial);
        let currents = self.rewriter.new.open_loop_with(&initials);
        bind(self, |variable| variable.current, &currents);
        self.block(&each.body);
        let (again, nexts) =
            (self.rewriter.value(each.again), state(self, |variable| variable.next));
        let lasts = self.rewriter.new.close_loop(enter, again, &nexts);
        bind(self, |variable| variable.last, &lasts);
    }
}
