//! Midpoint sums in `f64` on the CPU back end, against a plain loop.

use std::hint::black_box;

use rayon::ThreadPoolBuilder;
use tilefuse::{Device, Rule};

use super::largest_error;
use super::models::{Batch, Wave, moment, moment_integral};
use crate::Result;
use crate::measure::median_seconds;

/// The integrals, and the points of each.
pub const SIDE: usize = 8192;

/// The seconds of the plain loop and of one and two threads, and the error.
pub fn measure() -> Result<([f64; 3], f64)> {
    let (device, batch) = (Device::cpu(), Batch::new(SIDE));
    let waves = batch.on::<f64>(&device)?;
    let (items, width) = (waves.to_vec()?, 1.0 / SIDE as f64);
    let plain = median_seconds(|| {
        let integral = |&wave: &Wave<f64>| {
            width * (0..SIDE).map(|k| moment((k as f64 + 0.5) * width, wave)).sum::<f64>()
        };
        black_box(items.iter().map(integral).collect::<Vec<_>>());
        Ok(())
    })?;

    let integrate = || moment::over(0.0, 1.0, &waves).rule(Rule::Midpoint(SIDE)).integrate(&device);
    let error = largest_error(&integrate()?, |index| moment_integral(items[index]), [0.0, 1e-7])?;
    let on_threads = |threads| -> Result<f64> {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build()?;
        median_seconds(|| Ok(pool.install(integrate).map(drop)?))
    };
    Ok(([plain, on_threads(1)?, on_threads(2)?], error))
}
