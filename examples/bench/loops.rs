//! Time loops of several calls a step, by `repeat` and by a `for` loop over the same body.

use tilefuse::State;
use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{duration, median_seconds};

#[stencil]
fn minus_laplacian(u: Window<f64, 2>) -> f64 {
    4.0 * u[[0, 0]] - u[[-1, 0]] - u[[1, 0]] - u[[0, -1]] - u[[0, 1]]
}

/// The curl, by differences towards this `side`.
#[device]
fn curl(field: &Window<Vec3, 3>, side: isize) -> Vec3 {
    let slope = |offset: [isize; 3]| (field[offset] - field[[0; 3]]) * side as f32;
    let (x, y, z) = (slope([side, 0, 0]), slope([0, side, 0]), slope([0, 0, side]));
    Vec3::new(y.z - z.y, z.x - x.z, x.y - y.x)
}

#[stencil]
fn magnetic(h: Vec3, e: Window<Vec3, 3>) -> Vec3 {
    h - curl(&e, 1) * 0.5
}

#[stencil]
fn electric(e: Vec3, h: Window<Vec3, 3>, inverse_permittivity: f32, step: usize) -> Vec3 {
    let phase = (step as f32 - 4.0) / 2.0;
    let source = if h.cell() == h.shape().map(|side| side / 2) {
        phase * (-phase * phase).exp()
    } else {
        0.0
    };
    e + curl(&h, -1) * (0.5 * inverse_permittivity) + Vec3::Z * source
}

/// An iteration of conjugate gradients on 128^2 cells.
pub fn conjugate_gradients(device: &Device) -> Result<()> {
    let load = device.from_fn([128; 2], |_| fastrand::f64())?;
    let start = || {
        Ok((
            device.filled([128; 2], 0.0)?,
            load.try_clone()?,
            load.try_clone()?,
            (&load * &load).sum()?,
        ))
    };
    let size = |state: &(Array<f64>, _, _, _)| state.0.sum()?.item();
    row((device, "cg-small", 200), start, size, |(x, r, d, norm), _| {
        let q = minus_laplacian::over(&*d).boundary(Boundary::Value(0.0)).apply()?;
        let alpha = (&*norm / &(&*d * &q).sum()?).to_array()?;
        *x = (&*x + &*d * &alpha).to_array()?;
        *r = (&*r - &q * &alpha).to_array()?;
        let next = (&*r * &*r).sum()?;
        *d = (&*r + &*d * (&next / &*norm)).to_array()?;
        *norm = next;
        Ok(())
    })
}

/// A step of Yee's scheme, as two stencils.
pub fn yee(device: &Device) -> Result<()> {
    let side = if device.is_gpu() { 384 } else { 160 };
    let medium = device.from_fn([side; 3], |[i, _, _]| if i < side / 2 { 1.0 } else { 0.25 })?;
    let start =
        || Ok((device.filled([side; 3], Vec3::ZERO)?, device.filled([side; 3], Vec3::ZERO)?));
    let size = |(e, _): &(Array<Vec3>, _)| Ok((e * e).sum()?.item()?.element_sum().into());
    row((device, &format!("yee {side}^3"), 48), start, size, |(e, h), step| {
        magnetic::over(&mut *h, &*e).boundary(Boundary::Periodic).steps(1)?;
        electric::over(e, &*h, &medium, step).boundary(Boundary::Periodic).steps(1)
    })
}

/// Both loops go from the `start`, which is timed with them, and must leave states of the same `size`.
fn row<S: State>(
    (device, name, steps): (&Device, &str, usize),
    start: impl Fn() -> tilefuse::Result<S>,
    size: impl Fn(&S) -> tilefuse::Result<f64>,
    body: impl Fn(&mut S, &Array<usize>) -> tilefuse::Result<()>,
) -> Result<()> {
    let time = |run: &dyn Fn(&mut S) -> tilefuse::Result<()>| -> Result<(f64, f64)> {
        let mut found = f64::NAN;
        let seconds = median_seconds(|| {
            let mut state = start()?;
            found = run(&mut state).and_then(|()| size(&state))?;
            Ok(())
        })?;
        Ok((seconds / steps as f64, found))
    };
    let (looped, found) = time(&|state| repeat(state, &body).steps(steps))?;
    let (plain, expected) =
        time(&|state| (0..steps).try_for_each(|step| body(state, &device.filled([], step)?)))?;
    if found != expected || found <= 0.0 {
        return Err(format!("{name} gives {found}, but its `for` loop {expected}").into());
    }
    println!(
        "{name}: {} a step, and by a `for` loop {}: {:.2}x",
        duration(looped),
        duration(plain),
        plain / looped
    );
    Ok(())
}
