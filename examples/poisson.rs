//! Poisson's equation in the unit square and cube, with zero walls, by three iterations.

use std::f64::consts::PI;
use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use common::options::count;
use common::output::Out;
use common::picture::Picture;
use common::{Result, check, vtk};
use tilefuse::prelude::*;

/// Solves -∇²u = f on three grids, and shows that the error falls with the square of the spacing.
#[derive(Parser)]
#[command(name = "poisson")]
struct Options {
    /// The intervals along each side of the finest grid [default: 128 in 2D, 48 in 3D]
    #[arg(long, value_parser = count::<16>)]
    size: Option<usize>,
    /// 2 or 3 [default: both, and 3 for --out]
    #[arg(long, value_parser = clap::value_parser!(u8).range(2..=3))]
    dimensions: Option<u8>,
    /// [default: each in turn]
    #[arg(long)]
    method: Option<Method>,
    #[command(flatten)]
    out: Out,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Method {
    Jacobi,
    /// Over-relaxed, with one colour a step
    RedBlack,
    #[value(alias = "cg")]
    ConjugateGradients,
}

/// The sum of the nearest cells.
#[device]
fn around<const D: usize>(u: &Window<f64, D>) -> f64 {
    let along =
        |axis: usize, side: isize| u[std::array::from_fn(|k| if k == axis { side } else { 0 })];
    (0..D).map(|axis| along(axis, -1) + along(axis, 1)).sum()
}

/// A `load` is `f` times the square of the spacing.
#[stencil]
fn jacobi<const D: usize>(u: Window<f64, D>, load: f64) -> f64 {
    (around(&u) + load) / (2 * D) as f64
}

#[stencil]
fn red_black<const D: usize>(u: Window<f64, D>, load: f64, boost: f64) -> f64 {
    let (old, is_due) = (u[[0; D]], (u.cell().iter().sum::<usize>() + u.step()).is_multiple_of(2));
    if is_due { old + boost * ((around(&u) + load) / (2 * D) as f64 - old) } else { old }
}

#[stencil]
fn operator<const D: usize>(u: Window<f64, D>) -> f64 {
    (2 * D) as f64 * u[[0; D]] - around(&u)
}

/// `keep * old + add * x`, where each factor is a ratio of sums that never leave the device.
#[elementwise]
fn mixed(old: f64, keep: f64, add: f64, x: f64) -> f64 {
    keep * old + add * x
}

#[elementwise]
fn ratio(above: f64, below: f64, sign: f64) -> f64 {
    if below == 0.0 { 0.0 } else { sign * above / below }
}

#[elementwise]
fn is_within(norm: f64, enough: f64) -> bool {
    norm <= enough
}

#[elementwise]
fn gap(a: f64, b: f64) -> f64 {
    (a - b).abs()
}

/// Iterates until the error is about `goal`, and gives the steps that it took.
fn solve<const D: usize>(
    method: Method,
    u: &mut Array<f64>,
    load: &Array<f64>,
    goal: f64,
) -> tilefuse::Result<usize> {
    let (h, walls) = (1.0 / (u.shape()[0] - 1) as f64, Boundary::Fixed(1));
    // The share of the slowest error that a step removes, and so the steps to allow.
    let rate = if method == Method::Jacobi { 0.5 * (PI * h).powi(2) } else { PI * h };
    let most = (1.5 * goal.recip().ln() / rate) as usize;
    let call = match method {
        Method::Jacobi => jacobi::over::<D>(u, load),
        Method::RedBlack => red_black::over::<D>(u, load, 2.0 / (1.0 + (PI * h).sin())),
        Method::ConjugateGradients => return conjugate_gradients::<D>(u, load, goal, most),
    };
    Ok(call.boundary(walls).progress(common::progress("solving")).until(goal * rate, most)?.steps)
}

fn conjugate_gradients<const D: usize>(
    u: &mut Array<f64>,
    load: &Array<f64>,
    goal: f64,
    most: usize,
) -> tilefuse::Result<usize> {
    let norm = (load * load).sum()?;
    let enough = goal * goal * norm.item()?;
    let mut state = (u, load.try_clone()?, load.try_clone()?, norm);
    let iteration = repeat(&mut state, |(u, residual, direction, norm), _| {
        let image = operator::over::<D>(&*direction).boundary(Boundary::Fixed(1)).apply()?;
        let curvature = (&*direction * &image).sum()?;
        mixed::over(&mut **u, 1.0, ratio::over(&*norm, &curvature, 1.0), &*direction).update()?;
        mixed::over(&mut *residual, 1.0, ratio::over(&*norm, &curvature, -1.0), &image).update()?;
        let next = (&*residual * &*residual).sum()?;
        mixed::over(direction, ratio::over(&next, &*norm, 1.0), 1.0, &*residual).update()?;
        *norm = next;
        is_within::over(&*norm, enough).apply()
    });
    Ok(iteration.progress(common::progress("solving")).until(most)?.steps)
}

/// The solution, which is a product of `x (1 - x) exp(x)` along each axis, and its load.
fn known<const D: usize>(cell: [usize; D], size: usize) -> (f64, f64) {
    if cell.iter().any(|&index| index == 0 || index == size) {
        return (0.0, 0.0);
    }
    let at = cell.map(|index| index as f64 / size as f64);
    let u: f64 = at.iter().map(|x| x * (1.0 - x) * x.exp()).product();
    (u, u * at.iter().map(|x| (x + 3.0) / (1.0 - x)).sum::<f64>() / (size as f64).powi(2))
}

/// Solves on three grids, and gives the finest solution and the order at which the error fell.
fn study<const D: usize>(
    device: &Device,
    method: Method,
    size: usize,
) -> Result<(Array<f64>, f64)> {
    let (mut u, mut order, mut last) = (device.filled([], 0.0)?, f64::NAN, None);
    for size in [size / 4, size / 2, size] {
        let exact = device.from_fn([size + 1; D], |cell| known(cell, size).0)?;
        let load = device.from_fn([size + 1; D], |cell| known(cell, size).1)?;
        u = device.filled([size + 1; D], 0.0)?;
        let (h, clock) = (1.0 / size as f64, Instant::now());
        let steps = solve::<D>(method, &mut u, &load, 1e-3 * h * h)?;
        let (error, time) = (gap::over(&u, &exact).max()?.item()?, clock.elapsed());
        print!("{D}D {size:6} {method:?}: {steps} steps in {time:.2?}, error {error:.3e}");
        if let Some((coarse_h, coarse_error)) = last.replace((h, error)) {
            order = (coarse_error / error).log(coarse_h / h);
            print!(", order {order:.3}");
        }
        println!();
    }
    Ok((u, order))
}

fn run(options: &Options, device: &Device) -> Result<()> {
    let files = options.out.files("poisson", &["vtk", "png"])?;
    let (mut u, mut worst) = (device.filled([], 0.0)?, 0.0);
    for dimensions in options.dimensions.map_or(2..=3, |only| only..=only) {
        for &method in
            options.method.as_ref().map_or(Method::value_variants(), std::slice::from_ref)
        {
            let order;
            (u, order) = match dimensions {
                2 => study::<2>(device, method, options.size.unwrap_or(128))?,
                _ => study::<3>(device, method, options.size.unwrap_or(48))?,
            };
            worst = std::cmp::max_by(worst, (order - 2.0).abs(), f64::total_cmp);
        }
    }
    let (values, side) = (u.to_vec()?, u.shape()[0]);
    let spacing = 1.0 / (side - 1) as f64;
    files.write("vtk", |file| vtk::grid(file, u.shape(), (0.0, spacing), &[("u", &values)]))?;
    let middle =
        values.chunks(side * side).nth(values.len() / (2 * side * side)).unwrap_or_default();
    files.write("png", |file| Picture::of_field([side; 2], middle).write(file))?;
    check("the order of convergence, against 2", worst, 0.1)
}

fn main() -> ExitCode {
    common::main(run)
}

#[test]
fn each_method_is_of_second_order_in_2d_and_3d() {
    assert_eq!(common::trial(run, &["--size", "16"]).unwrap().len(), 2);
}
