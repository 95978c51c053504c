//! The stencils that are timed, as a user would write them, each with a reference in `f64`.

use tilefuse::prelude::*;
use tilefuse::{IntoView, View};

use super::{Call, run};
use crate::Result;

/// A cell of any model: its one or two fields.
pub type Fields = Vec2<f64>;

/// A stencil with its input.
pub trait Model<const D: usize>: Sized {
    type Cell: Element;
    const REACH: usize = 1;
    /// The steps that the reference follows. Its cost grows fast with them.
    const CHECKED_STEPS: usize;

    /// Makes the arrays that are only read.
    fn new(device: &Device, shape: [usize; D]) -> Result<Self>;

    /// A grid whose fields are [`start`], or the first of them.
    fn grid(device: &Device, shape: [usize; D]) -> Result<Array<Self::Cell>>;

    fn fields(grid: &Array<Self::Cell>) -> View<'_, Fields>;

    fn step(&self, grid: &mut Array<Self::Cell>, call: Call<D>) -> Result<()>;

    /// The next value of the cell with this index.
    fn reference(at: &mut dyn FnMut([isize; D]) -> Fields, index: usize) -> Fields;
}

/// A random multiple of 2^-24 under 1, which any float holds exactly.
#[device]
fn noise(index: usize, stream: u32) -> f64 {
    Random::new(stream as u64, index as u64).uniform::<f32>() as f64
}

#[device]
pub fn start(index: usize) -> Fields {
    Vec2::new(noise(index, 1), 0.25 * noise(index, 2))
}

#[elementwise]
fn random<T: Real>([index]: [usize; 1], stream: u32, scale: T) -> T {
    scale * T::of(noise(index, stream))
}

fn random_grid<T: Real>(
    device: &Device,
    shape: &[usize],
    stream: u32,
    scale: f64,
) -> Result<Array<T>> {
    let all = indices([shape.iter().product()]).on(device);
    Ok(random::over::<T, _>(all, stream, T::of(scale)).apply()?.reshape(shape)?)
}

#[elementwise]
fn widen_f32(u: f32) -> Fields {
    Vec2::new(u as f64, 0.0)
}

#[elementwise]
fn widen_f64(u: f64) -> Fields {
    Vec2::new(u, 0.0)
}

/// The sum of the cells at this distance along each axis.
fn ring<const D: usize>(at: &mut dyn FnMut([isize; D]) -> Fields, distance: isize) -> Fields {
    let offset = |k: usize| {
        std::array::from_fn(|axis| if axis == k / 2 { [-distance, distance][k % 2] } else { 0 })
    };
    (0..2 * D).map(|k| at(offset(k))).sum()
}

#[stencil]
fn heat1<T: Real>(u: Window<T, 1>) -> T {
    T::of(0.5) * u[[0]] + T::of(0.25) * (u[[-1]] + u[[1]])
}

#[stencil]
fn heat2<T: Real>(u: Window<T, 2>) -> T {
    T::of(0.2) * (u[[0, 0]] + u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]])
}

#[stencil]
fn heat3<T: Real>(u: Window<T, 3>) -> T {
    let sides = u[[-1, 0, 0]] + u[[1, 0, 0]] + u[[0, -1, 0]] + u[[0, 1, 0]];
    T::of(0.25) * u[[0, 0, 0]] + T::of(0.125) * (sides + u[[0, 0, -1]] + u[[0, 0, 1]])
}

/// The weights of a centre, a face, an edge and a corner.
const BOX: [f32; 4] = [0.2, 0.06, 0.03, 0.01];

#[stencil]
fn box3(u: Window<f32, 3>) -> f32 {
    let mut sum = 0.0;
    for i in -1..=1 {
        for j in -1..=1 {
            for k in -1..=1 {
                sum += BOX[(i * i + j * j + k * k) as usize] * u[[i, j, k]];
            }
        }
    }
    sum
}

/// Models of one field and no other array.
macro_rules! diffusions {
    ($($model:ident: $kernel:ident, $cell:ty, $widen:ident, $rank:literal, $checked:literal, $reference:expr;)*) => {$(
        pub struct $model;

        impl Model<$rank> for $model {
            type Cell = $cell;
            const CHECKED_STEPS: usize = $checked;

            fn new(_: &Device, _: [usize; $rank]) -> Result<Self> {
                Ok(Self)
            }

            fn grid(device: &Device, shape: [usize; $rank]) -> Result<Array<$cell>> {
                random_grid(device, &shape, 1, 1.0)
            }

            fn fields(grid: &Array<$cell>) -> View<'_, Fields> {
                $widen::over(grid).into_view()
            }

            fn step(&self, grid: &mut Array<$cell>, call: Call<$rank>) -> Result<()> {
                run!(call, $kernel::over(grid))
            }

            fn reference(at: &mut dyn FnMut([isize; $rank]) -> Fields, _: usize) -> Fields {
                Vec2::new($reference(at).x, 0.0)
            }
        }
    )*};
}

diffusions! {
    Heat1: heat1, f32, widen_f32, 1, 48, |at| heat(at, 0.25);
    Heat2: heat2, f32, widen_f32, 2, 24, |at| heat(at, 0.2);
    Heat2F64: heat2, f64, widen_f64, 2, 24, |at| heat(at, 0.2);
    Heat3: heat3, f32, widen_f32, 3, 12, |at| heat(at, 0.125);
    Heat3F64: heat3, f64, widen_f64, 3, 12, |at| heat(at, 0.125);
    Box3: box3, f32, widen_f32, 3, 5, smoothed;
}

fn heat<const D: usize>(at: &mut dyn FnMut([isize; D]) -> Fields, rate: f64) -> Fields {
    at([0; D]) * (1.0 - 2.0 * D as f64 * rate) + ring(at, 1) * rate
}

fn smoothed(at: &mut dyn FnMut([isize; 3]) -> Fields) -> Fields {
    let offsets = (0..27).map(|k| [k / 9 - 1, k / 3 % 3 - 1, k % 3 - 1]);
    let weight = |offset: [isize; 3]| BOX[offset.iter().filter(|&&along| along != 0).count()];
    offsets.map(|offset| at(offset) * f64::from(weight(offset))).sum()
}

#[stencil]
fn jacobi(u: Window<f32, 2>, source: f32, h: f32) -> f32 {
    0.25 * (u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]] + h * h * source)
}

pub struct Poisson(Array<f32>);

impl Model<2> for Poisson {
    type Cell = f32;
    const CHECKED_STEPS: usize = 24;

    fn new(device: &Device, shape: [usize; 2]) -> Result<Self> {
        random_grid(device, &shape, 3, 1.0).map(Self)
    }

    fn grid(device: &Device, shape: [usize; 2]) -> Result<Array<f32>> {
        Heat2::grid(device, shape)
    }

    fn fields(grid: &Array<f32>) -> View<'_, Fields> {
        Heat2::fields(grid)
    }

    fn step(&self, grid: &mut Array<f32>, call: Call<2>) -> Result<()> {
        run!(call, jacobi::over(grid, &self.0, 0.25))
    }

    fn reference(at: &mut dyn FnMut([isize; 2]) -> Fields, index: usize) -> Fields {
        Vec2::new((ring(at, 1).x + noise(index, 3) / 16.0) / 4.0, 0.0)
    }
}

#[derive(Clone, Copy, Element)]
pub struct Mix {
    u: f32,
    v: f32,
}

#[stencil]
fn gray_scott(w: Window<Mix, 2>, feed: f32, kill: f32) -> Mix {
    let Mix { u, v } = w[[0, 0]];
    let (mut du, mut dv) = (-4.0 * u, -4.0 * v);
    for offset in [[-1, 0], [1, 0], [0, -1], [0, 1]] {
        du += w[offset].u;
        dv += w[offset].v;
    }
    let reaction = u * v * v;
    Mix {
        u: u + 0.16 * du - reaction + feed * (1.0 - u),
        v: v + 0.08 * dv + reaction - (feed + kill) * v,
    }
}

#[elementwise]
fn random_mix([index]: [usize; 1]) -> Mix {
    Mix { u: start(index).x as f32, v: start(index).y as f32 }
}

#[elementwise]
fn widen_mix(mix: Mix) -> Fields {
    Vec2::new(mix.u as f64, mix.v as f64)
}

pub struct GrayScott;

impl Model<2> for GrayScott {
    type Cell = Mix;
    const CHECKED_STEPS: usize = 20;

    fn new(_: &Device, _: [usize; 2]) -> Result<Self> {
        Ok(Self)
    }

    fn grid(device: &Device, shape: [usize; 2]) -> Result<Array<Mix>> {
        Ok(random_mix::over(indices([shape.iter().product()]).on(device))
            .apply()?
            .reshape(shape)?)
    }

    fn fields(grid: &Array<Mix>) -> View<'_, Fields> {
        widen_mix::over(grid).into_view()
    }

    fn step(&self, grid: &mut Array<Mix>, call: Call<2>) -> Result<()> {
        run!(call, gray_scott::over(grid, 0.035, 0.06))
    }

    fn reference(at: &mut dyn FnMut([isize; 2]) -> Fields, _: usize) -> Fields {
        let own @ Vec2 { x: u, y: v } = at([0, 0]);
        let spread = ring(at, 1) - own * 4.0;
        own + Vec2::new(
            0.16 * spread.x - u * v * v + 0.035 * (1.0 - u),
            0.08 * spread.y + u * v * v - 0.095 * v,
        )
    }
}

#[derive(Clone, Copy, Element)]
pub struct Wave {
    now: f32,
    before: f32,
}

/// The second derivative to eighth order, from the centre outward.
const EIGHTH: [f32; 5] = [-205.0 / 72.0, 8.0 / 5.0, -1.0 / 5.0, 8.0 / 315.0, -1.0 / 560.0];

/// The highest speed, in cells a step. Up to about 0.45 is stable.
const SPEED: f64 = 0.25;

#[stencil]
fn wave3(w: Window<Wave, 3>, speed: f32) -> Wave {
    let Wave { now, before } = w[[0, 0, 0]];
    let mut laplacian = 3.0 * EIGHTH[0] * now;
    for r in 1..=4 {
        let sides = w[[-r, 0, 0]].now + w[[r, 0, 0]].now + w[[0, -r, 0]].now + w[[0, r, 0]].now;
        laplacian += EIGHTH[r as usize] * (sides + w[[0, 0, -r]].now + w[[0, 0, r]].now);
    }
    Wave { now: 2.0 * now - before + speed * speed * laplacian, before: now }
}

#[elementwise]
fn random_wave([index]: [usize; 1]) -> Wave {
    Wave { now: start(index).x as f32, before: start(index).y as f32 }
}

#[elementwise]
fn widen_wave(wave: Wave) -> Fields {
    Vec2::new(wave.now as f64, wave.before as f64)
}

pub struct Wave3(Array<f32>);

impl Model<3> for Wave3 {
    type Cell = Wave;
    const REACH: usize = 4;
    const CHECKED_STEPS: usize = 4;

    fn new(device: &Device, shape: [usize; 3]) -> Result<Self> {
        random_grid(device, &shape, 3, SPEED).map(Self)
    }

    fn grid(device: &Device, shape: [usize; 3]) -> Result<Array<Wave>> {
        Ok(random_wave::over(indices([shape.iter().product()]).on(device))
            .apply()?
            .reshape(shape)?)
    }

    fn fields(grid: &Array<Wave>) -> View<'_, Fields> {
        widen_wave::over(grid).into_view()
    }

    fn step(&self, grid: &mut Array<Wave>, call: Call<3>) -> Result<()> {
        run!(call, wave3::over(grid, &self.0))
    }

    fn reference(at: &mut dyn FnMut([isize; 3]) -> Fields, index: usize) -> Fields {
        let Vec2 { x: now, y: before } = at([0; 3]);
        let rings: f64 = (1..=4).map(|r| f64::from(EIGHTH[r]) * ring(at, r as isize).x).sum();
        let laplacian = 3.0 * f64::from(EIGHTH[0]) * now + rings;
        Vec2::new(2.0 * now - before + (SPEED * noise(index, 3)).powi(2) * laplacian, now)
    }
}
