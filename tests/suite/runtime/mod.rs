//! Devices, arrays, and the machinery that compiles and launches CUDA.

mod arrays;
#[cfg(target_os = "linux")]
mod cache;
pub mod cards;
mod copies;
mod emulator;
#[cfg(target_os = "linux")]
mod installation;
mod intrinsics;
#[cfg(target_os = "linux")]
mod machine;
mod nvrtc;
mod pool;
mod together;
