//! The LAMMPS Lennard-Jones melt, timed over whole steps with the making of their neighbour lists.

use common::check;
use fastrand::Rng;
use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{duration, median_seconds};

const DENSITY: f64 = 0.8442;
const TEMPERATURE: f64 = 1.44;
const CUTOFF: f32 = 2.5;
const DT: f32 = 0.005;

/// The positions, and the velocities of half a step before.
type Atoms = (Array<Vec3>, Array<Vec3>);

#[pairwise]
fn force(me: Vec3, other: Vec3) -> Vec3 {
    let gap = me - other;
    let inverse_square = 1.0 / gap.length_squared();
    let inverse_sixth = inverse_square * inverse_square * inverse_square;
    gap * (48.0 * inverse_square * inverse_sixth * (inverse_sixth - 0.5))
}

/// An atom's half of a pair's energy. It is shifted to be zero at the cutoff, and so is conserved.
#[pairwise]
fn potential(me: Vec3, other: Vec3) -> f32 {
    let half = |inverse_sixth: f32| 2.0 * inverse_sixth * (inverse_sixth - 1.0);
    half(me.distance_squared(other).powi(-3)) - half(CUTOFF.powi(-6))
}

/// This is velocity Verlet, with each step's last half kick joined to the next one's first.
#[elementwise]
fn leapfrog((at, velocity): (Vec3, Vec3), force: Vec3, side: f32) -> (Vec3, Vec3) {
    let velocity = velocity + force * DT;
    ((at + velocity * DT).map(|x| x.rem_euclid(side)), velocity)
}

#[elementwise]
fn energy(velocity: Vec3, force: Vec3, potential: f32) -> f64 {
    (0.5 * (velocity + force * (0.5 * DT)).length_squared() + potential) as f64
}

/// A face-centred crystal with no momentum, and the side of its box.
fn crystal(device: &Device, cells: usize) -> Result<(Atoms, f32)> {
    let (len, cell) = (4 * cells.pow(3), (4.0 / DENSITY).cbrt() as f32);
    let basis = [[0.0, 0.0, 0.0], [0.5, 0.5, 0.0], [0.5, 0.0, 0.5], [0.0, 0.5, 0.5]];
    let at = device.from_fn([cells, cells, cells, 4], |[i, j, k, atom]| {
        (Vec3::new(i as f32, j as f32, k as f32) + Vec3::from_array(basis[atom])) * cell
    })?;
    let mut random = Rng::new();
    let drawn = device.from_fn([len], |_| Vec3::ZERO.map(|_: f32| random.f32() - 0.5))?;
    let centred = (&drawn - drawn.sum()?.item()? / len as f32).to_array()?;
    let kinetic = energy::over(&centred, Vec3::ZERO, 0.0).sum()?.item()?;
    let scale = (1.5 * TEMPERATURE * (len - 1) as f64 / kinetic).sqrt() as f32;
    Ok(((at.reshape([len])?, (&centred * scale).to_array()?), cells as f32 * cell))
}

/// Melts a crystal of so many `cells` a side, by `repeat` and by a `for` loop that sorts in each step.
pub fn run(device: &Device, name: &str, cells: usize) -> Result<()> {
    let steps = if device.is_gpu() { 1000 } else { 40 };
    let (start, side) = crystal(device, cells)?;
    let size = Vec3::splat(side);
    let forces =
        |at: &Array<Vec3>| force::over(at, at).skip_self().within(CUTOFF).periodic(size).sum();
    let step = |(at, velocity): &mut Atoms| {
        let forces = forces(at)?;
        leapfrog::over((at, velocity), &forces, side).update()
    };
    let total_energy = |(at, velocity): &Atoms| {
        let near = potential::over(at, at).skip_self().within(CUTOFF).periodic(size);
        energy::over(velocity, &forces(at)?, &near.sum()?).sum()?.item()
    };
    // The two loops add in different orders, and the motion is chaotic. So only their energies can be checked.
    let time = |run: &dyn Fn(&mut Atoms) -> tilefuse::Result<()>| -> Result<(f64, f64)> {
        let mut last = None;
        let seconds = median_seconds(|| {
            run(last.insert((start.0.try_clone()?, start.1.try_clone()?)))?;
            Ok(device.synchronize()?)
        })?;
        let (before, after) = (total_energy(&start)?, total_energy(&last.ok_or("nothing ran")?)?);
        Ok((seconds / steps as f64, (after - before) / before.abs()))
    };
    let (plain, plain_drift) = time(&|atoms| (0..steps).try_for_each(|_| step(atoms)))?;
    let (looped, drift) = time(&|atoms| repeat(atoms, |atoms, _| step(atoms)).steps(steps))?;
    println!(
        "{name}, {} atoms for {steps} steps: {} a step, and by a `for` loop {}: {:.2}x",
        start.0.len(),
        duration(looped),
        duration(plain),
        plain / looped
    );
    check("the drift in energy", drift, 2e-4)?;
    check("the same of the `for` loop", plain_drift, 2e-4)
}
