//! `value_and_grad`: the gradient of a whole program.

use std::cell::RefCell;

use crate::adjoint::as_gradient;
use crate::element::{Layout, for_tuples, scalars};
use crate::graph::{self, Back, Recording};
use crate::storage::Storage;
use crate::view::{Kind, Node};
use crate::{Array, Element, Error, ErrorKind, Real, Result};

/// The value of a `body` of ordinary calls, and its gradient in each of the `inputs`.
///
/// The inputs are an `&Array`, or a tuple of them. The body gets them in the same form, and returns one float in an
/// array. Arrays that it captures are constants. Each gradient has the type and the shape of its input. See `docs/gradients.md`.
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
    let mut arrays = Vec::new();
    inputs.__map(&mut Visitor(&mut |array, layout| {
        arrays.push((array.share(), layout));
        Ok(Storage::empty())
    }))?;
    let typed = |arrays: Vec<Storage>| {
        let mut arrays = arrays.into_iter();
        inputs.__map(&mut Visitor(&mut |_, _| arrays.next().ok_or_else(lost)))
    };
    let (mut body, mut lent) = (Some(body), None);
    let body = &mut |variables: &[Storage]| {
        let own = typed(variables.iter().map(Storage::share).collect())?;
        let value = body.take().ok_or_else(lost)?(I::__lend(&own));
        // These are only other handles, so they must outlive any recording, which would hear of their end.
        lent = Some(own);
        value.map(Array::into_storage)
    };
    let problem = Problem { budget, value: R::__layout(), one: scalars(&R::ONE) };
    let mut found = match graph::is_recording() {
        true => problem.record(arrays, body),
        false => problem.solve(&arrays, body),
    }?;
    let value = Array::from_storage(found.pop().ok_or_else(lost)?);
    Ok((value, typed(found)?))
}

/// A gradient without its types.
struct Problem {
    budget: Option<usize>,
    /// The layout of the value, and the scalars of its adjoint.
    value: Layout,
    one: Vec<u64>,
}

/// It takes the inputs.
type Body<'a> = &'a mut dyn FnMut(&[Storage]) -> Result<Storage>;

impl Problem {
    /// The gradient in each of the `inputs`, and then the value.
    fn solve(&self, inputs: &[(Storage, Layout)], body: Body) -> Result<Vec<Storage>> {
        let (mut back, mut variables) = (Back::new(self.budget), forks(inputs)?);
        let start = back.start(&mut variables);
        let value = back.forward(|| body(&variables))?;
        if value.len() != 1 {
            let message = format!(
                "the body of `value_and_grad` must return one float, not the shape {:?}; reduce it, as by `sum`",
                value.shape()
            );
            return Err(Error::new(ErrorKind::Shape, message));
        }
        let one = Storage::filled(value.device(), &[], &self.value, &self.one)?;
        back.give(&Node::array(&value), &self.value, one)?;
        let each = back.backward(start)?.into_iter().zip(inputs);
        each.map(|(adjoint, (array, layout))| as_gradient(adjoint, array, layout))
            .chain([Ok(value)])
            .collect()
    }

    /// The same in the body of a loop. That takes it as one call, which runs a recording of this `body`.
    fn record(self, inputs: Vec<(Storage, Layout)>, body: Body) -> Result<Vec<Storage>> {
        let mut own = forks(&inputs)?;
        let recording = Recording::of_gradient(&Vec::from_iter(&mut own));
        // With a tape open, it makes the calls that it would make for one.
        let value = Back::new(None).forward(|| graph::untaped(|| body(&own)))?;
        let mut program = recording.finish(&Vec::from_iter(&mut own), Some(&value))?;
        let (slots, outside): (Vec<_>, Vec<_>) = program.take_outside().into_iter().unzip();
        let (arrays, layouts): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
        let method = ("value_and_grad", program.fingerprint.0, self.budget);
        let (program, read) =
            (RefCell::new(program), arrays.iter().chain(&outside).map(Node::array).collect());
        graph::record::<Vec<Node>, _>(method, None, read, move |read| {
            let shared = |node: &Node| {
                if let Kind::Array(array) = node.kind { Ok(array.share()) } else { Err(lost()) }
            };
            let mut arrays = read.iter().map(shared).collect::<Result<Vec<_>>>()?;
            let program = &mut *program.borrow_mut();
            program.lend(slots.iter().copied().zip(arrays.split_off(layouts.len())));
            let found = self.solve(
                &Vec::from_iter(arrays.into_iter().zip(layouts.clone())),
                &mut |variables| {
                    let mut state: Vec<_> = variables.iter().map(Storage::share).collect();
                    program.run(&mut Vec::from_iter(&mut state), 0, false)?.ok_or_else(lost)
                },
            );
            program.take_outside();
            found
        })
    }
}

fn forks(inputs: &[(Storage, Layout)]) -> Result<Vec<Storage>> {
    inputs.iter().map(|(array, _)| array.fork()).collect()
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
