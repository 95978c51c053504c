//! Finds the columns that a step leaves alone, only copies, or touches only under a condition on the cell.

use super::merge::{Merger, Part};
use super::{Stored, Traffic, Variable};
use crate::ir::{Binary, Builder, Op, Value};
use crate::stencil::lower::place;

pub(super) struct Analysis<'a> {
    builder: &'a mut Builder,
    parts: &'a [Part],
    walls: &'a [Value],
    /// By its index, whether a value is the same for a cell in every step.
    is_steady: Vec<bool>,
    conditions: Vec<Value>,
}

impl Analysis<'_> {
    /// Sets the traffic of the `columns`, and gives the conditions that it names.
    pub(super) fn run(merger: &mut Merger, columns: &mut [Stored]) -> Vec<Value> {
        let Merger { builder, parts, walls, signature, at, scalars, .. } = merger;
        let (function, mut is_steady) = (builder.function(), Vec::<bool>::new());
        for value in function.values() {
            let op = function.op(value);
            let own = match *op {
                Op::Bound => at.contains(&value) || scalars.contains(&value),
                Op::Load { buffer, .. } => signature.is_constant[buffer.0 as usize],
                _ => true,
            };
            is_steady.push(own && op.operands().iter().all(|operand| is_steady[operand.index()]));
        }
        // A column that is only fixed beside a wall is not worth a condition.
        walls.iter().for_each(|wall| is_steady[wall.index()] = false);
        let mut analysis = Analysis { builder, parts, walls, is_steady, conditions: Vec::new() };

        let replaced = |stored: &Stored| {
            let array = &signature.results[stored.array].1;
            Some((array.replaces.filter(|_| array.is_private)?, stored.column))
        };
        let olds: Vec<_> = columns.iter().map(replaced).collect();
        let sources: Vec<_> = columns.iter().map(|stored| stored.from).collect();
        let number = |variable| olds.iter().position(|&old| old == Some(variable));
        for (stored, old) in columns.iter_mut().zip(&olds) {
            let Some(old) = *old else { continue };
            let is_alone = !sources.contains(&old)
                && sources.iter().filter(|&&from| from == stored.from).count() == 1;
            stored.traffic = match number(stored.from) {
                _ if stored.from == old => Traffic::Unchanged,
                Some(from) => Traffic::Renamed { from, written: None },
                None if is_alone && !signature.has_loops() => {
                    analysis.traffic(old, stored.from, &number).unwrap_or(Traffic::Dense)
                }
                None => Traffic::Dense,
            };
        }
        analysis.conditions
    }

    /// For a column that one stage makes, and that no other reads before or after.
    fn traffic(
        &mut self,
        old: Variable,
        new: Variable,
        number: &dyn Fn(Variable) -> Option<usize>,
    ) -> Option<Traffic> {
        let parts = self.parts;
        let part = parts.iter().find(|part| part.made.iter().any(|made| made.0 == new))?;
        let mut taps = parts
            .iter()
            .flat_map(|part| &part.taps)
            .filter(|tap| tap.variable == old || tap.variable == new);
        let own = taps.next().filter(|tap| tap.offset == [0; 3] && taps.next().is_none())?.value;
        let centre =
            |value| part.taps.iter().find(|tap| tap.value == value && tap.offset == [0; 3]);
        centre(own)?;
        let result = part.made.iter().find(|made| made.0 == new)?.1;
        let others =
            part.made.iter().filter(|made| made.0 != new).map(|made| made.1).chain(part.trap);
        let others: Vec<_> = others.collect();

        if let Op::Select(is_free, copied, kept) = *self.builder.function().op(result)
            && kept == own
            && self.walls.contains(&is_free)
            && let Some(from) = centre(copied).and_then(|tap| number(tap.variable))
        {
            let is_read = self.reads(own, &others, Some(is_free));
            let is_unread = self.builder.function().is_zero(is_read);
            return is_unread
                .then(|| Traffic::Renamed { from, written: Some(self.condition(is_free)) });
        }
        let (written, read) = (self.changes(own, result), self.reads(own, &others, None));
        let read = self.builder.binary(Binary::Or, written, read);
        self.builder.function().constant(read).is_none().then(|| Traffic::Sparse {
            read: self.condition(read),
            written: self.condition(written),
        })
    }

    fn condition(&mut self, value: Value) -> usize {
        place(&mut self.conditions, value, |&known| known == value)
    }

    /// A steady condition that holds wherever `new` may differ from `old`.
    fn changes(&mut self, old: Value, new: Value) -> Value {
        self.each_value(&[new], None, |builder, value, parts| match *builder.function().op(value) {
            Op::Select(..) => builder.binary(Binary::Or, parts[1], parts[2]),
            _ => builder.bool(value != old),
        })
    }

    /// One that holds wherever any of the `results` may depend on a `tap`, given a condition that `fails`.
    fn reads(&mut self, tap: Value, results: &[Value], fails: Option<Value>) -> Value {
        self.each_value(results, fails, |builder, value, parts| {
            let is_tap = builder.bool(value == tap);
            builder.any(parts.iter().copied().chain([is_tap]))
        })
    }

    /// Whether something holds of any of the `results`. For a choice by a steady condition, or by one that `fails`, that is what
    /// holds of the side that is chosen. For any other value, `rule` gives it from what holds of the operands.
    fn each_value(
        &mut self,
        results: &[Value],
        fails: Option<Value>,
        rule: impl Fn(&mut Builder, Value, &[Value]) -> Value,
    ) -> Value {
        let mut holds = Vec::<Value>::new();
        for value in self.builder.function().values().take(self.is_steady.len()) {
            let op = self.builder.function().op(value).clone();
            let parts: Vec<_> =
                op.operands().iter().map(|operand| holds[operand.index()]).collect();
            holds.push(match op {
                Op::Select(condition, ..) if fails == Some(condition) => parts[2],
                Op::Select(condition, ..) if self.is_steady[condition.index()] => {
                    self.builder.select(condition, parts[1], parts[2])
                }
                _ => rule(self.builder, value, &parts),
            });
        }
        self.builder.any(results.iter().map(|result| holds[result.index()]))
    }
}

impl super::Signature {
    /// What a loop gives does not show what it depends on.
    fn has_loops(&self) -> bool {
        self.links.iter().any(|link| {
            matches!(link.code, super::Code::Stencil { lowered, .. } if lowered.update.cost().has_loops)
        })
    }
}
