//! One stencil's own steps as a chain, for the sake of the columns that need not move.

use std::ops::Range;

use super::joined::{MOST_WORDS, Stencil, chain_of};
use super::{Array, Code, Link, Signature, Traffic};
use crate::Result;
use crate::element::Layout;
use crate::exec::{Executor, SLICE};
use crate::ir::Buffer;
use crate::stencil::gpu::{self, Chained};
use crate::stencil::job::{Advanced, Job, Stepper};
use crate::storage::Storage;
use crate::view::Inputs;

/// With fewer steps, the copies before and after take more than the passes save.
const FEWEST_STEPS: u64 = 4;

struct Steps<'a> {
    job: &'a Job<'a>,
    stencil: Stencil,
    chained: Chained,
    grid: &'a mut Storage,
    spare: &'a mut Storage,
}

/// Gets ready to take `total` steps of `grid` on a GPU, if that is quicker than by the stencil's other schedules.
pub(in crate::stencil) fn stepper<'a>(
    job: &'a Job,
    grid: &'a mut Storage,
    spare: &'a mut Storage,
    total: u64,
) -> Option<impl Stepper + use<'a>> {
    schedule(job, total).map(|(stencil, chained)| Steps { job, stencil, chained, grid, spare })
}

/// The CUDA of that.
pub(in crate::stencil) fn source(job: &Job, total: u64) -> Option<Result<String>> {
    schedule(job, total).map(|(_, chained)| chained.source())
}

fn schedule(job: &Job, total: u64) -> Option<(Stencil, Chained)> {
    let (lowered, own) = (job.lowered, job.inputs.buffers().len() as u32);
    let is_plain = lowered.traps.is_empty() && job.slab.is_none() && lowered.outputs.len() > 1;
    let has_room = job.inputs.scalars.len() + 4 * own as usize <= MOST_WORDS;
    if !is_plain
        || !has_room
        || total < FEWEST_STEPS
        || !Chained::may_pay(job, lowered.item_bytes())
    {
        return None;
    }
    let stencil = Stencil::of(job).ok()?;
    let layout =
        Layout::tuple(lowered.outputs.iter().map(|column| ("", Layout::Scalar(column.scalar))));
    let link = Link {
        name: lowered.kernel.name(),
        code: Code::Stencil { lowered, counts: true },
        reads: (0..=own).map(|number| (Buffer(number), true)).collect(),
        writes: vec![(Buffer(own + 1), layout.clone())],
    };
    let signature = Signature {
        links: vec![link],
        is_constant: (0..=own).map(|number| number < own).collect(),
        results: vec![(
            Buffer(own + 1),
            Array { layout, replaces: Some(Buffer(own)), is_private: true },
        )],
        step: None,
        is_carried: true,
        leaves_fixed: false,
    };
    let scalars = job.inputs.scalars.iter().copied().chain(stencil.scalars());
    let chain = chain_of(signature, &Vec::from_iter(scalars)).ok()?;
    chain.columns.iter().find(|stored| stored.traffic != Traffic::Dense)?;
    let chained = Chained::choose(chain, job, |depth| total.is_multiple_of(depth), true).ok()?;
    let is_slower = gpu::blocked_seconds(job, total)
        .is_some_and(|other| other < chained.step_seconds() * total as f64);
    (!is_slower).then_some((stencil, chained))
}

impl Stepper for Steps<'_> {
    fn depth(&self) -> u64 {
        self.chained.depth()
    }

    fn steps_in_slice(&self) -> u64 {
        (SLICE.as_secs_f64() / self.chained.step_seconds()) as u64
    }

    fn advance(&mut self, steps: Range<u64>, exec: Executor) -> Result<Advanced> {
        let (own, mut inputs) = (self.job, Inputs::new(self.grid.device().clone()));
        own.inputs
            .buffers()
            .chain([&*self.grid])
            .try_for_each(|array| inputs.borrow(array).map(drop))?;
        inputs.push(own.inputs.scalars.iter().copied().chain(self.stencil.scalars()));
        let job = self.stencil.job(own.lowered, inputs, &own.extents);
        let are_ready = steps.start > 0;
        if self.chained.run(&job, &[self.spare], steps, are_ready, exec)?[0] {
            self.grid.exchange(self.spare);
        }
        Ok(Advanced::Fully(None))
    }
}
