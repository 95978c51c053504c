//! Matches a place against a pattern.

use super::data::{Data, IS_OK, IS_SOME, merge};
use super::place::{Place, Step};
use super::staged::Raw;
use super::state::{Flow, refuse};
use super::term::Term;
use crate::ir::{Constant, Scalar};

/// A pattern as the macros describe it. rustc has checked it against its type.
#[derive(Clone, Copy)]
pub enum Pattern<'a> {
    /// `_`.
    Any,
    /// `name @ pattern`, with the number of the name.
    Bind(usize, Binding, &'a Pattern<'a>),
    /// Some fields of a struct or a tuple.
    Fields(&'a [(&'static str, Pattern<'a>)]),
    /// The first and the last fields of a tuple, around `..`.
    Ends(&'a [Pattern<'a>], &'a [Pattern<'a>]),
    /// The first items of an array or a slice, the middle if there is a `..`, and the last.
    Items(&'a [Pattern<'a>], Option<&'a Pattern<'a>>, &'a [Pattern<'a>]),
    /// `Some(pattern)`.
    Some(&'a Pattern<'a>),
    /// `None`.
    None,
    /// `Ok(pattern)` if true, and else `Err(pattern)`.
    Result(bool, &'a Pattern<'a>),
    /// A literal, a constant or a variant.
    Equal(Literal),
    /// The two ends, and whether the upper one is included.
    Range(Option<Literal>, Option<Literal>, bool),
    /// `a | b`.
    Or(&'a [Pattern<'a>]),
    /// `&pattern`.
    Reference(&'a Pattern<'a>),
}

/// How a name in a pattern is written.
#[derive(Clone, Copy)]
pub enum Binding {
    /// `name`, which borrows if a reference led to it.
    Plain,
    /// `mut name` or `ref name`.
    Copy,
    /// `ref mut name`.
    Mut,
}

/// A constant in a pattern.
#[derive(Clone, Copy)]
pub enum Literal {
    /// An integer or a `bool`.
    Integer(i128),
    /// A float, rounded once to each type.
    Float(f32, f64),
    /// A path to a constant or a variant.
    Named(Raw),
}

impl Literal {
    fn data(self, like: &Data) -> Flow<Data> {
        Ok(match self {
            Self::Integer(value) => like.term()?.int(value).into(),
            Self::Float(single, double) => {
                let scalar = like.term()?.scalar();
                let value = if scalar == Scalar::F32 { single.into() } else { double };
                Term::of(Constant::float(scalar, value)).into()
            }
            Self::Named(raw) => raw.read()?,
        })
    }
}

impl Pattern<'_> {
    /// Whether `place` matches. Fills in `bound`. `borrows` says that a `&mut` led here.
    pub(super) fn test(&self, place: &Place, borrows: bool, bound: &mut [Data]) -> Flow<Term> {
        let inner_borrows = borrows || place.holds_mut();
        let mut all = |parts: &mut dyn Iterator<Item = (Step, &Pattern)>| {
            let mut matches = Term::bool(true);
            for (step, pattern) in parts {
                matches = matches & pattern.test(&place.step(step)?, inner_borrows, bound)?;
            }
            Ok(matches)
        };
        let is_some = || place.step(Step::Field(IS_SOME))?.read()?.term();
        match *self {
            Self::Any => Ok(Term::bool(true)),
            Self::Bind(number, binding, pattern) => {
                bound[number] = match (binding, borrows) {
                    (Binding::Mut, _) | (Binding::Plain, true) => place.borrowed()?,
                    _ => place.read()?,
                };
                pattern.test(place, borrows, bound)
            }
            Self::Fields(fields) => {
                field_names(place)?;
                all(&mut fields.iter().map(|(name, pattern)| (Step::Field(name), pattern)))
            }
            Self::Ends(first, last) => {
                let mut names = field_names(place)?;
                names.sort_by_key(|name| (name.len(), *name));
                let steps = || names.iter().map(|name| Step::Field(name));
                all(&mut steps().zip(first).chain(steps().rev().zip(last.iter().rev())))
            }
            Self::Items(first, middle, last) => {
                let (len, least) = (place.len()?, Term::index(first.len() + last.len()));
                let fits = if middle.is_some() { least.le(len) } else { least.equals(len) };
                if fits.is(false) {
                    return Ok(fits);
                }
                let from_start = (0..).map(|k| Step::Index(Term::index(k))).zip(first);
                let from_end =
                    (1..).map(|k| Step::Index(len - Term::index(k))).zip(last.iter().rev());
                let between = Step::Range(Term::index(first.len()), len - least);
                let middle = middle.map(|pattern| (between, pattern));
                Ok(fits & all(&mut from_start.chain(from_end).chain(middle))?)
            }
            Self::Some(content) => match is_some()? {
                never if never.is(false) => Ok(never),
                is_some => Ok(is_some & all(&mut [(Step::Field("0"), content)].into_iter())?),
            },
            Self::None => Ok(!is_some()?),
            Self::Result(wants_ok, content) => {
                let is_ok = place.step(Step::Field(IS_OK))?.read()?.term()?;
                let fits = all(&mut [(Step::Field("0"), content)].into_iter())?;
                Ok(fits & if wants_ok { is_ok } else { !is_ok })
            }
            Self::Equal(literal) => {
                let data = place.read()?;
                same(&data, &literal.data(&data)?)
            }
            Self::Range(low, high, is_closed) => {
                let data = place.read()?;
                let end = |end: Option<Literal>| end.map(|end| end.data(&data)?.term()).transpose();
                Ok(within(data.term()?, end(low)?, end(high)?, is_closed))
            }
            Self::Or(cases) => cases.iter().try_rfold(Term::bool(false), |later, case| {
                let mut own = vec![Data::Unset; bound.len()];
                let matches = case.test(place, borrows, &mut own)?;
                for (bound, own) in bound.iter_mut().zip(&own) {
                    if !matches!(own, Data::Unset) {
                        *bound = merge(matches, own, bound)?;
                    }
                }
                Ok(matches | later)
            }),
            Self::Reference(pattern) => pattern.test(&place.dereferenced()?, false, bound),
        }
    }
}

/// Whether `x` is in a range.
pub(super) fn within(x: Term, low: Option<Term>, high: Option<Term>, is_closed: bool) -> Term {
    let above = low.map(|low| low.le(x));
    let below = high.map(|high| if is_closed { x.le(high) } else { x.lt(high) });
    above.into_iter().chain(below).fold(Term::bool(true), |all, holds| all & holds)
}

fn field_names(place: &Place) -> Flow<Vec<&'static str>> {
    match place.read()?.peeled()? {
        Data::Unset => Ok(Vec::new()),
        ref data @ Data::Record(ref fields) if data.find(IS_SOME).is_none() => {
            Ok(fields.iter().map(|field| field.0).collect())
        }
        _ => refuse("in a kernel, match a variant by its plain path, or as `Some(..)`"),
    }
}

/// Structural equality, which is how Rust matches a constant.
fn same(data: &Data, constant: &Data) -> Flow<Term> {
    let mut parts = Vec::new();
    match constant {
        Data::Scalar(term) => return Ok(data.term()?.equals(*term)),
        Data::Record(fields) => {
            let is_none = constant.find(IS_SOME).is_some() && constant.as_option()?.0.is(false);
            for (name, part) in fields.iter().filter(|field| !is_none || field.0 == IS_SOME) {
                parts.push((data.field(name)?, part.clone()));
            }
        }
        _ => {
            let len = constant.len()?;
            parts.push((data.len()?.into(), len.into()));
            for k in (0..len.known().unwrap_or(0) as usize).map(Term::index) {
                parts.push((data.item(k)?, constant.item(k)?));
            }
        }
    }
    parts.iter().try_fold(Term::bool(true), |all, (data, constant)| {
        Ok(if all.is(false) { all } else { all & same(data, constant)? })
    })
}
