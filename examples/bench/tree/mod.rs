//! Sums by a tree, timed with the build and the library's own check.

mod cases;

use tilefuse::__testing::{self, TreeReport};
use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{duration, median_seconds};
use cases::{Case, Charges, Plummer, Segments};

/// The targets that the error is measured on. The library sampled none of them.
const SAMPLES: usize = 4096;

const MEBIBYTE: usize = 1 << 20;

pub fn vortex(device: &Device, points: usize) -> Result<()> {
    row("vortex-tree", &Segments::new(device, points)?, 1e-4).map(drop)
}

pub fn gravity(device: &Device, bodies: usize) -> Result<()> {
    row("gravity-tree", &Plummer::<f32>::new(device, bodies)?, 1e-4).map(drop)
}

pub fn growth(device: &Device, most: usize) -> Result<()> {
    let evaluations = |len| -> Result<f64> {
        Ok(row("tree-growth", &Charges::new(device, len)?, 1e-4)?.report.evaluations as f64)
    };
    let (few, many) = (evaluations(most / 10)?, evaluations(most)?);
    println!("tree-growth: {:.1}x the evaluations for 10x the charges", many / few);
    Ok(())
}

/// Prints every row, and then fails if any did.
pub fn tolerances(device: &Device, len: usize) -> Result<()> {
    let single = [1e-2, 1e-3, 1e-4, 1e-5, 1e-6];
    let double = [1e-6, 1e-8, 1e-10, 1e-12];
    let failures = sweep("gravity-tree", &Plummer::<f32>::new(device, len)?, &single)
        + sweep("vortex-tree", &Segments::new(device, len)?, &single)
        + sweep("gravity-tree-f64", &Plummer::<f64>::new(device, len / 10)?, &double);
    if failures == 0 { Ok(()) } else { Err(format!("{failures} of the tolerances failed").into()) }
}

pub fn on_cpu() -> Result<()> {
    let (device, len) = (Device::cpu(), 300_000);
    // The whole direct sum would take minutes, and its time is in proportion to the targets.
    let compare = |name: &str, tree: Measured, direct: &dyn Fn() -> tilefuse::Result<()>| {
        let direct = median_seconds(|| Ok(direct()?))? * len as f64 / SAMPLES as f64;
        let (time, share) = (duration(direct), tree.seconds / direct);
        println!("{name}: {share:.3} of the direct {time}, as scaled from {SAMPLES} targets");
        Ok(())
    };
    let (name, charges) = ("cpu-tree, charges", Charges::new(&device, len)?);
    compare(name, row(name, &charges, 1e-3)?, &|| charges.direct(SAMPLES).map(drop))?;
    let (name, segments) = ("cpu-tree, segments", Segments::new(&device, len)?);
    compare(name, row(name, &segments, 1e-3)?, &|| segments.direct(SAMPLES).map(drop))
}

struct Measured {
    seconds: f64,
    report: TreeReport,
}

/// Gives the number of rows that failed.
fn sweep(name: &str, case: &impl Case, tolerances: &[f64]) -> usize {
    let fails = |&&tolerance: &&f64| {
        let outcome = row(name, case, tolerance);
        outcome.inspect_err(|error| println!("{name} to {tolerance:e}: {error}")).is_err()
    };
    tolerances.iter().filter(fails).count()
}

/// Prints what one sum takes. Its error must be within `tolerance`.
fn row<C: Case>(name: &str, case: &C, tolerance: f64) -> Result<Measured> {
    let device = case.device();
    __testing::reset_peak(device);
    let held = __testing::statistics(device).held_bytes;
    let (output, report) = __testing::tree_sum(case.call().tree(tolerance), false)?;
    let peak = __testing::statistics(device).peak_bytes;
    let error = error(case, &output, &report.sampled)?;
    drop(output);
    let seconds = median_seconds(|| {
        Ok(case.call().tree(tolerance).sum().and_then(|_| device.synchronize())?)
    })?;

    let manner = if report.is_direct { "directly" } else { "by a tree" };
    print!(
        "{name}: {} targets to {tolerance:e} {manner} in {}, error {error:.1e} (estimated {:.1e}), \
         {:.2e} evaluations, attempts {}",
        case.targets(),
        duration(seconds),
        report.estimate,
        report.evaluations as f64,
        report.attempts,
    );
    // The CPU's memory is not counted.
    if device.is_gpu() {
        let scratch = peak.saturating_sub(held + case.targets() * size_of::<C::Output>());
        let limit = 3 * case.input_bytes() + 256 * MEBIBYTE;
        print!(", scratch {} MiB of {} allowed", scratch / MEBIBYTE, limit / MEBIBYTE);
    }
    println!();
    if error.is_nan() || error > tolerance {
        return Err(format!("a result is wrong: its relative error is {error:.1e}").into());
    }
    Ok(Measured { seconds, report })
}

/// The relative L2 error at random targets that are not among `sampled`.
fn error<C: Case>(case: &C, output: &Array<C::Output>, sampled: &[usize]) -> Result<f64> {
    let mut taken: std::collections::HashSet<usize> = sampled.iter().copied().collect();
    let count = SAMPLES.min(case.targets() - taken.len());
    let picks: Vec<_> = std::iter::repeat_with(|| fastrand::usize(..case.targets()))
        .filter(|&index| taken.insert(index))
        .map(|index| index as u32)
        .take(count)
        .collect();
    let picks = case.device().upload(&picks)?;
    let found = output.gather(&picks).to_vec()?;
    let (mut gap, mut size) = (0.0, 0.0);
    for (found, expected) in found.into_iter().zip(case.reference(&picks)?.to_vec()?) {
        gap += (C::widen(found) - expected).length_squared();
        size += expected.length_squared();
    }
    Ok((gap / size).sqrt())
}
