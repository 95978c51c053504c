//! The stages on the CPU: as `programs`, which a `worker` runs over ranges of sources, or over
//! `segments`, a list for each target.

pub(super) mod dense;
pub(crate) mod programs;
mod segments;
pub(crate) mod tally;
#[cfg(test)]
mod tests;
mod units;
pub(crate) mod worker;
