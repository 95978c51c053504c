//! Gives each rank the sources of all, for a call that cannot take them block by block.
//!
//! A tree's tolerance is relative to the whole sum. The sums over the blocks may cancel, so a tree for each
//! would not hold it.

use super::Ring;
use super::cargo::{Sources, row_len};
use crate::Result;
use crate::cluster::Ranks;
use crate::exec::Executor;
use crate::pairwise::op::Op;
use crate::reduce::Request;
use crate::storage::Storage;
use crate::view::Held;

/// What `run` makes of the call of this rank's targets over the sources of all ranks. It meets no other rank.
pub(in crate::pairwise::drivers) fn with_all_sources<T>(
    op: &Op,
    ranks: &Ranks,
    (request, tolerance): (&Request, f64),
    exec: Executor,
    run: impl FnOnce(&Op) -> Result<T>,
) -> Result<T> {
    let ring = Ring::new(op, ranks, request, Some(tolerance))?;
    let (parts, len) = (&ring.parts.all, ring.sources.all_items());
    let first_target = ring.targets.items(ranks.rank).start;
    // Each target's own source gets the index that the target has in its share.
    let rotation = if op.skip_self { first_target } else { 0 };

    let mut arrays = Vec::new();
    for part in parts {
        arrays.push(Storage::allocate(&ring.device, &part.shape(&[len]), part.layout.bytes())?);
    }
    ring.go_round(None, exec.within(0.0..0.0), |owner, block, exec| {
        let items = ring.sources.items(owner);
        let cut = rotation.clamp(items.start, items.end);
        for piece in
            [items.start..cut, cut..items.end].into_iter().filter(|piece| !piece.is_empty())
        {
            let place = (piece.start + len - rotation) % len;
            for ((all, some), part) in arrays.iter_mut().zip(&block.arrays).zip(parts) {
                let row = row_len(part);
                let rows = (piece.start - items.start) * row..(piece.end - items.start) * row;
                all.copy_range(place * row, some, rows, &part.layout)?;
            }
        }
        exec.finish()
    })?;
    let arrays = arrays.into_iter().map(Held::Owned).collect();
    let all = Sources { shape: vec![len], arrays, indices: None };
    run(&Op { firsts: Some([first_target, rotation]), ..ring.call_over(&all) })
}
