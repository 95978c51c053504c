//! Places: a variable or a value, and the fields and indices that lead into it.
//!
//! Nothing here checks bounds. An index out of range gives some item, or writes none.

use std::rc::Rc;

use super::data::{Data, merge};
use super::long::{self, SHORT};
use super::loops::UNROLLED;
use super::state::{Flow, refuse};
use super::term::Term;
use super::variable::Var;

#[derive(Clone)]
pub(super) enum Place {
    Path(Root, Vec<Step>),
    /// The first if the term holds, and else the second.
    Either(Term, Rc<Place>, Rc<Place>),
}

#[derive(Clone)]
pub(super) enum Root {
    /// A temporary, or a variable that never changes.
    Value(Data),
    /// What a user's `Index` returned. It is a copy, so a write to it would be lost.
    Lent(Data),
    Variable(Var),
}

#[derive(Clone, Copy)]
pub(super) enum Step {
    Field(&'static str),
    Index(Term),
    /// A start and a length. It is always the last step.
    Range(Term, Term),
}

impl From<Data> for Place {
    fn from(data: Data) -> Self {
        Self::Path(Root::Value(data), Vec::new())
    }
}

impl From<Var> for Place {
    fn from(variable: Var) -> Self {
        Self::Path(Root::Variable(variable), Vec::new())
    }
}

impl Root {
    fn data(&self) -> Data {
        match self {
            Self::Value(data) | Self::Lent(data) => data.clone(),
            Self::Variable(variable) => variable.get(),
        }
    }
}

impl Place {
    pub(super) fn either(condition: Term, a: &Self, b: &Self) -> Self {
        match condition.known() {
            Some(0) => b.clone(),
            Some(_) => a.clone(),
            None => (a.zip(b, &mut |a, b| condition.select(a, b)))
                .unwrap_or_else(|| Self::Either(condition, Rc::new(a.clone()), Rc::new(b.clone()))),
        }
    }

    /// Combines the indices of two places, if they differ in nothing else.
    pub(super) fn zip(
        &self,
        other: &Self,
        join: &mut dyn FnMut(Term, Term) -> Term,
    ) -> Option<Self> {
        match (self, other) {
            (Self::Either(c, a, b), Self::Either(d, x, y)) => {
                Some(Self::Either(join(*c, *d), Rc::new(a.zip(x, join)?), Rc::new(b.zip(y, join)?)))
            }
            (
                Self::Path(root @ Root::Variable(a), steps),
                Self::Path(Root::Variable(b), others),
            ) if a == b && steps.len() == others.len() => {
                let steps = steps.iter().zip(others).map(|pair| match pair {
                    (Step::Field(a), Step::Field(b)) if a == b => Some(Step::Field(a)),
                    (&Step::Index(a), &Step::Index(b)) => Some(Step::Index(join(a, b))),
                    (&Step::Range(a, m), &Step::Range(b, n)) => {
                        Some(Step::Range(join(a, b), join(m, n)))
                    }
                    _ => None,
                });
                Some(Self::Path(root.clone(), steps.collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    /// Changes each path that this place may be.
    fn each_path(&self, change: &dyn Fn(&Root, &[Step]) -> Flow<Self>) -> Flow<Self> {
        match self {
            Self::Path(root, steps) => change(root, steps),
            Self::Either(condition, a, b) => Ok(Self::Either(
                *condition,
                Rc::new(a.each_path(change)?),
                Rc::new(b.each_path(change)?),
            )),
        }
    }

    /// A part of what this place holds or refers to.
    pub(super) fn step(&self, step: Step) -> Flow<Self> {
        self.peeled()?.each_path(&|root, steps| {
            let (before, step) = match (steps.split_last(), step) {
                (Some((&Step::Range(start, _), before)), Step::Index(k)) => {
                    (before, Step::Index(start + k))
                }
                (Some((&Step::Range(start, _), before)), Step::Range(k, len)) => {
                    (before, Step::Range(start + k, len))
                }
                _ => (steps, step),
            };
            Ok(Self::Path(root.clone(), [before, &[step]].concat()))
        })
    }

    /// Some value of the shape that this place holds, found without recording anything.
    fn sample(&self) -> Option<Data> {
        match self {
            Self::Either(_, place, _) => place.sample(),
            Self::Path(root, steps) => {
                steps.iter().try_fold(root.data(), |data, step| match (&data, step) {
                    (_, Step::Field(name)) => data.find(name).cloned(),
                    (Data::Array(items), Step::Index(_)) => items.first().cloned(),
                    (Data::Long(long), Step::Index(_)) => Some(long.columns.clone()),
                    _ => None,
                })
            }
        }
    }

    /// Whether this holds a `&mut`.
    pub(super) fn holds_mut(&self) -> bool {
        matches!(self.sample(), Some(Data::Mut(_)))
    }

    /// `*self`, where this holds a reference.
    pub(super) fn dereferenced(&self) -> Flow<Self> {
        if !self.holds_mut() {
            return Ok(self.clone());
        }
        Ok(match self.read()? {
            Data::Mut(target) => (*target).clone(),
            shared => shared.into(),
        })
    }

    /// What this refers to, through every reference.
    pub(super) fn peeled(&self) -> Flow<Self> {
        if self.holds_mut() { self.dereferenced()?.peeled() } else { Ok(self.clone()) }
    }

    /// `&mut self`. A temporary moves into a variable.
    pub(super) fn borrowed(&self) -> Flow<Data> {
        Ok(Data::Mut(Rc::new(self.writable()?)))
    }

    /// This place, or a variable with its value if it is a temporary.
    pub(super) fn writable(&self) -> Flow<Self> {
        self.each_path(&|root, steps| {
            let variable = match root {
                Root::Variable(variable) => *variable,
                Root::Value(data) => Var::new(data.clone(), ""),
                Root::Lent(_) => refuse(
                    "a kernel cannot tell that this index is written to; \
                     borrow it first, as in `(&mut grid[i]).update()`",
                )?,
            };
            Ok(Self::Path(Root::Variable(variable), steps.to_vec()))
        })
    }

    /// The number of items of the array or slice that this holds or refers to.
    pub(super) fn len(&self) -> Flow<Term> {
        let place = self.peeled()?;
        match (&place, place.sample()) {
            (Self::Either(condition, a, b), _) => Ok(condition.select(a.len()?, b.len()?)),
            (Self::Path(_, steps), _) if let Some(&Step::Range(_, len)) = steps.last() => Ok(len),
            (_, Some(array @ (Data::Array(_) | Data::Long(_)))) => array.len(),
            _ => place.read()?.len(),
        }
    }

    pub(super) fn read(&self) -> Flow<Data> {
        match self {
            Self::Path(root, steps) => project(&root.data(), steps, None),
            Self::Either(condition, a, b) => merge(*condition, &a.read()?, &b.read()?),
        }
    }

    pub(super) fn write(&self, value: &Data) -> Flow {
        self.writable()?.write_if(Term::bool(true), &storable(value))
    }

    fn write_if(&self, when: Term, value: &Data) -> Flow {
        match self {
            Self::Either(condition, a, b) => {
                a.write_if(when & *condition, value)?;
                b.write_if(when & !*condition, value)
            }
            Self::Path(Root::Variable(variable), steps) => variable
                .update(|data| Write { variable: *variable, value }.apply(data, steps, None, when)),
            Self::Path(..) => Ok(()),
        }
    }
}

/// The form in which a variable holds `value`. No loop over a longer array is unrolled.
pub(super) fn storable(value: &Data) -> Data {
    long::lengthened(value, UNROLLED)
}

impl Data {
    /// An item of an array or a slice.
    pub(super) fn item(&self, index: Term) -> Flow<Self> {
        project(self, &[Step::Index(index)], None)
    }
}

/// The part of `data` that `steps` lead to. With an `offset`, `data` is columns of a long array.
fn project(data: &Data, steps: &[Step], offset: Option<Term>) -> Flow<Data> {
    let whole = || offset.map_or_else(|| data.clone(), |offset| long::gather(data, offset));
    let Some((&step, rest)) = steps.split_first() else { return Ok(whole()) };
    match (data, step) {
        (Data::Unset, _) => Ok(Data::Unset),
        (Data::Mut(place), _) => project(&place.read()?, steps, None),
        (_, Step::Field(name)) => project(&data.field(name)?, rest, offset),
        (_, Step::Range(start, len)) => Ok(whole().slice(start, len)),
        (Data::Array(items), Step::Index(index)) => {
            let Some((last, others)) = items.split_last() else { return Ok(Data::Unset) };
            if let Some(known) = index.known() {
                return project(items.get(known as usize).unwrap_or(last), rest, offset);
            }
            if items.len() > SHORT
                && let Some(long) = long::from_items(items)
            {
                return project(&long, steps, offset);
            }
            others.iter().enumerate().try_rfold(project(last, rest, offset)?, |later, (k, item)| {
                merge(index.equals(Term::index(k)), &project(item, rest, offset)?, &later)
            })
        }
        (Data::Long(long), Step::Index(index)) => {
            project(&long.columns, rest, Some(long.offset(offset, index)))
        }
        (Data::Slice(slice), Step::Index(index)) => {
            project(&slice.source, &[&[Step::Index(slice.start + index)], rest].concat(), None)
        }
        (Data::Table(buffer, layout), Step::Index(index)) => {
            project(&Data::load(*buffer, layout, index), rest, None)
        }
        (Data::Either(condition, a, b), _) => {
            merge(*condition, &project(a, steps, None)?, &project(b, steps, None)?)
        }
        _ => data.unexpected("an array or a slice"),
    }
}

/// An assignment to some part of a variable.
struct Write<'a> {
    variable: Var,
    value: &'a Data,
}

impl Write<'_> {
    fn apply(&self, data: &mut Data, steps: &[Step], offset: Option<Term>, when: Term) -> Flow {
        let Some((&step, rest)) = steps.split_first() else {
            return match offset {
                Some(at) => long::scatter(data, at, self.value, when & self.variable.guard()),
                None => merge(when, self.value, data).map(|new| *data = long::renewed(&new)),
            };
        };
        if let (Data::Array(items), Step::Index(index)) = (&*data, step)
            && items.len() > SHORT
            && index.known().is_none()
            && let Some(long) = long::from_items(items)
        {
            *data = long;
        }
        match (data, step) {
            (Data::Record(fields), Step::Field(name))
                if let Some(k) = fields.iter().position(|field| field.0 == name) =>
            {
                self.apply(&mut Rc::make_mut(fields)[k].1, rest, offset, when)
            }
            (Data::Array(items), Step::Index(index)) => {
                let known = index.known();
                (Rc::make_mut(items).iter_mut().enumerate())
                    .filter(|(k, _)| known.is_none_or(|known| known == *k as i128))
                    .try_for_each(|(k, item)| {
                        self.apply(item, rest, offset, when & index.equals(Term::index(k)))
                    })
            }
            (Data::Long(long), Step::Index(index)) => {
                let at = long.offset(offset, index);
                self.apply(&mut Rc::make_mut(long).columns, rest, Some(at), when)
            }
            (other, _) => other.unexpected("a field or an item of a variable"),
        }
    }
}
