//! How a constant of the host becomes a value of the kernel.

use std::cmp::Ordering;

use num_complex::Complex;

use super::{Raw, Sym};
use crate::element::{self, Flat};
use crate::ir::Scalar;
use crate::trace::data::Data;
use crate::trace::limits;
use crate::trace::state::Flow;
use crate::trace::term::Term;

/// A type whose constants a kernel can name: an element, or something made of references to them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a value in a kernel",
    note = "if it is your own struct or fieldless enum, add `#[derive(Clone, Copy, Element)]`",
    note = "if it is a function, write a closure that calls it"
)]
pub trait Lift {
    /// The constant.
    fn __lift(this: &Self) -> Raw;

    /// Some value of the type, for a `None` to hold.
    fn __blank() -> Raw {
        Raw::of(Data::Unset)
    }
}

/// A literal, a constant or a static.
pub fn constant<T: Lift>(value: &T) -> Sym<T> {
    Sym::new(Raw::record(|| T::__lift(value).place()))
}

/// [`Lift::__lift`] for an element.
pub fn lift_element<T: Flat>(element: &T) -> Raw {
    let mut scalars = element::scalars(element).into_iter();
    let mut next = |scalar| Term::integer(scalar, scalars.next().unwrap_or(0).into());
    Raw::of(Data::assemble(&T::__layout(), &mut next))
}

/// [`Lift::__blank`] for an element.
pub fn blank_element<T: Flat>() -> Raw {
    Raw::of(Data::blank(&T::__layout()))
}

macro_rules! elements {
    ($([$($generics:tt)*] $element:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Lift for $element {
            fn __lift(this: &Self) -> Raw {
                lift_element(this)
            }

            fn __blank() -> Raw {
                blank_element::<Self>()
            }
        }
    )*};
}

elements!([] bool, [] u8, [] u16, [] u32, [] u64, [] usize, [] i8, [] i16, [] i32, [] i64, [] isize);
elements!([] f32, [] f64, [] (), [T: crate::Element] Complex<T>);

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($item: Lift),*> Lift for ($($item,)*) {
            fn __lift(this: &Self) -> Raw {
                super::record(&[$((stringify!($index), $item::__lift(&this.$index))),*])
            }

            fn __blank() -> Raw {
                super::record(&[$((stringify!($index), $item::__blank())),*])
            }
        }
    )*};
}

element::for_tuples!(tuples);

fn lift_items<T: Lift>(items: &[T]) -> Flow<Data> {
    limits::check_constant(items.len())?;
    Ok(Data::array(items.iter().map(|item| T::__lift(item).read()).collect::<Flow<Vec<_>>>()?))
}

#[diagnostic::do_not_recommend]
impl<T: Lift, const N: usize> Lift for [T; N] {
    fn __lift(this: &Self) -> Raw {
        Raw::record(|| lift_items(this))
    }

    fn __blank() -> Raw {
        Raw::record(|| limits::repeated(T::__blank().read()?, N))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Lift> Lift for [T] {
    fn __lift(this: &Self) -> Raw {
        Raw::record(|| Ok(lift_items(this)?.slice(Term::index(0), Term::index(this.len()))))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Lift> Lift for Option<T> {
    fn __lift(this: &Self) -> Raw {
        let content = this.as_ref().map_or_else(T::__blank, T::__lift);
        Raw::record(|| Ok(Data::option(Term::bool(this.is_some()), content.read()?)))
    }

    fn __blank() -> Raw {
        Self::__lift(&None)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Lift + ?Sized> Lift for &T {
    fn __lift(this: &Self) -> Raw {
        T::__lift(this)
    }

    fn __blank() -> Raw {
        T::__blank()
    }
}

// No constant holds a `&mut`, but a `None` can have that type.
#[diagnostic::do_not_recommend]
impl<T: Lift + ?Sized> Lift for &mut T {
    fn __lift(this: &Self) -> Raw {
        T::__lift(this)
    }
}

#[diagnostic::do_not_recommend]
impl Lift for str {
    fn __lift(this: &Self) -> Raw {
        Raw::of(Data::Text(this.into()))
    }
}

#[diagnostic::do_not_recommend]
impl Lift for Ordering {
    fn __lift(this: &Self) -> Raw {
        Raw::of(Data::from(Term::integer(Scalar::I8, *this as i128)))
    }

    fn __blank() -> Raw {
        Self::__lift(&Self::Equal)
    }
}
