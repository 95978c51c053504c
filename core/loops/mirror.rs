//! Stages that add a pair and its *mirror* at once: the pair in which its source is the target.
//!
//! Such a stage takes the target's state and then the source's, and gives both, or the bin of each pair.
//! Its trap's number has the mirror's above the pair's own. Its `Target` and `Source` hold what both
//! directions need of their items.

use super::Signature;
use super::cut::{SOURCE, STATE, TARGET};
use super::stages::Stages;
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Binary, Builder, Function, Scalar, TrapSite};
use crate::reduce::{Reducer, Reduction};

/// `stepped` for both directions. It is a term with its step, and has one state, though `axes` has two.
pub(super) fn mirrored(
    stepped: &Function,
    axes: &[Axes],
    reduction: &Reduction,
    signature: &Signature,
) -> Function {
    let (mut builder, width) = (Builder::default(), reduction.identity.len());
    let forward = builder.parameters_like(stepped, &stepped.parameters);
    let (inputs, state) = stepped.parameters.split_at(forward.len() - width);
    let mut backward =
        [&forward[..inputs.len()], &builder.parameters_like(stepped, state)].concat();
    backward.swap(0, 1);
    // A sum starts from +0, and so forgets the sign of a zero term.
    let keeps_zeros = matches!(signature.reducer, Reducer::Extreme(_) | Reducer::Custom { .. });
    let [mut own, mut mirror] =
        passes::mirror(&mut builder, stepped, [&forward, &backward], keeps_zeros);
    let stepped = width + usize::from(reduction.is_histogram);
    let (mut rest, other) = (own.split_off(stepped), mirror.split_off(stepped));
    // Whether a speculative step bails out, or else the trap's number.
    let mut failure = other[0];
    if builder.function().scalar(failure) == Scalar::U32 {
        let bits = builder.integer(Scalar::U32, TrapSite::BITS.into());
        failure = builder.binary(Binary::Shl, failure, bits);
    }
    rest[0] = builder.binary(Binary::Or, rest[0], failure);
    // Each item must fit in both of its roles.
    if let ([.., target, source], [_, _, as_target, as_source]) = (&mut rest[..], &other[..]) {
        *target = builder.binary(Binary::And, *target, *as_source);
        *source = builder.binary(Binary::And, *source, *as_target);
    }
    with_one_rare_branch(&passes::clean(&builder.finish([own, mirror, rest].concat())), axes)
}

/// Joins the rare choices of both terms. The steps stay outside, so that the usual path has only one of each.
fn with_one_rare_branch(both: &Function, axes: &[Axes]) -> Function {
    let dependence = Dependence::of_values(both, axes);
    let cut = passes::frontier(both, &dependence, &both.results, |axes| axes & STATE == 0);
    let mut terms: Vec<_> = cut.into_iter().map(|cut| cut.0).collect();
    terms.retain(|term| !both.parameters.contains(term));
    let term = passes::slice(both, &both.parameters, &terms);
    let step = passes::slice(both, &[&both.parameters[..], &terms].concat(), &both.results);

    let mut builder = Builder::default();
    let parameters = builder.parameters_like(both, &both.parameters);
    let terms =
        builder.call(&passes::join_rare_choices(&term, axes, &[TARGET, SOURCE]), &parameters);
    let results = builder.call(&step, &[parameters, terms].concat());
    builder.finish(results)
}

/// For each scalar of the mirror's state, whether some way to add a pair reads or changes it.
pub(crate) fn touched(stages: &Stages) -> Vec<bool> {
    let width = stages.reduction.identity.len();
    let mut touched = vec![false; width];
    let fast = stages.fast.as_ref().map(|fast| &fast.pair);
    for pair in [Some(&stages.pair), stages.speculative.as_ref(), fast].into_iter().flatten() {
        let (uses, state) = (pair.use_counts(), &pair.parameters[pair.parameters.len() - width..]);
        for (k, part) in state.iter().enumerate() {
            touched[k] |= pair.results[width + k] != *part || uses[part.index()] > 1;
        }
    }
    touched
}

/// The CUDA that counts the `bins` of a pair and of its mirror.
pub(super) fn tallying([own, mirror]: [&String; 2]) -> String {
    if own == mirror {
        return format!("tally(inputs.output, {own}, has_mirror ? 2 : 1);");
    }
    format!("tally(inputs.output, {own});\nif (has_mirror) tally(inputs.output, {mirror});")
}
