//! Special functions of `f32` and `f64`, in kernels and on the host, with their derivatives.
//!
//! ```
//! use tilefuse::prelude::*;
//! use tilefuse::special::{bessel_j, bessel_y};
//!
//! // The field of a line source in two dimensions.
//! #[pairwise]
//! fn wave(point: Vec2<f64>, source: Vec2<f64>, wavenumber: f64) -> Complex<f64> {
//!     let phase = wavenumber * point.distance(source);
//!     Complex::new(-bessel_y(0, phase), bessel_j(0, phase)) / 4.0
//! }
//!
//! let device = Device::best()?;
//! let (points, sources) = (device.upload(&[Vec2::X])?, device.upload(&[Vec2::ZERO])?);
//! let field = wave::over(&points, &sources, 2.0).sum()?.item()?;
//! assert!((field - wave(Vec2::X, Vec2::ZERO, 2.0)).norm() < 1e-15);
//! # Ok::<(), tilefuse::Error>(())
//! ```
//!
//! An order may vary from item to item, but a constant one is quicker, and 0 or 1 leaves no loop.
//! `docs/maths.md` has the error bounds.

mod cylinder;
mod debye;
mod elliptic;
mod factorial;
mod fits;
mod intrinsics;
mod modified;
// The crate's root takes its names from here, so that rustdoc gives them pages there too.
pub(crate) mod primitives;
mod recurrence;
mod spherical;

pub use cylinder::{bessel_j, bessel_y};
pub use elliptic::{elliptic_e, elliptic_k};
pub use factorial::gamma;
pub(crate) use intrinsics::with_slope;
pub use modified::{bessel_i, bessel_k};
pub use primitives::{erf, erfc, ln_gamma};
pub use spherical::spherical_j;
