//! Each pair once on a GPU: a launch for each wave, and one that merges the slots.

use serde::Serialize;

use super::schedule::{Schedule, Shape};
use crate::Result;
use crate::cuda::template::text;
use crate::cuda::writer::Struct;
use crate::exec::{Bound, Code, FirstUnit, Launch, Plan, Slicing, Source, kernel_args};
use crate::loops::source::{self, Stage, Template};
use crate::loops::stages::Trap;
use crate::loops::{Compiled, Job, mirror};
use crate::memo::id;
use crate::storage::Storage;

kernel_args! {
    struct Call<'a> {
        first_unit: FirstUnit,
        /// The wave's first round, and the number of tiles, which is odd.
        first_round: u64,
        tiles: u64,
        /// The items are one batch of targets, from 0.
        first_target: u64,
        targets: u64,
        /// Each item has so many slots for its state.
        groups: u64,
        merge_lanes: u64,
        partials: u64 as "void*",
        trap: u64 as "u64*",
        inputs: Bound<'a>,
    }
}

/// The template's own placeholders.
#[derive(Serialize)]
struct Params {
    shape: Shape,
    skip_self: bool,
    touched: Vec<String>,
    untouched: Vec<String>,
}

pub(super) fn source(job: &Job, mirrored: &Compiled, shape: Shape) -> Result<String> {
    use Stage::*;
    const LOOP: &str = text!("symmetric.cu");
    const MERGE: &str = text!("merge.cu");
    let (files, calls): (&[_], &[_]) = match mirrored.stages.speculative {
        Some(_) => {
            (&[LOOP, text!("symmetric/speculative.cu"), MERGE], &[Fast, Histogram, Merge, TryPair])
        }
        None => (&[LOOP, text!("symmetric/plain.cu"), MERGE], &[Fast, Histogram, Merge]),
    };
    let flush = &mirrored.stages.reduction.flush;
    let members = Struct::of(flush, &flush.parameters).members_of("mirror");
    let [touched, untouched] = [true, false].map(|wanted| {
        let each = members.iter().zip(mirror::touched(&mirrored.stages));
        each.filter(|member| member.1 == wanted).map(|member| member.0.clone()).collect()
    });
    let params = Params { shape, skip_self: job.skip_self, touched, untouched };
    source::write(mirrored, Template { files, call: Call::members, calls }, &params)
}

pub(super) fn plan<'a>(
    job: &'a Job,
    mirrored: &'static Compiled,
    Schedule { shape, tournament, seconds }: Schedule,
    output: &'a Storage,
) -> Result<Plan<'a>> {
    let code = Code::load(job.device(), (id(mirrored), shape, job.skip_self), || {
        let text = source(job, mirrored, shape)?;
        Ok(Source { name: job.name(), entries: &["symmetric", "merge"], text })
    })?;
    job.explain(format_args!(
        "each pair once: {} targets a thread, tiles of {}, {} rounds at once",
        shape.targets,
        shape.tile(),
        tournament.slots,
    ));
    let (workload, items) = (&mirrored.workload, job.targets as u64);
    let fills_gpu = 4 * u64::from(job.limits().sm_count);
    let seconds = (!workload.is_guess).then_some(seconds);
    let mut plan = Plan::new(job.device(), Slicing::of(tournament.units(), seconds, fills_gpu));
    let has_states = !mirrored.stages.reduction.is_histogram;
    let states = if has_states { tournament.slots * items } else { 0 };
    let partials = plan.scratch(states as usize * workload.state_bytes)?;
    let trap = plan.trap_word(workload.traps)?;
    let launch = move |entry, blocks, first_round| {
        let call = Call {
            first_unit: FirstUnit,
            first_round,
            tiles: tournament.tiles,
            first_target: 0,
            targets: items,
            groups: tournament.slots,
            merge_lanes: 1,
            partials,
            trap,
            inputs: Bound::new(output, &job.inputs),
        };
        Launch::new(code.entry(entry).bounded_if(!workload.is_guess), blocks, shape.threads, &call)
    };
    plan.repeat(tournament.waves(), tournament.units(), move |plan, wave| {
        let rounds = tournament.rounds_of(wave);
        let units = (rounds.end - rounds.start) * tournament.round_units();
        plan.launch_in_slices(launch("symmetric", units, rounds.start));
    });
    if has_states {
        plan.launch(launch("merge", items.div_ceil(shape.threads.into()), 0));
    }
    plan.check_trap(move |pair, site| {
        (job.on_trap)(Trap { target: pair / items, source: pair % items, site })
    });
    Ok(plan)
}
