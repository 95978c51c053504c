//! Fills in `templates/chained/`.

use serde::Serialize;
use tera::context;

use super::Arguments;
use super::pipeline::{Level, Pipeline, Version};
use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::{Helper, Names, type_name};
use crate::stencil::gpu::source::{Source, Watching, plus};
use crate::stencil::gpu::stream::Shape;
use crate::stencil::gpu::stream::mover::{Mover, level_params};
use crate::stencil::gpu::stream::source::tile_params;

#[derive(Serialize)]
struct VersionParams<'a> {
    name: &'a str,
    r#type: String,
    planes: i32,
}

fn describe(version: &Version) -> VersionParams<'_> {
    let planes = version.leaves - version.arrives + 1;
    VersionParams { name: &version.name, r#type: type_name(version.scalar), planes }
}

fn condition(number: Option<usize>) -> String {
    number.map_or("everywhere".to_owned(), |number| format!("condition_{number}"))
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
        let mut params = level_params(&source, &movers);
        params.extend(context! {
            stage => &space,
            update_of_cell => &source.update_of_cell()?,
            fields => &Vec::from_iter(movers.iter().map(|mover| mover.params(None, None))),
            made => &source.item,
            made_parameters => &String::from_iter(made.map(|(column, name)| format!(",\n    Plane<{}>& made_{name}", type_name(column.scalar)))),
        });
        stages += &(template::render(template::text!("chained/stage.cu"), &params)? + "\n");
        named.push(Named { space, fields: source.fields.clone() });
    }
    let conditions = chain.conditions.iter().enumerate();
    let conditions: Vec<_> = conditions
        .map(|(number, holds)| source.condition(&condition(Some(number)), holds))
        .collect();
    [Helper::DynamicShared, Helper::CopyAsync]
        .into_iter()
        .for_each(|helper| source.require(helper));

    let fetches = pipeline.loads().enumerate().map(|(number, (version, load))| {
        let margins = version.margins.map(|[low, high]| format!("{{{low}, {high}}}")).join(", ");
        let (holds, name, z) = (condition(load.condition), &version.name, plus("front", -version.arrives));
        format!("fetch<{holds}>(to.{name}, chained.columns[{number}], inputs, walk, y, x, {z}, {{{margins}}});")
    });
    let is_held = |version: &&Version| version.leaves > version.arrives;
    let shifts = pipeline
        .versions
        .iter()
        .filter(is_held)
        .map(|version| format!("shift(versions.{});", version.name));
    let mut params = tile_params(shape, first, pipeline.reach()[0][1] as i32);
    params.extend(context! {
        conditions,
        chained => &Arguments::members(),
        columns => &(pipeline.loads().count() + pipeline.stores.len()),
        halo_bytes => &pipeline.halo_bytes(&shape.tiling),
        versions => &Vec::from_iter(pipeline.versions.iter().map(describe)),
        loaded => &Vec::from_iter(pipeline.loads().map(|(version, _)| describe(version))),
        fetches => &Vec::from_iter(fetches),
        levels => &Levels { pipeline, named: &named, is_taken: vec![false; pipeline.versions.len()], lines: Vec::new() }.all(),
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
struct Levels<'a> {
    pipeline: &'a Pipeline,
    named: &'a [Named],
    /// For each version, whether its newest plane is in registers.
    is_taken: Vec<bool>,
    lines: Vec<String>,
}

impl Levels<'_> {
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
        let made = String::from_iter(
            level.outputs.iter().map(|&output| format!(", versions.{}[0]", versions[output].name)),
        );
        let (step, z) = (level.step, plus("front", -level.time));
        self.lines.push(format!(
            "    {space}::take_step(sweep, walk, walk.uniforms[{step}], {z}, turn, level{made});"
        ));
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
                own => format!(
                    "{when}store_where<{}>({arguments}, sweep.inputs, walk, {z});",
                    condition(own)
                ),
            });
        }
    }
}
