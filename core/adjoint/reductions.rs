//! The adjoints of reductions. Each is that of a sum: of what a *step* makes of each term and of some results,
//! which are taken as constant.

use crate::element::Layout;
use crate::exec::Options;
use crate::graph::{Back, Results, no_gradient};
use crate::ir::passes::FloatMode;
use crate::ir::{Builder, Math, Operand, Value};
use crate::memo::memo;
use crate::primitives::map::Op;
use crate::primitives::reduce::reduced;
use crate::reduce::Reducer;
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::Node;
use crate::view::kernel_builder::KernelBuilder;
use crate::{Error, Result};

/// A kernel of a term and of its `context`, which has an item for each result.
pub(crate) struct Step<'a> {
    pub(crate) kernel: Kernel,
    pub(crate) context: Vec<Node<'a>>,
    pub(crate) mode: FloatMode,
}

/// What a reduction combines.
pub(crate) trait Terms {
    fn layout(&self) -> Layout;

    fn reduce(&self, step: Step, reducer: Reducer) -> Result<Storage>;

    /// Passes on the `adjoint` of the sum of the terms, or of what a `step` makes of them.
    fn pull(&self, step: Option<Step>, adjoint: Storage, back: &mut Back) -> Result<()>;
}

/// What a step gives.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Formula {
    Term,
    /// One where the term equals the best.
    IsBest,
    /// The term over the number of ties, where it equals the best.
    Share,
    /// `exp(term - logarithm)`.
    Softmax,
    /// The first member of the term.
    Logit,
    /// `exp(logit - logarithm) * (value - mean)`.
    Deviation,
}

impl Back {
    /// The rule of a reduction.
    pub(crate) fn pull_reduction(
        &mut self,
        terms: &dyn Terms,
        reducer: &Reducer,
        mut results: Results,
    ) -> Result<()> {
        let (adjoint, layout) = (results.adjoint()?, terms.layout());
        let result = &results.outputs[0];
        match reducer {
            Reducer::Sum => terms.pull(None, adjoint, self),
            // Three kernels must get the same bits for a term, so they are exact.
            Reducer::Extreme(_) => {
                let best = terms.reduce(Formula::Term.step(&layout, &[])?, reducer.clone())?;
                let ties = terms.reduce(Formula::IsBest.step(&layout, &[&best])?, Reducer::Sum)?;
                terms.pull(Some(Formula::Share.step(&layout, &[&best, &ties])?), adjoint, self)
            }
            Reducer::LogSumExp => {
                terms.pull(Some(Formula::Softmax.step(&layout, &[result])?), adjoint, self)
            }
            Reducer::SoftmaxMean => {
                let logarithm =
                    terms.reduce(Formula::Logit.step(&layout, &[])?, Reducer::LogSumExp)?;
                let step = Formula::Deviation.step(&layout, &[&logarithm, result])?;
                terms.pull(Some(step), adjoint, self)
            }
            Reducer::Smallest(..) => {
                let remedy =
                    "`gather` by the indices that it gives, and work out those terms again";
                Err(no_gradient("go through the values of `smallest`", remedy))
            }
            _ => Err(no_gradient(
                format_args!("go through `{}`", reducer.name()),
                "write it with `sum`, `min`, `max` or `log_sum_exp`",
            )),
        }
    }
}

impl Formula {
    fn step<'a>(self, term: &Layout, context: &[&'a Storage]) -> Result<Step<'a>> {
        let kernel = *memo((self, term.clone()), |(formula, term)| formula.kernel(term))?;
        let compares = matches!(self, Self::Term | Self::IsBest | Self::Share);
        let mode = if compares { FloatMode::Exact } else { FloatMode::Fast };
        Ok(Step { kernel, context: context.iter().map(|array| Node::array(array)).collect(), mode })
    }

    fn kernel(self, term: &Layout) -> Result<Kernel> {
        let mut derived = KernelBuilder::default();
        let terms = derived.take(&Parameter::of_layout("term", term.clone())).scalars;
        let mut take = |name, layout: &Layout| {
            derived.take(&Parameter::of_layout(name, layout.as_numbers())).scalars
        };
        let member = |number: usize| match term {
            Layout::Struct(members) => Ok(members[number].layout.clone()),
            _ => Err(Error::internal("a term of `softmax_mean` is no pair")),
        };
        let (output, results) = match self {
            Self::Term => (term.clone(), terms),
            Self::IsBest => {
                let each = terms.into_iter().zip(take("best", term));
                let one = |(term, best): (Value, Value)| {
                    let scalar = derived.builder.function().scalar(term);
                    derived.builder.emit(term.equals(best).pick(1.0, 0.0).to(scalar))
                };
                (term.clone(), each.map(one).collect())
            }
            Self::Share => {
                let each = terms.into_iter().zip(take("best", term)).zip(take("ties", term));
                // If the best is NaN, nothing ties with it, and no gradient is finite.
                let share = |((term, best), ties): ((Value, Value), Value)| {
                    derived
                        .builder
                        .emit((term.equals(best) | best.differs(best)).pick(term / ties, 0))
                };
                (term.clone(), each.map(share).collect())
            }
            Self::Softmax => {
                let each = terms.into_iter().zip(take("logarithm", term));
                let share =
                    |(logit, logarithm)| weighted(&mut derived.builder, [logit, logarithm], None);
                (term.clone(), each.map(share).collect())
            }
            Self::Logit => (member(0)?, vec![terms[0]]),
            Self::Deviation => {
                let (logarithm, means) =
                    (take("logarithm", &member(0)?)[0], take("mean", &member(1)?));
                let deviation = |(&value, mean): (&Value, Value)| {
                    let gap = derived.builder.emit(value - mean);
                    weighted(&mut derived.builder, [terms[0], logarithm], Some(gap))
                };
                (member(1)?, terms[1..].iter().zip(means).map(deviation).collect())
            }
        };
        derived.finish("share", output, results, Vec::new())
    }
}

/// `exp(logit - logarithm)`, times any `factor`. A logit of minus infinity has no part in it.
fn weighted(builder: &mut Builder, [logit, logarithm]: [Value; 2], factor: Option<Value>) -> Value {
    let exponent = builder.emit(logit - logarithm);
    let share = builder.math(Math::Exp, &[exponent]);
    let product = factor
        .map_or(share.formula(), |factor| share.to(builder.function().scalar(factor)) * factor);
    builder.emit(logit.equals(f64::NEG_INFINITY).pick(0, product))
}

/// The reduction of all `items`, which have this `layout`.
pub(super) fn reduce(items: Node, layout: &Layout, reducer: Reducer) -> Result<Storage> {
    let (layout, own) = (layout.clone(), (layout.clone(), reducer.clone()));
    Options::default().run::<Node, _>(
        "reduce",
        items,
        move |items, exec| reduced(items, &own.0, FloatMode::Fast, own.1.clone(), exec),
        move |items, results, back| through_whole(items, layout.clone(), &reducer, results, back),
    )
}

/// The rule of that.
pub(crate) fn through_whole(
    items: Node,
    layout: Layout,
    reducer: &Reducer,
    results: Results,
    back: &mut Back,
) -> Result<()> {
    back.pull_reduction(&Whole { items, layout }, reducer, results)
}

struct Whole<'a> {
    items: Node<'a>,
    layout: Layout,
}

impl<'a> Whole<'a> {
    fn after(&self, Step { kernel, context, mode }: Step<'a>) -> (Node<'a>, Layout) {
        let op = Op { kernel, first: self.items.clone().into(), later: context, mode };
        (op.into_node(), kernel.output())
    }
}

impl Terms for Whole<'_> {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn reduce(&self, step: Step, reducer: Reducer) -> Result<Storage> {
        let (items, layout) = self.after(step);
        reduce(items, &layout, reducer)
    }

    fn pull(&self, step: Option<Step>, adjoint: Storage, back: &mut Back) -> Result<()> {
        let Some(step) = step else { return back.give(&self.items, &self.layout, adjoint) };
        let (items, layout) = self.after(step);
        back.give(&items, &layout, adjoint)
    }
}
