//! The loop over all pairs, on either back end.

use std::sync::OnceLock;

use serde::Serialize;

use super::compiled::Compiled;
use super::cpu::{self, Programs};
use super::job::Job;
use super::schedule::Schedule;
use super::source::{Stage, Template};
use super::stages::Trap;
use super::tally::Counts;
use super::workload::Shape;
use super::{gpu, source};
use crate::Result;
use crate::cuda::Module;
use crate::cuda::template::text;
use crate::device::Backend;
use crate::memo::Memo;
use crate::storage::Storage;

/// What this module compiles for one kernel.
#[derive(Default)]
pub(super) struct Cache {
    programs: OnceLock<Result<Programs>>,
    /// By the GPU's id.
    modules: Memo<(u64, Holes), Module>,
}

/// The template's own placeholders.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
struct Holes {
    shape: Shape,
    skip_self: bool,
}

/// The loop, with the way to add a run that suits the kernel and its shape.
fn template(compiled: &Compiled, shape: Shape) -> Template {
    use Stage::*;
    const LOOP: &str = text!("all_pairs.cu");
    const MERGE: &str = text!("merge.cu");
    match compiled.stages.usual {
        _ if shape.sources > 1 => Template {
            files: &[LOOP, text!("all_pairs/patch.cu"), MERGE],
            calls: &[Fast, AllOfBlock, Histogram, Merge, AddPatch],
        },
        Some(_) => Template {
            files: &[LOOP, text!("all_pairs/usual.cu"), MERGE],
            calls: &[Fast, AllOfBlock, Histogram, Merge, TryPair],
        },
        None => Template {
            files: &[LOOP, text!("all_pairs/plain.cu"), MERGE],
            calls: &[Fast, AllOfBlock, Histogram, Merge],
        },
    }
}

pub(crate) fn schedule(job: &Job) -> Schedule {
    let (workload, sizes) = (&job.compiled.workload, (job.targets as u64, job.sources as u64));
    match job.wish {
        Some(shape) => Schedule::with_shape(shape, workload, sizes, job.limits()),
        None => Schedule::choose(workload, sizes, job.limits()),
    }
}

pub(super) fn cuda_source(job: &Job) -> Result<String> {
    let holes = Holes { shape: schedule(job).shape, skip_self: job.skip_self };
    source::write(&job.compiled, template(&job.compiled, holes.shape), &holes)
}

pub(super) fn run(job: Job, output: &mut Storage) -> Result<Option<Trap>> {
    let Compiled { all_pairs: cache, stages, .. } = &*job.compiled;
    let Backend::Cuda(gpu) = job.inputs.device().backend().clone() else {
        let programs =
            cache.programs.get_or_init(|| Programs::new(stages)).as_ref().map_err(Clone::clone)?;
        let counts = Counts::new(if stages.reduction.is_histogram { output.len() } else { 0 })?;
        let on_cpu = cpu::Job {
            targets: job.targets,
            sources: job.sources,
            skip_self: job.skip_self,
            counts: &counts,
            arguments: &job.inputs.scalars,
            buffers: &job.inputs.planes(),
            output_plane_stride: output.plane_stride(),
            output: output.host_mut().unwrap_or_default(),
        };
        let trap = programs.run(on_cpu, job.progress)?;
        counts.write(output.host_mut().unwrap_or_default());
        return Ok(trap);
    };
    let schedule = schedule(&job);
    let key = (gpu.id(), Holes { shape: schedule.shape, skip_self: job.skip_self });
    let module = cache.modules.get(key, |(_, holes)| {
        source::load(
            &gpu,
            &job.compiled,
            template(&job.compiled, holes.shape),
            holes,
            &gpu::ENTRIES,
        )
    })?;
    let places = gpu::Places { count: job.targets as u64, are_in_order: true, words: &[] };
    gpu::run(&gpu, &module, &schedule, &places, job, output)
}
