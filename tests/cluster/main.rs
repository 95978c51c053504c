//! Calls that are spread over ranks, against the same calls on one device.
//!
//! Each test starts itself under `mpirun`, with each number of ranks in `TILEFUSE_TEST_RANKS`, or 1, 2 and 3.

mod cutoffs;
mod failures;
mod items;
mod launch;
mod loops;
mod pairs;
mod stencils;
#[allow(dead_code, reason = "it serves the main suite too")]
#[path = "../suite/support/mod.rs"]
mod support;
mod trees;

use std::ops::Range;

use tilefuse::Cluster;
use tilefuse::prelude::*;

/// This rank's part of `0..len` under each of several splits: even, lopsided, and with an empty share
/// at each place.
fn splits(cluster: &Cluster, len: usize) -> Vec<Range<usize>> {
    let weights = [[1, 30, 9], [0, 1, 1], [5, 0, 1], [1, 0, 0]];
    let split = |weights: &[usize; 3]| {
        let before = |rank: usize| weights.iter().cycle().take(rank).sum::<usize>();
        let start = |rank| len * before(rank) / before(cluster.size());
        start(cluster.rank())..start(cluster.rank() + 1)
    };
    let uneven = weights.iter().filter(|_| cluster.size() > 1).map(split);
    [cluster.share(len)].into_iter().chain(uneven).collect()
}

/// Splits of the targets and of the sources, which are alike at first.
fn pairs_of_splits(cluster: &Cluster, len: usize) -> Vec<[Range<usize>; 2]> {
    let all = splits(cluster, len);
    let pair = |k: usize| [all[k].clone(), all[k * k % all.len()].clone()];
    (0..all.len()).map(pair).collect()
}

/// Some `rows` of an array, as one of their own.
fn rows<T: Element>(whole: &Array<T>, rows: &Range<usize>) -> Array<T> {
    let mut shape = whole.shape().to_vec();
    let row_len: usize = shape[1..].iter().product();
    shape[0] = rows.len();
    let items = &whole.to_vec().unwrap()[rows.start * row_len..rows.end * row_len];
    whole.device().upload(items).unwrap().reshape(shape).unwrap()
}

/// The same on every rank.
fn noise(seed: u64) -> impl FnMut() -> f64 {
    let mut random = fastrand::Rng::with_seed(seed);
    move || random.f64()
}

/// Every number in them must agree to `tolerance` of its size or of 1, and all else exactly.
#[track_caller]
fn assert_alike<T: Element + std::fmt::Debug>(
    found: &Array<T>,
    expected: &Array<T>,
    tolerance: f64,
) {
    assert_eq!(found.shape(), expected.shape());
    let [found, expected] = [found, expected].map(|array| format!("{:?}", array.to_vec().unwrap()));
    let words = |text| str::split(text, [' ', ',', '(', ')', '[', ']']);
    let is_alike = |(a, b): (&str, &str)| {
        let numbers = a.parse::<f64>().ok().zip(b.parse::<f64>().ok());
        a == b || numbers.is_some_and(|(a, b)| (a - b).abs() < tolerance * b.abs().max(1.0))
    };
    assert!(words(&found).zip(words(&expected)).all(is_alike), "\n{found}, not\n{expected}");
}
