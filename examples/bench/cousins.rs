//! Pairwise calls that differ from the workloads in law, size and reduction, to show what is general.

use fastrand::Rng;
use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{TOLERANCE, duration, median_seconds, relative_error};

type Charge<T> = (Vec3<T>, T);

#[pairwise]
fn dipole<T: Real>(point: Vec3<T>, (at, moment): Charge<T>) -> T {
    let gap = point - at;
    moment * gap.z / (gap.length_squared() + T::of(1e-3)).sqrt().powi(3)
}

/// Its moments are too small for the quickest form of a sum.
#[pairwise]
fn faint_dipole(point: Vec3, (at, moment): Charge<f32>) -> f32 {
    dipole(point, (at, moment * 1e-25))
}

/// Nearly all of its terms underflow.
#[pairwise]
fn narrow_gaussian(point: Vec3, (at, size): Charge<f32>) -> f32 {
    size * (-5e4 * point.distance_squared(at)).exp()
}

#[pairwise]
fn wavelet(point: Vec3, (at, size): Charge<f32>) -> f32 {
    size * (40.0 * point.distance(at)).cos()
}

#[pairwise]
fn city_blocks(point: Vec3, (at, _): Charge<f32>) -> f32 {
    (point.x - at.x).abs() + (point.y - at.y).abs() + (point.z - at.z).abs()
}

#[pairwise]
fn attention(point: Vec3, (at, value): Charge<f32>) -> (f32, f32) {
    (5.0 * point.dot(at), value)
}

const REACH: f32 = 0.023;

/// The density of smoothed particles, by the cubic spline.
#[pairwise]
fn density(point: Vec3, (at, mass): Charge<f32>) -> f32 {
    let q = point.distance(at) / REACH;
    mass * if q < 0.5 { 1.0 + 6.0 * q * q * (q - 1.0) } else { 2.0 * (1.0 - q).powi(3) }
}

pub fn run(device: &Device) -> Result<()> {
    let shrink = if device.is_gpu() { 1 } else { 16 };
    let many = [250_001 / shrink, 270_003 / shrink];
    println!("cousin                   size      time    error");
    let dipoles = |a: &Array<_>, b: &Array<_>| dipole::over::<f32>(a, b).sum();
    row("dipoles", device, many, dipoles, summed(dipole))?;
    row("dipoles-f64", device, many, |a, b| dipole::over::<f64>(a, b).sum(), summed(dipole))?;
    row("few dipoles", device, [61, 9_000_001 / shrink], dipoles, summed(dipole))?;
    row("faint", device, many, |a, b| faint_dipole::over(a, b).sum(), summed(faint_dipole))?;
    row("narrow", device, many, |a, b| narrow_gaussian::over(a, b).sum(), summed(narrow_gaussian))?;
    row("wavelets", device, many, |a, b| wavelet::over(a, b).sum(), summed(wavelet))?;
    let four = |a: &Array<_>, b: &Array<_>| city_blocks::over(a, b).smallest::<4>();
    row("4 by blocks", device, many, four, |point, sources, found| {
        nearest(point, sources, &found.map(|entry| entry.map(|entry| entry.0)))
    })?;
    let one = |a: &Array<_>, b: &Array<_>| city_blocks::over(a, b).argmin();
    row("1 by blocks", device, many, one, |point, sources, found| {
        nearest(point, sources, &[found])
    })?;
    let means = |a: &Array<_>, b: &Array<_>| attention::over(a, b).softmax_mean();
    row("attention", device, many, means, |point, sources, found| {
        let terms = sources.iter().map(|&source| attention(point, source));
        let weighted =
            |(logit, value): (f32, f32)| Vec2::new(1.0, value.into()) * f64::from(logit).exp();
        let sums: Vec2<f64> = terms.map(weighted).sum();
        [found.into(), sums.y / sums.x]
    })?;
    let densities = |a: &Array<_>, b: &Array<_>| density::over(a, b).within(REACH).sum();
    let if_near =
        |a: Vec3, b: Charge<f32>| if a.distance(b.0) < REACH { density(a, b) } else { 0.0 };
    row("density", device, [999_983 / shrink; 2], densities, summed(if_near))
}

/// A sum that was found, and that of the plain function's terms in `f64`.
fn summed<T: Real>(
    law: impl Fn(Vec3<T>, Charge<T>) -> T,
) -> impl Fn(Vec3<T>, &[Charge<T>], T) -> [f64; 2] {
    move |point, sources, found| {
        [found.as_f64(), sources.iter().map(|&source| law(point, source).as_f64()).sum()]
    }
}

/// The total distance to the sources that were found, and that to as many of the nearest.
fn nearest(point: Vec3, sources: &[Charge<f32>], found: &[Option<usize>]) -> [f64; 2] {
    let distance = |&source| f64::from(city_blocks(point, source));
    let mut all: Vec<_> = sources.iter().map(distance).collect();
    let total = found.iter().map(|index| index.map_or(f64::NAN, |index| all[index])).sum();
    [total, all.select_nth_unstable_by(found.len(), f64::total_cmp).0.iter().sum()]
}

/// Times `call` on random input in a cube. `compare` gives a figure for an output, and the right one.
fn row<T: Real, O: Element>(
    name: &str,
    device: &Device,
    [n, m]: [usize; 2],
    call: impl Fn(&Array<Vec3<T>>, &Array<Charge<T>>) -> tilefuse::Result<Array<O>>,
    compare: impl Fn(Vec3<T>, &[Charge<T>], O) -> [f64; 2],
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
    let found = call(&a, &b)?.to_vec()?;
    let error = relative_error(n, TOLERANCE, |index| {
        compare(targets[index], &sources, found[index]).map(Vec3::splat)
    })?;
    println!("{name:12} {:>16} {:>9} {error:8.1e}", format!("{n} x {m}"), duration(seconds));
    Ok(())
}
