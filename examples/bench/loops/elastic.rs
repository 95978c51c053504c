//! Elastic waves on a staggered grid at fourth order in space: one stencil for the velocity, and one for the stress.
//!
//! A component of the velocity lies half a cell along its own axis from the normal stresses, and a shear
//! stress half a cell along both of its own.

use std::f32::consts::TAU;

use common::check;
use tilefuse::prelude::*;

use super::{Row, along, pulse, worst};
use crate::Result;

/// The inverse of the density, and each of Lame's parameters, times the time of a step.
const BUOYANCY: f32 = 0.4;
const MODULUS: f32 = 0.4 / 3.0;

/// Those of the nearer two cells and of the further two in a derivative.
const WEIGHTS: [f32; 2] = [9.0 / 8.0, -1.0 / 24.0];

#[derive(Clone, Copy, Element)]
struct Stress {
    normal: Vec3,
    /// Each component is that between the other two axes.
    shear: Vec3,
}

/// The derivative along an `axis`, half a cell before the cell that is so far `ahead`.
#[device]
fn slope(axis: usize, ahead: isize, value_at: impl Fn([isize; 3]) -> f32) -> f32 {
    let at = |cells: isize| value_at(along(axis, ahead + cells));
    WEIGHTS[0] * (at(0) - at(-1)) + WEIGHTS[1] * (at(1) - at(-2))
}

#[stencil]
fn accelerated(velocity: Vec3, stress: Window<Stress, 3>, buoyancy: f32) -> Vec3 {
    let force = [0, 1, 2].map(|axis: usize| {
        let (p, q) = ((axis + 1) % 3, (axis + 2) % 3);
        slope(axis, 1, |at| stress[at].normal[axis])
            + slope(p, 0, |at| stress[at].shear[q])
            + slope(q, 0, |at| stress[at].shear[p])
    });
    velocity + Vec3::from_array(force) * buoyancy
}

#[stencil]
fn strained(
    stress: Stress,
    velocity: Window<Vec3, 3>,
    (lambda, mu): (f32, f32),
    step: usize,
) -> Stress {
    let stretch =
        Vec3::from_array([0, 1, 2].map(|axis: usize| slope(axis, 0, |at| velocity[at][axis])));
    let shear = [0, 1, 2].map(|axis: usize| {
        let (p, q) = ((axis + 1) % 3, (axis + 2) % 3);
        slope(p, 1, |at| velocity[at][q]) + slope(q, 1, |at| velocity[at][p])
    });
    let swell = lambda * stretch.element_sum() + pulse(velocity.cell(), velocity.shape(), step);
    Stress {
        normal: stress.normal + stretch * (2.0 * mu) + Vec3::splat(swell),
        shear: stress.shear + Vec3::from_array(shear) * mu,
    }
}

type Fields = (Array<Vec3>, Array<Stress>);

struct Rock {
    buoyancy: Array<f32>,
    moduli: Array<(f32, f32)>,
}

impl Rock {
    fn new(device: &Device, side: usize) -> tilefuse::Result<Self> {
        let moduli = device.filled([side; 3], (MODULUS, MODULUS))?;
        Ok(Self { buoyancy: device.filled([side; 3], BUOYANCY)?, moduli })
    }

    fn step(&self, (velocity, stress): &mut Fields, step: &Array<usize>) -> tilefuse::Result<()> {
        accelerated::over(&mut *velocity, &*stress, &self.buoyancy)
            .boundary(Boundary::Periodic)
            .steps(1)?;
        strained::over(stress, &*velocity, &self.moduli, step).boundary(Boundary::Periodic).steps(1)
    }
}

fn unstressed(velocity: Array<Vec3>) -> tilefuse::Result<Fields> {
    let none = Stress { normal: Vec3::ZERO, shear: Vec3::ZERO };
    let stress = velocity.device().filled(velocity.shape(), none)?;
    Ok((velocity, stress))
}

/// The error in a pressure wave and a shear wave that stand along the diagonal, against the scheme's own dispersion.
fn standing_waves(device: &Device) -> tilefuse::Result<f64> {
    const SIDE: usize = 16;
    const STEPS: usize = 40;
    let number = TAU / SIDE as f32;
    let waves = |pressure: f32, shear: f32| {
        let amplitude = Vec3::splat(pressure) + Vec3::new(shear, 2.0 * shear, -3.0 * shear);
        device
            .from_fn([SIDE; 3], |[i, j, k]| amplitude * (number * ((i + j + k) as f32 + 0.5)).sin())
    };
    let swing = |modulus: f32| {
        let sine = WEIGHTS[0] * (0.5 * number).sin() + WEIGHTS[1] * (1.5 * number).sin();
        let half_turn = (sine * (3.0 * BUOYANCY * modulus).sqrt()).asin();
        ((2 * STEPS - 1) as f32 * half_turn).cos() / half_turn.cos()
    };
    let (rock, mut fields) = (Rock::new(device, SIDE)?, unstressed(waves(1.0, 1.0)?)?);
    // It starts long after the pulse.
    repeat(&mut fields, |fields, step| rock.step(fields, step)).starting_at(1000).steps(STEPS)?;
    let misses = (&fields.0 - &waves(swing(3.0 * MODULUS), swing(MODULUS))?).to_vec()?;
    Ok(worst(misses.iter().map(|miss| miss.length())))
}

pub fn run(device: &Device) -> Result<()> {
    let side = if device.is_gpu() { 384 } else { 64 };
    let rock = Rock::new(device, side)?;
    let start = || unstressed(device.filled([side; 3], Vec3::ZERO)?);
    let size = |(v, _): &Fields| Ok((v * v).sum()?.item()?.element_sum().into());
    let row = Row { device, name: "elastic", shape: &[side; 3], steps: 100 };
    row.time(start, size, |fields, step| rock.step(fields, step))?;
    check("two standing waves", standing_waves(device)?, 1e-4)
}
