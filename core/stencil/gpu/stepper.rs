//! Takes a call's steps on a GPU: queues the passes, and reads back what they saw.

use std::ops::Range;

use super::schedule::Schedule;
use super::source::Watching;
use super::sweep::Sweep;
use crate::Result;
use crate::cuda::Memory;
use crate::exec::{Entry, Executor, SLICE, TrapWord};
use crate::ir::TrapSite;
use crate::stencil::job::{self, Advanced, CHECK_EVERY, Check, Job, Stepper, Trap, Watch};
use crate::storage::Storage;

/// The most checks that are queued before the host looks at them.
const MOST_CHECKS: u64 = 256;

struct Passes<'a> {
    job: &'a Job<'a>,
    grid: &'a mut Storage,
    spare: &'a mut Storage,
    schedule: Schedule,
    entry: Entry,
    scratch: Memory,
    trap: TrapWord,
    total: u64,
    watch: Watch<'a>,
    /// The checks or the receivers.
    watched: Memory,
}

/// Gets ready to take up to `total` steps of `grid`.
pub(in crate::stencil) fn stepper<'a>(
    job: &'a Job,
    grid: &'a mut Storage,
    spare: &'a mut Storage,
    total: u64,
    watch: Watch<'a>,
) -> Result<impl Stepper + use<'a>> {
    let (device, watching) = (job.inputs.device(), Watching::from(&watch));
    let mut schedule = Schedule::choose(job, total, watching);
    let entry = schedule.load(job, watching)?;
    let scratch = device.scratch(schedule.scratch_bytes())?;
    let trap = TrapWord::new(device, !job.lowered.traps.is_empty())?;
    let watched = watched(job, &schedule, &watch)?;
    Ok(Passes { job, grid, spare, schedule, entry, scratch, trap, total, watch, watched })
}

/// Room for the checks, or the schedule's keys for the recorded cells in rising order, and then the place that each had.
fn watched(job: &Job, schedule: &Schedule, watch: &Watch) -> Result<Memory> {
    let Watch::Cells { cells, .. } = watch else {
        let checks = watch.tolerance().map_or(0, |_| MOST_CHECKS as usize);
        return job.inputs.device().scratch(checks * size_of::<u64>());
    };
    let mut pairs: Vec<_> =
        cells.iter().map(|&cell| schedule.receiver_key(job, cell)).zip(0_u64..).collect();
    pairs.sort_unstable();
    let (keys, columns): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    job.inputs.device().scratch_of(&[keys, columns].concat())
}

impl Stepper for Passes<'_> {
    fn depth(&self) -> u64 {
        self.schedule.depth()
    }

    fn steps_in_slice(&self) -> u64 {
        match self.job.lowered.has_unknown_cost() {
            true => 1,
            false => (SLICE.as_secs_f64() / self.schedule.step_seconds()) as u64,
        }
    }

    fn advance(&mut self, steps: Range<u64>, exec: Executor) -> Result<Advanced> {
        let (mut start, mut last) = (steps.start, None::<Check>);
        while start < steps.end && !last.is_some_and(|check| check.ends_run) {
            let end = steps.end.min(self.end_of_batch(start));
            match self.batch(start..end, exec)? {
                Advanced::Fully(check) => last = check.or(last),
                trapped => return Ok(trapped),
            }
            start = end;
        }
        Ok(Advanced::Fully(last))
    }
}

impl Passes<'_> {
    /// How far the steps from `start` may be queued before the host must look.
    fn end_of_batch(&self, start: u64) -> u64 {
        let mut end = u64::MAX;
        if !self.job.lowered.traps.is_empty() {
            let fitting = (u64::MAX >> TrapSite::BITS) / self.job.len() as u64;
            end = start.saturating_add(fitting.max(1));
        }
        if self.watch.tolerance().is_some() {
            // Launches after the end cost little but not nothing, so a short run queues few.
            let passed = start / CHECK_EVERY;
            let ahead = if self.schedule.is_persistent() { MOST_CHECKS } else { passed / 4 + 2 };
            end = end.min((passed + ahead.min(MOST_CHECKS)).saturating_mul(CHECK_EVERY));
        }
        end
    }

    /// Where the launch that starts at `start` ends.
    fn end_of_launch(&self, start: u64, end: u64) -> u64 {
        if self.schedule.is_persistent() {
            return end;
        }
        let check = self.watch.tolerance().map_or(end, |_| job::next_check(start));
        (start + self.schedule.depth()).min(check).min(end)
    }

    fn batch(&mut self, steps: Range<u64>, exec: Executor) -> Result<Advanced> {
        let checks = self.checks_in(&steps);
        exec.write(&self.watched, &vec![0_u64; checks.len()])?;

        let mut start = steps.start;
        while start < steps.end {
            let end = self.end_of_launch(start, steps.end);
            let sweep = self.sweep(steps.start, start..end);
            if !self.schedule.launch(self.entry, sweep, &self.scratch, exec)? {
                self.schedule = Schedule::in_passes(self.job, self.total);
                self.entry = self.schedule.load(self.job, Watching::from(&self.watch))?;
                if let Watch::Cells { .. } = self.watch {
                    self.watched = watched(self.job, &self.schedule, &self.watch)?;
                }
                continue;
            }
            self.grid.exchange(self.spare);
            start = end;
        }

        if let Some((item, site)) = exec.take_trap(&self.trap)? {
            let len = self.job.len() as u64;
            let trap = Trap { step: steps.start + item / len, cell: item % len, site };
            return Ok(Advanced::Trapped { taken: self.undo_from(trap.step, &steps), trap });
        }
        let changes = exec.read::<u64>(&self.watched, checks.len())?;
        let made = checks.into_iter().zip(changes).take_while(|&(_, word)| word != 0).last();
        let last = made.zip(self.watch.tolerance()).map(|((steps, word), tolerance)| {
            Check::new(steps, self.job.change_of(word - 1), tolerance)
        });
        if let Some(check) = last.filter(|check| check.ends_run && !self.schedule.is_persistent()) {
            self.undo_from(check.steps, &steps);
        }
        Ok(Advanced::Fully(last))
    }

    /// What the launch of these `steps` is told, in a batch that starts at `origin`.
    fn sweep(&self, origin: u64, steps: Range<u64>) -> Sweep<'_> {
        let (trap, total, watched) = (self.trap.address(), self.total, self.watched.address());
        let plain = Sweep::new(self.job, Some(self.grid), self.spare, steps);
        let sweep = Sweep { origin, trap, total, ..plain };
        match &self.watch {
            Watch::Nothing => sweep,
            &Watch::Change { tolerance } => Sweep { changes: watched, tolerance, ..sweep },
            Watch::Cells { cells, into } => Sweep {
                receivers: watched,
                columns: watched + (cells.len() * size_of::<u64>()) as u64,
                receiver_count: cells.len(),
                record: Some(into),
                ..sweep
            },
        }
    }

    /// Undoes the trades of a batch's launch that takes `step`, and of the later ones, which did
    /// nothing. No launch writes to the grid that it reads, so that is whole. Gives its steps.
    fn undo_from(&mut self, step: u64, batch: &Range<u64>) -> u64 {
        let (mut start, mut taken) = (batch.start, batch.start);
        while start < batch.end {
            start = self.end_of_launch(start, batch.end);
            if start <= step {
                taken = start;
            } else {
                self.grid.exchange(self.spare);
            }
        }
        taken
    }

    /// The number of steps taken by each check in a range.
    fn checks_in(&self, steps: &Range<u64>) -> Vec<u64> {
        if self.watch.tolerance().is_none() {
            return Vec::new();
        }
        (steps.start + 1..=steps.end).filter(|&taken| job::is_checked(taken, self.total)).collect()
    }
}
