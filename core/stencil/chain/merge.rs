//! Inlines the links of a chain into one function.
//!
//! Each link has had all its passes, and nothing here changes a rounding. So a chain gives its links' bits.

use std::collections::{HashMap, HashSet};

use super::{Chain, Code, Link, Signature, Variable};
use crate::element::Column;
use crate::ir::{Binary, Buffer, Builder, Function, Op, Scalar, Value};
use crate::stencil::lower::and_between;
use crate::stencil::lowered::{Field, Lowered, Offset, Tap};
use crate::stencil::wall::{Wall, Walls};
use crate::view::{Producer, Reason};

/// How a column is read beside the cell: its walls, and the value of each that has one.
pub(super) type Border = (Walls, [[Option<Value>; 2]; 3]);

/// A parameter that stands for a scalar of a column.
pub(super) struct Tapped {
    pub(super) variable: Variable,
    pub(super) offset: Offset,
    pub(super) border: Option<Border>,
    pub(super) value: Value,
}

/// A stage, in the one function.
#[derive(Default)]
pub(super) struct Part {
    pub(super) names: Vec<&'static str>,
    pub(super) taps: Vec<Tapped>,
    pub(super) made: Vec<(Variable, Value)>,
    pub(super) trap: Option<Value>,
}

/// A function under construction of `(z, y, x, step, scalars, taps)`.
pub(super) struct Merger<'a> {
    pub(super) signature: &'a Signature,
    /// The first stencil, whose grid all share.
    pub(super) first: &'static Lowered,
    pub(super) builder: Builder,
    pub(super) at: [Value; 3],
    pub(super) step: Value,
    pub(super) scalars: Vec<Value>,
    pub(super) parts: Vec<Part>,
    /// The columns that are only copies of others.
    aliases: HashMap<Variable, Variable>,
    pub(super) names: HashMap<Variable, String>,
    pub(super) buffer_names: Vec<String>,
    /// The buffers that are read other than by taps.
    pub(super) loaded: HashSet<Buffer>,
    /// Whether a cell is free, for each link with fixed ones.
    pub(super) walls: Vec<Value>,
}

pub(super) fn merge(signature: &Signature, scalars: &[Scalar]) -> Result<Chain, Reason> {
    let stencils = || {
        signature.links.iter().filter_map(|link| match link.code {
            Code::Stencil { lowered, .. } => Some(lowered),
            Code::Items(_) => None,
        })
    };
    let (first, mut builder) = (stencils().next().ok_or("none is a stencil")?, Builder::default());
    if stencils().any(|lowered| lowered.is_periodic() != first.is_periodic()) {
        return Err("they are not periodic on the same axes");
    }
    let [z, y, x, step] = ["z", "y", "x", "step"].map(|name| {
        let value = builder.parameter(Scalar::U64);
        builder.name(value, name)
    });
    let scalars: Vec<_> = scalars.iter().map(|&scalar| builder.parameter(scalar)).collect();
    let buffer_names = vec!["array".to_owned(); signature.is_constant.len()];
    let (parts, aliases, names, loaded, walls) = Default::default();
    let (at, mut rest) = ([z, y, x], scalars.clone().into_iter());
    let mut merger = Merger {
        signature,
        first,
        builder,
        at,
        step,
        scalars,
        parts,
        aliases,
        names,
        buffer_names,
        loaded,
        walls,
    };
    signature.links.iter().for_each(|link| merger.add(link, &mut rest));

    let changes = |buffer: &Buffer| {
        let is_replaced =
            signature.results.iter().any(|(_, array)| array.replaces == Some(*buffer));
        buffer.0 as usize >= signature.is_constant.len() || is_replaced && signature.is_carried
    };
    if merger.loaded.iter().any(changes) {
        return Err("an array that one writes is read through a view or as a table");
    }
    Ok(merger.cut())
}

impl Merger<'_> {
    fn add(&mut self, link: &Link, scalars: &mut impl Iterator<Item = Value>) {
        if self.parts.last().is_none_or(|part| self.needs_neighbours(link, part)) {
            self.parts.push(Part::default());
        }
        let (results, names) = match link.code {
            Code::Stencil { lowered, counts } => {
                (self.stencil(link, lowered, counts, scalars), lowered.names.clone())
            }
            Code::Items(producer) => {
                (self.items(link, producer, scalars), producer.layout.scalar_names(link.name))
            }
        };
        let variables = link.writes.iter().flat_map(|(buffer, layout)| {
            layout.columns().into_iter().map(|column| (*buffer, column))
        });
        let part = self.parts.last_mut().expect("there is one by now");
        part.names.push(link.name);
        for ((variable, value), name) in variables.zip(results).zip(names) {
            self.names.insert(variable, name);
            match part.taps.iter().find(|tap| tap.value == value && tap.offset == [0; 3]) {
                Some(tap) => drop(self.aliases.insert(variable, tap.variable)),
                None => part.made.push((variable, value)),
            }
        }
    }

    /// Whether a link reads beside the cell what a `part` makes.
    fn needs_neighbours(&self, link: &Link, part: &Part) -> bool {
        let Code::Stencil { lowered, .. } = link.code else { return false };
        lowered.taps.iter().filter(|tap| tap.offset != [0; 3]).any(|tap| {
            let Field { buffer, column, .. } = lowered.fields[tap.field];
            let variable = self.resolved((link.reads[buffer.0 as usize].0, column));
            part.made.iter().any(|made| made.0 == variable)
        })
    }

    pub(super) fn resolved(&self, variable: Variable) -> Variable {
        *self.aliases.get(&variable).unwrap_or(&variable)
    }

    /// The scalar of a column at an `offset`, in the last stage.
    pub(super) fn read(
        &mut self,
        variable: Variable,
        offset: Offset,
        border: Option<Border>,
    ) -> Value {
        let (variable, border) = (self.resolved(variable), border.filter(|_| offset != [0; 3]));
        let part = self.parts.last_mut().expect("a link is in a stage");
        let is_same =
            |tap: &&Tapped| (tap.variable, tap.offset, tap.border) == (variable, offset, border);
        let made = part.made.iter().find(|made| made.0 == variable).map(|made| made.1);
        made.or(part.taps.iter().find(is_same).map(|tap| tap.value)).unwrap_or_else(|| {
            let value = self.builder.parameter(variable.1.scalar);
            part.taps.push(Tapped { variable, offset, border, value });
            value
        })
    }

    /// The results of one of a link's functions, in which each of the `taps` stands for the loads that it names.
    fn call(
        &mut self,
        link: &Link,
        function: &Function,
        arguments: &[Value],
        taps: &HashMap<Op, Value>,
    ) -> Vec<Value> {
        let Self { builder, loaded, step, signature, .. } = self;
        builder.call_reading(function, arguments, &mut |builder, mut op, scalar| {
            let tap = taps.get(&op).copied();
            let (Op::Load { buffer, .. } | Op::Len(buffer)) = &mut op else { return None };
            *buffer = link.reads[buffer.0 as usize].0;
            if tap.is_some() {
                return tap;
            }
            loaded.insert(*buffer);
            let is_step = signature.step == Some(*buffer) && matches!(op, Op::Load { .. });
            let value = builder.push(op, scalar.into());
            Some(if is_step { builder.binary(Binary::Add, value, *step) } else { value })
        })
    }

    fn stencil(
        &mut self,
        link: &Link,
        lowered: &Lowered,
        counts: bool,
        scalars: &mut impl Iterator<Item = Value>,
    ) -> Vec<Value> {
        let mut own: Vec<_> = scalars.take(lowered.prepare.parameters.len()).collect();
        if let Some(step) = own.last_mut().filter(|_| counts) {
            *step = self.builder.binary(Binary::Add, *step, self.step);
        }
        let uniforms = self.call(link, &lowered.prepare, &own, &HashMap::new());
        for (name, (buffer, _)) in lowered.buffer_names.iter().zip(&link.reads) {
            self.buffer_names
                .get_mut(buffer.0 as usize)
                .into_iter()
                .for_each(|own| own.clone_from(name));
        }
        let leaves_fixed = self.signature.leaves_fixed;
        let mut read = |Tap { field, offset }: Tap| {
            let field = &lowered.fields[field];
            let variable = (link.reads[field.buffer.0 as usize].0, field.column);
            self.names.entry(variable).or_insert_with(|| field.name.clone());
            let outside = field.outside.map(|sides| sides.map(|uniform| Some(uniforms[uniform?])));
            self.read(variable, offset, Some((field.walls, outside)))
        };
        let taps: Vec<_> = lowered.taps.iter().copied().map(&mut read).collect();
        let has_fixed = lowered.is_stepping
            && lowered.walls.as_flattened().contains(&Wall::Fixed)
            && !leaves_fixed;
        let kept = (0..lowered.outputs.len()).filter(|_| has_fixed);
        let old: Vec<_> = kept.map(|field| read(Tap { field, offset: [0; 3] })).collect();
        let arguments = [&uniforms[..], &self.at, &taps].concat();
        let mut results = self.call(link, &lowered.update, &arguments, &HashMap::new());

        let (ends, builder) = (scalars.take(6).collect::<Vec<_>>(), &mut self.builder);
        let mut is_free = builder.bool(true);
        for axis in (0..3).filter(|&axis| has_fixed && lowered.walls[axis].contains(&Wall::Fixed)) {
            is_free = and_between(builder, is_free, self.at[axis], &ends[2 * axis..]);
        }
        self.walls.extend(has_fixed.then_some(is_free));
        results
            .iter_mut()
            .zip(old)
            .for_each(|(new, old)| *new = builder.select(is_free, *new, old));
        if !lowered.traps.is_empty()
            && let (Some(site), Some(part)) = (results.pop(), self.parts.last_mut())
        {
            let fails = builder.is_not_zero(site);
            let fails = builder.binary(Binary::And, is_free, fails);
            part.trap = Some(builder.any(part.trap.into_iter().chain([fails])));
        }
        results
    }

    fn items(
        &mut self,
        link: &Link,
        producer: &Producer,
        scalars: &mut impl Iterator<Item = Value>,
    ) -> Vec<Value> {
        let function = &producer.function;
        let own: Vec<_> = scalars.take(function.parameters.len() - 1).collect();
        let mut index = self.at[0];
        for (at, extent) in self.at[1..].iter().zip(scalars.take(2)) {
            index = self.builder.binary(Binary::Mul, index, extent);
            index = self.builder.binary(Binary::Add, index, *at);
        }
        let mut taps = HashMap::new();
        for value in function.computed() {
            if let Op::Load { buffer, column, item } = *function.op(value)
                && let (chained, true) = link.reads[buffer.0 as usize]
                && let Some(start) =
                    function.constant(column).filter(|_| item == function.parameters[0])
            {
                let own = Column { scalar: function.scalar(value), offset: start.bits() as usize };
                let load = Op::Load { buffer, column: self.builder.constant(start), item: index };
                taps.insert(load, self.read((chained, own), [0; 3], None));
            }
        }
        self.call(link, function, &[&[index], &own[..]].concat(), &taps)
    }
}
