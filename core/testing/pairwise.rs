//! Shows and forces how a pairwise call is compiled and scheduled.

use crate::loops::dense;
pub use crate::loops::schedule::Schedule;
pub use crate::loops::workload::Shape;
pub use crate::pairwise::drivers::tree::Report as TreeReport;
pub use crate::pairwise::skeletons::symmetric::SymmetricOverride;
use crate::reduce::Reducer;
use crate::{Array, Element, Error, Pairwise, Result};

/// The schedule that the sum over all pairs of `call` gets on its GPU, or on an H100.
pub fn schedule<T, S, O>(call: &Pairwise<T, S, O>) -> Result<Schedule> {
    Ok(dense::schedule(&call.call.op.job(&Reducer::Sum.into())?))
}

/// The shapes that the sum of `call` can get: for many targets, for few, and for a handful.
pub fn shapes<T, S, O>(call: &Pairwise<T, S, O>) -> Result<[Shape; 3]> {
    Ok(call.call.op.job(&Reducer::Sum.into())?.compiled.workload.shapes())
}

/// Makes `call` use `shape` on a GPU, whatever its sizes.
pub fn with_shape<T, S, O>(mut call: Pairwise<T, S, O>, shape: Shape) -> Pairwise<T, S, O> {
    call.call.op.forced.value = Some(shape);
    call
}

/// Makes `call` take the tensor cores if its kernel allows, whatever its sizes, with about so much scratch memory.
/// With none, it does not take them.
pub fn with_matrices<T, S, O>(mut call: Pairwise<T, S, O>, bytes: usize) -> Pairwise<T, S, O> {
    call.call.op.matrix_bytes.value = Some(bytes);
    call
}

/// Says whether and how `call` takes each pair once, whatever that costs. Its sides need only be equally long.
pub fn with_symmetry<T, S, O>(
    mut call: Pairwise<T, S, O>,
    forced: SymmetricOverride,
) -> Pairwise<T, S, O> {
    call.call.op.symmetric.forced.value = Some(forced);
    call
}

/// The IR that the sum of `call` runs for most pairs.
pub fn pair_stage<T, S, O>(call: &Pairwise<T, S, O>) -> Result<String> {
    Ok(call.call.op.job(&Reducer::Sum.into())?.compiled.stages.hottest().to_string())
}

/// The sum of a call that has a `tree`, and what it did. With `force` it takes the tree whatever
/// that costs, and with small leaves.
pub fn tree_sum<T, S, O: Element>(
    mut call: Pairwise<T, S, O>,
    force: bool,
) -> Result<(Array<O>, TreeReport)> {
    let mut settings = call.call.tree.ok_or_else(|| Error::internal("the call has no tree"))?;
    settings.forcing.value = force.then_some(());
    let (output, report) = call.options.execute(|exec| {
        call.call.prepare_spread(exec)?;
        call.call.sum_by(settings, &Reducer::Sum.into(), exec)
    })?;
    Ok((Array::from_storage(output), report.value.unwrap_or_default()))
}
