//! Runs a kernel on each item of some views. It serves `#[elementwise]`, and the other patterns' own steps.
//!
//! The first `call` of a kernel is lowered to one function, which `compiled` keeps, and `cpu` or `gpu` runs.
//! An `update` writes in place.

mod call;
mod compiled;
mod copy;
mod cpu;
mod gpu;
mod parts;
mod places;
mod runs;
mod update;

pub(crate) use call::{Call, apply_into, stored};
pub(crate) use copy::{copied, copy, identity};
pub(crate) use parts::{Part, Parts};
