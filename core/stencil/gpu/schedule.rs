//! Chooses among the schedules, by the kernel, the sizes and the card alone.

use super::source::{Source, Watching};
use super::sweep::Sweep;
use crate::Result;
use crate::cuda::{Gpu, Limits, Module};
use crate::stencil::job::{Job, Wish};

/// All that a schedule's source depends on. A kernel has few of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {}

/// A schedule, laid out for one grid.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Plan {}

impl Shape {
    pub(super) fn source(self, _source: Source) -> Result<String> {
        match self {}
    }
}

impl Plan {
    pub(super) fn choose(_job: &Job, _limits: &Limits, _steps: u64, _watching: Watching) -> Self {
        todo!()
    }

    pub(super) fn shape(&self) -> Shape {
        match *self {}
    }

    #[cfg(feature = "testing")]
    pub(super) fn as_wish(&self) -> Wish {
        match *self {}
    }

    /// How many steps it takes at once.
    pub(super) fn depth(&self) -> u64 {
        match *self {}
    }

    /// Whether one launch takes any number of steps, and makes the checks among them. Otherwise it
    /// takes at most `depth`, and only its last can be checked.
    pub(super) fn is_persistent(&self) -> bool {
        match *self {}
    }

    /// A guess at the seconds that a step takes.
    pub(super) fn step_seconds(&self) -> f64 {
        match *self {}
    }

    /// Queues `sweep`.
    pub(super) fn launch(&self, _gpu: &Gpu, _module: &Module, _sweep: &Sweep) -> Result<()> {
        match *self {}
    }
}
