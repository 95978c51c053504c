//! Many small heat problems in one batch, each with its own rate.

use std::f32::consts::TAU;

use common::check;
use tilefuse::prelude::*;

use super::{Row, worst};
use crate::Result;

const SIDE: usize = 64;

/// Those of the ripple that every grid starts with, along each axis.
const WAVE_NUMBERS: [f32; 2] = [TAU / SIDE as f32, 2.0 * TAU / SIDE as f32];

#[stencil]
fn heat(u: Window<f32, 2>, rate: f32) -> f32 {
    u[[0, 0]] + rate * (u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]] - 4.0 * u[[0, 0]])
}

pub fn run(device: &Device) -> Result<()> {
    let (grids, steps) = if device.is_gpu() { (1000, 480) } else { (200, 24) };
    let (shape, rate) = ([grids, SIDE, SIDE], |grid: usize| 0.2 * grid as f32 / grids as f32);
    let rates = device.from_fn([grids, 1, 1], |[grid, _, _]| rate(grid))?;
    let ripples = device.from_fn(shape, |[_, i, j]| {
        (WAVE_NUMBERS[0] * i as f32).cos() * (WAVE_NUMBERS[1] * j as f32).cos()
    })?;
    let size = |u: &Array<f32>| (u * u).sum()?.item().map(f64::from);
    let row = Row { device, name: "ensemble", shape: &shape, steps };
    let found = row.time(
        || ripples.try_clone(),
        size,
        |u, _| {
            heat::over(u, rates.broadcast(shape)).batched().boundary(Boundary::Periodic).steps(1)
        },
    )?;

    // A ripple keeps its shape, and loses the same share in each step.
    let curvature: f32 = WAVE_NUMBERS.iter().map(|number| 4.0 * (0.5 * number).sin().powi(2)).sum();
    let decays = device.from_fn([grids, 1, 1], |[grid, _, _]| {
        (steps as f32 * (-rate(grid) * curvature).ln_1p()).exp()
    })?;
    let misses = (&found - &ripples * decays.broadcast(shape)).to_vec()?;
    check("each ripple's decay", worst(misses), 1e-4)
}
