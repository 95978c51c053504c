//! Finds where an element says that it lies in space, and how far it reaches.

use super::{Field, Layout, Role};
use crate::ir::Scalar;

/// Up to three consecutive scalars of an element, all of one float type.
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

/// Where a part of an element stands.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    /// In nothing but tuples, of an element that has no mark.
    Bare,
    /// The same, where it has no vector either.
    BareArray,
    /// In a `#[position]` field.
    Marked,
    Plain,
}

impl Layout {
    /// Each `#[position]` field that is two or three floats or a `[T; 1]`, or an array or a tuple of
    /// such, at any depth but in an `Option`. If no field is marked, each `Vec2` or `Vec3` of floats that
    /// is the element itself, or a member of its tuples. If there is none, each such `[T; 1..=3]`.
    pub(crate) fn positions(&self) -> Vec<Position> {
        let mut each = [Context::Bare, Context::BareArray].into_iter().map(|context| {
            let mut found = Vec::new();
            self.find_positions(0, context, false, &mut found);
            found.into_iter().flatten().collect::<Vec<_>>()
        });
        each.find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// The scalar of each `#[radius]` field, in structs and tuples. One that is no float gives `None`.
    pub(crate) fn marked_radii(&self) -> Vec<Option<usize>> {
        let Self::Struct(fields) = self else { return Vec::new() };
        let (mut found, mut first) = (Vec::new(), 0);
        for Field { layout, role, .. } in fields.iter().filter(|field| field.role != Role::Table) {
            let is_float = matches!(layout, Self::Scalar(scalar) if scalar.is_float());
            let own = if *role == Role::Radius {
                vec![is_float.then_some(0)]
            } else {
                layout.marked_radii()
            };
            found.extend(own.into_iter().map(|own| Some(first + own?)));
            first += layout.columns().len();
        }
        found
    }

    /// All that is marked, in an `Option` too. What cannot be a position gives `None`.
    pub(crate) fn marked_positions(&self) -> Vec<Option<Position>> {
        let mut found = Vec::new();
        self.find_positions(0, Context::Plain, true, &mut found);
        found
    }

    pub(crate) fn has_marked_position(&self) -> bool {
        match self {
            Self::Array(item, _) => item.has_marked_position(),
            Self::Struct(fields) => fields.iter().any(|field| {
                field.role == Role::Position
                    || field.role != Role::Table && field.layout.has_marked_position()
            }),
            _ => false,
        }
    }

    fn find_positions(
        &self,
        mut first_scalar: usize,
        mut context: Context,
        opens_options: bool,
        found: &mut Vec<Option<Position>>,
    ) {
        // The marks inside a marked field say which of its vectors are meant.
        if self.has_marked_position() {
            context = Context::Plain;
        }
        let is_tuple = |fields: &[Field]| {
            fields.iter().all(|field| matches!(field.role, Role::Member | Role::Table))
        };
        match (self, context, self.as_position(first_scalar)) {
            (_, Context::Marked, whole @ Some(_)) => found.push(whole),
            (_, Context::Bare, whole) if self.is_vector() => found.push(whole),
            (Self::Array(..), Context::BareArray, whole) => found.push(whole),
            (Self::Option(content), Context::Plain | Context::Marked, _) if opens_options => {
                content.find_positions(first_scalar + 1, context, opens_options, found)
            }
            (Self::Array(item, len), Context::Plain | Context::Marked, _)
                if !matches!(**item, Self::Scalar(_)) =>
            {
                let firsts = (first_scalar..).step_by(item.width().max(1)).take(*len);
                firsts.for_each(|first| item.find_positions(first, context, opens_options, found));
            }
            (Self::Struct(fields), ..) if context != Context::Marked || is_tuple(fields) => {
                for field in fields.iter().filter(|field| field.role != Role::Table) {
                    let context = match field.role {
                        Role::Position => Context::Marked,
                        Role::Member => context,
                        _ => Context::Plain,
                    };
                    field.layout.find_positions(first_scalar, context, opens_options, found);
                    first_scalar += field.layout.width();
                }
            }
            (_, Context::Marked, None) => found.push(None),
            _ => {}
        }
    }

    fn as_position(&self, first_scalar: usize) -> Option<Position> {
        let columns = self.columns();
        let (scalar, dimensions) = (columns.first()?.scalar, columns.len());
        let fewest = if matches!(self, Self::Array(..)) { 1 } else { 2 };
        let is_point = scalar.is_float()
            && (fewest..=3).contains(&dimensions)
            && columns.iter().all(|column| column.scalar == scalar);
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
        assert_eq!(found::<(Unmarked, Colour, Vec4, Vec3<i32>, [f32; 4], ())>(), []);
    }

    #[test]
    fn a_bare_array_is_a_position_where_there_is_no_vector() {
        assert_eq!(found::<(f32, [f32; 1])>(), [(1, 1)]);
        assert_eq!(found::<([f32; 3], Vec2)>(), [(3, 2)]);
    }
}
