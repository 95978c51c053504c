//! Adaptive Gauss-Kronrod on one axis.
//!
//! `panel` says where the samples lie and how a panel is split, and `assessment` what they come to.
//! There is no extrapolation of the whole, which would give a divergent integral a finite value.

mod assessment;
mod nodes;
mod panel;

use self::assessment::assess;
use self::panel::{Panel, QUARTERS, SAMPLES, child, first, sample};
use super::refine::{Evaluated, Subdivision};
use super::{Bound, Recipe, Settings};
use crate::integrand::rule_builder::{RuleBuilder, piece};
use crate::ir::{Binary, Buffer, Builder, Compare, Scalar, Unary, Value};
use crate::view::Inputs;
use crate::{Real, Result, elementwise};

const DEFAULT_EVALUATIONS: u64 = 2_000_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::integrand) struct Kronrod {
    /// The breakpoints and zero, unless there are no breakpoints.
    anchors: Option<Buffer>,
}

pub(super) fn bind(settings: &Settings, inputs: &mut Inputs) -> Result<Bound> {
    let mut points = settings.breakpoints.clone();
    points.push(0.0);
    points.sort_by(f64::total_cmp);
    points.dedup();
    let anchors =
        (points.len() > 1).then(|| super::upload(inputs, settings.float, &points)).transpose()?;
    let least = u64::from(QUARTERS) * (SAMPLES * (points.len() + 1)) as u64;
    let most = settings.max_evaluations.unwrap_or(DEFAULT_EVALUATIONS + least);
    Ok(Bound { recipe: Recipe::Kronrod(Kronrod { anchors }), evaluations: least.min(most)..=most })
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
    const SEARCHED: u32 = 128;

    fn points(&self) -> u64 {
        SAMPLES as u64
    }

    fn first(&self, rule: &mut RuleBuilder, k: Value) -> Result<(Value, Vec<Value>)> {
        let arguments = [rule.lower[0], rule.upper[0], k];
        let mut panel = match self.anchors.map(|buffer| rule.table(buffer, "breakpoints")) {
            Some(anchors) => rule.call(piece!(rule, first), &arguments, &[anchors])?,
            None => rule.call(piece!(rule, plain), &arguments, &[])?,
        };
        Ok((panel.remove(0), panel))
    }

    fn evaluate(&self, rule: &mut RuleBuilder, panel: &[Value]) -> Result<Evaluated> {
        let [distances, samples, trap, doubt] = take_samples(rule, panel)?;
        let distances = items(&mut rule.builder, distances, None);
        let components = rule.components;

        // One copy of the assessment serves all components. The worst names the witness.
        let (zero, none) =
            (rule.builder.float(rule.float, 0.0), rule.builder.float(rule.float, -1.0));
        let never = rule.builder.bool(false);
        let blank = rule.builder.fill(zero, 4 * components as u32);
        let count = rule.builder.index(components);
        let last =
            rule.repeat(count, &[blank, none, zero, never], |rule, component, carried| {
                let samples = items(&mut rule.builder, samples, Some(component));
                let assessed =
                    rule.call(piece!(rule, assess), &[panel, &distances, &samples].concat(), &[])?;
                let (builder, mut parts) = (&mut rule.builder, carried[0]);
                for (member, &value) in assessed[..4].iter().enumerate() {
                    let (index, always) =
                        (index_in(builder, component, 4, member), builder.bool(true));
                    parts = builder.set(parts, index, value, always);
                }
                let is_worse = builder.compare(Compare::Lt, carried[1], assessed[1]);
                let [error, witness] = [(assessed[1], carried[1]), (assessed[4], carried[2])]
                    .map(|(new, old)| builder.select(is_worse, new, old));
                Ok(vec![parts, error, witness, builder.binary(Binary::Or, carried[3], assessed[5])])
            })?;

        let (mut parts, mut is_blank) = (Vec::new(), never);
        for component in 0..components {
            let (may_hide, builder) = (!rule.is_constant(component), &mut rule.builder);
            let part = [0, 1, 2, 3].map(|member| {
                let index = builder.index(4 * component + member);
                builder.get(last[0], index)
            });
            if may_hide {
                let is_zero = builder.compare(Compare::Eq, part[3], zero);
                is_blank = builder.binary(Binary::Or, is_blank, is_zero);
            }
            parts.push(part);
        }
        let mut kept = [panel, &[rule.builder.name(is_blank, "is_blank")]].concat();
        let standing = rule.call(piece!(rule, standing), &[panel, &[last[3]]].concat(), &[])?;
        kept[WITNESS] = last[2];
        Ok(Evaluated { parts, must_split: standing[0], may_search: standing[1], kept, trap, doubt })
    }

    fn child(&self, rule: &mut RuleBuilder, kept: &[Value], side: Value) -> Result<Vec<Value>> {
        rule.call(piece!(rule, child), &[kept, &[side]].concat(), &[])
    }
}

/// The place of [`Panel::witness`] among a panel's scalars.
const WITNESS: usize = 4;

/// An array of the samples' distances, one of each component's samples in turn, the first trap,
/// and the total of their doubts.
fn take_samples(rule: &mut RuleBuilder, panel: &[Value]) -> Result<[Value; 4]> {
    let (float, may_touch_anchor) = (rule.float, !rule.may_not_end());
    let builder = &mut rule.builder;
    let (nan, no_trap, may_touch_anchor) = (
        builder.float(float, f64::NAN),
        builder.integer(Scalar::U32, 0),
        builder.bool(may_touch_anchor),
    );
    let arrays = [1, rule.components].map(|count| builder.fill(nan, (count * SAMPLES) as u32));
    let (count, initial) =
        (builder.index(SAMPLES), [arrays[0], arrays[1], no_trap, builder.zero(float)]);
    let last = rule.repeat(count, &initial, |rule, j, carried| {
        let place =
            rule.call(piece!(rule, sample), &[panel, &[j, may_touch_anchor]].concat(), &[])?;
        let (&[distance, x, is_taken, is_needed], &[distances, mut samples, trap, doubt]) =
            (&place[..], carried)
        else {
            return Err(crate::Error::internal("a sample has other members"));
        };
        let taken = rule.sample(&[x], Some(is_taken));
        let builder = &mut rule.builder;
        let [has_failed, had_failed] =
            [taken.trap, trap].map(|trap| builder.compare(Compare::Ne, trap, no_trap));
        let [is_sound, was_sound] =
            [has_failed, had_failed].map(|failed| builder.unary(Unary::Not, failed));
        let (is_good, always) =
            (builder.binary(Binary::And, is_taken, is_sound), builder.bool(true));
        for (component, value) in taken.values.into_iter().enumerate() {
            let start = builder.index(component * SAMPLES);
            let (index, value) =
                (builder.binary(Binary::Add, start, j), builder.select(is_good, value, nan));
            samples = builder.set(samples, index, value, always);
        }
        let counts = builder.binary(Binary::And, is_needed, is_taken);
        let is_first = builder.binary(Binary::And, counts, was_sound);
        Ok(vec![
            builder.set(distances, j, distance, always),
            samples,
            builder.select(is_first, taken.trap, trap),
            rule.add_doubt(doubt),
        ])
    })?;
    Ok([last[0], last[1], last[2], last[3]])
}

/// The [`SAMPLES`] items of one component, or of an array that has only so many.
fn items(builder: &mut Builder, array: Value, component: Option<Value>) -> Vec<Value> {
    let component = component.unwrap_or_else(|| builder.index(0));
    let item = |j| {
        let index = index_in(builder, component, SAMPLES, j);
        builder.get(array, index)
    };
    (0..SAMPLES).map(item).collect()
}

fn index_in(builder: &mut Builder, row: Value, width: usize, column: usize) -> Value {
    let (width, column) = (builder.index(width), builder.index(column));
    let start = builder.binary(Binary::Mul, row, width);
    builder.binary(Binary::Add, start, column)
}
