//! Where a kernel's two sides hold their positions and their radii.

use std::ops::Range;

use crate::element::Position;
use crate::ir::Scalar;
use crate::trace::{Kernel, Parameter};
use crate::{Error, ErrorKind, Result};

/// What the positions of a kernel are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Space {
    /// Where the position starts among the scalars of a target, and of a source.
    pub(super) starts: [usize; 2],
    pub(crate) dimensions: usize,
    pub(crate) scalar: Scalar,
}

impl Space {
    pub(crate) fn of(kernel: Kernel) -> Result<Self> {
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
                    "`{name}` has none; take a `Vec2`, a `Vec3` or an array of up to three floats, or mark \
                     such a field `#[position]`"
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
                "that of `{}` is a `{}` and that of `{}` a `{}`; give both the same type",
                parameters[0].name,
                type_name(dimensions, scalar),
                parameters[1].name,
                type_name(other_dimensions, other_scalar),
            )));
        }
        Ok(Self { starts: [target, source], dimensions, scalar })
    }

    /// Where each position of the `moved` side starts, but its first.
    pub(super) fn followers(self, kernel: Kernel, moved: &Parameter) -> Result<Vec<usize>> {
        let is_alike = |at: &Position| (at.dimensions, at.scalar) == (self.dimensions, self.scalar);
        let start = |at: Option<Position>| at.filter(is_alike).map(|at| at.first_scalar);
        let starts: Option<Vec<_>> =
            moved.layout.marked_positions().into_iter().map(start).collect();
        let first = moved.layout.positions()[0].first_scalar;
        if let Some(starts) = starts {
            return Ok(starts.into_iter().filter(|&start| start != first).collect());
        }
        let message = format!(
            "`periodic` cannot move a `#[position]` of `{}` of `{}`; mark only a `{}`, or an array, \
             a tuple or an `Option` of them",
            moved.name,
            kernel.name(),
            type_name(self.dimensions, self.scalar),
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    pub(crate) fn epsilon(self) -> f64 {
        0.5_f64.powi(self.scalar.digits() - 1)
    }

    /// The scalars that are the position of a target, for side 0, or of a source.
    pub(crate) fn scalars(self, side: usize) -> Range<usize> {
        self.starts[side]..self.starts[side] + self.dimensions
    }
}

fn type_name(dimensions: usize, scalar: Scalar) -> String {
    if dimensions == 1 { format!("[{scalar}; 1]") } else { format!("Vec{dimensions}<{scalar}>") }
}

/// Which scalar of a target, and of a source, is marked `#[radius]`. One side may have none.
pub(crate) fn radii(kernel: Kernel) -> Result<[Option<usize>; 2]> {
    let refusal = |problem: String| {
        let message =
            format!("`within_radii` needs a radius for `{}`, but {problem}", kernel.name());
        Error::new(ErrorKind::Unsupported, message)
    };
    let radius = |Parameter { name, layout, .. }: &Parameter| match layout.marked_radii()[..] {
        [] => Ok(None),
        [Some(scalar)] => Ok(Some(scalar)),
        [None] => Err(refusal(format!("the one that `{name}` marks is not an `f32` or an `f64`"))),
        _ => Err(refusal(format!("`{name}` marks several; mark only one"))),
    };
    let parameters = kernel.parameters();
    match [radius(&parameters[0])?, radius(&parameters[1])?] {
        [None, None] => Err(refusal("neither side has a field marked `#[radius]`".to_owned())),
        found => Ok(found),
    }
}
