//! Calls one function twice, as for a pair and its mirror image, so that the calls share all they can.
//!
//! The builder shares equal operations by itself. What it cannot know is that `a - b` is `-(b - a)`,
//! since that is false for the sign of a zero. So each float is copied in two forms: as it is written,
//! and *up to the sign of zero*, with its negations moved outwards. An operation that cannot tell the
//! two zeros apart takes the second form, and any other the first. No rounding changes.

use std::collections::HashSet;

use super::dead_code::{needs_by, sources};
use super::{Axes, Dependence, clean};
use crate::ir::rewrite::Rewriter;
use crate::ir::{Binary, Builder, Cause, Function, Math, Op, Unary, Value};

/// The results of `function` on each list of `arguments`. Unless it `keeps_zeros`, a result that is
/// zero may have either sign.
pub(crate) fn mirror(
    builder: &mut Builder,
    function: &Function,
    arguments: [&[Value]; 2],
    keeps_zeros: bool,
) -> [Vec<Value>; 2] {
    let mut differences = HashSet::new();
    arguments.map(|arguments| {
        let mut rewriter = Rewriter::new(function, builder);
        (function.parameters.iter().zip(arguments))
            .for_each(|(&old, &new)| rewriter.bind(old, new));
        let signed = vec![None; function.value_count()];
        let mut copier = Copier { signed, differences: &mut differences };
        rewriter.run(&mut |rewriter, old| Some(copier.copy(rewriter, old)));
        let result = |&old: &Value| match keeps_zeros {
            true => rewriter.value(old),
            false => copier.loose(&mut rewriter, old),
        };
        function.results.iter().map(result).collect()
    })
}

/// A new value or its negative.
#[derive(Clone, Copy)]
struct Signed {
    value: Value,
    is_negated: bool,
}

impl Signed {
    fn build(self, builder: &mut Builder) -> Value {
        if self.is_negated { builder.unary(Unary::Neg, self.value) } else { self.value }
    }
}

struct Copier<'a> {
    /// For each old value, what equals it up to the sign of zero, if that is not just its copy.
    signed: Vec<Option<Signed>>,
    /// The operands of each subtraction that either call has made.
    differences: &'a mut HashSet<[Value; 2]>,
}

impl Copier<'_> {
    fn signed(&self, rewriter: &mut Rewriter, old: Value) -> Signed {
        self.signed[old.index()]
            .unwrap_or_else(|| Signed { value: rewriter.value(old), is_negated: false })
    }

    /// A value that equals `old` up to the sign of zero.
    fn loose(&self, rewriter: &mut Rewriter, old: Value) -> Value {
        self.signed(rewriter, old).build(rewriter.new)
    }

    /// Notes the second form of `old`, and gives the first.
    fn copy(&mut self, rewriter: &mut Rewriter, old: Value) -> Value {
        let (function, op) = (rewriter.old, rewriter.old.op(old));
        if let Some(op) = self.without_signs(rewriter, old) {
            return rewriter.new.push(op, function.ty(old));
        }
        let signed = function.is_float(old).then(|| self.moved_out(rewriter, old)).flatten();
        self.signed[old.index()] = signed;
        // Only a sum or a choice loses a zero's sign by itself.
        let loses = matches!(
            op,
            Op::Binary(Binary::Add | Binary::Sub, ..)
                | Op::Fma(..)
                | Op::MulAdd(..)
                | Op::Select(..)
        );
        let is_kept = |operand| self.loose(rewriter, operand) == rewriter.value(operand);
        match signed {
            Some(signed) if !loses && op.operands().into_iter().all(is_kept) => {
                signed.build(rewriter.new)
            }
            _ => {
                let op = op.map_operands(|operand| rewriter.value(operand));
                rewriter.new.push(op, function.ty(old))
            }
        }
    }

    /// The operation of `old` on second forms, if its result is then the very same.
    fn without_signs(&self, rewriter: &mut Rewriter, old: Value) -> Option<Op> {
        let (function, op) = (rewriter.old, rewriter.old.op(old));
        let is_not_zero = |value| {
            function.is_float(value) && function.number(value).is_some_and(|number| number != 0.0)
        };
        let is_even = match *op {
            Op::Unary(Unary::Abs, _) | Op::Math(Math::Cos | Math::Cosh | Math::Hypot, _) => true,
            Op::Binary(Binary::Mul, a, b) if a == b => true,
            Op::Fma(a, b, c) | Op::MulAdd(a, b, c) if a == b && a != c => {
                return Some(op.map_operands(|operand| match operand == a {
                    true => self.signed(rewriter, operand).value,
                    false => self.loose(rewriter, operand),
                }));
            }
            Op::Compare(..)
            | Op::Unary(Unary::FastExp2, _)
            | Op::Math(Math::Exp | Math::Exp2, _) => false,
            Op::Binary(Binary::Add | Binary::Sub, a, b) if is_not_zero(a) || is_not_zero(b) => {
                false
            }
            Op::Fma(.., c) | Op::MulAdd(.., c) if is_not_zero(c) => {
                let [a, b] = [0, 1].map(|k| self.signed(rewriter, op.operands()[k]));
                let a = Signed { is_negated: a.is_negated != b.is_negated, ..a };
                return Some(fused(op, [a.build(rewriter.new), b.value, rewriter.value(c)]));
            }
            _ => return None,
        };
        Some(op.map_operands(|operand| match is_even {
            true => self.signed(rewriter, operand).value,
            false => self.loose(rewriter, operand),
        }))
    }

    /// The float `old` up to the sign of zero, if its operands' negations can be moved out of it.
    fn moved_out(&mut self, rewriter: &mut Rewriter, old: Value) -> Option<Signed> {
        use Math::{Asin, Atan, Cbrt, Erf, Round, RoundTiesEven, Sin, Sinh, Tan, Tanh, Trunc};
        let (function, op) = (rewriter.old, rewriter.old.op(old));
        let mut signed = |operand| self.signed(rewriter, operand);
        let (op, is_negated) = match *op {
            Op::Unary(Unary::Neg, a) => {
                let a = signed(a);
                return Some(Signed { is_negated: !a.is_negated, ..a });
            }
            Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                let (a, b) = (signed(a), signed(b));
                if a.is_negated == (b.is_negated != (op == Binary::Sub)) {
                    (Op::Binary(Binary::Add, a.value, b.value), a.is_negated)
                } else if self.differences.contains(&[b.value, a.value]) {
                    (Op::Binary(Binary::Sub, b.value, a.value), !a.is_negated)
                } else {
                    self.differences.insert([a.value, b.value]);
                    (Op::Binary(Binary::Sub, a.value, b.value), a.is_negated)
                }
            }
            Op::Binary(Binary::Mul, a, b) => {
                let (a, b) = (signed(a), signed(b));
                (Op::Binary(Binary::Mul, a.value, b.value), a.is_negated != b.is_negated)
            }
            // A divisor's zero gives its sign to an infinity.
            Op::Binary(op @ (Binary::Div | Binary::ApproxDiv), a, b) => {
                let a = signed(a);
                (Op::Binary(op, a.value, rewriter.value(b)), a.is_negated)
            }
            Op::Fma(a, b, c) | Op::MulAdd(a, b, c) => {
                let (a, b, c) = (signed(a), signed(b), signed(c));
                let is_negated = a.is_negated ^ b.is_negated ^ c.is_negated;
                let first = Signed { value: a.value.min(b.value), is_negated }.build(rewriter.new);
                (fused(op, [first, a.value.max(b.value), c.value]), c.is_negated)
            }
            Op::Select(condition, a, b) => {
                let is_negated = signed(if function.is_zero(a) { b } else { a }).is_negated;
                let [a, b] = [a, b].map(|old| {
                    let side = self.signed(rewriter, old);
                    let is_negated = side.is_negated != is_negated && !function.is_zero(old);
                    Signed { is_negated, ..side }.build(rewriter.new)
                });
                (Op::Select(rewriter.value(condition), a, b), is_negated)
            }
            Op::Cast(_)
            | Op::Math(
                Round | RoundTiesEven | Trunc | Cbrt | Sin | Tan | Asin | Atan | Sinh | Tanh | Erf,
                _,
            ) => {
                let a = signed(op.operands()[0]);
                (op.map_operands(|_| a.value), a.is_negated)
            }
            _ => return None,
        };
        Some(Signed { value: rewriter.new.push(op, function.ty(old)), is_negated })
    }
}

/// The same kind of multiply-add as `op`, on other operands.
fn fused(op: &Op, [a, b, c]: [Value; 3]) -> Op {
    if matches!(op, Op::Fma(..)) { Op::Fma(a, b, c) } else { Op::MulAdd(a, b, c) }
}

/// Puts the [rare](Unary::Rare) choices that vary with each of `sides` behind one more, which is taken
/// if any is. What two of them share would otherwise be under neither, and so be done every time.
pub(crate) fn join_rare_choices(function: &Function, axes: &[Axes], sides: &[Axes]) -> Function {
    let (dependence, mut fast_path) = (Dependence::of_values(function, axes), sources(function));
    for value in function.computed() {
        if let Op::Select(condition, _, otherwise) = *function.op(value)
            && function.is_rare(condition)
        {
            fast_path[value.index()] = vec![condition, otherwise];
        }
    }
    let (is_on_fast_path, _) = needs_by(function, &fast_path, &function.results, |_| false);
    let is_joined = |value: Value| {
        let is_inner = sides.iter().all(|side| dependence[value.index()].axes() & side != 0);
        function.is_rare(value) && is_on_fast_path[value.index()] && is_inner
    };
    // A loop would be run twice.
    if function.cost().has_loops || function.computed().filter(|&v| is_joined(v)).count() < 2 {
        return function.clone();
    }
    let mut builder = Builder::default();
    let mut rewriter = Rewriter::with_parameters(function, &mut builder);
    let mut any = rewriter.new.bool(false);
    rewriter.run(&mut |rewriter, value| {
        is_joined(value).then(|| {
            let holds = rewriter.value(function.op(value).operands()[0]);
            any = rewriter.new.binary(Binary::Or, any, holds);
            rewriter.new.bool(false)
        })
    });
    let [parameters, fast_path] =
        [&function.parameters, &function.results].map(|values| rewriter.values(values));
    let is_rare = builder.unary(Unary::Rare(Cause::Edge), any);
    let each = builder.call(function, &parameters).into_iter().zip(fast_path);
    let results =
        each.map(|(whole, fast_path)| builder.select(is_rare, whole, fast_path)).collect();
    clean(&builder.finish(results))
}
