//! Launches `templates/integrand/thread_groups/`, in which each thread group does whole integrals.

use std::ops::ControlFlow;

use bytemuck::{Pod, Zeroable};

use super::tiers::{SCRATCH, Shape, Tier};
use super::{Batch, Run};
use crate::Result;
use crate::cuda::Memory;
use crate::exec::{Bound, Launch, OVERDUE, Plan, Slicing, kernel_args, trap_in};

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

kernel_args! {
    pub(super) struct Call<'a> {
        /// Integrals are known by their offsets from this one.
        first: u64,
        /// The launch does those in `begin..end` of `offsets`, or with no such list, those offsets.
        begin: u32,
        end: u32,
        offsets: Option<&'a Memory> as "const u32*",
        /// The most regions or points that a thread group takes on. It leaves an integral that needs more in `marks`.
        budget: u64,
        marks: &'a Memory as "u32*",
        control: &'a Memory as "Control*",
        /// Unless it is 0, no integral is begun once the launch has run for so many nanoseconds.
        patience: u64,
        /// With regions, each thread group has `budget` slots, and half as many numbers.
        slots: &'a Memory as "Slot*",
        chosen: &'a Memory as "u32*",
        inputs: Bound<'a>,
    }
}

impl Run<'_> {
    /// Does those of `batch` that are within the tier's budget, and gives the others.
    pub(super) fn by_thread_groups(
        &mut self,
        Tier { group_size, budget }: Tier,
        batch: &Batch,
    ) -> Result<Batch> {
        let (&Run { device, exec, inputs, .. }, shape) = (&*self, Shape::ThreadGroups(group_size));
        let (entry, threads, limits) =
            (self.code(shape)?.entry("teams"), shape.threads(), device.limits());
        let groups = u64::from(threads / group_size);

        // A slice that follows cheap integrals may be far too long, so the callback sets a deadline.
        let patience = if exec.is_watched() { OVERDUE.as_nanos() as u64 } else { 0 };
        let has_news = self.job.method.may_defer || !self.job.method.traps.is_empty();
        let is_checked = exec.is_watched() || budget.is_some() || has_news;
        let control = device.scratch(if is_checked { size_of::<Control>() } else { 0 })?;
        let marks = device.scratch(budget.map_or(0, |_| batch.len as usize * size_of::<u32>()))?;

        // Thread groups that keep regions stay on the GPU and take one integral after another.
        let mut most_blocks = batch.len.div_ceil(groups);
        let mut at_once = u64::from(limits.sm_count * limits.threads_per_sm / threads);
        let (mut slot_count, mut slot_bytes) = (0, 0);
        if let (Some(list), Some(budget)) = (self.workload.list, budget) {
            let fitting = SCRATCH as u64 / (groups * budget * list.slot_bytes as u64);
            at_once = fitting.min(entry.resident_blocks(threads, 0)?.into()).max(1);
            most_blocks = most_blocks.min(at_once);
            (slot_count, slot_bytes) = ((most_blocks * groups * budget) as usize, list.slot_bytes);
        }
        let (slots, chosen) = (
            &device.scratch(slot_count * slot_bytes)?,
            &device.scratch(slot_count * size_of::<u32>() / 2)?,
        );
        let (first, offsets) = (batch.first, batch.offsets.as_ref());
        let mut call = Call {
            first,
            begin: 0,
            end: 0,
            offsets,
            budget: budget.unwrap_or(u64::MAX),
            marks: &marks,
            control: &control,
            patience,
            slots,
            chosen,
            inputs,
        };

        let longest = budget.unwrap_or(*self.job.evaluations.end()).max(1);
        let (slicing, mut marked) = (
            Slicing { first: self.workload.in_slice(limits) / longest, least: at_once * groups },
            0,
        );
        exec.unwatched().run(Plan::tasks(device, batch.len, slicing, |mut items, _| {
            while !items.is_empty() {
                let mut len = items.end - items.start;
                (call.begin, call.end) = (items.start as u32, items.end as u32);
                let mut status =
                    Control { trap: u64::MAX, marked, began: u64::MAX, ..Control::zeroed() };
                if is_checked {
                    exec.write(&control, &[status])?;
                }
                exec.launch(Launch::new(
                    entry,
                    len.div_ceil(groups).min(most_blocks),
                    threads,
                    &call,
                ))?;
                if is_checked {
                    status = exec.read(&control, 1)?[0];
                }
                self.may_have_deferred.update(|so_far| so_far || status.has_deferred != 0);
                // Even after a trap, those that are marked go on: a later tier may find a lower one.
                let left = status.marked - std::mem::replace(&mut marked, status.marked);
                if let Some((offset, site)) = trap_in(status.trap) {
                    self.note_trap(batch.first + offset, site);
                    // Only consecutive integrals are sure to have no lower one in a later slice.
                    if batch.offsets.is_none() {
                        return Ok(ControlFlow::Break(()));
                    }
                }
                if exec.is_watched() {
                    len = len.min(status.taken.into());
                }
                self.finished += len - u64::from(left);
                items.start += len;
                exec.report(self.fraction(0.0))?;
            }
            Ok(ControlFlow::Continue(()))
        }))?;
        Ok(Batch { first: batch.first, len: marked.into(), offsets: Some(marks) })
    }
}
