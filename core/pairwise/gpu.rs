//! Launches a scheduled pairwise call.

use std::ops::Range;
use std::sync::Arc;

use super::call::Inputs;
use super::schedule::{Schedule, Workload};
use super::source::{MERGE, PAIRS};
use super::stages::Trap;
use crate::Result;
use crate::cuda::{Gpu, Launch, Memory, Module};
use crate::ir::TrapSite;
use crate::pace::{Pacer, Progress, SLICE};
use crate::storage::Storage;

const NO_TRAP: u64 = u64::MAX;

/// Fills `output`. A short call that cannot trap, and that nobody watches, is only queued.
pub(super) fn run(
    gpu: &Arc<Gpu>,
    module: &Module,
    workload: &Workload,
    schedule: &Schedule,
    inputs: &Inputs,
    output: &Storage,
    progress: Option<Progress>,
) -> Result<Option<Trap>> {
    let Schedule { shape, groups, batch, merge_lanes, seconds, .. } = *schedule;
    let (targets, sources) = (output.len() as u64, inputs.buffers[1].len() as u64);
    let states = if groups == 1 { 0 } else { groups * batch.min(targets) };
    let partials = gpu.allocate(states as usize * workload.state_bytes)?;
    let trap = gpu.allocate(if workload.traps { size_of::<u64>() } else { 0 })?;
    if workload.traps {
        gpu.write(&trap, 0, &NO_TRAP.to_le_bytes())?;
    }

    let slices = seconds / SLICE.as_secs_f64();
    let waits = progress.is_some() || workload.is_guess || slices > 1.0;
    let units = targets.div_ceil(shape.block_targets()) * groups;
    let fills_card = 4 * u64::from(gpu.limits().processors);
    let first_slice = if workload.is_guess { 0 } else { (units as f64 / slices) as u64 };
    let mut pacer = Pacer::new(units, first_slice, fills_card, progress);

    let mut call = CallWords::new(schedule, inputs, output, &partials, &trap);
    let grid =
        |blocks: u64| Launch { blocks: blocks as u32, threads: shape.threads, shared_bytes: 0 };
    for first_target in (0..targets).step_by(batch as usize) {
        let count = batch.min(targets - first_target);
        let blocks = count.div_ceil(shape.block_targets());
        call.set_batch(first_target, count, blocks);
        let mut launch = |units: Range<u64>| {
            gpu.launch(module, PAIRS, grid(units.end - units.start), call.starting_at(units.start))
        };
        if waits {
            pacer.run(blocks * groups, |units| launch(units).and_then(|()| gpu.synchronize()))?;
        } else {
            launch(0..blocks * groups)?;
        }
        if groups > 1 {
            let blocks = count.div_ceil((shape.threads / merge_lanes).into());
            gpu.launch(module, MERGE, grid(blocks), call.starting_at(0))?;
        }
        // Batches go by target, so the first with a trap has the lowest.
        if workload.traps
            && let Some((pair, site)) = read_trap(gpu, &trap)?
        {
            return Ok(Some(Trap {
                target: first_target + pair / sources,
                source: pair % sources,
                site,
            }));
        }
    }
    pacer.finish().map(|()| None)
}

/// The number within its batch of the lowest pair that trapped, and of the site.
fn read_trap(gpu: &Gpu, trap: &Memory) -> Result<Option<(u64, u32)>> {
    let mut bytes = [0; size_of::<u64>()];
    gpu.read(trap, 0, &mut bytes)?;
    let word = u64::from_le_bytes(bytes);
    Ok((word != NO_TRAP).then_some((word >> TrapSite::BITS, (word % (1 << TrapSite::BITS)) as u32)))
}

/// The template's `Call`, a word for each member.
struct CallWords(Vec<u64>);

impl CallWords {
    fn new(
        schedule: &Schedule,
        inputs: &Inputs,
        output: &Storage,
        partials: &Memory,
        trap: &Memory,
    ) -> Self {
        let mut words = vec![0; 4];
        words.extend([inputs.buffers[1].len() as u64, schedule.group_len, schedule.groups]);
        words.extend([schedule.merge_lanes.into(), partials.address(), trap.address()]);
        for buffer in [output].iter().chain(&inputs.buffers) {
            words.extend([
                buffer.address().unwrap_or(0),
                buffer.len() as u64,
                buffer.plane_stride() as u64,
                1,
            ]);
        }
        words.extend(&inputs.scalars);
        Self(words)
    }

    fn set_batch(&mut self, first_target: u64, targets: u64, blocks: u64) {
        self.0[1..4].copy_from_slice(&[first_target, targets, blocks]);
    }

    fn starting_at(&mut self, first_unit: u64) -> &[u64] {
        self.0[0] = first_unit;
        &self.0
    }
}
