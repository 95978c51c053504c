//! A cutoff and a periodic box. `settings` checks them, and `form` puts them into the kernel as IR, which
//! alone decides what pairs count. So a loop only has to offer each such pair once.

mod form;
mod settings;

pub(crate) use form::{Form, Space};
pub(crate) use settings::{Geometry, Near};
