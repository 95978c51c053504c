//! Builds cell lists on a GPU, and launches the loop over them.

use std::sync::Arc;

use serde::Serialize;

use super::grid::Grid;
use super::locate::Locator;
use crate::Result;
use crate::cuda::WARP;
use crate::cuda::writer::{Struct, Writer};
use crate::cuda::{Gpu, Launch, Memory, Module, template};
use crate::pace::Pacer;
use crate::pairwise::job::Job;
use crate::pairwise::sort::{self, sort};
use crate::pairwise::source::{self, Stage, Template};
use crate::pairwise::stages::Trap;
use crate::reduce::RUN;
use crate::storage::Storage;

const GRID: &str = include_str!("../../../templates/grid.cu");
const LOCATE: &str = include_str!("../../../templates/locate.cu");
const LOOP: Template = Template {
    files: &[template::text!("cells.cu")],
    calls: &[Stage::PairCounts, Stage::Histogram, Stage::Merge],
};

/// The kernels of `locate.cu`, one for each side.
const LOCATE_ENTRIES: [&str; 2] = ["locate_targets", "locate_sources"];

/// The kernels of `cells.cu`, and their numbers.
const LOOP_ENTRIES: [&str; 2] = ["arrange", "near"];
const ARRANGE: usize = 0;
const NEAR: usize = 1;

const THREADS: usize = 128;

/// The sources that a thread tests at a time.
const SIEVED: usize = 4;

/// The most near ones that it holds. Longer queues leave too little cache for the sources.
const LONGEST_QUEUE: usize = 32;

/// The bytes of the templates' `Window` and `Label`.
const WINDOW_BYTES: usize = 24;
const LABEL_BYTES: usize = 8;

/// How the positions of both sides are found, and the kernels that do it.
pub(super) struct Locators {
    sides: [Locator; 2],
    module: Arc<Module>,
}

/// The placeholders of `locate.cu`.
#[derive(Serialize)]
struct LocateHoles {
    prelude: String,
    inputs: Vec<String>,
    grid: &'static str,
    target: String,
    source: String,
}

/// The placeholders of `cells.cu`.
#[derive(Serialize)]
struct LoopHoles {
    grid: &'static str,
    threads: usize,
    run: usize,
    queue: usize,
    sieved: usize,
    source_bytes: usize,
    padding: Vec<usize>,
    skip_self: bool,
}

impl LoopHoles {
    fn of(job: &Job) -> Self {
        let stage = &job.compiled.stages.source;
        let members = stage.results.iter().map(|&value| stage.scalar(value));
        let source_bytes = Struct::size(members.clone(), job.compiled.workload.source_alignment);
        let padding = Struct::padding(members, source_bytes);
        // Eight blocks should fit a processor.
        let fitting = job.limits().shared_per_processor as usize / (8 * THREADS * size_of::<u32>());
        Self {
            grid: GRID,
            threads: THREADS,
            // Most queues are far from full when one is, and a short run idles fewer of their lanes.
            run: RUN / 2,
            queue: (fitting / SIEVED * SIEVED).clamp(2 * SIEVED, LONGEST_QUEUE),
            sieved: SIEVED,
            source_bytes,
            padding,
            skip_self: job.skip_self,
        }
    }
}

/// One translation unit with all the kernels of a call, each file's in a namespace of its own.
pub(crate) fn cuda_source(job: &Job) -> Result<String> {
    Ok(format!(
        "{}\nnamespace locating {{\n\n{}\n}}\n\nnamespace sorting {{\n\n{}\n}}\n",
        source::write(&job.compiled, LOOP, &LoopHoles::of(job))?,
        locate_source(&Locator::of_sides(job)?)?,
        sort::SOURCE,
    ))
}

fn locate_source(sides: &[Locator; 2]) -> Result<String> {
    let Locator { function, buffer_names, .. } = &sides[0];
    let (mut writer, inputs, arguments) =
        Writer::for_inputs(buffer_names, function, &function.parameters[1..], &["inputs", "index"]);
    let parameters = [vec!["index".to_owned()], arguments].concat();
    let [target, source] =
        sides.each_ref().map(|side| writer.body(&side.function, &parameters).returning());
    let holes = LocateHoles { prelude: writer.prelude(), inputs, grid: GRID, target, source };
    template::render(LOCATE, &holes)
}

/// Fills `output`, or gives the lowest pair that trapped.
pub(super) fn run(
    gpu: &Arc<Gpu>,
    mut job: Job,
    grid: &Grid,
    output: &Storage,
) -> Result<Option<Trap>> {
    let (compiled, holes) = (job.compiled.clone(), LoopHoles::of(&job));
    let locators = compiled.near.locators.get(gpu.id(), |_| {
        let sides = Locator::of_sides(&job)?;
        let module = gpu.load("locate", &locate_source(&sides)?, &LOCATE_ENTRIES)?;
        Ok(Arc::new(Locators { sides, module }))
    })?;
    let module = compiled.near.loops.get((gpu.id(), job.skip_self), |_| {
        source::load(gpu, &compiled, LOOP, &holes, &LOOP_ENTRIES)
    })?;
    let (targets, sources, slots) = (job.targets, job.sources, grid.slots as usize);
    let numbers = |len: usize| gpu.allocate(len * size_of::<u32>());
    let shared: Vec<_> = grid.words().chain(output.words()).chain(job.inputs.words()).collect();
    let faults = Faults::new(gpu)?;

    let (windows, rows) = (gpu.allocate(targets * WINDOW_BYTES)?, numbers(sources)?);
    let (target_slots, source_slots) = (numbers(targets)?, numbers(sources)?);
    let mut words = vec![targets as u64];
    words.extend([&target_slots, &source_slots, &windows, &rows, &faults.0].map(Memory::address));
    words.extend(&shared);
    for (side, len) in [targets, sources].into_iter().enumerate() {
        gpu.launch(&locators.module, side, threads(len), &words)?;
    }
    let [of_targets, of_sources, _, _, unlike] = faults.read()?;
    for (locator, fault) in locators.sides.iter().zip([of_targets, of_sources]) {
        if let Some((index, fault)) = fault {
            return Err(locator.error(&job, index as usize, fault));
        }
    }

    // Targets are sorted too, so that the threads of a warp read the same sources. Where both sides
    // have the same slots, one sort serves.
    let own_order = match targets == sources && unlike.is_none() {
        true => None,
        false => Some(sort(gpu, target_slots, targets, grid.slots)?.order),
    };
    let sorted = sort(gpu, source_slots, sources, grid.slots)?;
    let target_order = own_order.as_ref().unwrap_or(&sorted.order);

    let (starts, labels) = (numbers(slots + 1)?, gpu.allocate(sources * LABEL_BYTES)?);
    let staged = gpu.allocate(sources * holes.source_bytes)?;
    let lanes = lanes(&job);
    job.explain(format_args!("cell lists of {slots} slots, {lanes} threads a target"));
    let arrays = [target_order, &windows, &sorted.keys, &sorted.order, &rows, &starts, &labels];
    let mut words = vec![0, targets as u64, lanes as u64];
    words.extend(arrays.into_iter().chain([&staged, &faults.0]).map(Memory::address));
    words.extend(shared);
    gpu.launch(&module, ARRANGE, threads(sources.max(slots + 1)), &words)?;

    // How crowded the cells are is not known here, so the first slice only fills the card.
    let blocks = (targets * lanes).div_ceil(THREADS) as u64;
    let fills_card = (resident_threads(&job) / THREADS) as u64;
    let mut pacer = Pacer::new(blocks, fills_card, fills_card / 4, job.progress.take());
    pacer.run(blocks, |blocks| {
        words[0] = blocks.start;
        gpu.launch(&module, NEAR, threads((blocks.end - blocks.start) as usize * THREADS), &words)?;
        gpu.synchronize()
    })?;
    if !compiled.stages.traps.is_empty()
        && let [_, _, Some((target, source)), Some((_, site)), _] = faults.read()?
    {
        return Ok(Some(Trap { target: target.into(), source: source.into(), site }));
    }
    pacer.finish().map(|()| None)
}

fn threads(count: usize) -> Launch {
    Launch { blocks: count.div_ceil(THREADS) as u32, threads: THREADS as u32, shared_bytes: 0 }
}

fn resident_threads(job: &Job) -> usize {
    job.limits().processors as usize * job.limits().threads_per_processor as usize
}

/// How many threads share out the sources of one target: enough for few targets to fill the card,
/// and for a block's pairs to fit the 32 bits that it counts a histogram's bin in.
fn lanes(job: &Job) -> usize {
    let filling = (resident_threads(job) / 2 / job.targets).min(job.sources / WARP);
    let counting = match job.compiled.stages.reduction.is_histogram {
        true => ((THREADS as u64 * job.sources as u64) >> 32) as usize + 1,
        false => 1,
    };
    filling.max(counting).next_power_of_two().min(WARP)
}

/// Five words that kernels lower, each an item in its upper half and a number in its lower: a
/// target and its fault, a source and its fault, a target and the source that it trapped with, that
/// target and the trap's site, and zeros if some source's slot is not that of the same target.
struct Faults(Memory);

impl Faults {
    fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let none = [u8::MAX; 5 * size_of::<u64>()];
        let memory = gpu.allocate(none.len())?;
        gpu.write(&memory, 0, &none).map(|()| Self(memory))
    }

    fn read(&self) -> Result<[Option<(u32, u32)>; 5]> {
        let mut words = [0_u64; 5];
        self.0.gpu().read(&self.0, 0, bytemuck::cast_slice_mut(&mut words))?;
        Ok(words.map(|word| (word != u64::MAX).then_some(((word >> 32) as u32, word as u32))))
    }
}
