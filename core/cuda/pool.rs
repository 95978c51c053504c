//! Keeps freed device memory for reuse, since the driver's calls are slow and wait for the GPU.

use std::collections::VecDeque;

use super::driver::Driver;
use crate::Result;
use crate::hook::Hook;

/// The idle bytes that any program may keep. One that has used more may keep twice its most.
const IDLE_ALLOWANCE: usize = 64 << 20;

/// The most idle blocks, which bounds the search for one that fits.
const IDLE_BLOCKS: usize = 1024;

/// The driver itself rounds small allocations up to the first, and large ones to the second.
const FINEST_STEP: usize = 512;
const COARSEST_STEP: usize = 2 << 20;

/// One allocation of the driver's.
pub(super) struct Block {
    pub(super) address: u64,
    bytes: usize,
}

/// What a pool has taken from the driver.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    /// In use or idle.
    pub(crate) held_bytes: usize,
    pub(crate) peak_bytes: Hook<usize>,
    pub(crate) allocations: Hook<u64>,
}

#[derive(Default)]
pub(super) struct Pool {
    /// The longest idle comes first.
    idle: VecDeque<Block>,
    idle_bytes: usize,
    idle_limit: usize,
    most_in_use: usize,
    usage: Usage,
}

impl Pool {
    /// A pool that never keeps more than `idle_limit` bytes idle. With 0 it does not round sizes.
    pub(super) fn new(idle_limit: usize) -> Self {
        Self { idle_limit, ..Self::default() }
    }

    pub(super) fn usage(&self) -> Usage {
        self.usage
    }

    /// A block of at least `bytes`, or `None` if there is no room even with nothing idle.
    pub(super) fn take(&mut self, driver: &dyn Driver, bytes: usize) -> Result<Option<Block>> {
        let Some(bytes) = self.round_up(bytes) else { return Ok(None) };
        let mut block = self.reuse(bytes);
        if block.is_none() {
            block = self.allocate(driver, bytes)?;
        }
        if block.is_none() && !self.idle.is_empty() {
            self.release(driver);
            block = self.allocate(driver, bytes)?;
        }
        self.most_in_use = self.most_in_use.max(self.usage.held_bytes - self.idle_bytes);
        Ok(block)
    }

    /// Takes back a block that is no longer in use.
    pub(super) fn give(&mut self, driver: &dyn Driver, block: Block) {
        if block.bytes > self.idle_limit {
            return self.free(driver, block);
        }
        self.idle_bytes += block.bytes;
        self.idle.push_back(block);
        let allowed = self.most_in_use.saturating_mul(2).max(IDLE_ALLOWANCE).min(self.idle_limit);
        self.trim(driver, allowed);
    }

    /// Gives all idle blocks back to the driver.
    pub(super) fn release(&mut self, driver: &dyn Driver) {
        self.trim(driver, 0);
    }

    #[cfg(feature = "testing")]
    pub(super) fn reset_peak(&mut self, driver: &dyn Driver) {
        self.release(driver);
        self.usage.peak_bytes.value = Some(self.usage.held_bytes);
        self.most_in_use = self.usage.held_bytes;
    }

    /// Sizes that differ a little share a class, which wastes at most an eighth.
    fn round_up(&self, bytes: usize) -> Option<usize> {
        if self.idle_limit == 0 {
            return Some(bytes);
        }
        let step = (bytes.checked_next_power_of_two()? / 16).clamp(FINEST_STEP, COARSEST_STEP);
        bytes.checked_next_multiple_of(step)
    }

    /// The smallest idle block that fits with little to spare, and the newest of those.
    fn reuse(&mut self, bytes: usize) -> Option<Block> {
        let fitting = bytes..=bytes.saturating_add(bytes / 8);
        let position = self.idle.iter().rposition(|block| block.bytes == bytes).or_else(|| {
            let fits =
                self.idle.iter().enumerate().filter(|(_, block)| fitting.contains(&block.bytes));
            fits.rev().min_by_key(|(_, block)| block.bytes).map(|(position, _)| position)
        })?;
        let block = self.idle.remove(position)?;
        self.idle_bytes -= block.bytes;
        Some(block)
    }

    fn allocate(&mut self, driver: &dyn Driver, bytes: usize) -> Result<Option<Block>> {
        let Some(address) = driver.allocate(bytes)? else { return Ok(None) };
        self.usage.allocations.record(|count| *count += 1);
        self.usage.held_bytes += bytes;
        self.usage.peak_bytes.record(|peak| *peak = self.usage.held_bytes.max(*peak));
        Ok(Some(Block { address, bytes }))
    }

    fn trim(&mut self, driver: &dyn Driver, allowed: usize) {
        while (self.idle_bytes > allowed || self.idle.len() > IDLE_BLOCKS)
            && let Some(block) = self.idle.pop_front()
        {
            self.idle_bytes -= block.bytes;
            self.free(driver, block);
        }
    }

    fn free(&mut self, driver: &dyn Driver, block: Block) {
        self.usage.held_bytes -= block.bytes;
        // Freeing fails only on a broken context, which the next call reports to its own caller.
        if let Err(error) = driver.free(block.address) {
            log::warn!("could not free device memory: {error}");
        }
    }
}
