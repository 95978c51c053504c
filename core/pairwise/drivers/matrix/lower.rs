//! From a traced kernel to the functions of the matrix templates.

use super::epilogue::{Epilogue, Sink};
use crate::Result;
use crate::element::Layout;
use crate::ir::passes::matrix::{self, Columns, Matrices};
use crate::ir::passes::{self, FloatMode};
use crate::ir::{Binary, Buffer, Builder, Function, Math, Scalar};
use crate::loops::{self, Signature};
use crate::reduce::{Reducer, Reduction};
use crate::view::{Inputs, Read};

/// The most bytes of a reduction's state, of which a lane holds four.
const LARGEST_STATE: usize = 192;

/// A kernel as matrix products.
pub(super) struct Lowered {
    pub(super) name: &'static str,
    pub(super) buffer_names: Vec<String>,
    pub(super) matrices: Matrices,
    /// One for each second product, or else one that reduces.
    pub(super) epilogues: Vec<Epilogue>,
    /// Without a second product: the reduction, and `(indices, scalars, state) ->` what its step gives for
    /// the plain function's term, and whether that traps.
    pub(super) reducing: Option<(Reduction, Function)>,
    /// How many sums a second product gives.
    pub(super) results: usize,
    /// Whether those are a weight and weighted values. The last buffer but one then has a shift for each target.
    pub(super) are_means: bool,
    pub(super) output: Layout,
    /// About how many instructions the plain function takes.
    pub(super) plain_cost: f64,
}

impl Lowered {
    /// `None` if the kernel has no products, or decides something that they cannot.
    pub(super) fn new(signature: &Signature, inputs: &Inputs) -> Result<Option<Self>> {
        let Signature { kernel, ref reducer, .. } = *signature;
        let (layout, width) = (kernel.output(), kernel.output().width());
        let Read { function: mut term, mut buffer_names, .. } = loops::term(signature, inputs)?;
        // Every pair counts, so only the source's id and the trap's number are left of the extras.
        term.results.drain(width + 1..term.results.len() - 1);
        let (term, centres) = (passes::clean(&term), Buffer(buffer_names.len() as u32));
        // It is for their errors, and a wide one takes long to build.
        let narrow = || reducer.build(kernel.name(), &layout, FloatMode::Fast);
        let has_numbers = layout.first_non_number().is_none();
        let are_means =
            matches!(reducer, Reducer::SoftmaxMean | Reducer::LogSumExpAndMean) && has_numbers;

        let weighed = are_means.then(|| weighed(&term, width, centres)).flatten();
        let of_means =
            weighed.and_then(|term| matrix::matrices(&term, width, Buffer(centres.0 + 1)));
        let of_means = of_means.filter(|matrices| !matrices.columns.is_empty());
        let are_means = of_means.is_some();
        let summed = if *reducer == Reducer::Sum && has_numbers { width } else { 0 };
        let Some(matrices) = of_means.or_else(|| matrix::matrices(&term, summed, centres)) else {
            return Ok(None);
        };
        let of_columns =
            |columns: &Columns| Epilogue::new(&matrices, &columns.scalar, Sink::Columns);
        let (mut reducing, mut output) = (None, layout.clone());
        let epilogues = match &matrices.epilogue {
            _ if !matrices.columns.is_empty() => matrices.columns.iter().map(of_columns).collect(),
            Some(epilogue) if !matrices.products.is_empty() && layout.bytes() <= LARGEST_STATE => {
                let reduction = narrow()?;
                let sink = Sink::Reduction(&reduction, signature);
                let epilogue = Epilogue::new(&matrices, epilogue, sink)
                    .filter(|_| reduction.state().bytes() <= LARGEST_STATE);
                let plain = sink.add_plainly(&passes::roll(&term));
                (output, reducing) = (reduction.output.clone(), Some((reduction, plain)));
                epilogue.map(|only| vec![only])
            }
            _ => None,
        };
        let Some(epilogues) = epilogues else { return Ok(None) };
        if are_means && *reducer == Reducer::SoftmaxMean {
            output = Layout::Scalar(matrices.real).repeated(width - 1);
        }
        buffer_names.extend(are_means.then(|| "shifts".to_owned()));
        buffer_names.push("centres".to_owned());
        let (name, plain_cost) = (kernel.name(), plain_cost(&matrices, &epilogues, width));
        Ok(Some(Self {
            name,
            buffer_names,
            matrices,
            epilogues,
            reducing,
            results: width,
            are_means,
            output,
            plain_cost,
        }))
    }
}

/// A term of a logit and values, as the weight `exp(logit - shift)` and the weighted values.
fn weighed(term: &Function, width: usize, shifts: Buffer) -> Option<Function> {
    let mut builder = Builder::default();
    let parameters = builder.parameters_like(term, &term.parameters);
    let (mut results, real) = (builder.call(term, &parameters), term.scalar(term.results[0]));
    let is_real = |&result| term.scalar(result) == real;
    (real.is_float() && term.results[..width].iter().all(is_real)).then_some(())?;
    let column = builder.index(0);
    let shift = builder.load(real, shifts, column, parameters[0]);
    let excess = builder.binary(Binary::Sub, results[0], shift);
    let weight = builder.math(Math::Exp, &[excess]);
    results[1..width]
        .iter_mut()
        .for_each(|value| *value = builder.binary(Binary::Mul, weight, *value));
    results[0] = weight;
    Some(builder.finish(results))
}

fn plain_cost(matrices: &Matrices, epilogues: &[Epilogue], results: usize) -> f64 {
    let each = matrices
        .products
        .iter()
        .map(|product| product.width * (1 + usize::from(product.is_distance)));
    let sums = each.sum::<usize>() as f64;
    let size = if matrices.real == Scalar::F64 { 2.0 } else { 1.0 };
    // Wider items do not stay in registers, and more results take a pass for each 32.
    let reading =
        if matrices.products.iter().any(|product| product.width > 64) { 2.5 } else { 1.0 };
    let passes = if results > 64 { results.div_ceil(32) as f64 } else { 1.0 };
    size * (passes * reading * sums + results as f64) + passes * epilogues[0].cost
}
