//! Deals a tree's lists out to warps, and sums them by `templates/ranges.cu`.

use bytemuck::{Pod, Zeroable};
use serde::Serialize;

use super::{Skipping, Sums};
use crate::Result;
use crate::cuda::WARP;
use crate::cuda::template::text;
use crate::element::Flat;
use crate::exec::{Bound, Executor, FirstUnit, Launch, Plan, Slicing, kernel_args};
use crate::ir::Scalar;
use crate::loops::Job;
use crate::loops::source::{self, Stage, Template};
use crate::loops::stages::Trap;
use crate::loops::workload::Shape;
use crate::primitives::sort;
use crate::spatial::tree::Space;
use crate::spatial::tree::gpu::{self as tree, Join, LIST, List, Lists, THREADS};
use crate::storage::{Storage, host};

const TEMPLATE: Template =
    Template { files: &[text!("ranges.cu")], call: Call::members, calls: &[Stage::Fast] };

/// A long list is cut into groups, so that the work makes at least about this many units.
const UNITS: u64 = 1 << 15;

/// The least and the most sources in a group. The second keeps a launch short.
const GROUP_LENS: (u64, u64) = (1 << 10, 1 << 20);

/// The most memory that partial sums may take.
const PARTIAL_BYTES: usize = 32 << 20;

kernel_args! {
    struct Call<'a> {
        first_unit: FirstUnit,
        tasks: u64 as "const Task*",
        task_count: usize,
        group_len: u64,
        /// With `skip_self`. The targets after so many are proxies.
        items: usize,
        target_order: u64 as "const u32*",
        source_places: u64 as "const u32*",
        /// By index.
        is_skipped: u64 as "bool*",
        trap: u64 as "u64*",
        inputs: Bound<'a>,
    }
}

/// The template's own placeholders.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
struct Params {
    list: &'static str,
    shape: Shape,
    skip_self: bool,
}

impl Params {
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
struct Deal {
    tasks: Vec<Task>,
    group_len: u64,
    units: u64,
    /// The points, and then the partial sums.
    rows: usize,
}

impl Deal {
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
        let rows = |group_len| lists.iter().map(|list| partials(list, group_len)).sum::<usize>();
        while rows(group_len) > PARTIAL_BYTES / row_bytes {
            group_len *= 2;
        }
        let mut deal =
            Self { tasks: host::with_capacity(lists.len())?, group_len, units: 0, rows: points };
        for &list in lists {
            let (groups, first_partial) = (groups(&list, group_len) as u32, deal.rows as u32);
            deal.tasks.push(Task { list, first_unit: deal.units, groups, first_partial });
            deal.units += chunks(&list) * u64::from(groups);
            deal.rows += partials(&list, group_len);
        }
        Ok(deal)
    }
}

/// One translation unit with the kernels that do a tree's work, each file's in its own namespace.
pub(crate) fn cuda_source(job: &Job, space: Space, skip_self: bool) -> Result<String> {
    Ok(format!(
        "{}\nnamespace trees {{\n\n{}\n}}\n\nnamespace sorting {{\n\n{}\n}}\n",
        source::write(job.compiled, TEMPLATE, &Params::of(job, skip_self))?,
        tree::source(space)?,
        sort::source(Scalar::U32)?,
    ))
}

pub(super) fn sum(
    job: &Job,
    lists: &Lists,
    skipping: Option<Skipping>,
    exec: Executor,
) -> Result<Sums> {
    let (device, compiled, params) =
        (job.device(), job.compiled, Params::of(job, skipping.is_some()));
    let code = source::load(job, TEMPLATE, params, &["ranges"])?;
    let Deal { mut tasks, group_len, units, rows } =
        Deal::new(&lists.lists, params.shape, job.targets, compiled.output_bytes)?;
    let channels = Storage::allocate(device, &[rows], compiled.output_bytes)?;
    let unskipped = |skipping: Skipping| {
        Storage::filled(device, skipping.target_order.shape(), &bool::__layout(), &[0])
    };
    let is_skipped = skipping.map(unskipped).transpose()?;

    // The first units are the longest, so a first slice that just fills the GPU is the safe one.
    let fills_gpu = 32 * u64::from(job.limits().sm_count);
    let first = if compiled.workload.is_guess { 0 } else { 4 * fills_gpu };
    let mut plan = Plan::new(device, Slicing { first, least: fills_gpu });
    let call = Call {
        first_unit: FirstUnit,
        tasks: plan.keep(device.scratch_of(&tasks)?),
        task_count: tasks.len(),
        group_len,
        items: skipping.map_or(0, |skipping| skipping.target_order.len()),
        target_order: skipping.map_or(0, |skipping| skipping.target_order.pointer()),
        source_places: skipping.map_or(0, |skipping| skipping.source_places.pointer()),
        is_skipped: is_skipped.as_ref().map_or(0, Storage::pointer),
        trap: plan.trap_word(compiled.workload.traps)?,
        inputs: Bound::new(&channels, &job.inputs),
    };
    plan.launch_in_slices(Launch::new(code.entry("ranges"), units, WARP as u32, &call));

    tasks.retain(|task| task.groups > 1);
    let (kernels, split) = (lists.kernels, plan.keep(device.scratch_of(&tasks)?));
    let count = compiled.output_bytes / kernels.space.real.bytes();
    let join = Join { tasks: split, channels: kernels.columns(&channels, 0), count };
    plan.launch(Launch::new(kernels.code.entry("join"), tasks.len() as u64, THREADS as u32, &join));
    plan.check_trap(|target, site| (job.on_trap)(Trap { target, source: 0, site }));
    exec.run(plan).map(|()| Sums { channels, is_skipped })
}
