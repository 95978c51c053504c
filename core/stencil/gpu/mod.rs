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

use std::sync::Arc;

use self::direct::Direct;
use self::schedule::{Plan, Shape};
use self::source::{Source, Watching};
pub(super) use self::stepper::stepper;
use self::sweep::Sweep;
use super::job::{Job, Trap};
use crate::Result;
use crate::cuda::{Gpu, Limits, Module, TrapWord};
use crate::memo::Memo;
use crate::pace::{Pacer, Progress, SLICE};
use crate::storage::Storage;

/// What GPUs keep of a kernel.
#[derive(Default)]
pub(super) struct Kernels {
    /// By the GPU's id.
    modules: Memo<(u64, Shape, Watching), Module>,
    resident: resident::Latest,
    tilings: Memo<Limits, stream::Tilings>,
}

/// The CUDA that takes `total_steps` steps on such a card.
pub(super) fn source(job: &Job, limits: &Limits, total_steps: u64) -> Result<String> {
    let plan = Plan::choose(job, limits, total_steps, Watching::Nothing);
    plan.shape().source(Source::new(job.lowered(), Watching::Nothing))
}

/// How many of those steps a pass over memory would take.
pub(super) fn depth(job: &Job, limits: &Limits, total_steps: u64) -> u64 {
    Plan::in_passes(job, limits, total_steps, Watching::Nothing).depth()
}

/// The schedule that it has.
#[cfg(feature = "testing")]
pub(super) fn chosen(job: &Job, limits: &Limits, total_steps: u64) -> super::job::Wish {
    Plan::choose(job, limits, total_steps, Watching::Nothing).as_wish()
}

/// Fills `output` with the result of one step. A short call that cannot trap, and that nobody
/// watches, is only queued.
pub(super) fn apply(
    gpu: &Arc<Gpu>,
    job: &Job,
    output: &Storage,
    progress: Option<Progress>,
) -> Result<()> {
    let direct = Direct::new(job, gpu.limits(), Watching::Nothing);
    let module = Plan::Direct(direct.clone()).load(gpu, job, Watching::Nothing)?;
    let trap = TrapWord::new(gpu, !job.lowered().traps.is_empty())?;
    let sweep = Sweep {
        job,
        grid: None,
        output,
        steps: 0..1,
        origin: 0,
        trap: trap.address(),
        scratch: 0,
        watch: &[],
    };
    let launch = |blocks| direct.launch_blocks(gpu, &module, &sweep, blocks);

    let (blocks, fills_card) = (direct.blocks(), Direct::blocks_to_fill(gpu.limits()));
    let first_slice = match job.lowered().has_unknown_cost() {
        true => fills_card,
        false => fills_card.max((blocks as f64 * SLICE.as_secs_f64() / direct.seconds) as u64),
    };
    let is_short = progress.is_none() && blocks <= first_slice;
    let mut pacer = Pacer::new(blocks, first_slice, fills_card, progress);
    match is_short {
        true => launch(0..blocks)?,
        false => pacer.run(blocks, |blocks| launch(blocks).and_then(|()| gpu.synchronize()))?,
    }
    // Blocks are not in the order of cells, so the lowest trap is known only at the end.
    match trap.read()? {
        Some((cell, site)) => Err(job.trap_error(Trap { step: 0, cell, site })),
        None => pacer.finish(),
    }
}

fn load(gpu: &Gpu, job: &Job, shape: Shape, watching: Watching) -> Result<Arc<Module>> {
    let lowered = job.lowered();
    job.compiled.gpu.modules.get((gpu.id(), shape, watching), |_| {
        let text = shape.source(Source::new(lowered, watching))?;
        gpu.load(lowered.kernel.name(), &text, &[&source::entry(lowered)])
    })
}
