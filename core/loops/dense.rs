//! The loop over all pairs, on either back end.

use serde::Serialize;

use super::cpu::dense as cpu;
use super::launch::{self, Call, Loop};
use super::schedule::Schedule;
use super::source::{self, Stage, Template};
use super::workload::Shape;
use super::{Job, Skeleton};
use crate::Result;
use crate::cuda::template::text;
use crate::exec::Plan;
use crate::memo::{id, memo};
use crate::storage::Storage;

pub(crate) struct Dense;

/// The template's own placeholders.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
struct Params {
    shape: Shape,
    skip_self: bool,
}

/// The loop, with the way to add a run that suits the kernel and its shape.
fn template(job: &Job, shape: Shape) -> Template {
    use Stage::*;
    const LOOP: &str = text!("all_pairs.cu");
    const MERGE: &str = text!("merge.cu");
    let (files, calls): (&[_], &[_]) = match job.compiled.stages.speculative {
        _ if shape.sources > 1 => (
            &[LOOP, text!("all_pairs/register_tile.cu"), MERGE],
            &[Fast, AllOfBlock, Histogram, Merge, AddRegisterTile],
        ),
        Some(_) => (
            &[LOOP, text!("all_pairs/speculative.cu"), MERGE],
            &[Fast, AllOfBlock, Histogram, Merge, TryPair],
        ),
        None => {
            (&[LOOP, text!("all_pairs/plain.cu"), MERGE], &[Fast, AllOfBlock, Histogram, Merge])
        }
    };
    Template { files, call: Call::members, calls }
}

pub(crate) fn schedule(job: &Job) -> Schedule {
    let (workload, sizes) = (&job.compiled.workload, (job.targets as u64, job.sources as u64));
    match job.forced.get() {
        Some(shape) => Schedule::with_shape(shape, workload, sizes, job.limits()),
        None => Schedule::choose(workload, sizes, job.limits()),
    }
}

impl Skeleton for Dense {
    fn source(&self, job: &Job) -> Result<String> {
        let params = Params { shape: schedule(job).shape, skip_self: job.skip_self };
        source::write(job.compiled, template(job, params.shape), &params)
    }

    fn plan<'a>(&self, job: &'a Job, output: &'a mut Storage) -> Result<Plan<'a>> {
        if !job.device().is_gpu() {
            let programs = memo(id(job.compiled), |_| cpu::Choices::new(&job.compiled.stages))?;
            let sizes = [job.targets, job.sources];
            return programs.plan(&job.inputs, sizes, job.skip_self, output, job.on_trap);
        }
        let schedule = schedule(job);
        let params = Params { shape: schedule.shape, skip_self: job.skip_self };
        let code = source::load(job, template(job, params.shape), params, launch::ENTRIES)?;
        launch::plan(job, Loop { code, schedule, places: job.targets as u64, grid: None }, output)
    }
}
