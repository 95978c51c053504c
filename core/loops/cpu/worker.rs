//! One thread's part of a pairwise call: the loops over sources, and the merging of states.

use std::iter::{once, repeat};
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use super::programs::{Lanes, Pair, Programs};
use super::units::Units;
use crate::cpu::{Machine, PlanesMut, first_lanes};
use crate::ir::{Constant, Scalar};
use crate::loops::cpu::tally::Tally;
use crate::loops::stages::Trap;
use crate::reduce::RUN;
use crate::view::Inputs;

pub(crate) struct Worker<'a> {
    programs: &'a Programs,
    units: Units,
    machine: Machine<'a>,
    tally: Tally<'a>,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(
        programs: &'a Programs,
        units: Units,
        inputs: &'a Inputs,
        counts: &'a [AtomicU64],
    ) -> Self {
        let mut machine = programs.machine(inputs);
        machine.run(&programs.uniform, 1);
        Self { programs, units, machine, tally: Tally::new(counts) }
    }

    /// Reduces a unit to a settled state, or gives its lowest pair that trapped.
    pub(crate) fn reduce(&mut self, block: usize, chunk: usize) -> Option<Trap> {
        let (programs, units) = (self.programs, self.units);
        programs.reset(&mut self.machine);
        let sources = piece(chunk * units.chunk, units.chunk, units.sources);
        match programs.lanes {
            Lanes::Targets => {
                let targets = self.targets(block);
                let skipped = |sources| units.skipped(&targets, sources);
                self.reduce_targets(targets.clone(), once(sources), skipped)
            }
            Lanes::Sources | Lanes::Both => self.reduce_sources(block, sources),
        }
    }

    /// Starts from the identity, or goes on from what [`pause`](Self::pause) gave.
    pub(crate) fn resume(&mut self, paused: Option<&[u64]>) {
        match paused {
            Some(record) => self.machine.restore(&self.programs.state, record),
            None => self.programs.reset(&mut self.machine),
        }
    }

    pub(crate) fn pause(&self) -> Vec<u64> {
        let mut record = vec![0; self.programs.state.iter().map(|slot| slot.size()).sum()];
        self.save(&mut record);
        record
    }

    /// Writes the outputs of so many targets, whose state is complete.
    pub(crate) fn finish_targets(&mut self, count: usize, output: &mut PlanesMut) {
        self.machine.copy(&self.programs.state, &self.programs.merged);
        self.finish_merged(count, output);
    }

    pub(crate) fn save(&self, record: &mut [u64]) {
        self.machine.save(&self.programs.state, record);
    }

    /// Writes the outputs of a block that has one unit, which was just reduced.
    pub(crate) fn finish(&mut self, block: usize, output: &mut PlanesMut) {
        self.finish_targets(self.targets(block).len(), output);
    }

    /// Merges in the saved state of a block's next unit, and after the last writes its outputs.
    pub(crate) fn gather(
        &mut self,
        block: usize,
        chunk: usize,
        record: &[u64],
        to: &mut PlanesMut,
    ) {
        let programs = self.programs;
        if chunk == 0 {
            self.machine.restore(&programs.merged, record);
        } else {
            let lanes = match programs.lanes {
                Lanes::Targets => self.targets(block).len(),
                Lanes::Sources | Lanes::Both => self.units.tile,
            };
            self.machine.restore(&programs.state, record);
            self.machine.run(&programs.merge, first_lanes(lanes));
        }
        if chunk + 1 == self.units.chunks {
            self.finish_merged(self.targets(block).len(), to);
        }
    }

    fn targets(&self, block: usize) -> Range<usize> {
        piece(block * self.units.block, self.units.block, self.units.targets)
    }

    /// Runs the source stage on the first tile of `first..end`, and gives its sources.
    fn load_tile(&mut self, first: usize, end: usize) -> Range<usize> {
        let tile = piece(first, self.units.tile, end);
        self.machine.set_indices(self.programs.source_index, first);
        self.machine.run(&self.programs.source, first_lanes(tile.len()));
        tile
    }

    /// Adds a pair to the state of each lane of `counted`. Gives the lowest lane that trapped, and
    /// its site.
    #[inline]
    fn pair(&mut self, pair: &Pair, active: u64, counted: u64) -> Option<(usize, u32)> {
        self.programs.add_pairs_by(pair, &mut self.machine, &mut self.tally, active, counted);
        self.programs.first_trap(&self.machine, counted)
    }

    /// Whether there is a fast way, and the targets in these `lanes` fit it.
    fn targets_fit(&mut self, lanes: u64) -> bool {
        self.programs
            .fast
            .as_ref()
            .is_some_and(|fast| fast.holds(&fast.target_fits, &mut self.machine, lanes))
    }

    /// The same for the tile of so many sources.
    fn sources_fit(&mut self, count: usize) -> bool {
        let (lanes, fast) = (first_lanes(count), self.programs.fast.as_ref());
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
        let (programs, Some(fast)) = (self.programs, &self.programs.fast) else { return false };
        *is_ready = *is_ready || fast.holds(&fast.is_ready, &mut self.machine, active);
        if !*is_ready {
            return false;
        }
        self.machine.copy(&programs.state, &fast.before);
        let is_right =
            add_run(self, &fast.pair) && fast.holds(&fast.settle, &mut self.machine, active);
        if !is_right {
            self.machine.copy(&fast.before, &programs.state);
        }
        is_right
    }

    /// Where lanes are targets, adds `ranges` of sources to the state of some, or gives a pair of the
    /// lowest that trapped. `skipped` gives the lanes that must leave out one of some sources.
    pub(crate) fn reduce_targets(
        &mut self,
        targets: Range<usize>,
        ranges: impl Iterator<Item = Range<usize>>,
        skipped: impl Fn(Range<usize>) -> u64,
    ) -> Option<Trap> {
        let (programs, mut active, mut trap) = (self.programs, first_lanes(targets.len()), None);
        self.machine.set_indices(programs.target_index, targets.start);
        self.machine.run(&programs.target, active);
        let (targets_fit, mut is_ready, step) = (self.targets_fit(active), false, self.units.tile);
        let tiles = |range: Range<usize>| range.clone().step_by(step).zip(repeat(range.end));
        for (first, end) in ranges.flat_map(tiles) {
            let tile = self.load_tile(first, end);
            let fit = targets_fit && self.sources_fit(tile.len());
            for run in tile.clone().step_by(RUN).map(|start| piece(start, RUN, tile.end)) {
                // Gives the lowest lane that trapped, with its source and site.
                let add_run = |worker: &mut Self, pair: &Pair| {
                    if skipped(run.clone()) == 0
                        && programs.trap.is_none()
                        && programs.bin.is_none()
                    {
                        worker.machine.sweep(
                            &programs.pick,
                            run.start - first..run.end - first,
                            &pair.whole,
                            active,
                        );
                        return None;
                    }
                    let trapped = run.clone().filter_map(|source| {
                        worker.machine.pick(&programs.pick, source - first);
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
                if let Some((lane, source, site)) = add_run(self, &programs.pair) {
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
                self.machine.run(&programs.settle, active);
            }
        }
        trap
    }

    fn reduce_sources(&mut self, target: usize, sources: Range<usize>) -> Option<Trap> {
        let (programs, units, all) = (self.programs, self.units, first_lanes(self.units.tile));
        self.machine.set(programs.target_index, Constant::from_bits(Scalar::U64, target as u64));
        self.machine.run(&programs.target, 1);
        let (target_fits, mut is_ready) = (self.targets_fit(1), false);
        for start in sources.clone().step_by(RUN * units.tile) {
            let firsts = || piece(start, RUN * units.tile, sources.end).step_by(units.tile);
            let add_tile = |worker: &mut Self, pair: &Pair, tile: Range<usize>| {
                let counted = first_lanes(tile.len()) & !units.skipped(&tile, target..target + 1);
                let (lane, site) = worker.pair(pair, all, counted)?;
                Some(Trap { target: target as u64, source: (tile.start + lane) as u64, site })
            };
            let add_run = |worker: &mut Self, pair: &Pair| {
                firsts().all(|first| {
                    let tile = worker.load_tile(first, units.sources);
                    worker.sources_fit(tile.len()) && add_tile(worker, pair, tile).is_none()
                })
            };
            if target_fits && self.add_fast_run(all, &mut is_ready, add_run) {
                continue;
            }
            for first in firsts() {
                let tile = self.load_tile(first, units.sources);
                if let Some(trap) = add_tile(self, &programs.pair, tile) {
                    return Some(trap);
                }
            }
            self.machine.run(&programs.settle, all);
        }
        None
    }

    fn finish_merged(&mut self, count: usize, output: &mut PlanesMut) {
        if self.programs.lanes == Lanes::Sources {
            self.programs.merge_lanes(&mut self.machine);
        }
        self.programs.finish(&mut self.machine, count, output);
    }
}

/// Up to `len` of the numbers below `end`, from `first` on.
fn piece(first: usize, len: usize, end: usize) -> Range<usize> {
    first..first + len.min(end - first)
}
