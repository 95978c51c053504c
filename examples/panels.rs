//! A boundary-element method: potential flow from a point source past a sphere, by GMRES on a kept tree.

use std::f64::consts::PI;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use common::options::{count, tolerance};
use common::output::Out;
use common::{Result, check, vtk};
use tilefuse::prelude::*;

/// Finds the sources on a unit sphere that let no flow through it, and compares them with the closed form.
#[derive(Parser)]
#[command(name = "panels")]
struct Options {
    /// The number of panels
    #[arg(long, default_value_t = 30_000, value_parser = count::<100>)]
    panels: usize,
    /// For the tree, and for the residual
    #[arg(long, default_value_t = 1e-5, value_parser = tolerance)]
    tolerance: f64,
    #[command(flatten)]
    out: Out,
}

/// The point source is on the z axis, this far from the centre.
const HEIGHT: f64 = 1.6;

const MOST_ITERATIONS: usize = 40;

#[derive(Clone, Copy, Element)]
struct Panel {
    #[position]
    centre: Vec3<f64>,
    normal: Vec3<f64>,
}

/// The flow out through a panel, from a source that has a place and a strength.
#[pairwise]
fn outflow(panel: Panel, (place, strength): (Vec3<f64>, f64)) -> f64 {
    let d = panel.centre - place;
    strength * panel.normal.dot(d) / (4.0 * PI * d.length().powi(3))
}

/// Points of a Fibonacci spiral, each of which stands for the same area.
fn centre(index: usize, count: usize) -> Vec3<f64> {
    let z = 1.0 - (2 * index + 1) as f64 / count as f64;
    let (sin, cos) = (PI * (3.0 - 5f64.sqrt()) * index as f64).sin_cos();
    let radius = (1.0 - z * z).sqrt();
    Vec3::new(radius * cos, radius * sin, z)
}

/// The density of sources at a point of the sphere: the sum of its series in Legendre polynomials.
fn exact(point: Vec3<f64>) -> f64 {
    let d = point - Vec3::Z * HEIGHT;
    let r = d.length();
    let line = ((r + HEIGHT + 1.0) / (r + HEIGHT - 1.0)).ln();
    (line - 1.0 / r - 2.0 * point.dot(d) / r.powi(3)) / (4.0 * PI)
}

fn dot(a: &Array<f64>, b: &Array<f64>) -> tilefuse::Result<f64> {
    (a * b).sum()?.item()
}

/// Solves `product(x) = right` with no restart, and gives the number of products too.
fn gmres(
    mut product: impl FnMut(&Array<f64>) -> tilefuse::Result<Array<f64>>,
    right: &Array<f64>,
    tolerance: f64,
) -> Result<(Array<f64>, usize)> {
    let norm = dot(right, right)?.sqrt();
    let mut basis = vec![(right / norm).to_array()?];
    // Givens rotations keep the Hessenberg matrix triangular, and turn the right side with it.
    let (mut columns, mut rotations, mut turned) = (Vec::new(), Vec::new(), vec![norm]);
    for k in 0..MOST_ITERATIONS {
        let (mut next, mut column) = (product(&basis[k])?, Vec::new());
        for known in &basis {
            let share = dot(&next, known)?;
            next = (&next - known * share).to_array()?;
            column.push(share);
        }
        let length = dot(&next, &next)?.sqrt();
        for (row, &(cos, sin)) in rotations.iter().enumerate() {
            let (a, b): (f64, f64) = (column[row], column[row + 1]);
            (column[row], column[row + 1]) = (cos * a + sin * b, cos * b - sin * a);
        }
        let pivot = column[k].hypot(length);
        let (cos, sin) = (column[k] / pivot, length / pivot);
        column[k] = pivot;
        turned.push(-sin * turned[k]);
        turned[k] *= cos;
        columns.push(column);
        rotations.push((cos, sin));
        if turned[k + 1].abs() <= tolerance * norm {
            let mut solution = right.device().filled([right.len()], 0.0)?;
            for (j, column) in columns.iter().enumerate().rev() {
                let weight = turned[j] / column[j];
                (0..j).for_each(|row| turned[row] -= weight * column[row]);
                solution = (&solution + &basis[j] * weight).to_array()?;
            }
            return Ok((solution, k + 1));
        }
        basis.push((&next / length).to_array()?);
    }
    Err(format!("GMRES did not converge in {MOST_ITERATIONS} iterations").into())
}

fn run(options: &Options, device: &Device) -> Result<()> {
    let (files, count) = (options.out.files("panels", &["vtk"])?, options.panels);
    let points: Vec<_> = (0..count).map(|index| centre(index, count)).collect();
    let panels = device.from_fn([count], |[i]| Panel { centre: points[i], normal: points[i] })?;
    let (places, area) = (device.upload(&points)?, 4.0 * PI / count as f64);

    // The panels never move, so the index builds one tree for all the products.
    let (mut index, clock) = (SpatialIndex::new(), Instant::now());
    let mut from_others = |density: &Array<f64>| {
        let pairs = outflow::over(&panels, zip((&places, density * area))).skip_self();
        pairs.tree(options.tolerance).with_index(&mut index).sum()
    };
    // A uniform density on a sphere drives a flow of just that size, which fixes each panel's own term.
    let own = (1.0 - &from_others(&device.filled([count], 1.0)?)?).to_array()?;
    let sink = device.upload(&[(Vec3::Z * HEIGHT, -1.0)])?;
    let right = outflow::over(&panels, &sink).sum()?;
    let product = |density: &Array<f64>| (&from_others(density)? + &own * density).to_array();
    let (density, products) = gmres(product, &right, options.tolerance)?;
    println!("{count} panels: {products} iterations in {:.2?}", clock.elapsed());

    let truth = device.from_fn([count], |[i]| exact(points[i]))?;
    let gap = (&density - &truth).to_array()?;
    let error = (dot(&gap, &gap)? / dot(&truth, &truth)?).sqrt();
    let through = density.to_vec()?.into_iter().zip(&points).map(|(size, &at)| (at, at * size));
    let through: Vec<_> = through.collect();
    files.write("vtk", |file| vtk::points(file, &through, &[]))?;
    check(
        "the density, against its closed form",
        error,
        10.0 * options.tolerance + 5.0 / count as f64,
    )
}

fn main() -> ExitCode {
    common::main(run)
}

#[test]
fn the_density_matches_its_closed_form() {
    assert_eq!(common::trial(run, &["--panels", "2000"]).unwrap().len(), 1);
}
