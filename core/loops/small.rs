//! A reduction of a whole array that is too small to be worth two launches on a GPU.

use serde::Serialize;

use super::source::{self, Stage, Template};
use super::{Job, Skeleton};
use crate::Result;
use crate::cuda::parts::{Access, Part, THREADS};
use crate::cuda::template::text;
use crate::exec::{Bound, Launch, Plan, is_small, kernel_args, reads_of};
use crate::loops::stages::Trap;
use crate::memo::id;
use crate::storage::Storage;

/// A larger state takes too long to go from lane to lane.
const MOST_STATE_BYTES: usize = 64;

const REDUCE: &str = text!("small/reduce.cu");

kernel_args! {
    struct Call<'a> {
        len: u64,
        /// A state for each block.
        partials: u64 as "void*",
        trap: u64 as "u64*",
        inputs: Bound<'a>,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
struct Params {
    threads: u32,
}

const PARAMS: Params = Params { threads: THREADS };
const PART: Template =
    Template { files: &[REDUCE], call: Call::members, calls: &[Stage::Merge, Stage::Arrive] };
const WHOLE: Template = Template { files: &[REDUCE, text!("small/kernel.cu")], ..PART };

/// The job has one target.
pub(crate) struct Small;

impl Small {
    pub(crate) fn suits(job: &Job) -> bool {
        let workload = &job.compiled.workload;
        job.compiled.signature.is_for_cuda
            && is_small(job.sources, job.limits())
            && workload.state_bytes <= MOST_STATE_BYTES
            && !(workload.is_guess || workload.has_slow_source)
            && !job.compiled.stages.reduction.is_histogram
    }
}

impl Skeleton for Small {
    fn source(&self, job: &Job) -> Result<String> {
        source::write(job.compiled, WHOLE, &PARAMS)
    }

    fn plan<'a>(&self, job: &'a Job, output: &'a mut Storage) -> Result<Plan<'a>> {
        let (compiled, len) = (job.compiled, job.sources);
        let entry = source::load(job, WHOLE, PARAMS, &["reduce"])?.entry("reduce").bounded_if(true);
        job.explain(format_args!("in one launch, with a thread for each source"));
        let mut plan = Plan::nothing(job.device());
        let bytes = len.div_ceil(THREADS as usize) * compiled.workload.state_bytes;
        let (partials, trap) = (plan.scratch(bytes)?, plan.trap_word(compiled.workload.traps)?);
        let inputs = Bound::new(output, &job.inputs);
        let part = || {
            let stages = &compiled.stages;
            // Only the sources' stage takes the thread's own index, which is its last parameter.
            let own = stages.source.parameters.last().copied();
            let each = stages.functions().flat_map(|stage| {
                reads_of(stage, own.filter(|_| std::ptr::eq(stage, &stages.source)), inputs)
            });
            let addresses = partials..partials + bytes as u64;
            Part {
                name: job.name(),
                key: id(compiled),
                source: Box::new(move || source::write(compiled, PART, &PARAMS)),
                is_reduction: true,
                len,
                accesses: each
                    .chain([Access { addresses, own_item_of: None, writes: true }])
                    .collect(),
            }
        };
        let call = Call { len: len as u64, partials, trap, inputs };
        plan.launch(Launch::threads(entry, len, THREADS, &call).joinable(job.device(), part));
        plan.check_trap(|source, site| (job.on_trap)(Trap { target: 0, source, site }));
        Ok(plan)
    }
}
