//! Which sources each target meets, as values that can outlive a call: cell lists, neighbour lists and trees.

pub(crate) mod cells;
pub(crate) mod lists;
pub(crate) mod neighbours;
pub(crate) mod tree;

use rayon::prelude::*;

use crate::storage::host;
use crate::{Result, pool};

/// Works out the items on all threads, or fails if there is no memory for them.
fn collect_parallel<T: Send>(items: impl IndexedParallelIterator<Item = T>) -> Result<Vec<T>> {
    let mut all = host::with_capacity(items.len())?;
    pool::install(|| all.par_extend(items));
    Ok(all)
}
