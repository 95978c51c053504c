//! `y += a * x` in place, which runs at the speed of memory, and the cost of a small call.

use std::time::Instant;

use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{duration, median_seconds};

#[elementwise]
fn axpy(y: f32, a: f32, x: f32) -> f32 {
    y + a * x
}

#[elementwise]
fn sawtooth([i]: [usize; 1], period: usize) -> f32 {
    (i % period) as f32
}

pub fn run(device: &Device) -> Result<()> {
    let len = if device.is_gpu() { 1 << 28 } else { 1 << 24 };
    let filled = |len, period| sawtooth::over(indices([len]).on(device), period).apply();
    let (x, mut y, mut calls) = (filled(len, 13)?, filled(len, 101)?, 0);
    let seconds = median_seconds(|| {
        calls += 1;
        axpy::over(&mut y, 0.5, &x).update()?;
        Ok(device.synchronize()?)
    })?;

    // All values are small multiples of a half, so the right answer is exact.
    let samples: Vec<_> = (0..1000).map(|sample| sample * (len - 1) / 999).collect();
    let found = y.gather(&device.upload(&samples)?).to_vec()?;
    let expected = |i| sawtooth([i], 101) + 0.5 * calls as f32 * sawtooth([i], 13);
    if let Some((i, found)) = samples.into_iter().zip(found).find(|&(i, y)| y != expected(i)) {
        return Err(format!("item {i} of axpy is {found}, not {}", expected(i)).into());
    }
    let rate = (3 * size_of::<f32>() * len) as f64 / seconds / 1e9;
    println!("axpy: {len} items in {}, {rate:.1} GB/s, no error", duration(seconds));

    let seconds = median_seconds(|| Ok(axpy::over(&y, 0.5, &x).sum()?.item().map(drop)?))?;
    let rate = (2 * size_of::<f32>() * len) as f64 / seconds / 1e9;
    println!("axpy: summed and not stored in {}, {rate:.1} GB/s", duration(seconds));

    const CALLS: u32 = 2000;
    let (x, mut y) = (filled(1000, 13)?, filled(1000, 101)?);
    let clock = Instant::now();
    for _ in 0..CALLS {
        axpy::over(&mut y, 0.5, &x).update()?;
    }
    device.synchronize()?;
    println!("axpy: 1000 items in {:.1?} a call", clock.elapsed() / CALLS);
    Ok(())
}
