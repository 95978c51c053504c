//! The limits of tangents at lengths of zero.
//!
//! A length `r` is taken to be flat at zero. That gives a smooth `F(r)` its first derivative there, but not its
//! second. With `c = r dr`, which is smooth, the tangent is `c F'(r) / r`, which near zero is `c F''(r / √3)`.
//! As `c` is zero there, this term is added for its derivatives alone, and costs nothing unless those are taken.
//!
//! [`Probes`] find it for all lengths at once. Each moves at the *rate* at which it grows along the tangent, so that a
//! product of two has their ratio. The term serves up to the fifth order, or the third if several lengths are zero,
//! and beyond that is NaN. So it is for a zero length that is made from another, unless from that one's square.

use std::mem;

use super::{Forward, Tangent, parameters, sweep};
use crate::ir::passes::clean;
use crate::ir::passes::differentiate::lengths::Length;
use crate::ir::{Binary, Builder, Compare, Function, Math, Op, Operand, Scalar, Value};

/// Two more parameters, which are zero. The mixed derivative of a tangent in them is the term at a length of zero.
#[derive(Clone, Copy)]
pub(super) struct Probes {
    /// This times its rate is added to each length of zero.
    length: Value,
    /// `c` times this over that rate is added to that length's tangent.
    tangent: Value,
}

/// `(parameters, a tangent for each, the probes) -> the term for each result`.
pub(super) fn limits(function: &Function, chosen: &[bool]) -> Function {
    let mut builder = Builder::default();
    let (arguments, seeds) = parameters(&mut builder, function, chosen);
    let [length, tangent] = [(); 2].map(|()| builder.parameter(Scalar::F64));
    let probed =
        sweep(&mut builder, function, &arguments, &seeds, Some(Probes { length, tangent }));
    let spoil = |tangent: Value| match builder.function().scalar(tangent) {
        scalar if scalar.is_float() => {
            let nan = builder.float(scalar, f64::NAN);
            builder.emit(tangent * probed.is_past_order.pick(nan, 1))
        }
        _ => tangent,
    };
    let tangents = probed.tangents.iter().copied().map(spoil).collect();
    let (probed, first_probe) = (clean(&builder.finish(tangents)), 2 * arguments.len());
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
pub(super) fn nothing_with_slope(builder: &mut Builder, argument: Value, slope: Value) -> Value {
    let scalar = builder.function().scalar(slope);
    let value = builder.float(scalar, -0.0);
    builder.push(Op::Sloped { value, argument, slope }, scalar.into())
}

/// A length's rate, given its `square`. It is never zero, and has no derivative: an error in a ratio of rates
/// changes the term only by its own square.
fn rate(builder: &mut Builder, square: Value) -> Value {
    let scalar = builder.function().scalar(square);
    let (least, zero) = (2_f64.powi(scalar.exponents().0), builder.zero(scalar));
    let value = builder.emit(square.maximum(least).minimum(least.recip()));
    let frozen = builder.push(Op::Sloped { value, argument: zero, slope: zero }, scalar.into());
    builder.math(Math::Sqrt, &[frozen])
}

impl Forward<'_> {
    /// Does `work` on the tangents, and on any bends.
    pub(super) fn for_each_lane(&mut self, mut work: impl FnMut(&mut Self)) {
        work(self);
        if self.probes.is_some() {
            self.on_bends(work);
        }
    }

    fn on_bends<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        mem::swap(&mut self.tangents, &mut self.bends);
        let outcome = work(self);
        mem::swap(&mut self.tangents, &mut self.bends);
        outcome
    }

    pub(super) fn bend(&mut self, value: Value) -> Option<Tangent> {
        match *self.rewriter.old.op(value) {
            Op::Binary(Binary::Mul, a, b) if a == b => {
                let square = self.squared_rate(a);
                Some(self.whole(square))
            }
            Op::Fma(a, b, rest) if a == b => {
                let (square, rest) = (self.squared_rate(a), self.on_bends(|this| this.of(rest)));
                Some(self.whole(square).plus(self.rewriter.new, rest))
            }
            _ => self.on_bends(|this| this.through(value)),
        }
    }

    /// The square of the rate at which an old value leaves zero along the tangent.
    fn squared_rate(&mut self, value: Value) -> Value {
        let square = match self.length(value) {
            Some(Length::Root(square)) => return self.on_bends(|this| this.of(square)).amount,
            Some(Length::Sides(sides)) => {
                let each = sides.into_iter().map(|side| self.squared_rate(side).formula());
                each.reduce(|sum, square| sum + square).unwrap_or(0.0.formula())
            }
            None => {
                let rate = self.of(value).amount;
                rate * rate
            }
        };
        self.rewriter.new.emit(square)
    }

    pub(super) fn length(&self, value: Value) -> Option<Length> {
        Length::of(self.rewriter.old, &self.rules, value)
    }

    /// An old value times its tangent. For a length this is `c`, which has no seam at zero.
    pub(super) fn times_own(&mut self, value: Value) -> Option<Tangent> {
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
    pub(super) fn note_length(&mut self, value: Value) {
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

        let (flat, square, builder) =
            (self.of(value), self.squared_rate(value), &mut *self.rewriter.new);
        let [third, fifth] = [3, 5]
            .map(|order| builder.push(Op::Varies { argument: length, order }, Scalar::Bool.into()));
        self.is_past_order = builder.emit(self.is_past_order | is_zero & (fifth | third & earlier));
        if kind.sources(old, &self.rules).iter().any(|source| self.follows_length[source.index()]) {
            let nan = builder.float(scalar, f64::NAN);
            let unknown = builder.emit(earlier.pick(nan, 1));
            c = c.times(builder, unknown);
        }
        let (rate, c) = (rate(builder, square), c.masked(builder).amount);
        let (probe, c) = (builder.cast(probes.tangent, scalar), builder.emit(c / rate));
        let change = nothing_with_slope(builder, probe, c);
        let amount = builder.emit(flat.amount + is_zero.pick(change, -0.0));
        let guard = builder.binary(Binary::Or, flat.guard, is_zero);
        let probed = length * 3.0_f64.sqrt().recip() + probes.length.to(scalar) * rate;
        let length = builder.emit(is_zero.pick(probed, length));
        self.rewriter.bind(value, length);
        self.tangents[value.index()] = Some(Tangent { amount, guard, is_masked: true });
    }
}
