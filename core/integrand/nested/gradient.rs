//! The gradient of an integrand that gives estimates, as an estimate itself.

use crate::Result;
use crate::derivative::{self, Masks, Packing};
use crate::integrand::estimate;
use crate::ir::{Operand, Value, passes};
use crate::memo::memo;
use crate::trace::{Kernel, Purpose};
use crate::view::Item;
use crate::view::kernel_builder::KernelBuilder;

/// [`derivative::of_argument`] for the kernel of the `values` of a `nested` one. The errors are the gradient of
/// the latter's errors, in which [each inner slope is its own error](Purpose::Errors).
pub(in crate::integrand) fn of_argument(
    nested: Kernel,
    values: Kernel,
    position: usize,
) -> Result<&'static (Kernel, Packing)> {
    memo((nested, position), |_| {
        let (packing, parameters) =
            (&derivative::of_argument(values, position)?.1, nested.parameters());
        let (traced, width) = (nested.trace_recorded(Purpose::Errors)?.0, values.output().width());
        let (function, scalars) = (&traced.function, derivative::scalars_of(&parameters, position));
        let chosen: Vec<_> = (0..function.parameters.len()).map(|k| scalars.contains(&k)).collect();
        let groups = [0..width, width..2 * width];
        let pullback =
            passes::differentiate_each(function, &chosen, Masks::DEFAULT.adjoints, &groups);

        let mut derived = KernelBuilder::default();
        let item: Item = parameters.iter().map(|parameter| derived.take(parameter)).collect();
        let weights = derived.take(&derivative::weight_parameter(values)).scalars;
        let builder = &mut derived.builder;
        let sizes: Vec<_> = weights.iter().map(|&weight| builder.emit(weight.size())).collect();
        let rest = function.results[2 * width..].iter();
        let rest: Vec<_> = rest.map(|&result| builder.zero(function.scalar(result))).collect();
        let arguments = [item.scalars, weights, sizes, rest].concat();
        let found = builder.call_with(&pullback, &arguments, Some(&item.tables), None);

        let (own, gradients) = found.split_at(function.results.len());
        let (slopes, errors) = gradients.split_at(chosen.len());
        let [slopes, errors] =
            [slopes, errors].map(|all| packing.pack(builder, &all[scalars.clone()]));
        let errors: Vec<Value> =
            errors.into_iter().map(|error| builder.emit(error.size())).collect();
        let results = [&slopes, &errors, &own[2 * width..]].concat();
        let layout = estimate::layout(&packing.layout);
        Ok((derived.finish(nested.name(), layout, results, traced.traps)?, packing.clone()))
    })
}
