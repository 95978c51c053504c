//! Launches a scheduled pairwise call.

use std::ops::Range;
use std::sync::Arc;

use super::job::Job;
use super::schedule::Schedule;
use super::stages::Trap;
use crate::Result;
use crate::cuda::{Gpu, Launch, Memory, Module, TrapWord};
use crate::pace::{Pacer, SLICE};
use crate::storage::Storage;

/// The template's two kernels, and their numbers.
pub(super) const ENTRIES: [&str; 2] = ["pairs", "merge"];
const PAIRS: usize = 0;
const MERGE: usize = 1;

/// The places for targets that a skeleton's blocks have between them.
pub(super) struct Places<'a> {
    pub(super) count: u64,
    /// Whether they are the targets in order. A trap's word then numbers the pairs of one batch, and
    /// otherwise those of the whole call.
    pub(super) are_in_order: bool,
    /// The skeleton's own members of `Call`.
    pub(super) words: &'a [u64],
}

/// Fills `output`. A short call that cannot trap, and that nobody watches, is only queued.
pub(super) fn run(
    gpu: &Arc<Gpu>,
    module: &Module,
    schedule: &Schedule,
    places: &Places,
    mut job: Job,
    output: &Storage,
) -> Result<Option<Trap>> {
    let Schedule { shape, groups, batch, merge_lanes, seconds, .. } = *schedule;
    job.explain(format_args!(
        "{}: {} targets a thread, {} threads a target, tiles of {}, sources in {groups} groups",
        if places.are_in_order { "all pairs" } else { "a loop nest" },
        shape.targets,
        shape.lanes,
        shape.tile,
    ));
    let (targets, sources) = (places.count, job.sources as u64);
    let (workload, progress) = (&job.compiled.workload, job.progress.take());
    let states = if groups == 1 { 0 } else { groups * batch.min(targets) };
    let partials = gpu.allocate(states as usize * workload.state_bytes)?;
    let trap = TrapWord::new(gpu, workload.traps)?;

    let slices = seconds / SLICE.as_secs_f64();
    let waits = progress.is_some() || workload.is_guess || slices > 1.0;
    let units = targets.div_ceil(shape.block_targets()).saturating_mul(groups);
    let fills_card = 4 * u64::from(gpu.limits().processors);
    let first_slice = if workload.is_guess { 0 } else { (units as f64 / slices) as u64 };
    let mut pacer = Pacer::new(units, first_slice, fills_card, progress);

    let mut call = CallWords::new(schedule, places, &job, output, &partials, &trap);
    let grid =
        |blocks: u64| Launch { blocks: blocks as u32, threads: shape.threads, shared_bytes: 0 };
    for first_target in (0..targets).step_by(batch as usize) {
        let count = batch.min(targets - first_target);
        let blocks = count.div_ceil(shape.block_targets());
        call.set_batch(first_target, count, blocks);
        let mut launch = |units: Range<u64>| {
            gpu.launch(module, PAIRS, grid(units.end - units.start), call.starting_at(units.start))
        };
        if waits {
            pacer.run(blocks * groups, |units| launch(units).and_then(|()| gpu.synchronize()))?;
        } else {
            launch(0..blocks * groups)?;
        }
        if groups > 1 {
            let blocks = count.div_ceil((shape.threads / merge_lanes).into());
            gpu.launch(module, MERGE, grid(blocks), call.starting_at(0))?;
        }
        // Batches go by target, so the first with a trap has the lowest.
        if (places.are_in_order || first_target + count == targets)
            && let Some((pair, site)) = trap.read()?
        {
            let first_target = if places.are_in_order { first_target } else { 0 };
            return Ok(Some(Trap {
                target: first_target + pair / sources,
                source: pair % sources,
                site,
            }));
        }
    }
    pacer.finish().map(|()| None)
}

/// The template's `Call`, a word for each member.
struct CallWords(Vec<u64>);

impl CallWords {
    fn new(
        schedule: &Schedule,
        places: &Places,
        job: &Job,
        output: &Storage,
        partials: &Memory,
        trap: &TrapWord,
    ) -> Self {
        let mut words = vec![0; 4];
        words.extend([job.sources as u64, schedule.group_len, schedule.groups]);
        words.extend([schedule.merge_lanes.into(), partials.address(), trap.address()]);
        words.extend(places.words);
        words.extend(output.words().into_iter().chain(job.inputs.words()));
        Self(words)
    }

    fn set_batch(&mut self, first_target: u64, targets: u64, blocks: u64) {
        self.0[1..4].copy_from_slice(&[first_target, targets, blocks]);
    }

    fn starting_at(&mut self, first_unit: u64) -> &[u64] {
        self.0[0] = first_unit;
        &self.0
    }
}
