//! What the gradients of all patterns share. Each derives a kernel from the user's, which then runs
//! as any other. See `docs/derivatives.md`.

mod argument;
mod extension;
mod packing;

use std::ops::Range;

pub(crate) use self::argument::of_argument;
pub(crate) use self::extension::{Extension, followed, tangent};
pub(crate) use self::packing::{Packing, is_zero, picked, picking};
use crate::element::Layout;
use crate::ir::passes::{self, Masking};
use crate::ir::{Builder, Compare, Function, Scalar, Value};
use crate::trace::{Kernel, Parameter, Purpose, Traced};
use crate::view::kernel_builder::parts_of;
use crate::view::{Item, Node};
use crate::{Error, ErrorKind, Result};

/// A kernel, and its gradient in some of the scalars that it takes.
pub(crate) struct Pullback {
    pub(crate) traced: Traced,
    /// As [`passes::differentiate`] makes it.
    pullback: Function,
    output: Layout,
    is_chosen: Vec<bool>,
    masks: Masks,
}

/// What a [`Pullback`] gives at one place.
pub(crate) struct PulledBack {
    /// The scalars of the kernel's result.
    pub(crate) value: Vec<Value>,
    /// For each scalar that the kernel takes.
    pub(crate) gradient: Vec<Value>,
    /// The trap's number, if there can be one.
    pub(crate) trap: Option<Value>,
}

/// What keeps a NaN out of a gradient.
#[derive(Clone, Copy)]
pub(crate) struct Masks {
    pub(crate) adjoints: Masking,
    /// Whether a result of minus infinity passes nothing on, since such a logit has no weight.
    pub(crate) least_logits: bool,
}

impl Masks {
    pub(crate) const DEFAULT: Self =
        Self { adjoints: Masking { zero_weights: true, long_sums: false }, least_logits: false };
}

impl Pullback {
    /// `chosen` gives the scalars of the traced function to differentiate in.
    pub(crate) fn new(
        kernel: Kernel,
        chosen: impl FnOnce(&Traced) -> Vec<Range<usize>>,
        masks: Masks,
    ) -> Result<Self> {
        let (traced, recorded) = kernel.trace_recorded(Purpose::Gradient)?;
        let mut is_chosen = vec![false; traced.function.parameters.len()];
        chosen(&traced).into_iter().for_each(|scalars| is_chosen[scalars].fill(true));
        if let Some(value) = passes::lost_in_bits(&recorded.function, &is_chosen) {
            let place = recorded.bits_taken.get(&value);
            let place = place.map_or_else(String::new, |(file, line)| format!("{file}:{line}: "));
            let message = format!(
                "{place}`{}` makes a float from the bits of another, which cannot be \
                 differentiated; write it in arithmetic on floats",
                kernel.name()
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Self::of_traced(traced, kernel.output(), is_chosen, masks)
    }

    fn of_traced(
        traced: Traced,
        output: Layout,
        is_chosen: Vec<bool>,
        masks: Masks,
    ) -> Result<Self> {
        let (whole, mut builder) = (&traced.function, Builder::default());
        let parameters = builder.parameters_like(whole, &whole.parameters);
        let mut results = builder.call(whole, &parameters);
        blank_absent(&mut builder, &output, &mut results);
        for result in &mut results {
            let scalar = builder.function().scalar(*result);
            if masks.least_logits && scalar.is_float() {
                let least = builder.float(scalar, f64::NEG_INFINITY);
                let is_least = builder.compare(Compare::Eq, *result, least);
                *result = builder.select(is_least, least, *result);
            }
        }
        let pullback = passes::differentiate(&builder.finish(results), &is_chosen, masks.adjoints);
        pullback.validate()?;
        Ok(Self { traced, pullback, output, is_chosen, masks })
    }

    /// The same with the kernel's loops over wide items unrolled first, if they can be.
    pub(crate) fn unrolled(&self) -> Result<Option<Self>> {
        let unrolled = passes::unroll_wide(&self.traced.function).map(|function| {
            let traced = Traced { function, ..self.traced.clone() };
            Self::of_traced(traced, self.output.clone(), self.is_chosen.clone(), self.masks)
        });
        unrolled.transpose()
    }

    /// The gradient in one of the kernel's parameters. Also gives the place of that one's scalars.
    pub(crate) fn of_parameter(
        kernel: Kernel,
        position: usize,
        masks: Masks,
    ) -> Result<(Self, Range<usize>)> {
        let scalars = scalars_of(&kernel.parameters(), position);
        Ok((Self::new(kernel, |_| vec![scalars.clone()], masks)?, scalars))
    }

    /// Where `guard` is false, Rust would not run the kernel, and the gradient is zero.
    pub(crate) fn at(
        &self,
        builder: &mut Builder,
        Item { scalars, tables }: &Item,
        mut weights: Vec<Value>,
        guard: Value,
    ) -> PulledBack {
        let (outputs, has_trap) = (weights.len(), !self.traced.traps.is_empty());
        blank_absent(builder, &self.output, &mut weights);
        weights.extend(has_trap.then(|| builder.integer(Scalar::U32, 0)));
        let arguments = [&scalars[..], &weights].concat();
        let mut value = builder.call_with(&self.pullback, &arguments, Some(tables), Some(guard));
        let mut gradient: Vec<_> =
            value.split_off(outputs).into_iter().map(|one| or_zero(builder, guard, one)).collect();
        PulledBack { value, trap: has_trap.then(|| gradient.remove(0)), gradient }
    }
}

/// `value` where `condition` holds, and otherwise zero.
pub(crate) fn or_zero(builder: &mut Builder, condition: Value, value: Value) -> Value {
    let zero = builder.zero(builder.function().scalar(value));
    builder.select(condition, value, zero)
}

/// The content of a `None` means nothing, so it is made zero.
fn blank_absent(builder: &mut Builder, layout: &Layout, scalars: &mut [Value]) {
    for option in layout.options() {
        let is_some = scalars[option.start];
        for scalar in &mut scalars[option.start + 1..option.end] {
            *scalar = or_zero(builder, is_some, *scalar);
        }
    }
}

/// Where a parameter's scalars lie among those that a traced function takes. A window has none.
pub(crate) fn scalars_of(parameters: &[Parameter], position: usize) -> Range<usize> {
    let count = |parameter| parts_of(parameter).0.len();
    let start = parameters[..position].iter().map(count).sum();
    start..start + parameters.get(position).map_or(0, count)
}

/// Each offset at which an argument is read, and the scalars of the traced function that hold it.
pub(crate) fn reads(
    parameters: &[Parameter],
    position: usize,
    traced: &Traced,
) -> Vec<(Vec<i32>, Range<usize>)> {
    let rank = parameters.iter().find_map(|parameter| parameter.window_rank).unwrap_or(0);
    if parameters[position].window_rank.is_none() {
        return vec![(vec![0; rank], scalars_of(parameters, position))];
    }
    // The cell, the shape and the step come before the neighbours.
    let (mut end, mut reads) =
        (scalars_of(parameters, parameters.len()).end + 2 * rank + 1, Vec::new());
    for neighbour in &traced.neighbours {
        let start = end;
        end += parameters[neighbour.window].layout.width();
        reads
            .extend((neighbour.window == position).then(|| (neighbour.offset.clone(), start..end)));
    }
    reads
}

/// The parameter for a weight of the kernel's result. Nothing in it passes for a position.
pub(crate) fn weight_parameter(kernel: Kernel) -> Parameter {
    Parameter::of_layout("weight", kernel.output().with_plain_fields())
}

/// Checks that the argument at this `position` of `over` is for `parameter`, an element of the type `asked`.
pub(crate) fn check_argument(
    kernel: Kernel,
    position: usize,
    parameter: Option<&Parameter>,
    (layout, asked): (Layout, &str),
) -> Result<()> {
    let name = kernel.name();
    let (kind, message) = match parameter {
        None => (
            ErrorKind::InvalidArgument,
            format!("`{name}::over` has no argument {position}; they are counted from 0"),
        ),
        Some(parameter) if parameter.shaped_items().is_some() => (
            ErrorKind::Unsupported,
            format!(
                "`grad_argument` has no gradient in `{}` of `{name}`, which is a `Table`; use `value_and_grad`",
                parameter.name
            ),
        ),
        Some(parameter) if parts_of(parameter).1 > 0 => (
            ErrorKind::Unsupported,
            format!(
                "`grad_argument` has no gradient in `{}` of `{name}`, which has a slice; use `value_and_grad`",
                parameter.name
            ),
        ),
        Some(parameter) if parameter.layout != layout => (
            ErrorKind::InvalidArgument,
            format!(
                "argument {position} of `{name}` is `{}`, whose type is not `{asked}`; its gradient \
                 has that type too",
                parameter.name
            ),
        ),
        _ => return Ok(()),
    };
    Err(Error::new(kind, message))
}

/// A weight serves all results, or has their `shape`.
pub(crate) fn check_weight(kernel: Kernel, weight: &Node, shape: &[usize]) -> Result<()> {
    if weight.shape.is_empty() || weight.shape == shape {
        return Ok(());
    }
    let message = format!(
        "the weight has the shape {:?}, but the results of `{}` have {shape:?}; give one weight, or \
         one for each result",
        weight.shape,
        kernel.name()
    );
    Err(Error::new(ErrorKind::Shape, message))
}
