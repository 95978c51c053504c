//! One thread's part of a call over lists or cells. A long list fills the lanes with its sources, and short
//! lists take a lane each.

use std::cmp::Reverse;
use std::ops::Range;

use super::worker::{Worker, index};
use crate::cpu::{ColumnsMut, LANES, Records, Slot, first_lanes, lanes_of};
use crate::ir::Constant;
use crate::loops::stages::Trap;
use crate::reduce::RUN;
use crate::storage::host;

/// A list that fills the lanes this many times pays for merging them.
const LONG_TILES: usize = 2;

/// A flushed state of the reduction.
type State = Vec<Constant>;

/// A target and its sources.
type List = (usize, Range<usize>);

/// What the source stage gives for each source, worked out once and in some order.
pub(crate) struct Tabulated<'a> {
    records: Records,
    /// The index of the source in each place.
    order: &'a [u32],
}

impl Worker<'_> {
    pub(crate) fn tabulate<'a>(&mut self, order: &'a [u32]) -> crate::Result<Tabulated<'a>> {
        let mut records =
            Records::new(&self.programs.tile, |width| host::with_capacity(order.len() * width))?;
        self.load_uniform();
        for sources in order.chunks(self.programs.frame.lanes()) {
            self.load_sources(sources);
            self.machine.append_to(&mut records, sources.len());
        }
        Ok(Tabulated { records, order })
    }

    /// Moves those of the `sources` that may count for a `target` to the front, and gives their number.
    pub(crate) fn keep_counting(&mut self, target: usize, sources: &mut [u32]) -> usize {
        let (programs, lanes, mut kept) = (self.programs, self.programs.frame.lanes(), 0);
        let Some(test) = &programs.cutoff_predicate else { return sources.len() };
        for first in (0..sources.len()).step_by(lanes) {
            let count = lanes.min(sources.len() - first);
            if first == 0 {
                self.machine.set(programs.target_index, index(target));
                self.load_targets(first_lanes(count));
            }
            self.load_sources(&sources[first..first + count]);
            self.machine.run(test, first_lanes(count));
            for lane in lanes_of(self.machine.mask(programs.counted) & first_lanes(count)) {
                sources[kept] = sources[first + lane];
                kept += 1;
            }
        }
        kept
    }

    /// Runs the source stage on these `sources`, one in each lane.
    fn load_sources(&mut self, sources: &[u32]) {
        let indices = self.machine.row::<u64>(self.programs.source_index);
        indices.iter_mut().zip(sources).for_each(|(index, &source)| *index = source.into());
        self.machine.run(&self.programs.source, first_lanes(sources.len()));
    }

    /// The state of each list, or the lowest pair that trapped.
    pub(crate) fn reduce_lists(&mut self, lists: &[List]) -> Result<Vec<State>, Trap> {
        let (lanes, skip_self) = (self.programs.frame.lanes(), self.skip_self);
        let (mut states, mut traps) = (vec![State::new(); lists.len()], Vec::new());
        let mut short = Vec::new();
        for (state, list @ (target, sources)) in states.iter_mut().zip(lists) {
            // With `skip_self`, each list holds its own target.
            if sources.len() <= usize::from(skip_self) {
                state.clone_from(&self.programs.identity);
            } else if sources.len() < LONG_TILES * lanes {
                short.push(list);
            } else {
                let long = self.reduce_long(*target, sources.clone());
                traps.extend(long.map(|long| *state = long).err());
            }
        }
        short.sort_by_key(|(_, sources)| Reverse(sources.len()));
        for block in short.chunks(lanes) {
            let lanes = block.iter().map(|&&(target, ref sources)| {
                let counts = move |source| (source, !skip_self || source != target);
                (target, sources.clone().map(counts))
            });
            traps.extend(self.reduce_lanes(lanes.collect(), None));
            for (lane, (target, _)) in block.iter().enumerate() {
                states[target - lists[0].0] = self.get_lane(&self.programs.state, lane);
            }
        }
        traps.into_iter().min().map_or(Ok(states), Err)
    }

    /// The state of some of one target's sources, or the first of them that trapped.
    pub(crate) fn reduce_long(&mut self, target: usize, part: Range<usize>) -> Result<State, Trap> {
        self.reduce_sources(target, part).map_or(Ok(()), Err)?;
        self.machine.copy(&self.programs.state, &self.programs.merged);
        self.programs.merge_lanes(&mut self.machine);
        Ok(self.get_lane(&self.programs.merged, 0))
    }

    pub(crate) fn merge(&mut self, a: &[Constant], b: &[Constant]) -> State {
        self.set_lane(&self.programs.merged, 0, a);
        self.set_lane(&self.programs.state, 0, b);
        self.machine.run(&self.programs.merge, 1);
        self.get_lane(&self.programs.merged, 0)
    }

    /// Writes the results of these states as the next items of `output`.
    pub(crate) fn finish(&mut self, states: &[State], output: &mut ColumnsMut) {
        let programs = self.programs;
        for block in states.chunks(programs.frame.lanes()) {
            for (lane, state) in block.iter().enumerate() {
                self.set_lane(&programs.merged, lane, state);
            }
            programs.finish(&mut self.machine, block.len(), output);
        }
    }

    /// Leaves each list's state in its lane, and gives the lowest trap. A list is a target and its
    /// sources, each with whether it counts. With a `table`, they are places in that.
    pub(crate) fn reduce_lanes(
        &mut self,
        mut lists: Vec<(usize, impl Iterator<Item = (usize, bool)>)>,
        table: Option<&Tabulated>,
    ) -> Option<Trap> {
        let (programs, all) = (self.programs, first_lanes(lists.len()));
        for (lane, (target, _)) in lists.iter().enumerate() {
            self.machine.set_lane(programs.target_index, lane, index(*target));
        }
        self.load_targets(all);
        programs.reset(&mut self.machine);
        let (mut left, mut lowest, mut sources) = (all, None, [0; LANES]);
        for step in 0_usize.. {
            let mut counted = 0;
            for lane in lanes_of(left) {
                let Some((source, counts)) = lists[lane].1.next() else {
                    left ^= 1 << lane;
                    continue;
                };
                sources[lane] = source as u64;
                counted |= u64::from(counts) << lane;
            }
            if left == 0 {
                break;
            }
            if let Some(table) = table {
                self.machine.gather(&table.records, &sources);
            } else {
                *self.machine.row(programs.source_index) = sources;
                self.machine.run(&programs.source, left);
            }
            if step > 0 && step.is_multiple_of(RUN) {
                self.machine.run(&programs.flush, all);
            }
            let mut trapped = self.pair(&programs.pair, all, counted);
            while let Some((lane, site)) = trapped {
                let source =
                    table.map_or(sources[lane], |table| table.order[sources[lane] as usize].into());
                let trap = Trap { target: lists[lane].0 as u64, source, site };
                lowest = lowest.into_iter().chain([trap]).min();
                counted ^= 1 << lane;
                trapped = programs.first_trap(&self.machine, counted);
            }
        }
        self.machine.run(&programs.flush, all);
        lowest
    }

    fn get_lane(&self, slots: &[Slot], lane: usize) -> State {
        slots.iter().map(|&slot| self.machine.get(slot, lane)).collect()
    }

    fn set_lane(&mut self, slots: &[Slot], lane: usize, values: &[Constant]) {
        for (&slot, &value) in slots.iter().zip(values) {
            self.machine.set_lane(slot, lane, value);
        }
    }
}
