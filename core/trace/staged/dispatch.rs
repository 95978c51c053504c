//! Finds the staged function of a method, an associated function or an operator, by trait selection.
//!
//! `#[device] impl` implements these traits, so nothing need be in scope to call a staged function. A name is
//! a const parameter: its [`hash`]. `Tag` is always inferred. It keeps the library's blanket impls
//! apart, and gives an impl on a foreign type the local type that the orphan rule asks for.

use super::{Raw, Sym, locate};
use crate::trace::data::Data;
use crate::trace::library::{self, Relation};
use crate::trace::place::{Place, Root};

/// FNV-1a. The macros compute the same.
pub const fn hash(name: &str) -> u64 {
    let (mut hash, mut k) = (0xcbf2_9ce4_8422_2325_u64, 0);
    while k < name.len() {
        hash = (hash ^ name.as_bytes()[k] as u64).wrapping_mul(0x100_0000_01b3);
        k += 1;
    }
    hash
}

/// The name of a method or an operator.
pub struct Name<const NAME: u64>;

/// A type that a kernel can work with, and what it is without its references.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    note = "if it is your own struct or fieldless enum, add `#[derive(Clone, Copy, Element)]`",
    note = "if it is a type parameter, bound it by `Real`, `Element` or a `#[device]` trait"
)]
pub trait Peel {
    /// The type on which methods are looked up.
    type Peeled: ?Sized;
}

#[diagnostic::do_not_recommend]
impl<T: Peel + ?Sized> Peel for &T {
    type Peeled = T::Peeled;
}

#[diagnostic::do_not_recommend]
impl<T: Peel + ?Sized> Peel for &mut T {
    type Peeled = T::Peeled;
}

/// The staged function of a method. `Arguments` is a tuple of [`Sym`]s, without the receiver.
#[diagnostic::on_unimplemented(
    message = "this method of `{Self}` is not available in a kernel",
    label = "cannot run on the device",
    note = "if it is yours, put `#[device]` on its `impl` block; if not, write it out, as a loop if need be"
)]
pub trait Method<Tag, const NAME: u64, Arguments, Output> {
    /// Records a call.
    fn __method(call: Call) -> Raw;
}

/// The staged function of a function that is called by a path, such as `Vec3::new` or `f32::sqrt`.
#[diagnostic::on_unimplemented(
    message = "this function of `{Self}` is not available in a kernel",
    label = "cannot run on the device",
    note = "if it is yours, put `#[device]` on its `impl` block"
)]
pub trait Associated<Tag, const NAME: u64, Arguments, Output> {
    /// Records a call.
    fn __function(arguments: &[Raw]) -> Raw;
}

/// The staged function of an operator, named as the method of its trait is.
#[diagnostic::on_unimplemented(
    message = "this operator on `{Self}` is not available in a kernel",
    label = "cannot run on the device",
    note = "if it is yours, put `#[device]` on its `impl` block, or above its `#[derive]`"
)]
pub trait Operator<const NAME: u64, Right: ?Sized> {
    /// Whether a comparison is that of the IR.
    const __IS_NATIVE: bool = false;

    /// Records the operation. What is assigned to or indexed is a place, and so is an item.
    fn __operator(operands: &[Raw]) -> Raw;
}

/// The receiver and the arguments of a method.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub(in crate::trace) place: Raw,
    /// What the receiver referred to before the arguments were evaluated.
    pub(in crate::trace) value: Raw,
    pub(in crate::trace) arguments: &'a [Raw],
}

impl Call<'_> {
    /// All arguments of a method that takes `self` or `&self`.
    pub fn by_value(self) -> Vec<Raw> {
        [&[self.value], self.arguments].concat()
    }

    /// All arguments of a method that takes `&mut self`.
    pub fn by_mut(self) -> Vec<Raw> {
        let receiver = Raw::record(|| self.place.place()?.peeled()?.borrowed());
        [&[receiver], self.arguments].concat()
    }
}

/// What the receiver of a method refers to now.
#[track_caller]
pub fn receiver(place: Raw) -> Raw {
    locate();
    Raw::record(|| place.read()?.peeled())
}

/// The operands of an operator that takes `&mut self`.
pub fn with_first_borrowed(operands: &[Raw]) -> Vec<Raw> {
    Call { place: operands[0], value: Raw::NOTHING, arguments: &operands[1..] }.by_mut()
}

/// The place to which the result of a user's `index` or `index_mut` refers.
pub fn indexed(reference: Raw) -> Raw {
    Raw::record(|| {
        Ok(match reference.read()? {
            Data::Mut(place) => (*place).clone(),
            shared => Place::Path(Root::Lent(shared), Vec::new()),
        })
    })
}

/// `place.name(arguments)`. `value` is from [`receiver`].
#[track_caller]
pub fn method<const NAME: u64, Tag, T: Peel + ?Sized, Arguments, Output>(
    _: Name<NAME>,
    _: (Sym<Output>, Arguments),
    place: Sym<T>,
    value: Raw,
    arguments: &[Raw],
) -> Raw
where
    T::Peeled: Method<Tag, NAME, Arguments, Output>,
{
    locate();
    T::Peeled::__method(Call { place: place.raw(), value, arguments })
}

/// `T::name(arguments)`.
#[track_caller]
pub fn associated<const NAME: u64, Tag, T, Arguments, Output>(
    _: Name<NAME>,
    _: (Sym<Output>, Arguments),
    _: Sym<T>,
    arguments: &[Raw],
) -> Raw
where
    T: Associated<Tag, NAME, Arguments, Output> + ?Sized,
{
    locate();
    T::__function(arguments)
}

/// An arithmetic operator or an assignment with one. A unary operator has `()` on the right.
#[track_caller]
pub fn operator<const NAME: u64, L: Operator<NAME, R>, R>(
    _: Name<NAME>,
    left: Sym<L>,
    right: Sym<R>,
) -> Raw {
    locate();
    L::__operator(&[left.raw(), right.raw()])
}

/// The place `base[index]`.
#[track_caller]
pub fn index<const NAME: u64, T: Peel + ?Sized, I>(
    _: Name<NAME>,
    base: Sym<T>,
    index: Sym<I>,
) -> Raw
where
    T::Peeled: Operator<NAME, I>,
{
    locate();
    T::Peeled::__operator(&[base.raw(), index.raw()])
}

/// A comparison, by way of the operator `NAME`, which is `eq` or `partial_cmp`.
#[track_caller]
pub fn compare<const NAME: u64, L: Peel + ?Sized, R: Peel + ?Sized>(
    _: Name<NAME>,
    relation: Relation,
    left: Sym<L>,
    right: Sym<R>,
) -> Sym<bool>
where
    L::Peeled: Operator<NAME, R::Peeled>,
{
    locate();
    let staged = (!L::Peeled::__IS_NATIVE).then_some(L::Peeled::__operator as fn(&[Raw]) -> Raw);
    Sym::new(library::relate(relation, staged, left.raw(), right.raw()))
}
