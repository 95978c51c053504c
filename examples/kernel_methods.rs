//! Two kernel methods on points whose dimension is known only at run time: Gaussian-process regression,
//! and optimal transport. Neither stores a matrix of pairs.

use std::array::from_fn;
use std::f32::consts::TAU;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use common::options::count;
use common::output::Out;
use common::{Result, check, table};
use tilefuse::prelude::*;

/// Fits a Gaussian process with a length scale for each feature, and moves a cloud by Sinkhorn's method.
#[derive(Parser)]
#[command(name = "kernel_methods")]
struct Options {
    /// The points to train on, and to move
    #[arg(long, default_value = "800", value_parser = count::<200>)]
    points: usize,
    /// The features of a point. The data depends on the first two.
    #[arg(long, default_value = "8", value_parser = count::<2>)]
    features: usize,
    /// The steps of gradient ascent on the likelihood
    #[arg(long, default_value = "40", value_parser = count::<0>)]
    steps: usize,
    #[command(flatten)]
    out: Out,
}

/// What made the data: the length scales of the first features, and the standard deviation of the noise.
const LENGTHS: [f32; 2] = [0.2, 0.4];
const NOISE: f32 = 0.1;

/// The right-hand sides that are solved for at once: the data, and then random probes.
const PROBES: usize = 15;
type Sides = [f32; 1 + PROBES];

/// The covariance of two points, times the source's right-hand sides. `rates` are the inverse length scales.
#[pairwise]
fn covariance(x: &[f32], (y, sides): (&[f32], Sides), rates: &[f32]) -> Sides {
    let square: f32 = (0..x.len()).map(|k| ((x[k] - y[k]) * rates[k]).powi(2)).sum();
    let likeness = (-0.5 * square).exp();
    sides.map(|side| likeness * side)
}

#[elementwise]
fn plus_scaled(a: Sides, b: Sides, factors: Sides) -> Sides {
    std::array::from_fn(|k| a[k] + factors[k] * b[k])
}

#[elementwise]
fn times(a: Sides, b: Sides) -> Sides {
    std::array::from_fn(|k| a[k] * b[k])
}

#[elementwise]
fn ratio(above: Sides, below: Sides, sign: f32) -> Sides {
    std::array::from_fn(|k| sign * above[k] / below[k].max(f32::MIN_POSITIVE))
}

#[elementwise]
fn are_under(squares: Sides, bound: f32) -> bool {
    squares.iter().all(|&square| square < bound)
}

/// The data's own solution, and the probes as they are.
#[elementwise]
fn partners(solution: Sides, sides: Sides) -> Sides {
    std::array::from_fn(|k| if k == 0 { solution[k] } else { sides[k] })
}

struct Process {
    points: Array<f32>,
    rates: Array<f32>,
    sides: Array<Sides>,
}

impl Process {
    fn product(&self, vectors: &Array<Sides>) -> tilefuse::Result<Array<Sides>> {
        let rows = self.points.rows();
        let product = covariance::over(&rows, zip((&rows, vectors)), &self.rates).sum()?;
        plus_scaled::over(&product, vectors, [NOISE * NOISE; _]).apply()
    }

    /// Makes `solution` the inverse of the covariance matrix, with the noise on its diagonal, times `sides`.
    /// It takes conjugate gradients for each side, from the last solution on.
    fn solve(&self, solution: &mut Array<Sides>) -> Result<()> {
        let (dot, len) =
            (|a: &Array<Sides>, b: &Array<Sides>| times::over(a, b).sum(), solution.len());
        let residual =
            plus_scaled::over(&self.sides, &self.product(solution)?, [-1.0; _]).apply()?;
        let (direction, square) = (residual.try_clone()?, dot(&residual, &residual)?);
        let mut state = (solution, residual, direction, square);
        let outcome = repeat(&mut state, |(solution, residual, direction, square), _| {
            let image = self.product(direction)?;
            let curvature = dot(direction, &image)?;
            let step = |sign| ratio::over(&*square, &curvature, sign);
            plus_scaled::over(&mut **solution, &*direction, step(1.0)).update()?;
            plus_scaled::over(&mut *residual, &image, step(-1.0)).update()?;
            let next = dot(residual, residual)?;
            *direction =
                plus_scaled::over(&*residual, &*direction, ratio::over(&next, &*square, 1.0))
                    .apply()?;
            *square = next;
            are_under::over(&*square, 1e-4 * len as f32).apply()
        })
        .until(10 * len)?;
        if outcome.converged { Ok(()) } else { Err("conjugate gradients did not converge".into()) }
    }

    /// The gradient of the log marginal likelihood in the rates, `(a' dK a - trace(inverse(K) dK)) / 2`.
    /// The probes estimate the trace (Hutchinson's method), so all of it is one pass over the pairs.
    fn slopes(&self, solution: &Array<Sides>) -> tilefuse::Result<Vec<f32>> {
        let shares: Sides = from_fn(|k| if k == 0 { 0.5 } else { -0.5 / PROBES as f32 });
        let (rows, partners) = (self.points.rows(), partners::over(solution, &self.sides).apply()?);
        let call = covariance::over(&rows, zip((&rows, &partners)), &self.rates);
        call.grad_argument::<f32>(2, &times::over(solution, shares).apply()?)?.to_vec()
    }
}

/// A function drawn from the process with the known [`LENGTHS`], as a sum of random waves.
fn draw(random: &mut Random) -> impl Fn(&[f32]) -> f32 + use<> {
    const WAVES: usize = 2000;
    let wave =
        |_| (LENGTHS.map(|length| random.normal::<f32>() / length), TAU * random.uniform::<f32>());
    let waves: Vec<_> = (0..WAVES).map(wave).collect();
    move |x| {
        let each = waves.iter().map(|([a, b], phase)| (a * x[0] + b * x[1] + phase).cos());
        each.sum::<f32>() * (2.0 / WAVES as f32).sqrt()
    }
}

/// Gives the fitted length scales, and the error of the predictions at new points.
fn regress(options: &Options, device: &Device) -> Result<(Vec<f32>, f64)> {
    let (&Options { points: len, features, steps, .. }, mut random) = (options, Random::new(1, 0));
    let truth = draw(&mut random);
    let [train, test] =
        [(); 2].map(|()| Vec::from_iter((0..len * features).map(|_| random.uniform::<f32>())));
    let sides = train.chunks(features).map(|x| {
        from_fn(|k| {
            if k == 0 {
                truth(x) + NOISE * random.normal::<f32>()
            } else {
                random.normal::<f32>().signum()
            }
        })
    });
    let mut rates = vec![(8.0 / features as f32).sqrt(); features];
    let mut process = Process {
        points: device.upload(&train)?.reshape([len, features])?,
        rates: device.upload(&rates)?,
        sides: device.upload(&sides.collect::<Vec<Sides>>())?,
    };
    let mut solution = device.filled([len], [0.0; _])?;
    // Resilient propagation on the logarithms of the rates: a stride grows until its slope changes sign.
    let (mut strides, clock) = (vec![0.1_f32; features], Instant::now());
    process.solve(&mut solution)?;
    for _ in common::bar("fitting", steps).wrap_iter(0..steps) {
        let slopes = process.slopes(&solution)?;
        for ((rate, stride), slope) in rates.iter_mut().zip(&mut strides).zip(slopes) {
            *stride = (*stride * if *stride * slope > 0.0 { 1.2 } else { -0.5 }).clamp(-0.5, 0.5);
            *rate *= stride.exp();
        }
        process.rates = device.upload(&rates)?;
        process.solve(&mut solution)?;
    }
    println!(
        "fitted    {len} points of {features} features in {steps} steps, in {:.2?}",
        clock.elapsed()
    );

    let (new, known) = (device.upload(&test)?.reshape([len, features])?, process.points.rows());
    let means = covariance::over(new.rows(), zip((known, &solution)), &process.rates).sum()?;
    let misses = test.chunks(features).zip(means.to_vec()?).map(|(x, mean)| mean[0] - truth(x));
    let error = (misses.map(|miss| miss * miss).sum::<f32>() / len as f32).sqrt();
    Ok((rates.into_iter().map(f32::recip).collect(), error.into()))
}

/// The logarithm of the plan that moves `x` to `y`, but for the potential of `x`.
#[pairwise]
fn logit(x: &[f32], (y, potential): (&[f32], f32), blur: f32) -> f32 {
    (potential - 0.5 * x.iter().zip(y).map(|(a, b)| (a - b) * (a - b)).sum::<f32>()) / blur
}

#[elementwise]
fn soft_minimum(logarithm: f32, blur: f32, points: f32) -> f32 {
    -blur * (logarithm - points.ln())
}

/// Sinkhorn's iteration between two clouds of as many equal masses. Gives the cost with its entropy,
/// and each point's mean displacement, which is the negated gradient of its potential.
fn transport(from: &Array<f32>, to: &Array<f32>, blur: f32) -> tilefuse::Result<(f32, Vec<f32>)> {
    let len = from.shape()[0];
    let potentials = |own: &Array<f32>, others: &Array<f32>, theirs: &Array<f32>| {
        let logarithms =
            logit::over(own.rows(), zip((others.rows(), theirs)), blur).log_sum_exp()?;
        soft_minimum::over(&logarithms, blur, len as f32).apply()
    };
    let mut theirs = from.device().filled([len], 0.0)?;
    repeat(&mut theirs, |theirs, _| {
        *theirs = potentials(to, from, &potentials(from, to, theirs)?)?;
        Ok(())
    })
    .steps(50)?;
    let cost = (potentials(from, to, &theirs)?.sum()?.item()? + theirs.sum()?.item()?) / len as f32;
    let call = logit::over(from.rows(), zip((to.rows(), &theirs)), blur);
    Ok((cost, call.through_log_sum_exp().grad_targets(blur)?.to_vec()?))
}

/// Less what the blur does to a cloud that stays, moving it to a shifted copy costs half the shift's
/// square, and moves each point by the shift. Gives the errors of the two.
fn shift(
    &Options { points, features, .. }: &Options,
    device: &Device,
) -> tilefuse::Result<[f64; 2]> {
    let (mut random, blur, clock) = (Random::new(2, 0), features as f32 / 50.0, Instant::now());
    let cloud: Vec<_> = (0..points * features).map(|_| random.uniform::<f32>()).collect();
    let shift: Vec<_> = (0..features).map(|_| random.uniform::<f32>() - 0.5).collect();
    let from = device.upload(&cloud)?.reshape([points, features])?;
    let to = device
        .from_fn([points, features], |[i, k]| cloud[(points - 1 - i) * features + k] + shift[k])?;
    let ((cost, moves), (bias, drifts)) =
        (transport(&from, &to, blur)?, transport(&from, &from, blur)?);
    println!(
        "moved     {points} points at a cost of {:.5}, in {:.2?}",
        cost - bias,
        clock.elapsed()
    );
    let expected = 0.5 * shift.iter().map(|part| part * part).sum::<f32>();
    let misses =
        moves.iter().zip(drifts).zip(shift.iter().cycle()).map(|((a, b), shift)| a - b - shift);
    let miss = (misses.map(|miss| miss * miss).sum::<f32>() / cloud.len() as f32).sqrt();
    Ok([(cost - bias) / expected - 1.0, miss].map(f64::from))
}

fn run(options: &Options, device: &Device) -> Result<()> {
    let files = options.out.files("kernel_methods", &["csv"])?;
    let (lengths, error) = regress(options, device)?;
    println!("lengths   {:.2?}", &lengths[..lengths.len().min(8)]);
    let rows = || lengths.iter().zip(0..).map(|(&length, k)| [f64::from(k), length.into()]);
    files.write("csv", |file| table::write(file, ["feature", "length"], rows()))?;
    // One function over a few length scales tells them only roughly.
    let ratios = LENGTHS.iter().zip(&lengths).map(|(real, found)| f64::from(found / real).ln());
    check("the logarithms of the length scales", ratios.fold(0.0, f64::hypot), 0.4)?;
    check("the predictions, against the function", error, 0.8 * f64::from(NOISE))?;
    let [cost, moves] = shift(options, device)?;
    check("the cost of the transport", cost, 1e-4)?;
    check("the displacements", moves, 1e-4)
}

fn main() -> ExitCode {
    common::main(run)
}

#[test]
fn the_length_scales_are_recovered_but_not_without_steps() {
    let trial =
        |steps| common::trial(run, &["--points", "200", "--features", "4", "--steps", steps]);
    assert_eq!(trial("15").unwrap().len(), 1);
    assert!(trial("0").is_err());
}
