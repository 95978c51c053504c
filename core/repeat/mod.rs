//! Time loops: a body of ordinary calls that is recorded, and then replayed for each step.

mod builder;
mod checkpoint;
mod failure;
mod output;
mod replay;
mod run;
mod state;
mod taped;

pub use builder::{Repeat, repeat};
pub use state::{Returned, State};
