//! The ways to tile a pipeline: what each takes of an SM, and how fast it should be.

use std::collections::BTreeSet;

use super::pipeline::{Pipeline, Version};
use crate::cuda::Limits;
use crate::stencil::gpu::stream::tiling::{
    Exchanges, Fit, LONGEST_TRIP, Tiling, peak_registers, uniform_registers,
};

/// A guess at the share of the cells in which a condition holds.
const SPARSE_SHARE: f64 = 0.25;

/// The bytes that an SM must have on their way, for memory to run at its speed.
const BYTES_IN_FLIGHT: f64 = 48e3;

/// The instructions that go with the load or the store of a row, and with a level.
const ROW_INSTRUCTIONS: f64 = 12.0;
const LEVEL_INSTRUCTIONS: f64 = 70.0;

/// Register tiles and a block's threads, each along y and x.
fn blocks(rank: usize) -> Vec<([i32; 2], [u32; 2])> {
    if rank < 3 {
        return vec![([1, 4], [1, 32]), ([1, 2], [1, 32])];
    }
    let threads = [128, 256, 384, 512, 640]
        .into_iter()
        .flat_map(|all| [16, 32].map(|lanes| [all / lanes, lanes]));
    threads.flat_map(|threads| [[1, 4], [2, 2], [1, 2]].map(|tile| (tile, threads))).collect()
}

impl Pipeline {
    pub(super) fn fits(&self, rank: usize, limits: &Limits) -> Vec<Fit> {
        blocks(rank)
            .into_iter()
            .filter_map(|(tile, threads)| self.fit(tile, threads, limits))
            .collect()
    }

    /// What it takes a stage to get its neighbours' cells.
    pub(super) fn exchanges(&self, stage: usize, register_tile: [i32; 2]) -> Exchanges {
        let mut exchanges = Exchanges::default();
        for (number, field) in self.chain.stages[stage].lowered.fields.iter().enumerate() {
            let neighbours = self.footprints[stage].neighbours(number, register_tile);
            exchanges.add(&neighbours, register_tile, field.column.scalar.bytes() as u32);
        }
        exchanges
    }

    /// The shared memory for one set of a block's halos.
    pub(super) fn halo_bytes(&self, tiling: &Tiling) -> u32 {
        let each = (0..self.footprints.len())
            .map(|stage| self.exchanges(stage, tiling.register_tile).shared_bytes);
        tiling.thread_count() * each.max().unwrap_or(0)
    }

    fn fit(&self, register_tile: [i32; 2], threads: [u32; 2], limits: &Limits) -> Option<Fit> {
        let ([height, width], [_, down, across]) =
            (register_tile.map(|cells| cells as u32), self.margins());
        let [left, right] = across.map(|halo| halo.next_multiple_of(width as usize));
        // Memory takes whole sectors fastest, so a tile writes a multiple of 8 cells.
        let tile_halos = [down, [left, (left + right).next_multiple_of(8) - left]];
        let mut tiling = Tiling {
            depth: self.depth,
            register_tile,
            threads,
            unroll: 1,
            ahead: 1,
            is_async: true,
            resident: 1,
            tile_halos,
        };
        let (cells, count) = (height * width, tiling.thread_count());
        let words = |version: &Version| version.scalar.bytes().div_ceil(4) as u32;

        let held: u32 =
            self.versions.iter().map(|one| words(one) * (one.leaves - one.arrives) as u32).sum();
        let rows = (self.loads().count() + self.stores.len()) as u32 * height;
        let (mut instructions, mut delays) =
            (f64::from(held * cells) + ROW_INSTRUCTIONS * f64::from(rows), 0.0);
        let (mut passing, mut moved_words) =
            (0, self.loads().map(|(one, _)| 2 * words(one) * cells).sum::<u32>());
        for level in &self.levels {
            let update = &self.chain.stages[level.stage].lowered.update;
            let (cost, exchanges) = (update.cost(), self.exchanges(level.stage, register_tile));
            instructions += f64::from(cells) * cost.instructions()
                + f64::from(exchanges.instructions)
                + LEVEL_INSTRUCTIONS;
            delays += f64::from(cells) * cost.double * f64::from(limits.f64_slowdown - 1);
            moved_words += exchanges.moved_words;
            let own: u32 = level.inputs.iter().map(|&input| words(&self.versions[input])).sum();
            passing =
                passing.max(own * cells + exchanges.moved_words / 4 + 2 * peak_registers(update));
        }
        passing += self.chain.lookups.len() as u32 * height.max(width) / 2;
        let (steady, timely) = uniform_registers(&self.chain.stages[0].lowered.prepare);
        // Under a limit, the compiler finds a sixth of these needless.
        let registers = (30
            + 3 * self.levels.len() as u32
            + 4 * height
            + steady
            + timely * self.depth
            + held * cells
            + passing)
            * 17
            / 20;

        // The cache moves whole lines, so a row's halos cost at least half of one each.
        let area = |version: &Version| {
            let [_, down, across] = version.margins.map(|sides| sides.iter().sum::<usize>());
            ((tiling.useful(0) + down) * (tiling.useful(1) + across.next_multiple_of(16))) as f64
        };
        let useful = (tiling.useful(0) * tiling.useful(1)) as f64;
        let bytes = |version: &Version, is_sparse: bool| {
            version.scalar.bytes() as f64 * if is_sparse { SPARSE_SHARE } else { 1.0 }
        };
        let loaded = |cells: &dyn Fn(&Version) -> f64| -> f64 {
            self.loads().map(|(one, load)| bytes(one, load.condition.is_some()) * cells(one)).sum()
        };
        let stores = self.stores.iter().filter(|store| !store.is_renamed);
        let stored: f64 = stores
            .map(|store| bytes(&self.versions[store.version], store.condition.is_some()))
            .sum();
        // The cache has most of what neighbouring tiles both read. Few warps leave memory idle at times.
        let written = (tiling.useful(0) * (tiling.useful(1) + 8)) as f64;
        let moved = loaded(&|one| (area(one) + useful) / 2.0) + stored * written;
        let idling = if threads[0] > 1 { 0.75 + 48.0 / f64::from(count) } else { 0.85 };
        let memory_cycles = idling * moved / limits.bytes_per_cycle();
        let in_flight = loaded(&area);

        let plane_bytes =
            count * cells * self.loads().map(|(one, _)| one.scalar.bytes() as u32).sum::<u32>();
        let scalars = BTreeSet::from_iter(
            self.stores.iter().map(|store| self.versions[store.version].scalar),
        );
        let trading =
            count * width * scalars.iter().map(|scalar| scalar.bytes() as u32).sum::<u32>();
        let halo_bytes = self.halo_bytes(&tiling);
        // Even an `Arrival` with no member has a byte.
        let shared = |ahead: u32| 2 * halo_bytes + (ahead + 1) * plane_bytes.max(1);
        let blocks = |ahead| tiling.blocks(registers, [shared(ahead), trading], limits);
        let most = blocks(1).filter(|_| instructions <= 2.0 * LONGEST_TRIP)?;
        let is_wanted = |&ahead: &u32| {
            blocks(ahead) == Some(most)
                && (ahead <= 2 || f64::from((ahead - 1) * most) * in_flight < BYTES_IN_FLIGHT)
        };
        tiling.ahead = (1..=4).take_while(is_wanted).last()?;
        // With one plane on its way, or short rows, memory is idle for more of the time.
        let memory_cycles = memory_cycles
            * if tiling.ahead * most == 1 { 1.1 } else { 1.0 }
            * if tiling.span(1) < 64 { 1.2 } else { 1.0 };
        let cycles =
            ((instructions + delays) * limits.issue_cycles() / 4.0).max(moved_words.into());
        let busy_cycles = cycles * f64::from(count / 32);
        Some(Fit {
            tiling,
            shared_bytes: shared(tiling.ahead),
            blocks: most,
            busy_cycles,
            memory_cycles,
        })
    }
}
