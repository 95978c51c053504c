//! Writes an elementwise kernel as CUDA, by `templates/elementwise.cu`, and plans its launch.

use tera::context;

use super::compiled::Compiled;
use super::op::Job;
use super::runs::{self, Steps, Stored};
use crate::cuda::writer::{Helper, Names, Struct, Writer};
use crate::cuda::{Limits, template};
use crate::exec::{Bound, Code, FirstUnit, Launch, Plan, Slicing, Source, kernel_args};
use crate::ir::{Cost, TrapSite, passes};
use crate::memo::{id, memo};
use crate::storage::Storage;
use crate::{Result, explain};

const TEMPLATE: &str = template::text!("elementwise.cu");

const THREADS: u32 = 256;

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

pub(super) fn source(compiled: &'static Compiled) -> Result<String> {
    let columns: Vec<_> = compiled.new.iter().map(|&(column, _)| column).collect();
    let (whole, new) = runs::gather(&compiled.with_loads(), &columns);
    let compute = passes::branch(&whole);
    let buffer_names = compiled.loaded_names();
    let (mut writer, inputs, arguments) =
        Writer::for_inputs(&buffer_names, &whole, &whole.parameters[1..], &["inputs", "index"]);

    let outcome = Struct::of(&compute, &compute.results);
    let members = outcome.members_of("outcome");
    let place = &members[new.len()];
    let store = |(stored, member): (&Stored, _)| match *stored {
        Stored::One(offset) => format!("store(inputs.output, {offset}, {place}, {member});"),
        Stored::Run { offsets: Steps { first, step }, len } => format!(
            "for (u64 k = 0; k < {len}; ++k) \
             store(inputs.output, {first} + {step} * k, {place}, {member}.at[k]);"
        ),
    };
    writer.require(Helper::Store);
    let params = context! {
        inputs,
        name => &Names::spell(compiled.kernel.name()),
        threads => &THREADS,
        items => &Workload::get(compiled)?.items,
        call => &Call::members(),
        outcome => &outcome.declarations(""),
        compute => &writer.body(&compute, &[vec!["index".to_owned()], arguments].concat()).returning(),
        stores => &new.iter().zip(&members).map(store).collect::<Vec<_>>(),
        site => &members[new.len() + 1..].to_vec(),
        site_bits => &TrapSite::BITS,
        prelude => &writer.prelude(),
    };
    template::render(TEMPLATE, &params)
}

pub(super) fn plan<'a>(job: &'a Job, output: &Storage) -> Result<Plan<'a>> {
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
    let state = (!compiled.old.is_empty()).then_some(output);
    let inputs = Bound { output, inputs: &job.inputs, state };
    let call =
        Call { first: FirstUnit, len, trap: plan.trap_word(compiled.trap.is_some())?, inputs };
    let launch = Launch::new(code.entry("items"), 0, THREADS, &call).over(0..len, block_items);
    plan.launch_in_order(launch, &job.finished);
    plan.check_trap(|item, site| compiled.trap_error(item, site));
    Ok(plan)
}
