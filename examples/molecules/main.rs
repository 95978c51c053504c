//! Lennard-Jones dynamics in a periodic box, in units where sigma, epsilon and mass are 1.
//!
//! The defaults are those of the LAMMPS melt benchmark, `in.lj`.

mod fluid;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use common::options::{count, positive};
use common::output::Out;
use common::picture::{COLOURS, Picture};
use common::{Result, check, table, vtk};
use tilefuse::prelude::*;

use fluid::{DAMPING_TIME, DENSITY, DT, Fluid, Report};

/// Melts a crystal, and finds its temperature, energy, pressure and radial distribution.
#[derive(Parser)]
#[command(name = "molecules")]
struct Options {
    /// The crystal's cells along each side. Each holds four atoms
    #[arg(long, default_value = "20", value_parser = count::<3>)]
    cells: usize,
    /// The steps to take
    #[arg(long, default_value = "100", value_parser = count::<0>)]
    steps: usize,
    /// The steps from one report to the next
    #[arg(long, default_value = "20", value_parser = count::<1>)]
    every: usize,
    /// The temperature at the start
    #[arg(long, default_value = "1.44", value_parser = positive)]
    temperature: f64,
    /// Holds this temperature by a Langevin thermostat. Without it, the energy is conserved
    #[arg(long, value_name = "TEMPERATURE", value_parser = positive)]
    thermostat: Option<f64>,
    /// Joins one in fourteen pairs of neighbours by a spring
    #[arg(long)]
    bonds: bool,
    #[command(flatten)]
    out: Out,
}

/// The thermostat is given ten damping times to reach its target.
const SETTLING_STEPS: usize = (10.0 * DAMPING_TIME / DT).round() as usize;

fn run(options: &Options, device: &Device) -> Result<()> {
    let &Options { cells, steps, every, temperature, thermostat, bonds, .. } = options;
    let files = options.out.files("molecules", &["csv", "vtk", "png"])?;
    let mut fluid = Fluid::new(device, cells, temperature, bonds)?;
    let bar = common::bar("stepping", steps);
    let report = |step: usize, fluid: &Fluid| -> Result<Report> {
        let report @ Report { temperature, potential, total, pressure } = fluid.report()?;
        bar.set_position(step as u64);
        bar.suspend(|| {
            println!("{step:<9} {temperature:11.4} {potential:11.6} {total:11.6} {pressure:11.4}")
        });
        Ok(report)
    };

    println!("step      temperature   potential       total    pressure");
    let first = report(0, &fluid)?;
    let (mut last, mut time) = (first, Duration::ZERO);
    for start in (0..steps).step_by(every) {
        let (end, clock) = (steps.min(start + every), Instant::now());
        fluid.advance(start..end, thermostat)?;
        device.synchronize()?;
        time += clock.elapsed();
        last = report(end, &fluid)?;
    }
    drop(bar);
    let (at, velocity) = &fluid.atoms;
    let (len, bonds) = (at.len(), fluid.bonds());
    println!("stepped   {len} atoms with {bonds} bonds, {steps} times, in {time:.2?}");

    if !files.is_empty() {
        let (radial, points) = (fluid.radial_distribution()?, zip((at, velocity)).to_vec()?);
        files.write("csv", |file| table::write(file, ["r", "g"], radial.iter().copied()))?;
        files.write("vtk", |file| vtk::points(file, &points, &[]))?;
        files.write("png", |file| plot(&radial).write(file))?;
    }

    check_against_lammps(first, len, temperature)?;
    match thermostat {
        None => {
            let scale = (1.5 * temperature).max(-first.potential);
            check("the drift in energy", (last.total - first.total) / scale, 2e-3)
        }
        Some(_) if steps < SETTLING_STEPS => {
            println!("unchecked the temperature, which takes {SETTLING_STEPS} steps to settle");
            Ok(())
        }
        Some(target) => {
            // The temperature of so many atoms fluctuates by this share of itself.
            let deviation = (2.0 / (3 * len) as f64).sqrt();
            check("the temperature", last.temperature / target - 1.0, 0.01 + 4.0 * deviation)
        }
    }
}

/// The first line that LAMMPS prints for its melt. Bonds start at rest, and so add nothing to it.
fn check_against_lammps(crystal: Report, atoms: usize, temperature: f64) -> Result<()> {
    const ENERGY: f64 = -6.773368;
    const PRESSURE: f64 = -5.0197;
    // Only the ideal gas's part of the pressure depends on the size and the temperature.
    let ideal = |atoms: usize, temperature: f64| DENSITY * temperature * (1.0 - 1.0 / atoms as f64);
    let pressure = PRESSURE + ideal(atoms, temperature) - ideal(32_000, 1.44);
    check("the crystal's energy", crystal.potential - ENERGY, 1e-5)?;
    check("the crystal's pressure", crystal.pressure - pressure, 1e-4)
}

fn plot(radial: &[[f64; 2]]) -> Picture {
    let mut plot = Picture::blank([0.0, -0.1], [4.0, 4.0]);
    for whole in [0.0, 1.0, 2.0, 3.0] {
        plot.line([0.0, whole], [4.0, whole], COLOURS[9]);
        plot.line([whole, 0.0], [whole, 4.0], COLOURS[9]);
    }
    radial.windows(2).for_each(|two| plot.line(two[0], two[1], COLOURS[0]));
    plot
}

fn main() -> ExitCode {
    common::main(run)
}

#[test]
fn the_crystal_of_32_000_atoms_gives_the_first_line_of_the_lammps_melt() {
    let fluid = Fluid::new(&common::test_device(), 20, 1.44, false).unwrap();
    assert_eq!(fluid.atoms.0.len(), 32_000);
    check_against_lammps(fluid.report().unwrap(), 32_000, 1.44).unwrap();
}

#[test]
fn the_thermostat_heats_and_cools_to_its_target() {
    for target in ["0.3", "2.5"] {
        common::trial(run, &["--cells", "4", "--steps", "220", "--thermostat", target]).unwrap();
    }
}

#[test]
fn a_small_run_with_bonds_keeps_its_energy_and_has_a_first_shell_of_neighbours() {
    let files = common::trial(run, &["--cells", "4", "--steps", "100", "--bonds"]).unwrap();
    let rows = str::from_utf8(&files[0]).unwrap().lines().skip(1);
    let rows = rows
        .map(|row| row.split_once(',').unwrap())
        .map(|(r, g)| [g, r].map(|x| x.parse::<f64>().unwrap()));
    let [height, radius] = rows.max_by(|a, b| a[0].total_cmp(&b[0])).unwrap();
    assert!((2.0..4.0).contains(&height) && (1.0..1.2).contains(&radius), "{height} at {radius}");
}
