//! Write the physics as an ordinary Rust function, and get a fused, tiled CUDA kernel.

// The macros name this crate as `::tilefuse`, and this crate uses them too.
extern crate self as tilefuse;

mod element;

mod error;

mod ir;

mod pace;

mod pairwise;

pub use element::Element;
pub use error::{Error, ErrorKind, Result};
