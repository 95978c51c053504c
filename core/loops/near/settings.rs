//! A call's cutoff and periodic box, as the user gives them and as they are checked.

use std::panic::Location;

use super::{Lattice, Point, Space, dot};
use crate::ir::{Constant, Scalar};
use crate::{Error, ErrorKind, Result};

/// The most images of a source that a target is tested against.
const MOST_IMAGES: f64 = (1 << 24) as f64;

/// What the builder was told.
#[derive(Clone, Debug, Default)]
pub(crate) struct Near {
    /// The radius, and where it was given.
    pub(crate) cutoff: Option<(f64, &'static Location<'static>)>,
    /// Where `within_radii` was called. A driver then sets a cutoff too.
    pub(crate) radii: Option<&'static Location<'static>>,
    pub(crate) periods: Option<Periods>,
    /// The radii of the targets, and of the sources, that cell lists take. `None` takes all.
    pub(crate) bands: Option<[Band; 2]>,
    /// Whether it only finds which pairs count, each once however many of its images do.
    pub(crate) is_listing: bool,
}

/// The radii that are over the first number, up to the second.
pub(crate) type Band = [f64; 2];

/// A periodic box.
#[derive(Clone, Debug)]
pub enum Periods {
    /// Along each axis.
    Lengths(Vec<f64>),
    /// Each has a number for each axis.
    Edges(Vec<Vec<f64>>),
}

/// The settings, rounded to the type of the positions and known to make sense.
#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    /// Infinite if there is no cutoff.
    pub(crate) radius: f64,
    /// It is open along an axis that the positions lack.
    pub(crate) lattice: Lattice,
    /// Along each edge, how many of a source's nearest images may lie within the cutoff.
    pub(crate) images: [u32; 3],
}

impl Geometry {
    /// Whether each axis by itself gives the only image that matters.
    pub(crate) fn is_simple(&self) -> bool {
        self.lattice.is_upright() && self.images == [1; 3]
    }

    /// Whether a rounding of the box would show beside the cutoff, so that images are found in `f64`.
    pub(crate) fn is_vast(&self, space: Space) -> bool {
        let size: f64 = self.lattice.edges.as_flattened().iter().map(|x| x.abs()).sum();
        256.0 * space.epsilon() * size > self.radius
    }

    /// How far the test against the cutoff may be off.
    pub(crate) fn rounding(&self, space: Space) -> f64 {
        self.reaches(space).iter().map(|reach| reach - self.radius).sum()
    }

    /// How far along each normal a source that counts may truly lie, since the test is rounded.
    pub(crate) fn reaches(&self, space: Space) -> [f64; 3] {
        let edges = if self.is_simple() { &[] } else { &self.lattice.edges[..] };
        let epsilon = if self.is_vast(space) { f64::EPSILON } else { space.epsilon() };
        self.lattice.normals.map(|normal| {
            let along = |edge: &Point| dot(normal.map(f64::abs), edge.map(f64::abs));
            self.radius
                + 8.0
                    * (space.epsilon() * self.radius
                        + epsilon * edges.iter().map(along).sum::<f64>())
        })
    }
}

impl Near {
    /// Whether every target meets every source, where that lies.
    pub(crate) fn is_everywhere(&self) -> bool {
        !self.has_cutoff() && self.periods.is_none()
    }

    pub(crate) fn has_cutoff(&self) -> bool {
        self.cutoff.is_some() || self.radii.is_some()
    }

    /// The radius, whether the items have their own, and the box, without their places in the source.
    pub(crate) fn settings(&self) -> (Option<f64>, bool, Option<&Periods>) {
        (self.cutoff.map(|cutoff| cutoff.0), self.radii.is_some(), self.periods.as_ref())
    }

    /// Between these lengths, squares and reciprocals neither overflow nor underflow.
    pub(crate) fn bounds(scalar: Scalar) -> (f64, f64) {
        if scalar == Scalar::F32 { (1e-18, 1e18) } else { (1e-150, 1e150) }
    }

    pub(crate) fn geometry(&self, space: Space) -> Result<Geometry> {
        let (scalar, (least, most)) = (space.scalar, Self::bounds(space.scalar));
        let lattice = match &self.periods {
            None => Lattice::upright([f64::INFINITY; 3]),
            Some(Periods::Lengths(lengths)) => upright(lengths, space)?,
            Some(Periods::Edges(edges)) => spanned(edges, space)?,
        };
        let Some((radius, _)) = self.cutoff else {
            return Ok(Geometry { radius: f64::INFINITY, lattice, images: [1; 3] });
        };
        if !(least..=most).contains(&radius) {
            return Err(invalid(format!(
                "the radius of `within` is {radius:?}, but must be positive and finite: from \
                 {least:e} to {most:e} for positions in `{scalar}`"
            )));
        }
        let radius = Constant::float(scalar, radius).as_float();
        // The image that is nearest but `k` is at least `k` half boxes away. Slanted heights are rounded.
        let margin = if lattice.is_upright() { 1.0 } else { 1.0 + 64.0 * space.epsilon() };
        let images = lattice.heights.map(|height| (2.0 * radius * margin / height).ceil().max(1.0));
        if images.iter().product::<f64>() > MOST_IMAGES {
            return Err(invalid(format!(
                "the cutoff {radius} spans more than {MOST_IMAGES} copies of the box of `periodic`; \
                 check that both are in the same unit"
            )));
        }
        Ok(Geometry { radius, lattice, images: images.map(|count| count as u32) })
    }
}

fn upright(lengths: &[f64], space: Space) -> Result<Lattice> {
    let (scalar, (least, most)) = (space.scalar, Near::bounds(space.scalar));
    let heights = rounded(lengths, space, f64::INFINITY)?;
    for (&given, axis) in lengths.iter().zip(["x", "y", "z"]) {
        if given != f64::INFINITY && !(least..=most * most).contains(&given) {
            return Err(invalid(format!(
                "the box of `periodic` is {given:?} long in {axis}, but a length must be \
                 positive: from {least:e} to {:.0e} for positions in `{scalar}`, or infinite to \
                 leave the axis open",
                most * most
            )));
        }
    }
    Ok(Lattice::upright(heights))
}

fn spanned(given: &[Vec<f64>], space: Space) -> Result<Lattice> {
    let (scalar, (least, most)) = (space.scalar, Near::bounds(space.scalar));
    let edges = given.iter().map(|edge| rounded(edge, space, 0.0)).collect::<Result<Vec<_>>>()?;
    let is_bad = |&edge: &Point| !(least..=most).contains(&dot(edge, edge).sqrt());
    if let Some(k) = edges.iter().position(is_bad) {
        return Err(invalid(format!(
            "edge {k} of `periodic` is {:?}, but its length must be from {least:e} to {most:e} for \
             positions in `{scalar}`; give fewer edges to leave a direction open",
            given[k]
        )));
    }
    Lattice::spanned(&edges).ok_or_else(|| {
        invalid(format!("the edges of `periodic`, {given:?}, are parallel or lie in one plane"))
    })
}

/// A number for each axis of the positions, and then `missing`.
fn rounded(given: &[f64], Space { dimensions, scalar, .. }: Space, missing: f64) -> Result<Point> {
    if given.len() != dimensions {
        let message = format!(
            "the box of `periodic` has {} axes, but the positions have {dimensions}",
            given.len()
        );
        return Err(Error::new(ErrorKind::Shape, message));
    }
    Ok([0, 1, 2].map(|k| given.get(k).map_or(missing, |&x| Constant::float(scalar, x).as_float())))
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}
