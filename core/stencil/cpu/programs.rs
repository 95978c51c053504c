//! A stencil's programs, and their slots.

use crate::Result;
use crate::cpu::{Frame, Program, Slot};
use crate::ir::{Builder, Compare, Function, Scalar, passes};
use crate::stencil::lowered::Lowered;

pub(super) struct Programs {
    pub(super) frame: Frame,
    /// `(arguments, step) -> uniforms`.
    pub(super) prepare: Program,
    /// `(uniforms, coordinates, taps) -> (new, trap)`.
    pub(super) update: Program,
    /// When stepping, `(old, new) -> change`, and the slot of that.
    pub(super) change: Option<(Program, Slot)>,
    pub(super) arguments: Vec<Slot>,
    /// If `prepare` reads it.
    pub(super) step: Option<Slot>,
    pub(super) uniforms: Vec<Slot>,
    /// Those that `update` reads.
    pub(super) coordinates: [Option<Slot>; 3],
    pub(super) taps: Vec<Slot>,
    pub(super) old: Vec<Slot>,
    pub(super) new: Vec<Slot>,
    pub(super) trap: Option<Slot>,
    /// About how many nanoseconds one cell's update takes.
    pub(super) cost: f64,
}

impl Programs {
    pub(super) fn new(lowered: &Lowered) -> Result<Self> {
        let mut frame = Frame::new();
        let (prepare, uniform_count) = (&lowered.prepare, lowered.prepare.results.len());
        let mut arguments = frame.uniform_like(prepare, &prepare.parameters);
        let uniforms = frame.uniform_like(prepare, &prepare.results);
        let reads_step =
            prepare.parameters.last().is_some_and(|step| prepare.use_counts()[step.index()] > 0);
        let prepare = frame.compile(&passes::branch(prepare), &arguments, &uniforms)?;
        let step = arguments.pop().filter(|_| reads_step);

        let update = on_numbers(&lowered.update, uniform_count);
        let (per_cell, uses) = (&update.parameters[uniform_count..], update.use_counts());
        let mut cell = frame.varying_like(&update, per_cell);
        let coordinates = [0, 1, 2].map(|k| (uses[per_cell[k].index()] > 0).then_some(cell[k]));
        let mut new = frame.varying_like(&update, &update.results);
        let update = frame.compile(&update, &[&uniforms[..], &cell].concat(), &new)?;
        let (taps, trap) = (cell.split_off(3), new.split_off(lowered.outputs.len()).pop());

        let (mut old, mut change) = (Vec::new(), None);
        if lowered.is_stepping {
            let function = on_numbers(&lowered.change, 0);
            old = new.iter().map(|slot| frame.varying(slot.scalar())).collect();
            let result = frame.varying_like(&function, &function.results);
            let program = frame.compile(&function, &[&old[..], &new].concat(), &result)?;
            change = Some((program, result[0]));
        }
        let cost = (update.cost() as f64 + (taps.len() + new.len()) as f64) / frame.lanes() as f64;
        Ok(Self {
            frame,
            prepare,
            update,
            change,
            arguments,
            step,
            uniforms,
            coordinates,
            taps,
            old,
            new,
            trap,
            cost,
        })
    }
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
