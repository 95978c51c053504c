//! A step of Yee's scheme, as two stencils.

use tilefuse::prelude::*;

use super::Row;
use crate::Result;

/// The curl, by differences towards this `side`.
#[device]
fn curl(field: &Window<Vec3, 3>, side: isize) -> Vec3 {
    let slope = |offset: [isize; 3]| (field[offset] - field[[0; 3]]) * side as f32;
    let (x, y, z) = (slope([side, 0, 0]), slope([0, side, 0]), slope([0, 0, side]));
    Vec3::new(y.z - z.y, z.x - x.z, x.y - y.x)
}

#[stencil]
fn magnetic(h: Vec3, e: Window<Vec3, 3>) -> Vec3 {
    h - curl(&e, 1) * 0.5
}

#[stencil]
fn electric(e: Vec3, h: Window<Vec3, 3>, inverse_permittivity: f32, step: usize) -> Vec3 {
    let phase = (step as f32 - 4.0) / 2.0;
    let source = if h.cell() == h.shape().map(|side| side / 2) {
        phase * (-phase * phase).exp()
    } else {
        0.0
    };
    e + curl(&h, -1) * (0.5 * inverse_permittivity) + Vec3::Z * source
}

pub fn run(device: &Device) -> Result<()> {
    let side = if device.is_gpu() { 384 } else { 160 };
    let medium = device.from_fn([side; 3], |[i, _, _]| if i < side / 2 { 1.0 } else { 0.25 })?;
    let start =
        || Ok((device.filled([side; 3], Vec3::ZERO)?, device.filled([side; 3], Vec3::ZERO)?));
    let size = |(e, _): &(Array<Vec3>, _)| Ok((e * e).sum()?.item()?.element_sum().into());
    Row { device, name: "yee", shape: &[side; 3], steps: 100 }
        .time(start, size, |(e, h), step| {
            magnetic::over(&mut *h, &*e).boundary(Boundary::Periodic).steps(1)?;
            electric::over(e, &*h, &medium, step).boundary(Boundary::Periodic).steps(1)
        })
        .map(drop)
}
