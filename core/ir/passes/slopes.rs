//! Values whose derivative is [stated](Op::Sloped).

use super::dead_code::{needs_by, sources};
use super::{Axes, Dependence, clean, lost_in_bits, slice};
use crate::ir::rewrite::rewrite;
use crate::ir::{Binary, Function, Math, Op, Unary, Value};

/// The same results, with no derivative stated. Only this can be optimised or run.
pub(crate) fn without_slopes(function: &Function) -> Function {
    let is_stated = |value| matches!(function.op(value), Op::Sloped { .. } | Op::Varies { .. });
    if !function.computed().any(is_stated) {
        return function.clone();
    }
    clean(&rewrite(function, &mut |rewriter, old| match *function.op(old) {
        Op::Sloped { value, .. } => Some(rewriter.value(value)),
        Op::Varies { .. } => Some(rewriter.new.bool(false)),
        _ => None,
    }))
}

/// Whether the first result may jump at a value of the first parameter that moves with the one at `position`.
pub(crate) fn may_jump(function: &Function, position: usize) -> bool {
    use Math::{Atan2, Ceil, CopySign, Floor, Round, RoundTiesEven, Trunc};
    let function = slice(function, &function.parameters, &function.results[..1]);
    let axis = |k: usize| Axes::from(k == 0) | Axes::from(k == position) << 1;
    let axes: Vec<_> = (0..function.parameters.len()).map(axis).collect();
    let (dependence, counts) = (Dependence::of_values(&function, &axes), outside_slopes(&function));
    let moves = |value: Value| dependence[value.index()].axes() == 3;
    let is_infinite = |value| function.number(value).is_some_and(f64::is_infinite);
    let mut moving = function.computed().filter(|&value| counts[value.index()] && moves(value));
    moving.any(|value| match *function.op(value) {
        Op::Compare(_, a, b) => function.is_float(a) && !is_infinite(a) && !is_infinite(b),
        Op::Cast(from) | Op::Bitcast(from) => function.is_float(from) && !function.is_float(value),
        Op::Math(Floor | Ceil | Trunc | Round | RoundTiesEven | Atan2, _) => true,
        Op::Math(CopySign, ref operands) => moves(operands[1]),
        Op::Binary(Binary::Rem, ..) => function.is_float(value),
        // A number over its own size is its sign.
        Op::Binary(Binary::Div, a, b) => [(a, b), (b, a)]
            .into_iter()
            .any(|(x, size)| moves(x) && *function.op(size) == Op::Unary(Unary::Abs, x)),
        _ => false,
    }) || lost_in_bits(&function, &axes.iter().map(|&axis| axis == 2).collect::<Vec<_>>()).is_some()
}

/// Whether each value serves more than the inner workings of functions that state their derivatives.
pub(crate) fn outside_slopes(function: &Function) -> Vec<bool> {
    let mut sources = sources(function);
    for value in function.computed() {
        if let Op::Sloped { argument, .. } = *function.op(value) {
            sources[value.index()] = vec![argument];
        }
    }
    needs_by(function, &sources, &function.results, |_| false).0
}
