//! Each number of a value is held to its own tolerance, unless it cancels to zero.

use std::f64::consts::{E, PI};

use tilefuse::Result;
use tilefuse::prelude::*;

use super::back_ends;
use crate::support::real_devices;

const RULES: [Rule; 5] =
    [Rule::GaussKronrod, Rule::Romberg, Rule::TanhSinh, Rule::Cubature, Rule::QuasiMonteCarlo];

/// A smooth component, and one of this `kind` times `scale`.
#[integrand]
fn pair<T: Real>(x: T, kind: usize, scale: T) -> [T; 2] {
    let away = x - T::of(0.3);
    let second = match kind {
        0 if away > T::ZERO => T::ONE,
        0 => T::ZERO,
        1 => T::of(1e-2) / (away * away + T::of(1e-4)),
        // These nearly cancel.
        2 => away.abs() - T::of(0.28),
        3 => (T::of(60.0) * x).cos(),
        _ => away.abs().sqrt() - T::of(0.49),
    };
    [x.exp(), scale * second]
}

#[integrand]
fn sheet<T: Real>([x, y]: [T; 2], kind: usize, scale: T) -> [T; 2] {
    pair(x, kind, scale).map(|number| number * (y + y))
}

fn second_integrals() -> [f64; 5] {
    let root = (0.3f64.powf(1.5) + 0.7f64.powf(1.5)) / 1.5 - 0.49;
    [0.7, 70f64.atan() + 30f64.atan(), 0.01, 60f64.sin() / 60.0, root]
}

fn check<T: Real>(device: &Device, rel_tol: f64) -> Result<()> {
    let scales = [1e-25, 1e-3, 1.0, 1e20];
    let kinds = device.from_fn([5, 4], |[kind, _]| kind)?;
    let scaled = device.from_fn([5, 4], |[_, k]| T::of(scales[k]))?;
    for rule in RULES {
        let rel_tol = if rule == Rule::QuasiMonteCarlo { 1e-3 } else { rel_tol };
        let found = if rule == Rule::Cubature {
            let call = sheet::over::<T>([T::ZERO; 2], [T::ONE; 2], &kinds, &scaled);
            call.rel_tol(rel_tol).integrate(device)?
        } else {
            let call = pair::over::<T>(T::ZERO, T::ONE, &kinds, &scaled).rule(rule);
            call.rel_tol(rel_tol).max_evaluations(60_000).integrate(device)?
        };
        let mut converged = 0;
        for (k, found) in found.to_vec()?.into_iter().enumerate() {
            let exact = [E - 1.0, scales[k % 4] * second_integrals()[k / 4]];
            let is_right =
                (0..2).all(|j| (found.value[j].as_f64() / exact[j] - 1.0).abs() <= rel_tol);
            assert!(found.status != Status::Converged || is_right, "{rule:?}, {k}: {found:?}");
            converged += usize::from(found.status == Status::Converged);
        }
        let least = if matches!(rule, Rule::GaussKronrod | Rule::Cubature) { 20 } else { 4 };
        assert!(converged >= least, "{rule:?} to {rel_tol:e}: {converged}");
    }
    Ok(())
}

#[test]
fn a_component_is_right_however_small_it_is_beside_another() -> Result<()> {
    for device in real_devices() {
        check::<f64>(&device, 1e-5)?;
        check::<f32>(&device, 1e-3)?;
    }
    Ok(())
}

#[test]
fn one_that_all_but_cancels_keeps_its_digits() -> Result<()> {
    #[integrand]
    fn offset(x: f64) -> (f64, f64) {
        (1.0, (x - 0.3).abs() - 0.29 + 1e-7)
    }
    for device in real_devices() {
        let found = offset::over(0.0, 1.0).rel_tol(1e-4).integrate(&device)?.item()?;
        assert!(
            found.status == Status::Converged && (found.value.1 / 1e-7 - 1.0).abs() < 1e-4,
            "{found:?}"
        );
    }
    Ok(())
}

#[test]
fn one_that_is_zero_by_symmetry_or_but_for_rounding_converges() -> Result<()> {
    #[integrand]
    fn zeros(x: f64) -> [f64; 3] {
        [1.0 + x, x.cos(), (x + 0.1).sin() - x.sin() * 0.1_f64.cos() - x.cos() * 0.1_f64.sin()]
    }
    for device in real_devices() {
        for rule in RULES {
            // To random samples, noise with a bias is like any other small integrand.
            let abs_tol = if rule == Rule::QuasiMonteCarlo { 1e-15 } else { 0.0 };
            let call = zeros::over(0.0, PI).rule(rule).rel_tol(1e-3).abs_tol(abs_tol);
            let found = call.integrate(&device)?.item()?;
            let is_zero = found.value[1].abs() < 2e-3 && found.value[2].abs() < 1e-15;
            assert!(found.status == Status::Converged && is_zero, "{rule:?}: {found:?}");
            assert!(found.evaluations <= 1 << 16, "{rule:?}: {found:?}");
        }
    }
    Ok(())
}

#[test]
fn a_peak_is_searched_for_beside_a_background_as_it_is_alone() -> Result<()> {
    #[integrand]
    fn bump<const D: usize>(x: [f32; D], centre: [f32; D], width: f32) -> [f32; 2] {
        let square: f32 = (0..D).map(|k| ((x[k] - centre[k]) / width).powi(2)).sum();
        [1.0 + x[0], (-square).exp()]
    }
    let mut random = fastrand::Rng::with_seed(2);
    for device in real_devices() {
        for _ in 0..8 {
            let centre = [(); 2].map(|()| 0.1 + 0.8 * random.f32());
            let plane = bump::over([0.0; 2], [1.0; 2], centre, 1e-3).rel_tol(1e-3);
            let line = bump::over([0.0], [1.0], [centre[0]], 2e-4).rel_tol(1e-3);
            let [plane, line] =
                [plane.integrate(&device)?.item()?, line.integrate(&device)?.item()?];
            for (found, exact) in [(plane, PI * 1e-6), (line, PI.sqrt() * 2e-4)] {
                let is_right = (f64::from(found.value[1]) / exact - 1.0).abs() < 1e-3;
                assert!(found.status == Status::Converged && is_right, "{centre:?}: {found:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_faint_wave_is_not_taken_for_noise() -> Result<()> {
    #[integrand]
    fn faint(x: f64, frequency: f64) -> [f64; 2] {
        [1.0, 1e-20 * ((frequency * x).cos() + 0.01)]
    }
    let frequency = 3e4;
    for device in back_ends() {
        let found = faint::over(0.0, 1.0, frequency).max_evaluations(400_000);
        let found = found.integrate(&device)?.item()?;
        let exact = 1e-20 * (f64::sin(frequency) / frequency + 0.01);
        let is_right = (found.value[1] / exact - 1.0).abs() < 1e-8;
        assert!(found.status == Status::Converged && is_right, "{found:?}");
    }
    Ok(())
}
