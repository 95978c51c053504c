//! Recovers a model's parameters from noisy data, by gradients that the library derives.

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use common::options::count;
use common::output::Out;
use common::picture::Picture;
use common::{Result, check, table};
use tilefuse::prelude::*;

/// Fits the places, the heights and the common width of some peaks to samples of their sum.
#[derive(Parser)]
#[command(name = "fit")]
struct Options {
    /// The samples along each side of the unit square
    #[arg(long, default_value = "128", value_parser = count::<24>)]
    size: usize,
    /// The steps to take
    #[arg(long, default_value = "600", value_parser = count::<0>)]
    steps: usize,
    #[command(flatten)]
    out: Out,
}

/// What made the data: each peak's x, y and height, and the width.
const PEAKS: [[f64; 3]; 4] =
    [[0.25, 0.3, 1.0], [0.7, 0.25, -0.6], [0.3, 0.75, 0.8], [0.68, 0.65, 1.4]];
const WIDTH: f64 = 0.12;
const NOISE: f64 = 0.05;

#[pairwise]
fn model(at: Vec2<f64>, [x, y, height]: [f64; 3], [width]: [f64; 1]) -> f64 {
    height * (-0.5 * at.distance_squared(Vec2::new(x, y)) / (width * width)).exp()
}

#[elementwise]
fn squared_error(found: f64, sample: f64) -> f64 {
    (found - sample).powi(2)
}

/// Adam's running means of a gradient and of its square.
type Means<const N: usize> = [(f64, f64); N];

#[elementwise]
fn averaged<const N: usize>(means: Means<N>, slopes: [f64; N]) -> Means<N> {
    std::array::from_fn(|k| {
        (0.9 * means[k].0 + 0.1 * slopes[k], 0.99 * means[k].1 + 0.01 * slopes[k].powi(2))
    })
}

#[elementwise]
fn improved<const N: usize>(values: [f64; N], means: Means<N>, rate: f64) -> [f64; N] {
    std::array::from_fn(|k| values[k] - rate * means[k].0 / (means[k].1.sqrt() + 1e-12))
}

/// It falls to nothing over the `steps`.
#[elementwise]
fn learning_rate(step: usize, steps: usize) -> f64 {
    0.015 * (1.0 - step as f64 / steps as f64)
}

/// The peaks and the width, or the slopes of the loss in those.
type Parameters = (Array<[f64; 3]>, Array<[f64; 1]>);

struct Fit {
    points: Array<Vec2<f64>>,
    samples: Array<f64>,
}

impl Fit {
    fn loss(&self, (peaks, width): &Parameters) -> tilefuse::Result<Array<f64>> {
        let found = model::over(&self.points, peaks, width).sum()?;
        squared_error::over(&found, &self.samples).sum()
    }

    fn slopes(&self, guess: &Parameters) -> tilefuse::Result<Parameters> {
        Ok(value_and_grad(guess, |guess| self.loss(guess))?.1)
    }
}

fn run(options: &Options, device: &Device) -> Result<()> {
    let &Options { size, steps, .. } = options;
    let files = options.out.files("fit", &["csv", "png"])?;
    let place = |[i, j]: [usize; 2]| Vec2::new(j as f64, i as f64) / (size - 1) as f64;
    let mut random = fastrand::Rng::with_seed(1);
    let mut sample = |at| {
        PEAKS.map(|peak| model(at, peak, [WIDTH])).iter().sum::<f64>()
            + NOISE * (2.0 * random.f64() - 1.0)
    };
    let fit = Fit {
        points: device.from_fn([size; 2], place)?,
        samples: device.from_fn([size; 2], |cell| sample(place(cell)))?,
    };
    // The first guess is a low peak in the middle of each quarter.
    let mut guess = (
        device
            .from_fn([4], |[k]| [0.25 + 0.5 * (k % 2) as f64, 0.25 + 0.5 * (k / 2) as f64, 0.1])?,
        device.filled([], [0.2])?,
    );
    let at_width = |width| fit.loss(&(guess.0.try_clone()?, device.filled([], [width])?))?.item();
    let difference = (at_width(0.2 + 1e-6)? - at_width(0.2 - 1e-6)?) / 2e-6;
    check(
        "the gradient in the width, against a difference",
        fit.slopes(&guess)?.1.item()?[0] / difference - 1.0,
        1e-6,
    )?;

    let means = (device.filled([4], [(0.0, 0.0); 3])?, device.filled([], [(0.0, 0.0)])?);
    let clock = Instant::now();
    repeat(&mut (&mut guess, means), |(guess, (of_peaks, of_width)), step| {
        let slopes = fit.slopes(guess)?;
        averaged::over(&mut *of_peaks, &slopes.0).update()?;
        averaged::over(&mut *of_width, &slopes.1).update()?;
        improved::over(&mut guess.0, &*of_peaks, learning_rate::over(step, steps)).update()?;
        improved::over(&mut guess.1, &*of_width, learning_rate::over(step, steps)).update()
    })
    .progress(common::progress("fitting"))
    .steps(steps)?;
    let (peaks, [width]) = (guess.0.to_vec()?, guess.1.item()?);
    println!("fitted    {size} x {size} samples in {steps} steps, in {:.2?}", clock.elapsed());
    println!("found     {peaks:.3?}, of width {width:.4}");

    let rows = || peaks.iter().map(|&[x, y, height]| [x, y, height, width]);
    files.write("csv", |file| table::write(file, ["x", "y", "height", "width"], rows()))?;
    let fields =
        [fit.samples.to_vec()?, model::over(&fit.points, &guess.0, [width]).sum()?.to_vec()?];
    files.write("png", |file| {
        let [data, fitted] = fields.each_ref().map(|field| Picture::of_field([size; 2], field));
        data.beside(fitted).write(file)
    })?;
    // Peaks may have changed places.
    let miss = |real| peaks.iter().map(move |&found| Vec3::from_array(found).distance(real));
    let errors = PEAKS.map(|real| miss(Vec3::from_array(real)).fold(f64::INFINITY, f64::min));
    // The noise alone leaves an error that falls with the root of the number of samples.
    check(
        "the parameters",
        errors.into_iter().fold(width - WIDTH, f64::hypot),
        1e-3 + 20.0 * NOISE / size as f64,
    )
}

fn main() -> ExitCode {
    common::main(run)
}

#[test]
fn the_parameters_are_recovered_but_not_without_steps() {
    assert_eq!(common::trial(run, &["--size", "32"]).unwrap().len(), 2);
    assert!(common::trial(run, &["--size", "32", "--steps", "3"]).is_err());
}
