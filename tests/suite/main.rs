//! The integration tests, in one binary so that they link once.

mod pairwise;
mod runtime;
mod support;
