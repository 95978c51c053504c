//! Chooses among the schedules, by the kernel, the sizes and the card alone.

use super::direct::{Column, Direct};
use super::source::{Source, Watching};
use super::sweep::Sweep;
use crate::Result;
use crate::cuda::{Gpu, Limits, Module};
use crate::stencil::job::{Job, Wish};

/// All that a schedule's source depends on. A kernel has few of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Direct(Column),
}

/// A schedule, laid out for one grid.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Plan {
    Direct(Direct),
}

impl Shape {
    pub(super) fn source(self, source: Source) -> Result<String> {
        match self {
            Self::Direct(column) => column.source(source),
        }
    }
}

impl Plan {
    pub(super) fn choose(job: &Job, limits: &Limits, _steps: u64, watching: Watching) -> Self {
        Self::Direct(Direct::new(job, limits, watching))
    }

    pub(super) fn shape(&self) -> Shape {
        match self {
            Self::Direct(direct) => Shape::Direct(direct.column),
        }
    }

    #[cfg(feature = "testing")]
    pub(super) fn as_wish(&self) -> Wish {
        match self {
            Self::Direct(_) => Wish::Single,
        }
    }

    /// How many steps it takes at once.
    pub(super) fn depth(&self) -> u64 {
        match self {
            Self::Direct(_) => 1,
        }
    }

    /// Whether one launch takes any number of steps, and makes the checks among them. Otherwise it
    /// takes at most `depth`, and only its last can be checked.
    pub(super) fn is_persistent(&self) -> bool {
        match self {
            Self::Direct(_) => false,
        }
    }

    /// A guess at the seconds that a step takes.
    pub(super) fn step_seconds(&self) -> f64 {
        match self {
            Self::Direct(direct) => direct.seconds,
        }
    }

    /// Queues `sweep`.
    pub(super) fn launch(&self, gpu: &Gpu, module: &Module, sweep: &Sweep) -> Result<()> {
        match self {
            Self::Direct(direct) => direct.launch(gpu, module, sweep),
        }
    }
}
