//! Writes a kernel's stages as CUDA, by `templates/stages/`, and puts a loop skeleton after them.

use std::hash::Hash;

use serde::Serialize;
use tera::{Context, context};

use super::compiled::Compiled;
use super::stages::{Fast, Stages};
use super::{Job, mirror, register_tile};
use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::{Body, Helper, Names, Struct, Writer, braced, literal};
use crate::exec::{Code, Source};
use crate::ir::passes::Dependence;
use crate::ir::{Function, TrapSite};
use crate::memo::id;

/// A loop skeleton's text, and what it calls beside `stages/common.cu` and `add_pair`.
#[derive(Clone, Copy)]
pub(crate) struct Template {
    pub(crate) files: &'static [&'static str],
    /// Gives the members of its `Call`.
    pub(crate) call: fn() -> String,
    pub(crate) calls: &'static [Stage],
}

/// A file of `templates/stages/` that is written only for a skeleton that asks for it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    /// `add_fast_pair` and its tests, if the kernel has them.
    Fast,
    /// The barrier by which a block agrees to take that.
    AllOfBlock,
    /// `begin_counts` and `end_counts`, if the reduction is a histogram.
    Histogram,
    TryPair,
    AddRegisterTile,
    PairCounts,
    Merge,
    /// The prelude's count of the blocks that are done.
    Arrive,
}

/// The parameters of the template's functions that hold the user's code.
const FIXED_NAMES: [&str; 18] = [
    "inputs",
    "uniform",
    "target",
    "source",
    "state",
    "site",
    "index",
    "tally",
    "held",
    "rest",
    "row",
    "column",
    "targets",
    "sources",
    "states",
    "answer",
    "mirror",
    "has_mirror",
];

/// Compiles a skeleton. Its kernels are named after the user's function and each of `entries`.
pub(crate) fn load(
    job: &Job,
    skeleton: Template,
    params: impl Serialize + Clone + Eq + Hash + Send + Sync + 'static,
    entries: &'static [&'static str],
) -> Result<&'static Code> {
    Code::load(job.device(), (id(job.compiled), params.clone()), || {
        Ok(Source { name: job.name(), entries, text: write(job.compiled, skeleton, &params)? })
    })
}

/// The stages, and then `skeleton` with `params` and the shared template parameters filled in.
pub(crate) fn write(
    compiled: &Compiled,
    skeleton: Template,
    params: &impl Serialize,
) -> Result<String> {
    let mut stages = stage_params(compiled, skeleton);
    let calls = |stage| skeleton.calls.contains(&stage);
    let has_fast = stages.contains_key("add_fast_pair");
    let counts = compiled.stages.reduction.is_histogram;
    let template = template::join![
        "stages/common.cu",
        "stages/row.cu" if compiled.stages.row.is_some(),
        "stages/histogram.cu" if counts,
        "stages/no_histogram.cu" if !counts && calls(Stage::Histogram),
        "stages/add_pair.cu",
        "stages/fast.cu" if has_fast,
        "stages/no_fast.cu" if !has_fast && calls(Stage::Fast),
        "stages/all_of_block.cu" if has_fast && calls(Stage::AllOfBlock),
        "stages/try_pair.cu" if calls(Stage::TryPair),
        "stages/add_register_tile.cu" if calls(Stage::AddRegisterTile),
        "stages/pair_counts.cu" if calls(Stage::PairCounts),
        "stages/merge.cu" if calls(Stage::Merge),
    ];
    let mut shared = context! {
        name => &Names::spell(compiled.signature.kernel.name()),
        call => &(skeleton.call)(),
        traps => &!compiled.stages.traps.is_empty(),
        site_bits => &TrapSite::BITS,
    };
    stages.extend(shared.clone());
    shared.extend(template::fields(params)?);
    let stages = template::render(&template, &stages)?;
    let skeleton = template::render(&skeleton.files.join("\n"), &shared)?;
    Ok(format!("{stages}\n{skeleton}"))
}

/// A stage that `skeleton` does not call is left out.
fn stage_params(compiled: &Compiled, skeleton: Template) -> Context {
    let Stages { uniform, target, source, row, pair, reduction, .. } = &compiled.stages;
    let Stages { register_tile, speculative, cutoff_predicate, fast, buffer_names, .. } =
        &compiled.stages;
    let (mut writer, inputs, arguments) =
        Writer::for_inputs(buffer_names, uniform, &uniform.parameters, &FIXED_NAMES);
    let [uniforms, targets, sources] =
        [uniform, target, source].map(|stage| Struct::of(stage, &stage.results));
    let state = Struct::of(&reduction.flush, &reduction.flush.parameters);

    let rows = row.as_ref().map_or_else(Struct::default, |row| Struct::of(row, &row.results));

    let calls = |stage| skeleton.calls.contains(&stage);
    let [target_index, source_index]: [&[&str]; 2] = match row {
        Some(_) => [&["held", "rest"], &["row", "column"]],
        None => [&["index"]; 2],
    };
    let (own_uniform, own_state) = (uniforms.members_of("uniform"), state.members_of("state"));
    let (own_target, own_source) = (targets.members_of("target"), sources.members_of("source"));
    let indexed = |members: &[String], indices: &[&str]| {
        let indices: Vec<_> = indices.iter().map(|&index| index.to_owned()).collect();
        [&own_uniform, members, &indices].concat()
    };
    let sides = [&own_uniform[..], &own_target, &own_source].concat();
    let is_mirrored = compiled.signature.is_mirrored;
    let mirror = if is_mirrored { state.members_of("mirror") } else { Vec::new() };
    let of_pair = [&sides[..], &rows.members_of("row"), &own_state, &mirror].concat();
    let assigning = |states: &[String]| match states.split_at(own_state.len()) {
        (state, []) => format!("state = {};", braced(state)),
        (state, mirror) => format!("state = {};\nmirror = {};", braced(state), braced(mirror)),
    };
    let adding = |writer: &mut Writer, pair| {
        let body = writer.body(pair, &of_pair);
        updating(body, &compiled.stages, |results| match results {
            [bin] if reduction.is_histogram => format!("tally(inputs.output, {bin});"),
            [own, mirror] if reduction.is_histogram => mirror::tallying([own, mirror]),
            states => assigning(states),
        })
    };
    // The last result is returned, and any others are the state.
    let testing = |writer: &mut Writer, stage, parameters: &[String]| {
        let Body { statements, mut results } = writer.body(stage, parameters);
        let answer = results.pop().unwrap_or_default();
        match results.is_empty() || results == own_state {
            true => format!("{statements}return {answer};"),
            false => format!(
                "{statements}const bool answer = {answer};\n{}\nreturn answer;",
                assigning(&results)
            ),
        }
    };
    // The tests of two terms make a long chain.
    writer.is_branchless = is_mirrored;
    let add_pair = adding(&mut writer, pair);
    writer.is_branchless = false;
    let [try_pair, pair_counts] =
        [(speculative, Stage::TryPair), (cutoff_predicate, Stage::PairCounts)].map(
            |(stage, call)| {
                let stage = stage.as_ref().filter(|_| calls(call));
                stage.map_or_else(String::new, |stage| testing(&mut writer, stage, &of_pair))
            },
        );
    let fast = fast.as_ref().zip(reduction.flush_finite.as_ref()).filter(|_| calls(Stage::Fast));
    let mut params = Context::new();
    if let Some((Fast { pair, target_fits, source_fits, is_ready }, flush)) = fast {
        let mut fitting = |stage, parameters: Vec<String>| {
            writer.is_branchless = true;
            let body = testing(&mut writer, stage, &parameters);
            writer.is_branchless = false;
            body
        };
        let target_fits = fitting(target_fits, indexed(&own_target, target_index));
        let source_fits = fitting(source_fits, indexed(&own_source, source_index));
        params = context! {
            target_fits, source_fits,
            add_fast_pair => &adding(&mut writer, pair),
            is_ready => &testing(&mut writer, is_ready, &own_state),
            is_always_ready => &is_ready.body.is_empty(),
            flush_finite => &testing(&mut writer, flush, &own_state),
        };
        writer.require(Helper::Opaque);
    }
    let add_register_tile =
        register_tile.as_ref().filter(|_| calls(Stage::AddRegisterTile)).map(|register_tile| {
            let arrays = [
                (&targets, "targets", register_tile::TARGETS),
                (&sources, "sources", register_tile::SOURCES),
                (&state, "states", register_tile::TARGETS),
            ];
            let each = arrays.into_iter().flat_map(|(members, name, len)| {
                (0..len).flat_map(move |k| members.members_of(&format!("{name}[{k}]")))
            });
            let parameters: Vec<_> = own_uniform.iter().cloned().chain(each).collect();
            updating(writer.body(register_tile, &parameters), &compiled.stages, |states| {
                let each = states.chunks(reduction.identity.len().max(1)).enumerate();
                let lines = each.map(|(k, state)| format!("states[{k}] = {};", braced(state)));
                lines.collect::<Vec<_>>().join("\n")
            })
        });
    let identity = reduction.identity.iter().map(|&start| literal(start)).collect();
    let finish = writer.body(&reduction.finish, &own_state);
    if calls(Stage::Merge) {
        writer.require(Helper::ShuffleDown);
    }
    if calls(Stage::Arrive) {
        writer.require(Helper::Arrive);
    }
    let both_states = ["a", "b"].map(|name| state.members_of(name)).concat();
    params.extend(context! {
        try_pair, pair_counts, inputs, add_pair,
        target_index => &format!("u64 {}", target_index.join(", u64 ")),
        source_index => &format!("u64 {}", source_index.join(", u64 ")),
        row_parameter => &if row.is_some() { "const Row& row, " } else { "" },
        mirror_parameters => &if is_mirrored { ", State& mirror, bool has_mirror" } else { "" },
        share => &if row.is_some() { sharing(target, &targets) } else { Vec::new() },
        row => &rows.declarations(""),
        load_row => &row.as_ref().map(|row| writer.body(row, &sides).returning()).unwrap_or_default(),
        add_register_tile => &add_register_tile.unwrap_or_default(),
        uniform => &uniforms.declarations(""),
        target => &targets.declarations(""),
        source => &sources.declarations(""),
        state => &state.declarations(""),
        source_alignment => &compiled.workload.source_alignment,
        state_bytes => &compiled.workload.state_bytes,
        load_uniform => &writer.body(uniform, &arguments).returning(),
        load_target => &writer.body(target, &indexed(&[], target_index)).returning(),
        load_source => &writer.body(source, &indexed(&[], source_index)).returning(),
        identity => &Body { statements: String::new(), results: identity }.returning(),
        flush => &writer.body(&reduction.flush, &own_state).returning(),
        merge => &writer.body(&reduction.merge, &both_states).returning(),
        finish => &writer.storing(finish, &reduction.output, "index"),
        prelude => &writer.prelude(),
    });
    params
}

/// An assignment for each member of a grid loop's target that does not depend on `held`.
fn sharing(target: &Function, members: &Struct) -> Vec<String> {
    let mut axes = vec![0; target.parameters.len()];
    axes[target.parameters.len() - 2] = 1;
    let dependence = Dependence::of_values(target, &axes);
    let [own, first] = ["target", "first"].map(|name| members.members_of(name));
    let each = own.iter().zip(first).zip(&target.results);
    let shared = each.filter(|(_, value)| dependence[value.index()].axes() == 0);
    shared.map(|((own, first), _)| format!("{own} = {first};")).collect()
}

/// The statements of `body`, then `update` of its results, and a return of the trap's number, or of 0.
fn updating(
    Body { mut statements, mut results }: Body,
    stages: &Stages,
    update: impl FnOnce(&[String]) -> String,
) -> String {
    let site = if stages.traps.is_empty() { None } else { results.pop() };
    if let Some(site) = &site {
        statements += &format!("const u32 site = {site};\n");
    }
    statements += &update(&results);
    statements + if site.is_some() { "\nreturn site;" } else { "\nreturn 0;" }
}
