//! Gradients in wide items, against finite differences of a plain loop in `f64`.

use std::array::from_fn;

use tilefuse::prelude::*;

use super::{assert_near, differences, noise, with_one_emulator};
use crate::support::{cpu_and_gpu, is_real};

const TARGETS: usize = 3;
const SOURCES: usize = 5;
const COLUMNS: usize = 2;

/// A Matern kernel with a scale for each feature, times a few right-hand sides.
#[pairwise]
fn matern<T: Real, const N: usize>(
    x: [T; N],
    (y, sides): ([T; N], [T; COLUMNS]),
    scales: [T; N],
) -> [T; COLUMNS] {
    let mut square = T::ZERO;
    for k in 0..N {
        square += ((x[k] - y[k]) * scales[k]).powi(2);
    }
    let r = square.sqrt();
    let likeness = if square > T::ZERO { (T::ONE + r) * (-r).exp() } else { T::ONE };
    sides.map(|side| side * likeness)
}

/// The numbers of a call of [`matern`], in a row: the targets, the sources and the scales.
struct Problem<const N: usize>(Vec<f64>);

type Source<T, const N: usize> = ([T; N], [T; COLUMNS]);

impl<const N: usize> Problem<N> {
    /// The first source lies on the first target.
    fn new() -> Self {
        let mut numbers = noise(TARGETS * N + SOURCES * (N + COLUMNS) + N, 5);
        numbers.copy_within(..N, TARGETS * N);
        Self(numbers.into_iter().map(|number| f64::from(number as f32)).collect())
    }

    fn parts<T: Real>(numbers: &[f64]) -> (Vec<[T; N]>, Vec<Source<T, N>>, [T; N]) {
        let mut rest = numbers.iter().map(|&number| T::of(number));
        let mut next = || rest.next().unwrap();
        let targets = (0..TARGETS).map(|_| from_fn(|_| next())).collect();
        let sources = (0..SOURCES).map(|_| (from_fn(|_| next()), from_fn(|_| next()))).collect();
        (targets, sources, from_fn(|_| next()))
    }

    fn check<T: Real>(&self, device: &Device, is_logarithm: bool, tolerance: f64) {
        let weights = [[1.0, -0.5], [0.0, 0.0], [0.0, 2.0]];
        let output = |x, sources: &[Source<f64, N>], scales, column: usize| {
            let terms = sources.iter().map(|&source| matern(x, source, scales)[column]);
            if is_logarithm { terms.map(f64::exp).sum::<f64>().ln() } else { terms.sum() }
        };
        let outputs = |numbers: &[f64]| {
            let (targets, sources, scales) = Self::parts(numbers);
            let of_target = |&x| [0, 1].map(|column| output(x, &sources, scales, column));
            targets.iter().flat_map(of_target).collect::<Vec<_>>()
        };
        let expected = differences(&self.0, |numbers| {
            outputs(numbers).iter().zip(weights.as_flattened()).map(|(a, b)| a * b).sum()
        });

        let (targets, sources, scales) = Self::parts::<T>(&self.0);
        let (targets, sources) =
            (device.upload(&targets).unwrap(), device.upload(&sources).unwrap());
        let weights = device.upload(&weights.map(|weight| weight.map(T::of))).unwrap();
        let call = || {
            let call = matern::over(&targets, &sources, scales);
            if is_logarithm { call.through_log_sum_exp() } else { call }
        };
        let (values, of_targets) = call().value_and_grad::<[T; N]>(0, &weights).unwrap();
        let mut found = of_targets.to_vec().unwrap().concat();
        for (features, sides) in call().grad_sources(&weights).unwrap().to_vec().unwrap() {
            found.extend(features.into_iter().chain(sides));
        }
        found.extend(call().grad_argument::<[T; N]>(2, &weights).unwrap().item().unwrap());
        let doubles = |all: Vec<T>| all.into_iter().map(T::as_f64).collect::<Vec<f64>>();
        let what = (N, is_logarithm, device);
        assert_near(&doubles(found), &expected, tolerance, what);
        assert_near(
            &doubles(values.to_vec().unwrap().concat()),
            &outputs(&self.0),
            tolerance,
            what,
        );
    }
}

#[test]
fn every_argument_has_its_gradient_on_both_sides_of_the_width_of_registers() {
    for device in cpu_and_gpu() {
        Problem::<9>::new().check::<f32>(&device, false, 1e-6);
        Problem::<65>::new().check::<f32>(&device, false, 1e-6);
        Problem::<65>::new().check::<f32>(&device, true, 1e-6);
        Problem::<70>::new().check::<f64>(&device, false, 1e-9);
    }
}

#[test]
fn an_emulated_gpu_takes_them_in_passes() {
    for device in with_one_emulator().iter().filter(|device| !is_real(device)) {
        Problem::<65>::new().check::<f32>(device, false, 1e-6);
    }
}

#[test]
fn a_slope_that_fits_is_rescued_and_a_branch_not_taken_adds_nothing() {
    #[pairwise]
    fn steep(x: [f32; 80], y: [f32; 80]) -> f32 {
        let dot: f32 = (0..80).map(|k| x[k] * y[k]).sum();
        if y[0].is_finite() { dot * 1e30 * 1e10 } else { 0.0 }
    }
    for device in with_one_emulator() {
        let small: [f32; 80] = from_fn(|k| 1e-30 * (1 + k) as f32);
        let targets = device.upload(&[[1.0; 80]]).unwrap();
        let sources = device.upload(&[small, [f32::INFINITY; 80]]).unwrap();
        let found = steep::over(&targets, &sources).grad_targets(1.0).unwrap().item().unwrap();
        let expected = small.map(|y| f64::from(y) * 1e40);
        assert_near(&found.map(f64::from), &expected, 1e-6, &device);
    }
}

#[test]
fn a_recurrence_over_a_wide_item_has_its_gradient() {
    #[pairwise]
    fn filtered(x: [f64; 66], rate: f64) -> f64 {
        x.iter().fold(0.0, |state: f64, x| (rate * state + x).sin())
    }
    let x: [f64; 66] = noise(66, 1).try_into().unwrap();
    let expected = differences(&x, |x| filtered(x.try_into().unwrap(), 0.9));
    for device in cpu_and_gpu() {
        let (targets, rates) = (device.upload(&[x]).unwrap(), device.upload(&[0.9]).unwrap());
        let found = filtered::over(&targets, &rates).grad_targets(1.0).unwrap().item().unwrap();
        assert_near(&found, &expected, 1e-9, &device);
    }
}

#[test]
fn a_gpu_runs_the_loops_of_a_very_wide_gradient_once() {
    #[pairwise]
    fn gauss(x: &[f32], y: &[f32]) -> f32 {
        (-x.iter().zip(y).map(|(a, b)| (a - b) * (a - b)).sum::<f32>() / 100.0).exp()
    }
    const LEN: usize = 700;
    let numbers: Vec<_> = noise(5 * LEN, 6).into_iter().map(|number| number as f32).collect();
    let slope = |x: &[f32], k: usize| {
        let terms = numbers.chunks(LEN).map(|y| f64::from(gauss(x, y) * (y[k] - x[k]) / 50.0));
        1e3 * terms.sum::<f64>()
    };
    let expected: Vec<_> =
        numbers.chunks(LEN).flat_map(|x| (0..LEN).map(move |k| slope(x, k))).collect();
    for device in with_one_emulator() {
        let matrix = device.upload(&numbers).unwrap().reshape([5, LEN]).unwrap();
        let call = gauss::over(matrix.rows(), matrix.rows()).skip_self();
        let (found, report) =
            tilefuse::explain(|| call.grad_targets(1e3).unwrap().to_vec().unwrap());
        assert_near(&Vec::from_iter(found.into_iter().map(f64::from)), &expected, 1e-5, &device);
        let has_table = report.kernels.iter().any(|kernel| kernel.name == "gauss_items");
        assert_eq!(has_table, device != Device::cpu(), "{report}");
    }
}
