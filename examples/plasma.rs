//! The two-stream instability by particle-in-cell: two cold beams of electrons pass through fixed ions.
//!
//! Times are in units of the inverse plasma frequency. The box is periodic, and holds one wave of number 1.

use std::f64::consts::TAU;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use common::options::count;
use common::output::Out;
use common::picture::Picture;
use common::{Result, check};
use tilefuse::prelude::*;

/// Follows a ripple as it grows and rolls the beams up, and checks its rate against linear theory.
#[derive(Parser)]
#[command(name = "plasma")]
struct Options {
    /// The cells of the grid
    #[arg(long, default_value = "128", value_parser = count::<32>)]
    cells: usize,
    /// The particles of each beam in each cell
    #[arg(long, default_value = "400", value_parser = count::<4>)]
    per_cell: usize,
    #[command(flatten)]
    out: Out,
}

const DT: f64 = 0.1;
const STEPS: usize = 450;

/// That of each beam. This one makes the box's wave the one that grows fastest.
const SPEED: f64 = 0.6124;

/// How far the ripple displaces a particle at first.
const RIPPLE: f64 = 1e-6;

/// Between these steps the growing wave has outrun the others, and is still small.
const LINEAR: [usize; 2] = [150, 250];

/// A position, in cells. Evenly spaced particles make no noise.
#[elementwise]
fn rippled([_beam, k]: [usize; 2], per_cell: f64, dx: f64) -> f64 {
    let x = (k as f64 + 0.5) / per_cell;
    x + RIPPLE / dx * (x * dx).sin()
}

/// Shares a particle's charge between the two nodes beside it.
#[elementwise]
fn cloud_in_cell(x: f64, charge: f64, cells: usize) -> [(usize, f64); 2] {
    let wrapped = |node: usize| if node < cells { node } else { node - cells };
    let (node, part) = (x as usize, x.fract());
    [(wrapped(node), charge * (1.0 - part)), (wrapped(node + 1), charge * part)]
}

/// A leapfrog step. The table repeats its first node at the end.
#[elementwise]
fn pushed((x, v): (f64, f64), field: Table<f64, 1>, cells: f64) -> (f64, f64) {
    let v = v - field.linear([x]) * DT;
    ((x + v * DT * cells / TAU).rem_euclid(cells), v)
}

/// The growing root of the dispersion relation `1 / (w - v)^2 + 1 / (w + v)^2 = 2`.
fn theoretical_rate() -> f64 {
    ((2.0 * SPEED * SPEED + 0.25).sqrt() - SPEED * SPEED - 0.5).sqrt()
}

fn run(options: &Options, device: &Device) -> Result<()> {
    let &Options { cells, per_cell, .. } = options;
    let (dx, shape) = (TAU / cells as f64, [2, cells.saturating_mul(per_cell)]);
    let files = options.out.files("plasma", &["csv", "png"])?;
    let x = rippled::over(indices(shape).on(device), per_cell as f64, dx).apply()?;
    let v = device.upload(&[SPEED, -SPEED])?.reshape([2, 1])?.broadcast(shape).to_array()?;

    let (mut particles, clock) = ((x, v), Instant::now());
    let energies = repeat(&mut particles, |(x, v), _| {
        // The ions' charge in each cell, and then the electrons'.
        let mut charge = device.filled([cells], dx)?;
        cloud_in_cell::over(&*x, -0.5 * dx / per_cell as f64, cells).scatter_add(&mut charge)?;
        // Gauss's law gives the field but for a constant. In a periodic box its mean is zero.
        let rising = (&charge.cumulative_sum()? - &charge * 0.5).to_array()?;
        let field = (&rising - &rising.sum()? / cells as f64).to_array()?;
        pushed::over((&mut *x, &mut *v), &concat((&field, field.slice(..1)))?, cells as f64)
            .update()?;
        (&field * &field * (0.5 * dx)).sum()
    })
    .progress(common::progress("stepping"))
    .record(STEPS)?
    .to_vec()?;
    let (x, v) = particles;
    println!("stepped   {} particles, {STEPS} times, in {:.2?}", x.len(), clock.elapsed());

    files.write("csv", |file| {
        writeln!(file, "time,field_energy")?;
        let mut rows = energies.iter().enumerate();
        rows.try_for_each(|(step, energy)| writeln!(file, "{:.1},{energy:e}", step as f64 * DT))
    })?;
    if !files.is_empty() {
        let mut density = device.filled([PIXELS; 2], 0.0)?;
        pixel::over(&x / cells as f64, &v).scatter_add(&mut density)?;
        let shades: Vec<f32> = density.to_vec()?.into_iter().map(f32::ln_1p).collect();
        files.write("png", |file| Picture::of_field([PIXELS; 2], &shades).write(file))?;
    }

    let [early, late] = LINEAR;
    let rate = 0.5 * (energies[late] / energies[early]).ln() / ((late - early) as f64 * DT);
    println!("growth    {rate:.4}, where theory gives {:.4}", theoretical_rate());
    check("the growth rate", rate / theoretical_rate() - 1.0, 0.02)
}

const PIXELS: usize = 400;

/// A particle's place in a picture of phase space, with velocities from 2 at the top to -2.
#[elementwise]
fn pixel(x: f64, v: f64) -> Option<([usize; 2], f32)> {
    let at = [0.5 - 0.25 * v, x];
    at.iter()
        .all(|part| (0.0..1.0).contains(part))
        .then(|| (at.map(|part| (part * PIXELS as f64) as usize), 1.0))
}

fn main() -> ExitCode {
    common::main(run)
}

#[test]
fn a_small_run_passes() {
    assert_eq!(common::trial(run, &["--cells", "64", "--per-cell", "16"]).unwrap().len(), 2);
}
