//! Launches the loop over lists.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::Cuts;
use super::plan::Plan;
use crate::cuda::template::text;
use crate::cuda::writer::Struct;
use crate::cuda::{Gpu, Launch, Limits, Memory, TrapWord};
use crate::pace::{Pacer, SLICE};
use crate::pairwise::job::Job;
use crate::pairwise::source::{self, Stage, Template};
use crate::pairwise::stages::Trap;
use crate::reduce::RUN;
use crate::storage::Storage;
use crate::{Error, Result};

const TEMPLATE: Template =
    Template { files: &[text!("lists.cu")], calls: &[Stage::Histogram, Stage::Merge] };

/// The template's two kernels, and their numbers.
const ENTRIES: [&str; 2] = ["lists", "merge"];
const LISTS: usize = 0;
const MERGE: usize = 1;

const THREADS: u32 = 128;
const WARPS: u64 = THREADS as u64 / 32;

/// About how many instructions could have run while a source came from memory.
fn load_cost(limits: &Limits) -> f64 {
    15.0 * limits.instructions_per_byte()
}

/// The template's own placeholders.
#[derive(Serialize)]
struct Holes {
    threads: u32,
    run: usize,
    ahead: u32,
    skip_self: bool,
}

impl Holes {
    fn of(job: &Job) -> Self {
        let (source, pair) = (&job.compiled.stages.source, &job.compiled.stages.pair);
        let bytes = Struct::size(source.results.iter().map(|&value| source.scalar(value)), 1);
        // Loading ahead costs registers and code, and pays only where memory is the limit.
        let is_light = [source, pair].iter().all(|stage| {
            let cost = stage.cost();
            !cost.has_loops && cost.instructions() <= load_cost(job.limits())
        });
        let ahead = match bytes {
            ..=32 if is_light => 4,
            ..=64 if is_light => 2,
            _ => 1,
        };
        Self { threads: THREADS, run: RUN, ahead, skip_self: job.skip_self }
    }
}

pub(crate) fn cuda_source(job: &Job) -> Result<String> {
    source::write(&job.compiled, TEMPLATE, &Holes::of(job))
}

/// Fills `output`. A short call that cannot trap, and that nobody watches, is only queued.
pub(super) fn run(
    gpu: &Arc<Gpu>,
    cuts: &Cuts,
    mut job: Job,
    output: &Storage,
) -> Result<Option<Trap>> {
    let progress = job.progress.take();
    let (compiled, workload) = (&job.compiled, &job.compiled.workload);
    let module = compiled.lists.modules.get((gpu.id(), job.skip_self), |_| {
        source::load(gpu, compiled, TEMPLATE, &Holes::of(&job), &ENTRIES)
    })?;
    let plan = Plan::get(gpu, cuts, workload.state_bytes)?;
    let partials = gpu.allocate(plan.partial_count * workload.state_bytes)?;
    let trap = TrapWord::new(gpu, workload.traps)?;

    let tasks = plan.task_count;
    job.explain(format_args!("lists dealt out to {tasks} warps"));
    let slices = seconds(cuts, &job) / SLICE.as_secs_f64();
    let waits = progress.is_some() || workload.is_guess || slices > 1.0;
    let first_slice = if workload.is_guess { 0 } else { (tasks as f64 / slices) as u64 };
    let mut pacer =
        Pacer::new(tasks, first_slice, 8 * WARPS * u64::from(gpu.limits().processors), progress);

    // The template's `Call`, a word for each member.
    let mut call = vec![0; 2];
    call.extend(plan.tables.iter().map(Memory::address));
    call.extend([partials.address(), trap.address()]);
    call.extend(output.words().into_iter().chain(job.inputs.words()));
    let mut launch = |entry, warps: Range<u64>| {
        call[..2].copy_from_slice(&[warps.start, warps.end]);
        let blocks = (warps.end - warps.start).div_ceil(WARPS) as u32;
        gpu.launch(&module, entry, Launch { blocks, threads: THREADS, shared_bytes: 0 }, &call)
    };
    if waits {
        pacer.run(tasks, |tasks| launch(LISTS, tasks).and_then(|()| gpu.synchronize()))?;
    } else {
        launch(LISTS, 0..tasks)?;
    }
    if !compiled.stages.reduction.is_histogram {
        for round in plan.rounds.iter().filter(|round| !round.is_empty()) {
            launch(MERGE, round.clone())?;
        }
    }
    let Some((before, site)) = trap.read()? else { return pacer.finish().map(|()| None) };
    let (target, source) =
        cuts.pair(before).ok_or_else(|| Error::internal("a trap lies past the last list"))?;
    Ok(Some(Trap { target, source, site }))
}

/// An estimate of the call's time.
fn seconds(cuts: &Cuts, job: &Job) -> f64 {
    let (stages, limits) = (&job.compiled.stages, job.limits());
    let [target, source, pair] = [&stages.target, &stages.source, &stages.pair]
        .map(|stage| stage.cost().weighted(limits.f64_slowdown));
    let instructions = cuts.pairs() as f64 * (source + pair + load_cost(limits))
        + job.targets as f64 * (target + load_cost(limits));
    instructions / limits.instructions_per_second()
}
