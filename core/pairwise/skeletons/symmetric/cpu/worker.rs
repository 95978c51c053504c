//! One thread's loop over the pairs of two tiles.

use std::ops::Range;
use std::sync::atomic::AtomicU64;

use super::programs::{Programs, Row, Tests};
use super::{ROWS, STEPS};
use crate::cpu::{ColumnsMut, LANES, Machine, Program, first_lanes, lanes_of};
use crate::ir::TrapSite;
use crate::loops::cpu::tally::Tally;
use crate::loops::stages::Trap;
use crate::reduce::RUN;
use crate::view::Inputs;

/// Two tiles, with the saved states of their rows.
pub(super) struct Unit<'a> {
    pub(super) targets: Range<usize>,
    pub(super) sources: Range<usize>,
    pub(super) states: &'a mut [u64],
    /// A tile that meets itself has none: it takes each pair in both orders, and drops the mirrors.
    pub(super) mirrors: Option<&'a mut [u64]>,
}

pub(super) struct Worker<'a> {
    programs: &'a Programs,
    machine: Machine<'a>,
    skip_self: bool,
    tally: Tally<'a>,
    /// The states of the sources, until they are known to be right.
    mirrors: Vec<u64>,
    lowest: Option<Trap>,
}

impl<'a> Worker<'a> {
    pub(super) fn new(
        programs: &'a Programs,
        inputs: &'a Inputs,
        skip_self: bool,
        counts: &'a [AtomicU64],
    ) -> Self {
        let mut machine = Machine::new(&programs.frame, &inputs.columns());
        machine.set_all(&programs.arguments, &inputs.scalars);
        machine.run(&programs.uniform, 1);
        let tally = Tally::new(counts);
        Self { programs, machine, skip_self, tally, mirrors: Vec::new(), lowest: None }
    }

    /// Saves the state of no terms.
    pub(super) fn reset(&mut self, record: &mut [u64]) {
        let state = &self.programs.sources.state;
        self.machine.set_all(state, &self.programs.identity);
        self.machine.save(state, record);
    }

    /// Merges the saved states of a row of so many items, and writes their outputs.
    pub(super) fn finish<'r>(
        &mut self,
        records: impl Iterator<Item = &'r [u64]>,
        count: usize,
        output: &mut ColumnsMut,
    ) {
        let Programs { targets, sources, merge, finish, .. } = self.programs;
        self.machine.set_all(&targets[0].state, &self.programs.identity);
        for record in records {
            self.machine.restore(&sources.state, record);
            self.machine.run(merge, first_lanes(count));
        }
        self.machine.run(finish, first_lanes(count));
        self.machine.write(&self.programs.output, count, output);
    }

    /// Adds a unit's pairs to its states, and gives the lowest that trapped.
    pub(super) fn add(&mut self, unit: Unit) -> Option<Trap> {
        if !self.try_to_add(&unit, true) {
            self.lowest = None;
            self.try_to_add(&unit, false);
        }
        let records = unit.states.chunks_exact_mut(self.programs.record_size());
        for (row, record) in self.programs.targets.iter().zip(records) {
            self.machine.save(&row.state, record);
        }
        unit.mirrors.into_iter().for_each(|mirrors| mirrors.copy_from_slice(&self.mirrors));
        self.lowest.take()
    }

    /// Takes the fast path where it can, if that `is_allowed`. Gives false if the unit must be done without.
    fn try_to_add(&mut self, unit: &Unit, is_allowed: bool) -> bool {
        let (programs, size) = (self.programs, self.programs.record_size());
        let (Programs { targets, sources, .. }, all) = (programs, u64::MAX);
        let lanes: [_; ROWS] =
            std::array::from_fn(|row| first_lanes(unit.targets.len().saturating_sub(row * LANES)));
        let mut targets_fit = is_allowed;
        for (k, (row, record)) in targets.iter().zip(unit.states.chunks_exact(size)).enumerate() {
            targets_fit &= self.load(row, unit.targets.start + k * LANES, lanes[k], record);
        }
        self.mirrors.clear();
        self.mirrors.extend_from_slice(unit.mirrors.as_deref().unwrap_or(unit.states));
        let (mut mirrors, has_mirror) = (std::mem::take(&mut self.mirrors), unit.mirrors.is_some());
        let (mut are_ready, mut was_fast, mut are_finite) = (false, false, true);
        let is_silent = programs.pairs[0].bins.is_empty() && programs.pairs[0].trap.is_none();
        let groups = unit.sources.clone().step_by(LANES).zip(mirrors.chunks_exact_mut(size));
        for (group, (first, record)) in groups.enumerate() {
            let present = first_lanes(unit.sources.end - first);
            let fit = self.load(sources, first, present, record) && targets_fit;
            let mut is_ready = false;
            for run in (0..LANES).step_by(STEPS) {
                let skips = self.skip_self && !has_mirror && run == 0;
                let is_whole = present == all && lanes[ROWS - 1] == all && !skips;
                if fit && is_whole && !is_ready {
                    are_ready = are_ready
                        || targets.iter().all(|row| self.holds(row, |tests| &tests.is_ready));
                    is_ready = are_ready && self.holds(sources, |tests| &tests.is_ready);
                }
                was_fast |= is_ready;
                let program = match &programs.fast {
                    Some(fast) if is_ready => fast,
                    _ if is_whole => &programs.whole,
                    _ => &programs.skippable,
                };
                for step in run..run + STEPS {
                    if is_whole && is_silent {
                        self.machine.run(program, all);
                        self.machine.rotate::<1>(&programs.touched);
                        continue;
                    }
                    let mut counted = lanes.map(|lanes| lanes & present.rotate_right(step as u32));
                    if skips && step == 0 {
                        counted[group] = 0;
                    }
                    self.step(program, counted, has_mirror, [unit.targets.start, first, step]);
                }
                self.machine.rotate::<STEPS>(&programs.untouched);
                self.machine.run(&sources.flush, all);
                if (run + STEPS).is_multiple_of(RUN) {
                    targets.iter().for_each(|row| self.machine.run(&row.flush, all));
                }
            }
            are_finite &= !is_ready || self.holds(sources, |tests| &tests.is_finite);
            self.machine.save(&sources.state, record);
        }
        self.mirrors = mirrors;
        !was_fast
            || are_finite
                && self.lowest.is_none()
                && targets.iter().all(|row| self.holds(row, |tests| &tests.is_finite))
    }

    /// Loads these `lanes` of a row from the item `first` on, and its state. Says whether it is full, and fits a fast path.
    fn load(&mut self, row: &Row, first: usize, lanes: u64, record: &[u64]) -> bool {
        self.machine.restore(&row.state, record);
        if lanes != 0 {
            self.machine.set_indices(self.programs.index, first);
            self.machine.run(&row.load, lanes);
        }
        lanes == u64::MAX
            && self.holds(row, |tests| &tests.fits)
            && self.holds(row, |tests| &tests.is_finite)
    }

    /// Whether there is a fast path, and one of its tests holds in all lanes of a row.
    fn holds(&mut self, row: &Row, test: fn(&Tests) -> &Program) -> bool {
        row.tests.as_ref().is_some_and(|tests| {
            self.machine.run(test(tests), u64::MAX);
            self.machine.mask(self.programs.answer) == u64::MAX
        })
    }

    /// Adds the pairs of the lanes that are `counted` in each row, and moves the sources on by a lane.
    fn step(
        &mut self,
        program: &Program,
        counted: [u64; ROWS],
        has_mirror: bool,
        [first_target, first_source, step]: [usize; 3],
    ) {
        let pairs = || self.programs.pairs.iter().zip(counted);
        pairs().for_each(|(pair, lanes)| self.machine.set_mask(pair.counted, lanes));
        self.machine.run(program, u64::MAX);
        for (row, (pair, lanes)) in pairs().enumerate() {
            let times = if has_mirror && pair.bins.len() == 1 { 2 } else { 1 };
            for &bins in pair.bins.iter().take(1 + usize::from(has_mirror)) {
                self.tally.add_times(&self.machine, bins, lanes, times);
            }
            let traps = |&trap: &_| self.machine.first_nonzero(trap, lanes).is_some();
            let Some(trap) = pair.trap.filter(traps) else { continue };
            for lane in lanes_of(lanes) {
                let (own, other) =
                    (first_target + row * LANES + lane, first_source + (lane + step) % LANES);
                let sites = self.machine.get(trap, lane).bits() as u32;
                let both = [
                    Trap::new(own, other, sites % (1 << TrapSite::BITS)),
                    Trap::new(other, own, sites >> TrapSite::BITS),
                ];
                self.lowest =
                    both.into_iter().filter(|trap| trap.site != 0).chain(self.lowest).min();
            }
        }
        self.machine.rotate::<1>(&self.programs.touched);
    }
}
