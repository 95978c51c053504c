//! The methods that reduce a whole array or view.

use crate::adjoint::through_whole;
use crate::exec::Options;
use crate::graph::Reading;
use crate::ir::passes::FloatMode;
use crate::primitives::reduce::Op;
use crate::reduce::{Reducer, Request, reductions};
use crate::view::{IntoNode, IntoView, Kind, Node, View};
use crate::{Array, Element, Result};

#[tilefuse_macros::pairwise]
fn reduction<T: Element>(_only: (), items: T) -> T {
    items
}

/// Reduces all of `items`, which are of type `T`.
pub(crate) fn reduce<T: Element, R>(
    items: Node,
    request: Result<Request>,
    options: Options,
) -> Result<Array<R>> {
    let method = request.clone().ok();
    let options = options.fusing(|| Ok(Reading::Items.into()));
    let reducer = request.as_ref().map_or(Reducer::Sum, |request| request.reducer.clone());
    let result = options.run::<Node, _>(
        method,
        items,
        move |items, exec| whole::<T>(items).run(&request.clone()?, exec),
        move |items, results, back| through_whole(items, T::__layout(), &reducer, results, back),
    );
    result.map(Array::from_storage)
}

fn whole<T: Element>(items: Node<'_>) -> Op<'_> {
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

    /// As for an elementwise call. A view has no options.
    pub(super) fn items_for(self, _method: &str) -> Result<(Node<'a>, Options<'a>)> {
        Ok((self.into_node(), Options::default()))
    }

    fn reduce_by<R>(self, request: Result<Request>) -> Result<Array<R>> {
        reduce::<T, R>(self.into_node(), request, Options::default())
    }
}

impl<T: Element> Array<T> {
    /// The sum of all items, in an array of rank 0. See [`View::sum`].
    pub fn sum(&self) -> Result<Self> {
        self.into_view().sum()
    }

    pub(super) fn items_for(&self, method: &str) -> Result<(Node<'_>, Options<'_>)> {
        self.into_view().items_for(method)
    }

    fn reduce_by<R>(&self, request: Result<Request>) -> Result<Array<R>> {
        self.into_view().reduce_by(request)
    }
}

reductions!(View['a]);
reductions!(Array[], &);
