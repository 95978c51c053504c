//! Cutoffs and periodic boxes on every back end, against plain loops.

mod combined;
mod errors;
mod geometry;

use fastrand::Rng;
use tilefuse::prelude::*;

const OPEN: f32 = f32::INFINITY;

/// Counts a target's pairs and adds up a hash of their sources, so that none can be dropped,
/// doubled or swapped unseen.
#[pairwise]
fn census(_target: Vec3, ([index], _source): ([usize; 1], Vec3)) -> (u32, u64) {
    (1, (index as u64 + 1) * (index as u64 + 7))
}

/// The image of `source` that is nearest to `target`, rounded as a kernel rounds it.
fn image(target: Vec3, source: Vec3, size: Vec3) -> Vec3 {
    let along = |target: f32, source: f32, length: f32| match length {
        OPEN => source,
        _ => ((target - source) * length.recip()).round_ties_even().mul_add(length, source),
    };
    Vec3::new(
        along(target.x, source.x, size.x),
        along(target.y, source.y, size.y),
        along(target.z, source.z, size.z),
    )
}

/// The index and the image of each source that counts for `target`.
fn neighbours(target: Vec3, sources: &[Vec3], radius: f32, size: Vec3) -> Vec<(usize, Vec3)> {
    let images = sources.iter().map(|&source| image(target, source, size)).enumerate();
    images.filter(|&(_, image)| target.distance(image) < radius).collect()
}

/// Points spread evenly between two bounds on each axis.
fn cloud(len: usize, low: f32, high: f32, seed: u64) -> Vec<Vec3> {
    let mut random = Rng::with_seed(seed);
    let mut next = || low + (high - low) * random.f32();
    (0..len).map(|_| Vec3::new(next(), next(), next())).collect()
}
