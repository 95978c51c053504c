//! Random input, timing, and the check against a reference.

use std::hint::black_box;
use std::time::{Duration, Instant};

use fastrand::Rng;
use tilefuse::{Device, Vec3};

use crate::Result;
use crate::laws::Law;

/// A result of ours that is further than this from the reference fails the run.
pub const TOLERANCE: f64 = 1e-4;

/// The input of one workload, on the host.
pub struct Problem<L: Law> {
    pub targets: Vec<L::Target>,
    pub sources: Vec<L::Source>,
}

impl<L: Law> Problem<L> {
    /// Fresh random input.
    pub fn new(targets: usize, sources: usize) -> Self {
        let mut random = Rng::new();
        Self {
            targets: (0..targets).map(|_| L::target(&mut random)).collect(),
            sources: (0..sources).map(|_| L::source(&mut random)).collect(),
        }
    }

    pub fn pairs(&self) -> f64 {
        self.targets.len() as f64 * self.sources.len() as f64
    }

    /// The relative L2 error of sampled outputs, which must be under `tolerance`.
    pub fn error(&self, tolerance: f64, output: impl Fn(usize) -> Vec3<f64>) -> Result<f64> {
        relative_error(self.targets.len(), tolerance, |index| {
            [
                output(index),
                self.sources.iter().map(|&source| L::reference(self.targets[index], source)).sum(),
            ]
        })
    }
}

/// The outputs that are checked, evenly spread from the first of `len` to the last.
pub fn sample(len: usize) -> impl Iterator<Item = usize> {
    const COUNT: usize = 64;
    (0..COUNT).map(move |k| k * (len - 1) / (COUNT - 1))
}

/// The relative L2 error of a sample of `len` outputs, which must be under `tolerance`. `compare`
/// gives what was found at an index, and what was expected.
pub fn relative_error(
    len: usize,
    tolerance: f64,
    compare: impl Fn(usize) -> [Vec3<f64>; 2],
) -> Result<f64> {
    let (mut gap, mut size) = (0.0, 0.0);
    for [found, expected] in sample(len).map(compare) {
        gap += (found - expected).length_squared();
        size += expected.length_squared();
    }
    match (gap / size).sqrt() {
        error if error < tolerance => Ok(error),
        error => Err(format!("a result is wrong: its relative error is {error:.1e}").into()),
    }
}

/// The median seconds of `work`, after a warm-up: at least three runs, and more while they are quick.
pub fn median_seconds(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    work()?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed() < Duration::from_millis(400) {
        let clock = Instant::now();
        work()?;
        times.push(clock.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64())
}

/// Times `call` and the wait for it, and on the CPU the `plain` loop that it replaces. `agree` checks the one's
/// result against the other's.
pub fn against_plain<T, P>(
    (device, name): (&Device, &str),
    mut call: impl FnMut() -> tilefuse::Result<T>,
    mut plain: impl FnMut() -> P,
    agree: impl FnOnce(T, P) -> tilefuse::Result<bool>,
) -> Result<f64> {
    if !agree(call()?, plain())? {
        return Err(format!("the result of {name} is wrong").into());
    }
    let seconds = median_seconds(|| Ok(call().and_then(|_| device.synchronize())?))?;
    print!("{name:44} {:>9}", duration(seconds));
    if !device.is_gpu() {
        let plain = median_seconds(|| {
            black_box(plain());
            Ok(())
        })?;
        print!(", and a plain loop {:>9}: {:.2}x", duration(plain), plain / seconds);
    }
    println!();
    Ok(seconds)
}

/// A time in the unit that suits it.
pub fn duration(seconds: f64) -> String {
    format!("{:.1?}", Duration::from_secs_f64(seconds))
}
