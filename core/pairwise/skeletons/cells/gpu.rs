//! Builds cell lists on a GPU, and runs the loop over them, or lists what they hold.

use serde::Serialize;
use tera::context;

use super::locate::Locator;
use super::{Lister, Naming};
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
use crate::spatial::neighbours::Orders;
use crate::storage::Storage;

const LOCATE: &str = template::text!("cells/locate.cu");
const LOOP: Template = Template {
    files: &[text!("cells/types.cu"), text!("cells/common.cu"), text!("cells/near.cu")],
    call: Call::members,
    calls: &[Stage::PairCounts, Stage::Histogram, Stage::Merge],
};

pub(super) const THREADS: usize = 128;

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
        first_thread: FirstUnit,
        targets: usize,
        /// The threads that hold the same target and share out its sources.
        lanes: usize,
        target_order: &'a Memory as "const u32*",
        /// By index.
        windows: &'a Memory as "const Window*",
        /// Sorted, as `labels` and `sources` are.
        source_slots: &'a Memory as "const u32*",
        source_order: &'a Memory as "const u32*",
        /// By index, each source's row. With `skip_self`, that is then replaced by its sorted place.
        places: &'a Memory as "u32*",
        /// Where each slot's sources start, and then where the last end.
        starts: &'a Memory as "u32*",
        labels: &'a Memory as "Label*",
        sources: &'a Memory as "Source*",
        /// For a listing. It counts the sources if there are no `names` to write.
        cursors: u64 as "u64*",
        names: u64 as "u32*",
        names_places: bool,
        faults: &'a Memory as "u64*",
        grid: Grid,
        inputs: Bound<'a>,
    }
}

/// The placeholders of `common.cu`.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub(super) struct CommonParams {
    threads: usize,
    run: usize,
    source_bytes: usize,
    padding: Vec<usize>,
    skip_self: bool,
}

impl CommonParams {
    pub(super) fn of(job: &Job, run: usize) -> Self {
        let stage = &job.compiled.stages.source;
        let members = stage.results.iter().map(|&value| stage.scalar(value));
        let source_bytes = job.compiled.workload.source_bytes;
        let padding = Struct::padding(members, source_bytes);
        Self { threads: THREADS, run, source_bytes, padding, skip_self: job.skip_self }
    }
}

/// Those of all the loop's files.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct LoopParams {
    #[serde(flatten)]
    common: CommonParams,
    grid: &'static String,
    queue: usize,
    tested: usize,
    is_listing: bool,
}

impl LoopParams {
    fn of(job: &Job, is_listing: bool) -> Result<Self> {
        // Eight blocks should fit an SM.
        let fitting = job.limits().shared_per_sm as usize / (8 * THREADS * size_of::<u32>());
        Ok(Self {
            // Most queues are far from full when one is, and a short run idles fewer of their lanes.
            common: CommonParams::of(job, RUN / 2),
            grid: memo((), |()| Grid::source())?,
            queue: (fitting / TESTED * TESTED).clamp(2 * TESTED, LONGEST_QUEUE),
            tested: TESTED,
            is_listing,
        })
    }
}

/// One translation unit with all the kernels of a call, each file's in a namespace of its own.
pub(super) fn cuda_source(job: &Job) -> Result<String> {
    Ok(format!(
        "{}\nnamespace locating {{\n\n{}\n}}\n\nnamespace sorting {{\n\n{}\n}}\n",
        source::write(job.compiled, LOOP, &LoopParams::of(job, false)?)?,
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
    Cells::new(job, grid, None, exec)?.sweep(output, [0; 2], exec)
}

/// The items of a job, sorted and laid out.
pub(super) struct Cells<'a> {
    job: &'a Job<'a>,
    grid: Grid,
    /// `None` unless it lists.
    naming: Option<Naming>,
    code: &'static Code,
    sorted: CellList,
    faults: Memory,
    /// The `starts`, `labels` and `sources` of a [`Call`].
    arranged: [Memory; 3],
}

impl<'a> Cells<'a> {
    pub(super) fn new(
        job: &'a Job,
        grid: Grid,
        naming: Option<Naming>,
        exec: Executor,
    ) -> Result<Self> {
        let (device, sources, starts) = (job.device(), job.sources, grid.slots as usize + 1);
        let code =
            source::load(job, LOOP, LoopParams::of(job, naming.is_some())?, &["arrange", "near"])?;
        let (faults, no_output) = (no_faults(job)?, Storage::empty());
        let sorted = locate(job, grid, (&faults, Bound::new(&no_output, &job.inputs)), exec)?;
        let arranged = [
            device.scratch(starts * size_of::<u32>())?,
            device.scratch(sources * LABEL_BYTES)?,
            device.scratch(sources * job.compiled.workload.source_bytes)?,
        ];
        let cells = Self { job, grid, naming, code, sorted, faults, arranged };
        let call = cells.call(&no_output, [0; 2]);
        exec.launch(Launch::threads(
            code.entry("arrange"),
            sources.max(starts),
            THREADS as u32,
            &call,
        ))?;
        Ok(cells)
    }

    fn call<'b>(&'b self, output: &'b Storage, [cursors, names]: [u64; 2]) -> Call<'b> {
        let Self { job, sorted, arranged: [starts, labels, sources], .. } = self;
        Call {
            first_thread: FirstUnit,
            targets: job.targets,
            lanes: if self.naming.is_some() { 1 } else { lanes(job, job.sources / WARP) },
            target_order: sorted.target_order(),
            windows: &sorted.windows,
            source_slots: &sorted.sources.keys,
            source_order: &sorted.sources.order,
            places: &sorted.rows,
            starts,
            labels,
            sources,
            cursors,
            names,
            names_places: self.naming == Some(Naming::Place),
            faults: &self.faults,
            grid: self.grid,
            inputs: Bound::new(output, &job.inputs),
        }
    }

    /// Takes each target through its window. A `listing` is the address of its cursors, and of its names.
    fn sweep(&self, output: &Storage, listing: [u64; 2], exec: Executor) -> Result<()> {
        let (job, call) = (self.job, self.call(output, listing));
        let (slots, lanes) = (self.grid.slots, call.lanes);
        job.explain(format_args!("cell lists of {slots} slots, {lanes} threads a target"));
        let launch =
            Launch::threads(self.code.entry("near"), job.targets * lanes, THREADS as u32, &call);
        // How crowded the cells are is not known here, so the first slice only fills the GPU.
        let fills_gpu = fills_gpu(job);
        sweep(job, launch, Slicing { first: fills_gpu, least: fills_gpu / 4 }, &self.faults, exec)
    }
}

impl Lister for Cells<'_> {
    fn count(&mut self, cursors: &mut Storage, exec: Executor) -> Result<()> {
        self.sweep(&Storage::empty(), [cursors.pointer(), 0], exec)
    }

    fn fill(&mut self, cursors: &mut Storage, names: &mut Storage, exec: Executor) -> Result<()> {
        self.sweep(&Storage::empty(), [cursors.pointer(), names.pointer()], exec)
    }

    fn into_orders(self: Box<Self>) -> Result<Orders> {
        let Self { job, sorted, .. } = *self;
        let array = |order, len| {
            Storage::interleaved(job.device(), &[len], 1, size_of::<u32>(), |_| Ok(order))
        };
        Ok(Orders {
            targets: sorted.target_order.map(|order| array(order, job.targets)).transpose()?,
            sources: array(sorted.sources.order, job.sources)?,
        })
    }
}

/// Runs a `launch` over the targets, which lowers `faults` if a pair traps.
pub(super) fn sweep(
    job: &Job,
    launch: Launch,
    slicing: Slicing,
    faults: &Memory,
    exec: Executor,
) -> Result<()> {
    let mut plan = Plan::new(job.device(), slicing);
    plan.launch_in_slices(launch);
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

/// So many blocks do.
pub(super) fn fills_gpu(job: &Job) -> u64 {
    u64::from(job.limits().sm_count) * u64::from(job.limits().threads_per_sm) / THREADS as u64
}

/// How many threads share out the sources of one target: enough for few targets to fill the GPU, as far as
/// that is `useful`, and for a block's pairs to fit the 32 bits that it counts a histogram's bin in.
pub(super) fn lanes(job: &Job, useful: usize) -> usize {
    let filling = (fills_gpu(job) as usize * THREADS / 2 / job.targets).min(useful);
    let counting = match job.compiled.stages.reduction.is_histogram {
        true => ((THREADS as u64 * job.sources as u64) >> 32) as usize + 1,
        false => 1,
    };
    filling.max(counting).next_power_of_two().min(WARP)
}

pub(super) fn no_faults(job: &Job) -> Result<Memory> {
    job.device().scratch_of(&[u64::MAX; 5])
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
