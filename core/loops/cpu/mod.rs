//! The stages on the CPU: as `programs`, which a `worker` runs over ranges of sources, and `segments`
//! over a list for each target.

pub(super) mod dense;
pub(crate) mod programs;
pub(crate) mod segments;
pub(crate) mod tally;
#[cfg(test)]
mod tests;
pub(crate) mod units;
pub(crate) mod worker;
