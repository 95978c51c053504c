//! A call that is checked and compiled, as a back end gets it.

use std::ops::RangeInclusive;

use super::method::Method;
use crate::Error;
use crate::hook::Hook;
use crate::view::Inputs;

/// One call. A back end gets it only if it has an integral.
pub(super) struct Job<'a> {
    pub(super) method: &'static Method,
    pub(super) inputs: Inputs<'a>,
    /// The number of integrals.
    pub(super) len: usize,
    /// The batch size for which thread groups are chosen. A later attempt keeps the first one's, so that
    /// the order of an integral's sums does not depend on which others were deferred.
    pub(super) batch: usize,
    /// About how many samples the easiest and the hardest of them can take.
    pub(super) evaluations: RangeInclusive<u64>,
    /// The largest table or integer that it is given, which may be the length of a loop.
    pub(super) longest_loop: u64,
    /// Whether the integrand has a loop whose length that does not tell.
    pub(super) has_unknown_loop: bool,
    /// How many threads of a GPU a test wants each integral to start with. More than a block has
    /// means the whole GPU.
    pub(super) forced: Hook<u32>,
}

/// Gives the error for the first trap of the lowest item that has one, from that item and the site.
pub(super) type OnTrap<'a> = &'a dyn Fn(u64, u32) -> Error;
