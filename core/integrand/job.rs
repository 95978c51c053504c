//! A call that is checked and compiled, as a back end gets it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::method::Method;
use super::{cpu, gpu};
use crate::Error;
use crate::ir::TrapSite;
use crate::view::Inputs;

/// What is kept of a kernel and a rule for later calls.
pub(super) struct Compiled {
    pub(super) method: Method,
    pub(super) cpu: cpu::Plans,
    pub(super) gpu: gpu::Kernels,
}

impl Compiled {
    pub(super) fn new(method: Method) -> Self {
        Self { cpu: cpu::Plans::default(), gpu: gpu::Kernels::default(), method }
    }
}

/// One call. A back end gets it only if it has an integral.
pub(super) struct Job<'a> {
    pub(super) compiled: Arc<Compiled>,
    pub(super) inputs: Inputs<'a>,
    /// The number of integrals.
    pub(super) len: usize,
    /// How many a GPU's teams are chosen for. A later attempt keeps that of the batch, so that the
    /// order of an integral's sums does not depend on which others were deferred.
    pub(super) batch: usize,
    /// About how many samples the easiest and the hardest of them can take.
    pub(super) evaluations: RangeInclusive<u64>,
    /// How many threads of a GPU a test wants each integral to start with. More than a block has
    /// means the whole card.
    pub(super) wish: Option<u32>,
}

/// How a back end's work on a job ended.
pub(super) enum Outcome {
    Done {
        may_have_deferred: bool,
    },
    /// With the first trap of the lowest item that has one.
    Trapped {
        item: u64,
        site: u32,
    },
}

impl Job<'_> {
    pub(super) fn method(&self) -> &Method {
        &self.compiled.method
    }

    /// The error for the first trap of the lowest integral that has one.
    pub(super) fn trap_error(&self, integral: u64, site: u32) -> Error {
        let Method { kernel, traps, .. } = self.method();
        TrapSite::error_of(traps, site, kernel, format_args!("integral {integral}"))
    }
}
