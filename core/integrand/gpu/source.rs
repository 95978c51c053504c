//! Writes a method as CUDA, by the templates in `templates/integrand/`.

use serde::Serialize;

use super::tiers::{Shape, Workload};
use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::{Body, Helper, Names, Struct, Writer, braced, type_name};
use crate::integrand::estimate::Code;
use crate::integrand::method::{Audit, Levels, Method, Regions, Scheme};
use crate::ir::{Function, Scalar, TrapSite, passes};

const STAGES: &str = template::text!("integrand/stages.cu");
const TEAMS: &str = template::text!("integrand/teams.cu");
const CARD: &str = template::text!("integrand/card.cu");

/// The names in scope in the functions that are written from IR.
const TAKEN: &[&str] = &["inputs", "context", "index"];

/// With more summands, loops over them are left rolled: they would not fit in registers anyway.
const MOST_UNROLLED: usize = 40;

/// The placeholders of the templates, which `stages.cu` documents.
#[derive(Serialize)]
struct Holes {
    call: String,
    name: String,
    prelude: String,
    real: String,
    threads: u32,
    team: u32,
    resident: u32,
    summands: usize,
    unroll: u32,
    each: &'static str,
    is_compensated: bool,
    structs: Vec<Declared>,
    kept: Vec<Kept>,
    stages: Vec<Stage>,
    has_regions: bool,
    audited_axes: usize,
    may_defer: bool,
    can_trap: bool,
    site_bits: u32,
}

#[derive(Serialize)]
struct Declared {
    name: &'static str,
    members: Vec<String>,
}

/// A struct that is kept in device memory, and the offsets of its bytes that no member has.
#[derive(Serialize)]
struct Kept {
    name: &'static str,
    padding: Vec<usize>,
}

impl Kept {
    fn new(name: &'static str, members: Vec<Scalar>) -> Self {
        Self { name, padding: Struct::padding(members.clone(), Struct::size(members, 1)) }
    }
}

#[derive(Serialize)]
struct Stage {
    signature: String,
    body: String,
}

/// The structs and stages so far.
struct Source {
    writer: Writer,
    context: Vec<String>,
    structs: Vec<Declared>,
    kept: Vec<Kept>,
    stages: Vec<Stage>,
}

/// The kernels of a module, in the order of their numbers.
pub(super) fn entries(method: &Method, shape: Shape) -> &'static [&'static str] {
    match (shape, &method.scheme) {
        (Shape::Teams(_), _) => &["teams"],
        (Shape::Card, Scheme::Levels(_)) => &["begin", "sum", "judge"],
        (Shape::Card, Scheme::Regions(regions)) => {
            let all = &["begin", "sum", "judge", "evaluate", "survey", "split", "audit", "reopen"];
            &all[..if regions.audit.is_some() { 8 } else { 6 }]
        }
    }
}

pub(super) fn write(method: &Method, workload: &Workload, shape: Shape) -> Result<String> {
    let Method { prepare, start, scheme, finish, .. } = method;
    let scalars = &prepare.parameters[..prepare.parameters.len() - 1];
    let (mut writer, inputs, arguments) =
        Writer::for_inputs(&method.buffer_names, prepare, scalars, TAKEN);
    writer.keeps_long_loops = true;
    let known = prepare.results.len() - 1;
    let context = Struct::of(prepare, &prepare.results[..known]);
    let state = Struct::of(finish, &finish.parameters[known..]);

    let prepared = writer.body(&passes::branch(prepare), &[arguments, words(["index"])].concat());
    let prepared = Stage {
        signature: "Prepared prepare(const Inputs& inputs, u64 index)".to_owned(),
        body: returning_pair(prepared),
    };
    let mut source = Source {
        writer,
        context: context.members_of("context"),
        structs: Vec::new(),
        kept: Vec::new(),
        stages: vec![prepared],
    };
    source.declare("Inputs", inputs);
    source.declare("Context", context.declarations(""));
    source.declare("Prepared", words(["Context context;", "u32 trap;"]));
    source.declare("State", state.declarations(""));
    if shape == Shape::Card {
        source.kept.push(Kept::new("State", scalars_of(finish, known)));
    }
    let state = state.members_of("state");
    source.stage("State start", "", start, &[], Body::returning);
    match scheme {
        Scheme::Levels(levels) => source.levels(levels, &state),
        Scheme::Regions(regions) => source.regions(regions, &state),
    }
    let estimate = source.body(finish, &state);
    let status = estimate.results[estimate.results.len() - 1].clone();
    let stores = source.writer.storing(estimate, &method.output, "index");
    let (head, body) = match method.may_defer {
        true => ("bool finish", format!("{stores}\nreturn {status} >= {};", Code::DEFERRED.0)),
        false => ("void finish", stores),
    };
    source.push(head, ", const State& state, u64 index", body);
    if shape != Shape::Card {
        source.writer.require(Helper::Nanoseconds);
    }

    let holes = Holes {
        call: if shape == Shape::Card {
            super::card::Call::members()
        } else {
            super::teams::Call::members()
        },
        name: Names::spell(method.kernel.name()),
        prelude: source.writer.prelude(),
        real: type_name(workload.real),
        threads: shape.threads(),
        team: shape.team(),
        resident: workload.resident(shape),
        summands: workload.summands,
        unroll: workload.unroll,
        each: if workload.summands > MOST_UNROLLED { "#pragma unroll 1" } else { "#pragma unroll" },
        is_compensated: workload.real == Scalar::F64,
        structs: source.structs,
        kept: source.kept,
        stages: source.stages,
        has_regions: matches!(scheme, Scheme::Regions(_)),
        audited_axes: match scheme {
            Scheme::Regions(Regions { audit: Some(audit), .. }) => audit.axes(),
            _ => 0,
        },
        may_defer: method.may_defer,
        can_trap: !method.traps.is_empty(),
        site_bits: TrapSite::BITS,
    };
    let skeleton = if shape == Shape::Card { CARD } else { TEAMS };
    Ok(format!("{}\n{}", template::render(STAGES, &holes)?, template::render(skeleton, &holes)?))
}

impl Source {
    fn levels(&mut self, Levels { count, term, judge }: &Levels, state: &[String]) {
        self.declare("Terms", words(["Real of[SUMMANDS];", "u32 trap;"]));
        self.stage("u32 count", ", const State& state", count, state, returning_one);
        let arguments = [state, &words(["k"])].concat();
        self.stage("Terms term", ", const State& state, u32 k", term, &arguments, returning_pair);
        let arguments = [state, &summands("totals", term.results.len() - 1)].concat();
        let takes = ", const State& state, const Totals& totals";
        self.stage("State judge", takes, judge, &arguments, Body::returning);
    }

    fn regions(&mut self, regions: &Regions, state: &[String]) {
        let Regions { count, first, evaluate, judge, splits, child, summands: summed, .. } =
            regions;
        let known = self.context.len();
        let cell = Struct::of(evaluate, &evaluate.parameters[known..]);
        let rest = &splits.parameters[known + state.len() + summed..];
        let rest = Struct::after(Names::avoiding(["of"]), splits, rest);
        let region = [summands("region", *summed), rest.members_of("region")].concat();
        self.declare("Cell", cell.declarations(""));
        self.declare("Region", [words(["Real of[SUMMANDS];"]), rest.declarations("")].concat());
        self.kept.push(Kept::new("Cell", scalars_of(evaluate, known)));
        self.kept.push(Kept::new("Region", scalars_of(splits, known + state.len())));
        self.declare("Evaluated", words(["Region region;", "u32 trap;"]));
        self.declare("Judged", words(["State state;", "u32 allowed;"]));

        self.stage("u32 count", "", count, &[], returning_one);
        self.stage("Cell first", ", u32 k", first, &words(["k"]), Body::returning);
        let cell = cell.members_of("cell");
        self.stage("Evaluated evaluate", ", const Cell& cell", evaluate, &cell, returning_pair);
        let arguments =
            [state, &summands("totals", *summed), &words(["regions", "added"])].concat();
        let takes = ", const State& state, const Totals& totals, u32 regions, u32 added";
        self.stage("Judged judge", takes, judge, &arguments, returning_pair);
        let takes = ", const State& state, const Region& region";
        self.stage("bool splits", takes, splits, &[state, &region].concat(), returning_one);
        let mut arguments = [&region[..], &words(["side"])].concat();
        let mut takes = ", const Region& region, bool side".to_owned();
        if let Some(audit) = &regions.audit {
            let neighbour = [summands("neighbour", *summed), rest.members_of("neighbour")].concat();
            self.audit(audit, state, [&region, &neighbour]);
            arguments.push("plea".to_owned());
            takes += ", u32 plea";
        }
        self.stage("Cell child", &takes, child, &arguments, Body::returning);
    }

    fn audit(
        &mut self,
        audit: &Audit<Function>,
        state: &[String],
        [region, neighbour]: [&[String]; 2],
    ) {
        let (point, face) = (format!("double point[{}];", audit.axes()), words(["face"]));
        self.declare("Probe", words([&point, "u32 root;", "bool is_sent;"]));
        self.declare("Fork", words(["double place;", "u32 axis;"]));
        let takes = ", const State& state, const Region& region, u32 face";
        self.stage("Probe probe", takes, &audit.probe, &[state, region, &face].concat(), |body| {
            let (point, rest) = body.results.split_at(body.results.len() - 2);
            format!("{}return {{{}, {}}};", body.statements, braced(point), rest.join(", "))
        });
        let takes = ", const Region& region, const Region& neighbour, u32 face";
        let arguments = [region, neighbour, &face].concat();
        self.stage("u32 plead", takes, &audit.plea, &arguments, returning_one);
        let (takes, arguments) = (", const Region& region, u32 plea", [region, &words(["plea"])]);
        self.stage("Fork fork_of", takes, &audit.fork, &arguments.concat(), Body::returning);
        self.stage("Judged reopen", ", const State& state", &audit.reopen, state, returning_pair);
    }

    fn declare(&mut self, name: &'static str, members: Vec<String>) {
        self.structs.push(Declared { name, members });
    }

    /// Adds a function that `takes` these parameters after the context.
    fn stage(
        &mut self,
        head: &str,
        takes: &str,
        function: &Function,
        arguments: &[String],
        end: fn(Body) -> String,
    ) {
        let body = end(self.body(function, arguments));
        self.push(head, takes, body);
    }

    fn body(&mut self, function: &Function, arguments: &[String]) -> Body {
        self.writer.body(&passes::branch(function), &[&self.context, arguments].concat())
    }

    fn push(&mut self, head: &str, takes: &str, body: String) {
        let signature = format!("{head}(const Inputs& inputs, const Context& context{takes})");
        self.stages.push(Stage { signature, body });
    }
}

/// The types of the parameters from the `first` on.
fn scalars_of(function: &Function, first: usize) -> Vec<Scalar> {
    function.parameters[first..].iter().map(|&parameter| function.scalar(parameter)).collect()
}

fn returning_one(body: Body) -> String {
    format!("{}return {};", body.statements, body.results[0])
}

/// Returns all results but the last as one member, and the last as another.
fn returning_pair(Body { statements, results }: Body) -> String {
    let (most, last) = results.split_at(results.len() - 1);
    format!("{statements}return {{{}, {}}};", braced(most), last[0])
}

fn summands(variable: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{variable}.of[{number}]")).collect()
}

fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}
