//! Estimates a tree's error in each field, from the direct sum at a sample of the targets.
//!
//! Half of the sample is uniform. The rest goes where the results are largest and where the
//! polynomials fit worst, so that an error that only a few targets have is found too.

use super::attempt::Outcome;
use super::effort::MARGIN;
use super::estimate::{Estimate, Numbers, Pick, Sample, size};
use super::fields::{Fields, numbers};
use super::problem::{Problem, gathered};
use super::rounding;
use crate::exec::Executor;
use crate::spatial::tree::{Engine, Odds, draw};
use crate::storage::Storage;
use crate::view::Node;
use crate::{Error, ErrorKind, Result};

/// About how many targets are sampled among those whose results are not finite.
const NOT_FINITE: usize = 32;

/// How many of the worst targets the next check takes again, so that it cannot pass by luck.
const SUSPECTS: usize = 16;

/// At this many targets, it is tried whether a field may be only rounding. Most show at once that
/// they are not, and the bounds cost several times what the kernel does.
const TRIED_FOR_ROUNDING: usize = 32;

/// Errors are relative, in the L2 norm, and taken at the high end of what the sample allows.
pub(super) struct Check {
    pub(super) sampled: Vec<u32>,
    /// That of the worst field, and the path to it.
    pub(super) error: f64,
    pub(super) worst: String,
    /// That of all fields as one.
    pub(super) overall: f64,
    /// The targets that added most to the worst, and their chances.
    pub(super) suspects: Vec<(u32, f64)>,
}

/// About how many of so many targets are sampled.
pub(super) fn sample_size(targets: usize) -> usize {
    (targets / 64).clamp(512, 2048).min(2 * targets)
}

/// `suspects` are sampled too, with the chance that they once had.
pub(super) fn check(
    engine: &impl Engine,
    problem: &Problem,
    Outcome { output, tails }: &Outcome,
    suspects: &[(u32, f64)],
    exec: Executor,
) -> Result<Check> {
    let (kernel, tolerance) = (problem.call.kernel, problem.settings.tolerance);
    let layout = kernel.output();
    let (fields, results) = (Fields::of(&layout)?, Node::array(output));
    let norms = fields.norms(&results)?;
    let picks = pick(engine, &fields.energies(&results, &norms)?, tails, suspects)?;

    let sampled: Vec<_> = picks.iter().map(|pick| pick.index).collect();
    let direct = problem.sum_at(kernel, &sampled, exec)?;
    let indices = problem.device.upload(&sampled)?;
    let found = problem.stored(gathered(results, indices.storage()), &layout)?;
    let sample = Sample { picks, found: numbers(&found, &layout)?, direct };

    let whole = 0..layout.width();
    if let Some(k) = sample.finite_in_only_one(&whole) {
        return Err(not_finite(problem, sampled[k], size(&sample.direct[..], k).is_finite()));
    }
    let overall =
        sample.estimate(&whole, &sample.direct, Some(norms.iter().fold(0.0, |a, b| b.hypot(a))));
    let estimates = fields.all.iter().zip(norms);
    let mut estimates: Vec<_> = estimates
        .map(|(field, norm)| sample.estimate(&field.scalars, &sample.direct, Some(norm)))
        .collect();
    // A field that is nothing but rounding has no relative error. If it is all that was asked for,
    // the user had better know.
    let mut failing: Vec<_> = fields.all.iter().zip(&mut estimates).collect();
    failing.retain(|(_, estimate)| fields.all.len() > 1 && estimate.error > MARGIN * tolerance);
    let mut bounds = Numbers::new();
    for count in [TRIED_FOR_ROUNDING.min(sampled.len()), sampled.len()] {
        if !failing.is_empty() {
            let exec = exec.within(1.0..1.0);
            bounds = problem.sum_at(rounding::bounds(kernel)?, &sampled[..count], exec)?;
            failing.retain(|(field, _)| sample.is_rounding(&field.scalars, &bounds));
        }
    }
    for (field, estimate) in failing {
        // It passes if the tree is within the bounds too.
        let over_bounds = sample.estimate(&field.scalars, &bounds, None).error;
        estimate.error = estimate.error.min(over_bounds * MARGIN * tolerance);
    }

    let worst = fields.all.iter().zip(estimates).max_by(|a, b| a.1.error.total_cmp(&b.1.error));
    let (field, Estimate { error, shares }) =
        worst.ok_or_else(|| Error::internal("a tree's output has no field"))?;
    let mut ranked: Vec<_> = sample.picks.iter().zip(shares).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let suspects =
        ranked.iter().take(SUSPECTS).map(|(pick, _)| (pick.index, pick.chance)).collect();
    Ok(Check { sampled, error, worst: field.path.clone(), overall: overall.error, suspects })
}

fn pick(
    engine: &impl Engine,
    energies: &Storage,
    tails: &Storage,
    suspects: &[(u32, f64)],
) -> Result<Vec<Pick>> {
    let (totals, size) = (engine.totals(energies, tails)?, sample_size(tails.len()));
    let share =
        |size, total: f64| Some(size as f64 / total).filter(|x| x.is_finite()).unwrap_or(0.0);
    let odds = Odds {
        uniform: (size / 2) as f64 / tails.len() as f64,
        energy: share(size / 4, totals.energy),
        not_finite: share(NOT_FINITE, totals.not_finite),
        tail: share(size / 4, totals.tail),
        expected: size + NOT_FINITE,
    };
    let mut picks = [suspects, &engine.pick(energies, tails, &odds)?].concat();
    picks.sort_by_key(|&(index, _)| index);
    picks.dedup_by_key(|&mut (index, _)| index);
    let pick = |(index, chance): (u32, f64)| Pick {
        index,
        chance: chance.min(1.0),
        is_uniform: draw(index) < odds.uniform,
    };
    Ok(picks.into_iter().map(pick).collect())
}

fn not_finite(problem: &Problem, target: u32, is_direct_finite: bool) -> Error {
    let problem_text = if is_direct_finite {
        "is finite, but the kernel is not at some points between the targets or the sources"
    } else {
        "is not finite, because of a source far from it"
    };
    let message = format!(
        "`tree` cannot sum `{}`: the direct sum for target {target} {problem_text}; the kernel must \
         be in range and smooth everywhere away from its source",
        problem.call.kernel.name()
    );
    Error::new(ErrorKind::Inaccurate, message)
}
