//! The special functions in pairwise sums, integrals and stencils, with constant orders.

use tilefuse::prelude::*;
use tilefuse::special::{
    bessel_i, bessel_j, bessel_k, bessel_y, elliptic_e, elliptic_k, gamma, spherical_j,
};

use crate::support::{compile_or_skip, cpu_and_gpu};

#[pairwise]
fn common<T: Real>(a: T, b: T) -> [T; 6] {
    let r = (a - b).abs();
    let m = r / (r + T::ONE);
    [bessel_j(0, r), bessel_j(1, r), bessel_k(0, r), bessel_k(1, r), elliptic_k(m), elliptic_e(m)]
}

#[pairwise]
fn any_order(a: f64, (b, n): (f64, i32)) -> f64 {
    let r = (a - b).abs();
    bessel_j(n, r) + bessel_k(n, r)
}

#[test]
fn orders_0_and_1_leave_no_loop_and_nothing_spills() {
    let cpu = Device::cpu();
    let (single, double) = (cpu.upload(&[0_f32]).unwrap(), cpu.upload(&[0_f64]).unwrap());
    let orders = cpu.upload(&[(0.0, 0)]).unwrap();
    let sources = [
        common::over(&single, &single).cuda_source().unwrap(),
        common::over(&double, &double).cuda_source().unwrap(),
        any_order::over(&double, &orders).cuda_source().unwrap(),
    ];
    assert!(!sources[0].contains("double") && sources[0].len() < sources[1].len());
    for (source, has_loop) in sources.iter().zip([false, false, true]) {
        let pair = source.split_once("u32 add_pair(").unwrap().1.split_once("\n}").unwrap().0;
        assert_eq!(pair.contains("while (") || pair.contains("for ("), has_loop, "{pair}");
        let Some(compiled) = compile_or_skip("special", source, 90) else { return };
        assert!(
            compiled.entries.iter().all(|entry| entry.spill_bytes == 0),
            "{:?}",
            compiled.entries
        );
    }
}

#[test]
fn a_pairwise_sum_agrees_with_the_plain_function() {
    let targets: Vec<f32> = (0..70).map(|k| 0.37 * k as f32).collect();
    let sources: Vec<f32> = (0..90).map(|k| 0.1 - 0.23 * k as f32).collect();
    for device in cpu_and_gpu() {
        let (a, b) = (device.upload(&targets).unwrap(), device.upload(&sources).unwrap());
        let sums = common::over(&a, &b).sum().unwrap().to_vec().unwrap();
        for (&a, found) in targets.iter().zip(sums) {
            for (k, found) in found.into_iter().enumerate() {
                let terms = sources.iter().map(|&b| f64::from(common(a, b)[k]));
                let (sum, size) =
                    terms.fold((0.0, 0.0), |(sum, size), x| (sum + x, size + x.abs()));
                assert!(
                    (f64::from(found) - sum).abs() < 4e-6 * size,
                    "{found} for {sum}: {k} at {a}"
                );
            }
        }
    }
}

#[pairwise]
fn wave(a: Vec2<f64>, b: Vec2<f64>) -> f64 {
    bessel_j(0, a.distance(b)) + spherical_j(2, a.distance(b))
}

#[test]
fn a_force_is_right_at_coincident_points() {
    for device in cpu_and_gpu() {
        let points = device.upload(&[Vec2::ZERO, Vec2::X * 1.5]).unwrap();
        let forces = wave::over(&points, &points).grad_targets(1.0).unwrap().to_vec().unwrap();
        let slope = spherical_j(1, 1.5) - 2.0 * spherical_j(2, 1.5) - bessel_j(1, 1.5);
        assert!(forces[0].distance(Vec2::X * -slope) < 1e-14, "{forces:?}");
        assert!(forces[1].distance(Vec2::X * slope) < 1e-14, "{forces:?}");
    }
}

#[integrand]
fn damped(x: f64, k: f64, n: i32) -> f64 {
    bessel_j(n, k * x) * (-x).exp()
}

#[integrand]
fn cut(x: f64, k: f64) -> f64 {
    if bessel_j(0, k * x) > 0.0 { 1.0 } else { 0.0 }
}

#[test]
fn in_an_integral_a_seam_is_no_jump_but_a_comparison_is() {
    for device in cpu_and_gpu() {
        for n in [0, 3] {
            // The Laplace transform of J at 1, and its derivative.
            let (k, root) = (0.75, 1.25_f64);
            let value = ((root - 1.0) / k).powi(n) / root;
            let slope = value * (f64::from(n) / (k * root) - k / (root * root));
            let call = || damped::over(0.0, f64::INFINITY, k, n);
            let found = call().integrate(&device).unwrap().item().unwrap();
            assert!((found.value - value).abs() < 1e-9, "{found:?} for {value}");
            let found = call().grad_argument::<f64>(2, 1.0, &device).unwrap().item().unwrap();
            assert!((found.value - slope).abs() < 1e-9, "{found:?} for {slope}");
        }
        let error = cut::over(0.0, 4.0, 1.0).grad_argument::<f64>(2, 1.0, &device).unwrap_err();
        assert!(error.to_string().contains("jumps at a place"), "{error}");
    }
}

#[stencil]
fn series(u: Window<f64, 1>, terms: i32) -> f64 {
    let mut sum = gamma(u[[0]]) * bessel_y(2, u[[0]]);
    for n in 1..terms {
        sum += 2.0 * bessel_i(n, u[[0]]);
    }
    sum + bessel_i(0, u[[0]])
}

#[test]
fn a_derivative_passes_through_a_loop_over_orders() {
    let (xs, h) = ([0.7, 3.2, 6.0], 1e-5);
    // The sum of I over all orders is the exponential.
    let plain = |x: f64| gamma(x) * bessel_y(2, x) + x.exp();
    for device in cpu_and_gpu() {
        let grid = device.upload(&xs).unwrap();
        let call = series::over(&grid, 40).boundary(Boundary::Clamp);
        for (x, found) in
            xs.iter().zip(call.grad_argument::<f64>(0, 1.0).unwrap().to_vec().unwrap())
        {
            let slope = (plain(x + h) - plain(x - h)) / (2.0 * h);
            assert!((found / slope - 1.0).abs() < 1e-8, "{found} for {slope} at {x}");
        }
    }
}
