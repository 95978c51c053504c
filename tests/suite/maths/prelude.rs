//! The functions that generated CUDA defines for itself, in the emulator as well as on a GPU.

use std::f64::consts::FRAC_PI_2;

use tilefuse::prelude::*;

use crate::support::gpus;

#[elementwise]
fn own_functions(x: f64) -> ([f64; 4], [f32; 2]) {
    let narrow = x as f32;
    ([x.sin(), x.cos(), x.exp(), 1.0 / x.sqrt()], [narrow.sin(), narrow.cos()])
}

/// Each side of every threshold, the angles nearest to zeros, and some from every binade.
fn arguments() -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(5);
    let edges =
        [0.0, 5e-324, f64::MIN_POSITIVE, 708.0, 709.78, 745.1, 768.0, 65536.0, 2f64.powi(30)];
    let mut all: Vec<_> = edges.iter().flat_map(|x| [x.next_down(), *x, x.next_up()]).collect();
    all.extend([f64::MAX, f64::INFINITY, f64::NAN]);
    all.extend((0..400).map(|k| 1.05_f64.powi(k).round() * FRAC_PI_2));
    all.extend((-1074..1024).map(|power| f64::from(power).exp2() * (1.0 + random.f64())));
    all.extend((0..2000).map(|k| f64::from(k) * 0.38 + random.f64()));
    all.iter().flat_map(|x| [*x, -x]).collect()
}

/// Within two gaps between floats, and the same zero, infinity or NaN.
fn agrees(found: f64, expected: f64, gap: f64) -> bool {
    match expected {
        _ if expected.is_nan() => found.is_nan(),
        _ if expected == 0.0 || expected.is_infinite() => found.to_bits() == expected.to_bits(),
        _ => (found - expected).abs() <= 2.0 * gap,
    }
}

#[test]
fn sine_cosine_exponential_and_inverse_root_agree_with_the_host() {
    let arguments = arguments();
    for device in gpus() {
        let results = own_functions::over(&device.upload(&arguments).unwrap()).apply().unwrap();
        for (&x, (wide, narrow)) in arguments.iter().zip(results.to_vec().unwrap()) {
            for (found, expected) in wide.into_iter().zip(own_functions(x).0) {
                let gap = expected.abs().next_up() - expected.abs();
                assert!(agrees(found, expected, gap), "{found:e} for {expected:e} at {x:e}");
            }
            let (sin, cos) = f64::from(x as f32).sin_cos();
            for (found, expected) in narrow.into_iter().zip([sin, cos]) {
                let gap = (expected as f32).abs().next_up() - (expected as f32).abs();
                assert!(
                    agrees(found.into(), expected, gap.into()),
                    "{found} for {expected} at {x}"
                );
            }
        }
    }
}
