//! Which loops are unrolled whatever their size, because a constant is needed of them.
//!
//! That shows only once a loop has been recorded as one, so the kernel is then traced again.

use std::collections::HashSet;
use std::panic::Location;

use super::state::{Flow, refuse, with};

/// Unrolling by force gives up at a trace of this size.
const LARGEST: usize = 1 << 20;

/// A loop, by the expression that was being recorded as it began.
pub(super) type Site = Option<&'static Location<'static>>;

#[derive(Default)]
pub(super) struct Unrolling {
    forced: HashSet<Site>,
    /// The loops that might have been unrolled, and were not.
    rolled: Vec<Site>,
    /// Those of them that are being recorded.
    open: Vec<Site>,
    /// Whether `forced` has grown in this trace.
    has_grown: bool,
}

impl Unrolling {
    pub(super) fn is_forced(&self, site: Site) -> bool {
        self.forced.contains(&site)
    }

    /// Notes that a value here had to be constant. The loops around it are suspected first, and
    /// then those before it.
    pub(super) fn ask_for_constant(&mut self) {
        let (before, suspects) =
            (self.forced.len(), if self.open.is_empty() { &self.rolled } else { &self.open });
        self.forced.extend(suspects);
        self.has_grown |= self.forced.len() > before;
    }

    /// What another trace starts with, if one could get further.
    pub(super) fn retry(self) -> Option<Self> {
        self.has_grown.then(|| Self { forced: self.forced, ..Self::default() })
    }
}

/// Runs `record`, which records the loop at `site` as a loop.
pub(super) fn rolled(site: Site, record: impl FnOnce() -> Flow) -> Flow {
    with(|tracer| {
        tracer.unrolling.rolled.push(site);
        tracer.unrolling.open.push(site);
    });
    let result = record();
    with(|tracer| tracer.unrolling.open.pop());
    result
}

/// Fails the trace if it has no room for another trip.
pub(super) fn check_size() -> Flow {
    if with(|tracer| tracer.size()) <= LARGEST {
        return Ok(());
    }
    refuse("the offset of a window must be a constant, and this loop is too long to unroll")
}
