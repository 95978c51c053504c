//! The table of pairwise rates.

use tilefuse::{__testing, Device};

use crate::laws::{HandWritten, Law};
use crate::measure::{Problem, TOLERANCE, duration, median_seconds};
use crate::{Result, baselines};

pub struct Table<'a> {
    device: &'a Device,
    has_header: bool,
}

impl<'a> Table<'a> {
    pub fn new(device: &'a Device) -> Self {
        Self { device, has_header: false }
    }

    /// A row for tilefuse alone.
    pub fn alone<L: Law>(&mut self, name: &str, targets: usize, sources: usize) -> Result<()> {
        println!("{}", self.start_row(name, &Problem::<L>::new(targets, sources))?.0);
        Ok(())
    }

    /// A row with the hand-written kernels on the same input, if the device is a GPU.
    pub fn with_baselines<L: HandWritten>(&mut self, name: &str, side: usize) -> Result<()> {
        let problem = Problem::<L>::new(side, side);
        let (mut row, ours) = self.start_row(name, &problem)?;
        if self.device.is_gpu() {
            for seconds in baselines::plain_and_tuned(self.device, &problem)? {
                row += &format!(" {:8.0} {:7.2}x", problem.pairs() / seconds / 1e9, seconds / ours);
            }
        }
        println!("{row}");
        Ok(())
    }

    /// Our columns, and our seconds.
    fn start_row<L: Law>(&mut self, name: &str, problem: &Problem<L>) -> Result<(String, f64)> {
        if !std::mem::replace(&mut self.has_header, true) {
            println!(
                "workload                 size      time  G pairs/s    error  scratch MiB    plain    ratio    tuned    ratio"
            );
        }
        let device = self.device;
        let (targets, sources) =
            (device.upload(&problem.targets)?, device.upload(&problem.sources)?);
        __testing::reset_peak(device);
        let inputs = __testing::statistics(device).held_bytes;
        let seconds = median_seconds(|| {
            L::sum(&targets, &sources)?;
            Ok(device.synchronize()?)
        })?;
        let output = L::sum(&targets, &sources)?.to_vec()?;
        let error = problem.error(TOLERANCE, |index| L::widen(output[index]))?;
        let peak = __testing::statistics(device).peak_bytes;
        let scratch = match peak.checked_sub(inputs + size_of_val(&output[..])) {
            Some(bytes) => format!("{:.1}", bytes as f64 / f64::from(1 << 20)),
            None => "-".to_owned(),
        };
        let (size, rate) =
            (format!("{} x {}", targets.len(), sources.len()), problem.pairs() / seconds / 1e9);
        Ok((
            format!(
                "{name:12} {size:>16} {:>9} {rate:10.1} {error:8.1e} {scratch:>12}",
                duration(seconds)
            ),
            seconds,
        ))
    }
}
