//! The integration tests, in one binary so that they link once.

mod derivatives;
mod elementwise;
mod floats;
mod integrand;
mod interop;
mod language;
mod lists;
mod maths;
mod near;
mod pairwise;
mod reductions;
mod runtime;
mod stencil;
mod support;
mod tree;
mod trust;
mod views;
