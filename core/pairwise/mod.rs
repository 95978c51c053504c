//! Pairwise kernels: each target meets each source, and a reduction combines what they give.

mod cpu;
mod stages;
