//! What the patterns need to spread a call over several processes.
//!
//! A `link` moves bytes, and only `mpi` knows how. On it, `ranks` keeps the processes in step whatever
//! fails, and `shares` tells each what the others hold.

#![cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "nothing makes a link"))]

mod link;
#[cfg(feature = "mpi")]
mod mpi;
mod ranks;
mod shares;

pub(crate) use self::link::Parcel;
#[cfg(feature = "mpi")]
pub use self::mpi::Cluster;
pub(crate) use self::ranks::{Ranks, least, panicked, refusal, together};
pub(crate) use self::shares::{Facts, Shares};
