//! Takes a call's steps on a GPU: queues the passes, and reads back what they saw.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::schedule::Plan;
use super::source::Watching;
use super::sweep::Sweep;
use crate::Result;
use crate::cuda::{Gpu, Memory, Module, TrapWord};
use crate::ir::TrapSite;
use crate::pace::{Beat, SLICE};
use crate::stencil::job::{Advanced, CHECK_EVERY, Check, Job, Stepper, Trap, Watch, next_check};
use crate::storage::Storage;

/// The most checks that are queued before the host looks at them.
const MOST_CHECKS: u64 = 256;

struct Passes<'a> {
    gpu: Arc<Gpu>,
    job: &'a Job<'a>,
    plan: Plan,
    module: Arc<Module>,
    scratch: Memory,
    watching: Watching,
    trap: TrapWord,
    total: u64,
    tolerance: Option<f64>,
    /// The checks or the receivers, and the members of a `Sweep` that refer to them.
    watched: Memory,
    watch: Vec<u64>,
    receivers: &'a [usize],
}

/// Gets ready to take up to `total` steps.
pub(in crate::stencil) fn stepper<'a>(
    gpu: &Arc<Gpu>,
    job: &'a Job,
    total: u64,
    watch: Watch<'a>,
) -> Result<impl Stepper + use<'a>> {
    let watching = Watching::from(&watch);
    let mut plan = Plan::choose(job, gpu.limits(), total, watching);
    let module = plan.load(gpu, job, watching)?;
    let scratch = gpu.allocate(plan.scratch_bytes())?;
    let trap = TrapWord::new(gpu, !job.lowered().traps.is_empty())?;
    let mut receivers: &[usize] = &[];
    let (tolerance, watched, watch) = match watch {
        Watch::Nothing => (None, gpu.allocate(0)?, Vec::new()),
        Watch::Change { tolerance } => {
            let checks = gpu.allocate(MOST_CHECKS as usize * size_of::<u64>())?;
            let words = vec![checks.address(), total, tolerance.to_bits()];
            (Some(tolerance), checks, words)
        }
        Watch::Cells { cells, into } => {
            receivers = cells;
            let table = gpu.allocate(2 * cells.len() * size_of::<u64>())?;
            let (first, count) = (table.address(), cells.len() as u64);
            let words = [first, first + count * size_of::<u64>() as u64, count];
            (None, table, [&words[..], &into.words()].concat())
        }
    };
    let gpu = Arc::clone(gpu);
    let passes = Passes {
        receivers,
        gpu,
        job,
        plan,
        module,
        scratch,
        watching,
        trap,
        total,
        tolerance,
        watched,
        watch,
    };
    passes.send_receivers().map(|()| passes)
}

impl Stepper for Passes<'_> {
    fn depth(&self) -> u64 {
        self.plan.depth()
    }

    fn steps_in_slice(&self) -> u64 {
        match self.job.lowered().has_unknown_cost() {
            true => 1,
            false => (SLICE.as_secs_f64() / self.plan.step_seconds()) as u64,
        }
    }

    fn advance(
        &mut self,
        grid: &mut Storage,
        spare: &mut Storage,
        steps: Range<u64>,
        _: Beat,
    ) -> Result<Advanced> {
        let (mut start, mut last) = (steps.start, None);
        while start < steps.end {
            let end = steps.end.min(self.end_of_batch(start));
            match self.batch(grid, spare, start..end)? {
                Advanced::Fully(check) => last = check.or(last),
                trapped => return Ok(trapped),
            }
            if self.tolerance.zip(last).is_some_and(|(tolerance, check)| check.ends_run(tolerance))
            {
                break;
            }
            start = end;
        }
        Ok(Advanced::Fully(last))
    }
}

impl Passes<'_> {
    /// Writes the plan's keys for the recorded cells in rising order, and then the place that each had.
    fn send_receivers(&self) -> Result<()> {
        let keys = self.receivers.iter().map(|&cell| self.plan.receiver_key(self.job, cell));
        let mut pairs: Vec<_> = keys.zip(0_u64..).collect();
        pairs.sort_unstable();
        let (keys, columns): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        self.gpu.write(&self.watched, 0, bytemuck::cast_slice(&[keys, columns].concat()))
    }

    /// How far the steps from `start` may be queued before the host must look.
    fn end_of_batch(&self, start: u64) -> u64 {
        let mut end = u64::MAX;
        if !self.job.lowered().traps.is_empty() {
            let fitting = (u64::MAX >> TrapSite::BITS) / self.job.len() as u64;
            end = start.saturating_add(fitting.max(1));
        }
        if self.tolerance.is_some() {
            // Launches after the end cost little but not nothing, so a short run queues few.
            let passed = start / CHECK_EVERY;
            let ahead = if self.plan.is_persistent() { MOST_CHECKS } else { passed / 4 + 2 };
            end = end.min((passed + ahead.min(MOST_CHECKS)).saturating_mul(CHECK_EVERY));
        }
        end
    }

    /// Where the launch that starts at `start` ends.
    fn end_of_launch(&self, start: u64, end: u64) -> u64 {
        if self.plan.is_persistent() {
            return end;
        }
        let check = self.tolerance.map_or(end, |_| next_check(start));
        (start + self.plan.depth()).min(check).min(end)
    }

    fn batch(
        &mut self,
        grid: &mut Storage,
        spare: &mut Storage,
        steps: Range<u64>,
    ) -> Result<Advanced> {
        let checks = self.checks_in(&steps);
        let mut changes = vec![0_u64; checks.len()];
        self.gpu.write(&self.watched, 0, bytemuck::cast_slice(&changes))?;

        let mut start = steps.start;
        while start < steps.end {
            let end = self.end_of_launch(start, steps.end);
            let sweep = Sweep {
                job: self.job,
                grid: Some(grid),
                output: spare,
                steps: start..end,
                origin: steps.start,
                trap: self.trap.address(),
                scratch: self.scratch.address(),
                watch: &self.watch,
            };
            if !self.plan.launch(&self.gpu, &self.module, &sweep)? {
                self.plan = Plan::in_passes(self.job, self.gpu.limits(), self.total, self.watching);
                self.module = self.plan.load(&self.gpu, self.job, self.watching)?;
                self.send_receivers()?;
                continue;
            }
            mem::swap(grid, spare);
            start = end;
        }

        if let Some((item, site)) = self.trap.read()? {
            let len = self.job.len() as u64;
            let trap = Trap { step: steps.start + item / len, cell: item % len, site };
            let taken = self.undo_from(trap.step, &steps, grid, spare);
            return self.trap.clear().map(|()| Advanced::Trapped { taken, trap });
        }
        self.gpu.read(&self.watched, 0, bytemuck::cast_slice_mut(&mut changes))?;
        let made = checks.into_iter().zip(changes).take_while(|&(_, word)| word != 0).last();
        let last = made.map(|(steps, word)| Check { steps, change: self.job.change_of(word - 1) });
        if let Some((check, tolerance)) = last.zip(self.tolerance)
            && check.ends_run(tolerance)
            && !self.plan.is_persistent()
        {
            self.undo_from(check.steps, &steps, grid, spare);
        }
        Ok(Advanced::Fully(last))
    }

    /// Undoes the trades of a batch's launch that takes `step`, and of the later ones, which did
    /// nothing. No launch writes to the grid that it reads, so that is whole. Gives its steps.
    fn undo_from(
        &self,
        step: u64,
        batch: &Range<u64>,
        grid: &mut Storage,
        spare: &mut Storage,
    ) -> u64 {
        let (mut start, mut taken) = (batch.start, batch.start);
        while start < batch.end {
            start = self.end_of_launch(start, batch.end);
            if start <= step {
                taken = start;
            } else {
                mem::swap(grid, spare);
            }
        }
        taken
    }

    /// The number of steps taken by each check in a range.
    fn checks_in(&self, steps: &Range<u64>) -> Vec<u64> {
        if self.tolerance.is_none() {
            return Vec::new();
        }
        let is_checked = |&taken: &u64| crate::stencil::job::is_checked(taken, self.total);
        (steps.start + 1..=steps.end).filter(is_checked).collect()
    }
}
