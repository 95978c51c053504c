//! Forward-mode differentiation, whose result can be differentiated again.
//!
//! Each tangent has a guard, which fails where a branch has made its value a constant. Guards depend on the
//! values alone and never on a tangent, so the result is linear in the tangents.
//!
//! # Lengths of zero
//!
//! A length `r` is taken to be flat at zero. That gives a smooth `F(r)` its first derivative there, but not its
//! second. With `c = r dr`, which is smooth, the tangent is `c F'(r) / r`, and its limit is `c F''(0)`.
//! As `c` is zero there, this term is added for its derivative alone, and costs nothing unless that is taken.
//! It serves up to the third order. [`Probes`] find it for all lengths at once. They cannot find it for a zero length
//! that is made from another, unless from that one's square, so there it is NaN.

use super::activity;
use super::contributions::Factor;
use super::lengths::{Length, after_lengths};
use super::rules::{Form, Partial, Rules};
use crate::ir::passes::clean;
use crate::ir::rewrite::Rewriter;
use crate::ir::{
    Binary, Builder, Carried, Compare, Function, Loop, Op, Operand, Scalar, Statement, Type, Unary,
    Value,
};

/// `(parameters, a tangent for each) -> (results, a tangent for each)`.
///
/// Only the tangents of the `chosen` floats are read. That of a result which is no float is zero. Like a
/// trace for a gradient, the new function [states derivatives](Op::Sloped).
pub(crate) fn tangent(function: &Function, chosen: &[bool]) -> Function {
    let function = &*activity::once_varied(function, chosen);
    let mut builder = Builder::default();
    let (arguments, seeds) = parameters(&mut builder, function, chosen);
    let Swept { mut results, mut tangents, zero_length } =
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

/// Two more parameters, which are zero. The mixed derivative of a tangent in them is `c F''(0)`.
#[derive(Clone, Copy)]
struct Probes {
    /// It is added to each length of zero.
    length: Value,
    /// `c` times this is added to that length's tangent.
    tangent: Value,
}

/// `(parameters, a tangent for each, the probes) -> c F''(0) for each result`.
fn limits(function: &Function, chosen: &[bool]) -> Function {
    let mut builder = Builder::default();
    let (arguments, seeds) = parameters(&mut builder, function, chosen);
    let [length, tangent] = [(); 2].map(|()| builder.parameter(Scalar::F64));
    let probed =
        sweep(&mut builder, function, &arguments, &seeds, Some(Probes { length, tangent }));
    let (probed, first_probe) = (clean(&builder.finish(probed.tangents)), 2 * arguments.len());
    derivative(&derivative(&probed, first_probe + 1), first_probe)
}

/// The derivative of each result in one parameter.
fn derivative(function: &Function, parameter: usize) -> Function {
    let mut builder = Builder::default();
    let arguments = builder.parameters_like(function, &function.parameters);
    let mut seeds = vec![None; arguments.len()];
    seeds[parameter] = Some(builder.float(function.scalar(function.parameters[parameter]), 1.0));
    let swept = sweep(&mut builder, function, &arguments, &seeds, None);
    clean(&builder.finish(swept.tangents))
}

/// A term that changes no sum, but has a derivative.
fn nothing_with_slope(builder: &mut Builder, argument: Value, slope: Value) -> Value {
    let scalar = builder.function().scalar(slope);
    let value = builder.float(scalar, -0.0);
    builder.push(Op::Sloped { value, argument, slope }, scalar.into())
}

struct Swept {
    results: Vec<Value>,
    tangents: Vec<Value>,
    /// Whether any length that varies is zero.
    zero_length: Value,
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
        rewriter: Rewriter::new(function, builder),
        rules: Rules::new(function, Form::Smooth),
        is_active: activity::active(function, &chosen),
        tangents: vec![None; function.value_count()],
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
    probes: Option<Probes>,
    /// What [`after_lengths`] gives, if there are probes.
    follows_length: Vec<bool>,
    /// Whether any length so far is zero.
    zero_length: Value,
}

impl Forward<'_> {
    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            match statement {
                Statement::Let(value) => {
                    self.rewriter.block(std::slice::from_ref(statement), &mut |_, _| None);
                    if self.is_active[value.index()] {
                        self.tangents[value.index()] = self.through(*value);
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
            for variable in &active {
                let Tangent { amount, guard, .. } = this.of(end(variable));
                state.extend([amount, guard]);
            }
            state.push(this.zero_length);
            state
        };
        let bind = |this: &mut Self, end: fn(&Carried) -> Value, state: &[Value]| {
            let (values, tangents) = state.split_at(each.carried.len());
            each.carried.iter().zip(values).for_each(|(v, &new)| this.rewriter.bind(end(v), new));
            for (variable, parts) in active.iter().zip(tangents.chunks(2)) {
                let tangent = Tangent { amount: parts[0], guard: parts[1], is_masked: true };
                this.tangents[end(variable).index()] = Some(tangent);
            }
            this.zero_length = state[state.len() - 1];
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

    fn length(&self, value: Value) -> Option<Length> {
        Length::of(self.rewriter.old, &self.rules, value)
    }

    /// An old value times its tangent. For a length this is `c`, which has no seam at zero.
    fn times_own(&mut self, value: Value) -> Option<Tangent> {
        let (tangent, factor) = match self.length(value) {
            Some(Length::Sides(sides)) => {
                let terms: Vec<_> = sides.iter().filter_map(|&side| self.times_own(side)).collect();
                return terms.into_iter().reduce(|sum, term| sum.plus(self.rewriter.new, term));
            }
            Some(Length::Root(square)) => (
                self.tangents[square.index()]?,
                self.rewriter.new.float(self.rewriter.old.scalar(square), 0.5),
            ),
            None => (self.tangents[value.index()]?, self.rewriter.value(value)),
        };
        Some(tangent.times(self.rewriter.new, factor))
    }

    /// If an old value is a length, notes whether it is zero, and probes it there.
    fn note_length(&mut self, value: Value) {
        let (old, Some(kind), Some(_)) =
            (self.rewriter.old, self.length(value), self.tangents[value.index()])
        else {
            return;
        };
        let (length, scalar, earlier) =
            (self.rewriter.value(value), old.scalar(value), self.zero_length);
        let is_zero = self.rewriter.new.compare_with(Compare::Eq, length, 0.0);
        self.zero_length = self.rewriter.new.binary(Binary::Or, earlier, is_zero);
        let Some(probes) = self.probes else { return };
        let Some(mut c) = self.times_own(value) else { return };

        let (flat, builder) = (self.of(value), &mut *self.rewriter.new);
        if kind.sources(old, &self.rules).iter().any(|source| self.follows_length[source.index()]) {
            let nan = builder.float(scalar, f64::NAN);
            let unknown = builder.emit(earlier.pick(nan, 1));
            c = c.times(builder, unknown);
        }
        let (probe, c) = (builder.cast(probes.tangent, scalar), c.masked(builder).amount);
        let change = nothing_with_slope(builder, probe, c);
        let amount = builder.emit(flat.amount + is_zero.pick(change, -0.0));
        let guard = builder.binary(Binary::Or, flat.guard, is_zero);
        let length = builder.emit(length + is_zero.pick(probes.length.to(scalar), -0.0));
        self.rewriter.bind(value, length);
        self.tangents[value.index()] = Some(Tangent { amount, guard, is_masked: true });
    }
}
