//! Chooses between the tree and the direct sum, and tightens the tree until its error passes.

use super::Report;
use super::attempt::Attempt;
use super::check::{check, sample_size};
use super::effort::{Effort, History, Leaves, Next};
use super::problem::Problem;
use crate::exec::Executor;
use crate::hook::Hook;
use crate::ir::Scalar;
use crate::pairwise::domain::Domain;
use crate::spatial::tree::Engine;
use crate::storage::Storage;
use crate::{Error, ErrorKind, Result};

/// The share of the progress that is left which one attempt reports, and of that, its check.
const ATTEMPT_SHARE: f64 = 0.9;
const CHECK_SHARE: f64 = 0.1;

/// The scratch that a tree may take beside three times its inputs, less its partial sums.
const SCRATCH_BYTES: usize = 160 << 20;

/// About how many bytes a target's share of the sort, the orders and the lists takes.
const BYTES_TO_A_TARGET: usize = 64;

/// What a pair in a list costs, in pairs of the direct sum.
const PAIR_COST: f64 = 1.4;

impl Problem<'_> {
    /// What a tree costs beside its pairs, in pairs of the direct sum.
    fn overhead(&self) -> f64 {
        let (fixed, per_item) = match self.device.is_gpu() {
            false => (1e6, 500.0),
            // Some hundred launches that the host waits for, while the GPU could be summing.
            true => (4e7 * f64::from(self.device.limits().sm_count), 1000.0),
        };
        let [targets, sources] = self.sizes();
        fixed + per_item * (targets + sources) as f64 + (sample_size(targets) * sources) as f64
    }

    fn direct_pairs(&self) -> f64 {
        self.sizes().map(|len| len as f64).iter().product()
    }

    /// Whether a tree could be quicker than the direct sum, before any is built.
    pub(super) fn may_gain(&self) -> bool {
        1.5 * self.overhead() < self.direct_pairs()
    }

    fn leaves(&self) -> Leaves {
        Leaves {
            dimensions: self.parts.space.dimensions,
            has_source_proxies: self.parts.weights.is_some(),
            has_extent: self.parts.has_extent,
            block: if self.settings.is_forced() { 16 } else { 64 },
        }
    }

    /// The most targets whose trees are held at once.
    fn batch(&self) -> usize {
        let (parts, parameters) = (self.parts, self.call.kernel.parameters());
        let bytes = |side: usize| self.sizes()[side] * parameters[side].layout.bytes();
        // There are up to one and a half proxies to a target.
        let floats = 5 * (parts.space.dimensions + parts.channels) / 2;
        let each = BYTES_TO_A_TARGET + floats * parts.space.real.bytes();
        // Both sides may be one array, and the sources' records take most of what that allows.
        let fitting = (SCRATCH_BYTES + bytes(0).max(bytes(1)) / 2) / each;
        if self.settings.is_forced() { (self.sizes()[0] / 3).max(4096) } else { fitting }
    }

    /// The sum over all pairs, which reports the progress from `done` on.
    pub(super) fn solve_directly(&self, done: f64, report: &mut Hook<Report>) -> Result<Storage> {
        report.record(|report| {
            report.evaluations = report.evaluations.saturating_add(self.direct_pairs() as u64);
            report.is_direct = true;
        });
        self.direct(Domain::All, self.exec.within(done..1.0))
    }

    pub(super) fn solve(&self, engine: &impl Engine, report: &mut Hook<Report>) -> Result<Storage> {
        // The tree checks each target's own data against no real source, so this does.
        if self.parts.traps {
            self.direct(Domain::FirstSources, Executor::QUIET)?;
        }
        // The worst field decides how hard to try. The call fails only if the result as a whole cannot
        // be interpolated, since a user cannot always leave a field out, as of a gradient.
        let (tolerance, exec) = (self.settings.tolerance, self.exec);
        let [mut history, mut overall] = [(); 2].map(|()| History::new(tolerance, self.rounding()));
        let mut is_overall_stalled = false;
        let (mut effort, mut done, mut suspects) = (Effort::first(tolerance), 0.0, Vec::new());
        loop {
            let is_free = self.settings.is_forced() && !history.is_stalled();
            let worth = self.direct_pairs() * history.worth().min(overall.worth());
            let most_pairs = (worth - self.overhead()) / PAIR_COST;
            let mut attempt = Attempt {
                engine,
                problem: self,
                effort,
                leaves: self.leaves(),
                batch: self.batch(),
                most_pairs: if is_free { f64::INFINITY } else { most_pairs },
                pairs: 0,
                scales: Vec::new(),
            };
            let end = done + (1.0 - done) * ATTEMPT_SHARE;
            let summed = end - (end - done) * CHECK_SHARE;
            let outcome = attempt.run(exec.within(done..summed))?;
            let pairs = attempt.pairs;
            report.record(|report| report.evaluations += pairs);
            let Some(outcome) = outcome else {
                if is_overall_stalled {
                    return Err(self.stalled(overall.least_error()));
                }
                return self.solve_directly(if pairs == 0 { done } else { end }, report);
            };
            let check = check(engine, self, &outcome, &suspects, exec.within(summed..end))?;
            let (error, samples) = (check.error, check.sampled.len());
            let how = format_args!(
                "a tree of {pairs} pairs, with an error of {error:.1e} at {samples} targets"
            );
            crate::explain::schedule(self.call.kernel.name(), how);
            report.record(|report| {
                report.attempts += 1;
                report.evaluations += (check.sampled.len() * self.sizes()[1]) as u64;
                report.sampled.extend(check.sampled.iter().map(|&index| index as usize));
                report.estimate = check.error;
            });
            (done, suspects) = (end, check.suspects);
            let verdict = overall.after(effort, check.overall);
            is_overall_stalled =
                verdict == Next::GiveUp || verdict != Next::Accept && overall.is_stalled();
            match history.after(effort, check.error) {
                Next::Accept => return exec.finish().map(|()| outcome.output),
                Next::Tighten(next) => effort = next,
                Next::GiveUp if is_overall_stalled => {
                    return Err(self.stalled(overall.least_error()));
                }
                Next::GiveUp => {
                    log::warn!(
                        "a tree cannot hold `result{}` of {} to the tolerance {tolerance:e}, so all \
                         pairs are summed, which is slower",
                        check.worst,
                        self.call.kernel
                    );
                    drop(outcome);
                    return self.solve_directly(end, report);
                }
            }
        }
    }

    /// The narrowest float of the output.
    pub(super) fn precision(&self) -> Scalar {
        let columns = self.call.kernel.output().columns();
        let has_single = columns.iter().any(|column| column.scalar == Scalar::F32);
        if has_single { Scalar::F32 } else { Scalar::F64 }
    }

    fn is_single(&self) -> bool {
        [self.precision(), self.parts.space.position].contains(&Scalar::F32)
    }

    /// An error that rounding alone may well cause.
    fn rounding(&self) -> f64 {
        100.0 * if self.is_single() { f32::EPSILON.into() } else { f64::EPSILON }
    }

    fn stalled(&self, error: f64) -> Error {
        let (name, tolerance) = (self.call.kernel.name(), self.settings.tolerance);
        let (scalar, remedy) = match self.is_single() {
            true => ("f32", "use `f64` or a larger tolerance"),
            false => ("f64", "use a larger tolerance"),
        };
        let mut cause =
            format!("rounding in `{scalar}` costs that much, as where terms cancel; {remedy}");
        if self.parts.has_sums {
            cause += ". The target's fields are factored out, so a difference such as `other.v - \
                      me.v` is taken between whole sums: subtract the mean from such a field first";
        }
        if error >= self.rounding() {
            cause = format!(
                "the kernel cannot be interpolated: it oscillates, is discontinuous or falls too \
                 steeply far from its source; sum it without `tree`, or use `within` for a cutoff. \
                 If it is smooth, then {cause}"
            );
        }
        let message = format!(
            "the tree cannot keep `{name}` safely under the tolerance {tolerance:e}. Its error stays \
             at {error:.1e} as the degree rises, so {cause}"
        );
        Error::new(ErrorKind::Inaccurate, message)
    }
}
