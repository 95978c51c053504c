//! Gradients in wide items, which are second products.

use tilefuse::prelude::*;

use super::problem::{CLOUDS, Cloud, Problem, Source, assert_sum, gauss, matern, square};
use super::{Way, forced, gpus, watched};

const N: usize = 37;

/// The slope of [`gauss`] or of [`matern`] in the squared distance.
fn slope<T: Real>(square: T, is_matern: bool) -> T {
    if is_matern { -(-square.sqrt()).exp() / T::of(2.0) } else { -(-square).exp() }
}

/// A pair's part of the gradient in the target's feature `k`, and of that in its scale.
fn parts<T: Real, const C: usize>(
    (x, (y, weights), scales): ([T; N], Source<T, N, C>, [T; N]),
    k: usize,
    is_matern: bool,
) -> [f64; 2] {
    let weight = weights.into_iter().sum::<T>() * slope(square(x, y, scales), is_matern);
    let twice = T::of(2.0) * (x[k] - y[k]) * scales[k] * weight;
    [twice * scales[k], twice * (x[k] - y[k])].map(T::as_f64)
}

macro_rules! check_gradients {
    ($kernel:ident, $problem:expr, $columns:literal) => {{
        let (problem, is_matern) = (&$problem, stringify!($kernel) == "matern");
        let call = || forced($kernel::over(&problem.arrays.0, &problem.arrays.1, problem.scales));
        let weights =
            problem.arrays.0.device().filled([problem.targets.len()], [1.0; $columns]).unwrap();
        let (in_targets, a) = watched(|| call().grad_targets(&weights)?.to_vec());
        let (in_sources, b) = watched(|| call().grad_sources(&weights)?.to_vec());
        let (in_scales, c) = watched(|| call().grad_argument::<[f32; N]>(2, &weights)?.item());
        let (targets, sources) = (0..problem.targets.len(), 0..problem.sources.len());
        for k in [0, 6, N / 2, N - 1] {
            let term = |i, j, part: usize| {
                let plain = parts::<f32, $columns>(problem.pair(i, j), k, is_matern);
                (plain[part], parts::<f64, $columns>(problem.pair(i, j), k, is_matern)[part])
            };
            let what = |name, item| (name, is_matern, problem.cloud, [a, b, c], item, k);
            for i in targets.clone() {
                let terms = sources.clone().map(|j| term(i, j, 0));
                assert_sum::<f32>(in_targets[i][k].into(), terms, what("target", i));
            }
            for j in sources.clone() {
                let terms = targets.clone().map(|i| term(i, j, 0));
                assert_sum::<f32>((-in_sources[j].0[k]).into(), terms, what("source", j));
            }
            let terms = targets.clone().flat_map(|i| sources.clone().map(move |j| term(i, j, 1)));
            assert_sum::<f32>(in_scales[k].into(), terms, what("scale", 0));
        }
        [a, b, c]
    }};
}

#[test]
fn no_finite_data_makes_a_gradient_wrong() {
    for device in gpus() {
        for &cloud in &CLOUDS[..8] {
            let ways = [
                check_gradients!(
                    gauss,
                    Problem::<f32, N, 1>::of_lens(&device, cloud, [37, 161]),
                    1
                ),
                check_gradients!(
                    matern,
                    Problem::<f32, N, 10>::of_lens(&device, cloud, [37, 161]),
                    10
                ),
            ];
            let is_kind = matches!(cloud, Cloud::Even | Cloud::FarFromTheOrigin);
            let is_fast = |way: &Way| matches!(way, Way::Matrices | Way::Mended);
            assert!(!is_kind || ways.as_flattened().iter().all(is_fast), "{ways:?} on {cloud:?}");
        }
    }
}
