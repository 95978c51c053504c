//! The typed face of a stencil call.

use std::any::{TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use super::conditions::Given;
use super::op::{Cells, Op};
use super::{Boundaries, Outcome};
use crate::elementwise::reduce;
use crate::exec::Options;
use crate::hook::Hook;
use crate::ir::passes::FloatMode;
use crate::reduce::{Reducer, Request, reductions};
use crate::trace::Kernel;
use crate::view::{Bind, IntoNode, Kind, Node};
use crate::{Argument, Array, Element, IntoView, Result, derivative};

/// A call of a [`#[stencil]`](macro@crate::stencil), as its `over` returns it. It needs a
/// [`boundary`](Self::boundary). Nothing runs until [`apply`](Self::apply), [`steps`](Self::steps),
/// [`until`](Self::until), [`record`](Self::record) or a reduction. It is also a view of what `apply` gives.
///
/// The grid that is stepped is the one argument that is passed as `&mut Array`, or as a
/// [`slice_mut`](Array::slice_mut). `Item` is what [`boundary`](Self::boundary) takes: the items of that
/// grid if it is a window, or else of the first window. For a generic stencil it is always those of the first.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[stencil]
/// fn pascal(row: Window<u32, 1>) -> u32 {
///     row[[-1]] + row[[0]]
/// }
///
/// let mut row = Device::best()?.upload(&[1, 0, 0, 0, 0])?;
/// pascal::over(&mut row).boundary(Boundary::Value(0)).steps(4)?;
/// assert_eq!(row.to_vec()?, [1, 4, 6, 4, 1]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[must_use = "a stencil does not run until you call `apply`, `steps`, `until` or `record`"]
pub struct Stencil<'a, Item, Output> {
    pub(crate) op: Op<'a>,
    options: Options<'a>,
    signature: PhantomData<fn(Item) -> Output>,
}

/// What a stencil's `over` calls.
pub fn stencil<'a, Item, Output: Element>(
    kernel: Kernel,
    arguments: Vec<Cells<'a>>,
) -> Stencil<'a, Item, Output> {
    let op = Op {
        kernel,
        arguments,
        output: TypeId::of::<Output>(),
        grid: None,
        boundary: None,
        own_boundaries: Vec::new(),
        is_staggered: false,
        is_batched: false,
        first_step: 0,
        mode: FloatMode::Fast,
        forced: Hook::NONE,
    };
    Stencil { op, options: Options::default(), signature: PhantomData }
}

impl<'a, Item: Element, Output: Element> Stencil<'a, Item, Output> {
    /// Says what lies past the grid: one [`Boundary`](crate::Boundary) for all sides, an array with
    /// one for each axis, or an array with `(low, high)` for each axis. There is no default.
    ///
    /// A [`Value`](crate::Boundary::Value) serves the grid that is stepped, and the other windows clamp.
    /// If no window is stepped, it serves the one that holds its type, and the call fails if several do.
    /// A wall that computes its ghost cells serves the same window, and the others get the plain mirror.
    pub fn boundary(mut self, boundary: impl Boundaries<Item>) -> Self {
        self.op.boundary = Some(Given::new(boundary, self.op.rank()));
        self
    }

    /// Gives one window a boundary of its own, in place of [`boundary`](Self::boundary). It is the
    /// argument of `over` at `position`, counted from 0, whose items are of type `T`.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[stencil]
    /// fn digits(tens: Window<u8, 1>, ones: Window<u8, 1>) -> u8 {
    ///     10 * tens[[1]] + ones[[1]]
    /// }
    ///
    /// let xs = Device::best()?.upload(&[1, 2, 3])?;
    /// let call = || digits::over(&xs, &xs).boundary(Boundary::Clamp);
    /// assert_eq!(call().boundary_of(1, Boundary::Value(9)).apply()?.to_vec()?, [22, 33, 39]);
    /// assert_eq!(call().boundary_of::<u8>(0, Boundary::Periodic).apply()?.to_vec()?, [22, 33, 13]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn boundary_of<T: Element>(
        mut self,
        position: usize,
        boundary: impl Boundaries<T>,
    ) -> Self {
        self.op.own_boundaries.push((position, Given::new(boundary, self.op.rank())));
        self
    }

    /// Lets the array of each window be longer or shorter than the grid by one along any axis, as the
    /// faces of a staggered grid are. A window counts its offsets from the same coordinates, and meets
    /// its boundary where its own array ends.
    ///
    /// The grid has the shape of the argument that is passed as `&mut`, or else of the arrays that are
    /// not windows, or else the least extent of the windows along each axis.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[stencil]
    /// fn advance(density: f32, flux: Window<f32, 1>) -> f32 {
    ///     density - (flux[[1]] - flux[[0]])
    /// }
    ///
    /// let device = Device::best()?;
    /// let (mut cells, faces) = (device.filled([2], 10.0)?, device.upload(&[0.0, 3.0, 1.0])?);
    /// advance::over(&mut cells, &faces).staggered().boundary(Boundary::Clamp).steps(1)?;
    /// assert_eq!(cells.to_vec()?, [7.0, 12.0]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn staggered(mut self) -> Self {
        self.op.is_staggered = true;
        self
    }

    /// Takes many grids at once: the arrays' axes before the windows' own count the grids. No grid sees
    /// another, and the boundary, [`Window::cell`](crate::Window::cell) and
    /// [`Window::shape`](crate::Window::shape) are those of one. To give each grid a parameter of its own,
    /// [`broadcast`](Array::broadcast) an array of them.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[stencil]
    /// fn drift(u: Window<i32, 1>, gain: i32) -> i32 {
    ///     gain * u[[-1]]
    /// }
    ///
    /// let device = Device::best()?;
    /// let mut rings = device.upload(&[1, 2, 3, 4, 5, 6])?.reshape([2, 3])?;
    /// let gains = device.upload(&[1, 10])?.reshape([2, 1])?;
    /// let call = drift::over(&mut rings, gains.broadcast([2, 3])).batched();
    /// call.boundary(Boundary::Periodic).steps(1)?;
    /// assert_eq!(rings.to_vec()?, [3, 1, 2, 60, 40, 50]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn batched(mut self) -> Self {
        self.op.is_batched = true;
        self
    }

    /// Makes [`Window::step`](crate::Window::step) count from `step`, to go on with an earlier call.
    pub fn starting_at(mut self, step: usize) -> Self {
        self.op.first_step = step as u64;
        self
    }

    /// Makes `+ - * /` and `sqrt` match the plain function bit for bit, and keeps subnormals.
    pub fn exact(mut self) -> Self {
        self.op.mode = FloatMode::Exact;
        self
    }

    /// Calls `report` with the fraction done, about every 100 ms and with 1 at the end, on this
    /// thread. If it breaks, the call stops with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
    /// The grid then holds a whole step, and the error says which.
    pub fn progress(mut self, report: impl FnMut(f64) -> ControlFlow<()> + 'a) -> Self {
        self.options.progress = Some(Box::new(report));
        self
    }

    /// Takes the grids as this rank's slabs, along the first axis. The boundary, a window's cell and
    /// its shape are those of the whole grid.
    ///
    /// Every rank must make the same call, and an error on one is an error on all. See `docs/cluster.md`.
    #[cfg(feature = "mpi")]
    pub fn across(mut self, cluster: &'a crate::Cluster) -> Self {
        self.options.ranks = Some(&cluster.ranks);
        self
    }

    /// The CUDA that [`steps`](Self::steps) runs, or with no grid to step, [`apply`](Self::apply).
    /// It needs neither a GPU nor NVRTC.
    pub fn cuda_source(&self) -> Result<String> {
        self.op.cuda_source()
    }

    /// The stencil's result for each cell, as a new array. It has the bits that one step would give.
    ///
    /// # Errors
    ///
    /// If the boundary is missing or does not fit, the arguments differ in shape or in device, the
    /// stencil reaches past a [`Fixed`](crate::Boundary::Fixed) side, or it does what would panic.
    pub fn apply(self) -> Result<Array<Output>> {
        self.op.apply_with(self.options).map(Array::from_storage)
    }

    /// The sum of the results of [`apply`](Self::apply), in an array of rank 0.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[stencil]
    /// fn variation(u: Window<f32, 1>) -> f32 {
    ///     (u[[1]] - u[[0]]).abs()
    /// }
    ///
    /// let u = Device::best()?.upload(&[1.0, 4.0, 2.0])?;
    /// assert_eq!(variation::over(&u).boundary(Boundary::Clamp).sum()?.item()?, 5.0);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `apply`, or if the results hold anything but numbers.
    pub fn sum(self) -> Result<Array<Output>> {
        self.reduce_by(Ok(Reducer::Sum.into()))
    }

    /// The adjoint of one step: the gradient of the sum over all cells of `weight * result`, where
    /// the results are those of [`apply`](Self::apply), boundaries included. It is taken in the
    /// argument of `over` at `position`, counted from 0, whose items are of type `T`, and has that
    /// argument's shape. The weight is one value, or an array or a view in the grid's shape.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[stencil]
    /// fn shifted(u: Window<f32, 1>) -> f32 {
    ///     u[[1]]
    /// }
    ///
    /// let u = Device::best()?.upload(&[1.0, 2.0, 4.0])?;
    /// let adjoint = shifted::over(&u).boundary(Boundary::Clamp).grad_argument::<f32>(0, &u)?;
    /// assert_eq!(adjoint.to_vec()?, [0.0, 1.0, 6.0]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `apply`; or if that argument is a slice or is not of `T`, or the kernel makes a float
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
        self.op.gradient_with(position, weight.bind(), self.options, check).map(Array::from_storage)
    }

    /// Replaces the grid with the stencil's result, `count` times. Each step reads only the step
    /// before it. Several are taken in one pass over memory, which changes no bit.
    ///
    /// # Errors
    ///
    /// As for [`apply`](Self::apply), or unless exactly one argument is an `&mut Array<Output>` or a box of one.
    /// After a trap the grid is as it was before the failing step, which the error names.
    pub fn steps(self, count: usize) -> Result<()> {
        self.op.steps_with(count, self.options)
    }

    /// Steps until no number in the grid changes by as much as `tolerance` in one step, a change is
    /// NaN, or `max` steps are taken. It looks at every 24th step, and at the last.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[stencil]
    /// fn relax(u: Window<f64, 1>) -> f64 {
    ///     0.5 * (u[[-1]] + u[[1]])
    /// }
    ///
    /// let mut rod = Device::best()?.upload(&[0.0, 0.0, 0.0, 3.0])?;
    /// let outcome = relax::over(&mut rod).boundary(Boundary::Fixed(1)).until(1e-9, 1000)?;
    /// assert!(outcome.converged && (rod.to_vec()?[1] - 1.0).abs() < 1e-8);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`steps`](Self::steps), or if `tolerance` is negative or NaN. Not to converge is no error.
    pub fn until(self, tolerance: f64, max: usize) -> Result<Outcome> {
        self.op.until_with(tolerance, max, self.options)
    }

    /// Takes `count` steps, and gives what `cells` held after each, in the shape `[count, cells.len()]`.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// #[stencil]
    /// fn drift(u: Window<i32, 1>) -> i32 {
    ///     u[[-1]]
    /// }
    ///
    /// let mut ring = Device::best()?.upload(&[1, 2, 3])?;
    /// let seen = drift::over(&mut ring).boundary(Boundary::Periodic).record(4, &[[0]])?;
    /// assert_eq!(seen.to_vec()?, [3, 2, 1, 3]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`steps`](Self::steps), or if a cell is outside the grid.
    pub fn record<const D: usize>(
        self,
        count: usize,
        cells: &[[usize; D]],
    ) -> Result<Array<Output>> {
        let cells = cells.iter().map(|cell| cell.to_vec()).collect();
        self.op.record_with(count, cells, self.options).map(Array::from_storage)
    }
}

impl<Item, Output: Element> Stencil<'_, Item, Output> {
    fn reduce_by<R>(self, request: Result<Request>) -> Result<Array<R>> {
        let options = Options { ranks: self.options.ranks, ..Options::default() };
        reduce::<Output, R>(self.op.into_node(self.options)?, request, options)
    }
}

reductions!(Stencil['a, Item]);

impl<'a, Item, Output> IntoView<'a> for Stencil<'a, Item, Output> {
    type Item = Output;
}

impl<'a, Item, Output> IntoNode<'a> for Stencil<'a, Item, Output> {
    fn into_node(self) -> Node<'a> {
        self.op.into_node(self.options).unwrap_or_else(|error| Node::new(&[], Kind::Invalid(error)))
    }
}

impl<'a, Item, Output> Bind<'a, Output> for Stencil<'a, Item, Output> {
    type IfStepped<Yes: Element, No: Element> = No;

    fn bind(self) -> Node<'a> {
        self.into_node()
    }
}

impl<Item, Output> fmt::Debug for Stencil<'_, Item, Output> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stencil").field("kernel", &self.op.kernel.name()).finish_non_exhaustive()
    }
}
