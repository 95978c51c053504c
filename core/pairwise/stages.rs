//! A pairwise kernel, cut into the functions that run at each level of its loop nest.

use crate::ir::{Buffer, Builder, Constant, Function, Scalar, TrapSite};

/// No more than this many pairs are added to a state between two settlings. Each can add 6e-8 of
/// an `f32` run to its error, and a sum is promised to 2e-6.
pub(crate) const RUN: usize = 32;

/// How terms are combined, as IR. A state is a list of scalars.
#[derive(Debug)]
pub(crate) struct Reduction {
    /// The state of no terms.
    pub(crate) identity: Vec<Constant>,
    /// `(state) -> state`. It runs at least every [`RUN`] terms, and after the last.
    pub(crate) settle: Function,
    /// `(state, state) -> state`, for two settled states. The result is settled.
    pub(crate) merge: Function,
    /// `(state) -> output`, for a settled state.
    pub(crate) finish: Function,
}

/// What both back ends run. Every stage may read the call's buffers.
#[derive(Debug)]
pub(crate) struct Stages {
    /// `(arguments) -> uniform`: what is the same for all pairs.
    pub(crate) uniform: Function,
    /// `(uniform, index) -> target`: what depends on the target alone.
    pub(crate) target: Function,
    /// `(uniform, index) -> source`: what depends on the source alone.
    pub(crate) source: Function,
    /// `(uniform, target, source, state) -> state`, and then the trap's number if there are `traps`.
    pub(crate) pair: Function,
    pub(crate) reduction: Reduction,
    pub(crate) traps: Vec<TrapSite>,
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
    /// runs, the state stays and nothing traps.
    pub(crate) fn skippable_pair(&self) -> Function {
        let (pair, mut builder) = (&self.pair, Builder::default());
        let parameters: Vec<_> =
            pair.parameters.iter().map(|&value| builder.parameter(pair.scalar(value))).collect();
        let counts = builder.parameter(Scalar::Bool);
        let mut unchanged = parameters[parameters.len() - self.reduction.identity.len()..].to_vec();
        unchanged.push(builder.integer(Scalar::U32, 0));
        let changed = builder.call_with(pair, &parameters, Buffer(0), Some(counts));
        let results =
            changed.iter().zip(unchanged).map(|(&a, b)| builder.select(counts, a, b)).collect();
        builder.finish(results)
    }
}
