//! Integrals on every back end.

mod arguments;
mod errors;
