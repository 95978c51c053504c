//! The least or the greatest of each number of a term.

use super::Reduction;
use super::custom::folding;
use super::numbers::{Terms, columns, declare, limit, require_numbers};
use crate::Result;
use crate::ir::{Binary, Builder, Compare, Constant, Scalar, Value};

/// Which end of the numbers is sought.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum End {
    Least,
    Greatest,
}

impl End {
    /// The value that beats no other.
    pub(super) fn worst(self, scalar: Scalar) -> Constant {
        limit(scalar, self == Self::Least)
    }

    /// `a op b` for the least, and `b op a` for the greatest.
    pub(super) fn compare(self, builder: &mut Builder, op: Compare, a: Value, b: Value) -> Value {
        match self {
            Self::Least => builder.compare(op, a, b),
            Self::Greatest => builder.compare(op, b, a),
        }
    }

    /// Whether `a` is at least as good as `b`. A NaN is better than any number.
    pub(super) fn is_no_worse(self, builder: &mut Builder, a: Value, b: Value) -> Value {
        let is_nan = builder.compare(Compare::Ne, a, a);
        let is_no_worse = self.compare(builder, Compare::Le, a, b);
        builder.binary(Binary::Or, is_nan, is_no_worse)
    }
}

/// The `min` or the `max` of the terms.
pub(super) fn extreme(terms: Terms, end: End) -> Result<Reduction> {
    require_numbers(terms)?;
    let op = if end == End::Least { Binary::Min } else { Binary::Max };
    let (columns, mut builder) = (columns(terms.layout), Builder::default());
    let [bests, others] = ["best", "other"].map(|root| declare(&mut builder, root, &columns));
    let better = |(best, other)| {
        if builder.function().scalar(best).is_integer() {
            return builder.binary(op, best, other);
        }
        let stays = end.is_no_worse(&mut builder, best, other);
        builder.select(stays, best, other)
    };
    let results = bests.into_iter().zip(others).map(better).collect();
    let identity = columns.iter().map(|&(scalar, _)| end.worst(scalar)).collect();
    Ok(folding("best", terms.layout, identity, builder.finish(results)))
}
