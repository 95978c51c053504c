//! Pairwise kernels: each target meets each source, and a reduction combines what they give.
//!
//! A [`Pairwise`] builder is an untyped `call`. The first call of a kernel traces it, and `lower`
//! cuts it into `stages`, which `compiled` keeps. `cpu` interprets those. For a GPU, `schedule`
//! picks a shape, `source` fills the template with the stages, and `gpu` launches it.

mod builder;
mod call;
mod compiled;
mod cpu;
mod gpu;
mod lower;
pub(crate) mod schedule;
mod sides;
mod source;
mod stages;
mod sum;

pub use builder::{Pairwise, pairwise};
pub use sides::{Sources, Targets};
