//! Finds the columns that a step leaves alone, only copies, or touches only under a condition on the cell.

use super::guards::Guards;
use super::merge::{Merger, Part};
use super::{Stored, Traffic, Variable};
use crate::ir::{Binary, Op, Value};

use crate::stencil::lower::place;

pub(super) struct Analysis<'a> {
    /// Theirs are the same for a cell in every step.
    guards: Guards<'a>,
    parts: &'a [Part],
    walls: &'a [Value],
    conditions: Vec<Value>,
}

impl Analysis<'_> {
    /// Sets the traffic of the `columns`, and gives the conditions that it names.
    pub(super) fn run(merger: &mut Merger, columns: &mut [Stored]) -> Vec<Value> {
        let Merger { builder, parts, walls, signature, at, scalars, .. } = merger;
        let guards = Guards::new(builder, |value, op| match *op {
            Op::Bound => at.contains(&value) || scalars.contains(&value),
            Op::Load { buffer, .. } => signature.is_constant[buffer.0 as usize],
            // A column that is only fixed beside a wall is not worth a condition.
            _ => !walls.contains(&value),
        });
        let mut analysis = Analysis { guards, parts, walls, conditions: Vec::new() };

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

        if let Op::Select(is_free, copied, kept) = *self.guards.builder.function().op(result)
            && kept == own
            && self.walls.contains(&is_free)
            && let Some(from) = centre(copied).and_then(|tap| number(tap.variable))
        {
            let is_read = self.guards.reads(own, &others, Some(is_free));
            let is_unread = self.guards.builder.function().is_zero(is_read);
            return is_unread
                .then(|| Traffic::Renamed { from, written: Some(self.condition(is_free)) });
        }
        let (written, read) =
            (self.guards.changes(own, result), self.guards.reads(own, &others, None));
        let read = self.guards.builder.binary(Binary::Or, written, read);
        self.guards.builder.function().constant(read).is_none().then(|| Traffic::Sparse {
            read: self.condition(read),
            written: self.condition(written),
        })
    }

    fn condition(&mut self, value: Value) -> usize {
        place(&mut self.conditions, value, |&known| known == value)
    }
}

impl super::Signature {
    /// What a loop gives does not show what it depends on.
    pub(super) fn has_loops(&self) -> bool {
        self.links.iter().any(|link| {
            matches!(link.code, super::Code::Stencil { lowered, .. } if lowered.update.cost().has_loops)
        })
    }
}
