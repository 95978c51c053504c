//! Principal values. Near a simple pole the integrand is *folded*: a sample on the side away from zero is
//! added to its mirror image, which leaves a smooth sum. On that side the image of a float is a float.

use super::{Sample, Sampler};
use crate::integrand::piece::call;
use crate::ir::{Builder, Operand, Scalar, Table, Value};
use crate::{Real, Result, elementwise};

/// The pole, and the outer and the inner end of its fold. That reaches half way to the nearest limit or
/// breakpoint, so that nothing else which is singular is mirrored.
pub(super) fn fold(
    builder: &mut Builder,
    limits: [Value; 2],
    pole: Value,
    anchors: Table,
    own: &[Value],
) -> Result<Vec<Value>> {
    let float = builder.function().scalar(pole);
    let mut clear = call!(builder, clearance::<{ float }>(pole, anchors))?[0];
    for &place in limits.iter().chain(own) {
        clear = builder.emit(place.equals(pole).pick(clear, clear.minimum((place - pole).size())));
    }
    call!(builder, ends::<{ float }>(limits, pole, clear))
}

/// The distance to the nearest of the `rising` places that is not the pole itself.
#[elementwise]
fn clearance<T: Real>(pole: T, rising: &[T]) -> T {
    let below = rising.partition_point(|&place| place < pole);
    let above = rising.partition_point(|&place| place <= pole);
    let distance = |k: usize| rising.get(k).map_or(T::INFINITY, |&place| (place - pole).abs());
    distance(below.wrapping_sub(1)).min(distance(above))
}

#[elementwise]
fn ends<T: Real>(from: T, to: T, pole: T, clear: T) -> [T; 3] {
    let reach = if clear.is_finite() { T::of(0.5) * clear } else { T::ONE };
    let outer = if pole < T::ZERO { pole - reach } else { pole + reach };
    let is_inside = from.min(to) < pole && pole < from.max(to);
    if is_inside { [pole, outer, pole - (outer - pole)] } else { [T::NAN; 3] }
}

/// Whether `x` is on the outer side of a fold, whether it is on the inner, and whether it is at an end of either.
#[elementwise]
fn side<T: Real>(x: T, [pole, outer, inner]: [T; 3]) -> [bool; 3] {
    let is_toward = |end: T| pole < x && x < end || end < x && x < pole;
    [is_toward(outer), is_toward(inner), x == pole || x == outer || x == inner]
}

/// The folded integrand, whose errors include the rounding of what cancels.
pub(super) fn folded(
    builder: &mut Builder,
    sampler: &Sampler,
    x: Value,
    fold: [Value; 3],
) -> Result<Sample> {
    let float = builder.function().scalar(x);
    let sides = call!(builder, side::<{ float }>(x, fold))?;
    let (is_outer, is_inner, is_end) = (sides[0], sides[1], sides[2]);
    let image = builder.emit(fold[0] - (x - fold[0]));
    let mut own = sampler.at(builder, Some(x), None);
    let other = sampler.at(builder, Some(image), Some(is_outer));
    for (k, (value, error)) in own.values.iter_mut().zip(&mut own.errors).enumerate() {
        let digits = builder.function().scalar(*value).digits().min(float.digits());
        let rounding = (value.size() + other.values[k].size()) * 0.5f64.powi(digits - 3);
        *error = builder
            .emit(is_outer.pick(*error + other.errors[k] + rounding, is_inner.pick(0, *error)));
        let sum = is_outer.pick(*value + other.values[k], is_inner.pick(0, *value));
        // The rule samples an end only as a check, and one that is NaN shows it no jump to close in on.
        *value = builder.emit(is_end.pick(f64::NAN, sum));
    }
    own.is_exhausted = builder.emit(own.is_exhausted | is_outer & other.is_exhausted);
    own.trap = builder.emit((is_outer & own.trap.equals(0)).pick(other.trap, own.trap));
    Ok(own)
}

/// Whether the pole of some component is of the second order: near it the two sides add up, and grow as a square.
pub(super) fn is_double(builder: &mut Builder, sampler: &Sampler, fold: &[Value]) -> Result<Value> {
    let (pole, float) = (fold[0], builder.function().scalar(fold[0]));
    let (width, zero) = (sampler.value.width(), builder.zero(Scalar::F64));
    let [none, four] = [0, 4].map(|count| builder.index(count));
    let count = builder.emit(pole.equals(pole).pick(four, none));
    let nearness = 0.5f64.powi(float.digits() / 3);
    // The last four samples of each component: a pair far from the pole, and a pair near it.
    let samples = builder.count(none..count, &vec![zero; 4 * width], |builder, k, before| {
        let share = k.below(2).pick(8.0 * nearness, nearness) * (k & 1).equals(0).pick(1, -1.0);
        let x = builder.emit(pole + (fold[1] - pole) * share.to(float));
        let each = before.chunks(4).zip(sampler.at(builder, Some(x), None).values);
        each.flat_map(|(old, new)| [old[1], old[2], old[3], builder.cast(new, Scalar::F64)])
            .collect()
    });
    let mut any = builder.bool(false);
    for samples in samples.chunks(4) {
        let [far, near] = [0, 2].map(|k| builder.emit((samples[k] + samples[k + 1]).size()));
        let adds_up = ((samples[2].size() + samples[3].size()) * 0.5).below(near);
        any = builder.emit(any | adds_up & (far * 32).below(near));
    }
    Ok(any)
}
