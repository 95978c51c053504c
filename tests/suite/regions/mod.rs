//! Integrals that nest, oscillate, have a pole or are cumulative.

mod cumulative;
mod gradients;
mod nested;
mod poles;
mod waves;

use tilefuse::prelude::*;

use crate::support::{is_real, sweep_len};

const INFINITY: f64 = f64::INFINITY;

/// Seeded parameters, each spread evenly over its range: on a real device 1,000 sets in a full sweep, and a few in the emulator.
fn sweep<const N: usize>(device: &Device, ranges: [(f64, f64); N]) -> Vec<[f64; N]> {
    let (mut random, len) =
        (fastrand::Rng::with_seed(26), if is_real(device) { sweep_len(60, 1000) } else { 4 });
    (0..len).map(|_| ranges.map(|(low, high)| low + (high - low) * random.f64())).collect()
}

/// No estimate may be `Converged` and off by more than the relative `tolerance`, or off by more than its error.
/// At least this `share` must converge.
#[track_caller]
fn hold<T: Real>(
    name: &str,
    found: &[Estimate<T>],
    exact: impl IntoIterator<Item = f64>,
    tolerance: f64,
    share: f64,
) {
    let (mut converged, mut samples, mut faults) = (0, 0, Vec::new());
    for (k, (found, exact)) in found.iter().zip(exact).enumerate() {
        // The closed forms are rounded too.
        let off = (found.value.as_f64() - exact).abs() - 64.0 * T::EPSILON.as_f64() * exact.abs();
        let is_converged = found.status == Status::Converged;
        let is_right =
            off <= found.error.as_f64() && (!is_converged || off <= tolerance * exact.abs());
        faults.extend((!is_right).then(|| format!("{k}: {found:?}, not {exact:e}")));
        (converged, samples) = (converged + usize::from(is_converged), samples + found.evaluations);
    }
    let len = found.len();
    println!(
        "{name}: {converged} of {len} converged, {} wrong, {} samples each",
        faults.len(),
        samples / len
    );
    assert!(faults.is_empty(), "{name}: {:#?}", &faults[..faults.len().min(4)]);
    let short = found.iter().enumerate().find(|each| each.1.status != Status::Converged);
    assert!(converged >= (share * len as f64) as usize, "{name}: {converged} of {len}; {short:?}");
}

#[track_caller]
fn assert_close(found: f64, exact: f64, tolerance: f64) {
    assert!((found - exact).abs() <= tolerance * exact.abs(), "{found}, not {exact}");
}
