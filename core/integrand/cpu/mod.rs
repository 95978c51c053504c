//! Runs integrals on the CPU.
//!
//! A batch is cut into *groups* of neighbours. A group alternates between short serial stages, with
//! an integral in each lane, and *units* of sampling, which any thread may do and whose records it
//! takes in order. `schedule` gives each thread groups of its own, and the units of one group to
//! all of them when there are too few. An integral's sums follow from its own counts alone, so its
//! bits depend neither on the threads nor on the rest of the batch.

mod fields;
mod levels;
mod plan;
mod regions;
mod schedule;
mod sum;
mod term;

use std::sync::OnceLock;

use super::job::{Job, Outcome};
use super::method::{Method, Scheme};
use crate::Result;
use crate::pace::Progress;
use crate::storage::Storage;

/// A method's programs, which are compiled when they are first needed.
#[derive(Default)]
pub(super) struct Plans(OnceLock<Result<Plan>>);

enum Plan {
    Levels(Box<levels::Plan>),
    Regions(Box<regions::Plan>),
}

impl Plan {
    fn new(method: &Method) -> Result<Self> {
        Ok(match &method.scheme {
            Scheme::Levels(scheme) => Self::Levels(levels::Plan::new(method, scheme)?.into()),
            Scheme::Regions(scheme) => Self::Regions(regions::Plan::new(method, scheme)?.into()),
        })
    }
}

/// Fills `output` with the job's estimates.
pub(super) fn run(job: &Job, output: &mut Storage, progress: Option<Progress>) -> Result<Outcome> {
    let plan = job.compiled.cpu.0.get_or_init(|| Plan::new(job.method()));
    match plan.as_ref().map_err(Clone::clone)? {
        Plan::Levels(plan) => {
            schedule::run(job, &plan.common, output, progress, |part| levels::Run::new(plan, part))
        }
        Plan::Regions(plan) => {
            schedule::run(job, &plan.common, output, progress, |part| regions::Run::new(plan, part))
        }
    }
}
