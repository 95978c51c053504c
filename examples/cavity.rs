//! Lid-driven flow in a square cavity at a Reynolds number of 100, on a staggered grid.
//!
//! The side and the lid's speed are 1. The axes are `[y, x]`. The pressure lies in the cells, and each
//! component of the velocity on the faces that it crosses, so it has one more item along its own axis.

use std::process::ExitCode;
use std::time::Instant;

use Boundary::{Clamp, Fixed, OddAtFace, ValueAtFace};
use clap::Parser;
use common::options::count;
use common::output::Out;
use common::picture::Picture;
use common::{Result, check, vtk};
use tilefuse::prelude::*;

/// Drags the lid until the flow is steady, and checks it against Ghia, Ghia and Shin's tables.
#[derive(Parser)]
#[command(name = "cavity")]
struct Options {
    /// The cells along each side
    #[arg(long, default_value = "64", value_parser = count::<32>)]
    size: usize,
    #[command(flatten)]
    out: Out,
}

const VISCOSITY: f64 = 0.01;

/// The flow has settled by then.
const END: f64 = 15.0;

/// Those of Jacobi's method in each step. They go on from the last step's pressure, so they converge as the flow does.
const SWEEPS: usize = 24;

const Y: usize = 0;
const X: usize = 1;

// From tables I and II of U. Ghia, K. N. Ghia and C. T. Shin, J. Comput. Phys. 48 (1982), 387-411.

/// `(y, u)` along the vertical centre line.
#[rustfmt::skip]
const GHIA_U: [(f64, f64); 15] = [
    (0.0547, -0.03717), (0.0625, -0.04192), (0.0703, -0.04775), (0.1016, -0.06434), (0.1719, -0.10150),
    (0.2813, -0.15662), (0.4531, -0.21090), (0.5000, -0.20581), (0.6172, -0.13641), (0.7344, 0.00332),
    (0.8516, 0.23151), (0.9531, 0.68717), (0.9609, 0.73722), (0.9688, 0.78871), (0.9766, 0.84123),
];

/// `(x, v)` along the horizontal one.
#[rustfmt::skip]
const GHIA_V: [(f64, f64); 15] = [
    (0.0625, 0.09233), (0.0703, 0.10091), (0.0781, 0.10890), (0.0938, 0.12317), (0.1563, 0.16077),
    (0.2266, 0.17507), (0.2344, 0.17527), (0.5000, 0.05454), (0.8047, -0.24533), (0.8594, -0.22445),
    (0.9063, -0.16914), (0.9453, -0.10313), (0.9531, -0.08864), (0.9609, -0.07391), (0.9688, -0.05906),
];

/// The offset that is so far `along` an axis, and so far `across` it.
#[device]
fn offset(axis: usize, along: isize, across: isize) -> [isize; 2] {
    if axis == Y { [along, across] } else { [across, along] }
}

/// Carries and diffuses the velocity's component along `AXIS`, without the pressure.
#[stencil]
fn momentum<const AXIS: usize>(own: Window<f64, 2>, other: Window<f64, 2>, dt: f64, h: f64) -> f64 {
    let at = |along: isize, across: isize| own[offset(AXIS, along, across)];
    let centre = at(0, 0);
    let ahead = |side: isize| (centre + at(side, 0)).powi(2);
    let crossing = |face: isize| other[offset(AXIS, -1, face)] + other[offset(AXIS, 0, face)];
    let beside = (centre + at(0, 1)) * crossing(1) - (centre + at(0, -1)) * crossing(0);
    let carried = (ahead(1) - ahead(-1) + beside) / (4.0 * h);
    let curvature = (at(1, 0) + at(-1, 0) + at(0, 1) + at(0, -1) - 4.0 * centre) / (h * h);
    centre + dt * (VISCOSITY * curvature - carried)
}

#[stencil]
fn outflow(u: Window<f64, 2>, v: Window<f64, 2>) -> f64 {
    u[[0, 1]] - u[[0, 0]] + v[[1, 0]] - v[[0, 0]]
}

/// A damped sweep towards the pressure that cancels the outflow. It is in units of `h / dt`.
#[stencil]
fn relax(p: Window<f64, 2>, outflow: f64) -> f64 {
    0.2 * (p[[0, 0]] + p[[-1, 0]] + p[[1, 0]] + p[[0, -1]] + p[[0, 1]] - outflow)
}

#[stencil]
fn project<const AXIS: usize>(velocity: f64, p: Window<f64, 2>) -> f64 {
    velocity - (p[[0, 0]] - p[offset(AXIS, -1, 0)])
}

/// How far a component lies from a `(place, value)` of the tables, on the centre line that it crosses.
#[elementwise]
fn misfit((place, value): (f64, f64), component: Table<f64, 2>, axis: usize, cells: f64) -> f64 {
    let (middle, along) = (0.5 * cells, place * cells - 0.5);
    (component.linear(if axis == Y { [middle, along] } else { [along, middle] }) - value).abs()
}

fn run(options: &Options, device: &Device) -> Result<()> {
    let (n, h) = (options.size, 1.0 / options.size as f64);
    let dt = (0.2 * h * h / VISCOSITY).min(0.5 * h);
    let steps = (END / dt) as usize;
    let files = options.out.files("cavity", &["vtk", "png"])?;
    let p = device.filled([n, n], 0.0)?;
    let (u, v) = (device.filled([n, n + 1], 0.0)?, device.filled([n + 1, n], 0.0)?);
    // A component stays zero on the walls that it crosses. Along the others, it has the wall's speed.
    let walls_of_u = [(OddAtFace, ValueAtFace(1.0)), (Fixed(1), Fixed(1))];
    let walls_of_v = [Fixed(1), OddAtFace];

    let (mut flow, clock) = ((u, v, p), Instant::now());
    repeat(&mut flow, |(u, v, p), _| {
        let next =
            momentum::over::<X>(&mut *u, &*v, dt, h).staggered().boundary(walls_of_u).apply()?;
        momentum::over::<Y>(&mut *v, &*u, dt, h).staggered().boundary(walls_of_v).steps(1)?;
        *u = next;
        let excess = outflow::over(&*u, &*v).staggered().boundary(Clamp).apply()?;
        relax::over(&mut *p, &excess).boundary(Clamp).steps(SWEEPS)?;
        project::over::<X>(u, &*p).staggered().boundary(Clamp).steps(1)?;
        project::over::<Y>(v, &*p).staggered().boundary(Clamp).steps(1)
    })
    .progress(common::progress("stepping"))
    .steps(steps)?;
    let (u, v, p) = flow;
    println!("stepped   {n}^2 cells, {steps} times, in {:.2?}", clock.elapsed());

    if !files.is_empty() {
        let u = ((u.slice((.., ..n)) + u.slice((.., 1..))) * 0.5).to_vec()?;
        let v = ((v.slice((..n, ..)) + v.slice((1.., ..))) * 0.5).to_vec()?;
        let p = (&p * (h / dt)).to_vec()?;
        let fields = [("u", &u[..]), ("v", &v[..]), ("p", &p[..])];
        files.write("vtk", |file| vtk::grid(file, &[n, n], (0.5 * h, h), &fields))?;
        let speeds: Vec<f64> = u.iter().zip(&v).map(|(u, v)| u.hypot(*v)).collect();
        let lid_on_top: Vec<_> = speeds.chunks(n).rev().flatten().copied().collect();
        files.write("png", |file| Picture::of_field([n, n], &lid_on_top).write(file))?;
    }

    for (name, table, component, axis) in [("u", GHIA_U, &u, X), ("v", GHIA_V, &v, Y)] {
        let error =
            misfit::over(&device.upload(&table)?, component, axis, n as f64).max()?.item()?;
        check(&format!("{name} on its centre line, against Ghia, Ghia and Shin"), error, 0.01)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    common::main(run)
}

#[test]
fn a_small_run_passes() {
    assert_eq!(common::trial(run, &["--size", "32"]).unwrap().len(), 2);
}
