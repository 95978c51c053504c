//! The staged functions of what std and `num_complex` define: operators, methods and a few functions.

mod comparisons;
mod complex;
mod conversions;
pub(crate) mod elements;
mod floats;
pub mod functions;
mod integers;
pub(crate) mod integrals;
mod iterators;
mod lookup;
mod operators;
mod options;
mod search;
mod slices;
mod table;
mod types;
mod windows;

pub use comparisons::Relation;
pub(super) use comparisons::relate;
pub use comparisons::{Comparable, compare_variants, equal_fields, equal_variants};
pub use floats::Floats;
pub use lookup::Lookups;
pub use types::{Component, Family, KernelIterator, Native, Number};
pub use windows::Windows;
