//! Neighbour lists that stay on their device.

use crate::storage::Storage;

/// For each target, the sources that were near it when it was made.
pub(crate) struct NeighbourList {
    /// By the target's index, where its list starts among the `places`, and where it ends, in `u64`.
    pub(crate) starts: Storage,
    pub(crate) ends: Storage,
    /// Each is the `u32` place of a source in its order.
    pub(crate) places: Storage,
    pub(crate) orders: Orders,
}

/// The `u32` indices of the items, by the cells that they lay in.
pub(crate) struct Orders {
    /// `None` if it is that of the sources, and on the CPU.
    pub(crate) targets: Option<Storage>,
    pub(crate) sources: Storage,
}
