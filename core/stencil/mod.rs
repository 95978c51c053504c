//! Stencils: each cell of a grid from the cells around it, for one step or many.
//!
//! A builder holds an untyped `op`, which is checked and becomes a `job`. Its kernel is `walled` with the
//! rules for its `ghost` cells. The first call of that is `lowered` to the update of one cell, with the
//! cells that it reads as parameters. `cpu` or `gpu` takes that over the grid. Every schedule runs the
//! same update, so all give the same bits.
//! Several calls over one grid can share a pass, as a `chain`.
//! Across ranks, each runs such a job on one of the `slabs`.

mod adjoint;
mod borrowed;
mod boundary;
mod builder;
mod chain;
mod change;
mod check;
mod conditions;
mod cpu;
mod fusion;
mod ghost;
mod gpu;
mod image;
mod job;
mod lower;
mod lowered;
pub(crate) mod op;
mod reading;
mod run;
mod shapes;
mod signature;
mod slabs;
mod wall;
mod walled;
mod window;

pub use boundary::{Boundaries, Boundary};
pub use builder::{Stencil, stencil};
pub(crate) use chain::join;
#[cfg(feature = "testing")]
pub use job::ScheduleOverride;
pub use op::cells;
pub use run::Outcome;
pub(crate) use run::cancelled;
pub use window::Window;
