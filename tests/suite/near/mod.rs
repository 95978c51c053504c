//! Cutoffs and periodic boxes on every back end, against plain loops.

mod boxes;
mod combined;
mod errors;
mod geometry;
mod index;
mod lattice;
mod molecules;
mod radii;

use fastrand::Rng;
use tilefuse::prelude::*;

const OPEN: f32 = f32::INFINITY;

/// Counts a target's pairs and adds up a hash of their sources, so that none can be dropped,
/// doubled or swapped unseen.
#[pairwise]
fn census(_target: Vec3, ([index], _source): ([usize; 1], Vec3)) -> (u32, u64) {
    (1, (index as u64 + 1) * (index as u64 + 7))
}

/// The way from `target` to the nearest image of `source`, rounded only at the end.
fn way(target: Vec3, source: Vec3, size: Vec3) -> Vec3 {
    let along = |axis: usize| {
        let [target, source, length] = [target, source, size].map(|v| f64::from(v[axis]));
        let gap = source % length - target % length;
        (if length.is_finite() { gap - length * (gap / length).round() } else { gap }) as f32
    };
    Vec3::new(along(0), along(1), along(2))
}

/// The index and the image of each source that counts for `target`.
fn neighbours(target: Vec3, sources: &[Vec3], radius: f32, size: Vec3) -> Vec<(usize, Vec3)> {
    let ways = sources.iter().map(|&source| way(target, source, size)).enumerate();
    ways.filter(|(_, way)| way.length() < radius)
        .map(|(index, way)| (index, target + way))
        .collect()
}

/// Points spread evenly between two bounds on each axis.
fn cloud(len: usize, low: f32, high: f32, seed: u64) -> Vec<Vec3> {
    let mut random = Rng::with_seed(seed);
    let mut next = || low + (high - low) * random.f32();
    (0..len).map(|_| Vec3::new(next(), next(), next())).collect()
}
