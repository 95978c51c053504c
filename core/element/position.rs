//! Finds where an element says that it lies in space.

use super::{Layout, Role};
use crate::ir::Scalar;

/// Two or three consecutive scalars of an element, all of one float type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub(crate) first_scalar: usize,
    pub(crate) dimensions: usize,
    pub(crate) scalar: Scalar,
}

impl Position {
    /// Which of the element's scalars it is.
    pub(crate) fn scalars(self) -> std::ops::Range<usize> {
        self.first_scalar..self.first_scalar + self.dimensions
    }
}

impl Layout {
    /// Each `#[position]` field that is two or three floats, or an array or a tuple of such, at any
    /// depth. If no field is marked, each `Vec2` or `Vec3` of floats that is the element itself, or a
    /// member of its tuples.
    pub(crate) fn positions(&self) -> Vec<Position> {
        let (mut marked, mut bare) = (Vec::new(), Vec::new());
        self.find_positions(0, true, &mut marked, &mut bare);
        if marked.is_empty() { bare } else { marked }.into_iter().flatten().collect()
    }

    pub(crate) fn has_marked_position(&self) -> bool {
        let mut marked = Vec::new();
        self.find_positions(0, false, &mut marked, &mut Vec::new());
        !marked.is_empty()
    }

    /// The type of each item or field that has numbers of its own.
    fn members(&self) -> Vec<&Self> {
        match self {
            Self::Array(item, len) => vec![item; *len],
            Self::Struct(fields) => fields
                .iter()
                .filter(|field| field.role != Role::Table)
                .map(|field| &field.layout)
                .collect(),
            _ => Vec::new(),
        }
    }

    fn add_marked(&self, mut first_scalar: usize, marked: &mut Vec<Option<Position>>) {
        marked.push(self.as_position(first_scalar));
        for member in self.members().into_iter().filter(|_| self.as_position(0).is_none()) {
            member.add_marked(first_scalar, marked);
            first_scalar += member.planes().len();
        }
    }

    fn find_positions(
        &self,
        mut first_scalar: usize,
        is_bare: bool,
        marked: &mut Vec<Option<Position>>,
        bare: &mut Vec<Option<Position>>,
    ) {
        if let Self::Array(item, len) = self
            && item.has_marked_position()
        {
            let firsts = (first_scalar..).step_by(item.planes().len().max(1)).take(*len);
            firsts.for_each(|first| item.find_positions(first, false, marked, bare));
        }
        let Self::Struct(fields) = self else { return };
        if is_bare && fields.iter().all(|field| field.role == Role::Component) {
            bare.push(self.as_position(first_scalar));
        }
        for field in fields.iter().filter(|field| field.role != Role::Table) {
            if field.role == Role::Position {
                field.layout.add_marked(first_scalar, marked);
            } else {
                let is_bare = is_bare && field.role == Role::Member;
                field.layout.find_positions(first_scalar, is_bare, marked, bare);
            }
            first_scalar += field.layout.planes().len();
        }
    }

    fn as_position(&self, first_scalar: usize) -> Option<Position> {
        let planes = self.planes();
        let (scalar, dimensions) = (planes.first()?.scalar, planes.len());
        let is_point = matches!((scalar, dimensions), (Scalar::F32 | Scalar::F64, 2 | 3))
            && planes.iter().all(|plane| plane.scalar == scalar);
        is_point.then_some(Position { first_scalar, dimensions, scalar })
    }
}

#[cfg(test)]
mod tests {
    use crate::{Element, Vec2, Vec3, Vec4};

    #[derive(Clone, Copy, Element)]
    struct Atom {
        velocity: Vec3,
        #[position]
        at: [f64; 2],
    }

    #[derive(Clone, Copy, Element)]
    struct Unmarked(Vec3);

    #[derive(Clone, Copy, Element)]
    struct Colour {
        x: f32,
        y: f32,
        z: f32,
    }

    fn found<T: Element>() -> Vec<(usize, usize)> {
        T::__layout().positions().iter().map(|at| (at.first_scalar, at.dimensions)).collect()
    }

    #[test]
    fn a_mark_comes_before_a_bare_vector() {
        assert_eq!(found::<Vec3>(), [(0, 3)]);
        assert_eq!(found::<(u8, (Vec2, f32), Vec3<f64>)>(), [(1, 2), (4, 3)]);
        assert_eq!(found::<(Vec3, Atom)>(), [(6, 2)]);
        assert_eq!(found::<(Unmarked, Colour, Vec4, Vec3<i32>, [f32; 3], ())>(), []);
    }
}
