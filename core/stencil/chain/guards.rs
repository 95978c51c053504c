//! Finds conditions, known before a cell's update runs, outside which it does not read or change a scalar.

use std::collections::BTreeSet;

use crate::ir::{Binary, Builder, Op, Value};

/// They are built into a function that has no loop, since what a loop gives does not show what it depends on.
pub(super) struct Guards<'a> {
    pub(super) builder: &'a mut Builder,
    /// By its index, whether a value may be part of a condition.
    is_known: Vec<bool>,
}

impl<'a> Guards<'a> {
    /// A value is known if its operands are, and it `may_be`.
    pub(super) fn new(builder: &'a mut Builder, may_be: impl Fn(Value, &Op) -> bool) -> Self {
        let (function, mut is_known) = (builder.function(), Vec::<bool>::new());
        for value in function.values() {
            let op = function.op(value);
            is_known.push(
                may_be(value, op) && op.operands().iter().all(|operand| is_known[operand.index()]),
            );
        }
        Self { builder, is_known }
    }

    /// A known condition that holds wherever `new` may differ from `old`.
    pub(super) fn changes(&mut self, old: Value, new: Value) -> Value {
        self.each_value(&[new], None, |builder, value, parts| match *builder.function().op(value) {
            Op::Select(..) => builder.binary(Binary::Or, parts[1], parts[2]),
            _ => builder.bool(value != old),
        })
    }

    /// One that holds wherever any of the `results` may depend on a `tap`, given a condition that `fails`.
    pub(super) fn reads(&mut self, tap: Value, results: &[Value], fails: Option<Value>) -> Value {
        self.each_value(results, fails, |builder, value, parts| {
            let is_tap = builder.bool(value == tap);
            builder.any(BTreeSet::from_iter(parts.iter().copied().chain([is_tap])))
        })
    }

    /// Whether something holds of any of the `results`. For a choice by a known condition, or by one that `fails`, that is what
    /// holds of the side that is chosen. For any other value, `rule` gives it from what holds of the operands.
    fn each_value(
        &mut self,
        results: &[Value],
        fails: Option<Value>,
        rule: impl Fn(&mut Builder, Value, &[Value]) -> Value,
    ) -> Value {
        let mut holds = Vec::<Value>::new();
        for value in self.builder.function().values().take(self.is_known.len()) {
            let op = self.builder.function().op(value).clone();
            let parts: Vec<_> =
                op.operands().iter().map(|operand| holds[operand.index()]).collect();
            holds.push(match op {
                Op::Select(condition, ..) if fails == Some(condition) => parts[2],
                Op::Select(condition, ..) if self.is_known[condition.index()] => {
                    self.builder.select(condition, parts[1], parts[2])
                }
                _ => rule(self.builder, value, &parts),
            });
        }
        self.builder.any(results.iter().map(|result| holds[result.index()]))
    }
}
