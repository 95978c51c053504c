//! Writes a kernel's stages as CUDA, by `templates/stages.cu`, and puts a loop skeleton after them.

use std::sync::Arc;

use serde::Serialize;

use super::compiled::Compiled;
use super::stages::Stages;
use crate::Result;
use crate::cuda::writer::{Body, Helper, Names, Struct, Writer, braced, literal};
use crate::cuda::{Gpu, Module, template};
use crate::ir::TrapSite;

const TEMPLATE: &str = include_str!("../../templates/stages.cu");

/// The parameters of the template's functions that hold the user's code.
const FIXED_NAMES: [&str; 8] =
    ["inputs", "uniform", "target", "source", "state", "site", "index", "tally"];

/// The placeholders of `stages.cu`, which documents them.
#[derive(Serialize)]
struct Holes {
    #[serde(flatten)]
    shared: Shared,
    prelude: String,
    inputs: Vec<String>,
    uniform: Vec<String>,
    target: Vec<String>,
    source: Vec<String>,
    state: Vec<String>,
    source_alignment: usize,
    state_bytes: usize,
    load_uniform: String,
    load_target: String,
    load_source: String,
    add_pair: String,
    identity: String,
    settle: String,
    merge: String,
    finish: String,
}

/// The placeholders that a skeleton has too.
#[derive(Clone, Serialize)]
struct Shared {
    name: String,
    traps: bool,
    counts: bool,
    site_bits: u32,
}

#[derive(Serialize)]
struct SkeletonHoles<'a, H> {
    #[serde(flatten)]
    shared: Shared,
    #[serde(flatten)]
    own: &'a H,
}

/// Compiles a skeleton. Its kernels are named after the user's function and each of `entries`.
pub(super) fn load(
    gpu: &Gpu,
    compiled: &Compiled,
    skeleton: &str,
    holes: &impl Serialize,
    entries: &[&str],
) -> Result<Arc<Module>> {
    let name = compiled.signature.kernel.name();
    let entries: Vec<_> =
        entries.iter().map(|entry| format!("{}_{entry}", Names::spell(name))).collect();
    gpu.load(
        name,
        &write(compiled, skeleton, holes)?,
        &entries.iter().map(String::as_str).collect::<Vec<_>>(),
    )
}

/// The stages, and then `skeleton` with `holes` and the shared placeholders filled in.
pub(super) fn write(compiled: &Compiled, skeleton: &str, holes: &impl Serialize) -> Result<String> {
    let stages = stage_holes(compiled);
    let skeleton =
        template::render(skeleton, &SkeletonHoles { shared: stages.shared.clone(), own: holes })?;
    Ok(format!("{}\n{skeleton}", template::render(TEMPLATE, &stages)?))
}

fn stage_holes(compiled: &Compiled) -> Holes {
    let Stages { uniform, target, source, pair, reduction, traps, buffer_names } = &compiled.stages;
    let (mut writer, inputs, arguments) = Writer::for_inputs(buffer_names, uniform, &FIXED_NAMES);
    let [uniforms, targets, sources] =
        [uniform, target, source].map(|stage| Struct::of(stage, &stage.results));
    let state = Struct::of(&reduction.settle, &reduction.settle.parameters);

    let indexed = [uniforms.members_of("uniform"), vec!["index".to_owned()]].concat();
    let all =
        [(&uniforms, "uniform"), (&targets, "target"), (&sources, "source"), (&state, "state")];
    let add_pair = writer.body(pair, &all.map(|(members, name)| members.members_of(name)).concat());
    let identity = reduction.identity.iter().map(|&start| literal(start)).collect();
    let finish = writer.body(&reduction.finish, &state.members_of("state"));
    writer.require(Helper::ShuffleDown);
    Holes {
        shared: Shared {
            name: Names::spell(compiled.signature.kernel.name()),
            traps: !traps.is_empty(),
            counts: reduction.counts,
            site_bits: TrapSite::BITS,
        },
        inputs,
        uniform: uniforms.declarations(""),
        target: targets.declarations(""),
        source: sources.declarations(""),
        state: state.declarations(""),
        source_alignment: compiled.workload.source_alignment,
        state_bytes: compiled.workload.state_bytes,
        load_uniform: writer.body(uniform, &arguments).returning(),
        load_target: writer.body(target, &indexed).returning(),
        load_source: writer.body(source, &indexed).returning(),
        add_pair: updating(add_pair, &compiled.stages),
        identity: Body { statements: String::new(), results: identity }.returning(),
        settle: writer.body(&reduction.settle, &state.members_of("state")).returning(),
        merge: writer
            .body(&reduction.merge, &[state.members_of("a"), state.members_of("b")].concat())
            .returning(),
        finish: writer.storing(finish, &reduction.output, "index"),
        prelude: writer.prelude(),
    }
}

/// The pair stage, ending in what `add_pair` does with its results.
fn updating(Body { mut statements, mut results }: Body, stages: &Stages) -> String {
    let site = if stages.traps.is_empty() { None } else { results.pop() };
    if let Some(site) = &site {
        statements += &format!("const u32 site = {site};\n");
    }
    statements += &match &results[..] {
        [bin] if stages.reduction.counts => format!("tally(inputs.output, {bin});"),
        state => format!("state = {};", braced(state)),
    };
    statements + if site.is_some() { "\nreturn site;" } else { "" }
}
