//! The typed face of an elementwise call.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use super::InPlace;
use super::whole::reduce;
use crate::adjoint::map;
use crate::exec::Options;
use crate::ir::passes::FloatMode;
use crate::primitives::map::Op;
use crate::reduce::{Reducer, Request, reductions};
use crate::trace::Kernel;
use crate::view::{Bind, IntoNode, Node, Operand};
use crate::{Argument, Array, Element, IntoView, Result, cluster, derivative};

/// A call of an [`#[elementwise]`](macro@crate::elementwise) kernel, as its `over` returns it.
/// Nothing runs until [`apply`](Self::apply), [`update`](Self::update) or a reduction.
///
/// It is also a view. Given to another kernel, it is computed inside that one, with no array between.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[elementwise]
/// fn axpy(y: f32, a: f32, x: f32) -> f32 {
///     y + a * x
/// }
///
/// let device = Device::best()?;
/// let (x, mut y) = (device.upload(&[1.0, 2.0])?, device.upload(&[10.0, 20.0])?);
/// axpy::over(&mut y, 2.0, &x).update()?;
/// assert_eq!(y.to_vec()?, [12.0, 24.0]);
///
/// let twice = axpy::over(axpy::over(&y, -1.0, &x), -1.0, &x).apply()?;
/// assert_eq!(twice.to_vec()?, [10.0, 20.0]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[must_use = "a kernel does not run until you call `apply`, `update` or a reduction"]
pub struct Elementwise<'a, First, Output> {
    pub(crate) op: Op<'a>,
    options: Options<'a>,
    signature: PhantomData<fn(First) -> Output>,
}

/// What an elementwise kernel's `over` calls.
pub fn elementwise<'a, First, Output>(
    kernel: Kernel,
    first: Operand<'a>,
    later: Vec<Node<'a>>,
) -> Elementwise<'a, First, Output> {
    let op = Op { kernel, first, later, mode: FloatMode::Fast };
    Elementwise { op, options: Options::default(), signature: PhantomData }
}

impl<'a, First, Output: Element> Elementwise<'a, First, Output> {
    /// Makes `+ - * /` and `sqrt` match the plain function bit for bit, keeps subnormals, and
    /// compensates every addition of a sum. Kernels that are fused together are all exact if one is.
    pub fn exact(mut self) -> Self {
        self.op.mode = FloatMode::Exact;
        self
    }

    /// Calls `report` with the fraction done, about every 100 ms and with 1 at the end, on this
    /// thread. If it breaks, the call stops with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
    ///
    /// A kernel that is fused into another reports nothing of its own.
    pub fn progress(mut self, report: impl FnMut(f64) -> ControlFlow<()> + 'a) -> Self {
        self.options.progress = Some(Box::new(report));
        self
    }

    /// Takes the items as this rank's share. A reduction is then of all ranks' items, in rank order.
    ///
    /// Every rank must make the same call, and an error on one is an error on all. See `docs/cluster.md`.
    #[cfg(feature = "mpi")]
    pub fn across(mut self, cluster: &'a crate::Cluster) -> Self {
        self.options.ranks = Some(&cluster.ranks);
        self
    }

    /// The CUDA that [`apply`](Self::apply) runs. It needs neither a GPU nor NVRTC.
    pub fn cuda_source(&self) -> Result<String> {
        self.op.cuda_source()
    }

    /// The kernel's result for each item, as a new array of the arguments' shape, on their device.
    ///
    /// # Errors
    ///
    /// If the arguments differ in shape or in device, or the kernel does what would panic in Rust.
    pub fn apply(self) -> Result<Array<Output>> {
        map::apply(self.op, self.options).map(Array::from_storage)
    }

    /// Replaces each item of the first argument with the kernel's result for it. A kernel whose first
    /// parameter is a tuple can update an array for each member, given as `(&mut a, &mut b)`.
    ///
    /// # Errors
    ///
    /// As for [`apply`](Self::apply). After a trap the array is as it was. After a cancellation, the
    /// error says how many of the first items were updated, and the others are as they were.
    pub fn update(self) -> Result<()>
    where
        First: InPlace<Output>,
    {
        map::update(self.op, self.options)
    }

    /// The sum of all the results, in an array of rank 0 that stays on the device. The results are
    /// never stored. It is as accurate and as repeatable as [`Pairwise::sum`](crate::Pairwise::sum).
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[elementwise]
    /// fn times(a: f32, b: f32) -> f32 {
    ///     a * b
    /// }
    ///
    /// let xs = Device::best()?.upload(&[3.0, 4.0])?;
    /// assert_eq!(times::over(&xs, &xs).sum()?.item()?, 25.0);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`apply`](Self::apply), or if the results hold anything but numbers.
    pub fn sum(self) -> Result<Array<Output>> {
        self.reduce_by(Ok(Reducer::Sum.into()))
    }

    /// The gradient of the sum over all items of `weight * result`, in the argument of `over` at
    /// `position`, counted from 0, whose type is `T`. The weight is one value, or an array or a view
    /// in the results' shape. The gradient has the argument's shape, and is zero in all but floats.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[elementwise]
    /// fn energy(x: f32, stiffness: f32) -> f32 {
    ///     0.5 * stiffness * x * x
    /// }
    ///
    /// let xs = Device::best()?.upload(&[1.0, 3.0])?;
    /// assert_eq!(energy::over(&xs, 2.0).grad_argument::<f32>(0, 1.0)?.to_vec()?, [2.0, 6.0]);
    /// assert_eq!(energy::over(&xs, 2.0).grad_argument::<f32>(1, 1.0)?.item()?, 5.0);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `apply`; or if that argument is a slice or is not a `T`, or the kernel makes a float
    /// from the bits of another.
    pub fn grad_argument<T: Element>(
        self,
        position: usize,
        weight: impl Argument<'a, Output>,
    ) -> Result<Array<T>> {
        let check = move |kernel: Kernel| {
            let asked = (T::__layout(), type_name::<T>());
            derivative::check_argument(kernel, position, kernel.parameters().get(position), asked)
        };
        map::gradient((self.op, weight.bind()), position, self.options, check)
            .map(Array::from_storage)
    }

    /// The results and the options, for a `method` that takes this rank's alone.
    pub(super) fn items_for(self, method: &str) -> Result<(Node<'a>, Options<'a>)> {
        if self.options.ranks.is_some() {
            return Err(cluster::refusal(
                &format!("`{method}`"),
                "call it on each rank's own items",
            ));
        }
        Ok((self.op.into_node(), self.options))
    }

    fn reduce_by<R>(self, request: Result<Request>) -> Result<Array<R>> {
        reduce::<Output, R>(self.op.into_node(), request, self.options)
    }
}

reductions!(Elementwise['a, First]);

impl<'a, First, Output> IntoView<'a> for Elementwise<'a, First, Output> {
    type Item = Output;
}

impl<'a, First, Output> IntoNode<'a> for Elementwise<'a, First, Output> {
    fn into_node(self) -> Node<'a> {
        if self.options.ranks.is_none() {
            return self.op.into_node();
        }
        let refusal =
            cluster::refusal("a kernel that is fused into another", "move it to the outer call");
        Node::invalid(refusal.kind(), refusal.to_string())
    }
}

impl<'a, First, Output> Bind<'a, Output> for Elementwise<'a, First, Output> {
    type IfStepped<Yes: Element, No: Element> = No;

    fn bind(self) -> Node<'a> {
        self.into_node()
    }
}

impl<First, Output> fmt::Debug for Elementwise<'_, First, Output> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Elementwise")
            .field("kernel", &self.op.kernel.name())
            .finish_non_exhaustive()
    }
}
