//! Cuts the stages of a chain out of its one function.

use std::collections::HashSet;

use super::merge::{Border, Merger, Part, Tapped};
use super::traffic::Analysis;
use super::{Chain, Code, Link, Lookup, Signature, Stage, Stored, Traffic, Variable};
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Function, Op, Scalar, Value};
use crate::stencil::change::change;
use crate::stencil::lower::{place, uniforms_of};
use crate::stencil::lowered::{Field, Lowered, Tap};
use crate::stencil::wall::{Wall, Walls};

/// What a value may vary with.
const Z: Axes = 1;
const PLANE: Axes = 2;
const TAPS: Axes = 4;

/// A stage with more loads than this makes each where it needs it, to spare the registers.
const MOST_LOOKUPS: usize = 16;

impl Merger<'_> {
    pub(super) fn cut(mut self) -> Chain {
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
        let (mut looked_up, mut stages) = (conditions, Vec::new());
        let axes = (0..function.parameters.len()).map(|k| match k {
            0 => Z,
            1 | 2 => PLANE,
            _ => {
                if k > 3 + self.scalars.len() {
                    TAPS
                } else {
                    0
                }
            }
        });
        let dependence = Dependence::of_values(&function, &Vec::from_iter(axes));
        let axes_of = |value: &Value| dependence[value.index()].axes();
        let loads =
            function.computed().filter(|&value| matches!(function.op(value), Op::Load { .. }));
        let loads: Vec<_> = loads
            .filter(|load| (Z..TAPS).contains(&axes_of(load)) && !self.signature.has_loops())
            .collect();
        for (part, results) in
            self.parts.iter().zip(outputs).filter(|(_, results)| !results.is_empty())
        {
            let makes: Vec<_> = part.made.iter().map(|made| made.0).collect();
            let with_all = cutter.lowered(part, (&makes, &results), &loads, false).update;
            let (uses, last) = (
                with_all.use_counts(),
                &with_all.parameters[with_all.parameters.len() - loads.len()..],
            );
            let used = loads.iter().zip(last).filter(|(_, parameter)| uses[parameter.index()] > 0);
            let own = Some(Vec::from_iter(used.map(|(&load, _)| load)))
                .filter(|own| own.len() <= MOST_LOOKUPS)
                .unwrap_or_default();
            let lookups = own
                .iter()
                .map(|&load| place(&mut looked_up, load, |&known| known == load))
                .collect();
            let lowered = cutter.lowered(part, (&makes, &results), &own, false);
            stages.push(Stage { name: part.names.join("_"), lowered, makes, lookups });
        }
        let plain =
            results.first().and_then(|(_, array)| array.replaces).filter(|_| is_one).and_then(
                |grid| {
                    let own: Vec<_> = columns.iter().map(|stored| (grid, stored.column)).collect();
                    let results = Vec::from_iter(stepped.into_iter().chain(sites[0]));
                    let lowered = cutter.lowered(&self.parts[0], (&own, &results), &[], true);
                    // A schedule steps one field for each column, so the grid can have only one kind of border.
                    let is_read_once =
                        lowered.fields[own.len()..].iter().all(|field| field.buffer != grid);
                    (is_read_once && !self.loaded.contains(&grid)).then_some(lowered)
                },
            );
        let leading = [&cutter.uniforms[..], &self.at].concat();
        Chain {
            stages,
            arrays: results.iter().map(|(_, array)| array.clone()).collect(),
            lookups: looked_up
                .iter()
                .map(|value| Lookup {
                    function: passes::slice(&function, &leading, &[*value]),
                    varies_with_z: axes_of(value) & Z != 0,
                })
                .collect(),
            columns,
            plain,
            apart: links.iter().map(Link::cost).collect(),
        }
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

struct Cutter<'a> {
    merger: &'a Merger<'a>,
    function: &'a Function,
    uniforms: Vec<Value>,
}

impl Cutter<'_> {
    /// The stencil of a `part` whose `results` are the `columns`, and which is given these `lookups`.
    fn lowered(
        &self,
        part: &Part,
        (columns, results): (&[Variable], &[Value]),
        lookups: &[Value],
        is_stepping: bool,
    ) -> Lowered {
        let Self { merger, function, uniforms } = self;
        let Merger { first, signature, .. } = merger;
        // The update itself may keep the fixed cells. An ordinary schedule must then give those some cell to read.
        let is_kept = |wall| wall == Wall::Fixed && is_stepping && !signature.leaves_fixed;
        let scheduled = |walls: Walls| {
            walls.map(|sides| sides.map(|wall| if is_kept(wall) { Wall::Clamp } else { wall }))
        };
        let walls = scheduled(first.walls);
        let (_, used) = uniforms_of(function, merger.scalars.len(), results);
        let mut taps: Vec<_> = part.taps.iter().filter(|tap| used.contains(&tap.value)).collect();
        taps.sort_by_key(|tap| tap.border.is_none());

        // A cell's own scalar is the same whatever the border, so any field of its column serves.
        let mut fields: Vec<_> =
            columns.iter().filter(|_| is_stepping).map(|&variable| (variable, None)).collect();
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
                walls: scheduled(walls),
                outside,
                excess: [0; 3],
            }
        };
        let tapped = taps.iter().map(|tap| tap.value);
        let parameters: Vec<_> = uniforms
            .iter()
            .chain(&merger.at)
            .copied()
            .chain(tapped)
            .chain(lookups.iter().copied())
            .collect();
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
            outputs: columns.iter().map(|variable| variable.1).collect(),
            names: columns.iter().map(name).collect(),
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
