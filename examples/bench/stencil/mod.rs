//! The table of stencil rates.
//!
//! A reference can follow only a few steps. So a short run is checked against it, and the run that
//! is timed is checked, in every cell, against one that takes a step a pass.

mod baselines;
mod check;
pub mod cpu;
mod models;

use tilefuse::__testing::{self, ScheduleOverride};
use tilefuse::Device;

pub use self::models::{Box3, GrayScott, Heat2, Heat2F64, Heat3, Heat3F64, Poisson, Wave3};
use self::models::{Heat1, Model};
use crate::Result;
use crate::measure::{duration, median_seconds};

/// The boundary on every side.
#[derive(Clone, Copy, PartialEq)]
pub enum Walls {
    /// As thick as the reach.
    Fixed,
    Periodic,
    Mirrored,
}

/// The method that takes the steps.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Steps,
    /// With a tolerance that is never met.
    Until,
    /// Of this many cells, along the diagonal.
    Record(usize),
}

/// How a model is stepped.
#[derive(Clone, Copy)]
pub struct Call<const D: usize> {
    pub shape: [usize; D],
    pub steps: usize,
    pub walls: Walls,
    pub method: Method,
    pub forced: Option<ScheduleOverride>,
}

impl<const D: usize> Call<D> {
    pub fn new(shape: [usize; D], steps: usize) -> Self {
        Self { shape, steps, walls: Walls::Fixed, method: Method::Steps, forced: None }
    }
}

/// Makes a [`Call`] with a builder, inside an implementation of [`Model`].
macro_rules! run {
    ($call:expr, $builder:expr) => {{
        use $crate::stencil::{Method, Walls};
        let Call { shape, steps, walls, method, forced } = $call;
        let mut builder = $builder.boundary(match walls {
            Walls::Fixed => Boundary::Fixed(Self::REACH),
            Walls::Periodic => Boundary::Periodic,
            Walls::Mirrored => Boundary::MirrorAtCell,
        });
        if let Some(forced) = forced {
            builder = tilefuse::__testing::with_schedule(builder, forced);
        }
        match method {
            Method::Steps => Ok(builder.steps(steps)?),
            Method::Until => match builder.until(1e-30, steps)? {
                outcome if outcome.steps == steps => Ok(()),
                outcome => Err(format!("a run ended early: {outcome:?}").into()),
            },
            Method::Record(count) => {
                let cells: Vec<_> =
                    (0..count).map(|k| shape.map(|extent| k * extent / count)).collect();
                Ok(builder.record(steps, &cells).map(drop)?)
            }
        }
    }};
}
use run;

pub struct Table<'a> {
    device: &'a Device,
    has_baselines: bool,
    has_header: bool,
}

impl<'a> Table<'a> {
    pub fn new(device: &'a Device, has_baselines: bool) -> Self {
        Self { device, has_baselines, has_header: false }
    }

    /// A row for tilefuse alone.
    pub fn alone<M: Model<D>, const D: usize>(&mut self, name: &str, call: Call<D>) -> Result<()> {
        println!("{}", self.start_row::<M, D>(name, call)?.0);
        Ok(())
    }

    /// A row with the hand-written heat kernels on the same input.
    pub fn with_baselines<M: Model<D>, const D: usize>(
        &mut self,
        name: &str,
        call: Call<D>,
    ) -> Result<()> {
        let (mut row, ours) = self.start_row::<M, D>(name, call)?;
        if self.has_baselines {
            for seconds in baselines::plain_and_tuned::<M, D>(self.device, call)? {
                row += &format!(" {:8.0} {:7.2}x", rate(call, seconds), seconds / ours);
            }
        }
        println!("{row}");
        Ok(())
    }

    /// Rows that take one step a pass, on grids of about `side` by `side` cells and `edge` cubed.
    pub fn single_steps(&mut self, side: usize, edge: usize) -> Result<()> {
        fn single<const D: usize>(shape: [usize; D]) -> Call<D> {
            Call { forced: Some(ScheduleOverride::Single), ..Call::new(shape, 12) }
        }
        let cells = side * side;
        self.alone::<Heat1, 1>("single heat1", single([cells]))?;
        self.alone::<Heat2, 2>("single heat2", single([side; 2]))?;
        self.alone::<Heat2, 2>("single heat2", single([side - 3; 2]))?;
        self.alone::<Heat2, 2>("single heat2", single([cells / 12, 3]))?;
        self.alone::<Heat2, 2>("single heat2", single([3, cells / 12]))?;
        self.alone::<Heat3, 3>("single heat3", single([edge; 3]))?;
        self.alone::<Heat3, 3>("single heat3", single([edge - 3; 3]))?;
        self.alone::<Box3, 3>("single box3", single([edge; 3]))
    }

    /// Rows that differ from the heat rows in one way each.
    pub fn cousins(&mut self, side: usize, edge: usize) -> Result<()> {
        let (plane, cube) = (Call::new([side; 2], 240), Call::new([edge; 3], 48));
        self.alone::<Heat1, 1>("heat1", Call::new([side * side], 240))?;
        self.cousins_of::<Heat2, 2>("heat2", plane)?;
        self.cousins_of::<Heat2F64, 2>("heat2-f64", plane)?;
        self.cousins_of::<Heat3, 3>("heat3", cube)?;
        self.cousins_of::<Heat3F64, 3>("heat3-f64", cube)?;
        self.cousins_of::<Box3, 3>("box3", cube)
    }

    fn cousins_of<M: Model<D>, const D: usize>(&mut self, name: &str, call: Call<D>) -> Result<()> {
        for (change, call) in [
            ("odd size", Call { shape: call.shape.map(|extent| extent - 3), ..call }),
            ("odd steps", Call { steps: call.steps - 1, ..call }),
            ("periodic", Call { walls: Walls::Periodic, ..call }),
            ("mirrored", Call { walls: Walls::Mirrored, ..call }),
            ("recorded", Call { method: Method::Record(500), ..call }),
        ] {
            self.alone::<M, D>(&format!("{name} {change}"), call)?;
        }
        Ok(())
    }

    /// Our columns, and our seconds.
    fn start_row<M: Model<D>, const D: usize>(
        &mut self,
        name: &str,
        call: Call<D>,
    ) -> Result<(String, f64)> {
        if !std::mem::replace(&mut self.has_header, true) {
            println!(
                "stencil                       size  steps      time  G cells/s    error  extra grids    plain    ratio    tuned    ratio"
            );
        }
        let (device, model) = (self.device, M::new(self.device, call.shape)?);
        let stepped = |call: Call<D>| -> Result<_> {
            let mut grid = M::grid(device, call.shape)?;
            model.step(&mut grid, call).map(|()| grid)
        };
        let short = Call { steps: M::CHECKED_STEPS, ..call };
        let error = check::error::<M, D>(&stepped(short)?, short)?;
        let mut grid = stepped(call)?;
        check::equal::<M, D>(
            &grid,
            &stepped(Call { forced: Some(ScheduleOverride::Single), ..call })?,
        )?;

        __testing::reset_peak(device);
        let inputs = __testing::statistics(device).held_bytes;
        let seconds = median_seconds(|| {
            model.step(&mut grid, call)?;
            Ok(device.synchronize()?)
        })?;
        let extra = match __testing::statistics(device).peak_bytes {
            0 => "-".to_owned(),
            peak => format!(
                "{:.2}",
                (peak - inputs) as f64 / (grid.len() * size_of::<M::Cell>()) as f64
            ),
        };
        let size = call.shape.map(|extent| extent.to_string()).join(" x ");
        let (steps, time, rate) = (call.steps, duration(seconds), rate(call, seconds));
        Ok((
            format!(
                "{name:16} {size:>17} {steps:6} {time:>9} {rate:10.1} {error:8.1e} {extra:>12}"
            ),
            seconds,
        ))
    }
}

/// In 1e9 cell updates a second.
fn rate<const D: usize>(call: Call<D>, seconds: f64) -> f64 {
    (call.shape.iter().product::<usize>() * call.steps) as f64 / seconds / 1e9
}

/// The seconds of a first call of the heat stencil, on a grid that is too large to stay on the chip.
pub fn first_call(device: &Device) -> Result<f64> {
    let call = Call::new([4096; 2], Heat2::CHECKED_STEPS);
    let mut grid = Heat2::grid(device, call.shape)?;
    device.synchronize()?;
    let clock = std::time::Instant::now();
    Heat2.step(&mut grid, call)?;
    device.synchronize()?;
    let seconds = clock.elapsed().as_secs_f64();
    check::error::<Heat2, 2>(&grid, call).map(|_| seconds)
}
