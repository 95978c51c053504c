//! Interval arithmetic on an epilogue, whose sums are known only to within a margin.
//!
//! Rounding is monotonic, so the function's own operations on the ends of the intervals enclose the plain
//! function's values. A pair is in *doubt* if something that it decides could differ within them.

use std::collections::HashMap;

use crate::ir::passes::Dependence;
use crate::ir::passes::signs::Signs;
use crate::ir::rewrite::Rewriter;
use crate::ir::{Binary, Builder, Compare, Function, Math, Op, Unary, Value};

/// The least and the greatest of a value, or `None` if they cannot be told.
type Interval = Option<[Value; 2]>;

/// Whether a call of `function` on `arguments` is in doubt, and if it `wants_result` the interval of its first.
///
/// The last arguments are approximate, and lie in `intervals`. The function takes the magnitude of those that are never
/// negative. This gives `None` if it decides something by a value that cannot be enclosed.
pub(crate) fn enclose(
    builder: &mut Builder,
    function: &Function,
    (arguments, intervals): (&[Value], &[Interval]),
    wants_result: bool,
) -> Option<(Value, Interval)> {
    let mut rewriter = Rewriter::new(function, builder);
    function.parameters.iter().zip(arguments).for_each(|(&old, &new)| rewriter.bind(old, new));
    rewriter.run(&mut |_, _| None);
    let first = arguments.len() - intervals.len();
    let axes: Vec<_> = (0..arguments.len()).map(|k| u32::from(k >= first)).collect();
    let mut encloser = Encloser {
        rewriter,
        dependence: Dependence::of_values(function, &axes),
        signs: Signs::new(function),
        known: function.parameters[first..]
            .iter()
            .copied()
            .zip(intervals.iter().copied())
            .collect(),
        doubts: Vec::new(),
    };
    function.computed().try_for_each(|value| encloser.decide(value))?;
    let result = if wants_result { Some(encloser.interval(function.results[0])?) } else { None };
    let doubts = encloser.doubts;
    Some((builder.any(doubts), result))
}

/// How a result moves as an operand rises.
#[derive(Clone, Copy)]
enum Trend {
    Rising,
    Falling,
    /// It rises if this value is positive, and falls if it is negative.
    With(Value),
    Against(Value),
}

struct Encloser<'a> {
    rewriter: Rewriter<'a>,
    dependence: Vec<Dependence>,
    signs: Signs,
    known: HashMap<Value, Interval>,
    doubts: Vec<Value>,
}

impl Encloser<'_> {
    fn is_approximate(&self, value: Value) -> bool {
        self.dependence[value.index()].axes() != 0 && self.rewriter.old.scalar(value).is_float()
    }

    /// Adds the doubt of an operation that decides something.
    fn decide(&mut self, value: Value) -> Option<()> {
        let (old, op) = (self.rewriter.old, self.rewriter.old.op(value));
        if !op.operands().into_iter().any(|operand| self.is_approximate(operand)) {
            return Some(());
        }
        let is_infinite = |x| old.constant(x).is_some_and(|x| x.as_float().is_infinite());
        match *op {
            // These only test for an infinity or a NaN.
            Op::Compare(_, a, b) if a == b || is_infinite(a) || is_infinite(b) => {}
            Op::Compare(_, a, b) => self.decide_order(a, b)?,
            Op::Binary(Binary::Rem, ..) => return None,
            _ if is_step(old, value) => {
                let (ends, builder) = (self.interval(op.operands()[0])?, &mut *self.rewriter.new);
                let [low, high] =
                    ends.map(|end| builder.push(op.map_operands(|_| end), old.ty(value)));
                self.doubts.push(builder.compare(Compare::Ne, low, high));
            }
            // The rest are continuous, so a value that cannot be enclosed is still accurate.
            Op::Binary(Binary::Min | Binary::Max, a, b) => _ = self.decide_order(a, b),
            Op::Binary(Binary::Div, _, x) => _ = self.decide_sign(x),
            Op::Math(Math::CopySign, ref arguments) => self.decide_sign(arguments[1])?,
            Op::Math(
                Math::Sqrt | Math::Ln | Math::Log2 | Math::Log10 | Math::Pow,
                ref arguments,
            ) => {
                _ = self.decide_sign(arguments[0]);
            }
            Op::Math(
                Math::Asin | Math::Acos | Math::Atanh | Math::Acosh | Math::Ln1p,
                ref arguments,
            ) => {
                let Some(ends) = self.interval(arguments[0]) else { return Some(()) };
                for edge in [-1.0, 1.0] {
                    let edge = self.rewriter.new.float(old.scalar(value), edge);
                    self.doubt_unless_apart(ends, [edge; 2], true);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn decide_order(&mut self, a: Value, b: Value) -> Option<()> {
        let old = self.rewriter.old;
        let is_zero = |x| old.constant(x).is_some_and(|x| x.as_float() == 0.0);
        // A root is zero just where its operand is.
        let [a, b] = [[a, b], [b, a]].map(|[own, other]| match old.op(own) {
            Op::Math(Math::Sqrt, operand) if is_zero(other) => operand[0],
            _ => own,
        });
        let (a_ends, b_ends) = (self.interval(a)?, self.interval(b)?);
        let is_choice = |x| matches!(self.rewriter.old.op(x), Op::Select(..));
        self.doubt_unless_apart(a_ends, b_ends, is_choice(a) || is_choice(b));
        Some(())
    }

    fn decide_sign(&mut self, value: Value) -> Option<()> {
        if self.is_approximate(value) && self.signs.of(value).is_either() {
            let (ends, zero) =
                (self.interval(value)?, self.rewriter.new.zero(self.rewriter.old.scalar(value)));
            self.doubt_unless_apart(ends, [zero; 2], true);
        }
        Some(())
    }

    /// Two intervals that meet are no doubt if they `may_be_exact`, and are single numbers.
    fn doubt_unless_apart(&mut self, a: [Value; 2], b: [Value; 2], may_be_exact: bool) {
        let builder = &mut *self.rewriter.new;
        let mut sure = vec![
            builder.compare(Compare::Lt, a[1], b[0]),
            builder.compare(Compare::Lt, b[1], a[0]),
        ];
        if may_be_exact {
            let [a, b] = [a, b].map(|[low, high]| builder.compare(Compare::Eq, low, high));
            sure.push(builder.binary(Binary::And, a, b));
        }
        let is_sure = builder.any(sure);
        self.doubts.push(builder.unary(Unary::Not, is_sure));
    }

    fn interval(&mut self, value: Value) -> Interval {
        let old = self.rewriter.old;
        if !self.dependence[value.index()].is_outside_loops() || old.ty(value).is_array() {
            return None;
        } else if !self.is_approximate(value) || is_step(old, value) {
            return Some([self.rewriter.value(value); 2]);
        } else if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let interval = self.of_operation(value);
        self.known.insert(value, interval);
        interval
    }

    fn of_operation(&mut self, value: Value) -> Interval {
        let (old, op) = (self.rewriter.old, self.rewriter.old.op(value));
        if let Op::Unary(Unary::Abs, sum) = *op
            && old.parameters.contains(&sum)
        {
            let ([low, high], builder) = (self.interval(sum)?, &mut *self.rewriter.new);
            let (zero, beyond) = (builder.zero(old.scalar(sum)), builder.unary(Unary::Neg, high));
            let (least, below) =
                (builder.binary(Binary::Max, low, beyond), builder.unary(Unary::Neg, low));
            return Some([
                builder.binary(Binary::Max, least, zero),
                builder.binary(Binary::Max, high, below),
            ]);
        }
        let mut ends = Vec::new();
        for (operand, trend) in op.operands().into_iter().zip(self.trends(op)?) {
            let [low, high] = self.interval(operand)?;
            let falls = match trend {
                _ if low == high => self.rewriter.new.bool(false),
                Trend::Rising | Trend::Falling => {
                    self.rewriter.new.bool(matches!(trend, Trend::Falling))
                }
                Trend::With(other) => self.is_negative(other)?,
                Trend::Against(other) => {
                    let is_negative = self.is_negative(other)?;
                    self.rewriter.new.unary(Unary::Not, is_negative)
                }
            };
            let builder = &mut *self.rewriter.new;
            ends.push([builder.select(falls, high, low), builder.select(falls, low, high)]);
        }
        Some([0, 1].map(|end| {
            let mut operands = ends.iter().map(|both| both[end]);
            let op = op.map_operands(|operand| operands.next().unwrap_or(operand));
            self.rewriter.new.push(op, old.ty(value))
        }))
    }

    fn is_negative(&mut self, value: Value) -> Option<Value> {
        let sign = self.signs.of(value);
        if !sign.is_either() {
            return Some(self.rewriter.new.bool(sign.negative));
        }
        self.decide_sign(value)?;
        let (zero, value) =
            (self.rewriter.new.zero(self.rewriter.old.scalar(value)), self.rewriter.value(value));
        Some(self.rewriter.new.compare(Compare::Lt, value, zero))
    }

    /// That in each operand, for an operation that is monotonic while no sign changes.
    fn trends(&self, op: &Op) -> Option<Vec<Trend>> {
        use Math::*;
        use Trend::{Against, Falling, Rising, With};
        Some(match *op {
            Op::Unary(Unary::Neg, _) | Op::Math(Erfc | Acos, _) => vec![Falling],
            Op::Unary(Unary::Abs, a) => vec![With(a)],
            Op::Binary(Binary::Sub, ..) => vec![Rising, Falling],
            Op::Binary(Binary::Mul, a, b) => vec![With(b), With(a)],
            Op::Binary(Binary::Div, a, b) => vec![With(b), Against(a)],
            Op::Fma(a, b, _) => vec![With(b), With(a), Rising],
            Op::Math(Pow, ref arguments)
                if !self.signs.of(arguments[0]).negative && !self.is_approximate(arguments[1]) =>
            {
                vec![With(arguments[1]), Rising]
            }
            Op::Binary(Binary::Add | Binary::Min | Binary::Max, ..)
            | Op::Select(..)
            | Op::Cast(_)
            | Op::Math(Sqrt | Cbrt | Exp | Exp2 | ExpM1 | Ln | Log2 | Log10 | Ln1p, _)
            | Op::Math(Asin | Atan | Sinh | Tanh | Asinh | Acosh | Atanh | Erf, _) => {
                vec![Rising; 3]
            }
            _ => return None,
        })
    }
}

/// Whether a value is a step function of its one operand.
fn is_step(function: &Function, value: Value) -> bool {
    use Math::{Ceil, Floor, Round, RoundTiesEven, Trunc};
    match function.op(value) {
        Op::Cast(_) | Op::Bitcast(_) => !function.scalar(value).is_float(),
        op => matches!(op, Op::Math(Floor | Ceil | Trunc | Round | RoundTiesEven, _)),
    }
}
