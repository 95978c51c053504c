//! Cubature of peaks and ridges that cross the faces of its boxes, and over all space.

use std::array;

use tilefuse::__testing::with_group_size;
use tilefuse::Result;
use tilefuse::prelude::*;

use super::genz::assert_right;
use super::normal::{Normal, between, mixture, normal};
use super::{TIERS, sweep_len};
use crate::support::{gpus, real_devices};

const INF: f64 = f64::INFINITY;

/// Densities in a finite box, in all space and in a half space. Half of their centres' coordinates
/// are on or near a plane at which boxes are halved.
fn sweep<T: Real, const D: usize>(
    device: &Device,
    len: usize,
    rel_tol: f64,
    most_correlation: f64,
) {
    let mut random = fastrand::Rng::with_seed(rel_tol.to_bits());
    let (mut shapes, mut lower, mut upper) = (Vec::new(), Vec::new(), Vec::new());
    for k in 0..len {
        let (span, planes) = match k % 3 {
            1 => (20.0, [0.0, 4.0 / 3.0, -4.0 / 3.0, 24.0 / 7.0]),
            _ => (60.0, [0.0, 25.0, -25.0, 12.5]),
        };
        let widths: [f64; D] = array::from_fn(|_| between(&mut random, 0.1, 2.0));
        let centre = widths.map(|width| match (random.u8(..4), planes[random.usize(..4)]) {
            (0, plane) => plane,
            (1, plane) => plane + 4.0 * width * (random.f64() - 0.5),
            _ => span * (random.f64() - 0.5),
        });
        let correlation = (1.0 - between(&mut random, 0.25 * (1.0 - most_correlation), 1.0))
            .min(most_correlation);
        shapes.push(Normal::<T, D>::new(
            centre,
            widths,
            if random.bool() { correlation } else { -correlation },
        ));
        let mut limits = [-1.0, 1.0].map(|side| [side * if k % 3 == 1 { INF } else { 50.0 }; D]);
        if k % 3 == 2 {
            (limits[0][0], limits[1][0]) = (centre[0] - 9.0 * widths[0], INF);
        }
        lower.push(limits[0].map(T::of));
        upper.push(limits[1].map(T::of));
    }
    let [lower, upper] = [lower, upper].map(|limits| device.upload(&limits).unwrap());
    let uploaded = device.upload(&shapes).unwrap();
    let found = normal::over::<T, D>(&lower, &upper, &uploaded).rel_tol(rel_tol).integrate(device);
    let (mut converged, mut worst) = (0, 0.0);
    for (estimate, shape) in found.unwrap().to_vec().unwrap().iter().zip(&shapes) {
        if estimate.status == Status::Converged {
            let miss = (estimate.value.as_f64() - 1.0).abs() / rel_tol;
            assert!(miss <= 10.0, "{shape:?} to {rel_tol:e}: {estimate:?}");
            (converged, worst) = (converged + 1, miss.max(worst));
        }
    }
    println!(
        "{D} axes to {rel_tol:e}: {converged} of {len} converge, at worst {worst:.2} tolerances off"
    );
    assert!(10 * converged >= 8 * len, "{converged} of {len}");
}

#[test]
fn no_normal_density_converges_to_a_wrong_mass() {
    for device in real_devices() {
        for (rel_tol, quick) in [(1e-2, 90), (1e-4, 24), (1e-6, 6), (1e-8, 1)] {
            sweep::<f64, 2>(&device, sweep_len(quick, 1000), rel_tol, 0.999);
        }
        sweep::<f32, 2>(&device, sweep_len(30, 1000), 1e-3, 0.99);
        sweep::<f64, 3>(&device, sweep_len(6, 300), 1e-3, 0.99);
    }
}

#[test]
fn a_normal_density_over_all_space_has_eight_digits() -> Result<()> {
    for device in real_devices() {
        for shape in [
            Normal::new([0.0; 3], [0.5f64.sqrt(); 3], 0.0),
            Normal::new([1.0, -2.0, 0.3], [0.1, 1.0, 30.0], 0.5),
        ] {
            assert_right(
                normal::over([-INF; 3], [INF; 3], shape).integrate(&device)?.item()?,
                1.0,
                1e-8,
            );
        }
        let shape = Normal::new([0.0, 0.3, 0.0, 0.0], [0.7, 0.7, 0.3, 0.3], 0.0);
        assert_right(
            normal::over([INF; 4], [-INF; 4], shape).integrate(&device)?.item()?,
            1.0,
            1e-8,
        );
    }
    Ok(())
}

#[test]
fn the_foot_of_a_second_peak_is_followed() -> Result<()> {
    let shapes =
        [[0.0, 0.0], [8.0, 8.0], [-6.0, 5.0]].map(|centre| Normal::new(centre, [1.0; 2], 0.3));
    for device in real_devices() {
        let call = mixture::over([-INF; 2], [INF; 2], shapes).rel_tol(1e-6);
        assert_right(call.integrate(&device)?.item()?, 3.0, 1e-6);
    }
    Ok(())
}

/// Each has mass on both sides of a plane at which boxes are halved, and is seen only from one.
fn straddling() -> [Normal<f64, 2>; 3] {
    let widths = [0.1691, 0.7285];
    [[10.23, 25.0], [50.1, 33.0], [75.0, 62.3]].map(|centre| Normal::new(centre, widths, -0.4009))
}

#[test]
fn every_tier_audits_as_the_cpu_does() -> Result<()> {
    let run = |device: &Device, group_size| {
        let shapes = device.upload(&straddling())?;
        let call = normal::over::<f64, 2>([0.0; 2], [100.0; 2], &shapes).rel_tol(1e-3);
        with_group_size(call, group_size).integrate(device)?.to_vec()
    };
    let expected = run(&Device::cpu(), 1)?;
    for device in gpus() {
        for group_size in TIERS {
            for (found, expected) in run(&device, group_size)?.into_iter().zip(&expected) {
                assert_right(found, 1.0, 1e-3);
                assert_eq!(found.evaluations, expected.evaluations, "by {group_size}");
            }
        }
    }
    Ok(())
}

#[test]
fn an_integral_that_cannot_afford_to_heed_a_plea_has_not_converged() -> Result<()> {
    for device in real_devices() {
        for most in (1000..20_000).step_by(500) {
            let call = normal::over([0.0; 2], [100.0; 2], straddling()[0]).rel_tol(1e-3);
            let found = call.max_evaluations(most).integrate(&device)?.item()?;
            let is_honest = found.status != Status::Converged || (found.value - 1.0).abs() < 1e-3;
            assert!(is_honest && found.evaluations <= most, "{found:?}");
        }
    }
    Ok(())
}
