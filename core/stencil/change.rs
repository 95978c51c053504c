//! How much a cell changed in a step, as IR.

use crate::element::Layout;
use crate::ir::{Binary, Builder, Compare, Function, Scalar, Value, passes};

/// [`Lowered::change`](super::lowered::Lowered::change), for cells of this layout.
pub(super) fn change(layout: &Layout) -> Function {
    let (mut builder, columns) = (Builder::default(), layout.columns());
    let [old, new] = ["before", "after"].map(|root| {
        let named = columns.iter().zip(layout.scalar_names(root)).map(|(column, name)| {
            let value = builder.parameter(column.scalar);
            builder.name(value, &name)
        });
        named.collect::<Vec<_>>()
    });
    let is_single = columns.iter().all(|column| column.scalar == Scalar::F32);
    let float = if is_single { Scalar::F32 } else { Scalar::F64 };
    let mut walk = Walk { builder, float, pairs: old.into_iter().zip(new) };
    let largest = walk.largest(&[layout]);
    passes::clean(&walk.builder.finish(vec![largest]))
}

struct Walk<Pairs> {
    builder: Builder,
    /// The type whose bits a change is.
    float: Scalar,
    /// The old and the new value of each scalar that is yet to come.
    pairs: Pairs,
}

impl<Pairs: Iterator<Item = (Value, Value)>> Walk<Pairs> {
    fn largest(&mut self, parts: &[&Layout]) -> Value {
        let changes: Vec<_> = parts.iter().map(|part| self.part(part)).collect();
        let largest = changes.into_iter().reduce(|a, b| self.builder.binary(Binary::Max, a, b));
        largest.unwrap_or_else(|| self.bits_of(0.0))
    }

    fn part(&mut self, layout: &Layout) -> Value {
        let (old, new) = match layout {
            Layout::Struct(fields) => {
                return self.largest(&fields.iter().map(|field| &field.layout).collect::<Vec<_>>());
            }
            Layout::Array(item, len) => return self.largest(&vec![&**item; *len]),
            _ => self.pairs.next().expect("there is a pair for each column"),
        };
        match *layout {
            Layout::Option(ref content) => {
                let both = self.builder.binary(Binary::And, old, new);
                let (of_content, of_variant) = (self.part(content), self.differs(old, new));
                self.builder.select(both, of_content, of_variant)
            }
            Layout::Scalar(scalar) if scalar.is_float() => {
                let difference = self.builder.binary(Binary::Sub, new, old);
                let bits = self.bits(difference);
                // Clearing the bit also takes the sign from a NaN.
                let all_but_sign = (1 << (self.float.bits() - 1)) - 1;
                let mask = self.builder.integer(self.float.unsigned(), all_but_sign);
                self.builder.binary(Binary::And, bits, mask)
            }
            Layout::Scalar(scalar) if scalar.is_integer() => {
                let [high, low] =
                    [Binary::Max, Binary::Min].map(|op| self.builder.binary(op, old, new));
                let wrapped = self.builder.binary(Binary::Sub, high, low);
                let distance = self.builder.cast(wrapped, scalar.unsigned());
                self.bits(distance)
            }
            _ => self.differs(old, new),
        }
    }

    fn differs(&mut self, old: Value, new: Value) -> Value {
        let (differs, one, zero) =
            (self.builder.compare(Compare::Ne, old, new), self.bits_of(1.0), self.bits_of(0.0));
        self.builder.select(differs, one, zero)
    }

    fn bits(&mut self, number: Value) -> Value {
        let float = self.builder.cast(number, self.float);
        self.builder.bitcast(float, self.float.unsigned())
    }

    fn bits_of(&mut self, number: f64) -> Value {
        let constant = self.builder.float(self.float, number);
        self.bits(constant)
    }
}
