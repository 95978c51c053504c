//! Several steps in one pass, with every time level in registers: `templates/stream/`.
//!
//! `footprint` says which cells a thread holds, `tiling` how deep that lets a pass go, `plan` lays
//! the tiles over a grid, and `source` writes the kernel with the help of `mover`. `chained` does the
//! same for several stages.

mod chained;
mod footprint;
mod mover;
mod plan;
mod source;
mod tiling;

pub(in crate::stencil) use chained::Chained;
pub(super) use plan::{Schedule, Shape};
pub(super) use source::source;
