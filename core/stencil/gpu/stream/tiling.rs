//! The ways to tile a stencil: what each takes of an SM, and how fast it should be.

use std::collections::BTreeSet;

use super::footprint::{Footprint, arrivals, shared_rows};
use crate::cuda::Limits;
use crate::ir::passes::Dependence;
use crate::ir::{Function, Statement};
use crate::memo::{id, memo};
use crate::stencil::job::Job;
use crate::stencil::lowered::{Lowered, Offset};

/// The registers of an SM, and the most that a thread can have.
const REGISTERS: u32 = 1 << 16;
const MOST_REGISTERS: u32 = 255;

/// The blocks of one warp that give each scheduler three warps, of at most 168 registers.
const THREE_WARPS: u32 = 12;

/// An estimate of up to so many registers is safely within that.
const FEW_REGISTERS: u32 = 160;

/// The most blocks on an SM, on the GPUs that allow fewest.
const MOST_BLOCKS: u32 = 16;

/// Past this, two steps leave too little of the widest tile.
pub(super) const LONGEST_REACH: usize = 48;

/// More instructions than this in a trip of the loop take too long to compile, and outgrow the cache.
pub(super) const LONGEST_TRIP: f64 = 3000.0;

/// The shape of a block's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::stencil::gpu) struct Tiling {
    pub(in crate::stencil::gpu) depth: u32,
    /// A thread's cells, along y and x.
    pub(super) register_tile: [i32; 2],
    /// A block's threads, along y and x.
    pub(super) threads: [u32; 2],
    pub(super) unroll: u32,
    /// The planes that are loaded before they are needed.
    pub(super) ahead: u32,
    /// Whether they wait in shared memory. Where they wait in registers, the compiler moves their
    /// loads to the end of the loop, which then stalls on them.
    pub(super) is_async: bool,
    /// The blocks that the compiler must leave room for on an SM.
    pub(super) resident: u32,
    /// The cells at the low and the high side of a tile that a pass cannot finish, along y and x.
    pub(super) tile_halos: [[usize; 2]; 2],
}

/// A tiling that fits a GPU.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    pub(super) tiling: Tiling,
    pub(super) shared_bytes: u32,
    /// About how many blocks an SM holds.
    pub(super) blocks: u32,
    /// The cycles for which one plane of a block keeps an SM busy, and its share of the memory.
    pub(super) busy_cycles: f64,
    pub(super) memory_cycles: f64,
}

/// The tilings of one kernel on one GPU.
pub(super) struct Tilings {
    pub(super) reach: [[usize; 2]; 3],
    pub(super) lag: usize,
    /// The best of each depth.
    pub(super) fits: Vec<Fit>,
}

impl Tiling {
    /// The cells of a tile along y (0) or x (1).
    pub(super) fn span(&self, axis: usize) -> usize {
        self.threads[axis] as usize * self.register_tile[axis] as usize
    }

    /// Those of them that a pass finishes.
    pub(super) fn useful(&self, axis: usize) -> usize {
        self.span(axis).saturating_sub(self.tile_halos[axis].iter().sum())
    }

    pub(super) fn thread_count(&self) -> u32 {
        self.threads.iter().product()
    }

    /// How many blocks an SM holds, of threads with so many `registers`, and with this dynamic and static
    /// shared memory. It is `None` if none fits, or too little of a tile is useful.
    pub(super) fn blocks(
        &self,
        registers: u32,
        [shared_bytes, trading]: [u32; 2],
        limits: &Limits,
    ) -> Option<u32> {
        let threads = self.thread_count();
        let fits = registers <= MOST_REGISTERS.min(REGISTERS / threads / 8 * 8)
            && shared_bytes + trading <= limits.most_shared_per_block
            && trading <= limits.shared_per_block
            && (0..2).all(|axis| 3 * self.useful(axis) >= self.span(axis));
        // Each of four schedulers has its share of the registers.
        let warps = 4 * (REGISTERS / 4 / 32 / registers.next_multiple_of(8));
        let blocks = (warps * 32 / threads)
            .min(limits.shared_per_sm / (shared_bytes + 1024))
            .min(limits.threads_per_sm / threads);
        fits.then_some(blocks.clamp(1, MOST_BLOCKS))
    }
}

impl Tilings {
    pub(super) fn get(job: &Job) -> Option<&'static Self> {
        memo((id(job.lowered), *job.limits()), |(_, limits)| Ok(Self::of(job.lowered, limits))).ok()
    }

    fn of(lowered: &Lowered, limits: &Limits) -> Self {
        let mut all = Self { reach: [[0; 2]; 3], lag: 0, fits: Vec::new() };
        // A halo's cells are not real, so a loop of unknown length might never end there.
        let may_not_end = lowered.update.cost().is_guess;
        let is_too_large = lowered.fields.len() + lowered.taps.len() > MOST_REGISTERS as usize
            || lowered.reach().as_flattened().iter().any(|&reach| reach > LONGEST_REACH);
        if !lowered.is_stepping || may_not_end || is_too_large {
            return all;
        }
        let footprint = Footprint::of(lowered);
        (all.reach, all.lag) = (footprint.reach, footprint.lag as usize);
        let (depths, blocks) = choices(lowered.rank);
        let needs: Vec<_> =
            blocks.iter().map(|&block| Needs::of(lowered, &footprint, block, limits)).collect();
        let can_copy = limits.copies_asynchronously()
            && lowered.rank > 1
            && lowered.fields.iter().all(|field| field.column.scalar.bytes() >= 4);
        for &depth in depths {
            let fits = needs.iter().filter_map(|needs| {
                let tiling = |is_async| all.tiling(lowered.rank, depth, needs, is_async);
                needs.fit(tiling(can_copy), limits).or_else(|| needs.fit(tiling(false), limits))
            });
            let best = Fit::best(fits);
            all.fits.extend(best);
        }
        all
    }

    fn tiling(&self, rank: usize, depth: u32, needs: &Needs, is_async: bool) -> Tiling {
        let (register_tile, threads) = needs.block;
        let [_, down, across] = self.reach.map(|sides| sides.map(|reach| reach * depth as usize));
        let tile_halos =
            [down, across.map(|halo| halo.next_multiple_of(register_tile[1] as usize))];
        // A ring of three planes turns once in three trips, and then no cell need move.
        let has_room = needs.instructions * f64::from(3 * depth) <= LONGEST_TRIP;
        let unroll = match rank {
            1 => 1,
            2 => 3,
            _ if self.lag == 1 || self.reach[0] == [1, 1] && has_room => 3,
            _ => 2,
        };
        let bare = Tiling {
            depth,
            register_tile,
            threads,
            unroll,
            ahead: 0,
            is_async,
            resident: 1,
            tile_halos,
        };
        // Left to itself, the compiler can take a few registers too many for a third warp.
        let is_light = rank == 2 && is_async && needs.registers(&bare) <= FEW_REGISTERS;
        // The quicker a plane, the more must be in flight. Too many large ones crowd out the cache.
        let ahead = match (rank, is_async, needs.register_tile_registers) {
            (2, false, _) => 3,
            (_, false, _) => 1,
            (2, true, ..=4) if is_light => 8,
            (3, true, 9..) => 2,
            (_, true, _) => 4,
        };
        Tiling { ahead, resident: if is_light { THREE_WARPS } else { 1 }, ..bare }
    }
}

impl Fit {
    /// The cycles that an SM takes for one plane of one block, among `blocks` that it holds.
    pub(super) fn plane_cycles(&self, blocks: f64) -> f64 {
        // With few warps, an SM waits for each one's results.
        let warps = blocks * f64::from(self.tiling.thread_count() / 32);
        (self.busy_cycles * (1.0 + 3.0 / warps)).hypot(self.memory_cycles)
    }

    /// The same for one step of one cell of an endless grid.
    fn cell_cycles(&self) -> f64 {
        let updates = self.tiling.useful(0) * self.tiling.useful(1) * self.tiling.depth as usize;
        self.plane_cycles(self.blocks.into()) / updates as f64
    }

    /// The one that is fastest on an endless grid.
    pub(super) fn best(fits: impl Iterator<Item = Self>) -> Option<Self> {
        fits.min_by(|a, b| a.cell_cycles().total_cmp(&b.cell_cycles()))
    }
}

/// A register tile and a block's threads, each along y and x.
type Block = ([i32; 2], [u32; 2]);

/// The depths and the blocks to try. Each depth divides the steps between the checks of `until`.
fn choices(rank: usize) -> (&'static [u32], &'static [Block]) {
    match rank {
        1 => (&[2, 3, 4, 6, 8, 12, 24], &[([1, 8], [1, 32]), ([1, 4], [1, 32]), ([1, 2], [1, 32])]),
        2 => (&[2, 3, 4, 6, 8, 12], &[([1, 4], [1, 32]), ([1, 2], [1, 32])]),
        _ => (
            &[2, 3, 4],
            &[
                ([4, 4], [16, 16]),
                ([2, 4], [24, 16]),
                ([2, 4], [16, 16]),
                ([4, 2], [8, 32]),
                ([2, 2], [12, 32]),
                ([2, 2], [8, 32]),
            ],
        ),
    }
}

/// What it takes a thread to get its neighbours' cells.
#[derive(Default)]
pub(super) struct Exchanges {
    pub(super) shared_bytes: u32,
    pub(super) instructions: u32,
    pub(super) moved_words: u32,
}

impl Exchanges {
    /// Adds the `arrivals` of a field whose scalars have so many `bytes`.
    pub(super) fn add(&mut self, arrivals: &[Offset], [height, width]: [i32; 2], bytes: u32) {
        let shuffles = arrivals.iter().filter(|cell| !(0..width).contains(&cell[2])).count() as u32;
        let fetched = arrivals.iter().filter(|cell| cell[2] == 0).count() as u32;
        let published = shared_rows(arrivals, height).len() as u32;
        let (words, row_words) = (bytes.div_ceil(4), (width as u32 * bytes).div_ceil(4));
        self.shared_bytes += published * width as u32 * bytes;
        self.instructions += words * shuffles + (fetched + published) * row_words.div_ceil(4);
        self.moved_words += words * shuffles + (fetched + published) * row_words;
    }
}

/// What one level takes of a thread that has a certain register tile.
struct Needs {
    block: Block,
    /// Registers: for each level, for a register tile of all fields, and whatever the depth.
    level_registers: u32,
    register_tile_registers: u32,
    other_registers: u32,
    shared_bytes: u32,
    /// The static shared memory for storing unaligned rows: a row of each type of scalar.
    trading_bytes: u32,
    /// What a pass reads and writes of each cell.
    cell_bytes: [usize; 2],
    instructions: f64,
    /// The cycles of an SM, for one warp.
    cycles: f64,
}

impl Needs {
    fn of(lowered: &Lowered, footprint: &Footprint, block: Block, limits: &Limits) -> Self {
        let (register_tile @ [height, width], _) = block;
        let cells = (height * width) as u32;
        let (mut kept, mut passing, mut register_tile_registers) = (0, 0, 0);
        let mut exchanges = Exchanges::default();
        for (number, field) in lowered.fields.iter().enumerate() {
            let (held, bytes) =
                (footprint.held(number, register_tile), field.column.scalar.bytes() as u32);
            let words = bytes.div_ceil(4);
            kept += words
                * held.values().map(|planes| (planes.end() - planes.start()) as u32).sum::<u32>();
            passing += words * held.len() as u32;
            register_tile_registers += words * cells;
            exchanges.add(&arrivals(&held, register_tile), register_tile, bytes);
        }
        let Exchanges { shared_bytes, instructions: exchanges, moved_words } = exchanges;
        let cost = lowered.update.cost();
        let instructions =
            f64::from(cells) * cost.instructions() + f64::from(exchanges) + f64::from(kept) / 6.0;
        // Four schedulers issue, and an `f64` instruction holds one up. A word of a warp passes
        // through shared memory in a cycle.
        let delays = f64::from(cells) * cost.double * f64::from(limits.f64_slowdown - 1);
        let cycles =
            ((instructions + delays) * limits.issue_cycles() / 4.0).max(moved_words.into());
        let scalars: BTreeSet<_> = lowered.outputs.iter().map(|column| column.scalar).collect();
        let (steady, timely) = uniform_registers(&lowered.prepare);
        Self {
            block,
            level_registers: kept + timely,
            register_tile_registers,
            other_registers: 28
                + 2 * height as u32
                + steady
                + passing
                + 2 * peak_registers(&lowered.update),
            shared_bytes,
            trading_bytes: width as u32
                * scalars.iter().map(|scalar| scalar.bytes() as u32).sum::<u32>(),
            cell_bytes: [
                lowered.fields.iter().map(|field| field.column.scalar.bytes()).sum(),
                lowered.item_bytes(),
            ],
            instructions,
            cycles,
        }
    }

    fn registers(&self, tiling: &Tiling) -> u32 {
        let waiting = if tiling.is_async { 0 } else { self.register_tile_registers * tiling.ahead };
        let held = self.level_registers * tiling.depth + waiting;
        // The compiler takes a fifth more, to overlap the work of several levels.
        (held + self.other_registers) * 6 / 5
    }

    fn fit(&self, tiling: Tiling, limits: &Limits) -> Option<Fit> {
        let (threads, registers) = (tiling.thread_count(), self.registers(&tiling));
        let waiting =
            if tiling.is_async { 4 * self.register_tile_registers * tiling.ahead } else { 0 };
        let shared_bytes = threads * (2 * tiling.depth * self.shared_bytes + waiting);
        let trading = threads * self.trading_bytes;
        let fits = self.instructions * f64::from(tiling.depth * tiling.unroll) <= LONGEST_TRIP;
        let blocks = tiling.blocks(registers, [shared_bytes, trading], limits)?;
        let busy_cycles = self.cycles * f64::from(tiling.depth * threads / 32);
        // The cache has about half of what neighbouring tiles both read.
        let (span, useful) = (tiling.span(0) * tiling.span(1), tiling.useful(0) * tiling.useful(1));
        let bytes = self.cell_bytes[0] * (span + useful) / 2 + self.cell_bytes[1] * useful;
        let memory_cycles = bytes as f64 / limits.bytes_per_cycle();
        fits.then_some(Fit { tiling, shared_bytes, blocks, busy_cycles, memory_cycles })
    }
}

/// The registers for uniforms that are the same in all steps, and for those of one step. An input's
/// own scalar takes none.
pub(super) fn uniform_registers(prepare: &Function) -> (u32, u32) {
    let count = prepare.parameters.len();
    let axes: Vec<_> = (1..=count).map(|number| u32::from(number == count)).collect();
    let (dependence, mut registers) = (Dependence::of_values(prepare, &axes), [0, 0]);
    for result in
        prepare.results.iter().filter(|result| !prepare.parameters[..count - 1].contains(result))
    {
        registers[dependence[result.index()].axes() as usize] +=
            prepare.scalar(*result).bytes().div_ceil(4) as u32;
    }
    registers.into()
}

/// The most registers that the values which a function computes take at once, in their order.
pub(super) fn peak_registers(function: &Function) -> u32 {
    let (mut uses, mut live, mut peak) = (function.use_counts(), 0_u32, 0);
    let mut is_live = vec![false; function.value_count()];
    let words = |value| function.scalar(value).bytes().div_ceil(4) as u32;
    function.walk(&mut |statement: &Statement| {
        for operand in statement.operands(function) {
            uses[operand.index()] -= 1;
            if uses[operand.index()] == 0 && is_live[operand.index()] {
                live -= words(operand);
            }
        }
        for value in statement.outputs() {
            is_live[value.index()] = true;
            live += words(value);
        }
        peak = peak.max(live);
    });
    peak
}
