//! The rows of integrals. Each is checked against its closed form.

mod baselines;
pub mod cpu;
mod models;

use std::f64::consts::PI;
use std::time::Instant;

use tilefuse::__testing;
use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{duration, median_seconds};
use models::{Batch, hankel, moment, moment_integral, ripple, ripple_integral};

/// The results that are compared with their closed form, apart from the one in the middle.
const SAMPLES: usize = 1024;

/// The relative and the absolute tolerance of the adaptive rows.
const TIGHT: [f64; 2] = [1e-10, 1e-13];

pub struct Table<'a> {
    device: &'a Device,
    has_baselines: bool,
    has_heading: bool,
}

impl<'a> Table<'a> {
    pub fn new(device: &'a Device, has_baselines: bool) -> Self {
        Self { device, has_baselines, has_heading: false }
    }

    pub fn moments<T: Real>(&mut self, name: &str) -> Result<()> {
        let (batch, points) = (Batch::new(1024), 1 << 16);
        let allowed = if size_of::<T>() == 4 { 2e-6 } else { 1e-8 };
        self.fixed::<T>(name, batch, Rule::Midpoint(points), allowed)?;
        if self.has_baselines {
            let seconds = baselines::plain_and_tuned::<T>(self.device, batch, points)?;
            let [plain, tuned] = seconds.map(|seconds| (batch.len * points) as f64 / seconds / 1e9);
            println!("{:>53} {plain:8.1}\n{:>53} {tuned:8.1}", "plain", "tuned");
        }
        Ok(())
    }

    pub fn adaptive(&mut self, name: &str, len: usize) -> Result<()> {
        self.converging(name, Batch::new(len), Rule::GaussKronrod)
    }

    pub fn hankel(&mut self) -> Result<()> {
        let len = if self.device.is_gpu() { 1_000_000 } else { 15_625 };
        let wavenumber = |index: usize| 0.1 + 7.9 * index as f64 / len as f64;
        let ks = self.device.from_fn([len], |[index]| wavenumber(index))?;
        self.row(
            "hankel",
            |index| (-wavenumber(index)).exp(),
            [1e-8, 0.0],
            |device| hankel::over(0.0, f64::INFINITY, &ks).oscillating(PI / &ks).integrate(device),
        )
    }

    pub fn cousins(&mut self) -> Result<()> {
        let shrink = if self.device.is_gpu() { 1 } else { 64 };
        self.fixed::<f32>("one-long", Batch::new(1), Rule::Midpoint((1 << 32) / shrink), 2e-6)?;
        // Eight points cannot follow a fast wave, so these ranges are short.
        let batch = Batch::new(10_000_000 / shrink);
        let (waves, upper) = (batch.on::<f32>(self.device)?, 0.0625);
        let exact = |index| {
            let mut wave = batch.wave::<f32>(index);
            (wave.a, wave.b) = (wave.a * upper, wave.b * upper);
            f64::from(upper * upper) * moment_integral(wave)
        };
        self.row("legendre-8", exact, [0.0, 1e-8], |device| {
            moment::over(0.0, upper, &waves).rule(Rule::GaussLegendre(8)).integrate(device)
        })?;
        let uneven = Batch { middle_frequency: 2e4, ..Batch::new(1_000_000 / shrink) };
        self.converging("one-hard", uneven, Rule::GaussKronrod)?;
        self.converging("romberg", Batch::new(1024), Rule::Romberg)?;
        self.cube::<3>("cubature-3", Batch::new(16_384 / shrink), Rule::Cubature, 1e-7)?;
        self.cube::<12>("quasi-12", Batch::new(1024 / shrink), Rule::QuasiMonteCarlo, 1e-5)
    }

    fn fixed<T: Real>(&mut self, name: &str, batch: Batch, rule: Rule, allowed: f64) -> Result<()> {
        let waves = batch.on::<T>(self.device)?;
        let exact = |index| moment_integral(batch.wave::<T>(index));
        self.row(name, exact, [0.0, allowed], |device| {
            moment::over::<T>(T::ZERO, T::ONE, &waves).rule(rule).integrate(device)
        })
    }

    fn converging(&mut self, name: &str, batch: Batch, rule: Rule) -> Result<()> {
        let waves = batch.on::<f64>(self.device)?;
        let exact = |index| moment_integral(batch.wave::<f64>(index));
        self.row(name, exact, TIGHT, |device| {
            let call = moment::over(0.0, 1.0, &waves).rule(rule);
            call.rel_tol(TIGHT[0]).abs_tol(TIGHT[1]).integrate(device)
        })
    }

    fn cube<const D: usize>(
        &mut self,
        name: &str,
        batch: Batch,
        rule: Rule,
        tolerance: f64,
    ) -> Result<()> {
        let waves = batch.on::<f64>(self.device)?;
        // A randomised rule's error is an estimate, which a few of a thousand integrals exceed.
        let allowed = if rule == Rule::QuasiMonteCarlo { 3.0 * tolerance } else { tolerance };
        let exact = |index| ripple_integral(batch.wave(index), D);
        self.row(name, exact, [allowed, 0.0], |device| {
            let call = ripple::over::<D>([0.0; D], [1.0; D], &waves);
            call.rule(rule).rel_tol(tolerance).integrate(device)
        })
    }

    fn row<T: Real>(
        &mut self,
        name: &str,
        exact: impl Fn(usize) -> f64,
        allowed: [f64; 2],
        integrate: impl Fn(&Device) -> tilefuse::Result<Array<Estimate<T>>>,
    ) -> Result<()> {
        if !std::mem::replace(&mut self.has_heading, true) {
            println!(
                "\nintegrals         batch   samples each           time      G/s   scratch MiB   unmet    error"
            );
        }
        let device = self.device;
        __testing::reset_peak(device);
        let found = integrate(device)?;
        let peak = __testing::statistics(device).peak_bytes;
        __testing::reset_peak(device);
        let scratch = peak.saturating_sub(__testing::statistics(device).held_bytes);
        let seconds = median_seconds(|| Ok(integrate(device).and_then(|_| device.synchronize())?))?;
        let error =
            largest_error(&found, exact, allowed).map_err(|why| format!("{name}: {why}"))?;
        let [samples, unmet] = effort::over::<T, _>(&found).sum()?.item()?;
        println!(
            "{name:12} {:10} {:14} {:>14} {:8.1} {:13.1} {unmet:7} {error:8.1e}",
            found.len(),
            samples / found.len(),
            duration(seconds),
            samples as f64 / seconds / 1e9,
            scratch as f64 / f64::from(1 << 20),
        );
        Ok(())
    }
}

/// The samples that an integral took, and 1 if it missed its tolerance.
#[elementwise]
fn effort<T: Real>(estimate: Estimate<T>) -> [usize; 2] {
    let is_met = estimate.status == Status::Converged || estimate.status == Status::Unchecked;
    [estimate.evaluations, if is_met { 0 } else { 1 }]
}

#[elementwise]
fn value<T: Real>(estimate: Estimate<T>) -> f64 {
    estimate.value.as_f64()
}

/// The largest absolute error of sampled results. Each must be within one of the two tolerances.
fn largest_error<T: Real>(
    found: &Array<Estimate<T>>,
    exact: impl Fn(usize) -> f64,
    allowed: [f64; 2],
) -> Result<f64> {
    let spread = (0..SAMPLES).map(|sample| sample * (found.len() - 1) / (SAMPLES - 1));
    let samples: Vec<_> = spread.chain([found.len() / 2]).collect();
    let places = found.device().upload(&samples)?;
    let values = value::over::<T, _>(found.gather(&places)).apply()?.to_vec()?;
    compare(samples.into_iter().zip(values), exact, allowed)
}

fn compare(
    mut values: impl Iterator<Item = (usize, f64)>,
    exact: impl Fn(usize) -> f64,
    [relative, absolute]: [f64; 2],
) -> Result<f64> {
    values.try_fold(0.0, |largest: f64, (index, value)| {
        let exact = exact(index);
        match (value - exact).abs() {
            error if error <= absolute.max(relative * exact.abs()) => Ok(largest.max(error)),
            _ => Err(format!("integral {index} is {value}, not {exact}").into()),
        }
    })
}

/// The seconds to upload, integrate and read a batch, by a kernel that this process has not run.
pub fn first_call(device: &Device) -> Result<f64> {
    let batch = Batch::new(1024);
    let waves: Vec<_> = (0..batch.len).map(|index| batch.wave::<f64>(index)).collect();
    let clock = Instant::now();
    let found = moment::over(0.0, 1.0, &device.upload(&waves)?).integrate(device)?.to_vec()?;
    let seconds = clock.elapsed().as_secs_f64();
    let values = found.iter().map(|estimate| estimate.value).enumerate();
    compare(values, |index| moment_integral(waves[index]), [1e-8, 1e-13])?;
    Ok(seconds)
}
