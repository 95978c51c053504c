//! [`ListsView`], and the ways to make one.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::Batches;
use crate::pairwise::domain::Lists;
use crate::pairwise::sides::{AllSources, IntoSources};
use crate::spatial::lists::Csr;
use crate::view::{Gather, IntoNode, Kind, Node};
use crate::{Array, Element, GatherIndices, Index, IntoView, Ragged, Sources, View, zip};

/// A view that is cut into a list for each target, to be the sources of a pairwise kernel.
/// [`View::gather`] with a [`Ragged`], [`View::in_lists_of`] and [`View::in_batches`] make one.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[pairwise]
/// fn spring(x: f32, (end, stiffness): (f32, f32)) -> f32 {
///     stiffness * (end - x)
/// }
///
/// let device = Device::best()?;
/// let xs = device.upload(&[0.0, 1.0, 3.0])?;
/// let links = device.upload_ragged(&[vec![1u32, 2], vec![0], vec![]])?;
/// let stiffness = device.upload(&[1.0, 2.0, 5.0])?;
/// let forces = spring::over(&xs, xs.gather(&links).zip(&stiffness)).sum()?;
/// assert_eq!(forces.to_vec()?, [7.0, -5.0, 0.0]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[must_use = "a view does nothing until a kernel reads it"]
pub struct ListsView<'a, T> {
    items: View<'a, T>,
    lists: Lists<'a>,
}

impl<'a, T> ListsView<'a, T> {
    fn new(items: View<'a, T>, csr: &Arc<Csr>) -> Self {
        let items = items.into_node().then(|items| match csr.check_items(items.len()) {
            Ok(()) => items,
            Err(error) => Node::invalid(error.kind(), error.to_string()),
        });
        let lists = Lists { csr: Arc::clone(csr), source_ids: None, id_count: 0 };
        Self { items: View::new(items), lists }
    }

    /// Pairs each item with one of `data`, which has an item for each of all the lists in a row.
    pub fn zip<V: IntoView<'a>>(self, data: V) -> ListsView<'a, (T, V::Item)> {
        ListsView { items: zip((self.items, data)), lists: self.lists }
    }
}

impl<'a, T> View<'a, T> {
    /// These items, in row-major order, cut where `lists` is. There must be as many as it has values.
    pub fn in_lists_of<U>(self, lists: &'a Ragged<U>) -> ListsView<'a, T> {
        ListsView::new(self, &lists.csr)
    }

    /// These items, in row-major order, as the sources of [`Batches`].
    pub fn in_batches(self, batches: &'a Batches) -> ListsView<'a, T> {
        ListsView::new(self, &batches.csr)
    }
}

/// An array as lists.
impl<T: Element> Array<T> {
    /// The items, cut where `lists` is. See [`View::in_lists_of`].
    pub fn in_lists_of<'a, U>(&'a self, lists: &'a Ragged<U>) -> ListsView<'a, T> {
        self.into_view().in_lists_of(lists)
    }

    /// The items as the sources of [`Batches`].
    pub fn in_batches<'a>(&'a self, batches: &'a Batches) -> ListsView<'a, T> {
        self.into_view().in_batches(batches)
    }
}

impl<'a, I: Index> Gather<'a> for &'a Ragged<I> {}

impl<'a, I: Index> GatherIndices<'a> for &'a Ragged<I> {
    type Gathered<T> = ListsView<'a, T>;

    fn gather_from<T>(
        self,
        values: View<'a, T>,
        at: &'static Location<'static>,
    ) -> ListsView<'a, T> {
        let mut view = self.values().gather_from(values, at).in_lists_of(self);
        if let Kind::Gather { values, indices, index, .. } = (&view.items).into_node().kind {
            view.lists.source_ids = Some((*indices, index));
            view.lists.id_count = values.len();
        }
        view
    }
}

impl<'a, T> Sources<'a, T> for ListsView<'a, T> {}
impl<'a, T> Sources<'a, T> for &ListsView<'a, T> {}
impl<'a, T: Element> Sources<'a, T> for &'a Ragged<T> {}

impl<'a, T> IntoSources<'a, T> for ListsView<'a, T> {
    fn into_sources(self) -> AllSources<'a> {
        AllSources { items: self.items.into_node(), lists: Some(self.lists) }
    }
}

impl<'a, T> IntoSources<'a, T> for &ListsView<'a, T> {
    fn into_sources(self) -> AllSources<'a> {
        self.clone().into_sources()
    }
}

impl<'a, T: Element> IntoSources<'a, T> for &'a Ragged<T> {
    fn into_sources(self) -> AllSources<'a> {
        self.values().in_lists_of(self).into_sources()
    }
}

impl<T> Clone for ListsView<'_, T> {
    fn clone(&self) -> Self {
        Self { items: self.items.clone(), lists: self.lists.clone() }
    }
}

impl<T> fmt::Debug for ListsView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListsView")
            .field("items", &self.items)
            .field("lists", &self.lists.csr.lists())
            .finish()
    }
}
