//! Chooses among the schedules, by the kernel, the sizes and the GPU alone.

use super::direct::{Direct, Pencil};
use super::source::{Source, Watching};
use super::sweep::Sweep;
use super::{resident, stream};
use crate::cuda::Memory;
use crate::exec::{self, Code, Entry, Executor};
use crate::memo::id;
use crate::stencil::job::{Job, ScheduleOverride};
use crate::{Result, explain};

/// All that a schedule's source depends on. A kernel has few of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Direct(Pencil),
    Resident(resident::Shape),
    Stream(stream::Shape),
}

/// A schedule, laid out for one grid.
pub(super) enum Schedule {
    Direct(Direct),
    Resident(resident::Schedule),
    Stream(stream::Schedule),
}

impl Shape {
    pub(super) fn source(self, source: Source) -> Result<String> {
        match self {
            Self::Direct(pencil) => pencil.source(source),
            Self::Resident(shape) => shape.source(source),
            Self::Stream(shape) => stream::source(shape, source),
        }
    }
}

impl Schedule {
    pub(super) fn choose(job: &Job, steps: u64, watching: Watching) -> Self {
        let passes = Self::in_passes(job, steps);
        if job.lowered.loads_grid {
            return passes;
        }
        let on_chip = |depth| resident::Schedule::new(job, steps, watching, depth);
        let resident = match job.forced.get() {
            Some(ScheduleOverride::Resident(depth)) => on_chip(Some(depth)),
            Some(_) => None,
            None => on_chip(None)
                .filter(|schedule| schedule.step_seconds * (steps as f64) < passes.seconds(steps)),
        };
        resident.map_or(passes, Self::Resident)
    }

    /// The best of the schedules whose blocks need not run together.
    pub(super) fn in_passes(job: &Job, steps: u64) -> Self {
        let direct = Direct::new(job);
        let fused = match job.forced.get() {
            _ if job.lowered.loads_grid => None,
            Some(ScheduleOverride::Stream(depth)) => stream::Schedule::of_depth(job, depth),
            Some(_) => None,
            None if steps == 1 => None,
            None => stream::Schedule::choose(job, steps)
                .filter(|schedule| schedule.seconds(steps) < steps as f64 * direct.seconds),
        };
        fused.map_or(Self::Direct(direct), Self::Stream)
    }

    /// The schedule's kernel. A schedule may then fit itself to what the compiler made.
    pub(super) fn load(&mut self, job: &Job, watching: Watching) -> Result<Entry> {
        let (name, shape) = (job.lowered.kernel.name(), self.shape());
        let code = Code::load(job.inputs.device(), (id(job.lowered), shape, watching), || {
            let text = shape.source(Source::new(job.lowered, watching))?;
            Ok(exec::Source { name, entries: &["sweep"], text })
        });
        let entry = code?.entry("sweep").bounded_if(!job.lowered.has_unknown_cost());
        if let Self::Stream(schedule) = self {
            schedule.refit(entry, job.limits())?;
        }
        let how = match self {
            Self::Direct(_) => "read through the cache",
            Self::Resident(_) => "kept on the chip",
            Self::Stream(_) => "streamed along the first axis",
        };
        let (cells, depth) = (job.len(), self.depth());
        explain::schedule(name, format_args!("{cells} cells, {how}, {depth} steps at a time"));
        Ok(entry)
    }

    /// A guess at the time that this many steps take.
    pub(super) fn seconds(&self, steps: u64) -> f64 {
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
            Self::Direct(direct) => Shape::Direct(direct.pencil),
            Self::Resident(schedule) => Shape::Resident(schedule.shape),
            Self::Stream(schedule) => Shape::Stream(schedule.shape),
        }
    }

    #[cfg(feature = "testing")]
    pub(super) fn as_override(&self) -> ScheduleOverride {
        match self {
            Self::Direct(_) => ScheduleOverride::Single,
            Self::Resident(schedule) => ScheduleOverride::Resident(schedule.depth),
            Self::Stream(schedule) => ScheduleOverride::Stream(schedule.shape.tiling.depth),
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
        matches!(self, Self::Resident(_))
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
            Self::Resident(schedule) => match schedule.launch(entry, sweep, scratch) {
                launch if schedule.exchanges() => exec.launch_cooperative(launch),
                launch => exec.launch(launch).map(|()| true),
            },
            Self::Stream(schedule) => exec.launch(schedule.launch(entry, sweep)).map(|()| true),
        }
    }
}
