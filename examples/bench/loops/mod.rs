//! Time loops of several calls a step, by `repeat` and by a `for` loop over the same body.

pub mod conjugate_gradients;
pub mod cpml;
pub mod elastic;
pub mod ensemble;
pub mod lattice_boltzmann;
pub mod melt;
pub mod weno;
pub mod yee;

use tilefuse::State;
use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{duration, median_seconds};

/// A source in the middle of the grid, which leaves no charge behind. It is over after 60 steps.
#[device]
fn pulse(cell: [usize; 3], shape: [usize; 3], step: usize) -> f32 {
    let phase = (step as f32 - 30.0) / 8.0;
    if cell == shape.map(|side| side / 2) { phase * (-phase * phase).exp() } else { 0.0 }
}

/// The offset of so many `cells` along an `axis`.
#[device]
fn along<const D: usize>(axis: usize, cells: isize) -> [isize; D] {
    std::array::from_fn(|k| if k == axis { cells } else { 0 })
}

/// The greatest size of some `errors`. It is NaN if any is.
fn worst(errors: impl IntoIterator<Item = f32>) -> f64 {
    errors.into_iter().map(f32::abs).max_by(f32::total_cmp).map_or(f64::NAN, f64::from)
}

struct Row<'a> {
    device: &'a Device,
    name: &'a str,
    shape: &'a [usize],
    steps: usize,
}

impl Row<'_> {
    /// Both loops go from the `start`, which is timed with them, and must leave states of the same `size`.
    /// Gives the state that `repeat` leaves.
    fn time<S: State>(
        self,
        start: impl Fn() -> tilefuse::Result<S>,
        size: impl Fn(&S) -> tilefuse::Result<f64>,
        body: impl Fn(&mut S, &Array<usize>) -> tilefuse::Result<()>,
    ) -> Result<S> {
        let Self { device, name, shape, steps } = self;
        let time = |run: &dyn Fn(&mut S) -> tilefuse::Result<()>| -> Result<(f64, S)> {
            let mut last = None;
            let seconds = median_seconds(|| {
                // The last state goes first, so that the next can take its memory.
                last = None;
                run(last.insert(start()?))?;
                Ok(device.synchronize()?)
            })?;
            Ok((seconds / steps as f64, last.ok_or("nothing was timed")?))
        };
        let (plain, expected) =
            time(&|state| (0..steps).try_for_each(|step| body(state, &device.filled([], step)?)))
                .and_then(|(seconds, state)| Ok((seconds, size(&state)?)))?;
        let (looped, state) = time(&|state| repeat(state, &body).steps(steps))?;
        let found = size(&state)?;
        // A fused sum may add its terms in another order.
        if !(found > 0.0 && (found - expected).abs() <= 1e-6 * expected) {
            return Err(format!("{name} gives {found}, but its `for` loop {expected}").into());
        }
        println!(
            "{name} {shape:?}: {} a step, or {:.3} G cells/s, and by a `for` loop {}: {:.2}x",
            duration(looped),
            shape.iter().product::<usize>() as f64 / looped / 1e9,
            duration(plain),
            plain / looped
        );
        Ok(state)
    }
}
