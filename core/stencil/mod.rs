//! Stencils: each cell of a grid from the cells around it, for one step or many.
//!
//! A builder is an untyped call, which is checked and becomes a `job`. The first call of a kernel is
//! `lowered` to the update of one cell, with the cells that it reads as parameters. `cpu` or `gpu`
//! takes that over the grid. Every schedule runs the same update, so all give the same bits.
//! Across ranks, each runs such a job on one of the `slabs`.

mod adjoint;
mod borrowed;
mod boundary;
mod builder;
mod call;
mod change;
mod check;
mod conditions;
mod cpu;
mod gpu;
mod image;
mod job;
mod lower;
mod lowered;
mod reading;
mod run;
mod slabs;
mod wall;
mod window;

pub use boundary::{Boundaries, Boundary};
pub use builder::{Stencil, stencil};
pub use call::cells;
#[cfg(feature = "testing")]
pub use job::Wish;
pub use run::Outcome;
pub use window::Window;
