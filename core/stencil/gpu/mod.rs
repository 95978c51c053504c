//! Runs a stencil on a GPU.
//!
//! `schedule` picks how, `source` writes what all schedules share, and `stepper` launches the passes.

mod direct;
mod resident;
mod schedule;
mod source;
mod stepper;
mod stream;
mod sweep;

use self::direct::Direct;
use self::schedule::Schedule;
use self::source::{Source, Watching};
pub(super) use self::stepper::stepper;
pub(super) use self::stream::Chained;
use self::sweep::Sweep;
use super::job::{Job, Trap};
use crate::Result;
use crate::exec::{Plan, Slicing};
use crate::storage::Storage;

/// The CUDA that takes `total_steps` steps on the job's GPU.
pub(super) fn source(job: &Job, total_steps: u64) -> Result<String> {
    let plan = Schedule::choose(job, total_steps, Watching::Nothing);
    plan.shape().source(Source::new(job.lowered, Watching::Nothing))
}

/// How many of those steps a pass over memory would take.
pub(super) fn depth(job: &Job, total_steps: u64) -> u64 {
    Schedule::in_passes(job, total_steps).depth()
}

/// A guess at the time that they take, if that is several steps a pass.
pub(super) fn blocked_seconds(job: &Job, total_steps: u64) -> Option<f64> {
    let schedule = Schedule::choose(job, total_steps, Watching::Nothing);
    (!matches!(schedule, Schedule::Direct(_))).then(|| schedule.seconds(total_steps))
}

/// The schedule that it has.
#[cfg(feature = "testing")]
pub(super) fn chosen(job: &Job, total_steps: u64) -> super::job::ScheduleOverride {
    Schedule::choose(job, total_steps, Watching::Nothing).as_override()
}

/// The plan that fills `output` with the result of one step.
pub(super) fn apply<'a>(job: &'a Job, output: &Storage) -> Result<Plan<'a>> {
    let direct = Direct::new(job);
    let entry = Schedule::Direct(direct).load(job, Watching::Nothing)?;
    let seconds = (!job.lowered.has_unknown_cost()).then_some(direct.seconds);
    let slicing = Slicing::of(direct.blocks(), seconds, Direct::blocks_to_fill(job.limits()));
    let mut plan = Plan::new(job.inputs.device(), slicing);
    let trap = plan.trap_word(!job.lowered.traps.is_empty())?;
    let sweep = Sweep { trap, ..Sweep::new(job, None, output, 0..1) };
    plan.launch_in_slices(direct.launch(entry, sweep, false));
    // Blocks are not in the order of cells, so the lowest trap is known only at the end.
    plan.check_trap(|cell, site| job.trap_error(Trap { step: 0, cell, site }));
    Ok(plan)
}
