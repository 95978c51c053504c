//! Simplifications that change no bit of any result, and so hold in both float modes.

use super::{Binary, Builder, Compare, Constant, Function, Op, Scalar, Type, Unary, Value, eval};

/// A simpler value that equals `op`, if there is one.
pub(super) fn simplify(builder: &mut Builder, op: &Op, ty: Type) -> Option<Value> {
    if matches!(op, Op::Constant(_)) {
        return None;
    }
    let function = builder.function();
    if let Some(constant) = eval::op(op, ty.scalar(), |value| function.constant(value)) {
        return Some(builder.constant(constant));
    }
    match *op {
        Op::Unary(op, a) => unary(builder, op, a),
        Op::Binary(op, a, b) if ty.scalar().is_float() => float(builder, op, a, b),
        Op::Binary(op, a, b) => integer(builder, op, a, b)
            .or_else(|| op.is_commutative().then(|| integer(builder, op, b, a))?),
        Op::Compare(op, a, b) => compare(builder, op, a, b),
        Op::Select(condition, a, b) => select(builder, condition, a, b),
        // With a slope of zero, it is there to keep a gradient out of a value that may vary.
        Op::Sloped { value, slope, .. }
            if function.is_zero(slope) && function.constant(value).is_none() =>
        {
            None
        }
        Op::Sloped { value, argument, .. } => function.constant(argument).map(|_| value),
        Op::Varies { argument, .. } => function.constant(argument).map(|_| builder.bool(false)),
        Op::Cast(a) => (function.ty(a) == ty).then_some(a),
        Op::Bitcast(a) => match *function.op(a) {
            Op::Bitcast(original) => Some(original),
            _ => None,
        },
        Op::Array(ref items) => array_of(function, items).filter(|&array| function.ty(array) == ty),
        Op::Get { array, index } => get(builder, array, index),
        Op::Set { array, when, .. } => (truth(function, when) == Some(false)).then_some(array),
        _ => None,
    }
}

pub(super) fn truth(function: &Function, value: Value) -> Option<bool> {
    function.constant(value).map(Constant::as_bool)
}

fn operand_of(function: &Function, op: Unary, value: Value) -> Option<Value> {
    match *function.op(value) {
        Op::Unary(found, operand) if found == op => Some(operand),
        _ => None,
    }
}

fn are_opposite(function: &Function, a: Value, b: Value) -> bool {
    operand_of(function, Unary::Not, a) == Some(b) || operand_of(function, Unary::Not, b) == Some(a)
}

fn unary(builder: &mut Builder, op: Unary, a: Value) -> Option<Value> {
    match (op, builder.function().op(a)) {
        (Unary::Neg, &Op::Unary(Unary::Neg, b)) | (Unary::Not, &Op::Unary(Unary::Not, b)) => {
            Some(b)
        }
        (Unary::Abs, Op::Unary(Unary::Abs, _)) => Some(a),
        _ => None,
    }
}

fn float(builder: &mut Builder, op: Binary, a: Value, b: Value) -> Option<Value> {
    let function = builder.function();
    let scalar = function.scalar(a);
    let is = |value, number| function.constant(value) == Some(Constant::float(scalar, number));
    let negated = |value| operand_of(function, Unary::Neg, value);
    match op {
        Binary::Add if is(a, -0.0) => Some(b),
        Binary::Add if is(b, -0.0) => Some(a),
        // Written as the subtraction that it is, so that it is never regrouped.
        Binary::Add => {
            let (a, b) = negated(b).map(|b| (a, b)).or(negated(a).map(|a| (b, a)))?;
            Some(builder.binary(Binary::Sub, a, b))
        }
        Binary::Sub if is(b, 0.0) => Some(a),
        Binary::Mul if is(a, 1.0) => Some(b),
        Binary::Mul | Binary::Div if is(b, 1.0) => Some(a),
        Binary::Mul if is(a, -1.0) => Some(builder.unary(Unary::Neg, b)),
        Binary::Mul if is(b, -1.0) => Some(builder.unary(Unary::Neg, a)),
        // A power of two has an exact reciprocal.
        Binary::Div => {
            let divisor = function.constant(b)?;
            let reciprocal = eval::unary(Unary::FastRecip, divisor);
            (divisor.is_power_of_two() && reciprocal.is_normal()).then(|| {
                let reciprocal = builder.constant(reciprocal);
                builder.binary(Binary::Mul, a, reciprocal)
            })
        }
        _ => None,
    }
}

/// Integers and `bool`. A commutative operation is tried both ways round.
fn integer(builder: &mut Builder, op: Binary, a: Value, b: Value) -> Option<Value> {
    let function = builder.function();
    let scalar = function.scalar(a);
    let is = |number| function.constant(b) == Some(Constant::integer(scalar, number));
    match op {
        Binary::Add | Binary::Sub | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr
            if is(0) =>
        {
            Some(a)
        }
        Binary::Mul | Binary::And if is(0) => Some(b),
        Binary::Mul | Binary::Div if is(1) => Some(a),
        Binary::And if is(-1) => Some(a),
        Binary::Or if is(-1) => Some(b),
        Binary::And | Binary::Or | Binary::Min | Binary::Max if a == b => Some(a),
        Binary::Sub | Binary::Xor if a == b => Some(builder.integer(scalar, 0)),
        Binary::And if are_opposite(function, a, b) => Some(builder.integer(scalar, 0)),
        Binary::Or if are_opposite(function, a, b) => Some(builder.integer(scalar, -1)),
        Binary::And | Binary::Or => conjunctions(function, op, a, b),
        _ => None,
    }
}

/// The rules that bring the conditions of branches back together.
fn conjunctions(function: &Function, op: Binary, a: Value, b: Value) -> Option<Value> {
    let Op::Binary(Binary::And, p, q) = *function.op(a) else { return None };
    if p == b || q == b {
        return Some(if op == Binary::And { a } else { b });
    }
    match *function.op(b) {
        Op::Binary(Binary::And, r, s) if op == Binary::Or => {
            [(p, q, r, s), (p, q, s, r), (q, p, r, s), (q, p, s, r)]
                .into_iter()
                .find(|&(p, q, r, s)| p == r && are_opposite(function, q, s))
                .map(|(common, ..)| common)
        }
        _ => None,
    }
}

fn compare(builder: &mut Builder, op: Compare, a: Value, b: Value) -> Option<Value> {
    let function = builder.function();
    let scalar = function.scalar(a);
    if scalar.is_float() {
        return None;
    }
    if a == b {
        return Some(builder.bool(matches!(op, Compare::Eq | Compare::Le)));
    }
    let (least, greatest) = bounds(function, a);
    let (other_least, other_greatest) = bounds(function, b);
    let apart = greatest < other_least || other_greatest < least;
    let known = match op {
        Compare::Eq | Compare::Ne if apart => Some(op == Compare::Ne),
        Compare::Lt if greatest < other_least => Some(true),
        Compare::Lt if other_greatest <= least => Some(false),
        Compare::Le if greatest <= other_least => Some(true),
        Compare::Le if other_greatest < least => Some(false),
        _ => None,
    };
    if let Some(known) = known {
        return Some(builder.bool(known));
    }
    // A choice between two constants, compared with a third, is its condition.
    let Op::Select(condition, yes, no) = *function.op(a) else { return None };
    let [yes, no, b] = [function.constant(yes)?, function.constant(no)?, function.constant(b)?];
    let [yes, no] = [yes, no].map(|a| builder.bool(eval::compare(op, a, b)));
    Some(builder.select(condition, yes, no))
}

/// The least and greatest that an integer can be, judging by its own operation alone. This removes
/// the bounds check from `a[i % 3]`, `a[i & 7]` and `a[i.min(2)]`.
fn bounds(function: &Function, value: Value) -> (i128, i128) {
    let scalar = function.scalar(value);
    let (least, greatest) = scalar.range();
    let known = |value| function.constant(value).map(Constant::as_integer);
    match *function.op(value) {
        Op::Constant(constant) => (constant.as_integer(), constant.as_integer()),
        Op::Binary(op, a, b) => match (op, known(a), known(b)) {
            (Binary::Rem, _, Some(n @ 1..)) if !scalar.is_signed() => (0, n - 1),
            (Binary::And, _, Some(n @ 0..)) | (Binary::And, Some(n @ 0..), _) => (0, n),
            (Binary::Min, _, Some(n)) | (Binary::Min, Some(n), _) => (least, n),
            (Binary::Max, _, Some(n)) | (Binary::Max, Some(n), _) => (n, greatest),
            _ => (least, greatest),
        },
        Op::Cast(a) if !function.scalar(a).is_float() => match bounds(function, a) {
            (low, high) if least <= low && high <= greatest => (low, high),
            _ => (least, greatest),
        },
        _ => (least, greatest),
    }
}

fn select(builder: &mut Builder, condition: Value, a: Value, b: Value) -> Option<Value> {
    let function = builder.function();
    if let Some(holds) = truth(function, condition) {
        return Some(if holds { a } else { b });
    }
    if a == b {
        return Some(a);
    }
    if let Some(opposite) = operand_of(function, Unary::Not, condition) {
        return Some(builder.select(opposite, b, a));
    }
    match (function.op(a), function.op(b)) {
        (&Op::Select(inner, a, _), _) if inner == condition => {
            return Some(builder.select(condition, a, b));
        }
        (_, &Op::Select(inner, _, b)) if inner == condition => {
            return Some(builder.select(condition, a, b));
        }
        _ => {}
    }
    if function.ty(a) != Scalar::Bool.into() {
        return None;
    }
    let (op, negate, other) = match (truth(function, a), truth(function, b)) {
        (Some(true), _) => (Binary::Or, false, b),
        (Some(false), _) => (Binary::And, true, b),
        (_, Some(true)) => (Binary::Or, true, a),
        (_, Some(false)) => (Binary::And, false, a),
        _ => return None,
    };
    let condition = if negate { builder.unary(Unary::Not, condition) } else { condition };
    Some(builder.binary(op, condition, other))
}

fn get(builder: &mut Builder, mut array: Value, index: Value) -> Option<Value> {
    let function = builder.function();
    let Type::Array(_, len) = function.ty(array) else { return None };
    let Some(at) = function.constant(index).map(|at| at.bits().min(u64::from(len) - 1)) else {
        return match function.op(array) {
            Op::Fill(item) => Some(*item),
            Op::Array(items) => get_from_memory(builder, &items.clone(), index),
            _ => None,
        };
    };
    loop {
        match *function.op(array) {
            Op::Fill(item) => return Some(item),
            Op::Array(ref items) => return Some(items[at as usize]),
            Op::Set { array: before, index, item, when } => {
                if function.constant(index)?.bits() == at {
                    return truth(function, when)?.then_some(item);
                }
                array = before;
            }
            _ => return None,
        }
    }
}

/// The array whose first items these are, in order.
pub(super) fn array_of(function: &Function, items: &[Value]) -> Option<Value> {
    let place = |item| match *function.op(item) {
        Op::Get { array, index } => Some((array, function.constant(index)?.bits())),
        _ => None,
    };
    let (array, _) = place(*items.first()?)?;
    items.iter().zip(0..).all(|(&item, k)| place(item) == Some((array, k))).then_some(array)
}

/// An array of evenly spaced columns of one item, or of evenly spaced items, is indexed where it lies,
/// and never copied. It may run backward.
fn get_from_memory(builder: &mut Builder, items: &[Value], index: Value) -> Option<Value> {
    let function = builder.function();
    let known = |value| function.constant(value).map(Constant::bits);
    // The buffer, any value that the item's number adds to, and the constants of the column and the item.
    let place = |value| {
        let Op::Load { buffer, column, item } = *function.op(value) else { return None };
        let (base, offset) = match *function.op(item) {
            Op::Constant(offset) => (None, offset.bits()),
            Op::Binary(Binary::Add, base, offset) if let Some(n) = known(offset) => (Some(base), n),
            _ => (Some(item), 0),
        };
        Some((buffer, base, [known(column)?, offset]))
    };
    let ((buffer, base, firsts), (.., seconds)) = (place(items[0])?, place(*items.get(1)?)?);
    let steps = [0, 1].map(|axis| seconds[axis].wrapping_sub(firsts[axis]));
    let is_in_place = |(&value, k): (&Value, u64)| {
        let at = [0, 1].map(|axis| firsts[axis].wrapping_add(k.wrapping_mul(steps[axis])));
        place(value) == Some((buffer, base, at))
    };
    if !items.iter().zip(0..).all(is_in_place) {
        return None;
    }
    let (scalar, last) = (function.scalar(items[0]), builder.index(items.len() - 1));
    let index = builder.binary(Binary::Min, index, last);
    let [column, offset] = [0, 1].map(|axis| {
        let (step, first) = (steps[axis] as i64, builder.index(firsts[axis] as usize));
        let size = builder.index(step.unsigned_abs() as usize);
        let distance = builder.binary(Binary::Mul, index, size);
        builder.binary(if step < 0 { Binary::Sub } else { Binary::Add }, first, distance)
    });
    let item = base.map_or(offset, |base| builder.binary(Binary::Add, base, offset));
    Some(builder.load(scalar, buffer, column, item))
}
