//! Finds what lies far out along waves and is too low for their envelope to show, so that the fade starts past it.
//!
//! Samples cannot find it, but the integrand's own steps can. They are read in a *calm* copy, whose waves are zero:
//!
//! - A peak, a kink or a step has a place, where a comparison or the sign of a sum changes. That is a *landmark*.
//!   Bisection finds them from the outside in, until the integrand counts at one.
//! - What is left of the calm copy's value is the waves' *mean*. A broad peak is a rise in its mass.

use super::Sampler;
use crate::integrand::lift::{Lift, Parts, lift, with_operands};
use crate::integrand::piece::call;
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Binary, Builder, Function, Math, Op, Operand, Scalar, Value};
use crate::trace::{Kernel, Purpose};
use crate::{Real, Result, elementwise};

/// After so many that do not count, the next is taken to.
const MOST_LANDMARKS: usize = 64;

/// Where the integrand is sampled to either side of a landmark, in half periods.
const OFFSETS: [f64; 3] = [0.0, 0.06, 0.5];

/// The calm copy of an integrand. It gives the largest size of a value, and a bit of each of two masks for
/// each step that it watches: whether that is under its threshold, and whether it is over.
pub(super) fn calm(integrand: Kernel, width: usize) -> Result<Function> {
    let whole = integrand.trace_recorded(Purpose::Jumps)?.0.function;
    let old = &passes::slice(&whole, &whole.parameters, &whole.results[..width]);
    let axes: Vec<_> = (0..old.parameters.len()).map(|k| Axes::from(k == 0)).collect();
    let varies = Dependence::of_values(old, &axes).into_iter().zip(passes::outside_slopes(old));
    let is_watched = varies.map(|(of, is_outside)| of.axes() != 0 && is_outside).collect();

    let mut builder = Builder::default();
    let parameters = builder.parameters_like(old, &old.parameters);
    let mut rules = Calm { old, is_watched, masks: [builder.zero(Scalar::U64); 2] };
    let arguments = parameters.into_iter().map(|parameter| vec![parameter]).collect();
    let values = lift(&mut builder, old, arguments, &mut rules)?.0.concat();
    let sizes = values.iter().map(|value| value.size().to(Scalar::F64));
    let mean = builder.emit(sizes.fold(0.0.formula(), Operand::maximum));
    let results = [&[mean], &rules.masks[..]].concat();
    Ok(passes::without_slopes(&passes::clean(&builder.finish(results))))
}

struct Calm<'a> {
    old: &'a Function,
    /// By old value.
    is_watched: Vec<bool>,
    masks: [Value; 2],
}

impl Lift for Calm<'_> {
    fn state(&mut self) -> &mut [Value] {
        &mut self.masks
    }

    fn define(&mut self, builder: &mut Builder, old: Value, operands: &[Parts]) -> Result<Parts> {
        use {Binary::*, Math::*};
        let op = with_operands(self.old.op(old), operands.concat());
        let (new, scalar) = (builder.push(op.clone(), self.old.ty(old)), self.old.scalar(old));
        if !self.is_watched[old.index()] {
            return Ok(vec![new]);
        }
        let (function, is_float) = (builder.function(), scalar.is_float());
        let sides = match op {
            Op::Math(Sin | Cos | Tan, _) | Op::Sloped { .. } => {
                return Ok(vec![builder.zero(scalar)]);
            }
            Op::Binary(Mul | Div, a, _) | Op::Binary(Mul, _, a) if function.is_zero(a) => {
                return Ok(vec![a]);
            }
            // These may make waves too, which are not about zero.
            Op::Math(Floor | Ceil | Trunc | Round | RoundTiesEven, _) | Op::Binary(Rem, ..)
                if is_float =>
            {
                return Ok(vec![builder.float(scalar, f64::NAN)]);
            }
            Op::Cast(from) if is_float && function.scalar(from).is_integer() => {
                return Ok(vec![builder.float(scalar, f64::NAN)]);
            }
            Op::Binary(Rem | And, ..) if scalar.is_integer() => {
                return Ok(vec![builder.zero(scalar)]);
            }
            Op::Compare(_, a, b) | Op::Binary(Min | Max, a, b) => [a, b],
            Op::Binary(Add | Sub, ..) | Op::Fma(..) | Op::Math(Ln | Log2 | Log10, _)
                if is_float =>
            {
                [new, builder.zero(scalar)]
            }
            _ => return Ok(vec![new]),
        };
        let [a, b] = sides;
        if builder.function().scalar(a) != Scalar::Bool {
            let is_over =
                if builder.function().scalar(a).is_float() { b.below(a) } else { b.at_most(a) };
            for (mask, holds) in self.masks.iter_mut().zip([a.below(b), is_over]) {
                *mask = builder.emit((*mask << 1 | *mask >> 63) ^ holds.to(Scalar::U64));
            }
        }
        Ok(vec![new])
    }
}

/// A search along one tail.
pub(super) struct Search<'a> {
    /// That of what is integrated, which for a gradient is not what the `calm` copy is of.
    pub(super) sampler: &'a Sampler,
    pub(super) calm: &'a Function,
    /// The tail's origin, its infinity and its half period.
    pub(super) line: [Value; 3],
    /// The distances from the origin between which to search. There is nothing to do unless they rise.
    pub(super) span: [Value; 2],
    /// The least of the components' highest amplitudes, which the mean is held against.
    pub(super) highest: Value,
    /// The share of the waves' height that counts.
    pub(super) share: Value,
}

impl Search<'_> {
    /// The distance of the furthest thing that counts, or 0; and the highest that does not, as such a share.
    pub(super) fn run(&self, builder: &mut Builder) -> Result<[Value; 2]> {
        let [landmark, passed] = self.last_landmark(builder)?;
        let rise = self.last_rise(builder)?;
        Ok([builder.emit(landmark.maximum(rise)), passed])
    }

    fn place(&self, builder: &mut Builder, distance: Value) -> Result<Value> {
        let float = builder.function().scalar(self.line[0]);
        Ok(call!(builder, along::<{ float }>(self.line, distance))?[0])
    }

    /// The mean's mass in an octave, for each half period, and the two masks.
    fn calm_at(&self, builder: &mut Builder, distance: Value) -> Result<Vec<Value>> {
        let (mut arguments, tables) =
            (self.sampler.item.scalars.clone(), &self.sampler.item.tables);
        arguments.truncate(self.calm.parameters.len());
        arguments[0] = self.place(builder, distance)?;
        let is_open = builder.emit(self.span[0].below(self.span[1]));
        let mut found = builder.call_with(self.calm, &arguments, Some(tables), Some(is_open));
        found[0] = builder.emit(found[0] * (distance / self.line[2].to(Scalar::F64)));
        Ok(found)
    }

    fn last_landmark(&self, builder: &mut Builder) -> Result<[Value; 2]> {
        let ([near, far], zero) = (self.span, builder.zero(Scalar::F64));
        let (half_period, none) = (builder.cast(self.line[2], Scalar::F64), builder.index(0));
        let (inner, outer) = (self.calm_at(builder, near)?, self.calm_at(builder, far)?);
        let differ = |a: &[Value], b: &[Value]| ((a[1] ^ b[1]) & (a[2] ^ b[2])).differs(0);
        let enter = builder.emit(near.below(far) & differ(&inner, &outer));

        let state = builder.open_loop_with(&[far, outer[1], outer[2], none, zero, zero]);
        let (beyond, [count, passed]) = (&state[..3], [state[3], state[4]]);
        let ends = builder.open_loop_with(&[near, inner[1], inner[2], beyond[0]]);
        let middle = call!(builder, between(ends[0], ends[3]))?[0];
        let mut there = self.calm_at(builder, middle)?;
        let is_before = builder.emit(differ(&there, beyond));
        there[0] = middle;
        let mut next: Vec<_> =
            (0..3).map(|k| builder.select(is_before, there[k], ends[k])).collect();
        next.push(builder.select(is_before, ends[3], middle));
        let (yes, again) = (builder.bool(true), (half_period / 1024).below(next[3] - next[0]));
        let again = builder.emit(again & (next[3] * 1e-15).below(next[3] - next[0]));
        let ends = builder.close_loop(yes, again, &next);

        let share = self.share_at(builder, [ends[0], ends[3]])?;
        let counts = builder.emit(self.share.below(share) | MOST_LANDMARKS.at_most(count));
        let found =
            [count + 1, counts.pick(passed, passed.maximum(share)), counts.pick(ends[3], 0)];
        let next = [&ends[..3], &found.map(|formula| builder.emit(formula))].concat();
        let again = builder.emit(next[5].equals(0) & differ(&inner, &ends));
        let last = builder.close_loop(enter, again, &next);
        Ok([last[5], last[4]])
    }

    /// The height of a landmark between two distances, as a share of that at the start of the span. It is the
    /// greatest for any component, or for the mean.
    fn share_at(&self, builder: &mut Builder, ends: [Value; 2]) -> Result<Value> {
        let (width, half_period) =
            (self.sampler.value.width(), builder.cast(self.line[2], Scalar::F64));
        let initial = [vec![builder.index(0)], vec![builder.zero(Scalar::F64); 2 * width]].concat();
        let state = builder.open_loop_with(&initial);
        let at = call!(builder, beside(self.span[0], ends, half_period, state[0]))?;
        let (x, mut next) = (self.place(builder, at[0])?, vec![builder.emit(state[0] + 1)]);
        for (pair, value) in
            state[1..].chunks(2).zip(self.sampler.at(builder, Some(x), None).values)
        {
            next.extend(call!(builder, raised(pair, at[1], builder.cast(value, Scalar::F64)))?);
        }
        let (yes, again) = (builder.bool(true), builder.emit(next[0].below(4 * OFFSETS.len())));
        let heights = builder.close_loop(yes, again, &next);
        // Where both are zero the quotient is NaN, which `maximum` drops.
        let mean = (self.calm_at(builder, ends[1])?[0] / self.highest).maximum(0);
        Ok(builder
            .emit(heights[1..].chunks(2).fold(mean, |most, pair| most.maximum(pair[1] / pair[0]))))
    }

    fn last_rise(&self, builder: &mut Builder) -> Result<Value> {
        let ([near, far], zero) = (self.span, builder.zero(Scalar::F64));
        if self.calm.is_zero(self.calm.results[0]) {
            return Ok(zero);
        }
        let infinity = builder.emit(f64::INFINITY);
        let state = builder.open_loop_with(&[near, infinity, zero, zero]);
        let mass = self.calm_at(builder, state[0])?[0];
        let rises = builder.emit(state[1].maximum(self.share * self.highest).below(mass));
        let rise = [rises.pick(state[0], state[2]), rises.pick(mass, state[3])];
        let rise = rise.map(|formula| builder.emit(formula));
        let next = [builder.emit(state[0] * 1.25), mass, rise[0], rise[1]];
        let [enter, again] = [near, next[0]].map(|distance| builder.emit(distance.below(far)));
        let last = builder.close_loop(enter, again, &next);
        // A mass that never falls again is that of waves which the calm copy still has.
        Ok(builder.emit((last[1] * 4).below(last[3]).pick(last[2], 0)))
    }
}

#[elementwise]
fn along<T: Real>([origin, far, _]: [T; 3], distance: f64) -> T {
    origin + T::of(distance).copysign(far)
}

#[elementwise]
fn between(near: f64, far: f64) -> f64 {
    near * (far / near).sqrt()
}

/// The distance of the sample numbered `k`, and whether it is beside the landmark between two `ends`, not the `start`.
#[elementwise]
fn beside(start: f64, ends: [f64; 2], half_period: f64, k: usize) -> (f64, bool) {
    let (offset, is_far) = (OFFSETS[(k / 4).min(OFFSETS.len() - 1)] * half_period, k % 4 >= 2);
    let [before, after] = if is_far { ends } else { [start; 2] };
    (if k % 2 == 1 { before - offset } else { after + offset }, is_far)
}

/// The heights at the start and at a landmark, with one more sample.
#[elementwise]
fn raised([near, far]: [f64; 2], is_far: bool, sample: f64) -> [f64; 2] {
    if is_far { [near, far.max(sample.abs())] } else { [near.max(sample.abs()), far] }
}
