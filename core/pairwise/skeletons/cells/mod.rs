//! Neighbourhoods: which sources a target meets, when that is not all of them.
//!
//! `settings` checks a cutoff and a box, and `form` puts them into the kernel as IR, which alone
//! decides what pairs count. So the cell lists only have to offer each such pair once: `locate`
//! reads the positions, `grid` maps them to cells, and `cpu` or `gpu` loops over those.

mod builder;
mod cpu;
mod form;
mod gpu;
mod grid;
mod locate;
mod settings;

use std::sync::OnceLock;

pub use builder::BoxSize;
pub(super) use form::Form;
pub(super) use gpu::cuda_source;
pub(super) use settings::Near;

use self::grid::Grid;
use super::job::Job;
use super::stages::Trap;
use crate::cuda::Module;
use crate::device::Backend;
use crate::memo::Memo;
use crate::storage::Storage;
use crate::{Error, ErrorKind, Result};

/// Items and slots are numbered in 32 bits, and there are up to four slots for each source.
const MOST_ITEMS: usize = (1 << 30) - 1;

/// What this module compiles for one kernel.
#[derive(Default)]
pub(super) struct Cache {
    programs: OnceLock<Result<cpu::Programs>>,
    /// By the GPU's id.
    locators: Memo<u64, gpu::Locators>,
    /// By the GPU's id, and whether pairs of equal index are left out.
    loops: Memo<(u64, bool), Module>,
}

impl Near {
    /// Whether [`run`](Self::run) has a better loop than the one over all pairs.
    pub(super) fn has_own_loop(&self) -> bool {
        self.cutoff.is_some()
    }

    /// Whether every target meets every source, where that lies.
    pub(super) fn is_everywhere(&self) -> bool {
        self.cutoff.is_none() && self.size.is_none()
    }

    pub(super) fn run(&self, job: Job, output: &mut Storage) -> Result<Option<Trap>> {
        let signature = &job.compiled.signature;
        if job.targets.max(job.sources) > MOST_ITEMS {
            let message = format!(
                "`within` takes up to {MOST_ITEMS} items a side, but `{}` has {} targets and {} \
                 sources; work in smaller parts",
                signature.kernel.name(),
                job.targets,
                job.sources
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let space = signature.near.space()?;
        let grid = Grid::new(&self.geometry(space)?, space, job.sources);
        match job.inputs.device().backend().clone() {
            Backend::Cpu => cpu::run(job, &grid, output),
            Backend::Cuda(gpu) => gpu::run(&gpu, job, &grid, output),
        }
    }
}
