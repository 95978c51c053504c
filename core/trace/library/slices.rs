//! Indexing, and the methods of arrays and slices.

use std::ops;

use super::comparisons::{self, EQ};
use super::table::{self, methods};
use crate::trace::data::Data;
use crate::trace::loops::{self, UNROLLED};
use crate::trace::place::{Place, Step};
use crate::trace::staged::{Call, Closure, Method, Operator, Peel, Raw, hash};
use crate::trace::state::Flow;
use crate::trace::stream::{self, Indexed, Stream};
use crate::trace::term::Term;
use crate::trace::variable::Var;
use crate::trace::{limits, trap};

pub(super) const INDEX: u64 = hash("index");
pub(super) const INDEX_MUT: u64 = hash("index_mut");

/// The methods of arrays and slices.
pub struct Slices;

/// What std indexes a slice with.
pub trait Subscript {}

impl Subscript for usize {}
impl Subscript for ops::Range<usize> {}
impl Subscript for ops::RangeInclusive<usize> {}
impl Subscript for ops::RangeFrom<usize> {}
impl Subscript for ops::RangeTo<usize> {}
impl Subscript for ops::RangeToInclusive<usize> {}
impl Subscript for ops::RangeFull {}

const CONTAINS: u64 = hash("contains");

/// The tag of the methods that need the staged function of an item's operator.
pub struct ByItem;

macro_rules! sequences {
    ($([$($generics:tt)*] $sequence:ty),*) => {$(
        sequences!(@index INDEX [$($generics)*] $sequence);
        sequences!(@index INDEX_MUT [$($generics)*] $sequence);

        #[diagnostic::do_not_recommend]
        impl<Arguments, $($generics)*> Method<ByItem, CONTAINS, Arguments, bool> for $sequence
        where
            T: Peel<Peeled: Operator<EQ, T::Peeled>>,
        {
            fn __method(call: Call) -> Raw {
                contains(call, T::Peeled::__operator)
            }
        }
    )*};
    (@index $name:ident [$($generics:tt)*] $sequence:ty) => {
        #[diagnostic::do_not_recommend]
        impl<I: Subscript, $($generics)*> Operator<$name, I> for $sequence {
            fn __operator(operands: &[Raw]) -> Raw {
                index(operands)
            }
        }
    };
}

sequences!([T][T], [T, const N: usize] [T; N]);

fn index(operands: &[Raw]) -> Raw {
    Raw::record(|| checked(&operands[0].place()?, &operands[1].read()?))
}

fn contains(call: Call, eq: fn(&[Raw]) -> Raw) -> Raw {
    table::run(call, |this: Data, wanted: Data| {
        Stream::of_shared(this)?.any(&|item| comparisons::call(eq, item, wanted.clone())?.term())
    })
}

/// The item or the part that `subscript` names, and whether it is in bounds.
fn part(place: &Place, subscript: &Data) -> Flow<(Term, Place)> {
    let len = place.len()?;
    if !stream::is_range(subscript) {
        let index = subscript.term()?;
        return Ok((trap::below(index, len), place.step(Step::Index(index))?));
    }
    let (start, end, is_closed) = stream::ends(subscript)?;
    let (start, end) = (start.unwrap_or(len.zero()), end.unwrap_or(len));
    let (fits, end) =
        if is_closed { (trap::below(end, len), end.plus(1)) } else { (at_most(end, len), end) };
    Ok((fits & at_most(start, end), place.step(Step::Range(start, end - start))?))
}

fn at_most(a: Term, b: Term) -> Term {
    if trap::below(a, b).is(true) { Term::bool(true) } else { a.le(b) }
}

fn checked(place: &Place, subscript: &Data) -> Flow<Place> {
    let (fits, part) = part(place, subscript)?;
    let message =
        if stream::is_range(subscript) { "range out of bounds" } else { "index out of bounds" };
    trap::require(fits, message).map(|()| part)
}

/// Makes a reference to a place: [`Place::read`] or [`Place::borrowed`].
type Refer = fn(&Place) -> Flow<Data>;

methods!(Slices {
    len: |this: Data| this.len(),
    is_empty: |this: Data| this.len().map(Term::is_zero),
    get: |this: Data, subscript: Data| get(this.into(), subscript, Place::read),
    get_mut: |this: Place, subscript: Data| get(this, subscript, Place::borrowed),
    first: |this: Data| end(this.into(), false, Place::read),
    first_mut: |this: Place| end(this, false, Place::borrowed),
    last: |this: Data| end(this.into(), true, Place::read),
    last_mut: |this: Place| end(this, true, Place::borrowed),
    as_slice: |this: Data| whole(&this.into())?.read(),
    as_mut_slice: |this: Place| whole(&this)?.borrowed(),
    split_at: |this: Data, middle: Term| split_at(this.into(), middle, Place::read),
    split_at_mut: |this: Place, middle: Term| split_at(this, middle, Place::borrowed),
    split_first: |this: Data| split_end(this, false),
    split_last: |this: Data| split_end(this, true),
    iter: Stream::of_shared,
    iter_mut: Stream::of_mut,
    into_iter: |this: Stream| this,
    windows: |this: Data, size: Term| -> Flow<Stream> {
        require_size(size)?;
        let count = this.len()?.plus(1).max(size) - size;
        Ok(Indexed::new(count, move |k| Ok(this.clone().slice(k, size))).into())
    },
    chunks: |this: Data, size: Term| chunks(this.into(), size, false, Place::read),
    chunks_mut: |this: Place, size: Term| chunks(this, size, false, Place::borrowed),
    chunks_exact: |this: Data, size: Term| chunks(this.into(), size, true, Place::read),
    chunks_exact_mut: |this: Place, size: Term| chunks(this, size, true, Place::borrowed),
    swap: |this: Place, i: Data, j: Data| swap(&checked(&this, &i)?, &checked(&this, &j)?),
    reverse: |this: Place| {
        let (len, item) = (this.len()?, |k| this.step(Step::Index(k)));
        loops::count(len >> len.int(1), &|k| swap(&item(k)?, &item(len.plus(-1) - k)?))
    },
    fill: |this: Place, value: Data| {
        loops::count(this.len()?, &|k| this.step(Step::Index(k))?.write(&value))
    },
    copy_from_slice: |this: Place, source: Data| {
        let len = this.len()?;
        trap::require(len.equals(source.len()?), "`copy_from_slice` needs slices of one length")?;
        loops::count(len, &|k| this.step(Step::Index(k))?.write(&source.item(k)?))
    },
    map: |this: Data, change: Closure| {
        let len = this.len()?.known().unwrap_or(0) as usize;
        from_fn(len, &|k| change.call([this.item(k)?]))
    },
});

fn get(place: Place, subscript: Data, refer: Refer) -> Flow<Data> {
    let (fits, part) = part(&place, &subscript)?;
    Ok(Data::option(fits, refer(&part)?))
}

fn end(place: Place, is_last: bool, refer: Refer) -> Flow<Data> {
    let len = place.len()?;
    let index = if is_last { len.plus(-1) } else { len.zero() };
    Ok(Data::option(!len.is_zero(), refer(&place.step(Step::Index(index))?)?))
}

fn whole(place: &Place) -> Flow<Place> {
    place.step(Step::Range(Term::index(0), place.len()?))
}

fn split_at(place: Place, middle: Term, refer: Refer) -> Flow<Data> {
    let len = place.len()?;
    trap::require(at_most(middle, len), "`split_at` is out of bounds")?;
    let half = |start, len| refer(&place.step(Step::Range(start, len))?);
    Ok(Data::pair(half(len.zero(), middle)?, half(middle, len - middle)?))
}

fn split_end(items: Data, is_last: bool) -> Flow<Data> {
    let len = items.len()?;
    let (index, start) = if is_last { (len.plus(-1), 0) } else { (len.zero(), 1) };
    let pair = Data::pair(items.item(index)?, items.slice(Term::index(start), len.plus(-1)));
    Ok(Data::option(!len.is_zero(), pair))
}

fn require_size(size: Term) -> Flow {
    trap::require(!size.is_zero(), "a window or a chunk needs a size that is not zero")
}

fn chunks(place: Place, size: Term, is_exact: bool, refer: Refer) -> Flow<Stream> {
    require_size(size)?;
    let len = place.len()?;
    let count = if is_exact { len / size } else { len / size + !(len % size).is_zero() };
    let chunk = move |k: Term| {
        let own_size = if is_exact { size } else { size.min(len - k * size) };
        refer(&place.step(Step::Range(k * size, own_size))?)
    };
    Ok(Indexed::new(count, chunk).into())
}

pub(super) fn swap(a: &Place, b: &Place) -> Flow {
    let (first, second) = (a.read()?, b.read()?);
    a.write(&second)?;
    b.write(&first)
}

/// An array of `item(0)`, `item(1)` and so on.
pub(super) fn from_fn(len: usize, item: &dyn Fn(Term) -> Flow<Data>) -> Flow<Data> {
    if len <= UNROLLED {
        return Ok(Data::array((0..len).map(|k| item(Term::index(k))).collect::<Flow<Vec<_>>>()?));
    }
    let array = Var::new(Data::Unset, "items");
    loops::count(Term::index(len), &|k| {
        let item = item(k)?;
        array.seed(&limits::repeated(item.clone(), len)?);
        Place::from(array).step(Step::Index(k))?.write(&item)
    })?;
    Ok(array.get())
}
