//! What an integrand takes and gives, against closed forms.

use tilefuse::prelude::*;

use super::back_ends;
use crate::support::{compile_or_skip, devices, emulator};

/// Exact for the polynomials here, and quick to compile.
const EXACT: Rule = Rule::GaussLegendre(3);

/// The CPU, or the GPU if there is one.
fn best() -> Device {
    Device::best().unwrap()
}

#[track_caller]
fn assert_near(found: impl IntoIterator<Item = f64>, expected: &[f64], tolerance: f64) {
    let found: Vec<_> = found.into_iter().collect();
    let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * b.abs().max(1.0);
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        "{found:?} is not {expected:?}"
    );
}

fn values<T: Real>(found: tilefuse::Result<Array<Estimate<T>>>) -> Vec<f64> {
    found.unwrap().to_vec().unwrap().iter().map(|estimate| estimate.value.as_f64()).collect()
}

#[integrand]
fn line<T: Real>(x: T, slope: T) -> T {
    slope * x
}

#[elementwise]
fn number([i, j]: [usize; 2]) -> f64 {
    (10 * i + j) as f64
}

#[test]
fn limits_and_parameters_are_values_arrays_or_views() {
    for device in back_ends() {
        let lower = device.filled([], 1.0).unwrap();
        let uppers = device.from_fn([2, 3], |[i, j]| (2 + i + j) as f64).unwrap();
        let call = line::over(&lower, &uppers, number::over(indices([2, 3])));
        let found = call.rule(EXACT).integrate(&device).unwrap();
        assert_eq!(found.shape(), [2, 3]);
        assert_near(values(Ok(found)), &[0.0, 4.0, 15.0, 40.0, 82.5, 144.0], 1e-14);
    }
    let device = best();
    let edges = device.upload(&[0.0_f32, 1.0, 3.0, 4.0]).unwrap();
    let picks = device.upload(&[2_u32, 2, 1]).unwrap();
    let bins = line::over(edges.slice(0..3), edges.slice(1..4), edges.gather(&picks));
    assert_near(values(bins.integrate(&device)), &[1.5, 12.0, 3.5], 1e-5);

    let one = line::over(0.0, 2.0, 3.0).integrate(&device).unwrap();
    assert!(one.shape().is_empty() && *one.device() == device);
    assert_near(values::<f64>(Ok(one)), &[6.0], 1e-14);
}

#[integrand]
fn polynomial(x: f64, coefficients: &[f64]) -> f64 {
    coefficients.iter().fold(0.0, |value, c| value * x + c)
}

#[test]
fn a_slice_takes_a_table_or_rows() {
    for device in back_ends() {
        let rows = device.from_fn([2, 3], |[i, j]| (3 * i + j) as f64).unwrap();
        let found = polynomial::over(0.0, 1.0, rows.rows()).rule(EXACT).integrate(&device);
        assert_near(values(found), &[2.5, 8.0], 1e-14);
    }
    let device = best();
    let [table, uppers] = [[3.0, 0.0, 1.0], [1.0, 2.0, -1.0]].map(|xs| device.upload(&xs).unwrap());
    let found = polynomial::over(0.0, &uppers, &table).integrate(&device);
    assert_near(values(found), &[2.0, 10.0, -2.0], 1e-14);
}

#[integrand]
fn shadowing(x: f64, (lower, upper): (f64, f64), lower_limit: &f64) -> f64 {
    lower + upper * x + *lower_limit
}

#[integrand]
fn window(x: f64, lower: f64, upper: f64, lower_limit: f64) -> f64 {
    shadowing(x, (lower, upper), &lower_limit)
}

#[integrand]
fn wide(x: f64, weights: [f64; 200]) -> f64 {
    weights[0] + weights[199] * x
}

#[test]
fn parameters_may_have_any_name_pattern_or_width() {
    let device = best();
    let [a, b] = [[1.0, 2.0], [4.0, 8.0]].map(|xs| device.upload(&xs).unwrap());
    let found = shadowing::over(0.0, 1.0, zip((&a, &b)), 10.0).integrate(&device);
    assert_near(values(found), &[13.0, 16.0], 1e-14);
    let found = window::over(0.0, 1.0, &a, &b, 10.0).integrate(&device);
    assert_near(values(found), &[13.0, 16.0], 1e-14);
    let found = wide::over(0.0, &a, std::array::from_fn(|k| k as f64)).integrate(&device);
    assert_near(values(found), &[99.5, 398.0], 1e-14);
}

#[integrand]
fn boxed([x]: [f64; 1]) -> f64 {
    1.0 / x.sqrt()
}

#[integrand]
fn radial(x: Vec3) -> f32 {
    x.length_squared()
}

#[test]
fn the_variable_may_be_an_array_of_one_or_a_vector() {
    let device = best();
    let found = boxed::over([0.0], [4.0]).breakpoints(&[1.0]).integrate(&device);
    assert_near(values(found), &[4.0], 1e-8);
    let found = radial::over(Vec3::ZERO, Vec3::new(1.0, 2.0, 3.0)).integrate(&device);
    assert_near(values(found), &[28.0], 1e-4);
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Mixed {
    phase: Complex<f64>,
    place: Vec2<f64>,
    rest: (f32, [f64; 2]),
}

#[integrand]
fn mixed(x: f64) -> Mixed {
    Mixed {
        phase: Complex::new(x.cos(), x.sin()),
        place: Vec2::new(x, -x * x),
        rest: (x as f32 + 1.0, [0.0, x.exp()]),
    }
}

#[test]
fn a_value_may_be_any_element_of_floats() {
    let numbers = |Mixed { phase, place, rest }: Mixed| {
        [phase.re, phase.im, place.x, place.y, rest.0.into(), rest.1[0], rest.1[1]]
    };
    let expected = [2_f64.sin(), 1.0 - 2_f64.cos(), 2.0, -8.0 / 3.0, 4.0, 0.0, 2_f64.exp_m1()];
    for device in back_ends() {
        let found = mixed::over(0.0, 2.0).rel_tol(1e-6).integrate(&device).unwrap().item().unwrap();
        assert_eq!(found.status, Status::Converged);
        assert_near(numbers(found.value), &expected, 1e-6);
        assert_near(numbers(found.error), &[0.0; 7], 1e-5);
    }
}

#[elementwise]
fn trusted(estimate: Estimate<f64>) -> Option<f64> {
    let Estimate { evaluations, error, .. } = estimate;
    match estimate.status {
        Status::NonFinite => None,
        status if status == Status::Converged && evaluations > 0 && error < 1.0 => {
            Some(estimate.value)
        }
        _ => Some(-1.0),
    }
}

#[integrand]
fn scaled(x: f64, by: Estimate<f64>) -> f64 {
    x * by.value
}

#[test]
fn the_result_feeds_another_kernel() {
    let device = best();
    let slopes = device.upload(&[1.0, f64::NAN, 0.0]).unwrap();
    let found = line::over(0.0, 2.0, &slopes).integrate(&device).unwrap();
    let kept = trusted::over(&found).apply().unwrap().to_vec().unwrap();
    assert_eq!(kept[1..], [None, Some(-1.0)]);
    assert_near(kept[0], &[2.0], 1e-14);
    let again = scaled::over(0.0, 3.0, found.slice(0..1)).integrate(&device);
    assert_near(values(again), &[9.0], 1e-14);
}

#[test]
fn odd_limits_settle_their_own_integral_alone() {
    let check = |device: &Device, rule: Rule| {
        let lower = device.upload(&[1.0, 3.0, 2.0, f64::NAN, 1.0, 1.0]).unwrap();
        let upper = device.upload(&[3.0, 1.0, 2.0, 3.0, f64::NAN, 3.0]).unwrap();
        let call = line::over(&lower, &upper, 2.0_f64).rule(rule).rel_tol(1e-4);
        let found = call.integrate(device).unwrap().to_vec().unwrap();
        assert_near([0, 1, 5].map(|k| found[k].value), &[8.0, -8.0, 8.0], 1e-3);
        assert_eq!((found[1].error, found[1].status), (found[0].error, found[0].status));
        assert!(matches!(found[0].status, Status::Converged | Status::Unchecked), "{rule:?}");
        let Estimate { value, error, evaluations, status, .. } = found[2];
        assert_eq!((value, error, evaluations, status), (0.0, 0.0, 0, Status::Converged));
        for lost in &found[3..5] {
            assert!(lost.value.is_nan() && lost.status == Status::NonFinite, "{rule:?}");
            assert_eq!(lost.evaluations, 0);
        }
    };
    for device in back_ends() {
        check(&device, Rule::GaussKronrod);
    }
    use Rule::*;
    let fixed = [Midpoint(3), Trapezoid(3), Simpson(4), EXACT];
    for rule in fixed.into_iter().chain([Romberg, TanhSinh, Cubature, QuasiMonteCarlo]) {
        check(&best(), rule);
    }
}

#[integrand]
fn step(x: f64) -> f64 {
    if x < 0.3 { 1.0 } else { 2.0 }
}

#[test]
fn breakpoints_may_be_unsorted_repeated_or_outside() {
    let run = |places: &[f64]| {
        step::over(0.0, 1.0).breakpoints(places).integrate(&best()).unwrap().item().unwrap()
    };
    let plain = run(&[0.3]);
    assert_near([plain.value], &[1.7], 1e-8);
    assert_eq!(run(&[7.0, 0.3, f64::INFINITY, -1.0, 0.3, 1.0, f64::NEG_INFINITY]), plain);
}

#[test]
fn an_empty_batch_gives_an_empty_array() {
    for device in devices() {
        let none = device.filled([3, 0], 1.0_f64).unwrap();
        let found = line::over(0.0, &none, 1.0).integrate(&device).unwrap();
        assert_eq!(found.shape(), [3, 0]);
    }
}

#[test]
fn new_numbers_do_not_recompile() {
    let Some(device) = emulator::start(emulator::Order::Forward, 0) else { return };
    let run = |slope: f64, tolerance: f64, most: usize| {
        let call = line::over(0.0, 2.0, slope).rel_tol(tolerance).max_evaluations(most);
        assert_near(values(call.seed(most as u64).integrate(&device)), &[2.0 * slope], 1e-14);
        tilefuse::__testing::statistics(&device).modules
    };
    assert_eq!(run(1.0, 1e-6, 100_000), run(2.0, 1e-9, 100_001));
}

#[test]
fn the_source_needs_no_gpu() {
    let none = Device::cpu().filled([0], 1.0_f32).unwrap();
    for source in [line::over(0.0, &none, 1.0).cuda_source(), step::over(0.0, 1.0).cuda_source()] {
        let source = source.unwrap();
        assert!(source.contains("__global__"));
        compile_or_skip("integral", &source, 90);
    }
}
