//! Builders as arguments of other kernels, and solvers that stay on the device.

use std::ops::ControlFlow;

use tilefuse::prelude::*;
use tilefuse::{__testing, ErrorKind, IntoView};

use super::{axpy, quotient};
use crate::support::{devices, emulators};

#[pairwise]
fn spring(x: f32, y: f32) -> f32 {
    y - x
}

#[test]
fn a_builder_is_fused_with_no_array_between() {
    const LEN: usize = 1 << 16;
    // Other tests allocate on a real GPU at the same time, but an emulated one is this test's own.
    for device in emulators() {
        let x = device.from_fn([LEN], |[i]| (i % 4) as f32).unwrap();
        let (mut y, origin) = (device.filled([LEN], 1.0).unwrap(), device.upload(&[0.0]).unwrap());
        __testing::reset_peak(&device);
        let held = __testing::statistics(&device).held_bytes;
        axpy::over(&mut y, 2.0, axpy::over(&x, 3.0, &x)).update().unwrap();
        let total = spring::over(&origin, axpy::over(&y, -1.0, &x)).sum().unwrap();
        assert!(__testing::statistics(&device).peak_bytes - held < LEN);
        assert_eq!(total.item().unwrap(), (0..LEN).map(|i| 1 + 7 * (i % 4)).sum::<usize>() as f32);
    }
}

#[test]
fn a_fused_kernel_traps_only_for_the_items_that_are_read() {
    for device in devices() {
        let b = device.upload(&[1, 0, 2]).unwrap();
        let gathered = |picks: &[u32]| {
            let picks = device.upload(picks).unwrap();
            quotient::over(quotient::over(8, &b).into_view().gather(&picks), 2).apply()
        };
        assert_eq!(gathered(&[2, 0]).unwrap().to_vec().unwrap(), [2, 4]);
        let error = gathered(&[2, 0, 1]).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Trap && error.to_string().contains("item 2:"),
            "{error}"
        );
    }
}

#[test]
fn leapfrog_follows_the_plain_loop() {
    let (step, start) = (0.01, [0.0, 1.0, 3.0, -2.0, 0.5]);
    let (mut xs, mut vs) = (start, [0.0_f32; 5]);
    for _ in 0..20 {
        let middle: [f32; 5] = std::array::from_fn(|i| axpy(xs[i], step / 2.0, vs[i]));
        for i in 0..5 {
            vs[i] = axpy(vs[i], step, middle.iter().map(|&y| spring(middle[i], y)).sum());
            xs[i] = axpy(middle[i], step / 2.0, vs[i]);
        }
    }
    for device in devices() {
        let (mut x, mut v) = (device.upload(&start).unwrap(), device.filled([5], 0.0).unwrap());
        for _ in 0..20 {
            axpy::over(&mut x, step / 2.0, &v).update().unwrap();
            axpy::over(&mut v, step, &spring::over(&x, &x).sum().unwrap()).update().unwrap();
            axpy::over(&mut x, step / 2.0, &v).update().unwrap();
        }
        for (found, expected) in x.to_vec().unwrap().into_iter().zip(xs) {
            assert!((found - expected).abs() < 1e-5, "{found} is not {expected}");
        }
    }
}

#[device]
fn either(a: i32, b: i32) -> i32 {
    a | b
}

#[test]
fn a_builder_is_reduced_with_its_progress_and_its_traps() {
    for device in devices() {
        let b = device.upload(&[4, -1, 2, 8]).unwrap();
        let (call, mut last) = (|| quotient::over(8, &b), 0.0);
        let note = |fraction| {
            last = fraction;
            ControlFlow::Continue(())
        };
        assert_eq!(quotient::over(8, &b).progress(note).sum().unwrap().item().unwrap(), -1);
        assert_eq!(last, 1.0);
        assert_eq!(call().argmax().unwrap().item().unwrap(), Some(2));
        assert_eq!(call().reduce(0, either::function()).unwrap().item().unwrap(), -1);
        let error = quotient::over(1, quotient::over(2, &b)).sum().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Trap);
        assert!(error.to_string().contains("mod.rs:"), "{error}");
    }
}

#[elementwise]
fn times(a: f64, b: f64) -> f64 {
    a * b
}

#[elementwise]
fn row_times(row: &[f64], vector: &[f64]) -> f64 {
    row.iter().zip(vector).map(|(a, b)| a * b).sum()
}

#[elementwise]
fn stepped(y: f64, sign: f64, above: f64, below: f64, x: f64) -> f64 {
    y + sign * (above / below) * x
}

#[elementwise]
fn turned(direction: f64, above: f64, below: f64, residual: f64) -> f64 {
    residual + above / below * direction
}

#[test]
fn conjugate_gradients_converge_with_no_copy_to_the_host() -> tilefuse::Result<()> {
    const LEN: usize = 40;
    let entry = |[i, j]: [usize; 2]| if i == j { 4.0 } else { 1.0 / (1 + i.abs_diff(j)) as f64 };
    let solution = |j: usize| (j as f64).sin();
    for device in devices() {
        let matrix = device.from_fn([LEN, LEN], entry)?;
        let mut r =
            device.from_fn([LEN], |[i]| (0..LEN).map(|j| entry([i, j]) * solution(j)).sum())?;
        let (mut x, mut p) = (device.filled([LEN], 0.0)?, r.try_clone()?);
        let mut old = times::over(&r, &r).sum()?;
        for _ in 0..20 {
            let q = row_times::over(matrix.rows(), &p).apply()?;
            let curvature = times::over(&p, &q).sum()?;
            stepped::over(&mut x, 1.0, &old, &curvature, &p).update()?;
            stepped::over(&mut r, -1.0, &old, &curvature, &q).update()?;
            let new = times::over(&r, &r).sum()?;
            turned::over(&mut p, &new, &old, &r).update()?;
            old = new;
        }
        for (j, found) in x.to_vec()?.into_iter().enumerate() {
            assert!((found - solution(j)).abs() < 1e-9, "item {j} is {found}");
        }
    }
    Ok(())
}
