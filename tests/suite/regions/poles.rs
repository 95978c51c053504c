//! Principal values, and breakpoints that differ from one integral to the next.

use std::f64::consts::PI;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::{INFINITY, hold, sweep};
use crate::support::{assert_fails, real_devices, with_one_emulator};

#[integrand]
fn quotient(x: f64, c: f64, kind: u32) -> f64 {
    match kind {
        0 => x * x / (x - c),
        1 => 1.0 / ((1.0 + x * x) * (x - c)),
        2 => x.powf(-0.3) / (x - c),
        // Rounding puts these poles a little beside `c`.
        3 => 1.0 / (x * x * x - c * c * c),
        4 => x.cos() / (x - c),
        _ => 1.0 / ((x - c) * (x - c)),
    }
}

#[test]
fn principal_values_converge() -> Result<()> {
    for device in with_one_emulator() {
        let poles: Vec<_> = sweep(&device, [(-12.0, 2.0)]).iter().map(|[c]| c.exp()).collect();
        let uploaded = device.upload(&poles)?;
        let call = |lower, upper, kind| {
            quotient::over(lower, upper, &uploaded, kind).principal_value(&uploaded)
        };
        let check = |name, call: tilefuse::Integral<f64, f64>, exact: fn(f64) -> f64, share| {
            hold(
                name,
                &call.integrate(&device)?.to_vec()?,
                poles.iter().map(|&c| exact(c)),
                1e-8,
                share,
            );
            Result::Ok(())
        };
        check("finite", call(0.0, 8.0, 0), |c| 32.0 + 8.0 * c + c * c * ((8.0 - c) / c).ln(), 1.0)?;
        check("Hilbert", call(-INFINITY, INFINITY, 1), |c| -PI * c / (1.0 + c * c), 0.8)?;
        check(
            "a singular end",
            call(0.0, INFINITY, 2),
            |c| -PI * c.powf(-0.3) / (0.7 * PI).tan(),
            1.0,
        )?;
        check("rounded", call(0.0, INFINITY, 3), |c| -PI / (27f64.sqrt() * c * c), 1.0)?;
        check("waves", call(-INFINITY, INFINITY, 4).oscillating(PI), |c| -PI * c.sin(), 0.8)?;
        let double = call(0.0, 8.0, 5).integrate(&device)?.to_vec()?;
        assert!(double.iter().all(|found| found.status != Status::Converged));
    }
    Ok(())
}

/// The example of QUADPACK's QAWC.
#[integrand]
fn quadpack<T: Real>(x: T) -> T {
    (x * (T::of(5.0) * x * x * x + T::of(6.0))).recip()
}

#[integrand]
fn simple(x: f64, c: f64) -> f64 {
    1.0 / (x - c)
}

#[test]
fn poles_anywhere() -> Result<()> {
    for device in with_one_emulator() {
        let exact = (125.0f64 / 631.0).ln() / 18.0;
        let found =
            quadpack::over::<f64>(-1.0, 5.0).principal_value(0.0).integrate(&device)?.to_vec()?;
        hold("QAWC", &found, [exact], 1e-8, 1.0);
        let found =
            quadpack::over::<f32>(5.0, -1.0).principal_value(0.0).integrate(&device)?.to_vec()?;
        hold("QAWC in f32", &found, [-exact], 1e-4, 1.0);

        let poles = [-0.7, 2.0, 1.0 - 1e-9, 0.0, 1.0, f64::NAN];
        let uploaded = device.upload(&poles)?;
        let call = simple::over(-1.0, 1.0, &uploaded)
            .principal_value(&uploaded)
            .breakpoints(&[-0.7, -0.69]);
        let found = call.integrate(&device)?.to_vec()?;
        hold("places", &found[..4], poles.map(|c| ((1.0 - c) / (1.0 + c)).abs().ln()), 1e-8, 0.5);
        assert!(found[4].status != Status::Converged && found[5].status == Status::NonFinite);
    }
    Ok(())
}

/// Adding it to a place does not round.
const NARROW: f64 = 1.0 / 1_048_576.0;

#[integrand]
fn features(x: f64, [spike, cusp]: [f64; 2]) -> f64 {
    (x - cusp).abs().ln() + if (x - spike).abs() < NARROW { 2.0 / NARROW } else { 0.0 }
}

#[elementwise]
fn places([spike, cusp]: [f64; 2]) -> [f64; 5] {
    [spike + NARROW, cusp, spike - NARROW, cusp, 7.0]
}

#[test]
fn each_integral_has_its_own_breakpoints() -> Result<()> {
    for device in with_one_emulator() {
        let mut sets = sweep(&device, [(0.01, 0.99); 2]);
        sets.iter_mut().for_each(|set| set[0] = f64::from(set[0] as f32));
        sets[0][1] = 0.5;
        let uploaded = device.upload(&sets)?;
        let call = features::over(0.0, 1.0, &uploaded)
            .breakpoints(&[0.5, 0.25, -1.0])
            .breakpoints_each(0.75);
        let found = call
            .breakpoints_each(places::over(&uploaded))
            .rel_tol(1e-7)
            .integrate(&device)?
            .to_vec()?;
        let exact = sets.iter().map(|&[_, c]| 3.0 + c * c.ln() + (1.0 - c) * (1.0 - c).ln());
        hold("breakpoints", &found, exact, 1e-7, 1.0);
    }
    for device in real_devices() {
        let many =
            features::over(0.0, 1.0, [0.5; 2]).breakpoints_each([0.5; 33]).integrate(&device);
        assert_fails(many, ErrorKind::InvalidArgument, "at most 32");
        let call = simple::over(0.0, 1.0, f64::NAN).breakpoints_each(0.5);
        assert!(call.non_finite_point(0, &device)?.is_some());
    }
    Ok(())
}
