//! The atoms, their laws of motion, and what is measured of them.

use std::f64::consts::PI;
use std::ops::Range;

use common::Result;
use tilefuse::prelude::*;

pub const DENSITY: f64 = 0.8442;
pub const DT: f32 = 0.005;
/// The time in which the thermostat's friction takes a velocity down to 1 / e.
pub const DAMPING_TIME: f32 = 0.1;

const CUTOFF: f32 = 2.5;
/// The side of a face-centred cell at that density, and the distance between neighbours in it.
const CELL: f32 = 1.679_596_2;
const SPACING: f32 = CELL * std::f32::consts::FRAC_1_SQRT_2;
const STIFFNESS: f32 = 100.0;

#[device]
fn lennard_jones(distance_squared: f32) -> f32 {
    let sixth = distance_squared.powi(-3);
    4.0 * sixth * (sixth - 1.0)
}

#[pairwise]
fn pair_energy(me: Vec3, other: Vec3) -> f32 {
    lennard_jones(me.distance_squared(other))
}

#[pairwise]
fn bond_energy(me: Vec3, other: Vec3) -> f32 {
    0.5 * STIFFNESS * (me.distance(other) - SPACING).powi(2)
}

/// The energy, the same shifted to be zero at the cutoff, and the virial: the distance times the force.
#[pairwise]
fn pair_terms(me: Vec3, other: Vec3) -> [f32; 3] {
    let (energy, sixth) = (pair_energy(me, other), me.distance_squared(other).powi(-3));
    [energy, energy - lennard_jones(CUTOFF * CUTOFF), 48.0 * sixth * (sixth - 0.5)]
}

/// The same three for a bond, which has no cutoff.
#[pairwise]
fn bond_terms(me: Vec3, other: Vec3) -> [f32; 3] {
    let (energy, length) = (bond_energy(me, other), me.distance(other));
    [energy, energy, STIFFNESS * length * (SPACING - length)]
}

/// Each pair's terms are shared between its two atoms.
#[elementwise]
fn shares(terms: [f32; 3]) -> [f64; 3] {
    terms.map(|term| 0.5 * term as f64)
}

/// Half a kick brings the velocity up to the time of the position.
#[elementwise]
fn kinetic_energy(velocity: Vec3, force: Vec3) -> f64 {
    0.5 * (velocity + force * (0.5 * DT)).length_squared() as f64
}

#[pairwise]
fn distance(me: Vec3, other: Vec3) -> f32 {
    me.distance(other)
}

#[elementwise]
fn leapfrog((at, velocity): (Vec3, Vec3), force: Vec3, side: f32) -> (Vec3, Vec3) {
    let velocity = velocity + force * DT;
    ((at + velocity * DT).map(|x| x.rem_euclid(side)), velocity)
}

/// Leapfrog with friction and noise in the middle of its drift, which is the BAOAB scheme.
#[elementwise]
fn langevin(
    (at, velocity): (Vec3, Vec3),
    force: Vec3,
    side: f32,
    [atom]: [usize; 1],
    step: usize,
    temperature: f32,
) -> (Vec3, Vec3) {
    let mut random = Random::new(1, atom as u64).at(step as u32);
    let noise = Vec3::new(random.normal::<f32>(), random.normal::<f32>(), random.normal::<f32>());
    let (kicked, kept) = (velocity + force * DT, (-DT / DAMPING_TIME).exp());
    let velocity = kicked * kept + noise * (temperature * (1.0 - kept * kept)).sqrt();
    ((at + (kicked + velocity) * (0.5 * DT)).map(|x| x.rem_euclid(side)), velocity)
}

/// The state of the whole fluid. Energies are for each atom, on average.
#[derive(Clone, Copy)]
pub struct Report {
    pub temperature: f64,
    pub potential: f64,
    /// The conserved energy, whose potential is shifted so that it does not jump at the cutoff.
    pub total: f64,
    pub pressure: f64,
}

/// What holds the atoms together, and does not change.
struct Model {
    side: f32,
    /// The atoms that each is bonded to.
    bonds: Option<Ragged<u32>>,
}

impl Model {
    /// A force is the gradient of minus the energy in an atom's position.
    fn forces(&self, at: &Array<Vec3>) -> tilefuse::Result<Array<Vec3>> {
        let size = Vec3::splat(self.side);
        let near = pair_energy::over(at, at).skip_self().within(CUTOFF).periodic(size);
        let of_pairs = near.grad_targets(-1.0)?;
        let Some(bonds) = &self.bonds else { return Ok(of_pairs) };
        let of_bonds = bond_energy::over(at, at.gather(bonds)).periodic(size).grad_targets(-1.0)?;
        (&of_pairs + &of_bonds).to_array()
    }

    /// The sums of [`pair_terms`] and [`bond_terms`].
    fn totals(&self, at: &Array<Vec3>) -> tilefuse::Result<[f64; 3]> {
        let size = Vec3::splat(self.side);
        let total = |terms: Array<[f32; 3]>| shares::over(&terms).sum()?.item();
        let near = pair_terms::over(at, at).skip_self().within(CUTOFF).periodic(size);
        let of_pairs = total(near.sum()?)?;
        let Some(bonds) = &self.bonds else { return Ok(of_pairs) };
        let of_bonds = total(bond_terms::over(at, at.gather(bonds)).periodic(size).sum()?)?;
        Ok([0, 1, 2].map(|term| of_pairs[term] + of_bonds[term]))
    }
}

pub struct Fluid {
    /// The positions, and the velocities of half a step before.
    pub atoms: (Array<Vec3>, Array<Vec3>),
    model: Model,
}

impl Fluid {
    /// A face-centred crystal with no momentum, at exactly this temperature.
    pub fn new(device: &Device, cells: usize, temperature: f64, is_bonded: bool) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(1);
        let at = device.from_fn([2 * cells, 2 * cells, cells], |index| {
            Vec3::from_array(site(index)).map(|along| along as f32 * 0.5 * CELL)
        })?;
        let len = at.len();
        let drawn = device.from_fn([len], |_| Vec3::ZERO.map(|_: f32| random.f32() - 0.5))?;
        let centred = (&drawn - drawn.sum()?.item()? / len as f32).to_array()?;
        let kinetic = kinetic_energy::over(&centred, Vec3::ZERO).sum()?.item()?;
        let scale = (temperature / temperature_of(kinetic, len)).sqrt() as f32;
        let bonds = match is_bonded {
            true => Some(device.upload_ragged(&random_bonds(cells, &mut random)?)?),
            false => None,
        };
        // A crystal feels no forces, so its velocities were the same half a step before.
        let atoms = (at.reshape([len])?, (&centred * scale).to_array()?);
        Ok(Self { atoms, model: Model { side: cells as f32 * CELL, bonds } })
    }

    pub fn bonds(&self) -> usize {
        self.model.bonds.as_ref().map_or(0, |bonds| bonds.values().len() / 2)
    }

    /// Inside `repeat`, the call with a cutoff keeps its neighbour list from step to step.
    pub fn advance(&mut self, steps: Range<usize>, thermostat: Option<f64>) -> Result<()> {
        let Self { atoms, model } = self;
        let stepping = repeat(atoms, |(at, velocity), step| {
            let (force, each) = (model.forces(at)?, indices([at.len()]));
            match thermostat {
                Some(target) => {
                    langevin::over((at, velocity), &force, model.side, each, step, target as f32)
                        .update()
                }
                None => leapfrog::over((at, velocity), &force, model.side).update(),
            }
        });
        Ok(stepping.starting_at(steps.start).steps(steps.len())?)
    }

    pub fn report(&self) -> tilefuse::Result<Report> {
        let (at, velocity) = &self.atoms;
        let kinetic = kinetic_energy::over(velocity, &self.model.forces(at)?).sum()?.item()?;
        let ([potential, shifted, virial], len) = (self.model.totals(at)?, at.len() as f64);
        Ok(Report {
            temperature: temperature_of(kinetic, at.len()),
            potential: potential / len,
            total: (kinetic + shifted) / len,
            pressure: (2.0 * kinetic + virial) / 3.0 * DENSITY / len,
        })
    }

    /// Each distance, and the density there against the mean.
    pub fn radial_distribution(&self) -> tilefuse::Result<Vec<[f64; 2]>> {
        const BINS: usize = 100;
        let (at, side) = (&self.atoms.0, self.model.side);
        let reach = (0.5 * side).min(4.0);
        let near = distance::over(at, at).skip_self().within(reach).periodic(Vec3::splat(side));
        let width = f64::from(reach) / BINS as f64;
        let of_bin = |(bin, pairs): (usize, u64)| {
            let [inner, outer] = [bin, bin + 1].map(|edge| edge as f64 * width);
            let expected = DENSITY * 4.0 / 3.0 * PI * (outer.powi(3) - inner.powi(3));
            [inner.midpoint(outer), pairs as f64 / at.len() as f64 / expected]
        };
        let counts = near.histogram(0.0..reach, BINS)?.to_vec()?;
        Ok(counts.into_iter().enumerate().map(of_bin).collect())
    }
}

/// As in LAMMPS, the motion of the centre of mass is not counted among the degrees of freedom.
fn temperature_of(kinetic: f64, atoms: usize) -> f64 {
    2.0 * kinetic / (3 * atoms - 3) as f64
}

/// A site of the crystal has whole coordinates with an even sum, in half cells.
fn site([i, j, k]: [usize; 3]) -> [usize; 3] {
    [i, j, 2 * k + (i + j) % 2]
}

/// Bonds each atom to one in fourteen of its neighbours, and lists each bond from both ends.
fn random_bonds(cells: usize, random: &mut fastrand::Rng) -> Result<Vec<Vec<u32>>> {
    let (edge, back) = (2 * cells, 2 * cells - 1);
    let mut bonds = vec![Vec::new(); edge * edge * cells];
    for atom in 0..bonds.len() {
        let at = site([atom / cells / edge, atom / cells % edge, atom % cells]);
        for step in [[1, 1, 0], [1, back, 0], [1, 0, 1], [1, 0, back], [0, 1, 1], [0, 1, back]] {
            let [i, j, k] = [0, 1, 2].map(|axis| (at[axis] + step[axis]) % edge);
            let other = (i * edge + j) * cells + k / 2;
            if random.u8(..14) == 0 {
                bonds[atom].push(u32::try_from(other)?);
                bonds[other].push(u32::try_from(atom)?);
            }
        }
    }
    Ok(bonds)
}
