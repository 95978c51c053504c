//! Runs a stencil on a GPU.
//!
//! `schedule` picks how, `source` writes what all schedules share, and `stepper` launches the passes.

mod schedule;
mod source;
mod stepper;
mod sweep;

use std::sync::Arc;

use self::schedule::{Plan, Shape};
use self::source::{Source, Watching};
pub(super) use self::stepper::stepper;
use super::job::{Job, Wish};
use crate::Result;
use crate::cuda::{Gpu, Limits, Module};
use crate::memo::Memo;
use crate::pace::Progress;
use crate::storage::Storage;

/// The modules of a kernel, by the GPU's id.
#[derive(Default)]
pub(super) struct Kernels(Memo<(u64, Shape, Watching), Module>);

/// The CUDA that takes `total_steps` steps on such a card.
pub(super) fn source(job: &Job, limits: &Limits, total_steps: u64) -> Result<String> {
    let plan = Plan::choose(job, limits, total_steps, Watching::Nothing);
    plan.shape().source(Source::new(job.lowered(), Watching::Nothing))
}

/// The schedule that it has.
#[cfg(feature = "testing")]
pub(super) fn chosen(job: &Job, limits: &Limits, total_steps: u64) -> Wish {
    Plan::choose(job, limits, total_steps, Watching::Nothing).as_wish()
}

/// Fills `output` with the result of one step.
pub(super) fn apply(
    gpu: &Arc<Gpu>,
    job: &Job,
    output: &Storage,
    progress: Option<Progress>,
) -> Result<()> {
    let _ = (gpu, job, output, progress);
    Err(crate::Error::internal("no schedule"))
}

fn load(gpu: &Gpu, job: &Job, shape: Shape, watching: Watching) -> Result<Arc<Module>> {
    let lowered = job.lowered();
    job.compiled.gpu.0.get((gpu.id(), shape, watching), |_| {
        let text = shape.source(Source::new(lowered, watching))?;
        gpu.load(lowered.kernel.name(), &text, &[&source::entry(lowered)])
    })
}
