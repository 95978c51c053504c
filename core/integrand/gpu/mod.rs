//! Runs integrals on a GPU.
//!
//! The batch goes through the tiers of a `plan`. In each, `teams` do whole integrals and mark those
//! that outgrow them, which the next tier starts again. What is left gets the whole `card`.

mod card;
mod plan;
mod source;
mod teams;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use self::plan::{Shape, Tier, Workload};
use super::job::{Job, Outcome};
use crate::cuda::{Gpu, Limits, Memory, Module};
use crate::memo::Memo;
use crate::pace::{self, Progress};
use crate::storage::Storage;
use crate::{Result, explain};

/// The most integrals that go through the tiers together, which bounds the lists of marked ones.
const CHUNK: u64 = 1 << 20;

/// What is kept of a method for later calls.
#[derive(Default)]
pub(super) struct Kernels {
    workload: OnceLock<Workload>,
    modules: Memo<(u64, Shape), Module>,
}

/// A call under way.
struct Run<'a, 'p> {
    gpu: &'a Arc<Gpu>,
    job: &'a Job<'a>,
    workload: &'a Workload,
    /// The words of the kernels' `Inputs`.
    inputs: Vec<u64>,
    progress: Option<Progress<'p>>,
    /// How many integrals are finished, and the fraction that was last reported.
    finished: u64,
    reported: f64,
    /// The lowest integral that is known to trap, and its site.
    trap: Option<(u64, u32)>,
    may_have_deferred: bool,
}

/// Integrals that are yet to be done.
struct Batch {
    first: u64,
    len: u64,
    /// A `u32` for each, counted from `first`, in no order. Without it they are consecutive.
    offsets: Option<Memory>,
}

/// The CUDA that a call starts with.
pub(super) fn source(job: &Job, limits: &Limits) -> Result<String> {
    let shape = tiers(job, limits).first().map_or(Shape::Card, |tier| Shape::Teams(tier.team));
    source::write(job.method(), workload(job), shape)
}

/// Fills `output`. A short call that cannot trap, defer or outgrow its teams, and that nobody watches, is
/// only queued.
pub(super) fn run(
    gpu: &Arc<Gpu>,
    job: &Job,
    output: &Storage,
    progress: Option<Progress>,
) -> Result<Outcome> {
    let inputs = output.words().into_iter().chain(job.inputs.words()).collect();
    let workload = workload(job);
    let mut run = Run {
        gpu,
        job,
        workload,
        inputs,
        progress,
        finished: 0,
        reported: 0.0,
        trap: None,
        may_have_deferred: false,
    };
    let (tiers, len) = (tiers(job, gpu.limits()), job.len as u64);
    for first in (0..len).step_by(CHUNK as usize) {
        run.chunk(&tiers, first..len.min(first + CHUNK))?;
        if let Some((item, site)) = run.trap {
            return Ok(Outcome::Trapped { item, site });
        }
    }
    Ok(Outcome::Done { may_have_deferred: run.may_have_deferred })
}

fn workload<'a>(job: &'a Job) -> &'a Workload {
    job.compiled.gpu.workload.get_or_init(|| Workload::of(job.method()))
}

fn tiers(job: &Job, limits: &Limits) -> Vec<Tier> {
    workload(job).tiers(job.batch, &job.evaluations, job.wish, limits)
}

impl Run<'_, '_> {
    fn chunk(&mut self, tiers: &[Tier], range: Range<u64>) -> Result<()> {
        let mut batch = Batch { first: range.start, len: range.end - range.start, offsets: None };
        let name = self.job.method().kernel.name();
        for &tier in tiers {
            explain::schedule(
                name,
                format_args!("{} integrals, {} threads each", batch.len, tier.team),
            );
            batch = self.by_teams(tier, &batch)?;
            if batch.len == 0 {
                return Ok(());
            }
        }
        explain::schedule(name, format_args!("{} integrals, on the whole card", batch.len));
        self.may_have_deferred = self.job.method().may_defer;
        self.by_card(&batch)
    }

    fn module(&self, shape: Shape) -> Result<Arc<Module>> {
        self.job.compiled.gpu.modules.get((self.gpu.id(), shape), |_| {
            let method = self.job.method();
            let entries = source::entries(method, shape);
            let entries: Vec<_> = entries.iter().map(String::as_str).collect();
            let source = source::write(method, self.workload, shape)?;
            self.gpu.load(method.kernel.name(), &source, &entries)
        })
    }

    fn note_trap(&mut self, integral: u64, site: u32) {
        self.trap = self.trap.into_iter().chain([(integral, site)]).min();
    }

    /// Reports progress, with work under way that is worth `begun` integrals.
    fn report(&mut self, begun: f64) -> Result<()> {
        let fraction = (self.finished as f64 + begun) / self.job.len as f64;
        if fraction >= 1.0 {
            return Ok(());
        }
        self.reported = self.reported.max(fraction);
        pace::report(&mut self.progress, self.reported)
    }
}
