//! Runs a plan's steps on its device.

use std::ops::{ControlFlow, Range};

use bytemuck::Pod;

use super::plan::Step;
use super::progress::Monitor;
use super::slicer::Slicer;
use super::{Launch, Plan, TrapWord, break_if};
use crate::Result;
use crate::cluster::Ranks;
use crate::cuda::graph::Node;
use crate::cuda::log::{Command, is_dry, with_log};
use crate::cuda::{Limits, Memory};
use crate::storage::host;

/// Runs the plans of one call, or of a part of one.
#[derive(Clone, Copy)]
pub(crate) struct Executor<'a> {
    /// Those that the call is spread over.
    pub(crate) ranks: Option<&'a Ranks>,
    pub(super) monitor: Option<Monitor<'a>>,
    /// Whether Python's signals can end the call. Unlike a monitor, that makes no short plan wait.
    pub(super) is_interruptible: bool,
    /// The part of the call's progress that its plans make.
    pub(super) span: [f64; 2],
}

impl Executor<'_> {
    /// For a small part of a call, which runs on this rank alone and reports nothing.
    pub(crate) const QUIET: Self =
        Self { ranks: None, monitor: None, is_interruptible: false, span: [0.0, 1.0] };

    /// A short plan that cannot trap, and that nobody watches, is only queued.
    pub(crate) fn run(self, mut plan: Plan) -> Result<()> {
        let units = plan.steps.iter().map(|step| match step {
            Step::Sliced(launch, _) => launch.blocks(),
            Step::Tasks(units, _) | Step::Repeat { blocks: units, .. } => *units,
            _ => 0,
        });
        let units = units.fold(0, u64::saturating_add);
        let mut slicer = Slicer::new(self, plan.device, plan.peers, units, plan.slicing);
        self.run_steps(&mut slicer, &mut plan)?;
        self.finish()
    }

    fn run_steps(self, slicer: &mut Slicer, plan: &mut Plan) -> Result<()> {
        for step in &mut std::mem::take(&mut plan.steps) {
            let trap = &plan.trap;
            match step {
                Step::Launch(launch) => queue(launch)?,
                Step::Sliced(launch, finished) => slicer.run(launch.blocks(), |blocks, _| {
                    queue_pieces(launch, blocks.clone(), plan.device.limits().most_blocks.into())?;
                    let Some(finished) = finished else { return Ok(ControlFlow::Continue(())) };
                    finished.set(launch.units.end.min(blocks.end * launch.units_per_block));
                    Ok(break_if(blocks.end < launch.blocks() && trap.read()?.is_some()))
                })?,
                Step::Tasks(units, work) => slicer.run(*units, work)?,
                Step::CheckTrap(error) => {
                    self.take_trap(trap)?.map_or(Ok(()), |(item, site)| Err(error(item, site)))?
                }
                Step::Host(work) => work(self)?,
                Step::Repeat { times, add, .. } => (0..*times).try_for_each(|time| {
                    add(plan, time);
                    self.run_steps(slicer, plan)
                })?,
            }
        }
        Ok(())
    }

    /// Queues a short launch of a host step.
    pub(crate) fn launch(self, mut launch: Launch) -> Result<()> {
        queue(&mut launch)
    }

    /// The same as a cooperative launch, whose blocks can wait for each other. If the GPU cannot run
    /// them all at once, it queues nothing and gives `false`.
    pub(crate) fn launch_cooperative(self, mut launch: Launch) -> Result<bool> {
        let blocks = launch.blocks();
        submit(&mut launch, blocks, true)
    }

    /// Copies to the start of `memory`, after all queued work.
    pub(crate) fn write<T: Pod>(self, memory: &Memory, items: &[T]) -> Result<()> {
        memory.write(0, bytemuck::cast_slice(items))
    }

    /// Queues a copy of the first `bytes` of `from`.
    pub(crate) fn copy(self, to: &Memory, from: &Memory, bytes: usize) -> Result<()> {
        self.copy_range((to, 0), from, 0..bytes)
    }

    /// Queues a copy of a `range` of bytes to an offset.
    pub(crate) fn copy_range(
        self,
        (to, offset): (&Memory, usize),
        from: &Memory,
        range: Range<usize>,
    ) -> Result<()> {
        to.copy_from(offset, from, range)
    }

    /// Waits for all queued work, and gives the first `len` items of `memory`.
    pub(crate) fn read<T: Pod>(self, memory: &Memory, len: usize) -> Result<Vec<T>> {
        let mut items = host::zeroed(len)?;
        memory.read(0, bytemuck::cast_slice_mut(&mut items)).map(|()| items)
    }

    /// Waits for all queued work. Gives the lowest item that trapped and its site, and forgets those.
    pub(crate) fn take_trap(self, word: &TrapWord) -> Result<Option<(u64, u32)>> {
        word.read()?.map(|trap| word.clear().map(|()| trap)).transpose()
    }
}

/// A launch that is short, in one piece unless its blocks are more than a grid may have.
fn queue(launch: &mut Launch) -> Result<()> {
    let most =
        if launch.args.first_unit.is_some() { Limits::H100.most_blocks.into() } else { u64::MAX };
    queue_pieces(launch, 0..launch.blocks(), most)
}

fn queue_pieces(launch: &mut Launch, blocks: Range<u64>, most: u64) -> Result<()> {
    for first in blocks.clone().step_by(most as usize) {
        let end = blocks.end.min(first.saturating_add(most));
        for (place, block) in [(launch.args.first_unit, first), (launch.args.end_unit, end)] {
            let Some(place) = place else { continue };
            launch.args.values[place] =
                launch.units.end.min(launch.units.start + block * launch.units_per_block);
        }
        submit(launch, end - first, false)?;
    }
    Ok(())
}

/// Queues so many `blocks`, and tells any loop that this thread is in. Gives `false` if a cooperative launch is refused.
fn submit(launch: &mut Launch, blocks: u64, is_cooperative: bool) -> Result<bool> {
    let ((gpu, function), config) = (launch.entry.open()?, launch.config(blocks));
    let (is_whole, arguments) = (blocks == launch.blocks(), &launch.args.values);
    if is_dry(&gpu) {
        return Ok(true);
    } else if !is_cooperative {
        gpu.launch(function, config, arguments)?;
    } else if !gpu.launch_cooperative(function, config, arguments)? {
        with_log(&gpu, |log| log.give_up("the GPU has refused a cooperative launch"));
        return Ok(false);
    }
    let is_kept = with_log(&gpu, |log| {
        log.seen.trusts_inputs |= !launch.entry.is_bounded;
        log.is_keeping()
    });
    if is_kept == Some(true) && blocks > 0 {
        let node = Node { is_cooperative, ..launch.entry.node(config, arguments.clone())? };
        let part = launch.part.take().filter(|_| is_whole);
        with_log(&gpu, |log| log.push(|| Command::Launch(node, part)));
    }
    Ok(true)
}
