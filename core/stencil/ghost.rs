//! Walls whose ghost cell is a function of the mirrored cell.

use super::boundary::Boundary;
use super::wall::Wall;
use crate::element::{Layout, scalars};
use crate::trace::Kernel;
use crate::{Element, Error, ErrorKind, Function, Result};

/// The most scalars in the second argument of a user's function. A `Boundary` is `Copy`, so it holds them inline.
const WIDEST: usize = 12;

/// A user's function, with its second argument and the mirror that gives its first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ghost {
    function: Kernel,
    pub(super) mirror: Wall,
    scalars: [u64; WIDEST],
}

/// How a ghost cell follows from the mirrored one, without the numbers, which never recompile a kernel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Rule {
    /// `-mirrored`.
    Odd,
    /// `2 * value - mirrored`.
    Value,
    /// `mirrored + gradient * distance`.
    Gradient,
    /// `function(mirrored, argument)`.
    Function(Kernel),
}

impl<T: Element> Boundary<T> {
    /// Each ghost cell is `function(mirrored, argument)`, where `mirrored` is the cell that
    /// [`MirrorAtFace`](Self::MirrorAtFace) gives. The argument is any element of up to 12 numbers,
    /// and a new one never recompiles the kernel.
    ///
    /// ```
    /// use tilefuse::prelude::*;
    ///
    /// /// Nothing flows through a slip wall, and the flow along it is free.
    /// #[device]
    /// fn slip(velocity: Vec2, normal: Vec2) -> Vec2 {
    ///     velocity - normal * (2.0 * velocity.dot(normal))
    /// }
    ///
    /// #[stencil]
    /// fn at_left_face(v: Window<Vec2, 1>) -> Vec2 {
    ///     (v[[-1]] + v[[0]]) * 0.5
    /// }
    ///
    /// let v = Device::best()?.upload(&[Vec2::new(3.0, 4.0)])?;
    /// let wall = Boundary::ghost_at_face(slip::function(), Vec2::X);
    /// assert_eq!(at_left_face::over(&v).boundary(wall).apply()?.item()?, Vec2::new(0.0, 4.0));
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn ghost_at_face<A: Element>(function: Function<(T, A), T>, argument: A) -> Self {
        Self::Ghost(Ghost::new(function.kernel(), Wall::MirrorAtFace, &scalars(&argument)))
    }

    /// The same for the cell that [`MirrorAtCell`](Self::MirrorAtCell) gives.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[device]
    /// fn damped(mirrored: f32, factor: f32) -> f32 {
    ///     mirrored * factor
    /// }
    ///
    /// #[stencil]
    /// fn left(u: Window<f32, 1>) -> f32 {
    ///     u[[-1]]
    /// }
    ///
    /// let u = Device::best()?.upload(&[1.0, 8.0])?;
    /// let wall = Boundary::ghost_at_cell(damped::function(), 0.5);
    /// assert_eq!(left::over(&u).boundary(wall).apply()?.to_vec()?, [4.0, 1.0]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn ghost_at_cell<A: Element>(function: Function<(T, A), T>, argument: A) -> Self {
        Self::Ghost(Ghost::new(function.kernel(), Wall::MirrorAtCell, &scalars(&argument)))
    }
}

impl<T> Boundary<T> {
    /// `None` for a wall whose ghost cells are mere copies.
    pub(super) fn rule(&self) -> Option<Rule> {
        match self {
            Self::OddAtFace | Self::OddAtCell => Some(Rule::Odd),
            Self::ValueAtFace(_) => Some(Rule::Value),
            Self::GradientAtFace(_) => Some(Rule::Gradient),
            Self::Ghost(ghost) => Some(Rule::Function(ghost.function)),
            _ => None,
        }
    }

    /// The plain mirror, in place of a wall with a rule.
    pub(super) fn without_rule(self) -> Self {
        match self.wall() {
            Wall::MirrorAtFace => Self::MirrorAtFace,
            Wall::MirrorAtCell => Self::MirrorAtCell,
            _ => self,
        }
    }
}

impl Boundary<Vec<u64>> {
    /// The scalars of what its rule takes beside the cell. Some that are not of it may follow.
    pub(super) fn argument(&self) -> &[u64] {
        match self {
            Self::ValueAtFace(scalars) | Self::GradientAtFace(scalars) => scalars,
            Self::Ghost(ghost) => &ghost.scalars,
            _ => &[],
        }
    }
}

impl Ghost {
    /// An argument that is too wide is cut short here, and refused by [`Rule::argument`].
    fn new(function: Kernel, mirror: Wall, argument: &[u64]) -> Self {
        let scalars = std::array::from_fn(|k| argument.get(k).copied().unwrap_or(0));
        Self { function, mirror, scalars }
    }
}

impl Rule {
    /// The layout of what it takes beside a cell of this `layout`, for the window called `name`.
    pub(super) fn argument(self, layout: &Layout, name: &str) -> Result<Layout> {
        if let Self::Function(function) = self {
            let argument = function.parameters().swap_remove(1).layout;
            if argument.width() <= WIDEST {
                return Ok(argument);
            }
            let message = format!(
                "the wall's function {function} takes {} numbers beside the cell, but may take at \
                 most {WIDEST}; make the others constants",
                argument.width(),
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if let Some((path, what)) = layout.first_non_number() {
            let message = format!(
                "an odd mirror, `ValueAtFace` and `GradientAtFace` need cells of numbers, but \
                 `{name}{path}` is {what}; say what becomes of it with `Boundary::ghost_at_face`"
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(if self == Self::Odd { Layout::NOTHING } else { layout.clone() })
    }
}
