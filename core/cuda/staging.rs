//! The host buffers that copies to and from a GPU pass through.

use std::mem;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::driver::Driver;
use crate::sync::lock;

/// The size of a pinned buffer: enough to hide the cost of a copy's call, and to stay in cache.
pub(crate) const PINNED_BYTES: usize = 2 << 20;

/// The most that one GPU has.
pub(crate) const MOST_PINNED: usize = 16;

/// A GPU's pinned buffers. Pinning is slow, so each is made when a copy first needs it, and is kept.
#[derive(Default)]
pub(crate) struct PinnedPool {
    idle: Mutex<Vec<&'static mut [u8]>>,
    /// Failures count too, so that a system that refuses to pin is not asked for ever.
    attempts: AtomicUsize,
}

/// A staging buffer. A pinned one returns to its pool on drop.
pub(crate) enum Staging<'a> {
    Pinned(&'static mut [u8], &'a PinnedPool),
    Pageable(Vec<u8>),
}

impl PinnedPool {
    pub(super) fn take(&self, driver: &dyn Driver) -> Option<Staging<'_>> {
        let idle = lock(&self.idle).pop();
        let may_pin = || self.attempts.fetch_add(1, Ordering::Relaxed) < MOST_PINNED;
        let bytes = idle.or_else(|| may_pin().then(|| driver.allocate_pinned(PINNED_BYTES))?)?;
        Some(Staging::Pinned(bytes, self))
    }
}

impl Staging<'_> {
    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        match self {
            Self::Pinned(bytes, _) => bytes,
            Self::Pageable(bytes) => bytes,
        }
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        if let Self::Pinned(bytes, pool) = self {
            lock(&pool.idle).push(mem::take(bytes));
        }
    }
}
