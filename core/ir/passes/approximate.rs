//! Strength reduction: divisions become products with reciprocals, an inverse power becomes powers
//! of one `rsqrt`, and `f32` roots, exponentials and logarithms go to the special-function unit.

use std::f64::consts::{LN_2, LOG2_E, LOG10_2};

use super::powers::{Power, Powers, raise};
use super::{Axes, Dependence, fragile};
use crate::ir::rewrite::{Rewriter, rewrite};
use crate::ir::{Binary, Function, Math, Op, Scalar, Unary, Value, eval};

pub(super) fn approximate(function: &Function, axes: &[Axes]) -> Function {
    let facts = Facts::new(function, axes);
    rewrite(function, &mut |rewriter, value| facts.cheaper(rewriter, value))
}

struct Facts<'a> {
    function: &'a Function,
    powers: Powers,
    dependence: Vec<Dependence>,
    uses: Vec<u32>,
    /// How many times each value is a divisor.
    divisions: Vec<u32>,
    /// The values that are never approximated.
    is_fragile: Vec<bool>,
}

impl<'a> Facts<'a> {
    fn new(function: &'a Function, axes: &[Axes]) -> Self {
        let mut divisions = vec![0; function.value_count()];
        for value in function.computed() {
            if let Op::Binary(Binary::Div, _, divisor) = *function.op(value) {
                divisions[divisor.index()] += 1;
            }
        }
        let (powers, dependence) = (Powers::new(function), Dependence::of_values(function, axes));
        let mut is_fragile = fragile::at_an_edge(function);
        for logarithm in fragile::divided_logarithms(function) {
            is_fragile[logarithm.index()] = true;
        }
        Self { function, powers, dependence, uses: function.use_counts(), divisions, is_fragile }
    }

    fn cheaper(&self, rewriter: &mut Rewriter, value: Value) -> Option<Value> {
        let scalar = self.function.scalar(value);
        if !scalar.is_float() || self.is_fragile[value.index()] {
            return None;
        }
        let power = self.powers.of(value);
        match *self.function.op(value) {
            _ if power.halves < 0 => Some(spell(rewriter, power)),
            Op::Math(Math::Pow, _) if power.base != value => Some(spell(rewriter, power)),
            Op::Binary(Binary::Div, a, b) => self.quotient(rewriter, value, a, b),
            Op::Math(function, ref arguments) if scalar == Scalar::F32 => {
                special_function(rewriter, function, arguments[0])
            }
            _ => None,
        }
    }

    fn quotient(&self, rewriter: &mut Rewriter, value: Value, a: Value, b: Value) -> Option<Value> {
        let mut quotient = rewriter.value(a);
        let (roots, others) = self.split_divisor(b);
        let others: Vec<_> = others.into_iter().map(|power| spell(rewriter, power)).collect();
        let others = others.into_iter().reduce(|a, b| rewriter.new.binary(Binary::Mul, a, b));
        let known = others.and_then(|others| rewriter.new.function().constant(others));
        if known.is_some_and(|divisor| !eval::unary(Unary::FastRecip, divisor).is_normal()) {
            return None;
        }
        // An `f64` reciprocal is a whole division, so it pays only if it is shared or hoisted.
        let pays = self.function.scalar(value) == Scalar::F32
            || !roots.is_empty()
            || self.divisions[b.index()] > 1
            || self.dependence[b.index()] != self.dependence[value.index()];
        if !pays {
            return None;
        }
        if let Some(others) = others {
            let reciprocal = rewriter.new.unary(Unary::FastRecip, others);
            quotient = rewriter.new.binary(Binary::Mul, quotient, reciprocal);
        }
        for power in roots {
            let inverse = spell(rewriter, power.raised(-1));
            quotient = rewriter.new.binary(Binary::Mul, quotient, inverse);
        }
        Some(quotient)
    }

    /// The factors of a divisor that are inverted one by one, and those that are inverted together.
    fn split_divisor(&self, divisor: Value) -> (Vec<Power>, Vec<Power>) {
        let whole = self.powers.of(divisor);
        if whole.base != divisor {
            return (vec![whole], Vec::new());
        }
        let mut factors: Vec<Power> = Vec::new();
        let mut pending = vec![divisor];
        while let Some(value) = pending.pop() {
            let power = self.powers.of(value);
            let is_open =
                power.base == value && (value == divisor || self.uses[value.index()] == 1);
            if let (true, &Op::Binary(Binary::Mul, a, b)) = (is_open, self.function.op(value)) {
                pending.extend([b, a]);
            } else if let Some((known, merged)) = factors
                .iter_mut()
                .find_map(|known| known.times(power).map(|merged| (known, merged)))
            {
                *known = merged;
            } else {
                factors.push(power);
            }
        }
        let (roots, others): (Vec<_>, Vec<_>) =
            factors.into_iter().partition(|power| power.rooted && power.halves > 0);
        let varies =
            |power: &Power| self.dependence[power.base.index()] == self.dependence[divisor.index()];
        // Beside a factor that needs a reciprocal anyway, a lone root is cheaper left where it is.
        let is_worth_it = roots.iter().any(|root| root.halves > 1 || !others.iter().any(varies));
        if is_worth_it { (roots, others) } else { (Vec::new(), vec![whole]) }
    }
}

/// A power of an old value, from at most one root or reciprocal.
fn spell(rewriter: &mut Rewriter, Power { base, halves, rooted }: Power) -> Value {
    let base = rewriter.value(base);
    let builder = &mut *rewriter.new;
    let unit = match (halves > 0, rooted) {
        (true, false) => base,
        (true, true) if builder.function().scalar(base) == Scalar::F32 => {
            builder.unary(Unary::FastSqrt, base)
        }
        (true, true) => builder.math(Math::Sqrt, &[base]),
        (false, false) => builder.unary(Unary::FastRecip, base),
        (false, true) => builder.unary(Unary::FastRsqrt, base),
    };
    if rooted && halves > 1 && halves % 2 == 1 {
        let whole = raise(builder, base, halves.unsigned_abs() / 2);
        return builder.binary(Binary::Mul, whole, unit);
    }
    raise(builder, unit, halves.unsigned_abs() / if rooted { 1 } else { 2 })
}

fn special_function(rewriter: &mut Rewriter, function: Math, argument: Value) -> Option<Value> {
    let (before, op, after) = match function {
        Math::Sqrt => (1.0, Unary::FastSqrt, 1.0),
        Math::Exp => (LOG2_E, Unary::FastExp2, 1.0),
        Math::Exp2 => (1.0, Unary::FastExp2, 1.0),
        Math::Ln => (1.0, Unary::FastLog2, LN_2),
        Math::Log2 => (1.0, Unary::FastLog2, 1.0),
        Math::Log10 => (1.0, Unary::FastLog2, LOG10_2),
        _ => return None,
    };
    let argument = rewriter.value(argument);
    let builder = &mut *rewriter.new;
    let [before, after] = [before, after].map(|factor| builder.float(Scalar::F32, factor));
    let scaled = builder.binary(Binary::Mul, argument, before);
    let result = builder.unary(op, scaled);
    Some(builder.binary(Binary::Mul, result, after))
}
