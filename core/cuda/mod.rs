//! The CUDA back end: it writes CUDA from IR, compiles it with NVRTC and runs it on a [`Gpu`].

mod arena;
mod cache;
pub(crate) mod driver;
mod dump;
mod gpu;
pub(crate) mod graph;
mod graph_builder;
mod installation;
mod libcuda;
pub(crate) mod limits;
pub(crate) mod log;
mod nvidia;
pub(crate) mod nvrtc;
mod ordering;
pub(crate) mod parts;
mod pool;
pub(crate) mod staging;
pub(crate) mod template;
pub(crate) mod writer;

pub(crate) use driver::{LaunchConfig, Rows};
pub(crate) use dump::{dump, is_dumping};
pub(crate) use gpu::{Function, Gpu, Memory, Module};
pub(crate) use installation::{count, is_present, open};
pub(crate) use limits::{LAUNCH_SECONDS, Limits, WARP};

/// The path that an environment variable names, unless that is unset or empty.
fn variable(name: &str) -> Option<std::path::PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(Into::into)
}
