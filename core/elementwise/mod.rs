//! Elementwise kernels: one output for each item of the arguments' common shape.
//!
//! An [`Elementwise`] builder holds a call that `primitives::map` runs. Given to another kernel, it is a
//! view instead. A reduction of it, or of any `whole` view, goes to `primitives::reduce`.

#[cfg(feature = "mpi")]
mod across;
mod builder;
mod in_place;
mod scatter;
mod sequences;
mod whole;

pub use builder::{Elementwise, elementwise};
pub use in_place::{InPlace, SliceMut};
pub use scatter::Entries;
pub use sequences::{Concat, concat};
pub(crate) use whole::reduce;
