//! What the rules that sum over levels share in writing their stages.

use crate::element::Flat;
use crate::integrand::draft::Draft;
use crate::ir::{Constant, Value};

/// New parameters for the scalars of a `T` for each component.
pub(super) fn for_each_component<T: Flat>(draft: &mut Draft, name: &str) -> Vec<Value> {
    draft.parameters_of(&T::layout().repeated(draft.components), name)
}

/// A zero of the type of each of `values`.
pub(super) fn zeros_like(draft: &mut Draft, values: &[Value]) -> Vec<Value> {
    let zero = |&value: &Value| {
        let scalar = draft.builder.function().scalar(value);
        draft.builder.constant(Constant::zero(scalar))
    };
    values.iter().map(zero).collect()
}
