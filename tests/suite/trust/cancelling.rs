//! However heavy or lopsided the work, the callback hears often, and cancelling is prompt.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tilefuse::__testing::ScheduleOverride;
use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::kernels::{HEAVY, Orders};
use super::patterns::Pattern::{self, *};
use super::patterns::{Ask, GPU, Scene};
use crate::support::real_gpu;

/// Ten times the aim, for a machine that is busy with other tests. Any of the calls would take far
/// longer if it were not cut. Run with `--nocapture` to see the real silences.
const LONGEST_SILENCE: Duration = Duration::from_secs(2);

/// Each pattern, with the rounds that make it heavy on the CPU and on a GPU.
const CASES: [(Pattern, [u32; 2]); 17] = [
    (Pairs(None), [30, 100]),
    (Symmetric, [30, 100]),
    (Nest, [30, 100]),
    (Lists, [3000, 1_000_000]),
    (Cells(1.5), [3000, 300_000]),
    (Cells(60.0), [10, 300]),
    (Tree(false), [30, 100]),
    (WholeArray, [3000, 1_000_000]),
    (Apply, [3000, 1_000_000]),
    (Update, [3000, 1_000_000]),
    (StencilApply, [3000, 1_000_000]),
    (Steps(ScheduleOverride::Single), [3000, 100_000]),
    (Until, [3000, 100_000]),
    (Integral(Rule::GaussKronrod, None), [300, 100_000]),
    (Integral(Rule::Romberg, None), [300, 100_000]),
    (Integral(Rule::GaussKronrod, GPU), [300, 100_000]),
    (Columns, [30, 100]),
];

/// Cancels at the first report after `patience`, and gives the longest time without one.
fn longest_silence(
    patience: Duration,
    call: impl FnOnce(&mut dyn FnMut(f64) -> ControlFlow<()>) -> tilefuse::Result<()>,
) -> Duration {
    let (mut times, mut fractions, mut is_cancelled) = (vec![Instant::now()], Vec::new(), false);
    let outcome = call(&mut |fraction| {
        assert!(!is_cancelled, "a report after the call was cancelled");
        times.push(Instant::now());
        fractions.push(fraction);
        is_cancelled = times[0].elapsed() >= patience || fraction == 1.0;
        if is_cancelled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    times.push(Instant::now());
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(fractions.is_sorted(), "{fractions:?}");
    times.windows(2).map(|two| two[1] - two[0]).max().unwrap()
}

#[test]
fn each_pattern_is_cancelled_promptly_on_the_cpu() {
    cancel_each_pattern(&Device::cpu(), real_gpu().is_some());
}

#[test]
fn each_pattern_is_cancelled_promptly_on_a_gpu() {
    if let Some(device) = real_gpu() {
        cancel_each_pattern(&device, true);
    }
}

fn cancel_each_pattern(device: &Device, is_thorough: bool) {
    let is_gpu = *device != Device::cpu();
    let side = if is_gpu { 2048 } else { 512 };
    let mut scene = Scene::<HEAVY>::new(device, [side; 2], [side; 2]);
    let (points, patience) =
        (scene.points.try_clone().unwrap(), if is_thorough { 300 } else { 100 });
    scene.steps = 1 << 30;
    for (pattern, rounds) in CASES {
        let mut silence = |rounds, first_heavy_row, patience| {
            scene.points = points.try_clone().unwrap();
            scene.orders.write(&[Orders { fault: 0, rounds, first_heavy_row }]).unwrap();
            longest_silence(Duration::from_millis(patience), |report| {
                scene.run(pattern, Ask::Watched(report)).map(drop)
            })
        };
        // Compiling cannot be cancelled.
        silence(0, 0.0, if is_gpu && pattern == Tree(false) { 60_000 } else { 0 });
        // In the second, cheap work comes first, and lets the slices grow.
        let rows = &[0.0, side as f32 / 16.0][usize::from(!is_thorough)..];
        let rounds = rounds[usize::from(is_gpu)];
        let silences: Vec<_> = rows.iter().map(|&row| silence(rounds, row, patience)).collect();
        println!("{pattern:?} on {device:?}: {silences:.0?}");
        assert!(silences.iter().all(|&one| one < LONGEST_SILENCE), "{pattern:?}: {silences:?}");
    }
}

/// All points are equal, so each side is one leaf, and one thread has the whole sum.
#[test]
fn a_tree_pauses_within_one_long_list_and_keeps_its_bits() {
    #[pairwise]
    fn stirred(target: Vec2, (source, seed): (Vec2, u32), rounds: u32) -> f32 {
        let mut state = seed ^ target.x.to_bits();
        for _ in 0..rounds {
            state = (state ^ state >> 13).wrapping_mul(747_796_405);
        }
        (state >> 8) as f32 + target.distance(source)
    }
    let targets = Device::cpu().filled([3], Vec2::ZERO).unwrap();
    let sources = Device::cpu().from_fn([20_000], |[seed]| (Vec2::ZERO, seed as u32)).unwrap();
    let call = |rounds| stirred::over(&targets, &sources, rounds).tree(1e-3);
    let sum = |call| tilefuse::__testing::tree_sum(call, true).map(|(sums, _)| sums);
    let found = sum(call(500)).unwrap().to_vec().unwrap();
    let terms = (0..20_000).map(|seed| f64::from(stirred(Vec2::ZERO, (Vec2::ZERO, seed), 500)));
    assert!((f64::from(found[0]) / terms.sum::<f64>() - 1.0).abs() < 2e-6);
    assert_eq!(sum(call(500)).unwrap().to_vec().unwrap(), found);

    let many = Device::cpu().filled([1_000_000], (Vec2::ZERO, 1)).unwrap();
    let silence = longest_silence(Duration::from_millis(400), |report| {
        let call = stirred::over(&targets, &many, 1000).tree(1e-3).progress(report);
        tilefuse::__testing::tree_sum(call, true).map(drop)
    });
    assert!(silence < LONGEST_SILENCE, "{silence:?}");
}
