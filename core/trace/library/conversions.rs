//! The functions that need to know a type: conversions, and constants written as calls.

use num_complex::Complex;

use super::integers::from_bytes;
use super::options::cases;
use super::{Native, Number, table};
use crate::ir::Scalar;
use crate::trace::data::Data;
use crate::trace::staged::{Associated, Call, Lift, Method, Raw, Sym, cast_to, constant, hash};
use crate::trace::state::Flow;
use crate::trace::term::Term;
use crate::{Element, Real};

/// The tag of these functions, and the tag that one relies on.
pub struct Typed<Tag = ()>(Tag);

const FROM: u64 = hash("from");

#[diagnostic::do_not_recommend]
impl<T: Number, From: Number> Associated<Typed, FROM, (Sym<From>,), T> for T {
    fn __function(arguments: &[Raw]) -> Raw {
        cast_to(arguments[0], T::__SCALAR)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Real> Associated<Typed, { hash("of") }, (Sym<f64>,), T> for T {
    fn __function(arguments: &[Raw]) -> Raw {
        cast_to(arguments[0], T::__SCALAR)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Real> Method<Typed, { hash("as_f64") }, (), f64> for T {
    fn __method(call: Call) -> Raw {
        cast_to(call.value, Scalar::F64)
    }
}

#[diagnostic::do_not_recommend]
impl<T, Tag, To> Method<Typed<Tag>, { hash("into") }, (), To> for T
where
    To: Associated<Tag, FROM, (Sym<T>,), To>,
{
    fn __method(call: Call) -> Raw {
        To::__function(&call.by_value())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, Output> Method<Typed, { hash("clone") }, (), Output> for T {
    fn __method(call: Call) -> Raw {
        call.value
    }
}

#[diagnostic::do_not_recommend]
impl<T: Native + Lift + Default> Method<Typed, { hash("unwrap_or_default") }, (), T> for Option<T> {
    fn __method(call: Call) -> Raw {
        let default = constant(&T::default()).raw();
        table::run(call, |this: Data| cases(&this, Ok, || default.read()))
    }
}

macro_rules! from_bytes {
    ($($name:literal $is_big_endian:expr),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Number, Arguments> Associated<Typed, { hash($name) }, Arguments, T> for T {
            fn __function(arguments: &[Raw]) -> Raw {
                assemble(T::__SCALAR, arguments[0], $is_big_endian)
            }
        }
    )*};
}

from_bytes!("from_be_bytes" true, "from_le_bytes" false, "from_ne_bytes" cfg!(target_endian = "big"));

fn assemble(scalar: Scalar, bytes: Raw, is_big_endian: bool) -> Raw {
    Raw::record(|| {
        let byte = |k| bytes.read()?.item(Term::index(k))?.term();
        let mut bytes = (0..scalar.bytes()).map(byte).collect::<Flow<Vec<_>>>()?;
        if !is_big_endian {
            bytes.reverse();
        }
        Ok(Data::from(from_bytes(scalar, bytes.into_iter())))
    })
}

macro_rules! constants {
    ($type:ty: $($name:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Real> Associated<Typed, { hash(stringify!($name)) }, (), Self> for $type {
            fn __function(_: &[Raw]) -> Raw {
                constant(&Self::$name()).raw()
            }
        }
    )*};
}

constants!(T: zero, one, epsilon, infinity, neg_infinity, nan, neg_zero);
constants!(T: min_value, max_value, min_positive_value);
constants!(Complex<T>: i);
