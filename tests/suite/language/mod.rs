//! Kernels against their plain functions: in the IR's interpreter, and then on every device.

#![allow(
    clippy::complexity,
    clippy::style,
    clippy::double_ended_iterator_last,
    reason = "the kernels spell things in many ways on purpose"
)]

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
mod search;
mod traps;
mod vectors;
