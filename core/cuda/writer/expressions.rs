//! The C++ for each operation on scalars. It means what the IR means, with no undefined behaviour.

use std::fmt;

use super::names::is_reserved;
use super::{Helper, Writer, type_name};
use crate::ir::{Binary, Compare, Constant, Function, Math, Op, Scalar, Unary, Value};

/// An expression of exactly its value's type. It displays as an operand: in parentheses if need be.
#[derive(Clone, Debug, Default)]
pub(super) struct Expression {
    pub(super) text: String,
    is_compound: bool,
}

impl Expression {
    /// A name, a call, or anything else that binds tighter than every operator.
    pub(super) fn atom(text: String) -> Self {
        Self { text, is_compound: false }
    }

    fn compound(text: String) -> Self {
        Self { text, is_compound: true }
    }

    pub(super) fn constant(constant: Constant) -> Self {
        let text = literal(constant);
        Self { is_compound: text.starts_with('-'), text }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_compound { write!(f, "({})", self.text) } else { f.write_str(&self.text) }
    }
}

/// A constant, with its exact value and type.
pub(crate) fn literal(constant: Constant) -> String {
    let scalar = constant.scalar();
    let is_finite = constant.as_float().is_finite();
    match scalar {
        Scalar::F32 if is_finite => format!("{constant}f"),
        Scalar::F32 => format!("__uint_as_float({:#x}u)", constant.bits()),
        Scalar::F64 if !is_finite => {
            format!("__longlong_as_double(i64({:#x}ull))", constant.bits())
        }
        // C++ has no literal for the least integer: it negates one that is too large.
        Scalar::I32 | Scalar::I64 if constant.as_integer() == scalar.range().0 => {
            format!("{scalar}({:#x}ull)", constant.bits())
        }
        Scalar::Bool | Scalar::I32 | Scalar::F64 => constant.to_string(),
        Scalar::U32 => format!("{constant}u"),
        Scalar::U64 => format!("{constant}ull"),
        Scalar::I64 => format!("{constant}ll"),
        Scalar::U8 | Scalar::U16 | Scalar::I8 | Scalar::I16 => format!("{scalar}({constant})"),
    }
}

fn call(function: &str, arguments: &[&Expression]) -> Expression {
    let name = function.split('<').next().unwrap_or_default();
    debug_assert!(name.starts_with('_') || is_reserved(name), "a variable could hide `{name}`");
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.text.as_str()).collect();
    Expression::atom(format!("{function}({})", arguments.join(", ")))
}

/// A call of the C function `name`, in the width of `scalar`.
fn float_call(name: &str, scalar: Scalar, arguments: &[&Expression]) -> Expression {
    call(&format!("{name}{}", if scalar == Scalar::F32 { "f" } else { "" }), arguments)
}

fn infix(a: &Expression, operator: &str, b: &Expression) -> Expression {
    Expression::compound(format!("{a} {operator} {b}"))
}

fn convert(a: &Expression, from: Scalar, to: Scalar) -> Expression {
    if from == to { a.clone() } else { call(&type_name(to), &[a]) }
}

/// The unsigned type in which C++ computes on `scalar` without promotion or overflow.
fn word(scalar: Scalar) -> Scalar {
    if scalar.bytes() == 8 { Scalar::U64 } else { Scalar::U32 }
}

/// The type that C++ promotes an integer or a `bool` to. Floats stay.
fn promoted(scalar: Scalar) -> Scalar {
    if scalar.bytes() < 4 { Scalar::I32 } else { scalar }
}

impl Writer {
    /// The expression for `value`, whose operation is on scalars, from those of its operands.
    pub(super) fn expression(
        &mut self,
        function: &Function,
        value: Value,
        operands: &[Expression],
    ) -> Expression {
        let scalar = function.scalar(value);
        let all: Vec<_> = operands.iter().collect();
        match (function.op(value), operands) {
            _ if scalar.bytes() == 2
                && let Some(wide) = self.in_32_bits(function, value, operands) =>
            {
                convert(&self.helper_call(Helper::LowHalf, &[&wide]), Scalar::U16, scalar)
            }
            (Op::Binary(Binary::ApproxDiv, ..), _) => self.helper_call(Helper::ApproxDiv, &all),
            (&Op::Unary(op, _), [a]) => self.unary(op, scalar, a),
            (&Op::Binary(op, ..), [a, b]) if scalar.is_float() => float_binary(op, scalar, a, b),
            (&Op::Binary(op, _, right), [a, b]) => {
                self.integer_binary(op, scalar, a, b, function.constant(right))
            }
            (Op::Compare(Compare::Eq, ..), [a, b]) => infix(a, "==", b),
            (Op::Compare(Compare::Ne, ..), [a, b]) => infix(a, "!=", b),
            (Op::Compare(Compare::Lt, ..), [a, b]) => infix(a, "<", b),
            (Op::Compare(Compare::Le, ..), [a, b]) => infix(a, "<=", b),
            (&Op::Math(math @ (Math::Sin | Math::Cos), _), [a]) => {
                let helper = if scalar == Scalar::F32 { Helper::Sine } else { Helper::WideSine };
                let quarters = Expression::atom(u8::from(math == Math::Cos).to_string());
                self.helper_call(helper, &[a, &quarters])
            }
            (Op::Math(Math::Exp, _), [a]) if scalar == Scalar::F64 => {
                self.helper_call(Helper::WideExp, &[a])
            }
            (Op::Math(math, _), _) => float_call(math.c_name(), scalar, &all),
            (Op::Fma(..) | Op::MulAdd(..), _) => float_call("fma", scalar, &all),
            (Op::Select(..), [condition, a, b])
                if self.picks && scalar.is_float() && !function.ty(value).is_array() =>
            {
                self.require(Helper::Pick);
                call("pick", &[condition, a, b])
            }
            (Op::Select(..), [condition, a, b]) => {
                Expression::compound(format!("{condition} ? {a} : {b}"))
            }
            (&Op::Cast(from), [a]) => cast(a, function.scalar(from), scalar),
            (Op::Bitcast(_), [a]) => match scalar {
                Scalar::F32 => call("__uint_as_float", &[a]),
                Scalar::U32 => call("__float_as_uint", &[a]),
                Scalar::F64 => call("__longlong_as_double", &[&call("i64", &[a])]),
                _ => call("u64", &[&call("__double_as_longlong", &[a])]),
            },
            (&Op::Load { buffer, column: place, .. }, [column, item]) => {
                self.require(Helper::Load);
                let buffer = Expression::atom(self.buffers[buffer.0 as usize].clone());
                let bare = function.constant(place).map(|at| Expression::atom(at.to_string()));
                let column = bare.as_ref().unwrap_or(column);
                call(&format!("load<{}>", type_name(scalar)), &[&buffer, column, item])
            }
            (&Op::Len(buffer), _) => {
                Expression::atom(format!("{}.len", self.buffers[buffer.0 as usize]))
            }
            (op, _) => unreachable!("{op:?} is written as a statement"),
        }
    }

    /// A `u32` whose low half is this 16-bit value, if the compiler could make a negation of it.
    fn in_32_bits(
        &mut self,
        function: &Function,
        value: Value,
        operands: &[Expression],
    ) -> Option<Expression> {
        let (op, scalar) = (function.op(value), function.scalar(value));
        let wide = if scalar.is_signed() { Scalar::I32 } else { Scalar::U32 };
        let widened = |k: usize| convert(&operands[k], scalar, wide);
        let result = match *op {
            Op::Unary(op @ (Unary::Neg | Unary::Abs), _) => self.unary(op, wide, &widened(0)),
            Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Div), _, b) => {
                self.integer_binary(op, wide, &widened(0), &widened(1), function.constant(b))
            }
            Op::Cast(a) if function.scalar(a).is_integer() && function.scalar(a).bytes() > 2 => {
                convert(&operands[0], function.scalar(a), wide)
            }
            _ => return None,
        };
        Some(convert(&result, wide, Scalar::U32))
    }

    fn helper_call(&mut self, helper: Helper, arguments: &[&Expression]) -> Expression {
        self.require(helper);
        call(helper.name(), arguments)
    }

    fn unary(&mut self, op: Unary, scalar: Scalar, a: &Expression) -> Expression {
        let (word, spare) = (word(scalar), word(scalar).bits() - scalar.bits());
        let suffix = if word == Scalar::U64 { "ll" } else { "" };
        let bits = convert(&convert(a, scalar, scalar.unsigned()), scalar.unsigned(), word);
        let intrinsic = |name: &str| call(&format!("__{name}{suffix}"), &[&bits]);
        let narrow = |result: Expression| call(&type_name(scalar), &[&result]);
        let spare = Expression::atom(spare.to_string());
        match op {
            Unary::Neg if scalar.is_float() => Expression::compound(format!("-{a}")),
            Unary::Abs if scalar.is_float() => float_call("fabs", scalar, &[a]),
            Unary::Neg => narrow(Expression::compound(format!("0 - {bits}"))),
            Unary::Abs if scalar.is_signed() => {
                narrow(Expression::compound(format!("{a} < 0 ? 0 - {bits} : {bits}")))
            }
            Unary::Abs => a.clone(),
            Unary::Not if scalar == Scalar::Bool => Expression::atom(format!("!{a}")),
            Unary::Not => narrow(Expression::compound(format!("~{a}"))),
            Unary::CountOnes => narrow(intrinsic("popc")),
            Unary::LeadingZeros if scalar.bytes() >= 4 => narrow(intrinsic("clz")),
            Unary::LeadingZeros => narrow(infix(&intrinsic("clz"), "-", &spare)),
            Unary::ReverseBits => narrow(infix(&intrinsic("brev"), ">>", &spare)),
            Unary::FastRecip if scalar == Scalar::F64 => Expression::compound(format!("1.0 / {a}")),
            Unary::FastRsqrt if scalar == Scalar::F64 => {
                self.helper_call(Helper::FastWideRsqrt, &[a])
            }
            Unary::ApproxRsqrt if scalar == Scalar::F64 => call("rsqrt", &[a]),
            Unary::ApproxRsqrt => self.helper_call(Helper::ApproxRsqrt, &[a]),
            Unary::ApproxSqrt => self.helper_call(Helper::ApproxSqrt, &[a]),
            Unary::FastRecip => self.helper_call(Helper::FastRecip, &[a]),
            Unary::FastRsqrt => self.helper_call(Helper::FastRsqrt, &[a]),
            Unary::FastSqrt => self.helper_call(Helper::FastSqrt, &[a]),
            Unary::FastExp2 => self.helper_call(Helper::FastExp2, &[a]),
            Unary::Rare(_) => a.clone(),
        }
    }

    fn integer_binary(
        &mut self,
        op: Binary,
        scalar: Scalar,
        a: &Expression,
        b: &Expression,
        known: Option<Constant>,
    ) -> Expression {
        let word = word(scalar);
        let narrow = |result: Expression| convert(&result, promoted(scalar), scalar);
        let wrapping = |operator, b: &Expression| {
            convert(&infix(&convert(a, scalar, word), operator, b), word, scalar)
        };
        let wide_b = convert(b, scalar, word);
        let is_harmless = known.is_some_and(|divisor| !matches!(divisor.as_integer(), 0 | -1));
        let count = match known {
            Some(count) => Expression::atom((count.bits() % u64::from(scalar.bits())).to_string()),
            None => Expression::compound(format!("{b} & {}", scalar.bits() - 1)),
        };
        match op {
            Binary::And if scalar == Scalar::Bool && self.is_branchless => infix(a, "&", b),
            Binary::Or if scalar == Scalar::Bool && self.is_branchless => infix(a, "|", b),
            Binary::And if scalar == Scalar::Bool => infix(a, "&&", b),
            Binary::Or if scalar == Scalar::Bool => infix(a, "||", b),
            Binary::Xor if scalar == Scalar::Bool => infix(a, "!=", b),
            Binary::Add => wrapping("+", &wide_b),
            Binary::Sub => wrapping("-", &wide_b),
            Binary::Mul => wrapping("*", &wide_b),
            Binary::Shl => wrapping("<<", &count),
            Binary::Shr => narrow(infix(a, ">>", &count)),
            Binary::And => narrow(infix(a, "&", b)),
            Binary::Or => narrow(infix(a, "|", b)),
            Binary::Xor => narrow(infix(a, "^", b)),
            Binary::Div if is_harmless => narrow(infix(a, "/", b)),
            Binary::Rem if is_harmless => narrow(infix(a, "%", b)),
            Binary::Div | Binary::ApproxDiv => self.helper_call(Helper::Divide, &[a, b]),
            Binary::Rem => self.helper_call(Helper::Remainder, &[a, b]),
            Binary::Min | Binary::Max => {
                let [a, b] = [a, b].map(|operand| convert(operand, scalar, promoted(scalar)));
                narrow(call(if op == Binary::Min { "min" } else { "max" }, &[&a, &b]))
            }
            Binary::MulHigh => match scalar {
                Scalar::U64 => call("__umul64hi", &[a, b]),
                Scalar::I64 => call("__mul64hi", &[a, b]),
                Scalar::U32 => call("__umulhi", &[a, b]),
                Scalar::I32 => call("__mulhi", &[a, b]),
                _ => Expression::atom(format!(
                    "{scalar}(i64({}) * {b} >> {})",
                    a.text,
                    scalar.bits()
                )),
            },
        }
    }
}

fn float_binary(op: Binary, scalar: Scalar, a: &Expression, b: &Expression) -> Expression {
    match op {
        Binary::Add => infix(a, "+", b),
        Binary::Sub => infix(a, "-", b),
        Binary::Mul => infix(a, "*", b),
        Binary::Div => infix(a, "/", b),
        Binary::Rem => float_call("fmod", scalar, &[a, b]),
        Binary::Min => float_call("fmin", scalar, &[a, b]),
        Binary::Max => float_call("fmax", scalar, &[a, b]),
        _ => unreachable!("{op:?} is not an operation on floats"),
    }
}

/// From a float, Rust saturates and makes NaN zero. The hardware saturates at 32 and 64 bits, but
/// what it makes of NaN varies with the types.
fn cast(a: &Expression, from: Scalar, to: Scalar) -> Expression {
    if !from.is_float() || to.is_float() {
        return convert(a, from, to);
    }
    let (least, greatest) = to.range();
    let intrinsic =
        |integer, a: &Expression| call(&format!("__{}2{integer}_rz", type_name(from)), &[a]);
    let unless_nan = |result| Expression::compound(format!("{a} == {a} ? {result} : {to}(0)"));
    let positive = float_call("fmax", from, &[a, &Expression::constant(Constant::zero(from))]);
    match (from, to) {
        (Scalar::F32, Scalar::I32) => intrinsic("int", a),
        (_, Scalar::I32) => unless_nan(intrinsic("int", a)),
        (_, Scalar::I64) => unless_nan(intrinsic("ll", a)),
        (_, Scalar::U32) => intrinsic("uint", &positive),
        (_, Scalar::U64) => intrinsic("ull", &positive),
        _ => {
            let wide = cast(a, from, Scalar::I32).text;
            Expression::atom(format!("{to}(min(max({wide}, {least}), {greatest}))"))
        }
    }
}
