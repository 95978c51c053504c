//! The rule whose every estimate is one sample, at a place that the host has chosen.
//!
//! Its error, which reversed limits do not negate, is the logarithm of the sample's size. The size of
//! its value tells which limits of one axis are infinite, 1 for the lower and 2 for the upper, and the
//! items take the axes in turn.

use super::points::{Place, inside};
use super::{Bound, Recipe, Settings, upload};
use crate::integrand::method::{Method, Scheme};
use crate::integrand::piece::call;
use crate::integrand::rule_builder::{RuleBuilder, Verdict};
use crate::integrand::{Status, wide};
use crate::ir::{Buffer, Math, Operand, Scalar, Value, passes};
use crate::view::Inputs;
use crate::{Real, Result, elementwise};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::integrand) struct Pilot {
    /// For each axis of each item: `t`, or `t - 1` if that has more digits.
    places: Buffer,
    /// Whether the logarithm is taken of the [widened](wide) integrand, before that is narrowed.
    is_wide: bool,
}

/// `places` are in the unit cube.
pub(in crate::integrand) fn bind(
    places: &[f64],
    is_wide: bool,
    settings: &Settings,
    inputs: &mut Inputs,
) -> Result<Bound> {
    let nearer: Vec<_> = places.iter().map(|&t| if t <= 0.5 { t } else { t - 1.0 }).collect();
    let places = upload(inputs, settings.float, &nearer)?;
    Ok(Bound { recipe: Recipe::Pilot(Pilot { places, is_wide }), evaluations: 1..=1 })
}

/// An item's coordinate along an axis, and what that axis adds to its value.
#[elementwise]
fn coordinate<T: Real>(
    [lower, upper]: [T; 2],
    [item, axis, rank]: [usize; 3],
    places: &[T],
) -> (T, f64) {
    let near = places.get(item * rank + axis).map_or(T::ONE, |&near| near);
    let (t, rest) = if near > T::ZERO { (near, T::ONE - near) } else { (T::ONE + near, -near) };
    let openings = u8::from(lower == T::NEG_INFINITY) + 2 * u8::from(upper == T::INFINITY);
    let is_its_turn = item.checked_rem(rank) == Some(axis);
    let (x, _) = inside(lower, upper, Place { t, rest, spacing: T::ONE });
    (x, if is_its_turn { f64::from(openings) } else { 0.0 })
}

impl Pilot {
    /// The state is the points that are left to take, and then the logarithms.
    pub(super) fn write(&self, mut rule: RuleBuilder) -> Result<Method> {
        rule.may_defer = false;
        let (places, rank) = (rule.table(self.places, "places"), rule.rank);
        let (mut x, mut openings) = (Vec::new(), rule.builder.zero(Scalar::F64));
        for axis in 0..rank {
            let found =
                call!(rule, coordinate::<T>(rule.limits(axis), rule.index, axis, rank, places))?;
            openings = rule.emit(openings + found[1]);
            x.push(found[0]);
        }
        let term = self.term(&mut rule, &x)?;

        let [zero, one] = [0, 1].map(|number| rule.builder.integer(Scalar::U32, number));
        let [left, k] = [(); 2].map(|()| rule.builder.parameter(Scalar::U32));
        let [values, totals] = ["value", "total"].map(|name| rule.for_each_component::<f64>(name));
        let [state, start, next] =
            [(left, &values), (one, &rule.zeros_like(&values)), (zero, &totals)]
                .map(|(left, sample)| [&[left], &sample[..]].concat());
        let stages = Scheme::levels(&state, left, (k, term), (&totals, next));
        let (evaluations, status) = (rule.builder.index(1), rule.status(Status::Unchecked));
        let (values, errors) = (vec![openings; values.len()], values);
        rule.finish(start, stages, state, Verdict { values, errors, evaluations, status })
    }

    /// The logarithms at `x`, and the trap.
    fn term(&self, rule: &mut RuleBuilder, x: &[Value]) -> Result<Vec<Value>> {
        let point = rule.parameters_like(x);
        let (sample, builder) = (rule.sample(&point, None), &mut rule.builder);
        let log = |value| {
            let size = builder.emit(Operand::size(value));
            builder.math(Math::Ln, &[size])
        };
        let results: Vec<_> = sample.values.into_iter().map(log).chain([sample.trap]).collect();
        let [takes, given] = [&point, x].map(|x| [&rule.scalars[..], &[rule.index], x].concat());
        let function = passes::slice(&builder.clone().finish(results.clone()), &takes, &results);
        if !self.is_wide {
            return Ok(builder.call(&function, &given));
        }
        // These points have been sampled already, so a trap here is not the integrand's own.
        let mut term = builder.call(&wide::widened(&function)?, &given);
        let none = builder.zero(Scalar::U32);
        let trap = std::mem::replace(&mut term[rule.components], none);
        for log in &mut term[..rule.components] {
            *log = builder.emit(trap.equals(none).pick(*log, f64::NAN));
        }
        Ok(term)
    }
}
