//! Runs the hand-written midpoint sums of `baselines.cu` on the same waves.

use cudarc::driver::{LaunchConfig, PushKernelArg};
use tilefuse::{__testing, Device, Real};

use super::compare;
use super::models::{Batch, Wave, moment_integral};
use crate::Result;
use crate::baselines::Compiler;
use crate::measure::median_seconds;

/// Looser than ours, since the plain kernel keeps one running sum.
const ALLOWED: f64 = 1e-4;

/// The seconds of a thread for each integral, and of a block for each. Each is checked too.
pub fn plain_and_tuned<T: Real>(device: &Device, batch: Batch, points: usize) -> Result<[f64; 2]> {
    let compiler = Compiler::new(device)?;
    let stream = compiler.context.default_stream();
    let scalar = if size_of::<T>() == 4 { "float" } else { "double" };
    let waves = (0..batch.len).map(|index| batch.wave::<T>(index));
    let waves = device.upload(&waves.flat_map(|Wave { a, b, c }| [a, b, c]).collect::<Vec<_>>())?;
    let (sets, points) = (batch.len as u32, points as u32);

    let time = |name: &str, blocks: u32, threads: u32| -> Result<f64> {
        let instance = format!("{name}<{scalar}>(const {scalar}*, {scalar}*, int, int)");
        let (_, kernel) = compiler.instantiate(include_str!("baselines.cu"), &instance)?;
        let sums = device.filled([batch.len], T::NAN)?;
        device.synchronize()?;
        let address = |array| __testing::device_columns(array).ok_or("the baselines need a GPU");
        let (from, to) = (address(&waves)?.0, address(&sums)?.0);
        let launch = LaunchConfig {
            grid_dim: (blocks, 1, 1),
            block_dim: (threads, 1, 1),
            shared_mem_bytes: 0,
        };
        let seconds = median_seconds(|| {
            let mut arguments = stream.launch_builder(&kernel);
            arguments.arg(&from).arg(&to).arg(&sets).arg(&points);
            // SAFETY: these are its parameters, with three numbers and one sum for each set.
            unsafe { arguments.launch(launch) }?;
            Ok(stream.synchronize()?)
        })?;
        let values = sums.to_vec()?.into_iter().map(T::as_f64).enumerate();
        compare(values, |index| moment_integral(batch.wave::<T>(index)), [0.0, ALLOWED])?;
        Ok(seconds)
    };
    Ok([time("thread_each", sets.div_ceil(256), 256)?, time("block_each", sets, 256)?])
}
