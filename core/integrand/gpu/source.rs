//! Writes a method as CUDA, by the templates in `templates/integrand/`.

use serde::Serialize;
use tera::context;

use super::tiers::{Shape, Workload};
use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::{Body, Helper, Names, Struct, Writer, braced, type_name};
use crate::integrand::estimate::Code;
use crate::integrand::method::{Audit, Levels, Method, Regions, Scheme};
use crate::ir::{Function, Scalar, TrapSite, passes};

/// The names in scope in the functions that are written from IR.
const TAKEN: &[&str] = &["inputs", "context", "index"];

/// With more summands, loops over them are left rolled: they would not fit in registers anyway.
const MOST_UNROLLED: usize = 40;

/// A struct that is kept in device memory, and the statements that zero the bytes that no member has.
#[derive(Serialize)]
struct Kept {
    name: &'static str,
    clearing: String,
}

impl Kept {
    fn new(name: &'static str, members: Vec<Scalar>) -> Self {
        let padding = Struct::padding(members.clone(), Struct::size(members, 1));
        let clear = |offset| format!(" reinterpret_cast<u8*>(&place)[{offset}] = 0;");
        Self { name, clearing: padding.into_iter().map(clear).collect() }
    }
}

/// A stage's parameter as it is declared, and the scalars in it that the stage's function takes.
type Given = (&'static str, Vec<String>);

/// A parameter that is one scalar.
fn scalar(declaration: &'static str) -> Given {
    (declaration, declaration.split(' ').skip(1).map(str::to_owned).collect())
}

/// The structs and stages so far.
struct Source {
    writer: Writer,
    context: Vec<String>,
    structs: Vec<String>,
    kept: Vec<Kept>,
    stages: Vec<String>,
}

/// The kernels of a module, in the order of their numbers.
pub(super) fn entries(method: &Method, shape: Shape) -> &'static [&'static str] {
    match (shape, &method.scheme) {
        (Shape::ThreadGroups(_), _) => &["teams"],
        (Shape::WholeGpu, Scheme::Levels(_)) => &["begin", "sum", "judge"],
        (Shape::WholeGpu, Scheme::Regions(regions)) => {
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
    let (known, is_whole) = (prepare.results.len() - 1, shape == Shape::WholeGpu);
    let context = Struct::of(prepare, &prepare.results[..known]);
    let state = Struct::of(finish, &finish.parameters[known..]);

    let prepared = writer.body(&passes::branch(prepare), &[arguments, strings(["index"])].concat());
    let prepared = template::function(
        "Prepared prepare(const Inputs& inputs, u64 index)",
        &returning_pair(prepared),
    );
    let mut source = Source {
        writer,
        context: context.members_of("context"),
        structs: Vec::new(),
        kept: Vec::new(),
        stages: vec![prepared],
    };
    source.declare("Inputs", inputs);
    source.declare("Context", context.declarations(""));
    source.declare("Prepared", strings(["Context context;", "u32 trap;"]));
    source.declare("State", state.declarations(""));
    if is_whole {
        source.kept.push(Kept::new("State", scalars_of(finish, known)));
    }
    let state = ("const State& state", state.members_of("state"));
    source.stage("State start", start, &[], Body::returning);
    match scheme {
        Scheme::Levels(levels) => source.levels(levels, &state),
        Scheme::Regions(regions) => source.regions(regions, &state),
    }
    let estimate = source.body(finish, &state.1);
    let status = estimate.results[estimate.results.len() - 1].clone();
    let stores = source.writer.storing(estimate, &method.output, "index");
    let is_deferred = if method.may_defer {
        format!("{status} >= {}", Code::DEFERRED.0)
    } else {
        "false".to_owned()
    };
    let body = format!("{stores}\nreturn {is_deferred};");
    source.push("bool finish", &[state.0, "u64 index"], body);
    if !is_whole {
        source.writer.require(Helper::Nanoseconds);
    }

    let audited_axes = match scheme {
        Scheme::Regions(Regions { audit: Some(audit), .. }) => audit.axes(),
        _ => 0,
    };
    let params = context! {
        call => &if is_whole { super::whole_gpu::Call::members() } else { super::thread_groups::Call::members() },
        name => &Names::spell(method.kernel.name()),
        prelude => &source.writer.prelude(),
        real => &type_name(workload.real),
        threads => &shape.threads(),
        group_size => &shape.group_size(),
        resident => &workload.resident(shape),
        summands => &workload.summands,
        unroll => &workload.unroll,
        each => &if workload.summands > MOST_UNROLLED { "#pragma unroll 1" } else { "#pragma unroll" },
        is_compensated => &(workload.real == Scalar::F64),
        structs => &source.structs,
        kept => &source.kept,
        stages => &source.stages,
        audited_axes,
        can_trap => &!method.traps.is_empty(),
        site_bits => &TrapSite::BITS,
    };
    let (has_regions, audits) = (matches!(scheme, Scheme::Regions(_)), audited_axes > 0);
    let template = template::join![
        "integrand/stages.cu",
        "integrand/group.cu",
        "integrand/levels.cu" if !has_regions,
        "integrand/audit.cu" if audits,
        "integrand/no_audit.cu" if has_regions && !audits,
        "integrand/regions.cu" if has_regions,
        "integrand/thread_groups/common.cu" if !is_whole,
        "integrand/thread_groups/levels.cu" if !is_whole && !has_regions,
        "integrand/thread_groups/regions.cu" if !is_whole && has_regions,
        "integrand/whole_gpu/common.cu" if is_whole,
        "integrand/whole_gpu/levels.cu" if is_whole && !has_regions,
        "integrand/whole_gpu/regions.cu" if is_whole && has_regions,
        "integrand/whole_gpu/audit.cu" if is_whole && audits,
    ];
    template::render(&template, &params)
}

impl Source {
    fn levels(&mut self, Levels { count, term, judge }: &Levels, state: &Given) {
        self.declare("Terms", strings(["Real of[SUMMANDS];", "u32 trap;"]));
        self.stage("u32 count", count, &[state], returning_one);
        self.stage("Terms term", term, &[state, &scalar("u32 k")], returning_pair);
        let totals = ("const Totals& totals", summands("totals", term.results.len() - 1));
        self.stage("State judge", judge, &[state, &totals], Body::returning);
    }

    fn regions(&mut self, regions: &Regions, state: &Given) {
        let Regions { count, first, evaluate, judge, splits, child, summands: summed, .. } =
            regions;
        let known = self.context.len();
        let cell = Struct::of(evaluate, &evaluate.parameters[known..]);
        let rest = &splits.parameters[known + state.1.len() + summed..];
        let rest = Struct::after(Names::avoiding(["of"]), splits, rest);
        let members = |name| [summands(name, *summed), rest.members_of(name)].concat();
        let region = &("const Region& region", members("region"));
        self.declare("Cell", cell.declarations(""));
        self.declare("Region", [strings(["Real of[SUMMANDS];"]), rest.declarations("")].concat());
        self.kept.push(Kept::new("Cell", scalars_of(evaluate, known)));
        self.kept.push(Kept::new("Region", scalars_of(splits, known + state.1.len())));
        self.declare("Evaluated", strings(["Region region;", "u32 trap;"]));
        self.declare("Judged", strings(["State state;", "u32 allowed;"]));

        self.stage("u32 count", count, &[&("const State&", Vec::new())], returning_one);
        self.stage("Cell first", first, &[&scalar("u32 k")], Body::returning);
        let cell = ("const Cell& cell", cell.members_of("cell"));
        self.stage("Evaluated evaluate", evaluate, &[&cell], returning_pair);
        let totals = ("const Totals& totals", summands("totals", *summed));
        let [len, added, side, mut plea] =
            ["u32 regions", "u32 added", "bool side", "u32 plea"].map(scalar);
        self.stage("Judged judge", judge, &[state, &totals, &len, &added], returning_pair);
        self.stage("bool splits", splits, &[state, region], returning_one);
        match &regions.audit {
            Some(audit) => self.audit(audit, state, region, members("neighbour")),
            None => plea.1.clear(),
        }
        self.stage("Cell child", child, &[region, &side, &plea], Body::returning);
    }

    fn audit(
        &mut self,
        audit: &Audit<Function>,
        state: &Given,
        region: &Given,
        other: Vec<String>,
    ) {
        let (point, face) = (format!("double point[{}];", audit.axes()), &scalar("u32 face"));
        self.declare("Probe", strings([&point, "u32 root;", "bool is_sent;"]));
        self.declare("Fork", strings(["double place;", "u32 axis;"]));
        self.stage("Probe probe", &audit.probe, &[state, region, face], |body| {
            let (point, rest) = body.results.split_at(body.results.len() - 2);
            format!("{}return {{{}, {}}};", body.statements, braced(point), rest.join(", "))
        });
        let neighbour = &("const Region& neighbour", other);
        self.stage("u32 plead", &audit.plea, &[state, region, neighbour, face], returning_one);
        self.stage("Fork fork_of", &audit.fork, &[region, &scalar("u32 plea")], Body::returning);
        self.stage("Judged reopen", &audit.reopen, &[state], returning_pair);
    }

    fn declare(&mut self, name: &str, members: Vec<String>) {
        let members: String = members.iter().map(|member| format!("    {member}\n")).collect();
        self.structs.push(format!("struct {name} {{\n{members}}};\n"));
    }

    /// Adds a function that `takes` these parameters after the context.
    fn stage(
        &mut self,
        head: &str,
        function: &Function,
        takes: &[&Given],
        end: fn(Body) -> String,
    ) {
        let (declarations, scalars): (Vec<_>, Vec<_>) = takes.iter().copied().cloned().unzip();
        let body = end(self.body(function, &scalars.concat()));
        self.push(head, &declarations, body);
    }

    fn body(&mut self, function: &Function, arguments: &[String]) -> Body {
        self.writer.body(&passes::branch(function), &[&self.context, arguments].concat())
    }

    fn push(&mut self, head: &str, takes: &[&str], body: String) {
        let takes = [&["const Inputs& inputs", "const Context& context"], takes].concat();
        let signature = format!("{head}({})", takes.join(", "));
        self.stages.push(template::function(&signature, &body));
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

fn strings<const N: usize>(strings: [&str; N]) -> Vec<String> {
    strings.map(str::to_owned).into()
}
