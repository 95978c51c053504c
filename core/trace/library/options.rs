//! The methods of `Option` and `Ordering`.

use super::table::methods;
use crate::trace::data::{Data, IS_SOME, merge};
use crate::trace::place::{Place, Step};
use crate::trace::staged::Closure;
use crate::trace::state::Flow;
use crate::trace::stream::Stream;
use crate::trace::term::Term;
use crate::trace::{flow, trap};

/// The methods of `Option`.
pub struct Options;

/// The methods of `Ordering`, which is an `i8`.
pub struct Orderings;

methods!(Options {
    is_some: is_some,
    is_none: |this: Data| is_some(this).map(|is_some| !is_some),
    is_some_and: |this: Data, test: Closure| map_or(this, Term::bool(false).into(), test),
    is_none_or: |this: Data, test: Closure| map_or(this, Term::bool(true).into(), test),
    unwrap: |this: Data| unwrap(&this, "called `Option::unwrap()` on a `None` value"),
    expect: |this: Data, message: Data| match &message {
        Data::Text(message) => unwrap(&this, message),
        other => other.unexpected("a string literal"),
    },
    unwrap_or: |this: Data, other: Data| cases(&this, Ok, || Ok(other)),
    unwrap_or_else: |this: Data, make: Closure| cases(&this, Ok, || make.call([])),
    map: |this: Data, change: Closure| {
        cases(&this, |content| change.call([content]).map(Data::some), || Ok(Data::none()))
    },
    map_or: map_or,
    map_or_else: |this: Data, make: Closure, change: Closure| {
        cases(&this, |content| change.call([content]), || make.call([]))
    },
    and: |this: Data, other: Data| narrowed(&other, is_some(this)?),
    and_then: |this: Data, make: Closure| map_or(this, Data::none(), make),
    or: |this: Data, other: Data| merge(is_some(this.clone())?, &this, &other),
    or_else: |this: Data, make: Closure| cases(&this, |_| Ok(this.clone()), || make.call([])),
    xor: |this: Data, other: Data| {
        let (first, second) = (is_some(this.clone())?, is_some(other.clone())?);
        narrowed(&merge(first, &this, &other)?, first ^ second)
    },
    filter: |this: Data, test: Closure| {
        narrowed(&this, map_or(this.clone(), Term::bool(false).into(), test)?.term()?)
    },
    zip: |this: Data, other: Data| -> Flow<Data> {
        let ((first, a), (second, b)) = (this.as_option()?, other.as_option()?);
        Ok(Data::option(first & second, Data::pair(a, b)))
    },
    flatten: |this: Data| cases(&this, Ok, || Ok(Data::none())),
    as_ref: |this: Data| this,
    copied: copied,
    cloned: copied,
    as_mut: |this: Place| -> Flow<Data> {
        Ok(Data::option(is_some(this.read()?)?, this.step(Step::Field("0"))?.borrowed()?))
    },
    take: |this: Place| {
        let before = this.read()?;
        this.step(Step::Field(IS_SOME))?.write(&Term::bool(false).into()).map(|()| before)
    },
    replace: |this: Place, content: Data| {
        let before = this.read()?;
        this.write(&Data::some(content)).map(|()| before)
    },
    get_or_insert: |this: Place, content: Data| {
        this.write(&Data::some(cases(&this.read()?, Ok, || Ok(content))?))?;
        this.step(Step::Field("0"))?.borrowed()
    },
    iter: Stream::of_shared,
    into_iter: |this: Stream| this,
});

methods!(Orderings {
    is_eq: Term::is_zero,
    is_ne: |order: Term| !order.is_zero(),
    is_lt: Term::is_negative,
    is_ge: |order: Term| !order.is_negative(),
    is_gt: |order: Term| order.zero().lt(order),
    is_le: |order: Term| order.le(order.zero()),
    reverse: |order: Term| -order,
    then: |order: Term, next: Term| order.is_zero().select(next, order),
    then_with: |order: Term, next: Closure| {
        flow::branch(order.is_zero(), || next.call([]), || Ok(order.into()))
    },
});

fn is_some(option: Data) -> Flow<Term> {
    Ok(option.as_option()?.0)
}

/// `match option { Some(content) => some(content), None => none() }`.
pub(super) fn cases(
    option: &Data,
    some: impl FnOnce(Data) -> Flow<Data>,
    none: impl FnOnce() -> Flow<Data>,
) -> Flow<Data> {
    let (is_some, content) = option.as_option()?;
    flow::branch(is_some, || some(content), none)
}

fn map_or(option: Data, default: Data, change: Closure) -> Flow<Data> {
    cases(&option, |content| change.call([content]), || Ok(default))
}

/// `option` where `holds`, and else `None`.
fn narrowed(option: &Data, holds: Term) -> Flow<Data> {
    let (is_some, content) = option.as_option()?;
    Ok(Data::option(is_some & holds, content))
}

fn copied(option: Data) -> Flow<Data> {
    let (is_some, content) = option.as_option()?;
    Ok(Data::option(is_some, content.peeled()?))
}

pub(super) fn unwrap(option: &Data, message: &str) -> Flow<Data> {
    let (is_some, content) = option.as_option()?;
    trap::require(is_some, message).map(|()| content)
}
