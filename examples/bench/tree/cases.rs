//! The sums that trees are timed on. Their random input is made on the device, since it is large.

use tilefuse::prelude::*;
use tilefuse::{Pairwise, Result};

use crate::laws::{Body, HandWritten, Segment, Vortex, biot_savart, gravity};

/// A pairwise sum with its input.
pub trait Case {
    type Target;
    type Source;
    type Output: Element;

    fn device(&self) -> &Device;
    fn targets(&self) -> usize;
    fn input_bytes(&self) -> usize;
    fn call(&self) -> Pairwise<'_, Self::Target, Self::Source, Self::Output>;
    /// The direct sums at some targets, in `f64`.
    fn reference(&self, picks: &Array<u32>) -> Result<Array<Vec3<f64>>>;
    /// An output, to compare with those.
    fn widen(output: Self::Output) -> Vec3<f64>;
}

/// Points and short segments in a cube, drawn as for [`Vortex`].
pub struct Segments {
    points: Array<Vec3>,
    segments: Array<Segment<f32>>,
}

impl Segments {
    /// There are half as many segments as `points`.
    pub fn new(device: &Device, points: usize) -> Result<Self> {
        Ok(Self {
            points: random_point::over(indices([points]).on(device), seed()).apply()?,
            segments: random_segment::over(indices([points / 2]).on(device), seed()).apply()?,
        })
    }

    /// The direct sum at the first `count` targets.
    pub fn direct(&self, count: usize) -> Result<Array<Vec3>> {
        biot_savart::over(self.points.slice(0..count), &self.segments, Vortex::CONSTANT).sum()
    }
}

impl Case for Segments {
    type Target = Vec3;
    type Source = Segment<f32>;
    type Output = Vec3;

    fn device(&self) -> &Device {
        self.points.device()
    }

    fn targets(&self) -> usize {
        self.points.len()
    }

    fn input_bytes(&self) -> usize {
        bytes(&self.points) + bytes(&self.segments)
    }

    fn call(&self) -> Pairwise<'_, Vec3, Segment<f32>, Vec3> {
        biot_savart::over(&self.points, &self.segments, Vortex::CONSTANT)
    }

    fn reference(&self, picks: &Array<u32>) -> Result<Array<Vec3<f64>>> {
        wide_biot_savart::over(self.points.gather(picks), &self.segments, Vortex::CONSTANT).sum()
    }

    fn widen(output: Vec3) -> Vec3<f64> {
        cast(output)
    }
}

/// Equal bodies of a Plummer sphere of unit mass and radius, with no outer edge, on themselves.
pub struct Plummer<T>(Array<Body<T>>);

impl<T: Real> Plummer<T> {
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        let mass = T::of(1.0 / len as f64);
        plummer_body::over(indices([len]).on(device), seed(), mass).apply().map(Self)
    }
}

impl<T: Real> Case for Plummer<T> {
    type Target = Body<T>;
    type Source = Body<T>;
    type Output = Vec3<T>;

    fn device(&self) -> &Device {
        self.0.device()
    }

    fn targets(&self) -> usize {
        self.0.len()
    }

    fn input_bytes(&self) -> usize {
        bytes(&self.0)
    }

    fn call(&self) -> Pairwise<'_, Body<T>, Body<T>, Vec3<T>> {
        pull::over(&self.0, &self.0)
    }

    fn reference(&self, picks: &Array<u32>) -> Result<Array<Vec3<f64>>> {
        wide_pull::over(self.0.gather(picks), &self.0).sum()
    }

    fn widen(output: Vec3<T>) -> Vec3<f64> {
        cast(output)
    }
}

/// The potential at each point charge in a cube, from all the others.
pub struct Charges(Array<Body<f32>>);

impl Charges {
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        random_charge::over(indices([len]).on(device), seed()).apply().map(Self)
    }

    /// The work of the direct sum at the first `count` targets, with their own terms left in.
    pub fn direct(&self, count: usize) -> Result<Array<f32>> {
        coulomb::over(self.0.slice(0..count), &self.0).sum()
    }
}

impl Case for Charges {
    type Target = Body<f32>;
    type Source = Body<f32>;
    type Output = f32;

    fn device(&self) -> &Device {
        self.0.device()
    }

    fn targets(&self) -> usize {
        self.0.len()
    }

    fn input_bytes(&self) -> usize {
        bytes(&self.0)
    }

    fn call(&self) -> Pairwise<'_, Body<f32>, Body<f32>, f32> {
        coulomb::over(&self.0, &self.0).skip_self()
    }

    fn reference(&self, picks: &Array<u32>) -> Result<Array<Vec3<f64>>> {
        wide_coulomb::over(self.0.gather(picks), &self.0).sum()
    }

    fn widen(output: f32) -> Vec3<f64> {
        Vec3::new(output.into(), 0.0, 0.0)
    }
}

fn bytes<T>(array: &Array<T>) -> usize {
    array.len() * size_of::<T>()
}

fn seed() -> u64 {
    fastrand::u64(..)
}

#[pairwise]
fn pull<T: Real>(me: Body<T>, other: Body<T>) -> Vec3<T> {
    gravity(me.position, other)
}

#[pairwise]
fn coulomb(me: Body<f32>, other: Body<f32>) -> f32 {
    other.mass / me.position.distance(other.position)
}

#[pairwise]
fn wide_biot_savart(point: Vec3, segment: Segment<f32>, core: f32) -> Vec3<f64> {
    let (start, end) = (cast::<f32, f64>(segment.start), cast::<f32, f64>(segment.end));
    let segment = Segment { start, end, circulation: segment.circulation as f64 };
    biot_savart(cast::<f32, f64>(point), segment, core as f64)
}

#[pairwise]
fn wide_pull<T: Real>(me: Body<T>, other: Body<T>) -> Vec3<f64> {
    let other = Body { position: cast::<T, f64>(other.position), mass: other.mass.as_f64() };
    gravity(cast::<T, f64>(me.position), other)
}

#[pairwise]
fn wide_coulomb(me: Body<f32>, other: Body<f32>) -> Vec3<f64> {
    let distance = cast::<f32, f64>(me.position).distance(cast::<f32, f64>(other.position));
    Vec3::new(if distance > 0.0 { other.mass as f64 / distance } else { 0.0 }, 0.0, 0.0)
}

#[device]
fn cast<T: Real, U: Real>(v: Vec3<T>) -> Vec3<U> {
    Vec3::new(U::of(v.x.as_f64()), U::of(v.y.as_f64()), U::of(v.z.as_f64()))
}

/// One of an item's numbers, which lies in `(0, 1)`.
#[device]
fn uniform(index: usize, seed: u64, draw: u64) -> f64 {
    Random::new(seed, index as u64).at(draw as u32).uniform::<f64>().max(f64::EPSILON)
}

#[device]
fn in_cube(index: usize, seed: u64, first_draw: u64) -> Vec3 {
    let along = |axis: u64| uniform(index, seed, first_draw + axis) as f32;
    Vec3::new(along(0), along(1), along(2))
}

#[elementwise]
fn random_point([index]: [usize; 1], seed: u64) -> Vec3 {
    in_cube(index, seed, 0)
}

#[elementwise]
fn random_charge([index]: [usize; 1], seed: u64) -> Body<f32> {
    Body { position: in_cube(index, seed, 0), mass: uniform(index, seed, 3) as f32 }
}

#[elementwise]
fn random_segment([index]: [usize; 1], seed: u64) -> Segment<f32> {
    let start = in_cube(index, seed, 0);
    let end = start + in_cube(index, seed, 3) * 0.01;
    Segment { start, end, circulation: uniform(index, seed, 6) as f32 }
}

#[elementwise]
fn plummer_body<T: Real>([index]: [usize; 1], seed: u64, mass: T) -> Body<T> {
    let radius = (uniform(index, seed, 0).powf(-2.0 / 3.0) - 1.0).sqrt().recip();
    let height = 2.0 * uniform(index, seed, 1) - 1.0;
    let (sin, cos) = (std::f64::consts::TAU * uniform(index, seed, 2)).sin_cos();
    let across = (1.0 - height * height).sqrt();
    let direction = Vec3::new(across * cos, across * sin, height);
    Body { position: cast::<f64, T>(direction * radius), mass }
}
