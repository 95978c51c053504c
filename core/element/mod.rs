//! Elements: the values that arrays hold and kernels compute with.
//!
//! An element is flattened to scalars, and everything below the typed front sees only those.

mod builtin;
mod discriminants;
mod layout;
mod position;

pub(crate) use builtin::for_tuples;
pub use discriminants::Discriminants;
pub(crate) use layout::Column;
pub use layout::{Field, Layout, Role};
pub(crate) use position::Position;

use crate::trace::staged::{Lift, Peel};

/// A value that an [`Array`](crate::Array) can hold and a kernel can take or return.
///
/// Floats, integers of up to 64 bits and `bool` are elements, and so are arrays, tuples and
/// `Option`s of elements, [`Vec2`](crate::Vec2), [`Vec3`](crate::Vec3), [`Vec4`](crate::Vec4) and
/// [`Complex`](crate::Complex). Derive it for your own structs and fieldless enums; it cannot be
/// implemented by hand.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[derive(Clone, Copy, Debug, PartialEq, Element)]
/// struct Body {
///     position: Vec3,
///     mass: f32,
/// }
///
/// let sun = Body { position: Vec3::ZERO, mass: 2e30 };
/// assert_eq!(Device::cpu().upload(&[sun])?.item()?, sun);
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a value in a kernel",
    note = "if it is your own struct or fieldless enum, add `#[derive(Clone, Copy, Element)]`"
)]
pub trait Element: Flat + Lift + Peel<Peeled = Self> {}

/// How an element comes apart into scalars. It seals [`Element`].
///
/// A scalar travels as its bits, zero-extended to a `u64`. A bound of `Element` brings these names
/// into scope, so they are ones that no user's trait has.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a value in a kernel",
    note = "if it is your own struct or fieldless enum, add `#[derive(Clone, Copy, Element)]`"
)]
pub trait Flat: Copy + Send + Sync + 'static {
    /// The scalars of the type, with their names and nesting.
    fn __layout() -> Layout;

    /// Gives each scalar to `put`, in the order of the layout.
    fn __flatten(&self, put: &mut impl FnMut(u64));

    /// Takes each scalar from `take`, in the order of the layout. Any bits make some valid value.
    fn __assemble(take: &mut impl FnMut() -> u64) -> Self;
}

/// The scalars of `element`, in the order of its layout.
pub(crate) fn scalars<T: Flat>(element: &T) -> Vec<u64> {
    let mut scalars = Vec::new();
    element.__flatten(&mut |bits| scalars.push(bits));
    scalars
}
