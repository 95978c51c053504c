//! Iterators. Each is either a length and an item for each index, or a loop that pushes its items.

use std::rc::Rc;

use super::data::{Data, IS_SOME};
use super::place::{Place, Step};
use super::state::{Flow, refuse};
use super::term::Term;
use super::variable::Var;
use super::{flow, loops, trap};
use crate::ir::Scalar;

/// The empty fields that mark a range: one that includes its end, and one that does not.
pub(super) const IS_CLOSED: &str = "is closed";
pub(super) const IS_OPEN: &str = "is open";

/// The fields of an iterator that is not a range: its items, and how many `next` has taken.
pub(super) const ITEMS: &str = "all items";
pub(super) const TAKEN: &str = "items taken";

/// Takes the items of a stream, one at a time.
pub(super) type Consumer<'a> = &'a dyn Fn(Data) -> Flow;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

#[derive(Clone)]
pub(super) enum Stream {
    Indexed(Indexed),
    Pushed(Rc<Push>),
}

type Push = dyn Fn(Direction, Consumer) -> Flow;

#[derive(Clone)]
pub(super) struct Indexed {
    /// It saturates, for a range of every 64-bit integer.
    pub(super) len: Term,
    /// The index of the last item, if there is one.
    last: Term,
    /// Whether `len` may have saturated, so that lengths must be worked out from `last`.
    saturates: bool,
    pub(super) item: Rc<dyn Fn(Term) -> Flow<Data>>,
    /// Making an item runs a closure, which Rust also does for the items that it skips.
    pub(super) has_effects: bool,
}

impl Indexed {
    pub(super) fn new(len: Term, item: impl Fn(Term) -> Flow<Data> + 'static) -> Self {
        Self { len, last: len.plus(-1), saturates: false, item: Rc::new(item), has_effects: false }
    }

    /// The length of `0..=last`, or as near as a `u64` gets, if there `is_any` item.
    fn len_through(last: Term, is_any: Term) -> Term {
        is_any.select(last.min(last.int(-2)).plus(1), last.zero())
    }

    /// `len` of the items: the one at `position(k)` for each `k`.
    fn pick(self, len: Term, position: impl Fn(Term) -> Term + 'static) -> Self {
        let has_effects = self.has_effects;
        let item = move |k| (self.item)(trap::derive(k, len, position(k), self.len));
        Self { has_effects, ..Self::new(len, item) }
    }

    fn reversed(self) -> Self {
        let Self { len, last, saturates, .. } = self;
        Self { last, saturates, ..self.pick(len, move |k| last - k) }
    }

    fn range(start: Term, end: Option<Term>, is_closed: bool) -> Self {
        let wide = |count: Term| count.bits().cast(Scalar::U64);
        let Some(end) = end else {
            return Self::new(Term::integer(Scalar::U64, -1), move |k| Ok((start + k).into()));
        };
        if is_closed {
            let last = wide(end - start);
            let (len, saturates) =
                (Self::len_through(last, start.le(end)), end.scalar().bits() == 64);
            return Self { last, saturates, ..Self::new(len, move |k| Ok((start + k).into())) };
        }
        let is_from_zero = start.known() == Some(0) && !start.scalar().is_signed();
        let len = wide(if is_from_zero { end } else { end.max(start) - start });
        Self::new(len, move |k| Ok(trap::derive(k, len, start + k, end).into()))
    }
}

impl From<Indexed> for Stream {
    fn from(indexed: Indexed) -> Self {
        Self::Indexed(indexed)
    }
}

impl From<Stream> for Data {
    fn from(stream: Stream) -> Self {
        Self::record([(ITEMS, Self::Stream(Rc::new(stream))), (TAKEN, Term::index(0).into())])
    }
}

/// The two ends of a range, and whether it includes the second.
pub(super) fn ends(range: &Data) -> Flow<(Option<Term>, Option<Term>, bool)> {
    let end = |name| range.find(name).map(Data::term).transpose();
    Ok((end("start")?, end("end")?, range.find(IS_CLOSED).is_some()))
}

pub(super) fn is_range(data: &Data) -> bool {
    data.find(IS_CLOSED).or(data.find(IS_OPEN)).is_some()
}

impl Stream {
    pub(super) fn pushed(push: impl Fn(Direction, Consumer) -> Flow + 'static) -> Self {
        Self::Pushed(Rc::new(push))
    }

    /// A stream that has state, and so cannot be reversed.
    pub(super) fn forward(push: impl Fn(Consumer) -> Flow + 'static) -> Self {
        Self::pushed(move |direction, consume| match direction {
            Direction::Forward => push(consume),
            Direction::Backward => {
                refuse("a kernel cannot reverse this iterator; call `rev` earlier in the chain")
            }
        })
    }

    /// `into_iter` of what `place` holds. An iterator cannot be used from there again.
    pub(super) fn of(place: &Place) -> Flow<Self> {
        let target = place.peeled()?;
        let data = target.read()?;
        if is_range(&data) || data.find(ITEMS).is_some() {
            target.write(&Data::Spent)?;
            return Self::of_iterator(&data);
        }
        if place.holds_mut() { Self::of_mut(target) } else { Self::of_shared(data) }
    }

    /// The items that a range or another iterator has left.
    pub(super) fn of_iterator(data: &Data) -> Flow<Self> {
        if let Some(Data::Stream(stream)) = data.find(ITEMS) {
            return Ok((**stream).clone().advanced(data.field(TAKEN)?.term()?));
        }
        match ends(data)? {
            (Some(start), end, is_closed) => Ok(Indexed::range(start, end, is_closed).into()),
            _ => data.unexpected("an iterator"),
        }
    }

    /// The items of an array, a slice or an `Option`.
    pub(super) fn of_shared(data: Data) -> Flow<Self> {
        if data.find(IS_SOME).is_some() {
            let (is_some, content) = data.as_option()?;
            return Ok(Self::optional(is_some, content));
        }
        Ok(Indexed::new(data.len()?, move |k| data.item(k)).into())
    }

    /// A `&mut` to each item of an array, a slice or an `Option`.
    pub(super) fn of_mut(place: Place) -> Flow<Self> {
        let place = place.writable()?;
        if let Some(is_some) = place.read()?.find(IS_SOME) {
            return Ok(Self::optional(is_some.term()?, place.step(Step::Field("0"))?.borrowed()?));
        }
        Ok(Indexed::new(place.len()?, move |k| place.step(Step::Index(k))?.borrowed()).into())
    }

    fn optional(is_some: Term, content: Data) -> Self {
        Self::pushed(move |_, consume| flow::when(is_some, || consume(content.clone())))
    }

    pub(super) fn run(&self, direction: Direction, consume: Consumer) -> Flow {
        match (self, direction) {
            (Self::Pushed(push), _) => push(direction, consume),
            (Self::Indexed(_), Direction::Backward) => self.clone().reversed().each(consume),
            (Self::Indexed(items), _) => loops::count(items.len, &|k| consume((items.item)(k)?)),
        }
    }

    pub(super) fn each(&self, consume: Consumer) -> Flow {
        self.run(Direction::Forward, consume)
    }

    /// Gives `consume` each item and the number of those before it.
    pub(super) fn each_numbered(&self, consume: &dyn Fn(Term, Data) -> Flow) -> Flow {
        if let Self::Indexed(items) = self {
            return loops::count(items.len, &|k| consume(k, (items.item)(k)?));
        }
        let count = Var::new(Term::index(0), "count");
        self.each(&|item| {
            let number = count.term()?;
            count.set(number.plus(1));
            consume(number, item)
        })
    }

    pub(super) fn reversed(self) -> Self {
        match self {
            Self::Indexed(items) => items.reversed().into(),
            Self::Pushed(push) => Self::pushed(move |direction, consume| match direction {
                Direction::Forward => push(Direction::Backward, consume),
                Direction::Backward => push(Direction::Forward, consume),
            }),
        }
    }

    /// Changes each item. `has_effects` says that `change` is the user's.
    pub(super) fn map(
        self,
        has_effects: bool,
        change: impl Fn(Data) -> Flow<Data> + 'static,
    ) -> Self {
        match self {
            Self::Indexed(items) => {
                let (inner, has_effects) = (items.item.clone(), has_effects || items.has_effects);
                Indexed { item: Rc::new(move |k| change(inner(k)?)), has_effects, ..items }.into()
            }
            Self::Pushed(push) => {
                Self::pushed(move |way, consume| push(way, &|item| consume(change(item)?)))
            }
        }
    }

    pub(super) fn enumerate(self) -> Self {
        match self {
            Self::Indexed(items) => {
                let inner = items.item.clone();
                Indexed { item: Rc::new(move |k| Ok(Data::pair(k, inner(k)?))), ..items }.into()
            }
            _ => Self::forward(move |consume| {
                self.each_numbered(&|k, item| consume(Data::pair(k, item)))
            }),
        }
    }

    /// What is left after `count` calls of `next`, which only an indexed stream has.
    fn advanced(self, count: Term) -> Self {
        match self {
            Self::Indexed(items) if count.known() != Some(0) => {
                let (last, saturates) = (items.last - count, items.saturates);
                let len = match saturates {
                    true => Indexed::len_through(last, !items.len.is_zero() & count.le(items.last)),
                    false => items.len.max(count) - count,
                };
                Indexed { last, saturates, ..items.pick(len, move |k| k + count) }.into()
            }
            _ => self,
        }
    }

    pub(super) fn skip(self, count: Term) -> Self {
        match &self {
            Self::Indexed(items) if !items.has_effects => self.advanced(count),
            _ => Self::forward(move |consume| {
                self.each_numbered(&|k, item| flow::when(count.le(k), || consume(item)))
            }),
        }
    }

    pub(super) fn step_by(self, step: Term) -> Flow<Self> {
        trap::require(!step.is_zero(), "`step_by` needs a step that is not zero")?;
        Ok(match self {
            Self::Indexed(items) if !items.has_effects => {
                let (last, saturates) = (items.last / step, items.saturates);
                let len = match saturates {
                    true => Indexed::len_through(last, !items.len.is_zero()),
                    false => items.len.is_zero().select(items.len, last.plus(1)),
                };
                let picked = items.pick(len, move |k| k * step);
                if saturates { Indexed { last, saturates, ..picked } } else { picked }.into()
            }
            _ => Self::forward(move |consume| {
                self.each_numbered(&|k, item| flow::when((k % step).is_zero(), || consume(item)))
            }),
        })
    }

    pub(super) fn take(self, count: Term) -> Self {
        match self {
            Self::Indexed(items) if !items.has_effects => {
                let len = items.len.min(count);
                items.pick(len, |k| k).into()
            }
            Self::Indexed(items) => Self::forward(move |consume| {
                loops::count(items.len.min(count), &|k| consume((items.item)(k)?))
            }),
            Self::Pushed(_) => Self::forward(move |consume| {
                flow::until(|end| {
                    flow::leave_if(count.is_zero(), end, Data::Unset)?;
                    self.each_numbered(&|k, item| {
                        consume(item)?;
                        flow::leave_if(k.plus(1).equals(count), end, Data::Unset)
                    })
                })
            }),
        }
    }

    pub(super) fn zip(self, other: Self) -> Flow<Self> {
        let (pushed, indexed, is_swapped) = match (self, other) {
            (Self::Indexed(a), Self::Indexed(b)) => {
                let (len, has_effects) = (a.len.min(b.len), a.has_effects || b.has_effects);
                let item = move |k| Ok(Data::pair((a.item)(k)?, (b.item)(k)?));
                return Ok(Indexed { has_effects, ..Indexed::new(len, item) }.into());
            }
            (pushed, Self::Indexed(indexed)) => (pushed, indexed, false),
            (Self::Indexed(indexed), pushed) if !indexed.has_effects => (pushed, indexed, true),
            _ => refuse(
                "a kernel can zip two iterators only if the length of one is known beforehand; \
                 zip first, then map, skip, filter or flatten, or loop over indices",
            )?,
        };
        // Rust asks the second iterator for an item only once the first has given one.
        let pushed = if is_swapped { pushed.take(indexed.len) } else { pushed };
        Ok(Self::forward(move |consume| {
            flow::until(|end| {
                pushed.each_numbered(&|k, item| {
                    flow::leave_if(!k.lt(indexed.len), end, Data::Unset)?;
                    let other = (indexed.item)(k)?;
                    let (first, second) = if is_swapped { (other, item) } else { (item, other) };
                    consume(Data::pair(first, second))
                })
            })
        }))
    }

    pub(super) fn fold(&self, first: Data, step: &dyn Fn(Data, Data) -> Flow<Data>) -> Flow<Data> {
        let total = Var::new(first, "total");
        self.each(&|item| step(total.get(), item).map(|next| total.set(next)))?;
        Ok(total.get())
    }

    /// Folds from the first item. Gives an `Option`.
    pub(super) fn reduce(&self, step: &dyn Fn(Data, Data) -> Flow<Data>) -> Flow<Data> {
        let (total, has_any) = (Var::new(Data::Unset, "total"), Var::new(Term::bool(false), "any"));
        self.each(&|item| {
            total.seed(&item);
            let later = || step(total.get(), item.clone());
            total.set(flow::branch(has_any.term()?, later, || Ok(item.clone()))?);
            has_any.set(Term::bool(true));
            Ok(())
        })?;
        Ok(Data::option(has_any.term()?, total.get()))
    }

    /// The first `Some` that `test` makes of an item and its number.
    pub(super) fn find(&self, test: &dyn Fn(Term, Data) -> Flow<Data>) -> Flow<Data> {
        flow::block(|end| {
            self.each_numbered(&|k, item| {
                let (is_found, found) = test(k, item)?.as_option()?;
                flow::leave_if(is_found, end, Data::some(found))
            })?;
            Ok(Data::none())
        })
    }

    /// Whether `test` holds for some item. It stops at the first.
    pub(super) fn any(&self, test: &dyn Fn(Data) -> Flow<Term>) -> Flow<Term> {
        Ok(self.find(&|_, item| Ok(Data::option(test(item)?, Data::Unset)))?.as_option()?.0)
    }
}
