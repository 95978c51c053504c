//! Puts a [`Producer`] in place of the loads of its result.
//!
//! How a kernel is optimised depends on what is around it. So a reader that must give the bits that it
//! would give on an array is optimised with loads from *placeholder* buffers, which are replaced afterwards.

use std::collections::HashMap;
use std::ops::Range;

use super::Producer;
use crate::ir::passes::{self, FloatMode};
use crate::ir::{Buffer, Builder, Compare, Function, Op, Scalar, Value};

/// The signature of a [`Fused`](super::Fused) view.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FusedSignature {
    pub(crate) producer: &'static Producer,
    pub(crate) mode: FloatMode,
    pub(crate) scalars: Range<usize>,
    pub(crate) arrays: Vec<Source>,
    /// See [`Node::is_pointwise`](super::Node::is_pointwise).
    pub(crate) is_pointwise: bool,
}

/// What a producer reads as one of its buffers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Buffer(Buffer),
    Fused(FusedSignature),
}

/// Gives another value for an operation that reads one of the call's buffers, if it wants to.
type Intercept<'i> = &'i mut dyn FnMut(&mut Builder, &Op, Scalar) -> Option<Value>;

/// The items that have been worked out, by their view's number and their index.
type Known = HashMap<(usize, Value), Vec<Value>>;

impl FusedSignature {
    /// The scalars of the item at `index`, given those of the call's inputs.
    pub(crate) fn item(
        &self,
        builder: &mut Builder,
        (index, scalars): (Value, &[Value]),
        intercept: Intercept,
    ) -> Vec<Value> {
        let (arguments, mut known) =
            ([&[index], &scalars[self.scalars.clone()]].concat(), Known::new());
        builder.call_reading(&self.producer.function, &arguments, &mut |builder, op, scalar| {
            let (Op::Load { buffer, .. } | Op::Len(buffer)) = op else { return None };
            let number = buffer.0 as usize;
            let op = match (&self.arrays[number], op) {
                (Source::Fused(inner), Op::Load { column, item, .. }) => {
                    let all = known.entry((number, item));
                    let all =
                        all.or_insert_with(|| inner.item(builder, (item, scalars), intercept));
                    return Some(inner.pick(builder, all, column, scalar));
                }
                (&Source::Buffer(buffer), Op::Load { column, item, .. }) => {
                    Op::Load { buffer, column, item }
                }
                (&Source::Buffer(buffer), _) => Op::Len(buffer),
                (Source::Fused(_), _) => unreachable!("a table is never fused"),
            };
            Some(intercept(builder, &op, scalar).unwrap_or_else(|| builder.push(op, scalar.into())))
        })
    }

    /// Which of `all` an item's scalars lies at the offset `column`, which may vary.
    fn pick(&self, builder: &mut Builder, all: &[Value], column: Value, scalar: Scalar) -> Value {
        let mut picked = builder.zero(scalar);
        let each = self.producer.layout.columns().into_iter().zip(all);
        for (own, &value) in each.filter(|(own, _)| own.scalar == scalar) {
            let offset = builder.index(own.offset);
            let is_own = builder.compare(Compare::Eq, column, offset);
            picked = builder.select(is_own, value, picked);
        }
        picked
    }

    /// The call's buffers that it reads.
    pub(super) fn buffers(&self) -> Vec<Buffer> {
        let of = |source: &Source| match source {
            &Source::Buffer(buffer) => vec![buffer],
            Source::Fused(inner) => inner.buffers(),
        };
        self.arrays.iter().flat_map(of).collect()
    }
}

/// The views that a function reads as placeholders, which are numbered down from the last buffer.
pub(crate) struct Placeholders {
    views: Vec<FusedSignature>,
    /// The places of the inputs' scalars among the function's parameters.
    scalars: Range<usize>,
}

impl Placeholders {
    pub(super) fn new(scalars: Range<usize>) -> Self {
        Self { views: Vec::new(), scalars }
    }

    pub(crate) fn buffer_of(&mut self, view: &FusedSignature) -> Buffer {
        let number = self.views.iter().position(|known| known == view).unwrap_or_else(|| {
            self.views.push(view.clone());
            self.views.len() - 1
        });
        Buffer(u32::MAX - number as u32)
    }

    /// A `function` that was made from the reader's, and starts with its parameters, with no placeholder left.
    pub(crate) fn inline(&self, function: Function) -> Function {
        if self.views.is_empty() {
            return function;
        }
        let (mut builder, mut known) = (Builder::default(), Known::new());
        let parameters = builder.parameters_like(&function, &function.parameters);
        let scalars = &parameters[self.scalars.clone()];
        let results = builder.call_reading(&function, &parameters, &mut |builder, op, scalar| {
            let Op::Load { buffer, column, item } = op else { return None };
            let number = (u32::MAX - buffer.0) as usize;
            let view = self.views.get(number)?;
            let all = known.entry((number, item));
            let all =
                all.or_insert_with(|| view.item(builder, (item, scalars), &mut |_, _, _| None));
            Some(view.pick(builder, all, column, scalar))
        });
        passes::clean(&builder.finish(results))
    }
}
