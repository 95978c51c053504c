//! The kernel that gives the gradient of another in one of its arguments.

use super::{Masks, Packing, Slope, Sloped, weight_parameter};
use crate::Result;
use crate::memo::memo;
use crate::trace::Kernel;
use crate::view::draft::Draft;

/// It takes a weight last, and gives the packed gradient.
pub(crate) fn of_argument(kernel: Kernel, position: usize) -> Result<&'static (Kernel, Packing)> {
    memo((kernel, position), |_| {
        let (slope, scalars) = Slope::of_parameter(kernel, position, Masks::USUAL)?;
        let (mut draft, parameters) = (Draft::default(), kernel.parameters());
        let arguments = parameters.iter().map(|parameter| draft.take(parameter)).collect();
        let (weights, yes) = (draft.take(&weight_parameter(kernel)), draft.builder.bool(true));
        let Sloped { gradient, trap, .. } =
            slope.at(&mut draft.builder, &arguments, weights.scalars, yes);
        let (packing, mut results) =
            Packing::of(&mut draft.builder, &parameters[position].layout, &gradient[scalars]);
        results.extend(trap);
        let derived =
            draft.finish(kernel.name(), packing.layout.clone(), results, slope.traced.traps)?;
        Ok((derived, packing))
    })
}
