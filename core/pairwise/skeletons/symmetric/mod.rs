//! Each pair once: the loop for a call whose two sides are the same items.
//!
//! The kernel need not be symmetric. Its two directions are lowered into one [mirrored](crate::loops::mirror)
//! stage, which computes what they share once, and the call comes here if that should be quicker.
//! The items are cut into tiles, which meet in a `tournament`, so that no two units update one state.

mod aliases;
mod cpu;
mod gpu;
mod schedule;
mod tournament;

use self::schedule::Schedule;
use crate::exec::Plan;
use crate::hook::Hook;
use crate::ir::passes::FloatMode;
use crate::loops::{Compiled, Job, Signature, Skeleton, dense};
use crate::storage::Storage;
use crate::{Error, Result};

/// The most memory that the items' states may take. So a `u32` can number them.
const SCRATCH_BYTES: u64 = 224 << 20;

/// Fewer items make too few tiles to keep a device busy.
const FEWEST_ITEMS: usize = 8192;

/// A call whose pairs take a GPU fewer seconds would lose what it gains in starting and ending its units.
const SHORTEST_ON_GPU: f64 = 1.5e-4;

/// The loop must be expected to take less than this part of the time of the dense one.
const GAIN: f64 = 0.92;

#[derive(Clone, Copy, Default)]
pub(crate) struct Symmetric {
    pub(crate) forced: Hook<SymmetricOverride>,
}

/// What a test asks for in place of the best loop.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(not(feature = "testing"), expect(dead_code))]
pub enum SymmetricOverride {
    /// The dense loop.
    #[default]
    Never,
    /// Each pair once.
    Always {
        /// The most that a thread of a GPU holds.
        targets: u32,
        /// The most partial results that an item has.
        slots: u64,
    },
}

/// The mirrored stages of a job, and how they run.
enum Choice {
    Gpu(&'static Compiled, Schedule),
    Cpu(cpu::Schedule),
}

impl Symmetric {
    /// Whether a job over all pairs should take this loop. For most it finds that out from the sizes alone.
    pub(crate) fn suits(&self, job: &Job) -> bool {
        // A mistake in the stages is for `plan` to report.
        !matches!(self.choose(job), Ok(None))
    }

    fn choose(&self, job: &Job) -> Result<Option<Choice>> {
        let (plain, items) = (&job.compiled.signature, job.targets);
        let forced = match self.forced.get() {
            Some(SymmetricOverride::Always { targets, slots }) => Some((targets, slots)),
            None if is_large(job) && job.forced.get().is_none() => None,
            _ => return Ok(None),
        };
        // A ranking's step counts on meeting its sources in order.
        let is_possible = items == job.sources
            && plain.mode == FloatMode::Fast
            && plain.reducer.ranks().is_none()
            && plain.chosen.is_none()
            && plain.firsts.is_none();
        if !is_possible {
            return Ok(None);
        }
        let mut views = plain.views.clone();
        let has_aliases = aliases::unify(&mut views, &job.inputs);
        // The two directions never share a loop.
        if forced.is_none() && (!has_aliases || job.compiled.workload.has_loops) {
            return Ok(None);
        }
        let signature = Signature { is_mirrored: true, views, ..plain.clone() };
        let mirrored = Compiled::get(signature, &job.inputs)?;
        Ok(if plain.is_for_cuda {
            let pays = |own: &Schedule| own.seconds < GAIN * dense::schedule(job).seconds;
            Schedule::choose(mirrored, items as u64, job.limits(), forced)
                .filter(|schedule| forced.is_some() || pays(schedule))
                .map(|schedule| Choice::Gpu(mirrored, schedule))
        } else {
            cpu::Schedule::choose(job, mirrored, forced.map(|forced| forced.1))?.map(Choice::Cpu)
        })
    }
}

impl Skeleton for Symmetric {
    fn source(&self, job: &Job) -> Result<String> {
        match self.choose(job)? {
            Some(Choice::Gpu(mirrored, schedule)) => gpu::source(job, mirrored, schedule.shape),
            _ => Err(unsuited()),
        }
    }

    fn plan<'a>(&self, job: &'a Job, output: &'a mut Storage) -> Result<Plan<'a>> {
        match self.choose(job)?.ok_or_else(unsuited)? {
            Choice::Gpu(mirrored, schedule) => gpu::plan(job, mirrored, schedule, output),
            Choice::Cpu(schedule) => schedule.plan(job, output),
        }
    }
}

fn is_large(job: &Job) -> bool {
    let seconds = || {
        let ([single, double], limits) = (job.compiled.workload.pair, job.limits());
        let instructions = single + double * f64::from(limits.f64_slowdown);
        (job.targets as f64).powi(2) * instructions / limits.instructions_per_second()
    };
    job.targets >= FEWEST_ITEMS
        && (!job.compiled.signature.is_for_cuda || seconds() >= SHORTEST_ON_GPU)
}

fn unsuited() -> Error {
    Error::internal("a call that cannot take each pair once was meant to")
}
