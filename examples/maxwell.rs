//! A dipole that radiates into open space, by Yee's scheme with absorbing layers (CPML).
//!
//! Lengths are in cells, and the speed of light is 1. A component of `E` lies half a cell along its own
//! axis from the cell's corner, and one of `H` half a cell along the other two.

use std::f32::consts::PI;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use common::options::count;
use common::output::Out;
use common::picture::Picture;
use common::{Result, check, vtk};
use tilefuse::prelude::*;

/// Sends a pulse from a dipole in the middle of a cube, and checks the field beside it against the closed form.
#[derive(Parser)]
#[command(name = "maxwell")]
struct Options {
    /// The cells along each side, the absorbing layers included
    #[arg(long, default_value = "64", value_parser = count::<40>)]
    size: usize,
    #[command(flatten)]
    out: Out,
}

const DT: f32 = 0.5;

/// The cells of an absorbing layer.
const LAYER: usize = 8;

/// `E` or `H`, and for each axis what the layers remember of its two derivatives along that.
#[derive(Clone, Copy, Element)]
struct Field {
    value: Vec3,
    memory: [Vec2; 3],
}

/// The dipole's moment and its first two derivatives. The pulse has this `width` in time.
#[device]
fn moment(time: f32, width: f32) -> [f32; 3] {
    let s = time / width - 3.5;
    let bell = (-s * s).exp();
    [bell, -2.0 * s * bell / width, (4.0 * s * s - 2.0) * bell / (width * width)]
}

/// `own + rate * curl(other)`, by differences towards this `side`. `decays` has the factor by which the
/// memory fades in a step, at each place along an axis. It is 1 outside the layers.
#[device]
fn advanced(own: Field, other: &Window<Field, 3>, side: isize, rate: f32, decays: &[f32]) -> Field {
    let mut next = own;
    for axis in 0..3 {
        let offset = [0, 1, 2].map(|k| if k == axis { side } else { 0 });
        let slope = (other[offset].value - other[[0; 3]].value) * side as f32;
        let (p, q, decay) = ((axis + 1) % 3, (axis + 2) % 3, decays[other.cell()[axis]]);
        let slopes = Vec2::new(slope[p], slope[q]);
        let mut stretched = slopes * rate;
        // With this test, the memory costs traffic only within the layers.
        if decay < 1.0 {
            next.memory[axis] = own.memory[axis] * decay + slopes * (decay - 1.0);
            stretched += next.memory[axis] * rate;
        }
        next.value[q] += stretched.x;
        next.value[p] -= stretched.y;
    }
    next
}

#[stencil]
fn magnetic(h: Field, e: Window<Field, 3>, decays: &[f32]) -> Field {
    advanced(h, &e, 1, -DT, decays)
}

/// The dipole points along the last axis.
#[stencil]
fn electric(e: Field, h: Window<Field, 3>, decays: &[f32], step: usize, width: f32) -> Field {
    let mut next = advanced(e, &h, -1, DT, decays);
    if h.cell() == h.shape().map(|side| side / 2) {
        next.value.z -= DT * moment((step as f32 + 0.5) * DT, width)[1];
    }
    next
}

#[elementwise]
fn along_dipole(e: Field) -> f32 {
    e.value.z
}

/// The conductivity rises with the cube of the depth into a layer.
fn decay(place: f32, size: usize) -> f32 {
    let depth = (LAYER as f32 - place).max(place - (size - 1 - LAYER) as f32).max(0.0);
    (-3.2 * (depth / LAYER as f32).powi(3) * DT).exp()
}

fn run(options: &Options, device: &Device) -> Result<()> {
    let (size, middle, width) = (options.size, options.size / 2, options.size as f32 / 8.0);
    let files = options.out.files("maxwell", &["csv", "vtk", "png"])?;
    let decays = |shift| device.from_fn([size], |[k]| decay(k as f32 + shift, size));
    let (at_corners, between) = (decays(0.0)?, decays(0.5)?);
    let dark = || device.filled([size; 3], Field { value: Vec3::ZERO, memory: [Vec2::ZERO; 3] });
    let mut fields = (dark()?, dark()?);
    let distance = middle - LAYER - 2;
    let receiver = device.upload(&[((middle + distance) * size + middle) * size + middle])?;

    let mut advance = |first, count| {
        repeat(&mut fields, |(e, h), step| {
            magnetic::over(&mut *h, &*e, &between).boundary(Boundary::Clamp).steps(1)?;
            electric::over(&mut *e, &*h, &at_corners, step, width)
                .boundary(Boundary::Clamp)
                .steps(1)?;
            along_dipole::over(e.gather(&receiver)).apply()
        })
        .starting_at(first)
        .progress(common::progress("stepping"))
        .record(count)
        .and_then(|heard| Ok((heard.to_vec()?, along_dipole::over(&fields.0).apply()?)))
    };
    // The picture is taken while the pulse is on its way. The run lasts until an echo from the walls would be heard.
    let (clock, early, late) =
        (Instant::now(), (7.0 * width / DT) as usize, (size as f32 / DT) as usize);
    let (mut heard, picture) = advance(0, early)?;
    heard.extend(advance(early, late)?.0);
    println!("stepped   {size}^3 cells, {} times, in {:.2?}", heard.len(), clock.elapsed());

    // In the plane of its equator, a dipole's field has a static, an induced and a radiated part.
    let r = distance as f32;
    let exact = |time: f32| {
        let [p, rate, acceleration] = moment(time - r, width);
        -(p / r.powi(3) + rate / r.powi(2) + acceleration / r) / (4.0 * PI)
    };
    let rows =
        || (1..).map(|step| step as f32 * DT).zip(&heard).map(|(time, &e)| [time, e, exact(time)]);
    files.write("csv", |file| {
        writeln!(file, "time,field,closed_form")?;
        rows().try_for_each(|[time, e, exact]| writeln!(file, "{time},{e:e},{exact:e}"))
    })?;
    if !files.is_empty() {
        let (field, plane) =
            (picture.to_vec()?, picture.slice((middle..=middle, .., ..)).to_vec()?);
        files
            .write("vtk", |file| vtk::grid(file, picture.shape(), (0.0, 1.0), &[("e", &field)]))?;
        files.write("png", |file| Picture::of_field([size; 2], &plane).write(file))?;
    }

    let peak = rows().map(|row| row[2].abs()).fold(0.0, f32::max);
    let misfit = rows().map(|[_, e, exact]| (e - exact).abs()).max_by(f32::total_cmp);
    check(
        "the field, against the closed form's peak",
        f64::from(misfit.unwrap_or(f32::NAN) / peak),
        0.05,
    )
}

fn main() -> ExitCode {
    common::main(run)
}

#[test]
fn a_small_run_passes() {
    assert_eq!(common::trial(run, &["--size", "40"]).unwrap().len(), 3);
}
