//! What lies past each side of a grid.

/// A `Boundary` without its value or thickness, which never recompile a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Wall {
    /// On both sides of an axis, or on neither.
    Periodic,
    Clamp,
    MirrorAtFace,
    MirrorAtCell,
    Value,
    /// Only a cell that keeps its value, or a reflection on a thin grid, reads past it. That clamps.
    Fixed,
}

impl Wall {
    pub(super) fn is_mirror(self) -> bool {
        matches!(self, Self::MirrorAtFace | Self::MirrorAtCell)
    }

    /// What it is to an array that has no value past it.
    pub(super) fn without_value(self) -> Self {
        if self == Self::Value { Self::Clamp } else { self }
    }
}

/// The low and the high wall of each axis.
pub(super) type Walls = [[Wall; 2]; 3];

/// What a coordinate stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Image {
    Cell(i64),
    /// The value of the wall on this side. Where several axes give one, the first axis wins.
    Value(usize),
}

/// What the coordinate `at` stands for on an axis of `extent` cells, at least one. A reflection
/// that lands past the other wall meets that wall's rule in turn.
pub(super) fn image(walls: [Wall; 2], extent: i64, mut at: i64) -> Image {
    if walls.into_iter().all(Wall::is_mirror) {
        let shared = walls.iter().filter(|&&wall| wall == Wall::MirrorAtCell).count();
        at = at.rem_euclid((2 * extent - shared as i64).max(1));
    }
    while !(0..extent).contains(&at) {
        let (side, edge, outward) = if at < 0 { (0, 0, -1) } else { (1, extent - 1, 1) };
        at = match walls[side] {
            Wall::Periodic => at.rem_euclid(extent),
            Wall::MirrorAtFace => (2 * edge + outward).saturating_sub(at),
            Wall::MirrorAtCell if extent > 1 => (2 * edge).saturating_sub(at),
            Wall::Value => return Image::Value(side),
            Wall::Clamp | Wall::Fixed | Wall::MirrorAtCell => edge,
        };
    }
    Image::Cell(at)
}
