//! The loop over all pairs, on either back end.

use serde::Serialize;

use super::cpu::dense as cpu;
use super::launch::{self, Call, Places};
use super::schedule::Schedule;
use super::workload::Shape;
use super::{Job, OnTrap, Skeleton, source};
use crate::Result;
use crate::exec::Plan;
use crate::memo::{id, memo};
use crate::storage::Storage;

const TEMPLATE: &str =
    concat!(include_str!("../../templates/all_pairs.cu"), include_str!("../../templates/merge.cu"));

pub(crate) struct Dense;

/// The template's own placeholders.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
struct Holes {
    shape: Shape,
    skip_self: bool,
}

pub(crate) fn schedule(job: &Job) -> Schedule {
    let (workload, sizes) = (&job.compiled.workload, (job.targets as u64, job.sources as u64));
    match job.wish.get() {
        Some(shape) => Schedule::with_shape(shape, workload, sizes, job.limits()),
        None => Schedule::choose(workload, sizes, job.limits()),
    }
}

impl Skeleton for Dense {
    fn source(&self, job: &Job) -> Result<String> {
        source::write(
            job.compiled,
            (TEMPLATE, Call::members),
            &Holes { shape: schedule(job).shape, skip_self: job.skip_self },
        )
    }

    fn plan<'a>(
        &self,
        job: &'a Job,
        output: &'a mut Storage,
        on_trap: OnTrap<'a>,
    ) -> Result<Plan<'a>> {
        if !job.device().is_gpu() {
            let programs = memo(id(job.compiled), |_| cpu::Choices::new(&job.compiled.stages))?;
            return programs.plan(
                &job.inputs,
                [job.targets, job.sources],
                job.skip_self,
                output,
                on_trap,
            );
        }
        let schedule = schedule(job);
        let holes = Holes { shape: schedule.shape, skip_self: job.skip_self };
        let code = source::load(job, (TEMPLATE, Call::members), holes, launch::ENTRIES)?;
        launch::plan(
            job,
            (code, schedule),
            Places { count: job.targets as u64, grid: None },
            output,
            on_trap,
        )
    }
}
