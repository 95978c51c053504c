//! The stages of a pairwise kernel as programs on one frame, and the steps that every loop over them takes.

use std::sync::atomic::AtomicU64;

use super::tally;
use crate::Result;
use crate::cpu::{ColumnsMut, Frame, LANES, Machine, Pick, Program, Slot, first_lanes};
use crate::ir::{Constant, Function, Scalar};
use crate::loops::stages::{Fast, Stages};
use crate::storage::Storage;

/// About how many nanoseconds a tile takes outside its programs.
const TILE_COST: u64 = 40;

/// What the lanes hold. A side that they do not hold is uniform, one item at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lanes {
    Targets,
    /// For when targets are too few to fill the lanes.
    Sources,
    /// For when each target has sources of its own.
    Both,
}

#[derive(Debug)]
pub(crate) struct Programs {
    pub(crate) lanes: Lanes,
    pub(crate) frame: Frame,
    pub(crate) identity: Vec<Constant>,

    pub(crate) arguments: Vec<Slot>,
    pub(crate) target_index: Slot,
    pub(crate) source_index: Slot,
    /// The first source of a tile that `sources_in_a_row` gives.
    pub(super) first_source: Slot,
    /// The lanes whose pair counts.
    pub(super) counted: Slot,
    /// A histogram's bin.
    pub(crate) bin: Option<Slot>,
    pub(crate) trap: Option<Slot>,
    /// What the source stage gives.
    pub(super) tile: Vec<Slot>,
    pub(crate) state: Vec<Slot>,
    /// The states so far, which `merge` updates and `finish` reads.
    pub(crate) merged: Vec<Slot>,
    output: Vec<Slot>,

    pub(crate) uniform: Program,
    pub(crate) target: Program,
    /// Always gives a tile of sources, one for each lane.
    pub(crate) source: Program,
    pub(super) sources_in_a_row: Program,
    /// Where lanes are targets, takes one source from the tile.
    pub(crate) pick: Pick,
    pub(crate) pair: Pair,
    /// Under a cutoff, it sets `counted` where a pair may count.
    pub(super) cutoff_predicate: Option<Program>,
    pub(crate) fast: Option<FastPath>,
    pub(crate) flush: Program,
    /// `(merged, state) -> merged`.
    pub(crate) merge: Program,
    finish: Program,

    pub(crate) costs: Costs,
}

/// One way to add a pair.
#[derive(Debug)]
pub(crate) struct Pair {
    pub(crate) whole: Program,
    /// Only in the lanes of `counted`.
    pub(super) skippable: Program,
}

/// The programs of a [`Fast`] way. All but `pair` give their `answer`.
#[derive(Debug)]
pub(crate) struct FastPath {
    pub(crate) pair: Pair,
    pub(crate) target_fits: Program,
    /// Of the tile.
    pub(crate) source_fits: Program,
    pub(crate) is_ready: Program,
    pub(crate) flush: Program,
    answer: Slot,
    /// The state before the run.
    pub(crate) before: Vec<Slot>,
}

impl FastPath {
    /// Whether one of its tests holds in all these `lanes`.
    pub(crate) fn holds(&self, test: &Program, machine: &mut Machine, lanes: u64) -> bool {
        machine.run(test, lanes);
        machine.mask(self.answer) & lanes == lanes
    }
}

/// About how many nanoseconds the programs take that run for each pair in all lanes, for each tile,
/// and for each unit.
#[derive(Debug, Default)]
pub(crate) struct Costs {
    pub(crate) pair: u64,
    pub(crate) tile: u64,
    pub(crate) unit: u64,
}

impl Programs {
    pub(crate) fn new(stages: &Stages, lanes: Lanes) -> Result<Self> {
        let (reduction, mut frame) = (&stages.reduction, Frame::new());
        let arguments = frame.uniform_like(&stages.uniform, &stages.uniform.parameters);
        let mut results = |function: &Function, varying| match varying {
            true => frame.varying_like(function, &function.results),
            false => frame.uniform_like(function, &function.results),
        };
        let (has_targets, picks) = (lanes != Lanes::Sources, lanes == Lanes::Targets);
        let uniform = results(&stages.uniform, false);
        let target = results(&stages.target, has_targets);
        let tile = results(&stages.source, true);
        let source = if picks { results(&stages.source, false) } else { tile.clone() };
        let [state, merged, before] = [(); 3].map(|()| results(&reduction.flush, true));
        let output = results(&reduction.finish, true);
        let target_index =
            if has_targets { frame.varying(Scalar::U64) } else { frame.uniform(Scalar::U64) };
        let (source_index, counted) = (frame.varying(Scalar::U64), frame.varying(Scalar::Bool));
        let bin = reduction.is_histogram.then(|| frame.varying(Scalar::U32));
        let trap = (!stages.traps.is_empty()).then(|| frame.varying(Scalar::U32));

        let (answer, first_source) = (frame.varying(Scalar::Bool), frame.counting());
        let mut compile = |function: &Function, parameters: &[&[Slot]], results: &[Slot]| {
            frame.compile(function, &parameters.concat(), results)
        };
        let pair_parameters = [&uniform[..], &target, &source, &state].concat();
        let pair_results = [&state, bin.as_slice(), trap.as_slice()].concat();
        let mut compile_pair = |pair| {
            let skippable =
                compile(&stages.skippable(pair), &[&pair_parameters, &[counted]], &pair_results)?;
            compile(pair, &[&pair_parameters], &pair_results).map(|whole| Pair { whole, skippable })
        };
        let pair = compile_pair(&stages.pair)?;
        let fast = match (&stages.fast, &reduction.flush_finite) {
            (Some(Fast { pair, target_fits, source_fits, is_ready }), Some(flush))
                if lanes != Lanes::Both =>
            {
                let of_target = [&uniform[..], &target, &[target_index]];
                let of_tile = [&uniform[..], &tile, &[first_source]];
                Some(FastPath {
                    pair: compile_pair(pair)?,
                    target_fits: compile(target_fits, &of_target, &[answer])?,
                    source_fits: compile(source_fits, &of_tile, &[answer])?,
                    is_ready: compile(is_ready, &[&state], &[answer])?,
                    flush: compile(flush, &[&state], &[&state[..], &[answer]].concat())?,
                    answer,
                    before,
                })
            }
            _ => None,
        };
        let cutoff_predicate = stages.cutoff_predicate.as_ref();
        let mut programs = Self {
            cutoff_predicate: (cutoff_predicate
                .map(|test| compile(test, &[&pair_parameters], &[counted])))
            .transpose()?,
            uniform: compile(&stages.uniform, &[&arguments], &uniform)?,
            target: compile(&stages.target, &[&uniform, &[target_index]], &target)?,
            source: compile(&stages.source, &[&uniform, &[source_index]], &tile)?,
            sources_in_a_row: compile(&stages.source, &[&uniform, &[first_source]], &tile)?,
            first_source,
            pick: if picks { Pick::new(&tile, &source) } else { Pick::default() },
            pair,
            fast,
            flush: compile(&reduction.flush, &[&state], &state)?,
            merge: compile(&reduction.merge, &[&merged, &state], &merged)?,
            finish: compile(&reduction.finish, &[&merged], &output)?,
            identity: reduction.identity.clone(),
            costs: Costs::default(),
            lanes,
            frame,
            arguments,
            target_index,
            source_index,
            counted,
            bin,
            trap,
            tile,
            state,
            merged,
            output,
        };
        programs.costs = programs.costs();
        Ok(programs)
    }

    /// The items of `output`, or if the reduction is a histogram, its counts.
    pub(crate) fn output<'a>(&self, output: &'a mut Storage) -> (ColumnsMut<'a>, &'a [AtomicU64]) {
        let (len, stride, scalars) =
            (output.len(), output.column_stride(), self.output.iter().map(|slot| slot.scalar()));
        let bytes = output.host_mut().unwrap_or_default();
        if self.bin.is_none() {
            return (ColumnsMut::new(bytes, len, stride, scalars), &[]);
        }
        let counts = tally::shared(&mut bytemuck::cast_slice_mut(bytes)[..len]);
        (ColumnsMut::new(&mut [], 0, 0, scalars), counts)
    }

    /// The number of `u64` in a saved state.
    pub(crate) fn record_size(&self) -> usize {
        self.state.iter().map(|slot| slot.size()).sum()
    }

    /// Gives every lane the state of no terms.
    pub(crate) fn reset(&self, machine: &mut Machine) {
        machine.set_all(&self.state, &self.identity);
    }

    /// The lowest of `lanes` whose last pair trapped, and its site.
    #[inline]
    pub(crate) fn first_trap(&self, machine: &Machine, lanes: u64) -> Option<(usize, u32)> {
        machine.first_nonzero(self.trap?, lanes)
    }

    /// Leaves in the first lane of `merged` the merge of all its lanes.
    pub(crate) fn merge_lanes(&self, machine: &mut Machine) {
        for half in (0..self.frame.lanes().ilog2()).rev().map(|level| 1 << level) {
            for (&from, &to) in self.merged.iter().zip(&self.state) {
                for lane in 0..half {
                    machine.set_lane(to, lane, machine.get(from, half + lane));
                }
            }
            machine.run(&self.merge, first_lanes(half));
        }
    }

    /// Writes the results of the first `count` lanes of `merged` as the next items of `output`.
    pub(crate) fn finish(&self, machine: &mut Machine, count: usize, output: &mut ColumnsMut) {
        machine.run(&self.finish, first_lanes(count));
        machine.write(&self.output, count, output);
    }

    fn costs(&self) -> Costs {
        let sum = |programs: &[&Program]| {
            programs.iter().fold(0_u64, |sum, program| sum.saturating_add(program.cost()))
        };
        let ends = sum(&[&self.target, &self.finish]);
        let pair = self.fast.as_ref().map_or(&self.pair, |fast| &fast.pair).whole.cost();
        match self.lanes {
            Lanes::Targets => {
                let tile = sum(&[&self.source, &self.flush]).saturating_add(TILE_COST);
                Costs { pair, tile, unit: ends }
            }
            // Merging the lanes takes six rounds, and moves each scalar of each lane once.
            Lanes::Sources | Lanes::Both => {
                let moves = (4 * LANES * self.state.len()) as u64;
                let unit = ends.saturating_add(sum(&[&self.merge; 6])).saturating_add(moves);
                Costs { pair, tile: self.source.cost().saturating_add(TILE_COST), unit }
            }
        }
    }
}
