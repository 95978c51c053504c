//! Runs plans. Nothing else launches a kernel, waits for one, slices work, calls a progress callback
//! or reads a trap word.
//!
//! A pattern describes a call as a [`Plan`], and an [`Executor`] runs it. Work that adapts, such as a
//! tree's growth, is a host step: it gets the executor, reads results through it, and gives it more to run.

mod accesses;
mod args;
mod code;
mod counter;
mod cycle;
mod executor;
mod plan;
mod progress;
mod slicer;
mod trap;
mod workers;

pub(crate) use accesses::{access, is_small, reads_of};
pub(crate) use args::{Arg, Args, Bound, EndUnit, FirstUnit, kernel_args};
pub(crate) use code::{Code, Entry, Source};
#[cfg(feature = "testing")]
pub(crate) use counter::steps_source;
pub(crate) use counter::{Closing, Counter};
pub(crate) use cycle::Cycle;
pub(crate) use executor::Executor;
pub(crate) use plan::{Launch, Plan};
pub(crate) use progress::Options;
pub(crate) use slicer::{Deadline, OVERDUE, SLICE, Slicing, break_if};
pub(crate) use trap::{TrapWord, trap_in};
pub(crate) use workers::Workers;
