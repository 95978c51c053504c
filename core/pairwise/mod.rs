//! Pairwise kernels: targets meet sources, and a reduction combines what each pair gives.
//!
//! A [`Pairwise`] builder holds a `drivers::Call`. A driver makes one or several plain calls, each an
//! `op`, which picks the loop that suits it among those of `loops` and `skeletons`.

mod builder;
mod cutoff;
pub(crate) mod domain;
pub(crate) mod drivers;
mod gradient;
pub(crate) mod lists;
mod measure;
mod near;
mod neighbours;
pub(crate) mod op;
mod reductions;
pub(crate) mod sides;
pub(crate) mod skeletons;
mod tabulated;
mod tree;

pub use builder::{Pairwise, pairwise};
pub use gradient::Differentiable;
pub use near::BoxSize;
pub use neighbours::{SpatialIndex, neighbours};
pub use sides::{Sources, Targets};
