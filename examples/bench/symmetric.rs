//! One set on both sides, so that each pair can be taken once. Rates count directed pairs.

use cudarc::driver::{LaunchConfig, PushKernelArg};
use fastrand::Rng;
use tilefuse::__testing;
use tilefuse::prelude::*;

use crate::Result;
use crate::baselines::{self, Compiler};
use crate::laws::{Body, Gauss, Gravity, HandWritten, gauss, gravity, wide};
use crate::measure::{Problem, TOLERANCE, duration, median_seconds, relative_error};

/// The items that a thread of the hand-written kernel holds, and its threads, to try.
const SHAPES: [[u32; 2]; 3] = [[8, 128], [8, 256], [16, 128]];

type Bodies = Array<Body<f32>>;

#[elementwise]
fn position(body: Body<f32>) -> Vec3 {
    body.position
}

pub fn gravity_self(device: &Device, len: usize) -> Result<()> {
    row::<Gravity>("gravity-self", device, len, |all| gravity::over(position::over(all), all).sum())
}

pub fn gauss_self(device: &Device, len: usize) -> Result<()> {
    row::<Gauss>("gauss-self", device, len, |all| gauss::over(position::over(all), all).sum())
}

fn row<L: HandWritten<Source = Body<f32>>>(
    name: &str,
    device: &Device,
    len: usize,
    sum: fn(&Bodies) -> tilefuse::Result<Array<L::Output>>,
) -> Result<()> {
    let sources = Problem::<L>::new(0, len).sources;
    let problem =
        Problem::<L> { targets: sources.iter().map(|body| body.position).collect(), sources };
    let bodies = device.upload(&problem.sources)?;
    __testing::reset_peak(device);
    let inputs = __testing::statistics(device).held_bytes;
    let seconds = median_seconds(|| Ok(sum(&bodies).and_then(|_| device.synchronize())?))?;
    let output = sum(&bodies)?.to_vec()?;
    let error = problem.error(TOLERANCE, |index| L::widen(output[index]))?;
    let rate = |seconds| problem.pairs() / seconds / 1e9;
    print!(
        "{name}: {len} items in {}, {:.1} G pairs/s, error {error:.1e}",
        duration(seconds),
        rate(seconds)
    );
    if device.is_gpu() {
        let scratch = __testing::statistics(device).peak_bytes - inputs - size_of_val(&output[..]);
        let by_hand = hand_written(device, &problem)?;
        print!(", {} MiB; by hand {:.0}, {:.2}x", scratch >> 20, rate(by_hand), by_hand / seconds);
    }
    println!();
    Ok(())
}

/// The seconds of the best shape of `symmetric.cu`. Each is checked too.
fn hand_written<L: HandWritten>(device: &Device, problem: &Problem<L>) -> Result<f64> {
    let compiler = Compiler::new(device)?;
    let stream = compiler.context.default_stream();
    let items: Vec<f32> = problem.sources.iter().flat_map(|&source| L::pack(source)).collect();
    let (items, n) = (stream.clone_htod(&items)?, problem.sources.len());
    let width = size_of::<L::Output>() / size_of::<f32>();
    let (count, len, constant, mut best) =
        (n as u32, (width * n) as u32, L::CONSTANT, f64::INFINITY);
    for [held, threads] in SHAPES {
        assert!(count.is_multiple_of(held * threads), "the kernel takes whole tiles only");
        let instance =
            format!("once<{}, {held}, {threads}>(const float4*, float*, int, float)", L::NAME);
        let (module, once) = compiler.instantiate(include_str!("symmetric.cu"), &instance)?;
        let (add_tiles, tiles) = (module.load_function("add_tiles")?, count / (held * threads));
        let parts = stream.alloc_zeros::<f32>(tiles as usize * width * n)?;
        let out = stream.alloc_zeros::<f32>(width * n)?;
        let (grid_dim, block_dim) = ((tiles, tiles / 2 + 1, 1), (threads, 1, 1));
        best = best.min(median_seconds(|| {
            let mut call = stream.launch_builder(&once);
            call.arg(&items).arg(&parts).arg(&count).arg(&constant);
            // SAFETY: these are its parameters, and `parts` has all sums for each tile.
            unsafe { call.launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 }) }?;
            let mut call = stream.launch_builder(&add_tiles);
            call.arg(&parts).arg(&out).arg(&len).arg(&tiles);
            // SAFETY: the same, and `out` has `len` floats.
            unsafe { call.launch(LaunchConfig::for_num_elems(len)) }?;
            Ok(stream.synchronize()?)
        })?);
        let out = stream.clone_dtoh(&out)?;
        problem.error(baselines::TOLERANCE, |index| {
            let [x, y, z] = [0, 1, 2].map(|part| out.get(part * n + index).copied().unwrap_or(0.0));
            wide(Vec3::new(x, y, z))
        })?;
    }
    Ok(best)
}

type Charge<T> = (Vec3<T>, T);

#[pairwise]
fn yukawa<T: Real>((p, _): Charge<T>, (q, charge): Charge<T>) -> Vec3<T> {
    let r2 = p.distance_squared(q) + T::of(1e-4);
    (p - q) * (charge * (-r2.sqrt()).exp() / r2)
}

#[pairwise]
fn pull<T: Real>((p, _): Charge<T>, (position, mass): Charge<T>, scale: T) -> Vec3<T> {
    gravity(p, Body { position, mass: mass * scale })
}

#[pairwise]
fn energy((p, own): Charge<f32>, (q, other): Charge<f32>) -> f32 {
    own * other / (p.distance_squared(q) + 1e-4).sqrt()
}

#[pairwise]
fn distance((p, _): Charge<f32>, (q, _): Charge<f32>) -> f32 {
    p.distance(q)
}

#[pairwise]
fn logit((p, _): Charge<f32>, (q, bias): Charge<f32>) -> f32 {
    bias - 8.0 * p.distance_squared(q)
}

/// Other laws and reductions at an odd size, with `skip_self`.
pub fn cousins(device: &Device, len: usize) -> Result<()> {
    println!("{len} items, G pairs/s   one set   two sets    ratio      gap");
    let number = |x: f32| Vec3::splat(x.into());
    cousin("yukawa", device, len, wide, |a, b| yukawa::over::<f32>(a, b).skip_self().sum())?;
    cousin(
        "gravity-f64",
        device,
        len,
        |v| v,
        |a, b| pull::over::<f64>(a, b, 1.0).skip_self().sum(),
    )?;
    cousin("faint gravity", device, len, wide, |a, b| {
        pull::over::<f32>(a, b, 1e-25).skip_self().sum()
    })?;
    cousin("energy", device, len, number, |a, b| energy::over(a, b).skip_self().sum())?;
    let slopes = |(slope, _)| wide(slope);
    cousin("its gradient", device, len, slopes, |a, b| {
        energy::over(a, b).skip_self().grad_targets(1.0)
    })?;
    cousin("min", device, len, number, |a, b| distance::over(a, b).skip_self().min())?;
    cousin("log_sum_exp", device, len, number, |a, b| logit::over(a, b).skip_self().log_sum_exp())?;
    let counts = |count: u64| Vec3::splat(count as f64);
    cousin("histogram", device, len, counts, |a, b| {
        distance::over(a, b).skip_self().histogram(0.0..1.8, 200)
    })
}

/// Times `call` on one array, and on that and a copy, which takes each pair twice. The two must agree.
fn cousin<T: Real, O: Element>(
    name: &str,
    device: &Device,
    len: usize,
    widen: fn(O) -> Vec3<f64>,
    call: impl Fn(&Array<Charge<T>>, &Array<Charge<T>>) -> tilefuse::Result<Array<O>>,
) -> Result<()> {
    let mut random = Rng::new();
    let items = device.from_fn([len], |_| {
        let [x, y, z, charge] = [(); 4].map(|()| T::of(random.f64()));
        (Vec3::new(x, y, z), charge)
    })?;
    let time = |sources| -> Result<_> {
        let seconds =
            median_seconds(|| Ok(call(&items, sources).and_then(|_| device.synchronize())?))?;
        Ok(((len as f64).powi(2) / seconds / 1e9, call(&items, sources)?.to_vec()?))
    };
    let copy = items.try_clone()?;
    let ((once, found), (twice, expected)) = (time(&items)?, time(&copy)?);
    let gap = relative_error(found.len(), TOLERANCE, |k| [found[k], expected[k]].map(widen))?;
    println!("{name:22} {once:10.2} {twice:10.2} {:7.2}x {gap:8.1e}", once / twice);
    Ok(())
}
