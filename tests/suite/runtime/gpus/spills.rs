//! A report has the compiler's own counts of registers and spills.

use tilefuse::explain;
use tilefuse::prelude::*;

use super::matrix::TARGETS;
use crate::support::skip;

/// Each number needs one that is far from it, in turn, so all are live at once.
#[elementwise]
fn crowded(x: f64) -> f64 {
    let mut rows: [[f64; 16]; 10] =
        std::array::from_fn(|i| std::array::from_fn(|j| x + (16 * i + j) as f64));
    for _ in 0..x as u32 {
        for i in 0..10 {
            for j in 0..16 {
                rows[i][j] *= rows[(i + 3) % 10][(j + 5) % 16];
            }
        }
    }
    rows.iter().flatten().sum()
}

#[elementwise]
fn light(x: f64) -> f64 {
    x + 1.0
}

#[test]
fn registers_spills_and_compile_time_are_reported() {
    let Some(target) = TARGETS.last() else { return skip("compiling CUDA: no NVRTC") };
    let x = target.device().filled([5000], 1.0).unwrap();
    let (_, report) =
        explain(|| (crowded::over(&x).apply(), light::over(&x).apply(), light::over(&x).apply()));
    let [heavy, .., light] = &report.kernels[..] else { panic!("{report}") };
    assert_eq!((&*heavy.name, &*light.name, light.launches), ("crowded_items", "light_items", 2));
    assert!(heavy.spill_bytes > 0 && light.spill_bytes == 0, "{report}");
    assert!(heavy.registers > light.registers && (8..64).contains(&light.registers), "{report}");
    assert!(light.compile_time.is_some() && report.to_string().contains("compiled in"), "{report}");
}

#[test]
fn more_local_arrays_than_a_thread_can_have_are_refused() {
    #[elementwise]
    fn roomy(k: usize) -> f64 {
        let mut all = ([0.0; 30_000], [1.0; 30_000], [2.0; 30_000]);
        (all.0[k], all.1[k / 2], all.2[k / 3]) = (3.0, 4.0, 5.0);
        all.0[k / 4] + all.1[k / 5] + all.2[k / 6]
    }
    let Some(target) = TARGETS.last() else { return skip("compiling CUDA: no NVRTC") };
    let error = roomy::over(&target.device().upload(&[1]).unwrap()).apply().unwrap_err();
    assert!(error.to_string().contains("at most 523264"), "{error}");
}

#[test]
fn scatters_scans_and_sorts_do_not_spill() {
    #[elementwise]
    fn corners(at: Vec3) -> [([usize; 3], f32); 8] {
        std::array::from_fn(|k| {
            let corner = Vec3::new(k & 1, k >> 1 & 1, k >> 2).map(|k| k as f32);
            let (node, gap) = (at.floor() + corner, (at - at.floor() - corner).abs());
            (
                [node.x, node.y, node.z].map(|x| x as usize),
                (1.0 - gap.x) * (1.0 - gap.y) * (1.0 - gap.z),
            )
        })
    }

    let Some(target) = TARGETS.last() else { return skip("compiling CUDA: no NVRTC") };
    let device = target.device();
    let (outcome, report) = explain(|| {
        corners::over(&device.filled([100_000], Vec3::ONE)?)
            .scatter_add(&mut device.filled([32; 3], 0.0)?)?;
        device
            .filled([100_000], (0, [1.0; 64]))?
            .scatter_add(&mut device.filled([100], [0.0; 64])?)?;
        device.filled([100_000], (1.0_f32, 1.0))?.cumulative_sum()?;
        device.filled([100_000], 1.0)?.argsort()?.filter(&device.filled([100_000], true)?)
    });
    outcome.unwrap();
    assert!(report.kernels.iter().all(|kernel| kernel.spill_bytes == 0), "{report}");
    let launches =
        report.kernels.iter().map(|kernel| format!("{} x{}\n", kernel.name, kernel.launches));
    insta::assert_snapshot!(launches.collect::<String>());
}
