//! Chooses the targets that are checked against the direct sum.

use rayon::prelude::*;

use crate::pool;
use crate::spatial::tree::{Odds, Totals, draw};

pub(super) fn totals(energies: &[f64], tails: &[f32]) -> Totals {
    let mut totals = Totals::default();
    for (&energy, &tail) in energies.iter().zip(tails) {
        if energy.is_finite() {
            totals.energy += energy;
        } else {
            totals.not_finite += 1.0;
        }
        totals.tail += square(tail).unwrap_or(0.0);
    }
    totals
}

pub(super) fn pick(energies: &[f64], tails: &[f32], odds: &Odds) -> Vec<(u32, f64)> {
    let sampled = |(index, (&energy, &tail)): (usize, (&f64, &f32))| {
        let by_energy = if energy.is_finite() { odds.energy * energy } else { odds.not_finite };
        let by_tail = square(tail).map_or(0.0, |square| odds.tail * square);
        let (index, chance) = (index as u32, odds.uniform + by_energy + by_tail);
        (draw(index) < chance).then_some((index, chance))
    };
    pool::install(|| energies.par_iter().zip(tails).enumerate().filter_map(sampled).collect())
}

/// The square of a tail that is finite.
fn square(tail: f32) -> Option<f64> {
    tail.is_finite().then(|| f64::from(tail).powi(2))
}
