//! A call's cutoff and periodic box, as the user gives them and as they are checked.

use std::panic::Location;

use super::predicate::Space;
use crate::ir::{Constant, Scalar};
use crate::{Error, ErrorKind, Result};

/// What the builder was told.
#[derive(Clone, Debug, Default)]
pub(crate) struct Near {
    /// The radius, and where it was given.
    pub(crate) cutoff: Option<(f64, &'static Location<'static>)>,
    pub(crate) size: Option<Vec<f64>>,
}

/// The settings, rounded to the type of the positions and known to make sense.
pub(crate) struct Geometry {
    /// Infinite if there is no cutoff.
    pub(crate) radius: f64,
    /// Infinite along an open axis, or one that the positions lack.
    pub(crate) lengths: [f64; 3],
}

impl Near {
    /// Whether every target meets every source, where that lies.
    pub(crate) fn is_everywhere(&self) -> bool {
        self.cutoff.is_none() && self.size.is_none()
    }

    /// The radius and the box, without their place in the source.
    pub(crate) fn settings(&self) -> (Option<f64>, Option<&[f64]>) {
        (self.cutoff.map(|cutoff| cutoff.0), self.size.as_deref())
    }

    pub(crate) fn geometry(&self, space: Space) -> Result<Geometry> {
        let Space { dimensions, scalar, .. } = space;
        let invalid = |message: String| Err(Error::new(ErrorKind::InvalidArgument, message));
        let rounded = |value| Constant::float(scalar, value);
        // Between these, squares and reciprocals neither overflow nor underflow.
        let (least, most) = if scalar == Scalar::F32 { (1e-18, 1e18) } else { (1e-150, 1e150) };
        let mut geometry = Geometry { radius: f64::INFINITY, lengths: [f64::INFINITY; 3] };
        if let Some((radius, _)) = self.cutoff {
            if !(least..=most).contains(&radius) {
                return invalid(format!(
                    "the radius of `within` is {radius:?}, but must be positive and finite: from \
                     {least:e} to {most:e} for positions in `{scalar}`"
                ));
            }
            geometry.radius = rounded(radius).as_float();
        }
        let Some(size) = &self.size else { return Ok(geometry) };
        if size.len() != dimensions {
            let message = format!(
                "the box of `periodic` has {} axes, but the positions have {dimensions}",
                size.len()
            );
            return Err(Error::new(ErrorKind::Shape, message));
        }
        for ((&given, length), axis) in size.iter().zip(&mut geometry.lengths).zip(["x", "y", "z"])
        {
            if given != f64::INFINITY && !(least..=most * most).contains(&given) {
                return invalid(format!(
                    "the box of `periodic` is {given:?} long in {axis}, but a length must be \
                     positive: from {least:e} to {:.0e} for positions in `{scalar}`, or infinite to \
                     leave the axis open",
                    most * most
                ));
            }
            *length = rounded(given).as_float();
            if self.cutoff.is_some() && geometry.radius > *length / 2.0 {
                return invalid(format!(
                    "the cutoff {} is more than half the box, which is {} long in {axis}, so a \
                     target could meet two images of one source; use a smaller cutoff or a larger box",
                    rounded(geometry.radius),
                    rounded(given),
                ));
            }
        }
        Ok(geometry)
    }
}
