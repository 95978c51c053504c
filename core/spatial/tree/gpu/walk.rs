//! Walks two trees by `templates/tree/walk.cu`, a generation of target boxes at a time.

use bytemuck::{Pod, Zeroable};

use super::kernels::Walk;
use super::{GpuEngine, InteractionLists, Kernels, Tree};
use crate::Result;
use crate::cuda::{Memory, WARP};

/// The sizes of the template's `Range` and `Pending`.
const RANGE_BYTES: usize = 8;
const PENDING_BYTES: usize = 16;

/// That of `templates/tree/list.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct List {
    ranges: u64,
    len: u32,
    pub(crate) sources: u32,
    pub(crate) first: u32,
    pub(crate) targets: u32,
}

pub(crate) struct Lists {
    /// Those that have targets, from the root down.
    pub(crate) lists: Vec<List>,
    pub(crate) kernels: Kernels,
    /// What they point into.
    _ranges: Vec<Memory>,
}

pub(super) fn walk(
    engine: &GpuEngine,
    targets: &Tree,
    sources: &Tree,
) -> Result<(InteractionLists, u64)> {
    let (device, boxes) = (engine.device, targets.box_count());
    let lists = device.scratch(2 * boxes * size_of::<List>())?;
    let pending = device.scratch(boxes * PENDING_BYTES)?;
    let (mut ranges, mut left) = (Vec::new(), Vec::new());
    for generation in &targets.generations {
        let counters = engine.device.scratch_of(&[0_u64; 2])?;
        let launch = |ranges: Option<&Memory>, left: Option<&Memory>| {
            let (targets, sources) = (targets.generation(generation), &sources.boxes);
            let (lists, pending, counters) = (&lists, &pending, &counters);
            let walk = Walk { targets, sources, lists, pending, counters, ranges, left };
            engine.blocks("walk", generation.len(), WARP, &walk)
        };
        launch(None, None)?;
        let counts = engine.exec.read::<u64>(&counters, 2)?;
        // Never empty, since a null address asks for the count.
        let new_ranges = device.scratch((counts[0] as usize).max(1) * RANGE_BYTES)?;
        let new_left = device.scratch(counts[1] as usize * size_of::<u32>())?;
        launch(Some(&new_ranges), Some(&new_left))?;
        ranges.push(new_ranges);
        left.push(new_left);
    }
    let mut lists = engine.exec.read::<List>(&lists, 2 * boxes)?;
    lists.retain(|list| list.targets > 0);
    let pairs = lists.iter().map(|list| u64::from(list.targets) * u64::from(list.sources)).sum();
    Ok((InteractionLists::Gpu(Lists { lists, kernels: engine.kernels, _ranges: ranges }), pairs))
}
