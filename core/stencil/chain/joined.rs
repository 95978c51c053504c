//! Makes a chain of a loop's calls, and runs it on their arrays.

use std::collections::HashMap;
use std::ops::Range;

use super::merge::merge;
use super::{Array, Chain, Code, Link, Signature};
use crate::exec::{Executor, SLICE};
use crate::graph::{Joined, Placed, Run};
use crate::hook::Hook;
use crate::ir::{Buffer, Constant, Scalar};
use crate::memo::memo;
use crate::stencil::gpu::Chained;
use crate::stencil::job::{Job, ScheduleOverride, Watch};
use crate::stencil::lowered::Lowered;
use crate::stencil::run;
use crate::storage::Storage;
use crate::view::{Inputs, Producer, Reason};
use crate::{Device, Error, Result};

/// A stencil as the code of a [`Stage`](crate::graph::Stage).
#[derive(Clone)]
pub(in crate::stencil) struct Stencil {
    lowered: &'static Lowered,
    shape: [usize; 3],
    free: [Range<usize>; 3],
    first_step: u64,
    forced: Hook<ScheduleOverride>,
}

impl Stencil {
    pub(in crate::stencil) fn of(job: &Job) -> Result<Self, Reason> {
        let Job { lowered, shape, first_step, forced, .. } = *job;
        if job.on_gpu.is_some() || lowered.loads_grid || job.len() == 0 {
            return Err("its own loop is quicker");
        } else if lowered.has_unknown_cost() {
            return Err("it has a loop of unknown length");
        }
        Ok(Self { lowered, shape, free: job.free.clone(), first_step, forced })
    }

    /// Another job on its grid, which has these `extents` for the user.
    pub(super) fn job<'a>(
        &self,
        lowered: &'static Lowered,
        inputs: Inputs<'a>,
        extents: &[usize],
    ) -> Job<'a> {
        let Self { shape, forced, .. } = *self;
        let (extents, free) = (extents.to_vec(), self.free.clone());
        Job {
            lowered,
            inputs,
            shape,
            grids: 1,
            extents,
            free,
            first_step: 0,
            slab: None,
            forced,
            on_gpu: None,
        }
    }

    /// See [`Code::Stencil`].
    pub(super) fn scalars(&self) -> impl Iterator<Item = Constant> {
        let ends = self.free.iter().flat_map(|free| [free.start as u64, free.end as u64]);
        [self.first_step].into_iter().chain(ends).map(size)
    }
}

fn size(number: u64) -> Constant {
    Constant::from_bits(Scalar::U64, number)
}

pub(super) fn chain_of(
    signature: Signature,
    scalars: &[Constant],
) -> Result<&'static Chain, Reason> {
    let types: Vec<_> = scalars.iter().map(|scalar| scalar.scalar()).collect();
    let merged = memo(signature, |signature| Ok(merge(signature, &types)));
    merged.map_err(|_| "it could not be lowered")?.as_ref().map_err(|&reason| reason)
}

/// The most 8-byte words of a chain's inputs, of the 512 that a launch may take.
pub(super) const MOST_WORDS: usize = 320;

/// A loop's calls as one.
struct Calls {
    chain: &'static Chain,
    /// The first stencil, whose grid all share.
    first: Stencil,
    device: Device,
    extents: Vec<usize>,
    scalars: Vec<Constant>,
    /// The slot of each input, and the one that each result goes to.
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    /// With none, it is an ordinary stencil.
    chained: Option<Chained>,
    /// The other copy of each array that a result replaces, as the last run left it.
    spares: Vec<Storage>,
}

/// See [`Join`](crate::graph::Join).
pub(crate) fn join(run: &Run) -> Result<(Box<dyn Joined>, String), Reason> {
    let stencils =
        || run.stages.iter().filter_map(|placed| placed.stage.code.downcast_ref::<Stencil>());
    let mut first = stencils().next().ok_or("none is a stencil")?.clone();
    first.forced = stencils()
        .map(|one| one.forced)
        .find(|forced| forced.get().is_some())
        .unwrap_or(Hook::NONE);
    let (device, extents) = (run.stages[0].stage.device.clone(), run.stages[0].stage.shape.clone());
    let is_other =
        |placed: &&Placed| placed.stage.shape != extents || placed.stage.device != device;
    if run.stages.iter().any(is_other)
        || stencils().any(|one| (one.shape, one.lowered.rank) != (first.shape, first.lowered.rank))
    {
        return Err("their grids differ");
    }
    let (inputs, is_lone) = (input_slots(run), run.stages.len() == 1);
    let scalars = run.stages.iter().flat_map(|placed| {
        let own = placed.stage.code.downcast_ref::<Stencil>().map_or_else(
            || first.shape[1..].iter().map(|&extent| size(extent as u64)).collect(),
            |stencil| Vec::from_iter(stencil.scalars()),
        );
        placed.stage.scalars.iter().copied().chain(own)
    });
    let scalars: Vec<_> = scalars.collect();
    let columns: usize = run.results.iter().map(|kept| kept.layout.width()).sum();
    if scalars.len() + 4 * inputs.len() > MOST_WORDS || columns == 0 {
        return Err("they have too many arguments, or leave nothing");
    }
    let outputs = run.results.iter().map(|kept| kept.replaces.unwrap_or(kept.slot)).collect();
    let leaves_fixed =
        is_lone && run.step.is_some() && first.lowered.is_stepping && run.results.len() == 1;
    let chain = chain_of(signature(run, &inputs, leaves_fixed)?, &scalars)?;
    let mut calls = Calls {
        chain,
        first,
        device,
        extents,
        scalars,
        inputs,
        outputs,
        chained: None,
        spares: Vec::new(),
    };
    if !leaves_fixed {
        calls.first.free = calls.first.shape.map(|extent| 0..extent);
    }
    if chain.plain.is_some() && (run.step.is_some() || !is_lone) {
        return Ok((Box::new(calls), "as one stencil".to_owned()));
    } else if !calls.device.is_gpu() || leaves_fixed {
        return Err("only a GPU takes several stages in a pass");
    }
    let job = calls.job(calls.first.lowered, Inputs::new(calls.device.clone()));
    let chained =
        Chained::choose(chain, &job, |depth| depth == 1 || run.step.is_some(), run.step.is_some())?;
    let how = chained.to_string();
    Ok((Box::new(Calls { chained: Some(chained), ..calls }), how))
}

/// The slots that a run reads before it writes them. Those that its results replace come last.
fn input_slots(run: &Run) -> Vec<usize> {
    let (mut inputs, mut written) = (Vec::new(), Vec::new());
    for Placed { reads, writes, .. } in &run.stages {
        inputs.extend(reads.iter().filter(|slot| !written.contains(slot)));
        written.extend(writes);
    }
    let replaced: Vec<_> = run.results.iter().filter_map(|kept| kept.replaces).collect();
    inputs.extend(&replaced);
    inputs.sort_by_key(|slot| (replaced.contains(slot), *slot));
    inputs.dedup();
    inputs
}

fn signature(run: &Run, inputs: &[usize], leaves_fixed: bool) -> Result<Signature, Reason> {
    let input =
        |slot| inputs.iter().position(|&own| own == slot).map(|number| Buffer(number as u32));
    let (mut made, mut next, mut links) = (HashMap::new(), inputs.len() as u32.., Vec::new());
    let lost = "an array is missing";
    for Placed { name, stage, reads, writes } in &run.stages {
        let code =
            match (stage.code.downcast_ref::<Stencil>(), stage.code.downcast_ref::<&Producer>()) {
                (Some(stencil), _) => Code::Stencil { lowered: stencil.lowered, counts: false },
                (_, producer) => Code::Items(producer.ok_or(lost)?),
            };
        let buffers = reads.iter().map(|&slot| made.get(&slot).copied().or(input(slot)));
        let reads = buffers.zip(&stage.arrays).map(|(buffer, array)| Some((buffer?, array.1)));
        let reads = reads.collect::<Option<_>>().ok_or(lost)?;
        let own: Vec<_> = stage
            .layouts
            .iter()
            .zip(&mut next)
            .map(|(layout, number)| (Buffer(number), layout.clone()))
            .collect();
        made.extend(writes.iter().zip(&own).map(|(&slot, own)| (slot, own.0)));
        links.push(Link { name, code, reads, writes: own });
    }
    let results = run.results.iter().map(|kept| {
        let array = Array {
            layout: kept.layout.clone(),
            replaces: kept.replaces.and_then(input),
            is_private: kept.is_private,
        };
        Some((made.get(&kept.slot).copied().or(input(kept.slot))?, array))
    });
    Ok(Signature {
        results: results.collect::<Option<_>>().ok_or(lost)?,
        links,
        is_constant: inputs.iter().map(|slot| run.constant.contains(slot)).collect(),
        step: run.step.and_then(input),
        is_carried: run.step.is_some(),
        leaves_fixed,
    })
}

impl Calls {
    fn job<'a>(&self, lowered: &'static Lowered, mut inputs: Inputs<'a>) -> Job<'a> {
        inputs.push(self.scalars.iter().copied());
        self.first.job(lowered, inputs, &self.extents)
    }

    fn inputs<'a>(&self, slots: &'a [Option<Storage>], count: usize) -> Result<Inputs<'a>> {
        let mut inputs = Inputs::new(self.device.clone());
        for &slot in &self.inputs[..count] {
            inputs.borrow(slots[slot].as_ref().ok_or_else(unfit)?)?;
        }
        Ok(inputs)
    }

    fn run_chained(
        &mut self,
        chained: &Chained,
        slots: &mut [Option<Storage>],
        steps: u64,
    ) -> Result<()> {
        let (chain, kept) = (self.chain, std::mem::take(&mut self.spares));
        let are_ready = !kept.is_empty();
        let allocate =
            |array: &Array| Storage::allocate(&self.device, &self.extents, array.layout.bytes());
        let mut kept = kept.into_iter();
        let spare = |array: &Array| {
            array.replaces.and_then(|_| kept.next()).map_or_else(|| allocate(array), Ok)
        };
        let spares: Vec<_> = chain.arrays.iter().map(spare).collect::<Result<_>>()?;
        let job = self.job(self.first.lowered, self.inputs(slots, self.inputs.len())?);
        let is_spare =
            chained.run(&job, &Vec::from_iter(&spares), 0..steps, are_ready, Executor::QUIET)?;

        let mut kept = Vec::new();
        for ((&slot, spare), (array, is_spare)) in
            self.outputs.iter().zip(spares).zip(chain.arrays.iter().zip(is_spare))
        {
            match slots[slot].as_mut().filter(|_| array.replaces.is_some()) {
                Some(own) if is_spare => own.exchange(kept.push_mut(spare)),
                Some(_) => kept.push(spare),
                None => slots[slot] = Some(spare),
            }
        }
        if chained.has_twins() {
            self.spares = kept;
        }
        Ok(())
    }
}

fn unfit() -> Error {
    Error::internal("joined calls do not have the arrays that they were recorded with")
}

impl Joined for Calls {
    fn drop_spares(&mut self) {
        self.spares.clear();
    }

    fn pace(&self) -> [u64; 2] {
        let cells = self.first.shape.iter().product::<usize>() as f64;
        let price = self.device.instructions_per_byte();
        let work: f64 =
            self.chain.apart.iter().map(|&(bytes, work)| work.max(price * bytes as f64)).sum();
        let seconds = match self.device.is_gpu() {
            true => (cells * work / self.device.limits().instructions_per_second()).max(1e-6),
            false => (cells * work * 4e-10).max(1e-6),
        };
        [self.chained.as_ref().map_or(1, Chained::depth), (SLICE.as_secs_f64() / seconds) as u64]
    }

    fn run(&mut self, slots: &mut [Option<Storage>], steps: u64) -> Result<()> {
        for buffer in self.chain.arrays.iter().filter_map(|array| array.replaces) {
            let array = slots[self.inputs[buffer.0 as usize]].as_mut();
            array.filter(|array| !array.is_borrowed()).ok_or_else(unfit)?.unshare()?;
        }
        if let Some(chained) = self.chained {
            return self.run_chained(&chained, slots, steps);
        }
        let lowered = self.chain.plain.as_ref().ok_or_else(unfit)?;
        let mut grid = slots[self.outputs[0]].take().ok_or_else(unfit)?;
        let outcome = self.inputs(slots, self.inputs.len() - 1).and_then(|inputs| {
            run::steps(
                &self.job(lowered, inputs),
                &mut grid,
                &mut None,
                steps,
                Watch::Nothing,
                Executor::QUIET,
            )
        });
        slots[self.outputs[0]] = Some(grid);
        outcome.map(drop)
    }
}
