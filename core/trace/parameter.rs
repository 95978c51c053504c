//! What a kernel takes, as the patterns see it.

use crate::Element;
use crate::element::{Field, Layout, Role};

/// One parameter of a [`Kernel`](super::Kernel).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub(crate) name: &'static str,
    /// For a table, that of its items.
    pub(crate) layout: Layout,
    pub(crate) is_table: bool,
    /// For a window, the rank of its grid. Its layout is that of its cells.
    pub(crate) window_rank: Option<usize>,
}

impl Parameter {
    /// A parameter of type `T` or `&T`.
    pub fn value<T: Element>(name: &'static str) -> Self {
        Self::of_layout(name, T::__layout())
    }

    pub(crate) fn of_layout(name: &'static str, layout: Layout) -> Self {
        Self { name, layout, is_table: false, window_rank: None }
    }

    /// A parameter of type `Window<T, D>`, or a reference to one.
    pub fn window<T: Element, const D: usize>(name: &'static str) -> Self {
        Self { window_rank: Some(D), ..Self::value::<T>(name) }
    }

    /// A parameter of type `&[T]`.
    pub fn table<T: Element>(name: &'static str) -> Self {
        Self { is_table: true, ..Self::value::<T>(name) }
    }

    /// A parameter of type `Table<T, D>`, which is a slice and a shape.
    pub(crate) fn shaped_table<T: Element, const D: usize>(name: &'static str) -> Self {
        Self::tuple(name, vec![Self::table::<T>("items"), Self::value::<[usize; D]>("shape")])
    }

    /// The layout of the items, if this is a `Table<T, D>`.
    pub(crate) fn shaped_items(&self) -> Option<&Layout> {
        let Layout::Struct(fields) = &self.layout else { return None };
        match &fields[..] {
            [Field { layout, role: Role::Table, .. }, Field { name: "shape", .. }] => Some(layout),
            _ => None,
        }
    }

    /// A tuple with slices in it. Its members are named `0`, `1`, ...
    pub fn tuple(name: &'static str, members: Vec<Self>) -> Self {
        let field = |Self { name, layout, is_table, .. }| Field {
            name,
            layout,
            role: if is_table { Role::Table } else { Role::Member },
        };
        Self::of_layout(name, Layout::Struct(members.into_iter().map(field).collect()))
    }

    /// The same, with an array in place of each slice for whose item `length` gives a length.
    pub(super) fn with_arrays(mut self, length: &mut impl FnMut(&Layout) -> Option<usize>) -> Self {
        if self.is_table {
            let Some(len) = length(&self.layout) else { return self };
            return Self::of_layout(self.name, self.layout.repeated(len));
        }
        let Layout::Struct(fields) = &mut self.layout else { return self };
        for Field { name, layout, role } in fields {
            let is_table = *role == Role::Table;
            let member =
                Self { is_table, ..Self::of_layout(name, layout.clone()) }.with_arrays(length);
            *layout = member.layout;
            if is_table != member.is_table {
                *role = Role::Member;
            }
        }
        self
    }
}
