//! What is too large is refused at once, and what is just inside a limit works.

use std::array;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::each_kind_of_device;
use crate::support::compile_or_skip;

/// None of these could run to its end in the time of a test, so an answer shows that it came early.
#[track_caller]
fn assert_refused<T>(outcome: Result<T>, parts: &[&str]) {
    let Err(error) = outcome else { panic!("it is not refused") };
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}

#[test]
fn a_kernel_that_inlines_to_too_much_is_refused() {
    #[device]
    fn doubling(x: u32, depth: u32) -> u32 {
        if depth == 0 { x * x + 1 } else { doubling(doubling(x, depth - 1), depth - 1) }
    }
    #[elementwise]
    fn huge(x: u32) -> u32 {
        doubling(x, 60)
    }
    let x = Device::cpu().upload(&[1]).unwrap();
    assert_refused(huge::over(&x).apply(), &["limits.rs:", "524288 operations"]);
}

#[test]
fn a_local_array_has_a_limit() {
    #[elementwise]
    fn counted<const N: usize>((index, _): (usize, [(); N])) -> f32 {
        let mut counts = [Vec2::ZERO; N];
        counts[index].y += 1.0;
        counts[index / 2 * 2].y
    }
    #[elementwise]
    fn made(index: usize) -> usize {
        let squares: [usize; 1 << 27] = array::from_fn(|k| k * k);
        squares[index]
    }
    let cpu = Device::cpu();
    let found =
        counted::over(&cpu.upload(&[(16_382, [(); 16_384]), (5, [(); _])]).unwrap()).apply();
    assert_eq!(found.unwrap().to_vec().unwrap(), [1.0, 0.0]);
    let long = cpu.upload(&[(0, [(); 16_385])]).unwrap();
    assert_refused(counted::over(&long).apply(), &["limits.rs:", "32768 numbers, not 32770"]);
    assert_refused(made::over(&cpu.upload(&[1]).unwrap()).apply(), &["at most 32768"]);
}

#[test]
fn an_element_has_a_limit() {
    #[elementwise]
    fn last<const N: usize>(item: &[u8; N]) -> u8 {
        item[N - 1]
    }
    #[pairwise]
    fn spread(a: f32, b: f32) -> [f32; 20_000] {
        [a * b; _]
    }
    let cpu = Device::cpu();
    let widest = cpu.upload(&[[7; 16_384]]).unwrap();
    assert_eq!(last::over(&widest).apply().unwrap().item().unwrap(), 7);
    let wider = cpu.upload(&[[7; 16_385]]).unwrap();
    assert_refused(last::over(&wider).apply(), &["`item` of `last`", "16384", "rows()"]);
    let x = cpu.upload(&[1.0]).unwrap();
    assert_refused(spread::over(&x, &x).sum(), &["the result of `spread` holds 20000"]);
}

#[test]
fn a_stencil_has_limits_on_its_reach_and_its_cells() {
    #[stencil]
    fn far(w: Window<f32, 1>) -> f32 {
        w[[32_769]]
    }
    #[stencil]
    fn dense(w: Window<f32, 3>) -> f32 {
        let mut sum = 0.0;
        for i in -500..=500 {
            for j in -500..=500 {
                for k in -500..=500 {
                    sum += w[[i, j, k]];
                }
            }
        }
        sum
    }
    let line = Device::cpu().filled([9], 0.0).unwrap();
    assert_refused(far::over(&line).boundary(Boundary::Clamp).apply(), &["at most 32768 cells"]);
    let cube = Device::cpu().filled([2; 3], 0.0).unwrap();
    assert_refused(dense::over(&cube).boundary(Boundary::Clamp).apply(), &["at most 16384"]);
}

/// A statement for each scalar would take NVRTC minutes.
#[test]
fn a_wide_result_is_stored_by_loops() {
    type Wide = ([f32; 1000], u8, [Vec2<f64>; 300], [u16; 400]);
    #[elementwise]
    fn turned((a, turn, b, kept): Wide) -> Wide {
        let turned = array::from_fn(|k| a[(k + turn as usize) % a.len()]);
        (turned, a[0] as u8, array::from_fn(|k| b[b.len() - 1 - k] * 2.0), kept)
    }
    let item = |seed: usize| -> Wide {
        let b = array::from_fn(|k| Vec2::new(k as f64, seed as f64));
        (
            array::from_fn(|k| (k + seed) as f32),
            seed as u8,
            b,
            array::from_fn(|k| (k * seed) as u16),
        )
    };
    let (items, expected) = ([3, 8].map(item), [3, 8].map(item).map(turned));
    for device in each_kind_of_device() {
        let mut array = device.upload(&items).unwrap();
        assert!(turned::over(&array).apply().unwrap().to_vec().unwrap() == expected, "{device:?}");
        turned::over(&mut array).update().unwrap();
        assert!(array.to_vec().unwrap() == expected, "{device:?}");
    }
    let source = turned::over(&Device::cpu().upload(&items).unwrap()).cuda_source().unwrap();
    assert!(source.lines().count() < 200, "{source}");
    compile_or_skip("turned", &source, 90);
}

#[test]
fn a_long_run_of_stores_is_compiled_in_parts() {
    /// Recursion on constants writes out any number.
    #[device]
    fn scatter(bins: &mut [u32; 32], state: &mut u32, count: u32) {
        if count > 1 {
            scatter(bins, state, count / 2);
            return scatter(bins, state, count - count / 2);
        }
        *state = state.wrapping_mul(747_796_405).wrapping_add(bins[*state as usize % 32]) >> 1;
        bins[(*state >> 9) as usize % 32] ^= *state;
    }
    #[elementwise]
    fn scattered(seed: u32) -> ([u32; 32], [u32; 32], u32) {
        let (mut first, mut state) = ([seed; 32], seed);
        scatter(&mut first, &mut state, 150);
        let (mut second, early) = (first, state);
        for _ in 0..seed % 3 {
            scatter(&mut second, &mut state, 2);
        }
        scatter(&mut second, &mut state, 260);
        (first, second, early ^ state)
    }
    let seeds = [1, 5, 600_000];
    for device in each_kind_of_device() {
        let found = scattered::over(&device.upload(&seeds).unwrap()).apply().unwrap();
        assert_eq!(found.to_vec().unwrap(), seeds.map(scattered), "{device:?}");
    }
    let source = scattered::over(&Device::cpu().upload(&seeds).unwrap()).cuda_source().unwrap();
    assert_eq!(source.matches("noinline").count(), 5, "{source}");
    // A second copy of an array could pass a thread's limit.
    assert_eq!(source.matches("    Array<u32, 32> ").count(), 2, "{source}");
    compile_or_skip("scattered", &source, 90);
}

#[test]
fn a_constant_is_not_counted_anew_each_time_that_it_is_named() {
    const TAPS: [f32; 801] = [0.5; _];
    #[stencil]
    #[allow(clippy::needless_range_loop, reason = "it must name the constant in each trip")]
    fn filtered(w: Window<f32, 1>) -> f32 {
        let mut sum = 0.0;
        for k in 0..TAPS.len() {
            sum += TAPS[k] * w[[k as isize - 400]];
        }
        sum
    }
    let line = Device::cpu().filled([1], 2.0).unwrap();
    assert_eq!(
        filtered::over(&line).boundary(Boundary::Clamp).apply().unwrap().item().unwrap(),
        801.0
    );
}
