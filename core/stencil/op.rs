//! One stencil call without its types: what it was given, and where it is sent.

use std::any::TypeId;
use std::hash::{DefaultHasher, Hash};
use std::mem;

use super::check::Checked;
use super::conditions::Given;
use super::job::{Check, Job, ScheduleOverride, Watch};
use super::run::{self, MANY_STEPS, Outcome};
use super::slabs::Spread;
use super::window::index_of;
use super::{borrowed, chain, gpu};
use crate::cluster::Ranks;
use crate::exec::Executor;
use crate::graph::{Call, Rebind};
use crate::hook::Hook;
use crate::ir::passes::FloatMode;
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Access, Node, Operand};
use crate::{Error, ErrorKind, Result};

/// An argument of a stencil without its type.
pub struct Cells<'a> {
    pub(super) operand: Operand<'a>,
    /// The type of its items, unless they are slices.
    pub(super) item: Option<TypeId>,
}

/// A stencil's argument for a window, an element or a `Table`.
pub fn cells<T: 'static>(operand: Operand<'_>) -> Cells<'_> {
    Cells { operand, item: Some(TypeId::of::<T>()) }
}

impl<'a> From<Node<'a>> for Cells<'a> {
    fn from(slices: Node<'a>) -> Self {
        Self { operand: slices.into(), item: None }
    }
}

pub(crate) struct Op<'a> {
    pub(super) kernel: Kernel,
    pub(super) arguments: Vec<Cells<'a>>,
    pub(super) output: TypeId,
    /// The position of the argument that stands for one passed as `&mut`, in a call that only reads.
    pub(super) grid: Option<usize>,
    pub(super) boundary: Option<Given>,
    /// By the position of their window. A later one replaces an earlier.
    pub(super) own_boundaries: Vec<(usize, Given)>,
    /// Whether a window's array may differ from the grid by one along each axis.
    pub(super) is_staggered: bool,
    /// Whether the arrays' axes before the windows' own count separate grids.
    pub(super) is_batched: bool,
    pub(super) first_step: u64,
    pub(super) mode: FloatMode,
    pub(crate) forced: Hook<ScheduleOverride>,
}

impl Call for Op<'static> {
    type With<'a> = Op<'a>;

    fn hash_settings(op: &Op, hasher: &mut DefaultHasher) {
        (op.kernel, op.mode, op.first_step, op.is_staggered, op.is_batched).hash(hasher);
        format!("{:?}", (&op.boundary, &op.own_boundaries)).hash(hasher);
    }

    fn rebound<'b>(op: &Op, rebind: Rebind<'_, 'b>) -> Op<'b> {
        op.with(rebind)
    }

    fn written<'s>(op: &'s mut Op<'_>) -> Vec<&'s mut Storage> {
        op.steppable()
            .map_or_else(Vec::new, |grid| Operand::written(&mut op.arguments[grid].operand))
    }
}

impl Op<'_> {
    /// The same call with other arguments.
    pub(crate) fn with<'b>(&self, mut operand: impl FnMut(&Operand) -> Operand<'b>) -> Op<'b> {
        let cells = |cells: &Cells| Cells { operand: operand(&cells.operand), item: cells.item };
        let arguments = self.arguments.iter().map(cells).collect();
        let (boundary, own_boundaries) = (self.boundary.clone(), self.own_boundaries.clone());
        let Self {
            kernel, output, grid, is_staggered, is_batched, first_step, mode, forced, ..
        } = *self;
        Op {
            kernel,
            arguments,
            output,
            grid,
            boundary,
            own_boundaries,
            is_staggered,
            is_batched,
            first_step,
            mode,
            forced,
        }
    }

    /// The rank of the first window.
    pub(super) fn rank(&self) -> usize {
        self.kernel.parameters().iter().find_map(|parameter| parameter.window_rank).unwrap_or(0)
    }

    pub(super) fn cuda_source(&self) -> Result<String> {
        let job = self.job_to_show()?;
        let steps = if job.lowered.is_stepping { MANY_STEPS } else { 1 };
        let chained = job.on_gpu.is_none().then(|| chain::source(&job, steps)).flatten();
        chained.unwrap_or_else(|| job.as_on_gpu(|job| gpu::source(job, steps)))
    }

    /// The schedule that `steps` steps get on the arrays' GPU, or on an H100.
    #[cfg(feature = "testing")]
    pub(crate) fn schedule(&self, steps: u64) -> Result<ScheduleOverride> {
        self.job_to_show()?.as_on_gpu(|job| Ok(gpu::chosen(job, steps)))
    }

    /// The job of `steps` if there is a grid to step, and else of `apply`. It is not for running.
    fn job_to_show(&self) -> Result<Job<'_>> {
        Ok(self.check(&self.nodes(), self.steppable())?.job)
    }

    pub(super) fn nodes(&self) -> Vec<Node<'_>> {
        self.arguments.iter().map(|argument| borrowed::readable(argument.operand.node())).collect()
    }

    pub(crate) fn apply(self, exec: Executor) -> Result<Storage> {
        if let Some(ranks) = several_ranks(exec) {
            return self.spread(ranks, "apply", None, |spread| spread.apply(exec));
        }
        let Checked { job, shape, .. } = self.check(&self.nodes(), None)?;
        run::apply(&job, &shape, exec)
    }

    pub(crate) fn steps(self, count: usize, exec: Executor) -> Result<()> {
        self.with_grid("steps", exec, |ready, grid| {
            ready.run(grid, count as u64, Watch::Nothing, exec).map(drop)
        })
    }

    pub(super) fn until(self, tolerance: f64, max: usize, exec: Executor) -> Result<Outcome> {
        self.with_grid("until", exec, |ready, grid| {
            if tolerance.is_nan() || tolerance < 0.0 {
                let message =
                    format!("the tolerance of `until` must be 0 or more, not {tolerance}");
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
            let check = ready.run(grid, max as u64, Watch::Change { tolerance }, exec)?;
            // Without a check, either no step was allowed, or there is no cell to change.
            let unchecked = if max == 0 { f64::INFINITY } else { 0.0 };
            let (steps, change) = check.map_or((0, unchecked), |check| (check.steps, check.change));
            Ok(Outcome { converged: change < tolerance, steps: steps as usize, change })
        })
    }

    pub(super) fn record(
        self,
        count: usize,
        cells: &[&[usize]],
        exec: Executor,
    ) -> Result<Storage> {
        let bytes = self.kernel.output().bytes();
        self.with_grid("record", exec, |ready, grid| {
            let cells = cells.iter().map(|cell| match &ready {
                Ready::Whole(_) => index_of(cell, grid.shape()),
                Ready::Slab(spread) => spread.index_of(cell),
            });
            let cells = &cells.collect::<Result<Vec<_>>>()?;
            let mut seen = Storage::allocate(grid.device(), &[count, cells.len()], bytes)?;
            let watch = match cells[..] {
                [] => Watch::Nothing,
                _ => Watch::Cells { cells, into: &mut seen },
            };
            ready.run(grid, count as u64, watch, exec)?;
            Ok(seen)
        })
    }

    /// Checks a call of a `method` that steps, and hands it to `run` with its grid.
    fn with_grid<R>(
        mut self,
        method: &str,
        exec: Executor,
        run: impl FnOnce(Ready, &mut Storage) -> Result<R>,
    ) -> Result<R> {
        let stepped = self.stepped()?;
        let operand = &mut self.arguments[stepped].operand;
        // The job must not borrow the grid, so what stands in for it has only its shape and device.
        let taken = Node::place_of(&operand.node());
        let Access::Write(array, part) = mem::replace(operand, taken.into()).0 else {
            return Err(Error::internal("the grid that is stepped cannot be written"));
        };
        let layout = self.kernel.output();
        let start = |ready: Ready| match part {
            None => borrowed::stepped(array, &layout, |grid| run(ready, grid)),
            Some(part) => borrowed::stepped_box(array, part, &layout, |grid| run(ready, grid)),
        };
        match several_ranks(exec) {
            Some(ranks) => {
                self.spread(ranks, method, Some(stepped), |spread| start(Ready::Slab(spread)))
            }
            None => start(Ready::Whole(self.check(&self.nodes(), Some(stepped))?.job)),
        }
    }
}

/// One rank has the whole grid, so its call is a plain one.
fn several_ranks(exec: Executor<'_>) -> Option<&Ranks> {
    exec.ranks.filter(|ranks| ranks.size > 1)
}

/// A call that is checked, and can step its grid.
enum Ready<'a> {
    Whole(Job<'a>),
    Slab(Spread<'a>),
}

impl Ready<'_> {
    fn run(
        self,
        grid: &mut Storage,
        total: u64,
        watch: Watch,
        exec: Executor,
    ) -> Result<Option<Check>> {
        match self {
            Self::Whole(job) => run::steps(&job, grid, &mut None, total, watch, exec),
            Self::Slab(spread) => spread.run(grid, total, watch, exec),
        }
    }
}
