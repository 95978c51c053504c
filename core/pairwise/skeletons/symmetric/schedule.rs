//! How each pair once is laid out on a GPU. Like the dense schedule, it follows from the kernel's
//! cost, the size and the GPU's limits, and its estimate of time can be compared with that one's.

use super::SCRATCH_BYTES;
use super::tournament::Tournament;
use crate::cuda::{LAUNCH_SECONDS, Limits};
use crate::ir::TrapSite;
use crate::loops::workload::{THREADS, WARP, Workload, floor_power_of_two};
use crate::loops::{Compiled, mirror};
use crate::reduce::RUN;

/// The registers that a thread may spend on its targets and their states.
const MOST_TARGET_REGISTERS: usize = 128;

/// With no more than these for its targets and a source, an SM has room for four blocks.
const ITEM_REGISTERS: usize = 96;

/// The instructions of a step that hide its shuffles well enough, and those that stay in the cache.
const LONG_STEP: f64 = 320.0;
const LONGEST_RUN: f64 = 1024.0;

/// The shared memory that a histogram's bins take.
const BIN_BYTES: usize = 8 << 10;

/// The part of a schedule that is compiled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub(super) struct Shape {
    pub(super) threads: u32,
    /// In the registers of each thread.
    pub(super) targets: u32,
    /// The sources that a thread takes in a run, after which it flushes the last one's state.
    pub(super) steps: u32,
    /// The blocks that an SM should have room for, or 0 to leave that to the compiler.
    pub(super) resident: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Schedule {
    pub(super) shape: Shape,
    pub(super) tournament: Tournament,
    /// An estimate of the whole call's time.
    pub(super) seconds: f64,
}

/// Those of a target and its state.
fn item_registers(workload: &Workload) -> usize {
    (workload.target_bytes + workload.state_bytes + workload.tried_bytes.unwrap_or(0)).div_ceil(4)
}

impl Shape {
    /// `None` if a tile would not fit in shared memory.
    fn new(mirrored: &Compiled, targets: u32, limits: &Limits) -> Option<Self> {
        let Workload { pair, source_bytes, state_bytes, .. } = mirrored.workload;
        let fitting = (LONGEST_RUN / (f64::from(targets) * (pair[0] + pair[1]))) as u32;
        let steps = floor_power_of_two(fitting.min(RUN as u32 / targets).min(8));
        // Left to itself, the compiler takes registers that gain nothing, and leaves too few warps.
        let resident = match (targets as usize + 1) * item_registers(&mirrored.workload) {
            _ if targets < 4 => 0,
            ..=ITEM_REGISTERS => 4,
            _ => 3,
        };
        let group = (WARP + steps - 1) as usize * source_bytes + WARP as usize * state_bytes;
        let bins = if mirrored.stages.reduction.is_histogram { BIN_BYTES } else { 0 };
        let bytes = (THREADS / WARP * targets) as usize * group + bins;
        (bytes <= limits.shared_per_block as usize).then_some(Self {
            threads: THREADS,
            targets,
            steps,
            resident,
        })
    }

    /// The items of a tile.
    pub(super) fn tile(self) -> u64 {
        (self.threads * self.targets).into()
    }
}

impl Schedule {
    /// The quickest for so many `items`, if any is possible. A test may have `forced` the most targets and slots.
    pub(super) fn choose(
        mirrored: &Compiled,
        items: u64,
        limits: &Limits,
        forced: Option<(u32, u64)>,
    ) -> Option<Self> {
        let workload = &mirrored.workload;
        let fitting = SCRATCH_BYTES / (items.max(1).checked_mul(workload.state_bytes as u64)?);
        let are_numbered = !workload.traps || items <= 1 << ((u64::BITS - TrapSite::BITS) / 2);
        if fitting == 0 || !are_numbered {
            return None;
        }
        let by_work = (LONG_STEP / (workload.pair[0] + workload.pair[1])).max(2.0) as usize;
        let most = floor_power_of_two(
            (MOST_TARGET_REGISTERS / item_registers(workload)).min(by_work).min(8) as u32,
        );
        let counts = std::iter::successors(Some(forced.map_or(most, |forced| forced.0)), |count| {
            (*count > 1).then_some(count / 2)
        });
        let mut shapes = counts.filter_map(|targets| Shape::new(mirrored, targets, limits));
        if let Some((_, slots)) = forced {
            return Some(
                Model::new(mirrored, shapes.next()?, items, limits).schedule(slots.min(fitting)),
            );
        }
        // Smaller tiles fill the GPU with fewer items.
        let schedules = shapes.take(2).flat_map(|shape| {
            let model = Model::new(mirrored, shape, items, limits);
            let Tournament { tiles, slots } = Tournament::new(items, shape.tile(), fitting);
            // Fewer slots take more waves, but less to merge, and their states warm up sooner.
            let waves = [1, 2, 4, 8, 16].map(|times| times * tiles.div_ceil(slots));
            waves.map(|waves| model.schedule(tiles.div_ceil(waves)))
        });
        schedules.min_by(|a, b| a.seconds.total_cmp(&b.seconds))
    }
}

/// Estimates time from instruction counts, as the dense loop's model does.
struct Model<'a> {
    shape: Shape,
    items: u64,
    limits: &'a Limits,
    workload: &'a Workload,
    /// What a unit takes of an SM that it has to itself.
    unit_cycles: f64,
}

impl<'a> Model<'a> {
    fn new(mirrored: &'a Compiled, shape: Shape, items: u64, limits: &'a Limits) -> Self {
        let Compiled { workload, stages, .. } = mirrored;
        let cycles = |[single, double]: [f64; 2]| single + double * f64::from(limits.f64_slowdown);
        let [held, steps] = [shape.targets, shape.steps].map(f64::from);
        let parts = stages.reduction.identity.iter().zip(mirror::touched(stages));
        let shuffles = parts.map(|(start, is_touched)| {
            start.scalar().bytes().div_ceil(4) as f64 / if is_touched { 1.0 } else { steps }
        });
        let flush = stages.reduction.flush.cost().weighted(limits.f64_slowdown);
        let reads = workload.source_bytes.div_ceil(16) as f64;
        // Where each lane reads for itself, a read or a shuffle holds a unit that all schedulers share.
        let moving = 2.0 * (shuffles.sum::<f64>() + reads);
        let step = held * (cycles(workload.pair) + flush / RUN as f64) + flush / steps + moving;
        let ends = cycles(workload.target) + cycles(workload.source) + workload.state_bytes as f64;
        let unit = shape.tile() as f64 * step + held * (ends + 64.0) + 1000.0;
        Self { shape, items, limits, workload, unit_cycles: limits.issue_cycles() * unit }
    }

    fn schedule(&self, slots: u64) -> Schedule {
        let Self { shape, items, limits, workload, .. } = *self;
        let tournament = Tournament::new(items, shape.tile(), slots);
        let Tournament { tiles, slots } = tournament;
        let mut unit = self.unit_cycles / limits.clock_hz as f64;
        if workload.tried_bytes.is_some() {
            // A warp takes a step again if one of its terms is far the greatest that its slot has met.
            let steps = ((items / slots) as f64 / f64::from(2 * WARP * shape.targets)).max(1.0);
            unit *= 1.0 + (1.0 + steps.ln()) / steps;
        }
        // The last block on an SM has no other to hide its waits behind.
        let wave = |rounds: u64| {
            let in_turn = (rounds * tournament.round_units()).div_ceil(limits.sm_count.into());
            if rounds == 0 { 0.0 } else { (in_turn as f64 + 0.5) * unit + LAUNCH_SECONDS }
        };
        let bandwidth =
            limits.bytes_per_cycle() * f64::from(limits.sm_count) * limits.clock_hz as f64;
        let merging =
            LAUNCH_SECONDS + (slots * items) as f64 * workload.state_bytes as f64 / bandwidth;
        let seconds = (tiles / slots) as f64 * wave(slots) + wave(tiles % slots) + merging;
        Schedule { shape, tournament, seconds }
    }
}
