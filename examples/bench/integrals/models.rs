//! The integrands, their random parameters, and their integrals in closed form.

use tilefuse::prelude::*;
use tilefuse::special::bessel_j;

use crate::Result;

#[derive(Clone, Copy, Element)]
pub struct Wave<T: Real> {
    pub a: T,
    pub b: T,
    pub c: T,
}

#[integrand]
pub fn moment<T: Real>(x: T, wave: Wave<T>) -> T {
    x * (-wave.a * x).exp() * (wave.b * x + wave.c).cos()
}

/// A wave along the diagonal of the unit cube.
#[integrand]
pub fn ripple<const D: usize>(x: [f64; D], wave: Wave<f64>) -> f64 {
    let mut sum = 0.0;
    for coordinate in x {
        sum += coordinate;
    }
    2.0 + (wave.a * sum / D as f64 + wave.c).cos()
}

#[elementwise]
fn random_wave<T: Real>([i]: [usize; 1], batch: Batch) -> Wave<T> {
    let mut random = Random::new(batch.seed, i as u64);
    let fastest = if i == batch.len / 2 { batch.middle_frequency } else { 0.0 };
    Wave {
        a: T::of(5.0 * random.uniform::<f64>()),
        b: T::of((50.0 * random.uniform::<f64>()).max(fastest)),
        c: T::of(3.0 * random.uniform::<f64>()),
    }
}

/// Random waves, which the device and the host can each make.
#[derive(Clone, Copy, Element)]
pub struct Batch {
    pub len: usize,
    /// The least frequency of the wave in the middle.
    pub middle_frequency: f64,
    pub seed: u64,
}

impl Batch {
    pub fn new(len: usize) -> Self {
        Self { len, middle_frequency: 0.0, seed: fastrand::u64(..) }
    }

    pub fn wave<T: Real>(self, index: usize) -> Wave<T> {
        random_wave([index], self)
    }

    pub fn on<T: Real>(self, device: &Device) -> Result<Array<Wave<T>>> {
        Ok(random_wave::over::<T, _>(indices([self.len]).on(device), self).exact().apply()?)
    }
}

/// The integral of `x^power * exp(z * x)` over [0, 1], for a power of 0 or 1.
fn exponential_moment(z: Complex<f64>, power: u32) -> Complex<f64> {
    // The closed forms cancel near zero.
    if z.norm() < 1.0 {
        let (mut term, mut sum) = (Complex::ONE, Complex::ZERO);
        for k in 1..24 {
            sum += term / f64::from(k + power);
            term *= z / f64::from(k);
        }
        return sum;
    }
    let mean = (z.exp() - 1.0) / z;
    if power == 0 { mean } else { (z.exp() - mean) / z }
}

/// That of `moment` over [0, 1].
pub fn moment_integral<T: Real>(Wave { a, b, c }: Wave<T>) -> f64 {
    (Complex::cis(c.as_f64()) * exponential_moment(Complex::new(-a.as_f64(), b.as_f64()), 1)).re
}

/// That of `ripple` over the unit cube.
pub fn ripple_integral(Wave { a, c, .. }: Wave<f64>, axes: usize) -> f64 {
    let along_one = exponential_moment(Complex::new(0.0, a / axes as f64), 0);
    2.0 + (Complex::cis(c) * along_one.powu(axes as u32)).re
}

/// Its integral from 0 to infinity is `exp(-k)`.
#[integrand]
pub fn hankel(x: f64, k: f64) -> f64 {
    x * bessel_j(0, k * x) / (1.0 + x * x).powf(1.5)
}
