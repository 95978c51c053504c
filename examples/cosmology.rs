//! Distances, volumes and a correlation function for many flat universes: integrals that are cumulative,
//! that nest, and that oscillate. Lengths are in Mpc / h.

use std::f64::consts::PI;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use common::options::{Source, tolerance};
use common::output::Out;
use common::{Result, check, table};
use tilefuse::prelude::*;

/// Finds comoving distances, a comoving volume and a correlation function for each of many cosmologies.
#[derive(Parser)]
#[command(name = "cosmology")]
struct Options {
    /// How many random sets to make, or a CSV file with matter, h [default: 1e5 on a GPU, else 2000]
    #[arg(long, value_name = "COUNT|FILE")]
    sets: Option<Source>,
    /// The relative error to reach in distances and volumes
    #[arg(long, default_value = "1e-8", value_parser = tolerance)]
    tolerance: f64,
    #[command(flatten)]
    out: Out,
}

#[derive(Clone, Copy, Element)]
struct Universe {
    /// Matter's share of the critical density. The cosmological constant has the rest.
    matter: f64,
    /// The Hubble constant, in 100 km / s / Mpc.
    h: f64,
}

const HUBBLE_DISTANCE: f64 = 2_997.924_58;

/// Those of the distances. The last is the surface of last scattering.
const REDSHIFTS: [f64; 6] = [0.1, 0.5, 1.0, 2.0, 5.0, 1090.0];

/// The redshift within which the volume is taken, and the separation at which the correlation is.
const SURVEY_DEPTH: f64 = 2.0;
const SEPARATION: f64 = 10.0;

/// The spectrum's table has so many nodes, evenly spaced in the logarithm of the wavenumber from `-SPAN` to `SPAN`.
const NODES: usize = 1 << 15;
const SPAN: f64 = 10.0;

/// What interpolating in that table allows.
const TABLE_TOLERANCE: f64 = 1e-4;

/// How many rows are shown when none are written.
const SHOWN: usize = 5;

/// The comoving distance for each unit of redshift.
#[integrand]
fn distance(z: f64, universe: Universe) -> f64 {
    HUBBLE_DISTANCE / (universe.matter * (1.0 + z).powi(3) + 1.0 - universe.matter).sqrt()
}

/// The volume for each unit of redshift. The distance's error and status carry into it.
#[integrand]
fn shell(z: f64, universe: Universe, tolerance: f64) -> Estimate<f64> {
    let mut found = quad(0.0, z, tolerance, |nearer: f64| distance(nearer, universe));
    let weight = 4.0 * PI * found.value * distance(z, universe);
    (found.value, found.error) = (weight * found.value, 2.0 * weight * found.error);
    found
}

/// The Fourier transform of an isotropic spectrum, whose logarithm is tabulated in units of its turnover.
#[integrand]
fn correlation(k: f64, universe: Universe, r: f64, spectrum: Table<f64, 1>) -> f64 {
    let place = (k / (universe.matter * universe.h)).ln();
    let inside = spectrum.linear([(place + SPAN) * ((NODES - 1) as f64 / (2.0 * SPAN))]);
    // Past its table the spectrum falls as the fourth power.
    let power = (inside - 4.0 * (place - SPAN).max(0.0)).exp();
    k * power * (k * r).sin() / (2.0 * PI * PI * r)
}

/// The logarithm of `1 / (1 + q^2)^2`. A Boltzmann code's output would take its place.
fn spectrum(node: usize) -> f64 {
    let place = SPAN * (2.0 * node as f64 / (NODES - 1) as f64 - 1.0);
    -2.0 * (2.0 * place).exp().ln_1p()
}

/// The distance is a difference of two hypergeometric functions, F(1, 1/2; 7/6; x).
fn exact_distance(z: f64, Universe { matter, .. }: Universe) -> f64 {
    let beyond = |scale: f64| {
        let rate = matter * scale.powi(3) + 1.0 - matter;
        let ratio =
            |n: u32| (f64::from(n) + 0.5) / (f64::from(n) + 7.0 / 6.0) * (1.0 - matter) / rate;
        2.0 * scale / rate.sqrt()
            * (0..(40.0 / matter) as u32).rfold(1.0, |rest, n| 1.0 + ratio(n) * rest)
    };
    HUBBLE_DISTANCE * (beyond(1.0) - beyond(1.0 + z))
}

/// The distances, the volume and the correlation.
fn closed_forms(universe: Universe) -> impl Iterator<Item = f64> {
    let turnover = universe.matter * universe.h;
    let volume = 4.0 / 3.0 * PI * exact_distance(SURVEY_DEPTH, universe).powi(3);
    let correlation = turnover.powi(3) * (-turnover * SEPARATION).exp() / (8.0 * PI);
    REDSHIFTS.map(|z| exact_distance(z, universe)).into_iter().chain([volume, correlation])
}

fn run(options: &Options, device: &Device) -> Result<()> {
    let files = options.out.files("cosmology", &["csv"])?;
    let mut random = fastrand::Rng::with_seed(1);
    let by_default = Source::Generated(if device.is_gpu() { 100_000 } else { 2000 });
    let sets: Vec<[f64; 2]> = match options.sets.as_ref().unwrap_or(&by_default) {
        Source::File(path) => table::read(path, &[&["matter"], &["h"]])?.rows,
        &Source::Generated(count) => {
            (0..count).map(|_| [0.1, 0.5].map(|least| least + 0.4 * random.f64())).collect()
        }
    };
    let sets: Vec<_> = sets.into_iter().map(|[matter, h]| Universe { matter, h }).collect();
    if let Some(set) =
        sets.iter().position(|set| !(0.01..=1.0).contains(&set.matter) || set.h <= 0.0)
    {
        return Err(
            format!("set {} needs a `matter` from 0.01 to 1, and an `h` over 0", set + 1).into()
        );
    }
    let (universes, redshifts) = (device.upload(&sets)?, device.upload(&REDSHIFTS)?);
    let (table, tolerance) = (device.from_fn([NODES], |[node]| spectrum(node))?, options.tolerance);

    let timed = |what: &str, call: tilefuse::Integral<f64, f64>| {
        let clock = Instant::now();
        let found = call.integrate(device)?.to_vec()?;
        println!("found     the {what} of {} sets in {:.2?}", sets.len(), clock.elapsed());
        Result::Ok(found)
    };
    let distances = timed(
        "distances",
        distance::over(0.0, &redshifts, &universes).cumulative().rel_tol(tolerance),
    )?;
    let volumes = timed(
        "volumes",
        shell::over(0.0, SURVEY_DEPTH, &universes, tolerance / 8.0).rel_tol(tolerance),
    )?;
    let transform = correlation::over(0.0, f64::INFINITY, &universes, SEPARATION, &table);
    let correlations =
        timed("correlations", transform.oscillating(PI / SEPARATION).rel_tol(TABLE_TOLERANCE))?;

    let row = |(k, distances): (usize, &[_])| {
        (sets[k], [distances, &[volumes[k], correlations[k]]].concat())
    };
    let rows: Vec<_> = distances.chunks(REDSHIFTS.len()).enumerate().map(row).collect();
    files.write("csv", |file| write_rows(file, &rows))?;
    if files.is_empty() {
        write_rows(&mut io::stdout(), &rows[..rows.len().min(SHOWN)])?;
    }

    let mut worst = [0.0_f64; 3];
    for (set, (universe, found)) in rows.iter().enumerate() {
        for (column, (found, exact)) in found.iter().zip(closed_forms(*universe)).enumerate() {
            if found.status != Status::Converged {
                return Err(format!("set {} ended as {:?}", set + 1, found.status).into());
            }
            let worst = &mut worst[column.saturating_sub(REDSHIFTS.len() - 1)];
            *worst = worst.max((found.value / exact - 1.0).abs());
        }
    }
    check("the worst distance, against its closed form", worst[0], tolerance)?;
    check("the worst volume", worst[1], tolerance)?;
    check("the worst correlation", worst[2], TABLE_TOLERANCE)
}

fn write_rows(file: &mut dyn Write, rows: &[(Universe, Vec<Estimate<f64>>)]) -> io::Result<()> {
    write!(file, "matter,h")?;
    let names = REDSHIFTS.map(|z| format!("distance_{z}")).into_iter();
    for name in names.chain(["volume", "correlation"].map(String::from)) {
        write!(file, ",{name},{name}_error")?;
    }
    for (Universe { matter, h }, found) in rows {
        write!(file, "\n{matter:?},{h:?}")?;
        found
            .iter()
            .try_for_each(|found| write!(file, ",{:?},{:.1e}", found.value, found.error))?;
    }
    writeln!(file)
}

fn main() -> ExitCode {
    common::main(run)
}

#[test]
fn a_few_universes_match_their_closed_forms() {
    common::trial(run, &["--sets", "8"]).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "h,matter\n0.7,0\n").unwrap();
    let error = common::trial(run, &["--sets", file.path().to_str().unwrap()]).unwrap_err();
    assert!(error.to_string().contains("set 1 needs"), "{error}");
}
