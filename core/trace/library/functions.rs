//! The staged functions of free functions of std, which the macros know by the ends of their paths, and of
//! the intrinsics of `special`.

use std::any::type_name;

use super::table::{self, Body};
use super::{Number, slices};
use crate::ir::Op;
use crate::trace::Purpose;
use crate::trace::data::Data;
use crate::trace::staged::{Closure, Raw, Sym, constant, locate};
use crate::trace::state::{Flow, refuse, with};
use crate::trace::stream::Stream;
use crate::trace::term::{Term, build};

/// Refuses a function that only has the path of one of std's.
#[track_caller]
pub fn require_std<F>(_: Sym<F>) {
    locate();
    let name = type_name::<F>();
    if !name.starts_with("core::") && !name.starts_with("std::") {
        Raw::record::<Data>(|| {
            refuse("this path reads as a function of std; import it by its name")
        });
    }
}

fn run<Operands>(arguments: &[Raw], body: impl Body<Operands>) -> Raw {
    table::run(table::call_of(arguments), body)
}

/// A value, and closures that give its argument and its derivative in that.
pub(crate) fn with_slope(arguments: &[Raw]) -> Raw {
    run(arguments, |value: Term, argument: Closure, slope: Closure| -> Flow<Term> {
        if with(|tracer| tracer.purpose) == Purpose::Values {
            return Ok(value);
        }
        let (argument, slope) = (argument.call([])?.term()?.0, slope.call([])?.term()?.0);
        let (op, ty) = (Op::Sloped { value: value.0, argument, slope }, value.scalar().into());
        Ok(build(|builder| builder.push(op, ty)))
    })
}

/// `a * b + c`, rounded once.
pub(crate) fn multiply_add(arguments: &[Raw]) -> Raw {
    run(arguments, |a: Term, b: Term, c: Term| build(|builder| builder.fma(a.0, b.0, c.0)))
}

/// `std::cmp::min`.
pub fn min<T: Number>(_: Sym<T>, arguments: &[Raw]) -> Raw {
    run(arguments, |a: Term, b: Term| if a.scalar().is_integer() { a.min(b) } else { a & b })
}

/// `std::cmp::max`.
pub fn max<T: Number>(_: Sym<T>, arguments: &[Raw]) -> Raw {
    run(arguments, |a: Term, b: Term| if a.scalar().is_integer() { a.max(b) } else { a | b })
}

/// `std::mem::swap`.
pub fn swap(_: Sym<()>, arguments: &[Raw]) -> Raw {
    Raw::record(|| {
        let target = |k: usize| arguments[k].place()?.dereferenced();
        slices::swap(&target(0)?, &target(1)?).map(|()| Data::unit())
    })
}

/// `std::mem::replace`.
pub fn replace<T>(_: Sym<T>, arguments: &[Raw]) -> Raw {
    Raw::record(|| {
        let target = arguments[0].place()?.dereferenced()?;
        let before = target.read()?;
        target.write(&arguments[1].read()?).map(|()| before)
    })
}

/// `std::mem::take`.
pub fn take<T: crate::Element + Default>(output: Sym<T>, arguments: &[Raw]) -> Raw {
    replace(output, &[arguments[0], constant(&T::default()).raw()])
}

/// `std::array::from_fn`.
pub fn from_fn<T, const N: usize>(_: Sym<[T; N]>, arguments: &[Raw]) -> Raw {
    run(arguments, |item: Closure| slices::from_fn(N, &|k| item.call([k.into()])))
}

/// `std::iter::zip`.
pub fn zip<T>(_: Sym<T>, arguments: &[Raw]) -> Raw {
    run(arguments, Stream::zip)
}
