//! The same kernels across MPI ranks: a vortex sum and a heat problem, each checked against one rank.

use std::f32::consts::TAU;
use std::ops::Range;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use common::options::count;
use mpi::Threading;
use tilefuse::prelude::*;
use tilefuse::{Cluster, Result};

/// Sums the velocity that a helical vortex induces on itself, and lets a hot plate cool.
///
/// Start it as `mpirun -n 3 target/release/examples/cluster`. For the checks, every rank also solves
/// both problems whole.
#[derive(Parser)]
#[command(name = "cluster")]
struct Options {
    /// The segments of the vortex
    #[arg(long, default_value = "20000", value_parser = count::<2>)]
    segments: usize,
    /// The cells along each side of the plate
    #[arg(long, default_value = "1000", value_parser = count::<1>)]
    cells: usize,
    /// The steps of the heat problem
    #[arg(long, default_value = "240", value_parser = count::<1>)]
    steps: usize,
}

/// The Biot-Savart law for a short segment with a soft core.
#[pairwise]
fn induced((at, _): (Vec3, Vec3), (middle, along): (Vec3, Vec3), core: f32) -> Vec3 {
    let apart = at - middle;
    let square = apart.length_squared() + core * core;
    along.cross(apart) / (2.0 * TAU * square * square.sqrt())
}

#[stencil]
fn diffuse(u: Window<f32, 2>) -> f32 {
    u[[0, 0]] + 0.2 * (u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]] - 4.0 * u[[0, 0]])
}

#[elementwise]
fn misfit(found: Vec3, expected: Vec3) -> [f32; 2] {
    [found.distance(expected), expected.length()]
}

#[elementwise]
fn differs(found: f32, expected: f32) -> usize {
    usize::from(found.to_bits() != expected.to_bits())
}

/// Some `segments` of a helix of `len`.
fn helix(device: &Device, segments: Range<usize>, len: usize) -> Result<Array<(Vec3, Vec3)>> {
    device.from_fn([segments.len()], |[i]| {
        let (step, height) = (1.0 / len as f32, (segments.start + i) as f32 / len as f32);
        let (sin, cos) = (5.0 * TAU * height).sin_cos();
        (Vec3::new(cos, sin, height), Vec3::new(-5.0 * TAU * sin, 5.0 * TAU * cos, 1.0) * step)
    })
}

/// Some `rows` of a plate with hot stripes.
fn plate(device: &Device, rows: Range<usize>, cells: usize) -> Result<Array<f32>> {
    device.from_fn([rows.len(), cells], |[i, j]| ((rows.start + i + 2 * j) / 16 % 2) as f32)
}

/// Runs `work` twice, since the first call compiles, and gives the seconds of the second.
fn timed<T>(cluster: &Cluster, mut work: impl FnMut() -> Result<T>) -> Result<(T, f64)> {
    let mut run =
        || cluster.agree(work().and_then(|result| cluster.device().synchronize().map(|()| result)));
    run()?;
    let clock = Instant::now();
    Ok((run()?, clock.elapsed().as_secs_f64()))
}

/// The largest error, as a fraction of the largest velocity, and the seconds spread and alone.
fn vortex(cluster: &Cluster, len: usize) -> Result<(f32, [f64; 2])> {
    let (device, mine) = (cluster.device(), cluster.share(len));
    let own = cluster.agree(helix(device, mine.clone(), len))?;
    let (found, spread) = timed(cluster, || induced::over(&own, &own, 0.05).across(cluster).sum())?;

    let all = cluster.agree(helix(device, 0..len, len))?;
    let (expected, alone) = timed(cluster, || induced::over(&all, &all, 0.05).sum())?;
    let [error, size] = misfit::over(&found, expected.slice(mine)).across(cluster).max()?.item()?;
    Ok((error / size, [spread, alone]))
}

/// How many cells differ in any bit, and the seconds spread and alone.
fn heat(cluster: &Cluster, cells: usize, steps: usize) -> Result<(usize, [f64; 2])> {
    let (device, mine) = (cluster.device(), cluster.share(cells));
    let sides = [Boundary::Periodic, Boundary::Value(0.0)];
    let mut own = cluster.agree(plate(device, mine.clone(), cells))?;
    let ((), spread) =
        timed(cluster, || diffuse::over(&mut own).boundary(sides).across(cluster).steps(steps))?;

    let mut all = cluster.agree(plate(device, 0..cells, cells))?;
    let ((), alone) = timed(cluster, || diffuse::over(&mut all).boundary(sides).steps(steps))?;
    let wrong = differs::over(&own, all.slice((mine, ..))).across(cluster).sum()?.item()?;
    Ok((wrong, [spread, alone]))
}

/// Every rank gets the same errors and results, so only the first speaks.
fn run(options: &Options, cluster: &Cluster) -> common::Result<()> {
    let (error, vortex) = vortex(cluster, options.segments)?;
    let (wrong, heat) = heat(cluster, options.cells, options.steps)?;
    if cluster.rank() == 0 {
        println!("ranks     {}, the first on {}", cluster.size(), cluster.device().name());
        for (name, [spread, alone]) in [("vortex", vortex), ("heat", heat)] {
            println!("{name:9} {spread:.4} s across the ranks, {alone:.4} s for each to do it all");
        }
        common::check("the velocities, against one rank", error.into(), 1e-5)?;
        common::check("the cells whose bits differ from one rank's", wrong as f64, 0.0)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    let options = common::start::<Options>();
    let (universe, _) =
        mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts once");
    let outcome = Cluster::new(&universe.world())
        .map_err(Into::into)
        .and_then(|cluster| run(&options, &cluster));
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            if mpi::traits::Communicator::rank(&universe.world()) == 0 {
                eprintln!("error: {error}");
            }
            ExitCode::FAILURE
        }
    }
}
