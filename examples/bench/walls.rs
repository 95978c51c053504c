//! Computed walls, boxes, staggered windows and batches, each beside a plain call on as many cells.

use Boundary::{Clamp, MirrorAtFace, Periodic, ValueAtFace};
use tilefuse::prelude::*;

use crate::Result;
use crate::measure::median_seconds;

const STEPS: usize = 24;

#[stencil]
fn heat<const D: usize>(u: Window<f32, D>, rate: f32) -> f32 {
    let mut change = -2.0 * D as f32 * u[[0; D]];
    for axis in 0..D {
        let beside = |by: isize| u[std::array::from_fn(|k| if k == axis { by } else { 0 })];
        change += beside(-1) + beside(1);
    }
    u[[0; D]] + rate * change
}

#[stencil]
fn divergence(u: Window<f32, 2>, v: Window<f32, 2>) -> f32 {
    u[[1, 0]] - u[[0, 0]] + v[[0, 1]] - v[[0, 0]]
}

pub fn run(device: &Device) -> Result<()> {
    let (side, edge) = if device.is_gpu() { (8192, 256) } else { (1024, 64) };
    let cells = side * side;
    println!("\n{:32} {:>8} {:>8}   ratio", format!("{cells} cells"), "ms", "plain");
    let ones = |shape: &[usize]| device.filled(shape, 1.0_f32);
    let (mut plane, mut wider) = (ones(&[side; 2])?, ones(&[side + 2; 2])?);

    let mirror =
        time(device, || heat::over::<2>(&mut plane, 0.1).boundary(MirrorAtFace).steps(STEPS))?;
    let face = || heat::over::<2>(&mut plane, 0.1).boundary(ValueAtFace(1.0)).steps(STEPS);
    print_row("ValueAtFace", time(device, face)?, mirror);
    let inner = || {
        let inner = wider.slice_mut((1..=side, 1..=side));
        heat::over::<2>(inner, 0.1).boundary(MirrorAtFace).steps(STEPS)
    };
    print_row("a box", time(device, inner)?, mirror);

    let (u, v) = (ones(&[side + 1, side])?, ones(&[side, side + 1])?);
    let alike = || divergence::over(&plane, &plane).boundary(Clamp).apply().map(drop);
    let staggered = || divergence::over(&u, &v).staggered().boundary(Clamp).apply().map(drop);
    print_row("staggered", time(device, staggered)?, time(device, alike)?);

    batch(device, [cells], [1024])?;
    batch(device, [side; 2], [64; 2])?;
    batch(device, [cells / (edge * edge), edge, edge], [32; 3])
}

/// Grids of the shape `each`, with a rate for each, against one `whole`.
fn batch<const D: usize>(device: &Device, whole: [usize; D], each: [usize; D]) -> Result<()> {
    let mut one = device.filled(whole, 1.0)?;
    let plain = time(device, || heat::over::<D>(&mut one, 0.1).boundary(Periodic).steps(STEPS))?;
    let count = one.len() / each.iter().product::<usize>();
    let shape = [&[count], &each[..]].concat();
    let rates = device.filled([&[count], &[1; D][..]].concat(), 0.1)?;
    let mut many = one.reshape(&shape)?;
    let batched = time(device, || {
        heat::over::<D>(&mut many, rates.broadcast(&shape))
            .batched()
            .boundary(Periodic)
            .steps(STEPS)
    })?;
    print_row(&format!("{count} grids of {each:?}"), batched, plain);
    Ok(())
}

fn time(device: &Device, mut call: impl FnMut() -> tilefuse::Result<()>) -> Result<f64> {
    median_seconds(|| Ok(call().and_then(|()| device.synchronize())?))
}

fn print_row(name: &str, seconds: f64, plain: f64) {
    println!("{name:32} {:8.2} {:8.2} {:6.2}x", 1e3 * seconds, 1e3 * plain, seconds / plain);
}
