//! Which sources each target meets, as values that can outlive a call: cell lists, neighbour lists and trees.

pub(crate) mod cells;
pub(crate) mod lists;
pub(crate) mod tree;
