//! The loop over a neighbour list that is kept. The stages still test each pair against the cutoff.

use serde::Serialize;

use super::cpu::reduce_blocks;
use super::gpu::{self, CommonParams, THREADS};
use crate::Result;
use crate::cuda::Memory;
use crate::cuda::template::text;
use crate::exec::{Bound, Executor, FirstUnit, Launch, Plan, Slicing, kernel_args};
use crate::loops::cpu::programs::{Lanes, Programs};
use crate::loops::cpu::worker::Worker;
use crate::loops::source::{self, Stage, Template};
use crate::loops::{Job, Skeleton};
use crate::memo::{id, memo};
use crate::pairwise::skeletons::csr::{loads_ahead, seconds};
use crate::reduce::RUN;
use crate::spatial::neighbours::NeighbourList;
use crate::storage::{Storage, host};

const LOOP: Template = Template {
    files: &[text!("cells/common.cu"), text!("cells/listed.cu")],
    call: Call::members,
    calls: &[Stage::Histogram, Stage::Merge],
};

/// So many threads read whole sectors of a list between them.
const SECTOR_LANES: usize = 8;

/// The fewest sources that it pays to give a thread.
const SHARE: usize = 8;

kernel_args! {
    struct Call<'a> {
        first_thread: FirstUnit,
        targets: usize,
        source_count: usize,
        /// The threads that hold the same target and share out its sources.
        lanes: usize,
        target_order: u64 as "const u32*",
        source_order: u64 as "const u32*",
        /// By index, where each target's part of `list` starts and ends.
        starts: u64 as "const u64*",
        ends: u64 as "const u64*",
        /// Places among the sorted `sources`.
        list: u64 as "const u32*",
        /// With `skip_self`, the place of each source, by index.
        places: &'a Memory as "u32*",
        sources: &'a Memory as "Source*",
        faults: &'a Memory as "u64*",
        inputs: Bound<'a>,
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Params {
    #[serde(flatten)]
    common: CommonParams,
    ahead: u32,
}

impl Params {
    fn of(job: &Job) -> Self {
        Self { common: CommonParams::of(job, RUN), ahead: loads_ahead(job) }
    }
}

impl Skeleton for NeighbourList {
    fn source(&self, job: &Job) -> Result<String> {
        source::write(job.compiled, LOOP, &Params::of(job))
    }

    fn plan<'a>(&'a self, job: &'a Job, output: &'a mut Storage) -> Result<Plan<'a>> {
        let run = if job.device().is_gpu() { on_gpu } else { on_cpu };
        job.explain(format_args!("a neighbour list of {} pairs", self.places.len()));
        Ok(Plan::host(job.device(), move |exec| run(self, job, output, exec)))
    }
}

fn on_gpu(list: &NeighbourList, job: &Job, output: &mut Storage, exec: Executor) -> Result<()> {
    let code = source::load(job, LOOP, Params::of(job), &["arrange", "listed"])?;
    let (device, workload, orders) = (job.device(), &job.compiled.workload, &list.orders);
    let useful = (list.places.len() / job.targets / SHARE).max(1);
    let lanes = gpu::lanes(job, useful).max(1 << useful.min(SECTOR_LANES).ilog2());
    // Filling it would hold up a call that can be queued.
    let faults = &if workload.traps { gpu::no_faults(job) } else { device.scratch(0) }?;
    let call = Call {
        first_thread: FirstUnit,
        targets: job.targets,
        source_count: job.sources,
        lanes,
        target_order: orders.targets.as_ref().unwrap_or(&orders.sources).pointer(),
        source_order: orders.sources.pointer(),
        starts: list.starts.pointer(),
        ends: list.ends.pointer(),
        list: list.places.pointer(),
        places: &device.scratch(job.sources * size_of::<u32>())?,
        sources: &device.scratch(job.sources * workload.source_bytes)?,
        faults,
        inputs: Bound::new(output, &job.inputs),
    };
    let launch =
        |entry, threads| Launch::threads(code.entry(entry), threads, THREADS as u32, &call);
    exec.launch(launch("arrange", job.sources))?;
    let (launch, pairs) = (launch("listed", job.targets * lanes), list.places.len() as u64);
    let seconds = (!workload.is_guess).then(|| seconds(pairs, job));
    let slicing = Slicing::of(launch.blocks(), seconds, gpu::fills_gpu(job));
    gpu::sweep(job, launch, slicing, faults, exec)
}

fn on_cpu(list: &NeighbourList, job: &Job, output: &mut Storage, exec: Executor) -> Result<()> {
    let programs = memo(id(job.compiled), |_| Programs::new(&job.compiled.stages, Lanes::Both))?;
    let [starts, ends] = [&list.starts, &list.ends].map(|array| array.host_column::<u64>(0));
    let [places, order] =
        [&list.places, &list.orders.sources].map(|array| array.host_column::<u32>(0));
    let table = Worker::for_call(programs, &job.inputs, false, &[], 0).first().tabulate(order)?;
    let mut own_places = host::zeroed::<u32>(if job.skip_self { order.len() } else { 0 })?;
    if job.skip_self {
        order.iter().zip(0..).for_each(|(&index, place)| own_places[index as usize] = place);
    }
    let list = |target: usize| {
        let own = own_places.get(target).copied().unwrap_or(u32::MAX);
        let places = places[starts[target] as usize..ends[target] as usize].iter();
        (target, places.map(move |&place| (place as usize, place != own)))
    };
    reduce_blocks(job, programs, output, exec, |worker, block| {
        worker.reduce_lanes(block.map(list).collect(), Some(&table))
    })
}
