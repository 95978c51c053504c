//! The error bounds of the default float mode, as `docs/pairwise.md` states them.

use tilefuse::prelude::*;

use crate::support::devices;

#[pairwise]
fn approximated(x: f32, y: f32) -> [f32; 6] {
    [y / x, x.sqrt(), 1.0 / x.sqrt(), x.ln(), x.log2(), x.log10()]
}

#[pairwise]
fn exponentials(x: f32, _: f32) -> [f32; 2] {
    [x.exp2(), x.exp()]
}

fn ulps(found: f32, expected: f64) -> f64 {
    let rounded = (expected as f32).abs();
    (f64::from(found) - expected).abs() / f64::from(rounded.next_up() - rounded)
}

#[test]
fn quotients_roots_and_logarithms() {
    let mut random = fastrand::Rng::with_seed(5);
    let xs: Vec<f32> =
        (0..20_000).map(|k| ((random.f32() - 0.5) * [4.0, 250.0][k % 2]).exp2()).collect();
    for device in devices() {
        let (targets, y) = (device.upload(&xs).unwrap(), device.upload(&[1.7]).unwrap());
        for (&x, found) in
            xs.iter().zip(approximated::over(&targets, &y).sum().unwrap().to_vec().unwrap())
        {
            let x = f64::from(x);
            let expected =
                [f64::from(1.7_f32) / x, x.sqrt(), 1.0 / x.sqrt(), x.ln(), x.log2(), x.log10()];
            for (k, (found, expected)) in found.into_iter().zip(expected).enumerate() {
                let holds = match k {
                    0..3 => ulps(found, expected) <= 2.0,
                    _ if (0.5..2.0).contains(&x) => (f64::from(found) - expected).abs() <= 4e-7,
                    _ => ulps(found, expected) <= 4.0,
                };
                assert!(holds, "function {k} of {x}: {found} for {expected} on {device:?}");
            }
        }
    }
}

#[test]
fn exp_and_exp2() {
    let xs: Vec<f32> = (-10_000..10_000).map(|k| k as f32 * 0.008_7).collect();
    for device in devices() {
        let (targets, y) = (device.upload(&xs).unwrap(), device.upload(&[0.0]).unwrap());
        for (&x, [exp2, exp]) in
            xs.iter().zip(exponentials::over(&targets, &y).sum().unwrap().to_vec().unwrap())
        {
            let x = f64::from(x);
            assert!(ulps(exp2, x.exp2()) <= 3.0, "exp2({x}) = {exp2} on {device:?}");
            assert!(ulps(exp, x.exp()) <= 3.0 + 1.3 * x.abs(), "exp({x}) = {exp} on {device:?}");
        }
    }
}
