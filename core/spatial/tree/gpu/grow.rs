//! Grows a tree by `templates/tree/grow.cu`, with the sort that cell lists use.

use std::ops::Range;

use super::kernels::Entry;
use super::{Card, Tree, address};
use crate::Result;
use crate::cuda::Memory;
use crate::pairwise::sort::{Sorted, sort};
use crate::pairwise::tree::engine::{Grown, Growth};
use crate::storage::Storage;

/// The size of the templates' `Box`.
const BOX_BYTES: usize = 88;

/// The template's counters.
#[derive(Clone, Copy)]
struct Counts {
    boxes: usize,
    /// Summed over all rounds.
    open_leaves: usize,
    proxies: usize,
}

struct Grower<'a> {
    card: &'a Card,
    places: &'a Storage,
    growth: Growth,
    tree: Tree,
    /// How many boxes the tree's memory holds.
    room: usize,
    counters: Memory,
    order: Option<Memory>,
}

pub(super) fn grow(card: &Card, places: &Storage, growth: Growth) -> Result<Grown<Tree>> {
    let len = places.len();
    let room = 6 * len / growth.leaf + 16;
    let boxes = card.gpu.allocate(room * BOX_BYTES)?;
    let tree = Tree { boxes, generations: std::iter::once(0..1).collect(), len };
    let counters = card.gpu.allocate(3 * size_of::<u64>())?;
    let mut grower = Grower { card, places, growth, tree, room, counters, order: None };
    grower.launch(Entry::Plant, 1, &(0..1), [0, 0], false)?;

    let mut open_before = 0;
    loop {
        let keys = grower.sort_open_leaves()?;
        let open_leaves = grower.split_by(&keys)?;
        if open_leaves == std::mem::replace(&mut open_before, open_leaves) {
            break;
        }
    }
    grower.launch(Entry::BoundItems, len, &(0..0), [0, 0], false)?;
    for generation in grower.tree.generations.iter().rev() {
        grower.launch(Entry::Enclose, generation.len(), generation, [0, 0], false)?;
    }
    let proxies = grower.counts()?.proxies;

    let order = Storage::allocate(&card.device, &[len], size_of::<u32>())?;
    let sorted = grower.order.as_ref().map_or(0, Memory::address);
    card.kernels.threads(Entry::Permute, len, &[0, sorted, address(&order), len as u64])?;
    Ok(Grown { tree: grower.tree, order, proxies })
}

pub(super) fn invert(card: &Card, order: &Storage) -> Result<Storage> {
    let places = Storage::allocate(&card.device, order.shape(), size_of::<u32>())?;
    let words = [address(order), 0, address(&places), order.len() as u64];
    card.kernels.threads(Entry::Permute, order.len(), &words).map(|()| places)
}

impl Grower<'_> {
    /// Sorts the items of each open leaf, and gives their keys.
    fn sort_open_leaves(&mut self) -> Result<Memory> {
        let (gpu, len) = (&self.card.gpu, self.tree.len);
        let keys = self.numbers()?;
        let leaf_starts = self.order.as_ref().map(|_| self.numbers()).transpose()?;
        let arrays = [keys.address(), leaf_starts.as_ref().map_or(0, Memory::address)];
        self.launch(Entry::BoundCentres, len, &(0..0), arrays, false)?;
        self.launch(Entry::Key, len, &(0..0), arrays, false)?;
        let Sorted { mut keys, mut order } = sort(gpu, keys, len, u32::MAX)?;
        // The sort is stable, so sorting again by leaf puts each leaf's items back in its range.
        if let (Some(before), Some(leaf_starts)) = (self.order.take(), leaf_starts) {
            let leaf_starts = self.permuted(leaf_starts, &order)?;
            let by_key = self.permuted(before, &order)?;
            drop(order);
            let by_leaf = sort(gpu, leaf_starts, len, len as u32)?.order;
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
            self.launch(Entry::Split, parents.len(), &parents, [keys.address(), 0], is_first)?;
            let counts = self.counts()?;
            parents = parents.end..counts.boxes;
            if parents.is_empty() {
                return Ok(counts.open_leaves);
            }
            self.tree.generations.push(parents.clone());
        }
    }

    fn reserve(&mut self, boxes: usize) -> Result<()> {
        if boxes > self.room {
            let gpu = &self.card.gpu;
            self.room = boxes.max(2 * self.room);
            let larger = gpu.allocate(self.room * BOX_BYTES)?;
            gpu.copy(&larger, 0, &self.tree.boxes, 0..self.tree.box_count() * BOX_BYTES)?;
            self.tree.boxes = larger;
        }
        Ok(())
    }

    fn numbers(&self) -> Result<Memory> {
        self.card.gpu.allocate(self.tree.len * size_of::<u32>())
    }

    fn permuted(&self, from: Memory, order: &Memory) -> Result<Memory> {
        let (to, len) = (self.numbers()?, self.tree.len);
        let words = [order.address(), from.address(), to.address(), len as u64];
        self.card.kernels.threads(Entry::Permute, len, &words).map(|()| to)
    }

    fn counts(&self) -> Result<Counts> {
        let words = self.card.download::<u64>(&self.counters, 3)?;
        let [boxes, open_leaves, proxies] = [0, 1, 2].map(|k| words[k] as usize);
        Ok(Counts { boxes, open_leaves, proxies })
    }

    /// `arrays` are the addresses of the keys and of the leaves' starts.
    fn launch(
        &self,
        entry: Entry,
        threads: usize,
        boxes: &Range<usize>,
        arrays: [u64; 2],
        is_first: bool,
    ) -> Result<()> {
        let Growth { leaf, decay, has_extent } = self.growth;
        let words = [
            &self.tree.words(boxes)[..],
            &self.card.planes(self.places, 0),
            &[self.order.as_ref().map_or(0, Memory::address)],
            &arrays,
            &[self.counters.address(), self.tree.len as u64, leaf as u64, has_extent.into()],
            &[decay.unwrap_or(0.0).to_bits(), is_first.into()],
        ];
        self.card.kernels.threads(entry, threads, &words.concat())
    }
}
