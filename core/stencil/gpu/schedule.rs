//! Chooses among the schedules, by the kernel, the sizes and the card alone.

use super::direct::{Column, Direct};
use super::resident;
use super::source::{Source, Watching};
use super::stream::{self, Tilings};
use super::sweep::Sweep;
use crate::cuda::{Limits, Memory};
use crate::exec::{Entry, Executor};
use crate::memo::{id, memo};
use crate::stencil::job::{Job, Wish};
use crate::{Result, explain};

/// All that a schedule's source depends on. A kernel has few of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Direct(Column),
    Resident(resident::Shape),
    Stream(stream::Shape),
}

/// A schedule, laid out for one grid.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Schedule {
    Direct(Direct),
    Resident(resident::Schedule),
    Stream(stream::Schedule),
}

impl Shape {
    pub(super) fn source(self, source: Source) -> Result<String> {
        match self {
            Self::Direct(column) => column.source(source),
            Self::Resident(shape) => shape.source(source),
            Self::Stream(shape) => stream::source(shape, source),
        }
    }
}

impl Schedule {
    pub(super) fn choose(job: &Job, limits: &Limits, steps: u64, watching: Watching) -> Self {
        let passes = Self::in_passes(job, limits, steps);
        let on_chip = |depth| resident::Schedule::new(job, limits, steps, watching, depth);
        let resident = match job.wish.get() {
            Some(Wish::Resident(depth)) => on_chip(Some(depth)),
            Some(_) => None,
            None => on_chip(None)
                .filter(|schedule| schedule.step_seconds * (steps as f64) < passes.seconds(steps)),
        };
        resident.map_or(passes, Self::Resident)
    }

    /// The best of the schedules whose blocks need not run together.
    pub(super) fn in_passes(job: &Job, limits: &Limits, steps: u64) -> Self {
        let direct = Self::Direct(Direct::new(job, limits));
        let tilings =
            || memo((id(job.lowered), *limits), |_| Ok(Tilings::of(job.lowered, limits))).ok();
        let fused = match job.wish.get() {
            Some(Wish::Single | Wish::Resident(_)) => None,
            Some(Wish::Stream(depth)) => tilings()
                .and_then(|tilings| stream::Schedule::of_depth(job, tilings, limits, depth))
                .map(Self::Stream),
            None if steps == 1 => None,
            None => tilings()
                .and_then(|tilings| stream::Schedule::choose(job, tilings, limits, steps))
                .map(Self::Stream)
                .filter(|schedule| schedule.seconds(steps) < direct.seconds(steps)),
        };
        fused.unwrap_or(direct)
    }

    /// The schedule's kernel. A schedule may then fit itself to what the compiler made.
    pub(super) fn load(&mut self, job: &Job, watching: Watching) -> Result<Entry> {
        let entry = super::load(job, self.shape(), watching)?;
        if let Self::Stream(schedule) = self {
            schedule.settle(entry, job.inputs.device().limits())?;
        }
        let (name, depth) = (job.lowered.kernel.name(), self.depth());
        let how = match self {
            Self::Direct(_) => "read through the cache",
            Self::Resident(_) => "kept on the chip",
            Self::Stream(_) => "streamed along the first axis",
        };
        explain::schedule(
            name,
            format_args!("{} cells, {how}, {depth} steps at a time", job.len()),
        );
        Ok(entry)
    }

    /// A guess at the time that this many steps take.
    fn seconds(&self, steps: u64) -> f64 {
        match self {
            Self::Stream(schedule) => schedule.seconds(steps),
            _ => steps as f64 * self.step_seconds(),
        }
    }

    /// The number by which a launch finds the recorded cell with this index.
    pub(super) fn receiver_key(&self, job: &Job, index: usize) -> u64 {
        match self {
            Self::Stream(schedule) => schedule.receiver_key(job.shape, index),
            _ => index as u64,
        }
    }

    pub(super) fn shape(&self) -> Shape {
        match self {
            Self::Direct(direct) => Shape::Direct(direct.column),
            Self::Resident(schedule) => Shape::Resident(schedule.shape),
            Self::Stream(schedule) => Shape::Stream(schedule.shape),
        }
    }

    #[cfg(feature = "testing")]
    pub(super) fn as_wish(&self) -> Wish {
        match self {
            Self::Direct(_) => Wish::Single,
            Self::Resident(schedule) => Wish::Resident(schedule.depth),
            Self::Stream(schedule) => Wish::Stream(schedule.shape.tiling.depth),
        }
    }

    /// How many steps it takes at once.
    pub(super) fn depth(&self) -> u64 {
        match self {
            Self::Direct(_) => 1,
            Self::Resident(schedule) => schedule.depth.into(),
            Self::Stream(schedule) => schedule.shape.tiling.depth.into(),
        }
    }

    /// Whether one launch takes any number of steps, and makes the checks among them. Otherwise it
    /// takes at most `depth`, and only its last can be checked.
    pub(super) fn is_persistent(&self) -> bool {
        match self {
            Self::Resident(_) => true,
            Self::Direct(_) | Self::Stream(_) => false,
        }
    }

    /// A guess at the seconds that a step takes.
    pub(super) fn step_seconds(&self) -> f64 {
        match self {
            Self::Direct(direct) => direct.seconds,
            Self::Resident(schedule) => schedule.step_seconds,
            Self::Stream(schedule) => schedule.pass_seconds / self.depth() as f64,
        }
    }

    /// The memory that it needs beside the grid and the output.
    pub(super) fn scratch_bytes(&self) -> usize {
        if let Self::Resident(schedule) = self { schedule.scratch_bytes() } else { 0 }
    }

    /// Queues `sweep`, or gives `false` if its blocks must run together and the GPU will not have it.
    pub(super) fn launch(
        &self,
        entry: Entry,
        sweep: Sweep,
        scratch: &Memory,
        exec: Executor,
    ) -> Result<bool> {
        match self {
            Self::Direct(direct) => {
                exec.launch(direct.launch(entry, sweep, false))?;
                if sweep.receiver_count > 0 {
                    exec.launch(direct.launch(entry, sweep, true))?;
                }
                Ok(true)
            }
            Self::Resident(schedule) => {
                exec.launch_cooperative(schedule.launch(entry, sweep, scratch))
            }
            Self::Stream(schedule) => exec.launch(schedule.launch(entry, sweep)).map(|()| true),
        }
    }
}
