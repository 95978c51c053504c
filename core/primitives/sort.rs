//! A stable sort of 32-bit keys on a GPU, by `templates/sort.cu`.

use std::sync::{Arc, LazyLock};

use crate::Result;
use crate::cuda::{Gpu, Launch, Memory, Module};
use crate::memo::Memo;

pub(super) const SOURCE: &str = include_str!("../../templates/sort.cu");

/// The template's kernels, in the order that a pass runs them, and its constants.
const ENTRIES: [&str; 3] = ["sort_count", "sort_scan", "sort_scatter"];
const DIGIT_BITS: u32 = 8;
const DIGITS: u32 = 1 << DIGIT_BITS;
const WARPS: u32 = DIGITS / 32;
const TILE: usize = 2048;

/// Keys in rising order, and the index that each had. Equal keys keep their order.
pub(super) struct Sorted {
    pub(super) keys: Memory,
    pub(super) order: Memory,
}

/// Queues a sort of `len` keys, which are all less than `bound`.
pub(super) fn sort(gpu: &Arc<Gpu>, keys: Memory, len: usize, bound: u32) -> Result<Sorted> {
    static MODULES: LazyLock<Memo<u64, Module>> = LazyLock::new(Memo::default);
    let module = MODULES.get(gpu.id(), |_| gpu.load("sort", SOURCE, &ENTRIES))?;
    let numbers = |len: usize| gpu.allocate(len * size_of::<u32>());
    let tiles = len.div_ceil(TILE);
    let (counts, totals) = (numbers(tiles * DIGITS as usize)?, numbers(DIGITS as usize)?);
    let mut from = Sorted { keys, order: numbers(len)? };
    let mut to = Sorted { keys: numbers(len)?, order: numbers(len)? };
    let bits = bound.saturating_sub(1).max(1).ilog2() + 1;
    for shift in (0..bits).step_by(DIGIT_BITS as usize) {
        let arrays = [&from.keys, &from.order, &to.keys, &to.order, &counts, &totals];
        let sizes = [len as u64, tiles as u64, shift.into()];
        let words = [&arrays.map(Memory::address)[..], &sizes].concat();
        for (entry, blocks) in [tiles as u32, DIGITS / WARPS, tiles as u32].into_iter().enumerate()
        {
            gpu.launch(
                &module,
                entry,
                Launch { blocks, threads: DIGITS, shared_bytes: 0 },
                &words,
            )?;
        }
        std::mem::swap(&mut from, &mut to);
    }
    Ok(from)
}
