//! What is particular to the CPU: lanes, groups and threads leave no mark on a result.

use std::ops::ControlFlow;

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

#[integrand]
fn wave(x: f64, frequency: f64) -> f64 {
    (frequency * x).cos()
}

#[integrand]
fn tenth(x: f32) -> f32 {
    0.1 + 0.0 * x
}

#[integrand]
fn decay(x: f64, rate: f64) -> f64 {
    (x + rate) * (-rate * x).exp()
}

#[integrand]
fn fails_past(x: f64, edge: f64) -> f64 {
    assert!(x < edge, "past the edge");
    (30.0 * x).cos()
}

/// Never ends outside `0 < x < 1`.
#[integrand]
fn doublings(x: f64) -> f64 {
    let (mut size, mut count) = (x * (1.0 - x), 0.0);
    while size < 1.0 {
        size *= 2.0;
        count += 1.0;
    }
    count
}

/// Short levels, long ones, both, and regions.
const RULES: [Rule; 4] =
    [Rule::GaussLegendre(20), Rule::Simpson(1100), Rule::Romberg, Rule::GaussKronrod];

fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

fn waves(frequencies: &[f64], rule: Rule) -> Vec<Estimate<f64>> {
    let device = Device::cpu();
    let frequencies = device.upload(frequencies).unwrap();
    wave::over(0.0, 1.0, &frequencies).rule(rule).integrate(&device).unwrap().to_vec().unwrap()
}

#[test]
fn an_integral_is_the_same_in_any_batch_and_on_any_threads() {
    let frequencies: Vec<_> = (0..300).map(|k| 0.5 + f64::from(k * 7 % 23)).collect();
    for rule in RULES {
        let alone: Vec<_> = frequencies[..23].iter().map(|&one| waves(&[one], rule)[0]).collect();
        for (estimate, frequency) in alone.iter().zip(&frequencies) {
            let exact = frequency.sin() / frequency;
            assert!((estimate.value - exact).abs() < 1e-8, "{rule:?}: {estimate:?}, not {exact}");
        }
        for (len, threads) in [(63, 1), (64, 1), (65, 1), (300, 1), (2, 3), (65, 5), (300, 2)] {
            let batch = on_threads(threads, || waves(&frequencies[..len], rule));
            let expected: Vec<_> = alone.iter().copied().cycle().take(len).collect();
            assert_eq!(batch, expected, "{rule:?} on {threads} threads");
        }
    }
}

#[test]
fn a_hard_integral_is_the_same_when_threads_share_it() {
    let frequencies = [1.0, 4000.5, 2.0];
    for rule in [Rule::Simpson(200_000), Rule::Romberg, Rule::GaussKronrod] {
        let [one, four] = [1, 4].map(|threads| on_threads(threads, || waves(&frequencies, rule)));
        assert_eq!(one, four, "{rule:?}");
        assert!((one[1].value - 4000.5_f64.sin() / 4000.5).abs() < 1e-9, "{rule:?}: {one:?}");
    }
}

#[test]
fn regions_past_a_threads_share_of_memory_wait_their_turn() {
    // Each of so many threads has room for a few thousand regions.
    let frequencies = [40_000.5, 1.0, 30_000.5].repeat(3);
    let all = on_threads(128, || waves(&frequencies, Rule::GaussKronrod));
    assert_eq!(all, waves(&frequencies[..3], Rule::GaussKronrod).repeat(3));
}

#[test]
fn every_point_counts_once_and_long_sums_do_not_drift() {
    for points in [1, 63, 64, 65, 96, 97, 511, 512, 513, 600, 3_000_001] {
        let integral = tenth::over(0.0, 1.0).rule(Rule::Midpoint(points));
        let estimate = integral.integrate(&Device::cpu()).unwrap().item().unwrap();
        assert!((estimate.value - 0.1).abs() < 4e-8, "{points}: {estimate:?}");
    }
}

#[test]
fn midpoints_are_those_of_a_plain_loop() {
    let device = Device::cpu();
    let rates: Vec<_> = (0..70).map(|k| 0.1 * f64::from(k) - 0.55).collect();
    let batch = device.upload(&rates).unwrap();
    for points in [1, 5, 96, 97, 2047, 2048, 2049, 4200] {
        let integral = decay::over(0.0, 1.0, &batch).rule(Rule::Midpoint(points));
        let estimates = integral.integrate(&device).unwrap().to_vec().unwrap();
        let width = 1.0 / points as f64;
        for (estimate, &rate) in estimates.iter().zip(&rates) {
            let sum: f64 = (0..points).map(|k| decay((k as f64 + 0.5) * width, rate)).sum();
            assert!((estimate.value - width * sum).abs() < 1e-12, "{points}, {rate}: {estimate:?}");
        }
    }
}

#[test]
fn a_trap_names_the_lowest_integral_even_if_it_comes_last() {
    let device = Device::cpu();
    let edge = |[k]: [usize; 1]| match k {
        70 => 0.99,
        71.. => 0.0,
        _ => 2.0,
    };
    let edges = device.from_fn([200], edge).unwrap();
    for rule in RULES {
        for threads in [1, 4] {
            let integrate = || fails_past::over(0.0, 1.0, &edges).rule(rule).integrate(&device);
            let error = on_threads(threads, || integrate().err()).unwrap();
            assert_eq!(error.kind(), ErrorKind::Trap);
            assert!(error.to_string().contains("integral 70: past the edge"), "{error}");
        }
    }
}

#[test]
fn no_loop_runs_in_a_lane_without_a_point() {
    let device = Device::cpu();
    // The first has no points at all.
    let uppers = device.from_fn([40], |[k]| k.min(1) as f64).unwrap();
    for points in [3, 90, 130] {
        let integral = doublings::over(0.0, &uppers).rule(Rule::Midpoint(points));
        let estimates = integral.integrate(&device).unwrap().to_vec().unwrap();
        let width = 1.0 / points as f64;
        let exact: f64 = (0..points).map(|k| width * doublings((k as f64 + 0.5) * width)).sum();
        assert_eq!(estimates[0].value, 0.0);
        assert!(estimates[1..].iter().all(|estimate| (estimate.value - exact).abs() < 1e-12));
    }
}

#[test]
fn one_long_integral_reports_progress_and_can_be_cancelled() {
    for threads in [1, 3] {
        let mut fractions = Vec::new();
        let error = on_threads(threads, || {
            let progress = |fraction| {
                fractions.push(fraction);
                if fractions.len() < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            };
            let integral = wave::over(0.0, 1.0, 1.0).rule(Rule::Midpoint(2_000_000_000));
            integral.progress(progress).integrate(&Device::cpu()).err()
        });
        assert_eq!(error.unwrap().kind(), ErrorKind::Cancelled);
        assert!(fractions.is_sorted_by(|a, b| a < b) && fractions[2] < 0.9, "{fractions:?}");
    }
}
