//! Write the physics as an ordinary Rust function, and get a fused, tiled CUDA kernel.

// The macros name this crate as `::tilefuse`, and this crate uses them too.
extern crate self as tilefuse;

mod argument;

mod array;

mod cpu;

mod cuda;

mod device;

mod element;

mod error;

mod ir;

mod pace;

mod pairwise;

pub mod prelude;

mod real;

mod special;

mod storage;

mod trace;

mod vector;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

#[cfg(feature = "testing")]
#[doc(hidden)]
#[path = "testing/mod.rs"]
pub mod __testing;

pub use argument::Argument;
pub use array::Array;
pub use device::Device;
pub use element::Element;
pub use error::{Error, ErrorKind, Result};
pub use num_complex::Complex;
pub use pairwise::{Pairwise, Sources, Targets};
pub use real::Real;
pub use special::{erf, erfc, ln_gamma};
pub use tilefuse_macros::{Element, device, pairwise};
pub use vector::{Vec2, Vec3, Vec4};
