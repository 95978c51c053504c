//! The intermediate representation: typed SSA over scalars and arrays of scalars.
//!
//! # What it means
//!
//! A [`Function`] maps parameters to results, and may read [`Buffer`]s. It has no effects, and
//! every [`Op`] is total: whatever its operands, it gives some value and does no harm. So an
//! operation may be shared, dropped, or moved to wherever its operands are known.
//!
//! - **Branches** are data: both sides are computed and [`Op::Select`] picks. Only the last pass
//!   puts work that one side alone needs under a [`When`], to save time.
//! - **Loops** are the one thing that can fail to end, so a [`Loop`] that Rust would not have
//!   reached has a false `enter`.
//! - **Traps** are data too. A function that can panic has one more result: the number of the
//!   first [`TrapSite`] that failed, counted from 1, or else 0. Its other results then mean nothing.
//! - **Arrays** are values. [`Op::Set`] makes a new one; a back end updates in place when the old
//!   one is dead.
//!
//! [`eval`] defines each scalar operation. A [`Builder`] folds, shares and hoists out of loops as
//! it goes, so every function, whoever made it, has had that done.

mod builder;
mod constant;
mod cost;
pub(crate) mod eval;
mod excerpt;
mod fold;
mod formula;
mod function;
pub(crate) mod interpret;
mod math;
mod op;
pub(crate) mod passes;
mod print;
#[cfg(test)]
pub(crate) mod random;
mod rewrite;
mod trap;
mod types;
mod validate;

pub(crate) use builder::Builder;
pub(crate) use constant::Constant;
pub(crate) use cost::{Cost, GUESSED_TRIPS};
pub(crate) use excerpt::Excerpt;
pub(crate) use formula::{Formula, Operand};
pub(crate) use function::{Carried, Function, Loop, Statement, Value, When};
pub(crate) use math::Math;
pub(crate) use op::{Binary, Buffer, Cause, Compare, Op, Unary};
pub(crate) use rewrite::Table;
pub(crate) use trap::TrapSite;
pub use types::Scalar;
pub(crate) use types::Type;
