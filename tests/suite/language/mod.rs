//! Kernels against their plain functions: in the IR's interpreter, and then on every device.

mod arrays;
mod calls;
mod check;
mod control;
mod floats;
mod integers;
mod iterators;
mod patterns;
mod pitfalls;
mod recording;
mod traps;
mod vectors;
