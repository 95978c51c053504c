//! The nearest image and the test against the cutoff, as IR in the kernel's stages.

use std::ops::Range;
use std::panic::Location;

use super::Near;
use crate::ir::{Binary, Builder, Compare, Constant, Math, Scalar, TrapSite, Unary, Value};
use crate::trace::{Kernel, Parameter};
use crate::view::{Inputs, Item, Reader};
use crate::{Error, ErrorKind, Result};

/// The part of the settings that changes a kernel's stages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Form {
    /// `None` if there is neither a cutoff nor a box.
    space: Option<Space>,
    /// The place among the inputs' scalars of what a squared distance must be less than.
    limit: Option<usize>,
    /// The places of each axis's length and its reciprocal. Both are 0 for an open axis.
    periods: Option<Range<usize>>,
    /// The call of `within` to blame for a position that is not finite, if no cell lists check that.
    checks_at: Option<&'static Location<'static>>,
    /// Whether the targets are the user's sources, and so are the ones to move to their images.
    pub(super) is_transposed: bool,
}

/// What the positions of a kernel are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Space {
    /// Where the position starts among the scalars of a target, and of a source.
    starts: [usize; 2],
    pub(super) dimensions: usize,
    pub(super) scalar: Scalar,
}

impl Space {
    fn of(kernel: Kernel) -> Result<Self> {
        let refusal = |problem: String| {
            let message = format!(
                "`within` and `periodic` need one position on each side of `{}`, but {problem}",
                kernel.name()
            );
            Error::new(ErrorKind::Unsupported, message)
        };
        let position = |Parameter { name, layout, is_table, .. }: &Parameter| {
            let found = if *is_table { Vec::new() } else { layout.positions() };
            match &found[..] {
                [only] => Ok((only.first_scalar, only.dimensions, only.scalar)),
                [] => Err(refusal(format!(
                    "`{name}` has none; take a `Vec2` or a `Vec3`, or mark such a field `#[position]`"
                ))),
                several => Err(refusal(format!(
                    "`{name}` has {}; put them in a struct, and mark one field `#[position]`",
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

    /// The scalars that are the position of a target, for side 0, or of a source.
    pub(super) fn scalars(self, side: usize) -> Range<usize> {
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
    ) -> Result<Form> {
        if self.is_everywhere() {
            return Ok(Form::default());
        }
        let space = Space::of(kernel)?;
        let geometry = self.geometry(space)?;
        let periods = geometry.lengths[..space.dimensions]
            .iter()
            .flat_map(
                |&length| if length.is_finite() { [length, length.recip()] } else { [0.0; 2] },
            )
            .map(|value| Constant::float(space.scalar, value));
        Ok(Form {
            space: Some(space),
            limit: self.cutoff.map(|_| inputs.push([limit(geometry.radius, space.scalar)]).start),
            periods: self.size.is_some().then(|| inputs.push(periods)),
            checks_at: self.cutoff.filter(|_| has_lists).map(|(_, at)| at),
            is_transposed,
        })
    }
}

impl Form {
    pub(crate) fn has_cutoff(&self) -> bool {
        self.limit.is_some()
    }

    pub(super) fn space(&self) -> Result<Space> {
        self.space.ok_or_else(|| Error::internal("cell lists for a call with no cutoff"))
    }

    /// Moves the source to where the kernel sees it, and gives whether the pair counts.
    pub(crate) fn apply(&self, reader: &mut Reader, sides: [&mut Item; 2]) -> Result<Value> {
        let Some(space) = self.space else { return Ok(reader.builder.bool(true)) };
        let [first, second] = sides;
        let (first, second) =
            (&mut first.scalars[space.scalars(0)], &mut second.scalars[space.scalars(1)]);
        let (target, source) =
            if self.is_transposed { (&*second, first) } else { (&*first, second) };
        if let Some(at) = self.checks_at {
            for (side, position) in [("target", target), ("source", source)] {
                let is_finite = reader.builder.is_finite(position);
                let fails = reader.builder.unary(Unary::Not, is_finite);
                let message = format!("the {side}'s position is not finite");
                reader.trap_if(fails, TrapSite::at(at, message))?;
            }
        }
        let builder = &mut reader.builder;
        let mut gaps = Vec::new();
        for (axis, (&target, source)) in target.iter().zip(source).enumerate() {
            gaps.push(match &self.periods {
                Some(periods) => {
                    let period = [0, 1].map(|k| reader.scalars[periods.start + 2 * axis + k]);
                    to_nearest_image(builder, target, source, period)
                }
                None => builder.binary(Binary::Sub, target, *source),
            });
        }
        let Some(limit) = self.limit else { return Ok(builder.bool(true)) };
        let mut square = None;
        for gap in gaps {
            let term = builder.binary(Binary::Mul, gap, gap);
            square = Some(square.map_or(term, |sum| builder.binary(Binary::Add, sum, term)));
        }
        let square = square.ok_or_else(|| Error::internal("a position with no axes"))?;
        let is_near = builder.compare(Compare::Lt, square, reader.scalars[limit]);
        Ok(builder.name(is_near, "is_near"))
    }
}

/// Moves one coordinate of the source to its nearest image, and gives the target's distance past that.
///
/// The image is rounded at the size of the coordinates. The distance does not come from it, so that
/// it is as accurate as a difference can be, and is the same seen from either side.
fn to_nearest_image(
    builder: &mut Builder,
    target: Value,
    source: &mut Value,
    [length, reciprocal]: [Value; 2],
) -> Value {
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
    builder.select(wraps, across, gap)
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
