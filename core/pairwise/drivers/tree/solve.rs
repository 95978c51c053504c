//! Chooses between the tree and the direct sum, and tightens the tree until its error passes.

use super::Report;
use super::attempt::Attempt;
use super::check::{check, sample_size};
use super::effort::{Effort, History, Leaves, Next};
use super::kept::Kept;
use super::problem::Problem;
use super::small;
use crate::exec::Executor;
use crate::hook::Hook;
use crate::ir::Scalar;
use crate::pairwise::domain::Domain;
use crate::spatial::tree::Engine;
use crate::storage::Storage;
use crate::{Error, ErrorKind, Result, explain};

/// The share of the progress that is left which one attempt reports, and of that, its check.
const ATTEMPT_SHARE: f64 = 0.9;
const CHECK_SHARE: f64 = 0.1;

/// The scratch that a tree may take beside three times its inputs, less its partial sums.
const SCRATCH_BYTES: usize = 160 << 20;

/// About how many bytes a target's share of the sort, the orders and the lists takes.
const BYTES_TO_A_TARGET: usize = 64;

/// What a pair in a list costs, in pairs of the direct sum.
const PAIR_COST: f64 = 1.4;

/// The share of the direct sum's cost that may go on trees that could well fail.
const RISKED: f64 = 0.2;

/// The most pairs that are summed directly where no tree will do, on the CPU and for each SM of a GPU.
/// Either takes about a minute.
const AFFORDABLE: [f64; 2] = [1e11, 5e11];

impl Problem<'_> {
    /// What it costs to build a tree and its lists, in pairs of the direct sum.
    fn building(&self) -> f64 {
        let (fixed, per_item) = match self.device.is_gpu() {
            false => (1e6, 500.0),
            // Some hundred launches that the host waits for, while the GPU could be summing.
            true => (4e7 * f64::from(self.device.limits().sm_count), 1000.0),
        };
        fixed + per_item * self.sizes().iter().sum::<usize>() as f64
    }

    /// The same with its check.
    fn overhead(&self) -> f64 {
        let [targets, sources] = self.sizes();
        self.building() + (sample_size(targets) * sources) as f64
    }

    fn is_direct_affordable(&self) -> bool {
        let units = if self.device.is_gpu() { self.device.limits().sm_count.into() } else { 1.0 };
        !self.settings.is_forced()
            && self.direct_pairs() <= units * AFFORDABLE[usize::from(self.device.is_gpu())]
    }

    fn direct_pairs(&self) -> f64 {
        self.sizes().map(|len| len as f64).iter().product()
    }

    /// Whether a tree could be quicker than the direct sum, before any is built.
    pub(super) fn may_gain(&self) -> bool {
        let allowed = RISKED * self.direct_pairs();
        self.building() < allowed
            && self.overhead() < if self.parts.is_algebraic { 3.0 * allowed } else { allowed }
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
        explain::schedule(
            self.call.kernel.name(),
            format_args!("the direct sum, in place of a tree"),
        );
        self.direct(Domain::All, self.exec.within(done..1.0))
    }

    pub(super) fn solve(
        &self,
        engine: &impl Engine,
        mut kept: Option<&mut Kept>,
        report: &mut Hook<Report>,
    ) -> Result<Storage> {
        let mut done = 0.0;
        if kept.as_mut().is_none_or(|kept| kept.begin(self.call.kernel, self.settings.tolerance)) {
            if let Some(mut output) =
                self.tighten(engine, kept.as_deref_mut(), &mut done, report)?
            {
                let mended = small::mend(engine, self, &mut output, self.exec.within(done..1.0))?;
                if mended.summed > 0 {
                    let how =
                        format_args!("the direct sum for the {} smallest results", mended.summed);
                    explain::schedule(self.call.kernel.name(), how);
                }
                let pairs = (mended.checked + mended.summed) * self.sizes()[1];
                report.record(|report| report.evaluations += pairs as u64);
                return self.exec.finish().map(|()| output);
            }
            kept.filter(|_| done > 0.0).into_iter().for_each(Kept::note_failure);
        }
        self.solve_directly(done, report)
    }

    /// The sum of the first tree that passes, or `None` if the direct sum is the better way. It notes how much
    /// of the progress is `done`.
    fn tighten(
        &self,
        engine: &impl Engine,
        mut kept: Option<&mut Kept>,
        done: &mut f64,
        report: &mut Hook<Report>,
    ) -> Result<Option<Storage>> {
        // The tree checks each target's own data against no real source, so this does.
        if self.parts.traps {
            self.direct(Domain::FirstSources, Executor::QUIET)?;
        }
        // The worst field decides how hard to try. The call fails only if the result as a whole cannot
        // be interpolated, since a user cannot always leave a field out, as of a gradient.
        let (tolerance, exec, known) =
            (self.settings.tolerance, self.exec, kept.as_ref().and_then(|kept| kept.effort));
        let [mut history, mut overall] = [(); 2].map(|()| History::new(tolerance, self.rounding()));
        let (mut effort, mut suspects) = (known.unwrap_or(Effort::first(tolerance)), Vec::new());
        let (mut is_promising, mut is_refused, mut spent) =
            (known.is_some() || self.parts.is_algebraic, false, 0.0);
        loop {
            let worth = match self.direct_pairs() {
                _ if self.settings.is_forced() && !history.is_stalled() => f64::INFINITY,
                all if is_promising => all,
                all if self.is_direct_affordable() => RISKED * all - spent,
                all if history.is_stalled() => all / 2.0,
                all => all,
            };
            let mut attempt = Attempt {
                engine,
                problem: self,
                kept: kept.as_deref_mut(),
                effort,
                leaves: self.leaves(),
                batch: self.batch(),
                most_pairs: (worth - self.overhead()) / PAIR_COST,
                pairs: 0,
                scales: Vec::new(),
            };
            let end = *done + (1.0 - *done) * ATTEMPT_SHARE;
            let summed = end - (end - *done) * CHECK_SHARE;
            let outcome = if attempt.most_pairs > 0.0 {
                attempt.run(exec.within(*done..summed))?
            } else {
                None
            };
            let pairs = attempt.pairs;
            report.record(|report| report.evaluations += pairs);
            *done = if pairs == 0 { *done } else { end };
            let Some(outcome) = outcome else { break };
            let check = check(engine, self, &outcome, &suspects, exec.within(summed..end))?;
            let (error, samples) = (check.error, check.sampled.len());
            let how = format_args!(
                "a tree of {pairs} pairs, with an error of {error:.1e} at {samples} targets"
            );
            explain::schedule(self.call.kernel.name(), how);
            report.record(|report| {
                report.attempts += 1;
                report.evaluations += (check.sampled.len() * self.sizes()[1]) as u64;
                report.sampled.extend(check.sampled.iter().map(|&index| index as usize));
                report.estimate = check.error;
            });
            (spent, suspects) =
                (spent + self.overhead() + PAIR_COST * pairs as f64, check.suspects);
            let verdict = overall.after(effort, check.overall);
            is_refused = !self.is_direct_affordable()
                && (verdict == Next::GiveUp || verdict != Next::Accept && overall.is_stalled());
            match history.after(effort, check.error) {
                Next::Accept => {
                    kept.into_iter().for_each(|kept| kept.effort = Some(effort));
                    return Ok(Some(outcome.output));
                }
                Next::Tighten(next) => (effort, is_promising) = (next, history.is_promising()),
                Next::GiveUp if is_refused => break,
                Next::GiveUp => {
                    log::warn!(
                        "a tree cannot hold `result{}` of {} to the tolerance {tolerance:e}, so all \
                         pairs are summed, which is slower",
                        check.worst,
                        self.call.kernel
                    );
                    break;
                }
            }
        }
        if is_refused { Err(self.stalled(overall.least_error())) } else { Ok(None) }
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
