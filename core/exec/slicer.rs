//! Cuts a long call into slices of bounded time.

use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use super::Executor;
use crate::cluster::{self, Ranks};
use crate::{Device, Result};

/// How long one slice should take: short enough to cancel promptly and to keep a display's
/// watchdog quiet, long enough that the gaps between slices cost nothing.
pub(crate) const SLICE: Duration = Duration::from_millis(100);

/// Work that has run for this long was misjudged, and pauses so that the callback gets a turn.
pub(crate) const OVERDUE: Duration = Duration::from_millis(150);

/// The most that a slice may outgrow the one before it, whose units may have been unusually cheap.
const GROWTH: f64 = 4.0;

/// How a plan's units are sliced, until the clock knows better.
#[derive(Clone, Copy)]
pub(crate) struct Slicing {
    /// The units of the first slice.
    pub(crate) first: u64,
    /// The number that keeps the device busy. No slice is cut to fewer.
    pub(crate) least: u64,
}

impl Slicing {
    /// For `units` that take so many `seconds` in all, if that can be told.
    pub(crate) fn of(units: u64, seconds: Option<f64>, least: u64) -> Self {
        let first = seconds.map_or(0.0, |seconds| units as f64 * SLICE.as_secs_f64() / seconds);
        Self { first: first as u64, least }
    }
}

/// Hands out a plan's units in slices that take about [`SLICE`] each, and reports progress between them.
pub(super) struct Slicer<'a> {
    exec: Executor<'a>,
    device: &'a Device,
    /// Those that cut the same slices.
    peers: Option<&'a Ranks>,
    total: u64,
    done: u64,
    least: u64,
    slice: u64,
    /// If not, the work is only queued.
    waits: bool,
}

impl<'a> Slicer<'a> {
    pub(super) fn new(
        exec: Executor<'a>,
        device: &'a Device,
        peers: Option<&'a Ranks>,
        total: u64,
        slicing: Slicing,
    ) -> Self {
        let (least, slice) = (slicing.least.max(1), slicing.first.max(slicing.least).max(1));
        let waits = exec.is_watched() || total > slice;
        Self { exec, device, peers, total, done: 0, least, slice, waits }
    }

    /// Gives `work` ranges that cover `0..units` in order, until it breaks. With each comes an executor
    /// for that range's part of the progress.
    pub(super) fn run(
        &mut self,
        units: u64,
        mut work: impl FnMut(Range<u64>, Executor) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        if !self.waits && units > 0 {
            return work(0..units, self.exec).map(drop);
        }
        let mut start = 0;
        while start < units {
            // Equal slices, so that the last is not a sliver that leaves the device idle.
            let left = units - start;
            let count = left.div_ceil((left.saturating_add(self.slice / 2) / self.slice).max(1));
            let clock = Instant::now();
            let [from, to] =
                [self.done, self.done + count].map(|done| done as f64 / self.total as f64);
            if work(start..start + count, self.exec.within(from..to))?.is_break() {
                break;
            }
            self.device.synchronize()?;
            self.adapt(count, clock.elapsed());
            start += count;
            self.done += count;
            if self.done < self.total {
                self.exec.report(to)?;
                self.slice = cluster::least(self.peers, self.slice)?;
            }
        }
        Ok(())
    }

    fn adapt(&mut self, count: u64, took: Duration) {
        let fitting = count as f64 * SLICE.as_secs_f64() / took.as_secs_f64().max(1e-9);
        let most = (count as f64 * GROWTH).max(self.slice as f64);
        self.slice = (fitting.min(most) as u64).max(self.least);
    }
}

/// The time at which work that cannot be cut beforehand is to pause.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(Instant);

impl Deadline {
    fn after(length: Duration) -> Self {
        Self(Instant::now() + length)
    }

    pub(crate) fn has_passed(self) -> bool {
        Instant::now() >= self.0
    }
}

impl Executor<'_> {
    /// Slices work that has no units to count. Each call of `work` goes on until it is done or its
    /// deadline passes, and gives its progress unless it is done. The `first` slice has its own length.
    pub(crate) fn run_pausing(
        self,
        first: Duration,
        mut work: impl FnMut(Deadline) -> Option<f64>,
    ) -> Result<()> {
        let mut length = first;
        while let Some(fraction) = work(Deadline::after(length)) {
            self.report(fraction)?;
            length = SLICE;
        }
        Ok(())
    }
}

/// What the work of [`Plan::tasks`](super::Plan::tasks) gives.
pub(crate) fn break_if(is_over: bool) -> ControlFlow<()> {
    if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

#[cfg(test)]
mod tests {
    use super::super::{Options, Plan};
    use super::*;

    #[test]
    fn slices_cover_the_work_in_order_and_progress_ends_at_one() {
        let (mut next, mut fractions, cpu) = (0, Vec::new(), Device::cpu());
        let callback = |fraction| {
            fractions.push(fraction);
            ControlFlow::Continue(())
        };
        let plan = Plan::tasks(&cpu, 1000, Slicing { first: 3, least: 1 }, |range, _| {
            assert_eq!(std::mem::replace(&mut next, range.end), range.start);
            Ok(ControlFlow::Continue(()))
        });
        Options { progress: Some(Box::new(callback)), ..Options::default() }
            .execute(|exec| exec.run(plan))
            .unwrap();
        assert_eq!(next, 1000);
        assert!(fractions.len() > 2 && fractions.is_sorted_by(|a, b| a < b));
        assert_eq!(fractions.last(), Some(&1.0));
    }

    #[test]
    fn slices_follow_the_clock_within_bounds() {
        let cpu = Device::cpu();
        let mut slicer =
            Slicer::new(Executor::QUIET, &cpu, None, 1 << 30, Slicing { first: 1000, least: 50 });
        for (count, took, next) in
            [(1000, 2 * SLICE, 500), (500, SLICE / 100, 2000), (2000, 1000 * SLICE, 50)]
        {
            slicer.adapt(count, took);
            assert_eq!(slicer.slice, next);
        }
    }
}
