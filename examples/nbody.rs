//! Bodies under their own gravity, by leapfrog: the figure-eight orbit, and a Plummer sphere.

use std::f64::consts::{PI, TAU};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use common::options::{Source, count, positive, tolerance};
use common::output::Out;
use common::picture::{COLOURS, Picture};
use common::{Result, check, table, vtk};
use tilefuse::prelude::*;

/// Follows a cluster of stars, with G = 1, and reports how far its energy drifts.
#[derive(Parser)]
#[command(name = "nbody")]
struct Options {
    /// How many bodies to put in a Plummer sphere, or a CSV file with x, y, z, vx, vy, vz, mass
    #[arg(long, value_name = "COUNT|FILE", default_value = "4096")]
    bodies: Source,
    /// The steps to take
    #[arg(long, default_value = "200", value_parser = count::<0>)]
    steps: usize,
    /// The time of a step
    #[arg(long, default_value = "0.01", value_parser = positive)]
    dt: f64,
    /// The distance within which gravity is softened
    #[arg(long, default_value = "0.05", value_parser = positive)]
    softening: f64,
    /// Sum by a tree, to this relative error (such as 1e-4) [default: sum every pair]
    #[arg(long, value_parser = tolerance)]
    tolerance: Option<f64>,
    #[command(flatten)]
    out: Out,
}

const COLUMNS: [table::Column; 7] =
    [&["x"], &["y"], &["z"], &["vx"], &["vy"], &["vz"], &["mass", "m"]];

#[derive(Clone, Copy, Element)]
struct Body<T: Real> {
    #[position]
    at: Vec3<T>,
    velocity: Vec3<T>,
    mass: T,
}

#[pairwise]
fn pull<T: Real>(me: Body<T>, other: Body<T>, softening: T) -> Vec3<T> {
    let d = other.at - me.at;
    d * (other.mass * (d.length_squared() + softening * softening).powf(T::of(-1.5)))
}

#[pairwise]
fn potential<T: Real>(me: Body<T>, other: Body<T>, softening: T) -> T {
    -other.mass / (me.at.distance_squared(other.at) + softening * softening).sqrt()
}

#[elementwise]
fn drifted<T: Real>(body: Body<T>, dt: T) -> Body<T> {
    Body { at: body.at + body.velocity * dt, ..body }
}

#[elementwise]
fn kicked<T: Real>(body: Body<T>, pull: Vec3<T>, dt: T) -> Body<T> {
    Body { velocity: body.velocity + pull * dt, ..body }
}

/// The kinetic and the potential energy. Each pair's is shared between its two bodies.
#[elementwise]
fn energies<T: Real>(body: Body<T>, potential: T) -> [f64; 2] {
    [body.velocity.length_squared(), potential].map(|each| 0.5 * (body.mass * each).as_f64())
}

#[elementwise]
fn position<T: Real>(body: Body<T>) -> Vec3<T> {
    body.at
}

struct Gravity<T: Real> {
    softening: T,
    tolerance: Option<f64>,
}

impl<T: Real> Gravity<T> {
    fn step(&self, bodies: &mut Array<Body<T>>, dt: T) -> tilefuse::Result<()> {
        drifted::over(&mut *bodies, dt * T::of(0.5)).update()?;
        let pulls = self.sum(pull::over(&*bodies, &*bodies, self.softening))?;
        kicked::over(&mut *bodies, &pulls, dt).update()?;
        drifted::over(bodies, dt * T::of(0.5)).update()
    }

    fn energies(&self, bodies: &Array<Body<T>>) -> tilefuse::Result<[f64; 2]> {
        let potentials = self.sum(potential::over(bodies, bodies, self.softening))?;
        energies::over(bodies, &potentials).sum()?.item()
    }

    fn sum<V: Element>(
        &self,
        pairs: tilefuse::Pairwise<Body<T>, Body<T>, V>,
    ) -> tilefuse::Result<Array<V>> {
        match self.tolerance {
            Some(tolerance) => pairs.skip_self().tree(tolerance).sum(),
            None => pairs.skip_self().sum(),
        }
    }
}

fn body<T: Real>(row: [f64; 7]) -> Body<T> {
    let [x, y, z, vx, vy, vz, mass] = row.map(T::of);
    Body { at: Vec3::new(x, y, z), velocity: Vec3::new(vx, vy, vz), mass }
}

/// A star of a Plummer sphere whose mass is 1 and whose energy is -1/4.
fn star(random: &mut fastrand::Rng, mass: f64) -> [f64; 7] {
    const SCALE: f64 = 3.0 * PI / 16.0;
    let radius = SCALE / ((0.999 * random.f64()).powf(-2.0 / 3.0) - 1.0).sqrt();
    let mut draws = std::iter::repeat_with(|| (random.f64(), 0.1 * random.f64()));
    let share = draws.find(|&(q, height)| height < q * q * (1.0 - q * q).powf(3.5)).unwrap().0;
    let speed = share * (2.0 / radius.hypot(SCALE)).sqrt();
    let [at, velocity] = [radius, speed].map(|length| {
        let (z, (sin, cos)) = (2.0 * random.f64() - 1.0, (TAU * random.f64()).sin_cos());
        (Vec2::new(cos, sin) * (1.0 - z * z).sqrt()).extend(z) * length
    });
    [at.x, at.y, at.z, velocity.x, velocity.y, velocity.z, mass]
}

/// Checks one period of Chenciner and Montgomery's orbit, and gives the bodies' places after each step.
fn figure_eight(device: &Device) -> Result<Vec<Vec3<f64>>> {
    const STEPS: usize = 2000;
    let (x, y, vx, vy) = (0.970_004_36, -0.243_087_53, -0.932_407_37, -0.864_731_46);
    let start = [(1.0, -0.5), (-1.0, -0.5), (0.0, 1.0)]
        .map(|(side, share)| body([side * x, side * y, 0.0, share * vx, share * vy, 0.0, 1.0]));
    let (mut three, gravity) =
        (device.upload(&start)?, Gravity { softening: 0.0, tolerance: None });
    let track = repeat(&mut three, |three, _| {
        gravity.step(three, 6.325_913_98 / STEPS as f64)?;
        position::over(&*three).apply()
    })
    .record(STEPS)?;
    let ends = three.to_vec()?;
    let miss = ends.iter().zip(start).map(|(end, start)| end.at.distance(start.at)).sum();
    check("the figure eight's return after a period", miss, 3e-4)?;
    check("its energy", gravity.energies(&three)?.iter().sum::<f64>() + 1.287_141_992, 1e-7)?;
    Ok(track.to_vec()?)
}

fn run(options: &Options, device: &Device) -> Result<()> {
    let &Options { steps, dt, softening, tolerance, .. } = options;
    let files = options.out.files("nbody", &["csv", "vtk", "png"])?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut bodies = match &options.bodies {
        &Source::Generated(len) => {
            device.from_fn([len], |_| body(star(&mut random, 1.0 / len as f64)))?
        }
        Source::File(path) => {
            let table::Table { rows, units } = table::read(path, &COLUMNS)?;
            units.chunks(3).try_for_each(|alike| table::Unit::default().agree(path, alike))?;
            device.from_fn([rows.len()], |[k]| body::<f32>(rows[k]))?
        }
    };
    let track = figure_eight(device)?;

    let gravity = Gravity { softening: softening as f32, tolerance };
    let ([kinetic, potential], clock) = (gravity.energies(&bodies)?, Instant::now());
    if !(kinetic + potential).is_finite() {
        return Err(
            "the energy is beyond f32; use units in which G, masses and lengths are near 1".into(),
        );
    }
    repeat(&mut bodies, |bodies, _| gravity.step(bodies, dt as f32))
        .progress(common::progress("stepping"))
        .steps(steps)?;
    let (energy, bodies) = (gravity.energies(&bodies)?.iter().sum::<f64>(), bodies.to_vec()?);
    println!("stepped   {} bodies, {steps} times, in {:.2?}", bodies.len(), clock.elapsed());
    println!("energy    {:.7} before, {energy:.7} after", kinetic + potential);

    let row = |&Body { at, velocity: v, mass }| [at.x, at.y, at.z, v.x, v.y, v.z, mass];
    files.write("csv", |file| {
        table::write(file, COLUMNS.map(|names| names[0]), bodies.iter().map(row))
    })?;
    let points: Vec<_> = bodies.iter().map(|body| (body.at, body.velocity)).collect();
    files.write("vtk", |file| vtk::points(file, &points, &[]))?;
    files.write("png", |file| draw(&track, &bodies).write(file))?;
    let size = kinetic.abs().max(potential.abs()).max(f64::MIN_POSITIVE);
    check("the cluster's drift in energy", (energy - kinetic - potential) / size, 1e-3)
}

/// A third of a period of the orbit, and the cluster from above.
fn draw(track: &[Vec3<f64>], bodies: &[Body<f32>]) -> Picture {
    let mut orbit = Picture::blank([-1.2; 2], [1.2; 2]);
    for (k, at) in track[..track.len() / 3].iter().enumerate() {
        orbit.dot([at.x, at.y], COLOURS[k % 3]);
    }
    let mut radii: Vec<_> = bodies.iter().map(|body| f64::from(body.at.length())).collect();
    let reach = 4.0 * *radii.select_nth_unstable_by(bodies.len() / 2, f64::total_cmp).1;
    let mut cluster = Picture::blank([-reach; 2], [reach; 2]);
    bodies
        .iter()
        .take(50_000)
        .for_each(|b| cluster.dot([b.at.x.into(), b.at.y.into()], COLOURS[0]));
    orbit.beside(cluster)
}

fn main() -> ExitCode {
    common::main(run)
}

#[test]
fn a_small_run_passes_and_one_of_long_steps_fails() {
    assert_eq!(common::trial(run, &["--bodies", "200", "--steps", "50"]).unwrap().len(), 3);
    assert!(common::trial(run, &["--bodies", "200", "--steps", "9", "--dt", "2"]).is_err());
}
