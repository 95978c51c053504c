//! Builds cell lists on a GPU, and runs the loop over them.

use serde::Serialize;
use tera::context;

use super::locate::Locator;
use crate::Result;
use crate::cuda::template::text;
use crate::cuda::writer::{Struct, Writer};
use crate::cuda::{Memory, WARP, template};
use crate::exec::{Bound, Code, Executor, FirstUnit, Launch, Plan, Slicing, Source, kernel_args};
use crate::ir::Scalar;
use crate::loops::Job;
use crate::loops::source::{self, Stage, Template};
use crate::loops::stages::Trap;
use crate::memo::{id, memo};
use crate::primitives::sort;
use crate::reduce::RUN;
use crate::spatial::cells::{CellList, Grid};
use crate::storage::Storage;

const LOCATE: &str = template::text!("locate.cu");
const LOOP: Template = Template {
    files: &[text!("cells.cu")],
    call: Call::members,
    calls: &[Stage::PairCounts, Stage::Histogram, Stage::Merge],
};

const THREADS: usize = 128;

/// The sources that a thread tests at a time.
const TESTED: usize = 4;

/// The most near ones that it holds. Longer queues leave too little cache for the sources.
const LONGEST_QUEUE: usize = 32;

/// The bytes of the templates' `Window` and `Label`.
const WINDOW_BYTES: usize = 24;
const LABEL_BYTES: usize = 8;

kernel_args! {
    struct Sides<'a> {
        targets: usize,
        target_slots: &'a Memory as "u32*",
        source_slots: &'a Memory as "u32*",
        /// For each target.
        windows: &'a Memory as "Window*",
        /// For each source.
        rows: &'a Memory as "u32*",
        faults: &'a Memory as "u64*",
        grid: Grid,
        inputs: Bound<'a>,
    }

    struct Call<'a> {
        first_block: FirstUnit,
        targets: usize,
        /// The threads that hold the same target and share out its sources.
        lanes: usize,
        target_order: &'a Memory as "const u32*",
        /// By index.
        windows: &'a Memory as "const Window*",
        /// Sorted, as `labels` and `sources` are.
        source_slots: &'a Memory as "const u32*",
        source_order: &'a Memory as "const u32*",
        /// By index. With `skip_self`, each is then replaced by the source's sorted place.
        rows: &'a Memory as "u32*",
        /// Where each slot's sources start, and then where the last end.
        starts: u64 as "u32*",
        labels: u64 as "Label*",
        sources: u64 as "Source*",
        faults: &'a Memory as "u64*",
        grid: Grid,
        inputs: Bound<'a>,
    }
}

/// The placeholders of `cells.cu`.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct LoopParams {
    grid: &'static String,
    threads: usize,
    run: usize,
    queue: usize,
    tested: usize,
    source_bytes: usize,
    padding: Vec<usize>,
    skip_self: bool,
}

impl LoopParams {
    fn of(job: &Job) -> Result<Self> {
        let stage = &job.compiled.stages.source;
        let members = stage.results.iter().map(|&value| stage.scalar(value));
        let source_bytes = job.compiled.workload.source_bytes;
        // Eight blocks should fit an SM.
        let fitting = job.limits().shared_per_sm as usize / (8 * THREADS * size_of::<u32>());
        Ok(Self {
            grid: memo((), |()| Grid::source())?,
            threads: THREADS,
            // Most queues are far from full when one is, and a short run idles fewer of their lanes.
            run: RUN / 2,
            queue: (fitting / TESTED * TESTED).clamp(2 * TESTED, LONGEST_QUEUE),
            tested: TESTED,
            source_bytes,
            padding: Struct::padding(members, source_bytes),
            skip_self: job.skip_self,
        })
    }
}

/// One translation unit with all the kernels of a call, each file's in a namespace of its own.
pub(super) fn cuda_source(job: &Job) -> Result<String> {
    Ok(format!(
        "{}\nnamespace locating {{\n\n{}\n}}\n\nnamespace sorting {{\n\n{}\n}}\n",
        source::write(job.compiled, LOOP, &LoopParams::of(job)?)?,
        locate_source(&Locator::of_sides(job)?)?,
        sort::source(Scalar::U32)?,
    ))
}

fn locate_source(sides: &[Locator; 2]) -> Result<String> {
    let Locator { function, buffer_names, .. } = &sides[0];
    let (mut writer, inputs, arguments) =
        Writer::for_inputs(buffer_names, function, &function.parameters[1..], &["inputs", "index"]);
    let parameters = [vec!["index".to_owned()], arguments].concat();
    let [target, source] =
        sides.each_ref().map(|side| writer.body(&side.function, &parameters).returning());
    let (prelude, grid, sides) = (writer.prelude(), Grid::source()?, Sides::members());
    template::render(LOCATE, &context! { prelude, inputs, grid, sides, target, source })
}

/// Sorts the items, and then runs the loop.
pub(super) fn run(job: &Job, grid: Grid, output: &mut Storage, exec: Executor) -> Result<()> {
    let (device, inputs) = (job.device(), Bound::new(output, &job.inputs));
    let code = source::load(job, LOOP, LoopParams::of(job)?, &["arrange", "near"])?;
    let faults = &device.scratch_of(&[u64::MAX; 5])?;
    let cells = locate(job, grid, (faults, inputs), exec)?;

    let (targets, sources, slots, lanes) =
        (job.targets, job.sources, grid.slots as usize, lanes(job));
    job.explain(format_args!("cell lists of {slots} slots, {lanes} threads a target"));
    // How crowded the cells are is not known here, so the first slice only fills the GPU.
    let fills_gpu = (resident_threads(job) / THREADS) as u64;
    let mut plan = Plan::new(device, Slicing { first: fills_gpu, least: fills_gpu / 4 });
    let call = Call {
        first_block: FirstUnit,
        targets,
        lanes,
        target_order: cells.target_order(),
        windows: &cells.windows,
        source_slots: &cells.sources.keys,
        source_order: &cells.sources.order,
        rows: &cells.rows,
        starts: plan.scratch((slots + 1) * size_of::<u32>())?,
        labels: plan.scratch(sources * LABEL_BYTES)?,
        sources: plan.scratch(sources * job.compiled.workload.source_bytes)?,
        faults,
        grid,
        inputs,
    };
    let launch = |entry, threads: usize| {
        Launch::new(code.entry(entry), threads.div_ceil(THREADS) as u64, THREADS as u32, &call)
    };
    plan.launch(launch("arrange", sources.max(slots + 1)));
    plan.launch_in_slices(launch("near", targets * lanes));
    if job.compiled.workload.traps {
        plan.then(|exec| match read(faults, exec)? {
            [_, _, Some((target, source)), Some((_, site)), _] => {
                Err((job.on_trap)(Trap { target: target.into(), source: source.into(), site }))
            }
            _ => Ok(()),
        });
    }
    exec.run(plan)
}

fn locate(
    job: &Job,
    grid: Grid,
    (faults, inputs): (&Memory, Bound),
    exec: Executor,
) -> Result<CellList> {
    let (device, targets, sources) = (job.device(), job.targets, job.sources);
    let locators = memo(id(job.compiled), |_| Locator::of_sides(job))?;
    let entries = &["targets", "sources"];
    let code = Code::load(device, id(job.compiled), || {
        Ok(Source { name: "locate", entries, text: locate_source(locators)? })
    })?;
    let new_indices = |len: usize| device.scratch(len * size_of::<u32>());
    let (windows, rows) = (device.scratch(targets * WINDOW_BYTES)?, new_indices(sources)?);
    let (target_slots, source_slots) = (new_indices(targets)?, new_indices(sources)?);
    let sides = Sides {
        targets,
        target_slots: &target_slots,
        source_slots: &source_slots,
        windows: &windows,
        rows: &rows,
        faults,
        grid,
        inputs,
    };
    for (entry, len) in entries.iter().zip([targets, sources]) {
        exec.launch(Launch::threads(code.entry(entry), len, THREADS as u32, &sides))?;
    }
    let [of_targets, of_sources, _, _, unlike] = read(faults, exec)?;
    for (locator, fault) in locators.iter().zip([of_targets, of_sources]) {
        if let Some((index, fault)) = fault {
            return Err(locator.error(job, index as usize, fault));
        }
    }
    let target_slots = (targets != sources || unlike.is_some()).then_some((target_slots, targets));
    CellList::new((device, &grid), target_slots, source_slots, [windows, rows], exec)
}

fn resident_threads(job: &Job) -> usize {
    job.limits().sm_count as usize * job.limits().threads_per_sm as usize
}

/// How many threads share out the sources of one target: enough for few targets to fill the GPU,
/// and for a block's pairs to fit the 32 bits that it counts a histogram's bin in.
fn lanes(job: &Job) -> usize {
    let filling = (resident_threads(job) / 2 / job.targets).min(job.sources / WARP);
    let counting = match job.compiled.stages.reduction.is_histogram {
        true => ((THREADS as u64 * job.sources as u64) >> 32) as usize + 1,
        false => 1,
    };
    filling.max(counting).next_power_of_two().min(WARP)
}

/// The faults are five words that kernels lower, each an item in its upper half and a number in its lower: a
/// target and its fault, a source and its fault, a target and the source that it trapped with, that
/// target and the trap's site, and zeros if some source's slot is not that of the same target.
fn read(faults: &Memory, exec: Executor) -> Result<[Option<(u32, u32)>; 5]> {
    let words = exec.read::<u64>(faults, 5)?;
    Ok(std::array::from_fn(|k| {
        (words[k] != u64::MAX).then_some(((words[k] >> 32) as u32, words[k] as u32))
    }))
}
