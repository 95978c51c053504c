//! Data in and out: other crates' types, NumPy's files, and memory that is shared with other CUDA code.

mod borrowed;
mod crates;
mod cudarc;
mod files;
#[cfg(unix)]
mod saving;
mod tensors;
