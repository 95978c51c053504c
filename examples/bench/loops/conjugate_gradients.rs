//! An iteration of conjugate gradients on 128^2 cells.

use tilefuse::prelude::*;

use super::Row;
use crate::Result;

#[stencil]
fn minus_laplacian(u: Window<f64, 2>) -> f64 {
    4.0 * u[[0, 0]] - u[[-1, 0]] - u[[1, 0]] - u[[0, -1]] - u[[0, 1]]
}

pub fn run(device: &Device) -> Result<()> {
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
    Row { device, name: "cg-small", shape: &[128; 2], steps: 200 }
        .time(start, size, |(x, r, d, norm), _| {
            let q = minus_laplacian::over(&*d).boundary(Boundary::Value(0.0)).apply()?;
            let alpha = (&*norm / &(&*d * &q).sum()?).to_array()?;
            *x = (&*x + &*d * &alpha).to_array()?;
            *r = (&*r - &q * &alpha).to_array()?;
            let next = (&*r * &*r).sum()?;
            *d = (&*r + &*d * (&next / &*norm)).to_array()?;
            *norm = next;
            Ok(())
        })
        .map(drop)
}
