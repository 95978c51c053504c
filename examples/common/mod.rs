//! What the examples share: reading the user's tables, and writing results safely.

pub mod output;
pub mod table;

/// The examples' errors are messages for the user.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
