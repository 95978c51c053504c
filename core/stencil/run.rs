//! Runs a job on either back end: one step, or many in slices of bounded time.

use std::ops::Range;

use super::job::{Advanced, Check, Job, Stepper, Watch};
use super::{cpu, gpu};
use crate::cuda::Limits;
use crate::device::{Backend, note_cpu_call};
use crate::pace::{self, Beat, Pacer, Progress, Pulse};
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
pub(super) fn apply(job: &Job, shape: &[usize], progress: Option<Progress>) -> Result<Storage> {
    let device = job.inputs.device();
    let mut output = Storage::allocate(device, shape, job.lowered().kernel.output().bytes())?;
    match device.backend() {
        _ if job.len() == 0 => pace::finish(progress)?,
        Backend::Cuda(device) => gpu::apply(device, job, &output, progress)?,
        Backend::Cpu => {
            note_on_cpu(job, 1)?;
            cpu::apply(job, &mut output, progress)?;
        }
    }
    Ok(output)
}

fn note_on_cpu(job: &Job, steps: u64) -> Result<()> {
    note_cpu_call(job.lowered().kernel.name(), || gpu::source(job, &Limits::H100, steps))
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
    progress: Option<Progress>,
) -> Result<Option<Check>> {
    if total == 0 || job.len() == 0 {
        return pace::finish(progress).map(|()| None);
    }
    let spare = match spare {
        Some(spare) => spare,
        None => spare.insert(Storage::allocate(
            grid.device(),
            grid.shape(),
            job.lowered().item_bytes(),
        )?),
    };
    let run = Run { job, grid, spare, total, tolerance: watch.tolerance().unwrap_or(0.0) };
    match job.inputs.device().backend() {
        Backend::Cuda(device) => run.by(gpu::stepper(device, job, total, watch)?, progress),
        Backend::Cpu => {
            note_on_cpu(job, total)?;
            run.by(cpu::stepper(job, total, watch)?, progress)
        }
    }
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
        beat: Beat,
    ) -> Result<Option<Check>> {
        match stepper.advance(self.grid, self.spare, steps, beat)? {
            Advanced::Fully(check) => Ok(check),
            Advanced::Trapped { taken, trap } => {
                self.advance(stepper, taken..trap.step, &|| Ok(()))?;
                let (error, step) =
                    (self.job.trap_error(trap), self.job.first_step.wrapping_add(trap.step));
                Err(Error::new(
                    error.kind(),
                    format!("{error}; the grid is as it was before step {step}"),
                ))
            }
        }
    }

    fn by(
        mut self,
        mut stepper: impl Stepper,
        progress: Option<Progress>,
    ) -> Result<Option<Check>> {
        let Self { job, total, tolerance, .. } = self;
        let (depth, in_slice) = (stepper.depth().max(1), stepper.steps_in_slice());
        if progress.is_none() && total <= in_slice.max(depth) {
            return self.advance(&mut stepper, 0..total, &|| Ok(()));
        }
        let (passes, mut taken, mut last) = (total.div_ceil(depth), 0, None);
        let pulse = Pulse::new(progress);
        let mut pacer = Pacer::new(passes, in_slice / depth, 1, pulse.progress());
        let paced = pacer.run_until_break(passes, |passes| {
            let end = passes.end.saturating_mul(depth).min(total);
            last = self.advance(&mut stepper, taken..end, &|| pulse.beat())?.or(last);
            job.inputs.device().synchronize()?;
            let ending = last.filter(|check| check.ends_run(tolerance));
            taken = ending.map_or(end, |check| check.steps);
            Ok(pace::break_if(ending.is_some()))
        });
        match paced.and_then(|()| pacer.finish()) {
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
