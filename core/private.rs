//! What the output of the macros needs. It may change in any release.

pub use crate::element::{Discriminants, Field, Flat, Layout, Role};
pub use crate::elementwise::elementwise;
pub use crate::integrand::integral;
pub use crate::pairwise::pairwise;
pub use crate::stencil::{cells, stencil};
pub use crate::table::{TableParameter, Unborrowed};
pub use crate::trace::library::{
    Comparable, KernelIterator, Relation, compare_variants, equal_fields, equal_variants, functions,
};
pub use crate::trace::staged::*;
pub use crate::trace::{Binding, Kernel, Literal, Parameter, Pattern, function};
pub use crate::view::argument::{argument, first, first_table, shaped_table, slices, table};
