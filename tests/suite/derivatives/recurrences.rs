//! Loops that are run backward from checkpoints.

use tilefuse::prelude::*;

use super::{assert_near, with_one_emulator};
use crate::support::cpu_and_gpu;

/// Each trip moves the items one place on, and bends one of them.
#[elementwise]
#[allow(clippy::manual_memcpy, reason = "the inner loop is under test")]
fn ring<const N: usize>((mut y, trips): ([f64; N], usize)) -> f64 {
    for trip in 0..trips {
        let old = y;
        for k in 1..N {
            y[k] = old[k - 1];
        }
        y[0] = old[N - 1] + 1e-3 * (old[N - 1] + (trip % 3) as f64).sin();
    }
    y.iter().sum()
}

/// Each item keeps to itself, so its slope is a product.
fn slope<const N: usize>(place: usize, mut y: f64, trips: usize) -> f64 {
    let mut slope = 1.0;
    for trip in (N - 1 - place..trips).step_by(N) {
        slope *= 1.0 + 1e-3 * (y + (trip % 3) as f64).cos();
        y += 1e-3 * (y + (trip % 3) as f64).sin();
    }
    slope
}

fn check<const N: usize>(device: &Device, trips: &[usize]) {
    let start: [f64; N] = std::array::from_fn(|k| 0.1 * k as f64);
    let items: Vec<_> = trips.iter().map(|&trips| (start, trips)).collect();
    let array = device.upload(&items).unwrap();
    let found = ring::over(&array).grad_argument::<([f64; N], usize)>(0, 1.0).unwrap();
    for ((found, _), &trips) in found.to_vec().unwrap().iter().zip(trips) {
        let expected: Vec<_> = (0..N).map(|k| slope::<N>(k, start[k], trips)).collect();
        assert_near(found, &expected, 1e-11, (N, trips, device));
    }
}

#[test]
fn a_recurrence_has_its_gradient_after_any_number_of_trips() {
    let trips: Vec<_> = (0..70).chain([127, 128, 129, 513]).collect();
    for device in with_one_emulator() {
        check::<13>(&device, &trips);
        check::<20>(&device, &trips);
    }
}

#[test]
fn checkpoints_grow_further_apart_for_many_trips_or_a_large_state() {
    for device in cpu_and_gpu() {
        check::<13>(&device, &[32_769]);
        check::<900>(&device, &[129]);
    }
}
