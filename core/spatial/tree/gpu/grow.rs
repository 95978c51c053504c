//! Grows a tree by `templates/tree/grow.cu`, with the sort that cell lists use.

use std::ops::Range;

use super::kernels;
use super::{GpuEngine, Tree};
use crate::Result;
use crate::cuda::Memory;
use crate::primitives::sort::{Sorted, sort};
use crate::spatial::tree::{Grown, Growth};
use crate::storage::Storage;

/// The size of the templates' `Box`.
const BOX_BYTES: usize = 88;

struct Grower<'a> {
    engine: &'a GpuEngine<'a>,
    places: &'a Storage,
    growth: Growth,
    tree: Tree,
    /// How many boxes the tree's memory holds.
    room: usize,
    counters: Memory,
    order: Option<Memory>,
}

pub(super) fn grow(engine: &GpuEngine, places: &Storage, growth: Growth) -> Result<Grown<Tree>> {
    let len = places.len();
    let room = 6 * len / growth.leaf + 16;
    let boxes = engine.device.scratch(room * BOX_BYTES)?;
    let tree = Tree { boxes, generations: std::iter::once(0..1).collect(), len };
    let counters = engine.device.scratch(3 * size_of::<u64>())?;
    let mut grower = Grower { engine, places, growth, tree, room, counters, order: None };
    grower.launch("plant", 1, &(0..1), [None; 2], false)?;

    let mut open_before = 0;
    loop {
        let keys = grower.sort_open_leaves()?;
        let open_leaves = grower.split_by(&keys)?;
        if open_leaves == std::mem::replace(&mut open_before, open_leaves) {
            break;
        }
    }
    grower.launch("bound_items", len, &(0..0), [None; 2], false)?;
    for generation in grower.tree.generations.iter().rev() {
        grower.launch("enclose", generation.len(), generation, [None; 2], false)?;
    }
    let [.., proxies] = grower.counts()?;

    let order = Storage::allocate(engine.device, &[len], size_of::<u32>())?;
    let sorted = grower.order.as_ref().map_or(0, Memory::address);
    engine.permute(0, sorted, order.pointer(), len)?;
    Ok(Grown { tree: grower.tree, order, proxies })
}

impl Grower<'_> {
    /// Sorts the items of each open leaf, and gives their keys.
    fn sort_open_leaves(&mut self) -> Result<Memory> {
        let (GpuEngine { device, exec, .. }, len) = (self.engine, self.tree.len);
        let keys = self.new_indices()?;
        let leaf_starts = self.order.as_ref().map(|_| self.new_indices()).transpose()?;
        let arrays = [Some(&keys), leaf_starts.as_ref()];
        self.launch("bound_centres", len, &(0..0), arrays, false)?;
        self.launch("key", len, &(0..0), arrays, false)?;
        let Sorted { mut keys, mut order } = sort(device, keys, len, u32::MAX.into(), *exec)?;
        // The sort is stable, so sorting again by leaf puts each leaf's items back in its range.
        if let (Some(before), Some(leaf_starts)) = (self.order.take(), leaf_starts) {
            let leaf_starts = self.permuted(leaf_starts, &order)?;
            let by_key = self.permuted(before, &order)?;
            drop(order);
            let by_leaf =
                sort(device, leaf_starts, len, len.saturating_sub(1) as u64, *exec)?.order;
            keys = self.permuted(keys, &by_leaf)?;
            order = self.permuted(by_key, &by_leaf)?;
        }
        self.order = Some(order);
        Ok(keys)
    }

    /// Splits boxes for as long as their keys differ, and gives the count of open leaves.
    fn split_by(&mut self, keys: &Memory) -> Result<usize> {
        let mut parents = 0..self.tree.box_count();
        loop {
            self.reserve(parents.end + 2 * parents.len())?;
            let is_first = parents.start == 0;
            self.launch("split", parents.len(), &parents, [Some(keys), None], is_first)?;
            let [boxes, open_leaves, _] = self.counts()?;
            parents = parents.end..boxes;
            if parents.is_empty() {
                return Ok(open_leaves);
            }
            self.tree.generations.push(parents.clone());
        }
    }

    fn reserve(&mut self, boxes: usize) -> Result<()> {
        if boxes > self.room {
            self.room = boxes.max(2 * self.room);
            let larger = self.engine.device.scratch(self.room * BOX_BYTES)?;
            self.engine.exec.copy(&larger, &self.tree.boxes, self.tree.box_count() * BOX_BYTES)?;
            self.tree.boxes = larger;
        }
        Ok(())
    }

    fn new_indices(&self) -> Result<Memory> {
        self.engine.device.scratch(self.tree.len * size_of::<u32>())
    }

    fn permuted(&self, from: Memory, order: &Memory) -> Result<Memory> {
        let to = self.new_indices()?;
        self.engine
            .permute(order.address(), from.address(), to.address(), self.tree.len)
            .map(|()| to)
    }

    /// The template's counters: the boxes, the open leaves of all rounds together, and the proxies.
    fn counts(&self) -> Result<[usize; 3]> {
        let words = self.engine.exec.read::<u64>(&self.counters, 3)?;
        Ok([0, 1, 2].map(|k| words[k] as usize))
    }

    fn launch(
        &self,
        entry: &'static str,
        threads: usize,
        boxes: &Range<usize>,
        [keys, leaf_starts]: [Option<&Memory>; 2],
        is_first: bool,
    ) -> Result<()> {
        let Growth { leaf, decay, has_extent } = self.growth;
        let growth = kernels::Growth {
            generation: self.tree.generation(boxes),
            places: self.engine.kernels.columns(self.places, 0),
            order: self.order.as_ref(),
            keys,
            leaf_starts,
            counters: &self.counters,
            len: self.tree.len,
            leaf,
            has_extent,
            decay: decay.unwrap_or(0.0),
            is_first,
        };
        self.engine.threads(entry, threads, &growth)
    }
}
