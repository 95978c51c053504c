//! The steps that the patterns are made of: a kernel on each item, a reduction of all items, a scan, a sort and scatters.

pub(crate) mod argsort;
pub(crate) mod concat;
pub(crate) mod map;
pub(crate) mod reduce;
pub(crate) mod scan;
pub(crate) mod scatter;
pub(crate) mod scatter_add;
pub(crate) mod sort;
mod total;
