//! The counts of a histogram on the CPU.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::cpu::{Machine, Slot, lanes_of};

/// Each thread counts this many of the first bins by itself, so that threads do not fight over them.
const PRIVATE_BINS: usize = 2048;

/// One thread's way into the counts of all. Its own are added when it is dropped.
pub(crate) struct Tally<'a> {
    shared: &'a [AtomicU64],
    private: Vec<u64>,
}

/// The counts of all threads.
pub(crate) fn shared(counts: &mut [u64]) -> &[AtomicU64] {
    assert!(counts.as_ptr().cast::<AtomicU64>().is_aligned());
    // SAFETY: an `AtomicU64` is laid out as a `u64`, and the borrow keeps all other access out.
    unsafe { std::slice::from_raw_parts(counts.as_mut_ptr().cast(), counts.len()) }
}

impl<'a> Tally<'a> {
    pub(crate) fn new(shared: &'a [AtomicU64]) -> Self {
        Self { shared, private: vec![0; shared.len().min(PRIVATE_BINS)] }
    }

    /// Counts the bin that each of `lanes` names.
    pub(super) fn add(&mut self, machine: &Machine, bins: Slot, lanes: u64) {
        self.add_times(machine, bins, lanes, 1);
    }

    #[inline]
    pub(crate) fn add_times(&mut self, machine: &Machine, bins: Slot, lanes: u64, times: u64) {
        let bins = machine.lanes::<u32>(bins);
        for lane in lanes_of(lanes) {
            let bin = bins[lane] as usize;
            if let Some(count) = self.private.get_mut(bin) {
                *count += times;
            } else if let Some(count) = self.shared.get(bin) {
                count.fetch_add(times, Ordering::Relaxed);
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
