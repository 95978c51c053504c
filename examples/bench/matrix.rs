//! Wide items and many columns, on the tensor cores and by the plain skeleton.

use std::array::from_fn;
use std::time::Instant;

use fastrand::Rng;
use tilefuse::__testing::with_matrices;
use tilefuse::Pairwise;
use tilefuse::prelude::*;

use crate::Result;
use crate::measure::{TOLERANCE, duration, median_seconds, relative_error};

type Source<T, const N: usize, const C: usize> = ([T; N], [T; C]);

#[device]
fn square<T: Real, const N: usize>(x: [T; N], y: [T; N]) -> T {
    (0..N).map(|k| (x[k] - y[k]) * (x[k] - y[k])).sum()
}

#[pairwise]
fn gauss<T: Real, const N: usize, const C: usize>(
    x: [T; N],
    (y, weights): Source<T, N, C>,
    gamma: T,
) -> [T; C] {
    let likeness = (-gamma * square(x, y)).exp();
    weights.map(|weight| weight * likeness)
}

#[pairwise]
fn cauchy<T: Real, const N: usize, const C: usize>(
    x: [T; N],
    (y, weights): Source<T, N, C>,
    gamma: T,
) -> [T; C] {
    let square = square(x, y);
    weights.map(|weight| weight / (T::ONE + gamma * square))
}

#[pairwise]
fn matern<T: Real, const N: usize, const C: usize>(
    x: [T; N],
    (y, sides): Source<T, N, C>,
    scales: [T; N],
) -> [T; C] {
    let square: T = (0..N).map(|k| (x[k] * scales[k] - y[k] * scales[k]).powi(2)).sum();
    let r = (T::of(5.0) * square).sqrt();
    let likeness =
        if square > T::ZERO { (T::ONE + r + r * r / T::of(3.0)) * (-r).exp() } else { T::ONE };
    sides.map(|side| side * likeness)
}

/// One step of Sinkhorn's iteration is its `log_sum_exp`.
#[pairwise]
fn transport<T: Real, const N: usize>(
    x: [T; N],
    (y, [potential]): Source<T, N, 1>,
    epsilon: T,
) -> T {
    (potential - square(x, y)) / epsilon
}

#[pairwise]
fn attention<const N: usize, const C: usize>(
    query: [f32; N],
    (key, value): Source<f32, N, C>,
) -> (f32, [f32; C]) {
    ((0..N).map(|k| query[k] * key[k]).sum::<f32>() / (N as f32).sqrt(), value)
}

#[pairwise]
fn distance<const N: usize>(x: [f32; N], (y, _): Source<f32, N, 1>) -> f32 {
    square(x, y).sqrt()
}

/// Random points, of which the sources have weights of both signs.
struct Cloud<T: Real, const N: usize, const C: usize> {
    targets: Array<[T; N]>,
    sources: Array<Source<T, N, C>>,
}

impl<T: Real, const N: usize, const C: usize> Cloud<T, N, C> {
    /// In the unit cube. A CPU gets a 32nd of each side.
    fn new(device: &Device, lens: [usize; 2]) -> Result<Self> {
        Self::of(device, lens, |_, random| random.f64())
    }

    /// `number` makes each feature of the item at an index.
    fn of(device: &Device, lens: [usize; 2], number: fn(usize, &mut Rng) -> f64) -> Result<Self> {
        let [targets, sources] = lens.map(|len| if device.is_gpu() { len } else { len / 32 });
        let random = &mut Rng::new();
        let point = |index, random: &mut Rng| from_fn(|_| T::of(number(index, random)));
        Ok(Self {
            targets: device.from_fn([targets], |[i]| point(i, random))?,
            sources: device.from_fn([sources], |[j]| {
                (point(j, random), from_fn(|_| T::of(random.f64() - 0.5)))
            })?,
        })
    }

    /// Times `reduce` of a call, and the same without the tensor cores. Three `numbers` of each result must agree.
    fn row<'a, A, B, O, R: Element>(
        &self,
        name: &str,
        call: impl Fn() -> Pairwise<'a, A, B, O>,
        reduce: impl Fn(Pairwise<'a, A, B, O>) -> tilefuse::Result<Array<R>>,
        numbers: fn(&R) -> Vec3<f64>,
    ) -> Result<()> {
        let (device, [targets, sources]) =
            (self.targets.device(), [self.targets.len(), self.sources.len()]);
        let time = |call: &dyn Fn() -> Pairwise<'a, A, B, O>| -> Result<_> {
            let clock = Instant::now();
            let (results, first) = (reduce(call())?.to_vec()?, clock.elapsed().as_secs_f64());
            let seconds =
                median_seconds(|| Ok(reduce(call()).and_then(|_| device.synchronize())?))?;
            Ok((results, first, seconds))
        };
        let (found, first, seconds) = time(&call)?;
        let (expected, _, plainly) = time(&|| with_matrices(call(), 0))?;
        let gap =
            relative_error(found.len(), TOLERANCE, |k| [&found[k], &expected[k]].map(numbers))?;
        let rate = |seconds| targets as f64 * sources as f64 / seconds / 1e9;
        println!(
            "{name:18} {:>8} {:>15} {:>9} {:7.1} G/s; plain {:6.1}, {:5.2}x, gap {gap:.0e}; first call {first:.1} s",
            format!("{N} x {C}"),
            format!("{targets} x {sources}"),
            duration(seconds),
            rate(seconds),
            rate(plainly),
            plainly / seconds,
        );
        Ok(())
    }

    fn gauss(&self, name: &str, gamma: f64) -> Result<()> {
        let call = || gauss::over(&self.targets, &self.sources, T::of(gamma));
        self.row(name, call, Pairwise::sum, some)
    }

    fn cauchy(&self) -> Result<()> {
        let call = || cauchy::over(&self.targets, &self.sources, T::of(16.0 / N as f64));
        self.row("cauchy", call, Pairwise::sum, some)
    }

    /// The sources' own points are the targets.
    fn matern(&mut self, name: &str) -> Result<()> {
        let (points, sides): (Vec<_>, Vec<_>) = self.sources.to_vec()?.into_iter().unzip();
        self.targets.write(&points)?;
        let (scales, sides) =
            ([T::of((32.0 / N as f64).sqrt()); N], self.targets.device().upload(&sides)?);
        let call = || matern::over(&self.targets, &self.sources, scales);
        self.row(&format!("{name}-product"), call, Pairwise::sum, some)?;
        self.row(&format!("{name}-gradient"), call, |call| call.grad_targets(&sides), some)?;
        self.row("  in the scales", call, |call| call.grad_argument::<[T; N]>(2, &sides), some)
    }
}

fn some<T: Real, const N: usize>(all: &[T; N]) -> Vec3<f64> {
    let [x, y, z] = [0, N / 2, N - 1].map(|k| all[k].as_f64());
    Vec3::new(x, y, z)
}

const SQUARE: [usize; 2] = [1 << 16; 2];
const ODD: [usize; 2] = [50_021, 70_003];

pub fn wide_gauss(device: &Device) -> Result<()> {
    Cloud::<f32, 16, 1>::new(device, SQUARE)?.gauss("wide-gauss", 1.0)?;
    Cloud::<f32, 64, 1>::new(device, SQUARE)?.gauss("wide-gauss", 0.25)?;
    Cloud::<f32, 256, 1>::new(device, SQUARE)?.gauss("wide-gauss", 0.0625)
}

pub fn columns(device: &Device) -> Result<()> {
    Cloud::<f32, 3, 16>::new(device, SQUARE)?.gauss("columns", 8.0)?;
    Cloud::<f32, 3, 64>::new(device, SQUARE)?.gauss("columns", 8.0)
}

pub fn gaussian_process(device: &Device) -> Result<()> {
    Cloud::<f32, 100, 16>::new(device, [20_000; 2])?.matern("gp")
}

pub fn cousins(device: &Device) -> Result<()> {
    Cloud::<f32, 8, 1>::new(device, ODD)?.cauchy()?;
    Cloud::<f32, 10, 1>::new(device, ODD)?.cauchy()?;
    Cloud::<f32, 17, 1>::new(device, ODD)?.cauchy()?;

    Cloud::<f32, 61, 1>::new(device, ODD)?.cauchy()?;
    Cloud::<f32, 250, 1>::new(device, ODD)?.cauchy()?;
    Cloud::<f32, 128, 128>::new(device, [17_011; 2])?.cauchy()?;
    Cloud::<f32, 2, 15>::new(device, ODD)?.cauchy()?;
    Cloud::<f32, 2, 61>::new(device, ODD)?.cauchy()?;
    Cloud::<f64, 61, 1>::new(device, ODD)?.gauss("gauss in f64", 0.25)?;
    Cloud::<f32, 2000, 1>::new(device, [9001; 2])?.gauss("gauss", 0.008)?;
    Cloud::<f32, 77, 11>::new(device, [17_011; 2])?.matern("matern")?;

    let cloud = Cloud::<f32, 61, 1>::new(device, ODD)?;
    let call = || distance::over(&cloud.targets, &cloud.sources);
    let place = |found: &Option<usize>| some(&[found.map_or(f64::NAN, |place| place as f64)]);
    cloud.row("argmin", call, Pairwise::argmin, place)?;
    let distances =
        |all: &[Option<(usize, f32)>; 8]| some(&all.map(|one| one.map_or(f32::NAN, |one| one.1)));
    cloud.row("smallest 8", call, Pairwise::smallest::<8>, distances)?;

    let cloud = Cloud::<f32, 64, 1>::new(device, SQUARE)?;
    let call = || transport::over(&cloud.targets, &cloud.sources, 0.1);
    cloud.row("sinkhorn", call, Pairwise::log_sum_exp, |&sum| some(&[sum]))?;

    let cloud = Cloud::<f32, 64, 64>::new(device, [1 << 15; 2])?;
    cloud.row(
        "attention",
        || attention::over(&cloud.targets, &cloud.sources),
        Pairwise::softmax_mean,
        some,
    )
}

/// In tight clusters, too much of a product cancels.
pub fn defeated(device: &Device) -> Result<()> {
    let clustered: fn(usize, &mut Rng) -> f64 =
        |index, random| (index % 4) as f64 + 1e-3 * random.f64();
    Cloud::<f32, 16, 1>::of(device, SQUARE, clustered)?.gauss("4 clusters", 1e6)?;
    Cloud::<f32, 64, 1>::of(device, SQUARE, clustered)?.gauss("4 clusters", 1e5)?;
    Cloud::<f32, 64, 16>::of(device, [1 << 13; 2], clustered)?.gauss("4 clusters", 1e5)?;
    Cloud::<f32, 3, 16>::new(device, SQUARE)?.gauss("underflowing", 1e6)?;
    let cloud = Cloud::<f32, 64, 1>::of(device, SQUARE, clustered)?;
    let call = || distance::over(&cloud.targets, &cloud.sources);
    cloud.row("argmin of those", call, Pairwise::argmin, |found| some(&[found.unwrap_or(0) as f64]))
}
