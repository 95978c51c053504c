//! Binary search in slices, and the methods of the `Result` that it gives.

use super::integers::bit_length;
use super::slices::Slices;
use super::table::methods;
use crate::ir::Scalar;
use crate::trace::data::{Data, IS_OK};
use crate::trace::staged::Closure;
use crate::trace::state::Flow;
use crate::trace::term::Term;
use crate::trace::variable::Var;
use crate::trace::{flow, loops, trap};

/// The methods of `Result<usize, usize>`. It is a flag, and one index for both variants.
pub struct Results;

methods!(Slices {
    partition_point: |this: Data, test: Closure| {
        let holds = |index| test.call([this.item(index)?])?.term();
        let (len, base) = (this.len()?, bisect(this.len()?, &holds)?);
        Flow::Ok(base + flow::both(!len.is_zero(), || holds(base))?)
    },
    binary_search_by: |this: Data, compare: Closure| {
        let order = |index| compare.call([this.item(index)?])?.term();
        let is_not_greater = |index| order(index).map(|order| order.le(order.zero()));
        let (len, base) = (this.len()?, bisect(this.len()?, &is_not_greater)?);
        let last = || {
            let order = order(base)?;
            Ok(result(order.is_zero(), base + order.is_negative()))
        };
        flow::branch(len.is_zero(), || Ok(result(Term::bool(false), base)), last)
    },
});

/// The last index below `len` that `holds`, or else 0. It makes the probes that std does, so it picks
/// the same one of equal items, and their number depends on `len` alone.
fn bisect(len: Term, holds: &dyn Fn(Term) -> Flow<Term>) -> Flow<Term> {
    let (base, size) = (Var::new(len.zero(), "base"), Var::new(len, "size"));
    let halvings = bit_length(len.max(len.int(1)).plus(-1)).cast(Scalar::U64);
    loops::count(halvings, &|_| {
        let half = size.term()? >> len.int(1);
        let middle = base.term()? + half;
        base.set(holds(middle)?.select(middle, base.term()?));
        size.set(size.term()? - half);
        Ok(())
    })?;
    base.term()
}

methods!(Results {
    is_ok: is_ok,
    is_err: |this: Data| is_ok(this).map(|is_ok| !is_ok),
    ok: |this: Data| parts(&this).map(|(is_ok, index)| Data::option(is_ok, index)),
    err: |this: Data| parts(&this).map(|(is_ok, index)| Data::option(!is_ok, index)),
    unwrap: |this: Data| unwrap(&this, "called `Result::unwrap()` on an `Err` value"),
    expect: |this: Data, message: Data| match &message {
        Data::Text(message) => unwrap(&this, message),
        other => other.unexpected("a string literal"),
    },
    unwrap_or: |this: Data, other: Data| cases(&this, Ok, |_| Ok(other)),
    unwrap_or_else: |this: Data, make: Closure| cases(&this, Ok, |index| make.call([index])),
    map_or: |this: Data, other: Data, change: Closure| {
        cases(&this, |index| change.call([index]), |_| Ok(other))
    },
    map_or_else: |this: Data, make: Closure, change: Closure| {
        cases(&this, |index| change.call([index]), |index| make.call([index]))
    },
});

fn result(is_ok: Term, index: Term) -> Data {
    Data::record([(IS_OK, is_ok.into()), ("0", index.into())])
}

fn is_ok(result: Data) -> Flow<Term> {
    result.field(IS_OK)?.term()
}

fn parts(result: &Data) -> Flow<(Term, Data)> {
    Ok((is_ok(result.clone())?, result.field("0")?))
}

/// `match result { Ok(index) => ok(index), Err(index) => err(index) }`.
fn cases(
    result: &Data,
    ok: impl FnOnce(Data) -> Flow<Data>,
    err: impl FnOnce(Data) -> Flow<Data>,
) -> Flow<Data> {
    let (is_ok, index) = parts(result)?;
    flow::branch(is_ok, || ok(index.clone()), || err(index.clone()))
}

fn unwrap(result: &Data, message: &str) -> Flow<Data> {
    let (is_ok, index) = parts(result)?;
    trap::require(is_ok, message).map(|()| index)
}
