//! The loop over a tree's interaction lists. The job's targets are the tree's points, and its sources the records.

mod cpu;
mod gpu;

pub(crate) use self::gpu::cuda_source;
use crate::Result;
use crate::exec::Executor;
use crate::loops::Job;
use crate::spatial::tree::InteractionLists;
use crate::storage::Storage;

/// Which source each target leaves out: that of its own index.
#[derive(Clone, Copy)]
pub(crate) struct Skipping<'a> {
    pub(crate) target_order: &'a Storage,
    /// The `u32` place of each source in sorted order.
    pub(crate) source_places: &'a Storage,
}

/// What the sums over the lists give.
pub(crate) struct Sums {
    /// It has an item for each of the target's points, and may have more.
    pub(crate) channels: Storage,
    /// With skipping, a `bool` for each target by index: whether its lists held its own source as
    /// an item. If not, the term is in the sum through some proxies, and the caller takes it off.
    pub(crate) is_skipped: Option<Storage>,
}

/// A point with an empty list gets zeros. A trap has the lowest point, but no source.
pub(crate) fn sum(
    job: &Job,
    lists: &InteractionLists,
    skipping: Option<Skipping>,
    exec: Executor,
) -> Result<Sums> {
    match lists {
        InteractionLists::Host(lists) => cpu::sum(job, lists, skipping, exec),
        InteractionLists::Gpu(lists) => gpu::sum(job, lists, skipping, exec),
    }
}
