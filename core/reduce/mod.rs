//! Reductions, as IR: both back ends and every loop skeleton run any of them.

mod custom;
mod exponential;
mod extreme;
pub(crate) mod histogram;
mod methods;
mod numbers;
mod ranked;
mod sum;

pub(crate) use self::sum::require_summable;
pub(crate) use extreme::End;
pub(crate) use methods::reductions;
pub(crate) use ranked::screening;

use self::numbers::Terms;
use crate::Result;
use crate::element::Layout;
use crate::ir::passes::{Demand, FloatMode};
use crate::ir::{Builder, Constant, Function, Scalar};
use crate::trace::Kernel;

/// No more than this many terms are added to a state between two flushes. Each can add 6e-8 of
/// an `f32` run to its error, and a sum is promised to 2e-6.
pub(crate) const RUN: usize = 32;

/// The most operations of a term that only screens.
pub(crate) const SCREENED: f64 = 512.0;

/// Which reduction a call asks for: all that compiled code depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reducer {
    Sum,
    /// `min` or `max`.
    Extreme(End),
    /// `argmin` or `argmax`, with a type that holds every source's id and one more.
    IndexOf(End, Scalar),
    /// With a type like that of `IndexOf`.
    Smallest(usize, Scalar),
    LogSumExp,
    SoftmaxMean,
    /// Of `(logit, value)`: both of those, but the mean of nothing is zero.
    LogSumExpAndMean,
    /// The user's own, with the scalars of its identity.
    Custom {
        combine: Kernel,
        identity: Vec<u64>,
    },
    Histogram,
}

/// A reduction, with what may change from call to call.
#[derive(Clone, Hash)]
pub(crate) struct Request {
    pub(crate) reducer: Reducer,
    /// The last parameters of its step.
    pub(crate) settings: Vec<Constant>,
    /// For a histogram, the length of the output.
    pub(crate) bins: usize,
}

impl From<Reducer> for Request {
    fn from(reducer: Reducer) -> Self {
        Self { reducer, settings: Vec::new(), bins: 0 }
    }
}

/// How terms are combined. A state is a list of scalars.
///
/// A target's terms are dealt out to several states in any way, and those are merged in any order.
#[derive(Debug)]
pub(crate) struct Reduction {
    /// The state of no terms.
    pub(crate) identity: Vec<Constant>,
    /// `(state, term, the source's id as a u64, settings) -> state`, and then the bin of a histogram.
    pub(crate) step: Function,
    /// `step` for the terms that a state mostly meets, if that is quicker. Its last result says
    /// that the term was not one of those, and the step bails out: the state is then spoilt.
    pub(crate) speculative_step: Option<Function>,
    /// `(state) -> state`. It runs at least every [`RUN`] terms, and after the last.
    pub(crate) flush: Function,
    /// For a sum: `flush` for a state that is finite, and then whether it was.
    pub(crate) flush_finite: Option<Function>,
    /// `(state, state) -> state`, for two flushed states. The result is flushed.
    pub(crate) merge: Function,
    /// `(state) -> output`, for a flushed state.
    pub(crate) finish: Function,
    /// What `finish` gives.
    pub(crate) output: Layout,
    /// A histogram has no state and no output for each target. Instead
    /// each term names a `u32` bin, and adds 1 to that item of an array of `u64`, if it has one.
    pub(crate) is_histogram: bool,
    pub(crate) warm_up: WarmUp,
}

/// The part of a step that a state's later terms seldom need.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct WarmUp {
    pub(crate) instructions: f64,
    /// About how many times a warp runs it, on terms in random order.
    pub(crate) runs: f64,
}

impl Reducer {
    /// The method that asks for it.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Extreme(End::Least) => "min",
            Self::Extreme(End::Greatest) => "max",
            Self::IndexOf(End::Least, _) => "argmin",
            Self::IndexOf(End::Greatest, _) => "argmax",
            Self::Smallest(..) => "smallest",
            Self::LogSumExp => "log_sum_exp",
            Self::SoftmaxMean => "softmax_mean",
            Self::LogSumExpAndMean => "through_log_sum_exp",
            Self::Custom { .. } => "reduce",
            Self::Histogram => "histogram",
        }
    }

    /// What tells it from others of its name, in any process.
    pub(crate) fn fingerprint(&self) -> (&'static str, Vec<u64>) {
        match self {
            &Self::Smallest(len, _) => ("", vec![len as u64]),
            Self::Custom { combine, identity } => (combine.name(), identity.clone()),
            _ => ("", Vec::new()),
        }
    }

    /// If each scalar of the output needs only the same scalar of the terms and some of their first
    /// fields, the number of those fields.
    pub(crate) fn shared_by_columns(&self) -> Option<usize> {
        match self {
            Self::Sum | Self::Extreme(_) | Self::LogSumExp => Some(0),
            Self::SoftmaxMean | Self::LogSumExpAndMean => Some(1),
            _ => None,
        }
    }

    /// The end that a ranking seeks.
    pub(crate) fn ranks(&self) -> Option<End> {
        match *self {
            Self::IndexOf(end, _) => Some(end),
            Self::Smallest(..) => Some(End::Least),
            _ => None,
        }
    }

    /// What must survive of the first scalars of a term. The last demand serves the rest.
    pub(crate) fn demands(&self) -> &'static [Demand] {
        match self {
            Self::Sum | Self::Extreme(_) => &[Demand::SIGNS],
            // Only differences between logits count, so no zero of one does.
            Self::LogSumExp => &[Demand::MAGNITUDES],
            Self::SoftmaxMean | Self::LogSumExpAndMean => &[Demand::MAGNITUDES, Demand::SIGNS],
            Self::IndexOf(..) | Self::Smallest(..) | Self::Custom { .. } | Self::Histogram => {
                &[Demand::BITS]
            }
        }
    }

    /// The same, made cheaper if the sources' ids are known to be under a small `limit`.
    pub(crate) fn for_ids_under(&self, limit: Option<usize>) -> Self {
        let is_narrow = limit.is_some_and(|limit| u32::try_from(limit).is_ok());
        match *self {
            Self::IndexOf(end, _) if is_narrow => Self::IndexOf(end, Scalar::U32),
            Self::Smallest(len, _) if is_narrow => Self::Smallest(len, Scalar::U32),
            _ => self.clone(),
        }
    }

    /// The reduction of terms of this layout, which the function called `kernel` returns.
    pub(crate) fn build(
        &self,
        kernel: &str,
        layout: &Layout,
        mode: FloatMode,
    ) -> Result<Reduction> {
        let terms = Terms { method: self.name(), kernel, layout, mode };
        match *self {
            Self::Sum => sum::sum(terms),
            Self::Extreme(end) => extreme::extreme(terms, end),
            Self::IndexOf(end, number) => ranked::index_of(terms, end, number),
            Self::Smallest(len, number) => ranked::smallest(terms, len, number),
            Self::LogSumExp => exponential::log_sum_exp(terms),
            Self::SoftmaxMean => exponential::softmax_mean(terms),
            Self::LogSumExpAndMean => exponential::log_sum_exp_and_mean(terms),
            Self::Custom { combine, ref identity } => custom::custom(combine, layout, identity),
            Self::Histogram => histogram::histogram(terms),
        }
    }
}

impl Reduction {
    /// A state as an element.
    pub(crate) fn state(&self) -> Layout {
        Layout::tuple(self.identity.iter().map(|start| ("part", Layout::Scalar(start.scalar()))))
    }

    /// The same, with its state as its output, so that more terms can be merged in later.
    pub(crate) fn unfinished(self) -> Self {
        if self.is_histogram {
            return self;
        }
        let mut builder = Builder::default();
        let state = self.identity.iter().map(|start| builder.parameter(start.scalar())).collect();
        Self { finish: builder.finish(state), output: self.state(), ..self }
    }

    /// The scalars of the output for no terms.
    pub(crate) fn of_nothing(&self) -> Vec<u64> {
        let mut builder = Builder::default();
        let identity: Vec<_> = self.identity.iter().map(|&start| builder.constant(start)).collect();
        let output = builder.call(&self.finish, &identity);
        let bits = |value| Some(builder.function().constant(value)?.bits());
        output.into_iter().filter_map(bits).collect()
    }
}
