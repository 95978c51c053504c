//! `scatter_add`: particles into a grid, and wide items by label.

use std::array::from_fn;

use cudarc::driver::{LaunchConfig, PushKernelArg};
use tilefuse::prelude::*;

use crate::Result;
use crate::baselines::Compiler;
use crate::measure::{TOLERANCE, against_plain, duration, median_seconds};

const SIDE: usize = 256;
const FEATURES: usize = 64;

#[elementwise]
fn uniform<const N: usize>([item]: [usize; 1], scale: f32) -> [f32; N] {
    let mut random = Random::new(N as u64, item as u64);
    std::array::from_fn(|_| random.uniform::<f32>() * scale)
}

#[elementwise]
fn cloud_in_cell(at: [f32; 3]) -> [([usize; 3], f32); 8] {
    std::array::from_fn(|corner| {
        let (mut cell, mut weight) = ([0; 3], 1.0);
        for axis in 0..3 {
            let (is_upper, part) = (corner >> axis & 1, at[axis].fract());
            cell[axis] = (at[axis] as usize + is_upper) % SIDE;
            weight *= if is_upper == 1 { part } else { 1.0 - part };
        }
        (cell, weight)
    })
}

#[elementwise]
fn cell_of([x, y, z]: [f32; 3]) -> u32 {
    ((x as usize * SIDE + y as usize) * SIDE + z as usize) as u32
}

/// Whether sums of terms that are not negative agree with a plain loop's in `f64`.
fn agree(found: &[f32], expected: &[f64]) -> bool {
    found
        .iter()
        .zip(expected)
        .all(|(&found, sum)| (f64::from(found) - sum).abs() <= TOLERANCE * sum)
}

pub fn deposit(device: &Device, with_baseline: bool) -> Result<()> {
    let len = if device.is_gpu() { 100_000_000 } else { 4_000_000 };
    let spread = |scale| uniform::over::<3, _>(indices([len]).on(device), scale).apply();
    let random = spread(SIDE as f32)?;
    let sorted = random.gather(&cell_of::over(&random).argsort()?).to_array()?;
    for (order, particles) in
        [("in random order", random), ("sorted by cell", sorted), ("all in 8 cells", spread(1.0)?)]
    {
        let host = particles.to_vec()?;
        let call = || {
            let mut grid = device.filled([SIDE; 3], 0.0)?;
            cloud_in_cell::over(&particles).scatter_add(&mut grid).map(|()| grid)
        };
        let plain = || {
            let mut grid = vec![0.0; SIDE.pow(3)];
            for &at in &host {
                for ([i, j, k], weight) in cloud_in_cell(at) {
                    grid[(i * SIDE + j) * SIDE + k] += f64::from(weight);
                }
            }
            grid
        };
        let name = format!("deposit: {len} {order}");
        let ours = against_plain((device, &name), call, plain, |found, expected| {
            Ok(agree(&found.to_vec()?, &expected))
        })?;
        if with_baseline && device.is_gpu() {
            let atomics = by_atomics(device, &particles)?;
            println!("    float atomics take {}: {:.2}x", duration(atomics), atomics / ours);
        }
    }
    Ok(())
}

/// The seconds of `deposit.cu`, with the clearing of its grid.
fn by_atomics(device: &Device, particles: &Array<[f32; 3]>) -> Result<f64> {
    let compiler = Compiler::new(device)?;
    let instance =
        format!("deposit<{SIDE}>(const float*, const float*, const float*, float*, int)");
    let (_module, kernel) = compiler.instantiate(include_str!("deposit.cu"), &instance)?;
    let (stream, columns, len) =
        (compiler.context.default_stream(), particles.cuda_addresses()?, particles.len() as u32);
    let mut grid = stream.alloc_zeros::<f32>(SIDE.pow(3))?;
    median_seconds(|| {
        stream.memset_zeros(&mut grid)?;
        let mut call = stream.launch_builder(&kernel);
        call.arg(&columns[0]).arg(&columns[1]).arg(&columns[2]).arg(&grid).arg(&len);
        // SAFETY: these are its parameters, and every position lies in the grid.
        unsafe { call.launch(LaunchConfig::for_num_elems(len)) }?;
        Ok(stream.synchronize()?)
    })
}

pub fn centroids(device: &Device) -> Result<()> {
    let len = 500_000;
    let points = uniform::over::<FEATURES, _>(indices([len]).on(device), 1.0).apply()?;
    let host = points.to_vec()?;
    for count in [1000, 3, 100_003] {
        let labels: Vec<_> = (0..len).map(|_| fastrand::usize(..count)).collect();
        let own = device.upload(&labels)?;
        let call = || {
            let mut sums = device.filled([count], [0.0; FEATURES])?;
            zip((&own, &points)).scatter_add(&mut sums).map(|()| sums)
        };
        let plain = || {
            let mut sums = vec![[0.0; FEATURES]; count];
            for (&label, point) in labels.iter().zip(&host) {
                sums[label] = from_fn(|k| sums[label][k] + f64::from(point[k]));
            }
            sums
        };
        let name = format!("centroids: {len} x {FEATURES} by {count} labels");
        against_plain((device, &name), call, plain, |found, expected| {
            Ok(agree(found.to_vec()?.as_flattened(), expected.as_flattened()))
        })?;
    }
    Ok(())
}
