//! Sums by a tree: barycentric Lagrange interpolation with a dual tree traversal, after Wilson,
//! Vaughn and Krasny (arXiv:2012.06925). It only ever evaluates the kernel.
//!
//! `analysis` finds what factors out of a kernel, and `parts` makes kernels of the pieces. `solve`
//! picks an `effort`, makes an `attempt` on the trees of `spatial`, and has `check`
//! measure the error of each of its `fields`, until all pass or are only `rounding`. Then `small`
//! mends the least results. An index holds what is `kept`.

mod analysis;
mod attempt;
mod check;
mod effort;
mod estimate;
mod fields;
mod kept;
mod parts;
mod problem;
mod rounding;
mod small;
mod solve;

pub(super) use self::kept::Kept;
use self::parts::Parts;
use self::problem::Problem;
use crate::exec::Executor;
use crate::hook::Hook;
use crate::ir::Scalar;
use crate::pairwise::cutoff::index;
use crate::pairwise::op::Op;
use crate::pairwise::skeletons::ranges;
use crate::reduce::{Reducer, Request};
use crate::spatial::tree::{cpu, gpu};
use crate::storage::Storage;
use crate::view::Node;
use crate::{Error, ErrorKind, Result};

/// Items are numbered in 32 bits, and so are their proxies.
const MOST_ITEMS: usize = (1 << 30) - 1;

/// What the builder was told.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) tolerance: f64,
    /// Whether to take the tree whatever it costs, with small leaves.
    pub(crate) forcing: Hook<()>,
}

/// What a sum by a tree did.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The pairs of all attempts and their checks, and of the direct sum if that was taken.
    pub evaluations: u64,
    /// How many trees were summed.
    pub attempts: usize,
    /// Whether the result is that of the direct sum.
    pub is_direct: bool,
    /// Whether the kernel allows interpolation between sources too.
    pub has_source_proxies: bool,
    /// The targets that were checked.
    pub sampled: Vec<usize>,
    /// The error of the last attempt's worst field, as its check put it.
    pub estimate: f64,
}

impl Settings {
    fn is_forced(self) -> bool {
        self.forcing.get().is_some()
    }

    pub(crate) fn sum(
        self,
        call: &Op,
        request: &Request,
        exec: Executor,
    ) -> Result<(Storage, Hook<Report>)> {
        let problem = self.problem(call, request, exec)?;
        let (space, device) = (problem.parts.space, &problem.device);
        let mut report = Hook::<Report>::NONE;
        report.record(|report| report.has_source_proxies = problem.parts.weights.is_some());
        let [targets, sources] = problem.sizes();
        let has_pairs = targets > 0 && sources > usize::from(call.skip_self);
        if !(has_pairs && (self.is_forced() || problem.may_gain())) {
            // The same input is refused at any size.
            problem.check_positions()?;
            return Ok((problem.solve_directly(0.0, &mut report)?, report));
        }
        let mut solve = |kept: Option<&mut Kept>| match device.is_gpu() {
            true => problem.solve(&gpu::GpuEngine::new(device, space, exec)?, kept, &mut report),
            false => problem.solve(&cpu::Host { space, exec }, kept, &mut report),
        };
        let output =
            index::with_kept(call, |kept| solve(Some(kept))).unwrap_or_else(|| solve(None));
        Ok((output?, report))
    }

    /// The kernels that do the work of a tree, whether or not these sizes would take one.
    pub(super) fn cuda_source(self, call: &Op, request: &Request) -> Result<String> {
        let problem = self.problem(call, request, Executor::QUIET)?;
        let empty = Storage::allocate(&problem.device, &[0], 0)?;
        let records = match problem.parts.record {
            Some(_) => Node::array(&empty),
            None => problem::gathered(call.arguments[1].clone(), &empty),
        };
        let job = problem.field(Node::array(&empty), records).job(request)?;
        ranges::cuda_source(&job, problem.parts.space, call.skip_self)
    }

    /// Checks the call.
    fn problem<'a>(
        self,
        call: &'a Op,
        request: &Request,
        exec: Executor<'a>,
    ) -> Result<Problem<'a>> {
        let (name, tolerance) = (call.kernel.name(), self.tolerance);
        let refuse = |problem: &str| {
            let message = format!("`tree` cannot sum `{name}`: {problem}");
            Err(Error::new(ErrorKind::Unsupported, message))
        };
        if request.reducer != Reducer::Sum {
            return refuse("it serves `sum` and no other reduction");
        } else if call.lists().is_some() {
            return refuse("it needs all sources for every target, not lists");
        } else if !call.near.is_everywhere() {
            return refuse("it cannot be combined with `within` or `periodic`");
        } else if call.arguments[..2].iter().any(|side| side.len() > MOST_ITEMS) {
            return refuse(&format!("it takes up to {MOST_ITEMS} items a side; work in parts"));
        } else if !(tolerance > 0.0 && tolerance < 1.0) {
            let message = format!(
                "the tolerance of `tree` is {tolerance:?}, but it is a relative error, so it must \
                 be over 0 and under 1"
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let job = call.job(request)?;
        let (device, mode) = (job.device().clone(), job.compiled.signature.mode);
        let parts = Parts::of(call.kernel, call.is_transposed)?;
        let problem = Problem { call, settings: self, parts, device, mode, exec };

        let scalar = problem.precision();
        let (least, remedy) =
            if scalar == Scalar::F32 { (1e-6_f64, ", or use `f64`") } else { (1e-14, "") };
        // A tolerance that was written as an `f32` may have been rounded down.
        if tolerance < 0.999 * least {
            let message = format!(
                "the tolerance {tolerance:e} of `tree` is below the reach of `{scalar}`, in which \
                 `{name}` is summed: rounding alone would exceed it; ask for {least:e} or more{remedy}"
            );
            return Err(Error::new(ErrorKind::Inaccurate, message));
        }
        Ok(problem)
    }
}
