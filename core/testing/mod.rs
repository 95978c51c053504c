//! Hooks for this project's own tests and benchmarks. They may change in any release.

mod runtime;
pub use runtime::*;

mod integrand;
pub use integrand::*;
mod interop;
pub use interop::*;
mod language;
pub use language::*;
mod pairwise;
pub use pairwise::*;
mod reductions;
pub use reductions::*;
mod stencil;
pub use stencil::*;
