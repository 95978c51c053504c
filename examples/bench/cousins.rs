//! Pairwise calls that differ from the workloads in law, size and reduction, to show what is general.

use fastrand::Rng;
use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{TOLERANCE, duration, median_seconds, relative_error, sample};

type Charge<T> = (Vec3<T>, T);

#[pairwise]
fn dipole<T: Real>(point: Vec3<T>, (at, moment): Charge<T>) -> T {
    let gap = point - at;
    moment * gap.z / (gap.length_squared() + T::of(1e-3)).sqrt().powi(3)
}

#[pairwise]
fn wavelet(point: Vec3, (at, size): Charge<f32>) -> Vec2 {
    let (sin, cos) = (40.0 * point.distance(at)).sin_cos();
    Vec2::new(cos, sin) * size
}

#[pairwise]
fn city_blocks(point: Vec3, (at, _): Charge<f32>) -> f32 {
    (point.x - at.x).abs() + (point.y - at.y).abs() + (point.z - at.z).abs()
}

#[pairwise]
fn attention(point: Vec3, (at, value): Charge<f32>) -> (f32, f32) {
    (5.0 * point.dot(at), value)
}

/// The density of smoothed particles, by the cubic spline.
#[pairwise]
fn density(point: Vec3, (at, mass): Charge<f32>, reach: f32) -> f32 {
    let q = point.distance(at) / reach;
    mass * if q < 0.5 { 1.0 + 6.0 * q * q * (q - 1.0) } else { 2.0 * (1.0 - q).powi(3) }
}

pub fn run(device: &Device) -> Result<()> {
    let shrink = if *device == Device::cpu() { 16 } else { 1 };
    let many = [250_001 / shrink, 270_003 / shrink];
    let number = |x: f32| Vec3::new(x.into(), 0.0, 0.0);
    let index = |index: Option<usize>| Vec3::new(index.map_or(f64::NAN, |k| k as f64), 0.0, 0.0);
    row("dipoles", device, many, |a, b| dipole::over::<f32>(a, b).sum(), number)?;
    row("dipoles-f64", device, many, |a, b| dipole::over::<f64>(a, b).sum(), Vec3::splat)?;
    row("few dipoles", device, [61, 9_000_001], |a, b| dipole::over::<f32>(a, b).sum(), number)?;
    let widen = |v: Vec2| Vec3::new(v.x.into(), v.y.into(), 0.0);
    row("wavelets", device, many, |a, b| wavelet::over(a, b).sum(), widen)?;
    let fourth = |list: [Option<(usize, f32)>; 4]| index(list[3].map(|entry| entry.0));
    row("4 by blocks", device, many, |a, b| city_blocks::over(a, b).smallest::<4>(), fourth)?;
    row("1 by blocks", device, many, |a, b| city_blocks::over(a, b).argmin(), index)?;
    row("attention", device, many, |a, b| attention::over(a, b).softmax_mean(), number)?;
    let (particles, reach) = ([999_983 / shrink; 2], 0.023);
    row("density", device, particles, |a, b| density::over(a, b, reach).within(reach).sum(), number)
}

/// Times `call` on random input in a cube, and checks it against the CPU at sampled targets.
fn row<T: Real, O: Element>(
    name: &str,
    device: &Device,
    [n, m]: [usize; 2],
    call: impl Fn(&Array<Vec3<T>>, &Array<Charge<T>>) -> tilefuse::Result<Array<O>>,
    widen: impl Fn(O) -> Vec3<f64>,
) -> Result<()> {
    let mut random = Rng::new();
    let mut charge = || {
        let [x, y, z, size] = [(); 4].map(|()| T::of(random.f64()));
        (Vec3::new(x, y, z), size)
    };
    let targets: Vec<_> = (0..n).map(|_| charge().0).collect();
    let sources: Vec<_> = (0..m).map(|_| charge()).collect();
    let (a, b) = (device.upload(&targets)?, device.upload(&sources)?);
    let seconds = median_seconds(|| Ok(call(&a, &b).and_then(|_| device.synchronize())?))?;

    let (found, cpu, picks) = (call(&a, &b)?.to_vec()?, Device::cpu(), Vec::from_iter(sample(n)));
    let picked = cpu.from_fn([picks.len()], |[k]| targets[picks[k]])?;
    let expected = call(&picked, &cpu.upload(&sources)?)?.to_vec()?;
    let error = relative_error(n, TOLERANCE, |index| {
        [found[index], expected[picks.partition_point(|&pick| pick < index)]].map(&widen)
    })?;
    let (size, rate) = (format!("{n} x {m}"), n as f64 * m as f64 / seconds / 1e9);
    println!("{name:12} {size:>16} {:>9} {rate:10.1} {error:8.1e}", duration(seconds));
    Ok(())
}
