//! The lattice Boltzmann method on D3Q19, with obstacles and a body force: a stencil streams, and an
//! elementwise kernel collides (BGK).

use common::check;
use tilefuse::prelude::*;

use super::{Row, worst};
use crate::Result;

/// After the one at rest, each is followed by its opposite.
#[rustfmt::skip]
const LINKS: [[isize; 3]; 19] = [
    [0, 0, 0],
    [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1],
    [1, 1, 0], [-1, -1, 0], [1, 0, 1], [-1, 0, -1], [0, 1, 1], [0, -1, -1],
    [1, -1, 0], [-1, 1, 0], [1, 0, -1], [-1, 0, 1], [0, 1, -1], [0, -1, 1],
];

type Populations = [f32; 19];

#[device]
fn direction(link: usize) -> Vec3 {
    Vec3::from_array(LINKS[link].map(|cells| cells as f32))
}

#[device]
fn equilibrium(density: f32, velocity: Vec3) -> Populations {
    std::array::from_fn(|link| {
        let weight = if link == 0 {
            1.0 / 3.0
        } else if link <= 6 {
            1.0 / 18.0
        } else {
            1.0 / 36.0
        };
        let speed = 3.0 * direction(link).dot(velocity);
        weight * density * (1.0 + speed + 0.5 * speed * speed - 1.5 * velocity.length_squared())
    })
}

#[elementwise]
fn momentum(f: Populations) -> Vec3 {
    (0..19).fold(Vec3::ZERO, |sum: Vec3, link: usize| sum + direction(link) * f[link])
}

/// What would come out of an obstacle is what went towards it, so a wall lies half-way between two cells.
#[stencil]
fn streamed(f: Window<Populations, 3>, is_solid: Window<bool, 3>) -> Populations {
    let arrived: Populations = std::array::from_fn(|link| {
        let opposite = if link == 0 { 0 } else { ((link - 1) ^ 1) + 1 };
        let from = LINKS[opposite];
        if is_solid[from] { f[[0; 3]][opposite] } else { f[from][link] }
    });
    if is_solid[[0; 3]] { f[[0; 3]] } else { arrived }
}

#[elementwise]
fn collided(f: Populations, is_solid: bool, rate: f32, force: Vec3) -> Populations {
    let density: f32 = f.iter().sum();
    let goal = equilibrium(density, (momentum(f) + force / rate) / density);
    if is_solid { f } else { std::array::from_fn(|link| f[link] + rate * (goal[link] - f[link])) }
}

/// Two plates, and a ball of this `radius` between them.
#[elementwise]
fn is_obstacle(cell: [usize; 3], shape: [usize; 3], radius: f32) -> bool {
    let apart = Vec3::from_array([0, 1, 2].map(|k: usize| cell[k] as f32 - 0.5 * shape[k] as f32));
    cell[1] == 0 || cell[1] + 1 == shape[1] || apart.length() < radius
}

struct Channel {
    is_solid: Array<bool>,
    /// That at which the populations relax.
    rate: f32,
    /// Along the last axis.
    force: f32,
}

impl Channel {
    fn start(&self) -> tilefuse::Result<Array<Populations>> {
        self.is_solid.device().filled(self.is_solid.shape(), equilibrium(1.0, Vec3::ZERO))
    }

    fn step(&self, f: &mut Array<Populations>) -> tilefuse::Result<()> {
        streamed::over(&mut *f, &self.is_solid).boundary(Boundary::Periodic).steps(1)?;
        collided::over(f, &self.is_solid, self.rate, Vec3::Z * self.force).update()
    }
}

fn obstacles(device: &Device, shape: [usize; 3], radius: f32) -> tilefuse::Result<Array<bool>> {
    is_obstacle::over(indices(shape).on(device), shape, radius).apply()
}

/// The error of the steady flow between two plates, as a share of the peak of Poiseuille's parabola.
fn poiseuille(device: &Device) -> tilefuse::Result<f64> {
    const GAP: usize = 16;
    // This rate gives a viscosity of 1/6.
    let channel =
        Channel { is_solid: obstacles(device, [2, GAP + 2, 4], 0.0)?, rate: 1.0, force: 1e-4 };
    let mut f = channel.start()?;
    repeat(&mut f, |f, _| channel.step(f)).steps(2000)?;
    let exact = |height: f32| 3.0 * channel.force * height * (GAP as f32 - height);
    let profile = momentum::over(f.slice((..1, 1..=GAP, ..1))).apply()?.to_vec()?;
    // A collision adds the whole force, and the flow's speed is that half-way through it.
    let miss = |(k, found): (usize, &Vec3)| found.z - 0.5 * channel.force - exact(k as f32 + 0.5);
    Ok(worst(profile.iter().enumerate().map(miss)) / f64::from(exact(0.5 * GAP as f32)))
}

pub fn run(device: &Device) -> Result<()> {
    let (side, steps) = if device.is_gpu() { (384, 100) } else { (48, 10) };
    let is_solid = obstacles(device, [side; 3], side as f32 / 8.0)?;
    let channel = Channel { is_solid, rate: 1.6, force: 1e-6 };
    let flow = |f: &Array<Populations>| Ok(momentum::over(f).sum()?.item()?.z.into());
    let row = Row { device, name: "lbm", shape: &[side; 3], steps };
    row.time(|| channel.start(), flow, |f, _| channel.step(f))?;
    check("the flow between two plates", poiseuille(device)?, 5e-3)
}
