//! Runs a job on either back end: one step, or many in slices of bounded time.

use std::ops::Range;

use super::job::{Advanced, Check, Job, Stepper, Watch};
use super::{cpu, gpu};
use crate::device::note_cpu_call;
use crate::exec::{Executor, Pace, Plan, break_if};
use crate::storage::Storage;
use crate::{Error, ErrorKind, Result};

/// `cuda_source` gives the kernels of a call of this many steps.
pub(super) const MANY_STEPS: u64 = 1200;

/// How [`Stencil::until`](crate::Stencil::until) ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether `change` is under the tolerance.
    pub converged: bool,
    /// How many steps the call took.
    pub steps: usize,
    /// The most that any number in the grid changed in the last step. It is NaN if the run blew up,
    /// and infinite if `max` was 0.
    pub change: f64,
}

/// The result of one step, for a grid of this `shape`.
pub(super) fn apply(job: &Job, shape: &[usize], exec: Executor) -> Result<Storage> {
    let device = job.inputs.device();
    let mut output = Storage::allocate(device, shape, job.lowered.kernel.output().bytes())?;
    let plan = if job.len() == 0 {
        Plan::nothing(device)
    } else if device.is_gpu() {
        gpu::apply(job, &output)?
    } else {
        note_on_cpu(job, 1)?;
        cpu::apply(job, &mut output)?
    };
    exec.run(plan).map(|()| output)
}

fn note_on_cpu(job: &Job, steps: u64) -> Result<()> {
    note_cpu_call(job.lowered.kernel.name(), || {
        gpu::source(job, job.inputs.device().limits(), steps)
    })
}

/// Takes `total` steps, or those up to a check that ends the run. Gives the last check. After a trap,
/// `grid` is as it was before the failing step.
///
/// The passes need a `spare` grid, which is made if there is none. After one step, it is the old grid.
pub(super) fn steps<'a>(
    job: &'a Job,
    grid: &mut Storage,
    spare: &mut Option<Storage>,
    total: u64,
    watch: Watch<'a>,
    exec: Executor,
) -> Result<Option<Check>> {
    if total == 0 || job.len() == 0 {
        return exec.finish().map(|()| None);
    }
    let spare = match spare {
        Some(spare) => spare,
        None => {
            spare.insert(Storage::allocate(grid.device(), grid.shape(), job.lowered.item_bytes())?)
        }
    };
    let run = Run { job, grid, spare, total, tolerance: watch.tolerance().unwrap_or(0.0) };
    if job.inputs.device().is_gpu() {
        return run.by(gpu::stepper(job, total, watch)?, exec);
    }
    note_on_cpu(job, total)?;
    run.by(cpu::stepper(job, total, watch)?, exec)
}

struct Run<'a> {
    job: &'a Job<'a>,
    grid: &'a mut Storage,
    spare: &'a mut Storage,
    total: u64,
    tolerance: f64,
}

impl Run<'_> {
    /// A pass may hold many steps, so those before a failing one are taken again.
    fn advance(
        &mut self,
        stepper: &mut impl Stepper,
        steps: Range<u64>,
        exec: Executor,
    ) -> Result<Option<Check>> {
        match stepper.advance(self.grid, self.spare, steps, exec)? {
            Advanced::Fully(check) => Ok(check),
            Advanced::Trapped { taken, trap } => {
                self.advance(stepper, taken..trap.step, exec.unwatched())?;
                let (error, step) =
                    (self.job.trap_error(trap), self.job.first_step.wrapping_add(trap.step));
                Err(Error::new(
                    error.kind(),
                    format!("{error}; the grid is as it was before step {step}"),
                ))
            }
        }
    }

    fn by(mut self, mut stepper: impl Stepper, exec: Executor) -> Result<Option<Check>> {
        let Self { job, total, tolerance, .. } = self;
        let (depth, mut taken, mut last) = (stepper.depth().max(1), 0, None);
        let pace = Pace { first: stepper.steps_in_slice().div_ceil(depth), least: 1 };
        let plan = Plan::tasks(job.inputs.device(), total.div_ceil(depth), pace, |passes, exec| {
            let end = passes.end.saturating_mul(depth).min(total);
            last = self.advance(&mut stepper, taken..end, exec)?.or(last);
            let ending = last.filter(|check| check.ends_run(tolerance));
            taken = ending.map_or(end, |check| check.steps);
            Ok(break_if(ending.is_some()))
        });
        match exec.run(plan) {
            Err(error) if error.kind() == ErrorKind::Cancelled => {
                Err(cancelled(&error, job.first_step, taken))
            }
            other => other.map(|()| last),
        }
    }
}

/// Adds to the `error` of a cancelled call how far it got.
pub(super) fn cancelled(error: &Error, first_step: u64, taken: u64) -> Error {
    let next = first_step.wrapping_add(taken);
    let message = format!("{error}, after {taken} steps; go on with `.starting_at({next})`");
    Error::new(ErrorKind::Cancelled, message)
}
