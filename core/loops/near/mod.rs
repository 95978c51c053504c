//! A cutoff and a periodic box. `settings` checks them, and `predicate` puts them into the kernel as IR, which
//! alone decides what pairs count. So a loop only has to offer each such pair once.

mod images;
mod lattice;
mod predicate;
mod settings;
mod space;

pub(crate) use lattice::{Lattice, Point, dot};
pub(crate) use predicate::NearSignature;
pub(crate) use settings::{Band, Geometry, Near, Periods};
pub(crate) use space::{Space, radii};
