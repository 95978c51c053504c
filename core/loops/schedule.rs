//! How a pairwise call is laid out on a GPU: plain data, chosen from the kernel's cost, the sizes
//! and the GPU's limits. It fixes the order of every sum.

use super::workload::{Shape, THREADS, WARP, Workload, floor_power_of_two};
use crate::cuda::Limits;
use crate::ir::TrapSite;
use crate::reduce::WarmUp;

/// The most memory that partial results may take.
const SCRATCH_BYTES: u64 = 128 << 20;

/// The most cycles that one block should take of an SM that it has to itself. Several share
/// one, and a launch cannot be shorter than they are.
const LONGEST_UNIT: f64 = 2e6;

/// A shape, and how the pairs are dealt out to its blocks. A unit of work is one block's targets
/// with one group of sources.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    /// What is compiled in.
    pub shape: Shape,
    /// The sources in a group: whole tiles, or a part of one.
    pub group_len: u64,
    /// With more than one, a second kernel merges their partial results.
    pub groups: u64,
    /// The targets whose partial results are held at once.
    pub batch: u64,
    /// The threads that merge one target's partial results.
    pub merge_lanes: u32,
    /// An estimate of the whole call's time.
    pub seconds: f64,
}

impl Schedule {
    /// The schedule that should be quickest for these numbers of targets and sources.
    pub fn choose(workload: &Workload, sizes: (u64, u64), limits: &Limits) -> Self {
        let [first, others @ ..] =
            workload.shapes().map(|shape| Self::with_shape(shape, workload, sizes, limits));
        others.into_iter().fold(first, quicker)
    }

    /// The quickest schedule of one shape.
    pub fn with_shape(
        shape: Shape,
        workload: &Workload,
        (targets, sources): (u64, u64),
        limits: &Limits,
    ) -> Self {
        let model = Model::new(shape, workload, (targets.max(1), sources.max(1)), limits);
        let grains = model.sources.div_ceil(shape.grain().into());
        let fitting = |blocks: u64| (SCRATCH_BYTES / model.block_bytes / blocks).clamp(1, grains);
        // Enough groups to keep units short. More may help, but not at the price of more batches.
        // Each group warms its states up anew, so a reduction that must gets longer ones.
        let longest = LONGEST_UNIT * if workload.warm_up.runs > 0.0 { 4.0 } else { 1.0 };
        let loads = model.sources.div_ceil(shape.tile.into()) as f64 * model.load_cycles;
        let fewest = (((grains as f64 * model.grain_cycles + loads) / longest).ceil() as u64)
            .clamp(1, fitting(1));
        let most = fitting(model.blocks).max(fewest);
        let counts = std::iter::successors(Some(fewest), |&groups| {
            (groups < most).then(|| (groups + groups.div_ceil(3)).min(most))
        });
        counts
            .map(|groups| model.schedule(grains.div_ceil(groups)))
            .fold(model.schedule(grains.div_ceil(fewest)), quicker)
    }
}

fn quicker(a: Schedule, b: Schedule) -> Schedule {
    if b.seconds < a.seconds { b } else { a }
}

/// Estimates time from instruction counts: an SM has four schedulers, so a block of four warps
/// takes [`Limits::issue_cycles`] for each instruction of one thread.
struct Model<'a> {
    shape: Shape,
    limits: &'a Limits,
    sources: u64,
    blocks: u64,
    /// The size of one unit's partial results.
    block_bytes: u64,
    /// What a grain's pairs cost, and loading a tile, which costs as much when it is not full.
    grain_cycles: f64,
    load_cycles: f64,
    /// What a unit costs before its first tile and after its last.
    unit_cycles: f64,
    /// What one merge of two states costs.
    merge_cycles: f64,
    warm_up: WarmUp,
}

impl<'a> Model<'a> {
    /// The gap between two launches.
    const LAUNCH_CYCLES: f64 = 6000.0;
    /// A read of global memory that nothing hides.
    const LATENCY_CYCLES: f64 = 700.0;

    fn new(
        shape: Shape,
        workload: &Workload,
        (targets, sources): (u64, u64),
        limits: &'a Limits,
    ) -> Self {
        let cycles = |[single, double]: [f64; 2]| single + double * f64::from(limits.f64_slowdown);
        let [threads, held, lanes, grain, run] =
            [shape.threads, shape.targets, shape.lanes, shape.grain(), shape.run].map(f64::from);
        let state_words = workload.state_bytes.div_ceil(4) as f64;
        let reads = workload.source_bytes.div_ceil(16) as f64;
        // A register tile reads more of its sources than of its targets, which is cheap only if a warp shares them.
        let scattered = if workload.has_register_tile && shape.lanes > 1 { 3.0 } else { 1.0 };
        let pair = cycles(workload.pair).max(1.0);
        let step = held * (scattered * pair + 2.5 * state_words / run) + reads;
        let merge_cycles = 6.0 * state_words + 2.0 * workload.warm_up.instructions;
        let target_cycles = cycles(workload.target) + 16.0 + (1.0 + lanes.log2()) * merge_cycles;
        let loads = f64::from(shape.tile.div_ceil(shape.threads));
        let warps = limits.issue_cycles() * threads / f64::from(THREADS);
        Self {
            shape,
            limits,
            sources,
            blocks: targets.div_ceil(shape.block_targets()),
            block_bytes: shape.block_targets() * workload.state_bytes as u64,
            grain_cycles: warps * grain / lanes * step,
            load_cycles: warps * (loads * (cycles(workload.source) + 8.0) + 16.0),
            unit_cycles: warps * (64.0 + held * target_cycles),
            merge_cycles,
            warm_up: workload.warm_up,
        }
    }

    fn schedule(&self, group_grains: u64) -> Schedule {
        let Self { shape, limits, sources, blocks, .. } = *self;
        let (wanted, tile) = (group_grains.saturating_mul(shape.grain().into()), shape.tile.into());
        let group_len =
            if wanted < tile { wanted } else { wanted.div_ceil(tile).saturating_mul(tile) };
        let groups = sources.div_ceil(group_len);
        // A batch's partial results fit the scratch, its units a grid, and its pairs a trap's word.
        let holds = if groups == 1 { 1 << 30 } else { SCRATCH_BYTES / self.block_bytes / groups };
        let numbered = ((u64::MAX >> TrapSite::BITS) / shape.block_targets()) / sources;
        let batch =
            blocks.div_ceil(blocks.div_ceil(holds.min(numbered).max(1))) * shape.block_targets();

        let sm_count = f64::from(limits.sm_count);
        let rounds = (blocks as f64 * groups as f64 / sm_count).ceil();
        let grains = group_len.min(sources) as f64 / f64::from(shape.grain());
        let runs = self.warm_up.runs.min(grains * f64::from(shape.grain() / shape.lanes));
        // Comparisons and choices issue at half the rate of arithmetic.
        let warming = 2.0 * runs * self.warm_up.instructions * f64::from(shape.targets);
        let loads = group_len.min(sources).div_ceil(tile) as f64 * self.load_cycles;
        let unit =
            self.unit_cycles + grains * self.grain_cycles + loads + limits.issue_cycles() * warming;
        // The last block on an SM has no other to hide its waits behind.
        let waits = 0.5 * unit + (1.0 + grains) * Self::LATENCY_CYCLES;
        let mut cycles = rounds * unit + waits;

        let room = u64::from(limits.sm_count * limits.threads_per_sm) / batch;
        let merge_lanes = floor_power_of_two(room.min(groups).min(WARP.into()) as u32);
        if groups > 1 {
            let in_turn =
                (groups as f64 / f64::from(merge_lanes)).ceil() * Self::LATENCY_CYCLES / 4.0;
            let merges = blocks as f64 * shape.block_targets() as f64 * groups as f64;
            let merging = merges * 8.0 * limits.issue_cycles() * self.merge_cycles;
            cycles += Self::LAUNCH_CYCLES + in_turn + merging / (sm_count * f64::from(THREADS));
        }
        let seconds = cycles / limits.clock_hz as f64;
        Schedule { shape, group_len, groups, batch, merge_lanes, seconds }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reduce::RUN;

    const GRAVITY: Workload = Workload {
        pair: [13.0, 0.0],
        source: [16.0, 0.0],
        target: [12.0, 0.0],
        warm_up: WarmUp { instructions: 0.0, runs: 0.0 },
        tried_bytes: None,
        has_loops: false,
        may_branch: false,
        has_branched_sine: false,
        has_register_tile: false,
        has_slow_source: false,
        is_guess: false,
        traps: false,
        target_bytes: 12,
        source_alignment: 16,
        source_bytes: 16,
        state_bytes: 24,
    };

    fn choose(targets: u64, sources: u64) -> Schedule {
        Schedule::choose(&GRAVITY, (targets, sources), &Limits::H100)
    }

    #[test]
    fn the_shape_follows_the_number_of_targets() {
        let [many, few, handful] = GRAVITY.shapes();
        assert_eq!(choose(1 << 18, 1 << 18).shape, many);
        assert_eq!(choose(100, 10_000_000).shape, few);
        assert_eq!(choose(1, 10_000_000).shape, handful);
    }

    #[test]
    fn few_targets_still_fill_the_gpu_and_a_small_call_is_one_launch() {
        let few = choose(100, 10_000_000);
        assert!(few.groups * 100_u64.div_ceil(few.shape.block_targets()) >= 4 * 132);
        assert_eq!(choose(1000, 1000).groups, 1);
    }

    #[test]
    fn a_group_is_part_of_a_tile_only_where_that_fills_the_gpu() {
        let [many, ..] = GRAVITY.shapes();
        let group_len =
            |sizes| Schedule::with_shape(many, &GRAVITY, sizes, &Limits::H100).group_len;
        assert!(group_len((8192, 2048)) < many.tile.into());
        assert_eq!(group_len((1 << 18, 1 << 18)) % u64::from(many.tile), 0);
    }

    #[test]
    fn a_thread_loads_one_slow_source_in_a_unit() {
        let slow = Workload { source: [1e6, 0.0], has_slow_source: true, ..GRAVITY };
        let Schedule { shape, group_len, .. } =
            Schedule::choose(&slow, (1, 1 << 22), &Limits::H100);
        assert_eq!(group_len, u64::from(shape.threads));
    }

    #[test]
    fn every_size_is_covered_within_the_limits() {
        let wide =
            Workload { source_bytes: 768, state_bytes: 8192, pair: [100.0, 3000.0], ..GRAVITY };
        let sizes = [1, 2, 255, 256, 257, 100_000, 1 << 24, (1 << 32) + 1, 1 << 36];
        for workload in [GRAVITY, wide, Workload { has_slow_source: true, ..GRAVITY }] {
            for (targets, sources) in sizes.iter().flat_map(|&n| sizes.map(|m| (n, m))) {
                let Schedule { shape, group_len, groups, batch, .. } =
                    Schedule::choose(&workload, (targets, sources), &Limits::H100);
                assert!((groups - 1) * group_len < sources && sources <= groups * group_len);
                assert!(
                    groups == 1 || groups * batch * workload.state_bytes as u64 <= SCRATCH_BYTES
                );
                assert!(groups * (batch / shape.block_targets()) < 1 << 31);
                assert!(u128::from(batch) * u128::from(sources) < 1 << 48);
                assert!(shape.tile % (shape.run * shape.lanes) == 0 && shape.run <= RUN as u32);
                assert!(shape.tile as usize * workload.source_bytes <= 48 << 10);
            }
        }
    }
}
