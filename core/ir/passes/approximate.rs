//! Strength reduction: divisions become products with reciprocals, an inverse power becomes powers
//! of one `rsqrt`, and `f32` roots and exponentials go to the special-function unit.
//!
//! Without a guard, each operation becomes one that serves the whole range. With one, they may flush,
//! and a divisor is taken apart.

use std::f64::consts::LOG2_E;

use super::Scope;
use super::demand::Demands;
use super::powers::{Power, Powers, is_rounded, raise};
use crate::ir::rewrite::{Rewriter, rewrite};
use crate::ir::{Binary, Builder, Compare, Function, Math, Op, Scalar, Unary, Value};

pub(super) fn approximate(function: &Function, scope: &Scope) -> Function {
    let facts = Facts::new(function, scope);
    rewrite(function, &mut |rewriter, value| facts.cheaper(rewriter, value))
}

struct Facts<'a> {
    function: &'a Function,
    scope: &'a Scope<'a>,
    powers: Powers,
    demands: Demands<'a>,
    uses: Vec<u32>,
    /// How many times each value is a divisor.
    divisions: Vec<u32>,
}

impl<'a> Facts<'a> {
    fn new(function: &'a Function, scope: &'a Scope) -> Self {
        let mut divisions = vec![0; function.value_count()];
        for value in function.computed() {
            if let Op::Binary(Binary::Div, _, divisor) = *function.op(value) {
                divisions[divisor.index()] += 1;
            }
        }
        let (powers, demands) = (Powers::new(function), Demands::new(function, scope));
        Self { function, scope, powers, demands, uses: function.use_counts(), divisions }
    }

    fn cheaper(&self, rewriter: &mut Rewriter, value: Value) -> Option<Value> {
        let scalar = self.function.scalar(value);
        if !scalar.is_float() || !self.demands.may_approximate(value) {
            return None;
        }
        let power = self.powers.of(value);
        match *self.function.op(value) {
            // Its steps lie between 1 and itself, so they are not risky.
            _ if power.halves < 0 => Some(self.spell(rewriter, power, false)),
            Op::Binary(Binary::Div, a, b) if self.scope.is_guarded => {
                self.guarded_quotient(rewriter, value, a, b)
            }
            Op::Binary(Binary::Div, a, b) => self.quotient(rewriter, value, a, b),
            _ if scalar != Scalar::F32 => None,
            Op::Math(Math::Sqrt, ref arguments) => {
                let root = Power { base: arguments[0], halves: 1, rooted: true };
                Some(self.spell(rewriter, root, false))
            }
            Op::Math(Math::Exp2, ref arguments) => {
                Some(self.exponential(rewriter, arguments[0], 1.0))
            }
            // The product with `LOG2_E` is rounded, which the exponential magnifies.
            Op::Math(Math::Exp, ref arguments) if is_rounded(self.function, arguments[0]) => {
                Some(self.exponential(rewriter, arguments[0], LOG2_E))
            }
            _ => None,
        }
    }

    fn is_inner(&self, value: Value) -> bool {
        self.scope.is_inner(self.demands.dependence[value.index()])
    }

    /// Whether work on an `operand` alone is done less often than `value` is computed.
    fn is_hoisted(&self, operand: Value, value: Value) -> bool {
        let [operand, value] = [operand, value].map(|x| self.demands.dependence[x.index()]);
        operand != value && (self.scope.may_hoist || operand.axes() == 0)
    }

    /// Whether the reciprocal of `divisor` is less work than the divisions that it saves.
    fn is_worth_inverting(&self, divisor: Value, quotient: Value) -> bool {
        let is_shared = self.divisions[divisor.index()] > 1 && self.is_inner(divisor);
        self.is_hoisted(divisor, quotient)
            || is_shared && self.function.scalar(divisor) == Scalar::F64
    }

    /// `2^(scale * x)`.
    fn exponential(&self, rewriter: &mut Rewriter, x: Value, scale: f64) -> Value {
        // A result that the unit would flush is the square of one that it does not.
        let scale = if self.scope.is_guarded { scale } else { scale / 2.0 };
        let (scale, mut factors) = (rewriter.new.float(Scalar::F32, scale), vec![x]);
        // A scale under 1 cannot make a factor overflow, and one that underflows leaves the result at 1.
        if let (false, &Op::Binary(Binary::Mul, a, b)) =
            (self.scope.is_guarded, self.function.op(x))
        {
            let mut orders = [[a, b], [b, a]].into_iter();
            factors = orders.find(|order| self.is_hoisted(order[0], x)).map_or(factors, Vec::from);
        }
        let (factors, builder) = (rewriter.values(&factors), &mut *rewriter.new);
        let scaled = factors.into_iter().fold(scale, |a, b| builder.binary(Binary::Mul, b, a));
        let power = builder.unary(Unary::FastExp2, scaled);
        raise(builder, power, if self.scope.is_guarded { 1 } else { 2 }, false)
    }

    fn quotient(&self, rewriter: &mut Rewriter, value: Value, a: Value, b: Value) -> Option<Value> {
        let (a, power) = (rewriter.value(a), self.powers.of(b));
        let factors = if self.is_worth_inverting(b, value) {
            let divisor = rewriter.value(b);
            reciprocal_in_range(rewriter.new, divisor)
        } else if power.halves == 1 && self.is_inner(b) {
            // An inverse root is always far from the ends of the range.
            vec![self.spell(rewriter, power.raised(-1), false)]
        } else if self.function.scalar(value) == Scalar::F32 {
            let b = rewriter.value(b);
            return Some(rewriter.new.binary(Binary::ApproxDiv, a, b));
        } else {
            return None;
        };
        Some(factors.into_iter().fold(a, |a, b| rewriter.new.binary(Binary::Mul, a, b)))
    }

    fn guarded_quotient(
        &self,
        rewriter: &mut Rewriter,
        value: Value,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        let (roots, others) = self.split_divisor(b);
        // An `f64` reciprocal is a whole division.
        let pays = self.function.scalar(value) == Scalar::F32
            || !roots.is_empty()
            || self.is_worth_inverting(b, value);
        if !pays {
            return None;
        }
        let is_inner = others.iter().any(|power| self.is_inner(power.base));
        let others: Vec<_> =
            others.into_iter().map(|power| self.spell(rewriter, power, true)).collect();
        let others = others.into_iter().reduce(|a, b| rewriter.new.risky_product(a, b));
        let mut factors =
            Vec::from_iter(others.map(|others| self.invert(rewriter.new, others, is_inner)));
        factors.extend(roots.into_iter().map(|power| self.spell(rewriter, power.raised(-1), true)));
        // A constant has no test at run time.
        let mut constants =
            factors.iter().filter_map(|&factor| rewriter.new.function().constant(factor));
        let (last, factors) = factors.split_last().filter(|_| constants.all(|x| x.is_normal()))?;
        let (a, builder) = (rewriter.value(a), &mut *rewriter.new);
        let product = factors.iter().fold(a, |a, &b| builder.risky_product(a, b));
        Some(builder.binary(Binary::Mul, product, *last))
    }

    fn invert(&self, builder: &mut Builder, x: Value, is_inner: bool) -> Value {
        let scalar = builder.function().scalar(x);
        let one = builder.float(scalar, 1.0);
        match (self.scope.is_guarded, is_inner) {
            (true, true) => builder.unary(Unary::FastRecip, x),
            (true, false) => {
                let reciprocal = builder.binary(Binary::Div, one, x);
                builder.risky(reciprocal)
            }
            _ if scalar == Scalar::F32 => builder.binary(Binary::ApproxDiv, one, x),
            _ => builder.binary(Binary::Div, one, x),
        }
    }

    /// A power of an old value, from at most one root or reciprocal.
    fn spell(&self, rewriter: &mut Rewriter, power: Power, is_risky: bool) -> Value {
        let Power { base, halves, rooted } = power;
        let (is_inner, is_single) =
            (self.is_inner(base), self.function.scalar(base) == Scalar::F32);
        let (base, builder) = (rewriter.value(base), &mut *rewriter.new);
        let [root, inverse_root] = match self.scope.is_guarded {
            true => [Unary::FastSqrt, Unary::FastRsqrt],
            false => [Unary::ApproxSqrt, Unary::ApproxRsqrt],
        };
        let unit = match (halves > 0, rooted) {
            (true, false) => base,
            (false, false) => self.invert(builder, base, is_inner),
            (true, true) if is_inner && is_single => builder.unary(root, base),
            (false, true) if is_inner => builder.unary(inverse_root, base),
            (true, true) => builder.math(Math::Sqrt, &[base]),
            (false, true) => {
                let root = builder.math(Math::Sqrt, &[base]);
                self.invert(builder, root, false)
            }
        };
        raise(builder, unit, halves.unsigned_abs() / if rooted { 1 } else { 2 }, is_risky)
    }

    /// The factors of a divisor that are inverted one by one, and those that are inverted together.
    fn split_divisor(&self, divisor: Value) -> (Vec<Power>, Vec<Power>) {
        let (whole, dependence) = (self.powers.of(divisor), &self.demands.dependence);
        if !self.is_inner(divisor) {
            return (Vec::new(), vec![Power::first(divisor)]);
        } else if whole.base != divisor {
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
        let varies = |power: &Power| dependence[power.base.index()] == dependence[divisor.index()];
        // Beside a factor that needs a reciprocal anyway, a lone root is cheaper left where it is.
        let is_worth_it = roots.iter().any(|root| root.halves > 1 || !others.iter().any(varies));
        if is_worth_it { (roots, others) } else { (Vec::new(), vec![whole]) }
    }
}

/// One or two factors whose product is `1 / divisor`. That reciprocal itself overflows if the divisor
/// is subnormal, and loses digits if it is huge, so it is then scaled by a power of two.
fn reciprocal_in_range(builder: &mut Builder, divisor: Value) -> Vec<Value> {
    let scalar = builder.function().scalar(divisor);
    let (least, digits) = (scalar.exponents().0, scalar.digits());
    let [tiny, huge, up, down, one] =
        [least, -least, digits, -2, 0].map(|exponent| builder.float(scalar, 2_f64.powi(exponent)));
    let size = builder.unary(Unary::Abs, divisor);
    let [is_tiny, is_huge] =
        [(size, tiny), (huge, size)].map(|(a, b)| builder.compare(Compare::Lt, a, b));
    let scale = builder.select(is_huge, down, one);
    let scale = builder.select(is_tiny, up, scale);
    let scaled = builder.binary(Binary::Mul, divisor, scale);
    vec![builder.binary(Binary::Div, one, scaled), scale]
}
