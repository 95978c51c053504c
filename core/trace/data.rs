//! The values of a kernel while it is traced: trees whose leaves are terms.
//!
//! A shared reference is the data that it refers to. The plain function passed the borrow checker,
//! so that data cannot change while the reference lives.

use std::rc::Rc;

use super::long::{self, Long};
use super::place::Place;
use super::state::{Flow, refuse};
use super::stream::Stream;
use super::term::{Term, build};
use crate::element::Layout;
use crate::ir::{Buffer, Scalar};

/// The field of an `Option` that says whether field `0` means anything. No Rust field has this name.
pub(super) const IS_SOME: &str = "is some";

/// The field of a `Result` that says which variant holds field `0`.
pub(super) const IS_OK: &str = "is ok";

/// The body of a closure. It takes the place of the closure itself, and the arguments.
pub(super) type ClosureBody = Rc<dyn Fn(Place, Vec<Data>) -> Flow<Data>>;

#[derive(Clone)]
pub(super) enum Data {
    /// Nothing yet: a variable before its first assignment, or the content of some `None`s.
    Unset,
    /// An iterator that has been advanced by an unknown amount.
    Spent,
    /// A number, a `bool` or a fieldless enum.
    Scalar(Term),
    /// A struct, a tuple, an `Option`, a `Result`, a range or a closure. The fields are in any order.
    Record(Rc<Vec<(&'static str, Data)>>),
    Array(Rc<Vec<Data>>),
    Long(Rc<Long>),
    Slice(Rc<Slice>),
    /// An array in device memory. It is only ever the source of a slice.
    Table(Buffer, Rc<Layout>),
    /// A window of a stencil, by its position among the parameters.
    Window(usize),
    /// One of two windows, or of two sources of a slice.
    Either(Term, Rc<Data>, Rc<Data>),
    /// A `&mut`.
    Mut(Rc<Place>),
    ClosureBody(ClosureBody),
    Stream(Rc<Stream>),
    /// A string, which can only be the message of a panic.
    Text(Rc<str>),
}

/// Some of the items of an array or a table.
pub(super) struct Slice {
    pub(super) source: Data,
    pub(super) start: Term,
    pub(super) len: Term,
}

impl From<Term> for Data {
    fn from(term: Term) -> Self {
        Self::Scalar(term)
    }
}

impl Data {
    pub(super) fn unit() -> Self {
        Self::record([])
    }

    pub(super) fn record(fields: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self::Record(Rc::new(fields.into_iter().collect()))
    }

    pub(super) fn pair(first: impl Into<Self>, second: impl Into<Self>) -> Self {
        Self::record([("0", first.into()), ("1", second.into())])
    }

    pub(super) fn array(items: impl IntoIterator<Item = Self>) -> Self {
        Self::Array(Rc::new(items.into_iter().collect()))
    }

    pub(super) fn option(is_some: Term, content: impl Into<Self>) -> Self {
        Self::record([(IS_SOME, is_some.into()), ("0", content.into())])
    }

    pub(super) fn some(content: impl Into<Self>) -> Self {
        Self::option(Term::bool(true), content)
    }

    pub(super) fn none() -> Self {
        Self::option(Term::bool(false), Self::Unset)
    }

    /// `len` items of an array or a slice, from `start` on.
    pub(super) fn slice(self, start: Term, len: Term) -> Self {
        Self::Slice(Rc::new(match self {
            Self::Slice(whole) => {
                Slice { source: whole.source.clone(), start: whole.start + start, len }
            }
            source => Slice { source, start, len },
        }))
    }

    /// What this refers to, through every `&mut`.
    pub(super) fn peeled(&self) -> Flow<Self> {
        match self {
            Self::Mut(place) => place.read()?.peeled(),
            _ => Ok(self.clone()),
        }
    }

    pub(super) fn term(&self) -> Flow<Term> {
        match self.peeled()? {
            Self::Scalar(term) => Ok(term),
            other => other.unexpected("a number"),
        }
    }

    /// The field of this name, if this is a record that has one.
    pub(super) fn find(&self, name: &str) -> Option<&Self> {
        let Self::Record(fields) = self else { return None };
        fields.iter().find(|field| field.0 == name).map(|field| &field.1)
    }

    pub(super) fn field(&self, name: &str) -> Flow<Self> {
        let whole = self.peeled()?;
        let missing = || whole.unexpected(&format!("a value with its own field `{name}`"));
        whole.find(name).cloned().map_or_else(missing, Ok)
    }

    /// The two parts of an `Option`.
    pub(super) fn as_option(&self) -> Flow<(Term, Self)> {
        Ok((self.field(IS_SOME)?.term()?, self.field("0")?))
    }

    /// The number of items of an array or a slice.
    pub(super) fn len(&self) -> Flow<Term> {
        match self.peeled()? {
            Self::Array(items) => Ok(Term::index(items.len())),
            Self::Long(long) => Ok(Term::index(long.len)),
            Self::Slice(slice) => Ok(slice.len),
            other => other.unexpected("an array, a slice or a range"),
        }
    }

    /// Fails the trace, because this is not what an operation needs.
    pub(super) fn unexpected<T>(&self, needed: &str) -> Flow<T> {
        match self {
            Self::Spent => refuse(
                "a kernel cannot go on with an iterator that was partly consumed; make a new one",
            ),
            Self::Unset => refuse(
                "the shape of this value is not known here; give it a first value before the loop",
            ),
            _ => refuse(format_args!("a kernel needs {needed} here")),
        }
    }

    /// The same shape with other terms.
    pub(super) fn map(&self, change: &mut dyn FnMut(Term) -> Term) -> Self {
        self.zip(self, &mut |term, _| change(term)).unwrap_or(Self::Unset)
    }

    /// Combines two values term by term, if they have one shape.
    pub(super) fn zip(
        &self,
        other: &Self,
        join: &mut dyn FnMut(Term, Term) -> Term,
    ) -> Option<Self> {
        Some(match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => Self::Scalar(join(*a, *b)),
            // A loop must not make its flag a variable, since there is no content to go with it.
            _ if self.is_bare_none() && other.is_bare_none() => self.clone(),
            (Self::Record(a), Self::Record(b)) if a.len() == b.len() => {
                let fields =
                    a.iter().map(|(name, a)| Some((*name, a.zip(other.find(name)?, join)?)));
                Self::Record(Rc::new(fields.collect::<Option<_>>()?))
            }
            (Self::Array(a), Self::Array(b)) if a.len() == b.len() => {
                let items = a.iter().zip(b.iter()).map(|(a, b)| a.zip(b, join));
                Self::Array(Rc::new(items.collect::<Option<_>>()?))
            }
            (Self::Long(a), Self::Long(b)) if a.len == b.len => {
                Self::Long(Rc::new(Long { columns: a.columns.zip(&b.columns, join)?, ..**a }))
            }
            (Self::Long(_), Self::Array(items)) => self.zip(&long::from_items(items)?, join)?,
            (Self::Array(items), Self::Long(_)) => long::from_items(items)?.zip(other, join)?,
            (Self::Slice(a), Self::Slice(b)) => {
                a.source.zip(&b.source, join)?.slice(join(a.start, b.start), join(a.len, b.len))
            }
            (Self::Either(c, a, b), Self::Either(d, x, y)) => {
                Self::Either(join(*c, *d), Rc::new(a.zip(x, join)?), Rc::new(b.zip(y, join)?))
            }
            (Self::Mut(a), Self::Mut(b)) => Self::Mut(Rc::new(a.zip(b, join)?)),
            _ if self.is(other) => self.clone(),
            _ => return None,
        })
    }

    /// Whether this is a `None` whose content has no shape.
    fn is_bare_none(&self) -> bool {
        matches!(self.find("0"), Some(Self::Unset))
            && matches!(self.find(IS_SOME), Some(Self::Scalar(flag)) if flag.is(false))
    }

    /// Whether the two are plainly one value. It takes constant time.
    pub(super) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unset, Self::Unset) | (Self::Spent, Self::Spent) => true,
            (Self::Scalar(a), Self::Scalar(b)) => a == b,
            (Self::Record(a), Self::Record(b)) => Rc::ptr_eq(a, b),
            (Self::Array(a), Self::Array(b)) => Rc::ptr_eq(a, b),
            (Self::Long(a), Self::Long(b)) => Rc::ptr_eq(a, b),
            (Self::Table(a, _), Self::Table(b, _)) => a == b,
            (Self::Window(a), Self::Window(b)) => a == b,
            (Self::Either(c, a, b), Self::Either(d, x, y)) => {
                c == d && Rc::ptr_eq(a, x) && Rc::ptr_eq(b, y)
            }
            (Self::ClosureBody(a), Self::ClosureBody(b)) => Rc::ptr_eq(a, b),
            (Self::Stream(a), Self::Stream(b)) => Rc::ptr_eq(a, b),
            (Self::Text(a), Self::Text(b)) => a == b,
            _ => false,
        }
    }

    /// Whether [`Self::map`] reaches every term that this depends on.
    pub(super) fn is_transparent(&self) -> bool {
        match self {
            Self::ClosureBody(_) | Self::Stream(_) => false,
            Self::Record(fields) => fields.iter().all(|field| field.1.is_transparent()),
            Self::Array(items) => items.iter().all(Self::is_transparent),
            Self::Slice(slice) => slice.source.is_transparent(),
            Self::Either(_, a, b) => a.is_transparent() && b.is_transparent(),
            _ => true,
        }
    }

    /// An element, from a term for each of its scalars in order.
    pub(super) fn assemble(layout: &Layout, next: &mut dyn FnMut(Scalar) -> Term) -> Self {
        match layout {
            Layout::Scalar(scalar) | Layout::Enum(scalar) => next(*scalar).into(),
            Layout::Struct(fields) => Self::record(
                fields.iter().map(|field| (field.name, Self::assemble(&field.layout, next))),
            ),
            Layout::Array(item, len) => Self::array((0..*len).map(|_| Self::assemble(item, next))),
            Layout::Option(content) => {
                Self::option(next(Scalar::Bool), Self::assemble(content, next))
            }
        }
    }

    /// An element of all zero bits.
    pub(super) fn blank(layout: &Layout) -> Self {
        Self::assemble(layout, &mut |scalar| Term::integer(scalar, 0))
    }

    /// An item of a table.
    pub(super) fn load(buffer: Buffer, layout: &Layout, item: Term) -> Self {
        let mut offset = 0;
        Self::assemble(layout, &mut |scalar| {
            let column = Term::index(offset);
            offset += scalar.bytes();
            build(|builder| builder.load(scalar, buffer, column.0, item.0))
        })
    }

    /// Appends the scalars of an element, in order.
    pub(super) fn flatten(&self, layout: &Layout, terms: &mut Vec<Term>) -> Flow {
        match (self, layout) {
            (Self::Unset, _) => Self::blank(layout).flatten(layout, terms),
            (_, Layout::Scalar(_) | Layout::Enum(_)) => self.term().map(|term| terms.push(term)),
            (_, Layout::Struct(fields)) => fields
                .iter()
                .try_for_each(|field| self.field(field.name)?.flatten(&field.layout, terms)),
            (_, Layout::Array(item, len)) => {
                (0..*len).try_for_each(|k| self.item(Term::index(k))?.flatten(item, terms))
            }
            (_, Layout::Option(layout)) => {
                let (is_some, content) = self.as_option()?;
                terms.push(is_some);
                content.flatten(layout, terms)
            }
        }
    }
}

/// `if condition { a } else { b }`.
pub(super) fn merge(condition: Term, a: &Data, b: &Data) -> Flow<Data> {
    if condition.is(true) || a.is(b) {
        return Ok(a.clone());
    }
    if condition.is(false) {
        return Ok(b.clone());
    }
    let is_none = |data: &Data| matches!(data.find(IS_SOME), Some(Data::Scalar(t)) if t.is(false));
    Ok(match (a, b) {
        (Data::Unset, known) | (known, Data::Unset) => known.clone(),
        (Data::Spent, _) | (_, Data::Spent) => Data::Spent,
        _ if is_none(a) || is_none(b) => {
            let ((a_is_some, x), (b_is_some, y)) = (a.as_option()?, b.as_option()?);
            let content = if is_none(a) && !matches!(y, Data::Unset) { y } else { x };
            Data::option(condition.select(a_is_some, b_is_some), content)
        }
        (Data::Record(fields), Data::Record(_)) => {
            let merged =
                fields.iter().map(|(name, a)| Ok((*name, merge(condition, a, &b.field(name)?)?)));
            Data::Record(Rc::new(merged.collect::<Flow<_>>()?))
        }
        (Data::Array(a), Data::Array(b)) if a.len() == b.len() => {
            let merged = a.iter().zip(b.iter()).map(|(a, b)| merge(condition, a, b));
            Data::Array(Rc::new(merged.collect::<Flow<_>>()?))
        }
        (Data::Slice(a), Data::Slice(b)) => {
            let source = if a.source.is(&b.source) {
                a.source.clone()
            } else {
                Data::Either(condition, Rc::new(a.source.clone()), Rc::new(b.source.clone()))
            };
            source.slice(condition.select(a.start, b.start), condition.select(a.len, b.len))
        }
        (Data::Window(_) | Data::Either(..), Data::Window(_) | Data::Either(..)) => {
            Data::Either(condition, Rc::new(a.clone()), Rc::new(b.clone()))
        }
        (Data::Mut(a), Data::Mut(b)) => Data::Mut(Rc::new(Place::either(condition, a, b))),
        // The type is a shared reference, which one side reaches through a `&mut`.
        (Data::Mut(_), _) | (_, Data::Mut(_)) => merge(condition, &a.peeled()?, &b.peeled()?)?,
        _ => match a.zip(b, &mut |a, b| condition.select(a, b)) {
            Some(merged) => long::renewed(&merged),
            None => refuse(
                "a kernel cannot choose between closures or iterators at run time; \
                 use each inside its own branch",
            )?,
        },
    })
}
