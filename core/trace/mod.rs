//! The tracer: it runs the staged function of a kernel once, and records IR.
//!
//! The macros give each function a *staged function*, which computes with handles ([`staged::Sym`]) in place of
//! values. rustc types the staged function through dead copies of the user's own expressions, so the tracer
//! itself is untyped. From the bottom up:
//!
//! - `term` is one IR value, `data` a tree of them, and `long` the form of a long array.
//! - `place` is what can be read, written or borrowed, and `variable` what holds mutable data.
//! - `flow` turns jumps into `Select`s and `loops` records loops. `trap` records panics.
//! - `window` records what a stencil reads, and `unrolling` makes its offsets constant.
//! - `pattern` matches, `stream` iterates, and `library` has the methods of std's types.
//! - `staged` is what macro output calls, and `kernel` traces a whole function of some `parameter`s.
//! - `function` is a `#[device]` function as a value, and `slopes` takes its derivatives.

mod data;
mod flow;
mod function;
mod kernel;
pub(crate) mod library;
mod limits;
mod long;
mod loops;
mod parameter;
mod pattern;
mod place;
mod slopes;
pub(crate) mod staged;
mod state;
mod stream;
mod term;
mod trap;
mod unrolling;
mod variable;
mod window;

pub use function::{Function, function};
pub use kernel::Kernel;
pub(crate) use kernel::{Purpose, Traced};
pub use parameter::Parameter;
pub use pattern::{Binding, Literal, Pattern};
pub(crate) use window::Neighbour;
