//! Fills in `templates/chained/`.

use serde::Serialize;
use tera::context;

use super::Arguments;
use super::pipeline::{Level, Margins, Pipeline, Version};
use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::{Helper, Names, type_name};
use crate::stencil::chain::{Chain, Lookup};
use crate::stencil::gpu::source::{Source, Watching, plus};
use crate::stencil::gpu::stream::Shape;
use crate::stencil::gpu::stream::mover::{Mover, level_params};
use crate::stencil::gpu::stream::source::tile_params;

#[derive(Serialize)]
struct VersionParams {
    name: String,
    r#type: String,
    planes: i32,
}

fn describe(version: &Version) -> VersionParams {
    let planes = version.leaves - version.arrives + 1;
    VersionParams { name: version.name.clone(), r#type: type_name(version.scalar), planes }
}

fn braced(margins: Margins) -> String {
    format!("{{{}}}", margins.map(|[low, high]| format!("{{{low}, {high}}}")).join(", "))
}

/// Writes the lookups of one scope, and those that are made before the walk.
struct Lookups<'a> {
    chain: &'a Chain,
    steady: Vec<VersionParams>,
    steady_lines: Vec<String>,
    lines: Vec<String>,
}

impl Lookups<'_> {
    /// The plane of the lookup with this `number`, in a `step`, at this `time`.
    fn plane(&mut self, number: usize, step: u32, time: i32) -> String {
        let Lookup { function, varies_with_z } = &self.chain.lookups[number];
        let r#type = type_name(function.scalar(function.results[0]));
        let call = |to: &str, z: &str| {
            format!("look_up({to}, lookup_{number}, inputs, walk.uniforms[{step}], walk, {z});")
        };
        let name = format!("lookup_{number}_step_{step}");
        if *varies_with_z {
            let name = format!("{name}_at_{}", time.to_string().replace('-', "m"));
            let lines = [format!("Plane<{type}> {name};"), call(&name, &plus("front", -time))];
            if !self.lines.contains(&lines[0]) {
                self.lines.extend(lines);
            }
            return name;
        }
        let member = format!("steady.{name}");
        if self.steady.iter().all(|known| known.name != name) {
            self.steady_lines.push(call(&member, "0"));
            self.steady.push(VersionParams { name, r#type, planes: 1 });
        }
        member
    }
}

/// What a stage's code is called, and its names for its fields.
struct Named {
    space: String,
    fields: Vec<String>,
}

pub(super) fn source(pipeline: &Pipeline, shape: Shape) -> Result<String> {
    let (chain, register_tile) = (pipeline.chain, shape.tiling.register_tile);
    let first = &chain.stages[0].lowered;
    let (mut source, mut stages, mut named) =
        (Source::new(first, Watching::Nothing), String::new(), Vec::new());
    for (number, (stage, footprint)) in chain.stages.iter().zip(&pipeline.footprints).enumerate() {
        source.turn_to(&stage.lowered);
        let mover = |(field, offsets)| {
            let arrivals = footprint.neighbours(field, register_tile);
            Mover { source: &source, field, offsets, arrivals, register_tile, has_paths: false }
        };
        let movers: Vec<_> = footprint.fields.iter().enumerate().map(mover).collect();
        let space = format!("stage_{number}_{}", Names::spell(&stage.name));
        let made = stage.lowered.outputs.iter().zip(&source.item);
        let made = made.map(|(column, name)| {
            format!(",\n    Plane<{}>& made_{name}", type_name(column.scalar))
        });
        let looked_up = stage.lookups.iter().enumerate().map(|(own, &number)| {
            let function = &chain.lookups[number].function;
            format!(
                ",\n    const Plane<{}>& looked_up_{own}",
                type_name(function.scalar(function.results[0]))
            )
        });
        let mut params = level_params(&source, &movers);
        params.extend(context! {
                    stage => &space,
                    update_of_cell => &source.update_of_cell()?,
                    fields => &Vec::from_iter(movers.iter().map(|mover| mover.params(None, None))),
                    made => &source.item,
                    planes => &String::from_iter(looked_up.chain(made)),
        });
        stages += &(template::render(template::text!("chained/stage.cu"), &params)? + "\n");
        named.push(Named { space, fields: source.fields.clone() });
    }
    let functions = chain.lookups.iter().enumerate();
    let functions: Vec<_> = functions
        .map(|(number, lookup)| source.lookup(&format!("lookup_{number}"), &lookup.function))
        .collect();
    [Helper::DynamicShared, Helper::CopyAsync]
        .into_iter()
        .for_each(|helper| source.require(helper));

    let (steady, steady_lines, lines) = Default::default();
    let mut lookups = Lookups { chain, steady, steady_lines, lines };
    let fetches = pipeline.loads().enumerate().map(|(number, (version, load))| {
        let is_read =
            load.condition.map(|number| format!(", {}", lookups.plane(number, 0, version.arrives)));
        let (name, z, margins) =
            (&version.name, plus("front", -version.arrives), braced(version.margins));
        format!(
            "fetch(to.{name}, chained.columns[{number}], walk, y, x, {z}, {margins}{});",
            is_read.unwrap_or_default()
        )
    });
    let fetches: Vec<_> = fetches.collect();
    let fetches = [std::mem::take(&mut lookups.lines), fetches].concat();
    let is_taken = vec![false; pipeline.versions.len()];
    let levels =
        Levels { pipeline, named: &named, lookups: &mut lookups, is_taken, lines: Vec::new() }
            .all();
    let is_held = |version: &&Version| version.leaves > version.arrives;
    let shifts = pipeline
        .versions
        .iter()
        .filter(is_held)
        .map(|version| format!("shift(versions.{});", version.name));
    let mut params = tile_params(shape, first, pipeline.reach()[0][1] as i32);
    params.extend(context! {
            fetches, levels,
    splits_sectors => &!shape.tiling.tile_halos[1][0].is_multiple_of(8),
            lookups => &functions,
            steady => &lookups.steady,
            steady_lookups => &lookups.steady_lines,
            level_lookups => &lookups.lines,
            chained => &Arguments::members(),
            columns => &(pipeline.loads().count() + pipeline.stores.len()),
            halo_bytes => &pipeline.halo_bytes(&shape.tiling),
            versions => &Vec::from_iter(pipeline.versions.iter().map(describe)),
            loaded => &Vec::from_iter(pipeline.loads().map(|(version, _)| describe(version))),
            shifts => &Vec::from_iter(shifts),
            first => &pipeline.ramps()[0],
            last => &pipeline.ramps()[1],
            entry => &format!("{}_chain", Names::spell(first.kernel.name())),
        });
    let before = template::join![
        "stream/tile.cu",
        "stream/shared.cu",
        "stream/copy_row.cu",
        "stream/store_aligned.cu" if shape.is_aligned,
        "stream/store_unaligned.cu" if !shape.is_aligned,
        "chained/planes.cu",
    ];
    let [before, after] =
        [&before, template::text!("chained/sweep.cu")].map(|text| template::render(text, &params));
    Ok(format!("{}\n{}\n{stages}{}", source.start()?, before?, after?))
}

/// Writes the body of the walk's loop.
struct Levels<'a, 'l> {
    lookups: &'a mut Lookups<'l>,
    pipeline: &'a Pipeline,
    named: &'a [Named],
    /// For each version, whether its newest plane is in registers.
    is_taken: Vec<bool>,
    lines: Vec<String>,
}

impl Levels<'_, '_> {
    fn all(mut self) -> Vec<String> {
        self.pipeline.levels.iter().for_each(|level| self.level(level));
        (0..self.is_taken.len()).for_each(|version| self.arrive(version));
        self.lines
    }

    fn level(&mut self, level: &Level) {
        let (Pipeline { versions, footprints, .. }, Named { space, fields }) =
            (self.pipeline, &self.named[level.stage]);
        level.inputs.iter().for_each(|&input| self.arrive(input));
        self.lines.extend(["{".to_owned(), format!("    {space}::Level level;")]);
        for ((&input, field), offsets) in
            level.inputs.iter().zip(fields).zip(&footprints[level.stage].fields)
        {
            let (Version { name, arrives, .. }, mut planes) =
                (&versions[input], Vec::from_iter(offsets.iter().map(|offset| offset[0])));
            planes.dedup();
            let set = |z| {
                format!(
                    "    set_plane(level.{field}, {z}, versions.{name}[{}]);",
                    level.time - z - arrives
                )
            };
            self.lines.extend(planes.into_iter().map(set));
        }
        let looked_up = self.pipeline.chain.stages[level.stage].lookups.iter();
        let looked_up = looked_up.map(|&number| self.lookups.plane(number, level.step, level.time));
        let made =
            level.outputs.iter().map(|&output| format!("versions.{}[0]", versions[output].name));
        let planes = String::from_iter(looked_up.chain(made).map(|plane| format!(", {plane}")));
        let (step, z, margins) =
            (level.step, plus("front", -level.time), braced(self.pipeline.margins_of(level)));
        self.lines.extend([
            format!("    const bool is_wanted = is_needed({margins}, walk, y, x, {z});"),
            format!("    {space}::take_step(sweep, walk, walk.uniforms[{step}], {z}, is_wanted, turn, level{planes});"),
        ]);
        self.lines.push("}".to_owned());
        level.outputs.iter().for_each(|&output| self.arrive(output));
    }

    /// Takes the newest plane of a version if it is loaded, and stores it if it is a result.
    fn arrive(&mut self, number: usize) {
        if std::mem::replace(&mut self.is_taken[number], true) {
            return;
        }
        let (pipeline, Version { name, load, arrives, .. }) =
            (self.pipeline, &self.pipeline.versions[number]);
        self.lines
            .extend(load.as_ref().map(|_| format!("take(versions.{name}[0], arrival.{name});")));
        let stores = pipeline.stores.iter().zip(pipeline.loads().count()..);
        for (store, place) in stores.filter(|(store, _)| store.version == number) {
            let (arguments, z) =
                (format!("chained.columns[{place}], versions.{name}[0]"), plus("front", -arrives));
            let when = if store.is_renamed { "if (chained.is_last) " } else { "" };
            self.lines.push(match store.condition {
                None => format!("{when}store_plane({arguments}, walk, {z});"),
                Some(number) => format!(
                    "{when}store_where({arguments}, walk, {z}, {});",
                    self.lookups.plane(number, 0, *arrives)
                ),
            });
        }
    }
}
