//! The loops for a cutoff. `locate` reads the positions, and `cpu` or `gpu` sorts them into cells. Those then
//! run the kernel over the cells, or list what is near. `listed` runs it over such a list.

mod cpu;
mod gpu;
mod listed;
mod locate;

use crate::exec::{Executor, Plan};
use crate::loops::near::Near;
use crate::loops::{Job, Skeleton};
use crate::spatial::cells::Grid;
use crate::spatial::neighbours::Orders;
use crate::storage::Storage;
use crate::{Error, ErrorKind, Result};

/// Items and slots are numbered in 32 bits, and there are up to four slots for each source.
const MOST_ITEMS: usize = (1 << 30) - 1;

impl Skeleton for Near {
    fn source(&self, job: &Job) -> Result<String> {
        gpu::cuda_source(job)
    }

    fn plan<'a>(&'a self, job: &'a Job, output: &'a mut Storage) -> Result<Plan<'a>> {
        let run = if job.device().is_gpu() { gpu::run } else { cpu::run };
        let grid = grid(self, job)?;
        Ok(Plan::host(job.device(), move |exec| run(job, grid, output, exec)))
    }
}

/// How lists name a source.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Naming {
    /// By its index. They hold just the pairs that count.
    Index,
    /// By its place in the [order](Lister::into_orders). They may hold some that are just beyond the cutoff.
    Place,
}

/// Sorted items, from which it lists the sources of each target. Its `cursors` are a `u64` for each target.
pub(crate) trait Lister {
    /// Adds the length of each list to its cursor.
    fn count(&mut self, cursors: &mut Storage, exec: Executor) -> Result<()>;

    /// Then writes each list to the `u32` of `names`, going down from its cursor. The cursors rise with the targets.
    fn fill(&mut self, cursors: &mut Storage, names: &mut Storage, exec: Executor) -> Result<()>;

    fn into_orders(self: Box<Self>) -> Result<Orders>;
}

/// Sorts the items of a `job` that has at least one pair.
pub(crate) fn lister<'a>(
    near: &Near,
    job: &'a Job,
    naming: Naming,
    exec: Executor,
) -> Result<Box<dyn Lister + 'a>> {
    let grid = grid(near, job)?;
    Ok(match job.device().is_gpu() {
        true => Box::new(gpu::Cells::new(job, grid, Some(naming), exec)?),
        false => Box::new(cpu::Listing::new(job, grid, naming, exec)?),
    })
}

fn grid(near: &Near, job: &Job) -> Result<Grid> {
    let (name, targets, sources) = (job.name(), job.targets, job.sources);
    if targets.max(sources) > MOST_ITEMS {
        let message = format!(
            "`within` takes up to {MOST_ITEMS} items a side, but `{name}` has {targets} targets \
             and {sources} sources or images of them; work in smaller parts"
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let space = job.compiled.signature.near.space()?;
    Ok(Grid::new(&near.geometry(space)?, near.bands, space, sources))
}
