//! Writes the kernels for the seeds in `TILEFUSE_SEEDS`, such as `0..1000`, in groups.
//!
//! A group is one launchable kernel that picks a member by number, because a C++ compiler takes
//! longer to start than to compile a member.

#[allow(dead_code, reason = "the test follows the errors")]
#[path = "floats/formula.rs"]
mod formula;
mod generator;

use std::fmt::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::{env, fs};

/// Clippy has nothing to say about random code, and would take as long over it as a build.
const DEFAULT_SEEDS: Range<u64> = if cfg!(clippy) { 0..2 } else { 0..200 };
const GROUP: u64 = 10;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=TILEFUSE_SEEDS");
    let seeds = env::var("TILEFUSE_SEEDS").map_or(DEFAULT_SEEDS, |text| {
        let range = |(start, end): (&str, &str)| Some(start.parse().ok()?..end.parse().ok()?);
        text.split_once("..").and_then(range).expect("TILEFUSE_SEEDS is a range, such as 0..1000")
    });
    let rules = generator::rules::parse(generator::rules::WHOLE_LANGUAGE);
    let seeds: Vec<u64> = seeds.collect();
    let (mut source, mut groups) = (String::new(), String::new());
    for seeds in seeds.chunk_by(|a, b| a / GROUP == b / GROUP) {
        let (mut arms, mut members) = (String::new(), String::new());
        for &seed in seeds {
            let kernel = generator::kernel(&rules, seed);
            let line = source.lines().count() + 1;
            source += &kernel;
            writeln!(
                source,
                "#[elementwise]\n\
                 fn height_{seed}([a, b]: [Input; 2], table: &[f32]) -> f64 {{\n    \
                     height(kernel_{seed}(a, b, table))\n\
                 }}"
            )
            .unwrap();
            write!(arms, "{seed} => kernel_{seed}(a, b, table), ").unwrap();
            writeln!(
                members,
                "Member {{ seed: {seed}, line: {line}, source: {kernel:?}, plain: kernel_{seed}, \
                 gradient: |at, table| height_{seed}::over(at, table).exact().grad_argument(0, 1.0) }},"
            )
            .unwrap();
        }
        let (name, is_pairwise) = (format!("group_{}", seeds[0]), seeds[0] / GROUP % 4 == 3);
        let (attribute, finish, run) = match is_pairwise {
            true => ("pairwise", "summable", "sum"),
            false => ("elementwise", "flattened", "apply"),
        };
        writeln!(
            source,
            "#[{attribute}]\n\
             fn {name}((seed, a): (u64, Input), b: Input, table: &[f32]) -> Output {{\n    \
                 {finish}(match seed {{ {arms}_ => None }})\n\
             }}"
        )
        .unwrap();
        writeln!(
            groups,
            "Group {{ is_pairwise: {is_pairwise}, members: &[\n{members}], \
             run: |a, b, table| {name}::over(a, b, table).exact().{run}() }},"
        )
        .unwrap();
    }
    writeln!(source, "pub const GROUPS: &[Group] = &[\n{groups}];").unwrap();
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo names a folder"));
    for (file, source) in [("kernels.rs", source), ("formulas.rs", formulas(&seeds))] {
        fs::write(folder.join(file), source).expect("the folder can be written");
    }
}

/// The formulas for the default float mode. A third of the seeds get one, and a third of those are in `f64`.
fn formulas(seeds: &[u64]) -> String {
    let (mut source, mut laws) = (String::new(), [String::new(), String::new()]);
    for &seed in seeds.iter().step_by(3) {
        let is_double = seed % 9 >= 6;
        writeln!(source, "#[device]\n{}", formula::Formula::new(seed).source(seed)).unwrap();
        let real = if is_double { "f64" } else { "f32" };
        writeln!(laws[usize::from(is_double)], "law!({seed}, formula_{seed}, {real}),").unwrap();
    }
    let [singles, doubles] = laws;
    format!(
        "{source}pub const SINGLES: &[Law<f32>] = &[\n{singles}];\npub const DOUBLES: &[Law<f64>] = &[\n{doubles}];\n"
    )
}
