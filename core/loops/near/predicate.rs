//! The nearest image and the test against the cutoff, as IR in the kernel's stages.

use std::ops::Range;
use std::panic::Location;

use super::Near;
use crate::element::Position;
use crate::ir::{Binary, Builder, Cause, Compare, Constant, Math, Scalar, TrapSite, Unary, Value};
use crate::trace::{Kernel, Parameter};
use crate::view::{Inputs, Item, Reader};
use crate::{Error, ErrorKind, Result};

/// The part of the settings that changes a kernel's stages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct NearSignature {
    /// `None` if there is neither a cutoff nor a box.
    space: Option<Space>,
    /// Where each later position starts among the scalars of the side that moves to its image.
    followers: Vec<usize>,
    /// The place among the inputs' scalars of what a squared distance must be less than.
    limit: Option<usize>,
    /// The places of each axis's length and its reciprocal. Both are 0 for an open axis.
    periods: Option<Range<usize>>,
    /// The call of `within` to blame for a position that is not finite, if no cell lists check that.
    checks_at: Option<&'static Location<'static>>,
    /// Whether the targets are the user's sources, and so are the ones to move to their images.
    pub(crate) is_transposed: bool,
}

/// What the positions of a kernel are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Space {
    /// Where the position starts among the scalars of a target, and of a source.
    starts: [usize; 2],
    pub(crate) dimensions: usize,
    pub(crate) scalar: Scalar,
}

impl Space {
    fn of(kernel: Kernel) -> Result<Self> {
        let refusal = |problem: String| {
            let message = format!(
                "`within` and `periodic` need a position on each side of `{}`, but {problem}",
                kernel.name()
            );
            Error::new(ErrorKind::Unsupported, message)
        };
        let position = |Parameter { name, layout, is_table, .. }: &Parameter| {
            let found = if *is_table { Vec::new() } else { layout.positions() };
            match &found[..] {
                [first, others @ ..] if others.is_empty() || layout.has_marked_position() => {
                    let kind = |at: &Position| (at.dimensions, at.scalar);
                    match others.iter().all(|other| kind(other) == kind(first)) {
                        true => Ok((first.first_scalar, first.dimensions, first.scalar)),
                        false => Err(refusal(format!(
                            "those that `{name}` marks differ in type; give them all the same"
                        ))),
                    }
                }
                [] => Err(refusal(format!(
                    "`{name}` has none; take a `Vec2` or a `Vec3`, or mark such a field `#[position]`"
                ))),
                several => Err(refusal(format!(
                    "`{name}` has {} vectors; put them in a struct, and mark each that is a `#[position]`",
                    several.len()
                ))),
            }
        };
        let parameters = kernel.parameters();
        let (target, dimensions, scalar) = position(&parameters[0])?;
        let (source, other_dimensions, other_scalar) = position(&parameters[1])?;
        if (dimensions, scalar) != (other_dimensions, other_scalar) {
            return Err(refusal(format!(
                "that of `{}` is a `Vec{dimensions}<{scalar}>` and that of `{}` a \
                 `Vec{other_dimensions}<{other_scalar}>`; give both the same type",
                parameters[0].name, parameters[1].name
            )));
        }
        Ok(Self { starts: [target, source], dimensions, scalar })
    }

    /// Where each position of the `moved` side starts, but its first.
    fn followers(self, kernel: Kernel, moved: &Parameter) -> Result<Vec<usize>> {
        let is_alike = |at: &Position| (at.dimensions, at.scalar) == (self.dimensions, self.scalar);
        let start = |at: Option<Position>| at.filter(is_alike).map(|at| at.first_scalar);
        let starts: Option<Vec<_>> =
            moved.layout.marked_positions().into_iter().map(start).collect();
        let first = moved.layout.positions()[0].first_scalar;
        if let Some(starts) = starts {
            return Ok(starts.into_iter().filter(|&start| start != first).collect());
        }
        let Self { dimensions, scalar, .. } = self;
        let message = format!(
            "`periodic` cannot move a `#[position]` of `{}` of `{}`; mark only a \
             `Vec{dimensions}<{scalar}>`, or an array, a tuple or an `Option` of them",
            moved.name,
            kernel.name()
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// The scalars that are the position of a target, for side 0, or of a source.
    pub(crate) fn scalars(self, side: usize) -> Range<usize> {
        self.starts[side]..self.starts[side] + self.dimensions
    }
}

impl Near {
    /// Checks the settings, and adds those that the stages read to `inputs`.
    pub(crate) fn bind(
        &self,
        kernel: Kernel,
        has_lists: bool,
        is_transposed: bool,
        inputs: &mut Inputs,
    ) -> Result<NearSignature> {
        if self.is_everywhere() {
            return Ok(NearSignature::default());
        }
        let space = Space::of(kernel)?;
        let geometry = self.geometry(space)?;
        let period =
            |&length: &f64| if length.is_finite() { [length, length.recip()] } else { [0.0; 2] };
        let periods = geometry.lengths[..space.dimensions].iter().flat_map(period);
        let periods = periods.map(|value| Constant::float(space.scalar, value));
        let moved = &kernel.parameters()[usize::from(!is_transposed)];
        let followers = self.size.is_some().then(|| space.followers(kernel, moved));
        Ok(NearSignature {
            space: Some(space),
            followers: followers.transpose()?.unwrap_or_default(),
            limit: self.cutoff.map(|_| inputs.push([limit(geometry.radius, space.scalar)]).start),
            periods: self.size.is_some().then(|| inputs.push(periods)),
            checks_at: self.cutoff.filter(|_| has_lists).map(|(_, at)| at),
            is_transposed,
        })
    }
}

impl NearSignature {
    pub(crate) fn has_cutoff(&self) -> bool {
        self.limit.is_some()
    }

    pub(crate) fn space(&self) -> Result<Space> {
        self.space.ok_or_else(|| Error::internal("cell lists for a call with no cutoff"))
    }

    /// Moves the source to where the kernel sees it. Gives whether the pair counts, and a cheaper test
    /// that holds wherever that does.
    pub(crate) fn apply(&self, reader: &mut Reader, sides: [&mut Item; 2]) -> Result<[Value; 2]> {
        let Some(space) = self.space else { return Ok([reader.builder.bool(true); 2]) };
        let moved = usize::from(!self.is_transposed);
        let [target, source] =
            [1 - moved, moved].map(|side| sides[side].scalars[space.scalars(side)].to_vec());
        if let Some(at) = self.checks_at {
            for (side, position) in [("target", &target), ("source", &source)] {
                let is_finite = reader.builder.is_finite(position);
                let fails = reader.builder.unary(Unary::Not, is_finite);
                let message = format!("the {side}'s position is not finite");
                reader.trap_if(fails, TrapSite::at(at, message))?;
            }
        }
        let builder = &mut reader.builder;
        let [mut square, mut rough_square, mut lengths] = [builder.float(space.scalar, -0.0); 3];
        let (mut images, mut exact_gaps) = (source.clone(), Vec::new());
        for (axis, (&target, image)) in target.iter().zip(&mut images).enumerate() {
            let mut gaps = [builder.binary(Binary::Sub, target, *image); 2];
            if let Some(periods) = &self.periods {
                let period = [0, 1].map(|k| reader.scalars[periods.start + 2 * axis + k]);
                gaps = to_nearest_image(builder, target, image, period);
                lengths = builder.binary(Binary::Add, lengths, period[0]);
            }
            let term = builder.binary(Binary::Mul, gaps[0], gaps[0]);
            square = builder.binary(Binary::Add, square, term);
            rough_square = builder.fma(gaps[1], gaps[1], rough_square);
            exact_gaps.push(gaps[0]);
        }
        let mut tests = [builder.bool(true); 2];
        if let Some(limit) = self.limit.map(|limit| reader.scalars[limit]) {
            // A rough distance may be off by a few roundings of itself, and of the box.
            let radius = builder.math(Math::Sqrt, &[limit]);
            let extent = builder.binary(Binary::Add, radius, lengths);
            let rough_limit = squared_with_margin(builder, radius, extent);
            let is_near = builder.compare(Compare::Lt, square, limit);
            let may_be_near = builder.compare(Compare::Le, rough_square, rough_limit);
            tests = [builder.name(is_near, "is_near"), builder.name(may_be_near, "may_be_near")];
            if self.periods.is_some() {
                // That to an image may be off by some of the target's coordinates too.
                let extent = target.iter().fold(extent, |extent, &coordinate| {
                    let size = builder.unary(Unary::Abs, coordinate);
                    builder.binary(Binary::Add, extent, size)
                });
                let inward = builder.unary(Unary::Neg, extent);
                let inner_limit = squared_with_margin(builder, radius, inward);
                let is_at_edge = builder.compare(Compare::Le, inner_limit, square);
                let is_at_edge = builder.unary(Unary::Rare(Cause::Edge), is_at_edge);
                for ((image, &target), &gap) in images.iter_mut().zip(&target).zip(&exact_gaps) {
                    let nearer = no_further(builder, target, *image, gap);
                    *image = builder.select(is_at_edge, nearer, *image);
                }
            }
        }
        let scalars = &mut sides[moved].scalars;
        for (axis, (image, source)) in images.into_iter().zip(source).enumerate() {
            scalars[space.starts[moved] + axis] = image;
            let shift = builder.binary(Binary::Sub, image, source);
            for &start in &self.followers {
                scalars[start + axis] = builder.binary(Binary::Add, scalars[start + axis], shift);
            }
        }
        Ok(tests)
    }
}

/// The square of `radius` plus a few roundings of `extent`, or zero if that sum is negative.
fn squared_with_margin(builder: &mut Builder, radius: Value, extent: Value) -> Value {
    let scalar = builder.function().scalar(radius);
    let [zero, margin] = [0.0, 0.5_f64.powi(scalar.digits() - 3)].map(|x| builder.float(scalar, x));
    let reach = builder.fma(extent, margin, radius);
    let reach = builder.binary(Binary::Max, reach, zero);
    builder.binary(Binary::Mul, reach, reach)
}

/// `image`, or if rounding has put that further from `target` than `gap`, a number beside it that is not.
/// So the kernel never sees a pair beyond the cutoff.
fn no_further(builder: &mut Builder, target: Value, image: Value, gap: Value) -> Value {
    let (scalar, most) = (builder.function().scalar(gap), builder.unary(Unary::Abs, gap));
    let nearest = builder.binary(Binary::Sub, target, gap);
    let unit = builder.float(scalar, 0.5_f64.powi(scalar.digits() - 1));
    let (size, step) =
        (builder.unary(Unary::Abs, nearest), builder.math(Math::CopySign, &[unit, gap]));
    let beside = builder.fma(size, step, nearest);
    [nearest, image].into_iter().fold(beside, |otherwise, candidate| {
        let seen = builder.binary(Binary::Sub, target, candidate);
        let seen = builder.unary(Unary::Abs, seen);
        let is_too_far = builder.compare(Compare::Lt, most, seen);
        builder.select(is_too_far, otherwise, candidate)
    })
}

/// Moves one coordinate of the source to its nearest image, and gives the target's distance past that.
/// Also gives its magnitude to within a rounding of the box, which is less work.
///
/// The image is rounded at the size of the coordinates. The distance does not come from it, so that
/// it is as accurate as a difference can be, and is the same seen from either side.
fn to_nearest_image(
    builder: &mut Builder,
    target: Value,
    source: &mut Value,
    [length, reciprocal]: [Value; 2],
) -> [Value; 2] {
    let scalar = builder.function().scalar(target);
    let [zero, half, one, infinity] =
        [0.0, 0.5, 1.0, f64::INFINITY].map(|number| builder.float(scalar, number));
    let (is_open, half) =
        (builder.compare(Compare::Eq, length, zero), builder.binary(Binary::Mul, length, half));
    let half = builder.select(is_open, infinity, half);
    // Each side by itself is brought to within half a box of zero, which rounds nothing.
    let boxes_in = |builder: &mut Builder, x| {
        let boxes = builder.binary(Binary::Mul, x, reciprocal);
        builder.math(Math::RoundTiesEven, &[boxes])
    };
    let [here, there] = [target, *source].map(|x| {
        // So far out that the count of boxes would be inexact, it takes the slower remainder first.
        let (size, most) =
            (builder.unary(Unary::Abs, x), builder.float(scalar, f64::from(1 << 16)));
        let reach = builder.binary(Binary::Mul, half, most);
        let (is_far, remainder) =
            (builder.compare(Compare::Lt, reach, size), builder.binary(Binary::Rem, x, length));
        let x = builder.select(is_far, remainder, x);
        let boxes = boxes_in(builder, x);
        let back = builder.unary(Unary::Neg, boxes);
        builder.fma(back, length, x)
    });
    let gap = builder.binary(Binary::Sub, here, there);
    let size = builder.unary(Unary::Abs, gap);
    let wraps = builder.compare(Compare::Lt, half, size);
    let [edge, sign] = [half, one].map(|size| builder.math(Math::CopySign, &[size, gap]));
    let (before, beyond) =
        (builder.binary(Binary::Sub, here, edge), builder.binary(Binary::Add, there, edge));
    let across = builder.binary(Binary::Sub, before, beyond);

    let whole_boxes = builder.binary(Binary::Sub, target, here);
    let (boxes, more) = (boxes_in(builder, whole_boxes), builder.select(wraps, sign, zero));
    let boxes = builder.binary(Binary::Add, boxes, more);
    *source = builder.fma(boxes, length, there);
    builder.name(*source, "image");
    let whole = builder.binary(Binary::Add, half, half);
    let other_way = builder.binary(Binary::Sub, whole, size);
    [builder.select(wraps, across, gap), builder.binary(Binary::Min, size, other_way)]
}

/// The least number whose rounded root is not under `radius`. A square is less than it just where
/// `length() < radius` holds, which `radius * radius` can miss by a rounding.
fn limit(radius: f64, scalar: Scalar) -> Constant {
    let reaches = |bits| {
        let square = Constant::from_bits(scalar, bits).as_float();
        Constant::float(scalar, square.sqrt()).as_float() >= radius
    };
    let mut bits = Constant::float(scalar, radius * radius).bits();
    while reaches(bits - 1) {
        bits -= 1;
    }
    Constant::from_bits(scalar, bits)
}
