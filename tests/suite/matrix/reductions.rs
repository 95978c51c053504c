//! The other reductions.

use tilefuse::prelude::*;

use super::problem::{CLOUDS, Cloud, Problem, Source, square};
use super::{Way, forced, gpus, watched};

const N: usize = 21;
const C: usize = 9;

#[pairwise]
fn distance<T: Real>(x: [T; N], (y, _): Source<T, N, C>, scales: [T; N]) -> T {
    square(x, y, scales).sqrt()
}

#[pairwise]
fn both<T: Real>(x: [T; N], source: Source<T, N, C>, scales: [T; N]) -> [T; 2] {
    let distance = distance(x, source, scales);
    [distance, -distance]
}

#[pairwise]
fn likeness<T: Real>(x: [T; N], (y, weights): Source<T, N, C>, scales: [T; N]) -> T {
    weights[0] + (0..N).map(|k| (x[k] * scales[k]) * (y[k] * scales[k])).sum::<T>()
}

#[pairwise]
fn attention<T: Real>(x: [T; N], source: Source<T, N, C>, scales: [T; N]) -> (T, [T; C]) {
    (T::of(5.0) * likeness(x, source, scales), source.1)
}

/// A reduction of a kernel on the tensor cores, the way that it went, and what the CPU makes of it exactly.
macro_rules! beside_the_cpu {
    ($kernel:ident, $problem:expr, $($reduction:tt)*) => {{
        let Problem { arrays, targets, sources, scales, .. } = &$problem;
        let call = forced($kernel::over(&arrays.0, &arrays.1, *scales));
        let (found, way) = watched(|| call.$($reduction)*?.to_vec());
        let (targets, sources) = (Device::cpu().upload(targets).unwrap(), Device::cpu().upload(sources).unwrap());
        let expected = $kernel::over(&targets, &sources, *scales).exact().$($reduction)*;
        (found, expected.unwrap().to_vec().unwrap(), way)
    }};
}

#[test]
fn rankings_and_histograms_are_those_of_the_plain_function() {
    macro_rules! assert_same {
        ($kernel:ident, $problem:expr, $($reduction:tt)*) => {{
            let (found, expected, way) = beside_the_cpu!($kernel, $problem, $($reduction)*);
            let what = (stringify!($($reduction)*), $problem.cloud, way);
            assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{what:?}");
            assert!($problem.cloud != Cloud::Even || way == Way::Matrices, "{what:?}");
        }};
    }
    for device in gpus() {
        for cloud in CLOUDS {
            let problem = Problem::<f32, N, C>::new(&device, cloud);
            assert_same!(distance, problem, argmin());
            assert_same!(distance, problem, smallest::<5>());
            assert_same!(likeness, problem, argmax());
            if cloud == Cloud::Even {
                assert_same!(distance, problem, min());
            }
            assert_same!(distance, problem, histogram(0.0..2.0, 50));
            let problem = Problem::<f64, N, C>::new(&device, cloud);
            assert_same!(distance, problem, argmin());
        }
    }
}

#[test]
fn ties_go_to_the_lowest_source() {
    #[pairwise]
    fn hamming(x: [f32; 32], y: [f32; 32]) -> f32 {
        x.iter().zip(&y).map(|(a, b)| (a - b) * (a - b)).sum()
    }
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<u32> = (0..200).map(|_| random.u32(..)).collect();
    let bits = |[k]: [usize; 1]| std::array::from_fn(|bit| (words[k] >> bit & 1) as f32);
    for device in gpus() {
        let items = device.from_fn([words.len()], bits).unwrap();
        let (found, way) =
            watched(|| forced(hamming::over(&items, &items).skip_self()).argmin()?.to_vec());
        let nearest = |i: usize| {
            (0..words.len()).filter(|&j| j != i).min_by_key(|&j| (words[i] ^ words[j]).count_ones())
        };
        assert_eq!((found, way), ((0..words.len()).map(nearest).collect(), Way::Matrices));
    }
}

#[test]
fn extremes_and_exponentials_are_accurate() {
    let assert_close = |found: f32, expected: f32, size: f32, what: (&str, Cloud, Way)| {
        let is_same = found == expected || found.is_nan() && expected.is_nan();
        assert!(
            is_same || (found - expected).abs() <= 4e-6 * size,
            "{found} for {expected}: {what:?}"
        );
        assert!(what.1 != Cloud::Even || what.2 == Way::Matrices, "{what:?}");
    };
    for device in gpus() {
        for cloud in CLOUDS {
            let problem = Problem::<f32, N, C>::new(&device, cloud);
            let (found, expected, way) = beside_the_cpu!(both, problem, min());
            for (found, expected) in found.concat().into_iter().zip(expected.concat()) {
                assert_close(found, expected, expected.abs(), ("min", cloud, way));
            }
            let (found, expected, way) = beside_the_cpu!(likeness, problem, log_sum_exp());
            for (i, (found, expected)) in found.into_iter().zip(expected).enumerate() {
                // A dot product is only as accurate as the sum of its terms' magnitudes.
                let sizes = (0..problem.sources.len()).map(|j| problem.pair::<f32>(i, j));
                let sizes = sizes.map(|(x, (y, weights), scales)| {
                    likeness(x.map(f32::abs), (y.map(f32::abs), weights), scales)
                });
                assert_close(
                    found,
                    expected,
                    expected.abs() + sizes.fold(1.0, f32::max),
                    ("log_sum_exp", cloud, way),
                );
            }
            // Large logits round so coarsely that their weights are no test.
            if matches!(
                cloud,
                Cloud::FarFromTheOrigin | Cloud::TightClusters | Cloud::UnevenColumns
            ) {
                continue;
            }
            let (found, expected, way) = beside_the_cpu!(attention, problem, softmax_mean());
            for (found, expected) in found.concat().into_iter().zip(expected.concat()) {
                assert_close(found, expected, 1.0, ("softmax_mean", cloud, way));
            }
        }
    }
}
