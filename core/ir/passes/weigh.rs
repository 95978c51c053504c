//! Proves that a function is linear in all that it reads of an item, but for the item's position.

use super::dead_code::{needs, slice};
use super::{Axes, Dependence};
use crate::ir::rewrite::Rewriter;
use crate::ir::{Binary, Builder, Function, Op, Scalar, Unary, Value};

/// The axes of a parameter, as one item sees it: its position, its other data, and what it meets.
pub(crate) const POSITION: Axes = 1;
pub(crate) const DATA: Axes = 2;
pub(crate) const OTHER: Axes = 4;

/// A function, cut so that several items at one position can stand as one.
pub(crate) struct Weighted {
    /// `(parameters) -> weights`. It reads only the item and what is the same for all.
    pub(crate) weights: Function,
    /// `(parameters, weights) -> results`. It reads no data, and is linear in the weights.
    pub(crate) linear: Function,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    /// It depends on no weight.
    Plain,
    /// It depends on the item alone: on its data, or on its position in a way that might not be smooth.
    Weight,
    /// A linear function of weights, once [`Homogenizer`] has been over it.
    Linear,
    Nonlinear,
}

/// `None` if the results, which are floats, are not linear in anything that the item alone decides.
pub(crate) fn weigh(function: &Function, axes: &[Axes]) -> Option<Weighted> {
    let classes = classify(function, axes);
    if function.results.iter().any(|result| classes[result.index()] == Class::Nonlinear) {
        return None;
    }
    let is_weight = |value: Value| classes[value.index()] == Class::Weight;
    let (wanted, weights) = needs(function, &function.results, is_weight);

    let mut builder = Builder::default();
    let mut rewriter = Rewriter::new(function, &mut builder);
    rewriter.wanted = Some(&wanted);
    function.parameters.iter().chain(&weights).for_each(|&value| rewriter.parameter(value));
    let is_wide = function.results.iter().any(|&result| function.scalar(result) == Scalar::F64);
    let unit_type = if is_wide { Scalar::F64 } else { Scalar::F32 };
    let homogenizer = Homogenizer { classes: &classes, unit: rewriter.new.parameter(unit_type) };
    rewriter.run(&mut |rewriter, value| homogenizer.rewrite(rewriter, value));
    let results = function.results.iter().map(|&value| homogenizer.linear(&mut rewriter, value));
    let results = results.collect();
    let mut linear = builder.finish(results);

    let mut weights = slice(function, &function.parameters, &weights);
    if linear.use_counts()[homogenizer.unit.index()] == 0 {
        linear.parameters.pop();
    } else {
        let mut builder = Builder::default();
        let parameters = builder.parameters_like(&weights, &weights.parameters);
        let mut results = builder.call(&weights, &parameters);
        results.push(builder.float(unit_type, 1.0));
        weights = builder.finish(results);
    }
    Some(Weighted { weights, linear })
}

fn classify(function: &Function, axes: &[Axes]) -> Vec<Class> {
    let dependence = Dependence::of_values(function, axes);
    let axes_of = |value: Value| dependence[value.index()].axes();
    let mut classes = vec![Class::Plain; function.value_count()];
    for &parameter in function.parameters.iter().filter(|&&value| axes_of(value) & DATA != 0) {
        classes[parameter.index()] = Class::Weight;
    }
    for statement in &function.body {
        let mut operands = Vec::new();
        statement.walk(&mut |inner| operands.extend(inner.operands(function)));
        for value in statement.outputs() {
            let is_plain = |value: Value| classes[value.index()] == Class::Plain;
            let all_plain = operands.iter().all(|&operand| is_plain(operand));
            classes[value.index()] = match () {
                _ if axes_of(value) == 0 => Class::Plain,
                _ if axes_of(value) & OTHER == 0 => {
                    let is_smooth = all_plain && is_affine(function, value, |a| axes_of(a) == 0);
                    if is_smooth { Class::Plain } else { Class::Weight }
                }
                _ if all_plain => Class::Plain,
                _ if operands.iter().any(|a| classes[a.index()] == Class::Nonlinear) => {
                    Class::Nonlinear
                }
                _ if is_affine(function, value, is_plain) => Class::Linear,
                _ => Class::Nonlinear,
            };
        }
    }
    classes
}

/// Whether a value is a float that is affine in those of its operands that are not constant.
pub(super) fn is_affine(
    function: &Function,
    value: Value,
    is_constant: impl Fn(Value) -> bool,
) -> bool {
    function.is_float(value)
        && match *function.op(value) {
            Op::Unary(Unary::Neg, _) | Op::Binary(Binary::Add | Binary::Sub, ..) => true,
            Op::Binary(Binary::Mul, a, b) | Op::Fma(a, b, _) => is_constant(a) || is_constant(b),
            Op::Binary(Binary::Div, _, constant) | Op::Select(constant, ..) => {
                is_constant(constant)
            }
            Op::Cast(a) => function.is_float(a),
            _ => false,
        }
}

/// Multiplies each term that has no weight by a last one, `unit`, which is 1 for a single item.
struct Homogenizer<'a> {
    classes: &'a [Class],
    unit: Value,
}

impl Homogenizer<'_> {
    fn linear(&self, rewriter: &mut Rewriter, old: Value) -> Value {
        let new = rewriter.value(old);
        if self.classes[old.index()] != Class::Plain || rewriter.old.number(old) == Some(0.0) {
            return new;
        }
        let unit = rewriter.new.cast(self.unit, rewriter.old.scalar(old));
        rewriter.new.binary(Binary::Mul, unit, new)
    }

    fn rewrite(&self, rewriter: &mut Rewriter, value: Value) -> Option<Value> {
        if self.classes[value.index()] != Class::Linear {
            return None;
        }
        let is_plain = |value: Value| self.classes[value.index()] == Class::Plain;
        let op = match *rewriter.old.op(value) {
            Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                Op::Binary(op, self.linear(rewriter, a), self.linear(rewriter, b))
            }
            Op::Select(condition, a, b) => {
                let (a, b) = (self.linear(rewriter, a), self.linear(rewriter, b));
                Op::Select(rewriter.value(condition), a, b)
            }
            Op::Fma(a, b, c) => {
                let a = if is_plain(b) { self.linear(rewriter, a) } else { rewriter.value(a) };
                Op::Fma(a, rewriter.value(b), self.linear(rewriter, c))
            }
            _ => return None,
        };
        Some(rewriter.new.push(op, rewriter.old.ty(value)))
    }
}
