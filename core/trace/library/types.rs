//! The types of std that a kernel can use, and the family of methods of each.

use std::cmp::Ordering;
use std::{array, iter, ops, option, slice};

use num_complex::Complex;

use super::floats::Floats;
use super::integers::{Bools, Integers};
use super::iterators::Iterators;
use super::options::{Options, Orderings};
use super::search::Results;
use super::slices::Slices;
use crate::element::{self, Element};
use crate::ir::Scalar;
use crate::trace::staged::Peel;
use crate::{Vec2, Vec3, Vec4};

/// A type whose methods are in one of the library's tables.
pub trait Family {
    /// The table.
    type Methods;
}

/// A type whose operators the tracer knows: a number, or a vector or a complex of them.
pub trait Native {}

/// What a native vector holds: a number, or a complex of them.
pub trait Component: Native {}

/// A float, an integer or `bool`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number that a kernel can use",
    note = "a kernel has `f32`, `f64` and the integers of up to 64 bits"
)]
pub trait Number: Element + Native {
    /// The type in the IR.
    const __SCALAR: Scalar;
}

/// An iterator of std that a kernel can run.
#[diagnostic::on_unimplemented(message = "the iterator `{Self}` is not available in a kernel")]
pub trait KernelIterator: Peel<Peeled = Self> + Family<Methods = Iterators> {}

/// Implements `Peel` and, if a table is named, `Family`.
macro_rules! types {
    (@group $methods:tt $($generics:tt $type:ty),*) => {
        $(types!(@one $methods $generics $type);)*
    };
    (@one ($($methods:ty)?) $generics:tt $type:ty) => {
        types!(@impl $generics Peel for $type { type Peeled = Self; });
        $(types!(@impl $generics Family for $type { type Methods = $methods; });)?
    };
    (@impl [$($generics:tt)*] $trait:ident for $type:ty { $($item:tt)* }) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $trait for $type { $($item)* }
    };
}

macro_rules! numbers {
    ($($methods:ty: $($type:ident $scalar:ident),*;)*) => {$($(
        types!(@one ($methods) [] $type);

        impl Native for $type {}

        #[diagnostic::do_not_recommend]
        impl Number for $type {
            const __SCALAR: Scalar = Scalar::$scalar;
        }
    )*)*};
}

numbers! {
    Bools: bool Bool;
    Floats: f32 F32, f64 F64;
    Integers: u8 U8, u16 U16, u32 U32, u64 U64, usize U64;
    Integers: i8 I8, i16 I16, i32 I32, i64 I64, isize I64;
}

impl Native for () {}
impl Native for Ordering {}
impl<T: Number> Native for Complex<T> {}
impl<T: Component> Native for Vec2<T> {}
impl<T: Component> Native for Vec3<T> {}
impl<T: Component> Native for Vec4<T> {}

#[diagnostic::do_not_recommend]
impl<T: Number> Component for T {}

#[diagnostic::do_not_recommend]
impl<T: Number> Component for Complex<T> {}

types!(@group () [] (), [T] Complex<T>);
types!(@group (Slices) [T] [T], [T, const N: usize] [T; N]);
types!(@group (Options) [T] Option<T>);
types!(@group (Results) [] Result<usize, usize>);
types!(@group (Orderings) [] Ordering);

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {
        types!(@group () $([$($item),*] ($($item,)*)),*);
    };
}

element::for_tuples!(tuples);

macro_rules! iterators {
    ($($generics:tt $type:ty),* $(,)?) => {
        types!(@group (Iterators) $($generics $type),*);
        $(types!(@impl $generics KernelIterator for $type {});)*
    };
}

iterators! {
    [T: Number] ops::Range<T>,
    [T: Number] ops::RangeInclusive<T>,
    [T: Number] ops::RangeFrom<T>,
    [T: Number] ops::RangeTo<T>,
    [T: Number] ops::RangeToInclusive<T>,
    [T] slice::Iter<'_, T>,
    [T] slice::IterMut<'_, T>,
    [T] slice::Windows<'_, T>,
    [T] slice::Chunks<'_, T>,
    [T] slice::ChunksMut<'_, T>,
    [T] slice::ChunksExact<'_, T>,
    [T] slice::ChunksExactMut<'_, T>,
    [T, const N: usize] array::IntoIter<T, N>,
    [T] option::Iter<'_, T>,
    [T] option::IntoIter<T>,
    [I] iter::Cloned<I>,
    [I] iter::Copied<I>,
    [I] iter::Enumerate<I>,
    [I] iter::Rev<I>,
    [I] iter::Skip<I>,
    [I] iter::StepBy<I>,
    [I] iter::Take<I>,
    [I: Iterator<Item: IntoIterator>] iter::Flatten<I>,
    [A, B] iter::Chain<A, B>,
    [A, B] iter::Zip<A, B>,
    [I, F] iter::Filter<I, F>,
    [I, F] iter::FilterMap<I, F>,
    [I, F] iter::Map<I, F>,
    [I, F] iter::MapWhile<I, F>,
    [I, F] iter::SkipWhile<I, F>,
    [I, F] iter::TakeWhile<I, F>,
    [I, S, F] iter::Scan<I, S, F>,
    [I, U: IntoIterator, F] iter::FlatMap<I, U, F>,
}
