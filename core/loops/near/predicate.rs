//! The test against the cutoff, as IR in the kernel's stages.

use std::panic::Location;

use super::images::{Image, Images, dot};
use super::{Near, Space, radii};
use crate::ir::{Binary, Builder, Cause, Compare, Constant, Math, Scalar, TrapSite, Unary, Value};
use crate::trace::Kernel;
use crate::view::{Inputs, Item, Reader};
use crate::{Error, Result};

/// The part of the settings that changes a kernel's stages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct NearSignature {
    /// `None` if there is neither a cutoff nor a box.
    space: Option<Space>,
    /// Where each later position starts among the scalars of the side that moves to its image.
    followers: Vec<usize>,
    /// The place among the inputs' scalars of what a squared distance must be less than.
    limit: Option<usize>,
    /// Which scalar of each side is its own radius.
    radii: [Option<usize>; 2],
    images: Option<Images>,
    /// The call of `within` to blame for a position that is not finite, if no cell lists check that.
    checks_at: Option<&'static Location<'static>>,
    is_listing: bool,
    /// Whether the targets are the user's sources, and so are the ones to move to their images.
    pub(crate) is_transposed: bool,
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
        let (space, is_listing) = (Space::of(kernel)?, self.is_listing);
        let geometry = self.geometry(space)?;
        let moved = &kernel.parameters()[usize::from(!is_transposed)];
        let followers = self.periods.is_some().then(|| space.followers(kernel, moved));
        Ok(NearSignature {
            space: Some(space),
            followers: followers.transpose()?.unwrap_or_default(),
            limit: self.cutoff.map(|_| inputs.push([limit(geometry.radius, space.scalar)]).start),
            radii: self.radii.map_or(Ok([None; 2]), |_| radii(kernel))?,
            images: self
                .periods
                .is_some()
                .then(|| Images::bind(&geometry, space, is_listing, inputs)),
            checks_at: self.cutoff.filter(|_| has_lists).map(|(_, at)| at),
            is_listing,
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

    /// How many times a loop must count each source, once for each image.
    pub(crate) fn copies(&self, inputs: &Inputs) -> usize {
        self.copies_at().map_or(1, |place| inputs.scalars[place].bits() as usize)
    }

    fn copies_at(&self) -> Option<usize> {
        Some(self.images.as_ref()?.counts()?.start)
    }

    /// The index of the source that a loop means by `index`, and the number of its image.
    pub(crate) fn split(&self, reader: &mut Reader, index: Value) -> [Value; 2] {
        let Some(place) = self.copies_at() else { return [index, reader.builder.index(0)] };
        [Binary::Div, Binary::Rem].map(|op| reader.builder.binary(op, index, reader.scalars[place]))
    }

    /// What cell lists sort an `item` of this side by, and then its radius.
    pub(crate) fn coordinates(
        &self,
        reader: &mut Reader,
        side: usize,
        item: &Item,
    ) -> Result<Vec<Value>> {
        let space = self.space()?;
        let mut found = item.scalars[space.scalars(side)].to_vec();
        if let Some(images) = &self.images {
            found = images.coordinates(reader, &found);
        }
        found.push(self.radius(&mut reader.builder, side, item, space));
        Ok(found)
    }

    fn radius(&self, builder: &mut Builder, side: usize, item: &Item, space: Space) -> Value {
        match self.radii[side] {
            Some(radius) => builder.cast(item.scalars[radius], space.scalar),
            None => builder.zero(space.scalar),
        }
    }

    /// Moves the source to the image of this `number`, where the kernel sees it. Gives whether the pair
    /// counts, and a cheaper test that holds wherever that does.
    pub(crate) fn apply(
        &self,
        reader: &mut Reader,
        sides: [&mut Item; 2],
        number: Value,
    ) -> Result<[Value; 2]> {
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
        let mut image = match &self.images {
            Some(images) => images.of(reader, [&target, &source], number),
            None => Image::unmoved(&mut reader.builder, &target, &source),
        };
        let (builder, limit) = (&mut reader.builder, self.limit.map(|limit| reader.scalars[limit]));
        let mut tests = [builder.bool(true); 2];
        if let Some(limit) = limit {
            let radii = (self.radii != [None; 2])
                .then(|| [0, 1].map(|side| self.radius(builder, side, sides[side], space)));
            tests = self.tests(builder, &target, &mut image, (limit, radii));
        }
        let scalars = &mut sides[moved].scalars;
        for (axis, (image, source)) in image.position.into_iter().zip(source).enumerate() {
            scalars[space.starts[moved] + axis] = image;
            let shift = builder.binary(Binary::Sub, image, source);
            for &start in &self.followers {
                scalars[start + axis] = builder.binary(Binary::Add, scalars[start + axis], shift);
            }
        }
        Ok(tests)
    }

    /// The two tests of [`Self::apply`]. It also keeps the image from being rounded past the cutoff.
    fn tests(
        &self,
        builder: &mut Builder,
        target: &[Value],
        image: &mut Image,
        (limit, radii): (Value, Option<[Value; 2]>),
    ) -> [Value; 2] {
        let zero = builder.float(builder.function().scalar(limit), -0.0);
        let square = image.gap.iter().fold(zero, |square, &gap| {
            let term = builder.binary(Binary::Mul, gap, gap);
            builder.binary(Binary::Add, square, term)
        });
        let (mut radius, mut is_near) =
            (builder.math(Math::Sqrt, &[limit]), builder.compare(Compare::Lt, square, limit));
        if let Some([own, other]) = radii {
            let (larger, distance) =
                (builder.binary(Binary::Max, own, other), builder.math(Math::Sqrt, &[square]));
            let reaches = builder.compare(Compare::Lt, distance, larger);
            is_near = builder.binary(Binary::And, is_near, reaches);
            radius = builder.binary(Binary::Min, radius, larger);
        }
        // A rough distance may be off by a few roundings of itself, and of the box.
        let extent = builder.binary(Binary::Add, radius, image.size);
        let rough_limit = squared_with_margin(builder, radius, extent);
        let rough_square = dot(builder, &image.rough_gap, &image.rough_gap);
        let may_be_near = builder.compare(Compare::Le, rough_square, rough_limit);
        if self.images.is_some() {
            // That to an image may be off by some of the target's coordinates too.
            let extent = target.iter().fold(extent, |extent, &coordinate| {
                let size = builder.unary(Unary::Abs, coordinate);
                builder.binary(Binary::Add, extent, size)
            });
            let inward = builder.unary(Unary::Neg, extent);
            let inner_limit = squared_with_margin(builder, radius, inward);
            let is_at_edge = builder.compare(Compare::Le, inner_limit, square);
            let is_at_edge = builder.unary(Unary::Rare(Cause::Edge), is_at_edge);
            for ((image, &target), &gap) in image.position.iter_mut().zip(target).zip(&image.gap) {
                let nearer = no_further(builder, target, *image, gap);
                *image = builder.select(is_at_edge, nearer, *image);
            }
        }
        let is_near = builder.name(is_near, "is_near");
        [is_near, if self.is_listing { is_near } else { builder.name(may_be_near, "may_be_near") }]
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
