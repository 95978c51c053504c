//! Deals a tree's lists out to warps, and sums them by `templates/ranges.cu`.

use bytemuck::{Pod, Zeroable};
use serde::Serialize;

use super::kernels::{self, Entry, LIST, THREADS};
use super::walk::List;
use super::{Card, address};
use crate::Result;
use crate::cuda::WARP;
use crate::cuda::template::text;
use crate::cuda::{Launch, Module, TrapWord};
use crate::element::Flat;
use crate::memo::Memo;
use crate::pace::Pacer;
use crate::pairwise::job::Job;
use crate::pairwise::source::{Stage, Template};
use crate::pairwise::tree::engine::{Skipping, Space, Sums};
use crate::pairwise::workload::Shape;
use crate::pairwise::{sort, source};
use crate::storage::{Storage, host};

const TEMPLATE: Template = Template { files: &[text!("ranges.cu")], calls: &[Stage::Fast] };

/// A long list is cut into groups, so that the work makes at least about this many units.
const UNITS: u64 = 1 << 15;

/// The least and the most sources in a group. The second keeps a launch short.
const GROUP_LENS: (u64, u64) = (1 << 10, 1 << 20);

/// The most memory that partial sums may take.
const PARTIAL_BYTES: usize = 32 << 20;

/// The modules of one kernel, by the GPU's id and whether pairs of equal index are left out.
pub(in crate::pairwise::tree) type Cache = Memo<(u64, bool), Module>;

/// The template's own placeholders.
#[derive(Serialize)]
struct Holes {
    list: &'static str,
    shape: Shape,
    skip_self: bool,
}

impl Holes {
    fn of(job: &Job, skip_self: bool) -> Self {
        Self { list: LIST, shape: job.compiled.workload.ranges_shape(), skip_self }
    }
}

/// That of `templates/tree/list.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Task {
    list: List,
    first_unit: u64,
    groups: u32,
    first_partial: u32,
}

/// How the lists are cut. It follows from their sizes alone, and fixes the order of every sum.
struct Plan {
    tasks: Vec<Task>,
    group_len: u64,
    units: u64,
    /// The points, and then the partial sums.
    rows: usize,
}

impl Plan {
    fn new(lists: &[List], shape: Shape, points: usize, row_bytes: usize) -> Result<Self> {
        let chunk = u64::from(shape.threads * shape.targets);
        let chunks = |list: &List| u64::from(list.targets).div_ceil(chunk);
        let groups = |list: &List, group_len| u64::from(list.sources).div_ceil(group_len).max(1);
        let partials = |list: &List, group_len| match groups(list, group_len) {
            1 => 0,
            groups => groups as usize * list.targets as usize,
        };
        let work: u64 = lists.iter().map(|list| chunks(list) * u64::from(list.sources)).sum();
        let mut group_len = (work / UNITS).clamp(GROUP_LENS.0, GROUP_LENS.1).next_power_of_two();
        while lists.iter().map(|list| partials(list, group_len)).sum::<usize>()
            > PARTIAL_BYTES / row_bytes
        {
            group_len *= 2;
        }
        let mut plan =
            Self { tasks: host::with_capacity(lists.len())?, group_len, units: 0, rows: points };
        for &list in lists {
            let (groups, first_partial) = (groups(&list, group_len) as u32, plan.rows as u32);
            plan.tasks.push(Task { list, first_unit: plan.units, groups, first_partial });
            plan.units += chunks(&list) * u64::from(groups);
            plan.rows += partials(&list, group_len);
        }
        Ok(plan)
    }
}

/// One translation unit with the kernels that do a tree's work, each file's in its own namespace.
pub(in crate::pairwise::tree) fn cuda_source(
    job: &Job,
    space: Space,
    skip_self: bool,
) -> Result<String> {
    Ok(format!(
        "{}\nnamespace trees {{\n\n{}\n}}\n\nnamespace sorting {{\n\n{}\n}}\n",
        source::write(&job.compiled, TEMPLATE, &Holes::of(job, skip_self))?,
        kernels::source(space)?,
        sort::SOURCE,
    ))
}

pub(super) fn sum(
    card: &Card,
    mut job: Job,
    lists: &[List],
    skipping: Option<Skipping>,
) -> Result<Sums> {
    let (gpu, compiled) = (&card.gpu, job.compiled.clone());
    let holes = Holes::of(&job, skipping.is_some());
    let module = compiled.tree.gpu.get((gpu.id(), holes.skip_self), |_| {
        source::load(gpu, &compiled, TEMPLATE, &holes, &["ranges"])
    })?;
    let plan = Plan::new(lists, holes.shape, job.targets, compiled.output_bytes)?;
    let tasks = card.upload(&plan.tasks)?;
    let channels = Storage::allocate(&card.device, &[plan.rows], compiled.output_bytes)?;
    let unskipped = |skipping: Skipping| {
        Storage::filled(&card.device, skipping.target_order.shape(), &bool::__layout(), &[0])
    };
    let is_skipped = skipping.map(unskipped).transpose()?;
    let trap = TrapWord::new(gpu, compiled.workload.traps)?;

    let mut words = vec![0, tasks.address(), plan.tasks.len() as u64, plan.group_len];
    words.extend(skipping.map_or([0; 3], |Skipping { target_order, source_places }| {
        [target_order.len() as u64, address(target_order), address(source_places)]
    }));
    words.extend([is_skipped.as_ref().map_or(0, address), trap.address()]);
    words.extend(channels.words().into_iter().chain(job.inputs.words()));
    // The first units are the longest, so a first slice that just fills the card is the safe one.
    let fills_card = 32 * u64::from(gpu.limits().processors);
    let first_slice = if compiled.workload.is_guess { 0 } else { 4 * fills_card };
    let mut pacer = Pacer::new(plan.units, first_slice, fills_card, job.progress.take());
    pacer.run(plan.units, |units| {
        words[0] = units.start;
        let blocks = (units.end - units.start) as u32;
        gpu.launch(&module, 0, Launch { blocks, threads: WARP as u32, shared_bytes: 0 }, &words)?;
        gpu.synchronize()
    })?;

    let split: Vec<_> = plan.tasks.into_iter().filter(|task| task.groups > 1).collect();
    let (tasks, count) = (card.upload(&split)?, compiled.output_bytes / card.space.real.bytes());
    let words = [&[tasks.address()][..], &card.planes(&channels, 0), &[count as u64]].concat();
    card.kernels.blocks(Entry::Join, split.len(), THREADS, &words)?;
    let trap = trap.read()?.map(|(point, site)| (point as usize, site));
    pacer.finish().map(|()| Sums { channels, is_skipped, trap })
}
