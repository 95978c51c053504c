//! Adaptive Gauss-Kronrod on one axis.
//!
//! `panel` says where the samples lie and how a panel is split, and `assessment` what they come to.
//! `serial` runs those within one thread, and `hints` starts an integral that has anchors or waves of its own.
//! There is no extrapolation of the whole, which would give a divergent integral a finite value.

mod assessment;
mod hints;
mod nodes;
mod panel;
pub(in crate::integrand) mod serial;

use self::assessment::assess;
use self::panel::{Panel, QUARTERS, SAMPLES, child, first, sample};
use super::refine::{Evaluated, Subdivision};
use super::{Bound, Recipe, Settings};
use crate::integrand::piece::call;
use crate::integrand::rule_builder::RuleBuilder;
use crate::ir::{Buffer, Operand, Scalar, Value};
use crate::view::Inputs;
use crate::{Real, Result, elementwise};

const DEFAULT_EVALUATIONS: u64 = 2_000_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::integrand) struct Kronrod {
    /// The breakpoints and zero, unless there are no breakpoints.
    anchors: Option<Buffer>,
    /// How many of the rule's hints are breakpoints, if it has hints.
    places: Option<usize>,
}

pub(super) fn bind(settings: &Settings, inputs: &mut Inputs) -> Result<Bound> {
    let (points, shaping) = (settings.anchors(), settings.shaping);
    let places = (shaping.hints > 0).then_some(shaping.places);
    let anchors = (points.len() > 1 || places.is_some())
        .then(|| super::upload(inputs, settings.float, &points))
        .transpose()?;
    let stretches = points.len() + 1 + shaping.places + 2 * usize::from(shaping.has_waves);
    let least = u64::from(QUARTERS) * (SAMPLES * stretches) as u64;
    let default = if shaping.has_waves { 10 * DEFAULT_EVALUATIONS } else { DEFAULT_EVALUATIONS };
    let most = settings.max_evaluations.unwrap_or(default + least);
    Ok(Bound {
        recipe: Recipe::Kronrod(Kronrod { anchors, places }),
        evaluations: least.min(most)..=most,
    })
}

/// [`first`] with no breakpoints, which needs no table.
#[elementwise]
fn plain<T: Real>(lower: T, upper: T, k: u32) -> (u32, Panel<T>) {
    first(lower, upper, k, &[T::ZERO])
}

/// Whether a panel must be split, and whether it may be searched.
#[elementwise]
fn standing<T: Real>(panel: Panel<T>, hides_peak: bool) -> (bool, bool) {
    // Any further out, and the powers in an ordinary integrand overflow.
    let is_far = panel.octaves >= if T::EPSILON > T::of(1e-10) { 28 } else { 60 };
    let is_open = panel.is_end() || panel.is_tail();
    (
        panel.can_split() && (panel.is_coarse() || hides_peak),
        panel.can_split() && !(is_open && is_far),
    )
}

impl Subdivision for Kronrod {
    const SEARCHED: usize = 128;

    fn points(&self) -> u64 {
        SAMPLES as u64
    }

    fn first(&self, rule: &mut RuleBuilder, k: Value) -> Result<(Value, Vec<Value>)> {
        let mut panel = match self.anchors.map(|buffer| rule.table(buffer, "breakpoints")) {
            Some(anchors) if let Some(places) = self.places => {
                hints::first(rule, k, anchors, places)?
            }
            Some(anchors) => call!(rule, first::<T>(rule.limits(0), k, anchors))?,
            None => call!(rule, plain::<T>(rule.limits(0), k))?,
        };
        Ok((panel.remove(0), panel))
    }

    fn evaluate(&self, rule: &mut RuleBuilder, panel: &[Value]) -> Result<Evaluated> {
        let [distances, samples, trap, doubt] = take_samples(rule, panel)?;
        let (components, [first, count]) =
            (rule.components, [0, rule.components].map(|k| rule.builder.index(k)));
        let distances = row::<SAMPLES>(rule, distances, first);

        // One copy of the assessment serves all components. The worst names the witness.
        let [zero, none] = [0.0, -1.0].map(|number| rule.builder.float(rule.float, number));
        let (never, blank) =
            (rule.builder.bool(false), rule.builder.fill(zero, 4 * components as u32));
        let last = rule.repeat(count, &[blank, none, zero, never], |rule, k, carried| {
            let mut assessed =
                call!(rule, assess::<T>(panel, distances, row::<SAMPLES>(rule, samples, k)))?;
            let parts =
                (0..4).fold(carried[0], |parts, j| put(rule, parts, k * 4 + j, assessed[j]));
            if !rule.passengers.is_empty() {
                let has_say =
                    rule.emit(k.below(rule.passengers.start) | rule.passengers.end.at_most(k));
                assessed[1] = rule.emit(has_say.pick(assessed[1], none));
                assessed[5] = rule.emit(has_say & assessed[5]);
            }
            let [error, witness] = [(assessed[1], carried[1]), (assessed[4], carried[2])]
                .map(|(new, old)| rule.emit(carried[1].below(assessed[1]).pick(new, old)));
            Ok(vec![parts, error, witness, rule.emit(carried[3] | assessed[5])])
        })?;

        let (mut parts, mut is_blank) = (Vec::new(), never);
        for component in 0..components {
            let k = rule.builder.index(component);
            parts.extend(row::<4>(rule, last[0], k));
            if !rule.hides_nothing(component) {
                is_blank = rule.emit(is_blank | parts[4 * component + 3].equals(0));
            }
        }
        let mut kept = [panel, &[rule.builder.name(is_blank, "is_blank")]].concat();
        let standing = call!(rule, standing::<T>(panel, last[3]))?;
        kept[WITNESS] = last[2];
        Ok(Evaluated { parts, must_split: standing[0], may_search: standing[1], kept, trap, doubt })
    }

    fn child(&self, rule: &mut RuleBuilder, kept: &[Value], side: Value) -> Result<Vec<Value>> {
        call!(rule, child::<T>(kept, side))
    }
}

/// The place of [`Panel::witness`] among a panel's scalars.
const WITNESS: usize = 4;

/// An array of the samples' distances, one of each component's samples in turn, the first trap,
/// and the total of their doubts.
fn take_samples(rule: &mut RuleBuilder, panel: &[Value]) -> Result<[Value; 4]> {
    let (float, may_touch_anchor) = (rule.float, !rule.may_not_end());
    let builder = &mut rule.builder;
    let (nan, no_trap) = (builder.float(float, f64::NAN), builder.zero(Scalar::U32));
    let arrays = [1, rule.components].map(|count| builder.fill(nan, (count * SAMPLES) as u32));
    let (count, initial) =
        (builder.index(SAMPLES), [arrays[0], arrays[1], no_trap, builder.zero(float)]);
    let last = rule.repeat(count, &initial, |rule, j, carried| {
        let place = call!(rule, sample::<T>(panel, j, may_touch_anchor))?;
        let (&[distance, x, is_taken, is_needed], &[distances, mut samples, trap, doubt]) =
            (&place[..], carried)
        else {
            return Err(crate::Error::internal("a sample has other members"));
        };
        let taken = rule.sample(&[x], Some(is_taken));
        for (component, value) in taken.values.into_iter().enumerate() {
            let value = rule.emit((is_taken & taken.trap.equals(0)).pick(value, nan));
            samples = put(rule, samples, j + component * SAMPLES, value);
        }
        let trap = rule.emit((is_needed & is_taken & trap.equals(0)).pick(taken.trap, trap));
        Ok(vec![put(rule, distances, j, distance), samples, trap, rule.add_doubt(doubt)])
    })?;
    Ok([last[0], last[1], last[2], last[3]])
}

/// The row numbered `k` of an array whose rows have `N` items.
fn row<const N: usize>(rule: &mut RuleBuilder, array: Value, k: Value) -> [Value; N] {
    std::array::from_fn(|j| rule.emit((k * N + j).then(move |builder, at| builder.get(array, at))))
}

fn put(rule: &mut RuleBuilder, array: Value, index: impl Operand, item: Value) -> Value {
    let (index, always) = (rule.emit(index), rule.builder.bool(true));
    rule.builder.set(array, index, item, always)
}
