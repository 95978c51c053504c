//! Kernels that take what another does and more, and that can be differentiated as that one can.

use super::{blank_absent, reads};
use crate::Result;
use crate::element::Layout;
use crate::ir::{Value, passes};
use crate::memo::memo;
use crate::trace::{Kernel, Neighbour, Parameter, Purpose, Traced};
use crate::view::kernel_builder::{KernelBuilder, parts_of};

/// Such a kernel, under construction. It numbers its slices as the other does.
pub(crate) struct Extension {
    pub(crate) derived: KernelBuilder,
    /// The other kernel, and what to call its function with.
    pub(crate) traced: Traced,
    pub(crate) arguments: Vec<Value>,
    /// The scalars of the new parameters.
    pub(crate) more: Vec<Value>,
    name: &'static str,
}

impl Extension {
    /// The new parameters come last, or in a tuple `beside` the parameter at that position. They hold no slice.
    pub(crate) fn new(kernel: Kernel, new: Vec<Parameter>, beside: Option<usize>) -> Result<Self> {
        let (traced, mut parameters) =
            (kernel.trace_recorded(Purpose::Gradient)?.0, kernel.parameters());
        let own: Vec<_> = parameters.iter().map(|parameter| parts_of(parameter).0.len()).collect();
        match beside.map(|position| &mut parameters[position]) {
            Some(old) => *old = Parameter::tuple(old.name, [vec![old.clone()], new].concat()),
            None => parameters.extend(new),
        }
        let (mut derived, mut arguments, mut more) =
            (KernelBuilder::default(), Vec::new(), Vec::new());
        for (position, parameter) in parameters.iter().enumerate() {
            let mut scalars = derived.take(parameter).scalars;
            more.extend(scalars.split_off(own.get(position).copied().unwrap_or(0)));
            arguments.extend(scalars);
        }
        let of_stencil = &traced.function.parameters[arguments.len()..];
        arguments.extend(derived.builder.parameters_like(&traced.function, of_stencil));
        derived.neighbours = traced.neighbours.clone();
        Ok(Self { derived, traced, arguments, more, name: kernel.name() })
    }

    /// Takes the trap's number off the `results` of the other kernel, if it has one.
    pub(crate) fn take_trap(&self, results: &mut Vec<Value>) -> Option<Value> {
        results.pop_if(|_| !self.traced.traps.is_empty())
    }

    pub(crate) fn finish(
        self,
        output: Layout,
        mut results: Vec<Value>,
        trap: Option<Value>,
    ) -> Result<Kernel> {
        results.extend(trap);
        let traps = if trap.is_some() { self.traced.traps } else { Vec::new() };
        self.derived.finish(self.name, output, results, traps)
    }
}

/// The kernel whose result is what `step` makes of that of `kernel`. The later parameters of `step` are
/// in a tuple with the first of `kernel`.
pub(crate) fn followed(kernel: Kernel, step: Kernel) -> Result<Kernel> {
    let derive = |_: &_| {
        let mut new = Extension::new(kernel, step.parameters().split_off(1), Some(0))?;
        let mut terms = new.derived.builder.call(&new.traced.function, &new.arguments);
        let trap = new.take_trap(&mut terms);
        terms.extend(&new.more);
        let results = new.derived.builder.call(&step.trace()?.function, &terms);
        new.finish(step.output(), results, trap)
    };
    memo((kernel, step), derive).copied()
}

/// The kernel that gives the derivative of each float of the result, along a direction in the parameter at
/// `position`. It takes that direction last, or in a tuple with that parameter if it `is_beside` it.
///
/// A stencil then takes one more item of the result's type, for fixed cells to keep.
pub(crate) fn tangent(kernel: Kernel, position: usize, is_beside: bool) -> Result<Kernel> {
    let derive = |_: &_| {
        let (parameters, output) = (kernel.parameters(), kernel.output());
        let (layout, window_rank) =
            (parameters[position].layout.as_numbers(), parameters[position].window_rank);
        let mut more = vec![Parameter { window_rank, ..Parameter::of_layout("direction", layout) }];
        if parameters.iter().any(|parameter| parameter.window_rank.is_some()) {
            more.push(Parameter::of_layout("kept", output.clone()));
        }
        let mut new = Extension::new(kernel, more, is_beside.then_some(position))?;
        let (function, builder) = (&new.traced.function, &mut new.derived.builder);
        let zero = |&parameter: &Value| builder.zero(function.scalar(parameter));
        let mut tangents: Vec<_> = function.parameters.iter().map(zero).collect();
        let mut is_chosen = vec![false; tangents.len()];
        for (offset, scalars) in reads(&parameters, position, &new.traced) {
            let mut direction = new.more.clone();
            if window_rank.is_some() {
                new.derived.neighbours.push(Neighbour { window: parameters.len(), offset });
                let columns = parameters[position].layout.as_numbers().columns().into_iter();
                direction = columns.map(|column| builder.parameter(column.scalar)).collect();
            }
            for (place, along) in scalars.zip(direction) {
                if builder.function().scalar(along).is_float() {
                    (tangents[place], is_chosen[place]) = (along, true);
                }
            }
        }
        let arguments = [&new.arguments[..], &tangents].concat();
        let mut results = builder.call(&passes::tangent(function, &is_chosen), &arguments);
        let slopes = results.split_off(function.results.len());
        for (result, slope) in results.iter_mut().zip(slopes) {
            if builder.function().scalar(slope).is_float() {
                *result = slope;
            }
        }
        blank_absent(builder, &output, &mut results);
        let trap = new.take_trap(&mut results);
        new.finish(output, results, trap)
    };
    memo((kernel, position, is_beside), derive).copied()
}
