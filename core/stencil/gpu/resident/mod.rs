//! The resident schedule: a grid that fits on the chip stays there for all the steps of a launch.
//!
//! `templates/resident/` says how. `shape` lists the register tiles that a thread may have, and this file
//! cuts the grid into one tile for each SM.

mod shape;
mod source;

use std::sync::Mutex;

pub(super) use self::shape::Shape;
use self::shape::{Candidate, Needs};
use super::source::Watching;
use super::sweep::Sweep;
use crate::cuda::{Limits, Memory};
use crate::exec::{Entry, Launch, kernel_args};
use crate::memo::{id, memo};
use crate::stencil::job::{CHECK_EVERY, Job};
use crate::stencil::lowered::Lowered;
use crate::sync::lock;

/// The steps between exchanges that are tried. Each divides `CHECK_EVERY`, or is a multiple of it.
const DEPTHS: [usize; 11] = [1, 2, 3, 4, 6, 8, 12, 24, 48, 96, 192];

/// With these, a slot in shared memory fits 16 bits and an index in the grid 31.
const MOST_REACH: usize = 4096;
const MOST_CELLS_IN_TILE: usize = 16 << 10;

/// The cycles of a block's barrier with the reads that wait for it, of an exchange, and of a launch.
const BARRIER_CYCLES: f64 = 100.0;
const EXCHANGE_CYCLES: f64 = 2900.0;
const LAUNCH_CYCLES: f64 = 16_000.0;

/// Those that a block takes to load its tile and to store it.
const TURN_CYCLES: f64 = 10_000.0;

/// The schedule, laid out for one grid.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub(super) shape: Shape,
    /// The steps from one exchange to the next.
    pub(super) depth: u32,
    /// A guess at the seconds that a step takes, with its share of the launch.
    pub(super) step_seconds: f64,
    axes: [Axis; 3],
    /// Whether each block has whole grids of a batch, and so takes all its steps by itself.
    is_apart: bool,
    shared_bytes: usize,
    /// The cells in an SoA column of the memory through which blocks exchange edges.
    exchange_cells: usize,
    item_bytes: usize,
}

kernel_args! {
    #[derive(Clone, Copy)]
    struct Axis {
        /// The blocks and the threads of a block along it.
        tiles: usize as "alignas(8) int",
        threads: usize as "alignas(8) int",
        /// The cells in a core, and those of the tile before it.
        core: usize as "alignas(8) int",
        halo: usize as "alignas(8) int",
    }

    struct Call<'a> {
        axes: [Axis; 3] as "Axis[3]",
        /// The steps from one exchange to the next.
        depth: u64,
        /// Two copies of the grid, used by turns, with rows that are whole register tiles long.
        exchange: &'a Memory as "char*",
        exchange_cells: usize,
        sweep: Sweep<'a>,
    }
}

/// A kernel's latest search, which takes longer than a few steps. Calls in a loop make the same one.
type Latest = Mutex<Option<(Search, Option<Schedule>)>>;

/// What is the same for all the plans that are compared.
#[derive(Clone, Copy, PartialEq)]
struct Search {
    extents: [usize; 3],
    limits: Limits,
    steps: u64,
    watching: Watching,
    depth: Option<u32>,
}

impl Schedule {
    /// The fastest plan for so many steps, at this depth if one is given. `None` if none fits.
    pub(super) fn new(
        job: &Job,
        steps: u64,
        watching: Watching,
        depth: Option<u32>,
    ) -> Option<Self> {
        let search = Search { extents: job.shape, limits: *job.limits(), steps, watching, depth };
        let mut latest = lock(memo(id(job.lowered), |_| Ok(Latest::default())).ok()?);
        latest.take_if(|(made, _)| *made != search);
        latest.get_or_insert_with(|| (search, search.fastest(job.lowered))).1
    }

    /// Whether its blocks exchange edges, so that its launch must be cooperative.
    pub(super) fn exchanges(&self) -> bool {
        self.blocks() > 1 && !self.is_apart
    }

    /// The bytes of the memory through which blocks exchange edges.
    pub(super) fn scratch_bytes(&self) -> usize {
        if !self.exchanges() { 0 } else { 2 * self.item_bytes * self.exchange_cells }
    }

    pub(super) fn launch(&self, entry: Entry, sweep: Sweep, exchange: &Memory) -> Launch {
        // One block stops only to see whether the run has ended.
        let depth = if self.blocks() == 1 {
            32 * CHECK_EVERY
        } else if self.is_apart {
            u32::MAX.into()
        } else {
            self.depth.into()
        };
        let call =
            Call { axes: self.axes, depth, exchange, exchange_cells: self.exchange_cells, sweep };
        let threads = threads(&self.axes).next_multiple_of(32) as u32;
        Launch::new(entry, self.blocks() as u64, threads, &call)
            .with_shared(self.shared_bytes as u32)
    }

    fn blocks(&self) -> usize {
        self.axes.iter().map(|axis| axis.tiles).product()
    }
}

impl Search {
    fn fastest(&self, lowered: &Lowered) -> Option<Schedule> {
        let Self { extents, limits, watching, depth, .. } = *self;
        let sm_count = if limits.has_cooperative_launch { limits.sm_count as usize } else { 1 };
        let cells: usize = extents.iter().product();
        let is_too_large = cells > sm_count * MOST_CELLS_IN_TILE;
        // A check of `until` is of all grids together.
        let may_part = lowered.is_batch
            && lowered.reach()[0] == [0; 2]
            && watching != Watching::Change
            && cells <= 1 << 30;
        if !lowered.is_stepping || is_too_large && !may_part || lowered.update.cost().is_guess {
            return None;
        }
        let needs = Needs::of(lowered);
        if needs.reach.iter().any(|&reach| reach > MOST_REACH) {
            return None;
        }
        let is_useful =
            |&depth: &usize| watching != Watching::Change || depth as u64 <= CHECK_EVERY;
        let depths = match depth {
            Some(depth) => vec![depth.max(1) as usize],
            None => DEPTHS.into_iter().filter(is_useful).collect(),
        };
        let (splits, mut plans) = (splits(extents, sm_count), Vec::new());
        for candidate in shape::candidates(lowered, &needs, &limits, watching) {
            for &tiles in splits.iter().filter(|_| !is_too_large) {
                plans.extend(
                    depths.iter().map_while(|&depth| self.plan(&candidate, tiles, Some(depth))),
                );
            }
            let grids = [1, 2, 3, 4, 6, 8, 16, 32, 64, 128, 256].into_iter().filter(|_| may_part);
            plans.extend(grids.map_while(|grids| {
                self.plan(&candidate, [extents[0].div_ceil(grids), 1, 1], None)
            }));
        }
        // A depth means something only with several blocks, so an override for one prefers those.
        let rank =
            |plan: &Schedule| (depth.is_some() && plan.blocks() == 1, plan.step_seconds.to_bits());
        plans.into_iter().min_by_key(rank)
    }

    /// With no `depth`, the blocks are apart.
    fn plan(
        &self,
        candidate: &Candidate,
        tiles: [usize; 3],
        depth: Option<usize>,
    ) -> Option<Schedule> {
        let (is_apart, depth) = (depth.is_none(), depth.unwrap_or(1));
        let Candidate { shape, needs, instructions, words } = *candidate;
        let axis = |axis| self.axis(axis, candidate, tiles[axis], depth);
        let axes = [axis(0)?, axis(1)?, axis(2)?];
        let threads = threads(&axes);
        if threads > shape.threads {
            return None;
        }
        let cells = threads * shape.cells();
        let ghosts_on = |axis: usize| {
            let goes_round = needs.is_periodic[axis] && axes[axis].tiles > 1;
            let layers: usize = if goes_round { 0 } else { needs.ghosts[axis].iter().sum() };
            cells / (axes[axis].threads * shape.register_tile[axis]) * layers
        };
        let ghosts = (0..3).map(ghosts_on).sum::<usize>().min(cells);
        let shared_bytes = shape.shared_bytes(needs) + ghosts * needs.ghost_bytes;
        if shared_bytes > self.limits.most_shared_per_block as usize {
            return None;
        }

        // Each of four schedulers issues for its own warps, and all share one path to shared memory.
        let warps = threads.div_ceil(32);
        let issue = (warps.div_ceil(4) as f64).max(1.5) * instructions * self.limits.issue_cycles();
        let moves = warps as f64 * words;
        let mut cycles = issue.max(moves) + 0.3 * issue.min(moves) + BARRIER_CYCLES;
        if ghosts > 0 {
            cycles += BARRIER_CYCLES * (1 + ghosts.div_ceil(32 * warps)) as f64;
        }
        if is_apart {
            let turns = axes[0].tiles.div_ceil(self.limits.sm_count as usize) as f64;
            cycles = turns * (cycles + TURN_CYCLES / self.steps.max(1) as f64);
        } else if axes.iter().any(|axis| axis.tiles > 1) {
            let halo = cells - axes.iter().map(|axis| axis.core).product::<usize>();
            cycles += (EXCHANGE_CYCLES + (halo * needs.item_bytes) as f64 / 16.0) / depth as f64;
        }
        cycles += LAUNCH_CYCLES / self.steps.max(1) as f64;

        let [planes, rows, width] = self.extents;
        Some(Schedule {
            shape,
            depth: depth as u32,
            step_seconds: cycles / self.limits.clock_hz as f64,
            axes,
            is_apart,
            shared_bytes,
            exchange_cells: (planes * rows * width.next_multiple_of(shape.register_tile[2]))
                .next_multiple_of(16),
            item_bytes: needs.item_bytes,
        })
    }

    /// An axis in at most `tiles` parts.
    fn axis(&self, axis: usize, candidate: &Candidate, tiles: usize, depth: usize) -> Option<Axis> {
        let Candidate { shape, needs, .. } = candidate;
        let (extent, register_tile) = (self.extents[axis], shape.register_tile[axis]);
        // Rows of register tiles are exchanged whole, so on x no register tile may straddle the start of a core.
        let unit = if axis == 2 { register_tile } else { 1 };
        let core = extent.div_ceil(tiles).next_multiple_of(unit);
        let (core, halo, after) = if core >= extent {
            let [low, high] = needs.ghosts[axis];
            (extent, low.next_multiple_of(unit), high)
        } else {
            let halo = needs.reach[axis].checked_mul(depth).filter(|&halo| halo <= extent)?;
            // A halo goes round at most once.
            let halo = Some(halo.next_multiple_of(unit)).filter(|&halo| halo <= extent)?;
            (core, halo, halo)
        };
        let threads = (halo + core + after).div_ceil(register_tile);
        let tiles = extent.div_ceil(core);
        (threads <= shape.threads).then_some(Axis { tiles, threads, core, halo })
    }
}

fn threads(axes: &[Axis; 3]) -> usize {
    axes.iter().map(|axis| axis.threads).product()
}

/// The numbers of tiles on each axis that are worth trying. They leave few SMs idle, or all
/// but one.
fn splits(extents: [usize; 3], sm_count: usize) -> Vec<[usize; 3]> {
    // The most parts on one axis for each number that is left to the others.
    let counts = |extent: usize, most: usize| {
        let is_largest =
            move |&count: &usize| count == 1 || count == extent || most / (most / count) == count;
        (1..=most.min(extent)).filter(is_largest)
    };
    let mut splits = Vec::new();
    for z in counts(extents[0], sm_count) {
        for y in counts(extents[1], sm_count / z) {
            splits.extend([[z, y, 1], [z, y, sm_count / z / y]]);
        }
    }
    splits
}
