//! The six-deep loop: a volume summed at each point of a grid.

use cudarc::driver::{LaunchConfig, PushKernelArg};
use fastrand::Rng;
use tilefuse::prelude::*;

use crate::Result;
use crate::baselines::Compiler;
use crate::measure::{TOLERANCE, duration, median_seconds, relative_error};

/// The side of the volume for the hand-written kernels, which cannot be cut into short launches.
const BASELINE_SIDE: usize = 40;

#[pairwise]
fn smear((x, y, z): (f32, f32, f32), ([a, b, c], weight): ([usize; 3], f32)) -> f32 {
    let d = Vec3::new(x - a as f32, y - b as f32, z - c as f32);
    weight / (1.0 + d.length_squared()).sqrt()
}

/// The points along each axis of the grid, and the weights of a cube of this side.
struct Problem {
    axis: Vec<f32>,
    side: usize,
    weights: Vec<f32>,
}

impl Problem {
    fn new(points: usize, side: usize) -> Self {
        let mut random = Rng::new();
        let axis = (0..points).map(|_| random.f32() * side as f32).collect();
        Self { axis, side, weights: (0..side.pow(3)).map(|_| random.f32()).collect() }
    }

    fn rate(&self, seconds: f64) -> f64 {
        ((self.axis.len() * self.side) as f64).powi(3) / seconds / 1e9
    }

    fn error(&self, tolerance: f64, field: &[f32]) -> Result<f64> {
        let cell =
            |index: usize, side: usize| [index / side / side, index / side % side, index % side];
        relative_error(field.len(), tolerance, |index| {
            let point = Vec3::from(cell(index, self.axis.len()).map(|i| f64::from(self.axis[i])));
            let term = |(j, &weight): (usize, &f32)| {
                let d = point - Vec3::from(cell(j, self.side).map(|a| a as f64));
                f64::from(weight) / (1.0 + d.length_squared()).sqrt()
            };
            [f64::from(field[index]), self.weights.iter().enumerate().map(term).sum()]
                .map(|x| Vec3::X * x)
        })
    }
}

pub fn run(device: &Device) -> Result<()> {
    let is_gpu = device.is_gpu();
    let (points, side) = if is_gpu { (250, 100) } else { (30, 20) };
    let problem = Problem::new(points, side);
    let axis = device.upload(&problem.axis)?;
    let volume = device.upload(&problem.weights)?.reshape([side; 3])?;
    let mut field = device.filled([], 0.0)?;
    let seconds = median_seconds(|| {
        field = smear::over(product((&axis, &axis, &axis)), volume.indexed()).sum()?;
        Ok(device.synchronize()?)
    })?;
    let (rate, error) = (problem.rate(seconds), problem.error(TOLERANCE, &field.to_vec()?)?);
    print!(
        "volume       {:>16} {:>9} {rate:10.1} {error:8.1e} {:12}",
        format!("{points}^3 x {side}^3"),
        duration(seconds),
        ""
    );
    if is_gpu {
        for baseline in baselines(device, &Problem::new(points, BASELINE_SIDE))? {
            print!(" {baseline:8.0} {:7.2}x", rate / baseline);
        }
    }
    println!();
    Ok(())
}

/// The rates of the plain and the tuned kernel.
fn baselines(device: &Device, problem: &Problem) -> Result<[f64; 2]> {
    const HELD: u32 = 10;
    let compiler = Compiler::new(device)?;
    let instance = format!("volume_tuned<{HELD}>(const float*, const float*, float*, int, int)");
    let [tuned, plain] = compiler.load(&instance, "volume_plain")?;
    let stream = compiler.context.default_stream();
    let (axis, weights) = (stream.clone_htod(&problem.axis)?, stream.clone_htod(&problem.weights)?);
    let (n, m) = (problem.axis.len() as u32, problem.side as u32);
    let rate = |kernel, grid_dim, block_dim, shared_mem_bytes| -> Result<f64> {
        let out = stream.alloc_zeros::<f32>(n.pow(3) as usize)?;
        let seconds = median_seconds(|| {
            let mut call = stream.launch_builder(kernel);
            call.arg(&axis).arg(&weights).arg(&out).arg(&n).arg(&m);
            // SAFETY: these are the parameters of both kernels, with the sizes that `n` and `m` say.
            unsafe { call.launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes }) }?;
            Ok(stream.synchronize()?)
        })?;
        problem.error(crate::baselines::TOLERANCE, &stream.clone_dtoh(&out)?)?;
        Ok(problem.rate(seconds))
    };
    let cubes = n.div_ceil(8);
    Ok([
        rate(&plain, (cubes, cubes, cubes), (8, 8, 8), 0)?,
        rate(&tuned, ((n * n).div_ceil(256), n.div_ceil(HELD), 1), (256, 1, 1), 4 * m * m)?,
    ])
}
