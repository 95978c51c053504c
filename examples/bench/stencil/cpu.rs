//! Many heat steps on the CPU back end, against a plain loop.

use std::mem;

use rayon::ThreadPoolBuilder;
use tilefuse::Device;

use super::models::{Heat2, Model};
use super::{Call, check};
use crate::Result;
use crate::measure::median_seconds;

pub const SIDE: usize = 4096;
pub const STEPS: usize = 96;

/// It takes whole rows as slices, so that the compiler vectorises it.
fn plain_step(grid: &[f32], next: &mut [f32]) {
    for i in 1..SIDE - 1 {
        let row = |i: usize| &grid[i * SIDE..][..SIDE];
        let (above, own, below) = (row(i - 1), row(i), row(i + 1));
        let next = &mut next[i * SIDE..][..SIDE];
        for j in 1..SIDE - 1 {
            next[j] = 0.2 * (own[j] + above[j] + below[j] + own[j - 1] + own[j + 1]);
        }
    }
}

/// The seconds of the plain loop and of one and two threads, and the error.
pub fn measure() -> Result<([f64; 3], f64)> {
    let call = Call::new([SIDE; 2], STEPS);
    let mut grid = Heat2::grid(&Device::cpu(), call.shape)?;
    let (mut items, mut next) = (grid.to_vec()?, grid.to_vec()?);
    let plain = median_seconds(|| {
        for _ in 0..STEPS {
            plain_step(&items, &mut next);
            mem::swap(&mut items, &mut next);
        }
        Ok(())
    })?;
    std::hint::black_box(items);

    Heat2.step(&mut grid, call)?;
    let error = check::error::<Heat2, 2>(&grid, call)?;
    let mut on_threads = |threads| -> Result<f64> {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build()?;
        median_seconds(|| {
            Ok(pool.install(|| Heat2.step(&mut grid, call).map_err(|error| error.to_string()))?)
        })
    };
    Ok(([plain, on_threads(1)?, on_threads(2)?], error))
}
