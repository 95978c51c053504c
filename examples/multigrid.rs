//! The NAS benchmark MG: four V-cycles on Poisson's equation in a periodic cube.

use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use common::output::Out;
use common::picture::Picture;
use common::{Result, check, vtk};
use tilefuse::prelude::*;

/// Runs NAS MG, and checks its residual against the published one.
#[derive(Parser)]
#[command(name = "multigrid")]
struct Options {
    /// The size of the problem
    #[arg(long, ignore_case = true, default_value = "w")]
    class: Class,
    #[command(flatten)]
    out: Out,
}

#[derive(Clone, Copy, ValueEnum)]
enum Class {
    /// 32 cells a side
    S,
    /// 128 cells a side
    W,
    /// 256 cells a side
    A,
}

const CYCLES: usize = 4;

/// The weights of the centre, the faces, the edges and the corners of 27 cells.
type Weights = [f64; 4];
const OPERATOR: Weights = [-8.0 / 3.0, 0.0, 1.0 / 6.0, 1.0 / 12.0];
const SMOOTHER: Weights = [-3.0 / 8.0, 1.0 / 32.0, -1.0 / 64.0, 0.0];
const RESTRICTION: Weights = [1.0 / 2.0, 1.0 / 4.0, 1.0 / 8.0, 1.0 / 16.0];

#[device]
fn weighted(weights: Weights, value_at: impl Fn([isize; 3]) -> f64) -> f64 {
    let mut sums = [0.0; 4];
    for k in 0..27 {
        let offset = [k / 9 - 1, k / 3 % 3 - 1, k % 3 - 1];
        sums[offset.iter().filter(|&&along| along != 0).count()] += value_at(offset);
    }
    (0..4).filter(|&k| weights[k] != 0.0).map(|k| weights[k] * sums[k]).sum()
}

#[stencil]
fn residual(u: Window<f64, 3>, load: f64) -> f64 {
    load - weighted(OPERATOR, |offset| u[offset])
}

#[stencil]
fn smoothed(residual: Window<f64, 3>, guess: f64) -> f64 {
    guess + weighted(SMOOTHER, |offset| residual[offset])
}

/// A coarse cell lies on a fine one whose indices are all odd. A side is a power of two, so a mask wraps it.
#[elementwise]
fn restricted(cell: [usize; 3], fine: Table<f64, 3>) -> f64 {
    let mask = fine.shape()[0] - 1;
    weighted(RESTRICTION, |offset| {
        fine[[0, 1, 2].map(|axis| (2 * cell[axis] + (1 + offset[axis]) as usize) & mask)]
    })
}

/// The mean of the eight coarse cells around a fine one. Along an odd index they coincide.
#[elementwise]
fn prolonged(cell: [usize; 3], coarse: Table<f64, 3>) -> f64 {
    let side = coarse.shape()[0];
    let corner = |k: usize| {
        [0, 1, 2].map(|axis| ((cell[axis] + 2 * side - (k >> axis & 1)) / 2) & (side - 1))
    };
    (0..8).map(|k| coarse[corner(k)]).sum::<f64>() / 8.0
}

/// The ten least or greatest of some numbers, with their indices.
type Ten = [Option<(usize, f64)>; 10];

#[elementwise]
fn charge([index]: [usize; 1], greatest: Ten, least: Ten) -> f64 {
    let is_among = |ten: Ten| ten.iter().any(|one| one.is_some_and(|one| one.0 == index));
    f64::from(i8::from(is_among(greatest)) - i8::from(is_among(least)))
}

/// +1 and -1 in the cells that get the ten greatest and least of the benchmark's random numbers.
fn load(device: &Device, side: usize) -> tilefuse::Result<Array<f64>> {
    let mut state: u64 = 314_159_265;
    let random = device.from_fn([side.pow(3)], |_| {
        state = state.wrapping_mul(5_u64.pow(13)) % (1 << 46);
        state as f64
    })?;
    let (greatest, least) = ((-&random).smallest::<10>()?, random.smallest::<10>()?);
    charge::over(indices([random.len()]), &greatest, &least).apply()?.reshape([side; 3])
}

/// One V-cycle: about the correction that removes the residual `r`.
fn correction(r: &Array<f64>) -> tilefuse::Result<Array<f64>> {
    let side = r.shape()[0];
    if side == 2 {
        return smoothed::over(r, 0.0).boundary(Boundary::Periodic).apply();
    }
    let coarse = correction(&restricted::over(indices([side / 2; 3]), r).apply()?)?;
    let guess = prolonged::over(indices([side; 3]), &coarse).apply()?;
    let left = residual::over(&guess, r).boundary(Boundary::Periodic).apply()?;
    smoothed::over(&left, &guess).boundary(Boundary::Periodic).apply()
}

fn run(options: &Options, device: &Device) -> Result<()> {
    let files = options.out.files("multigrid", &["vtk", "png"])?;
    let (side, published) = match options.class {
        Class::S => (32, 5.307_707_005_734e-5),
        Class::W => (128, 6.467_329_375_339e-6),
        Class::A => (256, 2.433_365_309_069e-6),
    };
    let load = load(device, side)?;
    let (mut state, clock) = ((device.filled([side; 3], 0.0)?, load.try_clone()?), Instant::now());
    repeat(&mut state, |(u, r), _| {
        *u = (&*u + &correction(r)?).to_array()?;
        *r = residual::over(&*u, &load).boundary(Boundary::Periodic).apply()?;
        Ok(())
    })
    .progress(common::progress("cycling"))
    .steps(CYCLES)?;
    let (u, r) = state;
    let norm = ((&r * &r).sum()?.item()? / r.len() as f64).sqrt();
    println!("cycled    {side}^3 cells in {:.2?}, to a residual of {norm:.12e}", clock.elapsed());

    let (values, plane) = (u.to_vec()?, side * side);
    files.write("vtk", |file| vtk::grid(file, u.shape(), (0.0, 1.0), &[("u", &values)]))?;
    // The sum along the first axis shows all twenty charges.
    let column = |cell| values[cell..].iter().step_by(plane).sum();
    let shadow = || (0..plane).map(column).collect::<Vec<f64>>();
    files.write("png", |file| Picture::of_field([side; 2], &shadow()).write(file))?;
    check("the residual, against the published one", norm / published - 1.0, 1e-8)
}

fn main() -> ExitCode {
    common::main(run)
}

#[test]
fn class_s_has_its_published_residual() {
    assert_eq!(common::trial(run, &["--class", "S"]).unwrap().len(), 2);
}
