//! Inlines the links of a chain into one function, and cuts its stages out of that.
//!
//! Each link has had all its passes, and nothing here changes a rounding. So a chain gives its links' bits.

use std::collections::{HashMap, HashSet};

use super::traffic::Analysis;
use super::{Chain, Code, Link, Signature, Stage, Stored, Traffic, Variable};
use crate::element::Column;
use crate::ir::passes;
use crate::ir::{Binary, Buffer, Builder, Function, Op, Scalar, Value};
use crate::stencil::change::change;
use crate::stencil::lower::{and_between, place, uniforms_of};
use crate::stencil::lowered::{Field, Lowered, Offset, Tap};
use crate::stencil::wall::{Wall, Walls};
use crate::view::{Producer, Reason};

/// How a column is read beside the cell: its walls, and the value of each that has one.
type Border = (Walls, [[Option<Value>; 2]; 3]);

/// A parameter that stands for a scalar of a column.
pub(super) struct Tapped {
    pub(super) variable: Variable,
    pub(super) offset: Offset,
    border: Option<Border>,
    pub(super) value: Value,
}

/// A stage, in the one function.
#[derive(Default)]
pub(super) struct Part {
    names: Vec<&'static str>,
    pub(super) taps: Vec<Tapped>,
    pub(super) made: Vec<(Variable, Value)>,
    pub(super) trap: Option<Value>,
}

/// A function under construction of `(z, y, x, step, scalars, taps)`.
pub(super) struct Merger<'a> {
    pub(super) signature: &'a Signature,
    /// The first stencil, whose grid all share.
    first: &'static Lowered,
    pub(super) builder: Builder,
    pub(super) at: [Value; 3],
    step: Value,
    pub(super) scalars: Vec<Value>,
    pub(super) parts: Vec<Part>,
    /// The columns that are only copies of others.
    aliases: HashMap<Variable, Variable>,
    names: HashMap<Variable, String>,
    buffer_names: Vec<String>,
    /// The buffers that are read other than by taps.
    loaded: HashSet<Buffer>,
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
    merger.finish()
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

    fn resolved(&self, variable: Variable) -> Variable {
        *self.aliases.get(&variable).unwrap_or(&variable)
    }

    /// The scalar of a column at an `offset`, in the last stage.
    fn read(&mut self, variable: Variable, offset: Offset, border: Option<Border>) -> Value {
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
            self.read(variable, offset, Some((walls_for(field.walls, leaves_fixed), outside)))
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

    fn finish(mut self) -> Result<Chain, Reason> {
        let Signature { results, links, .. } = self.signature;
        let mut columns = Vec::new();
        for (array, (buffer, own)) in results.iter().enumerate() {
            let stored = |column| Stored {
                array,
                column,
                from: self.resolved((*buffer, column)),
                traffic: Traffic::Dense,
            };
            columns.extend(own.layout.columns().into_iter().map(stored));
        }
        let mut wanted: HashSet<_> = columns.iter().map(|stored| stored.from).collect();
        for part in self.parts.iter_mut().rev() {
            part.made.retain(|made| wanted.contains(&made.0));
            wanted.extend(part.taps.iter().map(|tap| tap.variable));
        }
        let conditions = Analysis::run(&mut self, &mut columns);

        // A chain that is one stage may be an ordinary stencil, whose outputs are all the grid's columns.
        let is_one = self.parts.len() == 1
            && matches!(results[..], [(_, super::Array { replaces: Some(_), .. })]);
        let stepped: Vec<_> = columns
            .iter()
            .filter(|_| is_one)
            .map(|stored| self.read(stored.from, [0; 3], None))
            .collect();
        let sites: Vec<_> = self
            .parts
            .iter()
            .map(|part| Some(self.builder.cast(part.trap?, Scalar::U32)))
            .collect();
        let outputs = |(part, site): (&Part, &Option<Value>)| {
            Vec::from_iter(part.made.iter().map(|made| made.1).chain(*site))
        };
        let outputs: Vec<_> = self.parts.iter().zip(&sites).map(outputs).collect();

        let function = std::mem::take(&mut self.builder).finish(Vec::new());
        let all = [&outputs.concat()[..], &conditions, &stepped].concat();
        let (mut uniforms, _) = uniforms_of(&function, self.scalars.len(), &all);
        let borders = self.parts.iter().flat_map(|part| &part.taps).filter_map(|tap| tap.border);
        for value in borders.flat_map(|border| border.1.into_iter().flatten().flatten()) {
            place(&mut uniforms, value, |&known| known == value);
        }
        let cutter = Cutter { merger: &self, function: &function, uniforms };
        let stage = |(part, results): (&Part, Vec<Value>)| {
            let makes: Vec<_> = part.made.iter().map(|made| made.0).collect();
            Stage {
                name: part.names.join("_"),
                lowered: cutter.lowered(part, &makes, &results, false),
                makes,
            }
        };
        let plain =
            results.first().and_then(|(_, array)| array.replaces).filter(|_| is_one).and_then(
                |grid| {
                    let own: Vec<_> = columns.iter().map(|stored| (grid, stored.column)).collect();
                    let lowered = cutter.lowered(
                        &self.parts[0],
                        &own,
                        &Vec::from_iter(stepped.into_iter().chain(sites[0])),
                        true,
                    );
                    // A schedule steps one field for each column, so the grid can have only one kind of border.
                    let is_read_once =
                        lowered.fields[own.len()..].iter().all(|field| field.buffer != grid);
                    (is_read_once && !self.loaded.contains(&grid)).then_some(lowered)
                },
            );
        let leading = [&cutter.uniforms[..], &self.at].concat();
        Ok(Chain {
            stages: self
                .parts
                .iter()
                .zip(outputs)
                .filter(|(_, own)| !own.is_empty())
                .map(stage)
                .collect(),
            arrays: results.iter().map(|(_, array)| array.clone()).collect(),
            conditions: conditions
                .iter()
                .map(|&holds| passes::slice(&function, &leading, &[holds]))
                .collect(),
            columns,
            plain,
            apart: links.iter().map(Link::cost).collect(),
        })
    }
}

impl Link {
    /// See [`Chain::apart`].
    fn cost(&self) -> (usize, f64) {
        let written: usize = self.writes.iter().map(|(_, layout)| layout.bytes()).sum();
        match self.code {
            Code::Stencil { lowered, .. } => {
                let read: usize =
                    lowered.fields.iter().map(|field| field.column.scalar.bytes()).sum();
                (
                    read + written,
                    lowered.update.cost().instructions() + 4.0 * lowered.taps.len() as f64,
                )
            }
            Code::Items(producer) => {
                (producer.loaded_bytes() + written, producer.function.cost().instructions())
            }
        }
    }
}

/// Where the update keeps the fixed cells, what they read past the wall does not matter.
fn walls_for(walls: Walls, leaves_fixed: bool) -> Walls {
    walls.map(|sides| {
        sides.map(|wall| if wall == Wall::Fixed && !leaves_fixed { Wall::Clamp } else { wall })
    })
}

struct Cutter<'a> {
    merger: &'a Merger<'a>,
    function: &'a Function,
    uniforms: Vec<Value>,
}

impl Cutter<'_> {
    /// The stencil that gives these `results` of a `part`. If it `is_stepping`, they replace the columns that they are `for`.
    fn lowered(
        &self,
        part: &Part,
        r#for: &[Variable],
        results: &[Value],
        is_stepping: bool,
    ) -> Lowered {
        let Self { merger, function, uniforms } = self;
        let Merger { first, signature, .. } = merger;
        let walls = walls_for(first.walls, signature.leaves_fixed);
        let (_, used) = uniforms_of(function, merger.scalars.len(), results);
        let mut taps: Vec<_> = part.taps.iter().filter(|tap| used.contains(&tap.value)).collect();
        taps.sort_by_key(|tap| tap.border.is_none());

        // A cell's own scalar is the same whatever the border, so any field of its column serves.
        let mut fields: Vec<_> =
            r#for.iter().filter(|_| is_stepping).map(|&variable| (variable, None)).collect();
        let mut tap_of = |tap: &&Tapped| {
            let fits = |(variable, border): &(Variable, Option<Border>)| {
                *variable == tap.variable
                    && border.zip(tap.border).is_none_or(|(one, other)| one == other)
            };
            let field = place(&mut fields, (tap.variable, None), fits);
            fields[field].1 = fields[field].1.or(tap.border);
            Tap { field, offset: tap.offset }
        };
        let numbered = taps.iter().map(&mut tap_of).collect();
        let name =
            |variable: &Variable| merger.names.get(variable).cloned().unwrap_or("item".to_owned());
        let field = |(variable, border): (Variable, Option<Border>)| {
            let (walls, outside) = border
                .unwrap_or((walls.map(|both| both.map(Wall::without_value)), Default::default()));
            let outside = outside.map(|sides| {
                sides.map(|value| uniforms.iter().position(|&known| Some(known) == value))
            });
            Field {
                name: name(&variable),
                argument: 0,
                buffer: variable.0,
                column: variable.1,
                walls,
                outside,
                excess: [0; 3],
            }
        };
        let tapped = taps.iter().map(|tap| tap.value);
        let parameters: Vec<_> = uniforms.iter().chain(&merger.at).copied().chain(tapped).collect();
        let sites = signature.links.iter().filter(|_| part.trap.is_some()).find_map(|link| {
            match link.code {
                Code::Stencil { lowered, .. } => lowered.traps.first(),
                Code::Items(_) => None,
            }
        });
        Lowered {
            kernel: first.kernel,
            rank: first.rank,
            walls,
            is_stepping,
            is_batch: first.is_batch,
            loads_grid: false,
            fields: fields.into_iter().map(field).collect(),
            taps: numbered,
            outputs: r#for.iter().map(|variable| variable.1).collect(),
            names: r#for.iter().map(name).collect(),
            prepare: passes::slice(
                function,
                &[&merger.scalars[..], &[merger.step]].concat(),
                uniforms,
            ),
            update: passes::slice(function, &parameters, results),
            inner: None,
            change: signature
                .results
                .first()
                .map_or_else(|| first.change.clone(), |(_, array)| change(&array.layout)),
            traps: sites.into_iter().cloned().collect(),
            buffer_names: merger.buffer_names.clone(),
        }
    }
}
