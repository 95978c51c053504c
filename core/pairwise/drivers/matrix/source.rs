//! Writes a kernel's matrix products as CUDA, by `templates/matrix/`.

use serde::Serialize;
use tera::context;

use super::epilogue::Stage;
use super::lower::Lowered;
use super::schedule::SLICE;
use super::sweep::{Call, Job};
use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::{Body, Helper, Names, Struct, Writer, braced, literal, type_name};
use crate::ir::{Binary, Builder, Compare, Constant, Function, Scalar, Unary, passes};
use crate::reduce::{End, Reduction};

/// The parameters of the functions that hold the user's code.
const FIXED_NAMES: &[&str] = &[
    "inputs", "uniform", "target", "source", "state", "products", "index", "k", "a", "b", "tally",
    "factors", "columns", "traps", "pair", "peak",
];

#[derive(Serialize)]
struct Product {
    number: usize,
    width: usize,
    is_distance: bool,
    first_slice: usize,
    slices: usize,
}

/// The functions so far.
struct Functions {
    writer: Writer,
    /// The expression for each of the call's scalars.
    scalars: Vec<String>,
    text: Vec<String>,
}

/// The kernels of one epilogue.
pub(super) fn entries(lowered: &Lowered) -> &'static [&'static str] {
    const ALL: &[&str] = &[
        "clear", "centres", "targets", "sources", "pairs", "finish", "report", "columns", "collect",
    ];
    if lowered.reducing.is_some() { &ALL[..7] } else { ALL }
}

/// The CUDA of all epilogues. Each after the first has a namespace, and kernels of other names.
pub(super) fn all(job: &Job) -> Result<String> {
    let name = Names::spell(job.lowered.name);
    (1..job.lowered.epilogues.len()).try_fold(write(job, 0, &name)?, |before, number| {
        let text = write(job, number, &format!("{name}_{number}"))?;
        Ok(format!("{before}\nnamespace product_{number} {{\n\n{text}\n}}\n"))
    })
}

pub(super) fn write(job: &Job, number: usize, name: &str) -> Result<String> {
    let (lowered, shape) = (job.lowered, job.shapes()[number]);
    let (matrices, epilogue) = (&lowered.matrices, &lowered.epilogues[number]);
    let (any, real) = (&epilogue.loads[0], type_name(matrices.real));
    let (writer, inputs, scalars) =
        Writer::for_inputs(&lowered.buffer_names, any, &any.parameters[2..], FIXED_NAMES);
    let mut all = Functions { writer, scalars, text: Vec::new() };
    let sides = epilogue.loads.each_ref().map(|load| Struct::of(load, &load.results));
    let reduction = lowered.reducing.as_ref().map(|(reduction, _)| reduction);
    let state =
        reduction.map_or_else(Struct::default, |own| Struct::of(&own.flush, &own.flush.parameters));
    let is_histogram = reduction.is_some_and(|reduction| reduction.is_histogram);
    let update = |results: &[String]| match results {
        [bin] if is_histogram => format!("tally(inputs.output, {bin});"),
        state => format!("state = {};", braced(state)),
    };

    let uniform = all.writer.body(any, &all.parameters(["0", "0"], &[])).returning();
    all.push("Uniform load_uniform(const Inputs& inputs)", &uniform);
    all.of_item("Target load_target", &epilogue.loads[1], Body::returning);
    all.of_item("Source load_source", &epilogue.loads[2], Body::returning);
    all.of_item("bool target_fits", &epilogue.fits[0], returning_one);
    all.of_item("bool source_fits", &epilogue.fits[1], returning_one);
    all.indexed("double centre", "", &matrices.centres.0, returning_one);
    let (mut products, mut first_slice) = (Vec::new(), 0);
    for (number, product) in matrices.products.iter().enumerate() {
        for (side, feature) in ["target", "source"].iter().zip(&product.features) {
            all.indexed(&format!("double {side}_feature{number}"), "", feature, returning_one);
        }
        let (width, is_distance) = (product.width, product.is_distance);
        products.push(Product {
            number,
            width,
            is_distance,
            first_slice,
            slices: width.div_ceil(SLICE),
        });
        first_slice += shape.slices_of(width);
    }

    let members = ["pair.uniform", "pair.target", "pair.source"]
        .iter()
        .zip(&sides)
        .flat_map(|(name, side)| side.members_of(name));
    let entries = ["value", "margin"]
        .map(|name| (0..products.len()).map(move |k| format!("pair.products.{name}{k}")));
    let of_pair = members.chain(entries.into_iter().flatten());
    let of_pair: Vec<_> =
        of_pair.chain(state.members_of("state")).chain(["peak".to_owned()]).collect();
    let term = type_name(epilogue.peak.0);
    for (stage, function) in &epilogue.stages {
        [all.writer.is_branchless, all.writer.picks] = [!stage.may_branch(); 2];
        let body = all.writer.body(function, &of_pair);
        let name = stage.name();
        let (signature, body) = match stage {
            Stage::IsInDoubt | Stage::IsUnfit => {
                (format!("bool {name}(const Pair& pair)"), returning_one(body))
            }
            Stage::MayEnter => {
                (format!("bool {name}(const Pair& pair, const State& state)"), returning_one(body))
            }
            Stage::Scalar | Stage::Bound => {
                (format!("auto {name}(const Pair& pair)"), returning_one(body))
            }
            Stage::AddPair | Stage::AddRaised => (
                format!("void {name}(const Pair& pair, State& state)"),
                body.statements + &update(&body.results),
            ),
            Stage::Raise => {
                all.push(
                    &format!("void {name}({term} peak, State& state)"),
                    &format!("{}state = {};", body.statements, braced(&body.results)),
                );
                continue;
            }
        };
        all.push(
            &signature,
            &format!("[[maybe_unused]] const Inputs& inputs = pair.inputs;\n{body}"),
        );
    }
    [all.writer.is_branchless, all.writer.picks] = [false; 2];
    if let Some((reduction, plain)) = &lowered.reducing {
        let parameters = all.parameters(["target", "source"], &state.members_of("state"));
        let Body { statements, mut results } = all.writer.body(plain, &parameters);
        let trap = results.pop().unwrap_or_default();
        let body = format!(
            "{statements}const bool traps = ({trap}) != 0;\n{}\nreturn traps;",
            update(&results)
        );
        all.push(
            "bool add_plain(const Inputs& inputs, u64 target, u64 source, State& state)",
            &body,
        );
        all.reduction(
            reduction,
            &state,
            &is_sound(reduction, &epilogue.floors, epilogue.is_ranking),
        );
    } else {
        let second = &matrices.columns[number];
        let parameters = all.parameters(["target", "source"], &[]);
        let body = returning_one(all.writer.body(&passes::branch(&second.plain), &parameters));
        all.push(
            &format!("{real} plain_scalar(const Inputs& inputs, u64 target, u64 source)"),
            &body,
        );
        all.indexed("double column", "", &second.column, returning_one);
        all.indexed(
            "void parts_of",
            ", double* factors, u64* columns",
            &second.parts,
            storing_parts,
        );
        let shifts = lowered.buffer_names.len().saturating_sub(2) as u32;
        let shift = match lowered.are_means {
            true => format!(
                "return load<{real}>({}, 0, index);",
                all.writer.buffer(crate::ir::Buffer(shifts))
            ),
            false => "return 0;".to_owned(),
        };
        all.push("double shift_of(const Inputs& inputs, u64 index)", &shift);
        [Helper::Load, Helper::Store].into_iter().for_each(|helper| all.writer.require(helper));
    }

    let is_double = matrices.real == Scalar::F64;
    all.writer.require(if is_double { Helper::MmaDoubles } else { Helper::MmaHalves });
    let floor =
        epilogue.floors.iter().fold(if is_double { 1e-280 } else { 1e-30 }, |a: f64, &b| a.max(b));
    [Helper::DynamicShared, Helper::CopyAsync, Helper::WarpgroupBarrier, Helper::Opaque]
        .into_iter()
        .for_each(|helper| all.writer.require(helper));
    let params = context! {
        name, real, inputs, products, shape, term,
        can_be_negative => &matrices.columns.get(number).is_none_or(|own| passes::can_be_negative(&own.plain, own.plain.results[0])),
        speculates => &(!is_histogram && !epilogue.has_peaks),
        skip_self =>  &job.skip_self,
        tests_hulls => &epilogue.tests_hulls,
        is_least => &(epilogue.peak.1 == End::Least),
        prelude => &all.writer.prelude(),
        call => &Call::members(),
        uniform => &sides[0].declarations(""),
        target => &sides[1].declarations(""),
        source => &sides[2].declarations(""),
        state => &state.declarations(""),
        record_bytes => &shape.record_bytes,
        functions => &all.text,
        floor => &literal(Constant::float(Scalar::F64, floor)),
        are_means => &lowered.are_means,
        has_logarithm => &(lowered.output.width() == lowered.results),
    };
    let (reduces, ranks) = (reduction.is_some(), epilogue.is_ranking);
    let template = template::join![
        "matrix/types.cu",
        "stages/histogram.cu" if is_histogram,
        "stages/no_histogram.cu" if reduces && !is_histogram,
        "matrix/stages.cu",
        "matrix/halves.cu" if !is_double,
        "matrix/doubles.cu" if is_double,
        "matrix/multiply.cu",
        "matrix/pack.cu",
        "matrix/stream.cu",
        "matrix/first.cu",
        "matrix/reduce.cu" if reduces,
        "matrix/add.cu" if reduces && !ranks,
        "matrix/rank.cu" if ranks,
        "matrix/second.cu" if !reduces,
        "matrix/collect.cu" if !reduces,
    ];
    template::render(&template, &params)
}

impl Functions {
    fn push(&mut self, signature: &str, body: &str) {
        self.text.push(template::function(signature, body));
    }

    fn parameters(&self, indices: [&str; 2], more: &[String]) -> Vec<String> {
        [&indices.map(str::to_owned), &self.scalars[..], more].concat()
    }

    /// Adds a function of one item, of either side.
    fn of_item(&mut self, head: &str, function: &Function, end: fn(Body) -> String) {
        let body = end(self.writer.body(function, &self.parameters(["index"; 2], &[])));
        self.push(&format!("{head}(const Inputs& inputs, u64 index)"), &body);
    }

    /// The same with an index into a list, and perhaps `more` parameters.
    fn indexed(&mut self, head: &str, more: &str, function: &Function, end: fn(Body) -> String) {
        let body =
            end(self.writer.body(function, &self.parameters(["index"; 2], &["k".to_owned()])));
        self.push(&format!("{head}(const Inputs& inputs, u64 index, u64 k{more})"), &body);
    }

    fn reduction(&mut self, reduction: &Reduction, state: &Struct, is_sound: &Function) {
        let (own, both) =
            (state.members_of("state"), ["a", "b"].map(|name| state.members_of(name)).concat());
        let identity: Vec<_> = reduction.identity.iter().map(|&start| literal(start)).collect();
        self.push("State identity()", &format!("return {};", braced(&identity)));
        let flush = self.writer.body(&reduction.flush, &own).returning();
        self.push("State flush(const State& state)", &flush);
        let merge = self.writer.body(&reduction.merge, &both).returning();
        self.push("State merge(const State& a, const State& b)", &merge);
        let is_sound = returning_one(self.writer.body(is_sound, &own));
        self.push("bool is_sound(const State& state)", &is_sound);
        let finish = self.writer.body(&reduction.finish, &own);
        let finish = self.writer.storing(finish, &reduction.output, "index");
        self.push("void finish(const Inputs& inputs, u64 index, const State& state)", &finish);
        self.writer.require(Helper::ShuffleDown);
    }
}

/// `(state) -> bool`: whether each float of the result is finite and has reached its floor. A ranking's are the plain function's.
fn is_sound(reduction: &Reduction, floors: &[f64], is_ranking: bool) -> Function {
    let mut builder = Builder::default();
    let state = builder.parameters_like(&reduction.finish, &reduction.finish.parameters);
    let mut is_sound = builder.bool(true);
    for (k, result) in builder.call(&reduction.finish, &state).into_iter().enumerate() {
        let scalar = builder.function().scalar(result);
        if scalar.is_float() && !is_ranking {
            let floor = builder.float(scalar, floors.get(k).copied().unwrap_or(0.0));
            let (size, is_finite) =
                (builder.unary(Unary::Abs, result), builder.is_finite(&[result]));
            let has_reached = builder.compare(Compare::Le, floor, size);
            is_sound = [is_finite, has_reached]
                .into_iter()
                .fold(is_sound, |a, b| builder.binary(Binary::And, a, b));
        }
    }
    passes::clean(&builder.finish(vec![is_sound]))
}

fn returning_one(body: Body) -> String {
    format!("{}return {};", body.statements, body.results[0])
}

fn storing_parts(Body { statements, results }: Body) -> String {
    let (factors, columns) = results.split_at(results.len() / 2);
    let store =
        |(k, (factor, column))| format!("factors[{k}] = {factor}, columns[{k}] = {column};");
    statements + &factors.iter().zip(columns).enumerate().map(store).collect::<Vec<_>>().join("\n")
}
