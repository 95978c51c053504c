//! Write the physics as an ordinary Rust function, and get a fused, tiled CUDA kernel, or the same
//! answer on the CPU when there is no GPU.
//!
//! ```
//! use tilefuse::prelude::*;
//!
//! // Any struct of numbers can be put in an array.
//! #[derive(Clone, Copy, Element)]
//! struct Body {
//!     position: Vec3,
//!     mass: f32,
//! }
//!
//! // What one source does to one target.
//! #[pairwise]
//! fn gravity(me: Body, other: Body) -> Vec3 {
//!     let d = other.position - me.position;
//!     d * other.mass / d.length().powi(3)
//! }
//!
//! let device = Device::best()?;
//! let bodies = device.from_fn([2], |[i]| Body { position: Vec3::X * i as f32, mass: 3.0 })?;
//! let pull = gravity::over(&bodies, &bodies).skip_self().sum()?.to_vec()?;
//! assert!((pull[0].x - 3.0).abs() < 1e-5);
//! # Ok::<(), tilefuse::Error>(())
//! ```
//!
//! - A [`Device`] is a GPU or the CPU. It makes [`Array`]s of any [`Element`], and results stay on it
//!   until you read them.
//! - [`#[pairwise]`](macro@pairwise) makes a function a kernel. Its `over` gives a [`Pairwise`] call.
//! - A [`View`] decides what a kernel ranges over, and a [`Ragged`] gives each target its own list.
//! - [`#[elementwise]`](macro@elementwise) gives one result for each item, and fuses into other kernels.
//! - Arrays and views have arithmetic, [`scatter_add`](View::scatter_add), [`cumulative_sum`](View::cumulative_sum),
//!   [`argsort`](View::argsort), [`filter`](View::filter) and [`concat`](concat()).
//! - [`#[stencil]`](macro@stencil) gives each cell of a grid from a [`Window`] on those around it, for many steps.
//! - [`#[integrand]`](macro@integrand) gives a batch of integrals, each an [`Estimate`] with its error and its [`Status`].
//! - [`quad`](quad()) is an adaptive integral inside any kernel, for nested integrals and curved regions.
//! - [`repeat`](repeat()) runs a time loop whose body is several such calls.
//! - Each pattern has gradients, such as [`Pairwise::grad_targets`]: write the energy, get the forces.
//! - With the feature `mpi`, `across` spreads a call over the ranks of a `Cluster`.
//! - With the feature `python`, a function of pyo3's takes and returns an [`Array`] as a tensor of PyTorch, JAX, CuPy or NumPy.
//! - [`#[device]`](macro@device) lets a kernel call your own functions and methods. [`Real`],
//!   [`Vec3`], [`Complex`] and the numeric methods of std are there already, and so are the [`special`] functions.
//! - Nothing panics on input. What would panic in a kernel comes back as an [`Error`] with its place.
//!
//! The manual is in the repository's `docs/` folder.

// The macros name this crate as `::tilefuse`, and this crate uses them too.
extern crate self as tilefuse;

mod adjoint;
mod array;
mod cluster;
mod cpu;
mod cuda;
mod derivative;
mod device;
mod element;
mod elementwise;
mod error;
mod exec;
mod explain;
mod gil;
mod gradient;
mod graph;
mod hook;
mod integrand;
mod interop;
mod ir;
mod loops;
mod memo;
mod operators;
mod pairwise;
mod pool;
pub mod prelude;
mod primitives;
mod random;
mod real;
mod reduce;
mod repeat;
mod spatial;
pub mod special;
mod stencil;
mod storage;
mod sync;
mod table;
mod trace;
mod vector;
mod view;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

#[cfg(feature = "testing")]
#[doc(hidden)]
#[path = "testing/mod.rs"]
pub mod __testing;

pub use array::Array;
#[cfg(feature = "mpi")]
pub use cluster::Cluster;
pub use device::Device;
pub use element::Element;
pub use elementwise::{Concat, Elementwise, Entries, InPlace, SliceMut, concat};
pub use error::{Error, ErrorKind, Result};
pub use explain::{KernelReport, Report, explain};
pub use gradient::{Inputs, value_and_grad, value_and_grad_within};
pub use integrand::{Estimate, Integrable, Integral, Point, Rule, Status, quad};
pub use num_complex::Complex;
pub use pairwise::lists::{Batches, ListsView, Ragged};
pub use pairwise::{BoxSize, Differentiable, Pairwise, Sources, SpatialIndex, Targets, neighbours};
pub use random::Random;
pub use real::Real;
pub use repeat::{Repeat, Returned, State, repeat};
pub use special::primitives::{erf, erfc, ln_gamma};
pub use stencil::{Boundaries, Boundary, Outcome, Stencil, Window};
pub use table::Table;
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
/// #[elementwise]
/// fn scaled(x: f32, factor: f32) -> f32 {
///     x * factor
/// }
///
/// let xs = Device::cpu().upload(&[1.0, 2.0])?;
/// assert_eq!(scaled::over(&xs, 3.0).apply()?.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub use tilefuse_macros::elementwise;
/// ```
/// use tilefuse::prelude::*;
///
/// #[integrand]
/// fn power(x: f64, exponent: i32) -> f64 {
///     x.powi(exponent)
/// }
///
/// let area = power::over(0.0, 3.0, 2).integrate(&Device::cpu())?.item()?;
/// assert!(area.status == Status::Converged && (area.value - 9.0).abs() < 1e-8);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub use tilefuse_macros::integrand;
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
/// ```
/// use tilefuse::prelude::*;
///
/// #[stencil]
/// fn rise(u: Window<f32, 1>) -> f32 {
///     u[[1]] - u[[0]]
/// }
///
/// let heights = Device::cpu().upload(&[0.0, 1.0, 4.0])?;
/// assert_eq!(rise::over(&heights).boundary(Boundary::Clamp).apply()?.to_vec()?, [1.0, 3.0, 0.0]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub use tilefuse_macros::stencil;
pub use trace::Function;
pub use vector::{Mat2, Mat3, Vec2, Vec3, Vec4};
pub use view::{
    Argument, GatherIndices, Index, IntoView, Ranges, SliceArgument, TableArgument, View, Views,
    indices, product, zip,
};

/// Runs the manual's examples as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/architecture.md")]
#[doc = include_str!("../docs/arrays.md")]
#[doc = include_str!("../docs/coming-from.md")]
#[doc = include_str!("../docs/data.md")]
#[doc = include_str!("../docs/derivatives.md")]
#[doc = include_str!("../docs/devices.md")]
#[doc = include_str!("../docs/elementwise.md")]
#[doc = include_str!("../docs/floats.md")]
#[doc = include_str!("../docs/gradients.md")]
#[doc = include_str!("../docs/inspecting.md")]
#[doc = include_str!("../docs/integrals.md")]
#[doc = include_str!("../docs/language.md")]
#[doc = include_str!("../docs/lists.md")]
#[doc = include_str!("../docs/maths.md")]
#[doc = include_str!("../docs/loops.md")]
#[doc = include_str!("../docs/neighbours.md")]
#[doc = include_str!("../docs/pairwise.md")]
#[doc = include_str!("../docs/reductions.md")]
#[doc = include_str!("../docs/regions.md")]
#[doc = include_str!("../docs/slopes.md")]
#[doc = include_str!("../docs/stencils.md")]
#[doc = include_str!("../docs/tables.md")]
#[doc = include_str!("../docs/tree.md")]
#[doc = include_str!("../docs/tutorial.md")]
#[doc = include_str!("../docs/views.md")]
#[doc = include_str!("../docs/walls.md")]
#[cfg_attr(feature = "mpi", doc = include_str!("../docs/cluster.md"))]
struct Manual;
