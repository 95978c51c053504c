//! The integration tests, in one binary so that they link once.

#![allow(uncommon_codepoints, mixed_script_confusables, reason = "some test such names")]

mod arrays;
mod backward;
mod derivatives;
mod elementwise;
mod floats;
mod integrand;
mod interop;
mod language;
mod layers;
mod lists;
mod loops;
mod maths;
mod matrix;
mod near;
mod pairwise;
mod reductions;
mod regions;
mod runtime;
mod stencil;
mod support;
mod tables;
mod tree;
mod trust;
mod views;
