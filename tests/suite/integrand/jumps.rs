//! A gradient is refused where a jump moves with the argument, and only there.

use std::f64::consts::{PI, TAU};
use std::fmt::Debug;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::back_ends;
use super::genz::assert_right;
use crate::support::real_devices;

const INF: f64 = f64::INFINITY;

#[track_caller]
fn assert_refused<T: Debug>(found: Result<T>, what: impl Debug) {
    let error = found.expect_err(&format!("{what:?}"));
    assert!(
        error.kind() == ErrorKind::Unsupported && error.to_string().contains("jumps"),
        "{error}"
    );
}

#[device]
fn one_if<T: Real>(holds: bool) -> T {
    if holds { T::ONE } else { T::ZERO }
}

#[integrand]
fn jumping<T: Real>(x: T, a: T, kind: usize) -> T {
    let away = x - a;
    match kind {
        0 => a * x * one_if::<T>(x < a),
        1 => away.signum(),
        2 => (x / a).floor(),
        3 => (x / a).round(),
        4 => x % a,
        5 => (x * a * T::of(9.0)).fract(),
        6 => T::of([1.0, 4.0, 2.0, 7.0][((x / a).as_f64() as usize).min(3)]),
        7 => x * one_if::<T>(away.abs() < T::of(1e-4)),
        8 => one_if(x + T::of(100.0) < a + T::of(100.0)),
        9 => away / away.abs(),
        10 => away.recip().atan(),
        11 => away.atan2(-T::ONE),
        12 => one_if(away.is_sign_negative()),
        13 => one_if(x.max(a) == x),
        14 => one_if(away.sqrt().is_nan()),
        _ => {
            let (mut size, mut trips) = (away.abs(), T::ZERO);
            while size < T::ONE {
                (size, trips) = (size + size, trips + T::ONE);
            }
            trips
        }
    }
}

#[test]
fn every_kind_of_moving_jump_is_refused() {
    for device in real_devices() {
        for kind in 0..15 {
            assert_refused(
                jumping::over(0f64, 1f64, 0.31, kind).grad_argument::<f64>(2, 1.0, &device),
                kind,
            );
            assert_refused(
                jumping::over(1f32, 0f32, 0.31f32, kind).grad_argument::<f32>(2, 1f32, &device),
                kind,
            );
        }
        assert_refused(
            jumping::over(0f64, 1f64, 0.31, 15).grad_argument::<f64>(2, 1.0, &device),
            "trips",
        );
    }
}

#[test]
fn a_jump_that_no_comparison_makes_is_refused() {
    // Each is an integrand of its own, so that none is searched for another's sake.
    macro_rules! check {
        ($(|$away:ident| $jump:expr),*) => {$({
            #[integrand]
            fn hidden(x: f64, a: f64) -> f64 {
                let $away = x - a;
                a * x + $jump
            }
            for device in real_devices() {
                let found = hidden::over(0.0, 1.0, 0.31).grad_argument::<f64>(2, 1.0, &device);
                assert_refused(found, stringify!($jump));
            }
        })*};
    }
    check!(
        |d| (3.0 * d).tan().atan(),
        |d| d / d.hypot(0.0),
        |d| d.max(0.0) / d,
        |d| 1.0 / (1.0 + d.recip().exp()),
        |d| d.powf(-1.0).tanh(),
        |d| (3.0 * d).cos() / (3.0 * d).cos().abs(),
        |d| (1e12 * d).clamp(0.0, 1.0)
    );
}

#[test]
fn a_steep_step_has_its_gradient() -> Result<()> {
    #[integrand]
    fn fermi(x: f64, a: f64, width: f64) -> f64 {
        a * x + 1.0 / (((x - a) / width).exp() + 1.0)
    }
    #[integrand]
    fn ramp(x: f64, a: f64, width: f64) -> f64 {
        a * x + ((a - x) / width).clamp(0.0, 1.0)
    }
    #[integrand]
    fn wall([x, y]: [f64; 2], a: f64, width: f64) -> f64 {
        a * y - 0.5 * ((x - a) / width).tanh()
    }
    let mut random = fastrand::Rng::with_seed(3);
    for device in real_devices() {
        for width in [1e-3, 1e-4, 1e-5, 1e-6].repeat(3) {
            let a = 0.1 + 0.8 * random.f64();
            for call in [fermi::over(0.0, 1.0, a, width), ramp::over(0.0, 1.0, a, width)] {
                let found = call.rel_tol(1e-6).grad_argument::<f64>(2, 1.0, &device)?;
                assert_right(found.item()?, 1.5, 1e-6);
            }
        }
        let call = wall::over([0.0; 2], [1.0; 2], 0.31, 1e-4).rel_tol(1e-4);
        assert_right(call.grad_argument::<f64>(2, 1.0, &device)?.item()?, 1.5, 1e-4);
    }
    Ok(())
}

#[test]
fn a_jump_is_found_among_thousands_of_kinks() {
    #[integrand]
    fn zigzag(x: f64, a: f64) -> f64 {
        1e-8 * ((1e4 * x / a).fract() - 0.5).abs() + one_if::<f64>(x < 1.1 * a)
    }
    for device in real_devices() {
        let call = zigzag::over(0.0, 1.0, 0.3).max_evaluations(1000);
        assert_refused(call.grad_argument::<f64>(2, 1.0, &device), "zigzag");
    }
}

#[integrand]
fn payoff(x: f64, (height, edge): (f64, f64)) -> f64 {
    (height * x).sin() / (1.0 + x.powi(4)) + if x < edge { height / (1.0 + x * x) } else { 0.0 }
}

#[test]
fn a_jump_is_found_at_any_scale_and_names_its_integral() -> Result<()> {
    for device in back_ends() {
        let sets = device.upload(&[(1.0, 2.0), (0.0, 0.5), (1e-5, 0.3), (1.0, 0.5)])?;
        let error =
            payoff::over(0.0, 1.0, &sets).grad_argument::<(f64, f64)>(2, 1.0, &device).unwrap_err();
        assert!(error.to_string().contains("integral 2,"), "{error}");
        // The first lies outside the range, and the second has no height.
        payoff::over(0.0, 1.0, sets.slice(..2)).grad_argument::<(f64, f64)>(2, 1.0, &device)?;
    }
    for device in real_devices() {
        for (lower, upper, edge) in
            [(-1.0, 1.0, 0.0), (0.0, INF, 1e-20), (-INF, INF, -1e6), (0.0, 1e9, 700.0)]
        {
            let call = payoff::over(lower, upper, (1.0, edge)).max_evaluations(10_000);
            assert_refused(call.grad_argument::<(f64, f64)>(2, 1.0, &device), edge);
        }
    }
    Ok(())
}

#[integrand]
fn continuous<T: Real>(x: T, a: T, kind: usize) -> T {
    let (half, u) = (T::of(0.5), x / a);
    match kind {
        0 if x < a => a - x,
        0 => T::ZERO,
        1 if x < a => half * x * x,
        1 => a * (x - half * a),
        2 => x.clamp(a, a + a),
        3 => (x - a) * (x - a).signum(),
        4 => (T::TAU * u.fract()).cos() / a,
        5 => {
            let (knots, k) = ([1.0, 4.0, 2.0, 7.0, 3.0].map(T::of), (u.as_f64() as usize).min(3));
            knots[k] + (knots[k + 1] - knots[k]) * (u - T::of(k as f64))
        }
        // The jumps of these do not move, or are too small to count.
        6 => a * one_if::<T>(x < T::of(0.6)) + (a - x) * one_if::<T>(x < a),
        7 => a * one_if::<T>(a * (x - T::of(0.4)) > T::ZERO),
        8 if u < T::of(3.0) => (T::of(-4.0) * u * u).exp(),
        8 => T::ZERO,
        _ => {
            let (mut term, mut sum, mut k) = (T::ONE, T::ONE, T::ONE);
            while term > T::EPSILON {
                term *= a * x / k;
                (sum, k) = (sum + term, k + T::ONE);
            }
            sum
        }
    }
}

/// The slope in `a`, at 0.3, of each one's integral over `[0, 1]`.
fn slopes() -> [f64; 10] {
    let a: f64 = 0.3;
    [
        a,
        0.5 * (1.0 - a) * (1.0 - a),
        a + 2.0 * (1.0 - 2.0 * a),
        2.0 * a - 1.0,
        -(TAU / a).cos() / (a * a),
        -61.0 / 9.0,
        0.6 + a,
        0.6,
        PI.sqrt() / 4.0,
        (a * a.exp() - a.exp_m1()) / (a * a),
    ]
}

#[test]
fn kinks_and_jumps_that_do_not_count_keep_their_gradients() -> Result<()> {
    for device in real_devices() {
        let kinds = device.from_fn([10], |[kind]| kind)?;
        let double =
            continuous::over::<f64>(0.0, 1.0, 0.3, &kinds).grad_argument::<f64>(2, 1.0, &device)?;
        let single = continuous::over::<f32>(0.0, 1.0, 0.3, &kinds)
            .rel_tol(2e-3)
            .grad_argument::<f32>(2, 1.0, &device)?;
        for ((double, single), slope) in
            double.to_vec()?.into_iter().zip(single.to_vec()?).zip(slopes())
        {
            assert_right(double, slope, 1e-8);
            assert_right(single, slope, 2e-3);
        }
    }
    Ok(())
}

#[integrand]
fn region<const D: usize>(x: [f64; D], a: f64, kind: usize) -> f64 {
    let (sum, square) = (x.iter().sum::<f64>(), x.iter().map(|x| (x - 0.3).powi(2)).sum::<f64>());
    match kind {
        0 => one_if(sum < a),
        1 => one_if(square < a * a),
        2 => one_if(x.iter().all(|&x| x < a)),
        _ if sum > a => sum - a,
        _ => 0.0,
    }
}

#[test]
fn a_surface_that_moves_is_found_however_little_it_encloses() -> Result<()> {
    for device in real_devices() {
        for (kind, a) in [(0, 1e-2), (1, 1e-3), (2, 0.1)] {
            let plane = region::over([0.0; 2], [1.0; 2], a, kind).max_evaluations(4096);
            assert_refused(plane.grad_argument::<f64>(2, 1.0, &device), (kind, a));
            let many = region::over([0.0; 5], [1.0; 5], a, kind).max_evaluations(4096);
            assert_refused(many.grad_argument::<f64>(2, 1.0, &device), (kind, a));
        }
        let plane = region::over([0.0; 2], [1.0; 2], 1.0, 3).rel_tol(1e-2);
        assert_right(plane.grad_argument::<f64>(2, 1.0, &device)?.item()?, -0.5, 1e-2);
        let many = region::over([0.0; 5], [1.0; 5], 2.5, 3).rel_tol(1e-2);
        assert_right(many.grad_argument::<f64>(2, 1.0, &device)?.item()?, -0.5, 1e-2);
    }
    Ok(())
}
