//! Device code in another crate. Its lints are strict, so that macro output must be clean.

#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, missing_debug_implementations, unreachable_pub, unused_results)]
#![deny(clippy::pedantic)]
#![allow(clippy::must_use_candidate, clippy::return_self_not_must_use)]

use std::ops::{AddAssign, Mul, Neg};

use tilefuse::prelude::*;

/// Functions that are reached by a path.
pub mod powers {
    use tilefuse::prelude::*;

    /// `1 / |d|^3`.
    #[device]
    pub fn inverse_cube<T: Real>(d: Vec3<T>) -> T {
        let inverse = d.length().recip();
        cube(inverse)
    }

    #[device]
    fn cube<T: Real>(x: T) -> T {
        x * x * x
    }
}

/// A number and its derivative, which is private.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Dual {
    /// The number.
    pub value: f32,
    slope: f32,
}

#[device]
impl Dual {
    /// The variable that derivatives are taken by.
    pub const fn variable(value: f32) -> Self {
        Self { value, slope: 1.0 }
    }

    /// The derivative.
    pub fn slope(&self) -> f32 {
        self.slope
    }

    /// Multiplies by a constant, in place.
    pub fn scale(&mut self, factor: f32) {
        self.value *= factor;
        self.slope *= factor;
    }

    /// Adds constants.
    pub fn plus<const N: usize>(mut self, constants: [f32; N]) -> Self {
        for constant in constants {
            self.value += constant;
        }
        self
    }
}

#[device]
impl Mul for Dual {
    type Output = Self;

    fn mul(self, other: Self) -> Self::Output {
        let slope = self.value * other.slope + self.slope * other.value;
        Self { value: self.value * other.value, slope }
    }
}

#[device]
impl Mul<Dual> for f32 {
    type Output = Dual;

    fn mul(self, mut other: Dual) -> Dual {
        other.scale(self);
        other
    }
}

#[device]
impl Neg for Dual {
    type Output = Self;

    fn neg(self) -> Self {
        -1.0 * self
    }
}

#[device]
impl AddAssign for Dual {
    fn add_assign(&mut self, other: Self) {
        *self = Self { value: self.value + other.value, slope: self.slope + other.slope };
    }
}

/// A force between two particles.
#[device]
pub trait Law {
    /// The force at a distance.
    fn force(&self, distance: f32) -> f32;
}

/// The sign of a charge.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub enum Charge {
    /// Below zero.
    Negative = -1,
    /// Above zero.
    Positive = 1,
}

/// A kernel that another crate runs. It leaves by every kind of jump.
#[pairwise]
pub fn first_gap<T: Real>(x: T, _: u8, edges: &[T]) -> T {
    let mut last = None;
    for &edge in edges {
        if edge.is_nan() {
            continue;
        }
        if edge > x {
            let Some(last) = last else { return T::ZERO };
            return edge - last;
        }
        last = Some(edge);
    }
    loop {
        match last {
            Some(edge) if edge < T::ZERO => last = Some(-edge),
            Some(edge) => break edge,
            None => unreachable!("no edges"),
        }
    }
}
