//! What a pairwise kernel asks of a GPU, and the shapes of blocks that suit it.

use super::cut::HEAVIEST_SPECULATIVE;
use super::register_tile;
use super::stages::Stages;
use crate::cuda::writer::Struct;
use crate::ir::{Cost, Function, Math, Op, Statement};
use crate::reduce::{RUN, WarmUp};

pub(crate) const THREADS: u32 = 128;
pub(crate) const WARP: u32 = crate::cuda::WARP as u32;

/// The fewest sources that a group is cut to, for each lane, unless a tile holds fewer.
const GRAIN: u32 = 256;

/// A source of more instructions than this is slow to load.
const SLOW_SOURCE: f64 = 1e4;

/// What a schedule needs to know about a kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Workload {
    /// For one pair, one source and one target: instructions that are not `f64`, and those that are.
    pub(crate) pair: [f64; 2],
    pub(crate) source: [f64; 2],
    pub(crate) target: [f64; 2],
    /// What a pair seldom needs, beside those.
    pub(crate) warm_up: WarmUp,
    /// If there is a speculative step, the bytes of the state that it changes, which a thread holds twice.
    pub(crate) tried_bytes: Option<usize>,
    pub(crate) has_loops: bool,
    pub(crate) may_branch: bool,
    /// Whether a sine or a cosine is behind a branch, as in a Bessel function.
    pub(crate) has_branched_sine: bool,
    pub(crate) has_register_tile: bool,
    /// Whether working a source out is, or may be, slow.
    pub(crate) has_slow_source: bool,
    /// Whether a loop's trips are unknown, so that the counts are a guess.
    pub(crate) is_guess: bool,
    pub(crate) traps: bool,
    pub(crate) target_bytes: usize,
    pub(crate) source_alignment: usize,
    pub(crate) source_bytes: usize,
    pub(crate) state_bytes: usize,
}

/// The part of a schedule that is compiled in. A kernel has at most three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Shape {
    /// In a block.
    pub threads: u32,
    /// The targets that a thread keeps in registers, so that one read of a source serves them all.
    pub targets: u32,
    /// The threads of a warp that hold the same targets, and share out the sources.
    pub lanes: u32,
    /// The sources in shared memory. It is a multiple of `run * lanes`.
    pub tile: u32,
    /// The sources that a thread adds between two flushes.
    pub run: u32,
    /// How many of those it adds at once, as a register tile.
    pub sources: u32,
    /// How many of those the loop takes a trip.
    pub unroll: u32,
    /// The blocks that an SM should have room for, or 0 to leave that to the compiler.
    pub resident: u32,
}

impl Workload {
    pub(crate) fn of(stages: &Stages) -> Self {
        let count = |stage: &Function| {
            let Cost { single, double, .. } = stage.cost();
            [single, double]
        };
        let size = |stage: &Function, alignment| {
            Struct::size(stage.results.iter().map(|&v| stage.scalar(v)), alignment)
        };
        // Aligned so that a source is read from its tile 16 bytes at a time.
        let source_alignment = size(&stages.source, 1).next_power_of_two().min(16);
        let all = [&stages.uniform, &stages.target, &stages.source, &stages.pair];
        let (source, mut warm_up) = (stages.source.cost(), stages.reduction.warm_up);
        let pair = if let Some(speculative) = &stages.speculative {
            if warm_up.runs > 0.0 {
                warm_up.instructions += speculative.cost().instructions()
                    * f64::from(tried(speculative.cost().instructions()));
            }
            count(speculative)
        } else {
            let [single, double] = count(stages.hottest());
            [(single - warm_up.instructions).max(0.0), double]
        };
        let state = stages.reduction.identity.iter().map(|start| start.scalar());
        Self {
            pair,
            source: count(&stages.source),
            target: count(&stages.target),
            warm_up,
            tried_bytes: stages.speculative.as_ref().map(|speculative| {
                let state = &speculative.results[..stages.reduction.identity.len()];
                let changed = state.iter().filter(|part| !speculative.parameters.contains(part));
                changed.map(|&part| speculative.scalar(part).bytes()).sum()
            }),
            has_loops: stages.hottest().cost().has_loops,
            may_branch: stages.hottest().cost().may_branch,
            has_branched_sine: has_branched_sine(stages.hottest()),
            has_register_tile: stages.register_tile.is_some(),
            has_slow_source: source.is_guess || source.instructions() > SLOW_SOURCE,
            is_guess: all.iter().any(|stage| stage.cost().is_guess),
            traps: !stages.traps.is_empty(),
            target_bytes: size(&stages.target, 1),
            source_alignment,
            source_bytes: size(&stages.source, source_alignment),
            state_bytes: Struct::size(state, 1),
        }
    }

    /// The kernel's shapes: for many targets, for few, and for a handful.
    pub fn shapes(&self) -> [Shape; 3] {
        let instructions = self.pair[0] + self.pair[1];
        let registers =
            (self.target_bytes + self.state_bytes + self.tried_bytes.unwrap_or(0)).div_ceil(4);
        let targets = match () {
            () if self.has_register_tile => register_tile::TARGETS,
            () if self.has_loops => 1,
            () if instructions <= 96.0 && registers <= 16 => 4,
            () if instructions <= 384.0 && registers <= 72 => 2,
            () => 1,
        };
        // Only a light pair notices the barriers between tiles. Loading a long tile takes registers,
        // and so leaves too few warps to hide the waits of a pair that branches.
        let longest_tile = match self.tried_bytes {
            Some(_) => 512,
            None if targets == 4 && !self.may_branch => 1024,
            None => 256,
        };
        [(targets, 1, longest_tile), (targets, WARP, 1024), (1, WARP, 1024)].map(
            |(targets, lanes, longest_tile)| {
                // Small enough for several blocks to share an SM.
                let fitting = (16 << 10) / self.source_bytes as u32;
                // A launch cannot be shorter than the loads that one thread makes for a tile.
                let longest_tile = if self.has_slow_source { THREADS } else { longest_tile };
                let tile = floor_power_of_two(fitting.clamp(WARP, longest_tile));
                let run = (tile / lanes).min(RUN as u32);
                // The loop should stay well inside the instruction cache.
                let (seldom, longest) = if self.tried_bytes.is_some() {
                    (0.0, tried(instructions))
                } else {
                    (self.warm_up.instructions, if lanes == 1 { run } else { 16 })
                };
                let fetched = instructions + seldom / 2.0;
                let fitting = (1024.0 / (fetched * f64::from(targets))) as u32;
                let unroll = match () {
                    () if self.has_loops => 1,
                    // Twice the room is well spent if it leaves no loop at all.
                    () if longest == run && fitting >= run / 2 => run,
                    () => floor_power_of_two(fitting).min(run).min(longest),
                };
                let is_tiled = self.has_register_tile
                    && targets == register_tile::TARGETS
                    && run >= register_tile::SOURCES;
                let sources = if is_tiled { register_tile::SOURCES } else { 1 };
                // Left to itself, the compiler trades registers for blocks that four targets a thread
                // do not need. It then spills, or loses a tenth of the speed.
                // It also spills around a sine behind a branch, unless it is given some number.
                let resident = if targets == 4 { 4 } else { u32::from(self.has_branched_sine) };
                Shape { threads: THREADS, targets, lanes, tile, run, sources, unroll, resident }
            },
        )
    }

    /// The shape of a grid loop with `outer` targets along its first axis. A thread's targets share
    /// work, so it holds more of them: the number that leaves least of that axis as padding.
    pub(crate) fn grid_shape(&self, outer: u64) -> Shape {
        let [many, few, _] = self.shapes();
        let most = if self.target_bytes + self.state_bytes <= 32 { 10 } else { 8 };
        // What a thread's targets share costs about a fifth of a pair.
        let cost = |&held: &u32| outer.div_ceil(held.into()) * u64::from(5 * held + 1);
        let choices = if many.targets == 4 { 6..=most } else { many.targets..=many.targets };
        let targets = choices.step_by(2).min_by_key(cost).unwrap_or(many.targets);
        Shape { targets, tile: few.tile, sources: 1, unroll: many.unroll.min(4), ..many }
    }

    /// The shape for the lists of a tree. A block is one warp, and its loop is compiled for each
    /// number of targets up to the most, so it is unrolled less.
    pub(crate) fn ranges_shape(&self) -> Shape {
        let [many, ..] = self.shapes();
        let tile = if self.source_bytes <= 128 { RUN as u32 } else { WARP };
        Shape {
            threads: WARP,
            targets: if self.has_loops { 1 } else { many.targets },
            tile,
            run: tile,
            sources: 1,
            unroll: (many.unroll / 2).clamp(1, 8),
            resident: many.resident * many.threads / WARP,
            lanes: 1,
        }
    }
}

fn has_branched_sine(function: &Function) -> bool {
    let mut is_found = false;
    function.walk(&mut |statement| {
        if let Statement::When(when) = statement
            && !function.is_rare(when.condition)
        {
            let mut values = when.body.iter().flat_map(Statement::outputs);
            is_found |=
                values.any(|x| matches!(function.op(x), Op::Math(Math::Sin | Math::Cos, _)));
        }
    });
    is_found
}

impl Shape {
    /// The targets of one block.
    pub(crate) fn block_targets(&self) -> u64 {
        u64::from(self.threads / self.lanes * self.targets)
    }

    /// The sources in the shortest group.
    pub(crate) fn grain(&self) -> u32 {
        self.tile.min(GRAIN * self.lanes)
    }
}

/// The most sources that go through a speculative step of so many instructions together, and then again if
/// one bails out.
fn tried(instructions: f64) -> u32 {
    if instructions <= HEAVIEST_SPECULATIVE { 8 } else { 1 }
}

pub(crate) fn floor_power_of_two(number: u32) -> u32 {
    1 << number.max(1).ilog2()
}
