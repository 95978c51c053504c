//! What a box makes of the neighbour across each of its faces.
//!
//! Mass that reaches a face goes on beyond it. A much coarser box there can miss all of that, and
//! report no error. So beside a box whose mass counts, none may be four times as long along their
//! shared face.
//!
//! Around zero on a whole line the boxes are about one unit long, and hold too little of a wide peak
//! to pass a plea on. So a box far out has a third face on that axis, beyond which lies its mirror
//! image. Along that axis it speaks for its whole octave.

use super::side::{SIDE, Side};
use super::{Cubature, FIRST_HALVED};
use crate::integrand::piece::call;
use crate::integrand::rule_builder::RuleBuilder;
use crate::integrand::rules::refine::Faces;
use crate::ir::{Operand, Scalar, Value};
use crate::{Real, Result, device, elementwise};

/// The low bits of a plea hold the axis to halve. The others rise with how much too long it is.
const AXIS_MASK: u32 = 15;

/// A number that rises with the place `t`, and has all its digits at both ends.
#[device]
fn ordered<T: Real>(t: T, rest: T) -> f64 {
    if t <= rest { t.as_f64() } else { rest.as_f64().recip() }
}

#[elementwise]
fn middle<T: Real>(side: Side<T>) -> f64 {
    ordered(side.centre, side.rest)
}

/// A coordinate of the point just past the middle of a face, and whether there is such a face.
#[elementwise]
fn beyond<T: Real>(
    side: Side<T>,
    limits: [T; 2],
    (axis, rank): (u32, u32),
    face: u32,
) -> (f64, bool) {
    if face == 2 * rank + axis {
        let is_whole = limits[0].is_infinite() && limits[1].is_infinite();
        let left = side.centre.min(side.rest);
        let is_far = left < T::of(0.03) && left > side.radius;
        return (ordered(side.rest, side.centre), is_whole && is_far);
    }
    let is_upper = face % 2 == 1;
    let step = if is_upper { side.radius } else { -side.radius };
    let (t, rest) = (side.centre + step, side.rest - step);
    let edge = ordered(t, rest);
    let past = if is_upper { edge.next_up() } else { edge.next_down() };
    if face / 2 == axis { (past, t.min(rest) > T::ZERO) } else { (middle(side), true) }
}

/// The plea for one axis, or 0.
#[elementwise]
fn plea_for<T: Real>(own: Side<T>, other: Side<T>, (axis, rank): (u32, u32), face: u32) -> u32 {
    // Across the face a neighbour has samples just inside it, which see all but the thinnest layer.
    let most = if face / 2 == axis { 4096.0 } else { 4.0 };
    let octave = own.centre.min(own.rest) / T::of(3.0);
    let radius = if face == 2 * rank + axis { octave } else { own.radius };
    let excess = ((other.radius / radius).as_f64() / most) as f32;
    if excess >= 1.0 { excess.to_bits() & !AXIS_MASK | axis } else { 0 }
}

impl Faces for Cubature {
    fn probe(&self, rule: &mut RuleBuilder, kept: &[Value], face: Value) -> Result<Vec<Value>> {
        let (mut point, mut is_inside) = (Vec::new(), rule.builder.bool(true));
        for (axis, side) in (0..rule.rank).zip(kept.chunks(SIDE)) {
            let found = call!(rule, beyond::<T>(side, rule.limits(axis), axis, rule.rank, face))?;
            is_inside = rule.emit(is_inside & found[1]);
            point.push(found[0]);
        }
        let mut root = rule.builder.zero(Scalar::U32);
        for (axis, &place) in point.iter().enumerate().take(FIRST_HALVED) {
            root = rule.emit(0.5.below(place).pick(root | (1_usize << axis), root));
        }
        Ok([point, vec![root, is_inside]].concat())
    }

    fn plea(&self, rule: &mut RuleBuilder, kept: [&[Value]; 2], face: Value) -> Result<Value> {
        let mut loudest = rule.builder.zero(Scalar::U32);
        for axis in 0..rule.rank {
            let [own, other] = kept.map(|kept| &kept[axis * SIDE..][..SIDE]);
            let plea = call!(rule, plea_for::<T>(own, other, axis, rule.rank, face))?[0];
            loudest = rule.emit(loudest.maximum(plea));
        }
        Ok(loudest)
    }

    fn heed(&self, rule: &mut RuleBuilder, kept: &[Value], plea: Value) -> Result<Vec<Value>> {
        let (rest, roughest) = kept.split_at(kept.len() - 1);
        let axis = plea.equals(0).pick(roughest[0], plea & AXIS_MASK as usize);
        Ok([rest, &[rule.emit(axis)]].concat())
    }

    fn fork(&self, rule: &mut RuleBuilder, kept: &[Value]) -> Result<[Value; 2]> {
        let (halved, mut cut) = (kept[kept.len() - 1], rule.emit(0.0));
        for (axis, side) in (0..rule.rank).zip(kept.chunks(SIDE)) {
            let middle = call!(rule, middle::<T>(side))?[0];
            cut = rule.emit(halved.equals(axis).pick(middle, cut));
        }
        Ok([cut, halved])
    }
}
