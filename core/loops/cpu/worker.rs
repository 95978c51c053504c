//! One thread's part of a pairwise call: the loops over sources, and the merging of states.

use std::iter::{once, repeat};
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use super::programs::{Lanes, Pair, Programs};
use super::tally::Tally;
use super::units::{Units, piece};
use crate::cpu::{ColumnsMut, Machine, first_lanes};
use crate::exec::Workers;
use crate::ir::{Constant, Scalar};
use crate::loops::stages::Trap;
use crate::reduce::RUN;
use crate::view::Inputs;

pub(crate) struct Worker<'a> {
    pub(super) programs: &'a Programs,
    pub(crate) machine: Machine<'a>,
    /// The number of sources in a tile, which is that of the lanes.
    tile: usize,
    /// The uniform stage waits for the first pair, since a call may have none.
    has_uniform: bool,
    pub(super) skip_self: bool,
    tally: Tally<'a>,
}

impl<'a> Worker<'a> {
    /// Those of a call that takes about `cost` nanoseconds on one thread.
    pub(crate) fn for_call(
        programs: &'a Programs,
        inputs: &'a Inputs,
        skip_self: bool,
        counts: &'a [AtomicU64],
        cost: u64,
    ) -> Workers<'a, Self> {
        Workers::new(cost, programs.frame.bytes(), move || {
            let mut machine = Machine::new(&programs.frame, &inputs.columns());
            machine.set_all(&programs.arguments, &inputs.scalars);
            let (tile, tally) = (programs.frame.lanes(), Tally::new(counts));
            Self { programs, machine, tile, has_uniform: false, skip_self, tally }
        })
    }

    /// Reduces a unit to a flushed state, or gives its lowest pair that trapped.
    pub(crate) fn reduce(&mut self, units: &Units, block: usize, chunk: usize) -> Option<Trap> {
        let sources = piece(chunk * units.chunk, units.chunk, units.sources);
        if self.programs.lanes != Lanes::Targets {
            return self.reduce_sources(block, sources);
        }
        let (targets, skip_self) = (units.targets_of(block), self.skip_self);
        let skipped = |sources| if skip_self { lanes_among(&targets, sources) } else { 0 };
        self.programs.reset(&mut self.machine);
        self.reduce_targets(targets.clone(), once(sources), skipped)
    }

    /// Starts from the identity, or goes on from what [`pause`](Self::pause) gave.
    pub(crate) fn resume(&mut self, paused: Option<&[u64]>) {
        match paused {
            Some(record) => self.machine.restore(&self.programs.state, record),
            None => self.programs.reset(&mut self.machine),
        }
    }

    pub(crate) fn pause(&self) -> Vec<u64> {
        let mut record = vec![0; self.programs.record_size()];
        self.save(&mut record);
        record
    }

    /// Writes the outputs of so many targets, whose state is complete.
    pub(crate) fn finish_targets(&mut self, count: usize, output: &mut ColumnsMut) {
        self.machine.copy(&self.programs.state, &self.programs.merged);
        self.finish_merged(count, output);
    }

    pub(crate) fn save(&self, record: &mut [u64]) {
        self.machine.save(&self.programs.state, record);
    }

    /// Merges in the saved state of a block's next unit, and after the last writes its outputs.
    pub(crate) fn gather(&mut self, units: &Units, unit: u64, record: &[u64], to: &mut ColumnsMut) {
        let (programs, (block, chunk)) = (self.programs, units.unit(unit));
        let count = units.targets_of(block).len();
        if chunk == 0 {
            self.machine.restore(&programs.merged, record);
        } else {
            let lanes = if programs.lanes == Lanes::Targets { count } else { self.tile };
            self.machine.restore(&programs.state, record);
            self.machine.run(&programs.merge, first_lanes(lanes));
        }
        if chunk + 1 == units.chunks {
            self.finish_merged(count, to);
        }
    }

    pub(super) fn load_uniform(&mut self) {
        if !std::mem::replace(&mut self.has_uniform, true) {
            self.machine.run(&self.programs.uniform, 1);
        }
    }

    /// Runs the target stage in these `lanes`, whose indices are set.
    pub(super) fn load_targets(&mut self, lanes: u64) {
        self.load_uniform();
        self.machine.run(&self.programs.target, lanes);
    }

    /// Runs the source stage on the first tile of `first..end`, and gives its sources.
    fn load_tile(&mut self, first: usize, end: usize) -> Range<usize> {
        let tile = piece(first, self.tile, end);
        self.machine.set(self.programs.first_source, index(first));
        self.machine.run(&self.programs.sources_in_a_row, first_lanes(tile.len()));
        tile
    }

    /// Adds a pair to the state of each lane of `counted`. The other lanes of `active` keep theirs.
    /// Gives the lowest lane that trapped, and its site.
    #[inline]
    pub(super) fn pair(&mut self, pair: &Pair, active: u64, counted: u64) -> Option<(usize, u32)> {
        if counted == active {
            self.machine.run(&pair.whole, active);
        } else {
            self.machine.set_mask(self.programs.counted, counted);
            self.machine.run(&pair.skippable, active);
        }
        if let Some(bin) = self.programs.bin {
            self.tally.add(&self.machine, bin, counted);
        }
        self.programs.first_trap(&self.machine, counted)
    }

    /// Whether there is a fast path, and the targets in these `lanes` fit it.
    fn targets_fit(&mut self, lanes: u64) -> bool {
        let fast = self.programs.fast.as_ref();
        fast.is_some_and(|fast| fast.holds(&fast.target_fits, &mut self.machine, lanes))
    }

    /// The same for the tile of so many sources.
    fn sources_fit(&mut self, count: usize) -> bool {
        let (lanes, fast) = (first_lanes(count), self.programs.fast.as_ref());
        fast.is_some_and(|fast| fast.holds(&fast.source_fits, &mut self.machine, lanes))
    }

    /// Flushes the state after `add_run`, which takes the fast path and says whether it could. If that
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
            add_run(self, &fast.pair) && fast.holds(&fast.flush, &mut self.machine, active);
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
        self.load_targets(active);
        let (targets_fit, mut is_ready) = (self.targets_fit(active), false);
        let (step, can_sweep) = (self.tile, programs.trap.or(programs.bin).is_none());
        let tiles = |range: Range<usize>| range.clone().step_by(step).zip(repeat(range.end));
        for (first, end) in ranges.flat_map(tiles) {
            let tile = self.load_tile(first, end);
            let fit = targets_fit && self.sources_fit(tile.len());
            for run in tile.clone().step_by(RUN).map(|start| piece(start, RUN, tile.end)) {
                // Gives the lowest lane that trapped, with its source and site.
                let add_run = |worker: &mut Self, pair: &Pair| {
                    if can_sweep && skipped(run.clone()) == 0 {
                        let lanes = run.start - first..run.end - first;
                        worker.machine.sweep(&programs.pick, lanes, &pair.whole, active);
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
                let succeeds = |worker: &mut Self, pair: &Pair| add_run(worker, pair).is_none();
                if fit && self.add_fast_run(active, &mut is_ready, succeeds) {
                    continue;
                }
                if let Some((lane, source, site)) = add_run(self, &programs.pair) {
                    trap = Some(Trap::new(targets.start + lane, source, site));
                    // Only a lower target can still take its place.
                    active = first_lanes(lane);
                    if active == 0 {
                        return trap;
                    }
                }
                self.machine.run(&programs.flush, active);
            }
        }
        trap
    }

    /// Where lanes are sources, reduces some of one target's to a flushed state in each lane, or gives
    /// the first of them that trapped.
    pub(super) fn reduce_sources(&mut self, target: usize, sources: Range<usize>) -> Option<Trap> {
        let (programs, lanes) = (self.programs, self.tile);
        let all = first_lanes(lanes);
        programs.reset(&mut self.machine);
        self.machine.set(programs.target_index, index(target));
        self.load_targets(if programs.lanes == Lanes::Both { all } else { 1 });
        let own = target..target + usize::from(self.skip_self);
        let (target_fits, mut is_ready) = (self.targets_fit(1), false);
        for start in sources.clone().step_by(RUN * lanes) {
            let firsts = || piece(start, RUN * lanes, sources.end).step_by(lanes);
            let add_tile = |worker: &mut Self, pair: &Pair, tile: Range<usize>| {
                let counted = first_lanes(tile.len()) & !lanes_among(&tile, own.clone());
                let (lane, site) = worker.pair(pair, all, counted)?;
                Some(Trap::new(target, tile.start + lane, site))
            };
            let add_run = |worker: &mut Self, pair: &Pair| {
                firsts().all(|first| {
                    let tile = worker.load_tile(first, sources.end);
                    worker.sources_fit(tile.len()) && add_tile(worker, pair, tile).is_none()
                })
            };
            if target_fits && self.add_fast_run(all, &mut is_ready, add_run) {
                continue;
            }
            for first in firsts() {
                let tile = self.load_tile(first, sources.end);
                if let Some(trap) = add_tile(self, &programs.pair, tile) {
                    return Some(trap);
                }
            }
            self.machine.run(&programs.flush, all);
        }
        None
    }

    fn finish_merged(&mut self, count: usize, output: &mut ColumnsMut) {
        if self.programs.lanes == Lanes::Sources {
            self.programs.merge_lanes(&mut self.machine);
        }
        self.programs.finish(&mut self.machine, count, output);
    }
}

/// The mask of the lanes of `items` that are among `others`.
#[inline]
fn lanes_among(items: &Range<usize>, others: Range<usize>) -> u64 {
    let below = |other: usize| first_lanes(other.min(items.end).saturating_sub(items.start));
    below(others.end) & !below(others.start)
}

pub(super) fn index(index: usize) -> Constant {
    Constant::from_bits(Scalar::U64, index as u64)
}
