//! The steps that the patterns are made of: a kernel on each item, a reduction of all items, a sort and a scatter.

pub(crate) mod map;
pub(crate) mod reduce;
pub(crate) mod scatter;
pub(crate) mod sort;
