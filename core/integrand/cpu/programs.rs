//! The programs and the slots that both schemes have, with an integral in each lane.

use std::ops::Range;

use crate::Result;
use crate::cpu::{Columns, ColumnsMut, Frame, Machine, Program, Slot, first_lanes};
use crate::integrand::method::Method;
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Constant, Function, Scalar, Value};

/// An integral of the batch, and the site of its first trap.
pub(super) type Trap = (usize, u32);

pub(super) struct Common {
    pub(super) frame: Frame,
    arguments: Vec<Slot>,
    /// `(arguments) -> what is the same for all integrals`.
    uniform: Program,
    index: Slot,
    /// `(that, index) -> (own, trap)`.
    prepare: Program,
    start: Program,
    finish: Program,
    /// The whole context. Each slot is either uniform or in `own`.
    pub(super) context: Vec<Slot>,
    pub(super) own: Vec<Slot>,
    pub(super) state: Vec<Slot>,
    /// Any stage that can trap writes this.
    pub(super) trap: Slot,
    pub(super) output: Vec<Slot>,
    /// About how many nanoseconds it takes to sample in all lanes.
    pub(super) sample_cost: u64,
}

impl Common {
    pub(super) fn new(method: &Method) -> Result<Self> {
        let (whole, mut frame) = (&method.prepare, Frame::new());
        let (arguments, index) = whole.parameters.split_at(whole.parameters.len() - 1);
        let (context_values, trap_value) = whole.results.split_at(whole.results.len() - 1);
        let axes: Vec<_> = whole.parameters.iter().map(|&v| Axes::from(v == index[0])).collect();
        let dependence = Dependence::of_values(whole, &axes);
        let mut shared = hoisted(whole, &dependence, |axes| axes == 0, 0);
        shared.retain(|&value| whole.constant(value).is_none());
        let shared_slots = frame.uniform_like(whole, &shared);

        let (mut context, mut own, mut own_values) = (Vec::new(), Vec::new(), Vec::new());
        for &value in context_values {
            if let Ok(at) = shared.binary_search(&value) {
                context.push(shared_slots[at]);
            } else {
                let slot = frame.varying(whole.scalar(value));
                context.push(slot);
                own.push(slot);
                own_values.push(value);
            }
        }
        let argument_slots = frame.uniform_like(whole, arguments);
        let [index_slot, trap] = [Scalar::U64, Scalar::U32].map(|scalar| frame.varying(scalar));
        let [state, output] =
            [&method.start, &method.finish].map(|stage| frame.varying_like(stage, &stage.results));

        let uniform = passes::slice(whole, arguments, &shared);
        let prepare =
            passes::slice(whole, &[&shared, index].concat(), &[&own_values, trap_value].concat());
        Ok(Self {
            uniform: compile(&mut frame, &uniform, &[&argument_slots], &[&shared_slots])?,
            prepare: compile(
                &mut frame,
                &prepare,
                &[&shared_slots, &[index_slot]],
                &[&own, &[trap]],
            )?,
            start: compile(&mut frame, &method.start, &[&context], &[&state])?,
            finish: compile(&mut frame, &method.finish, &[&context, &state], &[&output])?,
            frame,
            arguments: argument_slots,
            index: index_slot,
            context,
            own,
            state,
            trap,
            output,
            sample_cost: 0,
        })
    }

    /// A thread's machine for a call.
    pub(super) fn machine<'a>(&self, scalars: &[Constant], buffers: &'a [Columns]) -> Machine<'a> {
        let mut machine = Machine::new(&self.frame, buffers);
        machine.set_all(&self.arguments, scalars);
        machine.run(&self.uniform, 1);
        machine
    }

    /// Fills the context and the state of `integrals`, up to the first whose arguments trap.
    pub(super) fn begin(&self, machine: &mut Machine, integrals: Range<usize>) -> Option<Trap> {
        let lanes = first_lanes(integrals.len());
        machine.set_indices(self.index, integrals.start);
        machine.run(&self.prepare, lanes);
        let trap = machine.first_nonzero(self.trap, lanes);
        machine.run(&self.start, trap.map_or(lanes, |(lane, _)| first_lanes(lane) | 1));
        trap.map(|(lane, site)| (integrals.start + lane, site))
    }

    /// Writes the estimates of the first `count` lanes.
    pub(super) fn end(&self, machine: &mut Machine, count: usize, output: &mut ColumnsMut) {
        machine.run(&self.finish, first_lanes(count));
        machine.write(&self.output, count, output);
    }
}

/// The values that vary with just `axes` where `function` is cut by `is_early`, in order.
pub(super) fn hoisted(
    function: &Function,
    dependence: &[Dependence],
    is_early: impl Fn(Axes) -> bool,
    axes: Axes,
) -> Vec<Value> {
    let cut = passes::frontier(function, dependence, &function.results, is_early);
    let mut values: Vec<_> = cut.iter().filter(|cut| cut.1 == axes).map(|cut| cut.0).collect();
    values.sort();
    values.dedup();
    values
}

pub(super) fn compile(
    frame: &mut Frame,
    function: &Function,
    parameters: &[&[Slot]],
    results: &[&[Slot]],
) -> Result<Program> {
    frame.compile(&passes::branch(function), &parameters.concat(), &results.concat())
}
