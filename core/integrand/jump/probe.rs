//! Writes the kernel that searches for jumps: a [`scan`] around an integrand whose switches are watched.

use std::ops::Range;

use super::scan::{self, PATHS, PIECES, begin, follow, nudged, origin, step, wanted};
use super::switches::{ARGUMENT, VARIABLE, Watched, watch};
use crate::Result;
use crate::derivative::{self, Masks, Packing, Pullback, is_zero, or_zero};
use crate::element::{Flat, Layout};
use crate::integrand::estimate;
use crate::integrand::piece::call;
use crate::ir::{Builder, Operand, Scalar, Value, passes};
use crate::trace::{Kernel, Parameter, Purpose};
use crate::view::Item;
use crate::view::kernel_builder::{KernelBuilder, floats};

/// An integrand whose switches are watched.
pub(super) struct Probe {
    /// It takes the integrand's parameters and a weight, and gives a [`Seen`](scan::Seen) and the nearness.
    seen: Kernel,
    /// The gradient of the nearness in the variable and in the scalars at `argument`.
    nearness: Pullback,
    argument: Range<usize>,
    float: Scalar,
    /// These are as in a [`Line`](scan::Line).
    reach: f64,
    epsilon: f64,
}

impl Probe {
    /// In the parameter at this `position`, unless the integrand cannot step.
    pub(super) fn new(kernel: Kernel, position: usize) -> Result<Option<Self>> {
        let (parameters, output) = (kernel.parameters(), kernel.output());
        let (traced, _) = kernel.trace_recorded(Purpose::Jumps)?;
        let [variable, argument] = [0, position].map(|k| derivative::scalars_of(&parameters, k));
        // A comparison that only asserts is no switch.
        let whole = &traced.function;
        let function = passes::slice(whole, &whole.parameters, &whole.results[..output.width()]);
        let depends = |(k, &parameter): (usize, &Value)| match function.scalar(parameter).is_float()
        {
            true if argument.contains(&k) => ARGUMENT,
            true if variable.contains(&k) => VARIABLE,
            _ => 0,
        };
        let axes: Vec<_> = function.parameters.iter().enumerate().map(depends).collect();

        let mut derived = KernelBuilder::default();
        let item: Item = parameters.iter().map(|parameter| derived.take(parameter)).collect();
        let weights = derived.take(&derivative::weight_parameter(kernel)).scalars;
        let builder = &mut derived.builder;
        let Some(Watched { results, decisions, signs, nearness }) =
            watch(builder, &function, &axes, &item.scalars)?
        else {
            return Ok(None);
        };
        let mut value = builder.zero(Scalar::F64);
        for (weight, result) in weights.into_iter().zip(results) {
            let [weight, result] = [weight, result].map(|number| builder.cast(number, Scalar::F64));
            value = builder.emit(value + weight.differs(0).pick(weight * result, 0));
        }
        let (name, double) = (kernel.name(), Layout::Scalar(Scalar::F64));
        let layout = <(scan::Seen, f64)>::__layout();
        let results = vec![value, decisions, signs, nearness];
        let (taken, mut seen) = derived.clone().into_traced(results, Vec::new())?;
        seen.function = passes::without_slopes(&seen.function);
        let seen = Kernel::derived(name, taken, layout, seen);
        let nearness = derived.finish(name, double, vec![nearness], Vec::new())?;
        let nearness =
            Pullback::new(nearness, |_| vec![variable, argument.clone()], Masks::DEFAULT)?;

        let float = function.scalar(function.parameters[0]);
        let is_single = float == Scalar::F32
            || output.columns().iter().any(|column| column.scalar == Scalar::F32);
        Ok(Some(Self {
            seen,
            nearness,
            argument,
            float,
            // A loop may take as many trips as the variable is large.
            reach: if function.cost().is_guess { 1e5 } else { f64::INFINITY },
            epsilon: if is_single { f32::EPSILON.into() } else { f64::EPSILON },
        }))
    }

    /// The packed `gradient`, with the weighted integrand after it for a guide.
    pub(super) fn guided(
        &self,
        (gradient, packing): &(Kernel, Packing),
    ) -> Result<(Kernel, Packing)> {
        let (mut derived, traced) = (KernelBuilder::default(), gradient.trace()?);
        let item: Item =
            gradient.parameters().iter().map(|parameter| derived.take(parameter)).collect();
        let builder = &mut derived.builder;
        let [mut results, seen] = [&traced.function, &self.seen.trace()?.function]
            .map(|function| builder.call_with(function, &item.scalars, Some(&item.tables), None));
        let is_finite = builder.is_finite(&seen[..1]);
        results.insert(packing.layout.width(), or_zero(builder, is_finite, seen[0]));
        let layout =
            Layout::tuple([("gradient", packing.layout.clone()), ("guide", f64::__layout())]);
        let mut output = layout.clone();
        if estimate::value_in(&gradient.output()).is_some() {
            results.insert(2 * layout.width() - 1, builder.zero(Scalar::F64));
            output = estimate::layout(&layout);
        }
        let kernel = derived.finish(gradient.name(), output, results, traced.traps)?;
        Ok((
            kernel,
            Packing { layout, element: packing.element.clone(), places: packing.places.clone() },
        ))
    }

    /// The kernel of a [`Search`](super::Search), and its number of terms. A term walks one line, or a line along each axis in turn.
    pub(super) fn search(&self) -> Result<(Kernel, usize)> {
        let (mut derived, parameters) = (KernelBuilder::default(), self.seen.parameters());
        let term = derived.take(&Parameter::value::<f64>("term")).scalars[0];
        let nudge = derived.take(&Parameter::value::<f64>("nudge")).scalars[0];
        let from = derived.take(&parameters[0]).scalars;
        let mut item: Item = parameters.iter().map(|parameter| derived.take(parameter)).collect();
        let (builder, rank) = (&mut derived.builder, from.len());
        let [reach, epsilon] = [self.reach, self.epsilon].map(|x| builder.float(Scalar::F64, x));
        let (term, axes) =
            (builder.cast(term, Scalar::U32), builder.integer(Scalar::U32, rank as i128));

        for (key, number) in item.scalars[self.argument.clone()].iter_mut().enumerate() {
            let float = builder.function().scalar(*number);
            if float.is_float() {
                *number = call!(builder, nudged::<{ float }>(number, key, nudge, epsilon))?[0];
            }
        }

        // For each axis: its line, and then the length that a point stands for.
        let (mut lines, mut initial, mut has_room) = (Vec::new(), Vec::new(), builder.bool(true));
        for (axis, (&from, &to)) in from.iter().zip(&item.scalars).enumerate() {
            let [lower, upper] = [from.minimum(to), from.maximum(to)].map(|end| builder.emit(end));
            has_room = builder.emit(has_room & lower.below(upper));
            let line = [lower, upper, reach, epsilon, term, axes];
            let origin = call!(builder, origin::<{ self.float }>(line, axis))?;
            initial.push(origin[0]);
            lines.push([&line[..], &origin[1..]].concat());
        }
        let (legs, copies) = if rank == 1 { (1, 2) } else { (rank + 1, (rank + 1) * PATHS) };
        let volume =
            builder.emit(lines.iter().fold((1.0 / copies as f64).formula(), |a, line| a * line[6]));
        initial.resize(rank + self.argument.len(), builder.zero(Scalar::F64));

        let ([none, legs], mut failure) = ([0, legs].map(|n| builder.index(n)), Ok(()));
        let legs = builder.select(has_room, legs, none);
        let last = builder.count(none..legs, &initial, |builder, leg, before| {
            // Neighbouring terms differ in other ways already.
            let axis = builder.emit(((term >> 6) + leg.to(Scalar::U32)) % axes);
            let walked = self.walk(builder, &item, (axis, &lines, volume), before);
            walked.map_err(|error| failure = Err(error)).unwrap_or_else(|()| before.to_vec())
        });
        failure?;
        let layout = floats(Scalar::F64, self.argument.len());
        let kernel = derived.finish(self.seen.name(), layout, last[rank..].to_vec(), Vec::new())?;
        Ok((kernel, if rank == 1 { PIECES } else { PATHS }))
    }

    /// Walks along one `axis`. Before and after, there is the path's point and what has been missed.
    fn walk(
        &self,
        builder: &mut Builder,
        item: &Item,
        (axis, lines, volume): (Value, &[Vec<Value>], Value),
        before: &[Value],
    ) -> Result<Vec<Value>> {
        let (point, missed) = before.split_at(lines.len());
        let are_along: Vec<_> = (0..lines.len()).map(|k| builder.emit(axis.equals(k))).collect();
        let pick = |builder: &mut Builder, each: &dyn Fn(usize) -> Value| {
            (1..lines.len()).fold(each(0), |other, k| builder.select(are_along[k], each(k), other))
        };
        let moved = |builder: &mut Builder, x: Value| -> Vec<_> {
            are_along.iter().zip(point).map(|(&is, &old)| builder.select(is, x, old)).collect()
        };
        let mut line: Vec<_> = (0..7).map(|member| pick(builder, &|k| lines[k][member])).collect();
        let weight = builder.emit(volume / line.remove(6));
        let x = pick(builder, &|k| point[k]);
        let mut initial = call!(builder, begin::<{ self.float }>(line, x))?;
        let (members, zero) = (initial.len(), builder.zero(Scalar::F64));
        initial.extend(missed.iter().flat_map(|&missed| [missed, zero, zero]));

        let state = builder.open_loop_with(&initial);
        let (scan, motions) = state.split_at(members);
        let wanted = call!(builder, wanted::<{ self.float }>(scan))?;
        let mut item = item.clone();
        item.scalars.splice(..lines.len(), moved(builder, wanted[0]));
        let function = self.seen.trace()?.function;
        let seen = builder.call_with(&function, &item.scalars, Some(&item.tables), None);
        let one = builder.float(Scalar::F64, 1.0);
        let slopes = self.nearness.at(builder, &item, vec![one], wanted[1]).gradient;
        let along = pick(builder, &|k| slopes[k]);
        let along = builder.cast(along, Scalar::F64);
        let mut next = call!(builder, step::<{ self.float }>(line, scan, seen, along))?;
        let told = next.split_off(members);
        let again = call!(builder, wanted::<{ self.float }>(next))?[2];
        for (motion, &own) in motions.chunks(3).zip(&slopes[self.argument.clone()]) {
            if is_zero(builder, own) {
                next.extend(motion);
            } else {
                next.extend(call!(
                    builder,
                    follow(motion, told, builder.cast(own, Scalar::F64), weight)
                )?);
            }
        }
        let always = builder.bool(true);
        let last = builder.close_loop(always, again, &next);

        let x = call!(builder, wanted::<{ self.float }>(last[..members]))?[3];
        let missed = last[members..].iter().copied().step_by(3);
        Ok(moved(builder, x).into_iter().chain(missed).collect())
    }
}
