//! The loops for targets that meet only some sources, and for each pair once. The others over all pairs
//! are in `loops`.

pub(super) mod cells;
mod csr;
pub(super) mod ranges;
pub(crate) mod symmetric;
