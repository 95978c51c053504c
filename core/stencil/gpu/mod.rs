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
use self::schedule::{Schedule, Shape};
use self::source::{Source, Watching};
pub(super) use self::stepper::stepper;
use self::sweep::Sweep;
use super::job::{Job, Trap};
use crate::Result;
use crate::cuda::Limits;
use crate::exec::{self, Code, Entry, Pace, Plan};
use crate::memo::id;
use crate::storage::Storage;

/// The CUDA that takes `total_steps` steps on such a card.
pub(super) fn source(job: &Job, limits: &Limits, total_steps: u64) -> Result<String> {
    let plan = Schedule::choose(job, limits, total_steps, Watching::Nothing);
    plan.shape().source(Source::new(job.lowered, Watching::Nothing))
}

/// How many of those steps a pass over memory would take.
pub(super) fn depth(job: &Job, limits: &Limits, total_steps: u64) -> u64 {
    Schedule::in_passes(job, limits, total_steps).depth()
}

/// The schedule that it has.
#[cfg(feature = "testing")]
pub(super) fn chosen(job: &Job, limits: &Limits, total_steps: u64) -> super::job::Wish {
    Schedule::choose(job, limits, total_steps, Watching::Nothing).as_wish()
}

/// The plan that fills `output` with the result of one step.
pub(super) fn apply<'a>(job: &'a Job, output: &Storage) -> Result<Plan<'a>> {
    let device = job.inputs.device();
    let direct = Direct::new(job, device.limits());
    let entry = Schedule::Direct(direct.clone()).load(job, Watching::Nothing)?;
    let seconds = (!job.lowered.has_unknown_cost()).then_some(direct.seconds);
    let mut plan = Plan::new(
        device,
        Pace::of(direct.blocks(), seconds, Direct::blocks_to_fill(device.limits())),
    );
    let sweep = Sweep {
        trap: plan.trap_word(!job.lowered.traps.is_empty())?,
        ..Sweep::new(job, None, output, 0..1)
    };
    plan.launch_in_slices(direct.launch(entry, sweep, false));
    // Blocks are not in the order of cells, so the lowest trap is known only at the end.
    plan.check_trap(|cell, site| job.trap_error(Trap { step: 0, cell, site }));
    Ok(plan)
}

fn load(job: &Job, shape: Shape, watching: Watching) -> Result<Entry> {
    let code = Code::load(job.inputs.device(), (id(job.lowered), shape, watching), || {
        let text = shape.source(Source::new(job.lowered, watching))?;
        Ok(exec::Source { name: job.lowered.kernel.name(), entries: &["sweep"], text })
    });
    Ok(code?.entry("sweep"))
}
