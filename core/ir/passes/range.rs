//! Interval arithmetic on the sizes of floats: whether the [risky](Function::is_risky) values and the
//! flushing operations of an inner loop are safe, when what it reads lies within some bounds.
//!
//! Such a value is safe if it stays normal, or is a true zero. If it overflows it is safe too, provided
//! that the infinity is sure to reach a sum, where it is seen. If it underflows it *loses* a small
//! absolute amount, and that is followed to the results.

use super::signs::Signs;
use crate::ir::{Binary, Function, Math, Op, Scalar, Statement, Unary, Value};

/// What a few roundings can add to a size.
const MARGIN: f64 = 1e-3;

/// The slices of a pivot's range, and the most values of a function that is sliced.
const SLICES: i32 = 64;
const LONGEST_SLICED: usize = 256;

const NONE: f64 = f64::NEG_INFINITY;

/// Bounds on a float's magnitude, as logarithms to base 2.
#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    /// Of the least that is not zero.
    least: f64,
    /// Past the type's range, it may be infinite or NaN.
    most: f64,
    can_be_zero: bool,
    /// Of the error that underflows of risky values can have made.
    loss: f64,
}

impl Size {
    pub(super) fn between(least: f64, most: f64) -> Self {
        Self { least, most, can_be_zero: true, loss: NONE }
    }

    fn any() -> Self {
        Self::between(NONE, f64::INFINITY)
    }

    fn or(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
            can_be_zero: self.can_be_zero | other.can_be_zero,
            loss: self.loss.max(other.loss),
        }
    }

    fn times(self, other: Self) -> Self {
        Self {
            least: product(self.least, other.least),
            most: product(self.most, other.most),
            can_be_zero: self.can_be_zero | other.can_be_zero,
            loss: sum(product(self.loss, other.most), product(other.loss, self.most)),
        }
    }

    /// Terms that `cancel` leave at least the last of so many `digits`.
    fn plus(self, other: Self, cancel: bool, digits: f64) -> Self {
        let sure = [self, other].into_iter().filter(|term| !term.can_be_zero);
        let sure = sure.map(|term| term.least).reduce(f64::max);
        let outweighs = |a: Self, b: Self| !a.can_be_zero && a.least > b.most + 1.0;
        let is_lopsided = outweighs(self, other) || outweighs(other, self);
        let cancelled = if !cancel {
            0.0
        } else if is_lopsided {
            1.0
        } else {
            digits + 1.0
        };
        let least = sure.unwrap_or(self.least.min(other.least)) - cancelled;
        let (loss, can_be_zero) =
            (sum(self.loss, other.loss), sure.is_none() || cancel && !is_lopsided);
        let is_rounded_away = !can_be_zero && loss < least - digits;
        let loss = if is_rounded_away { NONE } else { loss };
        Self { least, most: sum(self.most, other.most), can_be_zero, loss }
    }

    /// To a power. `None` if it has lost something, which a root or a reciprocal would magnify.
    fn raised(self, exponent: f64, scalar: Scalar) -> Option<Self> {
        let overflow = f64::from(scalar.exponents().1);
        let (low, high) = (exponent * self.least, exponent * self.most);
        let size = match exponent > 0.0 {
            true => Self { least: low, most: high, ..self },
            false => Self {
                least: exponent * self.most.min(overflow),
                most: if self.can_be_zero { f64::INFINITY } else { low },
                can_be_zero: self.most >= overflow,
                loss: NONE,
            },
        };
        (self.loss == NONE).then_some(size)
    }
}

/// Of two magnitudes, either of which may be zero.
fn product(a: f64, b: f64) -> f64 {
    if a == NONE || b == NONE { NONE } else { a + b }
}

fn sum(a: f64, b: f64) -> f64 {
    let high = a.max(b);
    if high.is_finite() { high + (1.0 + (a.min(b) - high).exp2()).log2() } else { high }
}

/// The values that something other than arithmetic takes, and the results after the `summed` ones.
fn opaque(function: &Function, summed: usize) -> Vec<Value> {
    let mut opaque = function.results[summed..].to_vec();
    function.walk(&mut |statement| {
        if !matches!(*statement, Statement::Let(value) if function.is_float(value)) {
            opaque.extend(statement.operands(function));
        }
    });
    opaque
}

/// Whether each value, if it is not finite, makes one of the `summed` results so or else is not used.
pub(super) fn seen(function: &Function, summed: usize) -> Vec<bool> {
    use Binary::{Add, Div, Mul, Sub};
    let mut is_seen = vec![true; function.value_count()];
    opaque(function, summed).iter().for_each(|value| is_seen[value.index()] = false);
    for value in function.computed().rev() {
        let op = function.op(value);
        let passed_on = match op {
            _ if !is_seen[value.index()] => 0,
            Op::Binary(Add | Sub | Mul, ..) | Op::Fma(..) | Op::MulAdd(..) | Op::Select(..) => 3,
            Op::Unary(Unary::Neg | Unary::Abs | Unary::FastSqrt, _) | Op::Cast(_) => 1,
            Op::Binary(Div, ..) | Op::Math(Math::Sqrt, _) => 1,
            _ => 0,
        };
        op.operands().iter().skip(passed_on).for_each(|hidden| is_seen[hidden.index()] = false);
    }
    is_seen
}

/// The inner loop of one function.
pub(super) struct Ranges<'a> {
    function: &'a Function,
    /// Its floats that operations compute, in order.
    inner: Vec<Value>,
    signs: Signs,
    is_seen: Vec<bool>,
    /// These must lose nothing.
    opaque: Vec<Value>,
    summed: usize,
    /// What is inverted, such as a squared distance. Its inverse is large just where what decays with it
    /// cannot underflow, which shows only if its range is taken a slice at a time.
    pivot: Option<Value>,
}

impl<'a> Ranges<'a> {
    /// The first results, as many as `summed`, are terms of sums.
    pub(super) fn new(
        function: &'a Function,
        is_inner: impl Fn(Value) -> bool,
        summed: usize,
    ) -> Self {
        let (is_seen, opaque) = (seen(function, summed), opaque(function, summed));
        // A negation is never hoisted.
        let is_inner =
            |value| is_inner(value) || matches!(function.op(value), Op::Unary(Unary::Neg, _));
        let inner =
            function.computed().filter(|&value| is_inner(value) && function.is_float(value));
        let inner: Vec<_> = inner.collect();
        let pivot = inner.iter().find_map(|&value| match *function.op(value) {
            Op::Unary(Unary::FastRecip | Unary::FastRsqrt, x) if inner.len() <= LONGEST_SLICED => {
                Some(x)
            }
            _ => None,
        });
        Self { function, inner, signs: Signs::new(function), is_seen, opaque, summed, pivot }
    }

    /// How many sizes [`Self::losses`] works out.
    pub(super) fn work(&self) -> usize {
        self.inner.len() * self.slices().len()
    }

    /// The logarithm of what each term can lose, given the sizes of some outer values. `None` if something
    /// is not safe.
    pub(super) fn losses(&self, given: impl Iterator<Item = (Value, Size)>) -> Option<Vec<f64>> {
        let function = self.function;
        let unknown = |value| match function.constant(value).filter(|x| x.scalar().is_float()) {
            Some(number) if number.as_float() == 0.0 => Size::between(f64::INFINITY, NONE),
            Some(number) if !number.as_float().is_nan() => {
                let size = number.as_float().abs().log2();
                Size { can_be_zero: false, ..Size::between(size, size) }
            }
            _ => rounded(Size::any(), function.scalar(value)),
        };
        let mut sizes: Vec<_> = function.values().map(unknown).collect();
        given
            .for_each(|(value, size)| sizes[value.index()] = rounded(size, function.scalar(value)));
        let mut losses = vec![NONE; self.summed];
        for slice in self.slices() {
            if !self.infer(&mut sizes, slice)? {
                continue;
            }
            if self.opaque.iter().any(|value| sizes[value.index()].loss != NONE) {
                return None;
            }
            for (loss, result) in losses.iter_mut().zip(&function.results) {
                *loss = loss.max(sizes[result.index()].loss);
            }
        }
        Some(losses)
    }

    /// Sizes that together cover the pivot's.
    fn slices(&self) -> Vec<Size> {
        let Some(pivot) = self.pivot else { return vec![Size::any()] };
        let end = |k: i32| match k {
            0 => NONE,
            SLICES => f64::INFINITY,
            _ => f64::from((2 * k - SLICES) * self.function.scalar(pivot).exponents().1 / SLICES),
        };
        let slices =
            (0..SLICES).map(|k| Size { can_be_zero: false, ..Size::between(end(k), end(k + 1)) });
        slices.chain([Size::between(f64::INFINITY, NONE)]).collect()
    }

    /// Fills in the inner sizes, with the pivot's within `slice`. Says whether it can be there.
    fn infer(&self, sizes: &mut [Size], slice: Size) -> Option<bool> {
        for &value in &self.inner {
            let size = self.in_range(value, self.unrounded(value, sizes)?)?;
            let mut size = rounded(size, self.function.scalar(value));
            if Some(value) == self.pivot {
                (size.least, size.most) = (size.least.max(slice.least), size.most.min(slice.most));
                size.can_be_zero &= slice.can_be_zero;
                if size.least > size.most && !size.can_be_zero {
                    return Some(false);
                }
            }
            sizes[value.index()] = size;
        }
        Some(true)
    }

    /// What leaving the range does to a value of this `size`.
    fn in_range(&self, value: Value, mut size: Size) -> Option<Size> {
        let (function, scalar) = (self.function, self.function.scalar(value));
        let (normal, overflow) = scalar.exponents();
        let op = function.op(value);
        let flushes = matches!(op, Op::Unary(Unary::FastRecip | Unary::FastExp2, _));
        let is_sum = matches!(op, Op::Binary(Binary::Add | Binary::Sub, ..));
        // A sum that is subnormal is exact.
        if size.least - MARGIN < f64::from(normal)
            && (flushes || function.is_risky(value) && !is_sum)
        {
            let lost = if flushes { normal } else { normal - scalar.digits() };
            (size.loss, size.can_be_zero) = (sum(size.loss, lost.into()), true);
        }
        let overflows = function.is_risky(value) && size.most + MARGIN >= f64::from(overflow);
        (!overflows || self.is_seen[value.index()]).then_some(size)
    }

    fn unrounded(&self, value: Value, sizes: &[Size]) -> Option<Size> {
        let (function, scalar) = (self.function, self.function.scalar(value));
        let of = |operand: Value| sizes[operand.index()];
        let (normal, overflow) = scalar.exponents();
        let may_be_subnormal = |x| of(x).least - MARGIN < f64::from(normal);
        // If a product fuses with the sum, all of its digits count.
        let digits = |terms: &[Value]| {
            let fuses = terms.iter().any(|&term| {
                matches!(function.op(term), Op::Binary(Binary::Mul, ..) | Op::Unary(Unary::Neg, _))
            });
            f64::from(scalar.digits() * if fuses { 2 } else { 1 })
        };
        let (cancels, is_seen) = (self.signs.of(value).is_either(), self.is_seen[value.index()]);
        Some(match *function.op(value) {
            Op::Unary(Unary::Neg | Unary::Abs, a) => of(a),
            Op::Binary(Binary::Add | Binary::Sub, a, b) => {
                of(a).plus(of(b), cancels, digits(&[a, b]))
            }
            Op::Binary(Binary::Mul, a, b) => of(a).times(of(b)),
            Op::Fma(a, b, c) => of(a).times(of(b)).plus(of(c), cancels, 2.0 * digits(&[])),
            Op::Binary(Binary::Div, a, b) => of(a).times(of(b).raised(-1.0, scalar)?),
            Op::Binary(Binary::Min | Binary::Max, a, b) | Op::Select(_, a, b) => of(a).or(of(b)),
            Op::Math(Math::Sqrt, ref arguments) => of(arguments[0]).raised(0.5, scalar)?,
            Op::Unary(Unary::FastSqrt, a) => {
                let root = of(a).raised(0.5, scalar)?;
                let flushed = Size { loss: f64::from(normal) / 2.0, can_be_zero: true, ..root };
                if may_be_subnormal(a) { flushed } else { root }
            }
            Op::Unary(op @ (Unary::FastRecip | Unary::FastRsqrt), a) => {
                let size =
                    of(a).raised(if op == Unary::FastRecip { -1.0 } else { -0.5 }, scalar)?;
                let is_special = of(a).can_be_zero || of(a).most >= f64::from(overflow);
                let fails = may_be_subnormal(a)
                    || (op, scalar) == (Unary::FastRsqrt, Scalar::F64) && is_special;
                if fails { is_seen.then_some(Size { most: f64::INFINITY, ..size })? } else { size }
            }
            Op::Unary(Unary::FastExp2, a) => self.exponential(a, sizes)?,
            Op::Math(Math::Exp | Math::Exp2, ref arguments) => {
                self.exponential(arguments[0], sizes)?
            }
            // No slope of these is over 1.2.
            Op::Math(
                Math::Sin | Math::Cos | Math::Tanh | Math::Erf | Math::Atan,
                ref arguments,
            ) => Size { loss: of(arguments[0]).loss + 1.0, ..Size::between(NONE, 1.0) },
            Op::Cast(a) if function.scalar(a).is_float() => of(a),
            Op::Cast(a) => Size::between(0.0, function.scalar(a).bits().into()),
            ref op => op.operands().iter().all(|&a| of(a).loss == NONE).then(Size::any)?,
        })
    }

    /// To base 2 or e. The result's relative error is the absolute one of `x`.
    fn exponential(&self, x: Value, sizes: &[Size]) -> Option<Size> {
        let (size, sign) = (sizes[x.index()], self.signs.of(x));
        let reach = |is_reached| if is_reached { 1.5 * size.most.exp2() } else { 0.0 };
        let power = Size::between(-reach(sign.negative), reach(sign.positive));
        let is_accurate = size.loss < -2.0 * f64::from(self.function.scalar(x).digits());
        is_accurate.then_some(Size { can_be_zero: false, ..power })
    }
}

/// A float that is not zero is at least the least subnormal, and one past the range is infinite.
fn rounded(size: Size, scalar: Scalar) -> Size {
    let (normal, overflow) = scalar.exponents();
    let tiniest = f64::from(normal + 1 - scalar.digits());
    Size {
        least: size.least.max(tiniest),
        most: if size.most + MARGIN >= f64::from(overflow) { f64::INFINITY } else { size.most },
        can_be_zero: size.can_be_zero || size.least < tiniest,
        ..size
    }
}
