//! The description of an element's type at run time.

use std::ops::Range;

use crate::ir::Scalar;

/// The structure of an element. Its scalars are ordered depth first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// A number or a `bool`.
    Scalar(Scalar),
    /// A fieldless enum, held as its discriminant.
    Enum(Scalar),
    /// A struct or a tuple, in the order of declaration. A tuple's fields are named `0`, `1`, ...
    Struct(Vec<Field>),
    /// A number of items of one layout.
    Array(Box<Layout>, usize),
    /// A `bool` that is true for `Some`, then the content, which means nothing for `None`.
    Option(Box<Layout>),
}

/// One field of a [`Layout::Struct`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// The name as written, without `r#`.
    pub name: &'static str,
    /// The structure of the field's type.
    pub layout: Layout,
    /// What the field is to the whole.
    pub role: Role,
}

/// What a [`Field`] is to the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// An ordinary field of a struct.
    Plain,
    /// A field marked `#[position]`.
    Position,
    /// A field marked `#[strength]`.
    Strength,
    /// A field marked `#[radius]`.
    Radius,
    /// A component of one of the library's vectors.
    Component,
    /// A member of a tuple.
    Member,
    /// A `&[T]` in a tuple that a kernel takes. It has the layout of `T`, and adds no scalars.
    Table,
}

/// One scalar of an element, and so one SoA column of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Column {
    pub(crate) scalar: Scalar,
    /// The bytes of the scalars before this one, with no padding. See [`Buffer`](crate::ir::Buffer).
    pub(crate) offset: usize,
}

impl Layout {
    /// That of `()`.
    pub(crate) const NOTHING: Self = Self::Struct(Vec::new());

    /// A tuple whose members have these names.
    pub(crate) fn tuple(members: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        let field = |(name, layout)| Field { name, layout, role: Role::Member };
        Self::Struct(members.into_iter().map(field).collect())
    }

    /// That of an array of `len` such items.
    pub(crate) fn repeated(self, len: usize) -> Self {
        Self::Array(Box::new(self), len)
    }

    /// Whether it is one of the library's vectors.
    pub(crate) fn is_vector(&self) -> bool {
        matches!(self, Self::Struct(fields) if fields.iter().any(|one| one.role == Role::Component))
    }

    /// The type of both parts, if it is a complex number.
    pub(crate) fn complex_part(&self) -> Option<Scalar> {
        let Self::Struct(fields) = self else { return None };
        let [re, im] = &fields[..] else { return None };
        let Self::Scalar(part) = re.layout else { return None };
        ([re.name, im.name] == ["re", "im"] && re.layout == im.layout && part.is_float())
            .then_some(part)
    }

    /// Where each scalar lies.
    pub(crate) fn columns(&self) -> Vec<Column> {
        let (mut columns, mut offset) = (Vec::new(), 0);
        self.each_scalar(&mut |scalar| {
            columns.push(Column { scalar, offset });
            offset += scalar.bytes();
        });
        columns
    }

    /// The columns, cut wherever the type of scalar changes.
    pub(crate) fn runs(&self) -> Vec<Vec<Column>> {
        self.columns().chunk_by(|a, b| a.scalar == b.scalar).map(<[_]>::to_vec).collect()
    }

    /// The bytes of all scalars, with no padding.
    pub(crate) fn bytes(&self) -> usize {
        let mut bytes = 0;
        self.each_scalar(&mut |scalar| bytes += scalar.bytes());
        bytes
    }

    /// The number of scalars, counting those of a table's item. It takes no longer for a wide one.
    pub(crate) fn width(&self) -> usize {
        match self {
            Self::Scalar(_) | Self::Enum(_) => 1,
            Self::Struct(fields) => fields.iter().map(|field| field.layout.width()).sum(),
            Self::Array(item, len) => item.width().saturating_mul(*len),
            Self::Option(content) => 1 + content.width(),
        }
    }

    /// The scalars of each `Option`, the first of which is its flag. An outer one comes first.
    pub(crate) fn options(&self) -> Vec<Range<usize>> {
        let (mut options, mut start) = (Vec::new(), 0);
        let parts = match self {
            Self::Scalar(_) | Self::Enum(_) => Vec::new(),
            Self::Struct(fields) => fields.iter().map(|field| &field.layout).collect(),
            Self::Array(item, len) => vec![&**item; *len],
            Self::Option(content) => {
                (options, start) = (vec![0..self.width(); 1], 1);
                vec![&**content]
            }
        };
        for part in parts {
            options
                .extend(part.options().into_iter().map(|own| start + own.start..start + own.end));
            start += part.width();
        }
        options
    }

    /// The path to the first part that is no number, and what that part is.
    pub(crate) fn first_non_number(&self) -> Option<(String, &'static str)> {
        let within = |step: &str, layout: &Self| {
            layout.first_non_number().map(|(path, what)| (format!("{step}{path}"), what))
        };
        match self {
            Self::Scalar(Scalar::Bool) => Some((String::new(), "a `bool`")),
            Self::Scalar(_) => None,
            Self::Enum(_) => Some((String::new(), "an enum")),
            Self::Option(_) => Some((String::new(), "an `Option`")),
            Self::Struct(fields) => {
                fields.iter().find_map(|field| within(&format!(".{}", field.name), &field.layout))
            }
            Self::Array(item, _) => within("[0]", item),
        }
    }

    pub(crate) fn has_floats(&self) -> bool {
        self.columns().iter().any(|column| column.scalar.is_float())
    }

    /// The same columns as plain numbers, which can be added.
    pub(crate) fn as_numbers(&self) -> Self {
        fn numbers(layout: &Layout) -> Layout {
            match layout {
                Layout::Scalar(Scalar::Bool) => Layout::Scalar(Scalar::U8),
                &(Layout::Scalar(scalar) | Layout::Enum(scalar)) => Layout::Scalar(scalar),
                Layout::Struct(fields) => {
                    Layout::tuple(fields.iter().map(|field| (field.name, numbers(&field.layout))))
                }
                Layout::Array(item, len) => numbers(item).repeated(*len),
                Layout::Option(content) => Layout::tuple([
                    ("is_some", Layout::Scalar(Scalar::U8)),
                    ("some", numbers(content)),
                ]),
            }
        }
        numbers(self).with_plain_fields()
    }

    /// The same scalars, with no field that is a position or could be taken for one.
    pub(crate) fn with_plain_fields(self) -> Self {
        let fields = match self {
            Self::Struct(fields) => fields,
            Self::Array(item, len) if matches!(*item, Self::Scalar(_)) && len <= 3 => {
                let layout = Self::Array(item, len);
                return Self::Struct(vec![Field { name: "each", layout, role: Role::Plain }]);
            }
            Self::Array(item, len) => return item.with_plain_fields().repeated(len),
            _ => return self,
        };
        let plain = |field: Field| Field {
            layout: field.layout.with_plain_fields(),
            role: Role::Plain,
            ..field
        };
        Self::Struct(fields.into_iter().map(plain).collect())
    }

    /// A name for each scalar of a variable called `root`, such as `body_position_x`.
    pub(crate) fn scalar_names(&self, root: &str) -> Vec<String> {
        match self {
            Self::Scalar(_) | Self::Enum(_) => vec![root.to_owned()],
            Self::Struct(fields) => fields
                .iter()
                .filter(|field| field.role != Role::Table)
                .flat_map(|field| field.layout.scalar_names(&format!("{root}_{}", field.name)))
                .collect(),
            Self::Array(item, len) => {
                (0..*len).flat_map(|index| item.scalar_names(&format!("{root}_{index}"))).collect()
            }
            Self::Option(content) => {
                [vec![format!("{root}_is_some")], content.scalar_names(root)].concat()
            }
        }
    }

    fn each_scalar(&self, visit: &mut dyn FnMut(Scalar)) {
        match self {
            Self::Scalar(scalar) | Self::Enum(scalar) => visit(*scalar),
            Self::Struct(fields) => fields
                .iter()
                .filter(|field| field.role != Role::Table)
                .for_each(|field| field.layout.each_scalar(visit)),
            Self::Array(item, len) => (0..*len).for_each(|_| item.each_scalar(visit)),
            Self::Option(content) => {
                visit(Scalar::Bool);
                content.each_scalar(visit);
            }
        }
    }
}
