//! What lies past the sides of a grid, as a user gives it.

use super::ghost::Ghost;
use super::wall::Wall;
use crate::{Error, ErrorKind, Result};

/// What a [`Window`](crate::Window) sees past one side of its grid.
///
/// Each variant shows the two cells to the left of `1 2 3 4`. For any other function of the mirrored
/// cell, see [`ghost_at_face`](Self::ghost_at_face).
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
    /// `-2 -1`: every number is zero at the face.
    ///
    /// This wall and those below compute their ghost cells. Each serves the window that a
    /// [`Value`](Self::Value) would, while the others get the plain mirror.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[stencil]
    /// fn left(u: Window<i32, 1>) -> [i32; 2] {
    ///     [u[[-2]], u[[-1]]]
    /// }
    ///
    /// let u = Device::cpu().upload(&[1, 2, 3, 4])?;
    /// let ghosts = |wall| left::over(&u).boundary(wall).apply()?.to_vec().map(|all| all[0]);
    /// assert_eq!(ghosts(Boundary::OddAtFace)?, [-2, -1]);
    /// assert_eq!(ghosts(Boundary::OddAtCell)?, [-3, -2]);
    /// assert_eq!(ghosts(Boundary::ValueAtFace(10))?, [18, 19]);
    /// assert_eq!(ghosts(Boundary::GradientAtFace(10))?, [32, 11]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    OddAtFace,
    /// `-3 -2`.
    OddAtCell,
    /// `2v-2 2v-1`: a cell and its ghost have this mean, which is the value at the face.
    ValueAtFace(T),
    /// `2+3g 1+g`: across the face, every number rises outward by so much for each cell.
    GradientAtFace(T),
    /// What [`ghost_at_face`](Self::ghost_at_face) and [`ghost_at_cell`](Self::ghost_at_cell) make.
    #[doc(hidden)]
    #[non_exhaustive]
    Ghost(Ghost),
}

impl<T> Boundary<T> {
    pub(super) fn wall(&self) -> Wall {
        match self {
            Self::Periodic => Wall::Periodic,
            Self::Clamp => Wall::Clamp,
            Self::MirrorAtFace | Self::OddAtFace => Wall::MirrorAtFace,
            Self::ValueAtFace(_) | Self::GradientAtFace(_) => Wall::MirrorAtFace,
            Self::MirrorAtCell | Self::OddAtCell => Wall::MirrorAtCell,
            Self::Ghost(ghost) => ghost.mirror,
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
            Self::OddAtFace => Boundary::OddAtFace,
            Self::OddAtCell => Boundary::OddAtCell,
            Self::ValueAtFace(value) => Boundary::ValueAtFace(change(value)),
            Self::GradientAtFace(gradient) => Boundary::GradientAtFace(change(gradient)),
            Self::Ghost(ghost) => Boundary::Ghost(ghost),
        }
    }

    /// What messages call it, if it serves only one window.
    pub(super) fn exclusive_name(&self) -> Option<&'static str> {
        Some(match self {
            Self::Value(_) => "Value",
            Self::OddAtFace => "OddAtFace",
            Self::OddAtCell => "OddAtCell",
            Self::ValueAtFace(_) => "ValueAtFace",
            Self::GradientAtFace(_) => "GradientAtFace",
            Self::Ghost(Ghost { mirror: Wall::MirrorAtFace, .. }) => "ghost_at_face",
            Self::Ghost(_) => "ghost_at_cell",
            _ => return None,
        })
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
