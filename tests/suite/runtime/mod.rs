//! Devices, arrays, and the machinery that compiles and launches CUDA.

mod arrays;
#[cfg(unix)]
mod cache;
mod emulator;
#[cfg(unix)]
mod installation;
mod intrinsics;
#[cfg(unix)]
mod machine;
mod nvrtc;
mod pool;
mod together;
