//! The steps that the patterns are made of: a kernel on each item, a reduction of all items, and a sort.

pub(crate) mod map;
pub(crate) mod reduce;
pub(crate) mod sort;
