//! Integrals up to each of a row of limits.

use std::f64::consts::PI;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::{INFINITY, assert_close, hold, sweep};
use crate::support::{assert_fails, real_devices, with_one_emulator};

#[integrand]
fn power(x: f64, p: f64) -> f64 {
    x.powf(p)
}

#[integrand]
fn wave(x: f64, k: f64) -> f64 {
    (k * x).cos() * (-x).exp()
}

#[test]
fn each_total_has_its_error() -> Result<()> {
    for device in with_one_emulator() {
        let powers = sweep(&device, [(-0.9, 3.0)]).concat();
        let uppers: Vec<_> = (0..13).map(|k| 0.3 * f64::from(k)).collect();
        let (uploaded, limits) = (device.upload(&powers)?, device.upload(&uppers)?);
        let found = power::over(0.0, &limits, &uploaded).cumulative().integrate(&device)?;
        assert_eq!(found.shape(), [powers.len(), 13]);
        let exact =
            powers.iter().flat_map(|p| uppers.iter().map(move |b| b.powf(p + 1.0) / (p + 1.0)));
        hold("powers", &found.to_vec()?, exact, 1e-8, 1.0);

        // Each row has its own limits, in no order.
        let (uppers, ks) = ([1.0, 0.5, 7.0, 2.0, 3.0, INFINITY], [2.0, 30.0]);
        let (limits, uploaded) =
            (device.from_fn([2, 3], |[i, j]| uppers[3 * i + j])?, device.upload(&ks)?);
        let found = wave::over(0.0, &limits, &uploaded)
            .oscillating(PI / &uploaded)
            .cumulative()
            .integrate(&device)?;
        let exact = |k: usize| {
            let rate = Complex::new(-1.0, ks[k / 3]);
            (((rate * uppers[k].min(99.0)).exp() - 1.0) / rate).re
        };
        hold("waves", &found.to_vec()?, (0..6).map(exact), 1e-8, 1.0);
    }
    Ok(())
}

#[test]
fn the_samples_are_linear_in_the_limits() -> Result<()> {
    for device in real_devices() {
        let len = 20_001;
        let uppers = device.from_fn([len], |[k]| (k + 1) as f64 * 1e-3)?;
        let found = power::over(0.0, &uppers, 0.5).cumulative().integrate(&device)?.to_vec()?;
        hold("a long row", &found, uppers.to_vec()?.iter().map(|b| b.powf(1.5) / 1.5), 1e-8, 1.0);
        assert!(found[len - 1].evaluations < 100 * len);
    }
    Ok(())
}

#[test]
fn shapes_and_bad_pieces() -> Result<()> {
    let cpu = Device::cpu();
    let totals = |uppers: &[f64], p| {
        power::over(0.0, &cpu.upload(uppers)?, p).cumulative().integrate(&cpu)?.to_vec()
    };
    assert!(totals(&[], 1.0)?.is_empty());
    assert_close(totals(&[2.0], 1.0)?[0].value, 2.0, 1e-12);
    let statuses = totals(&[1.0, f64::NAN, 2.0], 1.0)?.into_iter().map(|total| total.status);
    assert!(statuses.eq([Status::Converged, Status::NonFinite, Status::NonFinite]));
    assert!(totals(&[1.0, 2.0], -1.0)?.iter().all(|total| total.status != Status::Converged));

    let (grid, three) = (cpu.filled([2, 3], 1.0)?, cpu.filled([3], 1.0)?);
    assert_fails(
        power::over(0.0, 1.0, 1.0).cumulative().integrate(&cpu),
        ErrorKind::Shape,
        "last axis",
    );
    assert_fails(
        power::over(0.0, &grid, &three).cumulative().integrate(&cpu),
        ErrorKind::Shape,
        "one for each row",
    );
    Ok(())
}

#[elementwise]
fn value(estimate: Estimate<f64>) -> f64 {
    estimate.value
}

#[integrand]
fn resonant(x: f64, c: f64) -> f64 {
    x.cos() / (x - c)
}

#[test]
fn a_time_loop_sees_the_arrays_change() -> Result<()> {
    for device in with_one_emulator() {
        let step = |places: &mut Array<f64>| {
            let call = resonant::over(-INFINITY, INFINITY, &*places).principal_value(&*places);
            let found = call
                .oscillating(&*places * 0.1 + 3.0)
                .breakpoints_each(&*places + 1.0)
                .integrate(&device)?;
            let totals = power::over(0.0, &*places, 1.0).cumulative().integrate(&device)?;
            *places = (&value::over(&totals).apply()? * 0.1 - &value::over(&found).apply()? * 0.3)
                .to_array()?;
            Ok(())
        };
        let (mut plain, mut recorded) =
            (device.upload(&[0.5, 1.0, 2.0])?, device.upload(&[0.5, 1.0, 2.0])?);
        (0..4).try_for_each(|_| step(&mut plain))?;
        repeat(&mut recorded, |places, _| step(places)).steps(4)?;
        assert_eq!(plain.to_vec()?, recorded.to_vec()?);
    }
    Ok(())
}
