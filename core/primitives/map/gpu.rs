//! Writes an elementwise kernel as CUDA, by `templates/elementwise/`, and plans its launch.

use tera::{Context, context};

use super::compiled::Compiled;
use super::op::Job;
use super::runs::{self, Steps, Stored};
use crate::cuda::parts::{Part, THREADS};
use crate::cuda::writer::{Helper, Names, Struct, Writer};
use crate::cuda::{Limits, template};
use crate::exec::{
    Bound, Code, FirstUnit, Launch, Plan, Slicing, Source, access, is_small, kernel_args, reads_of,
};
use crate::ir::{Cost, Function, TrapSite, passes};
use crate::memo::{id, memo};
use crate::storage::Storage;
use crate::{Result, explain};

kernel_args! {
    struct Call<'a> {
        first: FirstUnit,
        len: u64,
        trap: u64 as "u64*",
        inputs: Bound<'a>,
    }
}

/// What decides how a kernel is launched.
struct Workload {
    /// The items that each thread takes.
    items: u32,
    /// Of each item, and the bytes that it stores.
    cost: Cost,
    bytes: usize,
}

impl Workload {
    fn get(compiled: &'static Compiled) -> Result<&'static Self> {
        memo(id(compiled), |_| {
            let cost = compiled.with_loads().cost();
            let bytes: usize = compiled.new.iter().map(|(column, _)| column.scalar.bytes()).sum();
            // Light work reaches the memory's speed only with several loads in flight for each thread.
            let items = match (cost.instructions(), bytes) {
                _ if cost.has_loops => 1,
                (..=32.0, ..=2) => 8,
                (..=128.0, ..=16) => 4,
                (..=256.0, ..=32) => 2,
                _ => 1,
            };
            Ok(Self { items, cost, bytes })
        })
    }

    /// That of so many items, if it can be told.
    fn seconds(&self, items: u64, limits: &Limits) -> Option<f64> {
        let stores = limits.instructions_per_byte() * self.bytes as f64;
        let each = 1.0 + stores + self.cost.weighted(limits.f64_slowdown);
        (!self.cost.is_guess).then(|| items as f64 * each / limits.instructions_per_second())
    }
}

/// How long a job takes on its GPU, if that can be told.
pub(crate) fn seconds(job: &Job) -> Result<Option<f64>> {
    Ok(Workload::get(job.compiled)?.seconds(job.len() as u64, job.inputs.device().limits()))
}

/// The CUDA that works out one item, as the parameters that `templates/elementwise/item.cu` lists first.
pub(crate) struct Compute {
    pub(crate) writer: Writer,
    params: Context,
    /// An expression for each result, and then for the item's place.
    pub(crate) members: Vec<String>,
}

impl Compute {
    /// The members start with the scalars of the job's results.
    pub(crate) fn of(job: &Job) -> Self {
        Self::new(job.compiled, &job.compiled.with_loads())
    }

    fn new(compiled: &Compiled, whole: &Function) -> Self {
        let (compute, buffer_names) = (passes::branch(whole), compiled.loaded_names());
        let (mut writer, inputs, arguments) =
            Writer::for_inputs(&buffer_names, whole, &whole.parameters[1..], &["inputs", "index"]);
        let outcome = Struct::of(&compute, &compute.results);
        let mut members = outcome.members_of("outcome");
        let params = context! {
            inputs,
            name => &Names::spell(compiled.kernel.name()),
            outcome => &outcome.declarations(""),
            compute => &writer.body(&compute, &[vec!["index".to_owned()], arguments].concat()).returning(),
            site => &Vec::from_iter(compiled.trap.and_then(|_| members.pop())),
            site_bits => &TrapSite::BITS,
        };
        Self { writer, params, members }
    }

    /// Fills in a `template` that has `more` parameters.
    pub(crate) fn render(mut self, template: &str, more: Context) -> Result<String> {
        self.params.extend(more);
        self.params.insert("prelude", &self.writer.prelude());
        template::render(template, &self.params)
    }
}

pub(super) fn source(compiled: &'static Compiled) -> Result<String> {
    write(compiled, true)
}

fn write(compiled: &'static Compiled, has_kernel: bool) -> Result<String> {
    let columns: Vec<_> = compiled.new.iter().map(|&(column, _)| column).collect();
    let (whole, new) = runs::gather(&compiled.with_loads(), &columns);
    let mut compute = Compute::new(compiled, &whole);
    compute.writer.require(Helper::Store);
    let params = context! {
        threads => &Vec::from_iter(has_kernel.then_some(THREADS)),
        items => &Vec::from_iter(has_kernel.then_some(Workload::get(compiled)?.items)),
        call => &Call::members(),
        stores => &stores(compiled, &new, &compute),
    };
    compute.render(
        &template::join!["elementwise/item.cu", "elementwise/kernel.cu" if has_kernel,],
        params,
    )
}

/// The statements that write the `new` scalars of an outcome.
fn stores(
    compiled: &Compiled,
    new: &[Stored],
    Compute { writer, members, .. }: &Compute,
) -> Vec<String> {
    let place = &members[new.len()];
    let output = |array| match array {
        0 => "inputs.output",
        _ => writer.buffer(compiled.buffer_of(array)),
    };
    let mut stores = Vec::new();
    for (stored, member) in new.iter().zip(members) {
        match *stored {
            Stored::One(offset) => {
                let (array, start) = compiled.array_at(offset);
                stores.push(format!(
                    "store({}, {}, {place}, {member});",
                    output(array),
                    offset - start
                ));
            }
            Stored::Run { offsets: Steps { first, step }, len } => {
                let (all, array_of) =
                    (Vec::from_iter(0..len), |k| compiled.array_at(first + step * k));
                for run in all.chunk_by(|&a, &b| array_of(a) == array_of(b)) {
                    let ((array, start), from, end) =
                        (array_of(run[0]), run[0], run[0] + run.len());
                    stores.push(format!(
                        "for (u64 k = {from}; k < {end}; ++k) \
                         store({}, {} + {step} * k, {place}, {member}.at[k]);",
                        output(array),
                        first as isize - start as isize,
                    ));
                }
            }
        }
    }
    stores
}

pub(super) fn plan<'a>(job: &'a Job, outputs: &[&mut Storage]) -> Result<Plan<'a>> {
    let (compiled, device, name) = (job.compiled, job.inputs.device(), job.compiled.kernel.name());
    let code = Code::load(device, id(compiled), || {
        Ok(Source { name, entries: &["items"], text: source(compiled)? })
    })?;
    let (workload, limits, len) = (Workload::get(compiled)?, device.limits(), job.len() as u64);
    explain::schedule(name, format_args!("{len} items, {} a thread", workload.items));

    let block_items = u64::from(THREADS * workload.items);
    let fills_gpu = limits.sm_count * limits.threads_per_sm.div_ceil(THREADS);
    let slicing =
        Slicing::of(len.div_ceil(block_items), workload.seconds(len, limits), fills_gpu.into());
    let mut plan = Plan::new(device, slicing);
    let (output, is_update) = (&*outputs[0], !compiled.old.is_empty());
    let others = if is_update { &outputs[1..] } else { &[] };
    let inputs = Bound { output, inputs: &job.inputs, state: is_update.then_some(output), others };
    let call =
        Call { first: FirstUnit, len, trap: plan.trap_word(compiled.trap.is_some())?, inputs };
    let entry = code.entry("items").bounded_if(!workload.cost.is_guess);
    let mut launch = Launch::new(entry, 0, THREADS, &call).over(0..len, block_items);
    if is_small(job.len(), limits) && !workload.cost.is_guess {
        launch = launch.joinable(device, || part(compiled, job.len(), inputs));
    }
    plan.launch_in_order(launch, &job.finished);
    plan.check_trap(|item, site| compiled.trap_error(item, site));
    Ok(plan)
}

fn part(compiled: &'static Compiled, len: usize, inputs: Bound) -> Part {
    let function = memo(id(compiled), |_| Ok(compiled.with_loads())).expect("it cannot fail");
    let is_own_item = compiled.place == compiled.function.parameters[0];
    let outputs = [inputs.output].into_iter().chain(inputs.others.iter().map(|array| &**array));
    let mut accesses = reads_of(function, Some(function.parameters[0]), inputs);
    accesses.extend(outputs.map(|array| access(array, is_own_item, true)));
    let (name, source) = (compiled.kernel.name(), Box::new(move || write(compiled, false)));
    Part { name, key: id(compiled), source, is_reduction: false, len, accesses }
}
