//! Holds the gradient of a random kernel to the differences of its plain function.

use fastrand::Rng;
use tilefuse::{Device, ErrorKind};

use crate::common::{Input, height};
use crate::compare::Member;
use crate::inputs::{TABLE, input};

/// The points at which a kernel is differentiated.
const CASES: usize = 12;
/// The floats of one `Input`.
const FLOATS: usize = 8;
/// Every float is a multiple of it, so that a step is exact in `f32`.
const GRAIN: f64 = 1.0 / 65_536.0;
/// The rounding of `f32` hides the slope over a shorter step.
const STEP: f64 = 128.0 * GRAIN;
const TOLERANCE: f64 = 1e-2;

#[derive(Default)]
pub struct Tally {
    /// The kernels that make a float from the bits of another.
    refused: usize,
    /// The kernels whose gradient differs, and whose differences may be at fault.
    unjudged: usize,
    kernels: usize,
    /// The slopes that were compared and are not zero.
    slopes: usize,
    failures: Vec<String>,
}

pub fn compare(member: &Member, device: &Device) -> Tally {
    let mut random = Rng::with_seed(member.seed);
    let points = (0..CASES).map(|_| [smooth_input(&mut random), smooth_input(&mut random)]);
    let points: Vec<_> = points.filter(|&[a, b]| member.call(a, b).is_ok()).collect();
    let (array, table) = (device.upload(&points).unwrap(), device.upload(TABLE).unwrap());
    let mut tally = Tally { kernels: 1, ..Tally::default() };
    let mut failure = None;
    match (member.gradient)(&array, &table).and_then(|gradients| gradients.to_vec()) {
        Ok(gradients) => {
            for (point, gradient) in points.iter().zip(gradients) {
                for (k, found) in gradient.into_iter().flat_map(floats).enumerate() {
                    let Some(expected) = slope(member, *point, k) else { continue };
                    tally.slopes += usize::from(expected != 0.0);
                    if is_near(found, expected, 3.0 * TOLERANCE) {
                        continue;
                    }
                    if !found.is_nan() && member.source.lines().any(hides_a_step) {
                        tally.unjudged = 1;
                    } else {
                        failure =
                            Some(format!("{found}, not {expected}, in float {k} of {point:?}"));
                    }
                }
            }
        }
        Err(error)
            if error.kind() == ErrorKind::Unsupported && member.source.contains("_bits(") =>
        {
            // The bits may be taken in a shared helper.
            assert!(
                ["kernels.rs:", "common.rs:"].iter().any(|file| error.to_string().contains(file)),
                "{error}"
            );
            tally.refused += 1;
        }
        Err(error) => failure = Some(error.to_string()),
    }
    let describe = |failure| format!("Seed {} gives {failure}\n{}", member.seed, member.listing());
    tally.failures.extend(failure.map(describe));
    tally
}

pub fn judge(device: &Device, tallies: impl Iterator<Item = Tally>) {
    let mut all = Tally::default();
    for tally in tallies {
        all.refused += tally.refused;
        all.unjudged += tally.unjudged;
        all.kernels += tally.kernels;
        all.slopes += tally.slopes;
        all.failures.extend(tally.failures);
    }
    let Tally { refused, unjudged, kernels, slopes, failures } = all;
    let name = device.name();
    println!("{name}: {kernels} kernels, {refused} refused, {unjudged} unjudged, {slopes} slopes");
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
    assert!(refused <= kernels.div_ceil(10) && slopes >= kernels / 10 * 50, "few were compared");
    assert!(
        unjudged <= kernels.div_ceil(200),
        "too many differ for their constants to be the cause"
    );
}

/// The slope in float `k`, unless there is a jump, a kink or a panic within a few steps.
fn slope(member: &Member, point: [Input; 2], k: usize) -> Option<f64> {
    let at = |steps: i32| {
        let mut moved = point;
        let mut numbers = floats(moved[k / FLOATS]);
        numbers[k % FLOATS] += f64::from(steps) * STEP;
        moved[k / FLOATS] = with_floats(moved[k / FLOATS], numbers);
        member.call(moved[0], moved[1]).ok().map(height)
    };
    let heights = (-2..=2).map(at).collect::<Option<Vec<_>>>()?;
    let slope = (heights[3] - heights[1]) / (2.0 * STEP);
    let is_even = |pair: &[f64]| is_near((pair[1] - pair[0]) / STEP, slope, TOLERANCE);
    heights.windows(2).all(is_even).then_some(slope)
}

/// Whether a statement has an `f32` constant that differences cannot see past: one so large that a sum
/// with it rounds a step away, or so small that a remainder by it jumps many times within a step.
fn hides_a_step(statement: &str) -> bool {
    let words = statement.split([' ', '(', ')', ',', ';']);
    let mut constants =
        words.filter_map(|word| word.strip_suffix("_f32")?.parse().ok().map(f64::abs));
    constants.any(|size| {
        let swamps = size * f64::from(f32::EPSILON) > STEP * TOLERANCE;
        swamps && statement.contains(['+', '-'])
            || 0.0 < size && size < STEP && statement.contains('%')
    })
}

fn is_near(found: f64, expected: f64, tolerance: f64) -> bool {
    (found - expected).abs() <= tolerance * expected.abs().max(1.0)
}

/// Its numbers are small, so that none swamps another.
fn smooth_input(random: &mut Rng) -> Input {
    let [i8, i16, i32, i64, isize, u8, u16, u32, u64, usize] = [(); 10].map(|()| random.u8(1..12));
    let small = Input {
        i8: i8 as i8,
        i16: -i16::from(i16),
        i32: i32.into(),
        i64: -i64::from(i64),
        isize: isize.into(),
        u8,
        u16: u16.into(),
        u32: u32.into(),
        u64: u64.into(),
        usize: usize.into(),
        ..input(random)
    };
    with_floats(small, [(); FLOATS].map(|()| f64::from(random.i32(-200_000..200_000)) * GRAIN))
}

fn floats(Input { f32, f64, singles: [a, b, c], body, .. }: Input) -> [f64; FLOATS] {
    let [f32, a, b, c, x, y] = [f32, a, b, c, body.at.x, body.at.y].map(f64::from);
    [f32, f64, a, b, c, x, y, body.mass]
}

fn with_floats(mut input: Input, [f32, f64, a, b, c, x, y, mass]: [f64; FLOATS]) -> Input {
    (input.f32, input.f64, input.singles) = (f32 as f32, f64, [a, b, c].map(|x| x as f32));
    (input.body.at.x, input.body.at.y, input.body.mass) = (x as f32, y as f32, mass);
    input
}
