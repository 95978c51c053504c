//! A stencil call that is checked and compiled, and what a back end does with it.

use std::mem;
use std::ops::Range;

use super::lower;
use super::lowered::Lowered;
use super::signature::Signature;
use crate::cuda::Limits;
use crate::exec::Executor;
use crate::hook::Hook;
use crate::ir::{Scalar, TrapSite};
use crate::storage::Storage;
use crate::view::Inputs;
use crate::{Error, Result};

/// `until` looks at the change of every step whose number is a multiple of this, and of its last.
/// It is the same for all devices and schedules, so that all stop at the same step.
pub(super) const CHECK_EVERY: u64 = 24;

/// One call. A back end gets it only if its grid has a cell.
pub(super) struct Job<'a> {
    pub(super) lowered: &'static Lowered,
    pub(super) inputs: Inputs<'a>,
    pub(super) shape: [usize; 3],
    /// How many grids of that shape follow each other. Only a stack on the CPU has other than one.
    pub(super) grids: usize,
    /// The shape of all the cells, along the user's axes.
    pub(super) extents: Vec<usize>,
    /// The cells that are stepped, on each axis. The others keep their values, and never trap. For
    /// `apply` these are all, since its update has that choice in it.
    pub(super) free: [Range<usize>; 3],
    /// What `w.step()` gives in the call's first step. Steps are otherwise counted from 0.
    pub(super) first_step: u64,
    pub(super) slab: Option<Slab>,
    pub(super) forced: Hook<ScheduleOverride>,
    /// What a GPU would run, if `lowered` is for the CPU alone.
    pub(super) on_gpu: Option<Signature>,
}

/// Where a job's grid lies along the first axis of a larger one.
pub(super) struct Slab {
    /// The whole grid's number for the job's first row. Later ones wrap at `rows`.
    pub(super) first_row: usize,
    pub(super) rows: usize,
    /// Whether the whole grid goes on past each end. Some rows there are not free.
    pub(super) is_cut: [bool; 2],
    pub(super) free: Range<usize>,
}

/// A schedule that a test asks for. Where it does not fit, a pass takes one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "testing"), expect(dead_code))]
pub enum ScheduleOverride {
    /// One step a pass.
    Single,
    /// This many steps a pass.
    Stream(u32),
    /// On the chip, with this many steps between exchanges. The CPU streams.
    Resident(u32),
    /// As a chain of stages, with this many steps a pass. The CPU streams.
    Chained(u32),
}

/// What a call does beside stepping.
pub(super) enum Watch<'a> {
    Nothing,
    /// Stops at the first check whose change is under `tolerance`, which is not negative, or NaN.
    Change {
        tolerance: f64,
    },
    /// Writes the cell with the index `cells[k]` after step `s` to item `[s, k]` of `into`.
    Cells {
        cells: &'a [usize],
        into: &'a mut Storage,
    },
}

/// What `until` saw.
#[derive(Clone, Copy, Debug)]
pub(super) struct Check {
    /// How many steps were taken by then.
    pub(super) steps: u64,
    pub(super) change: f64,
    pub(super) ends_run: bool,
}

/// The least of these is the one to report.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Trap {
    pub(super) step: u64,
    /// Its index in the job's grid.
    pub(super) cell: u64,
    pub(super) site: u32,
}

/// How [`Stepper::advance`] ended.
pub(super) enum Advanced {
    /// With the last check that it made.
    Fully(Option<Check>),
    /// The grid is as the failing pass found it, when so many steps had been `taken`.
    Trapped { taken: u64, trap: Trap },
}

/// A back end that is ready to take a call's steps. Making one gets all the scratch that it needs.
pub(super) trait Stepper {
    /// How many steps it takes at once. Ranges should be a multiple of this long.
    fn depth(&self) -> u64;

    /// A guess at how many steps take no more than one [`SLICE`](crate::exec::SLICE) of time.
    fn steps_in_slice(&self) -> u64;

    /// Takes the call's next `steps`, or those up to a check that ends it, and leaves the result in
    /// its grid. Each pass writes to a spare grid, and the two then trade memory. The work may be only
    /// queued, if it cannot trap and nothing is checked.
    ///
    /// It may poll `exec` while the grid is still as this found it.
    fn advance(&mut self, steps: Range<u64>, exec: Executor) -> Result<Advanced>;
}

impl Watch<'_> {
    /// That of `until`.
    pub(super) fn tolerance(&self) -> Option<f64> {
        if let Self::Change { tolerance } = *self { Some(tolerance) } else { None }
    }
}

impl Check {
    pub(super) fn new(steps: u64, change: f64, tolerance: f64) -> Self {
        Self { steps, change, ends_run: change < tolerance || change.is_nan() }
    }
}

/// Whether `until` checks after `taken` of at most `total` steps.
pub(super) fn is_checked(taken: u64, total: u64) -> bool {
    taken.is_multiple_of(CHECK_EVERY) || taken == total
}

/// After how many steps `until` next checks, once it has `taken` some.
pub(super) fn next_check(taken: u64) -> u64 {
    (taken + 1).next_multiple_of(CHECK_EVERY)
}

impl Job<'_> {
    /// The number of cells.
    pub(super) fn len(&self) -> usize {
        self.shape.iter().product::<usize>().saturating_mul(self.grids)
    }

    /// The same cells, with all its grids taken as one.
    pub(super) fn into_one_stack(mut self) -> Self {
        self.shape[0] = self.shape[0].saturating_mul(mem::replace(&mut self.grids, 1));
        self.free[0] = 0..self.shape[0];
        self
    }

    /// What `show` makes of the job as a GPU would get it. That is not for running.
    pub(super) fn as_on_gpu<R>(&self, show: impl FnOnce(&Job) -> Result<R>) -> Result<R> {
        let mut job = Job {
            inputs: Inputs::new(self.inputs.device().clone()),
            extents: self.extents.clone(),
            free: self.free.clone(),
            slab: None,
            on_gpu: None,
            ..*self
        };
        if let Some(signature) = &self.on_gpu {
            job.lowered = &lower::lowered(signature.clone(), &self.inputs)?.0;
            job = if signature.is_one_stack() { job.into_one_stack() } else { job };
        }
        job.shape = job.shape.map(|extent| extent.max(1));
        show(&job)
    }

    /// Those of the GPU that it is scheduled for.
    pub(super) fn limits(&self) -> &Limits {
        self.inputs.device().limits()
    }

    /// The number that a result of [`Lowered::change`] stands for.
    pub(super) fn change_of(&self, bits: u64) -> f64 {
        let change = &self.lowered.change;
        match change.scalar(change.results[0]) {
            Scalar::U32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    pub(super) fn trap_error(&self, Trap { step, cell: index, site }: Trap) -> Error {
        let (lowered, mut cell, mut rest) = (self.lowered, self.extents.clone(), index as usize);
        for at in cell.iter_mut().rev() {
            (*at, rest) = (rest % *at, rest / *at);
        }
        if let Some(slab) = &self.slab {
            cell[0] = (slab.first_row + cell[0]) % slab.rows;
        }
        let place = format!("cell {cell:?} in step {}", self.first_step.wrapping_add(step));
        TrapSite::error_of(&lowered.traps, site, lowered.kernel, place)
    }
}
