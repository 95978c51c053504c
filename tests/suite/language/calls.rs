//! Helpers, methods, traits and generics, from this crate and another.

use std::iter::Sum;
use std::ops::{Add, Index, IndexMut, Mul};

use tilefuse::__testing::{Inputs, Interpreter};
use tilefuse::prelude::*;
use tilefuse_test_helpers::powers::{self, inverse_cube as renamed};
use tilefuse_test_helpers::{Charge, Dual, Law, first_gap};

use super::check::{agree, pairs};

#[derive(Clone, Copy, Element)]
struct Spring(f32);

#[device]
impl Law for Spring {
    fn force(&self, distance: f32) -> f32 {
        -self.0 * distance
    }
}

#[device]
fn work<L: Law>(law: L, other: &impl Law, distance: f32) -> f32 {
    (law.force(distance) + L::force(&law, 1.0) + other.force(2.0)) * distance
}

#[pairwise]
fn foreign((x, charge): (f32, Charge), _: u8) -> ([f32; 5], f64) {
    let a = Dual::variable(x);
    let mut b = (2.0 * a * -a).plus([1.0, x]);
    b += a;
    b.scale(charge as i32 as f32);
    let floats = [
        b.value,
        Dual::slope(&b),
        f32::from(a == Dual::variable(2.0) && charge == Charge::Negative),
        powers::inverse_cube(Vec3::splat(x)) + first_gap(x, 0, &[-1.0, 1.0, 2.5]),
        work(Spring(x), &Spring(0.5), 3.0),
    ];
    (floats, renamed(Vec3::new(x.into(), 1.0, 2.0)))
}

#[test]
fn helpers_come_from_another_crate() {
    agree!(foreign, pairs(&[0.5, 2.0, 3.0], &[Charge::Negative, Charge::Positive]));
}

#[test]
fn a_generic_kernel_has_each_instantiation() {
    agree!(first_gap::<f32>, [-5.0, -2.0, 0.0], table = &[-4.0, f32::NAN, -1.5]);
    agree!(first_gap::<f64>, [0.0, 0.2, 1.0], table = &[0.1, 0.3]);
}

#[derive(Clone, Copy, Debug, Default, Element)]
struct Matrix([[f32; 2]; 2]);

#[device]
impl Index<(usize, usize)> for Matrix {
    type Output = f32;

    fn index(&self, (row, column): (usize, usize)) -> &f32 {
        &self.0[row][column]
    }
}

#[device]
impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut Self::Output {
        &mut self.0[row][column]
    }
}

#[device]
impl Add for Matrix {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| std::array::from_fn(|j| self[(i, j)] + other[(i, j)])))
    }
}

// Not the same as on values, so that the two cannot be mixed up unseen.
#[device]
impl Add<&Matrix> for &Matrix {
    type Output = f32;

    fn add(self, other: &Matrix) -> f32 {
        self[(0, 0)] + other[(1, 1)]
    }
}

#[device]
impl Sum for Matrix {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Self::default(), |total, item| total + item)
    }
}

#[device]
impl From<f32> for Matrix {
    fn from(diagonal: f32) -> Self {
        Matrix([[diagonal, 0.0], [0.0, diagonal]])
    }
}

#[device]
impl Matrix {
    #[cfg(test)]
    fn trace(self) -> f32 {
        self[(0, 0)] + self[(1, 1)]
    }

    #[cfg(not(test))]
    fn trace(self) -> f32 {
        missing()
    }
}

trait Cube {
    fn cube(self) -> Self;
}

#[device]
impl Cube for f32 {
    fn cube(self) -> f32 {
        self * self * self
    }
}

#[device]
impl<T: Real> Cube for Vec2<T> {
    fn cube(self) -> Self {
        self * self * self
    }
}

#[device]
fn doubled<T: Add<Output = T> + Copy>(x: T) -> T {
    x + x
}

#[device]
fn larger_square<T>(a: T, b: T) -> T
where
    T: Mul<Output = T> + PartialOrd + Copy,
{
    if a > b { a * a } else { b * b }
}

#[device]
fn third<const N: usize>(items: [f32; N]) -> f32 {
    if N > 2 { items[2] } else { N as f32 }
}

#[device]
const fn factorial(n: u64) -> u64 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[pairwise]
fn own((x, i): (f32, usize), _: u8) -> (Matrix, [f32; 6]) {
    const SCALE: u64 = factorial(3);
    #[device]
    fn inner(x: f32) -> f32 {
        x + 1.0
    }
    let mut m: Matrix = x.into();
    m[(i, 1)] += 5.0;
    m[(1, i)] = inner(x);
    let all: Matrix = (0..3).map(|k| Matrix::from(k as f32) + m).sum();
    let floats = [
        &m + &all,
        doubled(m).trace() + doubled(x),
        larger_square(x, 2.0) + larger_square(i, 1) as f32,
        x.cube() + Vec2::new(x, 2.0).cube().y,
        third([x; 2]) + third::<3>([0.0, 1.0, x]),
        (factorial(5) + SCALE) as f32,
    ];
    (all, floats)
}

#[test]
fn operators_and_traits_are_the_users_own() {
    agree!(own, pairs(&[1.5, 3.0], &[0, 1, 2]));
}

#[pairwise]
fn by_reference<const N: usize>(
    point: &Vec2,
    &weight: &f32,
    scales: &[f32; N],
    table: &[u8],
) -> f32 {
    point.x * weight * scales[N - 1] + f32::from(table[0])
}

#[test]
fn a_reference_parameter_is_its_element() -> tilefuse::Result<()> {
    let inputs = Inputs::default().value(Vec2::new(2.0_f32, 0.0)).value(3.0_f32);
    let inputs = inputs.value([1.0_f32, 5.0]).table(&[7_u8]);
    assert_eq!(Interpreter::new(by_reference::__kernel::<2>())?.run::<f32>(&inputs)?, 37.0);

    let device = Device::cpu();
    let (points, weights) = (device.upload(&[Vec2::new(2.0, 0.0)])?, device.upload(&[3.0])?);
    let table = device.upload(&[7])?;
    assert_eq!(by_reference::over(&points, &weights, [1.0, 5.0], &table).sum()?.item()?, 37.0);
    assert_eq!(by_reference::over(&points, &weights, [2.0], &table).sum()?.item()?, 19.0);
    Ok(())
}
