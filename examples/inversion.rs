//! Full-waveform inversion: recovers the speed of sound in a slab from what its receivers hear.

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use common::options::count;
use common::output::Out;
use common::picture::Picture;
use common::{Result, check};
use tilefuse::prelude::*;

/// Fires a shot from each side of a square, and descends the gradient of the misfit through all its time steps.
#[derive(Parser)]
#[command(name = "inversion")]
struct Options {
    /// The cells along each side
    #[arg(long, default_value = "48", value_parser = count::<24>)]
    size: usize,
    /// The updates of the model
    #[arg(long, default_value = "20", value_parser = count::<0>)]
    iterations: usize,
    #[command(flatten)]
    out: Out,
}

/// In cells a step.
const BACKGROUND: f32 = 0.5;

/// A cell has the pressure now and a step ago. The rim damps what reaches it.
#[stencil]
fn wave(u: Window<Vec2, 2>, speed: f32, damping: f32, shot: [usize; 2], period: f32) -> Vec2 {
    let Vec2 { x: now, y: before } = u[[0, 0]];
    let around = u[[-1, 0]].x + u[[1, 0]].x + u[[0, -1]].x + u[[0, 1]].x - 4.0 * now;
    let phase = std::f32::consts::PI * (u.step() as f32 / period - 1.0);
    let ricker = (1.0 - 2.0 * phase * phase) * (-phase * phase).exp();
    let push = speed * speed * around + if u.cell() == shot { ricker } else { 0.0 };
    Vec2::new(now + (1.0 - damping) * (now - before + push), now)
}

#[elementwise]
fn squared_gap(found: Vec2, heard: Vec2) -> f32 {
    (found.x - heard.x).powi(2)
}

/// The gradient is sharp at the shots and the receivers, so the model changes only well inside their ring.
#[elementwise]
fn inside([i, j]: [usize; 2], size: usize) -> f32 {
    let from_centre = Vec2::new(i as f32, j as f32) / (size - 1) as f32 - Vec2::splat(0.5);
    (10.0 * (0.33 - from_centre.length())).clamp(0.0, 1.0)
}

struct Survey {
    damping: Array<f32>,
    shots: [[usize; 2]; 4],
    receivers: Vec<[usize; 2]>,
    size: usize,
}

impl Survey {
    fn new(device: &Device, size: usize) -> tilefuse::Result<Self> {
        let (near, far, middle) = (size / 8, size - 1 - size / 8, size / 2);
        let damping = device.from_fn([size; 2], |cell| {
            let depth = cell.iter().map(|&at| at.min(size - 1 - at)).min().unwrap_or(0);
            0.3 * (near.saturating_sub(depth) as f32 / near as f32).powi(2)
        })?;
        let ring = |along: usize| [[near, along], [far, along], [along, near], [along, far]];
        let receivers = (near..far).step_by(size / 12).flat_map(ring).collect();
        Ok(Self { damping, shots: ring(middle), receivers, size })
    }

    /// What the receivers hear of a `shot`.
    fn listen(&self, speeds: &Array<f32>, shot: [usize; 2]) -> tilefuse::Result<Array<Vec2>> {
        let mut field = speeds.device().filled([self.size; 2], Vec2::ZERO)?;
        let step = wave::over(&mut field, speeds, &self.damping, shot, 0.5 * self.size as f32);
        step.boundary(Boundary::Fixed(1)).record(3 * self.size, &self.receivers)
    }

    fn misfit(&self, speeds: &Array<f32>, data: &[Array<Vec2>]) -> tilefuse::Result<Array<f32>> {
        let of_shot = |(&shot, heard)| squared_gap::over(&self.listen(speeds, shot)?, heard).sum();
        let each =
            self.shots.iter().zip(data).map(of_shot).collect::<tilefuse::Result<Vec<_>>>()?;
        concat(Vec::from_iter(&each))?.sum()
    }
}

/// A fast lens and a slow one.
fn true_speed(cell: [usize; 2], size: usize) -> f32 {
    let at = Vec2::from_array(cell.map(|k| k as f32 / (size - 1) as f32));
    let lens = |x, y| (-at.distance_squared(Vec2::new(x, y)) / 0.012).exp();
    BACKGROUND * (1.0 + 0.08 * lens(0.4, 0.42) - 0.06 * lens(0.6, 0.6))
}

fn dot(a: &Array<f32>, b: &Array<f32>) -> tilefuse::Result<f32> {
    (a * b).sum()?.item()
}

fn run(options: &Options, device: &Device) -> Result<()> {
    let (size, files) = (options.size, options.out.files("inversion", &["png"])?);
    let (survey, truth) =
        (Survey::new(device, size)?, device.from_fn([size; 2], |cell| true_speed(cell, size))?);
    let data = survey.shots.iter().map(|&shot| survey.listen(&truth, shot));
    let data = data.collect::<tilefuse::Result<Vec<_>>>()?;
    let mask = inside::over(indices([size; 2]), size).apply()?;
    let (start, clock) = (device.filled([size; 2], BACKGROUND)?, Instant::now());

    // Gradient descent, with the steps of Barzilai and Borwein.
    let (mut model, mut last) = (start.try_clone()?, None::<(Array<f32>, Array<f32>)>);
    for iteration in 0..options.iterations {
        let (misfit, gradient) = value_and_grad(&model, |speeds| survey.misfit(speeds, &data))?;
        let (misfit, slope) = (misfit.item()?, (&gradient * &mask).to_array()?);
        let mut length = misfit / dot(&slope, &slope)?;
        if let Some((moved, earlier)) = &last {
            let turn = (&slope - earlier).to_array()?;
            length = (dot(moved, &turn)? / dot(&turn, &turn)?).abs();
        }
        println!("iteration {iteration:3}: misfit {misfit:.3e}");
        let moved = (&slope * -length).to_array()?;
        (model, last) = ((&model + &moved).to_array()?, Some((moved, slope)));
    }
    println!("inverted  {size} x {size} cells in {:.2?}", clock.elapsed());

    let fields = [(&truth - &start).to_vec()?, (&model - &start).to_vec()?];
    files.write("png", |file| {
        let [real, found] = fields.each_ref().map(|field| Picture::of_field([size; 2], field));
        real.beside(found).write(file)
    })?;
    let [left, whole] =
        [&model, &start].map(|speeds| ((speeds - &truth) * (speeds - &truth)).sum()?.item());
    check(
        "the model's error, as a share of the first guess's",
        f64::from(left? / whole?).sqrt(),
        0.25,
    )
}

fn main() -> ExitCode {
    common::main(run)
}

#[test]
fn the_lenses_are_recovered_but_not_without_iterations() {
    assert_eq!(common::trial(run, &["--size", "24", "--iterations", "12"]).unwrap().len(), 1);
    assert!(common::trial(run, &["--size", "24", "--iterations", "0"]).is_err());
}
