//! A call that is checked and compiled, as a back end gets it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::method::Method;
use super::{cpu, gpu};
use crate::ir::TrapSite;
use crate::view::Inputs;
use crate::{Error, ErrorKind};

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

/// One call, of at least one integral.
pub(super) struct Job<'a> {
    pub(super) compiled: Arc<Compiled>,
    pub(super) inputs: Inputs<'a>,
    /// The number of integrals.
    pub(super) len: usize,
    /// About how many samples the easiest and the hardest of them can take.
    pub(super) evaluations: RangeInclusive<u64>,
    /// How many threads of a GPU a test wants each integral to start with. More than a block has
    /// means the whole card.
    pub(super) wish: Option<u32>,
}

impl Job<'_> {
    pub(super) fn method(&self) -> &Method {
        &self.compiled.method
    }

    /// The error for the first trap of the lowest integral that has one.
    pub(super) fn trap_error(&self, integral: u64, site: u32) -> Error {
        let Method { kernel, traps, .. } = self.method();
        let TrapSite { message, file, line } = match TrapSite::numbered(traps, site) {
            Ok(site) => site,
            Err(error) => return error,
        };
        let name = kernel.name();
        let message =
            format!("`{name}` failed at {file}:{line}, first for integral {integral}: {message}");
        Error::new(ErrorKind::Trap, message)
    }
}
