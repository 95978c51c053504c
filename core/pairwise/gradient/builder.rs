//! The methods that ask a pairwise call for a gradient.

use std::any::type_name;

use super::sides::Arrays;
use super::{Differentiable, SOURCES};
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::Node;
use crate::view::kernel_builder::parts_of;
use crate::{Argument, Array, Element, Error, ErrorKind, Pairwise, Result, derivative};

/// Gradients. Each is that of the sum over all targets of `weight * output`, where `output` is what
/// [`sum`](Self::sum) gives. The weight is one value, or an array or a view in the targets' shape.
///
/// A gradient has the type and the shape of what it is taken in, and is zero in all but floats.
/// [`Differentiable`] says what that is for rows. Each call fails as `sum` does, or if the kernel makes a float from the bits of another.
impl<'a, Target, Source, Output: Element> Pairwise<'a, Target, Source, Output> {
    /// The gradient in each target.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[pairwise]
    /// fn energy(x: f64, anchor: f64) -> f64 {
    ///     0.5 * (x - anchor).powi(2)
    /// }
    ///
    /// let device = Device::best()?;
    /// let (xs, anchors) = (device.upload(&[0.0, 5.0])?, device.upload(&[1.0, 2.0])?);
    /// assert_eq!(energy::over(&xs, &anchors).grad_targets(-1.0)?.to_vec()?, [3.0, -7.0]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn grad_targets(self, weight: impl Argument<'a, Output>) -> Result<Target::Gradient>
    where
        Target: Differentiable,
    {
        self.grad_side::<Target>(0, weight)
    }

    /// The gradient in each source. Over lists it has an item for each of all the lists in a row,
    /// but for `sources.gather(&links)` one for each of `sources`.
    pub fn grad_sources(self, weight: impl Argument<'a, Output>) -> Result<Source::Gradient>
    where
        Source: Differentiable,
    {
        self.grad_side::<Source>(SOURCES, weight)
    }

    fn grad_side<Side: Differentiable>(
        self,
        position: usize,
        weight: impl Argument<'a, Output>,
    ) -> Result<Side::Gradient> {
        typed::<Side>(self.gradient(position, weight.bind(), false, |_| Ok(()))?)
    }

    /// The arrays of the gradient, and then the value if it `wants_value`. `check` may refuse the kernel first.
    fn gradient(
        self,
        position: usize,
        weight: Node<'a>,
        wants_value: bool,
        check: impl Fn(Kernel) -> Result<()> + 'static,
    ) -> Result<Vec<Storage>> {
        self.call.gradient_with((position, wants_value), weight, self.options, check)
    }

    /// The gradient in the argument of `over` at `position`, counted from 0, whose type is `T`. That
    /// of a later argument is an array of rank 0. For a `&[T]` it has the shape of the table, or of the
    /// array whose rows are taken.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[pairwise]
    /// fn energy(x: f64, anchor: f64, stiffness: f64) -> f64 {
    ///     0.5 * stiffness * (x - anchor).powi(2)
    /// }
    ///
    /// let xs = Device::best()?.upload(&[0.0, 2.0])?;
    /// assert_eq!(energy::over(&xs, &xs, 7.0).grad_argument::<f64>(2, 1.0)?.item()?, 4.0);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn grad_argument<T: Element>(
        self,
        position: usize,
        weight: impl Argument<'a, Output>,
    ) -> Result<Array<T>> {
        let check = move |kernel| check_argument::<T>(kernel, position);
        typed::<T>(self.gradient(position, weight.bind(), false, check)?)
    }

    /// The outputs and [`grad_argument`](Self::grad_argument), from one pass over the pairs.
    /// `position` is 0 for the targets, or that of a later argument.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// # #[pairwise]
    /// # fn energy(x: f64, anchor: f64) -> f64 {
    /// #     0.5 * (x - anchor).powi(2)
    /// # }
    /// let xs = Device::best()?.upload(&[0.0, 2.0])?;
    /// let (energies, forces) = energy::over(&xs, &xs).value_and_grad::<f64>(0, -1.0)?;
    /// assert_eq!((energies.to_vec()?, forces.to_vec()?), (vec![2.0, 2.0], vec![2.0, -2.0]));
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn value_and_grad<T: Element>(
        self,
        position: usize,
        weight: impl Argument<'a, Output>,
    ) -> Result<(Array<Output>, Array<T>)> {
        let mut arrays = self.gradient(position, weight.bind(), true, move |kernel| {
            check_argument::<T>(kernel, position)?;
            if position == SOURCES {
                let message = "the outputs belong to the targets, so they cannot come from the pass for \
                           the sources; call `sum` and `grad_sources`";
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
            Ok(())
        })?;
        let value =
            arrays.pop().ok_or_else(|| Error::internal("a gradient came without its value"))?;
        Ok((Array::from_storage(value), typed::<T>(arrays)?))
    }

    /// Makes the gradients, and the outputs that come with them, those of
    /// [`log_sum_exp`](Self::log_sum_exp) in place of `sum`. `sum` itself is then an error.
    pub fn through_log_sum_exp(mut self) -> Self {
        self.call.is_through_logarithm = true;
        self
    }
}

fn typed<T: Differentiable>(arrays: Vec<Storage>) -> Result<T::Gradient> {
    T::__gradient(&mut Arrays(arrays.into_iter()))
}

/// A slice or a `Table` is asked for by the type of its items.
fn check_argument<T: Element>(kernel: Kernel, position: usize) -> Result<()> {
    let parameter = kernel.parameters().into_iter().nth(position);
    let parameter = parameter.map(|parameter| {
        let items = parameter.shaped_items().unwrap_or(&parameter.layout);
        Parameter::of_layout(parameter.name, items.clone())
    });
    if let Some(tuple) =
        parameter.as_ref().filter(|&tuple| position <= SOURCES && parts_of(tuple).1 > 0)
    {
        let message = format!(
            "`{}` of {kernel} is a tuple with a slice, so its gradient is several arrays; call \
             `grad_targets` or `grad_sources`",
            tuple.name
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    derivative::check_argument(
        kernel,
        position,
        parameter.as_ref(),
        (T::__layout(), type_name::<T>()),
    )
}
