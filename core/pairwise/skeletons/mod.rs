//! The loops for targets that meet only some sources. Those over all pairs are in `loops`.

mod cells;
mod csr;
pub(super) mod ranges;
