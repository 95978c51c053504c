//! Estimates a tree's error, from the direct sum at a sample of the targets.
//!
//! Half of the sample is uniform. The rest goes where the results are largest and where the
//! polynomials fit worst, so that an error that only a few targets have is found too.

use super::attempt::Outcome;
use super::engine::{Engine, Odds, draw};
use super::problem::{Problem, gathered};
use crate::element::Flat;
use crate::pace::Progress;
use crate::pairwise::call::Subset;
use crate::storage::Storage;
use crate::view::{Kind, Node};
use crate::{Error, ErrorKind, Result};

/// About how many targets are sampled among those whose results are not finite.
const NOT_FINITE: usize = 32;

/// How many of the worst targets the next check takes again, so that it cannot pass by luck.
const SUSPECTS: usize = 16;

/// Results whose squares add up to more than this are divided by it, and likewise for small ones.
const LARGE: f64 = 1e180;

pub(super) struct Check {
    pub(super) sampled: Vec<u32>,
    /// The relative L2 error, taken at the high end of what the sample allows.
    pub(super) error: f64,
    /// The targets that added most to it, and their chances.
    pub(super) suspects: Vec<(u32, f64)>,
}

/// About how many of so many targets are sampled.
pub(super) fn sample_size(targets: usize) -> usize {
    (targets / 64).clamp(512, 2048).min(2 * targets)
}

/// One target of the sample.
struct Sample {
    index: u32,
    chance: f64,
    is_uniform: bool,
    /// The squares of the error, of the direct sum, and of the tree's.
    gap: f64,
    expected: f64,
    found: f64,
}

/// `suspects` are sampled too, with the chance that they once had.
pub(super) fn check(
    engine: &impl Engine,
    problem: &Problem,
    Outcome { output, tails }: &Outcome,
    suspects: &[(u32, f64)],
    progress: Option<Progress>,
) -> Result<Check> {
    let layout = problem.call.kernel.output();
    let zero = Node::new(&[], Kind::Value(layout.clone(), vec![0; layout.planes().len()]));
    let scaled = |a: Node, b: Node, scale: f64| {
        let scale = Node::new(&[], Kind::Value(f64::__layout(), vec![scale.to_bits()]));
        problem.apply(problem.parts.gap, vec![a.clone(), b.clone(), scale])
    };
    let survey = |scale| -> Result<_> {
        let energies = scaled(Node::array(output), zero.clone(), scale)?;
        Ok((engine.totals(&energies, tails)?, energies, scale))
    };
    // The squares of very large or very small results are out of range.
    let (mut totals, mut energies, mut scale) = survey(1.0)?;
    if totals.not_finite > 0.0 || totals.energy > LARGE {
        let shrunk = survey(LARGE.recip())?;
        if totals.energy > LARGE || shrunk.0.not_finite < totals.not_finite {
            (totals, energies, scale) = shrunk;
        }
    }
    if totals.energy < LARGE.recip() && scale == 1.0 {
        (totals, energies, scale) = survey(LARGE)?;
    }
    let (squared, size) = (|a: Node, b: Node| scaled(a, b, scale), sample_size(output.len()));
    let share = |size: usize, total: f64| Some(size as f64 / total).filter(|x| x.is_finite());
    let odds = Odds {
        uniform: (size / 2) as f64 / output.len() as f64,
        energy: share(size / 4, totals.energy).unwrap_or(0.0),
        not_finite: share(NOT_FINITE, totals.not_finite).unwrap_or(0.0),
        tail: share(size / 4, totals.tail).unwrap_or(0.0),
    };
    let mut picks = [suspects, &engine.pick(&energies, tails, &odds, size + NOT_FINITE)?].concat();
    picks.sort_by_key(|&(index, _)| index);
    picks.dedup_by_key(|&mut (index, _)| index);
    drop(energies);

    let sampled: Vec<_> = picks.iter().map(|&(index, _)| index).collect();
    let indices = problem.device.upload(&sampled)?;
    let direct = problem.direct(Subset::Targets(&sampled, indices.storage()), progress)?;
    let found = gathered(Node::array(output), indices.storage());
    let gaps = to_vec(&squared(found.clone(), Node::array(&direct))?)?;
    let expected = to_vec(&squared(Node::array(&direct), zero.clone())?)?;
    let found = to_vec(&squared(found, zero.clone())?)?;

    let mut samples = Vec::new();
    for (k, &(index, chance)) in picks.iter().enumerate() {
        let is_uniform = draw(index) < odds.uniform;
        let (gap, expected, found) = (gaps[k], expected[k], found[k]);
        let sample = Sample { index, chance: chance.min(1.0), is_uniform, gap, expected, found };
        match (sample.expected.is_finite(), sample.found.is_finite()) {
            (true, true) => samples.push(sample),
            (false, false) => {}
            (is_direct_finite, _) => return Err(not_finite(problem, index, is_direct_finite)),
        }
    }
    let error = estimate(&samples, totals.energy);
    samples.sort_by(|a, b| (b.gap / b.chance).total_cmp(&(a.gap / a.chance)));
    let suspects = samples.iter().take(SUSPECTS).map(|worst| (worst.index, worst.chance)).collect();
    Ok(Check { sampled, error, suspects })
}

fn to_vec(squares: &Storage) -> Result<Vec<f64>> {
    let mut all = Vec::new();
    squares.load(|_, square| all.push(square)).map(|()| all)
}

/// `energy` is the sum of the squares of all results.
fn estimate(samples: &[Sample], energy: f64) -> f64 {
    let weighted = samples.iter().map(|sample| (sample.gap / sample.chance, sample.chance));
    let (total, spread) = weighted.fold((0.0, 0.0_f64), |(total, spread), (gap, chance)| {
        (total + gap, spread.hypot(gap * (1.0 - chance).sqrt()))
    });
    // A few close pairs can swell the whole norm, and so hide the error of all other targets from
    // it. It would show in any sample that the user takes, so the uniform part must pass by itself.
    let uniform = samples.iter().filter(|sample| sample.is_uniform);
    let (gap, expected) =
        uniform.fold((0.0, 0.0), |(gap, size), sample| (gap + sample.gap, size + sample.expected));
    let ratio = |gap: f64, size: f64| if gap == 0.0 { 0.0 } else { (gap / size).sqrt() };
    let whole = ratio(total + 2.0 * spread, energy);
    if expected > 0.0 { whole.max(ratio(gap, expected)) } else { whole }
}

fn not_finite(problem: &Problem, target: u32, is_direct_finite: bool) -> Error {
    let problem_text = match is_direct_finite {
        true => {
            "is finite, but the kernel is not at some points between the targets or the sources"
        }
        false => "is not finite, because of a source far from it",
    };
    let message = format!(
        "`tree` cannot sum `{}`: the direct sum for target {target} {problem_text}; the kernel must \
         be smooth everywhere away from its source",
        problem.call.kernel.name()
    );
    Error::new(ErrorKind::Inaccurate, message)
}
