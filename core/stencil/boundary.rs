//! What lies past the sides of a grid, as a user gives it.

use super::wall::Wall;
use crate::{Error, ErrorKind, Result};

/// What a [`Window`](crate::Window) sees past one side of its grid.
///
/// Each variant shows the two cells to the left of `1 2 3 4`.
///
/// ```
/// use tilefuse::prelude::*;
///
/// let edge = |boundary| Window::new(&[1, 2, 3, 4], [4], [0], boundary);
/// assert_eq!(edge(Boundary::Periodic)?[[-1]], 4);
/// assert_eq!(edge(Boundary::MirrorAtCell)?[[-1]], 2);
/// assert_eq!(edge(Boundary::Value(9))?[[-1]], 9);
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Boundary<T> {
    /// `3 4`. It must be on both sides of its axis.
    Periodic,
    /// `1 1`.
    Clamp,
    /// `2 1`.
    MirrorAtFace,
    /// `3 2`.
    MirrorAtCell,
    /// This value, for the grid that is stepped, while other windows clamp. Past a corner, the value
    /// of the first axis wins.
    Value(T),
    /// This many outer layers keep their values, and nothing past them may be read.
    Fixed(usize),
}

impl<T> Boundary<T> {
    pub(super) fn wall(&self) -> Wall {
        match self {
            Self::Periodic => Wall::Periodic,
            Self::Clamp => Wall::Clamp,
            Self::MirrorAtFace => Wall::MirrorAtFace,
            Self::MirrorAtCell => Wall::MirrorAtCell,
            Self::Value(_) => Wall::Value,
            Self::Fixed(_) => Wall::Fixed,
        }
    }

    pub(super) fn map<U>(self, change: impl FnOnce(T) -> U) -> Boundary<U> {
        match self {
            Self::Periodic => Boundary::Periodic,
            Self::Clamp => Boundary::Clamp,
            Self::MirrorAtFace => Boundary::MirrorAtFace,
            Self::MirrorAtCell => Boundary::MirrorAtCell,
            Self::Value(value) => Boundary::Value(change(value)),
            Self::Fixed(layers) => Boundary::Fixed(layers),
        }
    }
}

/// The boundaries of a whole grid: one [`Boundary`] for all sides, an array with one for each
/// axis, or an array with a pair `(low, high)` for each axis.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the boundary of a grid of `{T}`",
    note = "pass a `Boundary<{T}>`, an array with one for each axis, or an array of `(low, high)`"
)]
pub trait Boundaries<T>: Sides<T> {}

/// Seals [`Boundaries`].
pub trait Sides<T> {
    /// The low and the high side of each axis that is given, for a grid of this rank.
    fn listed(self, rank: usize) -> Vec<[Boundary<T>; 2]>;
}

impl<T: Copy> Boundaries<T> for Boundary<T> {}
impl<T: Copy, const AXES: usize> Boundaries<T> for [Boundary<T>; AXES] {}
impl<T: Copy, const AXES: usize> Boundaries<T> for [(Boundary<T>, Boundary<T>); AXES] {}

impl<T: Copy> Sides<T> for Boundary<T> {
    fn listed(self, rank: usize) -> Vec<[Boundary<T>; 2]> {
        vec![[self; 2]; rank]
    }
}

impl<T: Copy, const AXES: usize> Sides<T> for [Boundary<T>; AXES] {
    fn listed(self, _: usize) -> Vec<[Boundary<T>; 2]> {
        self.map(|both| [both; 2]).into()
    }
}

impl<T: Copy, const AXES: usize> Sides<T> for [(Boundary<T>, Boundary<T>); AXES] {
    fn listed(self, _: usize) -> Vec<[Boundary<T>; 2]> {
        self.map(Into::into).into()
    }
}

/// There must be sides for each of `rank` axes, and none periodic alone.
pub(super) fn check<T>(sides: &[[Boundary<T>; 2]], rank: usize) -> Result<()> {
    if sides.len() != rank {
        let message = format!(
            "the boundary is given for {} axes, but the grid has the rank {rank}; give one \
             `Boundary`, or one for each axis",
            sides.len(),
        );
        return Err(Error::new(ErrorKind::Shape, message));
    }
    let is_periodic = |side: &Boundary<T>| side.wall() == Wall::Periodic;
    match sides.iter().position(|[low, high]| is_periodic(low) != is_periodic(high)) {
        None => Ok(()),
        Some(axis) => Err(Error::new(
            ErrorKind::InvalidArgument,
            format!("axis {axis} is `Periodic` on one side only; make it so on both, or neither"),
        )),
    }
}
