//! Gradients, against closed forms and finite differences.

mod edges;
mod integrals;
mod language;
mod pairs;
mod recurrences;
mod rows;
mod slopes;
mod stencils;
mod unlisted;
mod wide;
mod zero_lengths;

use crate::support::with_one_emulator;

/// The slope of `f` in each of `at`, by central differences of fourth order.
fn differences(at: &[f64], f: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    const STEP: f64 = 1e-4;
    let slope = |k: usize| {
        let [a, b, c, d] = [-2.0, -1.0, 1.0, 2.0].map(|steps| {
            let mut moved = at.to_vec();
            moved[k] += steps * STEP;
            f(&moved)
        });
        (a - 8.0 * b + 8.0 * c - d) / (12.0 * STEP)
    };
    (0..at.len()).map(slope).collect()
}

/// Each must be within `tolerance` of the largest, or of 1.
#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64, what: impl std::fmt::Debug) {
    let size = expected.iter().fold(1.0, |size: f64, number| size.max(number.abs()));
    let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * size;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        "{what:?}:\n{found:?}, not\n{expected:?}"
    );
}

fn noise(len: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.f64()).collect()
}
