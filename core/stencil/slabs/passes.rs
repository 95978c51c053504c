//! Steps a slab: an exchange of halos, and then as many steps as they last for.

use std::mem;

use super::{Spread, overlap};
use crate::cluster::Facts;
use crate::exec::Executor;
use crate::stencil::job::{Check, Watch, is_checked, next_check};
use crate::stencil::lowered::axes_of;
use crate::stencil::run;
use crate::storage::Storage;
use crate::{Error, ErrorKind, Result};

/// The rows that a rank holds, and how far they have got.
struct Stepped<'a> {
    spread: Spread<'a>,
    wide: Storage,
    /// See [`run::steps`].
    spare: Option<Storage>,
    first_step: u64,
    taken: u64,
    watch: Watch<'a>,
    /// Whether all ranks have gone back to before a step that trapped on some.
    has_trapped: bool,
}

impl Spread<'_> {
    /// As [`run::steps`] does. `grid` is the rank's share, which no other failure than a trap or a
    /// cancellation changes.
    pub(in crate::stencil) fn run(
        self,
        grid: &mut Storage,
        total: u64,
        watch: Watch,
        exec: Executor,
    ) -> Result<Option<Check>> {
        let (ranks, halos, tolerance) = (self.ranks, self.halos, watch.tolerance());
        ranks.compare(&Facts::new().show("the steps", total).show("the tolerance", tolerance))?;
        if total == 0 || self.shares.all_items() == 0 {
            return exec.finish().map(|()| None);
        }
        let (layout, first_step) = (self.job.lowered.kernel.output(), self.job.first_step);
        let (spread, wide) = (self, halos.widen(grid, &layout)?);
        let mut stepped =
            Stepped { spread, wide, spare: None, first_step, taken: 0, watch, has_trapped: false };
        // A failure in the last pass must be known before any rank changes its grid.
        let outcome = stepped.passes(total, exec).and_then(|last| ranks.gather(&[]).map(|_| last));
        let outcome = match outcome {
            _ if stepped.has_trapped => outcome,
            Err(error) if error.kind() != ErrorKind::Cancelled => return Err(error),
            Err(error) if !ranks.has_failed() => {
                Err(run::cancelled(&error, first_step, stepped.taken))
            }
            _ => outcome,
        };
        halos.narrow(&stepped.wide, grid, &layout).and(outcome)
    }
}

impl Stepped<'_> {
    fn passes(&mut self, total: u64, exec: Executor) -> Result<Option<Check>> {
        let Spread { ranks, halos, depth, can_trap, .. } = self.spread;
        let (layout, tolerance) = (self.spread.job.lowered.kernel.output(), self.watch.tolerance());
        let mut last = None::<Check>;
        while self.taken < total && !last.is_some_and(|check| check.ends_run) {
            // All ranks learn of a cancellation in the exchange, so all stop at the same step.
            exec.report_if_due(self.taken as f64 / total as f64)?;
            halos.exchange(&mut self.wide, &layout)?;
            let next_check = tolerance.map_or(total, |_| next_check(self.taken));
            let end = (self.taken + depth).min(next_check).min(total);
            let checked = tolerance.filter(|_| is_checked(end, total));
            let own = self.pass(end, checked);
            let own = if can_trap { self.agree_on_trap(own)? } else { own? };
            let Some(tolerance) = checked else { continue };
            // No change is negative, so their bits order as they do, with NaN above all.
            let bits = own.map_or(0.0, |check| check.change.abs()).to_bits();
            let largest = ranks.gather_numbers(bits)?.into_iter().max();
            last = largest.map(|bits| Check::new(end, f64::from_bits(bits), tolerance));
        }
        exec.finish().map(|()| last)
    }

    /// Takes the steps up to `end`. With a `tolerance`, it gives this rank's change in the last.
    fn pass(&mut self, end: u64, tolerance: Option<f64>) -> Result<Option<Check>> {
        let margin = (end - self.taken - 1) as usize * self.spread.reach;
        let Some(tolerance) = tolerance else { return self.advance(end, margin).map(|()| None) };
        // The step that is checked leaves the halos alone, so that no stale cell's change counts.
        self.advance(end - 1, margin)?;
        self.aim(0);
        let Self { spread, wide, spare, taken, .. } = self;
        *taken = end;
        run::steps(&spread.job, wide, spare, 1, Watch::Change { tolerance }, Executor::QUIET)
    }

    /// Gives back the `outcome` of one step, unless that trapped on any rank. Those on which it did
    /// not then undo it.
    fn agree_on_trap<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Trap) {
            return outcome;
        }
        self.has_trapped = self.spread.ranks.gather_numbers(outcome.is_err().into())?.contains(&1);
        if !self.has_trapped || outcome.is_err() {
            return outcome;
        }
        if let Some(before) = &mut self.spare {
            mem::swap(&mut self.wide, before);
        }
        // At the next collective, a rank that trapped says how.
        self.spread.ranks.gather(&[])?;
        Err(Error::internal("a rank trapped, and did not say so"))
    }

    /// Takes the steps up to `end`, on the rank's own rows and a `margin` of the halos.
    fn advance(&mut self, end: u64, margin: usize) -> Result<()> {
        self.aim(margin);
        let Self { spread: Spread { job, .. }, wide, spare, taken, watch, .. } = self;
        let steps = end - *taken;
        if let Watch::Cells { cells, into } = watch {
            let (shape, layout) = ([steps as usize, cells.len()], job.lowered.kernel.output());
            let mut seen = Storage::allocate(wide.device(), &shape, layout.bytes())?;
            let watch = Watch::Cells { cells, into: &mut seen };
            run::steps(job, wide, spare, steps, watch, Executor::QUIET)?;
            into.copy_items(*taken as usize * cells.len(), &seen, &layout)?;
        } else {
            run::steps(job, wide, spare, steps, Watch::Nothing, Executor::QUIET)?;
        }
        *taken = end;
        Ok(())
    }

    /// Sets the job to the next step. Toward a wall it steps all rows, since none of them goes stale.
    fn aim(&mut self, margin: usize) {
        let Spread { job, halos, free, .. } = &mut self.spread;
        let [is_low_cut, is_high_cut] = job.slab.as_ref().map_or([false; 2], |slab| slab.is_cut);
        let low = if is_low_cut { halos.own.start.saturating_sub(margin) } else { 0 };
        let high = if is_high_cut { halos.own.end + margin } else { usize::MAX };
        job.free[axes_of(job.lowered.rank)[0]] = overlap(free, &(low..high));
        job.first_step = self.first_step.wrapping_add(self.taken);
    }
}
