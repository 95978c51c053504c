//! Normal densities, which the sweeps of several axes share.

use std::array;

use tilefuse::prelude::*;

/// Each axis has the `correlation` with the one before it.
#[derive(Clone, Copy, Debug, Element)]
pub struct Normal<T: Real, const D: usize> {
    pub mass: T,
    pub centre: [T; D],
    pub widths: [T; D],
    pub correlation: T,
}

impl<T: Real, const D: usize> Normal<T, D> {
    /// Of mass 1.
    pub fn new(centre: [f64; D], widths: [f64; D], correlation: f64) -> Self {
        let [centre, widths] = [centre, widths].map(|each| each.map(T::of));
        Self { mass: T::ONE, centre, widths, correlation: T::of(correlation) }
    }

    /// An uncorrelated one in the unit cube, with about this `width`.
    pub fn in_cube(random: &mut fastrand::Rng, width: f64) -> Self {
        let centre = array::from_fn(|_| 0.1 + 0.8 * random.f64());
        let widths = array::from_fn(|_| width * (0.8 + 0.4 * random.f64()));
        Self { mass: T::of(0.2 + random.f64()), ..Self::new(centre, widths, 0.0) }
    }

    /// What such a one has inside that cube.
    pub fn mass_in_cube(&self) -> f64 {
        let share = |(centre, width): (&T, &T)| {
            let (centre, scale) = (centre.as_f64(), width.as_f64() * 2f64.sqrt());
            0.5 * (erf(centre / scale) + erf((1.0 - centre) / scale))
        };
        self.mass.as_f64() * self.centre.iter().zip(&self.widths).map(share).product::<f64>()
    }
}

#[integrand]
pub fn normal<T: Real, const D: usize>(x: [T; D], shape: Normal<T, D>) -> T {
    let (mut square, mut height, mut before) = (T::ZERO, shape.mass, T::ZERO);
    for (axis, &x) in x.iter().enumerate() {
        let here = (x - shape.centre[axis]) / shape.widths[axis];
        let correlation = if axis == 0 { T::ZERO } else { shape.correlation };
        let rest = (T::ONE - correlation * correlation).sqrt();
        square += ((here - correlation * before) / rest).powi(2);
        height /= rest * shape.widths[axis] * T::TAU.sqrt();
        before = here;
    }
    height * (T::of(-0.5) * square).exp()
}

#[integrand]
pub fn mixture<T: Real, const D: usize, const N: usize>(x: [T; D], shapes: [Normal<T, D>; N]) -> T {
    shapes.iter().map(|&shape| normal(x, shape)).sum()
}

/// A number between two, evenly in the logarithm.
pub fn between(random: &mut fastrand::Rng, least: f64, most: f64) -> f64 {
    least * (most / least).powf(random.f64())
}
