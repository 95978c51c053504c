//! Yee's scheme with absorbing layers (CPML), as two stencils.

use common::check;
use tilefuse::prelude::*;

use super::{Row, along, pulse};
use crate::Result;

const DT: f32 = 0.5;

/// The cells of a layer.
const LAYER: f32 = 8.0;

/// `E` or `H`, and for each axis what the layers remember of its two derivatives along that.
#[derive(Clone, Copy, Element)]
struct Field {
    value: Vec3,
    memory: [Vec2; 3],
}

const DARK: Field = Field { value: Vec3::ZERO, memory: [Vec2::ZERO; 3] };

/// The share of the memory that a step keeps, and the share of a derivative that it adds.
type Grade = (f32, f32);

/// `own + rate * curl(other)`, by differences towards this `side`. `grades` has an item for each place along an axis.
#[device]
fn advanced(
    own: Field,
    other: &Window<Field, 3>,
    side: isize,
    rate: f32,
    grades: &[Grade],
) -> Field {
    let mut next = own;
    for axis in 0..3 {
        let slope = (other[along(axis, side)].value - other[[0; 3]].value) * side as f32;
        let (p, q, (keep, gain)) = ((axis + 1) % 3, (axis + 2) % 3, grades[other.cell()[axis]]);
        let slopes = Vec2::new(slope[p], slope[q]);
        let mut stretched = slopes * rate;
        if gain != 0.0 {
            next.memory[axis] = own.memory[axis] * keep + slopes * gain;
            stretched += next.memory[axis] * rate;
        }
        next.value[q] += stretched.x;
        next.value[p] -= stretched.y;
    }
    next
}

#[stencil]
fn magnetic(h: Field, e: Window<Field, 3>, grades: &[Grade]) -> Field {
    advanced(h, &e, 1, -DT, grades)
}

#[stencil]
fn electric(
    e: Field,
    h: Window<Field, 3>,
    inverse_permittivity: f32,
    grades: &[Grade],
    step: usize,
) -> Field {
    let mut next = advanced(e, &h, -1, DT * inverse_permittivity, grades);
    next.value.z += pulse(h.cell(), h.shape(), step);
    next
}

#[elementwise]
fn square(field: Field) -> f64 {
    f64::from(field.value.length_squared())
}

type Fields = (Array<Field>, Array<Field>);

struct Cube {
    medium: Array<f32>,
    at_corners: Array<Grade>,
    between: Array<Grade>,
}

impl Cube {
    /// The conductivity rises with the cube of the depth into a layer, to `strongest`.
    fn new(device: &Device, side: usize, strongest: f32) -> tilefuse::Result<Self> {
        const FREQUENCY_SHIFT: f32 = 0.02;
        let grade = |place: f32| {
            let depth = (LAYER - place).max(place - ((side - 1) as f32 - LAYER)).max(0.0);
            let conductivity = strongest * (depth / LAYER).powi(3);
            let keep = (-(conductivity + FREQUENCY_SHIFT) * DT).exp();
            (keep, (keep - 1.0) * conductivity / (conductivity + FREQUENCY_SHIFT))
        };
        Ok(Self {
            medium: device.filled([side; 3], 1.0)?,
            at_corners: device.from_fn([side], |[k]| grade(k as f32))?,
            between: device.from_fn([side], |[k]| grade(k as f32 + 0.5))?,
        })
    }

    fn start(&self) -> tilefuse::Result<Fields> {
        let dark = || self.medium.device().filled(self.medium.shape(), DARK);
        Ok((dark()?, dark()?))
    }

    fn step(&self, (e, h): &mut Fields, step: &Array<usize>) -> tilefuse::Result<()> {
        magnetic::over(&mut *h, &*e, &self.between).boundary(Boundary::Value(DARK)).steps(1)?;
        electric::over(e, &*h, &self.medium, &self.at_corners, step)
            .boundary(Boundary::Value(DARK))
            .steps(1)
    }
}

fn energy((e, h): &Fields) -> tilefuse::Result<f64> {
    Ok(square::over(e).sum()?.item()? + square::over(h).sum()?.item()?)
}

pub fn run(device: &Device) -> Result<()> {
    const CONDUCTIVITY: f32 = 3.2;
    let side = if device.is_gpu() { 384 } else { 64 };
    let cube = Cube::new(device, side, CONDUCTIVITY)?;
    let row = Row { device, name: "yee-cpml", shape: &[side; 3], steps: 100 };
    row.time(|| cube.start(), energy, |fields, step| cube.step(fields, step))?;

    // The pulse has not reached those layers, so a small cube shows that they absorb.
    let left = |conductivity| {
        let cube = Cube::new(device, 32, conductivity)?;
        let mut fields = cube.start()?;
        repeat(&mut fields, |fields, step| cube.step(fields, step)).steps(200)?;
        energy(&fields)
    };
    check("the energy that is left, against bare walls", left(CONDUCTIVITY)? / left(0.0)?, 1e-4)
}
