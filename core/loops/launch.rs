//! Plans the launches of a scheduled loop over all pairs.

use super::Job;
use super::schedule::Schedule;
use super::stages::Trap;
use crate::Result;
use crate::exec::{Bound, Code, FirstUnit, Launch, Plan, Slicing, kernel_args};
use crate::storage::Storage;

pub(super) const ENTRIES: &[&str] = &["pairs", "merge"];

kernel_args! {
    pub(super) struct Call<'a> {
        first_unit: FirstUnit,
        /// A batch of targets, and its blocks.
        first_target: u64,
        targets: u64,
        blocks: u64,
        sources: u64,
        group_len: u64,
        groups: u64,
        merge_lanes: u64,
        partials: u64 as "void*",
        trap: u64 as "u64*",
        /// In a grid loop: the targets' first extent, the product of their others, and the sources' last.
        outer: u64,
        inner: u64,
        row_len: u64,
        inputs: Bound<'a>,
    }
}

/// A loop over all pairs that is compiled and scheduled.
pub(super) struct Loop {
    pub(super) code: &'static Code,
    pub(super) schedule: Schedule,
    /// The places for targets that its blocks have between them.
    pub(super) places: u64,
    /// The extents of a grid loop. Without them the places are the targets in order, and a trap's word
    /// numbers the pairs of one batch, not those of the whole call.
    pub(super) grid: Option<[u64; 3]>,
}

pub(super) fn plan<'a>(job: &'a Job, scheduled: Loop, output: &'a Storage) -> Result<Plan<'a>> {
    let Loop { code, schedule, places: count, grid } = scheduled;
    let Schedule { shape, group_len, groups, batch, merge_lanes, seconds } = schedule;
    job.explain(format_args!(
        "{}: {} targets a thread, {} threads a target, tiles of {}, sources in {groups} groups",
        if grid.is_none() { "all pairs" } else { "a grid loop" },
        shape.targets,
        shape.lanes,
        shape.tile,
    ));
    let (workload, sources) = (&job.compiled.workload, job.sources as u64);
    let units = count.div_ceil(shape.block_targets()).saturating_mul(groups);
    let fills_gpu = 4 * u64::from(job.limits().sm_count);
    let slicing = Slicing::of(units, (!workload.is_guess).then_some(seconds), fills_gpu);
    let mut plan = Plan::new(job.device(), slicing);
    let states = if groups == 1 { 0 } else { groups * batch.min(count) };
    let partials = plan.scratch(states as usize * workload.state_bytes)?;
    let (trap, [outer, inner, row_len]) =
        (plan.trap_word(workload.traps)?, grid.unwrap_or_default());
    let inputs = Bound::new(output, &job.inputs);
    plan.repeat(count.div_ceil(batch), units, move |plan, index| {
        let first_target = index * batch;
        let targets = batch.min(count - first_target);
        let blocks = targets.div_ceil(shape.block_targets());
        let call = Call {
            first_unit: FirstUnit,
            first_target,
            targets,
            blocks,
            sources,
            group_len,
            groups,
            merge_lanes: merge_lanes.into(),
            partials,
            trap,
            outer,
            inner,
            row_len,
            inputs,
        };
        let entry = |name| code.entry(name).bounded_if(!workload.is_guess);
        let launch = |name, blocks| Launch::new(entry(name), blocks, shape.threads, &call);
        plan.launch_in_slices(launch("pairs", blocks * groups));
        if groups > 1 {
            plan.launch(launch("merge", targets.div_ceil((shape.threads / merge_lanes).into())));
        }
        // Batches go by target, so the first with a trap has the lowest.
        if grid.is_none() || first_target + targets == count {
            let first = if grid.is_none() { first_target } else { 0 };
            plan.check_trap(move |pair, site| {
                (job.on_trap)(Trap { target: first + pair / sources, source: pair % sources, site })
            });
        }
    });
    Ok(plan)
}
