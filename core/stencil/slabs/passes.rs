//! Steps a slab: an exchange of halos, and then as many steps as they last for.

use std::mem;
use std::ops::Range;

use super::{Spread, overlap};
use crate::cluster::Facts;
use crate::exec::Executor;
use crate::stencil::job;
use crate::stencil::job::{Check, Watch, is_checked};
use crate::stencil::lowered::axes_of;
use crate::stencil::run;
use crate::storage::Storage;
use crate::{Error, ErrorKind, Result};

/// The rows that a rank holds, and how far they have got.
struct Stepped<'a> {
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
        mut self,
        grid: &mut Storage,
        total: u64,
        watch: Watch,
        exec: Executor,
    ) -> Result<Option<Check>> {
        let tolerance = watch.tolerance();
        self.ranks
            .compare(&Facts::new().show("the steps", total).show("the tolerance", tolerance))?;
        if total == 0 || self.shares.all_items() == 0 {
            return exec.finish().map(|()| None);
        }
        let (layout, first_step) = (self.job.lowered.kernel.output(), self.job.first_step);
        let wide = self.halos.widen(grid, &layout)?;
        let mut stepped =
            Stepped { wide, spare: None, first_step, taken: 0, watch, has_trapped: false };
        let mut outcome = self.passes(&mut stepped, total, tolerance, exec);
        // A failure in the last pass must be known before any rank changes its grid.
        if outcome.is_ok() {
            outcome = self.ranks.gather(&[]).and(outcome);
        }
        match outcome {
            _ if stepped.has_trapped => {}
            Err(error) if error.kind() != ErrorKind::Cancelled => return Err(error),
            Err(error) if !self.ranks.has_failed() => {
                outcome = Err(run::cancelled(&error, first_step, stepped.taken));
            }
            _ => {}
        }
        self.halos.narrow(&stepped.wide, grid, &layout).and(outcome)
    }

    fn passes(
        &mut self,
        stepped: &mut Stepped,
        total: u64,
        tolerance: Option<f64>,
        exec: Executor,
    ) -> Result<Option<Check>> {
        let (layout, mut last) = (self.job.lowered.kernel.output(), None);
        while stepped.taken < total
            && !last
                .zip(tolerance)
                .is_some_and(|(check, tolerance)| Check::ends_run(check, tolerance))
        {
            // All ranks learn of a cancellation in the exchange, so all stop at the same step.
            exec.report_if_due(stepped.taken as f64 / total as f64)?;
            self.halos.exchange(&mut stepped.wide, &layout)?;
            let next_check = tolerance.map_or(total, |_| job::next_check(stepped.taken));
            let end = (stepped.taken + self.depth).min(next_check).min(total);
            let checked = tolerance.filter(|_| is_checked(end, total));
            let own = self.pass(stepped, end, checked);
            let own = if self.can_trap { self.agree_on_trap(stepped, own)? } else { own? };
            if checked.is_none() {
                continue;
            }
            // No change is negative, so their bits order as they do, with NaN above all.
            let all =
                self.ranks.gather_numbers(own.map_or(0.0, |check| check.change.abs()).to_bits())?;
            last = all
                .into_iter()
                .max()
                .map(|bits| Check { steps: end, change: f64::from_bits(bits) });
        }
        exec.finish().map(|()| last)
    }

    /// Takes the steps up to `end`. With a `tolerance`, it gives this rank's change in the last.
    fn pass(
        &mut self,
        stepped: &mut Stepped,
        end: u64,
        tolerance: Option<f64>,
    ) -> Result<Option<Check>> {
        let margin = (end - stepped.taken - 1) as usize * self.reach;
        let Some(tolerance) = tolerance else {
            return self.advance(stepped, end, margin).map(|()| None);
        };
        // The step that is checked leaves the halos alone, so that no stale cell's change counts.
        self.advance(stepped, end - 1, margin)?;
        self.aim(stepped, 0);
        let Stepped { wide, spare, taken, .. } = stepped;
        *taken = end;
        run::steps(&self.job, wide, spare, 1, Watch::Change { tolerance }, Executor::QUIET)
    }

    /// Gives back the `outcome` of one step, unless that trapped on any rank. Those on which it did
    /// not then undo it.
    fn agree_on_trap<T>(&self, stepped: &mut Stepped, outcome: Result<T>) -> Result<T> {
        let outcome = match outcome {
            Err(error) if error.kind() != ErrorKind::Trap => return Err(error),
            outcome => outcome,
        };
        stepped.has_trapped = self.ranks.gather_numbers(outcome.is_err().into())?.contains(&1);
        if !stepped.has_trapped || outcome.is_err() {
            return outcome;
        }
        if let Some(before) = &mut stepped.spare {
            mem::swap(&mut stepped.wide, before);
        }
        // At the next meeting, a rank that trapped says how.
        self.ranks.gather(&[])?;
        Err(Error::internal("a rank trapped, and did not say so"))
    }

    /// Takes the steps up to `end`, on the rank's own rows and a `margin` of the halos.
    fn advance(&mut self, stepped: &mut Stepped, end: u64, margin: usize) -> Result<()> {
        self.aim(stepped, margin);
        let Stepped { wide, spare, taken, watch, .. } = stepped;
        let (job, steps) = (&self.job, end - *taken);
        if let Watch::Cells { cells, into } = watch {
            let layout = job.lowered.kernel.output();
            let mut seen =
                Storage::allocate(wide.device(), &[steps as usize, cells.len()], layout.bytes())?;
            run::steps(
                job,
                wide,
                spare,
                steps,
                Watch::Cells { cells, into: &mut seen },
                Executor::QUIET,
            )?;
            into.copy_items(*taken as usize * cells.len(), &seen, &layout)?;
        } else {
            run::steps(job, wide, spare, steps, Watch::Nothing, Executor::QUIET)?;
        }
        *taken = end;
        Ok(())
    }

    /// Sets the job to the next step. Toward a wall it steps all rows, since none of them goes stale.
    fn aim(&mut self, stepped: &Stepped, margin: usize) {
        let Range { start, end } = self.halos.own;
        let [is_low_cut, is_high_cut] =
            self.job.slab.as_ref().map_or([false; 2], |slab| slab.is_cut);
        let low = if is_low_cut { start.saturating_sub(margin) } else { 0 };
        let high = if is_high_cut { end + margin } else { usize::MAX };
        let axis = axes_of(self.job.lowered.rank)[0];
        self.job.free[axis] = overlap(&self.free, &(low..high));
        self.job.first_step = stepped.first_step.wrapping_add(stepped.taken);
    }
}
