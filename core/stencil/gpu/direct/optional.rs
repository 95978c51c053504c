//! The taps that only some cells need, by their masks, as where a wall reflects what would have streamed in.

use crate::ir::{Builder, Function, Op, passes};
use crate::stencil::guards::Guards;
use crate::stencil::lowered::{Lowered, Tap};

/// Fewer loads than this are not worth waiting for the masks.
const FEWEST: usize = 4;

pub(super) struct Optional {
    pub(super) taps: Vec<Tap>,
    /// Whether any is needed. It has the parameters of the update, and uses none of these.
    pub(super) are_needed: Function,
}

impl Optional {
    /// Those of the cell's own floats that may stand in for a neighbour's, by a choice that depends on no float.
    pub(super) fn of(lowered: &Lowered) -> Option<Self> {
        let (update, mut builder) = (&lowered.update, Builder::default());
        if update.cost().has_loops {
            return None;
        }
        let parameters = builder.parameters_like(update, &update.parameters);
        let results = builder.call(update, &parameters);
        let tapped = lowered.taps.iter().zip(&parameters[parameters.len() - lowered.taps.len()..]);
        let floats: Vec<_> =
            tapped.filter(|(tap, _)| lowered.fields[tap.field].column.scalar.is_float()).collect();
        let mut guards = Guards::new(&mut builder, |value, op| {
            *op != Op::Bound || floats.iter().all(|tap| *tap.1 != value)
        });
        let (mut taps, mut conditions) = (Vec::new(), Vec::new());
        for &(&tap, &value) in floats.iter().filter(|(tap, _)| tap.offset == [0; 3]) {
            let is_read = guards.reads(value, &results, None);
            let is_beside = lowered.footprint(tap.field).any(|offset| offset != [0; 3]);
            if is_beside && guards.builder.function().constant(is_read).is_none() {
                taps.push(tap);
                conditions.push(is_read);
            }
        }
        let any = builder.any(conditions);
        let are_needed = passes::slice(&builder.finish(Vec::new()), &parameters, &[any]);
        (taps.len() >= FEWEST).then_some(Self { taps, are_needed })
    }
}
