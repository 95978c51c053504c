//! Kernels that taking them apart could spoil.

use std::array::from_fn;

use tilefuse::prelude::*;

use super::problem::{Cloud, Problem, Source, check_sum, square};
use super::{Way, forced, gpus, watched};

const N: usize = 19;

#[device]
fn dot<T: Real>(x: [T; N], y: [T; N], terms: usize, start: T) -> T {
    (0..terms).fold(start, |sum, k| sum + x[k] * y[k])
}

#[test]
fn a_gap_beside_a_product_keeps_its_digits() {
    #[pairwise]
    fn recency<T: Real>(x: [T; N], (y, [bias]): Source<T, N, 1>, _: [T; N]) -> [T; 1] {
        let gap = y[N - 1] - x[N - 1];
        [(dot(x, y, N - 1, T::ZERO) + gap + bias).exp()
            + dot(y, x, N - 2, x[N - 1] - y[N - 1] + bias).exp()]
    }
    for device in gpus() {
        let problem =
            Problem::<f32, N, 1>::new(&device, Cloud::Even).changed(|point, _| point[N - 1] += 1e6);
        assert_eq!(check_sum!(recency, problem), Way::Matrices);
    }
}

#[test]
fn a_difference_in_a_result_keeps_its_digits() {
    #[pairwise]
    fn above<T: Real>(x: [T; N], (y, _): Source<T, N, 1>, scales: [T; N]) -> [T; N] {
        let (weight, base) = ((-square(x, y, scales)).exp(), x[0].max(y[0]));
        y.map(|own| weight * (own - base))
    }
    for device in gpus() {
        let problem = Problem::<f32, N, 1>::new(&device, Cloud::Even);
        check_sum!(above, problem.changed(|point, _| *point = point.map(|x| x + 101_325.0)));
    }
}

#[test]
fn scalars_of_both_signs_do_not_hide_what_cancels() {
    #[pairwise]
    fn slope<T: Real>(x: [T; N], (y, _): Source<T, N, 1>, _: [T; N]) -> [T; N - 1] {
        let gap = y[N - 1] - x[N - 1];
        let weight = gap * (-gap * gap / T::of(2.0)).exp();
        std::array::from_fn(|k| weight * (y[k] - x[k]))
    }
    fn trend<T: Real>(device: &Device, feature: fn(f64, f64) -> f64) -> Problem<T, N, 1> {
        Problem::of_lens(device, Cloud::Even, [40, 2000]).changed(|point, index| {
            *point = from_fn(|k| {
                T::of(if k == N - 1 { index as f64 } else { feature(index as f64, k as f64) })
            });
        })
    }
    for device in gpus() {
        check_sum!(slope, trend::<f32>(&device, |at, k| at * 0.0137 * (1.0 + 0.31 * k)));
        check_sum!(
            slope,
            trend::<f64>(&device, |at, k| (at / 1e3).floor() * 1e3 + at * 1.37e-6 * (1.0 + k))
        );
    }
}

#[test]
fn what_is_nan_in_the_plain_function_stays_so() {
    #[pairwise]
    fn direction<T: Real>(x: [T; N], (y, _): Source<T, N, 1>, scales: [T; N]) -> [T; N] {
        let length = square(x, y, scales).sqrt();
        std::array::from_fn(|k| (x[k] - y[k]) / length)
    }
    #[pairwise]
    fn angle(x: [f32; N], (y, _): Source<f32, N, 1>) -> f32 {
        dot(x, y, N, 0.0).acos()
    }
    for device in gpus() {
        let problem = Problem::<f32, N, 1>::new(&device, Cloud::Duplicates);
        check_sum!(direction, problem);
        let problem = problem
            .changed(|point, _| *point = point.map(|x| x / dot(*point, *point, N, 0.0).sqrt()));
        let found = forced(angle::over(&problem.arrays.0, &problem.arrays.1)).sum().unwrap();
        for (&x, found) in problem.targets.iter().zip(found.to_vec().unwrap()) {
            assert_eq!(found.is_nan(), problem.sources.iter().any(|&y| angle(x, y).is_nan()));
        }
    }
}

#[test]
fn a_length_of_zero_has_no_slope_and_spoils_nothing() {
    #[pairwise]
    fn laplace(x: [f32; N], y: [f32; N], scales: [f32; N]) -> f32 {
        (-square(x, y, scales).sqrt()).exp()
    }
    for device in gpus() {
        let problem = Problem::<f32, N, 1>::of_lens(&device, Cloud::Even, [200, 2]);
        let call = || laplace::over(&problem.arrays.0, &problem.arrays.0, problem.scales);
        let (found, way) = watched(|| forced(call()).grad_targets(1.0)?.to_vec());
        let expected = call().skip_self().exact().grad_targets(1.0).unwrap().to_vec().unwrap();
        assert!(found.concat().iter().zip(expected.concat()).all(|(a, b)| (a - b).abs() < 5e-5));
        assert_ne!(way, Way::Defeated);
    }
}

#[test]
fn a_factor_of_all_terms_may_be_anything_and_of_either_side() {
    #[pairwise]
    fn length<T: Real>(x: [T; N], (y, [own]): Source<T, N, 1>, scales: [T; N]) -> [T; 1] {
        [(0..N).map(|k| ((x[k] - y[k]) * scales[0] / (T::ONE + own)).powi(2)).sum::<T>().sqrt()]
    }
    for device in gpus() {
        let ways =
            [(1.0, 2.0), (1e17, 1e-21), (1e17, 1e-23), (1e-12, 1e20)].map(|(size, scale)| {
                let problem = Problem::<f32, N, 1>::new(&device, Cloud::Even);
                let problem = problem.changed(|point, _| *point = point.map(|x| x * size));
                check_sum!(length, Problem { scales: [scale; N], ..problem })
            });
        assert_eq!(ways[0], Way::Matrices);
    }
}

#[test]
fn an_infinite_mask_is_no_obstacle_to_a_ranking() {
    #[pairwise]
    fn masked(x: [f32; N], (y, [mark]): Source<f32, N, 1>, scales: [f32; N]) -> f32 {
        if mark < 0.3 { f32::INFINITY } else { square(x, y, scales) }
    }
    for device in gpus() {
        let problem = Problem::<f32, N, 1>::of_lens(&device, Cloud::Even, [40, 400]);
        let call = || masked::over(&problem.arrays.0, &problem.arrays.1, problem.scales);
        let expected = call().exact().argmin().unwrap().to_vec().unwrap();
        assert_eq!(watched(|| forced(call()).argmin()?.to_vec()), (expected, Way::Matrices));
    }
}
