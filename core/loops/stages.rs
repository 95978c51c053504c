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
    /// In a grid loop, `(uniform, target, source) -> row`: what is the same along the sources' last
    /// axis. `pair` then takes it before the state, and each side has two indices.
    pub(crate) row: Option<Function>,
    /// `pair`, or the `fast` one if there is one, for a [register tile](super::register_tile) of pairs at once, if that is quicker.
    pub(crate) register_tile: Option<Function>,
    /// `pair` without the rare cases of the reduction, if that pays. It gives
    /// the state, and then whether it bails out, so that the pair must go through `pair` after all.
    pub(crate) speculative: Option<Function>,
    pub(crate) fast: Option<Fast>,
    /// Under a cutoff, whether a pair may count. It takes what `pair` does.
    pub(crate) cutoff_predicate: Option<Function>,
    pub(crate) reduction: Reduction,
    pub(crate) traps: Vec<TrapSite>,
    pub(crate) buffer_names: Vec<String>,
}

/// A quicker way to add a run of terms to a sum, for inputs of moderate size. A loop may take it if the
/// target and each source fit, and the sum is ready. If the reduction's `flush_finite` then fails, the
/// loop goes back to an earlier state, and takes those pairs by [`Stages::pair`].
#[derive(Debug)]
pub(crate) struct Fast {
    /// It takes and gives what [`Stages::pair`] does.
    pub(crate) pair: Function,
    /// `(uniform, target, index) -> bool`.
    pub(crate) target_fits: Function,
    /// `(uniform, source, index) -> bool`.
    pub(crate) source_fits: Function,
    /// `(state) -> bool`: whether the sum is so large that it cannot miss a term that underflows. Once
    /// that has held, it may be taken to hold.
    pub(crate) is_ready: Function,
}

/// The lowest pair that trapped: by target, then by source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Trap {
    pub(crate) target: u64,
    pub(crate) source: u64,
    /// The number of the [`TrapSite`], counted from 1.
    pub(crate) site: u32,
}

impl Trap {
    pub(crate) fn new(target: usize, source: usize, site: u32) -> Self {
        Self { target: target as u64, source: source as u64, site }
    }
}

impl Stages {
    pub(crate) fn functions(&self) -> impl Iterator<Item = &Function> {
        let Reduction { flush, merge, finish, flush_finite, .. } = &self.reduction;
        let fast =
            self.fast.iter().flat_map(|Fast { pair, target_fits, source_fits, is_ready }| {
                [pair, target_fits, source_fits, is_ready]
            });
        let optional = [
            &self.row,
            &self.register_tile,
            &self.speculative,
            &self.cutoff_predicate,
            flush_finite,
        ]
        .into_iter()
        .flatten();
        [&self.uniform, &self.target, &self.source, &self.pair, flush, merge, finish]
            .into_iter()
            .chain(optional)
            .chain(fast)
    }

    /// What runs for most pairs of a call over all of them.
    pub(crate) fn hottest(&self) -> &Function {
        self.fast
            .as_ref()
            .map(|fast| &fast.pair)
            .or(self.speculative.as_ref())
            .unwrap_or(&self.pair)
    }

    /// A `pair` with one more parameter, a `bool`. Where it is false the pair is skipped: no loop
    /// runs, the state stays, the bin is none and nothing traps.
    pub(crate) fn skippable(&self, pair: &Function) -> Function {
        let mut builder = Builder::default();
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
