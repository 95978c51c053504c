//! One thread's part of a call over lists. A long list fills the lanes with its sources, and short
//! lists take a lane each.

use std::cmp::Reverse;
use std::ops::Range;

use crate::cpu::{Machine, Planes, PlanesMut, Slot, first_lanes, lanes_of};
use crate::ir::{Constant, Scalar};
use crate::pairwise::cpu::plan::Plan;
use crate::pairwise::stages::Trap;
use crate::pairwise::tally::Tally;
use crate::reduce::RUN;

/// A list that fills the lanes this many times pays for merging them.
const LONG_TILES: usize = 2;

/// A settled state of the reduction.
type State = Vec<Constant>;

/// A target and its sources.
type List = (usize, Range<usize>);

pub(super) struct Worker<'a> {
    plan: &'a Plan,
    machine: Machine<'a>,
    /// The uniform stage waits for the first pair, since a call may have none.
    has_uniform: bool,
    skip_self: bool,
    tally: Tally<'a>,
}

impl<'a> Worker<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        arguments: &[Constant],
        buffers: &'a [Planes<'a>],
        skip_self: bool,
        tally: Tally<'a>,
    ) -> Self {
        Self {
            plan,
            machine: plan.machine(arguments, buffers),
            has_uniform: false,
            skip_self,
            tally,
        }
    }

    /// The state of each list, or the lowest pair that trapped.
    pub(super) fn reduce_lists(&mut self, lists: &[List]) -> Result<Vec<State>, Trap> {
        let lanes = self.plan.frame.lanes();
        let (mut states, mut traps) = (vec![State::new(); lists.len()], Vec::new());
        let mut short = Vec::new();
        for (state, list @ (target, sources)) in states.iter_mut().zip(lists) {
            // With `skip_self`, each list holds its own target.
            if sources.len() <= usize::from(self.skip_self) {
                state.clone_from(&self.plan.identity);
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
            traps.extend(self.reduce_short(block));
            for (lane, (target, _)) in block.iter().enumerate() {
                states[target - lists[0].0] = self.get_lane(&self.plan.state, lane);
            }
        }
        traps.into_iter().min().map_or(Ok(states), Err)
    }

    /// The state of some of one target's sources, or the first of them that trapped.
    pub(super) fn reduce_long(
        &mut self,
        target: usize,
        sources: Range<usize>,
    ) -> Result<State, Trap> {
        let (plan, lanes) = (self.plan, self.plan.frame.lanes());
        let all = first_lanes(lanes);
        self.machine.set(plan.target_index, index(target));
        self.begin(all);
        for (step, first) in sources.clone().step_by(lanes).enumerate() {
            let tile = first..sources.end.min(first + lanes);
            let mut counted = first_lanes(tile.len());
            self.machine.set_indices(plan.source_index, first);
            self.machine.run(&plan.source, counted);
            if self.skip_self && tile.contains(&target) {
                counted ^= 1 << (target - first);
            }
            self.add_pairs(step, all, counted);
            if let Some((lane, site)) = plan.first_trap(&self.machine, counted) {
                return Err(Trap { target: target as u64, source: (first + lane) as u64, site });
            }
        }
        self.machine.run(&plan.settle, all);
        self.machine.copy(&plan.state, &plan.merged);
        plan.merge_lanes(&mut self.machine);
        Ok(self.get_lane(&plan.merged, 0))
    }

    pub(super) fn merge(&mut self, a: &[Constant], b: &[Constant]) -> State {
        self.set_lane(&self.plan.merged, 0, a);
        self.set_lane(&self.plan.state, 0, b);
        self.machine.run(&self.plan.merge, 1);
        self.get_lane(&self.plan.merged, 0)
    }

    /// Writes the results of these states as the next items of `output`.
    pub(super) fn finish(&mut self, states: &[State], output: &mut PlanesMut) {
        let plan = self.plan;
        for block in states.chunks(plan.frame.lanes()) {
            for (lane, state) in block.iter().enumerate() {
                self.set_lane(&plan.merged, lane, state);
            }
            plan.finish(&mut self.machine, block.len(), output);
        }
    }

    /// Leaves each list's state in its lane, and gives the lowest trap. The longest list comes first.
    fn reduce_short(&mut self, lists: &[&List]) -> Option<Trap> {
        let (plan, all) = (self.plan, first_lanes(lists.len()));
        for (lane, (target, _)) in lists.iter().enumerate() {
            self.machine.set_lane(plan.target_index, lane, index(*target));
        }
        self.begin(all);
        let (mut failed, mut lowest) = (0, None);
        for step in 0..lists[0].1.len() {
            let left = first_lanes(lists.partition_point(|(_, sources)| step < sources.len()));
            let mut counted = left & !failed;
            for lane in lanes_of(left) {
                let (target, source) = (lists[lane].0, lists[lane].1.start + step);
                self.machine.set_lane(plan.source_index, lane, index(source));
                counted &= !(u64::from(self.skip_self && source == target) << lane);
            }
            self.machine.run(&plan.source, left);
            self.add_pairs(step, all, counted);
            while let Some((lane, site)) = plan.first_trap(&self.machine, counted & !failed) {
                let (target, source) = (lists[lane].0 as u64, (lists[lane].1.start + step) as u64);
                lowest = lowest.into_iter().chain([Trap { target, source, site }]).min();
                failed |= 1 << lane;
            }
        }
        self.machine.run(&plan.settle, all);
        lowest
    }

    /// Loads the target of each lane of `active`, and clears its state.
    fn begin(&mut self, active: u64) {
        let plan = self.plan;
        if !std::mem::replace(&mut self.has_uniform, true) {
            self.machine.run(&plan.uniform, 1);
        }
        self.machine.run(&plan.target, active);
        plan.reset(&mut self.machine);
    }

    /// Adds the pairs of one `step` through the lists, and first settles the states if that is due.
    fn add_pairs(&mut self, step: usize, active: u64, counted: u64) {
        let (plan, machine) = (self.plan, &mut self.machine);
        if step > 0 && step.is_multiple_of(RUN) {
            machine.run(&plan.settle, active);
        }
        plan.add_pairs(machine, &mut self.tally, active, counted);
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
