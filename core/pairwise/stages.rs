//! A pairwise kernel, cut into the functions that run at each level of its loop nest.

use crate::ir::{Builder, Function, Scalar, TrapSite};
use crate::reduce::Reduction;

/// What both back ends run. Every stage may read the call's buffers.
#[derive(Debug)]
pub(crate) struct Stages {
    /// `(arguments) -> uniform`: what is the same for all pairs.
    pub(crate) uniform: Function,
    /// `(uniform, index) -> target`: what depends on the target alone.
    pub(crate) target: Function,
    /// `(uniform, index) -> source`: what depends on the source alone.
    pub(crate) source: Function,
    /// `(uniform, target, source, state) -> state`, then the bin of a histogram, and then
    /// the trap's number if there are `traps`.
    pub(crate) pair: Function,
    /// In a loop nest, `(uniform, target, source) -> row`: what is the same along the sources' last
    /// axis. `pair` then takes it before the state, and each side has two indices.
    pub(crate) row: Option<Function>,
    /// `pair` for a [patch](super::patch) of pairs at once, if that is quicker.
    pub(crate) patch: Option<Function>,
    /// `pair` without the rare cases of the reduction and of operations, if the kernel is light. It gives
    /// the state, and then whether that is void, so that the pair must go through `pair` after all.
    pub(crate) usual: Option<Function>,
    /// Under a cutoff, whether a pair counts. It takes what `pair` does.
    pub(crate) sieve: Option<Function>,
    pub(crate) reduction: Reduction,
    pub(crate) traps: Vec<TrapSite>,
    pub(crate) buffer_names: Vec<String>,
}

/// The lowest pair that trapped: by target, then by source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Trap {
    pub(crate) target: u64,
    pub(crate) source: u64,
    /// The number of the [`TrapSite`], counted from 1.
    pub(crate) site: u32,
}

impl Stages {
    /// `pair` with one more parameter, a `bool`. Where it is false the pair is skipped: no loop
    /// runs, the state stays, the bin is none and nothing traps.
    pub(crate) fn skippable_pair(&self) -> Function {
        let (pair, mut builder) = (&self.pair, Builder::default());
        let parameters = builder.parameters_like(pair, &pair.parameters);
        let counts = builder.parameter(Scalar::Bool);
        let mut unchanged = parameters[parameters.len() - self.reduction.identity.len()..].to_vec();
        if self.reduction.is_histogram {
            unchanged.push(builder.integer(Scalar::U32, u32::MAX.into()));
        }
        unchanged.push(builder.integer(Scalar::U32, 0));
        let changed = builder.call_with(pair, &parameters, None, Some(counts));
        let results =
            changed.iter().zip(unchanged).map(|(&a, b)| builder.select(counts, a, b)).collect();
        builder.finish(results)
    }
}
