//! `tilefuse::special`, on the host and on each device.
//!
//! `TILEFUSE_SPECIAL_TABLE` names a longer table from `reference.py`, to take in place of the committed one.

mod edges;
mod measure;
mod patterns;

use tilefuse::prelude::*;
use tilefuse::special::{
    bessel_i, bessel_j, bessel_k, bessel_y, elliptic_e, elliptic_k, gamma, spherical_j,
};

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Special {
    J,
    Y,
    I,
    K,
    Spherical,
    Gamma,
    EllipticK,
    EllipticE,
}

const NAMES: [(Special, &str); 8] = [
    (Special::J, "bessel_j"),
    (Special::Y, "bessel_y"),
    (Special::I, "bessel_i"),
    (Special::K, "bessel_k"),
    (Special::Spherical, "spherical_j"),
    (Special::Gamma, "gamma"),
    (Special::EllipticK, "elliptic_k"),
    (Special::EllipticE, "elliptic_e"),
];

/// A function, an order and an argument.
type Call<T> = (Special, i32, T);

/// One kernel serves most of the tests, since each that the emulator builds takes seconds.
#[elementwise]
fn special<T: Real>((function, n, x): Call<T>) -> T {
    match function {
        Special::J => bessel_j(n, x),
        Special::Y => bessel_y(n, x),
        Special::I => bessel_i(n, x),
        Special::K => bessel_k(n, x),
        Special::Spherical => spherical_j(n, x),
        Special::Gamma => gamma(x),
        Special::EllipticK => elliptic_k(x),
        Special::EllipticE => elliptic_e(x),
    }
}

fn values<T: Real>(device: &Device, calls: &[Call<T>]) -> Vec<T> {
    special::over(&device.upload(calls).unwrap()).apply().unwrap().to_vec().unwrap()
}

fn slopes<T: Real>(device: &Device, calls: &[Call<T>]) -> Vec<T> {
    let calls = device.upload(calls).unwrap();
    let gradient = special::over(&calls).grad_argument::<Call<T>>(0, T::ONE).unwrap();
    gradient.to_vec().unwrap().into_iter().map(|(.., slope)| slope).collect()
}

fn is_single<T: Real>() -> bool {
    size_of::<T>() == 4
}
