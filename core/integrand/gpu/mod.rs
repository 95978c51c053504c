//! Runs integrals on a GPU.
//!
//! The batch goes through `tiers`. In each, `thread_groups` do whole integrals and mark those
//! that outgrow them, which the next tier starts again. What is left gets the `whole_gpu`.

mod source;
mod thread_groups;
mod tiers;
mod whole_gpu;

use std::cell::Cell;
use std::ops::Range;

use self::tiers::{Shape, Tier, Workload};
use super::job::{Job, OnTrap};
use crate::cuda::{Limits, Memory};
use crate::exec::{Bound, Code, Executor, Plan, Source};
use crate::memo::{id, memo};
use crate::storage::Storage;
use crate::{Device, Result, explain};

/// The most integrals that go through the tiers together, which bounds the lists of marked ones.
const CHUNK: u64 = 1 << 20;

/// A call under way.
struct Run<'a> {
    device: &'a Device,
    exec: Executor<'a>,
    job: &'a Job<'a>,
    workload: &'a Workload,
    inputs: Bound<'a>,
    /// How many integrals are finished.
    finished: u64,
    /// The lowest integral that is known to trap, and its site.
    trap: Option<(u64, u32)>,
    may_have_deferred: &'a Cell<bool>,
}

/// Integrals that are yet to be done.
struct Batch {
    first: u64,
    len: u64,
    /// A `u32` for each, counted from `first`, in no order. Without it they are consecutive.
    offsets: Option<Memory>,
}

/// The CUDA that a call starts with.
pub(super) fn source(job: &Job, limits: &Limits) -> Result<String> {
    let workload = workload(job)?;
    let shape = workload
        .tiers(job, limits)
        .first()
        .map_or(Shape::WholeGpu, |tier| Shape::ThreadGroups(tier.group_size));
    source::write(job.method, workload, shape)
}

/// The plan that fills `output`. It waits for the GPU only if an integral can trap, be deferred or outgrow its threads.
pub(super) fn plan<'a>(
    job: &'a Job,
    output: &'a Storage,
    on_trap: OnTrap<'a>,
    may_have_deferred: &'a Cell<bool>,
) -> Result<Plan<'a>> {
    let (device, workload, inputs) =
        (job.inputs.device(), workload(job)?, Bound::new(output, &job.inputs));
    let (tiers, len) = (workload.tiers(job, device.limits()), job.len as u64);
    Ok(Plan::host(device, move |exec| {
        let mut run =
            Run { device, exec, job, workload, inputs, finished: 0, trap: None, may_have_deferred };
        (0..len).step_by(CHUNK as usize).try_for_each(|first| {
            run.chunk(&tiers, first..len.min(first + CHUNK))?;
            run.trap.map_or(Ok(()), |(item, site)| Err(on_trap(item, site)))
        })
    }))
}

fn workload(job: &Job) -> Result<&'static Workload> {
    memo(id(job.method), |_| Ok(Workload::of(job.method)))
}

impl Run<'_> {
    fn chunk(&mut self, tiers: &[Tier], range: Range<u64>) -> Result<()> {
        let mut batch = Batch { first: range.start, len: range.end - range.start, offsets: None };
        let name = self.job.method.kernel.name();
        for &tier in tiers {
            explain::schedule(
                name,
                format_args!("{} integrals, {} threads each", batch.len, tier.group_size),
            );
            batch = self.by_thread_groups(tier, &batch)?;
            if batch.len == 0 {
                return Ok(());
            }
        }
        explain::schedule(name, format_args!("{} integrals, on the whole GPU", batch.len));
        self.may_have_deferred.set(self.job.method.may_defer);
        self.by_whole_gpu(&batch)
    }

    fn code(&self, shape: Shape) -> Result<&'static Code> {
        let method = self.job.method;
        Code::load(self.device, (id(method), shape), || {
            let (entries, text) =
                (source::entries(method, shape), source::write(method, self.workload, shape)?);
            Ok(Source { name: method.kernel.name(), entries, text })
        })
    }

    fn note_trap(&mut self, integral: u64, site: u32) {
        self.trap = self.trap.into_iter().chain([(integral, site)]).min();
    }

    /// The call's progress, with work under way that is worth `begun` integrals.
    fn fraction(&self, begun: f64) -> f64 {
        (self.finished as f64 + begun) / self.job.len as f64
    }
}
