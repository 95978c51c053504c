//! The integration tests, in one binary so that they link once.

mod elementwise;
mod language;
mod lists;
mod pairwise;
mod runtime;
mod support;
mod views;
