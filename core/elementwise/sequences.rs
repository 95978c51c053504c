//! The methods that make a new array of a view's items: all of them, some, their running sums or their order.

use std::panic::Location;

use super::Elementwise;
use crate::adjoint::{self, sequences};
use crate::exec::{Executor, Options};
use crate::primitives::{argsort, concat as joining, map, scan};
use crate::view::{IntoNodes, Kind, Node};
use crate::{Array, Element, IntoView, Result, View, graph};

impl<T: Element> Array<T> {
    /// A copy on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        let clone = Options::default().run::<Node, _>(
            "try_clone",
            Node::array(self.storage()),
            |items, exec| match items.kind {
                Kind::Array(array) => map::duplicate(array, &T::__layout()),
                _ => map::to_array(items, &T::__layout(), exec),
            },
            |items, mut results, back| back.give(&items, &T::__layout(), results.adjoint()?),
        );
        clone.map(Self::from_storage)
    }
}

/// Gives a type the methods that store its items.
macro_rules! storing {
    ($name:ident[$($parameter:tt),*]) => {
        impl<$($parameter,)* T: Element> $name<$($parameter,)* T> {
            /// The items as a new array of the same shape.
            ///
            /// ```
            /// # use tilefuse::prelude::*;
            /// let xs = Device::best()?.upload(&[1.0, 2.0])?;
            /// let ys = (&xs * &xs + 1.0).to_array()?;
            /// assert_eq!(ys.slice(1..).to_vec()?, [5.0]);
            /// # Ok::<(), tilefuse::Error>(())
            /// ```
            ///
            /// # Errors
            ///
            /// If the view is a mistake, or working out an item traps.
            pub fn to_array(self) -> Result<Array<T>> {
                let (items, options) = self.items_for("to_array")?;
                options
                    .fusing(|| map::storing(items.clone(), &T::__layout())?.fusible())
                    .run::<Node, _>(
                        "to_array",
                        items,
                        |items, exec| map::to_array(items, &T::__layout(), exec),
                        |items, mut results, back| back.give(&items, &T::__layout(), results.adjoint()?),
                    )
                    .map(Array::from_storage)
            }

            /// The items on the host, in row-major order. It fails as [`to_array`](Self::to_array) does.
            pub fn to_vec(self) -> Result<Vec<T>> {
                self.to_array()?.to_vec()
            }
        }
    };
}

storing!(View['a]);
storing!(Elementwise['a, First]);

/// Gives a type the other methods. A `&` makes them borrow.
macro_rules! sequences {
    ($name:ident[$($parameter:tt),*] $(, $borrow:tt)?) => {
        /// The items as a sequence, in row-major order. Each method fails if a view is a mistake, or if
        /// working out an item traps.
        impl<$($parameter,)* T: Element> $name<$($parameter,)* T> {
            /// For each item, the sum of it and all before it, in an array of the same shape. The items
            /// must hold only numbers. Each sum is as accurate and as repeatable as [`sum`](Self::sum).
            ///
            /// ```
            /// # use tilefuse::prelude::*;
            /// let counts = Device::best()?.upload(&[2, 0, 3])?;
            /// assert_eq!(counts.cumulative_sum()?.to_vec()?, [2, 2, 5]);
            /// # Ok::<(), tilefuse::Error>(())
            /// ```
            pub fn cumulative_sum($($borrow)? self) -> Result<Array<T>> {
                let (items, options) = self.items_for("cumulative_sum")?;
                sequences::cumulative_sum(items, T::__layout(), options).map(Array::from_storage)
            }

            /// The indices that put the items in rising order, for [`gather`](Array::gather). An item must
            /// be one number or a `bool`. Equal items keep their order, and NaNs come last.
            ///
            /// ```
            /// # use tilefuse::prelude::*;
            /// let xs = Device::best()?.upload(&[2.5, 0.25, 1.0])?;
            /// let order = xs.argsort()?;
            /// assert_eq!(xs.gather(&order).to_vec()?, [0.25, 1.0, 2.5]);
            /// # Ok::<(), tilefuse::Error>(())
            /// ```
            pub fn argsort($($borrow)? self) -> Result<Array<usize>> {
                let (items, options) = self.items_for("argsort")?;
                options
                    .run::<Node, _>("argsort", items, |items, exec| argsort::argsort(items, &T::__layout(), exec), |_, _, _| Ok(()))
                    .map(Array::from_storage)
            }

            /// The items for which `mask`, of the same shape, is true, in an array of one axis. The others are
            /// never worked out. It waits for the device, to learn the length.
            ///
            /// ```
            /// # use tilefuse::prelude::*;
            /// #[elementwise]
            /// fn is_even(n: i32) -> bool {
            ///     n % 2 == 0
            /// }
            ///
            /// let numbers = Device::best()?.upload(&[4, 7, 2])?;
            /// assert_eq!(numbers.filter(is_even::over(&numbers))?.to_vec()?, [4, 2]);
            /// # Ok::<(), tilefuse::Error>(())
            /// ```
            #[track_caller]
            pub fn filter<'mask>($($borrow)? self, mask: impl IntoView<'mask, Item = bool>) -> Result<Array<T>> {
                graph::refuse("hold a `filter`, whose length may change", "keep the items, and mark those that are not in use")?;
                let ((items, options), at) = (self.items_for("filter")?, Location::caller());
                let (layout, is_taping) = (T::__layout(), !graph::marks_of(&items).is_empty());
                let store = |kept: Node, exec: Executor| match is_taping {
                    true => adjoint::map::store(kept, &layout),
                    false => map::stored(kept, exec),
                };
                options
                    .execute(|exec| scan::filter((items, &layout), mask.into_node(), at, exec, store))
                    .map(Array::from_storage)
            }
        }
    };
}

sequences!(Array[], &);
sequences!(View['a]);
sequences!(Elementwise['a, First]);

/// What [`concat`](concat()) takes: a tuple, an array or a `Vec` of arrays or views that have one type of item.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be concatenated",
    note = "pass a tuple, an array or a `Vec` of `&Array`s or views that have one type of item"
)]
pub trait Concat<'a>: IntoNodes<'a> {
    /// The type of the items.
    type Item;
}

macro_rules! tuples {
    ($(($first:ident $_:tt $(, $view:ident $index:tt)*))*) => {$(
        impl<'a, $first: IntoView<'a>, $($view: IntoView<'a, Item = $first::Item>),*> Concat<'a>
            for ($first, $($view,)*)
        {
            type Item = $first::Item;
        }
    )*};
}

crate::element::for_tuples!(tuples);

impl<'a, V: IntoView<'a>, const N: usize> Concat<'a> for [V; N] {
    type Item = V::Item;
}

impl<'a, V: IntoView<'a>> Concat<'a> for Vec<V> {
    type Item = V::Item;
}

/// Arrays or views, one after another along their first axis, as a new array. Their other axes must
/// be the same. One of rank 0 counts as a single item.
///
/// ```
/// # use tilefuse::prelude::*;
/// let xs = Device::best()?.upload(&[1, 2, 3])?;
/// assert_eq!(concat((xs.slice(1..), -&xs))?.to_vec()?, [2, 3, -1, -2, -3]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
///
/// # Errors
///
/// If there are none, their shapes or their devices differ, or working out an item traps.
pub fn concat<'a, T: Element>(parts: impl Concat<'a, Item = T>) -> Result<Array<T>> {
    let whole = Options::default().run::<Vec<Node>, _>(
        "concat",
        parts.into_nodes(),
        |parts, _| joining::concat(parts, &T::__layout()),
        |parts, mut results, back| {
            sequences::through_concat(&parts, &T::__layout(), results.adjoint()?, back)
        },
    );
    whole.map(Array::from_storage)
}
