//! Finds the values in which one rounding error can become a large one, so that they stay as written.

use crate::ir::{Binary, Function, Math, Op, Unary, Value};

/// Whether each value is, but for steps that keep a whole number whole, cut to an integer or given
/// to a function whose domain ends at 1. `(6.0 / 3.0).floor()` must be 2, and `(z / length).acos()`
/// must not be NaN on the axis.
pub(super) fn at_an_edge(function: &Function) -> Vec<bool> {
    use Math::{Acos, Acosh, Asin, Atanh, Ceil, Floor, Trunc};
    let is_constant = |value| function.constant(value).is_some();
    spread(function, |value, is_marked| match *function.op(value) {
        Op::Math(Floor | Ceil | Trunc | Asin | Acos | Acosh | Atanh, _) => true,
        Op::Cast(_) => is_marked || function.scalar(value).is_integer(),
        Op::Unary(Unary::Neg | Unary::Abs, _) | Op::Select(..) => is_marked,
        Op::Binary(Binary::Min | Binary::Max | Binary::Div, ..) => is_marked,
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul, a, b) => {
            is_marked && (is_constant(a) || is_constant(b))
        }
        _ => false,
    })
}

/// The logarithms that are divisors, and any logarithm above one of those. A fast logarithm has
/// few right digits near 1, which `x.log(1.001)` or `(a - b) / (a / b).ln()` would magnify.
pub(super) fn divided_logarithms(function: &Function) -> Vec<Value> {
    let is_logarithm = |value: &Value| {
        matches!(function.op(*value), Op::Math(Math::Ln | Math::Log2 | Math::Log10, _))
    };
    let mut found = Vec::new();
    for value in function.computed() {
        if let Op::Binary(Binary::Div, a, b) = *function.op(value)
            && is_logarithm(&b)
        {
            found.extend([a, b].into_iter().filter(is_logarithm));
        }
    }
    found
}

/// Whether it matters if each value is exactly zero, because it goes on through sums and products
/// to a comparison, a root, a logarithm or a divisor.
pub(super) fn tested_for_zero(function: &Function) -> Vec<bool> {
    use Unary::{Abs, FastLog2, FastRecip, FastRsqrt, FastSqrt, Neg};
    spread(function, |value, is_marked| match function.op(value) {
        Op::Compare(..) | Op::Binary(Binary::Div, ..) => true,
        Op::Unary(FastRecip | FastRsqrt | FastSqrt | FastLog2, _) => true,
        Op::Math(Math::Sqrt | Math::Pow | Math::Ln | Math::Log2 | Math::Log10 | Math::Atan2, _) => {
            true
        }
        Op::Binary(..) | Op::Unary(Neg | Abs, _) | Op::Select(..) | Op::Math(Math::Hypot, _) => {
            is_marked
        }
        _ => false,
    })
}

/// Marks the operands of each value for which `passes_on` holds, given whether it is marked itself.
fn spread(function: &Function, passes_on: impl Fn(Value, bool) -> bool) -> Vec<bool> {
    let mut marked = vec![false; function.value_count()];
    for value in function.computed().rev() {
        if passes_on(value, marked[value.index()]) {
            let floats = function
                .op(value)
                .operands()
                .into_iter()
                .filter(|&operand| function.scalar(operand).is_float());
            floats.for_each(|operand| marked[operand.index()] = true);
        }
    }
    marked
}
