//! Cubature of peaks and ridges that cross the faces of its boxes, and over all space.

use std::array;

use tilefuse::__testing::with_group_size;
use tilefuse::Result;
use tilefuse::prelude::*;

use super::genz::assert_right;
use super::normal::{Normal, between, mixture, normal};
use super::{TIERS, back_ends, sweep_len};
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

/// Densities over all space, whose widths differ by orders of magnitude. Whatever the status, the error
/// must tell how far the mass is off.
fn sweep_scales<const D: usize>(device: &Device, len: usize, rel_tol: f64) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(rel_tol.to_bits());
    let shape = |_| {
        let widths: [f64; D] = array::from_fn(|_| between(&mut random, 1e-5, 1e7));
        let centre = widths.map(|width| width * f64::from(random.i8(-10..=10)) / 2.0);
        Normal::<f64, D>::new(centre, widths, [0.0, 0.999, 0.5, -0.9, 0.99][random.usize(..5)])
    };
    let (shapes, mut converged): (Vec<_>, _) = ((0..len).map(shape).collect(), 0);
    let uploaded = device.upload(&shapes)?;
    let call = normal::over::<f64, D>([-INF; D], [INF; D], &uploaded).rel_tol(rel_tol);
    let found = call.max_evaluations(1_000_000).integrate(device)?.to_vec()?;
    let mut wrong = Vec::new();
    for (found, shape) in found.iter().zip(&shapes) {
        converged += usize::from(found.status == Status::Converged);
        if (found.value - 1.0).abs() > 10.0 * found.error.max(rel_tol) {
            wrong.push(format!("{shape:?}: {found:?}"));
        }
    }
    println!("{D} axes at all scales to {rel_tol:e}: {converged} of {len} converge");
    assert!(wrong.is_empty() && 4 * converged >= len, "{converged} of {len}: {wrong:#?}");
    Ok(())
}

#[test]
fn no_normal_density_at_any_scale_is_far_outside_its_error() -> Result<()> {
    for device in real_devices() {
        sweep_scales::<2>(&device, sweep_len(40, 1000), 1e-3)?;
        sweep_scales::<2>(&device, sweep_len(12, 200), 1e-7)?;
        sweep_scales::<3>(&device, sweep_len(12, 200), 1e-3)?;
    }
    Ok(())
}

#[test]
fn a_wide_peak_is_followed_across_zero() -> Result<()> {
    for device in real_devices() {
        for (centre, widths, correlation, rel_tol) in [
            ([7.4349e-6, -5.5e6], [9.9e-7, 1.1e6], 0.0, 1e-8),
            ([9385.45, -115_308.53], [4692.73, 115_308.53], 0.99, 1e-3),
            ([-4.058, 1_569_182.2], [0.8116, 3_138_364.4], 0.999, 1e-3),
            ([-5.364_208, 0.0], [0.288_703, 0.594_242], -0.999, 1e-2),
            ([-365_764.49, -0.010_113_8], [243_843.0, 0.002_528_45], -0.9, 1e-3),
        ] {
            let call = normal::over([-INF; 2], [INF; 2], Normal::new(centre, widths, correlation));
            assert_right(call.rel_tol(rel_tol).integrate(&device)?.item()?, 1.0, rel_tol);
        }
    }
    Ok(())
}

#[test]
fn far_octaves_are_split_as_readily_as_near_ones() -> Result<()> {
    for device in real_devices() {
        for shape in [
            Normal::new([-7.8e6, -12.8], [3.9e6, 6.4], -0.9),
            Normal::new([2e6, 1.15], [5.8e5, 0.38], -0.9),
            Normal::new([-2.9e7, 168.6], [7.3e6, 56.2], 0.5),
        ] {
            let call = normal::over([-INF; 2], [INF; 2], shape).rel_tol(1e-3);
            assert_right(call.max_evaluations(200_000).integrate(&device)?.item()?, 1.0, 1e-3);
        }
    }
    Ok(())
}

#[test]
fn a_wide_peak_takes_no_more_boxes_than_one_of_unit_width() -> Result<()> {
    for device in real_devices() {
        for widths in [[1.0; 4], [300.0; 4], [1e6, 1.0, 40.0, 3e3]] {
            let call = normal::over([-INF; 4], [INF; 4], Normal::new([0.0; 4], widths, 0.0));
            let found = call.rel_tol(1e-3).max_evaluations(4_000_000).integrate(&device)?;
            assert_right(found.item()?, 1.0, 1e-3);
        }
    }
    for device in back_ends() {
        let shapes = [[1.0; 3], [256.0, 8192.0, 64.0]].map(|w| Normal::new([0.0; 3], w, 0.0));
        let shapes = device.upload(&shapes)?;
        let call = normal::over::<f64, 3>([0.0; 3], [INF; 3], &shapes).rel_tol(1e-2);
        let found = call.integrate(&device)?.to_vec()?;
        assert_right(found[1], 0.125, 1e-2);
        assert_eq!(found[0].evaluations, found[1].evaluations);
    }
    Ok(())
}

#[test]
fn a_peak_at_the_origin_is_found_however_narrow() -> Result<()> {
    for device in real_devices() {
        for width in [1e-7, 5e-11, 1e-15] {
            let call = normal::over([-INF; 2], [INF; 2], Normal::new([0.0; 2], [width; 2], 0.0));
            assert_right(call.rel_tol(1e-3).integrate(&device)?.item()?, 1.0, 1e-3);
            let call = normal::over([0.0; 3], [INF; 3], Normal::new([0.0; 3], [width; 3], 0.0));
            assert_right(call.rel_tol(1e-3).integrate(&device)?.item()?, 0.125, 1e-3);
        }
    }
    Ok(())
}

#[test]
fn an_exhausted_error_is_infinite_only_if_mass_may_be_missing() -> Result<()> {
    #[integrand]
    fn ripple([x, y]: [f64; 2]) -> f64 {
        (30.0 * x).cos() * (30.0 * y).cos() + 1.0
    }
    for device in real_devices() {
        for most in [100_000, 300_000, 1_000_000] {
            let shape = Normal::new([0.0; 2], [14_000.0, 0.76], 0.99);
            let ridge = normal::over([-INF; 2], [INF; 2], shape).max_evaluations(most);
            let ridge = ridge.integrate(&device)?.item()?;
            assert!((ridge.value - 1.0).abs() <= ridge.error, "{ridge:?}");
            let even = ripple::over([0.0; 2], [1.0; 2]).rel_tol(1e-13).max_evaluations(most);
            let even = even.integrate(&device)?.item()?;
            assert!(even.status == Status::Exhausted && even.error < 1e-3, "{even:?}");
        }
    }
    Ok(())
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
