//! One thread's part of a pairwise call: the loops over sources, and the merging of states.

use std::iter::{once, repeat};
use std::ops::Range;

use super::grid::Grid;
use super::plan::{Lanes, Pair, Plan};
use crate::cpu::{Machine, Planes, PlanesMut, first_lanes};
use crate::ir::{Constant, Scalar};
use crate::pairwise::stages::Trap;
use crate::pairwise::tally::Tally;
use crate::reduce::RUN;

pub(in crate::pairwise) struct Worker<'a> {
    plan: &'a Plan,
    grid: Grid,
    machine: Machine<'a>,
    tally: Tally<'a>,
}

impl<'a> Worker<'a> {
    pub(in crate::pairwise) fn new(
        plan: &'a Plan,
        grid: Grid,
        arguments: &[Constant],
        buffers: &'a [Planes<'a>],
        tally: Tally<'a>,
    ) -> Self {
        let mut machine = plan.machine(arguments, buffers);
        machine.run(&plan.uniform, 1);
        Self { plan, grid, machine, tally }
    }

    /// Reduces a unit to a settled state, or gives its lowest pair that trapped.
    pub(super) fn reduce(&mut self, block: usize, chunk: usize) -> Option<Trap> {
        let (plan, grid) = (self.plan, self.grid);
        plan.reset(&mut self.machine);
        let sources = piece(chunk * grid.chunk, grid.chunk, grid.sources);
        match plan.lanes {
            Lanes::Targets => {
                let targets = self.targets(block);
                let skipped = |sources| grid.skipped(&targets, sources);
                self.reduce_targets(targets.clone(), once(sources), skipped)
            }
            Lanes::Sources | Lanes::Both => self.reduce_sources(block, sources),
        }
    }

    /// Starts from the identity, or goes on from what [`pause`](Self::pause) gave.
    pub(in crate::pairwise) fn resume(&mut self, paused: Option<&[u64]>) {
        match paused {
            Some(record) => self.machine.restore(&self.plan.state, record),
            None => self.plan.reset(&mut self.machine),
        }
    }

    pub(in crate::pairwise) fn pause(&self) -> Vec<u64> {
        let mut record = vec![0; self.plan.state.iter().map(|slot| slot.size()).sum()];
        self.save(&mut record);
        record
    }

    /// Writes the outputs of so many targets, whose state is complete.
    pub(in crate::pairwise) fn finish_targets(&mut self, count: usize, output: &mut PlanesMut) {
        self.machine.copy(&self.plan.state, &self.plan.merged);
        self.finish_merged(count, output);
    }

    pub(super) fn save(&self, record: &mut [u64]) {
        self.machine.save(&self.plan.state, record);
    }

    /// Writes the outputs of a block that has one unit, which was just reduced.
    pub(super) fn finish(&mut self, block: usize, output: &mut PlanesMut) {
        self.finish_targets(self.targets(block).len(), output);
    }

    /// Merges in the saved state of a block's next unit, and after the last writes its outputs.
    pub(super) fn gather(
        &mut self,
        block: usize,
        chunk: usize,
        record: &[u64],
        to: &mut PlanesMut,
    ) {
        let plan = self.plan;
        if chunk == 0 {
            self.machine.restore(&plan.merged, record);
        } else {
            let lanes = match plan.lanes {
                Lanes::Targets => self.targets(block).len(),
                Lanes::Sources | Lanes::Both => self.grid.tile,
            };
            self.machine.restore(&plan.state, record);
            self.machine.run(&plan.merge, first_lanes(lanes));
        }
        if chunk + 1 == self.grid.chunks {
            self.finish_merged(self.targets(block).len(), to);
        }
    }

    fn targets(&self, block: usize) -> Range<usize> {
        piece(block * self.grid.block, self.grid.block, self.grid.targets)
    }

    /// Runs the source stage on the first tile of `first..end`, and gives its sources.
    fn load_tile(&mut self, first: usize, end: usize) -> Range<usize> {
        let tile = piece(first, self.grid.tile, end);
        self.machine.set_indices(self.plan.source_index, first);
        self.machine.run(&self.plan.source, first_lanes(tile.len()));
        tile
    }

    /// Adds a pair to the state of each lane of `counted`. Gives the lowest lane that trapped, and
    /// its site.
    #[inline]
    fn pair(&mut self, pair: &Pair, active: u64, counted: u64) -> Option<(usize, u32)> {
        self.plan.add_pairs_by(pair, &mut self.machine, &mut self.tally, active, counted);
        self.plan.first_trap(&self.machine, counted)
    }

    /// Whether there is a fast way, and the targets in these `lanes` fit it.
    fn targets_fit(&mut self, lanes: u64) -> bool {
        self.plan
            .fast
            .as_ref()
            .is_some_and(|fast| fast.holds(&fast.target_fits, &mut self.machine, lanes))
    }

    /// The same for the tile of so many sources.
    fn sources_fit(&mut self, count: usize) -> bool {
        let (lanes, fast) = (first_lanes(count), self.plan.fast.as_ref());
        fast.is_some_and(|fast| fast.holds(&fast.source_fits, &mut self.machine, lanes))
    }

    /// Settles the state after `add_run`, which takes the fast way and says whether it could. If that
    /// will not do, it leaves the state as it was and gives false. `is_ready` starts as false.
    fn add_fast_run(
        &mut self,
        active: u64,
        is_ready: &mut bool,
        add_run: impl FnOnce(&mut Self, &Pair) -> bool,
    ) -> bool {
        let (plan, Some(fast)) = (self.plan, &self.plan.fast) else { return false };
        *is_ready = *is_ready || fast.holds(&fast.is_ready, &mut self.machine, active);
        if !*is_ready {
            return false;
        }
        self.machine.copy(&plan.state, &fast.before);
        let is_right =
            add_run(self, &fast.pair) && fast.holds(&fast.settle, &mut self.machine, active);
        if !is_right {
            self.machine.copy(&fast.before, &plan.state);
        }
        is_right
    }

    /// Where lanes are targets, adds `ranges` of sources to the state of some, or gives a pair of the
    /// lowest that trapped. `skipped` gives the lanes that must leave out one of some sources.
    pub(in crate::pairwise) fn reduce_targets(
        &mut self,
        targets: Range<usize>,
        ranges: impl Iterator<Item = Range<usize>>,
        skipped: impl Fn(Range<usize>) -> u64,
    ) -> Option<Trap> {
        let (plan, mut active, mut trap) = (self.plan, first_lanes(targets.len()), None);
        self.machine.set_indices(plan.target_index, targets.start);
        self.machine.run(&plan.target, active);
        let (targets_fit, mut is_ready, step) = (self.targets_fit(active), false, self.grid.tile);
        let tiles = |range: Range<usize>| range.clone().step_by(step).zip(repeat(range.end));
        for (first, end) in ranges.flat_map(tiles) {
            let tile = self.load_tile(first, end);
            let fit = targets_fit && self.sources_fit(tile.len());
            for run in tile.clone().step_by(RUN).map(|start| piece(start, RUN, tile.end)) {
                // Gives the lowest lane that trapped, with its source and site.
                let add_run = |worker: &mut Self, pair: &Pair| {
                    if skipped(run.clone()) == 0 && plan.trap.is_none() && plan.bin.is_none() {
                        worker.machine.sweep(
                            &plan.pick,
                            run.start - first..run.end - first,
                            &pair.whole,
                            active,
                        );
                        return None;
                    }
                    let trapped = run.clone().filter_map(|source| {
                        worker.machine.pick(&plan.pick, source - first);
                        let (lane, site) =
                            worker.pair(pair, active, active & !skipped(source..source + 1))?;
                        Some((lane, source, site))
                    });
                    trapped.min()
                };
                if fit
                    && self.add_fast_run(active, &mut is_ready, |worker, pair| {
                        add_run(worker, pair).is_none()
                    })
                {
                    continue;
                }
                if let Some((lane, source, site)) = add_run(self, &plan.pair) {
                    trap = Some(Trap {
                        target: (targets.start + lane) as u64,
                        source: source as u64,
                        site,
                    });
                    // Only a lower target can still take its place.
                    active = first_lanes(lane);
                    if active == 0 {
                        return trap;
                    }
                }
                self.machine.run(&plan.settle, active);
            }
        }
        trap
    }

    fn reduce_sources(&mut self, target: usize, sources: Range<usize>) -> Option<Trap> {
        let (plan, grid, all) = (self.plan, self.grid, first_lanes(self.grid.tile));
        self.machine.set(plan.target_index, Constant::from_bits(Scalar::U64, target as u64));
        self.machine.run(&plan.target, 1);
        let (target_fits, mut is_ready) = (self.targets_fit(1), false);
        for start in sources.clone().step_by(RUN * grid.tile) {
            let firsts = || piece(start, RUN * grid.tile, sources.end).step_by(grid.tile);
            let add_tile = |worker: &mut Self, pair: &Pair, tile: Range<usize>| {
                let counted = first_lanes(tile.len()) & !grid.skipped(&tile, target..target + 1);
                let (lane, site) = worker.pair(pair, all, counted)?;
                Some(Trap { target: target as u64, source: (tile.start + lane) as u64, site })
            };
            let add_run = |worker: &mut Self, pair: &Pair| {
                firsts().all(|first| {
                    let tile = worker.load_tile(first, grid.sources);
                    worker.sources_fit(tile.len()) && add_tile(worker, pair, tile).is_none()
                })
            };
            if target_fits && self.add_fast_run(all, &mut is_ready, add_run) {
                continue;
            }
            for first in firsts() {
                let tile = self.load_tile(first, grid.sources);
                if let Some(trap) = add_tile(self, &plan.pair, tile) {
                    return Some(trap);
                }
            }
            self.machine.run(&plan.settle, all);
        }
        None
    }

    fn finish_merged(&mut self, count: usize, output: &mut PlanesMut) {
        if self.plan.lanes == Lanes::Sources {
            self.plan.merge_lanes(&mut self.machine);
        }
        self.plan.finish(&mut self.machine, count, output);
    }
}

/// Up to `len` of the numbers below `end`, from `first` on.
fn piece(first: usize, len: usize, end: usize) -> Range<usize> {
    first..first + len.min(end - first)
}
