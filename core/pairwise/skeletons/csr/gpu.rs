//! Plans the launches of the loop over lists.

use serde::Serialize;

use super::tables::Deal;
use crate::cuda::template::text;
use crate::cuda::writer::Struct;
use crate::cuda::{Limits, Memory};
use crate::exec::{Bound, EndUnit, FirstUnit, Launch, Plan, Slicing, kernel_args};
use crate::loops::Job;
use crate::loops::source::{self, Stage, Template};
use crate::loops::stages::Trap;
use crate::reduce::RUN;
use crate::spatial::lists::Csr;
use crate::storage::Storage;
use crate::{Error, Result};

const TEMPLATE: Template = Template {
    files: &[text!("lists.cu")],
    call: Call::members,
    calls: &[Stage::Histogram, Stage::Merge],
};

kernel_args! {
    struct Call<'a> {
        /// The tasks or the merges of this launch, a warp for each.
        first: FirstUnit,
        end: EndUnit,
        tasks: &'a Memory as "const Task*",
        pieces: &'a Memory as "const Piece*",
        /// For each piece, in the order of targets and then of sources.
        pairs_before: &'a Memory as "const u64*",
        merges: &'a Memory as "const Merge*",
        partials: u64 as "State*",
        trap: u64 as "u64*",
        inputs: Bound<'a>,
    }
}

const THREADS: u32 = 128;
const WARPS: u64 = THREADS as u64 / 32;

/// About how many instructions could have run while a source came from memory.
fn load_cost(limits: &Limits) -> f64 {
    15.0 * limits.instructions_per_byte()
}

/// The template's own placeholders.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Params {
    threads: u32,
    run: usize,
    ahead: u32,
    skip_self: bool,
}

impl Params {
    fn of(job: &Job) -> Self {
        Self { threads: THREADS, run: RUN, ahead: loads_ahead(job), skip_self: job.skip_self }
    }
}

/// How many sources of a list a thread loads at once.
pub(crate) fn loads_ahead(job: &Job) -> u32 {
    let (source, pair) = (&job.compiled.stages.source, &job.compiled.stages.pair);
    let bytes = Struct::size(source.results.iter().map(|&value| source.scalar(value)), 1);
    // Loading ahead costs registers and code, and pays only where memory is the limit.
    let is_light = [source, pair].iter().all(|stage| {
        let cost = stage.cost();
        !cost.has_loops && cost.instructions() <= load_cost(job.limits())
    });
    match bytes {
        ..=32 if is_light => 4,
        ..=64 if is_light => 2,
        _ => 1,
    }
}

pub(super) fn cuda_source(job: &Job) -> Result<String> {
    source::write(job.compiled, TEMPLATE, &Params::of(job))
}

pub(super) fn plan<'a>(csr: &'a Csr, job: &'a Job, output: &Storage) -> Result<Plan<'a>> {
    let code = source::load(job, TEMPLATE, Params::of(job), &["lists", "merge"])?;
    let workload = &job.compiled.workload;
    let deal = Deal::get(job.device(), csr, workload.state_bytes)?;
    job.explain(format_args!("lists dealt out to {} warps", deal.task_count));
    let seconds = (!workload.is_guess).then(|| seconds(csr.pairs(), job));
    let fills_gpu = 8 * job.limits().sm_count;
    let slicing = Slicing::of(deal.task_count.div_ceil(WARPS), seconds, fills_gpu.into());
    let mut plan = Plan::new(job.device(), slicing);
    let partials = plan.scratch(deal.partial_count * workload.state_bytes)?;
    let (trap, inputs) = (plan.trap_word(workload.traps)?, Bound::new(output, &job.inputs));
    let (first, end, [tasks, pieces, pairs_before, merges]) = (FirstUnit, EndUnit, &deal.tables);
    let call = Call { first, end, tasks, pieces, pairs_before, merges, partials, trap, inputs };
    let entry = |name| code.entry(name).bounded_if(!workload.is_guess);
    let launch = |name, warps| Launch::new(entry(name), 0, THREADS, &call).over(warps, WARPS);
    plan.launch_in_slices(launch("lists", 0..deal.task_count));
    if !job.compiled.stages.reduction.is_histogram {
        deal.rounds.iter().for_each(|round| plan.launch(launch("merge", round.clone())));
    }
    plan.check_trap(move |before, site| match csr.pair(before) {
        Some((target, source)) => (job.on_trap)(Trap { target, source, site }),
        None => Error::internal("a trap lies past the last list"),
    });
    Ok(plan)
}

/// An estimate of the time for so many listed `pairs`.
pub(crate) fn seconds(pairs: u64, job: &Job) -> f64 {
    let (stages, limits) = (&job.compiled.stages, job.limits());
    let [target, source, pair] = [&stages.target, &stages.source, &stages.pair]
        .map(|stage| stage.cost().weighted(limits.f64_slowdown));
    let instructions = pairs as f64 * (source + pair + load_cost(limits))
        + job.targets as f64 * (target + load_cost(limits));
    instructions / limits.instructions_per_second()
}
