//! The loop over cell lists, for a cutoff. `locate` reads the positions, and `cpu` or `gpu` sorts them into
//! cells and loops over those.

mod cpu;
mod gpu;
mod locate;

use crate::exec::Plan;
use crate::loops::near::Near;
use crate::loops::{Job, Skeleton};
use crate::spatial::cells::Grid;
use crate::storage::Storage;
use crate::{Error, ErrorKind, Result};

/// Items and slots are numbered in 32 bits, and there are up to four slots for each source.
const MOST_ITEMS: usize = (1 << 30) - 1;

impl Skeleton for Near {
    fn source(&self, job: &Job) -> Result<String> {
        gpu::cuda_source(job)
    }

    fn plan<'a>(&self, job: &'a Job, output: &'a mut Storage) -> Result<Plan<'a>> {
        let (name, targets, sources) = (job.name(), job.targets, job.sources);
        if targets.max(sources) > MOST_ITEMS {
            let message = format!(
                "`within` takes up to {MOST_ITEMS} items a side, but `{name}` has {targets} targets \
                 and {sources} sources; work in smaller parts"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let space = job.compiled.signature.near.space()?;
        let grid = Grid::new(&self.geometry(space)?, space, sources);
        let run = if job.device().is_gpu() { gpu::run } else { cpu::run };
        Ok(Plan::host(job.device(), move |exec| run(job, grid, output, exec)))
    }
}
