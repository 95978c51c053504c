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
    /// What this thread has freed, while it is [`Reusing`].
    static IDLE: RefCell<Option<Vec<Vec<u64>>>> = const { RefCell::new(None) };
}

fn with_idle<R>(work: impl FnOnce(&mut Vec<Vec<u64>>) -> R) -> Option<R> {
    IDLE.try_with(|idle| idle.borrow_mut().as_mut().map(work)).ok().flatten()
}

impl Words {
    /// So many, with unspecified contents.
    pub(super) fn new(len: usize) -> Result<Self> {
        let take = |idle: &mut Vec<Vec<u64>>| match idle.iter().position(|block| block.len() == len)
        {
            Some(place) => Some(idle.swap_remove(place)),
            // So no more is ever held than would be without them.
            None => {
                idle.clear();
                None
            }
        };
        let kept = if len >= WORTH_KEEPING { with_idle(take).flatten() } else { None };
        let mut words = kept.map_or_else(|| host::zeroed(len), Ok)?;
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
            with_idle(|idle| idle.push(mem::take(&mut self.0)));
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
pub(crate) struct Reusing {
    is_outermost: bool,
}

impl Reusing {
    pub(crate) fn start() -> Self {
        let is_outermost = with_idle(|_| ()).is_none();
        IDLE.with_borrow_mut(|idle| _ = idle.get_or_insert_default());
        Self { is_outermost }
    }
}

impl Drop for Reusing {
    fn drop(&mut self) {
        if self.is_outermost {
            IDLE.take();
        }
    }
}
