//! The passes.

mod dead_code;

pub(crate) use dead_code::{clean, slice};
