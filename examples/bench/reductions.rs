//! The workloads whose reduction is not a sum.

use fastrand::Rng;
use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{TOLERANCE, duration, median_seconds, sample};

const NEIGHBOURS: usize = 10;

#[pairwise]
fn log_gauss(a: Vec3, b: Vec3) -> f32 {
    -8.0 * (a - b).length_squared()
}

#[pairwise]
fn squared_distance(a: Vec3, b: Vec3) -> f32 {
    (a - b).length_squared()
}

pub fn log_sum_exp(device: &Device) -> Result<()> {
    let run = |targets: &Array<Vec3>, sources: &Array<Vec3>| {
        log_gauss::over(targets, sources).log_sum_exp()
    };
    row("logsumexp", device, run, |found, squares| {
        let expected = squares.iter().map(|square| (-8.0 * square).exp()).sum::<f64>().ln();
        (f64::from(found) / expected - 1.0).abs()
    })
}

pub fn nearest(device: &Device) -> Result<()> {
    let run = |targets: &Array<Vec3>, sources: &Array<Vec3>| {
        squared_distance::over(targets, sources).smallest::<NEIGHBOURS>()
    };
    row("nearest", device, run, |found, squares| {
        let mut sorted = squares.to_vec();
        sorted.select_nth_unstable_by(NEIGHBOURS, f64::total_cmp).0.sort_by(f64::total_cmp);
        // Rounding may swap two neighbours, so an index is judged by its distance.
        let error = |(entry, expected): (Option<(usize, f32)>, f64)| match entry {
            Some((index, square)) => {
                (squares[index] - expected).abs().max((f64::from(square) - expected).abs())
                    / expected
            }
            None => f64::INFINITY,
        };
        found.into_iter().zip(sorted).map(error).max_by(f64::total_cmp).unwrap_or(0.0)
    })
}

/// Times `run` on random points. `error` judges an output by its target's squared distances.
fn row<T: Element>(
    name: &str,
    device: &Device,
    run: impl Fn(&Array<Vec3>, &Array<Vec3>) -> tilefuse::Result<Array<T>>,
    error: impl Fn(T, &[f64]) -> f64,
) -> Result<()> {
    let side = if device.is_gpu() { 1 << 18 } else { 1 << 14 };
    let mut random = Rng::new();
    let [targets, sources]: [Vec<_>; 2] = [(); 2]
        .map(|()| (0..side).map(|_| Vec3::new(random.f32(), random.f32(), random.f32())).collect());
    let arrays = (device.upload(&targets)?, device.upload(&sources)?);
    let seconds = median_seconds(|| {
        run(&arrays.0, &arrays.1)?;
        Ok(device.synchronize()?)
    })?;
    let output = run(&arrays.0, &arrays.1)?.to_vec()?;
    let wide = |v: Vec3| Vec3::<f64>::new(v.x.into(), v.y.into(), v.z.into());
    let mut worst = 0.0_f64;
    for index in sample(side) {
        let square = |&source| (wide(source) - wide(targets[index])).length_squared();
        match error(output[index], &sources.iter().map(square).collect::<Vec<_>>()) {
            error if error < TOLERANCE => worst = worst.max(error),
            error => {
                return Err(format!("a result is wrong: its relative error is {error:.1e}").into());
            }
        }
    }
    let (size, rate) = (format!("{side} x {side}"), (side * side) as f64 / seconds / 1e9);
    println!("{name:12} {size:>16} {:>9} {rate:10.1} {worst:8.1e}", duration(seconds));
    Ok(())
}
