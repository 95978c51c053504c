//! Bounds what rounding does to a kernel's result, by a running error analysis.
//!
//! It follows `+ - * /`, in which terms cancel. Any other operation counts only its own rounding, so
//! the bound can be too low, which only makes a tree try harder.

use std::collections::HashMap;

use crate::Result;
use crate::ir::{Binary, Builder, Function, Op, Scalar, Statement, Unary, Value, passes};
use crate::memo::memo;
use crate::trace::Kernel;
use crate::view::kernel_builder::{self, KernelBuilder, floats};

/// A kernel with the same parameters, which gives an `f64` bound for each scalar of the result. Its
/// sum bounds the rounding of the direct sum.
pub(super) fn bounds(kernel: Kernel) -> Result<Kernel> {
    memo(kernel, |&kernel| derive(kernel)).copied()
}

fn derive(kernel: Kernel) -> Result<Kernel> {
    let (parameters, mut derived) = (kernel.parameters(), KernelBuilder::default());
    let (whole, _) = kernel_builder::open(&kernel.trace()?.function, &parameters);
    let results = &whole.results[..kernel.output().width()];
    let steps = whole.body.iter().filter_map(|statement| match *statement {
        Statement::Let(value) if whole.scalar(value).is_float() => Some(value),
        _ => None,
    });
    let steps: Vec<_> = steps.filter(|&step| !whole.ty(step).is_array()).collect();
    let operands = steps.iter().flat_map(|&step| whole.op(step).operands());
    let mut wanted: Vec<_> = operands.filter(|&value| !whole.ty(value).is_array()).collect();
    wanted.extend(steps.iter().chain(results));

    let items: Vec<_> = parameters.iter().map(|parameter| derived.take(parameter)).collect();
    let copies =
        derived.call(&passes::slice(&whole, &whole.parameters, &wanted), &items, &[], None);
    let is_wide = wanted.iter().any(|&value| whole.scalar(value) == Scalar::F64);
    let real = if is_wide { Scalar::F64 } else { Scalar::F32 };
    let copies = wanted.into_iter().zip(copies).collect();
    let builder = &mut derived.builder;
    let mut analysis = Analysis { whole: &whole, builder, real, copies, errors: HashMap::new() };
    for step in steps {
        let error = analysis.after(step);
        analysis.errors.insert(step, error);
    }
    // Adding a term to the sum rounds once more.
    let bound = |&result: &Value| {
        let error = analysis.error(result);
        let (ulps, builder) = (analysis.rounded(result, error), &mut analysis.builder);
        let (ulps, unit) =
            (builder.cast(ulps, Scalar::F64), builder.float(Scalar::F64, epsilon(real)));
        builder.binary(Binary::Mul, ulps, unit)
    };
    let bounds: Vec<_> = results.iter().map(bound).collect();
    let name = format!("{}_rounding", kernel.name()).leak();
    derived.finish(name, floats(Scalar::F64, bounds.len()), bounds, Vec::new())
}

fn epsilon(float: Scalar) -> f64 {
    if float == Scalar::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

/// Its methods take values of `whole`, and give values of the builder.
struct Analysis<'a> {
    whole: &'a Function,
    builder: &'a mut Builder,
    /// The type of the errors. They count in its epsilon, so that they have the range of the values.
    real: Scalar,
    copies: HashMap<Value, Value>,
    errors: HashMap<Value, Value>,
}

impl Analysis<'_> {
    /// The error of a value whose operands' errors are known.
    fn after(&mut self, value: Value) -> Value {
        let carried = match *self.whole.op(value) {
            Op::Unary(Unary::Neg | Unary::Abs, a) => return self.error(a),
            Op::Select(condition, a, b) => {
                let [a, b] = [a, b].map(|operand| self.error(operand));
                return self.builder.select(self.copies[&condition], a, b);
            }
            Op::Cast(a) => self.error(a),
            Op::Binary(Binary::Add | Binary::Sub, a, b) => {
                let [a, b] = [a, b].map(|operand| self.error(operand));
                self.builder.binary(Binary::Add, a, b)
            }
            Op::Binary(Binary::Mul, a, b) => self.of_product(a, b, None),
            Op::Fma(a, b, c) => self.of_product(a, b, Some(c)),
            Op::Binary(Binary::Div, a, b) => {
                let [above, below] = [a, b].map(|operand| self.error(operand));
                let [quotient, divisor] = [value, b].map(|operand| self.size(operand));
                let both = self.builder.fma(quotient, below, above);
                self.builder.binary(Binary::Div, both, divisor)
            }
            _ => self.builder.zero(self.real),
        };
        self.rounded(value, carried)
    }

    fn of_product(&mut self, a: Value, b: Value, addend: Option<Value>) -> Value {
        let mut sum = match addend {
            Some(addend) => self.error(addend),
            None => self.builder.zero(self.real),
        };
        for (one, other) in [(a, b), (b, a)] {
            let (error, size) = (self.error(one), self.size(other));
            sum = self.builder.fma(error, size, sum);
        }
        sum
    }

    /// `carried`, and the value's own rounding, which in the default float mode can be a whole ulp.
    fn rounded(&mut self, value: Value, carried: Value) -> Value {
        let ulp = epsilon(self.whole.scalar(value)) / epsilon(self.real);
        let (size, ulp) = (self.size(value), self.builder.float(self.real, ulp));
        self.builder.fma(size, ulp, carried)
    }

    /// Inputs, constants and what loops give count as exact.
    fn error(&mut self, value: Value) -> Value {
        self.errors.get(&value).copied().unwrap_or_else(|| self.builder.zero(self.real))
    }

    fn size(&mut self, value: Value) -> Value {
        let wide = self.builder.cast(self.copies[&value], self.real);
        self.builder.unary(Unary::Abs, wide)
    }
}
