//! Write the physics as an ordinary Rust function, and get a fused, tiled CUDA kernel.

// The macros name this crate as `::tilefuse`, and this crate uses them too.
extern crate self as tilefuse;

mod array;

mod cpu;

mod cuda;

mod device;

mod element;

mod error;

mod ir;

mod pace;

mod pairwise;

mod storage;

#[cfg(feature = "testing")]
#[doc(hidden)]
#[path = "testing/mod.rs"]
pub mod __testing;

pub use array::Array;
pub use device::Device;
pub use element::Element;
pub use error::{Error, ErrorKind, Result};
