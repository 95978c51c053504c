//! Gravity over lists whose lengths follow Zipf's law. Reading the sources is what limits it.

use fastrand::Rng;
use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{TOLERANCE, duration, median_seconds};

#[pairwise]
fn gravity<T: Real>(point: Vec3<T>, (position, mass): (Vec3<T>, T)) -> Vec3<T> {
    let d = position - point;
    let r2 = d.length_squared() + T::of(1e-4);
    d * mass / (r2 * r2.sqrt())
}

/// A point and a mass that depend on `seed` alone, so that the host need not hold them all.
fn body(seed: usize) -> (Vec3, f32) {
    let mut random = Rng::with_seed(seed as u64);
    (Vec3::new(random.f32(), random.f32(), random.f32()), random.f32())
}

fn wide(v: Vec3) -> Vec3<f64> {
    Vec3::new(v.x.into(), v.y.into(), v.z.into())
}

/// Prints the rate of the whole call, for lists that hold 100 items on average.
pub fn run(device: &Device) -> Result<()> {
    let lists = if device.is_gpu() { 1_000_000 } else { 100_000 };
    let harmonic: f64 = (1..=lists).map(|rank| 1.0 / rank as f64).sum();
    let longest = 100.0 * lists as f64 / harmonic;
    let mut lens: Vec<_> =
        (1..=lists).map(|rank| (longest / rank as f64).round() as usize).collect();
    fastrand::shuffle(&mut lens);
    let mut offsets = vec![0];
    for (list, len) in lens.iter().enumerate() {
        offsets.push(offsets[list] + len);
    }
    let pairs = offsets[lists];
    let point = |list| body(pairs + list).0;
    let points = device.from_fn([lists], |[list]| point(list))?;
    let bodies = Ragged::from_parts(device.from_fn([pairs], |[item]| body(item))?, &offsets)?;

    let seconds = median_seconds(|| {
        gravity::over(&points, &bodies).sum()?;
        Ok(device.synchronize()?)
    })?;

    let fields = gravity::over(&points, &bodies).sum()?.to_vec()?;
    let mut error = 0.0_f64;
    for list in (0..lists).filter(|&list| list % (lists / 64) == 0 || lens[list] > pairs / 50) {
        let expected: Vec3<f64> = (offsets[list]..offsets[list + 1])
            .map(body)
            .map(|(position, mass)| gravity(wide(point(list)), (wide(position), mass.into())))
            .sum();
        match (wide(fields[list]) - expected).length() / expected.length() {
            gap if gap < TOLERANCE => error = error.max(gap),
            gap => {
                return Err(format!("list {list} is wrong: its relative error is {gap:.1e}").into());
            }
        }
    }
    let (rate, time) = (pairs as f64 / seconds / 1e9, duration(seconds));
    println!(
        "ragged: {lists} lists, {pairs} pairs, {time}, {rate:.2} G pairs/s, error {error:.1e}"
    );
    Ok(())
}
