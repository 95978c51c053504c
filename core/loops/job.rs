//! A call that is checked and lowered, and what a loop skeleton does with it.

use std::fmt;
use std::ops::ControlFlow;

use super::stages::Trap;
use super::workload::Shape;
use super::{Compiled, Signature};
use crate::cuda::Limits;
use crate::device::note_cpu_call;
use crate::element::Flat;
use crate::exec::{Executor, Plan};
use crate::hook::Hook;
use crate::storage::Storage;
use crate::view::Inputs;
use crate::{Device, Error, Result, explain};

pub(crate) struct Job<'a> {
    pub(crate) compiled: &'static Compiled,
    pub(crate) inputs: Inputs<'a>,
    /// How many there are.
    pub(crate) targets: usize,
    pub(crate) sources: usize,
    /// Whether the skeleton must leave out the pairs of equal index. It need not if the stages
    /// [do](Signature::skips_by_id).
    pub(crate) skip_self: bool,
    pub(crate) forced: Hook<Shape>,
    /// Whoever runs the job sets it.
    pub(crate) on_trap: OnTrap<'a>,
}

/// Gives the error for the lowest pair that trapped.
pub(crate) type OnTrap<'a> = &'a dyn Fn(Trap) -> Error;

/// A loop around the stages.
pub(crate) trait Skeleton {
    /// All the CUDA that it would run.
    fn source(&self, job: &Job) -> Result<String>;

    /// The plan that fills `output`. The job has at least one pair.
    fn plan<'a>(&'a self, job: &'a Job, output: &'a mut Storage) -> Result<Plan<'a>>;
}

impl<'a> Job<'a> {
    /// Lowers the kernel if its `signature` is new.
    pub(crate) fn new(
        signature: Signature,
        inputs: Inputs<'a>,
        [targets, sources]: [usize; 2],
    ) -> Result<Self> {
        let compiled = Compiled::get(signature, &inputs)?;
        let on_trap = &|_| Error::internal("a job trapped that was not meant to run");
        Ok(Self {
            compiled,
            inputs,
            targets,
            sources,
            skip_self: false,
            forced: Hook::NONE,
            on_trap,
        })
    }

    /// The result for targets of this `shape`, or the counts of so many `bins`.
    pub(crate) fn run(
        &self,
        skeleton: &dyn Skeleton,
        (shape, bins): (&[usize], usize),
        exec: Executor,
    ) -> Result<Storage> {
        let (device, reduction) = (self.device(), &self.compiled.stages.reduction);
        let has_pairs = self.has_pairs();
        let mut output = match (reduction.is_histogram, has_pairs) {
            (true, _) => Storage::filled(device, &[bins], &u64::__layout(), &[0])?,
            (false, true) => Storage::allocate(device, shape, self.compiled.output_bytes)?,
            (false, false) => {
                Storage::filled(device, shape, &reduction.output, &reduction.of_nothing())?
            }
        };
        let plan =
            if has_pairs { skeleton.plan(self, &mut output)? } else { Plan::nothing(device) };
        exec.run(plan).map(|()| output)
    }

    /// If not, no stage may run: what was hoisted is work that Rust would not have done.
    pub(crate) fn has_pairs(&self) -> bool {
        self.targets > 0 && self.sources > usize::from(self.skip_self)
    }

    /// How a slice of CPU tasks ends, whose `lowest` trap is also that of the call.
    pub(crate) fn end_slice(&self, lowest: Option<Trap>) -> Result<ControlFlow<()>> {
        lowest.map_or(Ok(ControlFlow::Continue(())), |trap| Err((self.on_trap)(trap)))
    }

    /// If the CPU runs the call, says so, and dumps its CUDA `source` if that is asked for.
    pub(crate) fn note(&self, source: impl FnOnce() -> Result<String>) -> Result<()> {
        if self.device().is_gpu() { Ok(()) } else { note_cpu_call(self.name(), source) }
    }

    /// Tells the user how the call is laid out.
    pub(crate) fn explain(&self, how: fmt::Arguments) {
        let Self { targets, sources, .. } = self;
        let how = format_args!("{targets} targets and {sources} sources, {how}");
        explain::schedule(self.name(), how);
    }

    pub(crate) fn name(&self) -> &'static str {
        self.compiled.signature.kernel.name()
    }

    pub(crate) fn device(&self) -> &Device {
        self.inputs.device()
    }

    /// The limits to schedule CUDA for.
    pub(crate) fn limits(&self) -> &Limits {
        self.device().limits()
    }
}
