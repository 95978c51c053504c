//! Runs a job on either back end: one step, or many in slices of bounded time.

use std::ops::Range;

use super::job::{Advanced, Check, Job, Stepper, Watch};
use super::{chain, cpu, gpu};
use crate::device::note_cpu_call;
use crate::exec::{Executor, Plan, Slicing, break_if};
use crate::storage::Storage;
use crate::{Error, ErrorKind, Result};

/// `cuda_source` gives the kernels of a call of this many steps.
pub(super) const MANY_STEPS: u64 = 1200;

/// How the `until` of a [stencil](crate::Stencil::until) or of a [loop](crate::Repeat::until) ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether `change` is under the tolerance, or the body of the loop returned true.
    pub converged: bool,
    /// How many steps the call took.
    pub steps: usize,
    /// The most that any number in the grid changed in the last step. It is NaN if the run blew up,
    /// and infinite if `max` was 0. [`Repeat::until`](crate::Repeat::until) measures none, and gives NaN.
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
    note_cpu_call(job.lowered.kernel.name(), || job.as_on_gpu(|job| gpu::source(job, steps)))
}

/// Takes `total` steps, or those up to a check that ends the run. Gives the last check. After a trap,
/// `grid` is as it was before the failing step.
///
/// The passes need a `spare` grid, which is made if there is none. After one step, it is the old grid.
pub(super) fn steps(
    job: &Job,
    grid: &mut Storage,
    spare: &mut Option<Storage>,
    total: u64,
    watch: Watch,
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
    if job.inputs.device().is_gpu() {
        if matches!(watch, Watch::Nothing)
            && let Some(mut chained) = chain::stepper(job, grid, spare, total)
        {
            return in_slices(job, &mut chained, total, exec);
        }
        return in_slices(job, &mut gpu::stepper(job, grid, spare, total, watch)?, total, exec);
    }
    note_on_cpu(job, total)?;
    in_slices(job, &mut cpu::stepper(job, grid, spare, total, watch)?, total, exec)
}

fn in_slices(
    job: &Job,
    stepper: &mut impl Stepper,
    total: u64,
    exec: Executor,
) -> Result<Option<Check>> {
    let (depth, mut taken, mut last) = (stepper.depth().max(1), 0, None);
    let slicing = Slicing { first: stepper.steps_in_slice().div_ceil(depth), least: 1 };
    let plan = Plan::tasks(job.inputs.device(), total.div_ceil(depth), slicing, |passes, exec| {
        let end = passes.end.saturating_mul(depth).min(total);
        last = advance(job, stepper, taken..end, exec)?.or(last);
        let ending = last.filter(|check| check.ends_run);
        taken = ending.map_or(end, |check| check.steps);
        Ok(break_if(ending.is_some()))
    });
    exec.run(plan).map(|()| last).map_err(|error| match error.kind() {
        ErrorKind::Cancelled => cancelled(&error, job.first_step, taken),
        _ => error,
    })
}

/// A pass may hold many steps, so those before a failing one are taken again.
fn advance(
    job: &Job,
    stepper: &mut impl Stepper,
    steps: Range<u64>,
    exec: Executor,
) -> Result<Option<Check>> {
    let (taken, trap) = match stepper.advance(steps, exec)? {
        Advanced::Fully(check) => return Ok(check),
        Advanced::Trapped { taken, trap } => (taken, trap),
    };
    advance(job, stepper, taken..trap.step, exec.unwatched())?;
    let (error, step) = (job.trap_error(trap), job.first_step.wrapping_add(trap.step));
    Err(Error::new(error.kind(), format!("{error}; the grid is as it was before step {step}")))
}

/// Adds to the `error` of a cancelled call how far it got.
pub(crate) fn cancelled(error: &Error, first_step: u64, taken: u64) -> Error {
    let next = first_step.wrapping_add(taken);
    let message = format!("{error}, after {taken} steps; go on with `.starting_at({next})`");
    Error::new(ErrorKind::Cancelled, message)
}
