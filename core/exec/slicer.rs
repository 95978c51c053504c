//! Cuts a long call into slices of bounded time, and reports progress between them.

use std::cell::{Cell, RefCell};
use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use crate::{Error, ErrorKind, Result};

/// How long one slice should take: short enough to cancel promptly and to keep a display's
/// watchdog quiet, long enough that the gaps between slices cost nothing.
pub(crate) const SLICE: Duration = Duration::from_millis(100);

/// Work that has run for this long was misjudged, and pauses so that the callback gets a turn.
pub(crate) const OVERDUE: Duration = Duration::from_millis(150);

/// The most that a slice may outgrow the one before it, whose units may have been unusually cheap.
const GROWTH: f64 = 4.0;

/// The user's progress callback.
pub(crate) type Progress<'a> = Box<dyn FnMut(f64) -> ControlFlow<()> + 'a>;

/// [`Pulse::beat`], for a step to call wherever it could stop.
pub(crate) type Beat<'a> = &'a dyn Fn() -> Result<()>;

/// Keeps the callback hearing from steps that cannot say how far they are.
pub(crate) struct Pulse<'a> {
    progress: RefCell<Option<Progress<'a>>>,
    /// The last fraction that was reported, and when.
    last: Cell<(f64, Instant)>,
}

impl<'a> Pulse<'a> {
    pub(crate) fn new(progress: Option<Progress<'a>>) -> Self {
        Self { progress: RefCell::new(progress), last: Cell::new((0.0, Instant::now())) }
    }

    /// The callback, for the steps that can say.
    pub(crate) fn progress(&self) -> Option<Progress<'_>> {
        self.progress.borrow().is_some().then(|| -> Progress {
            Box::new(|fraction| {
                let mut progress = self.progress.borrow_mut();
                // Beats may have crept past the fraction that they started from.
                let fraction = self.last.get().0.max(fraction);
                let flow = progress.as_mut().map_or(ControlFlow::Continue(()), |to| to(fraction));
                self.last.set((fraction, Instant::now()));
                flow
            })
        })
    }

    /// Reports the least advance if there has been no report for a slice, and fails if that cancels.
    pub(crate) fn beat(&self) -> Result<()> {
        let (fraction, time) = self.last.get();
        if time.elapsed() < SLICE || fraction.next_up() >= 1.0 {
            return Ok(());
        }
        report(&mut self.progress(), fraction.next_up())
    }
}

/// Hands out a call's units of work in slices that take about [`SLICE`] each.
///
/// Where the cuts fall depends on the clock, so a result must never depend on them.
pub(crate) struct Pacer<'a> {
    progress: Option<Progress<'a>>,
    total: u64,
    done: u64,
    least: u64,
    slice: u64,
}

impl<'a> Pacer<'a> {
    /// Paces `total` units. The first slice has `first` of them, and none is cut to fewer than
    /// `least`, the number that keeps the device busy.
    pub(crate) fn new(total: u64, first: u64, least: u64, progress: Option<Progress<'a>>) -> Self {
        let least = least.max(1);
        Self { progress, total, done: 0, least, slice: first.max(least) }
    }

    /// Runs the next `units` units. `work` gets ranges that cover `0..units` in order, and must
    /// have finished each when it returns.
    pub(crate) fn run(
        &mut self,
        units: u64,
        mut work: impl FnMut(Range<u64>) -> Result<()>,
    ) -> Result<()> {
        self.run_until_break(units, |range| work(range).map(ControlFlow::Continue))
    }

    /// The same, for work that may find that no more is needed.
    pub(crate) fn run_until_break(
        &mut self,
        units: u64,
        mut work: impl FnMut(Range<u64>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut start = 0;
        while start < units {
            // Equal slices, so that the last is not a sliver that leaves the device idle.
            let left = units - start;
            let count = left.div_ceil((left.saturating_add(self.slice / 2) / self.slice).max(1));
            let clock = Instant::now();
            if work(start..start + count)?.is_break() {
                break;
            }
            self.adapt(count, clock.elapsed());
            start += count;
            self.done += count;
            if self.done < self.total {
                self.report(self.done as f64 / self.total as f64)?;
            }
        }
        Ok(())
    }

    /// Reports that the whole call is done.
    pub(crate) fn finish(self) -> Result<()> {
        finish(self.progress)
    }

    /// The same, unless the call ended in a `trap`, which it gives back.
    pub(crate) fn finish_unless<T>(self, trap: Option<T>) -> Result<Option<T>> {
        if trap.is_none() { self.finish().map(|()| None) } else { Ok(trap) }
    }

    fn adapt(&mut self, count: u64, took: Duration) {
        let fitting = count as f64 * SLICE.as_secs_f64() / took.as_secs_f64().max(1e-9);
        let most = (count as f64 * GROWTH).max(self.slice as f64);
        self.slice = (fitting.min(most) as u64).max(self.least);
    }

    fn report(&mut self, fraction: f64) -> Result<()> {
        report(&mut self.progress, fraction)
    }
}

/// What work gives [`Pacer::run_until_break`].
pub(crate) fn break_if(is_over: bool) -> ControlFlow<()> {
    if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

/// Reports that a call is done, or had nothing to do.
pub(crate) fn finish(mut progress: Option<Progress>) -> Result<()> {
    report(&mut progress, 1.0)
}

/// Tells the callback, if there is one, and fails if it cancels.
pub(crate) fn report(progress: &mut Option<Progress>, fraction: f64) -> Result<()> {
    match progress.as_mut().map(|progress| progress(fraction)) {
        Some(ControlFlow::Break(())) => Err(Error::new(
            ErrorKind::Cancelled,
            format!("cancelled by the progress callback at {:.0}%", 100.0 * fraction),
        )),
        _ => Ok(()),
    }
}

/// Reports a step's progress as this part of the whole call's.
pub(crate) fn within<'a>(
    progress: &'a mut Option<Progress>,
    part: Range<f64>,
) -> Option<Progress<'a>> {
    progress.as_mut().map(|report| -> Progress {
        Box::new(move |fraction| report(part.end - (1.0 - fraction) * (part.end - part.start)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_cover_the_work_in_order_and_progress_ends_at_one() {
        let (mut next, mut fractions) = (0, Vec::new());
        let progress = Box::new(|fraction| {
            fractions.push(fraction);
            ControlFlow::Continue(())
        });
        let mut pacer = Pacer::new(1000, 3, 1, Some(progress));
        let work = |range: Range<u64>| {
            assert_eq!(range.start, next);
            next = range.end;
            Ok(())
        };
        pacer.run(1000, work).unwrap();
        pacer.finish().unwrap();
        assert_eq!(next, 1000);
        assert!(fractions.len() > 2 && fractions.is_sorted_by(|a, b| a < b));
        assert_eq!(fractions.last(), Some(&1.0));
    }

    #[test]
    fn a_pulse_speaks_only_after_a_silence_and_can_cancel() {
        let mut fractions = Vec::new();
        let pulse = Pulse::new(Some(Box::new(|fraction| {
            fractions.push(fraction);
            if fractions.len() < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })));
        report(&mut pulse.progress(), 0.5).unwrap();
        pulse.last.set((0.5, Instant::now() + 1000 * SLICE));
        pulse.beat().unwrap();
        pulse.last.set((0.5, Instant::now() - SLICE));
        assert_eq!(pulse.beat().unwrap_err().kind(), ErrorKind::Cancelled);
        drop(pulse);
        assert_eq!(fractions, [0.5, 0.5_f64.next_up()]);
    }

    #[test]
    fn slices_follow_the_clock_within_bounds() {
        let mut pacer = Pacer::new(1 << 30, 1000, 50, None);
        pacer.adapt(1000, 2 * SLICE);
        assert_eq!(pacer.slice, 500);
        pacer.adapt(500, SLICE / 100);
        assert_eq!(pacer.slice, 2000);
        pacer.adapt(2000, 1000 * SLICE);
        assert_eq!(pacer.slice, 50);
    }
}
