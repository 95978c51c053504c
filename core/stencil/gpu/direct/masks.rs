//! Masks that nearly all cells have clear, as where a wall reflects what would have streamed in.

use crate::ir::{Builder, Constant, passes};
use crate::stencil::lowered::{Lowered, Tap};

/// Fewer loads than this are not worth a path of their own.
const FEWEST_SPARED: usize = 4;

/// Whether a tap is a `bool` or an integer.
pub(super) fn is_mask(lowered: &Lowered, tap: &Tap) -> bool {
    !lowered.fields[tap.field].column.scalar.is_float()
}

/// The number, 0 or 1, that all masks have where the update needs none of the cell's own floats in place of its neighbours'.
pub(super) fn usual(lowered: &Lowered) -> Option<u64> {
    let (update, first) = (&lowered.update, lowered.update.parameters.len() - lowered.taps.len());
    let spares = |&usual: &u64| {
        let mut builder = Builder::default();
        let parameters = builder.parameters_like(update, &update.parameters);
        let mut arguments = parameters.clone();
        for (tap, argument) in lowered
            .taps
            .iter()
            .zip(&mut arguments[first..])
            .filter(|(tap, _)| is_mask(lowered, tap))
        {
            *argument = builder
                .constant(Constant::from_bits(lowered.fields[tap.field].column.scalar, usual));
        }
        let results = builder.call(update, &arguments);
        let function = passes::slice(&builder.finish(Vec::new()), &parameters, &results);
        let uses = function.use_counts();
        let floats = lowered
            .taps
            .iter()
            .zip(&function.parameters[first..])
            .filter(|(tap, _)| !is_mask(lowered, tap));
        let spared: Vec<_> = floats.filter(|(_, value)| uses[value.index()] == 0).collect();
        spared.len() >= FEWEST_SPARED && spared.iter().all(|(tap, _)| tap.offset == [0; 3])
    };
    let has_masks = lowered.taps.iter().any(|tap| is_mask(lowered, tap) && tap.offset != [0; 3]);
    [0, 1].into_iter().filter(|_| has_masks).find(spares)
}
