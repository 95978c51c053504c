//! Arithmetic on the parts of an adjoint.
//!
//! A gradient is computed in the floats' own types first. Each product that will be multiplied again is
//! marked as risky, and where one leaves the range, the gradient is computed again in [`Wide`] numbers.

use std::collections::{BTreeMap, HashSet};

use super::wide::Wide;
use crate::ir::{Binary, Builder, Compare, Math, Op, Scalar, Unary, Value};

/// A part of a scalar's adjoint, in new values. Where `guard` is false it is zero, whatever `amount` is.
#[derive(Clone, Copy)]
pub(super) struct Contribution {
    pub(super) amount: Amount,
    pub(super) guard: Value,
}

#[derive(Clone, Copy)]
pub(super) enum Amount {
    Plain(Value),
    Wide(Wide),
}

/// One step from an adjoint to that of an operand.
#[derive(Clone, Copy)]
pub(super) enum Factor {
    Negative,
    Times(Value),
    Over(Value),
    /// The same, where a zero is a vertical tangent of a function that is finite there, as a root is.
    OverRoot(Value),
    To(Scalar),
}

#[derive(Default)]
pub(super) struct Arithmetic {
    pub(super) is_wide: bool,
    /// The products that have been made.
    products: HashSet<Value>,
    /// The values whose products have been marked.
    marked: HashSet<Value>,
    /// Whether a derivative could be infinite.
    pub(super) has_divided: bool,
}

impl Arithmetic {
    pub(super) fn new(is_wide: bool) -> Self {
        Self { is_wide, ..Self::default() }
    }

    pub(super) fn apply(
        &mut self,
        builder: &mut Builder,
        amount: Amount,
        factor: Factor,
    ) -> Amount {
        let amount = match (amount, factor) {
            (Amount::Plain(amount), Factor::Negative) => {
                return Amount::Plain(builder.unary(Unary::Neg, amount));
            }
            (Amount::Plain(amount), _) if !self.is_wide => amount,
            _ => return Amount::Wide(amount.widened(builder).apply(builder, factor)),
        };
        let product = match factor {
            Factor::Times(x) => builder.binary(Binary::Mul, amount, x),
            Factor::Over(x) | Factor::OverRoot(x) => builder.binary(Binary::Div, amount, x),
            Factor::To(scalar) => builder.cast(amount, scalar),
            Factor::Negative => amount,
        };
        self.has_divided |= matches!(factor, Factor::Over(_) | Factor::OverRoot(_));
        let is_mild = match factor {
            Factor::Times(x) | Factor::Over(x) => is_modest(builder, x),
            _ => product == amount,
        };
        if !is_mild {
            self.mark(builder, amount);
            self.products.insert(product);
        }
        Amount::Plain(product)
    }

    /// Marks the products that `amount` is summed from, since a large factor would magnify their underflow.
    pub(super) fn mark(&mut self, builder: &mut Builder, amount: Value) {
        let mut pending = vec![amount];
        while let Some(value) = pending.pop() {
            if !self.marked.insert(value) {
                continue;
            }
            match builder.function().op(value) {
                _ if self.products.contains(&value) => drop(builder.risky(value)),
                op @ (Op::Binary(..) | Op::Unary(..)) => pending.extend(op.operands()),
                &Op::Select(_, a, b) => pending.extend([a, b]),
                _ => {}
            }
        }
    }
}

/// Whether `x` is sure to move a number by no more than a few bits.
pub(super) fn is_modest(builder: &Builder, x: Value) -> bool {
    match *builder.function().op(x) {
        Op::Constant(x) => x.as_float().is_nan() || (0.125..=8.0).contains(&x.as_float().abs()),
        Op::Select(_, a, b) => is_modest(builder, a) && is_modest(builder, b),
        Op::Math(Math::CopySign, ref arguments) => is_modest(builder, arguments[0]),
        _ => false,
    }
}

impl Amount {
    fn widened(self, builder: &mut Builder) -> Wide {
        match self {
            Self::Plain(amount) => Wide::new(builder, amount),
            Self::Wide(wide) => wide,
        }
    }

    /// In the type of the value whose adjoint it is.
    pub(super) fn narrowed(self, builder: &mut Builder) -> Value {
        match self {
            Self::Plain(amount) => amount,
            Self::Wide(wide) => wide.narrowed(builder),
        }
    }

    fn plus(self, builder: &mut Builder, other: Self) -> Self {
        if let (Self::Plain(a), Self::Plain(b)) = (self, other) {
            return Self::Plain(builder.binary(Binary::Add, a, b));
        }
        let (a, b) = (self.widened(builder), other.widened(builder));
        Self::Wide(a.plus(builder, b))
    }
}

impl Contribution {
    pub(super) fn new(amount: Value, guard: Value) -> Self {
        Self { amount: Amount::Plain(amount), guard }
    }

    pub(super) fn whole(builder: &mut Builder, amount: Value) -> Self {
        Self::new(amount, builder.bool(true))
    }

    /// A contribution where no guard was kept, but zero stands for none.
    pub(super) fn unless_zero(builder: &mut Builder, amount: Value) -> Self {
        Self::new(amount, builder.compare_with(Compare::Ne, amount, 0.0))
    }

    pub(super) fn only_if(self, builder: &mut Builder, condition: Value) -> Self {
        Self { guard: builder.binary(Binary::And, self.guard, condition), ..self }
    }

    /// The same contribution, with an amount that is right everywhere.
    pub(super) fn masked(self, builder: &mut Builder) -> Self {
        let amount = match self.amount {
            Amount::Plain(amount) => {
                let zero = builder.zero(builder.function().scalar(amount));
                Amount::Plain(builder.select(self.guard, amount, zero))
            }
            Amount::Wide(wide) => Amount::Wide(wide.masked(builder, self.guard)),
        };
        Self { amount, ..self }
    }

    /// Its amount, masked and narrowed, and its guard.
    pub(super) fn parts(self, builder: &mut Builder) -> [Value; 2] {
        [self.masked(builder).amount.narrowed(builder), self.guard]
    }

    /// The sum of two contributions that are masked.
    pub(super) fn plus(self, builder: &mut Builder, other: Self) -> Self {
        let guard = builder.binary(Binary::Or, self.guard, other.guard);
        Self { amount: self.amount.plus(builder, other.amount), guard }
    }

    /// The sum of any number of contributions of a `scalar`.
    pub(super) fn total_or_nothing(
        builder: &mut Builder,
        contributions: &[Self],
        scalar: Scalar,
    ) -> Self {
        match contributions {
            [] => Self::new(builder.zero(scalar), builder.bool(false)),
            _ => Self::total(builder, contributions),
        }
    }

    /// The sum of at least one contribution. Only those under different guards need masks.
    pub(super) fn total(builder: &mut Builder, contributions: &[Self]) -> Self {
        let mut by_guard = BTreeMap::<Value, Amount>::new();
        for &Self { amount, guard } in contributions {
            by_guard
                .entry(guard)
                .and_modify(|sum| *sum = sum.plus(builder, amount))
                .or_insert(amount);
        }
        // Inner guards come later, and join up to the outer ones.
        let mut groups = by_guard.into_iter().rev().map(|(guard, amount)| Self { amount, guard });
        let first = groups.next().expect("there is a contribution");
        if groups.len() == 0 {
            return first;
        }
        groups.fold(first.masked(builder), |sum, contribution| {
            let contribution = contribution.masked(builder);
            sum.plus(builder, contribution)
        })
    }
}
