//! The mirrored stages as programs on one frame.

use super::ROWS;
use crate::Result;
use crate::cpu::{Frame, Program, Slot};
use crate::ir::{Builder, Constant, Function, Scalar, passes};
use crate::loops::mirror;
use crate::loops::stages::Stages;

pub(super) struct Programs {
    pub(super) frame: Frame,
    pub(super) identity: Vec<Constant>,
    pub(super) arguments: Vec<Slot>,
    pub(super) uniform: Program,
    /// Of the items that a row loads.
    pub(super) index: Slot,
    /// What a test gives.
    pub(super) answer: Slot,
    pub(super) targets: Vec<Row>,
    pub(super) sources: Row,
    /// The slots of the sources that a step needs, and the rest of their state.
    pub(super) touched: Vec<Slot>,
    pub(super) untouched: Vec<Slot>,
    /// For each row of targets.
    pub(super) pairs: Vec<PairSlots>,

    /// Each of these is a step: it adds the sources to all rows of targets, lane by lane.
    pub(super) whole: Program,
    pub(super) skippable: Program,
    pub(super) fast: Option<Program>,

    /// Merges the sources' state into that of the first row of targets, which `finish` reads.
    pub(super) merge: Program,
    pub(super) finish: Program,
    pub(super) output: Vec<Slot>,
}

/// An item in each lane, with its state.
pub(super) struct Row {
    item: Vec<Slot>,
    pub(super) state: Vec<Slot>,
    pub(super) load: Program,
    pub(super) flush: Program,
    pub(super) tests: Option<Tests>,
}

/// Those of a fast path.
pub(super) struct Tests {
    pub(super) fits: Program,
    pub(super) is_ready: Program,
    pub(super) is_finite: Program,
}

/// What a step has for one row of targets, beside the states.
pub(super) struct PairSlots {
    /// The lanes whose pair counts, for a skippable step.
    pub(super) counted: Slot,
    /// A histogram's bin for the pair, and for its mirror if that may be another.
    pub(super) bins: Vec<Slot>,
    pub(super) trap: Option<Slot>,
}

impl Programs {
    pub(super) fn new(stages: &Stages) -> Result<Self> {
        let (reduction, mut frame) = (&stages.reduction, Frame::new());
        let arguments = frame.uniform_like(&stages.uniform, &stages.uniform.parameters);
        let uniform = frame.uniform_like(&stages.uniform, &stages.uniform.results);
        let (index, answer) = (frame.varying(Scalar::U64), frame.varying(Scalar::Bool));
        let fast = stages.fast.as_ref().zip(reduction.flush_finite.as_ref());
        let mut row = |is_target| {
            let load = if is_target { &stages.target } else { &stages.source };
            let item = frame.varying_like(load, &load.results);
            let state = frame.varying_like(&reduction.flush, &reduction.flush.results);
            let tests = fast.map(|(fast, flush)| {
                let fits = if is_target { &fast.target_fits } else { &fast.source_fits };
                let is_finite =
                    passes::slice(flush, &flush.parameters, &flush.results[state.len()..]);
                Result::Ok(Tests {
                    fits: frame.compile(
                        fits,
                        &[&uniform[..], &item, &[index]].concat(),
                        &[answer],
                    )?,
                    is_ready: frame.compile(&fast.is_ready, &state, &[answer])?,
                    is_finite: frame.compile(&is_finite, &state, &[answer])?,
                })
            });
            Result::Ok(Row {
                tests: tests.transpose()?,
                load: frame.compile(load, &[&uniform[..], &[index]].concat(), &item)?,
                flush: frame.compile(&reduction.flush, &state, &state)?,
                item,
                state,
            })
        };
        let (sources, targets) =
            (row(false)?, (0..ROWS).map(|_| row(true)).collect::<Result<Vec<_>>>()?);
        let mut pair = || PairSlots {
            counted: frame.varying(Scalar::Bool),
            bins: (0..bin_count(stages)).map(|_| frame.varying(Scalar::U32)).collect(),
            trap: (!stages.traps.is_empty()).then(|| frame.varying(Scalar::U32)),
        };
        let pairs: Vec<_> = (0..ROWS).map(|_| pair()).collect();

        let (mut parameters, mut results) =
            ([&uniform[..], &sources.item, &sources.state].concat(), Vec::new());
        for (row, pair) in targets.iter().zip(&pairs) {
            parameters.extend(row.item.iter().chain(&row.state).chain([&pair.counted]));
            results.extend(row.state.iter().chain(&pair.bins).chain(&pair.trap));
        }
        results.extend(&sources.state);
        let mut compile =
            |pair, skips| frame.compile(&step(stages, pair, skips), &parameters, &results);
        let (whole, skippable) = (compile(&stages.pair, false)?, compile(&stages.pair, true)?);
        let fast = fast.map(|(fast, _)| compile(&fast.pair, false)).transpose()?;

        let (mut touched, mut untouched) = (sources.item.clone(), Vec::new());
        for (&slot, is_touched) in sources.state.iter().zip(mirror::touched(stages)) {
            if is_touched { &mut touched } else { &mut untouched }.push(slot);
        }
        let (merged, output) =
            (&targets[0].state, frame.varying_like(&reduction.finish, &reduction.finish.results));
        Ok(Self {
            uniform: frame.compile(&stages.uniform, &arguments, &uniform)?,
            merge: frame.compile(
                &reduction.merge,
                &[&merged[..], &sources.state].concat(),
                merged,
            )?,
            finish: frame.compile(&reduction.finish, merged, &output)?,
            identity: reduction.identity.clone(),
            frame,
            arguments,
            index,
            answer,
            targets,
            sources,
            touched,
            untouched,
            pairs,
            whole,
            skippable,
            fast,
            output,
        })
    }

    /// The number of `u64` in the saved state of a row, and at least 1.
    pub(super) fn record_size(&self) -> usize {
        self.sources.state.iter().map(|slot| slot.size()).sum::<usize>().max(1)
    }
}

/// How many different bins a pair and its mirror can have.
fn bin_count(stages: &Stages) -> usize {
    match stages.pair.results[..] {
        [own, mirror, ..] if stages.reduction.is_histogram => 1 + usize::from(own != mirror),
        _ => 0,
    }
}

/// `(uniform, source, its state, (target, state, counted) for each row) -> ((state, bins, trap) for each
/// row, the source's state)`. Only if it `skips` does it read what is counted.
fn step(stages: &Stages, pair: &Function, skips: bool) -> Function {
    let mut builder = Builder::default();
    let mut like = |stage: &Function| builder.parameters_like(stage, &stage.results);
    let (flush, width) = (&stages.reduction.flush, stages.reduction.identity.len());
    let [uniform, source, mut mirror] = [&stages.uniform, &stages.source, flush].map(&mut like);
    let mut results = Vec::new();
    for _ in 0..ROWS {
        let [target, state] =
            [&stages.target, flush].map(|stage| builder.parameters_like(stage, &stage.results));
        let counted = Some(builder.parameter(Scalar::Bool)).filter(|_| skips);
        let before = [state, mirror].concat();
        let arguments = [&uniform[..], &target, &source, &before].concat();
        let mut after = builder.call_with(pair, &arguments, None, counted);
        if let Some(counted) = counted {
            for (new, &old) in after.iter_mut().zip(&before) {
                *new = builder.select(counted, *new, old);
            }
        }
        mirror = after.drain(width..2 * width).collect();
        if bin_count(stages) == 1 {
            after.remove(1);
        }
        results.extend(after);
    }
    results.extend(mirror);
    passes::branch(&passes::clean(&builder.finish(results)))
}
