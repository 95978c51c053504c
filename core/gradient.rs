//! `value_and_grad`: the gradient of a whole program.

use crate::adjoint::as_gradient;
use crate::element::{Layout, for_tuples, scalars};
use crate::graph::{self, Back};
use crate::storage::Storage;
use crate::view::Node;
use crate::{Array, Element, Error, ErrorKind, Real, Result};

/// The value of a `body` of ordinary calls, and its gradient in each of the `inputs`.
///
/// The inputs are an `&Array`, or a tuple of them. The body gets them in the same form, and returns one float in an
/// array. Arrays that it captures are constants. Each gradient has the type and the shape of its input. See `docs/derivatives.md`.
///
/// ```
/// use tilefuse::prelude::*;
///
/// let device = Device::best()?;
/// let (xs, scale) = (device.upload(&[1.0, 2.0])?, device.filled([], 3.0)?);
/// let (loss, (by_xs, by_scale)) = value_and_grad((&xs, &scale), |(xs, scale)| {
///     let running = (xs * scale).cumulative_sum()?;
///     (&running * &running).sum()
/// })?;
/// assert_eq!((loss.item()?, by_scale.item()?), (90.0, 60.0));
/// assert_eq!(by_xs.to_vec()?, [72.0, 54.0]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
///
/// # Errors
///
/// Any that the body returns. It is also an error to read a value that varies to the host, which would cut the chain rule.
pub fn value_and_grad<I: Inputs, R: Real>(
    inputs: I,
    body: impl for<'a> FnOnce(I::Lent<'a>) -> Result<Array<R>>,
) -> Result<(Array<R>, I::Gradient)> {
    differentiate(None, inputs, body)
}

/// [`value_and_grad`], where the checkpoints of a time loop take at most so many `bytes`. With fewer, more
/// steps are taken again. The gradient is the same.
///
/// ```
/// # use tilefuse::prelude::*;
/// let rate = Device::best()?.filled([], 2.0)?;
/// let (_, slope) = tilefuse::value_and_grad_within(1 << 20, &rate, |rate| {
///     let mut x = rate.try_clone()?;
///     repeat(&mut x, |x, _| Ok(*x = (&*x * rate).to_array()?)).steps(9)?;
///     Ok(x)
/// })?;
/// assert_eq!(slope.item()?, 10.0 * 512.0);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub fn value_and_grad_within<I: Inputs, R: Real>(
    bytes: usize,
    inputs: I,
    body: impl for<'a> FnOnce(I::Lent<'a>) -> Result<Array<R>>,
) -> Result<(Array<R>, I::Gradient)> {
    differentiate(Some(bytes), inputs, body)
}

fn differentiate<I: Inputs, R: Real>(
    budget: Option<usize>,
    inputs: I,
    body: impl for<'a> FnOnce(I::Lent<'a>) -> Result<Array<R>>,
) -> Result<(Array<R>, I::Gradient)> {
    graph::refuse("hold a `value_and_grad`", "call that in a plain loop")?;
    let (mut back, mut variables) = (Back::new(budget), Vec::new());
    inputs.__map(&mut Visitor(&mut |array, _| {
        variables.push(array.fork()?);
        Ok(Storage::empty())
    }))?;
    let (start, mut variables) = (back.start(&mut variables), variables.into_iter());
    let own = inputs.__map(&mut Visitor(&mut |_, _| variables.next().ok_or_else(lost)))?;
    let value = back.forward(|| body(I::__lend(&own)))?;
    if value.len() != 1 {
        let message = format!(
            "the body of `value_and_grad` must return one float, not the shape {:?}; reduce it, as by `sum`",
            value.shape()
        );
        return Err(Error::new(ErrorKind::Shape, message));
    }
    let one = Storage::filled(value.device(), &[], &R::__layout(), &scalars(&R::ONE))?;
    back.give(&Node::array(value.storage()), &R::__layout(), one)?;
    let mut adjoints = back.backward(start)?.into_iter();
    let gradient = inputs.__map(&mut Visitor(&mut |array, layout| {
        as_gradient(adjoints.next().flatten(), array, &layout)
    }))?;
    Ok((value, gradient))
}

fn lost() -> Error {
    Error::internal("an input was lost")
}

/// What [`value_and_grad`] takes: an `&Array`, a tuple of such inputs, or a reference to a tuple, a fixed array or a
/// `Vec` of arrays.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the inputs of `value_and_grad`",
    note = "pass an `&Array`, or a tuple of them; keep a number in an array of rank 0"
)]
pub trait Inputs {
    /// The same form, with an array for each gradient.
    type Gradient: 'static;

    /// The same form, as the body gets it.
    type Lent<'a>;

    #[doc(hidden)]
    fn __map(&self, visitor: &mut Visitor) -> Result<Self::Gradient>;

    #[doc(hidden)]
    fn __lend(arrays: &Self::Gradient) -> Self::Lent<'_>;
}

/// Makes an array of each, which has items of that layout. It seals [`Inputs`].
pub struct Visitor<'a>(&'a mut dyn FnMut(&Storage, Layout) -> Result<Storage>);

/// Arrays that are held together.
pub trait Owned: Sized + 'static {
    fn __map_owned(&self, visitor: &mut Visitor) -> Result<Self>;
}

impl<T: Element> Owned for Array<T> {
    fn __map_owned(&self, visitor: &mut Visitor) -> Result<Self> {
        (visitor.0)(self.storage(), T::__layout()).map(Self::from_storage)
    }
}

impl<S: Owned> Owned for Vec<S> {
    fn __map_owned(&self, visitor: &mut Visitor) -> Result<Self> {
        self.iter().map(|member| member.__map_owned(visitor)).collect()
    }
}

impl<S: Owned, const N: usize> Owned for [S; N] {
    fn __map_owned(&self, visitor: &mut Visitor) -> Result<Self> {
        let all = self.iter().map(|member| member.__map_owned(visitor));
        all.collect::<Result<Vec<_>>>()?.try_into().map_err(|_| lost())
    }
}

impl<S: Owned> Inputs for &S {
    type Gradient = S;
    type Lent<'a> = &'a S;

    fn __map(&self, visitor: &mut Visitor) -> Result<S> {
        self.__map_owned(visitor)
    }

    fn __lend(arrays: &S) -> &S {
        arrays
    }
}

macro_rules! tuples {
    ($(($($member:ident $index:tt),*))*) => {$(
        impl<$($member: Owned),*> Owned for ($($member,)*) {
            fn __map_owned(&self, visitor: &mut Visitor) -> Result<Self> {
                Ok(($(self.$index.__map_owned(visitor)?,)*))
            }
        }

        impl<$($member: Inputs),*> Inputs for ($($member,)*) {
            type Gradient = ($($member::Gradient,)*);
            type Lent<'a> = ($($member::Lent<'a>,)*);

            fn __map(&self, visitor: &mut Visitor) -> Result<Self::Gradient> {
                Ok(($(self.$index.__map(visitor)?,)*))
            }

            fn __lend(arrays: &Self::Gradient) -> Self::Lent<'_> {
                ($($member::__lend(&arrays.$index),)*)
            }
        }
    )*};
}

for_tuples!(tuples);
