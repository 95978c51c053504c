//! Peaks on many axes, to which quasi-Monte Carlo fits grids.

use std::array;
use std::ops::ControlFlow;

use tilefuse::__testing::with_group_size;
use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::genz::assert_right;
use super::normal::{Normal, between, mixture, normal};
use super::{TIERS, sweep_len};
use crate::support::{gpus, real_devices};

const INF: f64 = f64::INFINITY;

/// Its integral over the unit cube is 1.
#[integrand]
fn resonance(x: [f64; 6], (centre, width): ([f64; 6], f64)) -> f64 {
    let along = |(x, centre): (&f64, &f64)| {
        let whole = (centre / width).atan() + ((1.0 - centre) / width).atan();
        width / ((x - centre).powi(2) + width * width) / whole
    };
    x.iter().zip(&centre).map(along).product()
}

/// How many integrals there were, how many converged, and how many are further off than their error.
#[derive(Debug, Default)]
struct Tally([usize; 3]);

impl Tally {
    fn add<T: Real>(
        &mut self,
        name: &str,
        found: Array<Estimate<T>>,
        exact: impl Fn(usize) -> f64,
    ) {
        let mut counts = [found.len(), 0, 0];
        for (k, estimate) in found.to_vec().unwrap().into_iter().enumerate() {
            let is_covered = (estimate.value.as_f64() - exact(k)).abs() <= estimate.error.as_f64();
            counts[1] += usize::from(estimate.status == Status::Converged);
            counts[2] += usize::from(!is_covered);
        }
        println!("{name}: {counts:?}");
        self.0 = array::from_fn(|k| self.0[k] + counts[k]);
    }

    /// Mixtures of `N` peaks in the cube, whose widths are 1 to 2.5 times one from the `least` to 0.15.
    fn add_peaks<T: Real, const D: usize, const N: usize>(
        &mut self,
        device: &Device,
        (len, most): (usize, usize),
        least: f64,
    ) -> Result<()> {
        let mut random = fastrand::Rng::with_seed((D * N + most) as u64);
        let mut shapes = |_| {
            let width = between(&mut random, least, 0.15);
            array::from_fn(|_| {
                let width = width * between(&mut random, 1.0, 2.5);
                Normal::in_cube(&mut random, width)
            })
        };
        let shapes: Vec<[Normal<T, D>; N]> = (0..len).map(&mut shapes).collect();
        let uploaded = device.upload(&shapes)?;
        let call = mixture::over::<T, D, N>([T::ZERO; D], [T::ONE; D], &uploaded).rel_tol(5e-3);
        let found = call.max_evaluations(most).seed(random.u64(..)).integrate(device)?;
        let name = format!("{N} peaks on {D} axes by {most} samples");
        self.add(&name, found, |k| shapes[k].iter().map(Normal::mass_in_cube).sum());
        Ok(())
    }
}

#[test]
fn the_error_covers_the_truth_whatever_the_status() -> Result<()> {
    let (len, ample) = (sweep_len(2, 100), 1 << 21);
    for device in real_devices() {
        let (mut tally, mut random) = (Tally::default(), fastrand::Rng::with_seed(1));
        tally.add_peaks::<f64, 5, 1>(&device, (len, ample), 0.003)?;
        tally.add_peaks::<f64, 5, 3>(&device, (len, ample), 0.01)?;
        tally.add_peaks::<f32, 8, 1>(&device, (len, ample), 0.02)?;
        tally.add_peaks::<f64, 8, 2>(&device, (len, ample), 0.02)?;
        tally.add_peaks::<f64, 20, 1>(&device, (len / 2, ample), 0.02)?;
        let pairs = device.from_fn([len], |_| {
            [(); 2].map(|()| {
                let centre = array::from_fn(|_| 10.0 * random.f64() - 5.0);
                Normal::<f64, 5>::new(centre, [between(&mut random, 0.4, 1.2); 5], 0.0)
            })
        })?;
        let call = mixture::over::<f64, 5, 2>([-INF; 5], [INF; 5], &pairs).rel_tol(5e-3);
        tally.add("pairs in all space", call.max_evaluations(ample).integrate(&device)?, |_| 2.0);
        let [fitted, converged, _] = tally.0;
        assert!(10 * converged >= 9 * fitted, "{tally:?}");

        // These have too few samples to fit a grid well, or have no grid that fits them.
        for most in [4096, 100_000, 140_000, 300_000] {
            tally.add_peaks::<f64, 8, 1>(&device, (len / 2, most), 0.005)?;
            tally.add_peaks::<f64, 8, 2>(&device, (len / 2, most), 0.02)?;
        }
        let ridges = device.from_fn([len], |_| {
            let centre = array::from_fn(|_| 6.0 * random.f64() - 3.0);
            let widths = array::from_fn(|_| between(&mut random, 0.2, 2.0));
            Normal::<f64, 5>::new(centre, widths, 1.0 - between(&mut random, 1e-3, 1.0))
        })?;
        let call = normal::over::<f64, 5>([-INF; 5], [INF; 5], &ridges).rel_tol(5e-3);
        let call = call.max_evaluations(sweep_len(1 << 18, ample));
        tally.add("ridges", call.integrate(&device)?, |_| 1.0);
        let lines = device.from_fn([len], |_| {
            (array::from_fn(|_| random.f64()), between(&mut random, 1e-4, 0.1))
        })?;
        let call = resonance::over([0.0; 6], [1.0; 6], &lines).rel_tol(5e-3);
        tally.add("resonances", call.max_evaluations(ample).integrate(&device)?, |_| 1.0);
        println!("all: {tally:?}");
        assert!(100 * tally.0[2] <= tally.0[0], "{tally:?}");
    }
    Ok(())
}

#[test]
fn narrow_peaks_have_three_digits_in_a_million_samples() -> Result<()> {
    for device in real_devices() {
        let shape = Normal::new([0.5; 8], [0.02; 8], 0.0);
        let bell = normal::over([0.0; 8], [1.0; 8], shape).rel_tol(1e-3).max_evaluations(1_000_000);
        assert_right(bell.integrate(&device)?.item()?, 1.0, 1e-3);
        let line = resonance::over([1.0; 6], [0.0; 6], ([0.3; 6], 1e-3)).rel_tol(1e-3);
        assert_right(line.max_evaluations(1_000_000).integrate(&device)?.item()?, 1.0, 1e-3);
    }
    Ok(())
}

const HERE: [f64; 8] = [0.46, 0.36, 0.44, 0.6, 0.79, 0.33, 0.2, 0.53];
const THERE: [f64; 8] = [0.34, 0.56, 0.72, 0.22, 0.66, 0.2, 0.56, 0.28];

#[test]
fn a_second_peak_is_found_though_it_is_narrower_or_far_out() -> Result<()> {
    let peak = |centre, width| Normal::<f32, 8>::new(centre, [width; 8], 0.0);
    for device in real_devices() {
        for [wide, narrow] in [[0.042, 0.028], [0.046, 0.023], [0.01, 0.005], [0.18, 0.06]] {
            let shapes = [peak(HERE, wide), peak(THERE, narrow)];
            let call = mixture::over([0f32; 8], [1f32; 8], shapes).rel_tol(1e-2);
            let exact = shapes.iter().map(Normal::mass_in_cube).sum();
            assert_right(call.integrate(&device)?.item()?, exact, 1e-2);
        }
        for far in [3.0, 6.0] {
            let shapes = [peak([0.0; 8], 1.0), peak([far; 8], 1.0)];
            let call = mixture::over([f32::NEG_INFINITY; 8], [f32::INFINITY; 8], shapes);
            assert_right(call.rel_tol(1e-2).integrate(&device)?.item()?, 2.0, 1e-2);
        }
    }
    Ok(())
}

/// Even samples of a core of width 2 converge by themselves, and those of a narrower one ask for grids.
#[test]
fn a_wide_halo_about_a_core_is_found() -> Result<()> {
    for device in real_devices() {
        for (lower, core, halo) in [
            (-INF, 0.7, [70.0; 5]),
            (-INF, 0.7, [1e3, 1e3, 1e3, 0.7, 0.7]),
            (-INF, 2.0, [1e5; 5]),
            (-INF, 2.0, [1e3, 20.0, 1e2, 1e4, 3e3]),
            (0.0, 2.0, [1e3; 5]),
        ] {
            let shapes = [[core; 5], halo].map(|widths| Normal::new([0.0; 5], widths, 0.0));
            let call = || mixture::over::<f64, 5, 2>([lower; 5], [INF; 5], shapes).rel_tol(2e-2);
            let mass = if lower == 0.0 { 2.0 / 32.0 } else { 2.0 };
            assert_right(call().integrate(&device)?.item()?, mass, 2e-2);
            if core == 2.0 {
                let cramped = call().max_evaluations(100_000).integrate(&device)?.item()?;
                assert_eq!(cramped.status, Status::Exhausted, "{halo:?}: {cramped:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_peak_or_a_dip_is_found_on_a_flat_background() -> Result<()> {
    #[integrand]
    fn raised(x: [f32; 8], shape: Normal<f32, 8>) -> f32 {
        1.0 + normal(x, shape)
    }
    for device in real_devices() {
        for (centre, mass) in [(HERE, 1.0), (THERE, 1.0), (HERE, -0.5)] {
            let shape = Normal { mass, ..Normal::new(centre, [0.038; 8], 0.0) };
            let call = raised::over([0f32; 8], [1f32; 8], shape).rel_tol(1e-2);
            assert_right(call.integrate(&device)?.item()?, 1.0 + f64::from(mass), 1e-2);
        }
    }
    Ok(())
}

#[integrand]
fn beside_one<T: Real>(x: [T; 8], shape: Normal<T, 8>) -> [T; 2] {
    [T::ONE, normal(x, shape)]
}

#[test]
fn a_peak_is_found_beside_another_component_though_every_even_sample_underflows() -> Result<()> {
    fn check<T: Real>(device: &Device, width: f64) -> Result<()> {
        let shape = Normal::<T, 8>::new(HERE, [width; 8], 0.0);
        let call = beside_one::over::<T>([T::ZERO; 8], [T::ONE; 8], shape).rel_tol(1e-2);
        let found = call.integrate(device)?.item()?;
        let is_right = found.value.iter().all(|value| (value.as_f64() - 1.0).abs() < 1e-2);
        assert!(found.status == Status::Converged && is_right, "{width}: {found:?}");
        Ok(())
    }
    for device in real_devices() {
        [0.015, 0.002].into_iter().try_for_each(|width| check::<f32>(&device, width))?;
        [0.02, 0.001].into_iter().try_for_each(|width| check::<f64>(&device, width))?;
    }
    Ok(())
}

#[test]
fn a_component_is_taken_for_zero_only_after_a_search() -> Result<()> {
    for device in real_devices() {
        let shape = Normal { mass: 0.0, ..Normal::new(HERE, [0.002; 8], 0.0) };
        let call = || beside_one::over([0f32; 8], [1f32; 8], shape);
        let found = call().integrate(&device)?.item()?;
        assert_eq!((found.status, found.value[1], found.error[1]), (Status::Converged, 0.0, 0.0));
        let found = call().max_evaluations(10_000).integrate(&device)?.item()?;
        assert_eq!((found.status, found.error[1]), (Status::Exhausted, f32::INFINITY));
    }
    Ok(())
}

#[test]
fn every_device_climbs_to_a_peak_that_underflows_between_reversed_limits() -> Result<()> {
    let shape = Normal::<f32, 5>::new([0.3, 0.7, 0.2, 0.5, 0.6], [5e-4; 5], 0.0);
    for device in real_devices().into_iter().chain(gpus().into_iter().take(1)) {
        let call = normal::over([1f32; 5], [0f32; 5], shape).rel_tol(2e-2);
        assert_right(call.max_evaluations(1 << 18).integrate(&device)?.item()?, -1.0, 2e-2);
    }
    Ok(())
}

#[test]
fn a_ridge_across_the_axes_is_not_taken_for_the_part_about_its_top() -> Result<()> {
    #[integrand]
    fn slab(x: [f64; 6], width: f64) -> f64 {
        let across = (x.iter().sum::<f64>() - 3.0) / width;
        (-0.5 * across * across).exp() / (width * std::f64::consts::TAU.sqrt())
    }
    for device in real_devices() {
        let call = slab::over([0.0; 6], [1.0; 6], 0.01).max_evaluations(1 << 20);
        let Estimate { value, error, .. } = call.integrate(&device)?.item()?;
        assert!((value - 0.54995).abs() <= error && error < 0.05, "{value} ± {error}");
        let ridge = Normal::new([1.0; 6], [0.5; 6], 0.999);
        let call = normal::over([-INF; 6], [INF; 6], ridge).max_evaluations(1 << 20);
        let Estimate { value, error, .. } = call.integrate(&device)?.item()?;
        assert!((value - 1.0).abs() <= error, "{value} ± {error}");
    }
    Ok(())
}

#[test]
fn every_component_of_a_peak_is_followed() -> Result<()> {
    #[integrand]
    fn moments(x: [f64; 5], shape: Normal<f64, 5>) -> [f64; 3] {
        let density = normal(x, shape);
        [density, 1e-30 * x[1] * density, (x[0] - shape.centre[0]) * density]
    }
    for device in real_devices() {
        let shape = Normal::new([0.3, 7.0, -2.0, 0.0, 1.0], [0.05, 0.2, 0.1, 3.0, 0.1], 0.0);
        let call = moments::over([-INF; 5], [INF; 5], shape).rel_tol(5e-3);
        let Estimate { value, status, .. } = call.integrate(&device)?.item()?;
        let misses = [value[0] - 1.0, value[1] / 7e-30 - 1.0, value[2] / 0.05];
        assert!(
            status == Status::Converged && misses.iter().all(|miss| miss.abs() < 5e-3),
            "{value:?}"
        );
    }
    Ok(())
}

/// Two peaks, a broad one that is not deferred, and two others.
fn batch() -> [[Normal<f32, 5>; 2]; 3] {
    let mut random = fastrand::Rng::with_seed(3);
    [0.05, 3.0, 0.04].map(|width| array::from_fn(|_| Normal::in_cube(&mut random, width)))
}

#[test]
fn every_tier_takes_up_just_the_integrals_that_were_deferred() -> Result<()> {
    let run = |device: &Device, shapes: &[_], group_size| {
        let shapes = device.upload(shapes)?;
        let call = mixture::over::<f32, 5, 2>([0.0; 5], [1.0; 5], &shapes).rel_tol(2e-2);
        with_group_size(call.max_evaluations(1 << 18), group_size).integrate(device)?.to_vec()
    };
    let (cpu, shapes) = (Device::cpu(), batch());
    let expected = run(&cpu, &shapes, 1)?;
    assert_eq!(run(&cpu, &shapes[2..], 1)?[0], expected[2]);
    assert!(expected[1].evaluations == 4096 && expected[0].evaluations > 20_000, "{expected:?}");
    for device in gpus().into_iter().take(1) {
        for group_size in TIERS {
            for (found, shapes) in run(&device, &shapes, group_size)?.into_iter().zip(shapes) {
                assert_right(found, shapes.iter().map(Normal::mass_in_cube).sum(), 2e-2);
            }
        }
    }
    Ok(())
}

#[test]
fn a_later_attempt_reports_progress_and_names_the_integral_that_traps() -> Result<()> {
    #[integrand]
    fn capped(x: [f64; 8], width: f64) -> f64 {
        let square: f64 = x.iter().map(|x| ((x - 0.4) / width).powi(2)).sum();
        assert!(square > 4.0 || width > 1.0, "near the top");
        (-square).exp()
    }
    for device in real_devices() {
        let (widths, mut fractions) = (device.upload(&[2.0, 2.0, 0.02])?, Vec::new());
        let call = || capped::over([0.0; 8], [1.0; 8], &widths).rel_tol(1e-2);
        let error = call().integrate(&device).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Trap && error.to_string().contains("integral 2:"),
            "{error}"
        );

        let call =
            mixture::over([0f32; 5], [1f32; 5], batch()[0]).rel_tol(2e-2).progress(|fraction| {
                fractions.push(fraction);
                ControlFlow::Continue(())
            });
        call.integrate(&device)?;
        let ends = fractions.iter().position(|&fraction| fraction == 1.0);
        assert!(fractions.is_sorted() && ends == Some(fractions.len() - 1), "{fractions:?}");
        // Most reports are from the search, which is far from the end.
        assert!(fractions[fractions.len() / 2] < 0.5, "{fractions:?}");
    }
    Ok(())
}
