//! Each field of a result meets the tolerance by itself.

use std::f64::consts::TAU;

use tilefuse::explain;
use tilefuse::prelude::*;

use super::clouds::{cube, flat_charges};
use super::{Setting, errors_by_field};

type Charge = (Vec2<f64>, f64);

/// Most of these take several attempts. So a forced tree has half the usual items, and any other needs more to beat the direct sum.
fn settings() -> Vec<Setting> {
    let len = |one: &Setting| if one.is_forced { one.len / 2 } else { one.len * 3 / 2 };
    super::settings().into_iter().map(|one| Setting { len: len(&one), ..one }).collect()
}

#[pairwise]
fn energy(a: Charge, b: Charge) -> f64 {
    1e9 * a.1 * b.1 * a.0.distance(b.0).ln()
}

#[pairwise]
fn potential_and_force(a: Charge, b: Charge) -> (f64, Vec2<f64>) {
    (energy(a, b), (a.0 - b.0) * (b.1 / a.0.distance_squared(b.0)))
}

/// Targets inside a ring of charges, and the ring. With no `unevenness`, its field cancels.
fn ring(setting: &Setting, unevenness: f64) -> [Array<Charge>; 2] {
    let inside =
        cube(setting.len, 1).into_iter().map(|at| ((at.truncate() - Vec2::splat(0.5)) * 2.0, 1e-9));
    let around = (0..setting.len).map(|k| {
        let (sin, cos) = (TAU * k as f64 / setting.len as f64).sin_cos();
        (Vec2::new(cos, sin) * 2.0, 1e-9 * (1.0 + unevenness * cos))
    });
    [setting.upload(&inside.collect::<Vec<_>>()), setting.upload(&around.collect::<Vec<_>>())]
}

pub fn check_unlike_fields(setting: &Setting) {
    #[pairwise]
    fn unlike(at: Vec2<f64>, (other, charge): Charge) -> ((f64, f64), (f64, f64)) {
        let d = at - other;
        let steep = 1e-200 * charge * (-12.0 * d.length()).exp();
        let turning = d.x * (d.y / 3.0) - d.y * (d.x / 3.0);
        ((1e200 * charge / d.length(), steep), (0.0, turning))
    }
    let points = cube(setting.len, 1).into_iter().map(|at| at.truncate() + Vec2::X * 2.0);
    let points = setting.upload(&points.collect::<Vec<_>>());
    let items = setting.upload(&flat_charges::<f64>(&cube(setting.len, 2)));
    let (found, report) = setting.sum(unlike::over(&points, &items), 1e-3).unwrap();
    let errors = errors_by_field(&found, &unlike::over(&points, &items).sum().unwrap());
    assert!(!report.is_direct && errors[..3].iter().all(|&error| error <= 1e-3), "{errors:?}");
    let is_rounding = |item: &(_, (f64, f64))| item.1.1.abs() < 1e-15 * setting.len as f64;
    assert!(found.to_vec().unwrap().iter().all(is_rounding));
}

#[test]
fn fields_of_any_size_pass_beside_one_that_is_zero_and_one_that_is_rounding() {
    settings().iter().for_each(check_unlike_fields);
}

#[test]
fn a_force_that_nearly_cancels_is_held_beside_its_potential() {
    for setting in settings() {
        let [inside, around] = ring(&setting, 1e-3);
        assert!(setting.check(1e-3, || potential_and_force::over(&inside, &around)).attempts > 1);
    }
}

#[test]
fn a_force_that_cancels_to_rounding_stays_at_rounding() {
    for setting in settings() {
        let [inside, around] = ring(&setting, 0.0);
        let call = || potential_and_force::over(&inside, &around);
        let (found, _) = setting.sum(call(), 1e-3).unwrap();
        assert!(errors_by_field(&found, &call().sum().unwrap())[0] <= 1e-3);
        let terms = 1e-9 * setting.len as f64;
        assert!(found.to_vec().unwrap().iter().all(|item| item.1.length() < 1e-14 * terms));
    }
}

#[test]
fn each_field_of_a_gradient_is_held() {
    for setting in
        settings().into_iter().filter(|one| one.device == Device::cpu() || !one.is_forced)
    {
        // Enough for a tree to be taken unforced.
        let [inside, around] = ring(&Setting { len: setting.len.max(24_000), ..setting }, 1e-3);
        let (call, turned) = (|| energy::over(&inside, &around), || energy::over(&around, &inside));
        let direct = call().grad_targets(1.0).unwrap();
        let gradients: [&dyn Fn() -> _; 3] = [
            &|| call().tree(1e-2).grad_targets(1.0),
            &|| call().tree(1e-2).value_and_grad(0, 1.0).map(|both| both.1),
            &|| turned().tree(1e-2).grad_sources(1.0),
        ];
        for gradient in gradients {
            let (found, report) = explain(gradient);
            let errors = errors_by_field(&found.unwrap(), &direct);
            // The direct sum would differ by far less.
            assert!(
                errors[0] > 1e-9 && errors.iter().all(|&error| error <= 1e-2),
                "{errors:?}: {report}"
            );
        }
    }
}

#[test]
fn a_small_field_that_cannot_be_interpolated_is_summed_directly() {
    #[pairwise]
    fn rippled(at: Vec2, other: Vec2) -> [f32; 2] {
        [at.distance(other), 1e-9 * (3000.0 * at.distance(other)).cos()]
    }
    for setting in settings() {
        let points = cube(setting.len, 1).into_iter().map(|at| at.truncate().map(f32::of));
        let points = setting.upload(&points.collect::<Vec<_>>());
        let (found, report) = setting.sum(rippled::over(&points, &points), 1e-2).unwrap();
        let direct = rippled::over(&points, &points).sum().unwrap();
        assert!(report.is_direct && found.to_vec().unwrap() == direct.to_vec().unwrap());
    }
}

#[test]
fn a_vector_or_a_complex_number_is_one_field() {
    #[pairwise]
    fn faint(at: Vec2, other: Vec2) -> (Vec2, Complex<f32>) {
        let (smooth, rough) = (at.distance(other), 1e-9 * (3000.0 * at.distance(other)).cos());
        (Vec2::new(rough, smooth), Complex::new(smooth, rough))
    }
    for setting in settings() {
        let points = cube(setting.len, 1).into_iter().map(|at| at.truncate().map(f32::of));
        let points = setting.upload(&points.collect::<Vec<_>>());
        let (_, report) = setting.sum(faint::over(&points, &points), 1e-2).unwrap();
        assert!(!report.is_direct && report.attempts == 1, "{report:?}");
    }
}
