//! What most programs need: `use tilefuse::prelude::*;`.

pub use crate::{Array, Device};
pub use crate::{Batches, Ragged, SpatialIndex};
pub use crate::{Boundary, Outcome, Window};
pub use crate::{Complex, Element, Real, Vec2, Vec3, Vec4};
pub use crate::{Estimate, Rule, Status, quad};
pub use crate::{Mat2, Mat3, Random, Table};
pub use crate::{concat, indices, neighbours, product, repeat, value_and_grad, zip};
pub use crate::{device, elementwise, integrand, pairwise, stencil};
pub use crate::{erf, erfc, ln_gamma};
