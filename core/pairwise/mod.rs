//! Pairwise kernels: targets meet sources, and a reduction combines what each pair gives.
//!
//! A [`Pairwise`] builder is an untyped `call`. The first call of a kernel traces it, and `lower`
//! cuts it into `stages`, which `compiled` keeps. A loop skeleton then runs them as a `job`:
//! `all_pairs`, `nest`, `lists`, `near` or `tree`. On a GPU, `source` puts the stages before the
//! skeleton's template. Across ranks, a `ring` makes such a call for each block of sources.

pub(crate) mod all_pairs;
mod builder;
mod call;
mod columns;
mod compiled;
mod cpu;
mod cut;
mod gpu;
mod gradient;
mod job;
pub(crate) mod lists;
mod lower;
mod near;
mod nest;
mod partial;
mod patch;
mod reductions;
mod ring;
pub(crate) mod schedule;
pub(crate) mod sides;
mod sort;
mod source;
mod stages;
mod tally;
pub(crate) mod tree;
mod whole;
pub(crate) mod workload;

pub use builder::{Pairwise, pairwise};
pub(crate) use call::Call;
pub use near::BoxSize;
pub use sides::{Sources, Targets};
