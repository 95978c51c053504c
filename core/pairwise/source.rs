//! Fills `templates/pairwise.cu` with a kernel's stages.

use serde::Serialize;

use super::compiled::Compiled;
use super::schedule::Shape;
use super::stages::Stages;
use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::{Body, Helper, Names, Struct, Writer, literal};
use crate::element::Plane;
use crate::ir::TrapSite;

const TEMPLATE: &str = include_str!("../../templates/pairwise.cu");

/// The numbers of the template's two kernels, in [`entries`].
pub(super) const PAIRS: usize = 0;
pub(super) const MERGE: usize = 1;

/// The template's placeholders, which it documents.
#[derive(Serialize)]
struct Holes {
    name: String,
    prelude: String,
    shape: Shape,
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
    skip_self: bool,
    traps: bool,
    site_bits: u32,
}

/// The names of the kernels that are generated for the function `name`.
pub(super) fn entries(name: &str) -> [String; 2] {
    ["pairs", "merge"].map(|part| format!("{}_{part}", Names::spell(name)))
}

pub(super) fn write(compiled: &Compiled, shape: Shape, skip_self: bool) -> Result<String> {
    let Stages { uniform, target, source, pair, reduction, traps } = &compiled.stages;
    let mut input_names = Names::default();
    let buffers: Vec<_> =
        compiled.buffer_names.iter().map(|name| input_names.claim(name)).collect();
    let arguments = Struct::after(input_names, uniform, &uniform.parameters);
    let [uniforms, targets, sources] =
        [uniform, target, source].map(|stage| Struct::of(stage, &stage.results));
    let state = Struct::of(&reduction.settle, &reduction.settle.parameters);

    let mut writer =
        Writer::new(buffers.iter().map(|name| format!("inputs.{name}")).collect(), &FIXED_NAMES);
    let indexed = [uniforms.members_of("uniform"), vec!["index".to_owned()]].concat();
    let all =
        [(&uniforms, "uniform"), (&targets, "target"), (&sources, "source"), (&state, "state")];
    let mut add_pair =
        writer.body(pair, &all.map(|(members, name)| members.members_of(name)).concat());
    for site in add_pair.results.split_off(reduction.identity.len()) {
        add_pair.statements += &format!("site = {site};\n");
    }
    let identity = reduction.identity.iter().map(|&start| literal(start)).collect();
    writer.require(Helper::Store);
    writer.require(Helper::ShuffleDown);
    let holes = Holes {
        name: Names::spell(compiled.name),
        shape,
        // Each argument is launched as a word of its own.
        inputs: buffers
            .iter()
            .map(|name| format!("Buffer {name};"))
            .chain(arguments.declarations("alignas(8) "))
            .collect(),
        uniform: uniforms.declarations(""),
        target: targets.declarations(""),
        source: sources.declarations(""),
        state: state.declarations(""),
        source_alignment: compiled.workload.source_alignment,
        state_bytes: compiled.workload.state_bytes,
        load_uniform: writer.body(uniform, &arguments.members_of("inputs")).returning(),
        load_target: writer.body(target, &indexed).returning(),
        load_source: writer.body(source, &indexed).returning(),
        add_pair: add_pair.returning(),
        identity: Body { statements: String::new(), results: identity }.returning(),
        settle: writer.body(&reduction.settle, &state.members_of("state")).returning(),
        merge: writer
            .body(&reduction.merge, &[state.members_of("a"), state.members_of("b")].concat())
            .returning(),
        finish: storing(
            writer.body(&reduction.finish, &state.members_of("state")),
            &compiled.output.planes(),
        ),
        skip_self,
        traps: !traps.is_empty(),
        site_bits: TrapSite::BITS,
        prelude: writer.prelude(),
    };
    template::render(TEMPLATE, &holes)
}

/// The parameters of the template's functions that hold the user's code.
const FIXED_NAMES: [&str; 8] =
    ["inputs", "uniform", "target", "source", "state", "site", "index", "output"];

fn storing(Body { mut statements, results }: Body, output: &[Plane]) -> String {
    for (plane, result) in output.iter().zip(results) {
        statements += &format!("store(output, {}, index, {result});\n", plane.offset);
    }
    statements.trim_end().to_owned()
}
