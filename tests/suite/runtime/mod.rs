//! Devices, arrays, and the machinery that compiles and launches CUDA.

mod arrays;
mod emulator;
mod intrinsics;
