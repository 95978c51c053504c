//! Makes the kernel whose sum is a gradient.

use std::ops::Range;

use super::{SOURCES, with_value};
use crate::Result;
use crate::derivative::{self, Masks, Packing, Pullback, PulledBack};
use crate::element::Layout;
use crate::ir::passes::{self, Masking};
use crate::ir::{Binary, Function, Math, Op};
use crate::memo::memo;
use crate::trace::{Kernel, Parameter, Traced};
use crate::view::Item;
use crate::view::kernel_builder::KernelBuilder;

/// An item of so many scalars may be a vector of features.
const FEWEST_FEATURES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Recipe {
    pub(super) kernel: Kernel,
    /// That of the parameter to differentiate in.
    pub(super) position: usize,
    pub(super) weighing: Weighing,
    /// Whether the weight is a last parameter. Otherwise it is in a tuple with the target.
    pub(super) is_weight_shared: bool,
}

/// How the terms' gradients are combined.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Weighing {
    /// For `sum`: they are added, perhaps beside the terms.
    Plain { has_value: bool },
    /// For `log_sum_exp` of one float: their mean is taken, beside the terms and weighted by them.
    Softmax,
    /// For any other: they are added, weighted by what an earlier pass gave, which ends the target's tuple.
    AfterLogarithm,
}

pub(super) struct Derived {
    /// For a gradient in the sources, it takes the source first.
    pub(super) kernel: Kernel,
    pub(super) packing: Packing,
}

impl Derived {
    pub(super) fn get(recipe: Recipe) -> Result<&'static Self> {
        memo(recipe, |&recipe| Self::new(recipe))
    }

    /// A loop that is differentiated as a loop needs local arrays. Unrolled first and rolled again
    /// afterwards, it reads as one would write the gradient: loops for the sums, and one that fills the result.
    fn new(recipe: Recipe) -> Result<Self> {
        let Recipe { kernel, position, weighing, is_weight_shared } = recipe;
        let adjoints = Masking {
            // One weight for all results cannot pick any out, so the pairs need not pay for a mask.
            zero_weights: !is_weight_shared || kernel.output().width() > 1,
            long_sums: kernel.widest_parameter() >= FEWEST_FEATURES,
        };
        let masks = Masks { adjoints, least_logits: !matches!(weighing, Weighing::Plain { .. }) };
        let (pullback, scalars) = Pullback::of_parameter(kernel, position, masks)?;
        let mut best = Candidate::new(recipe, &pullback, scalars.clone())?;
        if kernel.widest_parameter() > passes::WIDE
            && let Some(unrolled) = pullback.unrolled()?
        {
            let mut rolled = Candidate::new(recipe, &unrolled, scalars)?;
            rolled.traced.function = passes::roll_wide(&rolled.traced.function);
            // A recurrence does not roll again.
            if length(&rolled.traced.function) <= 2 * length(&best.traced.function) {
                rolled.traced.function.validate()?;
                best = rolled;
            }
        }
        let Candidate { parameters, output, traced, packing } = best;
        Ok(Self { kernel: Kernel::derived(kernel.name(), parameters, output, traced), packing })
    }
}

/// The operations that are written out, but for those that only read an array.
fn length(function: &Function) -> usize {
    function.computed().filter(|&value| !matches!(function.op(value), Op::Get { .. })).count()
}

/// One way to write a [`Derived`] kernel.
struct Candidate {
    parameters: Vec<Parameter>,
    output: Layout,
    traced: Traced,
    packing: Packing,
}

impl Candidate {
    /// `scalars` are those of the parameter to differentiate in.
    fn new(recipe: Recipe, pullback: &Pullback, scalars: Range<usize>) -> Result<Self> {
        let Recipe { kernel, position, weighing, is_weight_shared } = recipe;
        let (mut parameters, weight) = (kernel.parameters(), derivative::weight_parameter(kernel));
        let (element, width) = (parameters[position].layout.clone(), weight.layout.width());
        let logarithms = Parameter { name: "logarithm", ..weight.clone() };
        let (name, mut members) = (parameters[0].name, vec![parameters[0].clone()]);
        if is_weight_shared { &mut parameters } else { &mut members }.push(weight);
        members.extend((weighing == Weighing::AfterLogarithm).then_some(logarithms));
        parameters[0] = Parameter::tuple(name, members);

        let mut derived = KernelBuilder::default();
        let order = if position == SOURCES { SOURCES } else { 0 };
        parameters.swap(0, order);
        let mut items: Vec<_> =
            parameters.iter().map(|parameter| derived.take(parameter)).collect();
        items.swap(0, order);
        let mut take_last = |item: usize| {
            let scalars = &mut items[item].scalars;
            scalars.split_off(scalars.len() - width)
        };
        let logarithms = (weighing == Weighing::AfterLogarithm).then(|| take_last(0));
        let mut weights = take_last(if is_weight_shared { parameters.len() - 1 } else { 0 });

        let (arguments, builder): (Item, _) = (items.into_iter().collect(), &mut derived.builder);
        let yes = builder.bool(true);
        if let Some(logarithms) = logarithms {
            let terms = pullback.at(builder, &arguments, weights.clone(), yes).value;
            for ((weight, term), logarithm) in weights.iter_mut().zip(terms).zip(logarithms) {
                if builder.function().scalar(term).is_float() {
                    let exponent = builder.binary(Binary::Sub, term, logarithm);
                    let share = builder.math(Math::Exp, &[exponent]);
                    *weight = builder.binary(Binary::Mul, *weight, share);
                }
            }
        }
        let PulledBack { value, gradient, trap } = pullback.at(builder, &arguments, weights, yes);
        let (packing, mut results) = Packing::of(builder, &element, &gradient[scalars]);
        let mut output = packing.layout.clone();
        if matches!(weighing, Weighing::Plain { has_value: true } | Weighing::Softmax) {
            (results, output) = ([value, results].concat(), with_value(kernel.output(), output));
        }
        results.extend(trap);
        let (parameters, traced) = derived.into_traced(results, pullback.traced.traps.clone())?;
        Ok(Self { parameters, output, traced, packing })
    }
}
