//! Devices, arrays, and the machinery that compiles and launches CUDA.

mod arrays;
#[cfg(target_os = "linux")]
mod cache;
mod cooperative;
mod copies;
mod emulator;
pub mod gpus;
#[cfg(target_os = "linux")]
mod installation;
mod intrinsics;
#[cfg(target_os = "linux")]
mod machine;
mod nvrtc;
mod pool;
