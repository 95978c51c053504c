//! The attribute and derive macros of `tilefuse`. Use them through that crate.
