//! The methods of iterators and ranges.

use super::operators::arithmetic;
use super::options::cases;
use super::table::{self, methods};
use super::{KernelIterator, Native, Number};
use crate::ir::Binary;
use crate::trace::data::{Data, merge};
use crate::trace::flow;
use crate::trace::pattern::within;
use crate::trace::place::{Place, Step};
use crate::trace::staged::{Associated, Call, Closure, Lift, Method, Peel, Raw, Sym, hash};
use crate::trace::state::{Flow, refuse};
use crate::trace::stream::{self, Direction, Stream, TAKEN};
use crate::trace::term::Term;
use crate::trace::variable::Var;

/// The methods of iterators and ranges.
pub struct Iterators;

methods!(Iterators {
    into_iter: |this: Stream| this,
    rev: Stream::reversed,
    enumerate: Stream::enumerate,
    skip: Stream::skip,
    take: Stream::take,
    step_by: Stream::step_by,
    zip: Stream::zip,
    copied: |this: Stream| this.map(false, |item| item.peeled()),
    cloned: |this: Stream| this.map(false, |item| item.peeled()),
    map: |this: Stream, change: Closure| this.map(true, move |item| change.call([item])),
    filter: |this: Stream, test: Closure| filter_map(this, move |item| tested(&test, item)),
    filter_map: |this: Stream, make: Closure| filter_map(this, move |item| make.call([item])),
    take_while: |this: Stream, test: Closure| map_while(this, move |item| tested(&test, item)),
    map_while: |this: Stream, make: Closure| map_while(this, move |item| make.call([item])),
    scan: |this: Stream, first: Data, step: Closure| {
        let state = Place::from(Var::new(first, "state"));
        map_while(this, move |item| step.call([state.borrowed()?, item]))
    },
    skip_while: |this: Stream, test: Closure| {
        let is_skipping = Var::new(Term::bool(true), "skipping");
        Stream::forward(move |consume| {
            this.each(&|item| {
                is_skipping.set(flow::both(is_skipping.term()?, || holds(&test, item.clone()))?);
                flow::when(!is_skipping.term()?, || consume(item))
            })
        })
    },
    flatten: flatten,
    flat_map: |this: Stream, make: Closure| flatten(this.map(true, move |item| make.call([item]))),
    chain: |this: Stream, other: Stream| {
        Stream::pushed(move |direction, consume| {
            let (first, second) =
                if direction == Direction::Forward { (&this, &other) } else { (&other, &this) };
            first.run(direction, consume)?;
            second.run(direction, consume)
        })
    },
    for_each: |this: Stream, action: Closure| this.each(&|item| action.call([item]).map(drop)),
    fold: |this: Stream, first: Data, step: Closure| this.fold(first, &|a, b| step.call([a, b])),
    rfold: |this: Stream, first: Data, step: Closure| {
        this.reversed().fold(first, &|a, b| step.call([a, b]))
    },
    reduce: |this: Stream, step: Closure| this.reduce(&|a, b| step.call([a, b])),
    count: |this: Stream| match &this {
        Stream::Indexed(items) if !items.has_effects => Ok(items.len.into()),
        _ => this.fold(Term::index(0).into(), &|count, _| Ok(count.term()?.plus(1).into())),
    },
    last: |this: Stream| this.reduce(&|_, later| Ok(later)),
    any: |this: Stream, test: Closure| this.any(&|item| holds(&test, item)),
    all: |this: Stream, test: Closure| this.any(&|item| Ok(!holds(&test, item)?)).map(|any| !any),
    find: |this: Stream, test: Closure| this.find(&|_, item| tested(&test, item)),
    find_map: |this: Stream, make: Closure| this.find(&|_, item| make.call([item])),
    position: |this: Stream, test: Closure| {
        this.find(&|k, item| Ok(Data::option(holds(&test, item)?, k)))
    },
    nth: |this: Stream, n: Term| this.skip(n).find(&|_, item| Ok(Data::some(item))),
    min_by: |this: Stream, compare: Closure| extreme_by(&this, false, &compare),
    max_by: |this: Stream, compare: Closure| extreme_by(&this, true, &compare),
    next: next,
    clone: |this: Data| match stream::is_range(&this) {
        true => Ok(this),
        false => refuse("a kernel can clone a range, but no other iterator; make a new one"),
    },
    len: |this: Data| match Stream::of_iterator(&this)? {
        Stream::Indexed(items) => Ok(items.len),
        Stream::Pushed(_) =>
            refuse("a kernel cannot find the length of this iterator; use `count`"),
    },
    start: |this: Data| this.field("start"),
    end: |this: Data| this.field("end"),
    contains: |this: Data, x: Term| {
        stream::ends(&this).map(|(start, end, is_closed)| within(x, start, end, is_closed))
    },
    is_empty: |this: Data| -> Flow<Term> {
        let (_, end, is_closed) = stream::ends(&this)?;
        Ok(!within(this.field("start")?.term()?, None, end, is_closed))
    },
});

fn holds(test: &Closure, item: Data) -> Flow<Term> {
    test.call([item])?.term()
}

/// `Some(item)` if it passes the test.
fn tested(test: &Closure, item: Data) -> Flow<Data> {
    Ok(Data::option(holds(test, item.clone())?, item))
}

fn filter_map(stream: Stream, make: impl Fn(Data) -> Flow<Data> + 'static) -> Stream {
    Stream::pushed(move |direction, consume| {
        stream.run(direction, &|item| {
            let (is_some, content) = make(item)?.as_option()?;
            flow::when(is_some, || consume(content))
        })
    })
}

fn map_while(stream: Stream, make: impl Fn(Data) -> Flow<Data> + 'static) -> Stream {
    Stream::forward(move |consume| {
        flow::until(|end| {
            stream.each(&|item| {
                let (is_some, content) = make(item)?.as_option()?;
                flow::leave_if(!is_some, end, Data::Unset)?;
                consume(content)
            })
        })
    })
}

fn flatten(stream: Stream) -> Stream {
    Stream::pushed(move |direction, consume| {
        stream.run(direction, &|inner| Stream::of(&inner.into())?.run(direction, consume))
    })
}

fn next(iterator: Place) -> Flow<Data> {
    let data = iterator.read()?;
    let Stream::Indexed(items) = Stream::of_iterator(&data)? else {
        return Stream::of(&iterator)?.find(&|_, item| Ok(Data::some(item)));
    };
    let advance = || {
        let set = |field, term: Term| iterator.step(Step::Field(field))?.write(&term.into());
        match stream::ends(&data)? {
            // Its end may be the greatest integer, so it is emptied by becoming `1..=0`.
            (Some(start), Some(end), true) => {
                set("start", start.lt(end).select(start.plus(1), start.int(1)))?;
                set("end", start.lt(end).select(end, end.zero()))?;
            }
            (Some(start), ..) => set("start", start.plus(1))?,
            _ => set(TAKEN, data.field(TAKEN)?.term()?.plus(1))?,
        }
        (items.item)(Term::index(0)).map(Data::some)
    };
    flow::branch(!items.len.is_zero(), advance, || Ok(Data::none()))
}

/// The first least item or the last greatest one. `is_greater` compares an earlier with a later.
fn extreme(
    stream: &Stream,
    is_max: bool,
    is_greater: &dyn Fn(&Data, &Data) -> Flow<Term>,
) -> Flow<Data> {
    stream.reduce(&|earlier, later| {
        let (yes, no) = if is_max { (&earlier, &later) } else { (&later, &earlier) };
        merge(is_greater(&earlier, &later)?, yes, no)
    })
}

fn extreme_by(stream: &Stream, is_max: bool, compare: &Closure) -> Flow<Data> {
    extreme(stream, is_max, &|a, b| {
        compare.call([a.clone(), b.clone()])?.term().map(|order| order.zero().lt(order))
    })
}

/// `min` or `max` of integers, or `min_by_key` or `max_by_key` if the call has a closure.
fn extreme_by_key(call: Call, is_max: bool) -> Raw {
    if call.arguments.is_empty() {
        return table::run(call, |this: Stream| {
            extreme(&this, is_max, &|a, b| Ok(b.term()?.lt(a.term()?)))
        });
    }
    table::run(call, |this: Stream, key: Closure| {
        let keyed = this.map(true, move |item| Ok(Data::pair(key.call([item.clone()])?, item)));
        let best =
            extreme(&keyed, is_max, &|a, b| Ok(b.field("0")?.term()?.lt(a.field("0")?.term()?)))?;
        cases(&best, |pair| pair.field("1").map(Data::some), || Ok(Data::none()))
    })
}

/// The tag of the methods that hold only for some types of item, and the tag that they rely on.
pub struct ForItems<Tag = ()>(Tag);

macro_rules! extremes {
    ($($name:literal $by_key:literal $is_max:literal),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<I: KernelIterator, T> Method<ForItems, { hash($name) }, (), Option<T>> for I
        where
            T: Peel<Peeled: Number>,
        {
            fn __method(call: Call) -> Raw {
                extreme_by_key(call, $is_max)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<I: KernelIterator, T, F, Key> Method<ForItems<Key>, { hash($by_key) }, (Sym<F>,), Option<T>> for I
        where
            F: FnMut(&T) -> Key,
            Key: Peel<Peeled: Number>,
        {
            fn __method(call: Call) -> Raw {
                extreme_by_key(call, $is_max)
            }
        }
    )*};
}

extremes!("min" "min_by_key" false, "max" "max_by_key" true);

macro_rules! totals {
    ($($name:literal $op:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<I: KernelIterator, Tag, T> Method<ForItems<Tag>, { hash($name) }, (), T> for I
        where
            T: Associated<Tag, { hash($name) }, (Sym<I>,), T>,
        {
            fn __method(call: Call) -> Raw {
                T::__function(&call.by_value())
            }
        }

        #[diagnostic::do_not_recommend]
        impl<I, T> Associated<ForItems, { hash($name) }, (Sym<I>,), T> for T
        where
            T: Native + Lift,
            I: Iterator<Item: Peel<Peeled = T>>,
        {
            fn __function(arguments: &[Raw]) -> Raw {
                total(Binary::$op, T::__blank(), arguments)
            }
        }
    )*};
}

totals!("sum" Add, "product" Mul);

fn total(op: Binary, zero: Raw, arguments: &[Raw]) -> Raw {
    table::run(table::call_of(arguments), |this: Stream| {
        let zero = zero.read()?;
        let one = |zero: Term| Term::bool(true).cast(zero.scalar());
        let first = match (op, &zero, zero.find("im")) {
            // std starts a sum of floats from -0.0, the one number that changes no other.
            (Binary::Add, Data::Scalar(zero), _) => (-*zero).into(),
            (Binary::Add, ..) => zero,
            (_, _, Some(im)) => Data::record([("re", one(im.term()?).into()), ("im", im.clone())]),
            _ => zero.map(&mut |zero| one(zero)),
        };
        this.fold(first, &|total, item| arithmetic(op, &total, &item.peeled()?))
    })
}
