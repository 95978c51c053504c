//! A dam break in 2D, by weakly compressible smoothed-particle hydrodynamics (SPH).
//!
//! A column of water collapses, and its wave spills over the tank's low far wall. Then a tap overfills the
//! tank, and at last a drag brings the water to rest.
//!
//! Gravity, the water's density and the column's height are 1.

use std::f32::consts::PI;
use std::ops::Range;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use common::options::count;
use common::output::Out;
use common::picture::{COLOURS, Picture};
use common::{Result, check, table, vtk};
use tilefuse::prelude::*;

/// Breaks a dam, tops the tank up, and checks the pressure at rest against the weight of the water.
#[derive(Parser)]
#[command(name = "dam_break")]
struct Options {
    /// The particles along the height of the column
    #[arg(long, default_value = "30", value_parser = count::<12>)]
    size: usize,
    #[command(flatten)]
    out: Out,
}

/// The widths of the tank and of the column, and the heights of the near and the far wall.
const TANK: f32 = 1.6;
const COLUMN: f32 = 0.6;
const WALLS: [f32; 2] = [1.3, 0.5];
/// The tap's left end and its width. Its water leaves at a speed of 1.
const TAP: (Vec2, f32) = (Vec2::new(0.4, 1.1), 0.2);

/// The times at which the tap runs, and at which the water is brought to rest.
const POURING: Range<f32> = 3.0..4.5;
const SETTLING: Range<f32> = 5.0..10.0;

/// The speed of sound. It is about ten times the flow's, so the density stays within a few percent.
const SOUND: f32 = 12.0;
/// The strength of Monaghan's artificial viscosity.
const VISCOSITY: f32 = 0.05;
/// This about damps the tank's slowest wave critically.
const DRAG: f32 = 2.5;

/// The kernel's radius in spacings, which is also the thickness of a wall.
const REACH: usize = 3;
/// The steps in which the tap's water moves by one spacing. Particles enter and leave between such runs.
const RUN: usize = 25;

#[derive(Clone, Copy, PartialEq, Element)]
enum Kind {
    Wall,
    Column,
    Poured,
}

/// Each has the mass of a square of water whose side is the spacing.
#[derive(Clone, Copy, Element)]
struct Particle {
    #[position]
    at: Vec2,
    velocity: Vec2,
    kind: Kind,
}

/// A particle's mass times Wendland's C2 kernel at distance 0.
const PEAK: f32 = 7.0 / (PI * (REACH * REACH) as f32);

/// What one particle adds to the density at another, or at itself.
#[pairwise]
fn density(me: Particle, other: Particle, radius: f32) -> f32 {
    let q = me.at.distance(other.at) / radius;
    PEAK * (1.0 - q).powi(4) * (1.0 + 4.0 * q)
}

/// Water bears no tension, so the short sums at its surface give a pressure of 0.
#[elementwise]
fn pressure(density: f32) -> f32 {
    SOUND * SOUND * (density - 1.0).max(0.0)
}

/// A particle's part in the symmetric form of the pressure's gradient.
#[elementwise]
fn stress(density: f32) -> f32 {
    pressure(density) / (density * density)
}

/// It is 0 for a particle and itself.
#[pairwise]
fn acceleration(me: (Particle, f32), other: (Particle, f32), radius: f32) -> Vec2 {
    let (gap, h) = (me.0.at - other.0.at, 0.5 * radius);
    let closing = (other.0.velocity - me.0.velocity).dot(gap).max(0.0);
    let viscous = VISCOSITY * SOUND * h * closing / (gap.length_squared() + 0.01 * h * h);
    let slope = 20.0 * PEAK / (radius * radius) * (1.0 - gap.length() / radius).powi(3);
    gap * (slope * (me.1 + other.1 + viscous))
}

/// A step of the symplectic Euler method. A wall pushes as water does, but stays where it is.
#[elementwise]
fn moved(particle: Particle, acceleration: Vec2, drag: f32, dt: f32) -> Particle {
    let velocity = particle.velocity + (acceleration - Vec2::Y - particle.velocity * drag) * dt;
    match particle.kind {
        Kind::Wall => particle,
        _ => Particle { at: particle.at + velocity * dt, velocity, ..particle },
    }
}

/// Water leaves once it is clear of the outside of either wall.
#[elementwise]
fn stays(particle: Particle, radius: f32) -> bool {
    (particle.at.x - 0.5 * TANK).abs() < 0.5 * TANK + radius
}

/// The tank's walls and the column, on one square lattice.
fn at_the_start(spacing: f32) -> Vec<Particle> {
    let sites = |length: f32| -(REACH as i32)..(length / spacing).round() as i32;
    let columns = sites(TANK + REACH as f32 * spacing);
    let all = columns.flat_map(|i| sites(WALLS[0]).map(move |j| Vec2::new(i as f32, j as f32)));
    let particle = |site: Vec2| {
        let at = (site + Vec2::splat(0.5)) * spacing;
        let is_wall = at.x < 0.0 || at.y < 0.0 || (at.x > TANK && at.y < WALLS[1]);
        let kind = if is_wall { Kind::Wall } else { Kind::Column };
        let is_there = is_wall || (at.x < COLUMN && at.y < 1.0);
        is_there.then_some(Particle { at, velocity: Vec2::ZERO, kind })
    };
    all.filter_map(particle).collect()
}

/// For each particle of water, from the top down: its height, its pressure, and the weight of the water
/// above it on each unit of the tank's width.
fn profile(particles: &[Particle], pressures: &[f32], spacing: f32) -> Vec<[f64; 3]> {
    let mut water: Vec<_> = particles.iter().zip(pressures).collect();
    water.retain(|(particle, _)| particle.kind != Kind::Wall);
    water.sort_by(|a, b| b.0.at.y.total_cmp(&a.0.at.y));
    let weight = spacing / (TANK / spacing).round();
    let row = |(above, (particle, &pressure)): (usize, (&Particle, &f32))| {
        [particle.at.y, pressure, (above as f32 + 0.5) * weight].map(f64::from)
    };
    water.into_iter().enumerate().map(row).collect()
}

fn run(options: &Options, device: &Device) -> Result<()> {
    let files = options.out.files("dam_break", &["csv", "vtk", "png"])?;
    let spacing = 1.0 / options.size as f32;
    let (radius, dt) = (REACH as f32 * spacing, spacing / RUN as f32);
    let row = device.from_fn([(TAP.1 / spacing).round() as usize], |[k]| Particle {
        at: TAP.0 + Vec2::X * (k as f32 * spacing),
        velocity: -Vec2::Y,
        kind: Kind::Poured,
    })?;
    let mut particles = device.upload(&at_the_start(spacing))?;
    let (at_first, mut entered, mut frames) = (particles.len(), 0, Vec::new());

    let runs_until = |time: f32| (time / spacing).round() as usize;
    let (runs, mut index, clock) = (runs_until(SETTLING.end), SpatialIndex::new(), Instant::now());
    for number in common::bar("stepping", runs).wrap_iter(0..runs) {
        let time = (number as f32 + 0.5) * spacing;
        let drag = if SETTLING.contains(&time) { DRAG } else { 0.0 };
        // Both sums read the same positions, so they share one neighbour list.
        for _ in 0..RUN {
            let near = density::over(&particles, &particles, radius).within(radius);
            let stresses = stress::over(&near.with_index(&mut index).sum()?).apply()?;
            let stressed = || zip((&particles, &stresses));
            let near = acceleration::over(stressed(), stressed(), radius).within(radius);
            let accelerations = near.with_index(&mut index).sum()?;
            moved::over(&mut particles, &accelerations, drag, dt).update()?;
        }

        // The index notices by itself that the particles are no longer the same.
        particles = particles.filter(stays::over(&particles, radius))?;
        if POURING.contains(&time) {
            particles = concat((&particles, &row))?;
            entered += row.len();
        }
        if !files.is_empty() && [2.0, POURING.end].map(runs_until).contains(&(number + 1)) {
            frames.push(particles.to_vec()?);
        }
    }
    let left = at_first + entered - particles.len();
    println!("stepped   {at_first} particles, {} times, in {:.2?}", runs * RUN, clock.elapsed());
    println!("counted   {entered} that entered, and {left} that left");

    let densities = density::over(&particles, &particles, radius).within(radius).sum()?;
    let (pressures, particles) = (pressure::over(&densities).apply()?, particles.to_vec()?);
    let profile = profile(&particles, &pressures.to_vec()?, spacing);
    files.write("csv", |file| {
        table::write(file, ["height", "pressure", "weight_above"], profile.iter().copied())
    })?;
    files.write("vtk", |file| {
        let in_3d = |v: Vec2| Vec3::new(v.x, v.y, 0.0);
        let points: Vec<_> = particles.iter().map(|p| (in_3d(p.at), in_3d(p.velocity))).collect();
        vtk::points(file, &points, &[])
    })?;
    files.write("png", |file| {
        let views = frames.iter().chain([&particles]).map(|frame| view(frame));
        views.rfold(plot(&profile), |right, left| left.beside(right)).write(file)
    })?;

    // One particle's pressure is noisy, so each of four layers is checked by its mean.
    let [.., on_the_floor] = *profile.last().ok_or("no water is left")?;
    let errors = profile.chunks(profile.len().div_ceil(4)).map(|layer| {
        let excess: f64 = layer.iter().map(|[_, pressure, weight]| pressure - weight).sum();
        (excess / layer.len() as f64 / on_the_floor).abs()
    });
    let worst = errors.max_by(f64::total_cmp).unwrap_or(f64::NAN);
    // The surface and the floor are each blurred over a spacing or so.
    check("the hydrostatic pressure", worst, 2.0 / options.size as f64)
}

fn view(particles: &[Particle]) -> Picture {
    let mut picture = Picture::blank([-0.4; 2], [f64::from(TANK) + 0.4; 2]);
    for particle in particles {
        let colour = COLOURS[[9, 0, 1][particle.kind as usize]];
        picture.dot(particle.at.to_array().map(f64::from), colour);
    }
    picture
}

/// The height against the pressure, with the weight of the water above as a line.
fn plot(profile: &[[f64; 3]]) -> Picture {
    let mut plot = Picture::blank([-0.1; 2], [0.8; 2]);
    plot.line([0.0, 0.0], [0.8, 0.0], COLOURS[9]);
    plot.line([0.0, 0.0], [0.0, 0.8], COLOURS[9]);
    for two in profile.windows(2) {
        plot.line([two[0][2], two[0][0]], [two[1][2], two[1][0]], COLOURS[2]);
    }
    profile.iter().for_each(|&[height, pressure, _]| plot.dot([pressure, height], COLOURS[0]));
    plot
}

fn main() -> ExitCode {
    common::main(run)
}

#[test]
fn a_small_run_passes_and_water_both_enters_and_leaves() {
    let files = common::trial(run, &["--size", "15"]).unwrap();
    let water = str::from_utf8(&files[0]).unwrap().lines().count() - 1;
    // The column holds 135 particles, and the tap adds 66.
    assert!((150..200).contains(&water), "{water}");
}
