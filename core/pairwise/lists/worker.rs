//! One thread's part of a call over lists. A long list fills the lanes with its sources, and short
//! lists take a lane each.

use std::cmp::Reverse;
use std::ops::Range;

use crate::cpu::{Frame, Machine, Planes, PlanesMut, Program, Slot, first_lanes, lanes_of};
use crate::ir::{Constant, Function, Scalar, Value};
use crate::pairwise::stages::{Stages, Trap};
use crate::pairwise::tally::Tally;
use crate::reduce::RUN;

/// A list that fills the lanes this many times pays for merging them.
const LONG_TILES: usize = 2;

/// About how many nanoseconds a tile takes outside its programs.
const TILE_COST: u64 = 40;

/// A settled state of the reduction.
type State = Vec<Constant>;

/// A target and its sources.
type List = (usize, Range<usize>);

/// The stages on one frame, where each lane has a target and a source of its own.
pub(super) struct Programs {
    pub(super) frame: Frame,
    identity: State,

    arguments: Vec<Slot>,
    target_index: Slot,
    source_index: Slot,
    /// The lanes whose pair `skippable_pair` counts.
    counted: Slot,
    bin: Option<Slot>,
    trap: Option<Slot>,
    state: Vec<Slot>,
    other: Vec<Slot>,
    output: Vec<Slot>,

    uniform: Program,
    target: Program,
    source: Program,
    pair: Program,
    skippable_pair: Program,
    settle: Program,
    /// `(state, other) -> state`.
    merge: Program,
    finish: Program,
}

impl Programs {
    pub(super) fn new(stages: &Stages) -> crate::Result<Self> {
        let (reduction, mut frame) = (&stages.reduction, Frame::new());
        let mut slots = |function: &Function,
                         values: &[Value],
                         slot: fn(&mut Frame, Scalar) -> Slot| {
            values.iter().map(|&value| slot(&mut frame, function.scalar(value))).collect::<Vec<_>>()
        };
        let [arguments, uniform] = [&stages.uniform.parameters, &stages.uniform.results]
            .map(|values| slots(&stages.uniform, values, Frame::uniform));
        let [target, source, state, other, output] = [
            &stages.target,
            &stages.source,
            &reduction.settle,
            &reduction.settle,
            &reduction.finish,
        ]
        .map(|function| slots(function, &function.results, Frame::varying));
        let [target_index, source_index, counted] =
            [Scalar::U64, Scalar::U64, Scalar::Bool].map(|scalar| frame.varying(scalar));
        let [bin, trap] = [reduction.counts, !stages.traps.is_empty()]
            .map(|is_given| is_given.then(|| frame.varying(Scalar::U32)));

        let skippable = stages.skippable_pair();
        let mut compile = |function, parameters: &[&[Slot]], results: &[Slot]| {
            frame.compile(function, &parameters.concat(), results)
        };
        let pair_parameters = [&uniform[..], &target, &source, &state].concat();
        let pair_results = [&state, bin.as_slice(), trap.as_slice()].concat();
        Ok(Self {
            uniform: compile(&stages.uniform, &[&arguments], &uniform)?,
            target: compile(&stages.target, &[&uniform, &[target_index]], &target)?,
            source: compile(&stages.source, &[&uniform, &[source_index]], &source)?,
            pair: compile(&stages.pair, &[&pair_parameters], &pair_results)?,
            skippable_pair: compile(&skippable, &[&pair_parameters, &[counted]], &pair_results)?,
            settle: compile(&reduction.settle, &[&state], &state)?,
            merge: compile(&reduction.merge, &[&state, &other], &state)?,
            finish: compile(&reduction.finish, &[&state], &output)?,
            identity: reduction.identity.clone(),
            frame,
            arguments,
            target_index,
            source_index,
            counted,
            bin,
            trap,
            state,
            other,
            output,
        })
    }

    /// About how many nanoseconds a pair in every lane takes.
    pub(super) fn tile_cost(&self) -> u64 {
        self.source.cost().saturating_add(self.pair.cost()).saturating_add(TILE_COST)
    }

    pub(super) fn output_scalars(&self) -> impl Iterator<Item = Scalar> {
        self.output.iter().map(|slot| slot.scalar())
    }
}

pub(super) struct Worker<'a> {
    programs: &'a Programs,
    machine: Machine<'a>,
    /// The uniform stage waits for the first pair, since a call may have none.
    has_uniform: bool,
    skip_self: bool,
    tally: Tally<'a>,
}

impl<'a> Worker<'a> {
    pub(super) fn new(
        programs: &'a Programs,
        arguments: &[Constant],
        buffers: &'a [Planes<'a>],
        skip_self: bool,
        tally: Tally<'a>,
    ) -> Self {
        let mut machine = Machine::new(&programs.frame, buffers);
        programs
            .arguments
            .iter()
            .zip(arguments)
            .for_each(|(&slot, &value)| machine.set(slot, value));
        Self { programs, machine, has_uniform: false, skip_self, tally }
    }

    /// The state of each list, or the lowest pair that trapped.
    pub(super) fn reduce_lists(&mut self, lists: &[List]) -> Result<Vec<State>, Trap> {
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
            traps.extend(self.reduce_short(block));
            for (lane, (target, _)) in block.iter().enumerate() {
                states[target - lists[0].0] = self.state(lane);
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
            if let Some((lane, site)) = self.first_trap(counted) {
                return Err(Trap { target: target as u64, source: (first + lane) as u64, site });
            }
        }
        self.machine.run(&programs.settle, all);
        for half in (0..lanes.ilog2()).rev().map(|level| 1 << level) {
            for (&from, &to) in programs.state.iter().zip(&programs.other) {
                for lane in 0..half {
                    self.machine.set_lane(to, lane, self.machine.get(from, half + lane));
                }
            }
            self.machine.run(&programs.merge, first_lanes(half));
        }
        Ok(self.state(0))
    }

    pub(super) fn merge(&mut self, a: &[Constant], b: &[Constant]) -> State {
        self.set_lane(&self.programs.state, 0, a);
        self.set_lane(&self.programs.other, 0, b);
        self.machine.run(&self.programs.merge, 1);
        self.state(0)
    }

    /// Writes the results of these states as the next items of `output`.
    pub(super) fn finish(&mut self, states: &[State], output: &mut PlanesMut) {
        let programs = self.programs;
        for block in states.chunks(programs.frame.lanes()) {
            for (lane, state) in block.iter().enumerate() {
                self.set_lane(&programs.state, lane, state);
            }
            self.machine.run(&programs.finish, first_lanes(block.len()));
            self.machine.write(&programs.output, block.len(), output);
        }
    }

    /// Leaves each list's state in its lane, and gives the lowest trap. The longest list comes first.
    fn reduce_short(&mut self, lists: &[&List]) -> Option<Trap> {
        let (programs, all) = (self.programs, first_lanes(lists.len()));
        for (lane, (target, _)) in lists.iter().enumerate() {
            self.machine.set_lane(programs.target_index, lane, index(*target));
        }
        self.begin(all);
        let (mut failed, mut lowest) = (0, None);
        for step in 0..lists[0].1.len() {
            let left = first_lanes(lists.partition_point(|(_, sources)| step < sources.len()));
            let mut counted = left & !failed;
            for lane in lanes_of(left) {
                let (target, source) = (lists[lane].0, lists[lane].1.start + step);
                self.machine.set_lane(programs.source_index, lane, index(source));
                counted &= !(u64::from(self.skip_self && source == target) << lane);
            }
            self.machine.run(&programs.source, left);
            self.add_pairs(step, all, counted);
            while let Some((lane, site)) = self.first_trap(counted & !failed) {
                let (target, source) = (lists[lane].0 as u64, (lists[lane].1.start + step) as u64);
                lowest = lowest.into_iter().chain([Trap { target, source, site }]).min();
                failed |= 1 << lane;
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
        for (&slot, &value) in programs.state.iter().zip(&programs.identity) {
            self.machine.set(slot, value);
        }
    }

    /// Adds a pair to each lane of `counted`. The other lanes of `active` keep their states.
    fn add_pairs(&mut self, step: usize, active: u64, counted: u64) {
        let (programs, machine) = (self.programs, &mut self.machine);
        if step > 0 && step.is_multiple_of(RUN) {
            machine.run(&programs.settle, active);
        }
        if counted == active {
            machine.run(&programs.pair, active);
        } else {
            machine.set_mask(programs.counted, counted);
            machine.run(&programs.skippable_pair, active);
        }
        if let Some(bin) = programs.bin {
            self.tally.add(machine, bin, counted);
        }
    }

    /// The lowest of `lanes` whose last pair trapped, and its site.
    fn first_trap(&self, lanes: u64) -> Option<(usize, u32)> {
        let slot = self.programs.trap?;
        let lane = self.machine.first_nonzero(slot, lanes)?;
        Some((lane, self.machine.get(slot, lane).bits() as u32))
    }

    fn state(&self, lane: usize) -> State {
        self.programs.state.iter().map(|&slot| self.machine.get(slot, lane)).collect()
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
