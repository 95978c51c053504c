//! Writes a kernel's stages as CUDA, by `templates/stages/`, and puts a loop skeleton after them.

use std::hash::Hash;

use serde::Serialize;

use super::compiled::Compiled;
use super::stages::{Fast, Stages};
use super::{Job, patch};
use crate::Result;
use crate::cuda::template::{self, Both};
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
    AddPatch,
    PairCounts,
    Merge,
}

/// The parameters of the template's functions that hold the user's code.
const FIXED_NAMES: [&str; 16] = [
    "inputs", "uniform", "target", "source", "state", "site", "index", "tally", "held", "rest",
    "row", "column", "targets", "sources", "states", "answer",
];

/// The placeholders of `stages/common.cu`, which documents them.
#[derive(Serialize)]
struct Holes {
    prelude: String,
    inputs: Vec<String>,
    uniform: Vec<String>,
    target: Vec<String>,
    source: Vec<String>,
    state: Vec<String>,
    source_alignment: usize,
    state_bytes: usize,
    target_index: String,
    source_index: String,
    row_parameter: &'static str,
    share: Vec<String>,
    row: Vec<String>,
    load_row: String,
    add_patch: String,
    try_pair: String,
    fast: Option<FastHoles>,
    pair_counts: String,
    load_uniform: String,
    load_target: String,
    load_source: String,
    add_pair: String,
    identity: String,
    settle: String,
    merge: String,
    finish: String,
}

/// The bodies of the functions of a [`Fast`] way.
#[derive(Serialize)]
struct FastHoles {
    add_pair: String,
    target_fits: String,
    source_fits: String,
    is_ready: String,
    is_always_ready: bool,
    settle: String,
}

/// The placeholders that a skeleton has too.
#[derive(Serialize)]
struct Shared {
    name: String,
    call: String,
    traps: bool,
    site_bits: u32,
}

/// Compiles a skeleton. Its kernels are named after the user's function and each of `entries`.
pub(crate) fn load(
    job: &Job,
    skeleton: Template,
    holes: impl Serialize + Clone + Eq + Hash + Send + Sync + 'static,
    entries: &'static [&'static str],
) -> Result<&'static Code> {
    Code::load(job.device(), (id(job.compiled), holes.clone()), || {
        Ok(Source { name: job.name(), entries, text: write(job.compiled, skeleton, &holes)? })
    })
}

/// The stages, and then `skeleton` with `holes` and the shared placeholders filled in.
pub(crate) fn write(
    compiled: &Compiled,
    skeleton: Template,
    holes: &impl Serialize,
) -> Result<String> {
    let stages = stage_holes(compiled, skeleton);
    let calls = |stage| skeleton.calls.contains(&stage);
    let (has_fast, counts) = (stages.fast.is_some(), compiled.stages.reduction.is_histogram);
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
        "stages/add_patch.cu" if calls(Stage::AddPatch),
        "stages/pair_counts.cu" if calls(Stage::PairCounts),
        "stages/merge.cu" if calls(Stage::Merge),
    ];
    let name = Names::spell(compiled.signature.kernel.name());
    let traps = !compiled.stages.traps.is_empty();
    let shared = &Shared { name, call: (skeleton.call)(), traps, site_bits: TrapSite::BITS };
    let stages = template::render(&template, &Both { shared, own: stages })?;
    let skeleton = template::render(&skeleton.files.join("\n"), &Both { shared, own: holes })?;
    Ok(format!("{stages}\n{skeleton}"))
}

/// A stage that `skeleton` does not call is left out.
fn stage_holes(compiled: &Compiled, skeleton: Template) -> Holes {
    let Stages { uniform, target, source, row, pair, reduction, .. } = &compiled.stages;
    let Stages { patch, usual, sieve, fast, buffer_names, .. } = &compiled.stages;
    let (mut writer, inputs, arguments) =
        Writer::for_inputs(buffer_names, uniform, &uniform.parameters, &FIXED_NAMES);
    let [uniforms, targets, sources] =
        [uniform, target, source].map(|stage| Struct::of(stage, &stage.results));
    let state = Struct::of(&reduction.settle, &reduction.settle.parameters);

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
    let of_pair = [&sides[..], &rows.members_of("row"), &own_state].concat();
    let adding = |writer: &mut Writer, pair| {
        let body = writer.body(pair, &of_pair);
        updating(body, &compiled.stages, |results| match results {
            [bin] if reduction.is_histogram => format!("tally(inputs.output, {bin});"),
            state => format!("state = {};", braced(state)),
        })
    };
    // The last result is returned, and any others are the state.
    let testing = |writer: &mut Writer, stage, parameters: &[String]| {
        let Body { statements, mut results } = writer.body(stage, parameters);
        let answer = results.pop().unwrap_or_default();
        match results.is_empty() || results == own_state {
            true => format!("{statements}return {answer};"),
            false => format!(
                "{statements}const bool answer = {answer};\nstate = {};\nreturn answer;",
                braced(&results)
            ),
        }
    };
    let fitting = |writer: &mut Writer, stage, parameters: &[String]| {
        writer.is_branchless = true;
        let body = testing(writer, stage, parameters);
        writer.is_branchless = false;
        body
    };
    let add_pair = adding(&mut writer, pair);
    let [try_pair, pair_counts] =
        [(usual, Stage::TryPair), (sieve, Stage::PairCounts)].map(|(stage, call)| {
            let stage = stage.as_ref().filter(|_| calls(call));
            stage.map_or_else(String::new, |stage| testing(&mut writer, stage, &of_pair))
        });
    let fast = fast.as_ref().zip(reduction.settle_finite.as_ref()).filter(|_| calls(Stage::Fast));
    let fast = fast.map(|(Fast { pair, target_fits, source_fits, is_ready }, settle)| FastHoles {
        add_pair: adding(&mut writer, pair),
        target_fits: fitting(&mut writer, target_fits, &indexed(&own_target, target_index)),
        source_fits: fitting(&mut writer, source_fits, &indexed(&own_source, source_index)),
        is_ready: testing(&mut writer, is_ready, &own_state),
        is_always_ready: is_ready.body.is_empty(),
        settle: testing(&mut writer, settle, &own_state),
    });
    if fast.is_some() {
        writer.require(Helper::Afresh);
    }
    let add_patch = patch.as_ref().filter(|_| calls(Stage::AddPatch)).map(|patch| {
        let arrays = [
            (&targets, "targets", patch::TARGETS),
            (&sources, "sources", patch::SOURCES),
            (&state, "states", patch::TARGETS),
        ];
        let each = arrays.into_iter().flat_map(|(members, name, len)| {
            (0..len).flat_map(move |k| members.members_of(&format!("{name}[{k}]")))
        });
        let parameters: Vec<_> = own_uniform.iter().cloned().chain(each).collect();
        updating(writer.body(patch, &parameters), &compiled.stages, |states| {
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
    let both_states = ["a", "b"].map(|name| state.members_of(name)).concat();
    Holes {
        target_index: format!("u64 {}", target_index.join(", u64 ")),
        source_index: format!("u64 {}", source_index.join(", u64 ")),
        row_parameter: if row.is_some() { "const Row& row, " } else { "" },
        share: if row.is_some() { sharing(target, &targets) } else { Vec::new() },
        row: rows.declarations(""),
        load_row: row.as_ref().map(|row| writer.body(row, &sides).returning()).unwrap_or_default(),
        add_patch: add_patch.unwrap_or_default(),
        try_pair,
        fast,
        pair_counts,
        inputs,
        uniform: uniforms.declarations(""),
        target: targets.declarations(""),
        source: sources.declarations(""),
        state: state.declarations(""),
        source_alignment: compiled.workload.source_alignment,
        state_bytes: compiled.workload.state_bytes,
        load_uniform: writer.body(uniform, &arguments).returning(),
        load_target: writer.body(target, &indexed(&[], target_index)).returning(),
        load_source: writer.body(source, &indexed(&[], source_index)).returning(),
        add_pair,
        identity: Body { statements: String::new(), results: identity }.returning(),
        settle: writer.body(&reduction.settle, &own_state).returning(),
        merge: writer.body(&reduction.merge, &both_states).returning(),
        finish: writer.storing(finish, &reduction.output, "index"),
        prelude: writer.prelude(),
    }
}

/// An assignment for each member of a nest's target that does not depend on `held`.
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
