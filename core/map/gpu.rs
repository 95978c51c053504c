//! Writes an elementwise kernel as CUDA, by `templates/elementwise.cu`, and launches it.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::call::Job;
use super::compiled::Compiled;
use super::runs::{self, Steps, Stored};
use crate::cuda::writer::{Helper, Names, Struct, Writer};
use crate::cuda::{Gpu, Launch, Limits, TrapWord, template};
use crate::ir::{Cost, TrapSite, passes};
use crate::pace::{Pacer, Progress, SLICE};
use crate::storage::Storage;
use crate::{Result, explain};

const TEMPLATE: &str = include_str!("../../templates/elementwise.cu");

const THREADS: u32 = 256;

/// The most blocks in a launch. It keeps an item's offset within a trap's word.
const MOST_BLOCKS: u64 = 1 << 24;

/// What decides how a kernel is launched.
pub(super) struct Workload {
    /// The items that each thread takes.
    items: u32,
    /// Of each item, and the bytes that it stores.
    cost: Cost,
    bytes: usize,
}

impl Workload {
    fn of(compiled: &Compiled) -> Self {
        let cost = compiled.with_loads().cost();
        let bytes: usize = compiled.new.iter().map(|(plane, _)| plane.scalar.bytes()).sum();
        // Light work reaches the memory's speed only with several loads in flight for each thread.
        let items = match (cost.instructions(), bytes) {
            _ if cost.has_loops => 1,
            (..=32.0, ..=2) => 8,
            (..=128.0, ..=16) => 4,
            (..=256.0, ..=32) => 2,
            _ => 1,
        };
        Self { items, cost, bytes }
    }

    /// How many blocks take about one slice of time, or 0 if that cannot be told.
    fn blocks_in_slice(&self, limits: &Limits) -> u64 {
        let stores = limits.instructions_per_byte() * self.bytes as f64;
        let each = 1.0 + stores + self.cost.weighted(limits.f64_slowdown);
        let items = SLICE.as_secs_f64() * limits.instructions_per_second() / each;
        if self.cost.is_guess { 0 } else { items as u64 / u64::from(THREADS * self.items) }
    }
}

/// The placeholders of the template, which documents them.
#[derive(Serialize)]
struct Holes {
    name: String,
    prelude: String,
    threads: u32,
    items: u32,
    inputs: Vec<String>,
    outcome: Vec<String>,
    compute: String,
    stores: Vec<String>,
    site: Vec<String>,
    site_bits: u32,
}

pub(super) fn source(compiled: &Compiled) -> Result<String> {
    let planes: Vec<_> = compiled.new.iter().map(|&(plane, _)| plane).collect();
    let (whole, new) = runs::gather(&compiled.with_loads(), &planes);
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
    let holes = Holes {
        name: Names::spell(compiled.kernel.name()),
        threads: THREADS,
        items: compiled.workload.get_or_init(|| Workload::of(compiled)).items,
        inputs,
        outcome: outcome.declarations(""),
        compute: writer.body(&compute, &[vec!["index".to_owned()], arguments].concat()).returning(),
        stores: new.iter().zip(&members).map(store).collect(),
        site: members[new.len() + 1..].to_vec(),
        site_bits: TrapSite::BITS,
        prelude: writer.prelude(),
    };
    template::render(TEMPLATE, &holes)
}

/// Fills `output`. A short call that cannot trap, and that nobody watches, is only queued.
pub(super) fn run(
    gpu: &Arc<Gpu>,
    job: &Job,
    output: &Storage,
    progress: Option<Progress>,
) -> Result<()> {
    let compiled = &*job.compiled;
    let module = compiled.modules.get(gpu.id(), |_| {
        let name = compiled.kernel.name();
        gpu.load(name, &source(compiled)?, &[&format!("{}_items", Names::spell(name))])
    })?;
    let workload = compiled.workload.get_or_init(|| Workload::of(compiled));
    let how = format_args!("{} items, {} a thread", job.len(), workload.items);
    explain::schedule(compiled.kernel.name(), how);
    let trap = TrapWord::new(gpu, compiled.trap.is_some())?;

    let (len, block_items) = (job.len() as u64, u64::from(THREADS * workload.items));
    let mut words = vec![0, len, trap.address()];
    words.extend(output.words());
    words.extend(job.inputs.buffers().flat_map(Storage::words));
    if !compiled.old.is_empty() {
        words.extend(output.words());
    }
    words.extend(job.inputs.scalars.iter().map(|scalar| scalar.bits()));
    let mut launch = |blocks: Range<u64>| {
        for first in blocks.clone().step_by(MOST_BLOCKS as usize) {
            let count = (blocks.end - first).min(MOST_BLOCKS) as u32;
            words[0] = first * block_items;
            gpu.launch(
                &module,
                0,
                Launch { blocks: count, threads: THREADS, shared_bytes: 0 },
                &words,
            )?;
            // Launches go in order, so the first with a trap has the lowest.
            if let Some((offset, site)) = trap.read()? {
                return Err(compiled.trap_error(words[0] + offset, site));
            }
        }
        Ok(())
    };

    let (limits, blocks) = (gpu.limits(), len.div_ceil(block_items));
    let fills_card = u64::from(limits.processors * limits.threads_per_processor.div_ceil(THREADS));
    let first_slice = workload.blocks_in_slice(limits).max(fills_card);
    if progress.is_none() && blocks <= first_slice {
        return launch(0..blocks);
    }
    let mut pacer = Pacer::new(blocks, first_slice, fills_card, progress);
    pacer.run(blocks, |blocks| {
        job.finished.set(len.min(blocks.end * block_items) as usize);
        launch(blocks).and_then(|()| gpu.synchronize())
    })?;
    pacer.finish()
}
