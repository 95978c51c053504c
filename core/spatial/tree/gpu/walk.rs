//! Walks two trees by `templates/tree/walk.cu`, a generation of target boxes at a time.

use bytemuck::{Pod, Zeroable};

use super::kernels::Entry;
use super::{Card, Tree};
use crate::Result;
use crate::cuda::Memory;
use crate::cuda::WARP;

/// The sizes of the template's `Range` and `Pending`.
const RANGE_BYTES: usize = 8;
const PENDING_BYTES: usize = 16;

/// That of `templates/tree/list.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct List {
    ranges: u64,
    len: u32,
    pub(super) sources: u32,
    pub(super) first: u32,
    pub(super) targets: u32,
}

impl List {
    pub(super) fn pairs(&self) -> u64 {
        u64::from(self.targets) * u64::from(self.sources)
    }
}

pub(in crate::pairwise::tree) struct Lists {
    /// Those that have targets, from the root down.
    pub(super) lists: Vec<List>,
    /// What they point into.
    _ranges: Vec<Memory>,
}

pub(super) fn walk(card: &Card, targets: &Tree, sources: &Tree) -> Result<(Lists, u64)> {
    let (gpu, boxes) = (&card.gpu, targets.box_count());
    let lists = gpu.allocate(2 * boxes * size_of::<List>())?;
    let pending = gpu.allocate(boxes * PENDING_BYTES)?;
    let (mut ranges, mut left) = (Vec::new(), Vec::new());
    for generation in &targets.generations {
        let counters = card.upload(&[0_u64; 2])?;
        let launch = |outputs: [u64; 2]| {
            let arrays = [&sources.boxes, &lists, &pending, &counters].map(Memory::address);
            let words = [&targets.words(generation)[..], &arrays, &outputs].concat();
            card.kernels.blocks(Entry::Walk, generation.len(), WARP, &words)
        };
        launch([0, 0])?;
        let counts = card.download::<u64>(&counters, 2)?;
        // Never empty, since a null address asks for the count.
        let new_ranges = gpu.allocate((counts[0] as usize).max(1) * RANGE_BYTES)?;
        let new_left = gpu.allocate(counts[1] as usize * size_of::<u32>())?;
        launch([new_ranges.address(), new_left.address()])?;
        ranges.push(new_ranges);
        left.push(new_left);
    }
    let mut lists = card.download::<List>(&lists, 2 * boxes)?;
    lists.retain(|list| list.targets > 0);
    let pairs = lists.iter().map(List::pairs).sum();
    Ok((Lists { lists, _ranges: ranges }, pairs))
}
