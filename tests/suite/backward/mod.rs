//! `value_and_grad`, held to finite differences in the first and the second order.

mod arrays;
mod mistakes;
mod patterns;
mod random;
mod time;

use tilefuse::Result;
use tilefuse::prelude::*;

use crate::support::devices;

/// A program of one array.
type Program<'a> = &'a dyn Fn(&Array<f64>) -> Result<Array<f64>>;

/// Numbers between 0.5 and 1.5.
fn numbers(len: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| 0.5 + random.f64()).collect()
}

fn array(device: &Device, shape: &[usize], seed: u64) -> Array<f64> {
    device.upload(&numbers(shape.iter().product(), seed)).unwrap().reshape(shape).unwrap()
}

/// It tells the items apart, and has a second derivative.
fn loss(items: &Array<f64>) -> Result<Array<f64>> {
    (items * items * &array(items.device(), items.shape(), 99)).sum()
}

/// Holds the gradient at `x` to differences along a few directions.
#[track_caller]
fn check_at(x: &Array<f64>, program: Program) {
    let (value, gradient) = value_and_grad(x, |x| program(x)).unwrap();
    let plain = program(x).unwrap().item().unwrap();
    assert!((value.item().unwrap() - plain).abs() <= 1e-12 * plain.abs());
    assert_eq!(gradient.shape(), x.shape());
    for seed in 0..2 {
        let along = (&array(x.device(), x.shape(), seed + 50) - 1.0).to_array().unwrap();
        let at =
            |step: f64| program(&(x + &along * step).to_array().unwrap()).unwrap().item().unwrap();
        let (expected, found) =
            ((at(1e-6) - at(-1e-6)) / 2e-6, (&gradient * &along).sum().unwrap().item().unwrap());
        let allowed = 1e-6 * expected.abs() + 1e-8 * plain.abs();
        assert!(
            (found - expected).abs() <= allowed,
            "{found} for {expected} on {}",
            x.device().name()
        );
    }
}

/// The same for the program's gradient too, on the CPU.
#[track_caller]
fn check_twice(shape: &[usize], program: Program) {
    let x = array(&Device::cpu(), shape, 1);
    check_at(&x, program);
    check_at(&x, &|x| loss(&value_and_grad(x, |x| program(x))?.1));
}

/// The same, and the first order on every device.
#[track_caller]
fn check_everywhere(shape: &[usize], program: Program) {
    check_twice(shape, program);
    for device in devices().into_iter().filter(Device::is_gpu) {
        check_at(&array(&device, shape, 1), program);
    }
}

#[elementwise]
fn bent(x: f64, y: f64) -> f64 {
    (x * y).sin() + x / (1.0 + y * y)
}
