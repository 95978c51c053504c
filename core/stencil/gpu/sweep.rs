//! What one launch is told: the `Sweep` of `templates/stencil/update.cu`.

use std::ops::Range;

use crate::stencil::job::Job;
use crate::storage::Storage;

/// Some steps of a call, from one array to another.
pub(super) struct Sweep<'a> {
    pub(super) job: &'a Job<'a>,
    /// The grid that is stepped, if there is one.
    pub(super) grid: Option<&'a Storage>,
    pub(super) output: &'a Storage,
    pub(super) steps: Range<u64>,
    /// The step from which traps and checks count.
    pub(super) origin: u64,
    /// The address of the trap's word.
    pub(super) trap: u64,
    /// The address of the memory that the schedule asked for.
    pub(super) scratch: u64,
    /// The members that `until` or `record` adds.
    pub(super) watch: &'a [u64],
}

impl Sweep<'_> {
    /// The parameter of a kernel whose `Call` is a schedule's `own` members and then a `Sweep`.
    pub(super) fn words(&self, own: &[u64]) -> Vec<u64> {
        let Self { job, steps, .. } = self;
        let mut words = own.to_vec();
        words.extend(job.shape.map(|extent| extent as u64));
        words.extend(job.free.iter().flat_map(|free| [free.start as u64, free.end as u64]));
        words.extend([
            job.first_step,
            steps.start,
            steps.end - steps.start,
            self.origin,
            self.trap,
        ]);
        words.extend(self.watch);
        words.extend(self.output.words());
        words.extend(job.inputs.buffers().chain(self.grid).flat_map(Storage::words));
        words.extend(job.inputs.scalars.iter().map(|scalar| scalar.bits()));
        words
    }
}
