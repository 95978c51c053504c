//! The elements that std and `num_complex` define.

use num_complex::Complex;

use super::{Element, Field, Flat, Layout, Role};
use crate::ir::Scalar;

macro_rules! scalars {
    ($($rust:ty: $scalar:ident, $to_bits:expr, $from_bits:expr;)*) => {$(
        impl Element for $rust {}

        #[diagnostic::do_not_recommend]
        impl Flat for $rust {
            fn __layout() -> Layout {
                Layout::Scalar(Scalar::$scalar)
            }

            #[inline]
            fn __flatten(&self, put: &mut impl FnMut(u64)) {
                put(($to_bits)(*self));
            }

            #[inline]
            fn __assemble(take: &mut impl FnMut() -> u64) -> Self {
                ($from_bits)(take())
            }
        }
    )*};
}

scalars! {
    bool: Bool, u64::from, |bits| bits != 0;
    u8: U8, u64::from, |bits| bits as u8;
    u16: U16, u64::from, |bits| bits as u16;
    u32: U32, u64::from, |bits| bits as u32;
    u64: U64, u64::from, u64::from;
    usize: U64, |n| n as u64, |bits| bits as usize;
    i8: I8, |n| u64::from(n as u8), |bits| bits as i8;
    i16: I16, |n| u64::from(n as u16), |bits| bits as i16;
    i32: I32, |n| u64::from(n as u32), |bits| bits as i32;
    i64: I64, |n| n as u64, |bits| bits as i64;
    isize: I64, |n| n as u64, |bits| bits as isize;
    f32: F32, |x: f32| u64::from(x.to_bits()), |bits| f32::from_bits(bits as u32);
    f64: F64, f64::to_bits, f64::from_bits;
}

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        impl<$($item: Element),*> Element for ($($item,)*) {}

        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple has no fields")]
        #[diagnostic::do_not_recommend]
        impl<$($item: Element),*> Flat for ($($item,)*) {
            fn __layout() -> Layout {
                Layout::Struct(vec![$(
                    Field { name: stringify!($index), layout: $item::__layout(), role: Role::Member }
                ),*])
            }

            #[inline]
            fn __flatten(&self, put: &mut impl FnMut(u64)) {
                $(self.$index.__flatten(put);)*
            }

            #[inline]
            fn __assemble(take: &mut impl FnMut() -> u64) -> Self {
                ($($item::__assemble(take),)*)
            }
        }
    )*};
}

/// Calls a macro with the type parameters and the fields of each tuple but the empty one.
macro_rules! for_tuples {
    ($callback:ident) => {
        $callback! {
            (A 0)
            (A 0, B 1)
            (A 0, B 1, C 2)
            (A 0, B 1, C 2, D 3)
            (A 0, B 1, C 2, D 3, E 4)
            (A 0, B 1, C 2, D 3, E 4, F 5)
            (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
            (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
            (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8)
            (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9)
            (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10)
            (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10, L 11)
        }
    };
}

pub(crate) use for_tuples;

tuples! { () }
for_tuples!(tuples);

impl<T: Element, const N: usize> Element for [T; N] {}

#[diagnostic::do_not_recommend]
impl<T: Element, const N: usize> Flat for [T; N] {
    fn __layout() -> Layout {
        Layout::Array(Box::new(T::__layout()), N)
    }

    #[inline]
    fn __flatten(&self, put: &mut impl FnMut(u64)) {
        self.iter().for_each(|item| item.__flatten(put));
    }

    #[inline]
    fn __assemble(take: &mut impl FnMut() -> u64) -> Self {
        std::array::from_fn(|_| T::__assemble(take))
    }
}

impl<T: Element> Element for Option<T> {}

#[diagnostic::do_not_recommend]
impl<T: Element> Flat for Option<T> {
    fn __layout() -> Layout {
        Layout::Option(Box::new(T::__layout()))
    }

    #[inline]
    fn __flatten(&self, put: &mut impl FnMut(u64)) {
        self.is_some().__flatten(put);
        self.unwrap_or_else(|| T::__assemble(&mut || 0)).__flatten(put);
    }

    #[inline]
    fn __assemble(take: &mut impl FnMut() -> u64) -> Self {
        let (is_some, content) = (bool::__assemble(take), T::__assemble(take));
        is_some.then_some(content)
    }
}

impl<T: Element> Element for Complex<T> {}

#[diagnostic::do_not_recommend]
impl<T: Element> Flat for Complex<T> {
    fn __layout() -> Layout {
        Layout::Struct(
            ["re", "im"]
                .map(|name| Field { name, layout: T::__layout(), role: Role::Plain })
                .into(),
        )
    }

    #[inline]
    fn __flatten(&self, put: &mut impl FnMut(u64)) {
        (self.re, self.im).__flatten(put);
    }

    #[inline]
    fn __assemble(take: &mut impl FnMut() -> u64) -> Self {
        Self { re: T::__assemble(take), im: T::__assemble(take) }
    }
}
