//! The loop over lists in compressed sparse rows. For a GPU, `tables` deal them out to warps once. The `cpu`
//! loop deals them out as it goes.

mod cpu;
mod gpu;
mod tables;

pub(super) use self::gpu::{loads_ahead, seconds};
use crate::Result;
use crate::exec::Plan;
use crate::loops::{Job, Skeleton};
use crate::spatial::lists::Csr;
use crate::storage::Storage;

impl Skeleton for Csr {
    fn source(&self, job: &Job) -> Result<String> {
        gpu::cuda_source(job)
    }

    fn plan<'a>(&'a self, job: &'a Job, output: &'a mut Storage) -> Result<Plan<'a>> {
        if job.device().is_gpu() {
            gpu::plan(self, job, output)
        } else {
            cpu::plan(self, job, output)
        }
    }
}
