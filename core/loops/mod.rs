//! The stages of a kernel over pairs, and the dense loop around them. Pairwise calls and whole-array
//! reductions share these.
//!
//! The first call of a kernel traces it, and `lower` cuts it into `stages`, which `compiled` keeps by
//! their [`Signature`]. A [`Skeleton`] then plans a loop that runs them as a [`Job`]. On a GPU, `source`
//! puts the stages before the skeleton's template.

pub(crate) mod columns;
mod compiled;
pub(crate) mod cpu;
mod cut;
pub(crate) mod dense;
pub(crate) mod grid;
pub(crate) mod job;
mod launch;
mod lower;
pub(crate) mod mirror;
pub(crate) mod near;
mod register_tile;
pub(crate) mod schedule;
pub(crate) mod small;
pub(crate) mod source;
pub(crate) mod stages;
pub(crate) mod workload;

pub(crate) use compiled::{Block, Compiled, Pass, Signature};
pub(crate) use job::{Job, OnTrap, Skeleton};
pub(crate) use lower::term;
