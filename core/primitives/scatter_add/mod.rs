//! Adds values into the *cells* of a target that their indices name.
//!
//! `entries` turns each item into a fixed number of cells and values. A back end adds those up apart from
//! the target, which it writes only once all are known to be in bounds. Each cell that can be hit has a
//! *slot* for its sum: its own place, or one in a hash table if the entries are few beside the cells.

mod cpu;
mod entries;
mod gpu;

use std::panic::Location;

pub(crate) use self::entries::Entries;
use super::map::stored;
use crate::element::Layout;
use crate::exec::Executor;
use crate::reduce::require_summable;
use crate::storage::Storage;
use crate::view::Node;
use crate::{Error, ErrorKind, Result};

/// A call has at most two to this power of entries. With more, a GPU's sums would lose digits that count.
const MOST_ENTRIES_LOG2: u32 = 35;

/// Each view or array comes with the layout of its items. An index that is out of bounds traps `at` that place.
pub(crate) fn scatter_add(
    (items, layout): (Node, &Layout),
    (target, value): (&mut Storage, &Layout),
    at: &'static Location<'static>,
    exec: Executor,
) -> Result<()> {
    require_summable("scatter_add", "these values", value)?;
    let entries = Entries::new(items.checked()?, layout, (target, value), at)?;
    if entries.len() > 1 << MOST_ENTRIES_LOG2 {
        let message = format!(
            "`scatter_add` takes at most 2^{MOST_ENTRIES_LOG2} entries, not {}; add them in several calls",
            entries.len()
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    match target.device().is_gpu() {
        // There is nothing to add, but an item may trap.
        _ if entries.len() == 0 || value.width() == 0 => stored(entries.view, exec).map(drop),
        true => gpu::add(entries, target, exec),
        false => cpu::add(entries, target, exec),
    }
}
