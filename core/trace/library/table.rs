//! Tables of methods, each written as a closure on terms, data, places or streams.

use super::Family;
use crate::trace::data::Data;
use crate::trace::place::Place;
use crate::trace::staged::{Associated, Call, Closure, Method, Raw};
use crate::trace::state::{Flow, Stop};
use crate::trace::stream::Stream;
use crate::trace::term::Term;

/// The tag of the methods in tables.
pub struct Tabled;

/// A family of types has the method `NAME`.
pub trait Has<const NAME: u64> {
    fn record(call: Call) -> Raw;
}

#[diagnostic::do_not_recommend]
impl<T, const NAME: u64, Arguments, Output> Method<Tabled, NAME, Arguments, Output> for T
where
    T: Family<Methods: Has<NAME>> + ?Sized,
{
    fn __method(call: Call) -> Raw {
        T::Methods::record(call)
    }
}

#[diagnostic::do_not_recommend]
impl<T, const NAME: u64, Arguments, Output> Associated<Tabled, NAME, Arguments, Output> for T
where
    T: Family<Methods: Has<NAME>> + ?Sized,
{
    fn __function(arguments: &[Raw]) -> Raw {
        T::Methods::record(call_of(arguments))
    }
}

/// The call whose receiver is the first of `arguments`.
pub(super) fn call_of(arguments: &[Raw]) -> Call<'_> {
    let (&place, arguments) = arguments.split_first().unwrap_or((&Raw::NOTHING, &[]));
    Call { place, value: Raw::record(|| place.read()?.peeled()), arguments }
}

/// Gives a family its methods. Each is a closure whose parameters are [`Operand`]s.
macro_rules! methods {
    ($family:ident { $($name:ident: $body:expr),* $(,)? }) => {$(
        impl super::table::Has<{ $crate::trace::staged::hash(stringify!($name)) }> for $family {
            fn record(call: $crate::trace::staged::Call) -> $crate::trace::staged::Raw {
                super::table::run(call, $body)
            }
        }
    )*};
}

pub(super) use methods;

pub(super) fn run<Operands>(call: Call, body: impl Body<Operands>) -> Raw {
    Raw::record(|| body.run(call))
}

/// A view of a receiver or an argument.
pub(super) trait Operand: Sized {
    fn new(place: Raw, value: Raw) -> Flow<Self>;
}

impl Operand for Data {
    fn new(_: Raw, value: Raw) -> Flow<Self> {
        value.read()
    }
}

impl Operand for Term {
    fn new(_: Raw, value: Raw) -> Flow<Self> {
        value.read()?.term()
    }
}

impl Operand for Place {
    fn new(place: Raw, _: Raw) -> Flow<Self> {
        place.place()?.peeled()?.writable()
    }
}

impl Operand for Stream {
    fn new(place: Raw, _: Raw) -> Flow<Self> {
        Self::of(&place.place()?)
    }
}

impl Operand for Closure {
    fn new(place: Raw, value: Raw) -> Flow<Self> {
        Place::new(place, value).map(Self)
    }
}

/// What a method can return.
pub(super) trait Outcome {
    fn data(self) -> Flow<Data>;
}

impl<T: Into<Data>> Outcome for T {
    fn data(self) -> Flow<Data> {
        Ok(self.into())
    }
}

impl Outcome for (Term, Term) {
    fn data(self) -> Flow<Data> {
        Ok(Data::pair(self.0, self.1))
    }
}

impl Outcome for () {
    fn data(self) -> Flow<Data> {
        Ok(Data::unit())
    }
}

impl<T: Outcome> Outcome for Flow<T> {
    fn data(self) -> Flow<Data> {
        self?.data()
    }
}

/// The closure of a method.
pub(super) trait Body<Operands> {
    fn run(self, call: Call) -> Flow<Data>;
}

macro_rules! bodies {
    ($(($($argument:ident $index:tt),*))*) => {$(
        impl<F, This: Operand, $($argument: Operand,)* R: Outcome> Body<(This, $($argument),*)> for F
        where
            F: FnOnce(This, $($argument),*) -> R,
        {
            fn run(self, call: Call) -> Flow<Data> {
                self(This::new(call.place, call.value)?, $({
                    let argument = *call.arguments.get($index).ok_or(Stop)?;
                    $argument::new(argument, argument)?
                }),*)
                .data()
            }
        }
    )*};
}

bodies! { () (A 0) (A 0, B 1) (A 0, B 1, C 2) }
