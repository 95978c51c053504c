//! Builders as arguments of other kernels, and solvers that stay on the device.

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
