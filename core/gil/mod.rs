//! Python's global interpreter lock (GIL) and its signals, for a thread that Python runs.
//!
//! A call runs with the lock released. A closure of the user's may have captured something that needs the
//! lock, so the library calls one only under [`held`], and drops one only outside the call.

#[cfg(not(feature = "python"))]
mod absent;
#[cfg(feature = "python")]
mod python;

#[cfg(not(feature = "python"))]
pub(crate) use absent::{check_signals, held, released, released_for_call};
#[cfg(feature = "python")]
pub(crate) use python::{check_signals, held, released, released_for_call, take_interruption};
