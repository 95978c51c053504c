//! The operations that define values.

use super::{Constant, Math, Value};

/// One of the arrays in device memory that a function reads, numbered from 0.
///
/// A buffer is a `base` address, a `len`, a `column_stride` and an `item_stride`, all known only at
/// launch. The scalar of `size` bytes that lies `column` bytes into a packed item is at
/// `base + column * column_stride + item * item_stride * size`. The library's own arrays have one
/// column for each scalar, with an item stride of 1; interleaved memory has a column stride of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Buffer(pub(crate) u32);

/// How a value is computed. Indices, columns and lengths are `u64`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// Known in every block, and listed in none.
    Constant(Constant),
    /// Given from outside: a parameter, or a value that a `Loop` or a `When` defines.
    Bound,
    Unary(Unary, Value),
    /// Both operands have the type of the result.
    Binary(Binary, Value, Value),
    /// Both operands have one type. Only `Ne` holds for a NaN.
    Compare(Compare, Value, Value),
    Math(Math, Vec<Value>),
    /// `a * b + c` on floats, rounded once.
    Fma(Value, Value, Value),
    /// `a * b + c` on floats, rounded once on a GPU and twice on the CPU, which gains nothing by fusing.
    MulAdd(Value, Value, Value),
    /// The float `value`, as a smooth function of `argument` alone whose derivative is `slope`. Only a trace for a
    /// gradient and a tangent have these, and reverse mode leaves none. A higher derivative is that of `slope`.
    Sloped {
        value: Value,
        argument: Value,
        slope: Value,
    },
    /// A `bool`: whether `order` derivatives have been taken, each in something that the float `argument` varies
    /// with. It lets a stated derivative trap only where it is needed, and is found only where those are.
    Varies {
        argument: Value,
        order: u8,
    },
    /// `if condition { a } else { b }`, on scalars or arrays.
    Select(Value, Value, Value),
    /// Rust's `as`, to the type of the result, which is not `bool`.
    Cast(Value),
    /// The same bits: from a float to the unsigned integer of its size, or back.
    Bitcast(Value),
    /// A scalar of a buffer's item, or zero if `item` is past its end. `column` is always valid.
    Load {
        buffer: Buffer,
        column: Value,
        item: Value,
    },
    /// The number of items in a buffer.
    Len(Buffer),
    /// An array of these scalars.
    Array(Vec<Value>),
    /// An array of copies of one scalar.
    Fill(Value),
    /// An item of an array. An index past the end reads the last item.
    Get {
        array: Value,
        index: Value,
    },
    /// The array with one item replaced, if `when` holds and the index is in range.
    Set {
        array: Value,
        index: Value,
        item: Value,
        when: Value,
    },
}

/// An operation on one scalar, giving the same type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    /// On numbers. Integers wrap.
    Neg,
    /// On numbers. Integers wrap.
    Abs,
    /// On integers and `bool`.
    Not,
    /// On integers.
    CountOnes,
    /// On integers.
    LeadingZeros,
    /// On integers.
    ReverseBits,
    /// `1 / sqrt(x)` to within two ulps, over the whole range.
    ApproxRsqrt,
    /// On `f32`: the same for `sqrt(x)`.
    ApproxSqrt,
    /// `1 / x`. Like the three below, it may be off by two ulps, and may take a subnormal operand or
    /// result for zero.
    FastRecip,
    /// `1 / sqrt(x)`. In `f64` it may be NaN unless `x` is normal.
    FastRsqrt,
    /// On `f32`.
    FastSqrt,
    /// On `f32`.
    FastExp2,
    /// On `bool`: the same value, as the condition of a choice that is seldom taken.
    Rare(Cause),
}

/// Why a [rare](Unary::Rare) choice is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cause {
    /// The other side is not finite, or has a [risky](super::Function::is_risky) value that underflowed.
    /// So code that guards against both may leave the choice out.
    Range,
    /// The other side divides by a length of zero. The same code may leave this out too.
    ZeroLength,
    /// A value is within a rounding of an edge, or the choice must stay for some other reason.
    Edge,
}

/// An operation on two scalars. Integers wrap, and floats round as IEEE 754 says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    /// An integer divided by zero is zero.
    Div,
    /// On `f32`: `a / b` to within two ulps, over the whole range.
    ApproxDiv,
    /// Has the sign of the dividend. An integer's remainder by zero is zero.
    Rem,
    /// As in std: a NaN loses to a number.
    Min,
    /// As in std: a NaN loses to a number.
    Max,
    /// The upper half of the full product of two integers.
    MulHigh,
    /// On integers and `bool`.
    And,
    /// On integers and `bool`.
    Or,
    /// On integers and `bool`.
    Xor,
    /// On integers. The count is taken modulo the width.
    Shl,
    /// On integers, arithmetic if they are signed. The count is taken modulo the width.
    Shr,
}

/// A comparison. For `>` and `>=`, swap the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Compare {
    Eq,
    Ne,
    Lt,
    Le,
}

impl Op {
    /// The values that the operation reads, in order.
    pub(crate) fn operands(&self) -> Vec<Value> {
        let mut operands = Vec::new();
        self.map_operands(|operand| {
            operands.push(operand);
            operand
        });
        operands
    }

    /// The same operation on other operands.
    pub(crate) fn map_operands(&self, mut map: impl FnMut(Value) -> Value) -> Self {
        match *self {
            Self::Constant(_) | Self::Bound | Self::Len(_) => self.clone(),
            Self::Unary(op, a) => Self::Unary(op, map(a)),
            Self::Binary(op, a, b) => Self::Binary(op, map(a), map(b)),
            Self::Compare(op, a, b) => Self::Compare(op, map(a), map(b)),
            Self::Math(function, ref arguments) => {
                Self::Math(function, arguments.iter().copied().map(map).collect())
            }
            Self::Fma(a, b, c) => Self::Fma(map(a), map(b), map(c)),
            Self::MulAdd(a, b, c) => Self::MulAdd(map(a), map(b), map(c)),
            Self::Sloped { value, argument, slope } => {
                Self::Sloped { value: map(value), argument: map(argument), slope: map(slope) }
            }
            Self::Varies { argument, order } => Self::Varies { argument: map(argument), order },
            Self::Select(condition, a, b) => Self::Select(map(condition), map(a), map(b)),
            Self::Cast(a) => Self::Cast(map(a)),
            Self::Bitcast(a) => Self::Bitcast(map(a)),
            Self::Load { buffer, column, item } => {
                Self::Load { buffer, column: map(column), item: map(item) }
            }
            Self::Array(ref items) => Self::Array(items.iter().copied().map(map).collect()),
            Self::Fill(item) => Self::Fill(map(item)),
            Self::Get { array, index } => Self::Get { array: map(array), index: map(index) },
            Self::Set { array, index, item, when } => {
                Self::Set { array: map(array), index: map(index), item: map(item), when: map(when) }
            }
        }
    }
}

impl Binary {
    pub(crate) fn is_commutative(self) -> bool {
        !matches!(self, Self::Sub | Self::Div | Self::ApproxDiv | Self::Rem | Self::Shl | Self::Shr)
    }
}
