//! The counts of a histogram on the CPU.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::Result;
use crate::cpu::{Machine, Slot, lanes_of};
use crate::storage::host;

/// Each thread counts this many of the first bins by itself, so that threads do not fight over them.
const PRIVATE_BINS: usize = 2048;

/// The counts of all threads.
pub(super) struct Counts(Vec<AtomicU64>);

impl Counts {
    pub(super) fn new(bins: usize) -> Result<Self> {
        let mut counts = host::with_capacity(bins)?;
        counts.resize_with(bins, AtomicU64::default);
        Ok(Self(counts))
    }

    /// One thread's way in. Its counts are added when it is dropped.
    pub(super) fn tally(&self) -> Tally<'_> {
        Tally { shared: &self.0, private: vec![0; self.0.len().min(PRIVATE_BINS)] }
    }

    /// Writes the counts to the bytes of an array of `u64`.
    pub(super) fn write(self, output: &mut [u8]) {
        for (bytes, count) in output.chunks_exact_mut(size_of::<u64>()).zip(self.0) {
            bytes.copy_from_slice(&count.into_inner().to_ne_bytes());
        }
    }
}

pub(super) struct Tally<'a> {
    shared: &'a [AtomicU64],
    private: Vec<u64>,
}

impl Tally<'_> {
    /// Counts the bin that each of `lanes` names.
    pub(super) fn add(&mut self, machine: &Machine, bins: Slot, lanes: u64) {
        for lane in lanes_of(lanes) {
            let bin = machine.get(bins, lane).bits() as usize;
            if let Some(count) = self.private.get_mut(bin) {
                *count += 1;
            } else if let Some(count) = self.shared.get(bin) {
                count.fetch_add(1, Ordering::Relaxed);
            }
        }
    }
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        for (shared, &count) in self.shared.iter().zip(&self.private) {
            shared.fetch_add(count, Ordering::Relaxed);
        }
    }
}
