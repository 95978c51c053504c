//! The memory of an array on the CPU, which is kept for the next array of its size.
//!
//! The system clears each page that it gives out, which takes longer than a light kernel does to fill it.

use std::mem;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Mutex;

use super::host;
use crate::Result;

/// The allocator keeps smaller blocks by itself.
const WORTH_KEEPING: usize = 4 << 10;

/// The most words, and the most blocks, that are kept. A running loop keeps all that it hands from one step to the next.
const MOST_WORDS: usize = 20 << 20;
const MOST_BLOCKS: usize = 32;

/// The words of a cache line.
const LINE: usize = 8;

/// Words, so that every column is aligned for its scalar. They start on a line, so that no vector straddles two, and
/// the block has a line to spare for that.
#[derive(Default)]
pub(super) struct Words(Vec<u64>);

/// What has been freed, from the oldest on, and how many loops are running.
struct Idle {
    blocks: Vec<Vec<u64>>,
    loops: usize,
}

/// Nobody waits for it to allocate, so a forked child that finds it locked does without.
static IDLE: Mutex<Idle> = Mutex::new(Idle { blocks: Vec::new(), loops: 0 });

impl Idle {
    /// Frees the oldest blocks until the rest are within the limits.
    fn trim(&mut self) {
        while self.blocks.len() > MOST_BLOCKS
            || self.blocks.iter().map(Vec::len).sum::<usize>() > MOST_WORDS
        {
            self.blocks.remove(0);
        }
    }

    fn take(&mut self, len: usize) -> Option<Vec<u64>> {
        let found = self.blocks.iter().rposition(|block| block.len() == len);
        if found.is_none() {
            self.trim();
        }
        found.map(|place| self.blocks.remove(place))
    }
}

impl Words {
    /// So many, with unspecified contents.
    pub(super) fn new(len: usize) -> Result<Self> {
        let len = len + LINE;
        let kept = if len >= WORTH_KEEPING {
            IDLE.try_lock().ok().and_then(|mut idle| idle.take(len))
        } else {
            None
        };
        let after_freeing = |_| {
            IDLE.try_lock().iter_mut().for_each(|idle| idle.blocks.clear());
            host::zeroed(len)
        };
        let mut words = kept.map_or_else(|| host::zeroed(len).or_else(after_freeing), Ok)?;
        // Tests must not pass because new memory happens to be clear.
        if cfg!(all(feature = "testing", debug_assertions)) && len <= 1 << 17 {
            words.fill(u64::MAX);
        }
        Ok(Self(words))
    }

    fn used(&self) -> Range<usize> {
        let Some(len) = self.0.len().checked_sub(LINE) else { return 0..0 };
        let start = self.0.as_ptr().addr().wrapping_neg() / size_of::<u64>() % LINE;
        start..start + len
    }
}

impl Clone for Words {
    fn clone(&self) -> Self {
        let mut copy = Self(vec![0; self.0.len()]);
        copy.copy_from_slice(self);
        copy
    }
}

impl Drop for Words {
    fn drop(&mut self) {
        if self.0.len() >= WORTH_KEEPING
            && let Ok(mut idle) = IDLE.try_lock()
            && (idle.loops > 0 || self.0.len() <= MOST_WORDS)
        {
            idle.blocks.push(mem::take(&mut self.0));
            if idle.loops == 0 {
                idle.trim();
            }
        }
    }
}

impl Deref for Words {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.0[self.used()]
    }
}

impl DerefMut for Words {
    fn deref_mut(&mut self) -> &mut [u64] {
        let used = self.used();
        &mut self.0[used]
    }
}

/// For as long as it lives, arrays of any size are kept.
pub(crate) struct Reusing {
    is_counted: bool,
}

impl Reusing {
    pub(crate) fn start() -> Self {
        Self { is_counted: IDLE.try_lock().map(|mut idle| idle.loops += 1).is_ok() }
    }
}

impl Drop for Reusing {
    fn drop(&mut self) {
        if self.is_counted {
            let mut idle = crate::sync::lock(&IDLE);
            idle.loops -= 1;
            idle.trim();
        }
    }
}
