//! Kernels that several tests use.

use std::f32::consts::PI;

use fastrand::Rng;
use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
pub struct Body<T = f32> {
    pub position: Vec3<T>,
    pub mass: T,
}

#[derive(Clone, Copy, Element)]
pub struct Segment {
    pub start: Vec3,
    pub end: Vec3,
    pub circulation: f32,
}

#[pairwise]
pub fn gravity<T: Real>(point: Vec3<T>, body: Body<T>) -> Vec3<T> {
    let d = body.position - point;
    let r2 = d.length_squared() + T::of(1e-4);
    d * body.mass / (r2 * r2.sqrt())
}

#[pairwise]
pub fn gauss(point: Vec3, body: Body) -> f32 {
    let r2 = (body.position - point).length_squared();
    body.mass * (-8.0 * r2).exp()
}

#[pairwise]
pub fn biot_savart(point: Vec3, segment: Segment, core: f32) -> Vec3 {
    let (a, b) = (point - segment.start, point - segment.end);
    let (la, lb) = (a.length(), b.length());
    let scale = (la + lb) / (la * lb * (la * lb + a.dot(b)) + core);
    a.cross(b) * (segment.circulation / (4.0 * PI) * scale)
}

/// A branch, a loop, a table and two ways to fail.
#[pairwise]
pub fn tabulated(x: f32, y: f32, cutoff: f32, table: &[f32]) -> f32 {
    let gap = (x - y).abs();
    assert!(gap.is_finite(), "positions must be finite");
    if gap >= cutoff {
        return 0.0;
    }
    let mut series = 0.0;
    for &coefficient in table {
        series = series * gap + coefficient;
    }
    series * table[gap as usize] * gap.sin()
}

/// An exact sum in which a missed, doubled or swapped item shows.
#[pairwise]
pub fn checksum(target: u32, source: u32) -> (u32, u64) {
    (1, u64::from(target ^ source.wrapping_mul(0x9e37_79b9)))
}

pub fn point(random: &mut Rng) -> Vec3 {
    Vec3::new(random.f32(), random.f32(), random.f32())
}

#[pairwise]
pub fn smear((x, y, z): (f32, f32, f32), ([a, b, c], weight): ([usize; 3], f32)) -> f32 {
    let d = Vec3::new(x - a as f32, y - b as f32, z - c as f32);
    weight / (1.0 + d.length_squared()).sqrt()
}
