//! Runs integrals on the CPU.
//!
//! A batch is cut into *groups* of neighbours. A group alternates between short serial stages, with
//! an integral in each lane, and *units* of sampling, which any thread may do and whose records it
//! takes in order. `schedule` gives each thread groups of its own, and the units of one group to
//! all of them when there are too few. An integral's sums follow from its own counts alone, so its
//! bits depend neither on the threads nor on the rest of the batch.

mod fields;
mod levels;
mod programs;
mod regions;
mod schedule;
mod sum;
mod term;

use super::job::{Job, OnTrap};
use super::method::{Method, Scheme};
use crate::Result;
use crate::exec::Plan;
use crate::memo::{id, memo};
use crate::storage::Storage;

enum Programs {
    Levels(Box<levels::Programs>),
    Regions(Box<regions::Programs>),
}

impl Programs {
    fn new(method: &Method) -> Result<Self> {
        Ok(match &method.scheme {
            Scheme::Levels(scheme) => Self::Levels(levels::Programs::new(method, scheme)?.into()),
            Scheme::Regions(scheme) => {
                Self::Regions(regions::Programs::new(method, scheme)?.into())
            }
        })
    }
}

/// The plan that fills `output` with the job's estimates.
pub(super) fn plan<'a>(
    job: &'a Job,
    output: &'a mut Storage,
    on_trap: OnTrap<'a>,
) -> Result<Plan<'a>> {
    let programs = memo(id(job.method), |_| Programs::new(job.method))?;
    Ok(Plan::host(job.inputs.device(), move |exec| {
        let trap = match programs {
            Programs::Levels(programs) => {
                schedule::run(job, &programs.common, output, exec, |part| {
                    levels::Run::new(programs, part)
                })
            }
            Programs::Regions(programs) => {
                schedule::run(job, &programs.common, output, exec, |part| {
                    regions::Run::new(programs, part)
                })
            }
        };
        trap?.map_or(Ok(()), |(item, site)| Err(on_trap(item as u64, site)))
    }))
}
