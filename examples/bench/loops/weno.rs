//! Euler's equations in Sod's shock tube: WENO5 with Rusanov's flux, and three Runge-Kutta stages in a
//! step whose length follows the fastest wave.

use common::check;
use tilefuse::prelude::*;

use super::{Row, along, worst};
use crate::Result;

const GAMMA: f32 = 1.4;
const COURANT: f32 = 0.4;

/// The time at which the steps shrink to nothing, and some places with their exact densities then.
const END: f32 = 0.2;
const DENSITIES: [(f32, f32); 4] = [(0.1, 1.0), (0.6, 0.426_32), (0.78, 0.265_57), (0.95, 0.125)];

/// The density, the momentum along each axis, and the energy.
type Gas = Vec4;

#[device]
fn pressure(gas: Gas) -> f32 {
    (GAMMA - 1.0) * (gas.w - 0.5 * (gas.y * gas.y + gas.z * gas.z) / gas.x)
}

#[elementwise]
fn wave_speed(gas: Gas) -> f32 {
    gas.y.abs().max(gas.z.abs()) / gas.x + (GAMMA * pressure(gas) / gas.x).sqrt()
}

#[device]
fn flux(gas: Gas, axis: usize) -> Gas {
    let speed = gas[1 + axis] / gas.x;
    let mut flux = gas * speed;
    flux[1 + axis] += pressure(gas);
    flux.w += pressure(gas) * speed;
    flux
}

/// The value at the face between the third and the fourth of five cells, with Jiang and Shu's weights.
#[device]
fn reconstructed([a, b, c, d, e]: [Gas; 5]) -> Gas {
    let weight = |ideal: f32, bend: Gas, slope: Gas| {
        let roughness = bend * bend * (13.0 / 12.0) + slope * slope * 0.25 + Vec4::splat(1e-6);
        Vec4::splat(ideal) / (roughness * roughness)
    };
    let behind = weight(0.1, a - b * 2.0 + c, a - b * 4.0 + c * 3.0);
    let middle = weight(0.6, b - c * 2.0 + d, b - d);
    let ahead = weight(0.3, c - d * 2.0 + e, c * 3.0 - d * 4.0 + e);
    let sum = behind * (a * 2.0 - b * 7.0 + c * 11.0)
        + middle * (c * 5.0 + d * 2.0 - b)
        + ahead * (c * 2.0 + d * 5.0 - e);
    sum / ((behind + middle + ahead) * 6.0)
}

/// Those through the high face along each axis.
#[stencil]
fn fluxes(gas: Window<Gas, 2>) -> [Gas; 2] {
    [0, 1].map(|axis: usize| {
        let left = reconstructed([-2, -1, 0, 1, 2].map(|cells: isize| gas[along(axis, cells)]));
        let right = reconstructed([3, 2, 1, 0, -1].map(|cells: isize| gas[along(axis, cells)]));
        let fastest = wave_speed(left).max(wave_speed(right));
        (flux(left, axis) + flux(right, axis) - (right - left) * fastest) * 0.5
    })
}

#[derive(Clone, Copy, Element)]
struct Clock {
    time: f32,
    dt: f32,
}

#[elementwise]
fn ticked(clock: Clock, fastest: f32, dx: f32) -> Clock {
    let dt = (COURANT * dx / fastest).min(END - clock.time);
    Clock { time: clock.time + dt, dt }
}

/// An Euler step, mixed with the share `keep` of the gas at the `start` of the whole step.
#[stencil]
fn staged(
    gas: Gas,
    faces: Window<[Gas; 2], 2>,
    start: Gas,
    keep: f32,
    clock: Clock,
    dx: f32,
) -> Gas {
    let outflow = faces[[0, 0]][0] - faces[[-1, 0]][0] + faces[[0, 0]][1] - faces[[0, -1]][1];
    start * keep + (gas - outflow * (clock.dt / dx)) * (1.0 - keep)
}

pub fn run(device: &Device) -> Result<()> {
    const LENGTH: usize = 128;
    let (shape, dx) = ([LENGTH, if device.is_gpu() { 128 } else { 16 }], 1.0 / LENGTH as f32);
    let tube = device.from_fn(shape, |[i, _]| {
        let (density, pressure) = if i < LENGTH / 2 { (1.0, 1.0) } else { (0.125, 0.1) };
        Vec4::new(density, 0.0, 0.0, pressure / (GAMMA - 1.0))
    })?;
    let start = || Ok((tube.try_clone()?, device.filled([], Clock { time: 0.0, dt: 0.0 })?));
    let size = |(gas, _): &(Array<Gas>, _)| Ok((gas * gas).sum()?.item()?.element_sum().into());
    let row = Row { device, name: "weno-small", shape: &shape, steps: 150 };
    let (gas, _) = row.time(start, size, |(gas, clock), _| {
        ticked::over(&mut *clock, &wave_speed::over(&*gas).max()?, dx).update()?;
        let stage = |from: &Array<Gas>, keep: f32| {
            let faces =
                fluxes::over(from).boundary([Boundary::Clamp, Boundary::Periodic]).apply()?;
            staged::over(from, &faces, &*gas, keep, &*clock, dx)
                .boundary([Boundary::Clamp, Boundary::Periodic])
                .apply()
        };
        *gas = stage(&stage(&stage(gas, 0.0)?, 0.75)?, 1.0 / 3.0)?;
        Ok(())
    })?;
    let line = gas.slice((.., ..1)).to_vec()?;
    let misses = DENSITIES.map(|(place, exact)| line[(place / dx) as usize].x / exact - 1.0);
    check("the densities in the shock tube", worst(misses), 1e-2)
}
