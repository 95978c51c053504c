//! Adaptive cubature on a few axes: boxes, each halved along the axis on which it is roughest.
//!
//! A cell is a [`Side`](side::Side) for each axis, and then for each component the largest sample of
//! its ancestors, as a sample of the cell would be scaled.

mod assessment;
mod faces;
mod genz_malik;
mod side;
mod units;

use self::assessment::{SUMS, add, assess, roughness, settle};
use self::genz_malik::Point;
use self::side::{SIDE, frame, halve, place};
use super::refine::{Evaluated, Faces, Subdivision};
use super::{Bound, Recipe, Settings, upload};
use crate::integrand::rule_builder::{RuleBuilder, piece};
use crate::ir::{Binary, Buffer, Compare, Scalar, Unary, Value};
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
    const SEARCHED: u32 = 2048;

    fn points(&self) -> u64 {
        self.points as u64
    }

    fn first(&self, rule: &mut RuleBuilder, k: Value) -> Result<(Value, Vec<Value>)> {
        let (rank, half) = (rule.lower.len(), rule.builder.float(rule.float, 0.5));
        let halved = rank.min(FIRST_HALVED);
        let mut cell = Vec::new();
        for axis in 0..rank {
            let builder = &mut rule.builder;
            let bit = builder.integer(Scalar::U32, 1 << axis);
            let masked = builder.binary(Binary::And, k, bit);
            let (is_halved, is_upper) =
                (builder.bool(axis < halved), builder.compare(Compare::Eq, masked, bit));
            let arguments = [half, half, half, is_halved, is_upper];
            cell.extend(rule.call(piece!(rule, halve), &arguments, &[])?);
        }
        cell.resize(cell.len() + rule.components, rule.builder.float(rule.float, 0.0));
        Ok((rule.builder.integer(Scalar::U32, 1 << halved), cell))
    }

    fn evaluate(&self, rule: &mut RuleBuilder, cell: &[Value]) -> Result<Evaluated> {
        let (cell, highest) = cell.split_at(SIDE * rule.lower.len());
        let (mut frames, mut are_short) = (Vec::new(), Vec::new());
        for (axis, (side, unit)) in cell.chunks(SIDE).zip(units::units(rule)?).enumerate() {
            let arguments = [&[unit, rule.lower[axis], rule.upper[axis]], side].concat();
            let mut frame = rule.call(piece!(rule, frame), &arguments, &[])?;
            are_short.extend(frame.pop());
            frames.push(frame);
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
        let longest = radii.iter().fold(zero, |a, &b| rule.builder.binary(Binary::Max, a, b));
        let (mut parts, mut scores) = (Vec::new(), vec![zero; radii.len()]);
        let (mut kept, mut is_foot) = (cell.to_vec(), rule.builder.bool(false));
        let shape = shape(rule, &radii);
        for (sums, &highest) in sums.chunks(each).zip(highest) {
            let (sums, axes) = sums.split_at(SUMS);
            let totals = [0, 1].map(|member| {
                axes.chunks(3).fold(zero, |total, axis| {
                    let size = rule.builder.unary(Unary::Abs, axis[member]);
                    rule.builder.binary(Binary::Add, total, size)
                })
            });
            let arguments = [sums, &totals, &shape, &[highest]].concat();
            let mut part = rule.call(piece!(rule, assess), &arguments, &[])?;
            let rest = part.split_off(4);
            kept.push(rest[0]);
            is_foot = rule.builder.binary(Binary::Or, is_foot, rest[1]);
            for ((score, axis), &radius) in scores.iter_mut().zip(axes.chunks(3)).zip(&radii) {
                let length = rule.builder.binary(Binary::Div, radius, longest);
                let arguments = [&part, axis, &[length]].concat();
                let rough = rule.call(piece!(rule, roughness), &arguments, &[])?[0];
                *score = rule.builder.binary(Binary::Max, *score, rough);
            }
            parts.push(part);
        }

        let builder = &mut rule.builder;
        let mut best = [scores[0], builder.integer(Scalar::U32, 0), are_short[0]];
        for axis in 1..scores.len() {
            let other = [scores[axis], builder.integer(Scalar::U32, axis as i128), are_short[axis]];
            let is_rougher = builder.compare(Compare::Lt, best[0], other[0]);
            best = [0, 1, 2].map(|k| builder.select(is_rougher, other[k], best[k]));
        }
        let [_, axis, is_short] = best;
        let may_search = builder.unary(Unary::Not, is_short);
        let must_split = builder.binary(Binary::And, may_search, is_foot);
        kept.push(builder.name(axis, "roughest"));
        let settled = |part: &Vec<Value>| {
            let part = rule.call(piece!(rule, settle), &[part, &[is_short][..]].concat(), &[])?;
            Ok([part[0], part[1], part[2], part[3]])
        };
        let parts = parts.iter().map(settled).collect::<Result<_>>()?;
        Ok(Evaluated { parts, must_split, may_search, kept, trap, doubt })
    }

    fn child(&self, rule: &mut RuleBuilder, kept: &[Value], is_upper: Value) -> Result<Vec<Value>> {
        let (sides, highest) = kept[..kept.len() - 1].split_at(SIDE * rule.lower.len());
        let mut cell = Vec::new();
        for (axis, side) in sides.chunks(SIDE).enumerate() {
            let axis = rule.builder.integer(Scalar::U32, axis as i128);
            let is_halved = rule.builder.compare(Compare::Eq, kept[kept.len() - 1], axis);
            let arguments = [side, &[is_halved, is_upper]].concat();
            cell.extend(rule.call(piece!(rule, halve), &arguments, &[])?);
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
        volume = builder.binary(Binary::Mul, volume, radius);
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
        let builder = &mut rule.builder;
        let [zero, stride] = [0, columns].map(|index| builder.index(index));
        let row = builder.binary(Binary::Mul, number, stride);
        let load = |column| {
            let column = builder.index(column);
            let item = builder.binary(Binary::Add, row, column);
            builder.load(rule.float, rows.buffer, zero, item)
        };
        let numbers: Vec<_> = (0..columns).map(load).collect();
        let (weights, offsets) = numbers.split_at(Point::WEIGHTS);

        let (mut x, mut lengths) = (Vec::new(), Vec::new());
        for (frame, &offset) in frames.iter().zip(offsets) {
            let placed = rule.call(piece!(rule, place), &[frame, &[offset][..]].concat(), &[])?;
            x.push(placed[0]);
            lengths.push(placed[1]);
        }
        let sample = rule.sample(&x, None);

        let builder = &mut rule.builder;
        let no_trap = builder.integer(Scalar::U32, 0);
        let is_clear = builder.compare(Compare::Eq, before[0], no_trap);
        let is_centre = builder.compare(Compare::Eq, number, zero);
        let mut next =
            vec![builder.select(is_clear, sample.trap, before[0]), rule.add_doubt(before[1])];
        for (sums, value) in before[2..].chunks(SUMS + 3 * frames.len()).zip(sample.values) {
            // One length at a time, since their product alone could overflow.
            let value = lengths.iter().fold(value, |a, &b| rule.builder.binary(Binary::Mul, a, b));
            let arguments =
                [&sums[..SUMS], &[value, is_centre], &weights[..Point::SHARED]].concat();
            let added = rule.call(piece!(rule, add), &arguments, &[])?;
            next.extend(&added[..SUMS]);
            for (sums, &offset) in sums[SUMS..].chunks(3).zip(offsets) {
                for (&sum, &weight) in sums.iter().zip(&weights[Point::SHARED..]) {
                    let weighted = rule.builder.binary(Binary::Mul, added[SUMS], weight);
                    next.push(rule.builder.fma(weighted, offset, sum));
                }
            }
        }
        Ok(next)
    }
}
