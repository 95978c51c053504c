//! Sums, by first products and by second ones.

use std::ops::ControlFlow;

use tilefuse::__testing::with_matrices;
use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::problem::{CLOUDS, Cloud, Problem, Source, check_sum, gauss, matern, square};
use super::{Way, forced, gpus, watched};
use crate::support::{self, is_real};

#[pairwise]
fn polynomial<T: Real, const N: usize, const C: usize>(
    x: [T; N],
    (y, weights): Source<T, N, C>,
    scales: [T; N],
) -> [T; C] {
    let dot: T = (0..N).map(|k| x[k] * scales[k] * (y[k] * scales[k])).sum();
    weights.map(|weight| weight * (T::ONE + dot).powi(2))
}

/// A dot product is only as accurate as the sum of its terms' magnitudes, in the plain function too.
fn check_polynomial(problem: &Problem<f32, 19, 1>) {
    let call = forced(polynomial::over(&problem.arrays.0, &problem.arrays.1, problem.scales));
    for (i, [found]) in call.sum().unwrap().to_vec().unwrap().into_iter().enumerate() {
        let [mut exact, mut size] = [0.0; 2];
        for (x, (y, [weight]), scales) in
            (0..problem.sources.len()).map(|j| problem.pair::<f64>(i, j))
        {
            let [term] = polynomial(x, (y, [weight]), scales);
            let [most] = polynomial(x.map(f64::abs), (y.map(f64::abs), [weight]), scales);
            (exact, size) = (exact + term, size + (term * most).sqrt());
        }
        let is_right = match exact.is_finite() {
            true => (f64::from(found) - exact).abs() <= 2e-6 * size,
            false => !found.is_finite(),
        };
        assert!(is_right, "{found} for {exact} at {i} of {:?}", problem.cloud);
    }
}

#[pairwise]
fn inverse<T: Real, const N: usize, const C: usize>(
    x: [T; N],
    (y, weights): Source<T, N, C>,
    scales: [T; N],
) -> [T; C] {
    let square = square(x, y, scales);
    weights.map(|weight| if square == T::ZERO { T::ZERO } else { weight / square })
}

/// A step, which a pair on its edge must take as the plain function does.
#[pairwise]
fn ball<T: Real, const N: usize, const C: usize>(
    x: [T; N],
    (y, weights): Source<T, N, C>,
    scales: [T; N],
) -> [T; C] {
    let is_inside = square(x, y, scales) < T::of(1.25);
    weights.map(|weight| if is_inside { weight } else { T::ZERO })
}

#[test]
fn no_data_makes_a_sum_of_first_products_wrong() {
    for device in gpus() {
        for cloud in CLOUDS {
            let problem = Problem::<f32, 19, 1>::new(&device, cloud);
            let ways = [check_sum!(gauss, problem), check_sum!(inverse, problem)];
            check_polynomial(&problem);
            check_sum!(ball, problem);
            let is_kind =
                matches!(cloud, Cloud::Even | Cloud::FarFromTheOrigin | Cloud::UnevenColumns);
            assert!(!is_kind || ways == [Way::Matrices; 2], "{ways:?} on {cloud:?}");
            check_sum!(matern, Problem::<f64, 17, 2>::new(&device, cloud));
        }
    }
}

#[test]
fn no_data_makes_a_second_product_wrong() {
    for device in gpus() {
        for cloud in CLOUDS {
            let ways = [
                check_sum!(gauss, Problem::<f32, 3, 13>::new(&device, cloud)),
                check_sum!(matern, Problem::<f32, 40, 16>::new(&device, cloud)),
                check_sum!(gauss, Problem::<f64, 9, 8>::new(&device, cloud)),
            ];
            let is_kind =
                matches!(cloud, Cloud::Even | Cloud::FarFromTheOrigin | Cloud::UnevenColumns);
            assert!(!is_kind || ways == [Way::Matrices; 3], "{ways:?} on {cloud:?}");
        }
    }
}

#[test]
fn any_width_and_any_number_of_columns_will_do() {
    for device in gpus() {
        let ways = [
            check_sum!(gauss, Problem::<f32, 8, 1>::new(&device, Cloud::Even)),
            check_sum!(gauss, Problem::<f32, 97, 3>::new(&device, Cloud::Even)),
            check_sum!(gauss, Problem::<f32, 2, 150>::new(&device, Cloud::Even)),
            check_sum!(gauss, Problem::<f32, 40, 230>::of_lens(&device, Cloud::Even, [9, 170])),
            check_sum!(gauss, Problem::<f64, 9, 50>::of_lens(&device, Cloud::Even, [9, 170])),
            check_sum!(gauss, Problem::<f32, 1200, 630>::of_lens(&device, Cloud::Even, [3, 140])),
            check_sum!(gauss, Problem::<f32, 4096, 1>::of_lens(&device, Cloud::Even, [9, 33])),
        ];
        assert_eq!(ways, [Way::Matrices; 7]);
    }
}

#[test]
fn each_pair_counts_once_in_any_batches() {
    for device in support::gpus() {
        let most = if is_real(&device) { [3001; 2] } else { [290; 2] };
        for (lens, bytes) in [([1, 2], 1 << 26), ([32, 32], 1 << 26), ([129, 33], 1), (most, 1)] {
            let skips = lens[0] == lens[1];
            let problem = Problem::<f32, 19, 1>::of_lens(&device, Cloud::Even, lens);
            check_sum!(
                gauss,
                problem,
                |call| with_matrices(if skips { call.skip_self() } else { call }, bytes),
                skips
            );
            let problem = Problem::<f32, 3, 13>::of_lens(&device, Cloud::Even, lens);
            check_sum!(
                gauss,
                problem,
                |call| with_matrices(if skips { call.skip_self() } else { call }, bytes),
                skips
            );
        }
    }
}

#[test]
fn a_sample_of_the_targets_finds_hostile_data() {
    for device in gpus() {
        let ways = [Cloud::Even, Cloud::TightClusters].map(|cloud| {
            check_sum!(matern, Problem::<f32, 19, 1>::of_lens(&device, cloud, [520, 200]))
        });
        assert_eq!(ways, [Way::Matrices, Way::Defeated]);
    }
}

#[test]
fn a_trap_names_the_lowest_pair() {
    #[pairwise]
    fn picky(x: [f32; 19], (y, [weight]): Source<f32, 19, 1>, scales: [f32; 19]) -> f32 {
        let square = square(x, y, scales);
        assert!(square > 0.0, "they coincide");
        weight / square
    }
    for device in gpus() {
        let mut problem = Problem::<f32, 19, 1>::new(&device, Cloud::Even);
        let sum = |problem: &Problem<f32, 19, 1>| {
            forced(picky::over(&problem.arrays.0, &problem.arrays.1, problem.scales)).sum()
        };
        assert_eq!(watched(|| sum(&problem)).1, Way::Matrices);
        for (target, source) in [(20, 150), (20, 7), (33, 2)] {
            problem.sources[source].0 = problem.targets[target];
        }
        problem.arrays.1.write(&problem.sources).unwrap();
        let error = sum(&problem).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Trap);
        assert!(error.to_string().contains("target 20 and source 7:"), "{error}");
    }
}

#[test]
fn a_call_repeats_its_bits_reports_its_progress_and_can_be_cancelled() {
    let mut emulated = Vec::new();
    for device in support::gpus() {
        let problem = Problem::<f32, 40, 16>::of_lens(&device, Cloud::Duplicates, [150, 140]);
        let call =
            || with_matrices(matern::over(&problem.arrays.0, &problem.arrays.1, problem.scales), 1);
        let (first, mut fractions) = (call().sum().unwrap().to_vec().unwrap(), Vec::new());
        let watched = call().progress(|fraction| {
            fractions.push(fraction);
            ControlFlow::Continue(())
        });
        assert_eq!(watched.sum().unwrap().to_vec().unwrap(), first);
        assert!(fractions.len() > 2 && fractions.is_sorted() && fractions.last() == Some(&1.0));
        let cancelled = call().progress(|_| ControlFlow::Break(())).sum();
        assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Cancelled);
        emulated.extend((!is_real(&device)).then_some(first));
    }
    assert!(emulated.windows(2).all(|orders| orders[0] == orders[1]));
}
