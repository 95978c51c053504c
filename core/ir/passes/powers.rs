//! Whole and half powers: multiplies out `powf(-1.5)`, and recognises each spelling that is left, such
//! as `r2 * r2.sqrt()` or `1.0 / r.powi(3)`.

use super::Scope;
use super::demand::Demands;
use crate::ir::rewrite::rewrite;
use crate::ir::{Binary, Builder, Compare, Function, Math, Op, Unary, Value};

/// Beyond this many halves, a power is left as it is written.
const MOST_HALVES: i32 = 32;

/// The powers, in halves, that take one operation and so are correctly rounded.
const CORRECTLY_ROUNDED: [i32; 4] = [-2, 1, 2, 4];

/// Writes each `powf` with a constant whole or half exponent as products of one root or reciprocal.
/// Each step lies between 1 and the result, so none leaves the range before that does.
pub(super) fn expand_powers(function: &Function, scope: &Scope) -> Function {
    let demands = Demands::new(function, scope);
    rewrite(function, &mut |rewriter, value| {
        let Op::Math(Math::Pow, ref arguments) = *function.op(value) else { return None };
        let (base, halves) = (arguments[0], 2.0 * function.number(arguments[1])?);
        let is_small = (1.0..=f64::from(MOST_HALVES)).contains(&halves.abs());
        let halves = (is_small && halves.fract() == 0.0).then_some(halves as i32)?;
        // Up to the fourth power, products are as accurate as `pow`. Beyond it they add errors that
        // grow with the exponent, as the rounding of a computed base does anyway.
        let is_allowed = CORRECTLY_ROUNDED.contains(&halves)
            || (1..=8).contains(&halves) && demands.may_change(value)
            || (halves.abs() <= 4 || is_rounded(function, base)) && demands.may_approximate(value);
        if !is_allowed {
            return None;
        }
        let (scalar, is_rooted) = (function.scalar(value), halves % 2 != 0);
        let is_plain = !demands.signs.of(base).negative
            && matches!(function.op(base), Op::Binary(Binary::Add, ..));
        let (mut base, builder) = (rewriter.value(base), &mut *rewriter.new);
        if is_rooted && !is_plain {
            // Unlike `sqrt`, `pow` takes -0 and minus infinity for their magnitudes.
            let [least, zero] = [f64::NEG_INFINITY, 0.0].map(|x| builder.float(scalar, x));
            let tests =
                [(least, base), (base, zero)].map(|(a, b)| builder.compare(Compare::Lt, a, b));
            let (is_negative, size) =
                (builder.binary(Binary::And, tests[0], tests[1]), builder.unary(Unary::Abs, base));
            base = builder.select(is_negative, base, size);
        }
        let (one, count) = (builder.float(scalar, 1.0), halves.unsigned_abs());
        let unit = if is_rooted { builder.math(Math::Sqrt, &[base]) } else { base };
        Some(match (halves > 0, is_rooted) {
            (true, true) if count == 1 => unit,
            (true, _) => {
                let whole = raise(builder, base, count / 2, false);
                builder.binary(Binary::Mul, whole, if is_rooted { unit } else { one })
            }
            (false, _) => {
                let inverse = builder.binary(Binary::Div, one, unit);
                raise(builder, inverse, if is_rooted { count } else { count / 2 }, false)
            }
        })
    })
}

/// Whether the plain function rounds the value, so that an error of that size is nothing new.
pub(super) fn is_rounded(function: &Function, value: Value) -> bool {
    let doubles = |factor| function.constant(factor).is_some_and(|x| x.is_power_of_two());
    match *function.op(value) {
        Op::Unary(Unary::Neg | Unary::Abs, a) => is_rounded(function, a),
        Op::Binary(Binary::Mul, a, b) if doubles(a) => is_rounded(function, b),
        Op::Binary(Binary::Mul, a, b) if doubles(b) => is_rounded(function, a),
        Op::Binary(Binary::Add | Binary::Mul | Binary::Div, ..) | Op::Fma(..) => true,
        Op::Math(Math::Sqrt, _) => true,
        _ => false,
    }
}

/// `base` to the power `halves / 2`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Power {
    pub(super) base: Value,
    pub(super) halves: i32,
    /// Whether it was spelled with a square root, and so is NaN for a negative base.
    pub(super) rooted: bool,
}

impl Power {
    pub(super) fn first(base: Value) -> Self {
        Self { base, halves: 2, rooted: false }
    }

    /// Exponents of opposite signs do not combine: `x / x` is NaN at zero and at infinity.
    pub(super) fn times(self, other: Self) -> Option<Self> {
        let (halves, rooted) = (self.halves + other.halves, self.rooted || other.rooted);
        let combines = self.base == other.base && self.halves.signum() == other.halves.signum();
        combines.then_some(Self { halves, rooted, ..self })
    }

    pub(super) fn raised(self, exponent: i32) -> Self {
        Self { halves: self.halves * exponent, ..self }
    }

    /// The root of an even power of a plain base is a power of its magnitude, which this is not.
    fn root(self) -> Option<Self> {
        let keeps_sign = self.halves % 2 == 0 && (self.rooted || self.halves % 4 != 0);
        keeps_sign.then_some(Self { halves: self.halves / 2, rooted: true, ..self })
    }
}

/// Each float of a function as a power.
pub(super) struct Powers(Vec<Option<Power>>);

impl Powers {
    pub(super) fn new(function: &Function) -> Self {
        let mut powers = Self(vec![None; function.value_count()]);
        for value in function.computed().filter(|&value| function.scalar(value).is_float()) {
            let power = powers.recognise(function, value);
            powers.0[value.index()] = power.filter(|power| power.halves.abs() <= MOST_HALVES);
        }
        powers
    }

    /// A value that is nothing more is its own first power.
    pub(super) fn of(&self, value: Value) -> Power {
        self.0[value.index()].unwrap_or(Power::first(value))
    }

    fn recognise(&self, function: &Function, value: Value) -> Option<Power> {
        match *function.op(value) {
            Op::Binary(Binary::Mul, a, b) => self.of(a).times(self.of(b)),
            Op::Binary(Binary::Div, a, b) if function.number(a) == Some(1.0) => {
                Some(self.of(b).raised(-1))
            }
            Op::Binary(Binary::Div, a, b) => self.of(a).times(self.of(b).raised(-1)),
            Op::Math(Math::Sqrt, ref arguments) => {
                self.of(arguments[0]).root().or(Power::first(arguments[0]).root())
            }
            _ => None,
        }
    }
}

/// `base` to a power of at least 1, by squaring, so that different powers share their steps. Each
/// product is marked if it `is_risky`.
pub(super) fn raise(builder: &mut Builder, base: Value, exponent: u32, is_risky: bool) -> Value {
    if exponent <= 1 {
        return base;
    }
    let half = raise(builder, base, exponent / 2, is_risky);
    let factors = [half, base].into_iter().take(1 + exponent as usize % 2);
    factors.fold(half, |product, factor| {
        let product = builder.binary(Binary::Mul, product, factor);
        if is_risky { builder.risky(product) } else { product }
    })
}
