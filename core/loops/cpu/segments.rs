//! One thread's part of a call over lists or cells. A long list fills the lanes with its sources, and short
//! lists take a lane each.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use crate::cpu::{Machine, PlanesMut, Slot, first_lanes, lanes_of};
use crate::ir::{Constant, Scalar};
use crate::loops::cpu::programs::Programs;
use crate::loops::cpu::tally::Tally;
use crate::loops::stages::Trap;
use crate::reduce::RUN;
use crate::view::Inputs;

/// A list that fills the lanes this many times pays for merging them.
const LONG_TILES: usize = 2;

/// A settled state of the reduction.
type State = Vec<Constant>;

/// A target and its sources.
type List = (usize, Range<usize>);

pub(crate) struct Worker<'a> {
    programs: &'a Programs,
    pub(crate) machine: Machine<'a>,
    /// The uniform stage waits for the first pair, since a call may have none.
    has_uniform: bool,
    skip_self: bool,
    tally: Tally<'a>,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(
        programs: &'a Programs,
        inputs: &'a Inputs,
        skip_self: bool,
        counts: &'a [AtomicU64],
    ) -> Self {
        Self {
            programs,
            machine: programs.machine(inputs),
            has_uniform: false,
            skip_self,
            tally: Tally::new(counts),
        }
    }

    /// The state of each list, or the lowest pair that trapped.
    pub(crate) fn reduce_lists(&mut self, lists: &[List]) -> Result<Vec<State>, Trap> {
        let lanes = self.programs.frame.lanes();
        let (mut states, mut traps) = (vec![State::new(); lists.len()], Vec::new());
        let mut short = Vec::new();
        for (state, list @ (target, sources)) in states.iter_mut().zip(lists) {
            // With `skip_self`, each list holds its own target.
            if sources.len() <= usize::from(self.skip_self) {
                state.clone_from(&self.programs.identity);
            } else if sources.len() < LONG_TILES * lanes {
                short.push(list);
            } else {
                traps.extend(
                    self.reduce_long(*target, sources.clone()).map(|long| *state = long).err(),
                );
            }
        }
        short.sort_by_key(|(_, sources)| Reverse(sources.len()));
        for block in short.chunks(lanes) {
            let skip_self = self.skip_self;
            let lanes = block.iter().map(|&&(target, ref sources)| {
                (
                    target,
                    sources.clone().map(move |source| (source, !skip_self || source != target)),
                )
            });
            traps.extend(self.reduce_lanes(lanes.collect()));
            for (lane, (target, _)) in block.iter().enumerate() {
                states[target - lists[0].0] = self.get_lane(&self.programs.state, lane);
            }
        }
        traps.into_iter().min().map_or(Ok(states), Err)
    }

    /// The state of some of one target's sources, or the first of them that trapped.
    pub(crate) fn reduce_long(
        &mut self,
        target: usize,
        sources: Range<usize>,
    ) -> Result<State, Trap> {
        let (programs, lanes) = (self.programs, self.programs.frame.lanes());
        let all = first_lanes(lanes);
        self.machine.set(programs.target_index, index(target));
        self.begin(all);
        for (step, first) in sources.clone().step_by(lanes).enumerate() {
            let tile = first..sources.end.min(first + lanes);
            let mut counted = first_lanes(tile.len());
            self.machine.set_indices(programs.source_index, first);
            self.machine.run(&programs.source, counted);
            if self.skip_self && tile.contains(&target) {
                counted ^= 1 << (target - first);
            }
            self.add_pairs(step, all, counted);
            if let Some((lane, site)) = programs.first_trap(&self.machine, counted) {
                return Err(Trap { target: target as u64, source: (first + lane) as u64, site });
            }
        }
        self.machine.run(&programs.settle, all);
        self.machine.copy(&programs.state, &programs.merged);
        programs.merge_lanes(&mut self.machine);
        Ok(self.get_lane(&programs.merged, 0))
    }

    pub(crate) fn merge(&mut self, a: &[Constant], b: &[Constant]) -> State {
        self.set_lane(&self.programs.merged, 0, a);
        self.set_lane(&self.programs.state, 0, b);
        self.machine.run(&self.programs.merge, 1);
        self.get_lane(&self.programs.merged, 0)
    }

    /// Writes the results of these states as the next items of `output`.
    pub(crate) fn finish(&mut self, states: &[State], output: &mut PlanesMut) {
        let programs = self.programs;
        for block in states.chunks(programs.frame.lanes()) {
            for (lane, state) in block.iter().enumerate() {
                self.set_lane(&programs.merged, lane, state);
            }
            programs.finish(&mut self.machine, block.len(), output);
        }
    }

    /// Reduces a list in each lane, and writes the results as the next items of `output`.
    pub(crate) fn finish_lanes(
        &mut self,
        lists: Vec<(usize, impl Iterator<Item = (usize, bool)>)>,
        output: &mut PlanesMut,
    ) -> Option<Trap> {
        let (count, trap) = (lists.len(), self.reduce_lanes(lists));
        self.machine.copy(&self.programs.state, &self.programs.merged);
        self.programs.finish(&mut self.machine, count, output);
        trap
    }

    /// Leaves each list's state in its lane, and gives the lowest trap. A list is a target and its
    /// sources, each with whether it counts.
    fn reduce_lanes(
        &mut self,
        mut lists: Vec<(usize, impl Iterator<Item = (usize, bool)>)>,
    ) -> Option<Trap> {
        let (programs, all) = (self.programs, first_lanes(lists.len()));
        for (lane, (target, _)) in lists.iter().enumerate() {
            self.machine.set_lane(programs.target_index, lane, index(*target));
        }
        self.begin(all);
        let (mut left, mut lowest) = (all, None);
        for step in 0.. {
            let mut counted = 0;
            for lane in lanes_of(left) {
                let Some((source, counts)) = lists[lane].1.next() else {
                    left ^= 1 << lane;
                    continue;
                };
                self.machine.set_lane(programs.source_index, lane, index(source));
                counted |= u64::from(counts) << lane;
            }
            if left == 0 {
                break;
            }
            self.machine.run(&programs.source, left);
            self.add_pairs(step, all, counted);
            while let Some((lane, site)) = programs.first_trap(&self.machine, counted) {
                let source = self.machine.get(programs.source_index, lane).bits();
                lowest = lowest
                    .into_iter()
                    .chain([Trap { target: lists[lane].0 as u64, source, site }])
                    .min();
                counted ^= 1 << lane;
            }
        }
        self.machine.run(&programs.settle, all);
        lowest
    }

    /// Loads the target of each lane of `active`, and clears its state.
    fn begin(&mut self, active: u64) {
        let programs = self.programs;
        if !std::mem::replace(&mut self.has_uniform, true) {
            self.machine.run(&programs.uniform, 1);
        }
        self.machine.run(&programs.target, active);
        programs.reset(&mut self.machine);
    }

    /// Adds the pairs of one `step` through the lists, and first settles the states if that is due.
    fn add_pairs(&mut self, step: usize, active: u64, counted: u64) {
        let (programs, machine) = (self.programs, &mut self.machine);
        if step > 0 && step.is_multiple_of(RUN) {
            machine.run(&programs.settle, active);
        }
        programs.add_pairs(machine, &mut self.tally, active, counted);
    }

    fn get_lane(&self, slots: &[Slot], lane: usize) -> State {
        slots.iter().map(|&slot| self.machine.get(slot, lane)).collect()
    }

    fn set_lane(&mut self, slots: &[Slot], lane: usize, values: &[Constant]) {
        slots
            .iter()
            .zip(values)
            .for_each(|(&slot, &value)| self.machine.set_lane(slot, lane, value));
    }
}

fn index(index: usize) -> Constant {
    Constant::from_bits(Scalar::U64, index as u64)
}
