//! The kernel that gives the gradient of another in one of its arguments.

use super::{Masks, Packing, Pullback, PulledBack, weight_parameter};
use crate::Result;
use crate::memo::memo;
use crate::trace::Kernel;
use crate::view::kernel_builder::KernelBuilder;

/// It takes a weight last, and gives the packed gradient.
pub(crate) fn of_argument(kernel: Kernel, position: usize) -> Result<&'static (Kernel, Packing)> {
    memo((kernel, position), |_| {
        let (pullback, scalars) = Pullback::of_parameter(kernel, position, Masks::DEFAULT)?;
        let (mut derived, parameters) = (KernelBuilder::default(), kernel.parameters());
        let arguments = parameters.iter().map(|parameter| derived.take(parameter)).collect();
        let (weights, yes) = (derived.take(&weight_parameter(kernel)), derived.builder.bool(true));
        let PulledBack { gradient, trap, .. } =
            pullback.at(&mut derived.builder, &arguments, weights.scalars, yes);
        let (packing, mut results) =
            Packing::of(&mut derived.builder, &parameters[position].layout, &gradient[scalars]);
        results.extend(trap);
        let gradient_kernel = derived.finish(
            kernel.name(),
            packing.layout.clone(),
            results,
            pullback.traced.traps,
        )?;
        Ok((gradient_kernel, packing))
    })
}
