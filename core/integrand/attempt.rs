//! The attempts that a call makes at its integrals.
//!
//! The first takes the whole batch by the plain rule, and nearly always ends the call. What is rarely
//! needed stays out of its code: it defers such an integral, with a [`Code`] for a status, and a
//! later attempt takes only those.

use std::cell::Cell;
use std::ops::Range;

use super::estimate::{self, Code};
use super::locate::Digit;
use super::op::Op;
use super::rules::{self, Binder};
use super::{cpu, gpu, vegas};
use crate::device::note_cpu_call;
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::TrapSite;
use crate::storage::Storage;
use crate::{Device, Result};

/// The most bytes of estimates that pass through the host at once.
pub(super) const STAGED_BYTES: usize = 32 << 20;

/// Every attempt makes this share of the progress that is ahead. A search takes some hundreds.
pub(super) const LEAST_SHARE: f64 = 1.0 / 512.0;

/// Which integrals an attempt takes, and how it samples them.
#[derive(Clone, Copy, Default)]
pub(super) struct Attempt<'m> {
    /// Their places in the batch, which never fall. Without these it takes all.
    pub(super) members: Option<&'m [u64]>,
    /// The result has two to this power items for each member.
    pub(super) copies: u32,
    /// Whether the integrand is [widened](super::wide).
    pub(super) is_wide: bool,
    /// Whether it is left as it was written, which widening needs.
    pub(super) is_exact: bool,
    pub(super) digit: Option<Digit>,
}

impl Attempt<'_> {
    /// The place in the batch of the integral that an item of the result belongs to.
    pub(super) fn integral(&self, item: u64) -> u64 {
        self.members.map_or(item, |members| members[(item >> self.copies) as usize])
    }
}

/// A call under way.
pub(super) struct Solver<'s, 'a> {
    pub(super) call: &'s Op<'a>,
    pub(super) device: &'s Device,
    exec: Executor<'s>,
    /// From the progress that the attempts so far have made, to the most that the next may come to.
    ahead: Range<f64>,
    /// The number of the trap that ended an attempt.
    pub(super) trap: Cell<Option<u32>>,
}

impl<'s, 'a> Solver<'s, 'a> {
    pub(super) fn new(call: &'s Op<'a>, device: &'s Device, exec: Executor<'s>) -> Self {
        Self { call, device, exec, ahead: 0.0..0.99, trap: Cell::new(None) }
    }

    /// The estimates of the attempt's members, of which none is deferred.
    pub(super) fn solve(&mut self, attempt: Attempt) -> Result<Storage> {
        // Grids take far longer than the samples that ask for them, and are often needed.
        let share = if self.call.settings()?.is_random() { 0.5 } else { 1.0 };
        let (mut found, may_have_deferred) = self.run(attempt, share, &mut rules::bind)?;
        if may_have_deferred {
            let most = vegas::most_members(&self.call.settings()?);
            for code in [Code::UNEVEN, Code::PEAKED] {
                self.take_up(attempt, &mut found, (code, most), |solver, attempt, spent| {
                    vegas::solve(solver, attempt, spent, code == Code::PEAKED)
                })?;
            }
            self.take_up(
                attempt,
                &mut found,
                (Code::OVERFLOWED, usize::MAX),
                |solver, later, _| solver.solve(Attempt { is_wide: true, is_exact: true, ..later }),
            )?;
        }
        Ok(found)
    }

    /// One attempt's estimates, and whether any may be deferred. It may make this `share` of the progress
    /// that is ahead.
    pub(super) fn run(
        &mut self,
        attempt: Attempt,
        share: f64,
        rule: Binder,
    ) -> Result<(Storage, bool)> {
        let (job, shape) = self.call.job(self.device.clone(), attempt, rule)?;
        let mut found = Storage::allocate(self.device, &shape, job.method.output.bytes())?;
        if job.len == 0 {
            return Ok((found, false));
        }
        let on_trap = |item, site| {
            self.trap.set(Some(site));
            let place = format_args!("integral {}", attempt.integral(item));
            TrapSite::error_of(&job.method.traps, site, job.method.kernel, place)
        };
        let may_have_deferred = Cell::new(!self.device.is_gpu() && job.method.may_defer);
        let plan = if self.device.is_gpu() {
            gpu::plan(&job, &found, &on_trap, &may_have_deferred)?
        } else {
            note_cpu_call(self.call.kernel.name(), || gpu::source(&job, self.device.limits()))?;
            cpu::plan(&job, &mut found, &on_trap)?
        };
        // An attempt that defers its integrals ends early, and leaves its share to those that follow.
        let Range { start, end } = self.ahead;
        let exec = self.exec.within(start..start + share * (end - start));
        let reached = exec.open_ended(|exec| exec.run(plan))?;
        self.ahead.start += (share * reached).max(LEAST_SHARE) * (end - start);
        Ok((found, may_have_deferred.get()))
    }

    /// That of the estimates.
    pub(super) fn layout(&self) -> Layout {
        estimate::layout(&self.call.kernel.output())
    }

    /// The status of each estimate.
    pub(super) fn codes(&self, found: &Storage) -> Result<Vec<Code>> {
        let bytes = found.column_bytes(Code::column(&self.layout()))?;
        Ok(bytes.into_iter().map(Code).collect())
    }

    /// Replaces the estimates that `attempt` deferred with this `code` by those of a `later` one,
    /// which gets at `most` so many at a time, and the samples that each has had.
    fn take_up(
        &mut self,
        attempt: Attempt,
        found: &mut Storage,
        (code, most): (Code, usize),
        mut later: impl FnMut(&mut Self, Attempt, &[u64]) -> Result<Storage>,
    ) -> Result<()> {
        let (layout, codes) = (self.layout(), self.codes(found)?);
        let items: Vec<_> = (0..codes.len()).filter(|&item| codes[item] == code).collect();
        let spent =
            if items.is_empty() { Vec::new() } else { estimate::evaluations_in(found, &layout)? };
        let window = (STAGED_BYTES / layout.bytes()).max(1);
        let near = items.chunk_by(|a, b| a / window == b / window);
        let deferred = [Code::UNEVEN, Code::PEAKED, Code::OVERFLOWED];
        let (end, mut left) =
            (self.ahead.end, codes.iter().filter(|code| deferred.contains(code)).count());
        for items in near.flat_map(|items| items.chunks(most)) {
            // Each integral that is still deferred has an equal share.
            let share = items.len() as f64 / left as f64;
            self.ahead.end = self.ahead.start + share * (end - self.ahead.start);
            left -= items.len();
            let members: Vec<_> = items.iter().map(|&item| attempt.integral(item as u64)).collect();
            let spent: Vec<_> = items.iter().map(|&item| spent[item]).collect();
            let new = later(self, Attempt { members: Some(&members), ..attempt }, &spent)?;
            replace(found, items, &new, &layout)?;
            self.ahead = self.ahead.end..end;
        }
        Ok(())
    }
}

/// Puts each of the estimates that are `new` at one of `items`, which rise.
fn replace(all: &mut Storage, items: &[usize], new: &Storage, layout: &Layout) -> Result<()> {
    let span = items[0]..items[items.len() - 1] + 1;
    let from = new.to_bytes(0..items.len(), layout)?;
    let mut into = all.to_bytes(span.clone(), layout)?;
    for column in layout.columns() {
        let size = column.scalar.bytes();
        for (item, scalar) in items.iter().zip(from[column.offset * items.len()..].chunks(size)) {
            let at = column.offset * span.len() + (item - span.start) * size;
            into[at..at + size].copy_from_slice(scalar);
        }
    }
    all.write_bytes(span, layout, &into)
}
