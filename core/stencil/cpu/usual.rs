//! Finds what a stencil's tests of its coordinates give for most cells, such as that a cell is no source, or is not fixed.
//!
//! With those answers built in, the update needs no coordinates. The few planes, rows and columns with other answers
//! then take the whole update, as a [rim](super::rim) does.

use std::ops::Range;

use crate::Result;
use crate::cpu::{Frame, LANES, Machine, Program, Slot, first_lanes, lanes_of};
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Builder, Function, Scalar, Value};
use crate::stencil::job::Job;
use crate::stencil::lowered::Lowered;

/// The three lowest bits are the grid's axes.
const OTHER: Axes = 8;

/// For each axis, the coordinates at which cells take the whole update.
pub(super) type Unusual = [Vec<Range<i64>>; 3];

/// The conditions in an update that each follow from one coordinate, and are the same in every step.
pub(super) struct Tests {
    frame: Frame,
    arguments: Vec<Slot>,
    coordinate: Slot,
    axes: [AxisTests; 3],
}

struct AxisTests {
    values: Vec<Value>,
    /// `(arguments, coordinate) -> answers`.
    program: Program,
    answers: Vec<Slot>,
}

/// For each axis, what each of its tests usually gives.
pub(super) type Answers = [Vec<bool>; 3];

impl Tests {
    /// `None` if there are none.
    pub(super) fn of(lowered: &Lowered) -> Result<Option<Self>> {
        let Lowered { prepare, update, .. } = lowered;
        let (arguments, uniforms) = (prepare.parameters.len() - 1, prepare.results.len());
        let of_step = Dependence::of_values(
            prepare,
            &Vec::from_iter((0..=arguments).map(|k| OTHER * Axes::from(k == arguments))),
        );
        let mut axes: Vec<_> = prepare
            .results
            .iter()
            .map(|result| of_step[result.index()].axes)
            .chain([1, 2, 4])
            .collect();
        axes.resize(update.parameters.len(), OTHER);
        let is_outer = |axes: Axes| axes < OTHER && axes.count_ones() <= 1;
        let cut = passes::frontier(
            update,
            &Dependence::of_values(update, &axes),
            &update.results,
            is_outer,
        );
        let along = |axis: usize| {
            let is_test = |&&(value, axes): &&(Value, Axes)| {
                axes == 1 << axis && update.scalar(value) == Scalar::Bool
            };
            Vec::from_iter(cut.iter().filter(is_test).map(|test| test.0))
        };
        if lowered.is_batch || lowered.inner.is_some() || (0..3).all(|axis| along(axis).is_empty())
        {
            return Ok(None);
        }
        let mut frame = Frame::new();
        let (slots, coordinate) = (
            frame.uniform_like(prepare, &prepare.parameters[..arguments]),
            frame.varying(Scalar::U64),
        );
        let [z, y, x] = [0, 1, 2].map(|axis| -> Result<AxisTests> {
            let (values, mut builder) = (along(axis), Builder::default());
            let mut given = builder.parameters_like(prepare, &prepare.parameters[..arguments]);
            given.push(builder.index(0));
            let mut given = builder.call(prepare, &given);
            given.push(builder.parameter(Scalar::U64));
            let taken =
                [&update.parameters[..uniforms], &[update.parameters[uniforms + axis]]].concat();
            let results = builder.call(&passes::slice(update, &taken, &values), &given);
            let (function, answers) = (
                passes::branch(&passes::clean(&builder.finish(results))),
                frame.varying_like(update, &values),
            );
            let program =
                frame.compile(&function, &[&slots[..], &[coordinate]].concat(), &answers)?;
            Ok(AxisTests { values, program, answers })
        });
        Ok(Some(Self { frame, arguments: slots, coordinate, axes: [z?, y?, x?] }))
    }

    /// The commoner answer to each test in a `job`, and where any has the other.
    pub(super) fn run(&self, job: &Job) -> (Answers, Unusual) {
        let (mut machine, lanes) =
            (Machine::new(&self.frame, &job.inputs.columns()), self.frame.lanes());
        machine.set_all(&self.arguments, &job.inputs.scalars);
        let (mut answers, mut unusual) = (Answers::default(), Unusual::default());
        for (axis, tests) in
            self.axes.iter().enumerate().filter(|(_, tests)| !tests.values.is_empty())
        {
            let (extent, count) = (job.shape[axis], tests.answers.len());
            let active = |first: usize| first_lanes(lanes.min(extent - first));
            let mut masks = Vec::with_capacity(extent.div_ceil(LANES) * count);
            for first in (0..extent).step_by(lanes) {
                machine.set_indices(self.coordinate, first);
                machine.run(&tests.program, active(first));
                masks.extend(tests.answers.iter().map(|&slot| machine.mask(slot) & active(first)));
            }
            let holds = |test: usize| {
                masks[test..]
                    .iter()
                    .step_by(count)
                    .map(|mask| mask.count_ones() as usize)
                    .sum::<usize>()
            };
            answers[axis] = (0..count).map(|test| 2 * holds(test) > extent).collect();
            for (masks, first) in masks.chunks(count).zip((0..).step_by(lanes)) {
                let each = masks
                    .iter()
                    .zip(&answers[axis])
                    .map(|(&mask, &usually)| if usually { !mask } else { mask });
                for at in lanes_of(each.fold(0, |any, mask| any | mask) & active(first))
                    .map(|lane| (first + lane) as i64)
                {
                    match unusual[axis].last_mut() {
                        Some(last) if last.end == at => last.end += 1,
                        _ => unusual[axis].push(at..at + 1),
                    }
                }
            }
        }
        (answers, unusual)
    }

    /// The update with the `answers` of as few axes as leave it no coordinate, trap or unknown loop, and those axes.
    pub(super) fn built_in(
        &self,
        lowered: &Lowered,
        answers: &Answers,
    ) -> Option<(Function, [bool; 3])> {
        let (update, uniforms) = (&lowered.update, lowered.prepare.results.len());
        let with = |axes: [bool; 3]| {
            let mut builder = Builder::default();
            let (mut taken, mut given) =
                (update.parameters.clone(), builder.parameters_like(update, &update.parameters));
            for axis in (0..3).filter(|&axis| axes[axis]) {
                taken.extend(&self.axes[axis].values);
                given.extend(answers[axis].iter().map(|&answer| builder.bool(answer)));
            }
            let mut results = builder.call(&passes::slice(update, &taken, &update.results), &given);
            let never_traps = results
                .split_off(lowered.outputs.len())
                .iter()
                .all(|&trap| builder.function().is_zero(trap));
            let function = passes::clean(&builder.finish(results));
            let uses = function.use_counts();
            let is_plain =
                function.parameters[uniforms..][..3].iter().all(|at| uses[at.index()] == 0);
            (never_traps && is_plain && !function.cost().is_guess).then_some((function, axes))
        };
        // Cells of one row lie side by side, so they are the quickest to take again.
        [1, 2, 4, 3, 5, 6, 7]
            .into_iter()
            .find_map(|bits| with([1, 2, 4].map(|axis| bits & axis != 0)))
    }
}
