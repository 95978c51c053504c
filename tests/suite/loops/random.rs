//! Random bodies of calls give the bits of their plain loops.

use tilefuse::prelude::*;
use tilefuse::{Result, explain};

use crate::support::{is_real, with_one_emulator};

const LEN: usize = 12;

#[elementwise]
fn stirred(x: f64, y: f64, step: usize) -> f64 {
    (x + 0.7 * y + step as f64).sin()
}

#[elementwise]
fn turned((x, y): (f64, f64), table: &[f64]) -> (f64, f64) {
    (y, table[(x.abs() * 5.0) as usize % table.len()])
}

#[elementwise]
fn binned(x: f64) -> (usize, f64) {
    ((x.abs() * 100.0) as usize % LEN, 0.3 * x)
}

#[stencil]
fn smoothed(u: Window<f64, 1>, source: f64) -> f64 {
    0.4 * (u[[-1]] + u[[1]]) + 0.1 * source
}

#[pairwise]
fn pull(x: f64, y: f64) -> f64 {
    0.1 * (x - y).sin()
}

#[integrand]
fn wave(t: f64, rate: f64) -> f64 {
    (rate * t).cos()
}

#[elementwise]
fn value(estimate: Estimate<f64>) -> f64 {
    estimate.value
}

/// What the body reads, and does not change.
struct Outside {
    table: Array<f64>,
    lists: Ragged<u32>,
}

const KINDS: usize = 21;

/// Enough for a GPU to replay the last of them, even in an `until`.
const STEPS: usize = 26;

/// One line of a body, on two arrays of its state.
fn call(
    kind: usize,
    [a, b]: [&mut Array<f64>; 2],
    step: &Array<usize>,
    outside: &Outside,
) -> Result<()> {
    let (device, walls) = (&a.device().clone(), Boundary::Periodic);
    match kind {
        0 => stirred::over(a, &*b, step).update()?,
        1 => *a = ((&*a - &outside.table) * 0.5 + &b.max()?).to_array()?,
        2 => std::mem::swap(a, b),
        3 => turned::over((a, b), &outside.table).update()?,
        4 => smoothed::over(a, &*b).boundary(walls).steps(3)?,
        5 => *a = smoothed::over(&*b, &*a).boundary(walls).apply()?,
        6 => *a = pull::over(&*b, &*a).sum()?,
        7 => *a = pull::over(&*a, b.gather(&outside.lists)).sum()?,
        8 => {
            let mut bins = device.filled([LEN], 0.25)?;
            binned::over(&*b).scatter_add(&mut bins)?;
            *a = bins;
        }
        9 => *a = (&*b / 4.0).cumulative_sum()?,
        10 => *a = b.try_clone()?.reshape([3, 4])?.gather(&a.argsort()?).to_array()?,
        11 => a.slice_mut(2..7).assign(b.slice(4..9))?,
        12 => *a = concat((b.slice(2..), &device.upload(&[0.5, -0.5])?))?,
        13 => *a = value::over(&wave::over(0.0, 1.0, &*b).integrate(device)?).apply()?,
        14 => {
            *a = pull::over(&*a, &*b)
                .value_and_grad::<f64>(0, &*b)
                .and_then(|(sum, slope)| (&sum + &slope).to_array())?
        }
        15 => *a = stirred::over(&*a, &*b, 1).grad_argument(1, &*a)?,
        16 => *a = smoothed::over(&*a, &*b).boundary(walls).grad_argument(0, &*b)?,
        17 => *b = smoothed::over(a, &*b).boundary(walls).record(LEN, &[[3]])?.reshape([LEN])?,
        18 => stirred::over(a, &(&*b * &*b).sum()?, step).update()?,
        19 => {
            *a = stirred::over(&*b, &b.histogram(-1.0..1.0, 3).and_then(|_| a.min())?, 2).apply()?
        }
        _ => repeat(a, |a, inner| {
            stirred::over(&mut *a, &*b, inner).update()?;
            stirred::over(&*a, &outside.table, step).apply().map(|next| *a = next)
        })
        .starting_at(4)
        .steps(3)?,
    }
    Ok(())
}

#[elementwise]
fn is_last(step: usize, steps: usize) -> bool {
    step + 1 == steps
}

#[test]
fn random_bodies_equal_their_plain_loops() -> Result<()> {
    for device in with_one_emulator() {
        let lists: Vec<Vec<u32>> = (0..LEN as u32).map(|k| (k / 2..k).collect()).collect();
        let outside = Outside {
            table: device.from_fn([LEN], |[k]| 1.0 / (k + 1) as f64)?,
            lists: device.upload_ragged(&lists)?,
        };
        let (seeds, mut replayed) = (KINDS * if is_real(&device) { 5 } else { 1 }, 0);
        for seed in 0..seeds {
            let mut random = fastrand::Rng::with_seed(seed as u64);
            let mut line = |kind: Option<usize>| {
                (kind.unwrap_or(random.usize(..KINDS)), random.usize(..3), random.usize(1..3))
            };
            let lines =
                [line(None), line(Some(seed % KINDS)), line(None), line(None), line(Some(0))];
            let body = |state: &mut [Array<f64>; 3], step: &Array<usize>| {
                lines.iter().try_for_each(|&(kind, first, gap)| {
                    call(
                        kind,
                        state.get_disjoint_mut([first, (first + gap) % 3]).unwrap(),
                        step,
                        &outside,
                    )
                })
            };
            let start = || {
                [1.0, 2.0, 3.0]
                    .map(|rate| device.from_fn([LEN], |[k]| (rate * k as f64).cos()).unwrap())
            };
            let (mut looped, mut plain) = (start(), start());
            let (steps, mut rows) = (STEPS - seed % 4, Vec::new());
            for step in 0..steps {
                body(&mut plain, &device.filled([], step)?)?;
                rows.extend(plain[0].to_vec()?);
            }
            let (outcome, report) = explain(|| match (seed + seed / KINDS) % 3 {
                0 => repeat(&mut looped, body).steps(steps),
                1 => repeat(&mut looped, |state, step| {
                    body(state, step).and_then(|()| is_last::over(step, steps).apply())
                })
                .until(100)
                .map(|outcome| assert_eq!((outcome.converged, outcome.steps), (true, steps))),
                _ => repeat(&mut looped, |state, step| {
                    body(state, step).and_then(|()| state[0].try_clone())
                })
                .record(steps)
                .and_then(|found| found.to_vec())
                .map(|found| assert_eq!(found, rows, "{lines:?} on {device:?}")),
            });
            outcome?;
            replayed += usize::from(report.to_string().contains("the body is replayed"));
            for (found, expected) in looped.iter().zip(&plain) {
                assert_eq!(found.to_vec()?, expected.to_vec()?, "{lines:?} on {device:?}");
            }
        }
        assert!(!device.is_gpu() || replayed > seeds / 2, "{replayed} on {device:?}");
    }
    Ok(())
}
