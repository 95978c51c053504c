//! The memory of an array on the CPU, which a loop hands on from one step to the next.
//!
//! The system clears each page that it gives out, which takes longer than a light kernel does to fill it.

use std::cell::RefCell;
use std::mem;
use std::ops::{Deref, DerefMut};

use super::host;
use crate::Result;

/// The allocator keeps smaller blocks by itself.
const WORTH_KEEPING: usize = 8 << 10;

/// Words, so that every column is aligned for its scalar.
#[derive(Clone, Default)]
pub(super) struct Words(Vec<u64>);

thread_local! {
    /// While this thread is [`Reusing`], what it has freed in this step and in the one before.
    static IDLE: RefCell<Option<[Vec<Vec<u64>>; 2]>> = const { RefCell::new(None) };
}

fn with_idle<R>(work: impl FnOnce(&mut [Vec<Vec<u64>>; 2]) -> R) -> Option<R> {
    IDLE.try_with(|idle| idle.borrow_mut().as_mut().map(work)).ok().flatten()
}

impl Words {
    /// So many, with unspecified contents.
    pub(super) fn new(len: usize) -> Result<Self> {
        let take = |blocks: &mut Vec<Vec<u64>>| {
            Some(blocks.swap_remove(blocks.iter().position(|block| block.len() == len)?))
        };
        let mut words = with_idle(|idle| idle.iter_mut().find_map(take))
            .flatten()
            .map_or_else(|| host::zeroed(len), Ok)?;
        // Tests must not pass because new memory happens to be clear.
        if cfg!(all(feature = "testing", debug_assertions)) && len <= 1 << 17 {
            words.fill(u64::MAX);
        }
        Ok(Self(words))
    }
}

impl Drop for Words {
    fn drop(&mut self) {
        if self.0.len() >= WORTH_KEEPING {
            with_idle(|[latest, _]| latest.push(mem::take(&mut self.0)));
        }
    }
}

impl Deref for Words {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.0
    }
}

impl DerefMut for Words {
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.0
    }
}

/// For as long as it lives, arrays that this thread makes take the memory of those that it has dropped.
pub(crate) struct Reusing(());

impl Reusing {
    pub(crate) fn start() -> Self {
        IDLE.set(Some(Default::default()));
        Self(())
    }

    /// Frees what has been idle for a whole step.
    pub(crate) fn next_step(&self) {
        with_idle(|[latest, older]| *older = mem::take(latest));
    }
}

impl Drop for Reusing {
    fn drop(&mut self) {
        IDLE.take();
    }
}
