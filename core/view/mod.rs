//! Views: items that are computed inside the kernel that reads them, and never stored.
//!
//! A typed [`View`] holds a [`Node`]. Each call binds its nodes, which parts them into the
//! [`Inputs`] that it launches with and the [`Form`]s that compiled code is looked up by. On a first
//! call, a [`Reader`] turns those into IR.

pub(crate) mod argument;
mod combine;
pub(crate) mod draft;
mod form;
mod inputs;
mod node;
mod operand;
mod ranges;
mod reader;
mod typed;

pub(crate) use argument::Bind;
pub use argument::{Argument, SliceArgument};
pub use combine::{Views, indices, product, zip};
pub(crate) use form::Form;
pub(crate) use inputs::{Held, Inputs};
pub use node::Node;
pub(crate) use node::{Kind, about_argument};
pub use operand::Operand;
pub(crate) use operand::{Access, Region};
pub use ranges::Ranges;
pub(crate) use reader::{Item, Position, Read, Reader};
pub(crate) use typed::{Gather, IntoNode};
pub use typed::{GatherIndices, Index, IntoView, View};
