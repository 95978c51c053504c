//! Adaptive cubature on a few axes: boxes, each halved along the axis on which it is roughest.
//!
//! A cell is a [`Side`](side::Side) for each axis, and then for each component the largest sample of
//! its ancestors, as a sample of the cell would be scaled.

mod assessment;
mod faces;
mod genz_malik;
mod side;
mod units;

use self::assessment::{SUMS, add, as_roundoff, assess, roughness};
use self::genz_malik::Point;
use self::side::{SIDE, extent, frame, halve, place};
use super::refine::{Evaluated, Faces, Subdivision};
use super::{Bound, Recipe, Settings, upload};
use crate::integrand::piece::call;
use crate::integrand::rule_builder::RuleBuilder;
use crate::ir::{Buffer, Operand, Scalar, Unary, Value};
use crate::view::Inputs;
use crate::{Error, ErrorKind, Result};

/// A box takes over `2^(axes + 1)` samples.
const MOST_AXES: usize = 10;

/// So many axes are halved at the start: one box alone is too coarse to be believed.
const FIRST_HALVED: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::integrand) struct Cubature {
    /// A [`Point::row`] for each point, one after another.
    rows: Buffer,
    points: usize,
}

/// For two axes or more.
pub(super) fn bind(settings: &Settings, inputs: &mut Inputs) -> Result<Bound> {
    let rank = settings.rank;
    if rank > MOST_AXES {
        let message = format!(
            "`Rule::Cubature` takes at most {MOST_AXES} axes, and the integrand has {rank}; use \
             `Rule::QuasiMonteCarlo`"
        );
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    let points = genz_malik::points(rank);
    let numbers: Vec<_> = points.iter().flat_map(Point::row).collect();
    let rows = upload(inputs, settings.float, &numbers)?;
    let least = (points.len() as u64) << rank.min(FIRST_HALVED);
    let most = settings.max_evaluations.unwrap_or(match rank {
        3 => 20_000_000,
        // A normal density over all space takes up to half of these, for eight digits.
        4 => 200_000_000,
        _ => 10_000_000,
    });
    let recipe = Recipe::Cubature(Cubature { rows, points: points.len() });
    Ok(Bound { recipe, evaluations: least..=most.max(least) })
}

impl Subdivision for Cubature {
    const SEARCHED: usize = 2048;

    fn points(&self) -> u64 {
        self.points as u64
    }

    fn first(&self, rule: &mut RuleBuilder, k: Value) -> Result<(Value, Vec<Value>)> {
        let (rank, half) = (rule.rank, rule.builder.float(rule.float, 0.5));
        let halved = rank.min(FIRST_HALVED);
        let mut cell = Vec::new();
        for axis in 0..rank {
            let is_upper = rule.emit((k >> axis & 1).equals(1));
            cell.extend(call!(rule, halve::<T>([half; 3], axis < halved, is_upper))?);
        }
        cell.resize(cell.len() + rule.components, rule.builder.float(rule.float, 0.0));
        Ok((rule.builder.integer(Scalar::U32, 1 << halved), cell))
    }

    fn evaluate(&self, rule: &mut RuleBuilder, cell: &[Value]) -> Result<Evaluated> {
        let (cell, highest) = cell.split_at(SIDE * rule.rank);
        let (mut frames, mut are_short) = (Vec::new(), Vec::new());
        let (mut extents, mut is_open) = (Vec::new(), rule.builder.bool(false));
        for (axis, (side, unit)) in cell.chunks(SIDE).zip(units::units(rule)?).enumerate() {
            let mut frame = call!(rule, frame::<T>(unit, rule.limits(axis), side))?;
            are_short.extend(frame.pop());
            frames.push(frame);
            let extent = call!(rule, extent::<T>(rule.limits(axis), side))?;
            extents.push(extent[0]);
            is_open = rule.emit(is_open | extent[1]);
        }
        let zero = rule.builder.float(rule.float, 0.0);
        let each = SUMS + 3 * frames.len();
        let mut initial = vec![rule.builder.integer(Scalar::U32, 0)];
        initial.resize(2 + each * rule.components, zero);
        let points = rule.builder.index(self.points);
        let mut sums = rule.repeat(points, &initial, |rule, number, before| {
            self.add_point(rule, &frames, number, before)
        })?;
        let (trap, doubt) = (sums.remove(0), sums.remove(0));

        let radii: Vec<_> = cell.chunks(SIDE).map(|side| side[2]).collect();
        // A side counts as long if it is so by either measure.
        let [longest, widest] =
            [&radii, &extents].map(|all| all.iter().fold(zero, |a, &b| rule.emit(a.maximum(b))));
        let length = |k: usize| rule.emit((radii[k] / longest).maximum(extents[k] / widest));
        let lengths: Vec<_> = (0..radii.len()).map(length).collect();
        let (mut parts, mut scores) = (Vec::new(), vec![zero; radii.len()]);
        let (mut kept, mut is_foot) = (cell.to_vec(), rule.builder.bool(false));
        let shape = shape(rule, &radii);
        for (k, (sums, &highest)) in sums.chunks(each).zip(highest).enumerate() {
            let (sums, axes) = sums.split_at(SUMS);
            let totals = [0, 1]
                .map(|k| axes.chunks(3).fold(zero, |sum, axis| rule.emit(sum + axis[k].size())));
            let mut part = call!(rule, assess::<T>(sums, totals, shape, is_open, highest))?;
            let rest = part.split_off(4);
            kept.push(rest[0]);
            if rule.passengers.contains(&k) {
                parts.push(part);
                continue;
            }
            is_foot = rule.emit(is_foot | rest[1]);
            for ((score, axis), length) in scores.iter_mut().zip(axes.chunks(3)).zip(&lengths) {
                let rough = call!(rule, roughness::<T>(part, axis, length))?;
                *score = rule.emit(score.maximum(rough[0]));
            }
            parts.push(part);
        }

        let builder = &mut rule.builder;
        let mut best = [scores[0], builder.integer(Scalar::U32, 0), are_short[0]];
        for axis in 1..scores.len() {
            let other = [scores[axis], builder.integer(Scalar::U32, axis as i128), are_short[axis]];
            best = [0, 1, 2].map(|k| builder.emit(best[0].below(other[0]).pick(other[k], best[k])));
        }
        let [_, axis, is_short] = best;
        let may_search = builder.unary(Unary::Not, is_short);
        let must_split = builder.emit(may_search & is_foot);
        kept.push(builder.name(axis, "roughest"));
        let parts = parts.iter().map(|part| call!(rule, as_roundoff::<T>(part, is_short)));
        let parts = parts.collect::<Result<Vec<_>>>()?.concat();
        Ok(Evaluated { parts, must_split, may_search, kept, trap, doubt })
    }

    fn child(&self, rule: &mut RuleBuilder, kept: &[Value], is_upper: Value) -> Result<Vec<Value>> {
        let (sides, highest) = kept[..kept.len() - 1].split_at(SIDE * rule.rank);
        let mut cell = Vec::new();
        for (axis, side) in sides.chunks(SIDE).enumerate() {
            let is_halved = rule.emit(kept[kept.len() - 1].equals(axis));
            cell.extend(call!(rule, halve::<T>(side, is_halved, is_upper))?);
        }
        Ok([&cell, highest].concat())
    }

    fn faces(&self) -> Option<&dyn Faces> {
        Some(self)
    }
}

/// The scalars of a box's [`Shape`](assessment::Shape).
fn shape(rule: &mut RuleBuilder, radii: &[Value]) -> [Value; 3] {
    let (rank, builder) = (radii.len(), &mut rule.builder);
    let weight = genz_malik::points(rank).iter().map(|point| point.size).sum();
    let [weight, mut volume, mut mean, share, one] =
        [weight, f64::from(1 << rank), 0.0, 1.0 / rank as f64, 1.0]
            .map(|number| builder.float(rule.float, number));
    for &radius in radii {
        volume = builder.emit(volume * radius);
        mean = builder.fma(radius, share, mean);
    }
    [weight, volume, if genz_malik::degree(rank) == 9 { mean } else { one }]
}

impl Cubature {
    /// The first trap, the total doubt and then each component's sums, given those before the point of this number.
    fn add_point(
        &self,
        rule: &mut RuleBuilder,
        frames: &[Vec<Value>],
        number: Value,
        before: &[Value],
    ) -> Result<Vec<Value>> {
        let (rows, columns) = (rule.table(self.rows, "points"), Point::WEIGHTS + frames.len());
        let load = |column: usize| {
            let item = rule.emit(number * columns + column);
            rule.builder.load(rule.float, rows.buffer, rows.start, item)
        };
        let numbers: Vec<_> = (0..columns).map(load).collect();
        let (weights, offsets) = numbers.split_at(Point::WEIGHTS);

        let (mut x, mut lengths) = (Vec::new(), Vec::new());
        for (frame, &offset) in frames.iter().zip(offsets) {
            let placed = call!(rule, place::<T>(frame, offset))?;
            x.push(placed[0]);
            lengths.push(placed[1]);
        }
        let sample = rule.sample(&x, None);

        let (trap, is_centre) =
            (before[0].equals(0).pick(sample.trap, before[0]), rule.emit(number.equals(0)));
        let mut next = vec![rule.emit(trap), rule.add_doubt(before[1])];
        for (sums, value) in before[2..].chunks(SUMS + 3 * frames.len()).zip(sample.values) {
            // One length at a time, since their product alone could overflow.
            let value = lengths.iter().fold(value, |a, &b| rule.emit(a * b));
            let added =
                call!(rule, add::<T>(sums[..SUMS], value, is_centre, weights[..Point::SHARED]))?;
            next.extend(&added[..SUMS]);
            for (sums, &offset) in sums[SUMS..].chunks(3).zip(offsets) {
                for (&sum, &weight) in sums.iter().zip(&weights[Point::SHARED..]) {
                    next.push(rule.emit((added[SUMS] * weight).times_plus(offset, sum)));
                }
            }
        }
        Ok(next)
    }
}
