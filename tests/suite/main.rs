//! The integration tests, in one binary so that they link once.

mod runtime;
mod support;
