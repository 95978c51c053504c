//! A stencil's programs, and their slots.

use crate::Result;
use crate::cpu::{Frame, Program, Slot, Streamed};
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Builder, Compare, Function, Scalar};
use crate::stencil::lowered::Lowered;

pub(super) struct Programs {
    pub(super) frame: Frame,
    /// `(arguments, step) -> uniforms`.
    pub(super) prepare: Program,
    /// In a batch, `(uniforms, z) -> what is the same for all cells of a plane`, and the slot of `z`.
    pub(super) plane: Option<(Program, Slot)>,
    pub(super) update: Update,
    /// One that serves most cells, and cannot trap: [`Lowered::inner`], or the [usual](super::usual) one.
    pub(super) inner: Option<Update>,
    /// The first update, where taps and results are streams.
    pub(super) streamed: Option<Streamed>,
    /// When stepping, `(old, new) -> change`, and the slot of that.
    pub(super) change: Option<(Program, Slot)>,
    pub(super) arguments: Vec<Slot>,
    /// If `prepare` reads it.
    pub(super) step: Option<Slot>,
    pub(super) uniforms: Vec<Slot>,
    pub(super) taps: Vec<Slot>,
    pub(super) old: Vec<Slot>,
    pub(super) new: Vec<Slot>,
    pub(super) trap: Option<Slot>,
    /// About how many nanoseconds one cell's update takes.
    pub(super) cost: f64,
}

pub(super) struct Update {
    /// `(uniforms, those of the plane, coordinates, taps) -> (new, trap)`.
    pub(super) program: Program,
    /// Those that it reads.
    pub(super) coordinates: [Option<Slot>; 3],
}

impl Programs {
    /// The update that every cell takes. Those on the [rim](super::rim) may then take the whole one.
    pub(super) fn first_update(&self) -> &Update {
        self.inner.as_ref().unwrap_or(&self.update)
    }

    pub(super) fn new(lowered: &Lowered, for_most: Option<&Function>) -> Result<Self> {
        let mut frame = Frame::new();
        let (prepare, uniform_count) = (&lowered.prepare, lowered.prepare.results.len());
        let mut arguments = frame.uniform_like(prepare, &prepare.parameters);
        let uniforms = frame.uniform_like(prepare, &prepare.results);
        let reads_step =
            prepare.parameters.last().is_some_and(|step| prepare.use_counts()[step.index()] > 0);
        let prepare = frame.compile(&passes::branch(prepare), &arguments, &uniforms)?;
        let step = arguments.pop().filter(|_| reads_step);

        let (mut shared, mut plane) = (uniforms.clone(), None);
        let mut both = with_inner(lowered, for_most);
        if lowered.is_batch
            && let Some([function, rest]) = by_plane(&both, uniform_count)
        {
            let z = frame.uniform(Scalar::U64);
            let results = frame.uniform_like(&function, &function.results);
            let parameters = [&uniforms[..], &[z]].concat();
            plane = Some((frame.compile(&passes::branch(&function), &parameters, &results)?, z));
            shared.extend(results);
            both = rest;
        }

        let (update, inner) = both.results.split_at(lowered.update.results.len());
        let part =
            |results| on_numbers(&passes::slice(&both, &both.parameters, results), shared.len());
        let update = part(update);
        let mut cell = frame.varying_like(&update, &update.parameters[shared.len()..]);
        let mut new = frame.varying_like(&update, &update.results);
        let mut compile = |function: &Function| -> Result<Update> {
            let (at, uses) = (&function.parameters[shared.len()..], function.use_counts());
            let coordinates = [0, 1, 2].map(|k| (uses[at[k].index()] > 0).then_some(cell[k]));
            let program = frame.compile(
                function,
                &[&shared[..], &cell].concat(),
                &new[..function.results.len()],
            )?;
            Ok(Update { program, coordinates })
        };
        let update = compile(&update)?;
        let inner = for_most.map(|_| compile(&part(inner))).transpose()?;
        let (taps, trap) = (cell.split_off(3), new.split_off(lowered.outputs.len()).pop());

        let (mut old, mut change) = (Vec::new(), None);
        if lowered.is_stepping {
            let function = on_numbers(&lowered.change, 0);
            old = new.iter().map(|slot| frame.varying(slot.scalar())).collect();
            let result = frame.varying_like(&function, &function.results);
            let program = frame.compile(&function, &[&old[..], &new].concat(), &result)?;
            change = Some((program, result[0]));
        }
        let Update { program: first, coordinates } = inner.as_ref().unwrap_or(&update);
        let cost = (first.cost() as f64 + (taps.len() + new.len()) as f64) / frame.lanes() as f64;
        let is_plain = trap.is_none() && plane.is_none() && coordinates.iter().all(Option::is_none);
        let streamed =
            Streamed::new(first, &taps, &[], &Vec::from_iter(new.iter().copied().enumerate()))
                .filter(|_| is_plain);
        Ok(Self {
            frame,
            prepare,
            plane,
            update,
            inner,
            streamed,
            change,
            arguments,
            step,
            uniforms,
            taps,
            old,
            new,
            trap,
            cost,
        })
    }
}

/// The update, with the results of any inner one after its own.
fn with_inner(lowered: &Lowered, inner: Option<&Function>) -> Function {
    let Some(inner) = inner else { return lowered.update.clone() };
    let mut builder = Builder::default();
    let parameters = builder.parameters_like(&lowered.update, &lowered.update.parameters);
    let results = [&lowered.update, inner].map(|update| builder.call(update, &parameters));
    builder.finish(results.concat())
}

/// What an `update` computes from its first `uniforms` and `z` alone, if anything, and then the rest of it,
/// which takes that after those uniforms. So a grid's own parameter is one number, and not a load in each lane.
fn by_plane(update: &Function, uniforms: usize) -> Option<[Function; 2]> {
    const PLANE: Axes = 1;
    const CELL: Axes = 2;
    let mut axes = vec![CELL; update.parameters.len()];
    axes[..uniforms].fill(0);
    axes[uniforms] = PLANE;
    let dependence = Dependence::of_values(update, &axes);
    let cut = passes::frontier(update, &dependence, &update.results, |axes| axes & CELL == 0);
    let is_hoisted =
        |&(value, axes): &(_, _)| axes == PLANE && value != update.parameters[uniforms];
    let hoisted: Vec<_> = cut.into_iter().filter(is_hoisted).map(|(value, _)| value).collect();
    let (before, after) = update.parameters.split_at(uniforms);
    (!hoisted.is_empty()).then(|| {
        let plane = passes::slice(update, &update.parameters[..=uniforms], &hoisted);
        [plane, passes::slice(update, &[before, &hoisted, after].concat(), &update.results)]
    })
}

/// `function`, ready to compile, with a `u32` for each `bool` among its results and its parameters
/// past the first `uniforms`. A tile has a lane for each cell, where a `bool` would be a mask.
fn on_numbers(function: &Function, uniforms: usize) -> Function {
    let mut builder = Builder::default();
    let mut arguments = Vec::new();
    for (k, &parameter) in function.parameters.iter().enumerate() {
        arguments.push(match function.scalar(parameter) {
            Scalar::Bool if k >= uniforms => {
                let (number, zero) =
                    (builder.parameter(Scalar::U32), builder.integer(Scalar::U32, 0));
                builder.compare(Compare::Ne, number, zero)
            }
            scalar => builder.parameter(scalar),
        });
    }
    let mut results = builder.call(function, &arguments);
    for result in &mut results {
        if builder.function().scalar(*result) == Scalar::Bool {
            *result = builder.cast(*result, Scalar::U32);
        }
    }
    passes::branch(&passes::clean(&builder.finish(results)))
}
