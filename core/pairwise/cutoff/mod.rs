//! What a plain call with a cutoff may need beside its loop. It goes by levels of the items' `radii`, the `lister` makes
//! neighbour lists, and an `index` keeps them. Each makes plain calls of its own.

pub(super) mod index;
pub(super) mod lister;
pub(super) mod radii;
