//! Runs a stencil on a GPU.

/// What a GPU keeps of a kernel.
#[derive(Default)]
pub(super) struct Kernels;
