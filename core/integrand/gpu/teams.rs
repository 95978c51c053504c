//! Launches `templates/integrand/teams.cu`, in which each team does whole integrals.

use std::ops::ControlFlow;

use bytemuck::{Pod, Zeroable};

use super::plan::{SCRATCH, Shape, Tier};
use super::{Batch, Run};
use crate::Result;
use crate::cuda::{Launch, Memory, trap_in};
use crate::pace::{OVERDUE, Pacer};

/// As in the template.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Control {
    trap: u64,
    marked: u32,
    taken: u32,
    began: u64,
    has_deferred: u64,
}

impl Run<'_, '_> {
    /// Does those of `batch` that are within the tier's budget, and gives the others.
    pub(super) fn by_teams(&mut self, Tier { team, budget }: Tier, batch: &Batch) -> Result<Batch> {
        let (gpu, limits, shape) = (self.gpu, self.gpu.limits(), Shape::Teams(team));
        let (module, threads) = (self.module(shape)?, shape.threads());
        let launch = |blocks: u64| Launch { blocks: blocks as u32, threads, shared_bytes: 0 };
        let teams = u64::from(threads / team);

        // A slice that follows cheap integrals may be far too long, so the callback sets a deadline.
        let is_watched = self.progress.is_some();
        let patience = if is_watched { OVERDUE.as_nanos() as u64 } else { 0 };
        let has_news = self.job.method().may_defer || !self.job.method().traps.is_empty();
        let is_checked = is_watched || budget.is_some() || has_news;
        let control = gpu.allocate(if is_checked { size_of::<Control>() } else { 0 })?;
        let marks = gpu.allocate(budget.map_or(0, |_| batch.len as usize * size_of::<u32>()))?;
        let offsets = batch.offsets.as_ref().map_or(0, Memory::address);
        let mut words = vec![batch.first, 0, 0, offsets, budget.unwrap_or(u64::MAX)];
        words.extend([marks.address(), control.address(), patience]);

        // Teams that keep regions stay on the card and take one integral after another.
        let mut most_blocks = batch.len.div_ceil(teams);
        let mut at_once = u64::from(limits.processors * limits.threads_per_processor / threads);
        let mut scratch = Vec::new();
        if let (Some(list), Some(budget)) = (self.workload.list, budget) {
            let slots = (teams * budget) as usize;
            let fitting = (SCRATCH / (slots * list.slot_bytes)) as u64;
            at_once = fitting.min(gpu.blocks_at_once(&module, 0, launch(1))?.into()).max(1);
            most_blocks = most_blocks.min(at_once);
            for bytes in [list.slot_bytes, size_of::<u32>() / 2] {
                scratch.push(gpu.allocate(most_blocks as usize * slots * bytes)?);
            }
        }
        words.extend(scratch.iter().map(Memory::address));
        words.extend(&self.inputs);

        let longest = budget.unwrap_or(*self.job.evaluations.end()).max(1);
        let first_slice = (self.workload.in_slice(limits) / longest).max(at_once * teams);
        let is_long = self.job.len as u64 > first_slice;
        let mut marked = 0;
        let mut pacer = Pacer::new(batch.len, first_slice, at_once * teams, None);
        pacer.run_until_break(batch.len, |mut items| {
            while !items.is_empty() {
                let mut len = items.end - items.start;
                (words[1], words[2]) = (items.start, items.end);
                let mut status =
                    Control { trap: u64::MAX, marked, began: u64::MAX, ..Control::zeroed() };
                if is_checked {
                    gpu.write(&control, 0, bytemuck::bytes_of(&status))?;
                }
                gpu.launch(&module, 0, launch(len.div_ceil(teams).min(most_blocks)), &words)?;
                if is_checked {
                    gpu.read(&control, 0, bytemuck::bytes_of_mut(&mut status))?;
                } else if is_long {
                    gpu.synchronize()?;
                }
                self.may_have_deferred |= status.has_deferred != 0;
                // Even after a trap, those that are marked go on: a later tier may find a lower one.
                let left = status.marked - std::mem::replace(&mut marked, status.marked);
                if let Some((offset, site)) = trap_in(status.trap) {
                    self.note_trap(batch.first + offset, site);
                    // Only consecutive integrals are sure to have no lower one in a later slice.
                    if batch.offsets.is_none() {
                        return Ok(ControlFlow::Break(()));
                    }
                }
                if is_watched {
                    len = len.min(status.taken.into());
                }
                self.finished += len - u64::from(left);
                items.start += len;
                self.report(0.0)?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(Batch { first: batch.first, len: marked.into(), offsets: Some(marks) })
    }
}
