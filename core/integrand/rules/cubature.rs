//! Adaptive cubature on a few axes: boxes, each halved along the axis on which it is roughest.
//!
//! A cell is a [`Side`] for each axis, in the unit cube that [`stretch`] takes to the range, and
//! then for each component the largest sample of its ancestors, as a sample of the cell would be scaled.

use super::genz_malik::{self, Point};
use super::refine::{Evaluated, Part, Subdivision};
use super::unbounded::stretch;
use super::{Bound, Recipe, Settings, upload};
use crate::integrand::draft::{Draft, piece};
use crate::ir::{Binary, Buffer, Compare, Scalar, Unary, Value};
use crate::view::Inputs;
use crate::{Element, Error, ErrorKind, Real, Result, device, elementwise};

/// A box takes over `2^(axes + 1)` samples.
const MOST_AXES: usize = 10;

/// So many axes are halved at the start: one box alone is too coarse to be believed.
const FIRST_HALVED: usize = 4;

const DEFAULT_EVALUATIONS: u64 = 10_000_000;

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
    let most = settings.max_evaluations.unwrap_or(DEFAULT_EVALUATIONS);
    let recipe = Recipe::Cubature(Cubature { rows, points: points.len() });
    Ok(Bound { recipe, evaluations: least..=most.max(least) })
}

/// A box's extent along one axis.
#[derive(Clone, Copy, Element)]
struct Side<T: Real> {
    centre: T,
    /// `1 - centre`, which has the digits that the centre lacks near 1.
    rest: T,
    radius: T,
}

/// The scalars in a [`Side`].
const SIDE: usize = 3;

/// Where along one axis a box may be sampled, so that no rounding puts a point on a face.
#[derive(Clone, Copy, Element)]
struct Interior<T: Real> {
    least: T,
    most: T,
    /// The greatest offset, in radii.
    reach: T,
}

/// One component's sums over a box, by the weights of a [`Point`].
#[derive(Clone, Copy, Element)]
struct Sums<T: Real> {
    centre: T,
    mean: T,
    size: T,
    embedded: T,
    corners: T,
    /// The greatest size of a sample, the least, and the least that is not zero.
    largest: T,
    least: T,
    faintest: T,
}

/// The scalars in [`Sums`]. After them come `faces`, `fourth` and `twist` for each axis.
const SUMS: usize = 8;

#[elementwise]
fn halve<T: Real>(side: Side<T>, is_halved: bool, is_upper: bool) -> Side<T> {
    let radius = T::of(0.5) * side.radius;
    let step = if is_upper { radius } else { -radius };
    let half = Side { centre: side.centre + step, rest: side.rest - step, radius };
    if is_halved { half } else { side }
}

/// Also tells whether the side is too short to be halved.
#[elementwise]
fn interior<T: Real>(lower: T, upper: T, side: Side<T>) -> (Interior<T>, bool) {
    let Side { centre, rest, radius } = side;
    let (low, _) = stretch(lower, upper, centre - radius, rest + radius);
    let (high, _) = stretch(lower, upper, centre + radius, rest - radius);
    let grain = T::EPSILON * centre.min(rest);
    // Past the last of these, the slope towards an infinite limit would overflow.
    let is_short = radius < T::of(16.0) * grain
        || high - low < T::of(16.0) * T::EPSILON * low.abs().min(high.abs())
        || radius < T::of(1e8) * T::MIN_POSITIVE.sqrt();
    let reach = T::ONE - grain / radius;
    (Interior { least: low.next_up(), most: high.next_down(), reach }, is_short)
}

/// A point's coordinate, and the length that the side would have at that point's stretch.
#[elementwise]
fn place<T: Real>(lower: T, upper: T, side: Side<T>, interior: Interior<T>, offset: T) -> (T, T) {
    let step = side.radius * offset.max(-interior.reach).min(interior.reach);
    let (x, slope) = stretch(lower, upper, side.centre + step, side.rest - step);
    (x.max(interior.least).min(interior.most), slope * (side.radius + side.radius))
}

/// Adds a sample, and gives its rise over the centre's too.
#[elementwise]
fn add<T: Real>(sums: Sums<T>, sample: T, is_centre: bool, weights: [T; 4]) -> (Sums<T>, T) {
    let centre = if is_centre { sample } else { sums.centre };
    let (rise, size) = (sample - centre, sample.abs());
    let sums = Sums {
        centre,
        mean: rise.mul_add(weights[0], sums.mean),
        size: size.mul_add(weights[1], sums.size),
        embedded: rise.mul_add(weights[2], sums.embedded),
        corners: rise.mul_add(weights[3], sums.corners),
        largest: sums.largest.max(size),
        least: if is_centre { size } else { sums.least.min(size) },
        faintest: if sums.faintest == T::ZERO || size > T::ZERO && size < sums.faintest {
            size
        } else {
            sums.faintest
        },
    };
    (sums, rise)
}

/// `faces` is the sum of the sizes of each axis's, and `weight` that of the weights in `sums.size`.
/// `highest` is the largest sample of the box's ancestors. Also gives that for its children.
#[elementwise]
fn assess<T: Real>(sums: Sums<T>, faces: T, weight: T, highest: T) -> (Part<T>, T) {
    let value = sums.centre + sums.mean;
    // Each null rule is zero by chance for some step or kink, but not all for the same. The factors
    // make their sum cover the error of a step anywhere along an axis.
    let error = sums.embedded.abs() + T::of(0.5) * faces + T::of(0.125) * sums.corners.abs();
    let rounding = T::of(2.0) * T::EPSILON * sums.size;
    let is_noise = error <= T::of(8.0) * rounding;
    let size = (sums.size / weight).max(value.abs());
    let hidden = if error > T::of(0.1) * size { hidden(sums, highest) } else { T::ZERO };
    let part = Part {
        value,
        error: if is_noise { T::ZERO } else { error.max(hidden) },
        stuck: if is_noise { rounding + error } else { rounding },
        size,
    };
    (part, T::of(0.5) * highest.max(sums.largest))
}

/// What a ridge or a peak between the samples could add, if they are only its foot.
///
/// A Gaussian rises above the best sample by no more than about a quarter of the orders of magnitude
/// that the samples span, and is taken to be no higher than its ancestors saw, or than a thousand
/// times that sample.
#[device]
fn hidden<T: Real>(sums: Sums<T>, highest: T) -> T {
    // Zeros are those of a step, unless the rest is so faint that they may have underflowed.
    let underflows = sums.least == T::ZERO && sums.largest < T::of(1e-12) * highest;
    // They then span more than can be told.
    let (least, rise) =
        if underflows { (T::MIN_POSITIVE, T::ONE) } else { (sums.faintest, T::of(0.25)) };
    let top = sums.largest.ln();
    let height = (top + (top - least.ln()) * rise).exp();
    let height = height.min(highest.max(T::of(1e3) * sums.largest));
    if sums.largest > T::ZERO && height > T::of(10.0) * sums.largest {
        T::of(0.1) * height
    } else {
        T::ZERO
    }
}

/// How much a component wants an axis halved. `length` is as a fraction of the longest side.
#[elementwise]
fn roughness<T: Real>(part: Part<T>, (faces, fourth, twist): (T, T, T), length: T) -> T {
    // What lies off the axes shows only at the corners, and long sides go first for it.
    let sixteenth = T::of(0.0625);
    let off_axis = (sixteenth * twist.abs()).min(part.error) + sixteenth * part.error;
    let rough = (faces.abs() + fourth.abs() + off_axis * length) / part.size;
    if part.error > T::ZERO { rough } else { T::MIN_POSITIVE.sqrt() * length }
}

#[elementwise]
fn settle<T: Real>(part: Part<T>, is_short: bool) -> Part<T> {
    if is_short { Part { error: T::ZERO, stuck: part.stuck + part.error, ..part } } else { part }
}

impl Subdivision for Cubature {
    const BLUR: f64 = 1.0;

    fn points(&self) -> u64 {
        self.points as u64
    }

    fn first(&self, draft: &mut Draft, k: Value) -> Result<(Value, Vec<Value>)> {
        let (rank, half) = (draft.lower.len(), draft.builder.float(draft.float, 0.5));
        let halved = rank.min(FIRST_HALVED);
        let mut cell = Vec::new();
        for axis in 0..rank {
            let builder = &mut draft.builder;
            let bit = builder.integer(Scalar::U32, 1 << axis);
            let masked = builder.binary(Binary::And, k, bit);
            let (is_halved, is_upper) =
                (builder.bool(axis < halved), builder.compare(Compare::Eq, masked, bit));
            let arguments = [half, half, half, is_halved, is_upper];
            cell.extend(draft.call(piece!(draft, halve), &arguments, &[])?);
        }
        cell.resize(cell.len() + draft.components, draft.builder.float(draft.float, 0.0));
        Ok((draft.builder.integer(Scalar::U32, 1 << halved), cell))
    }

    fn evaluate(&self, draft: &mut Draft, cell: &[Value]) -> Result<Evaluated> {
        let (cell, highest) = cell.split_at(SIDE * draft.lower.len());
        let (mut frames, mut are_short) = (Vec::new(), Vec::new());
        for (axis, side) in cell.chunks(SIDE).enumerate() {
            let frame = [&[draft.lower[axis], draft.upper[axis]], side].concat();
            let mut interior = draft.call(piece!(draft, interior), &frame, &[])?;
            are_short.extend(interior.pop());
            frames.push([frame, interior].concat());
        }
        let weight = genz_malik::points(frames.len()).iter().map(|point| point.size).sum();
        let [zero, weight] = [0.0, weight].map(|number| draft.builder.float(draft.float, number));
        let each = SUMS + 3 * frames.len();
        let mut initial = vec![draft.builder.integer(Scalar::U32, 0)];
        initial.resize(1 + each * draft.components, zero);
        let mut sums = draft.repeat(self.points, &initial, |draft, number, before| {
            self.add_point(draft, &frames, number, before)
        })?;
        let trap = sums.remove(0);

        let radii: Vec<_> = cell.chunks(SIDE).map(|side| side[2]).collect();
        let longest = radii.iter().fold(zero, |a, &b| draft.builder.binary(Binary::Max, a, b));
        let (mut parts, mut scores) = (Vec::new(), vec![zero; radii.len()]);
        let mut kept = cell.to_vec();
        for (sums, &highest) in sums.chunks(each).zip(highest) {
            let (sums, axes) = sums.split_at(SUMS);
            let faces = axes.chunks(3).fold(zero, |total, axis| {
                let size = draft.builder.unary(Unary::Abs, axis[0]);
                draft.builder.binary(Binary::Add, total, size)
            });
            let arguments = [sums, &[faces, weight, highest]].concat();
            let mut part = draft.call(piece!(draft, assess), &arguments, &[])?;
            kept.extend(part.pop());
            for ((score, axis), &radius) in scores.iter_mut().zip(axes.chunks(3)).zip(&radii) {
                let length = draft.builder.binary(Binary::Div, radius, longest);
                let arguments = [&part, axis, &[length]].concat();
                let rough = draft.call(piece!(draft, roughness), &arguments, &[])?[0];
                *score = draft.builder.binary(Binary::Max, *score, rough);
            }
            parts.push(part);
        }

        let builder = &mut draft.builder;
        let mut best = [scores[0], builder.integer(Scalar::U32, 0), are_short[0]];
        for axis in 1..scores.len() {
            let other = [scores[axis], builder.integer(Scalar::U32, axis as i128), are_short[axis]];
            let is_rougher = builder.compare(Compare::Lt, best[0], other[0]);
            best = [0, 1, 2].map(|k| builder.select(is_rougher, other[k], best[k]));
        }
        let [_, axis, is_short] = best;
        let (must_split, may_search) = (builder.bool(false), builder.unary(Unary::Not, is_short));
        kept.push(builder.name(axis, "roughest"));
        let settled = |part: &Vec<Value>| {
            let part = draft.call(piece!(draft, settle), &[part, &[is_short][..]].concat(), &[])?;
            Ok([part[0], part[1], part[2], part[3]])
        };
        let parts = parts.iter().map(settled).collect::<Result<_>>()?;
        Ok(Evaluated { parts, must_split, may_search, kept, trap })
    }

    fn child(&self, draft: &mut Draft, kept: &[Value], is_upper: Value) -> Result<Vec<Value>> {
        let (sides, highest) = kept[..kept.len() - 1].split_at(SIDE * draft.lower.len());
        let mut cell = Vec::new();
        for (axis, side) in sides.chunks(SIDE).enumerate() {
            let axis = draft.builder.integer(Scalar::U32, axis as i128);
            let is_halved = draft.builder.compare(Compare::Eq, kept[kept.len() - 1], axis);
            let arguments = [side, &[is_halved, is_upper]].concat();
            cell.extend(draft.call(piece!(draft, halve), &arguments, &[])?);
        }
        Ok([&cell, highest].concat())
    }
}

impl Cubature {
    /// The first trap and then each component's sums, given those before the point of this number.
    /// A frame is what [`place`] takes for an axis, but for the offset.
    fn add_point(
        &self,
        draft: &mut Draft,
        frames: &[Vec<Value>],
        number: Value,
        before: &[Value],
    ) -> Result<Vec<Value>> {
        let (rows, columns) = (draft.table(self.rows, "points"), Point::WEIGHTS + frames.len());
        let builder = &mut draft.builder;
        let [zero, stride] = [0, columns].map(|index| builder.index(index));
        let row = builder.binary(Binary::Mul, number, stride);
        let load = |column| {
            let column = builder.index(column);
            let item = builder.binary(Binary::Add, row, column);
            builder.load(draft.float, rows.buffer, zero, item)
        };
        let numbers: Vec<_> = (0..columns).map(load).collect();
        let (weights, offsets) = numbers.split_at(Point::WEIGHTS);

        let (mut x, mut lengths) = (Vec::new(), Vec::new());
        for (frame, &offset) in frames.iter().zip(offsets) {
            let placed = draft.call(piece!(draft, place), &[frame, &[offset][..]].concat(), &[])?;
            x.push(placed[0]);
            lengths.push(placed[1]);
        }
        let sample = draft.sample(&x, None);

        let builder = &mut draft.builder;
        let no_trap = builder.integer(Scalar::U32, 0);
        let is_clear = builder.compare(Compare::Eq, before[0], no_trap);
        let is_centre = builder.compare(Compare::Eq, number, zero);
        let mut next = vec![builder.select(is_clear, sample.trap, before[0])];
        for (sums, value) in before[1..].chunks(SUMS + 3 * frames.len()).zip(sample.values) {
            // One length at a time, since their product alone could overflow.
            let value = lengths.iter().fold(value, |a, &b| draft.builder.binary(Binary::Mul, a, b));
            let arguments = [&sums[..SUMS], &[value, is_centre], &weights[..4]].concat();
            let added = draft.call(piece!(draft, add), &arguments, &[])?;
            next.extend(&added[..SUMS]);
            for (sums, &offset) in sums[SUMS..].chunks(3).zip(offsets) {
                for (&sum, &weight) in sums.iter().zip(&weights[4..]) {
                    let weighted = draft.builder.binary(Binary::Mul, added[SUMS], weight);
                    next.push(draft.builder.fma(weighted, offset, sum));
                }
            }
        }
        Ok(next)
    }
}
