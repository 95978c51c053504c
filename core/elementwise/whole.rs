//! The methods that reduce a whole array or view.

use crate::exec::Executor;
use crate::ir::passes::FloatMode;
use crate::primitives::reduce::Op;
use crate::reduce::{Reducer, Request, reductions};
use crate::view::{IntoNode, IntoView, Kind, Node, View};
use crate::{Array, Element, Result};

#[tilefuse_macros::pairwise]
fn reduction<T: Element>(_only: (), items: T) -> T {
    items
}

/// The call that reduces all of `items`, which are of type `T`.
pub(crate) fn whole<T: Element>(items: Node<'_>) -> Op<'_> {
    let mut own = reduction::__kernel::<T>();
    // A profiler should show the user's name. What is compiled is kept by the view, so by that too.
    if let Kind::Map { kernel, .. } = items.kind {
        own = own.named(kernel.name());
    }
    Op { kernel: own, items, mode: FloatMode::Fast }
}

impl<'a, T: Element> View<'a, T> {
    /// The sum of all items, in an array of rank 0 that stays on the device. It is as accurate and
    /// as repeatable as [`Pairwise::sum`](crate::Pairwise::sum).
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// let xs = Device::best()?.upload(&[1, 2, 3, 4])?;
    /// assert_eq!(xs.slice(1..).sum()?.item()?, 9);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the view is a mistake, an item holds anything but numbers, or working one out traps.
    pub fn sum(self) -> Result<Array<T>> {
        self.reduce_by(Ok(Reducer::Sum.into()))
    }

    pub(super) fn with_items<R>(
        self,
        _method: &str,
        run: impl FnOnce(Node<'a>, Executor) -> Result<R>,
    ) -> Result<R> {
        run(self.into_node(), Executor::QUIET)
    }

    fn reduce_by<R>(self, request: Result<Request>) -> Result<Array<R>> {
        whole::<T>(self.into_node()).run(&request?, Executor::QUIET).map(Array::from_storage)
    }
}

impl<T: Element> Array<T> {
    /// The sum of all items, in an array of rank 0. See [`View::sum`].
    pub fn sum(&self) -> Result<Self> {
        self.into_view().sum()
    }

    pub(super) fn with_items<'a, R>(
        &'a self,
        method: &str,
        run: impl FnOnce(Node<'a>, Executor) -> Result<R>,
    ) -> Result<R> {
        self.into_view().with_items(method, run)
    }

    fn reduce_by<R>(&self, request: Result<Request>) -> Result<Array<R>> {
        self.into_view().reduce_by(request)
    }
}

reductions!(View['a]);
reductions!(Array[], &);
