//! Kernels for Python. Each function takes the tensors of PyTorch, JAX, CuPy or NumPy, and runs on their device.

use std::time::Instant;

use pyo3::prelude::*;
use tilefuse::prelude::*;

/// A straight piece of a vortex. In a tensor it is a row of seven numbers.
#[derive(Clone, Copy, Element)]
struct Segment {
    start: Vec3,
    end: Vec3,
    circulation: f32,
}

#[pairwise]
fn biot_savart(point: Vec3, segment: Segment, core: f32) -> Vec3 {
    let (a, b) = (point - segment.start, point - segment.end);
    let (la, lb) = (a.length(), b.length());
    let scale = (la + lb) / (la * lb * (la * lb + a.dot(b)) + core);
    a.cross(b) * (segment.circulation / (4.0 * std::f32::consts::PI) * scale)
}

/// The velocity that vortex segments induce at each point.
#[pyfunction]
fn velocity(points: Array<Vec3>, segments: Array<Segment>, core: f32) -> PyResult<Array<Vec3>> {
    Ok(biot_savart::over(&points, &segments, core).sum()?)
}

#[elementwise]
fn advanced(point: Vec3, velocity: Vec3, dt: f32) -> Vec3 {
    point + velocity * dt
}

/// Where the points are after some of Euler's steps. The caller's tensor stays as it is.
#[pyfunction]
fn advect(
    mut points: Array<Vec3>,
    segments: Array<Segment>,
    core: f32,
    dt: f32,
    steps: usize,
) -> PyResult<Array<Vec3>> {
    repeat(&mut points, |points, _| {
        let velocities = biot_savart::over(&*points, &segments, core).sum()?;
        advanced::over(points, &velocities, dt).update()
    })
    .steps(steps)?;
    Ok(points)
}

#[pairwise]
fn gaussian<T: Real>(x: Vec3<T>, (y, weight): (Vec3<T>, T), gamma: T) -> T {
    weight * (-gamma * x.distance_squared(y)).exp()
}

#[elementwise]
fn position<T: Real>((y, _): (Vec3<T>, T)) -> Vec3<T> {
    y
}

#[elementwise]
fn weight<T: Real>((_, weight): (Vec3<T>, T)) -> T {
    weight
}

/// The gradients in `x`, `y` and `weights`.
type Gradients<T> = (Array<Vec3<T>>, Array<Vec3<T>>, Array<T>);

/// A Python function is not generic, so each type of float has its own.
macro_rules! gaussian_sums {
    ($float:ty, $sum:ident, $backward:ident) => {
        /// For each `x`, the sum of `weight * exp(-gamma * |x - y|^2)` over all `y`.
        #[pyfunction]
        fn $sum(
            x: Array<Vec3<$float>>,
            y: Array<Vec3<$float>>,
            weights: Array<$float>,
            gamma: $float,
        ) -> PyResult<Array<$float>> {
            Ok(gaussian::over(&x, zip((&y, &weights)), gamma).sum()?)
        }

        /// The gradients of `cotangent` times those sums, in `x`, `y` and `weights`.
        #[pyfunction]
        fn $backward(
            x: Array<Vec3<$float>>,
            y: Array<Vec3<$float>>,
            weights: Array<$float>,
            gamma: $float,
            cotangent: Array<$float>,
        ) -> PyResult<Gradients<$float>> {
            let call = || gaussian::over(&x, zip((&y, &weights)), gamma);
            let (by_x, by_sources) =
                (call().grad_targets(&cotangent)?, call().grad_sources(&cotangent)?);
            Ok((by_x, position::over(&by_sources).apply()?, weight::over(&by_sources).apply()?))
        }
    };
}

gaussian_sums!(f32, gaussian_sum, gaussian_sum_backward);
gaussian_sums!(f64, gaussian_sum_f64, gaussian_sum_backward_f64);

/// The seconds that each of so many `calls` of `gaussian_sum` takes from Rust, on arrays of tilefuse's own.
#[pyfunction]
fn time_gaussian_sum(
    x: Array<Vec3>,
    y: Array<Vec3>,
    weights: Array<f32>,
    gamma: f32,
    calls: usize,
) -> PyResult<Vec<f64>> {
    let (x, y, weights) = (x.try_clone()?, y.try_clone()?, weights.try_clone()?);
    let time = |_| {
        let clock = Instant::now();
        gaussian::over(&x, zip((&y, &weights)), gamma).sum()?.device().synchronize()?;
        Ok(clock.elapsed().as_secs_f64())
    };
    (0..calls).map(time).collect()
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        advect, gaussian_sum, gaussian_sum_backward, gaussian_sum_backward_f64, gaussian_sum_f64,
        time_gaussian_sum, velocity,
    };
}
