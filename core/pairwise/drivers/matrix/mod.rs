//! All pairs on the tensor cores, for wide items and for many columns.
//!
//! This is speculative. The first products cancel for near pairs, and `f16` has little range. So each
//! pair and each result is tested, and what fails is *spoilt*: those targets go through the plain skeleton after
//! all. A sample of the targets goes first, so that little is wasted.

mod batches;
mod epilogue;
mod lower;
mod schedule;
mod source;
mod sweep;

use self::lower::Lowered;
use self::sweep::{Job, Targets};
use super::Call;
use crate::element::{Flat, Layout};
use crate::exec::Executor;
use crate::ir::passes::{FloatMode, WIDE};
use crate::loops::Signature;
use crate::memo::memo;
use crate::pairwise::domain::Domain;
use crate::pairwise::op::Op;
use crate::primitives::scatter::scatter;
use crate::reduce::{End, Reducer, Request};
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::kernel_builder::{KernelBuilder, parts_of};
use crate::view::{Inputs, Item, Node, ViewSignature};
use crate::{Result, explain};

/// With fewer items on a side, packing the other takes longer than the pairs do.
const FEWEST_ITEMS: usize = 192;

/// With fewer pairs, no kernel takes as long as the launches.
const FEWEST_PAIRS: usize = 1 << 20;

/// The fewest numbers of a source that can make a product.
const NARROWEST: usize = 8;

/// The targets of a sample.
const SAMPLE: usize = 128;

/// The CUDA of a call that would take the tensor cores.
pub(super) fn cuda_source(op: &Op, request: &Request) -> Result<Option<String>> {
    job(op, request)?.map(|job| source::all(&job)).transpose()
}

/// The result of a call that is on one rank, by the tensor cores if they serve.
pub(super) fn run(call: &Call, request: &Request, exec: Executor) -> Result<Storage> {
    let op = &call.op;
    let is_on_gpu = op.arguments.iter().find_map(Node::device).is_none_or(|device| device.is_gpu());
    let job = if is_on_gpu { job(op, request)? } else { None };
    let Some(job) = job.filter(|job| job.inputs.device().is_gpu()) else {
        return op.run(request, exec);
    };
    let (lowered, name) = (job.lowered, op.kernel.name());
    let mut start = 0.0;
    let mut shifts = None;
    if lowered.are_means {
        let logits = Call { op: Op { kernel: logits(op.kernel)?, ..op.clone() }, ..*call };
        shifts =
            Some(run(&logits, &Reducer::Extreme(End::Greatest).into(), exec.within(0.0..0.3))?);
        start = 0.3;
    }
    let mut job: Job = job;
    shifts.iter().try_for_each(|shifts| job.inputs.borrow(shifts).map(drop))?;

    let (device, shape) = (job.inputs.device(), &op.arguments[0].shape);
    let new_output = || match request.reducer {
        Reducer::Histogram => Storage::filled(device, &[request.bins], &u64::__layout(), &[0]),
        _ => Storage::allocate(device, shape, lowered.output.bytes()),
    };
    // A histogram's counts cannot be taken back.
    let most_spoilt = |count: usize| if request.reducer == Reducer::Histogram { 0 } else { count };
    let plainly = |start: f64| {
        explain::schedule(name, "the data defeats the tensor cores");
        op.run(request, exec.within(start..1.0))
    };
    let (targets, mut output) = (job.targets, new_output()?);
    if targets >= 4 * SAMPLE {
        // It is uneven, since data may have a period.
        let sample = Vec::from_iter((0..SAMPLE).map(|k| {
            (k * (targets / SAMPLE) + k * k * 48_271 % 65_537 % (targets / SAMPLE)) as u32
        }));
        if job
            .sweep(Targets::Sample(&sample), &output, most_spoilt(SAMPLE / 4), Executor::QUIET)?
            .is_none()
        {
            drop(output);
            return plainly(start);
        } else if request.reducer == Reducer::Histogram {
            output = new_output()?;
        }
    }
    explain::schedule(
        name,
        format_args!("{targets} targets and {} sources, on the tensor cores", job.sources),
    );
    let most = most_spoilt(targets / 2);
    let mut spoilt = job.sweep(
        Targets::All,
        &output,
        if job.has_gaps() { targets } else { most },
        exec.within(start..0.8),
    )?;
    if let Some(again) = spoilt.as_ref().filter(|again| job.has_gaps() && !again.is_empty()) {
        spoilt = job.sweep(Targets::Spoilt(again), &output, most, exec.within(0.8..0.9))?;
    }
    let Some(spoilt) = spoilt else {
        drop(output);
        return plainly(0.9);
    };
    if !spoilt.is_empty() {
        explain::schedule(
            name,
            format_args!("{} targets are spoilt, and taken again", spoilt.len()),
        );
        let bytes = bytemuck::cast_slice(&spoilt);
        let indices = Storage::from_bytes(device, &[spoilt.len()], &u32::__layout(), bytes)?;
        let again = Op { domain: Domain::Targets(&spoilt, &indices), ..op.clone() };
        let results = again.run(request, exec.within(0.9..0.99))?;
        scatter((&results, &indices), &mut output, &lowered.output, exec)?;
    }
    exec.finish().map(|()| output)
}

/// The call as matrix products, if it has any and they should be quicker.
fn job<'a>(op: &Op<'a>, request: &Request) -> Result<Option<Job<'a>>> {
    let ([targets, sources], forced) =
        ([0, 1].map(|side| op.arguments[side].len()), op.matrix_bytes.get());
    let is_large =
        targets.min(sources) >= FEWEST_ITEMS && targets.saturating_mul(sources) >= FEWEST_PAIRS;
    let is_dense = matches!(op.domain, Domain::All) && op.near.is_everywhere();
    if !(is_large || forced.is_some() && targets > 0 && sources > 1)
        || !is_dense
        || forced == Some(0)
        || targets >> 32 != 0
    {
        return Ok(None);
    }
    let (scalars, slices) = parts_of(&op.kernel.parameters()[1]);
    if scalars.len() < NARROWEST && slices == 0 || op.check()? == FloatMode::Exact {
        return Ok(None);
    }
    let mut inputs = Inputs::new(Node::device_of(&op.arguments)?);
    // A value that is indexed is best read from memory.
    inputs.widest_value = NARROWEST - 1;
    let views: Vec<ViewSignature> = Node::bind_arguments(op.kernel, &op.arguments, &mut inputs)?;
    let dense =
        Signature::dense(op.kernel, op.mode, views, (request.into(), Some(sources)), &mut inputs);
    let signature = Signature { columns: None, is_for_cuda: true, ..dense };
    let Some(lowered) = memo(signature, |signature| Lowered::new(signature, &inputs))? else {
        return Ok(None);
    };
    let mut plain_cost = lowered.plain_cost;
    // That of a narrow kernel is quick to find out, and may be far higher if no guard spares it the tests of range.
    if op.kernel.widest_parameter() <= 2 * WIDE && op.kernel.output().width() <= WIDE {
        plain_cost = plain_cost.max(op.job(request)?.compiled.workload.pair.iter().sum());
    }
    let job =
        Job { lowered, inputs, targets, sources, skip_self: op.skip_self, plain_cost, forced };
    Ok(job.is_quicker().then_some(job))
}

/// The kernel that gives only the logit of another's `(logit, value)`.
fn logits(kernel: Kernel) -> Result<Kernel> {
    let derived = memo(kernel, |_| {
        let (traced, mut derived) = (kernel.trace()?, KernelBuilder::default());
        let Item { scalars, tables } =
            kernel.parameters().iter().map(|own| derived.take(own)).collect();
        let mut results =
            derived.builder.call_with(&traced.function, &scalars, Some(&tables), None);
        results.drain(1..kernel.output().width());
        let logit = Layout::Scalar(derived.builder.function().scalar(results[0]));
        derived.finish(kernel.name(), logit, results, traced.traps)
    });
    derived.copied()
}
