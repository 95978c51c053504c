//! A cutoff and a periodic box. `settings` checks them, and `predicate` puts them into the kernel as IR, which
//! alone decides what pairs count. So a loop only has to offer each such pair once.

mod predicate;
mod settings;

pub(crate) use predicate::{NearSignature, Space};
pub(crate) use settings::{Geometry, Near};
