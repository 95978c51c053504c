//! Views: items that are computed inside the kernel that reads them, and never stored.
//!
//! A typed [`View`] holds a [`Node`]. Each call binds its nodes, which parts them into the
//! [`Inputs`] that it launches with and the [`ViewSignature`]s that compiled code is looked up by. On a first
//! call, a [`Reader`] turns those into IR.

pub(crate) mod argument;
mod combine;
mod inline;
mod inputs;
pub(crate) mod kernel_builder;
mod node;
mod operand;
mod producer;
mod ranges;
mod reader;
mod signature;
mod typed;

pub(crate) use argument::Bind;
pub use argument::{Argument, SliceArgument, TableArgument};
pub(crate) use combine::IntoNodes;
pub use combine::{Views, indices, product, zip};
pub(crate) use inline::{FusedSignature, Placeholders, Source};
pub(crate) use inputs::{Held, Inputs};
pub use node::Node;
pub(crate) use node::{Kind, about_argument};
pub use operand::Operand;
pub(crate) use operand::{Access, Region};
pub(crate) use producer::{Fused, Offer, Producer, Reads, Reason};
pub use ranges::Ranges;
pub(crate) use reader::{Item, Position, Read, Reader};
pub(crate) use signature::ViewSignature;
pub(crate) use typed::{Gather, IntoNode};
pub use typed::{GatherIndices, Index, IntoView, View};
