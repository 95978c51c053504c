//! Time loops: a body of ordinary calls that is recorded, and then replayed for each step.

mod builder;
mod failure;
mod run;
mod state;

pub use builder::{Repeat, repeat};
pub use state::{Returned, State};
