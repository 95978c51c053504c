//! The derivative of each operation on scalars.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10, PI};

use super::Factor::{self, Negative, Over, OverRoot, Times, To};
use crate::ir::passes::powers::Powers;
use crate::ir::passes::signs::Signs;
use crate::ir::rewrite::Rewriter;
use crate::ir::{Binary, Builder, Cause, Compare, Function, Math, Op, Scalar, Unary, Value};

/// The derivative of a value in one operand: a product of factors, which counts where any condition holds.
pub(super) struct Partial {
    pub(super) factors: Vec<Factor>,
    pub(super) condition: Option<Value>,
}

fn always<const N: usize>(factors: [Factor; N]) -> Partial {
    Partial { factors: factors.into(), condition: None }
}

fn only_if<const N: usize>(condition: Value, factors: [Factor; N]) -> Partial {
    Partial { factors: factors.into(), condition: Some(condition) }
}

/// What the factors are for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// An adjoint in the floats' own types.
    Plain,
    /// An adjoint with a wider range.
    Wide,
    /// A tangent. The factors may be differentiated in turn, so they have no seams.
    Smooth,
}

/// What the rules know of one old function.
pub(super) struct Rules {
    powers: Powers,
    signs: Signs,
    form: Form,
}

impl Rules {
    pub(super) fn new(function: &Function, form: Form) -> Self {
        Self { powers: Powers::new(function), signs: Signs::new(function), form }
    }

    /// The old values that an old scalar is computed from, each with its derivative.
    pub(super) fn partials(&self, rewriter: &mut Rewriter, value: Value) -> Vec<(Value, Partial)> {
        let old = rewriter.old;
        let (op, y) = (old.op(value), rewriter.value(value));
        let operands = op.operands();
        let new = rewriter.values(&operands);
        if let Op::Sloped { argument, .. } = *op {
            return vec![(argument, always([Times(new[2])]))];
        }
        // An inverse power goes straight to its base, which takes fewer steps.
        let (mut inverse, mut numerator) = (self.powers.of(value), None);
        if let (0.., &Op::Binary(Binary::Div, a, b)) = (inverse.halves, op)
            && let power = self.powers.of(b)
            && power.base != b
            && power.halves > 0
        {
            (inverse, numerator) = (power.raised(-1), Some((a, always([Over(new[1])]))));
        }
        let base = rewriter.value(inverse.base);
        let square = matches!(op, Op::Math(Math::Sqrt, _))
            .then(|| self.square_in(old, operands[0]))
            .flatten();
        let square = square.map(|square| (square == operands[0], rewriter.value(square)));
        let mut f = Formula { builder: rewriter.new, scalar: old.scalar(value), form: self.form };
        if inverse.halves < 0 {
            let own = always([f.scale(f64::from(inverse.halves) / 2.0), Times(y), Over(base)]);
            return numerator.into_iter().chain([(inverse.base, own)]).collect();
        }

        let mut partials = match (op, &new[..]) {
            (Op::Unary(Unary::Neg, _), _) => vec![always([Negative])],
            (Op::Unary(Unary::Abs, _), &[x]) => vec![only_if(f.is_not_zero(x), [f.sign(x)])],
            (Op::Binary(Binary::Add, ..), _) => vec![always([]), always([])],
            (Op::Binary(Binary::Sub, ..), _) => vec![always([]), always([Negative])],
            (Op::Binary(Binary::Mul, ..), &[a, b]) if a == b => {
                vec![always([f.scale(2.0), Times(a)])]
            }
            (Op::Binary(Binary::Mul, ..) | Op::Fma(..), &[a, b, ..]) => {
                vec![always([Times(b)]), always([Times(a)]), always([])]
            }
            (Op::Binary(Binary::Div, ..), &[_, b]) => {
                vec![always([Over(b)]), always([Over(b), Times(y), Negative])]
            }
            (Op::Binary(Binary::Rem, ..), &[a, b]) => {
                let taken = f.sub(y, a);
                let times = f.div(taken, b);
                vec![always([]), always([Times(f.call(Math::Round, times))])]
            }
            (Op::Binary(Binary::Min | Binary::Max, ..), &[a, b]) => {
                // With half each at a tie, pieces that meet smoothly add up to the right derivative.
                let (is_tie, half, one) =
                    (f.builder.compare(Compare::Eq, a, b), f.number(0.5), f.number(1.0));
                let part = Times(f.builder.select(is_tie, half, one));
                [a, b].map(|x| only_if(f.builder.compare(Compare::Eq, y, x), [part])).into()
            }
            (Op::Select(..), &[holds, ..]) => {
                let fails = f.builder.unary(Unary::Not, holds);
                vec![always([]), only_if(holds, []), only_if(fails, [])]
            }
            (&Op::Cast(from), _) => vec![always([To(old.scalar(from))])],
            _ if let Some((is_whole, square)) = square => {
                let over = if is_whole {
                    f.over_length(y)
                } else {
                    OverRoot(f.infinite_at_zero(y, square))
                };
                vec![always([f.scale(0.5), over])]
            }
            (Op::Math(function, _), arguments) => f.math(*function, arguments, y),
            (op, _) => unreachable!("{op:?} is never active in a function as it was traced"),
        };
        if let (Form::Wide, Op::Math(..)) = (self.form, op) {
            let defined = f.unless_overflowed(new[0], y);
            partials.iter_mut().for_each(|partial| partial.factors.insert(0, defined));
        }
        operands.into_iter().zip(partials).collect()
    }

    /// A factor of an old value that is never negative, as a squared length is. It is flat where it is zero.
    pub(super) fn square_in(&self, old: &Function, value: Value) -> Option<Value> {
        match *old.op(value) {
            Op::Constant(_) | Op::Math(..) => None,
            _ if !self.can_be_negative(value) => Some(value),
            Op::Binary(Binary::Mul, a, b) => {
                [a, b].into_iter().find_map(|x| self.square_in(old, x))
            }
            Op::Binary(Binary::Div, a, _) => self.square_in(old, a),
            _ => None,
        }
    }

    pub(super) fn can_be_negative(&self, value: Value) -> bool {
        self.signs.of(value).negative
    }
}

/// Arithmetic in one float type.
struct Formula<'a> {
    builder: &'a mut Builder,
    scalar: Scalar,
    form: Form,
}

macro_rules! operators {
    ($($name:ident: $op:ident),*) => {$(
        fn $name(&mut self, a: Value, b: Value) -> Value {
            self.builder.binary(Binary::$op, a, b)
        }
    )*};
}

impl Formula<'_> {
    operators!(add: Add, sub: Sub, mul: Mul, div: Div);

    /// For each argument of `y = function(arguments)`.
    fn math(&mut self, function: Math, arguments: &[Value], y: Value) -> Vec<Partial> {
        use Math::*;
        let (x, other, one) = (arguments[0], arguments[arguments.len() - 1], self.number(1.0));
        let (above, below, square) = (self.add(one, x), self.sub(one, x), self.mul(x, x));
        let inside = self.mul(above, below);
        vec![match function {
            Floor | Ceil | Trunc | Round | RoundTiesEven => return Vec::new(),
            CopySign => only_if(self.is_not_zero(x), [self.sign(other), self.sign(x)]),
            Hypot => {
                return [x, other].map(|side| always([self.over_length(y), Times(side)])).into();
            }
            Atan2 => {
                let length = Over(self.builder.math(Hypot, arguments));
                return vec![
                    always([length, length, Times(other)]),
                    always([length, length, Times(x), Negative]),
                ];
            }
            Pow => {
                let (factors, ln) = (self.lower_power(x, other, y), self.call(Ln, x));
                let mut varies = self.is_not_zero(other);
                if self.form == Form::Smooth && self.builder.function().constant(other).is_none() {
                    // At an exponent of zero the slope is zero, but it still varies with the exponent.
                    let is_defined = self.is_not_zero(x);
                    varies = self.builder.binary(Binary::Or, varies, is_defined);
                }
                return vec![
                    only_if(varies, [Times(other), factors[0], factors[1]]),
                    only_if(self.is_not_zero(x), [Times(y), Times(ln)]),
                ];
            }
            Sqrt => always([self.scale(0.5), OverRoot(y)]),
            Cbrt => always([self.scale(1.0 / 3.0), OverRoot(self.mul(y, y))]),
            Exp => always([Times(y)]),
            Exp2 => always([self.scale(LN_2), Times(y)]),
            ExpM1 => always([Times(self.call(Exp, x))]),
            Ln => always([Over(x)]),
            Log2 => always([self.scale(1.0 / LN_2), Over(x)]),
            Log10 => always([self.scale(1.0 / LN_10), Over(x)]),
            Ln1p => always([Over(above)]),
            Sin => always([Times(self.call(Cos, x))]),
            Cos => always([Negative, Times(self.call(Sin, x))]),
            Tan => always([Times(self.builder.fma(y, y, one))]),
            Asin => always([OverRoot(self.call(Sqrt, inside))]),
            Acos => always([Negative, OverRoot(self.call(Sqrt, inside))]),
            Atan if self.form == Form::Smooth => always([Over(self.add(one, square))]),
            Atan => {
                // `1 + x * x` in two factors, which cannot overflow.
                let size = self.builder.unary(Unary::Abs, x);
                let larger = self.builder.binary(Binary::Max, size, one);
                let smaller = self.builder.binary(Binary::Min, size, one);
                let (ratio, is_nan) =
                    (self.div(smaller, larger), self.builder.compare(Compare::Ne, x, x));
                let rest = self.builder.fma(smaller, ratio, larger);
                always([Over(larger), Over(self.builder.select(is_nan, x, rest))])
            }
            Sinh => always([Times(self.call(Cosh, x))]),
            Cosh => always([Times(self.call(Sinh, x))]),
            Tanh if self.form == Form::Smooth => {
                // From the exponential that decays, since an infinite `cosh` has no derivative.
                let (sign, rate) = (self.builder.math(CopySign, &[one, x]), self.number(-2.0));
                let size = self.mul(x, sign);
                let exponent = self.mul(size, rate);
                let decay = self.call(Exp, exponent);
                let sum = self.add(one, decay);
                always([self.scale(4.0), Times(decay), Over(self.mul(sum, sum))])
            }
            Tanh => always([Over(self.call(Cosh, x)); 2]),
            Asinh => always([Over(self.builder.math(Hypot, &[x, one]))]),
            Acosh => {
                let past = self.sub(x, one);
                always([Over(self.call(Sqrt, above)), OverRoot(self.call(Sqrt, past))])
            }
            Atanh => always([Over(inside)]),
            Erf | Erfc => {
                let scale = if function == Erf { FRAC_2_SQRT_PI } else { -FRAC_2_SQRT_PI };
                let exponent = self.builder.unary(Unary::Neg, square);
                always([self.scale(scale), Times(self.call(Exp, exponent))])
            }
            LnGamma => always([Times(self.digamma(x))]),
        }]
    }

    /// `x^(exponent - 1)`, given `power`, which is `x^exponent`.
    fn lower_power(&mut self, x: Value, exponent: Value, power: Value) -> [Factor; 2] {
        let [zero, one, infinity] = [0.0, 1.0, f64::INFINITY].map(|number| self.number(number));
        let less = self.sub(exponent, one);
        let lower = self.builder.math(Math::Pow, &[x, less]);
        match self.builder.function().number(exponent) {
            _ if self.form == Form::Smooth => return [Times(lower), Times(one)],
            Some(..0.0) => return [Times(power), Over(x)],
            // It lies between 1 and the power.
            Some(1.0..) => return [Times(lower), Times(one)],
            _ => {}
        }
        // The quotient serves wherever the power has all its digits, however large or small it is itself.
        let least = self.number(2_f64.powi(self.scalar.exponents().0));
        let size = self.builder.unary(Unary::Abs, power);
        let tests = [self.builder.compare(Compare::Le, least, size), self.is_not_zero(x)];
        let divides = self.builder.binary(Binary::And, tests[0], tests[1]);
        let is_vertical = self.builder.compare(Compare::Eq, lower, infinity);
        let [above, below] =
            [(power, one, lower), (x, zero, one)].map(|(quotient, vertical, other)| {
                let other = self.builder.select(is_vertical, vertical, other);
                self.builder.select(divides, quotient, other)
            });
        [Times(above), OverRoot(below)]
    }

    /// One, or NaN where `y` is infinite because `x` is. The derivative of zero that `ln` has there would hide
    /// the overflow that made `x`.
    fn unless_overflowed(&mut self, x: Value, y: Value) -> Factor {
        let [one, nan] = [1.0, f64::NAN].map(|number| self.number(number));
        let [first, second] = [x, y].map(|value| self.builder.is_finite(&[value]));
        let is_defined = self.builder.binary(Binary::Or, first, second);
        Times(self.builder.select(is_defined, one, nan))
    }

    /// A length of zero is the least that there can be, so like `abs` it is taken to be flat there. That
    /// is the derivative of any smooth function of it.
    fn over_length(&mut self, length: Value) -> Factor {
        Over(self.infinite_at_zero(length, length))
    }

    /// `length`, or infinity where `test` is zero.
    fn infinite_at_zero(&mut self, length: Value, test: Value) -> Value {
        let (zero, infinity) = (self.number(0.0), self.number(f64::INFINITY));
        let is_zero = self.builder.compare(Compare::Eq, test, zero);
        let is_zero = self.builder.unary(Unary::Rare(Cause::ZeroLength), is_zero);
        self.builder.select(is_zero, infinity, length)
    }

    /// By reflection to the right of zero, ten steps of the recurrence, and Stirling's series.
    fn digamma(&mut self, x: Value) -> Value {
        const SERIES: [f64; 7] = [
            1.0 / 12.0,
            -1.0 / 120.0,
            1.0 / 252.0,
            -1.0 / 240.0,
            1.0 / 132.0,
            -691.0 / 32760.0,
            1.0 / 12.0,
        ];
        let [zero, one, pi] = [0.0, 1.0, PI].map(|number| self.number(number));
        let (is_left, mirrored) = (self.builder.compare(Compare::Lt, x, zero), self.sub(one, x));
        let whole = self.call(Math::Round, x);
        let rest = self.sub(x, whole);
        let angle = self.mul(pi, rest);
        let tangent = self.call(Math::Tan, angle);
        let reflection = self.div(pi, tangent);
        let mut less = self.builder.select(is_left, reflection, zero);
        let mut at = self.builder.select(is_left, mirrored, x);
        for _ in 0..10 {
            let term = self.div(one, at);
            (less, at) = (self.add(less, term), self.add(at, one));
        }
        let inverse = self.div(one, at);
        let square = self.mul(inverse, inverse);
        let series = SERIES.iter().rfold(zero, |rest, &coefficient| {
            let coefficient = self.number(coefficient);
            let sum = self.add(rest, coefficient);
            self.mul(sum, square)
        });
        let (ln, half) = (self.call(Math::Ln, at), self.number(0.5));
        let half = self.mul(inverse, half);
        [half, series, less].into_iter().fold(ln, |total, part| self.sub(total, part))
    }

    fn number(&mut self, number: f64) -> Value {
        self.builder.float(self.scalar, number)
    }

    fn call(&mut self, function: Math, x: Value) -> Value {
        self.builder.math(function, &[x])
    }

    fn is_not_zero(&mut self, x: Value) -> Value {
        self.builder.compare_with(Compare::Ne, x, 0.0)
    }

    fn scale(&mut self, factor: f64) -> Factor {
        Times(self.number(factor))
    }

    fn sign(&mut self, x: Value) -> Factor {
        let one = self.number(1.0);
        Times(self.builder.math(Math::CopySign, &[one, x]))
    }
}
