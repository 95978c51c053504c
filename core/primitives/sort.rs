//! A stable sort of unsigned keys on a GPU, by `templates/sort.cu`.

use crate::cuda::writer::type_name;
use crate::cuda::{Memory, template};
use crate::exec::{Code, Executor, Launch, Plan, Source, kernel_args};
use crate::ir::Scalar;
use crate::{Device, Result};

const TEMPLATE: &str = template::text!("sort.cu");

/// The template's kernels, in the order that a pass runs them, and its constants.
const ENTRIES: &[&str] = &["count", "scan", "scatter"];
const DIGIT_BITS: u32 = 8;
const DIGITS: u32 = 1 << DIGIT_BITS;
const TILE: usize = 2048;

kernel_args! {
    struct Pass<'a> {
        keys: &'a Memory as "const Key*",
        /// The first pass does not read it.
        order: &'a Memory as "const u32*",
        sorted_keys: &'a Memory as "Key*",
        sorted_order: &'a Memory as "u32*",
        /// For each digit, for each tile.
        counts: u64 as "u32*",
        /// For each digit.
        totals: u64 as "u32*",
        len: usize,
        tiles: usize,
        shift: u64,
    }
}

/// Keys in rising order, and the index that each had. Equal keys keep their order.
pub(crate) struct Sorted {
    pub(crate) keys: Memory,
    pub(crate) order: Memory,
}

/// The most keys that are sorted at once. Their indices are `u32`.
pub(crate) const MOST_KEYS: usize = 4_000_000_000;

pub(crate) fn source(key: Scalar) -> Result<String> {
    template::render(TEMPLATE, &tera::context! { key => &type_name(key), pass => &Pass::members() })
}

/// Queues a sort of `len` keys, none of which is over `highest`. They are `u32`, unless that is too small.
pub(crate) fn sort(
    device: &Device,
    keys: Memory,
    len: usize,
    highest: u64,
    exec: Executor,
) -> Result<Sorted> {
    let key = if highest > u32::MAX.into() { Scalar::U64 } else { Scalar::U32 };
    let write = || Ok(Source { name: "sort", entries: ENTRIES, text: source(key)? });
    let code = Code::load(device, key, write)?;
    let (mut plan, tiles) = (Plan::nothing(device), len.div_ceil(TILE));
    let digit_bytes = DIGITS as usize * size_of::<u32>();
    let (counts, totals) = (plan.scratch(tiles * digit_bytes)?, plan.scratch(digit_bytes)?);
    let new_indices = || device.scratch(len * size_of::<u32>());
    let mut from = Sorted { keys, order: new_indices()? };
    let mut to = Sorted { keys: device.scratch(len * key.bytes())?, order: new_indices()? };
    let blocks = [tiles as u64, DIGITS.into(), tiles as u64];
    let bits = highest.max(1).ilog2() + 1;
    for shift in (0..bits.into()).step_by(DIGIT_BITS as usize) {
        let (Sorted { keys, order }, Sorted { keys: sorted_keys, order: sorted_order }) =
            (&from, &to);
        let pass =
            Pass { keys, order, sorted_keys, sorted_order, counts, totals, len, tiles, shift };
        for (entry, blocks) in ENTRIES.iter().zip(blocks) {
            plan.launch(Launch::new(code.entry(entry).bounded_if(true), blocks, DIGITS, &pass));
        }
        std::mem::swap(&mut from, &mut to);
    }
    exec.unwatched().run(plan).map(|()| from)
}
