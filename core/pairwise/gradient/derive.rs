//! Makes the kernel whose sum is a gradient.

use super::{SOURCES, with_value};
use crate::Result;
use crate::derivative::{self, Masks, Packing, Pullback, PulledBack};
use crate::ir::{Binary, Math};
use crate::memo::memo;
use crate::trace::{Kernel, Parameter};
use crate::view::Item;
use crate::view::kernel_builder::KernelBuilder;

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

    fn new(Recipe { kernel, position, weighing, is_weight_shared }: Recipe) -> Result<Self> {
        let masks = Masks {
            // One weight for all results cannot pick any out, so the pairs need not pay for a mask.
            zero_weights: !is_weight_shared || kernel.output().width() > 1,
            least_logits: !matches!(weighing, Weighing::Plain { .. }),
        };
        let (pullback, scalars) = Pullback::of_parameter(kernel, position, masks)?;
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
        let kernel = derived.finish(kernel.name(), output, results, pullback.traced.traps)?;
        Ok(Self { kernel, packing })
    }
}
