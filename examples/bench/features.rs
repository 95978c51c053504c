//! Wide items: the nearest source in many dimensions.

use fastrand::Rng;
use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{TOLERANCE, duration, median_seconds, relative_error};

#[pairwise]
fn squared_gap<const N: usize>(a: [f32; N], b: [f32; N]) -> f32 {
    a.iter().zip(&b).map(|(a, b)| (a - b) * (a - b)).sum()
}

#[pairwise]
fn squared_gap_of_rows(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

pub fn run(device: &Device) -> Result<()> {
    row::<64>(device, false)
}

/// The same work at other widths, and with a width that is known only at run time.
pub fn run_widths(device: &Device) -> Result<()> {
    row::<16>(device, false)?;
    row::<100>(device, false)?;
    row::<1024>(device, false)?;
    row::<16>(device, true)?;
    row::<100>(device, true)?;
    row::<1024>(device, true)
}

fn row<const N: usize>(device: &Device, as_rows: bool) -> Result<()> {
    let side = (if device.is_gpu() { 1 << 16 } else { 1 << 11 }) / (N / 256).max(1);
    let mut random = Rng::new();
    let [targets, sources] =
        [(); 2].map(|()| (0..side).map(|_| [(); N].map(|()| random.f32())).collect::<Vec<_>>());
    let items = [device.upload(&targets)?, device.upload(&sources)?];
    let [a, b] =
        [&targets, &sources].map(|items| device.upload(items.as_flattened())?.reshape([side, N]));
    let (a, b) = (a?, b?);
    let call = || match as_rows {
        true => squared_gap_of_rows::over(a.rows(), b.rows()).argmin(),
        false => squared_gap::over(&items[0], &items[1]).argmin(),
    };
    let seconds = median_seconds(|| Ok(call().and_then(|_| device.synchronize())?))?;
    let nearest = call()?.to_vec()?;
    let error = relative_error(side, TOLERANCE, |index| {
        let gap = |source: &[f32; N]| {
            targets[index]
                .iter()
                .zip(source)
                .map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2))
                .sum()
        };
        let least = sources.iter().map(gap).fold(f64::INFINITY, f64::min);
        [nearest[index].map_or(f64::NAN, |found| gap(&sources[found])), least].map(|x| Vec3::X * x)
    })?;
    let (name, rate) = (
        format!("{} {N}", if as_rows { "rows" } else { "features" }),
        (side * side) as f64 / seconds / 1e9,
    );
    println!(
        "{name:13} {:>15} {:>9} {rate:10.1} {error:8.1e}",
        format!("{side} x {side}"),
        duration(seconds)
    );
    Ok(())
}
