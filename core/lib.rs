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
pub use tilefuse_macros::Element;
/// ```
/// use tilefuse::prelude::*;
///
/// #[derive(Clone, Copy, Element)]
/// struct Spring {
///     stiffness: f32,
/// }
///
/// #[device]
/// impl Spring {
///     fn force(&self, stretch: f32) -> f32 {
///         -self.stiffness * stretch
///     }
/// }
///
/// #[pairwise]
/// fn pull(x: f32, anchor: f32, spring: Spring) -> f32 {
///     spring.force(x - anchor)
/// }
///
/// let device = Device::cpu();
/// let (ends, anchors) = (device.upload(&[0.0])?, device.upload(&[1.0, 2.0])?);
/// assert_eq!(pull::over(&ends, &anchors, Spring { stiffness: 2.0 }).sum()?.item()?, 6.0);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub use tilefuse_macros::device;
/// ```
/// use tilefuse::prelude::*;
///
/// #[pairwise]
/// fn gap(a: f32, b: f32) -> f32 {
///     (a - b).abs()
/// }
///
/// let points = Device::cpu().upload(&[0.0, 1.0, 3.0])?;
/// assert_eq!(gap::over(&points, &points).sum()?.to_vec()?, [4.0, 3.0, 5.0]);
/// assert_eq!(gap(0.0, 3.0), 3.0);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub use tilefuse_macros::pairwise;
pub use vector::{Vec2, Vec3, Vec4};

#[cfg(doctest)]
#[doc = include_str!("../docs/language.md")]
struct LanguagePage;
